"""Memory, restarts, and the pauses that snapshots and growth could cause."""

import time
from collections.abc import Sequence

from ..bench import Bench, medians
from ..load import Figures, Options
from ..results import Row
from ..servers import MIB, PATIENCE_SECONDS, Canned, Memcached, Server, Tarantool, Valkey

KEY_SIZE = 16
SETTLING_SECONDS = 3  # For an allocator to give back the tables that were outgrown.


def memory_with(bench: Bench, sizes: str) -> None:
    count = bench.scaled(1_000_000)

    def measure(server: Server, _: int) -> Figures:
        empty = server.resident_bytes()
        payload = server.fill({"keys": count, "value_size": sizes})["payload_bytes"]
        time.sleep(SETTLING_SECONDS * min(bench.scale, 1))
        return {"bytes": (server.resident_bytes() - empty - payload) / count - KEY_SIZE}

    memcached, valkey = bench.peers(Memcached), bench.peers(Valkey)
    standings = bench.interleave([bench.kindling(), *memcached, *valkey], measure, rounds=1)
    work = f"memory beyond key and value, {sizes} B values"
    bench.compare(work, standings, memcached, "≤ 0.5", "bytes")
    if valkey:
        bench.compare(f"{work}, next peer", standings, valkey, "< 1", "bytes")


def memory(bench: Bench) -> None:
    for sizes in ("20", "100", "400", "20-400"):
        with bench.scope(f"memory, {sizes} B values"):
            memory_with(bench, sizes)


def compare_restarts(bench: Bench, work: str, servers: Sequence[Server], read: Options) -> None:
    """`read` shows that the data is back."""

    def measure(server: Server, _: int) -> Figures:
        seconds = server.restart_seconds()
        server.run({**read, "count": 1000})
        return {"seconds": seconds}

    for server in servers:
        server.snapshot()
    bench.compare(work, bench.interleave(servers, measure), servers[1:], "≤ 0.5", "seconds")


def restart(bench: Bench) -> None:
    for work, peer, count, write, read in (
        ("restart with 5M items", Valkey, 5_000_000, "set", "get"),
        ("restart with 1M entities", Tarantool, 1_000_000, "insert", "lookup"),
    ):
        if bench.wants(work):
            with bench.scope(work):
                data: Options = {"keys": bench.scaled(count)}
                servers = [bench.kindling(durable=True), *bench.peers(peer)]
                for server in servers:
                    server.fill({**data, "mix": write, "connections": 16})
                compare_restarts(bench, work, servers, {**data, "mix": read})


def snapshot(bench: Bench) -> None:
    """The load is paced, so that it is the same with and without, and a stall counts in full."""
    data: Options = {"keys": bench.scaled(2_000_000)}
    writes: Options = {**data, "mix": "set", "connections": 64, "depth": 4, "rate": 100_000}
    server = bench.kindling(durable=True)
    server.fill({**data, "connections": 16})
    server.snapshot()  # Or one could start by itself in the run without.

    quiet: list[Figures] = []
    busy: list[Figures] = []
    for _ in range(bench.rounds):
        figures = server.run({**writes, "seconds": bench.seconds})
        quiet.append({**figures, "resident": server.resident_bytes() / MIB})
        server.forget_peak()
        with server.loading({**writes, "seconds": PATIENCE_SECONDS}) as load:
            load.await_connections()
            server.snapshot()
            busy.append({**load.interrupt(), "resident": server.peak_resident_bytes() / MIB})

    during, without = medians(busy), medians(quiet)
    for name, metric, unit, target in (
        ("peak RSS", "resident", "MiB", "≤ 1.05"),
        ("p99.9", "p99.9_us", "µs", "≤ 2"),
    ):
        work = f"{name} during a snapshot, 100k sets a second"
        bench.add(Row(work, unit, during[metric], "without", without[metric], target))


def resize(bench: Bench) -> None:
    """The canned server, under the same load, shows the stalls that are the machine's own."""
    load: Options = {"mix": "set", "keys": bench.scaled(20_000_000), "value_size": 20, "depth": 32}
    servers = [bench.kindling(), *bench.peers(Canned, options=load)]
    standings = bench.interleave(servers, lambda server, _: server.fill(load), rounds=1)
    ours, *limit = (figures["max_us"] / 1000 for figures in standings.values())
    note = f"canned: {limit[0]:.1f} ms" if limit else ""
    bench.add(Row("slowest request from empty to 20M items", "ms", ours, target="≤ 5", note=note))
