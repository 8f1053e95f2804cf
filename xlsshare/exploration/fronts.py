"""Picks the points of each front from all that were solved, and makes their netlists."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import ceil, log10
from pathlib import Path
from typing import NamedTuple

from xlsshare.cost.scaling import at_working_scale
from xlsshare.cost.units import PICOSECONDS, figure_text
from xlsshare.errors import InputError
from xlsshare.exploration.points import Point, front
from xlsshare.exploration.sweep import Series
from xlsshare.flow.measured import checked_cost, measured_resources, text_to_measure
from xlsshare.flow.options import Bound, Evaluator, Options
from xlsshare.flow.output import output_for
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import digest_of, fingerprint
from xlsshare.report.results import Result
from xlsshare.support.collect import grouped
from xlsshare.tools import synthesis

_XLS_KINDS = ("fn", "proc", "block")


class Candidate(NamedTuple):
    """A point that may be on a front, with the result that it stands for."""

    point: Point
    result: Result
    series: Series
    bound: Bound | None

    @property
    def design(self) -> Design:
        """The result's design. Its Verilog is a netlist, even if nothing was changed."""
        return replace(self.result.design, keeps_text=False)


def candidates_of(series: Series) -> Iterator[Candidate]:
    """Yield a candidate for each bound that a series was solved for, the tightest first."""
    variant, original_delay = series.variant, series.solutions[None].before.delay

    def limit(bound: Bound | None) -> tuple[float, str]:
        """Return a bound's sort key. Its text breaks ties, since solutions come in any order."""
        return (bound.picoseconds(original_delay), _spelled(bound)) if bound else (float("inf"), "")

    scale = at_working_scale(series.options.model).scale
    for bound in sorted(series.solutions, key=limit):
        solved = series.solutions[bound]
        reset = solved.reset
        point = Point(
            variant.name,
            series.options.model.name,
            bound and _spelled(bound),
            area=_rounded(solved.after.area, scale.area),
            delay=_rounded(solved.after.delay, scale.delay),
            original_area=_rounded(solved.before.area, scale.area),
            original_delay=_rounded(solved.before.delay, scale.delay),
            folds=len(solved.folds),
            verdict=solved.verdict,
            fingerprint=fingerprint(solved.design),
            verilog=None,  # only the points that stay get files
            pyrtl=None,
            interval=series.interval,
            sequential=series.options.sequential,
            meets_bound=solved.after.delay <= limit(bound)[0],
            parameters=variant.parameters,
            delay_unit=series.options.model.units["delay"],
            reset=f"{reset.name}={reset.level}" if reset and reset.basis else None,
            contract=reset.contract if reset else None,
            is_original=solved.is_unchanged,
            resources=solved.after.resources,
            original_resources=solved.before.resources,
            port_options=_port_options(series.options),
        )
        yield Candidate(point, solved, series, bound)


def _port_options(options: Options) -> str:
    pairs = [("--stream", glob) for glob in options.streams]
    pairs += [("--spacing", f"{name}={cycles}") for name, cycles in options.spacing.items()]
    pairs += [("--steady", glob) for glob in options.steady]
    return shlex.join(word for pair in pairs for word in pair)


def _rounded(figure: float, scale: float) -> float:
    """Round to a tenth at the working scale, so that in any unit the same points are equal."""
    decimals = max(1, ceil(1 - log10(scale)))
    return round(round(figure / scale, 1) * scale, decimals)


def _spelled(bound: Bound) -> str:
    """Write a bound as `--max-delay` takes it."""
    return f"{bound.value:.12g}{'' if bound.is_ratio else 'ps'}"


def missed_bounds(points: Iterable[Point]) -> Iterator[str]:
    """Yield a sentence for each point that is slower than its bound."""
    for point in points:
        if not point.meets_bound:
            setting = f", --interval {point.interval}" if point.interval > 1 else ""
            setting += ", --sequential" if point.sequential else ""
            kind = "an estimated" if point.measured_delay is None else "a measured"
            delay = f"{kind} {figure_text(point.figures[0])} {point.delay_unit}"
            yield (
                f"{point.design}, for {point.target}{setting}: under --max-delay "
                f"{point.max_delay}, the longest path is {delay}"
            )


