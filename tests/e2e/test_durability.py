"""What was acknowledged survives kill -9, and what was seen gone stays gone."""

import json
import random
import subprocess
import threading
import time

import pytest
from harness import SEED, TIMEOUT, wait_until


class Writer(threading.Thread):
    """Writes rounds of an item, an entity and an increment, pipelined, until the server dies."""

    DEPTH = 8
    SLOTS = 50

    def __init__(self, server, number, done):
        super().__init__()
        self.client = server.connect()
        self.number = number
        self.acknowledged = self.sent = done
        self.wrong = None

    def round(self, n):
        item = f"{n} " + "x" * (n * 37 % 3000)
        entity = json.dumps({"writer": self.number, "n": n})
        slot = n % self.SLOTS + 1
        return (
            f"set item:{self.number}:{slot} 0 0 {len(item)}\r\n{item}\r\n"
            f"set @@/W{self.number}:{slot} 0 0 {len(entity)}\r\n{entity}\r\n"
            f"incr @@/#rounds{self.number} 1\r\n"
        )

    def run(self):
        try:
            while True:
                first, self.sent = self.sent + 1, self.sent + self.DEPTH
                self.client.send("".join(map(self.round, range(first, self.sent + 1))))
                for n in range(first, self.sent + 1):
                    replies = [self.client.line() for _ in range(3)]
                    if replies != ["STORED", "STORED", str(n)]:
                        self.wrong = replies
                        return
                    self.acknowledged = n
        except OSError:
            pass
        finally:
            self.client.close()

    def verify(self, client):
        """Returns how many rounds were kept whole."""
        assert self.wrong is None
        kept = int(client.get(f"@@/#rounds{self.number}"))
        assert self.acknowledged <= kept <= self.sent
        for n in range(max(1, kept - self.SLOTS + 2), kept + 1):
            slot = n % self.SLOTS + 1
            assert client.get(f"item:{self.number}:{slot}").startswith(b"%d " % n)
            assert json.loads(client.get(f"@@/W{self.number}:{slot}"))["n"] == n
            found = client.keys(f"SELECT __key__ FROM W{self.number} WHERE n = {n}")
            assert found == [f"/W{self.number}:{slot}"]
        return kept


@pytest.mark.parametrize("durability", ["sync", "write"])
def test_kill_during_writes_and_snapshots_loses_nothing(start_server, backend, durability):
    chance = random.Random(SEED)
    server = start_server(*backend, "--durability", durability)
    done = [0] * 4
    for _ in range(6):
        writers = [Writer(server, number, rounds) for number, rounds in enumerate(done)]
        goals = {writer: writer.sent + chance.randrange(1, 200) for writer in writers}
        for writer in writers:
            writer.start()
        with server.connect() as admin:
            wait_until(lambda g=goals: all(w.acknowledged >= g[w] or w.wrong for w in g), "writes")
            if chance.random() < 0.5:
                assert admin.call("snapshot") == "OK"
            admin.send("snapshot\r\n" * 10)
            time.sleep(chance.random() / 30)
            server.kill()
        for writer in writers:
            writer.join()
        with server.start().connect() as client:
            done = [writer.verify(client) for writer in writers]


@pytest.fixture(params=["log", "snapshot"])
def restart(request):
    """Kills and restarts a server, to recover from its log or from a snapshot."""

    def crash(server, *flags):
        if request.param == "snapshot":
            with server.connect() as client:
                assert client.call("snapshot") == "OK"
        return server.crash_and_restart(*flags).connect()

    return crash


def fill(client, prefix, count, size=10_000):
    value = b"v" * size
    for start in range(0, count, 100):
        numbers = range(start, min(start + 100, count))
        client.send(
            b"".join(b"set %b%d 0 0 %d\r\n%b\r\n" % (prefix, n, size, value) for n in numbers)
        )
        assert {client.line() for _ in numbers} == {"STORED"}


