"""Selects the best of some candidates, by their estimated or their measured costs.

The search is a heuristic, so a looser delay limit can end in a larger design. A bound is therefore
never searched directly. The pipeline runs down one ladder of limits, which is the same for every
bound, and the bound only picks among the results.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf
from typing import TypeVar

from xlsshare.cost.model import Cost
from xlsshare.flow.options import Options
from xlsshare.flow.runner import Candidate, PassRunner
from xlsshare.ir.design import Entity
from xlsshare.transforms.context import DELAY_TOLERANCE
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Refusal

T = TypeVar("T")

# Ratios to the original's delay. A limit that the last result already meets is skipped.
_LADDER = (
    20, 8, 4, 3, 2.5, 2, 1.8, 1.6, 1.5, 1.4, 1.3, 1.25, 1.2, 1.175, 1.15, 1.125, 1.1, 1.075, 1.05,
    1.025, 1,
)  # fmt: skip
_SAME_AREA = 1.01  # with no bound, the fastest result within this of the smallest is taken
_NOTABLY_SLOWER = 1.05  # than the original; below this, no faster result is looked for
# A candidate with no fold must save this share of the area. Less is within the noise of synthesis,
# and not worth a netlist that looks different.
_MIN_SAVING_WITHOUT_A_FOLD = 0.02


def ranked(candidates: Iterable[T], measure: Callable[[T], Cost], limit: float) -> list[T]:
    """Sort candidates from the best. The earlier one wins a tie.

    Those that meet the delay limit come first, by area. The others follow, by delay.
    """

    def rank(candidate: T) -> tuple[float, float]:
        area, delay = measure(candidate)
        return delay if delay > limit else 0, area

    return sorted(candidates, key=rank)


def best_candidate(runner: PassRunner, baseline: TransformLog, options: Options) -> Candidate:
    """Run the pipeline for the options' bound, and return the best result by its estimate."""
    delay = runner.context.analyses(baseline).estimate.delay
    bound = options.bound and options.bound.picoseconds(delay)
    # xlsshare does not set out to speed a design up, so the limit is at least its delay.
    limit = None if bound is None else max(bound, delay)
    if options.is_bound_direct:
        best = _smallest(runner.candidates(baseline, limit))
    elif bound is None:
        best = _best_unbounded(runner, baseline, delay)
    else:
        found = _down_the_ladder(runner, baseline, delay)
        # A fold may happen to be faster than the original, and so meet even a bound below that.
        can_be_met = any(each.log.folds and each.cost.delay <= bound for each in found)
        limit = bound if can_be_met else max(bound, delay)
        best = _smallest(found, limit)
    runner.context.delay_limit = limit  # for the passes that lower the result
    return best


def _smallest(candidates: Iterable[Candidate], limit: float = inf) -> Candidate:
    return ranked(candidates, lambda each: each.cost, limit + DELAY_TOLERANCE)[0]


def _down_the_ladder(runner: PassRunner, baseline: TransformLog, delay: float) -> list[Candidate]:
    """Collect the pipeline's results with no delay limit, and then under each of `_LADDER`.

    They include all that `_best_unbounded` chooses from.
    """
    found = runner.candidates(baseline, None)
    last = _smallest(found)
    was_held_back = any(each.reason == "too slow" for each in last.log.refusals.values())
    has_second_run = _is_worth_a_second_run(runner, baseline, last, delay)
    for limit in (ratio * delay for ratio in _LADDER):
        is_second_run = has_second_run and limit == delay
        if was_held_back or is_second_run or last.cost.delay > limit + DELAY_TOLERANCE:
            candidates = runner.candidates(baseline, limit)
            found, last, was_held_back = found + candidates, _smallest(candidates), False
    return found


def _is_worth_a_second_run(
    runner: PassRunner, baseline: TransformLog, smallest: Candidate, delay: float
) -> bool:
    """Say whether to look for a result that keeps the original's `delay`, bound or no bound."""
    is_small = len(baseline.entity.graph.nodes) <= runner.context.effort.nodes_for_a_second_run
    return is_small and smallest.cost.delay > _NOTABLY_SLOWER * delay


def _best_unbounded(runner: PassRunner, baseline: TransformLog, delay: float) -> Candidate:
    """Return the fastest result that is within 1% of the smallest. `delay` is the original's."""
    found = runner.candidates(baseline, None)
    if _is_worth_a_second_run(runner, baseline, _smallest(found), delay):
        found += runner.candidates(baseline, delay)
    enough = _SAME_AREA * _smallest(found).cost.area
    small = (each for each in found if each.cost.area <= enough)
    return min(small, key=lambda each: (each.cost.delay, each.cost.area))


def select(original: Entity, original_area: float, best: TransformLog, area: float) -> TransformLog:
    """Return `best` if its `area` is enough below the original's, or else a log of no change."""
    needed = original_area if best.folds else original_area * (1 - _MIN_SAVING_WITHOUT_A_FOLD)
    if area < needed:
        return best
    why = "its fold saves area alone, but the whole design does not shrink"
    return undone(best, original, Refusal("does not pay", why))


def undone(log: TransformLog, original: Entity, refusal: Refusal) -> TransformLog:
    """Return a log of no change, with this reason for each operator that `log` folded."""
    members = (member for fold in log.folds.values() for member in fold.members)
    alone = {name: remark for name, remark in log.registers.items() if not remark.physical}
    unchanged = replace(log, entity=original, entries=(), folds={}, registers=alone, rewrites={})
    return unchanged.refusing((member.origin, refusal) for member in members)
