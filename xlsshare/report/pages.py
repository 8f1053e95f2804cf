"""The page of one optimization: a single file that works offline."""

from collections.abc import Sequence
from dataclasses import replace

from xlsshare.report.alternatives import NO_ALTERNATIVES, Alternatives
from xlsshare.report.diffs import diffs_of
from xlsshare.report.explain import changes_of, left_alone
from xlsshare.report.rendering import page
from xlsshare.report.results import Outcome, Result, Written
from xlsshare.report.text import (
    how_checked,
    limits_of_verdict,
    meaning_of_verdict,
    reset_in_words,
    shared_registers_of,
)
from xlsshare.scheduling.chart import Chart
from xlsshare.transforms.remarks import Operator, operator_at, with_call

# These keep the page of a large design quick to make, and to open.
_MAX_EXAMPLES = 200  # of inputs that need two operators at once, in an entity
_MAX_CHARTED = 100  # units, and registers, in the chart of a schedule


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
        outputs=[(each.path, how_checked(each)) for each in outputs],
        reset=list(reset_in_words(result.reset)),
        physical_registers=list(shared_registers_of(result).items()),
        notes=notes,
        diffs=diffs_of(result),
        chart=_chart(result),
        charted=_MAX_CHARTED,
        areas=_areas(result),
        folds=sorted(result.folds, key=lambda fold: -fold.saving),
        was_folded=all(each.was_folded for each in outcome.entities),
        changes=list(changes_of(outcome)),
        path=_longest_path(outcome),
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


def _areas(result: Result) -> list[tuple[str, float, float]]:
    """List each op, with its estimated area before and after."""
    before, after = result.before.areas, result.after.areas
    return [(op, before.get(op, 0), after.get(op, 0)) for op in {**before, **after}]


def _longest_path(outcome: Outcome) -> list[tuple[Operator, float, float]]:
    """List the operators on the longest path, each with its delay and its arrival time."""
    if not outcome.entities:
        return []
    analyses = max((each.after for each in outcome.entities), key=lambda each: each.estimate.delay)
    estimate, graph, path = analyses.estimate, analyses.graph, []
    for at in estimate.longest_path():
        if at < len(graph.nodes) and graph.nodes[at].is_operator:
            operator = with_call(operator_at(graph, at), analyses.entity)
            scale = analyses.model.scale.delay
            path.append((operator, estimate.costs[at].delay * scale, estimate.arrival[at] * scale))
    return path