def present(client, prefix, count):
    client.send(b"".join(b"mg %b%d u\r\n" % (prefix, n) for n in range(count)))
    return {n for n in range(count) if client.line() == "HD"}


def test_deleted_and_flushed_stay_gone(server, client, restart):
    client.gql("CREATE NAMESPACE dropped")
    for key in ("flushed", "@@/K:1", "@@/K:2", "@@/#n", "@@dropped/K:1"):
        assert client.store(key, "7" if "#" in key else {"a": 1}) == "STORED"
    assert client.call("flush_all") == "OK"
    assert client.store("deleted", "x") == client.store("kept", "x", flags=5) == "STORED"
    kept = client.gets("kept")
    for key in ("deleted", "@@/K:1", "@@/#n"):
        assert client.call(f"delete {key}") == "DELETED"
    client.gql("DROP NAMESPACE dropped")
    client.gql("CREATE NAMESPACE dropped")

    with restart(server) as again:
        for key in ("flushed", "deleted", "@@/K:1", "@@/#n", "@@dropped/K:1"):
            assert again.get(key) is None, key
        assert again.gets("kept") == kept
        assert again.keys("SELECT __key__ FROM K WHERE a = 1") == ["/K:2"]


def test_expired_stays_gone_and_a_lifted_ttl_stays_lifted(server, client):
    for lifted, expiring in (("a", "b"), ("@@/K:1", "@@/K:2"), ("@@/#a", "@@/#b")):
        value = "7" if "#" in lifted else "{}"
        client.send(f"set {lifted} 0 3 {len(value)}\r\n{value}\r\ntouch {lifted} 0\r\n")
        assert (client.line(), client.line()) == ("STORED", "TOUCHED")
        assert client.store(expiring, value, exptime=3) == "STORED"
    wait_until(lambda: not any(map(client.get, ("b", "@@/K:2", "@@/#b"))), "expiry")

    for _ in ("from the log", "from a snapshot"):
        with server.crash_and_restart().connect() as again:
            assert all(map(again.get, ("a", "@@/K:1", "@@/#a")))
            assert not any(map(again.get, ("b", "@@/K:2", "@@/#b")))
            assert again.call("snapshot") == "OK"


def test_a_delayed_flush_outlives_a_restart(server, client, restart):
    assert client.store("doomed", "x") == "STORED"
    assert client.call("flush_all 1") == "OK"
    with restart(server) as again:
        wait_until(lambda: again.get("doomed") is None, "the flush")


def test_evicted_stays_gone_with_more_memory(start_server, restart):
    server = start_server("-m", 16)
    with server.connect() as client:
        fill(client, b"k", 3000)
        before = present(client, b"k", 3000)
    assert 0 < len(before) < 2000
    with restart(server, "-m", 256) as again:
        after = present(again, b"k", 3000)
    assert after <= before
    assert len(after) > len(before) * 0.9


def test_less_memory_evicts_items_for_good(server, client, restart):
    fill(client, b"k", 3000)
    assert client.store("@@/K:1", {}) == "STORED"
    with restart(server, "-m", 16) as again:
        kept = present(again, b"k", 3000)
        assert 0 < len(kept) < 2000
        assert again.get("@@/K:1") == b"{}"
    with server.crash_and_restart().connect() as again:
        assert present(again, b"k", 3000) <= kept


def test_without_evictions_recovery_keeps_every_item_or_refuses(start_server, restart):
    """The allocator rounds this size up by a fifth."""
    server = start_server("-m", 16, "-M")
    with server.connect() as client:
        count = 0
        while client.store(f"k{count}", b"v" * 66_000) == "STORED":
            count += 1
    with restart(server) as again:
        assert int(again.stats()["curr_items"]) == count > 200
    server.stop()
    smaller = server.command("-m", 8)
    refused = subprocess.run(smaller, capture_output=True, timeout=TIMEOUT, check=False)
    assert refused.returncode and b"raise -m" in refused.stderr
    with server.start().connect() as again:
        assert int(again.stats()["curr_items"]) == count


