"""A search for slow corners, in brief runs: nothing should be slower than in memcached, and no cost
should grow faster than its job."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote_plus

from ..bench import DEEP, LONE, SHALLOW, Bench, medians
from ..load import Figures, Options
from ..results import Row
from ..servers import Memcached, Server
from .entities import PEOPLE, RANGE_COUNT, SHAPES

BREVITY = 0.25
PIPELINED: Options = {"connections": 16, "depth": 16}
NUMBER = "${random 1 1000000000}"

# In an order that keeps every key present, with its first value, for as long as that is needed.
CLASSIC = (
    *("get", "gets", "gat", "gats", "touch", "set", "replace", "cas", "incr", "decr"),
    *("version", "verbosity", "stats"),
)
META = {
    "mg": "get",
    "mg with many flags": "gets",
    "mg to touch": "touch",
    "ms": "set",
    "ma": "incr",
    "me": "debug",
    "mn": "noop",
}
DESTRUCTIVE: dict[str, Options] = {
    "append": {"mix": "append"},
    "prepend": {"mix": "prepend"},
    "add and delete": {"mix": "add,delete"},
    "ms to add, and md": {"mix": "add,delete", "protocol": "meta"},
    "get of absent keys": {"mix": "get", "first_key": 10**9},
    "flush_all": {"mix": "flush_all"},
}


def no_slower(
    bench: Bench, work: str, servers: Sequence[Server], options: Options, may_miss: bool = False
) -> None:
    bench.contest(work, servers, options, "≥ 1", BREVITY, may_miss)


def filled_pair(bench: Bench, data: Options, *flags: str, **settings: object) -> list[Server]:
    servers = [bench.kindling(*flags, **settings), *bench.peers(Memcached, **settings)]
    for server in servers:
        server.fill(data)
    return servers


def commands(bench: Bench) -> None:
    data: Options = {"keys": bench.scaled(100_000)}
    servers = filled_pair(bench, data)
    numbers: Options = {
        "key": "number:${digits 9}"
    }  # Items, which is what memcached's incr works on.
    for server in servers:
        server.fill({**data, **numbers, "mix": "set-counter"})
    loads: dict[str, Options] = {name: {"mix": name} for name in CLASSIC}
    loads |= {name: {"mix": mix, "protocol": "meta"} for name, mix in META.items()}
    loads["get of 1,000 keys"] = {"mix": "multi-get", "multi": 1000, "depth": 1}
    for name, options in (loads | DESTRUCTIVE).items():
        keys: Options = {**data, **numbers} if options["mix"] in ("incr", "decr") else data
        no_slower(bench, name, servers, {**PIPELINED, **keys, **options}, name in DESTRUCTIVE)


def network(bench: Bench) -> None:
    data: Options = {"keys": bench.scaled(100_000)}
    crowd: Options = {"connections": bench.scaled(5000, least=100), "depth": 1}
    crowd["seconds"] = bench.seconds * 2  # A brief run would mostly time their first requests.
    paces = {"1 connection": LONE, "64 connections": SHALLOW, "32 deep": DEEP}
    for backend in ("uring", "epoll"):
        for tls in (False, True):
            setting = f"{backend}, TLS" if tls else backend
            # Thousands of handshakes would take far longer than the runs.
            chosen = paces if tls else {**paces, "5,000 connections": crowd}
            with bench.scope(setting):
                # Over TLS, memcached 1.6.18 stalls on a batch of more than one record.
                servers = filled_pair(bench, data | DEEP, "--io", backend, tls=tls)
                for name, pace in chosen.items():
                    options: Options = {**data, **pace, "mix": "get=9,set=1"}
                    no_slower(bench, f"9 gets to 1 set, {setting}, {name}", servers, options)


def values(bench: Bench) -> None:
    keys = bench.scaled(100_000)
    large: Options = {"keys": bench.scaled(200, least=8), "connections": 4, "depth": 2}
    shapes: dict[str, Options] = {
        "1 B values": {"keys": keys, "value_size": 1},
        "4 KiB values": {"keys": keys // 4, "value_size": 4096},
        "64 KiB values": {**large, "value_size": 1 << 16},
        "1 MiB values": {**large, "value_size": 1 << 20},
        "keys that share 230 bytes": {"keys": keys, "key": "p" * 230 + "${digits 12}"},
    }
    for name, data in shapes.items():
        with bench.scope(name):
            servers = filled_pair(bench, data)
            for mix in ("get", "set"):
                no_slower(bench, f"{mix}, {name}", servers, {**PIPELINED, **data, "mix": mix})

    overflow: Options = {"keys": bench.scaled(200_000), "value_size": "100-2000"}
    servers = filled_pair(bench, overflow, memory_mib=64)
    for name, mix in (("set", "set"), ("get, and set on a miss", "get-or-set")):
        options: Options = {**PIPELINED, **overflow, "keys": 10**7, "mix": mix}
        no_slower(bench, f"{name}, at the memory limit", servers, options, may_miss=True)


def alternate(bench: Bench, server: Server, *loads: Options) -> list[Figures]:
    """Interleaves several loads on one server."""
    samples: list[list[Figures]] = [[] for _ in loads]
    for _ in range(bench.rounds):
        timing: Options = {"seconds": bench.seconds * BREVITY, "seed": next(bench.seeds)}
        for found, options in zip(samples, loads, strict=True):
            found.append(server.run({**timing, **options}))
    return [medians(found) for found in samples]


def wide_entity(size: int) -> Options:
    return {"entity": "{" + ",".join(f'"p{i}":{NUMBER}' for i in range(size)) + "}"}


def deep_entity(size: int) -> Options:
    return {"entity": f'{{"n":{NUMBER},"in":' * size + "0" + "}" * size}


def long_array(size: int) -> Options:
    return {"entity": '{"tags":[' + ",".join([NUMBER] * size) + "]}"}


def long_path(size: int) -> Options:
    return {"key": "@@/" + "Folder:1/" * (size - 1) + f"File{size}:${{id}}"}


def compare_sizes(
    bench: Bench, name: str, shape: Callable[[int], Options], small: int, large: int
) -> None:
    """Sets the time for each part of a large entity against that of a small one."""
    if not bench.wants(work := f"update: time for each of {large:,} {name}"):
        return
    with bench.scope(work):
        server = bench.kindling()
        pace: Options = {"mix": "update", "keys": 100, "connections": 4, "depth": 4}
        loads: list[Options] = [
            {**pace, "key": f"@@/K{n}:${{id}}", **shape(n)} for n in (large, small)
        ]
        for options in loads:
            server.fill(options)
        ours, base = (1e9 / found["per_second"] for found in alternate(bench, server, *loads))
        bench.add(Row(work, "ns", ours / large, f"of {small}:", base / small, "≤ 2"))


def compare_loads(
    bench: Bench, work: str, server: Server, ours: Options, rival: str, theirs: Options
) -> None:
    if bench.wants(work):
        with bench.scope(work):
            rate, base = (found["per_second"] for found in alternate(bench, server, ours, theirs))
            bench.add(Row(work, "/s", rate, rival, base, "≥ 0.5"))


def entities(bench: Bench) -> None:
    compare_sizes(bench, "properties", wide_entity, 10, 1000)
    compare_sizes(bench, "nested objects", deep_entity, 3, 30)
    compare_sizes(bench, "array elements", long_array, 50, 5000)
    compare_sizes(bench, "path elements", long_path, 10, 100)

    server = bench.kindling()
    data: Options = {"keys": bench.scaled(10_000, least=100)}
    server.fill({**data, "mix": "statement", "statement": "/ CREATE NAMESPACE n${id}"})
    spread: Options = {**data, "key": "@@n${id}/Person:1"}
    for keys in (data, spread):
        server.fill({**keys, "mix": "insert"})
    for mix in ("lookup", "update"):
        load: Options = {**PIPELINED, "mix": mix}
        work = f"{mix} across 10,000 namespaces"
        compare_loads(bench, work, server, {**load, **spread}, "in one", {**load, **data})


def as_key(statement: str) -> str:
    """Form-encodes all but the placeholders."""
    parts = re.split(r"(\$\{.*?\})", statement)
    return "/?" + "".join(part if part.startswith("${") else quote_plus(part) for part in parts)


def statements(bench: Bench) -> None:
    server = bench.kindling()
    server.fill({"mix": "insert", "keys": bench.scaled(100_000)})
    server.gql(f"CREATE QUERY best AS {PEOPLE} WHERE score >= @least LIMIT 10")
    texts = {
        "ten rows": f"{SHAPES['range']} LIMIT 10",
        "1,000 rows": f"{PEOPLE} LIMIT 1000",
        "COUNT": RANGE_COUNT,
        "MAX": "SELECT MAX(score) AS most FROM Person",
        "RUN": f'RUN best USING {{"least":{NUMBER}}}',
        "EXPLAIN": f"EXPLAIN {SHAPES['range']} LIMIT 10",
        "SHOW KINDS": "SHOW KINDS",
        "DESCRIBE": "DESCRIBE Person",
    }
    for name, text in texts.items():
        by_key: Options = {**PIPELINED, "mix": "statement-key", "statement": as_key(text)}
        by_line: Options = {**PIPELINED, "mix": "statement", "statement": f"/ {text}"}
        compare_loads(bench, f"{name} through get", server, by_key, "gql", by_line)
