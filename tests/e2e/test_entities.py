"""Entities through a client's commands: keys, values, versions, times to live, ids, limits."""

import json
import time

import pytest
from harness import Refused, wait_until


def test_store_modes_and_lookup(client):
    sent = b'{ "name" : "Ann",\n"age":19.0 }'
    assert client.store("@@/Person:13", sent, "replace") == "NOT_STORED"
    assert client.store("@@/Person:13", sent, "add", flags=7) == "STORED"
    assert client.store("@@/Person:13", {}, "add") == "NOT_STORED"
    value, flags, version = client.gets("@@/Person:13")
    assert (value, flags) == (sent, 7)

    assert client.store("@@/Person:13", {"age": 20}, "cas", tail=version) == "STORED"
    assert client.store("@@/Person:13", {"age": 21}, "cas", tail=version) == "EXISTS"
    assert client.store("@@/Person:14", {}, "cas", tail=version) == "NOT_FOUND"
    assert version < client.gets("@@/Person:13")[2] < 2**53
    assert client.call("delete @@/Person:13") == "DELETED"
    assert client.call("delete @@/Person:13") == "NOT_FOUND"
    assert client.get("@@/Person:13") is None


def test_spellings_of_a_key(client):
    for path in ["K:13", "K:'13'", "K:013", "K:a%2fb", "%23K:%00", "K:9223372036854775808"]:
        assert client.store(f"@@/{path}", {"path": path}, "add") == "STORED"
    assert json.loads(client.get("@@/K:%313")) == {"path": "K:'13'"}
    assert client.keys("SELECT __key__") == [
        "/%23K:%00",
        "/K:13",
        "/K:013",
        "/K:'13'",
        "/K:9223372036854775808",
        "/K:a%2Fb",
    ]


def test_bad_input_changes_nothing(client):
    for path in ["K", "K:", ":1", "K:1/", "K:1//K:2", "K:a:b", "K:%4", "K:%ff", "K:''", "K:o'h"]:
        assert client.store(f"@@/{path}", {}).startswith("CLIENT_ERROR bad_key: "), path
    for text in [
        "",
        "[]",
        "{}x",
        '{"a":1,"a":2}',
        '{"a":9223372036854775808}',
        '{"a":1e999}',
        '{"a":[[1]]}',
        '{"a":{"$time":"2026-02-30T00:00:00Z"}}',
        '{"a":{"$key":"K:1"}}',
        '{"a":{"$bytes":"a"}}',
        '{"a":{"$geo":[91,0]}}',
        '{"a":{"$geo":[1,0],"b":1}}',
        b'{"a":"\xff"}',
        b'{"a":1\0}',
    ]:
        assert client.store("@@/K:1", text).startswith("CLIENT_ERROR bad_json: "), text
    assert client.store("@@/K:1", {}, "append").startswith("CLIENT_ERROR unsupported: ")
    assert client.call("incr @@/K:1 1").startswith("CLIENT_ERROR unsupported: ")
    assert client.store("@@typo/K:1", {}).startswith("CLIENT_ERROR no_namespace: ")
    assert client.keys("SELECT __key__") == []


def nested(depth):
    return '{"a":' * (depth - 1) + "{}" + "}" * (depth - 1)


def test_limits(client):
    too_large = "CLIENT_ERROR too_large: "
    assert client.store("@@/" + "/".join(["K:1"] * 100), {}) == "STORED"
    assert client.store("@@/" + "/".join(["K:1"] * 101), {}).startswith(too_large)
    assert client.store("@@/K:" + "x" * (6144 - 5), {}) == "STORED"
    assert client.store("@@/K:1", nested(32)) == "STORED"
    assert client.store("@@/K:1", nested(33)).startswith(too_large)
    assert client.store("@@/K:1", nested(100_000)).startswith(too_large)
    assert client.store("@@/K:1", {"n" * 1500: 1}) == "STORED"
    assert client.store("@@/K:1", {"n" * 1501: 1}).startswith(too_large)

    assert client.store("@@/K:1", {"a": list(range(20_000))}) == "STORED"
    assert client.store("@@/K:1", {"a": list(range(20_001))}).startswith(too_large)
    client.gql("ALTER KIND K EXCLUDE (a)")
    assert client.store("@@/K:1", {"a": list(range(20_001))}) == "STORED"
    with pytest.raises(Refused, match="too_large: /K:1 "):
        client.gql("ALTER KIND K INCLUDE (a)")

    client.gql("CREATE INDEX ON Cube (x, y, z)")
    edge = list(range(5000))
    assert client.store("@@/Cube:1", {"x": edge, "y": edge, "z": edge}).startswith(too_large)


