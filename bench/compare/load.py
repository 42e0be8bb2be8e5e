"""Runs kindling-bench."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from .machine import Failure, Machine, pinned

Options = dict[str, object]
Figures = dict[str, float]


def flags(options: Options) -> list[str]:
    """{"value_size": 9, "tls": True} becomes --value-size=9 --tls."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not False
    ]


class Load:
    """A running generator."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(
            [*command, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def await_connections(self) -> None:
        assert self.process.stderr
        line = self.process.stderr.readline()
        if "connected" not in line:
            raise Failure(line.strip())

    def finish(self) -> Figures:
        output, errors = self.process.communicate()
        if self.process.returncode:
            last_line = errors.strip().rpartition("\n")[2]
            raise Failure(last_line or f"kindling-bench ended with {self.process.returncode}")
        figures: Figures = json.loads(output)
        return figures

    def interrupt(self) -> Figures:
        self.process.send_signal(signal.SIGINT)
        return self.finish()


@contextmanager
def started(machine: Machine, options: Options, *words: str) -> Iterator[Load]:
    cpus = machine.cpus if "micro" in words else machine.load_cpus
    load = Load(pinned(cpus, machine.generator, *words, *flags(options)))
    with load.process:
        try:
            yield load
        finally:
            load.process.kill()
