"""Optimizes a design again under other options, so that reports can say what each would give.

The passes cannot tell. They price a fold alone, while allowing it may undo other folds, and a fold
that a bound rules out may leave its operators to folds that are refused for other reasons.
"""

import math
from dataclasses import replace

from xlsshare.errors import InputError
from xlsshare.flow.optimize import run
from xlsshare.flow.options import EFFORTS, LARGEST_RATIO, Bound, Options
from xlsshare.ir.design import Design
from xlsshare.report.alternatives import SEQUENTIAL_MAY_HELP, Alternative, Alternatives
from xlsshare.report.results import Outcome
from xlsshare.support.deadline import seconds_until

# In a larger design an option is only named, since it may take far longer than the user's own run.
_MAX_NODES_TO_TRY = 3000
_DELAY_MAY_HELP = "some folds would make the longest path too long"
_EFFORT_MAY_HELP = "the search was cut short"


def alternatives_to(outcome: Outcome, design: Design, options: Options) -> Alternatives:
    """Find the options that may give less than `outcome`, and run the design with each."""
    result = outcome.result
    plain = replace(options, check="off", dump=None, evaluator=None)
    is_small = sum(len(each.graph.nodes) for each in design.entities) <= _MAX_NODES_TO_TRY
    may_try = is_small and not result.measured  # an estimate says little beside a measurement
    reasons = {each.reason for entity in outcome.entities for each in entity.log.refusals.values()}
    slower = sequential = thorough = by_estimate = None
    if result.measured:
        by_estimate = _tried(design, replace(plain, bound=None, is_bound_direct=True))
    elif result.schedule:  # with no bound, the scheduler does not weigh delay at all
        if options.bound:
            found = _tried(design, replace(plain, bound=None))
            slower = Alternative("leaving out --max-delay", _DELAY_MAY_HELP, found)
    elif options.bound or "too slow" in reasons:
        loosest = replace(plain, bound=Bound(LARGEST_RATIO, is_ratio=True))
        found = _tried(design, loosest) if may_try or options.bound else None
        slower = Alternative(f"--max-delay {_ratio_for(found):g}", _DELAY_MAY_HELP, found)
    if result.suggests_sequential:
        model = replace(options.model, counts_registers=True)
        found = _tried(design, replace(plain, sequential=True, model=model)) if may_try else None
        sequential = Alternative("--sequential", SEQUENTIAL_MAY_HELP, found)
    if "out of budget" in reasons and options.effort != EFFORTS["high"]:
        found = _tried(design, replace(plain, effort=EFFORTS["high"])) if may_try else None
        thorough = Alternative("--effort high", _EFFORT_MAY_HELP, found)
    return Alternatives(slower, sequential, thorough, by_estimate)


def _tried(design: Design, options: Options) -> Outcome | None:
    """Optimize a design. Give None if the options are refused, or the time limit is reached."""
    if seconds_until(options.deadline) <= 0:
        return None
    try:
        outcome = run(design, options)
    except InputError:
        return None
    return None if outcome.result.reached_time_limit else outcome


def _ratio_for(loosest: Outcome | None) -> float:
    """Return the least bound, in hundredths, that is known to give the same as the loosest one.

    A bound picks among the same candidates as any other. But with several entities or modules it
    holds for each, so that the whole design's delay does not tell what each of them needs.
    """
    if loosest is None or len(loosest.entities) != 1 or loosest.result.modules is not None:
        return LARGEST_RATIO
    before, after = loosest.result.before.delay, loosest.result.after.delay
    return max(1, math.ceil(100 * after / before) / 100) if before else 1
