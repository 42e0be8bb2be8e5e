"""kindling's parts in one process, with no network. These may use two CPUs."""

from .. import load
from ..bench import Bench, medians
from ..load import Options
from ..results import Row

# The row's name and figure, then those of what it is set against, and the target.
ROWS = {
    "counter": [
        ("one hot counter, two threads", "counter_2_threads", "one", "counter_1_thread", "≥ 1.8"),
        (
            "one hot counter, two threads, against a shared atomic",
            *("counter_2_threads", "atomic", "atomic_2_threads", "≥ 5"),
        ),
    ],
    "scaling": [
        ("reads, two threads", "read_2_threads", "one", "read_1_thread", ""),
        ("entity lookups, two threads", "lookup_2_threads", "one", "lookup_1_thread", ""),
        ("writes, two threads", "write_2_threads", "one", "write_1_thread", ""),
        (
            "logged writes, two threads",
            "logged_write_2_threads",
            "one",
            "logged_write_1_thread",
            "",
        ),
    ],
    "table": [
        ("table insert", "table_insert", "", "", ""),
        ("table lookup, prefetched", "table_find_prefetched", "singly", "table_find", ""),
    ],
    "skiplist": [
        ("skiplist insert", "skiplist_insert", "", "", ""),
        ("skiplist seek and ten rows", "skiplist_read_ten", "", "", ""),
        ("skiplist seek by rank", "skiplist_seek_rank", "", "", ""),
    ],
    "log": [
        ("log append", "log_append", "", "", ""),
        ("log commit, one at a time", "log_lone_commit", "", "", ""),
    ],
}


def micro(bench: Bench) -> None:
    bench.machine.require_disk()
    options: Options = {
        "keys": bench.scaled(1_000_000),
        "seconds": bench.seconds / 2,
        "dir": bench.machine.scratch,
    }
    for name, rows in ROWS.items():
        if not any(bench.wants(row[0]) for row in rows):
            continue
        with bench.scope(name):
            samples = []
            for _ in range(bench.rounds):
                with load.started(bench.machine, options, "micro", name) as running:
                    samples.append(running.finish())
            figures = medians(samples)
            for work, ours, rival, theirs, target in rows:
                bench.add(Row(work, "/s", figures[ours], rival, figures.get(theirs), target))
