"""Cache items and counters, against memcached and Valkey."""

from ..bench import DEEP, SHALLOW, Bench
from ..load import Figures, Options
from ..servers import Canned, Memcached, Server, Valkey

COMMANDS: dict[str, Options] = {
    "get": {"mix": "get"},
    "get of 10 keys": {"mix": "multi-get"},
    "mg": {"mix": "get", "protocol": "meta"},
    "set": {"mix": "set"},
    "ms": {"mix": "set", "protocol": "meta"},
}


def race_command(bench: Bench, work: str, servers: list[Server], options: Options) -> None:
    peers = servers[1:]
    limit = bench.peers(Canned, options=options)
    entries = dict.fromkeys([*servers, *limit], options)
    for peer in peers:
        if isinstance(peer, Valkey):  # It has one get and one set, for both of memcached's.
            entries[peer] = options | {"protocol": peer.protocol}
    standings = bench.race(entries)
    if options["depth"] == 1:
        bench.compare(work, standings, peers, "> 1")
        bench.compare(f"{work}: p99", standings, peers, "≤ 1", "p99_us")
        share = "≥ 0.9"
    else:
        bench.compare(work, standings, peers, "≥ 2")
        share = "≥ 0.667" if work.startswith("get,") else ""
    if limit:
        bench.compare(f"{work}: share of the limit", standings, limit, share)


def throughput(bench: Bench) -> None:
    data: Options = {"keys": bench.scaled(2_000_000)}
    servers = [bench.kindling(), *bench.peers(Memcached, Valkey)]
    for server in servers:
        server.fill(data)
    for manner, pace in (("32 deep", DEEP), ("not pipelined", SHALLOW)):
        for name, command in COMMANDS.items():
            if bench.wants(work := f"{name}, {manner}"):
                with bench.scope(work):
                    race_command(bench, work, servers, {**data, **pace, **command})


def durable(bench: Bench) -> None:
    data: Options = {"keys": bench.scaled(2_000_000)}
    ours = bench.kindling(durable=True)
    valkey, memcached = bench.peers(Valkey, durable=True), bench.peers(Memcached)
    servers = [ours, *valkey, *memcached]
    for server in servers:
        with bench.only_running(server):
            server.fill({**data, "connections": 16})
    sets: Options = {**data, **DEEP, "mix": "set"}
    standings = bench.race(dict.fromkeys(servers, sets))
    bench.compare("set, 32 deep, sync", standings, valkey, "≥ 3")
    if memcached:
        bench.compare("set, 32 deep, sync, against no log at all", standings, memcached, "≥ 2")


def counters(bench: Bench) -> None:
    many = bench.scaled(1_000_000)
    for durability, target in (("off", "≥ 2"), ("sync", "≥ 3")):
        with bench.scope(f"incr, {durability}"):
            synced = durability == "sync"
            peers = bench.peers(Valkey, durable=True) if synced else bench.peers(Memcached, Valkey)
            servers = [bench.kindling(durable=synced), *peers]
            for server in servers:
                server.fill({"mix": "set-counter", "keys": many, "connections": 16})
            for name, keys in (("16 hot", 16), ("1M", many)):
                work = f"incr of {name} counters, 32 deep, {durability}"
                bench.contest(work, servers, {**DEEP, "mix": "incr", "keys": keys}, target)


def misses(bench: Bench) -> None:
    """A look-aside cache from cold. Misses hardly vary from run to run, so there is one round."""
    traffic: Options = {
        "mix": "get-or-set",
        "zipf": 0.99,
        "scans": 0.2,
        "value_size": "50-4000",
        "keys": bench.scaled(1_000_000),
        "count": bench.scaled(2_000_000),
        "connections": 4,
        "depth": 16,
    }

    def measure(server: Server, _: int) -> Figures:
        figures = server.run(traffic, may_miss=True)
        return {"avoidable_misses": figures["misses"] - figures["first_requests"]}

    peers = bench.peers(Memcached, memory_mib=64)
    standings = bench.interleave([bench.kindling(memory_mib=64), *peers], measure, rounds=1)
    work = "avoidable misses, Zipf with scans, mixed sizes, -m 64"
    bench.compare(work, standings, peers, "≤ 0.8", "avoidable_misses")
