"""The programs in docs/examples, each against a fresh server."""

import os
import subprocess
import sys

import pytest
from harness import ROOT, TIMEOUT

LANGUAGES = {
    "python": ([sys.executable, "-B"], "py"),
    "php": (["php"], "php"),
    "node": (["node"], "js"),
}
OUTPUTS = {
    "catalogue": ["page: Mug, Lamp", "page: Kettle"],
    "counters": ["views:about%20us 1", "views:home 2", "allowed", "allowed", "refused"],
    "transfer": ["paid", "not enough money", "/Account:ada 30", "/Account:bob 70"],
    "tenants": ["acme: /User:1", "globex-eu: nobody", "no_namespace"],
}
LASTING = {
    "catalogue": "@@shop/Product:1",
    "counters": "@@site/#views:home",
    "transfer": "@@bank/Account:ada",
    "tenants": "@@globex-eu/User:1",
}


def check_output(port, language, example):
    if language == "node" and not (ROOT / "node_modules/memcache-client").is_dir():
        pytest.skip("needs `npm install`")
    interpreter, extension = LANGUAGES[language]
    done = subprocess.run(
        [*interpreter, ROOT / f"docs/examples/{language}/{example}.{extension}"],
        env=os.environ | {"KINDLING_PORT": str(port)},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    lines = done.stdout.splitlines()
    if example == "tenants":
        lines[-1] = lines[-1].partition(":")[0]  # The error's code, without its message.
    assert lines == OUTPUTS[example]


@pytest.mark.parametrize("example", OUTPUTS)
@pytest.mark.parametrize("language", LANGUAGES)
def test_example(server, client, language, example):
    check_output(server.port, language, example)
    assert client.call(f"mg {LASTING[example]} t") == "HD t-1"
    if example == "counters":
        assert 0 < int(client.call("mg @@site/#rate:ada t").removeprefix("HD t")) <= 60
