"""GQL's forms, errors, warnings and limits. What queries return is in test_gql_random.py."""

import json
from urllib.parse import quote_plus

import pytest
from gql_model import gql_with_advice
from harness import Refused

MIB = 1 << 20
PEOPLE = {
    "/Person:1": {"name": "Ann", "age": 30, "city": "Oslo", "tags": ["a", "b"], "in-use": True},
    "/Person:2": {"name": "Bo", "age": 19, "city": "Oslo", "tags": ["b"], "order": 1},
    "/Person:3": {"name": "Cy's", "age": 45, "city": "Cork", "at": {"zip": 7}, "null": 1},
    "/Person:3/Pet:Ernie": {"born": {"$time": "2020-01-01T00:00:00Z"}, "chip": {"$bytes": "+/8="}},
}


def load(client, entities):
    items = list(entities.items())
    for start in range(0, len(items), 1000):
        writes = [{"set": key, "value": value} for key, value in items[start : start + 1000]]
        assert client.store("@@/!", {"write": writes}) == "STORED"


@pytest.fixture
def people(client):
    load(client, PEOPLE)
    return client


def values(client, statement, using=None):
    return [row["value"] for row in client.gql(statement, using=using)["rows"]]


def ids(client, statement, using=None):
    return [int(key.rpartition(":")[2]) for key in client.keys(statement, using=using)]


def refusal(client, statement, using=None, namespace=""):
    with pytest.raises(Refused) as raised:
        client.gql(statement, namespace, using)
    return str(raised.value).removeprefix("CLIENT_ERROR ")


def pages(client, statement):
    page = {"more": True, "cursor": None}
    while page["more"]:
        page = client.gql(f"{statement} OFFSET @c", using={"c": page["cursor"]})
        yield page


def test_the_document(people):
    version = people.gets("@@/Person:2")[2]
    page = people.gql("SELECT * FROM Person WHERE age < 20")
    assert page.pop("cursor")
    row = {"key": "/Person:2", "version": version}
    assert page == {"rows": [row | {"value": PEOPLE["/Person:2"]}], "more": False, "warnings": []}
    assert people.gql("SELECT __key__ FROM Person WHERE age < 20")["rows"] == [row]
    assert values(people, "SELECT Person.at.zip FROM Person") == [{"at.zip": 7}]
    assert values(people, "SELECT COUNT(*), MAX(age) AS m, SUM(Person.age) FROM Person") == [
        {"property_1": 3, "m": 45, "property_2": 94}
    ]


def test_spellings_of_conditions(people):
    for condition, wanted in {
        "25 < age": [1, 3],
        "age <> +30": [2, 3],
        "age >= 4.5e1": [3],
        "'a' IN tags": [1],
        "tags contains 'b'": [1, 2],
        "age IN (19, 45)": [2, 3],
        "age IN ARRAY()": [],
        "age NOT IN ARRAY(19, 45)": [1],
        "name = 'Cy''s' OR name = \"\\tx\"": [3],
        "name = 'Cy\\'s'": [3],
        r"name = '\x41n\x6E'": [1],
        "`in-use` = TRUE": [1],
        "true = `in-use`": [1],
        "order = 1 ORDER BY order": [2],
        "null = 1": [3],
        "order IS NOT NULL": [2],
        "Person.at.`zip` = 7": [3],
        "age = 19 OR age = 30 AND city = 'Cork'": [2],
        "__key__ = KEY(NAMESPACE(''), 'Person', 2)": [2],
        "__key__ > KEY('/Person:2')": [3],
        "__key__ IN ('/Person:1', '/Person:2') ORDER BY city, age": [2, 1],
        "KEY(Person, 3) HAS DESCENDANT __key__;": [3],
    }.items():
        assert ids(people, f"select * from Person where {condition}") == wanted, condition
    for condition in ("born = DATETIME('2020-01-01T01:00:00+01:00')", "chip = BLOB('-_8')"):
        assert people.keys(f"SELECT * FROM Pet WHERE {condition}") == ["/Person:3/Pet:Ernie"]


