"""The shell: statements, scripts, the prompt, and ways to connect."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import select
import subprocess
import termios
from pathlib import Path

import pytest
from harness import BUILD, TIMEOUT, as_bytes, wait_until

CLI = BUILD / "kindling-cli"


def command(server, *words):
    return [str(word) for word in (CLI, "--port", server.port, *words)]


def cli(server, *words, stdin=b"", status=0, **options):
    done = subprocess.run(
        command(server, *words),
        input=as_bytes(stdin),
        capture_output=True,
        timeout=TIMEOUT,
        **options,
    )
    done.out, done.err = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    assert done.returncode == status, done.err
    return done


def rows(server, *words):
    return [json.loads(line) for line in cli(server, *words).stdout.splitlines()]


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


class Terminal:
    """The program on a pseudo-terminal of its own."""

    def __init__(self, server, *words, history=""):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (50, 200))
        self.process = subprocess.Popen(
            command(server, *words),
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={
                **os.environ,
                "TERM": "dumb",
                "KINDLING_HISTORY": str(history),
                "LSAN_OPTIONS": f"suppressions={Path(__file__).with_name('libedit.supp')}",
            },
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def receive(self):
        assert select.select([self.master], [], [], TIMEOUT)[0], self.unread
        try:
            self.unread += os.read(self.master, 65536)
        except OSError:
            return False
        return True

    def expect(self, text):
        while text.encode() not in self.unread:
            assert self.receive(), self.unread
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def type(self, keys, prompt="> "):
        """Waits for the prompt, and then until the editor has taken over the terminal."""
        self.expect(prompt)
        wait_until(lambda: not termios.tcgetattr(self.master)[3] & termios.ECHO, "raw mode")
        os.write(self.master, keys.encode())

    def interrupt(self):
        """Ctrl-C, once the program is waiting for a key."""
        status = Path(f"/proc/{self.process.pid}/status")
        wait_until(lambda: "(sleeping)" in status.read_text(), "the program to wait")
        os.write(self.master, b"\x03")

    def finish(self):
        while self.receive():
            pass
        assert self.process.wait(TIMEOUT) == 0, self.unread
        return self.unread.decode().replace("\r\n", "\n")


def test_works_out_byte_counts(server, client):
    assert cli(server, "set greeting héllo  wörld;").out == "STORED\n"
    assert client.get("greeting") == "héllo  wörld;".encode()
    cli(server, "set", "flagged", "7", "0", "a b")
    value, flags, version = client.gets("flagged")
    assert (value, flags) == (b"a b", 7)
    cli(server, f"cas flagged {version} new")
    assert "EXISTS" in cli(server, f"cas flagged {version} newer", status=1).err
    cli(server, 'ms @@/Pet:1 F3 q {"name": "Ernie B"}')
    assert client.gets("@@/Pet:1")[:2] == (b'{"name": "Ernie B"}', 3)
    assert cli(server, "get flagged").out == "new\n"
    assert cli(server, "delete flagged noreply").out == "DELETED\n"


def test_protocol_replies_as_json(server, client):
    client.store("binary", b"\xff\x00")
    client.store("@@/Pet:1", b'{"age":\n3}')
    assert rows(server, "--format", "json", "get binary absent @@/Pet:1") == [
        {"key": "binary", "value": {"$bytes": "/wA="}},
        {"key": "@@/Pet:1", "value": {"age": 3}},
    ]
    assert {"name": "curr_items", "value": "1"} in rows(server, "--format", "json", "stats")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["SELECT FROM WHERE"], 1, "bad_gql"),
        (["frobnicate"], 1, "bad_gql"),
        (["-n", "typo", "SHOW KINDS"], 1, "no_namespace"),
        (["set @@/Pet:1 {"], 1, "bad_json"),
        (["set lonely"], 1, "usage: set KEY"),
        (["replace absent 1"], 1, "NOT_STORED"),
        (["--format", "xml", "stats"], 2, "table json csv tsv"),
        (["--namespace", "a b", "stats"], 2, "--namespace"),
        (["--password", "hunter2", "stats"], 2, "--password-file"),
        (["--key", "id", "stats"], 2, "--key is for import"),
    ],
)
def test_failures_exit_with_a_reason(server, words, status, message):
    done = cli(server, *words, status=status)
    assert message in done.err
    assert done.out == ""


@pytest.mark.parametrize("start", [f"set {'k' * 300}", "set @@bad", "ms key Zz", "ms key Tx"])
def test_a_refused_value_is_not_run_as_a_command(server, client, start):
    client.store("kept", "1")
    cli(server, f"{start} flush_all", status=1)
    assert client.get("kept") == b"1"


def test_a_full_disk_is_an_error(server):
    with open("/dev/full", "w") as full:
        done = subprocess.run(command(server, "stats"), stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"No space left" in done.stderr


def test_script_stops_at_its_first_error(server, client):
    script = """\ufeff# People\r
        CREATE NAMESPACE acme
        use acme
        set @@acme/Person:1 {"age":1}
        set @@acme/Person:2 {"age":2}

        DELETE FROM Person
          -- but not all
          WHERE age =
          1
        SELECT nonsense nonsense;
        set after 1
    """
    assert "line 11: bad_gql" in cli(server, stdin=script, status=1).err
    assert client.keys("SELECT __key__ FROM Person", "acme") == ["/Person:2"]
    assert client.get("after") is None


def test_a_script_needs_no_semicolons(server):
    script = "SHOW KINDS\nAGGREGATE COUNT(*) AS n OVER (\nSELECT * FROM P)\n"
    assert cli(server, stdin=script).out == '{"value":{"n":0}}\n'


def test_a_line_break_in_quotes_is_not_taken_for_a_space(server, client):
    client.store("@@/P:1", {"note": "it's a"})
    statement = "DELETE FROM P WHERE note = 'it\\'s\na'"
    assert "inside quotes" in cli(server, statement, status=1).err
    assert "inside quotes" in cli(server, stdin=statement, status=1).err
    assert (
        len(
            rows(server, "SELECT * FROM P WHERE note = 'it''s a'\nAND note != \"\\\\\"\nALLOW SCAN")
        )
        == 1
    )


def test_script_transactions(server, client):
    cli(server, stdin='begin\nset @@/A:1 {"n":1}\ncommit;\n')
    assert "not committed" in cli(server, stdin='begin\nset @@/A:2 {"n":1}\n', status=1).err
    assert client.keys("SELECT __key__ FROM A") == ["/A:1"]


def test_follows_cursors_and_honours_limit(server, client):
    client.gql("ALTER KIND Doc EXCLUDE (text)")
    for n in range(1, 41):
        client.store(f"@@/Doc:{n}", {"limit": n, "tag": "LIMIT 1", "text": "x" * 100_000})
    assert client.gql("SELECT * FROM Doc LIMIT 25")["more"]
    client.gql("CREATE QUERY some AS SELECT * FROM Doc WHERE limit > @low LIMIT 25 OFFSET 1")

    for statement, first, last in [
        ("SELECT * FROM Doc;", 1, 40),
        ("SELECT * FROM Doc LIMIT 3", 1, 3),
        ("select * from Doc order by limit limit 25 offset 5", 6, 30),
        ("SELECT * FROM Doc WHERE tag = 'LIMIT 1' ALLOW SCAN", 1, 40),
        ('SELECT * FROM Doc WHERE limit > @low LIMIT @n USING {"low": 2, "n": 33}', 3, 35),
        ('RUN some USING {"low": 2}', 4, 28),
    ]:
        found = [row["value"]["limit"] for row in rows(server, statement)]
        assert found == list(range(first, last + 1)), statement


def test_the_server_continues_a_statement(client):
    for n in range(1, 10):
        client.store(f"@@/P:{n}", {})
    statement = "SELECT * FROM P LIMIT 3 OFFSET 1"
    after = f"CONTINUE AFTER '{client.gql(statement)['cursor']}'"
    assert client.keys(f"{after} {statement}") == ["/P:5", "/P:6", "/P:7"]
    assert client.keys(f"{after} COUNTING 2 {statement}") == ["/P:5"]
    assert client.keys(f"{after} COUNTING 4 {statement}") == []
    for text, message in [
        (f"{after} DELETE FROM P", "only a statement that reads"),
        (f"{after} SELECT * FROM Q", "another query"),
        (f"{after} COUNTING -1 {statement}", "expected a count"),
    ]:
        assert message in client.call(f"gql / {text}")
    assert len(client.keys("SELECT * FROM P")) == 9


def test_table(server, client):
    client.store("@@/P:1", '{"name":"日本","n":9223372036854775807}')
    client.store("@@/P:2", '{"name":"Al","n":0.1,"born":{"$time":"2026-01-02T00:00:00Z"}}')
    with Terminal(server, "SELECT * FROM P") as terminal:
        assert terminal.finish() == (
            "__key__ | name | n                   | born\n"
            "--------+------+---------------------+---------------------\n"
            "/P:1    | 日本 | 9223372036854775807 | \n"
            "/P:2    | Al   |                 0.1 | 2026-01-02T00:00:00Z\n"
            "(2 rows)\n"
        )
    assert rows(server, "SELECT * FROM P")[0]["value"]["n"] == 2**63 - 1


@pytest.mark.parametrize("form", ["table", "json", "csv", None])
def test_stored_control_characters_never_reach_a_terminal(server, client, form):
    nasty = "\x1b[2J\x07\x7f\x9b\u202e\r"
    client.store("@@/P:1", json.dumps({nasty: nasty, "list": [nasty]}, ensure_ascii=False))
    client.store("item", nasty.encode() + b"\x9b")
    for statement in ("SELECT * FROM P", "get item", "export"):
        with Terminal(server, *(["--format", form] if form else []), statement) as terminal:
            shown = terminal.finish()
        assert "[2J" in shown or "G1sySg" in shown  # The item, in base64.
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", shown)


@pytest.mark.parametrize("words", [["SELECT * FROM P"], ["export", "--kind", "P"]])
def test_csv_holds_no_formula(server, client, words):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\ufeff=1", "＝1"]
    for n, text in enumerate([*formulas, 'a,"b"\nc', -5], 1):
        client.store(f"@@/P:{n}", {"=name": text})
    client.store("@@/P:1/Other:1", {"other": 1})
    table = read_csv(cli(server, "--format", "csv", *words).out)
    assert table[0] == ["__key__", "'=name"]
    assert [row[1] for row in table[1:]] == [*(f"'{text}" for text in formulas), 'a,"b"\nc', "-5"]


def test_prompt_completes_and_remembers(server, client, tmp_path):
    client.store("@@/Person:1", {"nickname": "Zoë", "height": 171})
    history = tmp_path / "history"
    with Terminal(server, history=history) as terminal:
        terminal.type("DELETE FROM Person\n")
        terminal.expect("semicolon")
        terminal.type("DELETE FROM Person;")
        terminal.expect("Person")
        terminal.interrupt()
        terminal.type("oops\n")
        terminal.expect("bad_gql")
        terminal.type("sel\t* fr\tPe\twh\tnick\t= 'Zoë'\n")
        terminal.expect("171")
        terminal.type("\x04")
        terminal.finish()
    assert history.stat().st_mode & 0o077 == 0

    with Terminal(server, history=history) as terminal:
        terminal.type("\x10\n")
        terminal.expect("select * from Person where nickname")
        terminal.expect("171")
        terminal.type("quit\n")
        terminal.finish()


def test_completion_stays_out_of_a_transaction(server, client):
    client.store("@@/Person:1", {})
    with Terminal(server) as terminal:
        terminal.type("begin\n")
        statements = client.stats()["cmd_gql"]
        terminal.type("DESCRIBE Pe\t\x15commit\n")
        terminal.type("quit\n")
        terminal.finish()
    assert client.stats()["cmd_gql"] == statements


def test_login(start_server, tmp_path):
    (tmp_path / "users").write_text("ada:open sesame\n")
    (tmp_path / "password").write_text("open sesame\r\n")
    server = start_server("-Y", tmp_path / "users")
    assert "--user" in cli(server, "SHOW KINDS", status=1).err
    cli(server, "-u", "ada", "--password-file", tmp_path / "password", "set a 1")
    for password, status in (("open sesame", 0), ("wrong", 1)):
        environment = {**os.environ, "KINDLING_PASSWORD": password}
        cli(server, "-u", "ada", "get a", status=status, env=environment)
    with Terminal(server, "-u", "ada", "get a") as terminal:
        terminal.type("open sesame\n", prompt="Password: ")
        assert terminal.finish() == "\n1\n"


def test_password_is_not_stored_by_a_server_that_wants_none(server, client):
    cli(server, "-u", "ada", "version", env={**os.environ, "KINDLING_PASSWORD": "secret"})
    assert client.stats()["cmd_set"] == "0"


def test_tls_verifies_the_certificate_and_its_name(start_server, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    subprocess.run(
        [*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True
    )
    server = start_server("-Z", "-o", f"ssl_chain_cert={cert},ssl_key={key}")
    value = "x" * 900_000
    done = cli(server, "--tls-ca", cert, stdin=f"set big {value}\nget big\n")
    assert done.out == f"STORED\n{value}\n"
    assert "not trusted" in cli(server, "--tls", "version", status=1).err
    assert "mismatch" in cli(server, "--tls-ca", cert, "-h", "127.0.0.1", "version", status=1).err


def test_unix_socket(server, tmp_path):
    path = tmp_path / "socket"
    server.stop()
    assert "cannot connect" in cli(server, "--socket", path, "version", status=1).err
    server.process = subprocess.Popen(server.command("-s", path), stderr=subprocess.DEVNULL)
    version = command(server, "--socket", path, "version")
    answer = wait_until(lambda: subprocess.run(version, capture_output=True).stdout, "the socket")
    assert answer.startswith(b"VERSION 1.6.")
