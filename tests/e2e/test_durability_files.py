"""The data directory: damage, the offline tools, a full disk, and backups."""

import itertools
import json
import resource
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from harness import ROOT, TIMEOUT, Server, wait_until

BLOCK = 4096
FIRST_BATCH = 3 * BLOCK


def run(server, *flags):
    """For a run that ends by itself. Returns its exit status and all that it said."""
    ended = subprocess.run(
        server.command(*flags), capture_output=True, text=True, timeout=TIMEOUT, check=False
    )
    return ended.returncode, ended.stdout + ended.stderr


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def flip(path, needle):
    """Damages the file where `needle` is, and returns the offset of that block."""
    data = bytearray(path.read_bytes())
    at = data.index(needle)
    data[at] ^= 1
    path.write_bytes(data)
    return at - at % BLOCK


def write_marked(server, numbers):
    with server.connect() as client:
        for n in numbers:
            assert client.store(f"@@/K:{n}", {"mark": f"<{n}>"}) == "STORED"


def marked(server):
    with server.connect() as client:
        return [int(key[3:]) for key in client.keys("SELECT __key__ FROM K")]


def expect_refusal(server, *words):
    before = contents(server.directory)
    for flags in ((), ("--check",)):
        status, said = run(server, *flags)
        assert status != 0
        assert all(word in said for word in words), said
    assert contents(server.directory) == before


def salvage(server):
    status, said = run(server, "--salvage")
    assert status == 0, said
    assert run(server, "--check")[0] == 0
    return said


def test_the_directory_is_private_and_small(server):
    assert server.directory.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in server.directory.iterdir()} == {0o600}
    assert sum(path.stat().st_size for path in server.directory.iterdir()) < 8 << 20


def test_two_servers_cannot_share_a_directory(server, client, tmp_path):
    second = Server(tmp_path / "second", "--dir", server.directory)
    status, said = run(second)
    assert status != 0
    assert f"{server.directory}: it is locked" in said
    assert client.store("item", "x") == "STORED"


def test_a_directory_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    status, said = run(Server(tmp_path, "--dir", tmp_path / "file" / "data"))
    assert status != 0
    assert "file/data: Not a directory" in said


def test_a_torn_tail_recovers_unaided(server):
    write_marked(server, range(1, 10))
    server.kill()
    log = server.directory / "log-00000001"
    data = log.read_bytes()
    next_block = (data.index(b"<9>") // BLOCK + 1) * BLOCK
    log.write_bytes(data[:next_block] + b"\xff" * 700)
    before = contents(server.directory)
    assert run(server, "--check")[0] == 0
    assert contents(server.directory) == before

    write_marked(server.start(), [11])
    assert marked(server.crash_and_restart()) == [*range(1, 10), 11]


def test_damage_is_refused_and_salvage_keeps_what_came_before(server):
    write_marked(server, range(1, 21))
    server.kill()
    log = server.directory / "log-00000001"
    offset = flip(log, b"<13>")
    damaged = log.read_bytes()
    expect_refusal(server, f"{log} at offset {offset}")

    assert "7 later records" in salvage(server)
    assert (server.directory / "set-aside.log-00000001").read_bytes() == damaged
    assert marked(server.start()) == list(range(1, 13))


def test_a_log_cut_short_after_a_crash_is_refused(server):
    manifest = server.directory / "manifest"
    at_start = manifest.read_bytes()
    write_marked(server, [1])
    wait_until(lambda: manifest.read_bytes() != at_start, "the manifest to note the write")
    server.kill()
    log = server.directory / "log-00000001"
    log.write_bytes(log.read_bytes()[:FIRST_BATCH])
    expect_refusal(server, f"{log} at offset {FIRST_BATCH}")


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ("set changed 0 0 3\r\nnew", [b"old", None]),
        ("delete changed", [b"old", None]),
        ("flush_all", [None, None]),
    ],
)
def test_salvage_drops_items_that_lost_writes_changed(server, client, change, kept):
    assert client.store("untouched", "old") == client.store("changed", "old") == "STORED"
    write_marked(server, [1])
    assert "ERROR" not in client.call(change)
    server.kill()
    flip(server.directory / "log-00000001", b"<1>")
    salvage(server)
    with server.start().connect() as again:
        assert [again.get("untouched"), again.get("changed")] == kept


def test_damage_to_the_last_write_before_a_clean_stop_is_refused(server):
    write_marked(server, [1, 2])
    server.stop()
    flip(server.directory / "log-00000001", b"<2>")
    expect_refusal(server, "log-00000001 at offset")


def test_salvage_steps_over_damage_in_a_snapshot(server, client):
    for n in range(30):
        assert client.store(f"item{n}", f"({n})" * 30_000) == "STORED"
    write_marked(server, [1])
    assert client.call("snapshot") == "OK"
    write_marked(server, [2])
    server.stop()
    snapshot = next(server.directory.glob("snapshot-*"))
    with snapshot.open("r+b") as file:
        file.seek(FIRST_BATCH + BLOCK)
        file.write(b"\0")
    expect_refusal(server, f"{snapshot} at offset {FIRST_BATCH}")
    assert "lost:" in salvage(server)
    assert marked(server.start()) == [1, 2]


