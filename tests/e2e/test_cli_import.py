"""import, export and backup."""

import json
import random
import re
import resource
import signal
import subprocess
import time

import pytest
from harness import SEED, TIMEOUT, as_bytes, wait_until
from test_cli import Terminal, cli, command, read_csv, rows


def load(server, text, *options, kind="P", status=0):
    return cli(server, "import", "-", "--kind", kind, *options, stdin=text, status=status)


def stored(server, kind="P"):
    return {row["key"]: row["value"] for row in rows(server, f"SELECT * FROM {kind}")}


def count(client):
    return client.gql("SELECT COUNT(*) AS n FROM P")["rows"][0]["value"]["n"]


def when(text):
    return {"$time": text}


CLEAN = (
    'id,name,zip,height,member,born\n1,Zoë,10001,1.5,true,2001-02-03\n2,"Bo ""B""",02134,2,false,\n'
)
PEOPLE = [
    dict(id=1, name="Zoë", zip="10001", height=1.5, member=True, born=when("2001-02-03T00:00:00Z")),
    dict(id=2, name='Bo "B"', zip="02134", height=2.0, member=False, born=None),
]
AS_SAVED = {
    "clean": CLEAN,
    "bom_crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no_last_newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "german": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("2001-02-03", "03.02.2001"),
    "sep_line": "sep=|\r\n" + CLEAN.replace(",", "|"),
    "blank_rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "title": "Members\n" + CLEAN,
    "padded_titles": "Members,,,,,\nAs of May,,,,,\n,,,,,\n" + CLEAN,
    "title_with_comma": "Members, May 2026\n\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "empty_columns": CLEAN.replace("\n", ",,\n"),
    "empty_first_column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "repeated_header": CLEAN.replace("\n2,", "\nid,name,zip,height,member,born\n2,"),
    "bare_quotes": CLEAN.replace('"Bo ""B"""', 'Bo "B"').replace("true", "TRUE"),
    "json_lines": "".join(json.dumps(person) + "\r\n\r\n" for person in PEOPLE),
    "json_array": "\ufeff" + json.dumps(PEOPLE, indent=2, ensure_ascii=False),
}


def test_files_as_people_save_them(server):
    for kind, text in AS_SAVED.items():
        assert load(server, text, "--key", "id", kind=kind).out == "Stored 2 entities.\n", kind
        want = {f"/{kind}:{person['id']}": person for person in PEOPLE}
        assert repr(stored(server, kind)) == repr(want), kind  # repr tells 2 from 2.0


def test_a_column_has_one_type(server):
    cases = [
        (["1", "9223372036854775807"], [], [1, 2**63 - 1]),
        (["1", "9223372036854775808"], [], ["1", "9223372036854775808"]),
        (["0.5", "9007199254740993"], [], ["0.5", "9007199254740993"]),
        (["4930", "+4930"], [], ["4930", "+4930"]),
        (["1", "N/A"], [], ["1", "N/A"]),
        (["1", "N/A"], ["--null", "N/A"], [1, None]),
        (["1,234.5", "-.5", "1E+3"], [], [1234.5, -0.5, 1000.0]),
        (["1,234", "1,234,567"], [], [1234, 1234567]),
        (["1,234"], ["--decimal", "comma"], [1.234]),
        (["1,234"], ["--decimal", "point"], [1234]),
        (["02134"], ["--type", "v=integer"], [2134]),
        (["3.0"], ["--type", "V=integer"], [3]),
        (["(1,234.5)", "2-"], ["--type", "v=number"], [-1234.5, -2.0]),
        (["$5", "15%"], [], ["$5", "15%"]),
        (["$1,200.50", "-$5", "$ (2)", "15%"], ["--type", "v=number"], [1200.5, -5.0, -2.0, 15.0]),
        (["1 234,5\u00a0€"], ["--type", "v=number"], [1234.5]),
        (["7"], ["--type", "v=text"], ["7"]),
        (["[1, 2]"], ["--type", "v=json"], [[1, 2]]),
        (["/P:1"], ["--type", "v=key"], [{"$key": "/P:1"}]),
        (["two\r\nlines"], [], ["two\nlines"]),
        (["1/2/2024"], ["--date-order", "dmy"], [when("2024-02-01T00:00:00Z")]),
        (
            ["1/2/2024 1:05 PM", "1/13/2024"],
            [],
            [when("2024-01-02T13:05:00Z"), when("2024-01-13T00:00:00Z")],
        ),
        (["2024-02-29 10:00:00.5+0530"], [], [when("2024-02-29T10:00:00.5+05:30")]),
    ]
    for n, (cells, options, values) in enumerate(cases):
        load(server, "a,v\n" + "".join(f'x,"{cell}"\n' for cell in cells), *options, kind=f"K{n}")
        assert repr([row["v"] for row in stored(server, f"K{n}").values()]) == repr(values)


