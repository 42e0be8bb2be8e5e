"""Rows of the table, their targets, and the file that keeps them."""

import json
import operator
from dataclasses import asdict, dataclass, field
from pathlib import Path

RELATIONS = {"≥": operator.ge, ">": operator.gt, "≤": operator.le, "<": operator.lt}
HEADINGS = ("Work", "kindling", "Against", "Ratio", "Target", "Result")
WIDTHS = (64, 12, 24, 8, 9, 6)


def number(value: float) -> str:
    """Three figures, which is more than a shared machine can repeat."""
    return f"{float(f'{value:.3g}'):,.10g}"


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit != "/s":
        return f"{number(value)} {unit}".strip()
    size, prefix = (1e6, "M") if value >= 1e6 else (1e3, "k") if value >= 1e3 else (1, "")
    return f"{number(value / size)}{prefix}/s"


@dataclass
class Row:
    """A target binds the ratio where there is a rival, and otherwise kindling's own figure."""

    work: str
    unit: str = ""
    ours: float | None = None
    rival: str = ""
    theirs: float | None = None
    target: str = ""  # Such as "≥ 2".
    note: str = ""
    failure: str = ""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours is not None and self.theirs else None

    @property
    def verdict(self) -> str:
        if self.failure:
            return "FAILED"
        judged = self.ratio if self.rival else self.ours
        if judged is None or not self.target:
            return ""
        relation, bound = self.target.split()
        return "met" if RELATIONS[relation](judged, float(bound)) else "missed"

    def cells(self) -> tuple[str, ...]:
        ours, theirs = quantity(self.ours, self.unit), quantity(self.theirs, self.unit)
        ratio = "" if self.ratio is None else f"{number(self.ratio)}x"
        target = self.target and self.target + ("x" if self.rival else f" {self.unit}")
        remark = " ".join((self.failure or self.note).split())
        verdict = f"{self.verdict} ({remark})".strip() if remark else self.verdict
        return self.work, ours, f"{self.rival} {theirs}".strip(), ratio, target.strip(), verdict


def text_line(cells: tuple[str, ...]) -> str:
    return " ".join(cell.ljust(width) for cell, width in zip(cells, WIDTHS, strict=True)).rstrip()


def markdown_line(cells: tuple[str, ...]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


@dataclass
class Results:
    machine: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    scenarios: dict[str, list[Row]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Results":
        if not path.exists():
            return cls()
        saved = json.loads(path.read_text())
        rows = {name: [Row(**row) for row in rows] for name, rows in saved["scenarios"].items()}
        return cls(saved["machine"], saved["versions"], rows)

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps(asdict(self), indent=1) + "\n")
        draft.replace(path)

    def merge(self, scenario: str, rows: list[Row], whole: bool) -> None:
        """A whole scenario replaces its earlier rows; part of one replaces only its own."""
        earlier = [] if whole else self.scenarios.get(scenario, [])
        self.scenarios[scenario] = list({row.work: row for row in earlier + rows}.values())

    def caption(self) -> str:
        return f"{', '.join(self.versions.values())}; on {self.machine}."

    def markdown(self) -> str:
        lines = [self.caption(), "", markdown_line(HEADINGS), "|---|--:|--:|--:|--:|---|"]
        for name, rows in self.scenarios.items():
            lines.append(markdown_line((f"**{name}**", "", "", "", "", "")))
            lines += [markdown_line(row.cells()) for row in rows]
        return "\n".join(lines)
