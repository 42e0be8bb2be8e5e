"""UNIQUE, REQUIRE, REFERENCES, INTERLEAVE and scattered ids, and how they meet times to live."""

import pytest
from harness import Refused


def assert_breaks(reply, *named):
    assert reply.startswith("CLIENT_ERROR constraint: "), reply
    for name in named:
        assert name in reply


def batch(client, *writes):
    return client.store("@@/!", {"write": list(writes)})


def owned_by(key):
    return {"owner": {"$key": key}}


def test_unique(client):
    client.gql("CREATE UNIQUE INDEX ON User (mail)")
    for number, value in enumerate([{"mail": 1}, {"mail": 2}, {}, {}] + [{"mail": None}] * 2, 1):
        assert client.store(f"@@/User:{number}", value) == "STORED"
    assert client.store("@@/User:1", {"mail": 1.0}) == "STORED"
    assert_breaks(client.store("@@/User:9", {"mail": [7, 1]}), "/User:9", "/User:1", "(mail)")
    assert client.get("@@/User:9") is None

    swap = [{"set": "/User:1", "value": {"mail": 2}}, {"set": "/User:2", "value": {"mail": 1}}]
    assert batch(client, *swap) == "STORED"
    assert client.call("touch @@/User:1 -1") == "TOUCHED"
    assert client.store("@@/User:9", {"mail": 2}) == "STORED"


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ("INTEGER", [1, None], [1.0, "1", [1]]),
        ("NUMBER NOT NULL", [1, 1.5], [None, True, []]),
        ("OBJECT", [{}, {"a": 1}], [{"$bytes": ""}, [{}]]),
        ("ARRAY OF STRING", [[], ["a", None], None], ["a", ["a", 1]]),
        ("ARRAY OF TIME NOT NULL", [[{"$time": "2026-01-02T03:04:05Z"}]], [None, [None]]),
    ],
)
def test_require(client, rule, good, bad):
    client.gql(f"ALTER KIND K REQUIRE a.p {rule}")
    for value in good:
        assert client.store("@@/K:1", {"a": {"p": value}}) == "STORED"
    for value in bad:
        assert_breaks(client.store("@@/K:1", {"a": {"p": value}}), "/K:1", f"REQUIRE a.p {rule}")
    assert (client.store("@@/K:1", {}) == "STORED") == ("NOT NULL" not in rule)
    client.gql("ALTER KIND K DROP RULE a.p")
    assert client.store("@@/K:1", {"a": {"p": bad[0]}}) == "STORED"


def test_references(client):
    client.gql("ALTER KIND Pet EXCLUDE ALL")
    client.gql("ALTER KIND Pet REQUIRE owner KEY REFERENCES Person")
    client.store("@@/Org:1", {})
    client.store("@@/Person:2", {}, exptime=1000)
    assert_breaks(client.store("@@/Pet:1", owned_by("/Person:1")), "does not exist")
    assert_breaks(client.store("@@/Pet:1", owned_by("/Org:1")), "another kind")
    assert_breaks(client.store("@@/Pet:1", owned_by("/Person:2")), "time to live")

    both = [{"set": "/Pet:1", "value": owned_by("/Person:1")}, {"set": "/Person:1", "value": {}}]
    assert batch(client, *both) == "STORED"
    assert_breaks(client.call("delete @@/Person:1"), "/Person:1", "/Pet:1", "owner")
    assert_breaks(client.call("touch @@/Person:1 1000"), "would expire")
    assert batch(client, {"delete": "/Person:1"}, {"delete": "/Pet:1"}) == "STORED"


def test_interleave(client):
    client.gql("ALTER KIND Pet INTERLEAVE IN PARENT Person")
    assert_breaks(client.store("@@/Pet:1", {}), "no parent")
    assert_breaks(client.store("@@/Person:1/Pet:1", {}), "does not exist")
    client.store("@@/Person:1", {})
    assert client.store("@@/Person:1/Pet:1", {}) == "STORED"
    assert_breaks(client.call("delete @@/Person:1"), "/Person:1/Pet:1")
    assert_breaks(client.call("touch @@/Person:1 1000"), "would expire")


@pytest.mark.parametrize("removal", ["delete @@/Person:1", "touch @@/Person:1 -1"])
def test_cascade(server, client, removal):
    client.gql("ALTER KIND Pet INTERLEAVE IN PARENT Person ON DELETE CASCADE")
    client.gql("ALTER KIND Toy INTERLEAVE IN PARENT Pet ON DELETE CASCADE")
    client.gql("ALTER KIND Bill REQUIRE owner KEY REFERENCES Toy")
    for path in ["Person:1", "Person:1/Pet:1", "Person:1/Pet:1/Toy:1", "Person:1/Note:1"]:
        assert client.store(f"@@/{path}", {}) == "STORED"
    client.store("@@/Bill:1", owned_by("/Person:1/Pet:1/Toy:1"))
    assert_breaks(client.call(removal), "/Bill:1")

    client.call("delete @@/Bill:1")
    assert client.call(removal) in ("DELETED", "TOUCHED")
    assert client.get("@@/Person:1/Pet:1/Toy:1") is None
    client.store("@@/Person:1", {})
    with server.crash_and_restart().connect() as again:
        assert again.keys("SELECT __key__") == ["/Person:1", "/Person:1/Note:1"]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE UNIQUE INDEX ON K (n)",
        "ALTER KIND K REQUIRE odd STRING",
        "ALTER KIND K REQUIRE owner KEY REFERENCES P",
        "ALTER KIND K INTERLEAVE IN PARENT P",
    ],
)
@pytest.mark.parametrize("snapshot", [False, True])
def test_adding_a_rule_names_an_offender_and_lasts(server, client, statement, snapshot):
    client.store("@@/P:1", {})
    batch(client, *({"set": f"/P:1/K:{n}", "value": {"n": n}} for n in range(1, 1000)))
    offender = {"n": 1, "odd": 1, **owned_by("/P:2")}
    client.store("@@/P:2/K:1", offender)
    with pytest.raises(Refused, match=r"constraint: .*/P:2/K:1"):
        client.gql(statement)
    assert client.store("@@/P:2/K:1", offender) == "STORED"

    client.call("delete @@/P:2/K:1")
    client.gql(statement)
    if snapshot:
        assert client.call("snapshot") == "OK"
    with server.crash_and_restart().connect() as again:
        assert_breaks(again.store("@@/P:2/K:1", offender), statement)


def test_a_rule_is_named_by_a_statement_that_runs(client):
    statement = r"ALTER KIND `K\x01` REQUIRE `a\`\\\x0a`.`all` INTEGER"
    client.gql(statement)
    assert_breaks(client.store("@@/K%01:1", {"a`\\\n": {"all": "1"}}), statement)


def test_scattered_ids(server, client):
    client.gql("ALTER KIND K IDS SCATTERED")
    client.store(f"@@/K:{2**52}", {})
    ids = [int(client.call("incr @@/K 1")) for _ in range(100)]
    assert client.call("incr @@/K 2").startswith("CLIENT_ERROR unsupported: ")
    with server.crash_and_restart().connect() as again:
        ids += [int(again.call("incr @@/K 1")) for _ in range(100)]
    assert len(set(ids) - {2**52}) == 200
    assert {number >> 50 for number in ids} == set(range(8))