def test_other_columns_settle_a_decimal_mark(server):
    for kind, text, values in [
        ("Points", 'a,b\n1.5,"24,935"\n', [1.5, 24935]),
        ("Commas", "a;b;c\n1,5;24.935;1,234\n", [1.5, 24935, 1.234]),
        ("Tabs", "a\tb\n1.5\t24.935\n", [1.5, 24.935]),
    ]:
        load(server, text, kind=kind)
        assert repr(list(stored(server, kind)[f"/{kind}:1"].values())) == repr(values)


def test_a_column_of_prices_is_pointed_out(server):
    assert 'price text (as line 2 has "$5")' in load(server, "a,price\nx,$5\nx,$6\n").err


def test_unnamed_row_labels(server):
    load(server, ",a,b\n0,x,y\n,a,b\n1,z,w\n")
    want = [{"row_label": 0, "a": "x", "b": "y"}, {"row_label": 1, "a": "z", "b": "w"}]
    assert list(stored(server).values()) == want


def test_faulty_sheets_store_nothing_and_name_the_cause(server, client):
    for text, options, message in [
        ("a,b\n1,2\n\n1,2,3\n", [], "line 4: 3 cells, but the header on line 1 has 2"),
        ('a,b\n"x\ny",2\n1\n', [], "line 4: 1 cell, but"),
        ('a,b\n1,2\n3,"x\n4,5\n', [], "line 3: a cell starts with a quote"),
        ('a,b\n1,"x\n2,"y"\n', [], "line 2: a cell starts with a quote"),
        (b"a,b\n1,2\n3,Zo\xeb\n", [], "line 3: the text is not UTF-8 (byte 0xEB)"),
        ("a,b\n1,2\n".encode("utf-16"), [], "is UTF-16, not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), [], "may be UTF-16"),
        (b"PK\x03\x04", [], "is a workbook"),
        ("a,b\nx,01/01/2024\nx,01/02/2024\n", [], 'line 3: the date "01/02/2024" in column "b"'),
        ("a;b\nx;5\nx;1.234\n", [], 'line 3: the number "1.234" in column "b" is ambiguous'),
        ('a,b\nx,"1,234"\n', [], "--decimal"),
        ("a\tb\n1,5\t24.935\n", [], 'the number "24.935" in column "b" is ambiguous'),
        ("a;b\n1.5;1,234\n", [], 'the number "1,234" in column "b" is ambiguous'),
        ("a,a\n1,2\n", [], 'two columns are named "a"'),
        ("a,,c\n1,2,3\n", [], "line 2: column 2"),
        ("Ada,36\nBo,41\n", [], "should be the header"),
        ("", [], "no header"),
        ("a,b\n1,2\nTotal,2\n", [], "line 3: the last row looks like totals"),
        ("a,b\n1.0,2\n", ["--key", "a"], 'the key "a" holds decimals'),
        ("a,b\n1,2\n,3\n", ["--key", "a"], 'line 3: the key "a" is empty'),
        ("a,b\n1,2\n", ["--key", "c"], 'no column is named "c". The header has "a", "b"'),
        ("a,b\n1,2\nx,3\n", ["--type", "a=int"], 'line 3: "x" in column "a" is not of type'),
    ]:
        done = load(server, text, *options, status=1)
        assert message in done.err
        assert done.err.endswith("Stored 0 entities.\n")
    assert count(client) == 0


def test_keys(server, client):
    load(server, "k,v\n13,1\na b/c:%',2\n", "--key", "k")
    load(server, '{"k":13}\n{"k":-1}\n', "--key", "k")
    assert set(stored(server)) == {"/P:13", "/P:'13'", "/P:-1", "/P:a%20b%2Fc%3A%25%27"}
    load(server, "v\n1\n2\n")
    load(server, '[{"v":3}]')
    assert count(client) == 7


def test_scattered_ids(server, client):
    client.gql("ALTER KIND P IDS SCATTERED")
    load(server, "v\n" + "1\n" * 5000)
    ids = stored_ids(server)
    assert len(ids) == 5000
    assert min(ids) > 2**40


def test_duplicate_keys(server, tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("id,name\n1,Ada\n2,Bo\n1,Cy\n4,Di\n")
    words = ("import", path, "--kind", "P", "--key", "id")
    done = cli(server, *words, status=1)
    assert "line 4: duplicate key /P:1: line 2 has it too" in done.err
    assert "Stored 2 entities: rows 1 to 3 (lines 2 to 4), except row 3 (line 4)." in done.err
    assert [row["name"] for row in stored(server).values()] == ["Ada", "Bo"]
    assert "line 2: duplicate key /P:1: it already exists" in cli(server, *words, status=1).err

    done = cli(server, *words, "--replace", status=1)
    assert "line 4: duplicate key /P:1: line 2 has it too" in done.err
    assert "Stored 2 entities: rows 1 to 2 (lines 2 to 3)." in done.err
    piped = load(server, '{"id":2,"name":"Bo"}\n{"id":2}\n', "--key", "id", "--replace", status=1)
    assert "line 2: duplicate key /P:2: an earlier row has it too" in piped.err
    assert [row["name"] for row in stored(server).values()] == ["Ada", "Bo"]

    path.write_text("id,name\n2,Bo\n1,Cy\n4,Di\n")
    assert cli(server, *words, "--replace").out == "Stored 3 entities.\n"
    assert [row["name"] for row in stored(server).values()] == ["Cy", "Bo", "Di"]


def test_only_the_header_itself_counts_as_a_repeat(server):
    load(server, "x,y\nxy,\n\ufeffx,y\na,b\n")  # As `cat` joins two files that have marks.
    assert list(stored(server).values()) == [{"x": "xy", "y": None}, {"x": "a", "y": "b"}]


def test_bad_json_stops_at_its_line(server):
    for n, (text, message) in enumerate(
        [
            ('{"a":1}\n{"a":}\n{"a":3}\n', "is not JSON: expected a JSON value at byte 5, found }"),
            ('{"a":1}\n{"a":2\n{"a":3}\n', "line 2: the object that starts here is not JSON"),
            ('{"a":1}\n7\n', "line 2: not JSON: expected an object"),
            ('[{"a":1},\n{"a":2', "expected ',' or '}' at byte 6, found the end"),
            ('[{"a":1}', "expected a comma or ], but the file ends"),
            ('{"a":1}\n{"a":"x}\n' + '{"a":3}\n' * 50_000, "line 2: the object that starts here"),
            ('{"a":1}\n{"a":[\n' + " " * (80 << 20), "does not end within 64 MiB"),
            ('{"a":1}\n{\0}\0', "line 2: a zero byte"),
            (b'{"a":1}\n{"a":"\xe9"}', "line 2: the text is not UTF-8"),
        ]
    ):
        done = load(server, text, kind=f"K{n}", status=1)
        assert message in done.err
        assert "Stored 1 entity: row 1 (line 1)." in done.err
        assert list(stored(server, f"K{n}").values()) == [{"a": 1}]


def spans(text):
    pairs = re.findall(r"rows? (\d+)(?: to (\d+))?", text)
    return [set(range(int(first), int(last or first) + 1)) for first, last in pairs]


def claims(done_err):
    """The rows that the summary says are stored, and those that it says may be."""
    certain, _, uncertain = done_err.splitlines()[-1].partition("No answer")
    sent, *refused = spans(certain)
    sure = sent.difference(*refused)
    assert f"Stored {len(sure)} entities" in certain
    return sure, set().union(*spans(uncertain))


def stored_ids(server):
    return {int(row["key"][3:]) for row in rows(server, "SELECT __key__ FROM P")}


def test_summary_is_exact_when_the_server_refuses_rows_in_flight(server, client):
    client.gql("ALTER KIND P REQUIRE v INTEGER")
    bad = {5000, 5001, 5002, *random.Random(SEED).sample(range(5003, 9000), 200)}
    text = "".join(
        json.dumps({"id": n, "v": "x" if n in bad else n}) + "\n" for n in range(1, 9000)
    )
    done = load(server, text, "--key", "id", status=1)
    assert "line 5000: constraint" in done.err
    assert claims(done.err) == (stored_ids(server), set())


@pytest.mark.parametrize("mishap", ["interrupt", "crash"])
def test_summary_is_exact_when_cut_short(server, client, mishap):
    words = command(server, "import", "-", "--kind", "P", "--key", "id")
    lines = [as_bytes(json.dumps({"id": n, "pad": "x" * 100}) + "\n") for n in range(1, 8001)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as importer:
        importer.stdin.write(b"".join(lines[:4000]))
        importer.stdin.flush()
        wait_until(lambda: count(client) > 1000, "rows to land")
        if mishap == "interrupt":
            importer.send_signal(signal.SIGINT)
        else:
            server.crash_and_restart()
        _, err = importer.communicate(b"".join(lines[4000:]), TIMEOUT)
    assert importer.returncode == 1
    sure, maybe = claims(err.decode())
    assert sure <= stored_ids(server) <= sure | maybe
    assert bool(maybe) == (mishap == "crash")


def test_rows_cross_read_boundaries(server, client):
    rng = random.Random(SEED)
    texts = ["é\n" * rng.randrange(1, 40) + "." for _ in range(8000)] + ["x" * 600_000]
    load(server, "v,w\r\n" + "".join(f'"{text}",1\r\n' for text in texts))
    load(server, json.dumps([{"v": text} for text in texts], ensure_ascii=False), kind="Q")
    for kind in "PQ":
        assert [row["v"] for row in stored(server, kind).values()] == texts


def test_progress_shows_on_a_terminal_only(server, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text((json.dumps({"v": "x" * 1000}) + "\n") * 600)
    with Terminal(server, "import", path, "--kind", "P") as terminal:
        assert re.search(r"Storing line \d+ \(\d+%\)", terminal.finish())
    assert cli(server, "import", path, "--kind", "P").err == ""


def fill(client):
    for statement in [
        "CREATE NAMESPACE acme",
        "ALTER KIND Person EXCLUDE (bio)",
        "ALTER KIND Person REQUIRE age INTEGER",
        "ALTER KIND Pet REQUIRE vet KEY REFERENCES Vet",
        "ALTER KIND Pet INTERLEAVE IN PARENT Person ON DELETE CASCADE",
        "ALTER KIND Event IDS SCATTERED",
        "CREATE UNIQUE INDEX ON Person (email)",
        "CREATE INDEX ON Person (city, age DESC)",
        "CREATE QUERY adults AS SELECT * FROM Person WHERE age >= @min AND city != 'a\"b'",
    ]:
        client.gql(statement, "acme")
    values = {
        "Vet:1": b'{"n":9223372036854775807,"x":1.10,"s":"\\u00e9"}',
        "Person:13": b'{ "age" : 19,\r\n "email":"a@example.org" }\n',
        "Person:'13'": b' {"age":20,"email":"b@example.org"}',
        "Person:13/Pet:a%20b": b'{"vet":{"$key":"/Vet:1"}}',
        "#views": b"-5",
    }
    for key, value in values.items():
        flags = 0 if key.startswith("#") else 5
        exptime = 3600 if key in ("Person:'13'", "#views") else 0
        assert client.store(f"@@acme/{key}", value, flags=flags, exptime=exptime) == "STORED"
    assert client.call("incr @@acme/Person 100").isdigit()
    assert client.call("incr @@acme/Event 1").isdigit()
    assert client.store("@@acme/?", "CREATE QUERY two AS SELECT *\r\n  FROM Pet") == "STORED"
    return values


@pytest.mark.parametrize("target", ["copy.of-acme", ""])
def test_export_imports_to_an_identical_export(server, client, target):
    values = fill(client)
    first = cli(server, "-n", "acme", "export").stdout
    assert b'"expires"' in first
    done = cli(server, "-n", target, "import", "-", stdin=first)
    assert done.out.startswith("Stored 4 entities and 1 counter.")
    assert cli(server, "-n", target, "export").stdout == first
    cli(server, "-n", target, "import", "-", "--replace", stdin=first)
    assert cli(server, "-n", target, "export").stdout == first
    for key, value in values.items():
        assert client.get(f"@@{target}/{key}") == value


def test_damaged_exports_are_noticed(server, client):
    header, entity = '{"kindling":1}\n', '{"key":"/P:1","value":{}}\n'
    for n, (text, message) in enumerate(
        [
            (header + entity, "truncated"),
            (header + entity + '{"end":3}\n', "had 3 lines"),
            ('{"kindling":2}\n', "newer"),
            (header + '{"gql":"DROP NAMESPACE n0"}\n', "line 2: this is not a line"),
            (header + '{"key":"/P:1 0 0 2\\r\\n{}\\r\\nflush_all","value":{}}\n', "not a key"),
        ]
    ):
        assert message in cli(server, "-n", f"n{n}", "import", "-", stdin=text, status=1).err
    assert client.get("@@n0/P:1") == b"{}"


def test_what_has_expired_since_the_export_is_left_out(server):
    line = json.dumps({"key": "/P:1", "expires": int(time.time()) - 60, "value": {}})
    done = cli(server, "import", "-", stdin=f'{{"kindling":1}}\n{line}\n{{"end":2}}\n')
    assert done.out == "Stored 0 entities.\n"
    assert "Left out 1 key" in done.err


def test_csv_export_imports_under_the_same_keys(server):
    load(server, CLEAN, "--key", "name")
    before = stored(server)
    table = cli(server, "export", "--format", "csv").out
    cli(server, "DELETE FROM P")
    assert "is not of kind Q" in load(server, table, kind="Q", status=1).err
    assert stored(server) == {}
    load(server, table)
    assert stored(server) == before


def test_csv_has_one_column_a_name_and_true_keys(server, client):
    client.store("@@/P:1", '{"é":1,"__key__":"/P:9"}')
    client.store("@@/P:2", r'{"\u00e9":2,"\u005f_key__":"/P:8"}')
    want = [["__key__", "é", "__key__ (property)"], ["/P:1", "1", "/P:9"], ["/P:2", "2", "/P:8"]]
    for words in (["export"], ["export", "--kind", "P"], ["SELECT * FROM P"]):
        assert read_csv(cli(server, "--format", "csv", *words).out) == want


def test_backup_starts_another_server(server, client, start_server, tmp_path):
    fill(client)
    client.store("item", "cached")
    path = tmp_path / "backup"
    cli(server, "backup", path)
    assert path.stat().st_mode & 0o777 == 0o600
    restored = start_server("--restore", path)

    def contents(of):
        """A restored server skips ids on purpose, so reservations differ."""
        lines = cli(of, "-n", "acme", "export").out.splitlines()[:-1]
        return [line for line in lines if '"reserved"' not in line]

    assert contents(restored) == contents(server)
    assert cli(restored, "get item").out == "cached\n"


def test_failed_backup_leaves_the_old_file(server, client, tmp_path):
    client.store("@@/P:1", {"pad": random.Random(SEED).randbytes(50_000).hex()})
    path = tmp_path / "backups" / "nightly"
    path.parent.mkdir()
    path.write_text("old")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "cannot write" in cli(server, "backup", path, status=1, preexec_fn=limit_file_size).err
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "old"
