"""kindling-bench sends what it says and catches wrong replies; make bench and make soak judge
their figures rightly. Nothing here depends on speed."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from harness import BUILD, ROOT, TIMEOUT, accepts, free_port, wait_until

sys.path.insert(0, str(ROOT / "bench"))
from compare.results import Results, Row  # noqa: E402
from compare.soak import complaints  # noqa: E402

PROGRAM = BUILD / "kindling-bench"


def attempt(flags, *more):
    command = [PROGRAM, "--json", "--connections=3", *flags.split(), *more]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


def bench(port, flags, *more):
    done = attempt(f"--port={port} {flags}", *more)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fill(port, mix, keys, flags=""):
    return bench(port, f"--mix={mix} --keys={keys} --count={keys} --sequential --depth=8 {flags}")


@contextmanager
def listening(port, *command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            wait_until(lambda: accepts(port), "the port")
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("protocol", ["classic", "meta"])
def test_counts_agree_with_the_server(server, client, protocol):
    flags = f"--protocol={protocol} --value-size=1-100000"
    fill(server.port, "set", 100, flags)
    figures = bench(server.port, f"--keys=200 --count=1001 --depth=7 {flags}")
    stats = client.stats()
    assert figures["operations"] == figures["hits"] + figures["misses"] == 1001
    assert (figures["hits"], figures["misses"]) == (
        int(stats["get_hits"]),
        int(stats["get_misses"]),
    )
    assert 400 < figures["hits"] < 600
    assert 0 < figures["p50_us"] <= figures["p99_us"] <= figures["p99.9_us"] <= figures["max_us"]


def test_keys_follow_their_template(server, client):
    flags = "--mix=set --first-key=98765432109 --keys=1 --count=1 --value-size=5"
    bench(server.port, flags, "--key=${digits 19}:${id}:${group 10}:${digits 3}:${random 7 7}")
    assert len(client.get("0000000098765432109:98765432109:9876543211:109:7")) == 5


def test_another_keys_value_is_caught(server, client):
    fill(server.port, "set", 2)
    client.store("key:000000000001", client.get("key:000000000002"))
    done = attempt(f"--port={server.port} --keys=1 --count=1")
    assert done.returncode == 1
    assert "get of key 1 got a wrong value" in done.stderr


def test_an_error_reply_is_shown(server):
    done = attempt(f"--port={server.port} --mix=lookup --count=1 --key=@@absent/A:1")
    assert done.returncode == 1
    assert "no_namespace" in done.stderr


def test_mix_follows_its_weights(server, client):
    bench(server.port, "--mix=incr=3,version=1 --keys=1 --count=4000 --depth=50")
    assert 2800 < int(client.get("@@/#000000000001")) < 3200


def test_a_roomy_cache_misses_only_first_requests(server):
    flags = "--mix=get-or-set --zipf=0.99 --keys=100000 --count=3000 --connections=1"
    figures = bench(server.port, flags)
    assert figures["misses"] == figures["first_requests"]
    assert 1500 < figures["misses"] < 2100  # Uniform keys would give nearly 3,000.


def test_scans_never_repeat_a_key(server):
    figures = bench(server.port, "--mix=get-or-set --scans=1 --keys=10 --count=500")
    assert figures["misses"] == figures["first_requests"] == 500


def test_a_paced_load_keeps_to_its_rate(server):
    assert bench(server.port, "--rate=100 --count=21")["seconds"] >= 0.2


def test_queries_must_give_their_rows(server, client):
    fill(server.port, "insert", 500)
    assert len(json.loads(client.get("@@/Person:500"))) == 6
    assert (
        bench(server.port, "--mix=update,lookup,query,count --keys=500 --count=99")["misses"] == 0
    )
    flags = f"--port={server.port} --mix=statement --count=1 --rows=4"
    assert attempt(flags, "--statement=/ SELECT * FROM Person LIMIT 4").returncode == 0
    assert attempt(flags, "--statement=/ SELECT * FROM Person LIMIT 3").returncode == 1


@pytest.mark.parametrize("way", ["transfer --depth=4", "transaction"])
def test_transfers_conflict_and_keep_the_sum(server, client, way):
    fill(server.port, "open-account", 3)
    figures = bench(server.port, f"--keys=3 --count=300 --mix={way}")
    assert figures["operations"] + figures["conflicts"] == 300
    assert figures["operations"] and figures["conflicts"]
    balances = [json.loads(client.get(f"@@/Account:{n}"))["balance"] for n in (1, 2, 3)]
    assert sum(balances) == 3 * 500_000_000


def test_tls(start_server, tmp_path):
    chain, key = tmp_path / "chain.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=localhost"
    subprocess.run([*request.split(), "-out", chain, "-keyout", key], check=True)
    port = start_server("-Z", "-o", f"ssl_chain_cert={chain},ssl_key={key}").port
    flags = "--tls --value-size=10-500000"
    fill(port, "set", 50, flags)
    assert bench(port, f"--mix=multi-get --keys=50 --count=20 --depth=4 {flags}")["hits"] == 200


def test_resp(tmp_path):
    port = free_port()
    with listening(port, "redis-server", "--bind", "127.0.0.1", "--port", port, cwd=tmp_path):
        for mix in ("set", "open-account"):
            fill(port, mix, 4, "--protocol=resp")
        flags = "--protocol=resp --mix=multi-get --multi=8 --keys=8 --sequential --count=5"
        figures = bench(port, flags)
        assert (figures["hits"], figures["misses"]) == (20, 20)
        figures = bench(port, "--protocol=resp --mix=transaction --keys=2 --count=300")
        assert figures["operations"] + figures["conflicts"] == 300
        assert figures["operations"] and figures["conflicts"]


def test_tarantool(tmp_path):
    port, script = free_port(), ROOT / "bench/compare/tarantool.lua"
    with listening(port, "tarantool", script, f"127.0.0.1:{port}", 1 << 27, cwd=tmp_path):
        fill(port, "insert", 500, "--protocol=tarantool")
        flags = "--protocol=tarantool --count=100 --keys=500"
        assert bench(port, f"{flags} --mix=update,lookup,query,count")["hits"] == 100
        assert bench(port, f"{flags} --mix=lookup --first-key=501")["misses"] == 100
        assert "Duplicate key" in attempt(f"--port={port} {flags} --mix=insert").stderr


def test_canned_server_answers_each_request_once():
    port = free_port()
    flags = "--mix=multi-get --value-size=3000"
    with listening(port, PROGRAM, "serve", f"--port={port}", "--seconds=600", *flags.split()):
        assert bench(port, f"{flags} --any-value --depth=500 --count=2000")["hits"] == 20000


def test_microbenchmarks_leave_no_files(tmp_path):
    done = attempt(f"micro --keys=2000 --seconds=0.005 --dir={tmp_path}")
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert {"table_find", "counter_2_threads", "logged_write_2_threads"} <= set(figures)
    assert min(figures.values()) > 0
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--depth=0", "--depth takes a whole number from 1"),
        ("--seconds=nan", "--seconds takes a number"),
        ("--mix=fetch", "no command 'fetch'; the classic protocol has get"),
        ("--mix=get=0", "--mix takes commands and weights"),
        ("--value-size=9-3", "--value-size takes"),
        ("--key=${item}", "bad placeholder ${item}"),
        ("--key=${version}", "bad placeholder ${version}"),
        ("--key=${id", "never closed"),
        ("--protocol=resp --key=${id}", "keys of one size"),
        ("--mix=transaction --depth=2", "needs --depth 1"),
        ("micro tabel", "no microbenchmark 'tabel'"),
        ("--count=1", "cannot connect"),
    ],
)
def test_mistakes_are_named(flags, message):
    done = attempt(f"--port={free_port()} {flags}")
    assert done.returncode > 0
    assert message in done.stderr


def drive(tmp_path, flags):
    quick = "--scale=0.0001 --seconds=0.01 --rounds=1"
    places = [f"--build={BUILD}", f"--dir={tmp_path}", f"--results={tmp_path}/results.json"]
    command = [sys.executable, "-B", "-m", "compare", *places, *quick.split(), *flags.split()]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "bench")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    return done, Results.read(tmp_path / "results.json")


def test_runs_merge_and_publish(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- results: begin -->\nstale\n<!-- results: end -->\nafter\n")
    done, _ = drive(tmp_path, "growth --alone")
    assert done.returncode == 0, done.stdout + done.stderr
    done, results = drive(tmp_path, f"misses --publish --page={page}")
    assert done.returncode == 0, done.stdout + done.stderr

    assert list(results.scenarios) == ["misses", "growth"]
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("after\n") and "stale" not in text
    assert results.versions["memcached"] in text
    assert all(row.work in text for rows in results.scenarios.values() for row in rows)
    ElementTree.parse(tmp_path / "page.svg")
    assert not list(tmp_path.glob("data-*"))


def test_a_failed_scenario_spares_the_rest(tmp_path):
    (tmp_path / "memcached").write_text("#!/bin/sh\necho out of order\nexit 3\n")
    (tmp_path / "memcached").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        done, results = drive(tmp_path, "misses resize")
    assert done.returncode == 1
    assert "out of order" in results.scenarios["misses"][0].failure
    assert results.scenarios["resize"][0].ours > 0


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (Row("rate", "/s", 20, "peer", 10, "≥ 2"), "met"),
        (Row("rate", "/s", 19.99, "peer", 10, "≥ 2"), "missed"),
        (Row("size", "B", 10, "peer", 10, "< 1"), "missed"),
        (Row("stall", "ms", 6, target="≤ 5"), "missed"),
        (Row("conflicts", "", 0, target="≤ 0"), "met"),
        (Row("alone", "/s", 20), ""),
    ],
)
def test_verdicts(row, verdict):
    assert row.verdict == verdict


@pytest.mark.parametrize("rising", [None, "rss_mib", "disk_mib", "p50_us", "p99_us"])
def test_soak_notices_growth(rising):
    flat = {"rss_mib": 1000, "disk_mib": 3000, "p50_us": 1000, "p99_us": 5000}
    samples = [flat | {"evictions": index} for index in range(60)]
    for index, sample in enumerate(samples if rising else []):
        sample[rising] *= 1.05**index
    found = complaints(samples, memory_mib=100_000)
    assert [complaint.split()[0] for complaint in found] == ([rising] if rising else [])
