"""-m bounds the process, and only cache items give way."""

import random
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import BUILD, SANITIZED, SEED, TIMEOUT, wait_until

MIB = 1 << 20


def peak_resident(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * 1024


def write_items(client, prefix, size, total, rng=None):
    """With `rng`, also reads a few, which leaves survivors scattered through memory."""
    value = b"x" * size
    count = total // (size + 40)
    step = max(1, MIB // (size + 40))
    for first in range(0, count, step):
        keys = [b"%s%d" % (prefix, number) for number in range(first, first + step)]
        client.send(b"".join(b"set %s 0 0 %d noreply\r\n%s\r\n" % (k, size, value) for k in keys))
        if rng:
            read = [key for key in keys if rng.random() < 0.05]
            client.send(b"".join(b"mg %s\r\n" % key for key in read))
            for _ in read:
                client.line()
    assert client.call("mn") == "MN"


@pytest.mark.skipif(SANITIZED, reason="sanitizers have their own allocator")
@pytest.mark.parametrize("limit", [64, 256])
def test_resident_size_stays_bounded_as_value_sizes_shift(start_server, limit):
    server = start_server("-m", limit)
    rng = random.Random(SEED)
    with server.connect() as client:
        for phase, size in enumerate([100, 500_000, 9_000, 40_000, 200]):
            write_items(client, b"phase%d:" % phase, size, limit * MIB * 3 // 2, rng)
            assert client.call("snapshot") == "OK"
            stats = client.stats()
            assert int(stats["bytes"]) > limit * MIB * 0.65, f"memory lies unused at size {size}"
        assert int(stats["evictions"]) > 0
    assert peak_resident(server) <= (limit * 1.1 + 32) * MIB


@pytest.mark.skipif(SANITIZED, reason="sanitizers have their own allocator")
def test_resident_size_stays_bounded_under_many_large_writers(start_server, backend):
    limit, clients = 64, 150
    server = start_server("-m", limit, *backend)

    def write(number):
        with server.connect() as client:
            for key in range(2):
                assert client.store(f"k{number}:{key}", b"x" * 1_000_000) == "STORED"

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(write, range(clients)))
    assert peak_resident(server) <= (limit * 1.1 + 32) * MIB
    with server.crash_and_restart().connect() as client:
        assert int(client.stats()["curr_items"]) > limit / 2
    assert peak_resident(server) <= (limit * 1.1 + 32) * MIB


@pytest.mark.skipif(SANITIZED, reason="sanitizers have their own allocator")
def test_resident_size_stays_bounded_under_many_pipelines(start_server, backend):
    limit = 64
    server = start_server("-m", limit, *backend)
    load = f"--port {server.port} --mix set --value-size 20000 --connections 500 --depth 8"
    command = [BUILD / "kindling-bench", *load.split(), "--count", "20000"]
    subprocess.run(command, check=True, capture_output=True, timeout=TIMEOUT)
    assert peak_resident(server) <= (limit * 1.1 + 32) * MIB


def test_clients_that_stall_inside_large_values_do_not_block_others(start_server, backend):
    server = start_server("-m", 16, "-t", 1, *backend)
    stalled = [server.connect() for _ in range(4)]
    for number, client in enumerate(stalled):
        client.send(b"set k%d 0 0 1000000\r\n" % number + b"x" * 20_000)
    with server.connect() as client:
        assert client.store("whole", b"y" * 1_000_000) == "STORED"
    stalled.pop().socket.shutdown(socket.SHUT_RDWR)
    for client in stalled:
        with client:
            assert client.call(b"x" * 980_000) == "STORED"


def test_expired_items_are_reclaimed_unasked(client):
    client.send(b"".join(b"set k%d 0 1 1 noreply\r\nx\r\n" % n for n in range(50_000)))
    assert client.store("lasting", "x") == "STORED"
    wait_until(lambda: client.stats()["curr_items"] == "1", "expiry")


def test_items_give_way_to_entities_until_those_fill_memory(start_server):
    server = start_server("-m", 16)
    entity = {"text": "x" * 2000}
    with server.connect() as client:
        assert client.call("incr @@/#kept 7") == "7"
        assert client.store("@@/Note:1", entity) == "STORED"
        write_items(client, b"item", 1000, 40 * MIB)
        assert client.get("@@/Note:1")

        stored = 1
        while (reply := client.store(f"@@/Note:{stored + 1}", entity)) == "STORED":
            stored += 1
        assert reply.startswith("SERVER_ERROR out of memory")
        assert stored * 2000 > 16 * MIB / 4
        assert client.gql("SELECT COUNT(*) AS n FROM Note")["rows"] == [{"value": {"n": stored}}]
        assert client.get("@@/#kept") == b"7"

        for number in range(1, stored // 2):
            assert client.call(f"delete @@/Note:{number}") == "DELETED"
        assert client.store("@@/Note:1", entity) == "STORED"
        assert client.store("item", "x") == "STORED"
        assert client.get("item") == b"x"