def test_index_bytes_are_limited_over_all_indexes(server, client):
    wide = {"s": "x" * 200_000, "a": list(range(100)), "b": list(range(100))}
    client.gql("CREATE INDEX ON K (s, a)")
    assert client.store("@@/K:1", wide) == "STORED"
    with pytest.raises(Refused, match="too_large: /K:1 "):
        client.gql("CREATE INDEX ON K (s, b)")
    with server.crash_and_restart().connect() as again:
        assert again.call("delete @@/K:1") == "DELETED"


def test_long_strings_are_exact(client):
    stem = "x" * 300_000
    for number, tail in enumerate("ba", 1):
        assert client.store(f"@@/K:{number}", {"s": stem + tail}) == "STORED"
    assert client.keys("SELECT __key__ FROM K WHERE s = @s", using={"s": stem + "a"}) == ["/K:2"]
    assert client.keys("SELECT __key__ FROM K ORDER BY s") == ["/K:2", "/K:1"]


def test_time_to_live(server, client):
    for number in (1, 2, 3):
        client.store(f"@@/K:{number}", {"n": 1}, exptime=1000)
    version = client.gets("@@/K:1")[2]
    assert client.call("touch @@/K:1 0") == "TOUCHED"
    assert client.call("touch @@/K:2 -1") == "TOUCHED"
    assert client.call("touch @@/K:2 0") == "NOT_FOUND"
    assert client.call(f"touch @@/K:3 {int(time.time()) + 2}") == "TOUCHED"
    assert client.gets("@@/K:1")[2] == version

    wait_until(lambda: client.get("@@/K:3") is None, "the entity to expire")
    assert client.keys("SELECT __key__ FROM K WHERE n = 1") == ["/K:1"]
    with server.crash_and_restart().connect() as again:
        assert again.keys("SELECT __key__ FROM K WHERE n = 1") == ["/K:1"]
        assert again.call("mg @@/K:1 t") == "HD t-1"


@pytest.mark.parametrize("snapshot", [False, True])
def test_ids_and_versions_are_never_reused(server, client, snapshot):
    assert client.call("incr @@/Person 5") == "5"
    client.store("@@/Person:7", {})
    assert client.call("incr @@/Org:1/Person 2") == "9"
    assert client.call("incr @@/Person 0") == "9"
    client.call("delete @@/Person:7")
    client.gql("CREATE NAMESPACE acme")
    client.store("@@acme/K:1", {})
    version = client.gets("@@acme/K:1")[2]
    client.gql("DROP NAMESPACE acme")
    if snapshot:
        assert client.call("snapshot") == "OK"

    with server.crash_and_restart().connect() as again:
        assert again.call("incr @@/Person 1") == "10"
        again.gql("CREATE NAMESPACE acme")
        assert again.store("@@acme/K:1", {}, "add") == "STORED"
        assert again.gets("@@acme/K:1")[2] > version


def test_full_memory_refuses_growth_only_and_still_restarts(start_server):
    server = start_server("-m", 4)

    def value(number):
        return {"n": number, "tags": [f"{number}-{tag}" for tag in range(60)]}

    with server.connect() as client:
        count = 1000
        while (reply := client.store(f"@@/K:{count}", value(count))) == "STORED":
            count += 1
        assert reply.startswith("SERVER_ERROR out of memory")
        assert client.store("@@/K:1000", value(1001)) == "STORED"
        assert client.call("touch @@/K:1000 1000") == "TOUCHED"

    with server.crash_and_restart().connect() as client:
        rows = client.gql("SELECT COUNT(*) AS n FROM K")["rows"]
        assert rows[0]["value"]["n"] == count - 1000
        for number in range(1000, 1300):
            assert client.call(f"delete @@/K:{number}") == "DELETED"
        assert client.store(f"@@/K:{count}", value(count)) == "STORED"
