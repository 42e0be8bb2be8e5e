"""Starts the real server on loopback and talks to it in raw bytes."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KINDLING_BUILD", ROOT / "build"))
SEED = int(os.environ.get("KINDLING_SEED", "1"))
SANITIZED = bool(os.environ.get("KINDLING_SANITIZER"))
TIMEOUT = 60


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, timeout=TIMEOUT):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def as_bytes(data):
    return data if isinstance(data, bytes) else data.encode()


class Refused(Exception):
    """An error line in place of a result."""


class Client:
    """One connection. Lines are returned as text without their CRLF, values as bytes."""

    def __init__(self, connected):
        self.socket = connected
        self.reader = connected.makefile("rb")

    @classmethod
    def to_port(cls, port):
        connected = socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return cls(connected)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.reader.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(as_bytes(data))

    def line(self):
        line = self.reader.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError(f"closed after {line!r}")
        return line[:-2].decode(errors="surrogateescape")

    def block(self, size):
        block = self.reader.read(size + 2)
        if len(block) < size + 2:
            raise ConnectionError("closed inside a value")
        assert block.endswith(b"\r\n")
        return block[:-2]

    def call(self, line):
        self.send(as_bytes(line) + b"\r\n")
        return self.line()

    def store(self, key, value, command="set", flags=0, exptime=0, tail=""):
        """A dict is sent as JSON."""
        value = as_bytes(json.dumps(value) if isinstance(value, dict) else value)
        head = f"{command} {key} {flags} {exptime} {len(value)} {tail}".rstrip()
        return self.call(head.encode() + b"\r\n" + value)

    def gets(self, key):
        """(value, flags, cas), or None on a miss."""
        line = self.call(f"gets {key}")
        if line == "END":
            return None
        if not line.startswith("VALUE "):
            raise Refused(line)
        flags, size, cas = map(int, line.split()[2:])
        value = self.block(size)
        assert self.line() == "END"
        return value, flags, cas

    def get(self, key):
        found = self.gets(key)
        return found and found[0]

    def gql(self, statement, namespace="", using=None):
        bindings = f" USING {json.dumps(using)}" if using else ""
        line = self.call(f"gql {namespace}/ {statement}{bindings}")
        if not line.startswith("RESULT "):
            raise Refused(line)
        return json.loads(self.block(int(line.split()[1])))

    def keys(self, statement, namespace="", using=None):
        return [row["key"] for row in self.gql(statement, namespace, using)["rows"]]

    def stats(self, group=""):
        self.send(f"stats {group}\r\n")
        return dict(line.split(" ", 2)[1:] for line in iter(self.line, "END"))


class Server:
    """A kindling process with its own port and data directory, which survive restarts."""

    def __init__(self, home, *flags):
        home.mkdir(parents=True, exist_ok=True)
        self.directory = home / "data"
        self.log_path = home / "log"
        self.port = free_port()
        self.flags = flags
        self.process = None

    def command(self, *flags):
        """Later flags override earlier ones."""
        usual = ["-p", self.port, "--dir", self.directory, "-t", 2, "-m", 256]
        return [str(word) for word in (BUILD / "kindling", *usual, *self.flags, *flags)]

    def start(self, *flags, **popen_options):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(*flags), stdout=log, stderr=log, **popen_options
            )
        wait_until(lambda: self.process.poll() is not None or accepts(self.port), "the port")
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        """A sanitizer's finding shows as an unclean exit."""
        process, self.process = self.process, None
        process.send_signal(signal.SIGTERM)
        try:
            assert process.wait(TIMEOUT) == 0, self.log()
        finally:
            process.kill()

    def kill(self):
        process, self.process = self.process, None
        process.kill()
        assert process.wait() == -signal.SIGKILL, self.log()

    def crash_and_restart(self, *flags):
        self.kill()
        return self.start(*flags)

    def connect(self):
        return Client.to_port(self.port)

    def log(self):
        return self.log_path.read_text(errors="replace")
