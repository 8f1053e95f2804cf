"""The page of one optimization: a single file that works offline."""

from collections.abc import Sequence
from dataclasses import replace

from xlsshare.cost.families import RESOURCE_NAMES
from xlsshare.cost.units import PICOSECONDS
from xlsshare.report.alternatives import NO_ALTERNATIVES, Alternatives
from xlsshare.report.diffs import diffs_of
from xlsshare.report.explain import changes_of, left_alone
from xlsshare.report.longest_path import longest_path
from xlsshare.report.rendering import page
from xlsshare.report.results import Outcome, Result, Written
from xlsshare.report.text import (
    MEASURED_FPGA_AREA,
    about_output,
    has_estimates,
    how_met,
    limits_of_verdict,
    meaning_of_verdict,
    reset_in_words,
    throughputs,
)
from xlsshare.scheduling.chart import Chart
from xlsshare.support.collect import grouped
from xlsshare.transforms.remarks import Operator, with_call

# These keep the page of a large design quick to make, and to open.
_MAX_EXAMPLES = 200  # of inputs that need two operators at once, in an entity
_MAX_CHARTED = 100  # units, and registers, in the chart of a schedule

_Row = tuple[str, float, float]  # what a figure is, and its value before and after


def result_page(
    outcome: Outcome,
    notes: Sequence[str],
    others: Alternatives = NO_ALTERNATIVES,
    outputs: Sequence[Written] = (),
) -> str:
    """Return the HTML report: the folds, the areas, the longest path, and what did not share."""
    result = outcome.result
    alone = left_alone(outcome, others=others, examples=_MAX_EXAMPLES)
    refused = [each for each in alone if each.outcome != "shared"]
    return page(
        "result.html",
        result=result,
        name=result.design.top or result.design.name,
        meaning=meaning_of_verdict(result),
        conditions=list(limits_of_verdict(result)),
        outputs=[(each.path, list(about_output(each, result))) for each in outputs],
        reset=list(reset_in_words(result.reset)),
        physical_registers=_shared_registers(outcome),
        notes=notes,
        diffs=diffs_of(result),
        chart=_chart(result),
        charted=_MAX_CHARTED,
        areas=_areas(result),
        folds=sorted(result.folds, key=lambda fold: -fold.saving),
        was_folded=others.by_estimate or any(each.was_folded for each in outcome.entities),
        changes=list(changes_of(outcome)),
        path=longest_path(outcome),
        figures=_figures(result),
        how_met=how_met(result),
        hints=list(others.hints(result)),
        refused=sorted(refused, key=lambda entry: -max(entry.missed, 0)),
    )


def _chart(result: Result) -> Chart | None:
    """Return the schedule, with each operator marked with the call that it is in."""
    if result.schedule is None:
        return None
    top, units = result.design.main, []
    for unit in result.schedule.units:
        operators = {cycle: with_call(each, top) for cycle, each in unit.operators.items()}
        units.append(replace(unit, operators=operators))
    return replace(result.schedule, units=tuple(units))


def _areas(result: Result) -> list[_Row]:
    """List each op, with its estimated area before and after."""
    before, after = result.before.areas, result.after.areas
    return [(op, before.get(op, 0), after.get(op, 0)) for op in {**before, **after}]


def _figures(result: Result) -> list[tuple[str, list[_Row]]]:
    """List the tables of figures before and after, each under the words for where it comes from."""
    before, after, units = result.before, result.after, result.units
    rows = [
        (f"area, {units['area']}", before.area, after.area),
        (f"delay, {units['delay']}", before.delay, after.delay),
    ]
    if before.resources and after.resources:
        rows += zip(RESOURCE_NAMES, before.resources, after.resources, strict=True)
    tables = [(f"Estimated for {result.target}", rows)] if has_estimates(result) else []
    delay_unit = units["delay"]
    if measured := result.measured:
        area = f"area, {MEASURED_FPGA_AREA}" if measured.resources else "area"
        rows = [
            (area, measured.before.area, measured.after.area),
            ("delay, ps", measured.before.delay, measured.after.delay),
        ]
        if measured.resources:
            rows += zip(RESOURCE_NAMES, *measured.resources, strict=True)
        tables.append(("Measured by synthesis", rows))
        delay_unit = PICOSECONDS
    if rates := throughputs(result):
        unit = "million results/s" if delay_unit == PICOSECONDS else f"per million {delay_unit}"
        rows.append(("cycles for a result", 1, result.interval))
        rows.append((f"throughput, {unit}", 1e6 * rates[0], 1e6 * rates[1]))
    return tables


def _shared_registers(outcome: Outcome) -> list[tuple[str, list[Operator]]]:
    """List each register of the result that holds several of the source's, with those."""
    prefixed = len(outcome.result.design.entities) > 1
    found = grouped(
        (f"{each.log.entity.name}." * prefixed + remark.physical, remark.register)
        for each in outcome.optimized
        for _, remark in sorted(each.log.registers.items())
        if remark.physical
    )
    return list(found.items())
