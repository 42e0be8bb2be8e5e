"""Sends the same generated requests to kindling and to memcached, and compares the replies.

What is left out or evened out here is listed, with reasons, in docs/protocol.md.
"""

import base64
import os
import random
import re
import subprocess
import time

import pytest
from harness import SEED, Client, accepts, free_port, wait_until

ROUNDS = 400
TEXT_KEYS = ["a", "b", "user:13", "\x10\t\xe9", "k" * 250]
NUMBER_KEYS = ["n1", "n2"]  # memcached pads a number that shrinks, so their sizes are not compared.
BINARY_KEY = base64.b64encode(b"a b\r\n\0").decode()


@pytest.fixture
def memcached():
    port = free_port()
    user = ["-u", "nobody"] if os.geteuid() == 0 else []
    with subprocess.Popen(["memcached", "-l", "127.0.0.1", "-p", str(port), *user]) as process:
        try:
            wait_until(lambda: accepts(port), "memcached")
            with Client.to_port(port) as connected:
                yield connected
        finally:
            process.kill()


class Requests:
    """Makes requests as text. <cas key age> stands for a CAS value that the key has had."""

    def __init__(self, rng):
        self.rng = rng
        self.pick = rng.choice

    def maybe(self, text, chance=0.2):
        return text if self.rng.random() < chance else ""

    def key(self):
        return self.pick(TEXT_KEYS + NUMBER_KEYS)

    def value(self, key):
        if key in NUMBER_KEYS:
            return self.pick(["0", "9", "10", "99", "007", "+5", " 5", "1.5", "-1", "5x", "4" * 12])
        size = self.pick([0, 1, 5, 40, 40, 3000])
        return ("x" + "".join(self.rng.choices("ab \r\n\0\xff", k=size)))[:size]

    def ttl(self):
        """Thousands of seconds, so that the time that the test takes can be rounded away."""
        return self.pick([0, 0, 1000, 5000, 2592000])

    def exptime(self):
        return self.pick([self.ttl(), self.ttl(), -1, 2592001, int(time.time()) + 9000])

    def cas(self, key):
        return self.pick([f"<cas {key} 0>", f"<cas {key} 0>", f"<cas {key} 1>", "0"])

    def line(self, *words):
        gap = self.pick([" "] * 9 + ["  "])
        return gap.join(str(w) for w in words if w != "") + self.pick(
            ["\r\n"] * 8 + [" \r\n", "\n"]
        )

    def flags(self, *choices):
        return self.rng.sample(choices, self.rng.randint(0, min(len(choices), 6)))

    def get(self):
        command = self.pick(["get", "gets", f"gat {self.exptime()}", f"gats {self.ttl()}"])
        count = self.pick([1, 1, 2, 40 if command.startswith("get") else 7])
        return self.line(command, *(self.key() for _ in range(count)))

    def store(self):
        key = self.key()
        joins = ["append", "prepend"] if key in TEXT_KEYS else []
        command = self.pick(["set", "set", "add", "replace", "cas", *joins])
        value, cas = self.value(key), self.cas(key) if command == "cas" else ""
        words = (self.pick([0, 7, 2**32 - 1]), self.exptime(), len(value), cas)
        return self.line(command, key, *words, self.maybe("noreply")) + value + "\r\n"

    def change(self):
        words = self.pick(
            [
                ("incr", self.key(), self.pick([0, 1, 91, 10**12])),
                ("decr", self.key(), self.pick([0, 1, 91, 2**64 - 1])),
                ("touch", self.key(), self.exptime()),
                ("delete", self.key(), self.maybe("0")),
            ]
        )
        return self.line(*words, self.maybe("noreply"))

    def meta_key(self):
        """The key, and the flags that all commands take."""
        common = self.flags("k", "q", "O" + "9" * self.pick([1, 31]), "Lx", "Py")
        return (BINARY_KEY, ["b", *common]) if self.maybe("b") else (self.pick(TEXT_KEYS), common)

    def meta_line(self, head, flags):
        self.rng.shuffle(flags)
        return self.line(*head, *flags)

    def mg(self):
        key, flags = self.meta_key()
        flags += self.flags("v", "f", "s", "c", "t", "h", "u", f"T{self.ttl()}", "N3000", "R2500")
        if key == BINARY_KEY and "k" in flags:  # memcached can forget that the key is binary.
            flags.remove("k")
        return self.meta_line(["mg", key], flags)

    def ms(self):
        key, flags = self.meta_key()
        mode = "M" + self.pick("SERAP")
        flags += self.flags("c", "F9", "I", f"T{self.exptime()}", f"C{self.cas(key)}", mode)
        value = self.value(key)
        return self.meta_line(["ms", key, len(value)], flags) + value + "\r\n"

    def md(self):
        key, flags = self.meta_key()
        flags += self.flags("I", f"T{self.ttl()}", f"C{self.cas(key)}")
        return self.meta_line(["md", key], flags)

    def ma(self):
        key = self.pick(NUMBER_KEYS)
        mode, creates_or_quiet = "M" + self.pick("I+D-"), self.pick(["N3000", "q"])
        flags = self.flags("v", "t", "c", "k", "Oo", "D7", "J40", f"C{self.cas(key)}", mode)
        return self.meta_line(["ma", key], [*flags, self.maybe(creates_or_quiet, 0.6)])

    def mistake(self):
        key, long_key = self.pick(TEXT_KEYS), "k" * 251
        return self.pick(
            [
                "bogus command\r\n",
                "GET a\r\n",
                "stats bogus\r\n",
                f"set {key} 0 0 2\r\nlonger\r\n",
                f"set {key} 0 0 2 noreply\r\nlonger\r\n",
                f"ms {key} 2\r\nlonger\r\n",
                f"incr {key} 1.5\r\n",
                f"decr {key} -1\r\n",
                f"incr {key} {2**64}\r\n",
                f"incr {key} x noreply\r\n",
                f"touch {key} soon\r\n",
                f"gat soon {key}\r\n",
                f"delete {long_key}\r\n",
                f"incr {long_key} 1\r\n",
                f"touch {long_key} 1\r\n",
                f"mg {long_key} v\r\n",
                f"mg {key} v v\r\n",
                f"mg {key} Y\r\n",
                f"mg {key} Tx\r\n",
                "mg a* b\r\n",
                f"ms {key} 2 Fx\r\nab\r\n",
                f"ms {key} 2 MX\r\nab\r\n",
                f"md {key} Cx\r\n",
                f"md {key} O{'9' * 32}\r\n",
                f"ma {key} MX\r\n",
                f"ma {key} Dx\r\n",
                f"ma {key}\r\n",
                "flush_all soon\r\n",
            ]
        )

    def too_large(self):
        key, size = self.pick(TEXT_KEYS), 1 << 20
        head = self.pick(["set {} 0 0 {}", "append {} 0 0 {}", "ms {} {} ME"]).format(key, size)
        return f"{head}\r\n{'x' * size}\r\n"

    def flush(self):
        return self.line("flush_all", self.maybe("0"), self.maybe("noreply"))

    def next(self):
        makers = {self.get: 30, self.store: 60, self.change: 40, self.mistake: 20, self.flush: 1}
        makers |= {self.mg: 50, self.ms: 40, self.md: 15, self.ma: 25, self.too_large: 0.3}
        return self.rng.choices(list(makers), list(makers.values()))[0]()


