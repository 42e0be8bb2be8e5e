"""The classic commands, on every kind of key."""

import json
from urllib.parse import quote_plus

import pytest
from harness import wait_until

MIB = 1 << 20


@pytest.fixture
def acme(client):
    client.gql("CREATE NAMESPACE acme")
    return client


def query(client, statement, namespace="acme"):
    return json.loads(client.get(f"@@{namespace}/?{quote_plus(statement)}"))


def chunks(client, command):
    client.send(f"{command}\r\n")
    return [client.block(int(line.removeprefix("RESULT "))) for line in iter(client.line, "END")]


def test_the_item_size_limit_counts_the_key(client):
    assert client.store("k", b"x" * 1048516) == "STORED"
    assert client.store("k", b"y", "append") == "NOT_STORED"
    assert client.store("k", b"y" * 1048517, "replace") == "SERVER_ERROR object too large for cache"
    assert len(client.get("k")) == 1048516
    assert client.store("k", b"y" * 1048517) == "SERVER_ERROR object too large for cache"
    assert client.get("k") is None


def test_a_client_that_reads_late_gets_every_value(start_server, backend):
    with start_server(*backend).connect() as client:
        client.store("k", b"x" * 20000)
        client.send("get" + " k" * 5000 + "\r\nmn\r\n")
        for _ in range(5000):
            assert client.line() == "VALUE k 0 20000"
            client.block(20000)
        assert [client.line(), client.line()] == ["END", "MN"]


@pytest.mark.parametrize(
    ("opening", "logged"),
    [
        (b"\x80\x0b" + bytes(22), "binary protocol"),
        (b"\x16\x03\x01\x02\x00\x01", "TLS"),
        (b"POST / HTTP/1.1\r\n\r\nset k 0 0 1\r\nx\r\n", "HTTP"),
    ],
)
def test_other_protocols_are_closed_and_logged(server, client, opening, logged):
    with server.connect() as stranger:
        stranger.send(opening)
        assert stranger.reader.read() == b""
    wait_until(lambda: logged in server.log(), "the log line")
    assert client.get("k") is None


def test_quit_sends_what_is_pending(client):
    client.send("set k 0 0 1\r\nx\r\nquit\r\nget k\r\n")
    assert client.reader.read() == b"STORED\r\n"


def test_guarded_commands(start_server):
    with start_server("-F", "-X").connect() as client:
        assert client.call("flush_all") == "CLIENT_ERROR flush_all not allowed"
        assert client.call("shutdown") == "ERROR: shutdown not enabled"
        assert client.call("lru_crawler metadump all") == "ERROR metadump not allowed"
        assert client.call("stats cachedump 1 0") == "CLIENT_ERROR stats cachedump not allowed"


def test_entities(acme):
    key = "@@acme/Person:13"
    assert acme.store(key, "{}", "replace") == "NOT_STORED"
    assert acme.store(key, '{ "age": 19 }', "add", flags=9) == "STORED"
    assert acme.store(key, "{}", "add") == "NOT_STORED"
    value, flags, version = acme.gets(key)
    assert (value, flags) == (b'{ "age": 19 }', 9)
    assert acme.store(key, {"age": 20}, "cas", tail=version) == "STORED"
    assert acme.store(key, {"age": 21}, "cas", tail=version) == "EXISTS"
    assert acme.call("flush_all") == "OK"
    assert acme.call(f"touch {key} 1000") == "TOUCHED"
    assert acme.call(f"delete {key}") == "DELETED"
    assert acme.call(f"delete {key}") == "NOT_FOUND"
    first = int(acme.call("incr @@acme/Person 1"))
    assert int(acme.call("incr @@acme/Person 5")) >= first + 5


def test_an_entity_key_may_be_longer_than_an_item_key(acme):
    key = "@@acme/Page:" + "x" * 6000
    assert acme.store(key, "{}") == "STORED"
    assert acme.get(key) == b"{}"


def test_a_negative_total_reads_zero_only_in_arithmetic(acme):
    assert acme.call("incr @@acme/#c 2") == "2"
    assert acme.call("decr @@acme/#c 7") == "0"
    assert acme.get("@@acme/#c") == b"-5"
    assert acme.call("incr @@acme/#c 6") == "1"


