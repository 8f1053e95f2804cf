"""Lays out a scatter plot. Positions are percentages, so that the page can give it any width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_MAX_STEPS = 4  # between an axis's least and greatest value; so many labels fit on a phone


class Mark(NamedTuple):
    """One thing to plot."""

    x: float
    y: float
    tip: str  # shown while the pointer or the focus is on it
    link: str | None = None  # a mark with no link is drawn as a cross
    label: str = ""  # always shown beside it
    is_fault: bool = False


class Axis(NamedTuple):
    """An axis from one round number to another."""

    title: str
    ticks: list[float]

    def percent(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def labels(self) -> list[tuple[float, str]]:
        """Return the position and the text of each tick."""
        return [(self.percent(tick), f"{tick:,.10g}") for tick in self.ticks]


class Plot(NamedTuple):
    """Marks, and a line of steps through those that are on a front."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    front: Sequence[Mark]  # from the largest to the smallest

    def steps(self) -> str:
        """Write the corners of the line as the points of an SVG polyline."""
        corners: list[tuple[float, float]] = []
        for mark in self.front:
            x, y = self.x.percent(mark.x), 100 - self.y.percent(mark.y)
            corners += [(x, corners[-1][1]), (x, y)] if corners else [(x, y)]
        return " ".join(f"{x:g},{y:g}" for x, y in corners)


def axis_for(title: str, values: Sequence[float], *, from_zero: bool) -> Axis:
    """Make an axis that holds all the values, with ticks at multiples of 1, 2 or 5."""
    low, high = 0.0 if from_zero else min(values), max(values)
    if low == high:
        low, high = 0.9 * low, 1.1 * high or 1.0
    least = (high - low) / _MAX_STEPS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    numbers = range(math.floor(low / step), math.ceil(high / step) + 1)
    return Axis(title, [step * number for number in numbers])