def test_keywords_serve_as_names(client):
    entity = dict.fromkeys(["key", "from", "count", "distinct", "limit", "desc"], 1)
    load(client, {"/Order:1": entity})
    for name in entity:
        assert values(client, f"SELECT {name} FROM Order ORDER BY {name} DESC") == [{name: 1}]
        assert values(client, f"SELECT DISTINCT {name} FROM Order") == [{name: 1}]
        assert ids(client, f"SELECT * FROM Order WHERE {name} = 1 LIMIT 1") == [1]


def test_errors_say_what_and_where(people):
    for statement, wanted in {
        "": "AGGREGATE or SELECT at position 1, found the end",
        "SELECT FROM Person": "expected '*' or a property at position 8, found FROM",
        "SELECT * FORM Person": "FROM, WHERE, ORDER, LIMIT, OFFSET, ALLOW, USING or the end",
        "SELECT * FROM É WHERE age = ": "expected a value at position 2",
        "SELECT * FROM Person WHERE name = 'Ann": "closing quote for the one at position 35",
        "SELECT * FROM Person WHERE name = '\\q'": "at position 36",
        r"SELECT * FROM Person WHERE name = '\x4'": r"\x00 to \x7f at position 36",
        "SELECT * FROM Person WHERE (age = 1": "expected AND, OR or ')' at position 36",
        "SELECT * FROM Person WHERE age = 9223372036854775808": "64 bits at position 34",
        "SELECT * FROM Person WHERE age = 1e999": "finite",
        "SELECT * FROM Person WHERE age = DATETIME('today')": "expected a time",
        "SELECT * FROM Person WHERE age = KEY(Person, 0)": "an id above 0",
        "SELECT * FROM Person WHERE age = KEY(NAMESPACE('x'), A, 1)": "own namespace",
        "SELECT * FROM Person WHERE age HAS ANCESTOR KEY(A, 1)": "expected __key__",
        "SELECT * FROM Person WHERE __key__ = 1": "expected a key",
        "SELECT * FROM Person WHERE age = @a": "@a is not bound",
        'SELECT * FROM Person WHERE age = @a USING {"a":[1]}': "use IN",
        'SELECT * FROM Person WHERE age IN @a USING {"a":1}': "bind it to an array",
        'SELECT * FROM Person LIMIT @a USING {"a":-1}': "an integer from 0",
        "SELECT * FROM Person LIMIT -1": "expected a count",
        "SELECT age, age FROM Person": "projected twice",
        "SELECT age FROM Person WHERE age = 1": "equality filter",
        "SELECT DISTINCT ON (city) age FROM Person": "SELECT must too",
        "SELECT DISTINCT city FROM Person ORDER BY age": "before age",
        "SELECT COUNT(*) AS n, SUM(age) AS n FROM Person": "a name of its own",
        "SELECT * WHERE age = 1": "without FROM",
        "RUN nothing": "no stored query nothing",
        "ALTER KIND Person REQUIRE age FLOAT": "BOOL, INTEGER, NUMBER",
    }.items():
        error = refusal(people, statement)
        assert error.startswith("bad_gql: "), statement
        assert wanted in error, statement
    assert refusal(people, "SELECT * USING {").startswith("bad_json: ")
    assert refusal(people, "SELECT *", namespace="typo").startswith("no_namespace: ")


def test_bindings_are_values_and_never_text(people):
    assert ids(people, "SELECT * FROM Person WHERE name = @n", {"n": "' OR age > '"}) == []
    assert ids(people, "SELECT * FROM Person WHERE age IN @1 LIMIT @2", {1: [19, 45], 2: 1}) == [2]
    assert values(people, "SELECT age FROM Person WHERE age IN @l", {"l": [19]}) == [{"age": 19}]
    assert ids(people, "SELECT * FROM Person WHERE name = 'USING {}'") == []
    assert ids(people, 'SELECT * FROM Person WHERE age = @a USING {"a":19}; ') == [2]


