"""Random writes, expiry, index builds and queries, checked against gql_model."""

import json
import random

import pytest
from gql_model import KEY, Query, aggregate, branches_of, gql_with_advice, key_text, rank
from harness import SEED, Refused, wait_until

KINDS = ["A", "A", "A", "B"]
NUMBERS = [-2, 0, 1, 2, 2.0, 2.5, 3, 7]
STRINGS = ["", "a", "a\0", "ab", "b", "é"]
ANYTHING = [
    *(None, False, True, 1, 2.5, "a", "b"),
    {"$time": "1969-12-31T23:59:59.500Z"},
    {"$time": "2026-01-02T03:04:05.678Z"},
    {"$bytes": "AP8="},
    {"$key": "/A:1"},
    {"$key": "/A:1/B:x"},
    {"$geo": [1.5, -2.5]},
]
DOMAINS = {
    "flag": [False, True],
    "n": NUMBERS,
    "s": STRINGS,
    "any": ANYTHING,
    "ns": NUMBERS,
    "tags": STRINGS,
    "o.x": [1, 2, 3],
}
ARRAYS = ["ns", "tags"]
NAMES = list(DOMAINS)


class Game:
    def __init__(self, client, seed):
        self.client = client
        self.random = random.Random(seed)
        self.data = {}

    def chance(self, odds):
        return self.random.random() < odds

    def key(self, depths=(1, 1, 2, 2, 3)):
        pick = self.random.choice
        return tuple((pick(KINDS), pick([1, 2, 3, 256, "x", "xy"])) for _ in range(pick(depths)))

    def entity(self):
        pick, choices, count = self.random.choice, self.random.choices, self.random.randint
        entity = {name: pick(DOMAINS[name]) for name in ("flag", "n", "s", "any")}
        entity |= {name: choices(DOMAINS[name], k=count(0, 3)) for name in ARRAYS}
        entity["o"] = [{"x": x} for x in choices(DOMAINS["o.x"], k=count(1, 2))]
        return {name: value for name, value in entity.items() if self.chance(0.9)}

    def write(self):
        key = self.key()
        self.data[key] = self.entity()
        assert self.client.store(f"@@{key_text(key)}", self.data[key]) == "STORED"

    def remove(self, command):
        key = self.random.choice(list(self.data))
        del self.data[key]
        assert self.client.call(command.format(f"@@{key_text(key)}")) in ("DELETED", "TOUCHED")

    def change(self):
        if len(self.data) < 60 or self.chance(0.6):
            self.write()
        else:
            self.remove(self.random.choice(["delete {}", "touch {} -1"]))

    def let_some_expire(self):
        for _ in range(10):
            self.remove("touch {} 1")
        assert self.client.store("@@/Clock:1", {}, exptime=1) == "STORED"
        wait_until(lambda: self.client.get("@@/Clock:1") is None, "expiry")

    def alter(self):
        kind = self.random.choice(KINDS)
        names = self.random.sample(NAMES, self.random.randint(1, 3))
        columns = ", ".join(name + " DESC" * self.chance(0.5) for name in names)
        declared = [row["value"]["statement"] for row in self.client.gql("SHOW INDEXES")["rows"]]
        for statement in self.random.sample(declared, max(0, len(declared) - 12)):
            self.client.gql(statement.replace("CREATE", "DROP"))
        ancestor = "ANCESTOR" * self.chance(0.2)
        self.client.gql(f"CREATE INDEX IF NOT EXISTS ON {kind} {ancestor} ({columns})")
        if self.chance(0.3):
            self.client.gql(f"ALTER KIND {kind} EXCLUDE ({names[0]})")

    def comparison(self):
        relation = self.random.choice(["=", "=", "=", "<", "<=", ">", ">=", "!=", "IN", "NOT IN"])
        if self.chance(0.1):
            return ("HAS ANCESTOR", KEY, {"$key": key_text(self.key(depths=(1, 1, 1, 2)))})
        name = self.random.choice([*NAMES, KEY])
        domain = DOMAINS.get(name) or [{"$key": key_text(self.key())} for _ in range(3)]
        if relation.endswith("IN"):
            return (relation, name, self.random.choices(domain, k=self.random.randint(1, 3)))
        return (relation, name, self.random.choice(domain))

    def condition(self, depth=2):
        if not depth or self.chance(0.45):
            return self.comparison()
        joint = self.random.choice(["AND", "AND", "OR"])
        return (joint, [self.condition(depth - 1) for _ in range(2)])

    def query(self):
        """Its order is spelled out in full, so that the answer is one list."""
        query = Query(self.random.choice(KINDS), self.condition() if self.chance(0.85) else None)
        equal = {name for b in branches_of(query.where) for r, name, _ in b if r in ("=", "IN")}
        names = self.random.sample(NAMES, self.random.choice([0, 1, 1, 1, 2, 3]))
        query.sorts = [(name, self.chance(0.5)) for name in names]
        query.sorts.append((KEY, self.chance(0.3)))
        if self.chance(0.35):
            extra = self.random.sample(NAMES, self.chance(0.3))
            wanted = dict.fromkeys([name for name in names if self.chance(0.8)] + extra)
            query.projected = [name for name in wanted if name not in equal]
        query.keys_only = not query.projected and self.chance(0.5)
        if self.chance(0.25):
            count = self.random.randint(0, len(names))
            if not query.projected or set(names[:count]) <= set(query.projected):
                query.distinct = count
        return query

    def ask(self, text, using, scan):
        if scan:
            return self.client.gql(f"{text} ALLOW SCAN", using=using)
        return gql_with_advice(self.client, text, using=using)

    def check_pages(self):
        query, using, scan = self.query(), {}, self.chance(0.4)
        if self.chance(0.05):
            query.kind, scan = None, True
        text = query.text(using)
        last, using["c"] = None, None
        for _ in range(3):
            limit = self.random.choice([0, 1, 2, 5, 20, 500])
            offset = self.random.choice([0, 0, 0, 2, 17, 30])
            paged = f"{text} LIMIT {limit} OFFSET @c + {offset}"
            page = self.ask(paged, using, scan)
            rows = query.run(self.data, last)
            wanted = [(key_text(row.key), row.value) for row in rows[offset : offset + limit]]
            given = [(row["key"], row.get("value")) for row in page["rows"]]
            assert json.dumps(given) == json.dumps(wanted), (paged, using, scan)
            assert page["more"] == (len(rows) > offset + limit), (paged, using, scan)
            last, using["c"] = [last, *rows[: offset + limit]][-1], page["cursor"]
            self.change()

    def check_unordered(self):
        query, using, scan = self.query(), {}, self.chance(0.4)
        query.sorts, query.distinct = [], 0
        text = query.text(using) + " LIMIT 9 OFFSET @c"
        given, page = [], {"more": True, "cursor": None}
        while page["more"]:
            page = self.ask(text, using | {"c": page["cursor"]}, scan)
            given += [json.dumps([row["key"], row.get("value")]) for row in page["rows"]]
        wanted = [json.dumps([key_text(row.key), row.value]) for row in query.run(self.data)]
        assert sorted(given) == sorted(wanted), (text, using, scan)

    def check_aggregates(self):
        query, using, scan = self.query(), {}, self.chance(0.4)
        window, paging = slice(None), ""
        if self.chance(0.6):
            query.sorts, query.projected, query.distinct = [], [], 0
        elif self.chance(0.5):
            window, paging = slice(3, 23), " LIMIT 20 OFFSET 3"
        rows = query.run(self.data)[window]
        wanted = {"COUNT(*)": len(rows), "COUNT_UP_TO(4)": min(len(rows), 4)}
        for function in ("SUM", "AVG", "MIN", "MAX"):
            name = self.random.choice(NAMES)
            values = list(query.values(self.data, rows, name))
            wanted[f"{function}({name})"] = aggregate(function, values)

        asked = self.random.sample(list(wanted), self.random.choice([1, 1, 2, 6]))
        named = ", ".join(f"{call} AS `{call}`" for call in asked)
        text = f"AGGREGATE {named} OVER ({query.text(using)}{paging})"
        given = self.ask(text, using, scan)["rows"][0]["value"]
        for call in asked:
            if call.startswith("AVG"):
                assert given[call] == pytest.approx(wanted[call]), (text, using, scan)
            else:
                assert rank(given[call]) == rank(wanted[call]), (text, using, scan)
            if call.startswith("SUM"):
                assert type(given[call]) is type(wanted[call]), (text, using, scan)

    def check_delete(self):
        query, using = Query(self.random.choice(KINDS), self.condition()), {}
        doomed = [row.key for row in query.run(self.data)]
        text = query.text(using).replace("SELECT *", "DELETE")
        assert self.ask(text, using, self.chance(0.4))["rows"] == [
            {"value": {"deleted": len(doomed)}}
        ]
        for key in doomed:
            del self.data[key]
        for _ in doomed:
            self.write()


@pytest.mark.parametrize("seed", [SEED, SEED + 1000])
def test_queries_agree_with_the_model(start_server, seed):
    with start_server("--durability", "off").connect() as client:
        game = Game(client, seed)
        for _ in range(150):
            game.write()
        moves = {
            game.check_pages: 10,
            game.check_aggregates: 8,
            game.check_unordered: 3,
            game.change: 4,
            game.alter: 2,
            game.check_delete: 0.5,
        }
        for turn, move in enumerate(game.random.choices(list(moves), moves.values(), k=700)):
            if turn == 300:
                game.let_some_expire()
            try:
                move()
            except Refused as refusal:
                pytest.fail(f"turn {turn}, {move.__name__}: {refusal}")
