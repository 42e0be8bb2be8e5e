"""Transactions: moving one unit between two accounts, against Valkey's WATCH and MULTI."""

from ..bench import DEEP, SHALLOW, Bench
from ..load import Options
from ..machine import Failure
from ..results import Row
from ..servers import Kindling, Server, Valkey

OPENING_BALANCE = 500_000_000

# WATCH and begin hold state on a connection, so only batches can be pipelined.
WAYS: dict[str, Options] = {
    "gets and a batch": {**SHALLOW, "mix": "transfer"},
    "gets and a batch, 32 deep": {**DEEP, "mix": "transfer"},
    "begin and commit": {**SHALLOW, "mix": "transaction"},
}


def race_ways(bench: Bench, ours: Kindling, peers: list[Server], durability: str) -> None:
    count = bench.scaled(100_000)
    for server in (ours, *peers):
        server.fill({"mix": "open-account", "keys": count})
    for name, way in WAYS.items():
        if bench.wants(work := f"transfers by {name}, {durability}"):
            with bench.scope(work):
                entries: dict[Server, Options] = {ours: {**way, "keys": count}}
                entries |= dict.fromkeys(peers, {**SHALLOW, "mix": "transaction", "keys": count})
                bench.compare(work, bench.race(entries), peers, "≥ 2")
    total = ours.gql("SELECT SUM(balance) AS total FROM Account")[0]["value"]["total"]
    if total != count * OPENING_BALANCE:
        raise Failure(f"transfers changed the sum by {total - count * OPENING_BALANCE}")


def transfers(bench: Bench) -> None:
    for durability, synced in (("off", False), ("sync", True)):
        with bench.scope(f"transfers, {durability}"):
            ours = bench.kindling(durable=synced)
            race_ways(bench, ours, bench.peers(Valkey, durable=synced), durability)

    increments: Options = {
        **SHALLOW,
        "mix": "incr-transaction",
        "keys": 1,
        "seconds": bench.seconds,
    }
    figures = bench.kindling().run(increments)
    work = "conflicts among transactions on one counter"
    note = f"of {figures['operations'] + figures['conflicts']:.0f}"
    bench.add(Row(work, "", figures["conflicts"], target="≤ 0", note=note))
