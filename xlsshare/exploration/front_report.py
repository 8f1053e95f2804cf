"""An exploration's fronts, for a terminal and as a page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from xlsshare.cost.units import PICOSECONDS, figure_text
from xlsshare.exploration.points import Exploration, Point, front
from xlsshare.report.plots import Axis, Mark, Plot, axis_for
from xlsshare.report.rendering import page
from xlsshare.report.text import ratio
from xlsshare.support.words import counted, listed

_MEASURED_UNIT = "library units"  # a Liberty file does not say in what its areas are
_MAX_PRINTED_NOTES = 10  # the page has them all


class _Panel(NamedTuple):
    """The points of one design for one target."""

    design: str
    target: str
    unit: str  # of area
    points: list[Point]
    absent: list[str]  # the intervals that were tried and have no point

    @property
    def delay_unit(self) -> str:
        return self.points[0].delay_unit

    @property
    def original(self) -> Point:
        """The design as it came. It has files only if it is one of the points."""
        unchanged = (point for point in self.points if point.is_original)
        return next(unchanged, self.points[0].original())

    @property
    def rows(self) -> list[Point]:
        """The original, and then the other points."""
        original = self.original
        return [original, *(point for point in self.points if point is not original)]


def _panels(found: Exploration) -> Iterator[_Panel]:
    """Group the points by design and target, each group for one table and plot."""
    for (design, target), group in groupby(found.points, lambda p: (p.design, p.target)):
        points = list(group)
        unit = found.units[target]["area"]
        if found.is_measured:
            unit = "LUT equivalents" if points[0].resources else _MEASURED_UNIT
        absent = sorted(set(found.intervals) - {point.interval for point in points})
        yield _Panel(design, target, unit, points, list(map(str, absent)))


def _rate(point: Point) -> str:
    """Write a point's throughput in millions of results a second."""
    if point.delay_unit != PICOSECONDS:
        return "unknown"
    if (rate := point.throughput) is None:
        return "unlimited"
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def _rate_ratio(point: Point) -> str:
    """Write a point's throughput as a ratio to the original's."""
    (time, _), (original_time, _) = point.costs, point.original_figures
    if not time:  # a design of only wires
        return "unlimited" if original_time else "1.00"
    return ratio(original_time, time)


def _settings(point: Point) -> str:
    """Write the options with which `opt` gives a point. The original has only a bound it misses."""
    if point.is_original and point.meets_bound:
        return ""
    options = [f"--interval {point.interval}"] if point.interval > 1 else []
    options += ["--sequential"] if point.sequential else []
    options += [point.port_options] if point.port_options else []
    options += [f"--max-delay {point.max_delay}"] if point.max_delay else []
    return " ".join(options)


def _absence(panel: _Panel, found: Exploration) -> str:
    """Say why some intervals have no point."""
    cause = "another row is at least as small and as fast"
    if found.failures:
        cause += ", or it failed"
    return f"no point at an interval of {listed(panel.absent)}: {cause}"


def _line(point: Point, unit: str, *, has_intervals: bool) -> str:
    """Write a row of the terminal's table."""
    (delay, area), (old_delay, old_area) = point.figures, point.original_figures
    line = f"{figure_text(delay):>9} {point.delay_unit} ({ratio(delay, old_delay)})"
    line += f" {figure_text(area):>11} {unit} ({ratio(area, old_area)})"
    if has_intervals:
        rate = f"{_rate(point):>7} M results/s" if point.delay_unit == PICOSECONDS else "throughput"
        line += f" {rate} ({_rate_ratio(point)})"
    words = (point.verilog or point.ir, "the original" * point.is_original, _settings(point))
    line = "  ".join([line, *filter(None, words)])
    return line if point.meets_bound else f"{line}, NOT met"


def front_summary(found: Exploration) -> Iterator[str]:
    """Yield the lines that `explore` prints: the points of each design, for each target."""
    kind = "measured, as optimized" if found.is_measured else "estimated"
    for panel in _panels(found):
        yield f"{panel.design}, {kind} for {panel.target}:"
        for point in panel.rows:
            yield _line(point, panel.unit, has_intervals=len(found.intervals) > 1)
            if point.resources:
                yield f"{'':10}{point.resources}"
        if panel.absent:
            yield f"  {_absence(panel, found)}"
    yield from (f"bound NOT met: {missed}" for missed in found.missed_bounds)
    yield f"{counted(len(found.points), 'proved point')}; {found.solved} solved in this run"
    yield from (f"  {limit}" for limit in found.limits)
    yield from (f"hint: {hint}" for hint in found.hints)


