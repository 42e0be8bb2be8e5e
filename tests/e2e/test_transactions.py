import functools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from harness import SEED, wait_until
from test_server_clock import MovedServer


def batch(client, *writes, expect=None):
    return client.store("@@/!", {"expect": expect or {}, "write": writes})


def read(client, key):
    value = client.get(f"@@{key}")
    return value and json.loads(value)


def in_parallel(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.fixture
def server(start_server):
    return start_server("-t", 4)


@pytest.fixture
def other(server):
    with server.connect() as connected:
        yield connected


def test_a_batch_is_all_or_nothing(client):
    client.store("@@/Account:1", {"balance": 100})
    client.store("@@/Hold:5", {})
    version = client.gets("@@/Account:1")[2]
    writes = [
        {"set": "/Account:1", "value": {"balance": 70}},
        {"add": "/Account:9", "value": {"balance": 30}, "ttl": 500},
        {"delete": "/Hold:5"},
        {"incr": "/#transfers", "by": -2},
    ]
    for unmet in ({"/Account:1": version + 1}, {"/Hold:5": None}, {"/#transfers": 1}):
        assert batch(client, *writes, expect=unmet) == "NOT_STORED"
    assert batch(client, *writes, {"replace": "/Account:7", "value": {}}) == "NOT_STORED"
    assert batch(client, *writes, {"add": "/Account:1", "value": {}}) == "NOT_STORED"
    assert batch(client, *writes, {"replace": "/#none", "value": 1}) == "NOT_STORED"
    assert client.keys("SELECT __key__") == ["/Account:1", "/Hold:5"]
    assert read(client, "/#transfers") is None

    assert batch(client, *writes, expect={"/Account:1": version, "/Account:9": None}) == "STORED"
    assert client.keys("SELECT __key__ FROM Account ORDER BY balance") == [
        "/Account:9",
        "/Account:1",
    ]
    assert (read(client, "/Hold:5"), read(client, "/#transfers")) == (None, -2)
    assert 400 < int(client.call("mg @@/Account:9 t").removeprefix("HD t")) <= 500


def test_a_batch_runs_in_order_and_keeps_values_as_written(client):
    value = '{ "price":0.10, "big":9007199254740993,\n"text":"\\u00e9 \\"}],\\\\" }'
    document = (
        ' {"write": [{"set":"/A:1","value":{}}, {"delete":"/A:1"},'
        f'{{"value":{value},"\\u0061dd":"\\/A:1","flags":7}},'
        '{"set":"/#n","value":5},{"incr":"/#n"}]}\n'
    )
    assert client.store("@@/!", document) == "STORED"
    assert client.gets("@@/A:1")[:2] == (value.encode(), 7)
    assert read(client, "/#n") == 6


def test_a_batch_can_expect_any_total_of_a_counter(client):
    for total in (0, -1, 2**62, 2**63 - 1):
        client.store("@@/#n", str(total))
        expect = {"/#n": client.gets("@@/#n")[2]}
        assert batch(client, {"set": "/#n", "value": 5}, expect=expect) == "STORED"
        assert batch(client, expect=expect) == "NOT_STORED"


def test_a_bad_batch_names_its_fault_and_changes_nothing(client):
    client.store("@@/#full", str(2**63 - 1))
    start = '{"write":[{"set":"/A:1","value":{}},'
    for ending, code, words in [
        ("", "bad_json", "value at byte 36, found the end"),
        ("]}", "bad_json", "value at byte 36, found ]}"),
        ('{"incr":"/#n"}]} x', "bad_json", "the end of the JSON"),
        ('{"incr":"/#n"}],"expects":{}}', "bad_json", "expects"),
        ('{"incr":"/#n"}],"write":[]}', "bad_json", "repeated"),
        ('{"incr":"/#n"}],"expect":{"/A:1":"4"}}', "bad_json", "version"),
        ('{"set":"/A:2"}]}', "bad_json", "value"),
        ('{"set":"/A:2","delete":"/A:2"}]}', "bad_json", "one of"),
        ('{"set":"/A:2","value":{"x":tru}}]}', "bad_json", "found tru}"),
        ('{"set":"/A:2","value":{"x":[[]]}}]}', "bad_json", "/A:2"),
        ('{"set":"/A:2","value":{},"ttl":1.5}]}', "bad_json", "ttl"),
        ('{"incr":"/A:2"}]}', "bad_json", "counter"),
        ('{"delete":"A:2"}]}', "bad_key", "A:2"),
        ('{"incr":"/#a b"}]}', "bad_key", "space"),
        ('{"incr":"/#full"}]}', "too_large", "#full"),
        (",".join(f'{{"delete":"/B:{n + 1}"}}' for n in range(10000)) + "]}", "too_large", "10000"),
    ]:
        reply = client.store("@@/!", start + ending)
        assert reply.startswith(f"CLIENT_ERROR {code}:") and words in reply, ending[:80]
    assert client.call("get @@/!").startswith("CLIENT_ERROR unsupported:")
    assert client.keys("SELECT __key__") == []


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_writes_are_private_until_the_commit(client, other, ending):
    other.store("@@/A:1", {"n": 1})
    other.store("@@/Old:1", {})
    assert client.call("begin /") == "OK"
    assert client.store("@@/A:2", {"n": 2}, "add") == "STORED"
    assert client.store("@@/A:2", {"n": 3}, "cas", tail=client.gets("@@/A:2")[2]) == "STORED"
    assert client.call("touch @@/A:2 500") == "TOUCHED"
    assert client.call("delete @@/A:1") == "DELETED"
    assert client.call("incr @@/#n 4") == "4"
    assert batch(client, {"incr": "/#n"}, {"add": "/A:2", "value": {}}) == "NOT_STORED"
    assert batch(client, {"incr": "/#n"}, {"add": "/A:3", "value": {"n": 4}}) == "STORED"
    client.gql("DELETE FROM Old")

    keys = ["/A:1", "/A:2", "/A:3", "/Old:1", "/#n"]
    before, after = [{"n": 1}, None, None, {}, None], [None, {"n": 3}, {"n": 4}, None, 5]
    assert [read(client, key) for key in keys] == after
    assert [read(other, key) for key in keys] == before
    assert client.keys("SELECT __key__ FROM A") == ["/A:1"]
    assert client.call(ending) == "OK"
    assert [read(other, key) for key in keys] == (after if ending == "commit" else before)


def test_an_error_fails_the_commit(client):
    client.call("begin /")
    client.store("@@/A:1", {})
    assert client.store("@@/A:2", "{").startswith("CLIENT_ERROR bad_json:")
    assert client.store("@@/A:3", {}).startswith("CLIENT_ERROR earlier_write:")
    assert client.call("commit").startswith("CLIENT_ERROR earlier_write:")
    assert client.keys("SELECT __key__") == []


def test_a_transaction_is_refused_past_its_size_limit(client):
    client.gql("ALTER KIND A EXCLUDE ALL")
    client.call("begin /")
    replies = [client.store(f"@@/A:{n + 1}", {"text": "x" * 10**6}) for n in range(17)]
    assert replies[:16] == ["STORED"] * 16
    assert replies[16].startswith("CLIENT_ERROR too_large:")


def test_an_idle_transaction_fails_and_a_busy_one_lives(tmp_path):
    server = MovedServer(tmp_path).start()
    try:
        with server.connect() as idle, server.connect() as busy:
            for number, session in enumerate((idle, busy), 1):
                session.call("begin /")
                assert session.store(f"@@/A:{number}", {}) == "STORED"
            for seconds in (40, 80, 81):
                server.move_clock(seconds)
                moved = time.time() + seconds
                wait_until(lambda moved=moved: int(busy.stats()["time"]) > moved + 1, "the clock")
            assert "idle for over 60 seconds" in idle.store("@@/A:3", {})
            assert idle.call("commit").startswith("CLIENT_ERROR earlier_write:")
            assert busy.call("commit") == "OK"
            assert idle.keys("SELECT __key__") == ["/A:2"]
    finally:
        server.stop()


def test_write_skew_is_refused(client, other):
    for doctor in (1, 2):
        client.store(f"@@/Doctor:{doctor}", {"on_call": True})
    for doctor, session in enumerate((client, other), 1):
        session.call("begin /")
        assert read(session, "/Doctor:1") == read(session, "/Doctor:2") == {"on_call": True}
        session.store(f"@@/Doctor:{doctor}", {"on_call": False})
    assert (client.call("commit"), other.call("commit")) == ("OK", "EXISTS")


@pytest.mark.parametrize("restored", [False, True])
def test_a_time_to_live_that_was_read_is_validated(client, other, restored):
    other.store("@@/Lease:1", {})
    client.call("begin /")
    assert client.call("mg @@/Lease:1 t") == "HD t-1"
    assert other.call("touch @@/Lease:1 500") == "TOUCHED"
    if restored:
        assert client.call("mg @@/Lease:1 t") != "HD t-1"
        assert other.call("touch @@/Lease:1 0") == "TOUCHED"
    assert client.call("commit") == "EXISTS"


RANGE = "SELECT * FROM A WHERE n >= 20 AND n <= 30"
FIRST_TWO = "SELECT * FROM A ORDER BY n LIMIT 2"
CONFLICTS = [
    ("/A:1", {"set": "/A:1", "value": {"n": 10}}, True),
    ("/A:1", {"set": "/A:1/B:1", "value": {}}, False),
    ("/A:9", {"set": "/A:9", "value": {}}, True),
    ("/#n", {"incr": "/#n"}, True),
    ("/#n", {"incr": "/#m"}, False),
    (RANGE, {"set": "/A:9", "value": {"n": 25}}, True),
    (RANGE, {"set": "/A:9", "value": {"n": [1, 30]}}, True),
    (RANGE, {"set": "/A:2", "value": {"n": 20, "more": 1}}, True),
    (RANGE, {"set": "/A:2", "value": {"n": 99}}, True),
    (RANGE, {"delete": "/A:3"}, True),
    (RANGE, {"set": "/A:9", "value": {"n": 31}}, False),
    (RANGE, {"set": "/B:9", "value": {"n": 25}}, False),
    (FIRST_TWO, {"set": "/A:9", "value": {"n": 15}}, True),
    (FIRST_TWO, {"set": "/A:9", "value": {"n": 35}}, False),
    ("SELECT COUNT(*) AS n FROM A WHERE n > 15", {"delete": "/A:4"}, True),
    ("SELECT * FROM A WHERE fresh = 1", {"set": "/A:9", "value": {"fresh": 1}}, True),
    ("SELECT * FROM Fresh", {"set": "/Fresh:1", "value": {}}, True),
    ("SELECT __key__", {"set": "/Fresh:1", "value": {}}, True),
    ("SHOW KINDS", {"set": "/Fresh:1", "value": {}}, True),
    ("SHOW INDEXES", {"delete": "/A:4"}, True),
    ("DESCRIBE A", {"set": "/A:2", "value": {"n": "text"}}, True),
    ("DESCRIBE A", {"set": "/B:9", "value": {}}, False),
    ("SHOW COUNTERS", {"incr": "/#fresh"}, True),
    ("SHOW COUNTERS", {"set": "/A:9", "value": {}}, False),
]


def test_conflicts_are_as_fine_as_what_was_read(client, other):
    for looked_at, write, conflicts in CONFLICTS:
        other.gql("DELETE FROM Fresh")
        rows = [{"set": f"/A:{n}", "value": {"n": 10 * n}} for n in range(1, 6)]
        assert batch(other, *rows, {"delete": "/A:9"}) == "STORED"
        client.call("begin /")
        if looked_at.startswith("/"):
            read(client, looked_at)
        else:
            client.gql(looked_at)
        assert batch(other, write) == "STORED"
        assert client.call("commit") == ("EXISTS" if conflicts else "OK"), (looked_at, write)


def test_additions_to_one_counter_never_conflict(server, client):
    def add(number):
        with server.connect() as session:
            for step in range(1, 51):
                session.call("begin /")
                session.store(f"@@/Group:1/Member:{number + 1}", {"step": step})
                session.call("incr @@/#steps 1")
                assert session.call("commit") == "OK"

    in_parallel(4, add)
    assert read(client, "/#steps") == 200


def test_racing_inserts_of_a_unique_value_leave_one(server, client):
    client.gql("CREATE UNIQUE INDEX ON User (email)")
    start = threading.Barrier(4)

    def insert(number):
        stored = 0
        with server.connect() as session:
            for email in range(40):
                session.call("begin /")
                session.store(f"@@/User:u{number}-{email}", {"email": email})
                start.wait(60)
                reply = session.call("commit")
                assert reply == "OK" or reply.startswith("CLIENT_ERROR constraint:")
                stored += reply == "OK"
        return stored

    assert sum(in_parallel(4, insert)) == 40
    assert [row["value"]["email"] for row in client.gql("SELECT email FROM User")["rows"]] == list(
        range(40)
    )


ACCOUNTS = 8


def transfer(client, rng):
    """True if it went through. Each account also counts its transfers."""
    keys = [f"/Account:{n + 1}" for n in rng.sample(range(ACCOUNTS), 2)]
    amount, as_batch = rng.randrange(50), rng.random() < 0.5
    if not as_batch:
        client.call("begin /")
    found = {key: client.gets(f"@@{key}") for key in keys}
    writes = [{"incr": "/#moves", "by": 2}]
    for key, change in zip(keys, (-amount, amount), strict=True):
        old = json.loads(found[key][0])
        value = {"balance": old["balance"] + change, "moves": old["moves"] + 1}
        writes.append({"set": key, "value": value})
    if as_batch:
        return batch(client, *writes, expect={key: found[key][2] for key in keys}) == "STORED"
    assert batch(client, *writes) == "STORED"
    return client.call("commit") == "OK"


def test_transfers_keep_their_sum_through_queries_snapshots_and_crashes(server):
    acknowledged = [0] * 3

    def total(client, name):
        return client.gql(f"SELECT SUM({name}) AS n FROM Account")["rows"][0]["value"]["n"]

    def work(number):
        rng = random.Random(f"{SEED} {number} {acknowledged}")
        with pytest.raises(ConnectionError), server.connect() as client:
            while True:
                acknowledged[number] += transfer(client, rng)

    with server.connect() as client:
        for n in range(ACCOUNTS):
            client.store(f"@@/Account:{n + 1}", {"balance": 100, "moves": 0})
    for _ in range(3):
        with ThreadPoolExecutor(3) as pool, server.connect() as client:
            workers = [pool.submit(work, number) for number in range(3)]
            try:
                for goal in range(sum(acknowledged) + 50, sum(acknowledged) + 200, 50):

                    def reached(client=client, goal=goal):
                        assert total(client, "balance") == 100 * ACCOUNTS
                        return sum(acknowledged) >= goal

                    assert client.call("snapshot") == "OK"
                    wait_until(reached, "transfers")
            finally:
                server.kill()
            for worker in workers:
                worker.result()
        with server.start().connect() as client:
            assert total(client, "balance") == 100 * ACCOUNTS
            assert total(client, "moves") == read(client, "/#moves") >= 2 * sum(acknowledged)


# Histories. A state is a tuple of each cell's value or None, and last a counter's total.
CELLS = 4


class Event(NamedTuple):
    began: float
    ended: float
    steps: list


def apply(state, steps):
    """The state after these steps, or None if they could not have seen what they saw."""
    before, after = state, list(state)
    for verb, which, value in steps:
        if verb == "put":
            after[which] = value
        elif verb == "add":
            after[CELLS] += value
        elif verb == "get" and after[which] != value:
            return None
        elif verb == "query":
            cells = enumerate(before[:CELLS])
            if value != {cell: n for cell, n in cells if n is not None and n < which}:
                return None
    return tuple(after)


def has_serial_order(histories):
    """Tries every order that keeps each client's own and respects real time."""

    @functools.cache
    def search(done, state):
        heads = {i: history[done[i]] for i, history in enumerate(histories) if history[done[i] :]}
        for i, event in heads.items():
            if any(rival.ended < event.began for rival in heads.values()):
                continue
            after = apply(state, event.steps)
            if after and search((*done[:i], done[i] + 1, *done[i + 1 :]), after):
                return True
        return not heads

    return search((0,) * len(histories), (None,) * CELLS + (0,))


def random_read(client, rng):
    if rng.random() < 0.4:
        bound = rng.randrange(10**6)
        rows = client.gql(f"SELECT * FROM Cell WHERE n < {bound}")["rows"]
        return "query", bound, {int(row["key"][6:]) - 1: row["value"]["n"] for row in rows}
    which = rng.randrange(CELLS + 1)
    if which == CELLS:
        return "get", which, read(client, "/#total") or 0
    return "get", which, (read(client, f"/Cell:{which + 1}") or {}).get("n")


def random_write(client, rng):
    which, value = rng.randrange(CELLS + 1), rng.randrange(10**6)
    if which == CELLS:
        assert client.call(f"incr @@/#total {value}").isdigit()
        return "add", which, value
    if rng.random() < 0.25:
        assert client.call(f"delete @@/Cell:{which + 1}") in ("DELETED", "NOT_FOUND")
        return "put", which, None
    assert client.store(f"@@/Cell:{which + 1}", {"n": value}) == "STORED"
    return "put", which, value


def random_transaction(client, rng, validated):
    """Reads made before `begin` escape validation."""
    if validated:
        client.call("begin /")
    steps = [random_read(client, rng) for _ in range(rng.randint(1, 3))]
    if not validated:
        client.call("begin /")
    steps += [random_write(client, rng) for _ in range(rng.randint(0, 2))]
    reply = client.call("commit")
    assert reply in ("OK", "EXISTS")
    return steps if reply == "OK" else []


def record_histories(server, seed, validated):
    with server.connect() as client:
        client.gql("DELETE FROM Cell")
        client.call("delete @@/#total")
    start = threading.Barrier(4)

    def record(number):
        rng, history = random.Random(f"{SEED} {seed} {number}"), []
        with server.connect() as client:
            start.wait(60)
            for _ in range(30):
                began = time.monotonic()
                if rng.random() < 0.6:
                    steps = random_transaction(client, rng, validated)
                else:
                    steps = [rng.choice((random_read, random_write))(client, rng)]
                history.append(Event(began, time.monotonic(), steps))
        return history

    return in_parallel(4, record)


def test_histories_have_a_serial_order_that_respects_real_time(server):
    for seed in range(20):
        histories = record_histories(server, seed, validated=True)
        assert has_serial_order(histories), histories


def test_histories_without_validation_have_none(server):
    assert not all(
        has_serial_order(record_histories(server, seed, validated=False)) for seed in range(200)
    )
