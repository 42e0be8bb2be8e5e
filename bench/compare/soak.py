"""Keeps kindling at its memory limit under mixed load, with snapshots, and fails unless memory,
disk use and latency stay flat."""

import argparse
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from .load import Figures, Options
from .machine import Failure, Machine
from .servers import MIB, Kindling

SAMPLES = 60
SAMPLES_PER_SNAPSHOT = 3
VALUE_SIZES = (
    "20-400",
    "200-20000",
    "50-4000",
)  # They shift, which strands memory if anything can.

# What is watched: how a stretch of samples is summed up, and by what factor and slack it may grow.
# Disk use is a sawtooth, so its peaks are compared; latency is noisy, so its medians are.
WATCHED: dict[str, tuple[Callable[[Iterable[float]], float], float, float]] = {
    "rss_mib": (max, 1.05, 2),
    "disk_mib": (max, 1.25, 64),
    "p50_us": (statistics.median, 1.5, 100),
    "p99_us": (statistics.median, 2, 1000),
}


def complaints(samples: list[Figures], memory_mib: int) -> list[str]:
    """The first fifth is warm-up. The next two are compared with the last two."""
    fifth = len(samples) // 5
    early, late = samples[fifth : 3 * fifth], samples[3 * fifth :]
    found = []
    for name, (summarise, factor, slack) in WATCHED.items():
        before, after = (summarise(sample[name] for sample in part) for part in (early, late))
        if after > before * factor + slack:
            found.append(f"{name} grew from {before:.0f} to {after:.0f}")
    peak = max(sample["rss_mib"] for sample in samples)
    if peak > memory_mib * 1.1 + 32:
        found.append(f"rss_mib reached {peak:.0f} under -m {memory_mib}")
    if late[-1]["evictions"] <= late[0]["evictions"]:
        found.append("nothing was evicted, so the server was not at its limit")
    return found


def take_sample(server: Kindling, index: int, seconds: float) -> Figures:
    """Pipelined items churn the memory. Entities and counters, not pipelined, give the latency."""
    common: Options = {"seconds": seconds, "seed": index + 2, "connections": 16}
    items: Options = {
        "mix": "get-or-set=6,set=3,touch=1,delete=1",
        "depth": 16,
        "any_value": True,
        "keys": server.memory_mib * 40_000,
        "zipf": 0.8,
        "scans": 0.1,
        "value_size": VALUE_SIZES[index % len(VALUE_SIZES)],
    }
    data: Options = {
        "mix": "lookup=4,update=2,query=1,incr=2,transfer=1",
        "keys": entity_count(server),
    }
    server.forget_peak()
    with (
        server.loading({**common, **items}) as churn,
        server.loading({**common, **data}) as probe,
    ):
        if index % SAMPLES_PER_SNAPSHOT == 0:
            server.snapshot()
        disk = server.disk_bytes()
        while probe.process.poll() is None:
            time.sleep(min(seconds / 4, 0.25))
            disk = max(disk, server.disk_bytes())
        latency, throughput = probe.finish(), churn.finish()
    if latency["misses"]:
        raise Failure("an entity went missing")
    return {
        "rss_mib": server.peak_resident_bytes() / MIB,
        "disk_mib": disk / MIB,
        "p50_us": latency["p50_us"],
        "p99_us": latency["p99_us"],
        "items_a_second": throughput["per_second"],
        "evictions": int(server.stats()["evictions"]),
    }


def entity_count(server: Kindling) -> int:
    return server.memory_mib * 200


def soak(server: Kindling, seconds: float) -> list[Figures]:
    for mix in ("insert", "open-account", "set-counter"):
        server.fill({"mix": mix, "keys": entity_count(server)})
    samples = []
    for index in range(SAMPLES):
        samples.append(take_sample(server, index, seconds / SAMPLES))
        if index == 0:
            print(*(f"{name:>14}" for name in samples[0]))
        print(*(f"{value:14.0f}" for value in samples[-1].values()), flush=True)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, required=True, help="the build directory")
    add("--dir", type=Path, help="a directory on the disk to use (the build directory)")
    add("--seconds", type=float, default=1200, help="how long to run (1200)")
    add("--memory", type=int, default=256, help="the server's -m (256)")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the server is stopped.

    with tempfile.TemporaryDirectory(prefix="soak-", dir=arguments.dir or arguments.build) as home:
        machine = Machine.claim(arguments.build, Path(home))
        with Kindling(machine, "-t", 2, durable=True, memory_mib=arguments.memory) as server:
            samples = soak(server, arguments.seconds)
    if found := complaints(samples, arguments.memory):
        raise Failure("; ".join(found))
    print("Memory, disk use and latency stayed flat.")


if __name__ == "__main__":
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"make soak: {failure}")
