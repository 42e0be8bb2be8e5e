"""Where things run: the build's programs, one CPU for servers and one for the load."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

HOST = "127.0.0.1"


class Failure(Exception):
    """A measurement that could not be made."""


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def pinned(cpus: list[int], *command: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cpus)), *map(str, command)]


def installed(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise Failure(f"{name} is not installed")


@dataclass
class Machine:
    build: Path
    scratch: Path
    cpus: list[int]

    @classmethod
    def claim(cls, build: Path, scratch: Path) -> "Machine":
        """Also moves this process out of the servers' way."""
        machine = cls(build.resolve(), scratch.resolve(), sorted(os.sched_getaffinity(0)))
        os.sched_setaffinity(0, machine.load_cpus)
        return machine

    @property
    def server_cpus(self) -> list[int]:
        return self.cpus[:1]

    @property
    def load_cpus(self) -> list[int]:
        return self.cpus[1:2] or self.cpus

    @property
    def generator(self) -> Path:
        return self.build / "kindling-bench"

    @cached_property
    def file_system(self) -> str:
        return output_of("findmnt", "-n", "-f", "-o", "FSTYPE", "-T", self.scratch)

    def require_disk(self) -> None:
        if self.file_system in ("tmpfs", "ramfs"):
            raise Failure(f"{self.scratch} is in memory, where a sync is free; pass --dir")

    @cached_property
    def valkey(self) -> str:
        """conda-forge's Valkey where it can be had, else the distribution's server."""
        prefix = self.build / "bench" / "valkey"
        program = prefix / "bin" / "valkey-server"
        if not program.exists() and shutil.which("micromamba"):
            create = ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "valkey-server"]
            try:
                output_of("micromamba", *create)
            except Failure as failure:
                print(f"{failure}\nUsing the installed server instead.")
        if program.exists():
            return str(program)
        return shutil.which("valkey-server") or installed("redis-server")

    @cached_property
    def certificate(self) -> tuple[Path, Path]:
        """A self-signed certificate and its key."""
        chain, key = self.scratch / "certificate.pem", self.scratch / "key.pem"
        request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
        output_of("openssl", *request.split(), "-out", chain, "-keyout", key)
        return chain, key

    def describe(self) -> str:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        models = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
        system = os.uname()
        model = models[0] if models else system.machine
        kernel = system.release.split("-")[0]
        return f"{len(self.cpus)} CPUs of {model}, Linux {kernel}, {self.file_system}"
