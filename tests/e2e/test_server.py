"""Connections: many, slow, half closed, vanishing; and the server's own figures."""

import contextlib
import os
import random
import resource
import signal
import socket
import struct
import threading
import time
from pathlib import Path

import pytest
from harness import SANITIZED, SEED, TIMEOUT, wait_until

MIB = 1 << 20


@pytest.fixture
def server(start_server, backend):
    return start_server(*backend)


def memory_in_use(client):
    time.sleep(0.01)  # The figure may be that old.
    return int(client.stats()["memory_allocated"])


def descriptors(server):
    return len(os.listdir(f"/proc/{server.process.pid}/fd"))


def cpu_seconds(client):
    stats = client.stats()
    return float(stats["rusage_user"]) + float(stats["rusage_system"])


def fill_socket(client, request):
    """Repeats the request until the server has taken nothing for a while."""
    client.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        for _ in range(256):
            client.socket.sendall(request * (MIB // len(request)))


def test_pipelined_values_of_every_size_come_back_in_order(server, client):
    rng = random.Random(SEED)
    values = [rng.randbytes(rng.randrange(1 << rng.randrange(20))) for _ in range(300)]
    stream = b"".join(b"set k 0 0 %d\r\n%s\r\nget k\r\n" % (len(v), v) for v in values)

    def send_in_pieces():
        rest = memoryview(stream)
        while rest:
            size = 1 + rng.randrange(1 << rng.randrange(20))
            client.socket.sendall(rest[:size])
            rest = rest[size:]

    sender = threading.Thread(target=send_in_pieces)
    sender.start()
    for value in values:
        assert client.line() == "STORED"
        assert client.line() == f"VALUE k 0 {len(value)}"
        assert client.block(len(value)) == value
        assert client.line() == "END"
    sender.join()


def test_a_half_closed_client_gets_all_its_replies(server, client):
    value = b"v" * 500_000
    client.send(b"set k 0 0 500000\r\n" + value + b"\r\n" + b"get k\r\n" * 40 + b"get unfinish")
    client.socket.shutdown(socket.SHUT_WR)
    assert client.reader.read() == b"STORED\r\n" + b"VALUE k 0 500000\r\n%s\r\nEND\r\n" % value * 40


def test_silent_writes_are_applied_though_the_client_has_left(server, client):
    with server.connect() as writer:
        writer.send(b"".join(b"set k%d 0 0 1 noreply\r\nx\r\n" % n for n in range(20_000)))
    wait_until(lambda: client.stats()["curr_items"] == "20000", "the writes")


def test_a_client_that_never_reads_costs_bounded_memory(server, client):
    assert client.store("big", b"v" * 1_000_000) == "STORED"
    before = memory_in_use(client)
    with server.connect() as deaf:
        fill_socket(deaf, b"get" + b" big" * 5000 + b"\r\n")
        assert memory_in_use(client) - before < 12 * MIB
        assert deaf.line() == "VALUE big 0 1000000"


def test_an_announced_value_costs_nothing_until_it_is_sent(server, client):
    before = memory_in_use(client)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            slow = stack.enter_context(server.connect())
            assert slow.call("mn\r\nset k 0 0 1000000") == "MN"
        assert memory_in_use(client) - before < 4 * MIB


def test_ten_thousand_connections_work_and_idle_ones_are_small(start_server, backend):
    count = 10_000
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < count + 200:
        pytest.skip(f"the limit on open files is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # The server must raise it itself.
    server = start_server(*backend)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    address = ("127.0.0.1", server.port)

    with server.connect() as client, contextlib.ExitStack() as stack:
        assert client.store("k", b"v" * 2000) == "STORED"
        before = memory_in_use(client)
        crowd = [stack.enter_context(socket.create_connection(address)) for _ in range(count)]
        for member in crowd:
            member.sendall(b"mg k v\r\n")
        reply = b"VA 2000\r\n" + b"v" * 2000 + b"\r\n"
        assert all(member.recv(len(reply), socket.MSG_WAITALL) == reply for member in crowd)
        wait_until(lambda: client.stats()["curr_connections"] == str(count + 1), "the count")
        assert (memory_in_use(client) - before) / count < 2048


def test_vanishing_clients_leak_nothing(server, client):
    assert client.store("big", b"v" * 1_000_000) == "STORED"
    before = descriptors(server)
    requests = [b"", b"ge", b"set k 0 0 900000\r\n" + b"x" * 100_000, b"get big\r\n" * 50]
    requests += [b"set k 0 0 1\r\nx\r\n" * 100, b"begin /\r\nset @@/A:1 0 0 2\r\n{}\r\n"]
    for n in range(120):
        with server.connect() as vanishing:
            vanishing.send(requests[n // 2 % len(requests)])
            if n % 2:  # Resets the connection, where the others close it.
                vanishing.socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
    wait_until(lambda: int(client.stats()["total_connections"]) > 121, "the last to arrive")
    wait_until(lambda: descriptors(server) <= before, "their sockets to be closed")
    assert client.stats()["curr_connections"] == "1"


def test_running_out_of_descriptors_neither_spins_nor_loses_the_client(server, client):
    assert client.call("mn") == "MN"
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (4, limits[1]))
    with server.connect() as waiting:
        wait_until(lambda: client.stats()["accepting_conns"] == "0", "the listener to pause")
        before = cpu_seconds(client)
        time.sleep(0.5)
        assert cpu_seconds(client) - before < 0.25
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)
        assert waiting.call("mn") == "MN"
    assert client.stats()["listen_disabled_num"] == "1"
    assert "Too many open files" in server.log()


def test_connections_over_the_limit_are_told_so(start_server):
    server = start_server("-c", 2)
    with server.connect() as first:
        wait_until(lambda: first.stats()["curr_connections"] == "1", "the harness's probe to go")
        with server.connect() as second, server.connect() as third:
            assert second.call("mn") == "MN"
            assert third.reader.read() == b"ERROR Too many open connections\r\n"
        assert first.stats()["rejected_connections"] == "1"


def test_idle_connections_are_closed_on_request(start_server):
    server = start_server("-o", "idle_timeout=1")
    with server.connect() as idle:
        assert idle.reader.read() == b""
    with server.connect() as client:
        assert int(client.stats()["idle_kicks"]) >= 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_whatever_clients_are_doing(server, client, stop):
    assert client.store("big", b"v" * 1_000_000) == "STORED"
    with server.connect() as deaf, server.connect() as slow:
        if stop == signal.SIGTERM:
            assert deaf.call("get" + " big" * 100) == "VALUE big 0 1000000"
        assert slow.call("mn\r\nset k 0 0 100") == "MN"
        server.process.send_signal(stop)
        assert server.process.wait(TIMEOUT) == 0, server.log()
        assert client.reader.read() == b""
    with server.start().connect() as again:
        assert len(again.get("big")) == 1_000_000


def test_a_flood_of_bad_clients_does_not_flood_the_log(start_server):
    server = start_server()
    started = time.monotonic()
    for _ in range(300):
        with server.connect() as binary:
            binary.send(b"\x80")
            assert binary.reader.read() == b""
    seconds = time.monotonic() - started
    server.stop()
    assert 0 < server.log().count("binary protocol") <= 10 * (seconds + 2)


def test_stats_count_bytes_and_requests_since_the_last_reset(server, client):
    assert client.store("k", b"v" * 1000) == "STORED"
    assert client.call("stats reset") == "RESET"
    for _ in range(10):
        assert client.call("mn") == "MN"
    stats = client.stats()
    assert stats["pid"] == str(server.process.pid)
    assert stats["threads"] == "2"
    assert abs(int(stats["time"]) - time.time()) < TIMEOUT
    assert int(stats["bytes_read"]) == len("stats reset\r\n") + 10 * len("mn\r\n")
    assert int(stats["bytes_written"]) == len("RESET\r\n") + 10 * len("MN\r\n")
    buckets = [int(value) for name, value in stats.items() if name.startswith("latency_le_")]
    assert buckets == sorted(buckets)
    assert buckets[-1] == int(stats["latency_count"]) == 11


def test_stats_conns_lists_the_clients_of_every_worker(server, client):
    with server.connect() as second, server.connect() as third:
        assert second.call("mn") == third.call("mn") == "MN"
        listed = client.stats("conns")
        for other in client, second, third:
            name = f"tcp:127.0.0.1:{other.socket.getsockname()[1]}"
            (fd,) = (key.split(":")[0] for key, value in listed.items() if value == name)
            assert listed[f"{fd}:listen_addr"] == f"tcp:127.0.0.1:{server.port}"
        assert "conn_listening" in listed.values()


@pytest.mark.skipif(SANITIZED, reason="sanitizer builds do not use jemalloc")
def test_an_idle_server_gives_freed_memory_back(start_server):
    server = start_server("--durability", "off")
    statm = Path(f"/proc/{server.process.pid}/statm")

    def resident():
        return int(statm.read_text().split()[1]) * resource.getpagesize()

    with server.connect() as client:
        for n in range(150):
            assert client.store(f"k{n}", b"v" * 1_000_000) == "STORED"
        full = resident()
        assert client.call("flush_all") == "OK"
        wait_until(lambda: resident() < full - 100 * MIB, "the pages to be returned")