class Peer:
    """One server. Its CAS values are replaced by their order of first appearance."""

    def __init__(self, client):
        self.client = client
        self.cas_names = {"0": "0"}
        self.history = {}

    def known_cas(self, match):
        history = self.history.get(match[1], ["0"])
        return history[max(0, len(history) - 1 - int(match[2]))]

    def name_cas(self, match):
        return self.cas_names.setdefault(match[0], f"#{len(self.cas_names)}")

    def read_reply(self):
        line = self.client.reader.readline().decode("latin-1")
        assert line.endswith("\r\n"), f"closed after {line!r}"
        words = line[:-2].split(" ")
        value = None
        if words[0] in ("VALUE", "VA"):
            size = words.pop(3 if words[0] == "VALUE" else 1)
            value = self.client.block(int(size))
            value = value.rstrip(b" ") if re.fullmatch(rb"\d+ +", value) else value
        line = " ".join(words)
        line = re.sub(r"(?<= c)\d+\b", self.name_cas, line)
        if words[0] == "VALUE" and len(words) == 4:
            line = re.sub(r"\d+$", self.name_cas, line)
        return re.sub(r"(?<= t)\d+\b", lambda m: str(round(int(m[0]), -3)), line), value

    def exchange(self, requests, rng):
        """The replies to each request. All are sent before any is read."""
        stream = "".join(request + "mn\r\n" for request in requests)
        stream = re.sub(r"<cas ([^ ]+) (\d)>", self.known_cas, stream)
        data = stream.encode("latin-1")
        cuts = sorted(rng.choices(range(len(data)), k=rng.choice([0, 1, 4])))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            self.client.send(data[start:end])
            time.sleep(0.0002)
        return [list(iter(self.read_reply, ("MN", None))) for _ in requests]

    def learn_cas_values(self):
        """`me` leaves no trace on an item."""
        for key in TEXT_KEYS + NUMBER_KEYS:
            self.client.send(f"me {key}\r\n".encode("latin-1"))
            found = re.search(r" cas=(\d+)", self.client.line())
            if found and found[1] not in self.history.setdefault(key, []):
                self.history[key].append(found[1])


def last_on_key(requests):
    """The last few requests that name the key of the very last."""
    lines = [re.split(" +", request.split("\n")[0].strip("\r ")) for request in requests]
    keys = set(lines[-1]) & {*TEXT_KEYS, *NUMBER_KEYS, BINARY_KEY}
    related = [words for words in lines[:-1] if keys & set(words[1:3])][-8:] + lines[-1:]
    return "\n".join(" ".join(word[:16] for word in words[:14]) for words in related)


@pytest.mark.parametrize("stream", range(3))
def test_replies_match_memcached(start_server, memcached, stream):
    rng = random.Random(f"{SEED}/{stream}")
    maker = Requests(rng)
    kinds = set()
    with start_server("--durability", "off").connect() as client:
        ours, theirs = Peer(client), Peer(memcached)
        earlier = []
        for _ in range(ROUNDS):
            requests = [maker.next() for _ in range(rng.choice([1, 5, 40]))]
            replies = ours.exchange(requests, rng), theirs.exchange(requests, rng)
            for request, got, expected in zip(requests, *replies, strict=True):
                earlier.append(request)
                assert got == expected, last_on_key(earlier)
                kinds |= {line.split(" ")[0] for line, _ in expected}
            ours.learn_cas_values()
            theirs.learn_cas_values()
    assert kinds >= {"VALUE", "STORED", "EXISTS", "VA", "HD", "EN", "NS", "EX", "CLIENT_ERROR"}
