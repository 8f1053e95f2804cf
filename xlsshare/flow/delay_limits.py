"""Chooses the delay limits under which the pipeline runs, and the best candidate that they give.

The search is a heuristic, so a looser limit can end in a larger design. A bound is therefore never
searched directly. The pipeline runs down one ladder of limits, which is the same for every bound,
and the bound only picks among the results.
"""

from collections.abc import Sequence

from xlsshare.flow.runner import PassRunner
from xlsshare.flow.selection import Candidate
from xlsshare.ir.graph import Origin
from xlsshare.transforms.log import TransformLog

# Ratios to the original's delay. A limit that the last result already meets is skipped.
_LADDER = (
    20, 8, 4, 3, 2.5, 2, 1.8, 1.6, 1.5, 1.4, 1.3, 1.25, 1.2, 1.175, 1.15, 1.125, 1.1, 1.075, 1.05,
    1.025, 1,
)  # fmt: skip
_TOLERANCE = 1e-6  # picoseconds; sums of floats differ in their last digits
_SAME_AREA = 1.01  # with no bound, the fastest result within this of the smallest is taken
_NOTABLY_SLOWER = 1.05  # than the original; below this, no faster result is looked for
_MAX_NODES_FOR_A_SECOND_RUN = 200  # unless the slow folds are known to save little


def under_limit(runner: PassRunner, baseline: TransformLog, limit: float | None) -> list[Candidate]:
    """The candidates of one run of the pipeline. The limit is in picoseconds."""
    runner.context.delay_limit = limit
    return runner.candidates(baseline)


def smallest(candidates: Sequence[Candidate]) -> Candidate:
    """The first wins a tie."""
    return min(candidates, key=lambda candidate: candidate.area)


def best_within(runner: PassRunner, baseline: TransformLog, bound: float) -> Candidate:
    """The smallest result of the ladder that meets a bound, which is at least the original's."""
    original = runner.context.analyses(baseline).estimate.delay
    found = under_limit(runner, baseline, None)
    last = smallest(found)
    was_held_back = any(each.reason == "too slow" for each in last.log.refusals.values())
    for limit in (ratio * original for ratio in _LADDER):
        if was_held_back or last.delay > limit + _TOLERANCE:
            candidates = under_limit(runner, baseline, limit)
            found, last, was_held_back = found + candidates, smallest(candidates), False
    return smallest([each for each in found if each.delay <= bound + _TOLERANCE])


def best_unbounded(runner: PassRunner, baseline: TransformLog) -> Candidate:
    """The fastest of the results that are as small as the smallest, to within 1%."""
    original = runner.context.analyses(baseline).estimate
    found = under_limit(runner, baseline, None)
    best = smallest(found)
    is_small = len(baseline.entity.graph.nodes) <= _MAX_NODES_FOR_A_SECOND_RUN
    if best.delay > _NOTABLY_SLOWER * original.delay and (is_small or _may_be_cheap(runner, best)):
        found += under_limit(runner, baseline, original.delay)
    enough = _SAME_AREA * smallest(found).area
    return min((each for each in found if each.area <= enough), key=lambda c: (c.delay, c.area))


def _may_be_cheap(runner: PassRunner, candidate: Candidate) -> bool:
    """Whether the folds on the slowest paths save so little that they could be given up."""
    analyses = runner.context.analyses(candidate.log)
    estimate, folds = analyses.estimate, candidate.log.folds
    is_critical: dict[Origin | None, bool] = {}
    for at, origin in enumerate(analyses.graph.origins):
        longest = estimate.arrival[at] + estimate.remaining[at]
        is_critical[origin] = is_critical.get(origin) or longest * _NOTABLY_SLOWER > estimate.delay
    # A cone has no node of its own name, and is taken to be on those paths.
    saving = sum(fold.saving for origin, fold in folds.items() if is_critical.get(origin, True))
    return saving <= (_SAME_AREA - 1) * candidate.area