@pytest.mark.parametrize(
    ("name", "kept"),
    [("log-00000002", [1]), ("log-00000003", [1, 2]), ("manifest", [1, 2, 3])],
)
def test_a_missing_file_is_refused(server, name, kept):
    write_marked(server, [1])
    for n in (2, 3):
        write_marked(server.crash_and_restart(), [n])
    server.kill()
    (server.directory / name).unlink()
    expect_refusal(server, name, "missing")
    salvage(server)
    assert marked(server.start()) == kept


def test_salvage_leaves_a_sound_directory_alone(server):
    write_marked(server, [1])
    server.kill()
    before = contents(server.directory)
    assert "nothing was changed" in salvage(server)
    assert contents(server.directory) == before


def test_too_little_memory_for_the_entities_is_refused(server, client):
    client.gql("ALTER KIND K EXCLUDE ALL")
    for n in range(1, 31):
        assert client.store(f"@@/K:{n}", {"text": "x" * 900_000}) == "STORED"
    server.kill()
    before = contents(server.directory)
    status, said = run(server, "-m", 16)
    assert status != 0
    assert "raise -m" in said
    assert contents(server.directory) == before


def check_full_disk(server, make_room):
    value = b"v" * 50_000
    with server.connect() as client:
        replies = (client.store(f"k{n}", value) for n in range(2000))
        stored = len(list(itertools.takewhile("STORED".__eq__, replies)))
        assert 0 < stored < 2000
        assert client.store("k0", value.upper()).startswith("SERVER_ERROR")
        assert client.stats()["disk_full"] == "1"
        assert (client.get("k0"), client.get(f"k{stored}")) == (value, None)
        make_room()
        wait_until(lambda: client.store("after", value) == "STORED", "writes to resume")
    return stored


