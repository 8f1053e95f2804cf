"""The entry to the optimizer, which picks the flow that the options ask for."""

from dataclasses import replace
from functools import partial
from typing import Any

from xlsshare.analysis.regions import MIN_OPERATORS_TO_CUT
from xlsshare.errors import InputError
from xlsshare.flow.flat import run_flat
from xlsshare.flow.inputs import keeping_inputs, with_keywords_of
from xlsshare.flow.measured import Flow, run_measured
from xlsshare.flow.options import Options, options_for
from xlsshare.flow.unit_limits import notes_on_limits
from xlsshare.flow.units import run_scaled
from xlsshare.ir.design import Design
from xlsshare.report.results import Outcome, Result
from xlsshare.support.deadline import ending_by, was_cut_short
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
            if fold and options.bound and not _is_one_graph(design, options):
                outcome = _or_the_unbounded(outcome, scaled, options)
    was_reached = limit.was_reached or outcome.result.reached_time_limit  # as a worker may say
    notes = (*outcome.result.notes, *notes_on_limits(outcome.result, options))
    result = replace(outcome.result, reached_time_limit=was_reached, notes=notes)
    return outcome._replace(result=result)


def _or_the_unbounded(bounded: Outcome, flow: Flow, options: Options) -> Outcome:
    """Return the result with no bound in place of `bounded`, if it meets the bound and is better.

    A bound steers the search, so it may end in a larger design even where it was never in the way.
    """

    def within_the_bound(settings: Options) -> Outcome | None:
        try:
            outcome = flow(replace(settings, bound=None))
        except InputError:  # such as when no time is left for a schedule
            return None
        result = replace(outcome.result, bound=bounded.result.bound)
        is_better = result.after.area < bounded.result.after.area or not bounded.result.meets_bound
        return outcome._replace(result=result) if result.meets_bound and is_better else None

    if bounded.result.reached_time_limit or was_cut_short():
        return bounded
    unproved = replace(options, check="off", dump=None)
    found = within_the_bound(unproved)
    if found and (options.check != "off" or options.dump):
        found = within_the_bound(options)
    return found or bounded


def _is_one_graph(design: Design, options: Options) -> bool:
    """Say whether one search covers the design. The unbounded result is then a candidate of it."""
    if options.keep_hierarchy or options.asks_for_a_schedule or len(design.entities) != 1:
        return False
    return len(design.entities[0].graph.nodes) < MIN_OPERATORS_TO_CUT
