"""Random batches and changes of rules, against a model that checks every rule on every entity."""

import json
import random

from harness import SEED, Refused

PARENTS = {"B": "A", "C": "B"}
KEYS = [f"/A:{a}{rest}" for a in (1, 2) for rest in ("", "/B:1", "/B:2", "/B:1/C:1", "/B:2/C:1")]
KEYS += ["/R:1", "/R:2"]
UNIQUE = "INDEX ON B (u)"


def kind_of(key):
    return key.rpartition("/")[2][0]


def parent_of(key):
    return key.rpartition("/")[0]


def is_mortal(data, rules, key):
    inherits = rules.get(kind_of(key)) == "CASCADE" and parent_of(key) in data
    return data[key]["ttl"] > 0 or (inherits and is_mortal(data, rules, parent_of(key)))


def is_sound(data, rules):
    """`rules` maps B and C to a kind of interleaving, R to the kind it refers to, u to True."""

    def lasts(key):
        return key in data and not is_mortal(data, rules, key)

    for key, entity in data.items():
        rule = rules.get(kind_of(key))
        if rule and kind_of(key) == "R":
            target = entity["value"]["to"]["$key"]
            if kind_of(target) != rule or not lasts(target):
                return False
        elif rule and not (parent_of(key) in data if rule == "CASCADE" else lasts(parent_of(key))):
            return False
    values = [entity["value"]["u"] for key, entity in data.items() if kind_of(key) == "B"]
    values = [value for value in values if value is not None]
    return "u" not in rules or len(set(values)) == len(values)


def after_batch(data, rules, writes):
    after = {key: entity for key, entity in (data | writes).items() if entity}
    for key in sorted(after):
        orphaned = parent_of(key) in data and parent_of(key) not in after
        if orphaned and key not in writes and rules.get(kind_of(key)) == "CASCADE":
            del after[key]
    return after


def random_entity(rng):
    value = {"u": rng.choice([None, 1, 1.0, 2, 3]), "to": {"$key": rng.choice(KEYS)}}
    return {"value": value, "ttl": rng.choice([0, 0, 0, 9999])}


def random_declaration(rng, rules):
    """A statement, and the rules that it leaves."""
    name = rng.choice("BCRu")
    if name in rules and (name == "u" or rng.random() < 0.15):
        what = "to" if name == "R" else "PARENT"
        text = f"DROP {UNIQUE}" if name == "u" else f"ALTER KIND {name} DROP RULE {what}"
        return text, {other: rule for other, rule in rules.items() if other != name}
    if name == "u":
        return f"CREATE UNIQUE {UNIQUE}", rules | {"u": True}
    if name == "R":
        kind = rng.choice("ABC")
        return f"ALTER KIND R REQUIRE to KEY REFERENCES {kind}", rules | {"R": kind}
    rule = rng.choice(["CASCADE", "CASCADE", "PLAIN"])
    text = f"ALTER KIND {name} INTERLEAVE IN PARENT {PARENTS[name]}"
    return text + " ON DELETE CASCADE" * (rule == "CASCADE"), rules | {name: rule}


def declare(client, text):
    try:
        client.gql(text)
    except Refused as refusal:
        if "constraint:" not in str(refusal):
            raise
        return False
    return True


def test_exactly_what_would_break_a_rule_is_refused(start_server):
    server = start_server("--durability", "write")
    rng, data, rules = random.Random(SEED), {}, {}
    for _ in range(4):
        with server.connect() as client:
            for step in range(1000):
                if step == 500:
                    assert client.call("snapshot") == "OK"
                text, wanted = random_declaration(rng, rules)
                if rng.random() < 0.3:
                    assert declare(client, text) == is_sound(data, wanted), (text, data, rules)
                    rules = wanted if is_sound(data, wanted) else rules
                keys = rng.sample(KEYS, rng.choice([1, 1, 2, 3]))
                writes = {key: random_entity(rng) if rng.random() < 0.6 else None for key in keys}
                steps = [{"set": k} | e if e else {"delete": k} for k, e in writes.items()]
                after = after_batch(data, rules, writes)
                reply = client.store("@@/!", json.dumps({"write": steps}))
                assert (reply == "STORED") == is_sound(after, rules), (reply, steps, data, rules)
                data = after if reply == "STORED" else data
                assert client.keys("SELECT __key__") == sorted(data)
        server.crash_and_restart()
