"""Runs fuzz targets from a build directory, and prints how many inputs each tried.

Each line of seeds/TARGET is a first input, with backslash escapes. words/ holds the dictionaries,
as words between spaces. What a target learns stays in fuzz/TARGET/corpus for the next run, beside
its log and any input that failed. `tests/fuzz-TARGET FILE` runs that input again.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
DICTIONARIES = {
    "protocol": ["protocol", "names"],
    "key": ["names"],
    "entity": ["json", "names"],
    "gql": ["gql", "json", "names"],
    "batch": ["json", "names"],
}
SIZES_MAX = {"key": 8192, "cursor": 128}


def unescape(text):
    return text.decode("unicode_escape").encode("latin-1")


def prepare(target, home):
    (home / "corpus").mkdir(parents=True, exist_ok=True)
    for number, line in enumerate((HERE / "seeds" / target).read_bytes().splitlines(), 1):
        (home / "corpus" / f"seed-{number}").write_bytes(unescape(line))
    with (home / "dictionary").open("w") as dictionary:
        for name in DICTIONARIES.get(target, ["names"]):
            for word in (HERE / "words" / name).read_bytes().split():
                print(
                    '"' + "".join(f"\\x{byte:02x}" for byte in unescape(word)) + '"',
                    file=dictionary,
                )


def fuzz(target, options):
    home = Path("fuzz") / target
    prepare(target, home)
    command = [
        f"tests/fuzz-{target}",
        f"-seed={options.seed}",
        f"-max_total_time={options.seconds}",
        f"-max_len={SIZES_MAX.get(target, 4096)}",
        f"-dict={home}/dictionary",
        f"-artifact_prefix={home}/",
        "-len_control=10",
        "-timeout=30",
        "-print_final_stats=1",
        home / "corpus",
    ]
    with (home / "log").open("w") as log:
        failed = subprocess.run(command, stdout=log, stderr=log, check=False).returncode != 0
    text = (home / "log").read_text(errors="replace")
    if failed:
        print(re.split(r"^#\d+\t.*\n", text, flags=re.MULTILINE)[-1], file=sys.stderr)
    counted = re.search(r"number_of_executed_units: (\d+)", text)
    executions = int(counted[1]) if counted else 0
    print(f"{target:10}{executions:12,} executions  {'FAILED' if failed else 'ok'}", flush=True)
    return not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("targets", nargs="+")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda target: fuzz(target, options), options.targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