def test_a_missing_index_is_named(people):
    for statement, advice in {
        "SELECT * FROM Person WHERE city = 'Oslo' ORDER BY age DESC": "Person (city, age DESC)",
        "SELECT name FROM Person WHERE `in-use` = TRUE AND age > 1": "Person (`in-use`, age, name)",
        "SELECT * FROM Person WHERE __key__ HAS ANCESTOR KEY(Person, 1) AND age > 1": (
            "Person ANCESTOR (age)"
        ),
    }.items():
        assert refusal(people, statement) == f"needs_index: CREATE INDEX ON {advice}"
        scanned = people.gql(f"{statement} ALLOW SCAN")
        assert scanned["rows"]
        people.gql(f"CREATE INDEX ON {advice}")
        assert people.gql(statement) == scanned


def test_advice_spells_any_name_so_that_it_can_be_followed(client):
    names = ["a b", "9", "a`b\\", "x\ny\t", "K.x", "é-", "a..b", "desc", "all"]
    load(client, {"/K:1": dict.fromkeys(["z", *names], 1), "/a%20%00:1": {"y": 1, "z": 1}})
    client.gql("ALTER KIND K EXCLUDE ALL")
    escapes = str.maketrans({"`": "``", "\\": "\\\\", "\n": "\\n"})
    for name in names:
        quoted = f"`{name.translate(escapes)}`"
        page = gql_with_advice(client, f"SELECT {quoted} FROM K WHERE z = 1")
        assert [row["value"] for row in page["rows"]] == [{name: 1}]
    assert gql_with_advice(client, r"SELECT y FROM `a \0` WHERE z = 1")["rows"]


def test_advice_that_is_too_long_for_an_error_comes_from_explain(client):
    name = "p" * 1000
    load(client, {"/K:1": {"z": 1, name: 1}})
    statement = f"SELECT * FROM K WHERE z = 1 ORDER BY {name}"
    assert refusal(client, statement).startswith("needs_index: the statement to run is too long")
    client.gql(values(client, f"EXPLAIN {statement} ALLOW SCAN")[0]["advice"])
    assert ids(client, statement) == [1]


def test_indexes_serve_more_than_their_own_query(people):
    for columns in ("city, age", "tags, age DESC", "name, city, __key__ DESC"):
        people.gql(f"CREATE INDEX ON Person ({columns})")
    both = "SELECT * FROM Person WHERE city = 'Oslo' AND tags = 'b' ORDER BY age"
    assert ids(people, both) == [2, 1]
    assert ids(people, "SELECT * FROM Person ORDER BY city DESC, age, __key__ DESC") == [2, 1, 3]
    assert ids(people, "SELECT city, name FROM Person") == [1, 2, 3]


def test_an_excluded_property_is_an_error(people):
    people.gql("ALTER KIND Person EXCLUDE (city, at)")
    for clause in ("WHERE city = 'Oslo'", "ORDER BY city", "WHERE age > 1 AND city > 'D'"):
        error = refusal(people, f"SELECT * FROM Person {clause}")
        assert error == "needs_index: ALTER KIND Person INCLUDE (city)"
    for statement in (
        "SELECT MAX(city) FROM Person",
        "SELECT city FROM Person ORDER BY __key__",
        "SELECT * FROM Person WHERE __key__ = '/Person:1' AND city = 'Oslo'",
        "SELECT * FROM Person WHERE __key__ = '/Person:1' ORDER BY city",
    ):
        assert refusal(people, statement) == "needs_index: ALTER KIND Person INCLUDE (city)"
        assert people.gql(f"{statement} ALLOW SCAN")["rows"]
    statement = "SELECT * FROM Person WHERE at.zip = 7"
    assert ids(people, f"{statement} ALLOW SCAN") == [3]
    people.gql("ALTER KIND Person EXCLUDE ALL")
    assert len(gql_with_advice(people, f"{statement} ORDER BY name")["rows"]) == 1


