"""The page of one optimization: a single file that works offline."""

from collections.abc import Sequence

from markupsafe import Markup

from xlsshare.flow.explain import explain
from xlsshare.flow.optimize import Outcome
from xlsshare.flow.results import Result
from xlsshare.report.drawing import AFTER, BEFORE, Plot, page
from xlsshare.report.text import conditions_of_verdict, meaning_of_verdict, registers_by_home
from xlsshare.transforms.remarks import Operator, operator_at

# These keep the page of a large design short, and quick to make.
_MAX_DRAWN_FOLDS = 24  # those that save the most; the rest are listed
_MAX_EXPLAINED_OPERATORS = 200  # of those in an entity that do not share, the largest
_MAX_LISTED_REFUSALS = 20  # those that missed the largest savings
_MAX_CHARTED = 100  # units, and registers, in the chart of a schedule
_MAX_PATH_OPERATORS = 200  # the last on the longest path; earlier ones are only counted


def result_page(outcome: Outcome, notes: Sequence[str]) -> str:
    """The HTML report: the areas, the folds, the longest path, and what did not share."""
    result = outcome.result
    folds = sorted(result.folds, key=lambda fold: -fold.saving)
    refused = [e for e in explain(outcome, most=_MAX_EXPLAINED_OPERATORS) if e.outcome != "shared"]
    path = _longest_path(outcome)
    return page(
        "result.html",
        result=result,
        name=result.design.top or result.design.name,
        meaning=meaning_of_verdict(result),
        conditions=list(conditions_of_verdict(result)),
        homes=registers_by_home(result),
        notes=notes,
        charted=_MAX_CHARTED,
        plot=_areas(result),
        drawn=folds[:_MAX_DRAWN_FOLDS],
        listed=folds[_MAX_DRAWN_FOLDS:],
        path=path[-_MAX_PATH_OPERATORS:],
        earlier=max(0, len(path) - _MAX_PATH_OPERATORS),
        refused=sorted(refused, key=lambda entry: -max(entry.missed, 0))[:_MAX_LISTED_REFUSALS],
    )


def _areas(result: Result) -> Markup:
    """A bar chart of the estimated area of each op, before and after."""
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
    """Each operator on the result's longest path, its own delay, and when its result arrives."""
    if not outcome.entities:
        return []
    analyses = max((each.after for each in outcome.entities), key=lambda each: each.estimate.delay)
    estimate, nodes = analyses.estimate, analyses.graph.nodes
    return [
        (operator_at(analyses.graph, at), estimate.costs[at].delay, estimate.arrival[at])
        for at in estimate.longest_path()
        if at < len(nodes) and nodes[at].is_operator
    ]