def test_statements_through_get_and_set(acme):
    assert acme.store("@@/?", "CREATE NAMESPACE other") == "STORED"
    acme.store("@@other/Person:1", {"name": "a+b é%"})
    statement = "SELECT __key__ FROM Person WHERE name = 'a+b é%'"
    assert query(acme, statement, "other") == acme.gql(statement, "other")
    assert [row["key"] for row in query(acme, statement, "other")["rows"]] == ["/Person:1"]

    acme.store("item", "x")
    acme.send("get item @@other/?SELECT+*+FROM+Person @@other/?oops item\r\n")
    values = [acme.block(int(line.split()[3])) for line in iter(acme.line, "END")]
    assert values[0] == values[3] == b"x"
    assert len(json.loads(values[1])["rows"]) == 1
    assert json.loads(values[2])["error"]["code"] == "bad_gql"


def test_statements_that_take_many_turns_keep_their_place_in_a_pipeline(acme):
    count = 30000
    acme.send("".join(f'ms @@acme/K:{n + 1} 13 q\r\n{{"a":1,"b":2}}\r\n' for n in range(count)))
    scan = "SELECT SUM(b) AS n FROM K WHERE a > 0 ALLOW SCAN"
    key = f"@@acme/?{quote_plus(scan)}"
    acme.send(f"gql acme/ {scan}\r\nget {key} @@acme/K:1 {key}\r\nincr @@acme/#c 1\r\n")
    results = [acme.block(int(acme.line().split()[-1])) for _ in range(4)]
    assert results.pop(2) == b'{"a":1,"b":2}'
    assert [json.loads(result)["rows"][0]["value"]["n"] for result in results] == [2 * count] * 3
    assert [acme.line(), acme.line()] == ["END", "1"]
    assert acme.store("@@acme/?", "DELETE FROM K") == "STORED"
    assert acme.keys("SELECT __key__ FROM K", "acme") == []


def test_get_runs_no_statement_that_changes(acme):
    assert set(query(acme, "DROP NAMESPACE acme")) == {"error"}
    assert query(acme, "SELECT * FROM K")["rows"] == []
    assert query(acme, "SELECT * FROM K", "typo")["error"]["code"] == "no_namespace"


def test_mistakes_are_named_change_nothing_and_keep_the_connection_in_step(acme):
    def store(key, value, command="set"):
        return f"{command} {key} 0 0 {len(value)}\r\n{value}"

    acme.store("@@acme/K:1", {"n": 1})
    before = acme.gets("@@acme/K:1")
    for request, code in [
        ("get @@acme", "bad_key"),
        ("get @@ac!me/K:1", "bad_key"),
        ("get @@acme/K:1/", "bad_key"),
        ("get @@typo/K:1 @@acme/K:1", "no_namespace"),
        ("incr @@typo/#c 1", "no_namespace"),
        (store("@@acme/K:" + "x" * 7000, "{}"), "too_large"),
        (store("@@acme/K:1", " " * MIB + "{}"), "too_large"),
        (store("@@acme/K:1", '{"n":'), "bad_json"),
        (store("@@acme/K:1", "[1]"), "bad_json"),
        (store("@@acme/K:1", "{}", "append"), "unsupported"),
        (store("@@acme/!", '{"write":[{"delete":"/K:1"},'), "bad_json"),
        (store("@@acme/?", "DELETE FORM K"), "bad_gql"),
        (store("@@acme/?x", "DELETE FROM K"), "bad_key"),
        ("delete @@acme/?x", "unsupported"),
        ("gql acme SELECT * FROM K", "bad_key"),
        ("gql", "bad_key"),
        ("gql acme/", "bad_gql"),
        ("gql acme/ SELECT * FROM K WHERE n = '\r\0", "bad_gql"),
        ("gql acme/ SELECT * FROM K" + " " * 2 * MIB, "too_large"),
        ("begin typo/", "no_namespace"),
        ("export typo/", "no_namespace"),
        ("commit", "unsupported"),
        ("rollback", "unsupported"),
    ]:
        assert acme.call(request).startswith(f"CLIENT_ERROR {code}: "), request[:60]
        assert acme.gets("@@acme/K:1") == before


