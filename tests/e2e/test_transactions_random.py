"""Whatever plan a query takes, a write that changes its answer fails the commit."""

import collections

from gql_model import gql_with_advice, key_text
from harness import SEED
from test_gql_random import NAMES, Game


def random_statement(game, using):
    query = game.query()
    window = f"LIMIT {game.random.choice([0, 1, 3, 500])} OFFSET {game.random.choice([0, 0, 20])}"
    if game.chance(0.3):
        query.sorts, query.projected, query.distinct = [], [], 0
        window = game.random.choice(["", window])
    text = f"{query.text(using)} {window}"
    if game.chance(0.35):
        name = game.random.choice(NAMES)
        call = game.random.choice(["COUNT(*)", "COUNT_UP_TO(4)", f"MIN({name})", f"MAX({name})"])
        text = f"AGGREGATE {call} AS n OVER ({text})"
    return text + " ALLOW SCAN" * game.chance(0.3)


def answer(client, text, using):
    page = gql_with_advice(client, text, using=using)
    return page["rows"], page["more"]


def test_a_changed_answer_is_always_a_conflict(start_server):
    server = start_server("--durability", "off")
    outcomes = collections.Counter()
    with server.connect() as writer:
        readers = [server.connect() for _ in range(8)]
        game = Game(writer, SEED)
        for _ in range(150):
            for statement in writer.gql("SHOW INDEXES")["rows"][20:]:
                writer.gql(statement["value"]["statement"].replace("CREATE", "DROP"))
            while len(game.data) < 70:
                game.write()
            asked = []
            for _ in readers:
                using = {}
                text = random_statement(game, using)
                answer(writer, text, using)
                asked.append((text, using))
            seen = []
            for reader, question in zip(readers, asked, strict=True):
                assert reader.call("begin /") == "OK"
                seen.append(answer(reader, *question))
            for _ in range(3):
                key = game.random.choice([game.key(), game.random.choice(list(game.data))])
                if game.chance(0.4):
                    game.remove("delete {}")
                else:
                    game.data[key] = game.entity()
                    assert writer.store(f"@@{key_text(key)}", game.data[key]) == "STORED"
            for reader, question, before in zip(readers, asked, seen, strict=True):
                outcome = (answer(writer, *question) != before, reader.call("commit"))
                assert outcome != (True, "OK"), question
                outcomes[outcome] += 1
        for reader in readers:
            reader.close()
    assert outcomes[True, "EXISTS"] > 50
    assert outcomes[False, "OK"] > 300
