"""Unmodified memcached clients."""

import json
import subprocess
from pathlib import Path
from urllib.parse import quote_plus

import pylibmc
import pymemcache
import pytest
from harness import TIMEOUT

SCRIPTS = Path(__file__).parent / "clients"
ADULTS = "@@acme/?" + quote_plus("SELECT * FROM Person WHERE age >= 18 ORDER BY age LIMIT 5")
SEEN_BY_SCRIPTS = {
    "item": {"a": 1},
    "large": 100000,
    "incr": 7,
    "items": 3,
    "bad_json": False,
    "counter": [2, 0],
    "query": "/Person:13",
}


def run(*command, **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_memccapable(start_server, backend):
    port = start_server(*backend).port
    assert "All tests passed" in run("memccapable", "-a", "-h", "127.0.0.1", "-p", port, "-t", 30)


def test_pymemcache(start_server, backend):
    client = pymemcache.Client(("127.0.0.1", start_server(*backend).port), timeout=TIMEOUT)
    items = {f"key{n}": b"x" * n for n in range(2000)}
    client.set_many(items)
    assert client.get_many([*items, "missing"]) == items
    _, cas = client.gets("key1")
    assert [client.cas("key1", "5", cas), client.cas("key1", "6", cas)] == [True, False]
    assert client.incr("key1", 2) == 7
    assert client.stats()[b"curr_items"] == 2000

    client.set("@@/?", "CREATE NAMESPACE acme")
    for age in (30, 12, 19):
        client.set(f"@@acme/Person:{age}", json.dumps({"age": age}))
    assert json.loads(client.get("@@acme/Person:12")) == {"age": 12}
    assert [client.incr("@@acme/#views", 3), client.decr("@@acme/#views", 1)] == [3, 2]
    assert [row["value"]["age"] for row in json.loads(client.get(ADULTS))["rows"]] == [19, 30]

    client.set("@@acme/Person:1", "not JSON")  # With noreply, as pymemcache does by default.
    with pytest.raises(pymemcache.MemcacheClientError, match="earlier_write"):
        client.get("@@acme/Person:1")
    client.close()


def test_pylibmc(server):
    client = pylibmc.Client([f"127.0.0.1:{server.port}"], behaviors={"cas": True})
    assert client.set_multi({"a": [1, 2], "n": 5}) == []
    assert client.get_multi(["a", "n", "missing"]) == {"a": [1, 2], "n": 5}
    _, cas = client.gets("n")
    assert [client.cas("n", 6, cas), client.cas("n", 7, cas)] == [True, False]
    assert client.incr("n") == 7
    assert client.touch("n", 100)
    with pytest.raises(pylibmc.TooBig):
        client.set("large", b"x" * (2 << 20))
    assert int(client.get_stats()[0][1]["curr_items"]) == 2

    assert client.set("@@/?", b"CREATE NAMESPACE acme")
    assert client.set("@@acme/Person:13", json.dumps({"age": 19}))
    assert client.decr("@@acme/#views") == 0
    assert json.loads(client.get(ADULTS))["rows"][0]["key"] == "/Person:13"
    assert json.loads(client.get("@@acme/?oops"))["error"]["code"] == "bad_gql"


def test_php(server):
    seen = json.loads(run("php", SCRIPTS / "check.php", server.port))
    assert seen == SEEN_BY_SCRIPTS | {"cas": [True, False], "keys": ["item", "large", "n"]}


def test_perl(server):
    assert json.loads(run("perl", SCRIPTS / "check.pl", server.port)) == SEEN_BY_SCRIPTS


def test_libmemcached_tools(server, client, tmp_path):
    def tool(name, *arguments):
        return run(name, f"--servers=127.0.0.1:{server.port}", *arguments, cwd=tmp_path)

    (tmp_path / "note").write_text("hello")
    tool("memcping")
    tool("memccp", "note")
    tool("memcexist", "note")
    tool("memctouch", "--expire=1000", "note")
    assert tool("memccat", "note").strip() == "hello"
    assert tool("memcdump").split() == ["note"]
    assert "curr_items: 1\n" in tool("memcstat")
    tool("memcrm", "note")
    assert client.get("note") is None
    tool("memcslap", "--test=set", "--concurrency=2", "--execute-number=100")
    assert client.stats()["curr_items"] != "0"
    tool("memcflush")
    assert client.stats()["curr_items"] == "0"