def test_a_refused_noreply_write_is_told_to_the_next_request_on_its_namespace(server, acme):
    acme.send("set @@acme/K:1 0 0 1 noreply\r\n{\r\nset @@acme/K:2 0 0 2 noreply\r\n{}\r\n")
    assert acme.store("item", "x") == "STORED"
    assert acme.store("@@/K:1", "{}") == "STORED"
    told = acme.store("@@acme/K:3", "{}")
    assert told.startswith("CLIENT_ERROR earlier_write: ")
    assert "@@acme/K:1" in told
    assert "bad_json" in told
    assert acme.keys("SELECT __key__ FROM K", "acme") == ["/K:2"]
    assert acme.stats()["noreply_refused"] == "1"
    wait_until(lambda: "@@acme/K:1" in server.log(), "the log line")


@pytest.mark.parametrize(
    "write",
    [
        "set @@acme/K:1 x 0 2 noreply\r\n{}",
        f"set @@acme/K:1 0 0 {2 * MIB} noreply\r\n" + " " * 2 * MIB,
        "incr @@acme/#c -1 noreply",
        "delete @@acme noreply",
    ],
    ids=["flags", "size", "delta", "key"],
)
def test_every_kind_of_hidden_refusal_is_told(acme, write):
    acme.send(write + "\r\n")
    assert query(acme, "SELECT * FROM K")["error"]["code"] == "earlier_write"
    assert query(acme, "SELECT * FROM K")["rows"] == []


def test_a_batch(acme):
    batch = {"expect": {"/K:1": None}, "write": [{"set": "/K:1", "value": {"n": 1}}]}
    assert acme.store("@@acme/!", batch) == "STORED"
    assert acme.store("@@acme/!", batch) == "NOT_STORED"


def test_a_noreply_batch_that_changes_nothing_is_a_lost_write(acme):
    batch = '{"write":[{"add":"/K:1","value":{}}]}'
    silent = f"set @@acme/! 0 0 {len(batch)} noreply\r\n{batch}\r\n"
    acme.send(silent)
    assert acme.get("@@acme/K:1") == b"{}"
    acme.send(silent)
    told = acme.call("get @@acme/K:1")
    assert told.startswith("CLIENT_ERROR earlier_write: ")
    assert "NOT_STORED" in told
    assert acme.get("@@acme/K:1") == b"{}"


def test_a_transaction_is_private_until_it_commits(server, acme):
    with server.connect() as other:
        assert acme.call("begin acme/") == "OK"
        assert acme.store("@@acme/K:1", "{}") == "STORED"
        assert (acme.get("@@acme/K:1"), other.get("@@acme/K:1")) == (b"{}", None)
        assert acme.call("commit") == "OK"
        assert other.get("@@acme/K:1") == b"{}"

        assert acme.call("begin acme/") == "OK"
        assert acme.keys("SELECT __key__ FROM K", "acme") == ["/K:1"]
        other.store("@@acme/K:2", "{}")
        acme.call("delete @@acme/K:1")
        assert acme.call("commit") == "EXISTS"

        assert acme.call("begin acme/") == "OK"
        acme.call("delete @@acme/K:1")
        assert acme.call("rollback") == "OK"
        assert other.get("@@acme/K:1") == b"{}"
    stats = acme.stats()
    assert (stats["transaction_commits"], stats["transaction_conflicts"]) == ("1", "1")


@pytest.mark.parametrize(
    "mistake",
    [
        "bogus",
        "begin acme/",
        "set @@acme/K:2 x 0 2\r\n{}",
        "set @@acme/K:2 0 0 1 noreply\r\n{",
        "gql acme/ oops",
        "get @@acme/?oops",
    ],
)
def test_any_error_fails_a_transaction(acme, mistake):
    acme.call("begin acme/")
    acme.store("@@acme/K:1", "{}")
    acme.send(f"{mistake}\r\nmn\r\n")
    list(iter(acme.line, "MN"))
    assert acme.call("commit").startswith("CLIENT_ERROR ")
    assert acme.get("@@acme/K:1") is None
    assert acme.call("begin acme/") == "OK"


def test_export_backup_and_snapshot(acme):
    for n in range(1, 3001):
        acme.send(f'ms @@acme/K:{n} 310 q\r\n{{"pad":"{"x" * 300}"}}\r\n')
    exported = chunks(acme, "export acme/")
    assert len(exported) > 1
    assert sum(b'"pad"' in line for line in b"".join(exported).splitlines()) >= 3000
    assert b"".join(chunks(acme, "backup")).count(b"x" * 300) == 3000
    assert acme.call("snapshot") == "OK"
    assert int(acme.stats()["snapshots"]) >= 1
