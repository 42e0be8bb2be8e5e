"""What a scenario works with: servers, interleaved rounds, and rows to report."""

import itertools
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .load import Figures, Options
from .machine import Failure, Machine
from .results import Row, text_line
from .servers import Canned, Kindling, Server

S = TypeVar("S", bound=Server)
Standings = dict[Server, Figures]

DEEP: Options = {"connections": 64, "depth": 32}
SHALLOW: Options = {"connections": 64, "depth": 1}
LONE: Options = {"connections": 1, "depth": 1}

# Each figure that rows show: its unit, and how to pick the best of several.
METRICS: dict[str, tuple[str, Callable[..., Server]]] = {
    "per_second": ("/s", max),
    "p50_us": ("µs", min),
    "p99_us": ("µs", min),
    "p99.9_us": ("µs", min),
    "seconds": ("s", min),
    "bytes": ("B", min),
    "avoidable_misses": ("", min),
}


def medians(samples: Sequence[Figures]) -> Figures:
    names = [name for name in samples[0] if all(name in sample for sample in samples)]
    return {name: statistics.median(sample[name] for sample in samples) for name in names}


def is_load_bound(figures: Figures) -> bool:
    return figures.get("own_cpu_share", 0) > 0.95


@dataclass
class Bench:
    machine: Machine
    scale: float
    seconds: float
    rounds: int
    alone: bool
    only: str
    versions: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    running: list[Server] = field(default_factory=list)
    cleanup: ExitStack = field(default_factory=ExitStack)
    # Never reused, or an update would write what is already there.
    seeds: Iterator[int] = field(default_factory=lambda: itertools.count(2))

    def scaled(self, count: int, least: int = 2000) -> int:
        return max(round(count * self.scale), min(count, least))

    def wants(self, work: str) -> bool:
        return re.search(self.only, work) is not None

    def start(self, server: S) -> S:
        """It runs until the end of the innermost `scope`."""
        self.cleanup.enter_context(server)
        self.running.append(server)
        self.cleanup.callback(self.running.remove, server)
        if server.name not in self.versions and not isinstance(server, Canned):
            self.versions[server.name] = server.version()
        return server

    def kindling(self, *flags: object, **settings: Any) -> Kindling:
        return self.start(Kindling(self.machine, *flags, **settings))

    def peers(self, *kinds: Callable[..., Server], **settings: Any) -> list[Server]:
        return [] if self.alone else [self.start(kind(self.machine, **settings)) for kind in kinds]

    @contextmanager
    def scope(self, work: str) -> Iterator[None]:
        """Stops the servers started inside it, and turns a failure into a row."""
        outer, self.cleanup = self.cleanup, ExitStack()
        try:
            with self.cleanup:
                yield
        except (Failure, OSError, subprocess.TimeoutExpired) as failure:
            self.add(Row(work, failure=str(failure)))
        finally:
            self.cleanup = outer

    @contextmanager
    def only_running(self, server: Server) -> Iterator[None]:
        """Pauses the other servers, so that each one's background work falls in its own time."""
        others = [other for other in self.running if other is not server]
        for other in others:
            other.pause()
        try:
            yield
        finally:
            for other in others:
                other.resume()

    def interleave(
        self, servers: Sequence[Server], measure: Callable[[Server, int], Figures], rounds: int = 0
    ) -> Standings:
        """Gives each server a turn in each round, and takes medians. `measure` gets the round."""
        samples: dict[Server, list[Figures]] = {server: [] for server in servers}
        for index in range(rounds or self.rounds):
            for server in servers[::-1] if index % 2 else servers:
                with self.only_running(server):
                    samples[server].append(measure(server, index))
        return {server: medians(found) for server, found in samples.items()}

    def race(
        self, entries: Mapping[Server, Options], brevity: float = 1, may_miss: bool = False
    ) -> Standings:
        seeds = [next(self.seeds) for _ in range(self.rounds)]

        def measure(server: Server, index: int) -> Figures:
            timing: Options = {"seconds": self.seconds * brevity, "seed": seeds[index]}
            return server.run({**timing, **entries[server]}, may_miss)

        return self.interleave(list(entries), measure)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        print(text_line(row.cells()), flush=True)

    def compare(
        self,
        work: str,
        standings: Standings,
        rivals: Sequence[Server],
        target: str,
        metric: str = "per_second",
    ) -> None:
        """Adds a row for the first server of `standings` against the best of `rivals`."""
        unit, best = METRICS[metric]
        ours = next(iter(standings.values()))
        row = Row(work, unit, ours[metric])
        judged = [ours]
        if rivals:
            rival = best(rivals, key=lambda server: standings[server][metric])
            row.rival, row.theirs, row.target = rival.name, standings[rival][metric], target
            judged.append(standings[rival])
        if metric == "per_second" and any(map(is_load_bound, judged)):
            row.note = "load-bound"
        self.add(row)

    def contest(
        self,
        work: str,
        servers: Sequence[Server],
        options: Options,
        target: str,
        brevity: float = 1,
        may_miss: bool = False,
    ) -> None:
        """The usual row: one load on every server, and the first against the best of the rest."""
        if self.wants(work):
            with self.scope(work):
                standings = self.race(dict.fromkeys(servers, options), brevity, may_miss)
                self.compare(work, standings, servers[1:], target)