def test_warnings(people):
    def warnings(statement):
        return people.gql(statement)["warnings"]

    assert warnings("SELECT * FROM Persn WHERE age = 1") == ["no entity has the kind Persn"]
    assert warnings("SELECT * FROM Person WHERE aeg IN (1, 2)") == [
        "no Person has the property aeg"
    ]
    assert "type string" in warnings("SELECT * FROM Pet WHERE born > '2019-01-01'")[0]
    assert "type string" in warnings("SELECT * FROM Person WHERE age = '30'")[0]
    assert warnings("SELECT * FROM Person WHERE age > 0.5 OR age IS NULL") == []
    assert "only objects" in warnings("SELECT * FROM Person WHERE at = 1")[0]
    load(people, {"/Person:4": {"age": 1.5}, "/Person:5": {"age": None}})
    assert warnings("SELECT * FROM Person ORDER BY age") == []
    load(people, {"/Person:4": {"age": "old"}})
    for statement in ("SELECT * FROM Person ORDER BY age", "SELECT MAX(age) FROM Person"):
        [warning] = warnings(statement)
        assert "integer" in warning
        assert "string" in warning
    assert warnings("SELECT * FROM Person WHERE age = 19") == []


def test_numbers_are_exact(client):
    top = 2**63 - 1
    load(client, {"/N:1": {"n": 2**53 + 1}, "/N:2": {"n": 2.0**53}, "/N:3": {"n": top}})
    assert ids(client, f"SELECT * FROM N WHERE n > {2**53}") == [1, 3]
    load(client, {"/N:1": {"n": top}, "/N:2": {"n": -top}})
    assert json.dumps(values(client, "SELECT SUM(n) AS s FROM N")) == f'[{{"s": {top}}}]'
    assert values(client, "SELECT SUM(n) AS s FROM N WHERE n > 0") == [{"s": 2.0**64}]
    load(client, {"/N:1": {"n": 1e308}, "/N:2": {"n": 1e308}})
    assert "infinite" in client.gql("SELECT SUM(n) FROM N")["warnings"][0]


def test_cursors(server, people):
    statement = "SELECT * FROM Person WHERE age > 1 ORDER BY age DESC"
    first = people.gql(f"{statement} LIMIT 1")
    assert first["more"]
    assert first["limited"]
    cursor = first["cursor"]
    assert len(cursor) < 40
    assert ids(people, f"{statement} LIMIT FIRST(@c, 2)", {"c": cursor}) == [3]

    others = [("DESC", "ASC"), ("> 1", "> 2"), ("> 1", ">= 1"), ("*", "age"), ("Person", "Pet")]
    for old, new in others:
        assert "cursor" in refusal(
            people, f"{statement} OFFSET @c".replace(old, new), {"c": cursor}
        )
    for damaged in (cursor[:-1], cursor + "A", cursor.swapcase(), "A", "=" * 12, "é" * 9):
        assert "cursor" in refusal(people, f"{statement} OFFSET @c", {"c": damaged})

    assert people.call("delete @@/Person:3") == "DELETED"
    with server.crash_and_restart().connect() as client:
        assert ids(client, f"{statement} OFFSET @c", {"c": cursor}) == [1, 2]


@pytest.mark.parametrize("direction", ["ASC", "DESC"])
@pytest.mark.parametrize("deletes", [False, True])
def test_cursors_stay_short_and_exact_over_long_values(client, direction, deletes):
    texts = [f"{'-' * (n % 3 * 20)}{n // 2 % 5}\0{'é' * 900}" for n in range(30)]
    load(client, {f"/S:{n}": {"s": text} for n, text in enumerate(texts, 1)})
    statement = f"SELECT __key__ FROM S ORDER BY s {direction}"
    wanted, given = client.keys(statement), []
    for page in pages(client, f"{statement} LIMIT 1"):
        assert len(page["cursor"]) < 90
        given.append(page["rows"][0]["key"])
        if deletes:
            assert client.call(f"delete @@{given[-1]}") == "DELETED"
    assert given == wanted


def test_a_short_cursor_tells_newer_values_from_its_own(client):
    load(client, {"/S:2": {"s": "x" * 99 + "b"}})
    statement = "SELECT * FROM S ORDER BY s OFFSET @c"
    cursor = client.gql(statement, using={"c": None})["cursor"]
    load(client, {"/S:1": {"s": "x" * 99 + "c"}, "/S:3": {"s": "x" * 99 + "a"}})
    assert ids(client, statement, {"c": cursor}) == [1]


