"""Each limit, just under it and far over it, on a server that cannot get much more than its -m.

The exact edges are tested beside each feature.
"""

import json
import re
import resource
from pathlib import Path

import pytest
from harness import SANITIZED, Server

KIB = 1 << 10
MIB = 1 << 20
MEMORY_MIB = 64
MEMORY_CAP = 256 * MIB
TOO_LARGE = "CLIENT_ERROR too_large: "
OUT_OF_MEMORY = "SERVER_ERROR out of memory"


@pytest.fixture
def server(tmp_path):
    """Sanitizers map far more than any cap."""

    def cap_memory():
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))

    capped = Server(tmp_path, "-m", MEMORY_MIB).start(preexec_fn=cap_memory)
    yield capped
    capped.stop()


def store(key, value, command="set"):
    return f"{command} {key} 0 0 {len(value)}\r\n{value}"


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def entity(value):
    return store("@@/K:1", compact(value))


def statement(text):
    return store("@@/?", text)


def batch(writes):
    return store("@@/!", compact({"write": writes}))


def item_key(size):
    return store("k" * size, "x")


def item(size):
    return store("k", "x" * (size - 60), "add")


def entity_key(size):
    return store("@@/K:".ljust(size, "x"), "{}")


def counter_key(size):
    return store("@@/#".ljust(size, "x"), "1")


def key_in_json(size):
    return batch([{"set": "/K:".ljust(size - 2, "x"), "value": {}}])


def path(elements):
    return store("@@" + "/K:1" * elements, "{}")


def path_in_gql(elements):
    return statement(f"DELETE FROM K WHERE __key__ = KEY({','.join(['K,1'] * elements)})")


def entity_size(size):
    return entity({"s": "x" * (size - 8)})


def entity_size_in_batch(size):
    return batch([{"set": "/K:1", "value": {"s": "x" * (size - 8)}}])


def json_depth(depth):
    return store("@@/K:1", '{"a":' * (depth - 1) + "{}" + "}" * (depth - 1))


def json_depth_in_batch(depth):
    value = '{"a":' * (depth - 1) + "{}" + "}" * (depth - 1)
    return store("@@/!", '{"write":[{"set":"/K:1","value":' + value + "}]}")


def index_rows(count):
    return entity({"a": list(range(count))})


def composite_rows(edge):
    return store("@@/Cube:1", compact(dict.fromkeys("xyz", list(range(edge)))))


def statement_size(size):
    return statement("DELETE FROM K".ljust(size))


def statement_depth(depth):
    return statement(f"DELETE FROM K WHERE {'(' * depth}a = 1{')' * depth}")


def alternatives(count):
    return statement(f"DELETE FROM K WHERE a IN ARRAY({','.join(map(str, range(count)))})")


def multiplied_alternatives(factors):
    terms = (f"(p{n} = 1 OR q{n} = 1)" for n in range(factors))
    return statement(f"DELETE FROM K WHERE {' AND '.join(terms)}")


def batch_writes(count):
    return batch([{"set": f"/K:{n + 1}", "value": {}} for n in range(count)])


def batch_size(mebibytes):
    value = {"s": "x" * (MIB - KIB)}
    return batch([{"set": f"/Blob:{n + 1}", "value": value} for n in range(mebibytes)])


LIMITS = [
    (item_key, 250, 10 * KIB, "CLIENT_ERROR bad command line format"),
    (item, MIB, 64 * MIB, "SERVER_ERROR object too large for cache"),
    (entity_key, 6 * KIB, 15 * KIB, TOO_LARGE),
    (counter_key, 6 * KIB, 15 * KIB, TOO_LARGE),
    (key_in_json, 6 * KIB, 8 * MIB, TOO_LARGE),
    (path, 100, 1500, TOO_LARGE),
    (path_in_gql, 100, 200_000, TOO_LARGE),
    (entity_size, MIB, 64 * MIB, TOO_LARGE),
    (json_depth, 32, 150_000, TOO_LARGE),
    (json_depth_in_batch, 32, 150_000, TOO_LARGE),
    (entity_size_in_batch, MIB, 15 * MIB, TOO_LARGE),
    (index_rows, 20_000, 150_000, TOO_LARGE),
    (composite_rows, 27, 6000, TOO_LARGE),
    (statement_size, MIB, 64 * MIB, TOO_LARGE),
    (statement_depth, 64, 500_000, TOO_LARGE),
    (alternatives, 1000, 150_000, TOO_LARGE),
    (multiplied_alternatives, 9, 30_000, TOO_LARGE),
    (batch_writes, 10_000, 500_000, TOO_LARGE),
    (batch_size, 16, 64, TOO_LARGE),
]


