"""The page of one optimization: a single file that works offline."""

from collections.abc import Sequence

from markupsafe import Markup

from xlsshare.flow.explain import explain
from xlsshare.flow.optimize import Outcome
from xlsshare.flow.results import Result
from xlsshare.report.drawing import AFTER, BEFORE, Plot, page
from xlsshare.report.text import meaning_of_verdict
from xlsshare.transforms.remarks import Operator, operator_at

_DRAWN = 24  # folds; the rest are listed
_CONSIDERED, _REFUSALS = 200, 20
_PATH = 200


def result_page(outcome: Outcome, notes: Sequence[str]) -> str:
    result = outcome.result
    folds = sorted(result.folds, key=lambda fold: -fold.saving)
    refused = [e for e in explain(outcome, most=_CONSIDERED) if e.outcome != "shared"]
    path = _longest_path(outcome)
    return page(
        "result.html",
        result=result,
        name=result.design.top or result.design.name,
        meaning=meaning_of_verdict(result),
        notes=notes,
        plot=_areas(result),
        drawn=folds[:_DRAWN],
        listed=folds[_DRAWN:],
        path=path[-_PATH:],
        earlier=max(0, len(path) - _PATH),
        refused=sorted(refused, key=lambda entry: -max(entry.missed, 0))[:_REFUSALS],
    )


def _areas(result: Result) -> Markup:
    ops, plot = list({**result.before.areas, **result.after.areas}), Plot()
    with plot.drawn(1 + 0.42 * len(ops)) as axes:
        sides = ("before", result.before, BEFORE, -0.2), ("after", result.after, AFTER, 0.2)
        for name, figures, colour, shift in sides:
            areas = [figures.areas.get(op, 0) for op in ops]
            bars = axes.barh(
                [k + shift for k in range(len(ops))], areas, 0.4, color=colour, label=name
            )
            axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
        axes.set_yticks(range(len(ops)), ops)
        axes.invert_yaxis()
        axes.margins(x=0.1)
        axes.set_xlabel(f"estimated area, {result.units['area']}")
        axes.legend(frameon=False, loc="lower right")
    return plot.svg


def _longest_path(outcome: Outcome) -> list[tuple[Operator, float, float]]:
    """Each operator, its own delay, and when its result arrives."""
    if not outcome.entities:
        return []
    analyses = max((each.after for each in outcome.entities), key=lambda each: each.estimate.delay)
    estimate, nodes = analyses.estimate, analyses.graph.nodes
    return [
        (operator_at(analyses.graph, at), estimate.costs[at].delay, estimate.arrival[at])
        for at in estimate.longest_path()
        if at < len(nodes) and nodes[at].is_operator
    ]
