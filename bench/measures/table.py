"""Figures with their spread, the targets that they are held to, and their Markdown."""

import math
import operator
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# One value from each run. It is empty if the plugin failed.
Sample = Sequence[float]

SMALLEST_SPREAD_SHOWN = 0.005


def size_text(size: int) -> str:
    for unit, shift in (("MiB", 20), ("KiB", 10)):
        if size >> shift and not size % (1 << shift):
            return f"{size >> shift} {unit}"
    return f"{size:,} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number_text(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def sample_text(sample: Sample | None) -> str:
    if not sample:
        return "" if sample is None else "failed"
    median = statistics.median(sample)
    spread = (max(sample) - min(sample)) / abs(median) if median else 0
    return number_text(median) + (f" ({spread:.0%})" if spread >= SMALLEST_SPREAD_SHOWN else "")


def ratio(ours: float, theirs: float) -> float:
    return ours / theirs if theirs else math.inf if ours else 1


RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}


@dataclass(frozen=True)
class Target:
    limit: float
    relation: str = "≤"
    is_ratio: bool = True  # to the other plugin's figure
    ceiling: float = math.inf  # for our own figure, besides a ratio

    def __str__(self) -> str:
        besides = f", and ≤ {number_text(self.ceiling)}" if self.ceiling < math.inf else ""
        return f"{'ratio ' * self.is_ratio}{self.relation} {self.limit:,g}{besides}"

    def holds(self, ours: float, theirs: float) -> bool:
        value = ratio(ours, theirs) if self.is_ratio else ours
        return bool(RELATIONS[self.relation](value, self.limit)) and ours <= self.ceiling


def at_most(limit: float) -> Target:
    return Target(limit, is_ratio=False)


FEWER, NO_MORE, NO_LESS = Target(1, "<"), Target(1), Target(1, "≥")


@dataclass(frozen=True)
class Row:
    measure: str
    ours: Sample
    theirs: Sample | None
    target: Target | None = None

    def verdict(self) -> str:
        """The medians decide. Some pair of runs may say otherwise, which the verdict admits."""
        if not self.target:
            return ""
        theirs = self.theirs if self.target.is_ratio else [0]
        if not self.ours or not theirs:
            return "unknown"
        is_met = self.target.holds(statistics.median(self.ours), statistics.median(theirs))
        agree = all(self.target.holds(a, b) == is_met for a in self.ours for b in theirs)
        return ("yes" if is_met else "**no**") + ("" if agree else ", within the spread")

    def cells(self) -> list[str]:
        quotient = ""
        if self.ours and self.theirs and statistics.median(self.theirs):
            quotient = f"{statistics.median(self.ours) / statistics.median(self.theirs):.2f}"
        figures = [sample_text(self.ours), sample_text(self.theirs), quotient]
        return [self.measure, *figures, str(self.target or ""), self.verdict()]


def grid(lines: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def markdown(rows: Iterable[Row], other: str) -> str:
    lines = [["Measure", "weft", other, "Ratio", "Target", "Met"]]
    lines += [["---", "---:", "---:", "---:", "---", "---"], *(row.cells() for row in rows)]
    return grid(lines)
