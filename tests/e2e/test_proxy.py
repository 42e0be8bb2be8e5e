"""Several nodes behind twemproxy, with the shipped configuration and a stock client."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote_plus

import pytest
from harness import BUILD, ROOT, accepts, free_port, wait_until
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheServerError
from test_examples import LANGUAGES, OUTPUTS, check_output

NAMESPACES = ["", *(f"tenant{number}" for number in range(40))]
ITEMS = [f"item{number}" for number in range(200)]


@pytest.fixture
def start_proxy(tmp_path):
    proxies = []

    def start(nodes):
        port = free_port()
        shipped = (ROOT / "docs/nutcracker.yml").read_text()
        settings = re.sub(r"    - .*\n", "", shipped).replace(":22121", f":{port}")
        servers = (f"    - 127.0.0.1:{node.port}:1 node{n}\n" for n, node in enumerate(nodes, 1))
        path = tmp_path / f"proxy{port}.yml"
        path.write_text(settings + "".join(servers))
        program = shutil.which("nutcracker") or "/usr/sbin/nutcracker"
        flags = ["-c", path, "-a", "127.0.0.1", "-s", str(free_port()), "-o", f"{path}.log"]
        proxies.append(subprocess.Popen([program, *flags]))
        wait_until(lambda: accepts(port), "the proxy")
        return Client(("127.0.0.1", port), default_noreply=False, timeout=60)

    yield start
    for proxy in proxies:
        proxy.terminate()
        proxy.wait()


def create(client, namespace):
    if namespace:
        assert client.set(f"@@{namespace}/?", f"CREATE NAMESPACE IF NOT EXISTS {namespace}")


def fill(client):
    for key in ITEMS:
        assert client.set(key, key)
    for namespace in NAMESPACES:
        create(client, namespace)
        assert client.set(f"@@{namespace}/Account:1", '{"balance": 100}')
        _, version = client.gets(f"@@{namespace}/Account:1")
        writes = [
            {"set": "/Account:1", "value": {"balance": 70}},
            {"add": "/Account:2", "value": {"balance": 30}},
            {"incr": "/#transfers", "by": 1},
        ]
        batch = {"expect": {"/Account:1": int(version)}, "write": writes}
        assert client.set(f"@@{namespace}/!", json.dumps(batch))
        assert client.incr(f"@@{namespace}/#transfers", 1) == 2


def check(client, namespace):
    statement = quote_plus("SELECT * FROM Account WHERE balance < 50")
    rows = json.loads(client.get(f"@@{namespace}/?{statement}"))["rows"]
    assert [(row["key"], row["value"]) for row in rows] == [("/Account:2", {"balance": 30})]
    assert client.get(f"@@{namespace}/#transfers") == b"2"


def holds(node, namespace):
    with node.connect() as direct:
        return direct.call(f"mg @@{namespace}/Account:1") == "HD"


def test_a_dead_node_gives_errors_and_comes_back_whole(start_server, start_proxy):
    nodes = [start_server() for _ in range(3)]
    client = start_proxy(nodes)
    fill(client)
    homes = {name: [node for node in nodes if holds(node, name)] for name in NAMESPACES}
    assert all(len(home) == 1 for home in homes.values())
    assert {home[0] for home in homes.values()} == set(nodes)

    victim = homes[""][0]
    victim.kill()
    for _ in range(3):  # More failures than the proxy would take before ejecting a node.
        for namespace in NAMESPACES:
            if homes[namespace] != [victim]:
                check(client, namespace)
                continue
            with pytest.raises(MemcacheServerError):
                client.get(f"@@{namespace}/Account:1")
            with pytest.raises(MemcacheServerError):
                client.set(f"@@{namespace}/Account:3", "{}")

    victim.start()
    for namespace in NAMESPACES:
        check(client, namespace)
    assert client.get_many(ITEMS) == {key: key.encode() for key in ITEMS}


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_examples_work_through_it(start_server, start_proxy, language):
    _, port = start_proxy([start_server() for _ in range(3)]).server
    for example in OUTPUTS:
        check_output(port, language, example)


def cli(node, namespace, *words):
    command = [BUILD / "kindling-cli", "--port", str(node.port), "--namespace", namespace, *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def test_the_documented_steps_add_a_node(start_server, start_proxy, tmp_path):
    old_nodes = [start_server() for _ in range(3)]
    fill(start_proxy(old_nodes))
    new_node = start_server()
    client = start_proxy([*old_nodes, new_node])

    for namespace in NAMESPACES:
        create(client, namespace)
    client.incr("@@/#probe", 1)
    with new_node.connect() as direct:
        listed = {row["value"]["name"] for row in direct.gql("SHOW NAMESPACES")["rows"]}
        moving = listed if direct.get("@@/#probe") else listed - {""}
    client.delete("@@/#probe")
    assert 0 < len(moving) < len(NAMESPACES)

    for namespace in moving:
        (old_node,) = (node for node in old_nodes if holds(node, namespace))
        path = tmp_path / "moving.jsonl"
        path.write_bytes(cli(old_node, namespace, "export"))
        cli(new_node, namespace, "import", path)
        if namespace:
            cli(old_node, "", f"DROP NAMESPACE {namespace}")
    for namespace in NAMESPACES:
        check(client, namespace)
