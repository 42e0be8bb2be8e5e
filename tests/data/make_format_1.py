"""Wrote format-1/, a data directory with every record type, which later versions must open.

Never run it again to make a test pass: a new format gets a new directory beside that one.

usage: KINDLING_BUILD=build PYTHONPATH=tests/e2e python3 tests/data/make_format_1.py DESTINATION
"""

import shutil
import sys
import tempfile
from pathlib import Path

from harness import Server, wait_until


def write_items(client):
    assert client.store("item", "value", flags=7) == "STORED"
    assert client.store("touched", "x", exptime=1000) == "STORED"
    assert client.call("touch touched 0") == "TOUCHED"
    assert client.store("deleted", "x") == "STORED"
    assert client.call("delete deleted") == "DELETED"
    assert client.store("expired", "x", exptime=1) == "STORED"
    wait_until(lambda: client.get("expired") is None, "expiry")


def write_namespace(client, part):
    for statement in (
        f"CREATE NAMESPACE {part}",
        f"CREATE NAMESPACE {part}-dropped",
        f"DROP NAMESPACE {part}-dropped",
        "CREATE INDEX ON Person (city, age DESC)",
        "ALTER KIND Person REQUIRE age INTEGER",
        "ALTER KIND Person EXCLUDE (notes)",
        "CREATE QUERY oldest AS SELECT * FROM Person WHERE city = 'Oslo' ORDER BY age DESC",
    ):
        client.gql(statement, part)
    writes = [{"set": f"/Person:{n}", "value": {"city": "Oslo", "age": 20 + n}} for n in (1, 2, 3)]
    writes.append({"incr": "/#batches", "by": 1})
    assert client.store(f"@@{part}/!", {"write": writes}) == "STORED"
    assert client.store(f"@@{part}/Person:1/Pet:Ernie", {"legs": 4}) == "STORED"
    assert client.call(f"delete @@{part}/Person:3") == "DELETED"
    assert client.call(f"decr @@{part}/#views 5") == "0"
    assert client.call(f"incr @@{part}/Ticket 100") == "100"


def main(destination):
    with tempfile.TemporaryDirectory() as home:
        server = Server(Path(home), "--durability", "write").start()  # It pads least.
        with server.connect() as client:
            assert client.store("flushed", "x") == "STORED"
            write_namespace(client, "snapshot")
            assert client.call("snapshot") == "OK"
            assert client.call("flush_all 100000") == client.call("flush_all") == "OK"
            write_items(client)
            write_namespace(client, "log")
        server.stop()
        shutil.copytree(server.directory, destination)


if __name__ == "__main__":
    main(sys.argv[1])
