"""Password files (-Y)."""

import pytest
from harness import wait_until


@pytest.fixture
def server(start_server, tmp_path):
    passwords = tmp_path / "passwords"
    passwords.write_text("ann:secret\nbob:other\n")
    return start_server("-A", "-Y", passwords)


def test_nothing_is_readable_or_writable_before_authentication(server, client):
    assert client.store("login", "ann secret") == "STORED"
    client.store("k", "x")
    with server.connect() as stranger:
        for request in [
            *("get k k", "mg k v", "delete k", "md k", "incr @@/#c 1", "add j 0 0 2\r\nmn"),
            *("ms k 10\r\nann secret", "gql / SHOW KINDS", "begin /", "export /", "backup"),
            *("stats", "version", "flush_all", "lru_crawler metadump all", "shutdown", "bogus"),
        ]:
            assert stranger.call(request) == "CLIENT_ERROR unauthenticated", request
    assert [client.get(key) for key in ("k", "j", "@@/#c", "login")] == [b"x", None, None, None]


def test_only_a_whole_matching_pair_is_admitted(server, client):
    wrong = ["ann other", "ann secre", "ann secrets", "ann:secret", "ann", "", "x" * 5000]
    for credentials in wrong:
        assert client.store("k", credentials) == "CLIENT_ERROR authentication failure"
    assert client.store("k", "bob other", tail="noreply") == "STORED"
    stats = client.stats()
    assert (int(stats["auth_cmds"]), int(stats["auth_errors"])) == (len(wrong) + 1, len(wrong))
    wait_until(lambda: "authentication failed" in server.log(), "the log line")
    assert "secre" not in server.log()
