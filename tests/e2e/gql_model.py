"""What a query means, worked out in the plainest way, and helpers to ask the server the same.

A key is a tuple of (kind, identifier) pairs. A condition is ("AND" | "OR", parts) or
(operator, property, operand).
"""

import base64
import itertools
import json
import operator
from dataclasses import dataclass, field
from datetime import datetime

from harness import Refused

KEY = "__key__"
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
NULL, BOOL, NUMBER, TIME, STRING, BYTES, KEY_TYPE, GEO = range(8)


def gql_with_advice(client, statement, namespace="", using=None):
    """Runs each statement that the server asks for, until it answers."""
    followed = set()
    while True:
        try:
            return client.gql(statement, namespace, using)
        except Refused as refusal:
            advice = str(refusal).partition("CLIENT_ERROR needs_index: ")[2]
            if not advice or advice in followed:
                raise
            followed.add(advice)
            client.gql(advice, namespace)


def key_text(key):
    return "".join(f"/{kind}:{identifier}" for kind, identifier in key)


def key_from_text(text):
    pairs = (element.split(":") for element in text[1:].split("/"))
    return tuple((kind, int(name) if name.isdigit() else name) for kind, name in pairs)


def rank(value):
    """Something that Python orders as the server orders values."""
    match value:
        case None:
            return (NULL,)
        case bool():
            return (BOOL, value)
        case int() | float():
            return (NUMBER, value)
        case str():
            return (STRING, value.encode())
        case {"$time": text}:
            return (TIME, datetime.fromisoformat(text))
        case {"$bytes": text}:
            return (BYTES, base64.b64decode(text))
        case {"$geo": point}:
            return (GEO, *point)
    key = key_from_text(value["$key"])
    return (KEY_TYPE, *((kind, isinstance(name, str), name) for kind, name in key))


def flatten(value, name=""):
    if isinstance(value, list):
        for element in value:
            yield from flatten(element, name)
    elif isinstance(value, dict) and not any(member.startswith("$") for member in value):
        for member, inner in value.items():
            yield from flatten(inner, f"{name}.{member}" if name else member)
    else:
        yield name, value


def properties_of(key, entity):
    """{property: {rank: value}}. Of 1 and 1.0, the integer stays."""
    properties = {}
    for name, value in [*flatten(entity), (KEY, {"$key": key_text(key)})]:
        values = properties.setdefault(name, {})
        if not isinstance(values.get(rank(value)), int):
            values[rank(value)] = value
    return properties


def branches_of(condition):
    match condition:
        case None:
            return [[]]
        case ("OR", parts):
            return [branch for part in parts for branch in branches_of(part)]
        case ("AND", parts):
            choices = itertools.product(*map(branches_of, parts))
            return [[term for branch in choice for term in branch] for choice in choices]
        case ("IN", name, values):
            return [[("=", name, value)] for value in values]
    return [[condition]]


def passes(value, relation, operand):
    if relation == "NOT IN":
        return value not in map(rank, operand)
    other = rank(operand)
    if relation == "HAS ANCESTOR":
        return value[: len(other)] == other
    if relation == "!=":
        return value != other
    return value[0] == other[0] and ORDERINGS[relation](value, other)


def passing(properties, branch, name):
    """The values of a property that meet all of the branch's inequalities on it."""
    tests = [(relation, operand) for relation, on, operand in branch if on == name]
    tests = [test for test in tests if test[0] != "="]
    return [v for v in properties.get(name, ()) if all(passes(v, *test) for test in tests)]


def matches(properties, branch):
    return all(
        rank(operand) in properties.get(name, ())
        if relation == "="
        else passing(properties, branch, name)
        for relation, name, operand in branch
    )


def sortable(properties, branch, name):
    terms = [term for term in branch if term[1] == name]
    if terms and all(relation == "=" for relation, _, _ in terms):
        return [rank(operand) for _, _, operand in terms]
    return passing(properties, branch, name)


