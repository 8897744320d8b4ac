"""Numbers with their units, and tables of text."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lagrange_control.description.parts import Joint


class Units(NamedTuple):
    """`error` is a thousandth of `position`."""

    position: str
    error: str
    velocity: str
    acceleration: str
    effort: str


REVOLUTE = Units("rad", "mrad", "rad/s", "rad/s²", "N·m")
PRISMATIC = Units("m", "mm", "m/s", "m/s²", "N")
EITHER = Units(*(f"{a} or {b}" for a, b in zip(REVOLUTE, PRISMATIC, strict=True)))


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]  # the first is the header

    def __str__(self) -> str:
        return "\n  ".join([self.title, *("  ".join(x).rstrip() for x in padded(self.rows))])


def padded(rows: list[list[str]]) -> list[list[str]]:
    """The cells, each as wide as the widest of its column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]


def units_of(joint: Joint) -> Units:
    return PRISMATIC if joint.kind == "prismatic" else REVOLUTE


def common_units(joints: Iterable[Joint]) -> Units:
    """For an axis that all of these joints share."""
    kinds = set(map(units_of, joints))
    return kinds.pop() if len(kinds) == 1 else EITHER


def number(value: float, digits: int = 4) -> str:
    """A figure for a table. What rounding left of a zero, such as −5e-16, prints as 0."""
    return f"{value if not abs(value) < 1e-10 else 0:.{digits}g}"


def with_unit(value: float, unit: str, decimals: int | None = None) -> str:
    """A number and its unit, or "unknown". By default it has three digits, as in −0.0123 N·m."""
    if not math.isfinite(value):
        return "unknown"
    if decimals is None and abs(value) >= 1e6:
        return f"{value:.2e} {unit}".replace("-", "−")
    if decimals is None:
        value = round(value, 6)
        decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 6) if value else 0
    return f"{round(value, decimals) + 0.0:.{decimals}f} {unit}".replace("-", "−")


def share_of_limit(value: float, limit: float, unit: str) -> str:
    """Such as "30% of the 150 N·m limit"."""
    if not 0 < limit < math.inf:
        return "no limit"
    percent = 100 * abs(value) / limit
    share = "under 1" if percent < 1 else f"{percent:.0f}" if percent < 1e4 else "over 10,000"
    return f"{share}% of the {limit:.4g} {unit} limit"
