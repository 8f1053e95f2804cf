"""Lets synthesis choose: measures several results and the original, and keeps the best."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xlsshare.cost.families import Resources
from xlsshare.cost.model import Cost
from xlsshare.errors import InputError
from xlsshare.flow.options import Bound, Evaluator, Options
from xlsshare.flow.selection import ranked
from xlsshare.flow.unit_limits import fits_in_one_cycle
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design
from xlsshare.report.results import Measurement, Outcome
from xlsshare.scheduling.problem import DSP
from xlsshare.support.timer import Timer
from xlsshare.tools.synthesis import CachedSynthesis, FpgaSynthesis, measure_all
from xlsshare.writers import netlist_of, render

Flow = Callable[..., Outcome]  # takes the options, and `fold`

# Estimated delays are rough, so results are made under these ratios whatever the bound is.
_RATIOS = (1.0, 1.05, 1.1, 1.2, 1.35, 1.6)
_VERILOG = Path("candidate.v")


class _Trial(NamedTuple):
    """The options that give a netlist, and its interval."""

    options: Options
    interval: int


def run_measured(options: Options, flow: Flow, timer: Timer, *, fold: bool) -> Outcome:
    """Synthesize the results of several delay bounds, and return the smallest within the bound.

    Return the original if none is smaller. A result is returned even so if the original lacks the
    ports of an interval, or has too many units. The trials are not proved; only the winner is.
    """
    evaluator = options.evaluator
    assert evaluator
    measure = partial(checked_cost, evaluator)
    text_of = partial(text_to_measure, evaluator=evaluator)
    as_it_is = replace(options.unscheduled(), bound=None)
    original = flow(as_it_is, fold=False)
    kept = replace(original.result.design, keeps_text=fold)
    original = original._replace(result=replace(original.result, design=kept))
    netlist_of(kept, _VERILOG)  # so that a design with no netlist is refused at once
    trials = _trials(options, flow, text_of) if fold else {}
    must_change = (options.interval or 1) > 1 or not fits_in_one_cycle(kept, options)
    with timer("synthesize"):
        text = text_of(kept)
        costs = measure_all(measure, [text, *trials], options.jobs)
    before = costs[text]
    limit = options.bound.picoseconds(before.delay) if options.bound else None
    allowed = math.inf if limit is None else max(limit, before.delay)

    def is_a_gain(cost: Cost) -> bool:
        return must_change or (cost.area < before.area and cost.delay <= allowed)

    def shortfall(text: str) -> tuple[int, float]:
        """Return the blocks that a trial has too many, and its interval if it meets the bound."""
        used, most = measured_resources(evaluator, text), options.max_units.get(DSP)
        excess = max(0, used.dsps - most) if used and most else 0
        return excess, trials[text].interval if costs[text].delay <= allowed else math.inf

    outcome, after, texts = original, before, [text, text]
    gains = sorted((text for text in trials if is_a_gain(costs[text])), key=costs.__getitem__)
    for best in sorted(ranked(gains, costs.__getitem__, allowed), key=shortfall):
        checked = flow(trials[best].options)
        # A fold that does not prove is dropped, and then the figures are of another netlist.
        written = text_of(checked.result.design)
        if is_a_gain(cost := costs.get(written) or measure(written)):
            outcome, after, texts = checked, cost, [text, written]
            break
    notes = outcome.result.notes
    if trials and (outcome is original or after.area >= before.area):
        within = " within the bound" if limit else ""
        notes = (*notes, f"as measured, no result is smaller than the original{within}")
    old, new = (measured_resources(evaluator, each) for each in texts)
    measured = Measurement(before, after, len(trials), (old, new) if old and new else None)
    result = replace(outcome.result, measured=measured, bound=limit, notes=notes)
    return outcome._replace(result=result)


def _trials(options: Options, flow: Flow, text_of: Callable[[Design], str]) -> dict[str, _Trial]:
    """Optimize with no bound and under several, and return each changed netlist by its text."""
    trials: dict[str, _Trial] = {}
    for bound in (None, *(Bound(ratio, is_ratio=True) for ratio in _RATIOS)):
        settings = replace(options, bound=bound, is_bound_direct=True)
        try:
            result = flow(replace(settings, check="off", dump=None)).result
        except InputError:
            if bound is None:
                raise
            continue  # the limits on units may not fit under a bound that the user never gave
        if not result.is_unchanged:
            trials.setdefault(text_of(result.design), _Trial(settings, result.interval))
    return trials


def text_to_measure(design: Design, evaluator: Evaluator) -> str:
    """Write the Verilog that an evaluator gets.

    A user's own flow gets the netlist, and adds its other files. Our Yosys has none, so its text
    also has the modules that stay instances.
    """
    source = design.source
    if not (
        isinstance(evaluator, CachedSynthesis | FpgaSynthesis)
        and source
        and any(design.main.each(Instance))
    ):
        return render(design, _VERILOG)
    from xlsshare.readers.kept_modules import with_all_definitions, with_table_paths

    return with_table_paths(render(with_all_definitions(design), _VERILOG), source)


def measured_resources(evaluator: Evaluator, verilog: str) -> Resources | None:
    """Say what a netlist takes of an FPGA. None if the evaluator is not for one."""
    return evaluator.resources(verilog) if isinstance(evaluator, FpgaSynthesis) else None


def checked_cost(evaluator: Evaluator, verilog: str) -> Cost:
    """Measure a netlist. Raises InputError unless the evaluator gives an area and a delay."""
    answer = evaluator(verilog)
    match answer:
        case [int() | float() as area, int() | float() as delay] if (
            0 <= area < math.inf and 0 <= delay < math.inf
        ):
            return Cost(area, delay)
    raise InputError(f"synthesis must give (area, delay), as two numbers, not {answer!r}")
