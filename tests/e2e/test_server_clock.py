"""The system's clock is moved under the server."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import Server, wait_until

DAY = 86400


class MovedServer(Server):
    def __init__(self, home):
        super().__init__(home)
        self.library = home / "moved_clock.so"
        source = Path(__file__).with_name("moved_clock.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", self.library, source], check=True)
        self.offset_path = home / "offset"
        self.offset_path.touch()

    def move_clock(self, seconds):
        os.truncate(self.offset_path, seconds)

    def start(self):
        environment = os.environ | {
            "LD_PRELOAD": str(self.library),
            "CLOCK_OFFSET_FILE": str(self.offset_path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        return super().start(env=environment)


@pytest.fixture
def server(tmp_path):
    moved = MovedServer(tmp_path).start()
    yield moved
    moved.stop()


def test_a_clock_set_back_revives_nothing_and_stops_no_expiry(server):
    with server.connect() as client:
        assert client.store("hour", "x", exptime=3600) == "STORED"
        server.move_clock(DAY)
        wait_until(lambda: client.get("hour") is None, "the clock to be followed")

        server.move_clock(0)
        assert client.store("second", "x", exptime=1) == "STORED"
        wait_until(lambda: client.get("second") is None, "expiry to go on")
        assert client.get("hour") is None
        assert int(client.stats()["time"]) > time.time() + DAY / 2

        soon = int(time.time()) + 600
        assert client.store("item", "x", exptime=soon) == "STORED"
        batch = {"write": [{"set": "/K:1", "value": {}, "ttl": soon}]}
        assert client.store("@@/!", batch) == "STORED"
        for key in ("item", "@@/K:1"):
            assert 500 < int(client.call(f"mg {key} t").removeprefix("HD t")) <= 601

    server.kill()
    with server.start().connect() as client:
        assert client.get("hour") is None
        assert client.store("minute", "x", exptime=600) == "STORED"
        assert client.get("minute") == b"x"
    assert "behind the data" in server.log()
