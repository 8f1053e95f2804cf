"""What an exploration gives back, and its files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import TypeVar

from xlsshare.support.tables import csv_text

FORMAT = 1
T = TypeVar("T")


@dataclass(frozen=True)
class Point:
    """One proved netlist. `area` and `delay` are estimates. Paths start in the output folder."""

    design: str
    target: str
    max_delay: str | None  # the tightest bound that gave it
    area: float
    delay: float
    original_area: float
    original_delay: float
    folds: int
    verdict: str
    fingerprint: str
    verilog: str
    pyrtl: str | None  # None if PyRTL cannot express the design
    overall: bool = False  # no point of any design, for this target, is better
    measured_area: float | None = None
    measured_delay: float | None = None


@dataclass(frozen=True)
class Exploration:
    """What `explore` gives: the points of every front, and the designs that failed."""

    points: tuple[Point, ...]
    units: Mapping[str, Mapping[str, str]]  # by target
    failures: tuple[str, ...]
    solved: int  # optimizations that ran; the rest came from the cache


def front(entries: Iterable[tuple[float, float, T]]) -> list[T]:
    """Of (delay, area, item), the items that no other beats, fastest first. First wins a tie."""
    kept: list[tuple[float, float, T]] = []
    for entry in sorted(entries, key=lambda entry: entry[:2]):
        if not kept or entry[1] < kept[-1][1]:
            kept.append(entry)
    return [item for _, _, item in kept]


def points_json(found: Exploration) -> str:
    units = {target: dict(units) for target, units in found.units.items()}
    points = list(map(asdict, found.points))
    stored = {"version": FORMAT, "units": units, "points": points, "failures": found.failures}
    return json.dumps(stored, indent=2) + "\n"


def points_csv(points: Sequence[Point]) -> str:
    return csv_text(
        [[field.name for field in fields(Point)], *(asdict(p).values() for p in points)]
    )
