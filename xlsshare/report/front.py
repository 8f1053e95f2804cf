"""An exploration's front, for a terminal and as a page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from markupsafe import Markup

from xlsshare.flow.points import Exploration, Point
from xlsshare.report.drawing import Plot, page
from xlsshare.report.text import ratio

_MAX_LEGEND_DESIGNS = 10  # with more, the colours repeat, so there is no legend


def front_summary(found: Exploration) -> Iterator[str]:
    """The lines that `explore` prints: the points of each design, for each target."""
    for (design, target), points in groupby(found.points, lambda p: (p.design, p.target)):
        unit = found.units[target]["area"]
        yield f"{design}, estimated for {target}:"
        for p in points:
            delay = f"{p.delay:9,.0f} ps ({ratio(p.delay, p.original_delay)})"
            yield f"{delay} {p.area:11,.0f} {unit} ({ratio(p.area, p.original_area)})  {p.verilog}"
    count = len(found.points)
    yield f"{count} proved point{'s' * (count != 1)}; {found.solved} solved in this run"


def front_page(found: Exploration) -> str:
    """The HTML page of an exploration, with a plot and the points for each target."""
    targets = []
    for target, units in found.units.items():
        if points := [point for point in found.points if point.target == target]:
            targets.append((target, units["area"], points, _plot(points, units["area"])))
    measured = any(point.measured_area is not None for point in found.points)
    return page("front.html", targets=targets, failures=found.failures, measured=measured)


def _plot(points: Sequence[Point], unit: str) -> Markup:
    """Plot area against delay: a line of steps for each design, and a cross for its original."""
    plot = Plot()
    with plot.drawn(4.8) as axes:
        lines, names = [], []
        for design, group in groupby(points, lambda point: point.design):
            own = list(group)
            (line,) = axes.step([p.delay for p in own], [p.area for p in own], where="post", lw=1.2)
            axes.plot(
                own[0].original_delay, own[0].original_area, "x", color=line.get_color(), ms=9
            )
            for point in own:
                axes.plot(
                    point.delay, point.area, "o", color=line.get_color(), ms=7, url=point.verilog
                )
            lines.append(line)
            names.append(ascii(Path(design).name)[1:-1][:48])
        if len(lines) <= _MAX_LEGEND_DESIGNS:
            axes.legend(lines, names, frameon=False)
        axes.set(xlabel="estimated delay, ps", ylabel=f"estimated area, {unit}")
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.25)
    return plot.svg
