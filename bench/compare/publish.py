"""Writes results into the manual, as a table and a chart."""

import math
from html import escape
from pathlib import Path

from .machine import Failure
from .results import Results, Row, number

BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"
PEERS = ("memcached", "Valkey", "Redis", "Tarantool")

WIDTH, LABEL_WIDTH, TOP, ROW_HEIGHT, DOUBLING_WIDTH = 960, 470, 64, 20, 70
DOUBLINGS = range(-1, 5)  # The axis runs from half to 16 times.
INK, MET, MISSED = "#24292f", "#2a78b5", "#d9822b"


def advantage(row: Row, ratio: float) -> float:
    """Turns a ratio so that more is better."""
    return 1 / ratio if row.target[0] in "≤<" else ratio


def position(times: float) -> float:
    doublings = min(max(math.log2(times), DOUBLINGS[0]), DOUBLINGS[-1])
    return round(LABEL_WIDTH + (doublings - DOUBLINGS[0]) * DOUBLING_WIDTH, 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(row: Row, ratio: float, y: int) -> list[str]:
    times = advantage(row, ratio)
    left, right = sorted((position(1), position(times)))
    goal = position(advantage(row, float(row.target.split()[1])))
    colour = MET if row.verdict == "met" else MISSED
    return [
        text(LABEL_WIDTH - 10, y + 11, row.work, "end"),
        f'<rect x="{left}" y="{y}" width="{right - left:.1f}" height="14" fill="{colour}"/>',
        f'<path d="M{goal} {y - 2}v18" stroke="{INK}" stroke-width="2"/>',
        text(max(right, goal) + 6, y + 11, f"{number(times)}x {row.rival}"),
    ]


def chart(results: Results) -> str:
    bars = [
        (row, row.ratio)
        for name, rows in results.scenarios.items()
        for row in rows
        if not name.startswith("wide") and row.rival in PEERS and row.target
        if row.ratio and row.ratio > 0
    ]
    height = TOP + len(bars) * ROW_HEIGHT + 10
    title = "How many times better kindling does than the best peer"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img"'
        f' font-family="sans-serif" font-size="12" fill="{INK}"><title>{title}</title>',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(WIDTH / 2, 22, f"{title}. A tick marks the target; orange misses it.", "middle"),
    ]
    for times in (2.0**doublings for doublings in DOUBLINGS):
        parts.append(f'<path d="M{position(times)} {TOP - 8}V{height - 6}" stroke="#d0d7de"/>')
        parts.append(text(position(times), TOP - 14, f"{times:g}x", "middle"))
    for index, (row, ratio) in enumerate(bars):
        parts += bar(row, ratio, TOP + index * ROW_HEIGHT)
    return "\n".join([*parts, "</svg>\n"])


def publish(results: Results, page: Path) -> None:
    if not results.scenarios:
        raise Failure("there are no results to publish")
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise Failure(f"{page} lacks {BEGIN} or {END}")
    picture = page.with_suffix(".svg")
    picture.write_text(chart(results))
    figure = f"![kindling against the best peer, row by row]({picture.name})"
    page.write_text(f"{before}{BEGIN}\n{figure}\n\n{results.markdown()}\n{END}{after}")
