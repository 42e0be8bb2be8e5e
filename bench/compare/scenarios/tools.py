"""kindling-cli on a million rows. An import races the load generator's inserts of such rows."""

import csv
import json
import random
import string
import subprocess
import tempfile
import time
from pathlib import Path

from ..bench import DEEP, Bench, medians
from ..load import Figures
from ..machine import HOST, Failure, pinned
from ..results import Row
from ..servers import PATIENCE_SECONDS, Kindling, Server

Person = dict[str, object]

LETTERS = string.ascii_lowercase[:16]
OUTPUTS = {
    "export": ["export"],
    "export as CSV": ["export", "--format", "csv"],
    "backup": ["backup", "-"],
    "SELECT * as JSON": ["--format", "json", "SELECT * FROM Person"],
    "SELECT * as a table": ["--format", "table", "SELECT * FROM Person"],
}


def person(rng: random.Random) -> Person:
    """As the load generator makes them."""

    def letters(count: int) -> str:
        return "".join(rng.choices(LETTERS, k=count))

    return {
        "name": letters(12),
        "city": f"city-{letters(2)}",
        "team": f"team-{letters(1)}",
        "age": rng.randint(18, 90),
        "level": rng.randint(1, 10),
        "score": rng.randint(1, 1_000_000_000),
    }


def write_files(sheet: Path, lines: Path, count: int) -> None:
    rng = random.Random(1)
    with sheet.open("w", newline="") as sheet_file, lines.open("w") as lines_file:
        writer = csv.writer(sheet_file)
        writer.writerow(person(rng))
        for _ in range(count):
            row = person(rng)
            writer.writerow(row.values())
            print(json.dumps(row, separators=(",", ":")), file=lines_file)


def rate(server: Server, count: int, *words: object) -> Figures:
    """Rows a second, from the start of the program to its end."""
    program = server.machine.build / "kindling-cli"
    command = pinned(server.machine.load_cpus, program, "-h", HOST, "-p", server.port, *words)
    began = time.monotonic()
    done = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, timeout=PATIENCE_SECONDS
    )
    if done.returncode:
        raise Failure(done.stderr.decode(errors="replace"))
    return {"per_second": count / (time.monotonic() - began)}


def race_import(bench: Bench, work: str, file: Path, count: int, durable: bool) -> None:
    importer, inserter = (Kindling(bench.machine, durable=durable) for _ in range(2))
    inserter.name = "inserts"

    def measure(server: Server, _: int) -> Figures:
        with server:  # An empty one for each round.
            if server is inserter:
                return server.fill({**DEEP, "keys": count, "mix": "insert"})
            return rate(server, count, "import", file, "--kind", "Person")

    bench.compare(work, bench.interleave([importer, inserter], measure), [inserter], "≥ 0.7")


def imports(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    with tempfile.TemporaryDirectory(dir=bench.machine.scratch) as folder:
        sheet, lines = Path(folder, "people.csv"), Path(folder, "people.jsonl")
        write_files(sheet, lines, count)
        for name, file, durable in (
            ("CSV, off", sheet, False),
            ("CSV, sync", sheet, True),
            ("JSON Lines, sync", lines, True),
        ):
            if bench.wants(work := f"import of 1M rows of {name}"):
                with bench.scope(work):
                    race_import(bench, work, file, count, durable)


def outputs(bench: Bench) -> None:
    count = bench.scaled(1_000_000)
    server = bench.kindling()
    server.fill({"keys": count, "mix": "insert"})
    for name, words in OUTPUTS.items():
        if bench.wants(work := f"rows of 1M entities: {name}"):
            with bench.scope(work):
                rates = [rate(server, count, *words) for _ in range(bench.rounds)]
                bench.add(Row(work, "/s", medians(rates)["per_second"]))
