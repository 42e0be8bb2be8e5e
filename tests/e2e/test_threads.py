"""Every kind of work at once on several workers, so that ThreadSanitizer sees them meet."""

import contextlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

from harness import SEED, Refused

CLIENTS, STEPS = 6, 500


def use_items(client, rng):
    key = f"item{rng.randrange(3000)}"
    value = key.encode() * rng.choice([1, 20, 5000])
    assert client.store(key, value, exptime=rng.choice([0, 0, 1])) == "STORED"
    other = f"item{rng.randrange(3000)}"
    assert (client.get(other) or b"").replace(other.encode(), b"") == b""


def use_entities(client, rng):
    entity = {"a": rng.randrange(5), "b": rng.random(), "tags": [rng.randrange(9), 9]}
    key = f"@@/Thing:{rng.randrange(1, 200)}"
    assert client.store(key, entity, exptime=rng.choice([0, 0, 1])) == "STORED"
    rows = client.gql("SELECT * FROM Thing WHERE a = 1 AND tags = 9 LIMIT 10")["rows"]
    assert all(row["value"]["a"] == 1 for row in rows)


def use_batches(client, rng):
    writes = [{"set": f"/Pair:{n}", "value": {"n": rng.randrange(9)}} for n in (1, 2)]
    assert client.store("@@/!", json.dumps({"write": writes})) == "STORED"


def use_namespaces(client, rng):
    name = f"space{rng.randrange(3)}"
    client.gql(f"CREATE NAMESPACE IF NOT EXISTS {name}")
    client.store(f"@@{name}/Thing:1", {"a": 1})
    client.call(f"incr @@{name}/#count 1")
    client.gql(f"DROP NAMESPACE IF EXISTS {name}")


def use_indexes(client, rng):
    with contextlib.suppress(Refused):  # Another client may be in the middle of the opposite.
        verb = rng.choice(["CREATE INDEX IF NOT EXISTS", "DROP INDEX IF EXISTS"])
        client.gql(f"{verb} ON Thing (a, b DESC)")


def operate(client, rng):
    command = rng.choice(["snapshot", "flush_all", "stats"])
    assert client.stats() if command == "stats" else client.call(command) == "OK"


def work(server, number):
    rng = random.Random(SEED * 100 + number)
    uses = [use_items, use_entities, use_batches, use_namespaces, use_indexes, operate]
    with server.connect() as client:
        for _ in range(STEPS):
            rng.choices(uses, weights=[60, 30, 5, 2, 2, 0.3])[0](client, rng)
            client.send("incr @@/#steps 1\r\n" * 3)
            assert all(client.line().isdigit() for _ in range(3))


def test_mixed_work_on_several_workers(start_server, backend):
    server = start_server("-t", 4, "-m", 8, *backend)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda number: work(server, number), range(CLIENTS)))
    with server.connect() as client:
        assert int(client.get("@@/#steps")) == CLIENTS * STEPS * 3
