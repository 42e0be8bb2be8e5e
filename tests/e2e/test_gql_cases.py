"""Queries whose answers came from Datastore's own stub. KINDLING_QUERY_CASES names the file.

It has a JSON object a line: {"put": key, "value": entity} loads data, and {"gql": query,
"keys": [...]} gives a result, with "rows" for a projection.
"""

import json
import os
from pathlib import Path

import pytest
from gql_model import flatten, gql_with_advice, rank

PATH = os.environ.get("KINDLING_QUERY_CASES")
pytestmark = pytest.mark.skipif(not PATH, reason="KINDLING_QUERY_CASES is not set")


def comparable(row):
    """One time has many spellings."""
    return {
        name: rank(value) if isinstance(value, dict) and "$time" in value else json.dumps(value)
        for name, value in flatten(row)
    }


def wrong_answers(cases, ask):
    wrong = []
    for case in cases:
        rows = ask(case["gql"])["rows"]
        right = [row["key"] for row in rows] == case["keys"]
        if right and "rows" in case:
            right = [comparable(row["value"]) for row in rows] == [*map(comparable, case["rows"])]
        if not right:
            wrong.append(case["gql"])
    return wrong


def test_cases_by_scan_by_index_and_after_a_restart(server):
    lines = [json.loads(line) for line in Path(PATH).read_bytes().splitlines()]
    cases = [line for line in lines if "gql" in line]
    assert cases
    with server.connect() as client:
        for line in lines:
            if "put" in line:
                assert client.store(f"@@{line['put']}", line["value"]) == "STORED"
        assert wrong_answers(cases, lambda text: client.gql(f"{text} ALLOW SCAN")) == []
        assert wrong_answers(cases, lambda text: gql_with_advice(client, text)) == []
    with server.crash_and_restart().connect() as client:
        assert wrong_answers(cases, client.gql) == []