@dataclass(frozen=True)
class Reversed:
    value: tuple

    def __lt__(self, other):
        return other.value < self.value


@dataclass
class Row:
    position: tuple
    key: tuple
    value: dict | None


@dataclass
class Query:
    kind: str | None
    where: tuple | None = None
    sorts: list = field(default_factory=list)  # Of (property, descending). The whole order.
    projected: list = field(default_factory=list)
    distinct: int = 0  # How many of the sorts.
    keys_only: bool = False

    def columns(self):
        return self.sorts if KEY in dict(self.sorts) else [*self.sorts, (KEY, False)]

    def rows_in_branch(self, properties, branch):
        """(position, projected values) for each row."""
        columns = list(self.columns())
        columns += [(name, False) for name in self.projected if name not in dict(columns)]
        choices = []
        for name, descending in columns:
            values = sorted(sortable(properties, branch, name), reverse=descending)
            choices.append(values if name in self.projected else values[:1])
        for choice in itertools.product(*choices):
            chosen = dict(zip(dict(columns), choice, strict=True))
            position = tuple(Reversed(chosen[n]) if down else chosen[n] for n, down in columns)
            yield position, tuple(chosen[name] for name in self.projected)

    def rows_of(self, key, entity):
        properties = properties_of(key, entity)
        earliest = {}
        for branch in branches_of(self.where):
            if matches(properties, branch):
                for position, values in self.rows_in_branch(properties, branch):
                    earliest[values] = min(position, earliest.get(values, position))
        for values, position in earliest.items():
            projection = {n: properties[n][v] for n, v in zip(self.projected, values, strict=True)}
            yield Row(position, key, projection or (None if self.keys_only else entity))

    def run(self, data, after=None):
        """All rows, or those that follow the row `after`."""
        chosen = (item for item in data.items() if self.kind in (None, item[0][-1][0]))
        rows = [row for key, entity in chosen for row in self.rows_of(key, entity)]
        rows.sort(key=lambda row: row.position)
        size = self.distinct or None
        if after:
            rows = [row for row in rows if after.position[:size] < row.position[:size]]
        groups = itertools.groupby(rows, lambda row: row.position[:size])
        return [next(group) for _, group in groups]

    def values(self, data, rows, name):
        """What an aggregate of a property sees in these rows."""
        for row in rows:
            if name in self.projected:
                yield row.value[name]
                continue
            properties = properties_of(row.key, data[row.key])
            branches = [branch for branch in branches_of(self.where) if matches(properties, branch)]
            for value in {v for branch in branches for v in passing(properties, branch, name)}:
                yield properties[name][value]

    def text(self, using):
        """Puts the operands into `using`."""
        shape = ", ".join(self.projected) or (KEY if self.keys_only else "*")
        if self.distinct:
            names = ", ".join(name for name, _ in self.sorts[: self.distinct])
            shape = f"DISTINCT ON ({names}) {shape}"
        order = ", ".join(name + " DESC" * descending for name, descending in self.sorts)
        return (
            f"SELECT {shape}"
            + (f" FROM {self.kind}" if self.kind else "")
            + (f" WHERE {condition_text(self.where, using)}" if self.where else "")
            + (f" ORDER BY {order}" if order else "")
        )


def condition_text(condition, using):
    if condition[0] in ("AND", "OR"):
        parts = (condition_text(part, using) for part in condition[1])
        return "(" + f" {condition[0]} ".join(parts) + ")"
    relation, name, operand = condition
    if isinstance(operand, int | float) or operand is None:
        return f"{name} {relation} {json.dumps(operand)}"
    binding = f"v{len(using)}"
    using[binding] = operand
    return f"{name} {relation} @{binding}"


def aggregate(function, values):
    numbers = [value for value in values if rank(value)[0] == NUMBER]
    if function == "SUM":
        return sum(numbers)
    if function == "AVG":
        return sum(numbers) / len(numbers) if numbers else None
    extreme = min if function == "MIN" else max
    return extreme((value for value in values if value is not None), key=rank, default=None)
