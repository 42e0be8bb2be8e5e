"""Entities and queries: against Tarantool, and against kindling with a thousandth of the data."""

from ..bench import DEEP, LONE, Bench
from ..load import Figures, Options
from ..results import Row
from ..servers import PATIENCE_SECONDS, Kindling, Server, Tarantool

PEOPLE = "SELECT * FROM Person"
CITY = "'city-${letters 2}'"
SCORE = "${random 100000000 900000000}"
GROUP = "KEY(Group, ${group 20})"

# Each gives ten rows from ten thousand entities or more.
SHAPES = {
    "equality": f"{PEOPLE} WHERE city = {CITY}",
    "range": f"{PEOPLE} WHERE score >= {SCORE} ORDER BY score",
    "descending range": f"{PEOPLE} WHERE score <= {SCORE} ORDER BY score DESC",
    "two equalities": f"{PEOPLE} WHERE team = 'team-${{letters 1}}' AND level = ${{random 1 10}}",
    "IN": f"{PEOPLE} WHERE city IN ARRAY({CITY}, {CITY}, {CITY})",
    "OR": f"{PEOPLE} WHERE city = {CITY} OR age = ${{random 18 90}}",
    "!=": f"{PEOPLE} WHERE age != ${{random 18 90}}",
    "composite": f"{PEOPLE} WHERE city = {CITY} ORDER BY score DESC",
    "ancestor": f"{PEOPLE} WHERE __key__ HAS ANCESTOR {GROUP}",
    "key range": f"{PEOPLE} WHERE __key__ >= {GROUP}",
    "keys only": f"SELECT __key__ FROM Person WHERE score >= {SCORE}",
    "projection": f"SELECT score FROM Person WHERE score >= {SCORE}",
    "DISTINCT": "SELECT DISTINCT city FROM Person",
}
RANGE_COUNT = f"SELECT COUNT(*) AS n FROM Person WHERE score >= {SCORE}"
COMPOSITE = "CREATE INDEX IF NOT EXISTS ON Person (city, score DESC)"
LONG_WORK = {
    "an index build": COMPOSITE,
    # A quarter of the entities, which is still millions, keeps the whole run short.
    "a scan": "SELECT COUNT(*) AS n FROM Person WHERE age > 72 AND level > 1 ALLOW SCAN",
    "a sum": "SELECT SUM(score) AS n FROM Person",
}


def against_tarantool(bench: Bench) -> None:
    share = bench.scaled(1_000_000) // bench.rounds
    count = share * bench.rounds
    peers = bench.peers(Tarantool)
    servers = [bench.kindling(), *peers]
    empty = {server: server.resident_bytes() for server in servers}

    def insert_share(server: Server, index: int) -> Figures:
        keys: Options = {"keys": share, "first_key": 1 + index * share, "seed": 1_000_000 + index}
        return server.fill({**DEEP, **keys, "mix": "insert"})

    bench.compare("entity insert, 32 deep", bench.interleave(servers, insert_share), peers, "≥ 2")
    sizes = {each: {"bytes": (each.resident_bytes() - empty[each]) / count} for each in servers}
    bench.compare("memory an entity, six indexes", sizes, peers, "≤ 1.5", "bytes")
    for name, mix in (("update", "update"), ("lookup", "lookup"), ("ten-row query", "query")):
        options: Options = {**DEEP, "keys": count, "mix": mix}
        bench.contest(f"entity {name}, 32 deep", servers, options, "≥ 2")
    counts: Options = {"mix": "count", "connections": 2, "depth": 8}
    bench.contest("count of half the entities", servers, counts, "≥ 1000")


def populate(bench: Bench, count: int) -> Kindling:
    server = bench.kindling()
    server.gql("CREATE NAMESPACE big")
    server.fill({"mix": "insert", "keys": count, "key": "@@big/Group:${group 20}/Person:${id}"})
    return server


def time_others_during(bench: Bench, server: Kindling) -> None:
    others: Options = {"keys": 1000}
    for mix in ("set", "set-counter", "insert"):
        server.fill({**others, "mix": mix})
    paced: Options = {"connections": 16, "rate": 4000, "seconds": PATIENCE_SECONDS}
    for name, statement in LONG_WORK.items():
        if not bench.wants(work := f"p99 of items, counters, other entities during {name}"):
            continue
        mixed: Options = {**others, **paced, "mix": "get,set,incr,lookup,update"}
        with bench.scope(work), server.loading(mixed) as load:
            load.await_connections()
            server.gql(statement, "big")
            figures = load.interrupt()
            note = f"over {figures['seconds']:.1f} s"
            bench.add(Row(work, "ms", figures["p99_us"] / 1000, target="≤ 5", note=note))


def growth(bench: Bench) -> None:
    few, many = 10_000, bench.scaled(10_000_000, least=10_000) // 20 * 20
    large = populate(bench, many)
    time_others_during(bench, large)
    small = populate(bench, few)
    small.name = "10k:"
    counts: dict[Server, int] = {large: many, small: few}
    for server in (large, small):
        server.gql(COMPOSITE, "big")

    def compare(name: str, statement: str, ten_rows: bool = True) -> None:
        if not bench.wants(work := f"wait with 10M entities: {name}"):
            return
        entries: dict[Server, Options] = {
            server: {
                **LONE,
                "mix": "statement",
                "keys": count,
                "rows": ten_rows and 10,
                "statement": "big/ " + statement.replace("HALF", str(count // 2)),
            }
            for server, count in counts.items()
        }
        with bench.scope(work):
            bench.compare(work, bench.race(entries, brevity=0.25), [small], "≤ 2", "p50_us")

    for name, statement in SHAPES.items():
        compare(name, f"{statement} LIMIT 10")
    compare("range count", RANGE_COUNT, ten_rows=False)
    compare("deep offset", f"{PEOPLE} ORDER BY score LIMIT 10 OFFSET ${{random 1 HALF}}")
