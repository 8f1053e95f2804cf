"""The entry to the optimizer, which picks the flow that the options ask for."""

from dataclasses import replace
from functools import partial
from typing import Any

from xlsshare.errors import InputError
from xlsshare.flow.flat import run_flat
from xlsshare.flow.inputs import keeping_inputs, with_keywords_of
from xlsshare.flow.measured import run_measured
from xlsshare.flow.options import Options, options_for
from xlsshare.flow.units import run_scaled
from xlsshare.ir.design import Design
from xlsshare.report.results import Outcome, Result
from xlsshare.support.deadline import ending_by
from xlsshare.support.memory import seldom_collecting
from xlsshare.support.timer import Timer


@keeping_inputs
@with_keywords_of(options_for)
def optimize(design: Design, **keywords: Any) -> Result:
    """Fold operators onto shared units. The keywords are those of `xlsshare opt`.

    `max_delay` is a ratio to the original's longest path, or a time such as "2500ps".
    `max_units` is like `{"mul": 2}`. `keep_hierarchy` prepares a Verilog design to be saved as a
    tree. `synthesize` is a Liberty file, several, or a function from Verilog to (area, delay).
    `time_limit` is in seconds. `cache` is a folder that keeps results for later runs.
    """
    if not isinstance(design, Design):
        raise InputError(f"optimize takes a Design, not a {type(design).__name__}; call load first")
    return run(design, options_for(design, **keywords)).result


def run(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize a design. Without `fold`, only estimate it."""
    flow = run_flat
    if design.source and design.source.is_for_a_tree and not options.keep_hierarchy:
        raise InputError("it was loaded with keep_hierarchy=True, so optimize needs that too")
    if options.keep_hierarchy:
        from xlsshare.flow.tree import run_tree  # loads slang, which other formats do not need

        flow = run_tree
    timer = timer or Timer()
    scaled = partial(run_scaled, partial(flow, design, timer=timer))
    with ending_by(options.deadline) as limit, seldom_collecting():
        if options.evaluator:
            outcome = run_measured(options, scaled, timer, fold=fold)
        else:
            outcome = scaled(options, fold=fold)
    was_reached = limit.was_reached or outcome.result.reached_time_limit  # as a worker may say
    return outcome._replace(result=replace(outcome.result, reached_time_limit=was_reached))


def without_the_bound(design: Design, options: Options) -> Result | None:
    """Optimize again with no delay bound, to show what that prevented. None if none was set.

    The passes cannot tell: a fold that the bound rules out may leave its operators to other folds,
    which are refused for other reasons.
    """
    if options.bound is None:
        return None
    return run(design, replace(options, bound=None, check="off", dump=None, evaluator=None)).result