def test_without_evictions_expired_items_do_not_count_at_recovery(start_server, restart):
    """Their room has gone to index rows, which recovery builds last."""
    server = start_server("-m", 16, "-M")
    entity = {f"p{n}": n for n in range(20)}
    with server.connect() as client:
        for n in range(110):
            assert client.store(f"k{n}", b"v" * 100_000, exptime=1) == "STORED"
        wait_until(lambda: client.stats()["curr_items"] == "0", "the items to expire")
        count = 0
        while client.store(f"@@/K:{count:x>200}", entity) == "STORED":
            count += 1
    with restart(server) as again:
        assert again.gql("SELECT COUNT(*) AS n FROM K")["rows"][0]["value"] == {"n": count}


def test_versions_and_ids_are_never_reissued(server, client, restart):
    def issue(connection):
        numbers = []
        for key in ("item", "@@/K:name"):
            assert connection.store(key, {}) == "STORED"
            numbers.append(connection.gets(key)[2])
            assert connection.call(f"delete {key}") == "DELETED"
        return [*numbers, int(connection.call("incr @@/K 5")) - 4]

    before = issue(client)
    before[2] += 4
    with restart(server) as again:
        assert all(new > old for old, new in zip(before, issue(again), strict=True))


def test_counters_are_exact_with_another_number_of_threads(start_server, restart):
    server = start_server("-t", 4)
    clients = [server.connect() for _ in range(8)]
    for client in clients:
        client.send("incr @@/#hot 3\r\n" * 500)
    for client in clients:
        with client:
            assert all(client.line().isdigit() for _ in range(500))
    with restart(server, "-t", 1) as again:
        assert again.call("incr @@/#hot 1") == "12001"
    with restart(server, "-t", 3) as again:
        assert again.get("@@/#hot") == b"12001"


def test_a_run_that_keeps_nothing_outdates_older_items(server, client):
    assert client.store("item", "old") == client.store("@@/K:1", {}) == "STORED"
    server.kill()
    names = sorted(server.directory.glob("*-*"))
    with server.start("--durability", "off").connect() as forgetful:
        assert forgetful.get("item") is None
        assert forgetful.store("item", "new") == "STORED"
        assert forgetful.call("snapshot").startswith("CLIENT_ERROR unsupported")
    assert sorted(server.directory.glob("*-*")) == names

    with server.crash_and_restart().connect() as again:
        assert (again.get("item"), again.get("@@/K:1")) == (None, b"{}")
        assert again.store("later", "x") == "STORED"
    with server.crash_and_restart().connect() as again:
        assert (again.get("item"), again.get("later")) == (None, b"x")


def test_keeping_nothing_makes_no_files(start_server):
    server = start_server("--durability", "off")
    with server.connect() as client:
        assert client.store("item", "x") == "STORED"
    server.stop()
    assert not server.directory.exists()


def test_a_value_larger_than_the_buffers_survives(start_server, restart):
    server = start_server("-I", "32m")
    value = random.Random(SEED).randbytes(20 << 20)
    with server.connect() as client:
        assert client.store("large", value) == client.store("small", "x") == "STORED"
    with restart(server) as again:
        assert again.get("large") == value
        assert again.get("small") == b"x"


def test_snapshots_start_by_themselves_and_bound_the_disk(server, client):
    def used():
        return int(client.stats()["disk_bytes"])

    peak = 0
    for _ in range(40):
        fill(client, b"k", 50, size=100_000)
        peak = max(peak, used())
    assert peak < 6.5 * 5_000_000 + (100 << 20)
    assert int(client.stats()["snapshots"]) >= 2
    assert client.call("snapshot") == "OK"
    server.stop()
    assert len(list(server.directory.iterdir())) == 3
    assert sum(path.stat().st_size for path in server.directory.iterdir()) < 6_000_000