def test_a_page_holds_a_mebibyte_and_at_least_one_row(client):
    client.gql("ALTER KIND Big EXCLUDE ALL")
    for number, size in enumerate([300_000] * 6 + [MIB - 20], 1):
        assert client.store(f"@@/Big:{number}", {"s": "x" * size}) == "STORED"
    given = list(pages(client, "SELECT * FROM Big"))
    assert [len(page["rows"]) for page in given] == [3, 3, 1]
    assert not any("limited" in page for page in given)


def test_long_strings_are_compared_whole(client):
    load(client, {f"/S:{n}": {"s": "x" * 5000 + end} for n, end in enumerate("cab", 1)})
    assert ids(client, "SELECT * FROM S WHERE s > @s", {"s": "x" * 5000 + "a"}) == [3, 1]
    given = pages(client, "SELECT __key__ FROM S ORDER BY s DESC LIMIT 1")
    assert [page["rows"][0]["key"] for page in given] == ["/S:1", "/S:3", "/S:2"]


def test_limits(people):
    def nested(depth):
        return f"SELECT * FROM Person WHERE {'(' * depth}age = 19{')' * depth}"

    def listed(name, count, relation="IN"):
        return f"{name} {relation} ARRAY({','.join(map(str, range(count)))})"

    def padded(size):
        return "SELECT * FROM Person WHERE name < ''".replace("''", f"'B{'a' * (size - 37)}'")

    where = "SELECT * FROM Person WHERE "
    assert ids(people, nested(64)) == [2]
    assert ids(people, where + listed("age", 1000)) == [1, 2, 3]
    assert ids(people, where + f"{listed('age', 100)} AND {listed('order', 10)}") == [2]
    assert ids(people, where + listed("age", 50_000, "NOT IN")) == []
    assert ids(people, where + " AND ".join(["age=19"] * 90_000)) == [2]
    assert ids(people, padded(MIB)) == [1]
    for statement in (
        nested(65),
        nested(400_000),
        where + listed("age", 1001),
        where + " OR ".join(["age=1"] * 1001),
        where + " AND ".join(["(a=1 OR b=2)"] * 10_000),
        where + " AND ".join([listed("age", 1000)] + ["a=1"] * 10_000),
        "SELECT * FROM Person ORDER BY " + ",".join(f"p{n}" for n in range(50_000)),
        where + f"{listed('age', 1000)} AND name = '{'a' * 500_000}'",
        where + " AND ".join(["a != @s"] * 10_000) + f' USING {{"s":"{"a" * 500_000}"}}',
        where + " AND ".join([listed("age", 1000)] + [f"p{n}=1" for n in range(20)]),
        padded(MIB + 1),
    ):
        assert refusal(people, statement).startswith("too_large: "), statement[:80]


