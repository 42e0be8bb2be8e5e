import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until


def test_classic_commands(client):
    assert client.get("@@/#views") is None
    assert client.call("incr @@/#views 5") == "5"
    assert client.call("decr @@/#views 8") == "0"
    assert client.get("@@/#views") == b"-3"
    assert client.call("ma @@/#views v") == "VA 2"
    assert client.line() == "-2"
    assert client.store("@@/#views", "1", "add") == "NOT_STORED"
    assert client.store("@@/#views", "-40") == "STORED"
    version = client.gets("@@/#views")[2]
    assert client.call("incr @@/#views 42") == "2"
    assert client.store("@@/#views", "0", "cas", tail=version) == "EXISTS"
    assert client.store("@@/#views", "0", "cas", tail=client.gets("@@/#views")[2]) == "STORED"
    assert client.call("flush_all") == "OK"
    assert client.call("delete @@/#views") == "DELETED"
    assert client.call("delete @@/#views") == "NOT_FOUND"


def test_errors_change_nothing(client):
    top = 2**63 - 1
    assert client.store("@@/#n", str(top)) == "STORED"
    assert client.call("incr @@/#n 1").startswith("CLIENT_ERROR too_large:")
    for text in ("", "1.5", "ten", str(top + 1)):
        assert client.store("@@/#n", text).startswith("CLIENT_ERROR bad_json:")
    assert client.store("@@/#n", "1", "append").startswith("CLIENT_ERROR unsupported:")
    assert client.call(b"incr @@/#\xff 1").startswith("CLIENT_ERROR bad_key:")
    assert client.call("incr @@typo/#n 1").startswith("CLIENT_ERROR no_namespace:")
    assert client.get("@@/#n") == str(top).encode()


def test_a_pipeline_sees_its_own_order(client):
    client.gql("CREATE NAMESPACE other")
    twice = "incr @@/#n 1\r\nincr @@other/#n 10\r\n" * 4
    client.send(f"{twice}get @@/#n\r\nset @@/#n 0 0 3\r\n100\r\n{twice}")
    expected = [str(n * step) for n in range(1, 5) for step in (1, 10)]
    expected += ["VALUE @@/#n 0 1", "4", "END", "STORED"]
    expected += [str(total) for n in range(1, 5) for total in (100 + n, 40 + 10 * n)]
    assert [client.line() for _ in expected] == expected


def test_time_to_live_survives_additions_and_restarts(server):
    with server.connect() as client:
        assert client.call("ma @@/#window N1000") == "HD"
        assert client.call("ma @@/#window N5000") == "HD"
        assert client.call("incr @@/#brief 1") == "1"
        assert client.call("touch @@/#brief 1") == "TOUCHED"
        wait_until(lambda: client.get("@@/#brief") is None, "the counter to expire")
    with server.crash_and_restart().connect() as client:
        assert client.get("@@/#window") == b"2"
        assert 800 < int(client.call("mg @@/#window t").removeprefix("HD t")) <= 1000
        assert client.call("incr @@/#brief 1") == "1"


@pytest.mark.parametrize("snapshot", [False, True])
def test_no_acknowledged_addition_is_lost_to_a_crash(start_server, snapshot):
    server = start_server("-t", 4)
    depth, clients = 50, 4
    sent, acknowledged, highest = [0] * clients, [0] * clients, [0] * clients

    def add(number):
        with server.connect() as client, pytest.raises(ConnectionError):
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                floor = sum(acknowledged)
                sent[number] += depth
                client.send("incr @@/#hot 1\r\n" * depth)
                for own in range(1, depth + 1):
                    highest[number] = int(client.line())
                    assert highest[number] >= floor + own
                    acknowledged[number] += 1

    with ThreadPoolExecutor(clients) as pool:
        adders = [pool.submit(add, number) for number in range(clients)]
        wait_until(lambda: min(acknowledged) > 2000, "additions")
        if snapshot:
            with server.connect() as client:
                assert client.call("snapshot") == "OK"
        server.kill()
        for adder in adders:
            adder.result()
    with server.start().connect() as client:
        assert max(sum(acknowledged), *highest) <= int(client.get("@@/#hot")) <= sum(sent)


def test_exports_and_listings_see_one_moment_while_counters_change(start_server):
    server, count, done = start_server("-t", 4, "--durability", "off"), 5000, threading.Event()

    def move(seed):
        """Keeps the counters' sum at zero, and #moves equal to the number of entities."""
        rng = random.Random(seed)
        with server.connect() as client:
            while not done.is_set():
                writes = [{"incr": f"/#c{rng.randrange(2 * count)}", "by": by} for by in (7, -7)]
                writes += [{"incr": "/#moves"}, {"add": f"/M:{rng.getrandbits(60)}", "value": {}}]
                assert client.store("@@/!", {"write": writes}) == "STORED"

    with server.connect() as client, ThreadPoolExecutor(2) as pool:
        client.store("@@/!", {"write": [{"set": f"/#c{n}", "value": 0} for n in range(count)]})
        movers = [pool.submit(move, seed) for seed in range(2)]
        try:
            for _ in range(10):
                rows = client.gql("SHOW COUNTERS LIKE 'c%'")["rows"]
                assert len(rows) >= count
                assert sum(row["value"]["total"] for row in rows) == 0
                client.send("export /\r\n")
                parts = [client.block(int(line.split()[1])) for line in iter(client.line, "END")]
                lines = [json.loads(line) for line in b"".join(parts).splitlines()]
                assert sum(line.get("total", 0) - ("value" in line) for line in lines) == 0
        finally:
            done.set()
        for mover in movers:
            mover.result()
