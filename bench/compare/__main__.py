"""Runs kindling beside its peers and prints one table of ratios."""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from .bench import Bench
from .machine import Failure, Machine
from .publish import publish
from .results import HEADINGS, Results, Row, text_line
from .scenarios import SCENARIOS

PAGE = Path(__file__).resolve().parents[2] / "docs" / "performance.md"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"scenarios, or the start of their names: {', '.join(SCENARIOS)}")
    add("--build", type=Path, required=True, help="the build directory")
    add("--dir", type=Path, help="a directory on the disk to measure (in the build directory)")
    add("--only", default="", metavar="REGEX", help="skip timed rows whose names do not match")
    add("--scale", type=float, default=1, help="multiplies the size of every data set (1)")
    add("--seconds", type=float, default=0.7, help="the length of one run (0.7)")
    add("--rounds", type=int, default=3, help="runs to take the median of (3)")
    add("--alone", action="store_true", help="start no peers, as when profiling")
    add("--results", type=Path, help="the JSON file to merge into (in the build directory)")
    add("--publish", action="store_true", help="then rewrite the manual's table and chart")
    add("--page", type=Path, default=PAGE, help="the page to rewrite (docs/performance.md)")
    add("--no-run", action="store_true", help="measure nothing; use the saved results")
    arguments = parser.parse_args()
    for name in arguments.names:
        if not any(scenario.startswith(name) for scenario in SCENARIOS):
            parser.error(f"no scenario '{name}'; there are {', '.join(SCENARIOS)}")
    if min(arguments.scale, arguments.seconds, arguments.rounds) <= 0:
        parser.error("--scale, --seconds and --rounds must be above zero")
    return arguments


def run_scenarios(
    arguments: argparse.Namespace, machine: Machine, results: Results, path: Path
) -> list[Row]:
    """Saves after each scenario, so that an interrupted run keeps what it has."""
    settings = (arguments.scale, arguments.seconds, arguments.rounds, arguments.alone)
    bench = Bench(machine, *settings, arguments.only, versions={})
    results.machine = machine.describe()
    if arguments.scale != 1:
        results.machine += f", with {arguments.scale:g} times the data that the rows name"
    print(text_line(HEADINGS))
    for name, scenario in SCENARIOS.items():
        if not name.startswith(tuple(arguments.names) or ""):
            continue
        print(f"\n{name}", flush=True)
        first = len(bench.rows)
        with bench.scope(f"the rest of {name}"):
            scenario(bench)
        results.merge(name, bench.rows[first:], whole=not arguments.only)
        results.scenarios = {n: results.scenarios[n] for n in SCENARIOS if n in results.scenarios}
        results.versions |= bench.versions
        results.write(path)
    return bench.rows


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that servers are stopped.
    home = arguments.build / "bench"
    home.mkdir(exist_ok=True)
    # A trial is kept apart, so that it cannot be published by mistake.
    trial = arguments.alone or arguments.scale != 1
    path = arguments.results or home / ("trial.json" if trial else "results.json")
    results = Results.read(path)

    began = time.monotonic()
    if arguments.no_run:
        rows = [row for rows in results.scenarios.values() for row in rows]
        print(*map(text_line, [HEADINGS, *map(Row.cells, rows)]), sep="\n")
    else:
        with tempfile.TemporaryDirectory(prefix="data-", dir=arguments.dir or home) as scratch:
            machine = Machine.claim(arguments.build, Path(scratch))
            rows = run_scenarios(arguments, machine, results, path)
    verdicts = Counter(row.verdict for row in rows)
    print(f"\n{results.caption()}")
    print(
        f"{verdicts['met']} met, {verdicts['missed']} missed, {verdicts['FAILED']} failed,"
        f" in {time.monotonic() - began:.0f} s. Saved in {path}."
    )
    if arguments.publish:
        publish(results, arguments.page)
    return 1 if verdicts["FAILED"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        sys.exit(f"make bench: {failure}")