def test_a_file_size_limit_refuses_writes_until_it_is_lifted(start_server, backend):
    server = start_server(*backend)

    def limit(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(6 << 20)
    stored = check_full_disk(server, lambda: limit(resource.RLIM_INFINITY))
    with server.crash_and_restart().connect() as client:
        assert all(client.get(key) for key in ("after", *(f"k{n}" for n in range(stored))))


def test_a_full_disk_stops_evictions_and_not_reads(start_server):
    server = start_server("-m", 16)
    with server.connect() as client:
        for batch in range(100):
            client.send("".join(f"ms {batch}-{n:0200} 1 q\r\nx\r\n" for n in range(1000)))
            assert client.call("mn") == "MN"
        assert client.call("snapshot") == "OK"
        limit = (6 << 20, resource.RLIM_INFINITY)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
        assert any(client.store("last", bytes(20_000)) != "STORED" for _ in range(1000))

        assert client.call("begin /") == "OK"
        lookups = (" ".join(f"@@/K:{b}{n:0200}x" for n in range(50)) for b in range(1, 1000))
        replies = (client.call(f"get {keys}") for keys in lookups)
        assert "out of disk space" in next(reply for reply in replies if reply != "END")
        assert client.call("rollback") == "OK"
        assert client.get("last") == bytes(20_000)
        wait_until(lambda: client.stats()["log_lag_bytes"] == "0", "the log to catch up")


class ServerOnSmallDisk(Server):
    """Its directory is a tmpfs that only it can see."""

    def command(self, *flags):
        self.directory.mkdir(exist_ok=True)
        script = 'mount -t tmpfs -o size=24m tmpfs "$0" && exec "$@"'
        return ["unshare", "-rm", "sh", "-c", script, str(self.directory), *super().command(*flags)]

    def seen_inside(self):
        return Path(f"/proc/{self.process.pid}/root{self.directory}")


@pytest.fixture
def small_disk(tmp_path, backend):
    probe = ["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        pytest.skip("this user may not mount a tmpfs")
    server = ServerOnSmallDisk(tmp_path, *backend).start()
    yield server
    server.stop()


def test_a_full_disk_refuses_writes_until_there_is_room(small_disk):
    ballast = small_disk.seen_inside() / "ballast"
    ballast.write_bytes(bytes(14 << 20))
    check_full_disk(small_disk, ballast.unlink)


def test_flush_all_is_the_way_out_of_a_disk_that_items_have_filled(small_disk):
    with small_disk.connect() as client:
        keys = (f"k{n}" for n in itertools.count())
        # A snapshot that is bound to fail takes the room for a moment, so fill it twice.
        for _ in range(2):
            while client.store(next(keys), b"v" * 50_000) == "STORED":
                pass
            assert client.call("snapshot").startswith("SERVER_ERROR")
        assert client.call("flush_all") == "OK"
        wait_until(lambda: client.store("after", b"v" * 900_000) == "STORED", "writes to resume")
        wait_until(lambda: int(client.stats()["disk_bytes"]) < 8 << 20, "the old log to go")


def test_a_small_disk_takes_endless_overwrites(small_disk):
    with small_disk.connect() as client:
        assert {client.store(f"k{n % 20}", b"v" * 50_000) for n in range(2000)} == {"STORED"}


def read_backup(client):
    """Returns its bytes, and the line that ended it."""
    chunks = []
    while (line := client.line()).startswith("RESULT "):
        chunks.append(client.block(int(line.split()[1])))
    return b"".join(chunks), line


def transfer(server, stop):
    """Moves a unit from one account to the other, and counts that, in one batch."""
    with server.connect() as client:
        for n in itertools.count(1):
            writes = [
                {"set": "/Account:1", "value": {"balance": -n}},
                {"set": "/Account:2", "value": {"balance": n}},
                {"incr": "/#transfers", "by": 1},
            ]
            if client.store("@@/!", {"write": writes}) != "STORED" or stop.is_set():
                return


@pytest.mark.parametrize("durability", ["sync", "write", "off"])
def test_a_backup_under_writes_restores_one_moment(start_server, tmp_path, durability):
    server = start_server("--durability", durability)
    stop = threading.Event()
    writer = threading.Thread(target=transfer, args=(server, stop))
    with server.connect() as client:
        for n in range(100):
            assert client.store(f"item{n}", f"{n} " * 30_000) == "STORED"
        writer.start()
        try:
            before = int(wait_until(lambda: client.get("@@/#transfers"), "a transfer"))
            client.send("backup\r\n")
            backup, last = read_backup(client)
        finally:
            stop.set()
            writer.join()
        assert last == "END"
        version = client.gets("@@/Account:1")[2]
    path = tmp_path / "backup"
    path.write_bytes(backup)

    restored = start_server("--restore", path)
    restored.flags = ()
    with restored.crash_and_restart().connect() as client:
        count = int(client.get("@@/#transfers"))
        assert count >= before
        balances = [json.loads(client.get(f"@@/Account:{n}"))["balance"] for n in (1, 2)]
        assert balances == [-count, count]
        assert all(client.get(f"item{n}") == b"%d " % n * 30_000 for n in range(100))
        assert client.store("@@/Account:1", {}) == "STORED"
        assert client.gets("@@/Account:1")[2] > version


def test_restore_refuses_existing_data_and_a_damaged_backup(server, client, tmp_path):
    write_marked(server, [1])
    client.send("backup\r\n")
    path = tmp_path / "backup"
    path.write_bytes(read_backup(client)[0])
    server.stop()
    before = contents(server.directory)
    status, said = run(server, "--restore", path)
    assert status != 0
    assert "already holds data" in said
    assert contents(server.directory) == before

    flip(path, b"<1>")
    other = Server(tmp_path / "other")
    status, said = run(other, "--restore", path)
    assert status != 0
    assert f"{path} at offset" in said
    assert contents(other.directory) == {}


def test_a_backup_that_nobody_reads_gives_way_to_writers(start_server):
    server = start_server("--durability", "off")
    with server.connect() as client, server.connect() as stalled:

        def write_all():
            assert {client.store(f"k{n}", b"v" * 100_000) for n in range(600)} == {"STORED"}

        write_all()
        stalled.send("backup\r\n")
        stalled.block(int(stalled.line().split()[1]))
        assert "another backup" in client.call("backup")
        write_all()
        assert "too slowly" in read_backup(stalled)[1]
        client.send("backup\r\n")
        assert read_backup(client)[1] == "END"


def test_a_directory_in_format_1_still_opens(tmp_path):
    """tests/data/make_format_1.py wrote it."""
    server = Server(tmp_path)
    shutil.copytree(ROOT / "tests/data/format-1", server.directory)
    with server.start().connect() as client:
        try:
            check_sample_items(client)
            for part in ("snapshot", "log"):
                check_sample_namespace(client, part)
        finally:
            server.stop()


def check_sample_items(client):
    assert client.gets("item")[:2] == (b"value", 7)
    assert client.call("mg touched t") == "HD t-1"
    for gone in ("flushed", "deleted", "expired"):
        assert client.get(gone) is None


def check_sample_namespace(client, part):
    assert client.call(f"get @@{part}-dropped/K:1").startswith("CLIENT_ERROR no_namespace")
    assert json.loads(client.get(f"@@{part}/Person:1/Pet:Ernie")) == {"legs": 4}
    assert client.get(f"@@{part}/Person:3") is None
    assert (client.get(f"@@{part}/#views"), client.get(f"@@{part}/#batches")) == (b"-5", b"1")
    assert int(client.call(f"incr @@{part}/Ticket 1")) > 100
    assert client.keys("RUN oldest", part) == ["/Person:2", "/Person:1"]
    assert client.store(f"@@{part}/Person:4", {"age": "?"}).startswith("CLIENT_ERROR constraint")


def test_a_hard_linked_copy_outlives_the_files_that_it_was_made_from(server, tmp_path):
    with server.connect() as client:
        for n in range(24):
            assert client.store(f"large{n}", "x" * 1_000_000) == "STORED"
        assert client.call("snapshot") == "OK"
        (snapshot,) = server.directory.glob("snapshot-*")
        copy = tmp_path / "copy"
        copy.hardlink_to(snapshot)
        assert client.call("snapshot") == "OK"
    assert not snapshot.exists()
    assert copy.stat().st_size > 24_000_000