def measured(
    candidates: Sequence[Candidate],
    evaluator: Evaluator,
    jobs: int,
    asked: Collection[Bound | None],
) -> list[Candidate]:
    """Add synthesized figures, of the originals too. Equal designs are synthesized once.

    A bound that the user `asked` for is then met or missed as measured.
    """
    originals = {each.point.design: each.series.design for each in candidates}
    marks = {name: fingerprint(design) for name, design in originals.items()}
    designs = {marks[name]: design for name, design in originals.items()}
    designs |= {each.point.fingerprint: each.design for each in candidates}
    # Those that reach a front are read back when their files are made.
    texts = {k: text_to_measure(each, evaluator) for k, each in designs.items()}
    measure = partial(checked_cost, evaluator)
    costs = synthesis.measure_all(measure, texts.values(), jobs)
    found = []
    for each in candidates:
        text, original_text = texts[each.point.fingerprint], texts[marks[each.point.design]]
        own, original = costs[text], costs[original_text]
        point = replace(
            each.point,
            measured_area=own.area,
            measured_delay=own.delay,
            measured_original_area=original.area,
            measured_original_delay=original.delay,
            delay_unit=PICOSECONDS,
            resources=measured_resources(evaluator, text),
            original_resources=measured_resources(evaluator, original_text),
        )
        if each.bound and each.bound in asked:
            point = replace(point, meets_bound=own.delay <= each.bound.picoseconds(original.delay))
        found.append(each._replace(point=point))
    return found


def on_fronts(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep the Pareto-optimal candidates of each design and target, the fastest first."""
    groups = grouped(((each.point.design, each.point.target), each) for each in candidates)
    return [each for group in groups.values() for each in _front_of(group)]


def _front_of(group: Sequence[Candidate]) -> list[Candidate]:
    """Keep the candidates that neither another nor the original beats in time and area.

    Of equal ones, that stays which asks least of its user: a short interval, and no `sequential`.
    The original is added if it beats one, so that nothing is dropped without a point in its place.
    """
    plainest = sorted(group, key=lambda each: (each.point.interval, each.point.sequential))
    results = front(plainest, _costs)
    with_original = front([*results, _original_of(plainest[0])], _costs)
    beats_none = len(with_original) > len(results)
    return results if beats_none else with_original


def _costs(candidate: Candidate) -> tuple[float, float]:
    return candidate.point.costs


def _original_of(candidate: Candidate) -> Candidate:
    """Make the candidate for the design as it came."""
    design, result = candidate.series.design, candidate.result
    unchanged = Result(
        design,
        folds=(),
        verdict=result.verdict,
        before=result.before,
        after=result.before,
        target=result.target,
        units=result.units,
        bound=None,
        notes=design.notes,
        lemmas=(),
        seconds={},
        is_unchanged=True,
    )
    point = replace(candidate.point.original(), fingerprint=fingerprint(design))
    return Candidate(point, unchanged, candidate.series, None)


def is_from_xls(design: Design) -> bool:
    return all(entity.kind in _XLS_KINDS for entity in design.entities)


def with_netlists(candidate: Candidate, out: Path, files: dict[Path, str]) -> Candidate:
    """Add a candidate's netlists to `files`, and their paths and checks to its point.

    A design from XLS must have its `.ir`, and any other its Verilog. The other formats are written
    if they can express it.
    """
    point, design, variant = candidate.point, candidate.design, candidate.series.variant
    folder = re.sub(r"\W+", "_", variant.stem, flags=re.ASCII)[:64]
    stem = f"netlists/{folder}-{digest_of(variant.name).hex()[:6]}/{point.fingerprint[:15]}"
    verilog, pyrtl, ir = (f"{stem}{suffix}" for suffix in (".v", ".py", ".ir"))

    def simulated_in(name: str) -> int:
        files[out / name], coverage, _ = output_for(design, out / name)
        return coverage.simulated if coverage else 0

    if is_from_xls(candidate.series.design):
        files[out / ir] = output_for(candidate.result.design, out / ir).text
        point = replace(point, ir=ir)
    try:
        point = replace(point, verilog=verilog, simulated_in_verilog=simulated_in(verilog))
    except InputError:
        if not point.ir:
            raise
    with suppress(InputError):
        point = replace(point, pyrtl=pyrtl, simulated_in_pyrtl=simulated_in(pyrtl))
    return candidate._replace(point=point)


def ranked(points: Sequence[Point]) -> list[Point]:
    """Set `overall` on each point that no point of any design beats in time and area."""
    best = {
        (point.target, point.costs)
        for group in grouped((point.target, point) for point in points).values()
        for point in front(group, lambda point: point.costs)
    }
    return [replace(point, overall=(point.target, point.costs) in best) for point in points]