def front_notes(found: Exploration) -> Iterator[str]:
    """Yield the notes that `explore` prints, as many as fit on a screen."""
    yield from found.notes[:_MAX_PRINTED_NOTES]
    if len(found.notes) > _MAX_PRINTED_NOTES:
        yield f"and {len(found.notes) - _MAX_PRINTED_NOTES:,} more; the page lists them all"
    if found.unanswered:
        yield f"no worker answered in time for {counted(found.unanswered, 'point')}"
    if found.reached_time_limit:
        yield "the time limit was reached, so some points are only the best so far"


def front_page(found: Exploration) -> str:
    """Return the HTML page of an exploration: a plot and a table for each design and target."""
    has_intervals = len(found.intervals) > 1
    kind = "measured" if found.is_measured else "estimated"

    def plot(panel: _Panel) -> Plot:
        has_rates = has_intervals and panel.delay_unit == PICOSECONDS
        return (_area_and_throughput if has_rates else _area_and_delay)(panel, kind)

    return page(
        "front.html",
        found=found,
        panels=[(panel, plot(panel)) for panel in _panels(found)],
        has_intervals=has_intervals,
        kind=kind,
        picoseconds=PICOSECONDS,
        figure=figure_text,
        rate=_rate,
        rate_ratio=_rate_ratio,
        settings=_settings,
        absence=_absence,
    )


def _area_and_delay(panel: _Panel, kind: str) -> Plot:
    """Plot each point's area against the time for one result, and the original as a cross."""
    dots = [_dot(p, p.costs[0], panel.unit, kind, "") for p in panel.points]
    what = "delay times interval" if any(p.interval > 1 for p in panel.points) else "delay"
    delay, _ = panel.points[0].original_figures
    marks = [_mark_of_the_original(delay, panel, kind), *dots]
    x = axis_for(f"{kind} {what}, {panel.delay_unit}", [m.x for m in marks], from_zero=False)
    return _plot(x, marks, front(dots, lambda dot: (dot.x, dot.y)), panel.unit, kind)


def _area_and_throughput(panel: _Panel, kind: str) -> Plot:
    """Plot area against throughput, and label the smallest point of each interval."""
    smallest = {point.interval: point for point in panel.points}
    dots = []
    for point in panel.points:
        label = f"N={point.interval}" if point is smallest[point.interval] else ""
        if point.throughput is not None:
            dots.append(_dot(point, point.throughput, panel.unit, kind, label))
    delay, _ = panel.points[0].original_figures
    marks = [_mark_of_the_original(1e6 / delay, panel, kind), *dots] if delay else dots
    title = f"{kind} throughput, million results/s"
    x = axis_for(title, [0, *(mark.x for mark in marks)], from_zero=True)
    return _plot(x, marks, front(dots, lambda dot: (-dot.x, dot.y)), panel.unit, kind)


def _plot(x: Axis, marks: Sequence[Mark], line: Sequence[Mark], unit: str, kind: str) -> Plot:
    y = axis_for(f"{kind} area, {unit}", [0, *(mark.y for mark in marks)], from_zero=True)
    return Plot(x, y, marks, line)


def _dot(point: Point, x: float, unit: str, kind: str, label: str) -> Mark:
    """Make the mark of one point in a plot, with a tooltip and a link to its netlist."""
    delay, area = point.figures
    name = "the original" if point.is_original else _settings(point) or "no options"
    tip = f"{name}: {figure_text(area)} {unit}"
    tip += f", {figure_text(delay)} {point.delay_unit}"
    if point.delay_unit == PICOSECONDS:
        tip += f", {_rate(point)} million results/s ({_rate_ratio(point)})"
    tip += f", {kind}" if point.meets_bound else f", {kind}; the bound is NOT met"
    return Mark(x, area, tip, point.netlist, label, is_fault=not point.meets_bound)


def _mark_of_the_original(x: float, panel: _Panel, kind: str) -> Mark:
    delay, area = panel.points[0].original_figures
    figures = f"{figure_text(area)} {panel.unit}, {figure_text(delay)} {panel.delay_unit}"
    return Mark(x, area, f"the original: {figures}, {kind}")
