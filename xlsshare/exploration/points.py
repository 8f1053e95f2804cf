"""What an exploration gives back, and its files."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from operator import le
from typing import TypeVar

from xlsshare.cost.families import Resources
from xlsshare.cost.units import PICOSECONDS, to_digits
from xlsshare.support.tables import csv_text

FORMAT = 1
_NOT_ONE_COLUMN = ("parameters", "resources", "original_resources")
T = TypeVar("T")
Parameter = str | int | float | bool | None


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
    verilog: str | None  # None if only XLS can make a netlist of it, as of a proc
    pyrtl: str | None  # None if PyRTL cannot express the design
    overall: bool = False  # no point of any design, for this target, is better
    measured_area: float | None = None
    measured_delay: float | None = None
    interval: int = 1
    sequential: bool = False
    meets_bound: bool = True  # as measured, if it was and the user gave the bound; else estimated
    measured_original_area: float | None = None
    measured_original_delay: float | None = None
    parameters: Mapping[str, Parameter] = field(default_factory=dict, hash=False)  # of the grid
    delay_unit: str = PICOSECONDS  # of `figures`; another only if the cost model's is not a time
    # How many values of each netlist could only be simulated when it was read back.
    simulated_in_verilog: int = 0
    simulated_in_pyrtl: int = 0
    reset: str | None = None  # the original's that was taken, as `NAME=LEVEL`
    contract: str | None = None  # with an interval, what ends a step
    ir: str | None = None  # for a design that came as XLS IR or DSLX
    is_original: bool = False  # nothing was changed
    # What it takes of an FPGA, and what the original does: as measured, or else as estimated.
    resources: Resources | None = None
    original_resources: Resources | None = None
    port_options: str = ""  # its --stream, --spacing and --steady, as on a command line

    @property
    def netlist(self) -> str:
        """The path of its Verilog, or else of its XLS IR."""
        path = self.verilog or self.ir
        assert path
        return path

    @property
    def figures(self) -> tuple[float, float]:
        """The delay and the area by which it is ranked: as measured, or else as estimated."""
        if self.measured_delay is None or self.measured_area is None:
            return self.delay, self.area
        return self.measured_delay, self.measured_area

    @property
    def original_figures(self) -> tuple[float, float]:
        """As `figures`, of the design as it came."""
        if self.measured_original_delay is None or self.measured_original_area is None:
            return self.original_delay, self.original_area
        return self.measured_original_delay, self.measured_original_area

    @property
    def costs(self) -> tuple[float, float]:
        """What points are compared by: the time for one result, and the area."""
        delay, area = self.figures
        return self.interval * delay, area

    @property
    def throughput(self) -> float | None:
        """Millions of results a second, at the fastest clock.

        None for a design of only wires, or if its delay is not a time.
        """
        picoseconds, _ = self.costs
        if not picoseconds or self.delay_unit != PICOSECONDS:
            return None
        rate = 1e6 / picoseconds
        return round(rate, 4) if rate >= 0.1 else to_digits(rate, 4)

    def original(self) -> "Point":
        """Return the point of the design as it came, without a fingerprint and files."""
        return Point(
            self.design,
            self.target,
            max_delay=None,
            area=self.original_area,
            delay=self.original_delay,
            original_area=self.original_area,
            original_delay=self.original_delay,
            folds=0,
            verdict=self.verdict,
            fingerprint="",
            verilog=None,
            pyrtl=None,
            measured_area=self.measured_original_area,
            measured_delay=self.measured_original_delay,
            measured_original_area=self.measured_original_area,
            measured_original_delay=self.measured_original_delay,
            parameters=self.parameters,
            delay_unit=self.delay_unit,
            is_original=True,
            resources=self.original_resources,
            original_resources=self.original_resources,
        )


@dataclass(frozen=True)
class Exploration:
    """What `explore` gives: the points of every front, and the designs that failed."""

    points: tuple[Point, ...]
    units: Mapping[str, Mapping[str, str]]  # by target
    failures: tuple[str, ...]
    solved: int  # optimizations that ran; the rest came from the cache
    intervals: tuple[int, ...] = (1,)  # that were tried
    missed_bounds: tuple[str, ...] = ()  # one sentence each, even if no point shows the miss
    reached_time_limit: bool = False
    unanswered: int = 0  # optimizations for which no worker of the caller's answered in time
    limits: tuple[str, ...] = ()  # of the proofs
    hints: tuple[str, ...] = ()  # options that are worth another run
    notes: tuple[str, ...] = ()  # what was dropped, left out, or not solved exactly

    @property
    def is_measured(self) -> bool:
        return any(point.measured_area is not None for point in self.points)


def front(items: Iterable[T], costs: Callable[[T], tuple[float, ...]]) -> list[T]:
    """Return the Pareto-optimal items, in the order of their costs. The first wins a tie."""
    kept: list[T] = []
    for item in sorted(items, key=costs):
        if not any(all(map(le, costs(other), costs(item))) for other in kept):
            kept.append(item)
    return kept


def _stored(point: Point) -> dict[str, object]:
    used = {"resources": point.resources, "original_resources": point.original_resources}
    counts = {key: each and each._asdict() for key, each in used.items()}
    return asdict(point) | counts | {"throughput": point.throughput}


def points_json(found: Exploration) -> str:
    """Return the text of `points.json`."""
    stored = {
        "version": FORMAT,
        "units": {target: dict(units) for target, units in found.units.items()},
        "points": list(map(_stored, found.points)),
        "failures": found.failures,
        "intervals": found.intervals,
        "missed_bounds": found.missed_bounds,
        "reached_time_limit": found.reached_time_limit,
        "limits": found.limits,
        "hints": found.hints,
        "notes": found.notes,
    }
    return json.dumps(stored, indent=2) + "\n"


def points_csv(points: Sequence[Point]) -> str:
    """Return the text of `points.csv`, with a column for each parameter at the end."""
    columns = [each.name for each in fields(Point) if each.name not in _NOT_ONE_COLUMN]
    columns.insert(columns.index("delay_unit"), "throughput")
    names = list(dict.fromkeys(name for point in points for name in point.parameters))
    rows: list[list[object]] = [
        [*columns, *Resources._fields, *(f"parameters.{name}" for name in names)]
    ]
    for point in points:
        rows.append([getattr(point, each) for each in columns])
        rows[-1] += point.resources or [None] * len(Resources._fields)
        rows[-1] += [point.parameters.get(name) for name in names]
    return csv_text(rows)