def test_cost_follows_the_result(client):
    load(client, {f"/N:{n}": {"n": n, "d": n % 5, "h": n // 100} for n in range(1, 5001)})
    client.gql("CREATE INDEX ON N (d, n)")
    for statement in (
        "SELECT * FROM N WHERE n > 2000 LIMIT 10",
        "SELECT * FROM N ORDER BY d DESC LIMIT 10 OFFSET 3500",
        "SELECT * FROM N WHERE d = 2 ORDER BY n DESC LIMIT 10",
        "SELECT * FROM N WHERE d = 2 AND h = 31 LIMIT 10",
        "SELECT * FROM N WHERE d IN (1, 2) LIMIT 10",
        "SELECT * FROM N WHERE d != 0 LIMIT 10",
        "SELECT * FROM N ORDER BY __key__ DESC LIMIT 10",
        "SELECT DISTINCT d FROM N",
        "SELECT COUNT(*), MIN(n), MAX(n) FROM N WHERE d = 1",
        "SELECT COUNT(*) FROM N WHERE d IN (1, 2, 4)",
        "SELECT COUNT(*) FROM N WHERE d NOT IN (1, 3)",
        "SELECT COUNT(*), MIN(n) FROM N WHERE d IN (1, 2) AND n != 7",
        "SELECT * FROM N WHERE d != 2 ORDER BY d DESC LIMIT 10 OFFSET 3500",
        "SELECT * FROM N WHERE n = 4000 AND n > 0",
        "SELECT * FROM N WHERE n > 4990 ORDER BY d LIMIT 10",
        "SELECT * FROM N WHERE n > 4990 ORDER BY __key__ LIMIT 10",
        "SELECT * FROM N WHERE n > 100 ORDER BY d DESC LIMIT 10",
        "SELECT COUNT(*) FROM N WHERE d > 0 AND n > 4990",
    ):
        visited = sum(row["rows_visited"] for row in values(client, f"EXPLAIN {statement}"))
        assert 0 < visited < 40, statement
    [row] = values(client, "EXPLAIN SELECT * FROM N WHERE d = 1 AND n >= 10 AND n < 30")
    assert (row["index"], row["range"]) == ("N (d, n)", "d = 1 AND n >= 10 AND n < 30")
    assert (row["rows_visited"], row["scan"]) == (4, False)


def test_counts_and_offsets_by_rank_agree_with_the_rows(client):
    load(
        client, {f"/N:{n}": {"n": n % 701, "d": n * n % 7, "t": [n % 2, 2]} for n in range(1, 3001)}
    )
    client.gql("CREATE INDEX ON N (d DESC, n DESC)")
    for clauses in (
        "d IN (0, 1, 4, 5)",
        "d IN (1, 2) ORDER BY d DESC",
        "d IN (1, 2, 4) AND n NOT IN (0, 9, 10, 350, 999) ORDER BY n",
        "d IN (0, 2) AND n != 3 AND n != 600 AND n > 1 ORDER BY n DESC",
        "d NOT IN (1, 3, 'x') ORDER BY d DESC, n, __key__ DESC",
        "d = 1 AND __key__ NOT IN ('/N:8', '/N:2003') ORDER BY __key__ DESC",
        "d = 1 OR d = 1 OR d = 2",
        "d = 1 OR n = 1",
        "t IN (1, 2)",
    ):
        query = f"SELECT __key__ FROM N WHERE {clauses}"
        keys = client.keys(query)
        start = client.gql(f"{query} LIMIT 5")["cursor"]
        for offset in (0, 16, 70, 333, len(keys) - 6, len(keys) - 5, 9000):
            rest = keys[5 + offset :]
            using = {"c": start, "n": offset}
            assert client.keys(f"{query} LIMIT 50 OFFSET @c + @n", using=using) == rest[:50]
            counted = f"AGGREGATE COUNT(*) AS n OVER ({query} LIMIT 999 OFFSET @c + @n)"
            assert values(client, counted, using) == [{"n": len(rest[:999])}]
            skipped = client.gql(f"{query} LIMIT 0 OFFSET @c + @n", using=using)["cursor"]
            assert client.keys(f"{query} LIMIT 3 OFFSET @c", using={"c": skipped}) == rest[:3]

    deep = "EXPLAIN SELECT * FROM N WHERE d IN (1, 2) LIMIT 1 OFFSET 1600"
    assert sum(row["rows_visited"] for row in values(client, deep)) < 150


def test_stored_queries(server, people):
    people.gql("CREATE QUERY older AS SELECT * FROM Person WHERE age > @age LIMIT 1")
    people.gql("CREATE QUERY IF NOT EXISTS older AS SELECT *")
    assert refusal(people, "CREATE QUERY older AS SELECT *").startswith("bad_gql: ")
    with server.crash_and_restart().connect() as client:
        page = json.loads(client.get("@@/?" + quote_plus('RUN older USING {"age":20}')))
        assert [row["key"] for row in page["rows"]] == ["/Person:1"]
        assert ids(client, "RUN older OFFSET @c", {"age": 20, "c": page["cursor"]}) == [3]
        assert ids(client, "RUN older LIMIT 5", {"age": 0}) == [2, 1, 3]
        assert [row["name"] for row in values(client, "SHOW QUERIES")] == ["older"]
        client.gql("DROP QUERY older")
        client.gql("DROP QUERY IF EXISTS older")
        assert values(client, "SHOW QUERIES") == []


def test_a_get_changes_nothing(people):
    for statement in ("DELETE FROM Person", "CREATE NAMESPACE x", "ALTER KIND A EXCLUDE ALL"):
        assert (
            json.loads(people.get(f"@@/?{quote_plus(statement)}"))["error"]["code"] == "unsupported"
        )
    assert people.store("@@/?", "DELETE FROM Person WHERE age < 40") == "STORED"
    assert ids(people, "SELECT * FROM Person") == [3]


def test_delete_goes_past_the_size_of_a_transaction(client):
    load(client, {f"/N:{n}": {"n": [n, -n]} for n in range(1, 12_001)})
    assert values(client, "DELETE FROM N WHERE n < 0 AND n != -7") == [{"deleted": 11_999}]
    assert ids(client, "SELECT * FROM N") == [7]


def test_a_delete_that_breaks_a_rule_changes_nothing(people):
    load(people, {"/Note:1": {"by": {"$key": "/Person:3"}}})
    people.gql("ALTER KIND Note REQUIRE by KEY REFERENCES Person")
    assert refusal(people, "DELETE FROM Person").startswith("constraint: ")
    assert ids(people, "SELECT * FROM Person") == [1, 2, 3]


def test_a_large_delete_that_a_rule_could_refuse_is_all_or_nothing(client):
    last = 10_500
    load(client, {f"/N:{n}": {"next": {"$key": f"/N:{n % last + 1}"}} for n in range(1, last + 1)})
    load(client, {f"/N:{last}/Part:1": {}, "/Note:1": {"by": {"$key": f"/N:{last}/Part:1"}}})
    client.gql("ALTER KIND Part INTERLEAVE IN PARENT N ON DELETE CASCADE")
    client.gql("ALTER KIND Note REQUIRE by KEY REFERENCES Part")
    assert refusal(client, "DELETE FROM N").startswith("constraint: ")
    assert values(client, "SELECT COUNT(*) AS n FROM N") == [{"n": last}]
    client.gql("DELETE FROM Note")
    client.gql("ALTER KIND N REQUIRE next KEY REFERENCES N")
    assert values(client, "DELETE FROM N") == [{"deleted": last}]


def test_namespaces(client):
    for name in ("acme", "9-to-5.eu"):
        client.gql(f"CREATE NAMESPACE {name}", name)
        client.gql(f"CREATE NAMESPACE IF NOT EXISTS {name}")
    assert [row["name"] for row in values(client, "SHOW NAMESPACES")] == ["", "9-to-5.eu", "acme"]
    client.gql("DROP NAMESPACE acme", "acme")
    client.gql("DROP NAMESPACE IF EXISTS acme")
    assert refusal(client, "DROP NAMESPACE acme").startswith("no_namespace: ")


def test_declarations_are_shown_as_they_were_made(people):
    made = {
        "CREATE UNIQUE INDEX ON Pet (chip)",
        "CREATE INDEX ON Pet ANCESTOR (born DESC, `a b`)",
        "ALTER KIND Pet EXCLUDE (chip)",
        "ALTER KIND Pet REQUIRE born TIME NOT NULL",
        "ALTER KIND Pet REQUIRE friends ARRAY OF KEY REFERENCES Pet",
        "ALTER KIND Pet INTERLEAVE IN PARENT Person ON DELETE CASCADE",
        "ALTER KIND Pet IDS SCATTERED",
    }

    def declared():
        return {row.get("rule", row.get("index")) for row in values(people, "DESCRIBE Pet")} - {
            None
        }

    for statement in sorted(made):
        people.gql(statement)
    assert declared() == made
    assert {row["statement"] for row in values(people, "SHOW INDEXES")} == {
        statement for statement in made if "INDEX" in statement
    }
    born, chip = values(people, "DESCRIBE Pet")[:2]
    assert (born["property"], born["types"], born["indexed"]) == ("born", {"time": 1}, True)
    assert born["bytes"] > 0
    assert (chip["indexed"], chip["bytes"]) == (False, 0)
    kinds = [(row["name"], row["entities"]) for row in values(people, "SHOW KINDS")]
    assert kinds == [("Person", 3), ("Pet", 1)]

    for action in ("DROP RULE born", "DROP RULE friends", "DROP RULE PARENT", "IDS SEQUENTIAL"):
        people.gql(f"ALTER KIND Pet {action}")
    people.gql("DROP INDEX ON Pet (chip)")
    people.gql("DROP INDEX IF EXISTS ON Pet (chip)")
    assert declared() == {s for s in made if "ANCESTOR" in s or "EXCLUDE" in s}


def test_show_counters(client):
    names = sorted([f"views:{n}" for n in range(4500)] + ["likes:é", "views_"])
    writes = [{"incr": f"/#{name}", "by": -2} for name in names]
    assert client.store("@@/!", {"write": writes}) == "STORED"

    def shown(clause):
        return [row["name"] for row in values(client, f"SHOW COUNTERS {clause}")]

    assert values(client, "SHOW COUNTERS LIKE 'likes:_'") == [{"name": "likes:é", "total": -2}]
    assert shown("") == names
    assert shown("LIKE '%:44_9'") == [f"views:44{digit}9" for digit in range(10)]
    assert shown(r"LIKE 'views\\_'") == ["views_"]
    assert shown("LIMIT 2 OFFSET 3000") == names[3000:3002]
    given = pages(client, "SHOW COUNTERS LIKE 'views:%' LIMIT 1500")
    assert [row["value"]["name"] for page in given for row in page["rows"]] == names[1:-1]
    assert client.call("incr @@/#new 1") == "1"


def test_a_query_in_a_transaction_conflicts_only_with_what_it_read(server, people):
    by_age = "SELECT * FROM Person ORDER BY age"
    for statement, entity, outcome in (
        ("SELECT * FROM Person WHERE age > 40", {"age": 41}, "EXISTS"),
        ("SELECT * FROM Person WHERE age > 40", {"age": 40}, "OK"),
        (f"{by_age} LIMIT 1", {"age": 1}, "EXISTS"),
        (f"{by_age} LIMIT 1", {"age": 31}, "OK"),
        (f"{by_age} DESC LIMIT 1", {"age": 50}, "EXISTS"),
        (f"{by_age} DESC LIMIT 1", {"age": 29}, "OK"),
        ("SELECT COUNT(*) FROM Person WHERE age > 1", {"age": 99}, "EXISTS"),
        ("SELECT COUNT_UP_TO(2) FROM Person WHERE age > 1", {"age": 99}, "OK"),
        ("SELECT MIN(age) FROM Person", {"age": 2}, "EXISTS"),
        ("SELECT * FROM Person WHERE new = 1", {"new": 1}, "EXISTS"),
        ("SELECT * FROM Person WHERE age = 7 AND city = 'X'", {"age": 7, "city": "X"}, "EXISTS"),
        ("SELECT * FROM Person ORDER BY age, city ALLOW SCAN", {"age": 7, "city": "X"}, "EXISTS"),
        ("DELETE FROM Person WHERE age > 40", {"age": 41}, "EXISTS"),
        ("SELECT COUNT(*) FROM Person WHERE age IN (19, 30)", {"age": 30}, "EXISTS"),
        ("SELECT COUNT(*) FROM Person WHERE age IN (19, 30)", {"age": 29}, "OK"),
        ("SELECT * FROM Person WHERE age = 19 AND age > 20", {"age": [19, 21]}, "EXISTS"),
        ("DESCRIBE Person", {}, "EXISTS"),
        ("DESCRIBE Pet", {}, "OK"),
        ("SHOW KINDS", {}, "EXISTS"),
    ):
        assert people.call("begin /") == "OK"
        people.gql(statement)
        with server.connect() as other:
            assert other.store("@@/Person:9", entity) == "STORED"
        assert people.call("commit") == outcome, (statement, entity)
        assert people.call("delete @@/Person:9") == "DELETED"


def test_statements_in_a_transaction(people):
    assert people.call("begin /") == "OK"
    assert values(people, "DELETE FROM Person WHERE age < 40") == [{"deleted": 2}]
    assert people.get("@@/Person:1") is None
    assert ids(people, "SELECT * FROM Person") == [1, 2, 3]
    assert people.call("commit") == "OK"

    assert people.call("begin /") == "OK"
    people.gql("DELETE FROM Person")
    assert refusal(people, "CREATE INDEX ON A (a, b)").startswith("unsupported: ")
    assert people.call("commit") != "OK"
    assert ids(people, "SELECT * FROM Person") == [3]
