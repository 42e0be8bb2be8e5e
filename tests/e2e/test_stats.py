"""Monitoring, in the forms that memcached's tools and Prometheus exporter parse."""

import re
import subprocess
import time
from urllib.parse import unquote

from harness import TIMEOUT, wait_until

CHARTED = """uptime time get_hits get_misses delete_hits delete_misses incr_hits incr_misses
    decr_hits decr_misses cas_hits cas_misses cas_badval touch_hits touch_misses cmd_get cmd_set
    cmd_flush bytes limit_maxbytes curr_items total_items bytes_read bytes_written evictions
    reclaimed curr_connections total_connections rejected_connections conn_yields
    listen_disabled_num accepting_conns store_too_large store_no_memory pid pointer_size threads
    connection_structures get_expired get_flushed"""


def numbers(stats, names):
    return {name: int(stats[name]) for name in names}


def test_the_exporter_finds_what_it_needs(client):
    client.store("k", "x")
    stats = client.stats()
    assert all(stats[name].isdigit() for name in CHARTED.split())
    assert re.fullmatch(r"\d+\.\d{6}", stats["rusage_user"])
    assert re.fullmatch(r"1\.6\.\d+", stats["version"])
    assert client.call("version") == f"VERSION {stats['version']}"
    assert not any(":" in name or " " in value for name, value in stats.items())

    slabs, items = client.stats("slabs"), client.stats("items")
    assert {"1:cmd_set", "1:cas_hits", "1:cas_badval", "total_malloced"} < set(slabs)
    assert items["items:1:number"] == "1"
    assert {"items:1:age", "items:1:evicted_nonzero", "items:1:evicted_time"} < set(items)
    assert all(value.isdigit() for value in (slabs | items).values())
    assert client.stats("settings")["maxconns"].isdigit()


def test_no_figure_is_given_twice(client):
    client.send("stats\r\n")
    names = [line.split()[1] for line in iter(client.line, "END")]
    assert sorted(names) == sorted(set(names))


def test_requests_are_counted_across_workers_until_a_reset(server, client):
    script = (
        "set n 0 0 1\r\n1\r\nadd n 0 0 1\r\n1\r\ncas n 0 0 1 0\r\n1\r\ncas x 0 0 1 1\r\n1\r\n"
        "get n x y\r\nmg n\r\nme n\r\ngat 0 n x\r\nincr n 1\r\ndecr x 1\r\n"
        "delete n\r\ndelete n\r\nmn\r\n"
    )
    each = {"cmd_set": 4, "cas_badval": 1, "cas_misses": 1, "cas_hits": 0, "total_items": 1}
    each |= {"cmd_get": 4, "get_hits": 2, "get_misses": 2, "cmd_touch": 2, "touch_hits": 1}
    each |= {"incr_hits": 1, "decr_misses": 1, "delete_hits": 1, "delete_misses": 1}
    for _ in range(4):
        with server.connect() as other:
            other.send(script)
            list(iter(other.line, "MN"))
    assert numbers(client.stats(), each) == {name: 4 * count for name, count in each.items()}
    assert client.call("stats reset") == "RESET"
    assert not any(numbers(client.stats(), each).values())


def test_entities_counters_and_the_log_are_reported(client):
    client.store("@@/K:1", {"n": 1})
    client.call("incr @@/#c 1")
    stats = client.stats()
    assert numbers(stats, ["entities", "counters", "curr_items"]) == {
        "entities": 1,
        "counters": 1,
        "curr_items": 0,
    }
    assert all(numbers(stats, ["index_rows", "log_records", "log_bytes", "log_syncs"]).values())


def test_the_memory_limit_can_be_lowered(client):
    for n in range(300):
        client.store(f"k{n}", b"x" * 100000)
    assert client.call("cache_memlimit 7").startswith("MEMLIMIT_TOO_SMALL")
    assert client.call("cache_memlimit 16") == "OK"
    assert client.stats()["limit_maxbytes"] == client.stats("settings")["maxbytes"] == str(16 << 20)
    wait_until(lambda: int(client.stats()["bytes"]) <= 16 << 20, "eviction")


def test_dumps_list_every_key_once(client):
    keys = {f"k{n}%/é" for n in range(20000)}
    client.send("".join(f"ms {key} 1 q\r\nx\r\n" for key in keys))
    assert client.call("ms YQ0KRU5E 2 b T1000\r\nxy") == "HD"

    client.send("lru_crawler metadump all\r\n")
    lines = iter(client.reader.readline, b"END\r\n")
    items = [dict(field.split("=") for field in line.decode().split()) for line in lines]
    assert sorted(unquote(item["key"]) for item in items) == sorted(keys | {"a\r\nEND"})
    (expires,) = (int(item["exp"]) for item in items if item["exp"] != "-1")
    assert abs(expires - 1000 - time.time()) < TIMEOUT

    client.send("stats cachedump 1 0\r\nstats cachedump 1 7\r\nstats cachedump 2 0\r\n")
    assert sorted(iter(client.line, "END")) == sorted(f"ITEM {key} [1 b; 0 s]" for key in keys)
    assert [len(list(iter(client.line, "END"))) for _ in range(2)] == [7, 0]
    assert client.call("stats cachedump 199 0") == "CLIENT_ERROR Illegal slab id"


def test_memcached_tool(server, client):
    def tool(mode):
        command = ["/usr/share/memcached/scripts/memcached-tool", f"127.0.0.1:{server.port}", mode]
        return subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT).stdout

    client.store("a/b", "xyz", flags=3)
    assert tool("dump") == b"add a/b 3 0 3\r\nxyz\r\n"
    assert re.search(rb"curr_items +1\s", tool("stats"))
    row = tool("display").splitlines()[1].split()
    assert (row[0], row[4], row[5]) == (b"1", b"1", b"no")


def test_tuning_commands_are_accepted_and_misspelt_ones_are_not(client):
    for command in ["slabs automove 1", "lru mode flat", "lru_crawler enable", "stats detail on"]:
        assert client.call(command) == "OK"
    for command in ["slabs", "slabs automove", "lru automove 1", "lru_crawler enable now"]:
        assert client.call(command) == "ERROR"
    assert client.stats("detail dump") == client.stats("extstore") == {}
    assert client.call("lru_crawler crawl all noreply\r\nmn") == "MN"
