"""kindling and its peers as child processes, each with one thread for requests, on one CPU."""

import json
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from io import BufferedRWPair
from pathlib import Path
from typing import Any, Self

from . import load
from .load import Figures, Load, Options
from .machine import HOST, Failure, Machine, installed, output_of, pinned

MIB = 1 << 20
PATIENCE_SECONDS = 300
CONNECTIONS_MAX = 6000
ITEM_SIZE_MAX = "2m"  # memcached counts the key and its header against it.


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


class Server(ABC):
    """Runs inside a `with` block, and leaves neither a process nor files."""

    name: str
    protocol = "classic"

    def __init__(
        self,
        machine: Machine,
        *flags: object,
        durable: bool = False,
        memory_mib: int = 16384,
        tls: bool = False,
    ) -> None:
        if durable:
            machine.require_disk()
        self.machine = machine
        self.flags = flags
        self.durable = durable
        self.memory_mib = memory_mib
        self.tls = tls

    @abstractmethod
    def command(self) -> list[object]: ...

    def version(self) -> str:
        banner = output_of(self.command()[0], "--version")
        found = re.search(r"\d+\.\d+\.\d+", banner)
        return f"{self.name} {found[0] if found else banner}"

    def __enter__(self) -> Self:
        self.home = Path(tempfile.mkdtemp(prefix=self.name, dir=self.machine.scratch))
        self.port = free_port()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def start(self) -> None:
        """Returns once it serves its data."""
        command = pinned(self.machine.server_cpus, *self.command(), *self.flags)
        with (self.home / "output").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not self.is_ready():
                self.check_alive()
                if time.monotonic() > deadline:
                    raise Failure(f"{self.name} did not start in time")
                time.sleep(0.002)
        except BaseException:
            self.__exit__()
            raise

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            last_words = (self.home / "output").read_text(errors="replace")[-300:].strip()
            raise Failure(f"{self.name} ended with {self.process.returncode}: {last_words}")

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def restart_seconds(self) -> float:
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)
        began = time.monotonic()
        self.start()
        return time.monotonic() - began

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def snapshot(self) -> None:
        raise Failure(f"{self.name} takes no snapshots")

    def resident_bytes(self, field: str = "VmRSS") -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024

    def forget_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def peak_resident_bytes(self) -> int:
        return self.resident_bytes("VmHWM")

    @contextmanager
    def connection(self) -> Iterator[BufferedRWPair]:
        with (
            socket.create_connection((HOST, self.port), PATIENCE_SECONDS) as connected,
            connected.makefile("rwb") as stream,
        ):
            yield stream

    @contextmanager
    def asked(self, line: str) -> Iterator[tuple[str, BufferedRWPair]]:
        """Sends one line; gives the reply's first line, and the stream for any more of it."""
        with self.connection() as stream:
            stream.write(line.encode() + b"\r\n")
            stream.flush()
            yield stream.readline().decode().strip(), stream

    def expect(self, line: str, wanted: str) -> None:
        with self.asked(line) as (reply, _):
            if reply != wanted:
                raise Failure(f"{self.name} answered {line} with '{reply}'")

    def loading(self, options: Options) -> AbstractContextManager[Load]:
        address: Options = {"port": self.port, "pid": self.process.pid, "protocol": self.protocol}
        return load.started(self.machine, {**address, "tls": self.tls, **options})

    def run(self, options: Options, may_miss: bool = False) -> Figures:
        try:
            with self.loading(options) as running:
                figures = running.finish()
        except Failure as failure:
            self.check_alive()
            raise Failure(f"{self.name}: {failure}") from None
        if not may_miss and (figures["misses"] or figures["refusals"]):
            raise Failure(f"{self.name} missed or refused keys under {options['mix']}")
        return figures

    def fill(self, options: Options) -> Figures:
        """Stores each key once."""
        pace: Options = {
            "connections": 4,
            "depth": 256,
            "sequential": True,
            "count": options["keys"],
        }
        return self.run({"mix": "set", **pace, **options})


class Kindling(Server):
    name = "kindling"

    def command(self) -> list[object]:
        return [
            self.machine.build / "kindling",
            *memcached_flags(self),
            *("--dir", "data", "--durability", "sync" if self.durable else "off"),
        ]

    def version(self) -> str:
        return output_of(self.command()[0], "-V")

    def snapshot(self) -> None:
        self.expect("snapshot", "OK")

    def gql(self, statement: str, namespace: str = "") -> Any:
        with self.asked(f"gql {namespace}/ {statement}") as (reply, stream):
            if not reply.startswith("RESULT "):
                raise Failure(f"{statement}: {reply}")
            return json.loads(stream.read(int(reply.split()[1])))["rows"]

    def stats(self) -> dict[str, str]:
        stats = {}
        with self.asked("stats") as (line, stream):
            while line.startswith("STAT "):
                _, name, value = line.split(" ", 2)
                stats[name] = value
                line = stream.readline().decode().strip()
        return stats

    def disk_bytes(self) -> int:
        # du complains of a file that is removed as it looks, but still gives the total.
        usage = subprocess.run(["du", "-sk", self.home / "data"], capture_output=True)
        return int(usage.stdout.split()[0]) * 1024


class Memcached(Server):
    name = "memcached"

    def command(self) -> list[object]:
        # It refuses to run as root unless told whom to be, and ignores -u otherwise.
        return [installed("memcached"), *memcached_flags(self), "-u", "root"]


def memcached_flags(server: Server) -> list[object]:
    flags: list[object] = ["-l", HOST, "-p", server.port, "-t", 1, "-m", server.memory_mib]
    flags += ["-c", CONNECTIONS_MAX, "-I", ITEM_SIZE_MAX]
    if server.tls:
        chain, key = server.machine.certificate
        flags += ["-Z", "-o", f"ssl_chain_cert={chain},ssl_key={key}"]
    return flags


class Valkey(Server):
    protocol = "resp"

    def __init__(self, machine: Machine, durable: bool = False) -> None:
        super().__init__(machine, durable=durable)
        self.name = "Valkey" if "valkey" in Path(machine.valkey).name else "Redis"

    def command(self) -> list[object]:
        return [
            *(self.machine.valkey, "--bind", HOST, "--port", self.port, "--save", ""),
            *("--appendonly", "yes" if self.durable else "no", "--appendfsync", "always"),
            # A rewrite is a child process, which would run on through the others' rounds.
            *("--auto-aof-rewrite-percentage", 0),
        ]

    def is_ready(self) -> bool:
        if not super().is_ready():
            return False
        with self.asked("PING") as (reply, _):
            return reply == "+PONG"

    def snapshot(self) -> None:
        self.expect("SAVE", "+OK")


class Tarantool(Server):
    name = "Tarantool"
    protocol = "tarantool"

    def command(self) -> list[object]:
        script = Path(__file__).resolve().with_name("tarantool.lua")
        return [installed("tarantool"), script, f"{HOST}:{self.port}", self.memory_mib * MIB]

    def snapshot(self) -> None:
        self.run({"mix": "snapshot", "connections": 1, "count": 1})


class Canned(Server):
    """Answers the one kind of request that `options` describe."""

    name = "canned"

    def __init__(self, machine: Machine, options: Options) -> None:
        super().__init__(machine, *load.flags({**options, "seconds": PATIENCE_SECONDS}))

    def command(self) -> list[object]:
        return [self.machine.generator, "serve", "--port", self.port]

    def run(self, options: Options, may_miss: bool = False) -> Figures:
        return super().run({**options, "any_value": True}, may_miss)