def holdings(client):
    stats = client.stats()
    return [stats[name] for name in ("log_records", "curr_items", "entities", "counters")]


def check_refused(client, request, error):
    before = holdings(client)
    reply = client.call(request)
    assert reply.startswith(error), reply
    assert client.call("mn") == "MN"
    assert holdings(client) == before


@pytest.mark.parametrize(
    ("make", "under", "over", "error"), LIMITS, ids=[make.__name__ for make, *_ in LIMITS]
)
def test_a_limit(client, make, under, over, error):
    client.gql("CREATE INDEX ON Cube (x, y, z)")
    client.gql("ALTER KIND Blob EXCLUDE ALL")
    check_refused(client, make(over), error)
    assert client.call(make(under)) == "STORED"


@pytest.mark.parametrize(
    ("head", "error"),
    [
        (f"set k 0 0 {2 * MEMORY_CAP}\r\n", "SERVER_ERROR object too large for cache"),
        (f"set @@/! 0 0 {2 * MEMORY_CAP}\r\n", TOO_LARGE),
        ("gql / ", TOO_LARGE),
    ],
    ids=["item", "batch", "statement"],
)
def test_a_request_larger_than_memory_is_swallowed(client, head, error):
    client.send(head)
    for _ in range(2 * MEMORY_CAP // MIB):
        client.send(b"x" * MIB)
    assert client.call("").startswith(error)
    assert client.call("mn") == "MN"


@pytest.mark.skipif(SANITIZED, reason="sanitizers cannot run under a cap")
@pytest.mark.parametrize(
    "value",
    [
        '{"a":[' + ",".join(["{}"] * 100_000) + "]}",
        '{"a":0.' + "1" * 1_000_000 + "}",
        '{"a":"' + "x" * 1_000_000 + '"}',
    ],
    ids=["many values", "long number", "long string"],
)
def test_memory_that_runs_out_is_an_error_wherever_that_happens(server, client, value):
    """The cap rises until the request fits, so that one allocation after another fails."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    used = int(re.search(r"VmData:\s+(\d+)", status)[1]) * KIB
    replies = []
    while "STORED" not in replies:
        cap = used + int(256 * KIB * 1.2 ** len(replies))
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, MEMORY_CAP))
        try:
            with server.connect() as squeezed:
                replies.append(squeezed.store("@@/K:1", value))
        except ConnectionError:
            replies.append(OUT_OF_MEMORY)  # It had no room to take the request in.
        assert server.process.poll() is None, server.log()
    assert all(reply.startswith(OUT_OF_MEMORY) for reply in replies[:-1]), replies
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    assert client.get("@@/K:1") == value.encode()


def transact(client, count, value):
    """The replies to that many writes, and then the reply to their commit."""
    assert client.call("begin /") == "OK"
    replies = []
    for start in range(0, count, 100):
        numbers = range(start, min(start + 100, count))
        for number in numbers:
            client.send(store(f"@@/Blob:{number + 1}", value) + "\r\n")
        replies += [client.line() for _ in numbers]
    return replies, client.call("commit")


@pytest.mark.parametrize(
    ("limit", "over", "size"), [(10_000, 50_000, 8), (16, 300, MIB - KIB)], ids=["writes", "bytes"]
)
def test_a_transaction(client, limit, over, size):
    client.gql("ALTER KIND Blob EXCLUDE ALL")
    value = compact({"s": "x" * (size - 8)})
    before = holdings(client)
    replies, commit = transact(client, over, value)
    assert replies[:limit] == ["STORED"] * limit
    assert replies[limit].startswith(TOO_LARGE)
    assert all(reply.startswith("CLIENT_ERROR ") for reply in [*replies[limit:], commit])
    assert holdings(client) == before

    assert transact(client, limit, value) == (["STORED"] * limit, "OK")
    assert client.stats()["entities"] == str(limit)


def test_a_page(client):
    client.gql("ALTER KIND Blob EXCLUDE ALL")
    for number in range(1, 321):
        assert client.store(f"@@/Blob:{number}", {"s": "x" * (128 * KIB - 100)}) == "STORED"
    just_under = client.gql("SELECT * FROM Blob WHERE __key__ <= KEY(Blob, 8)")
    assert (len(just_under["rows"]), just_under["more"]) == (8, False)
    far_over = client.gql("SELECT * FROM Blob")
    assert (far_over["rows"], far_over["more"]) == (just_under["rows"], True)
