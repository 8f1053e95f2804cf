"""The entry to the optimizer, which picks the flow that the options ask for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.errors import InputError
from xlsshare.flow.flat import run_flat
from xlsshare.flow.inputs import keeping_inputs
from xlsshare.flow.measured import run_measured
from xlsshare.flow.options import Options, Synthesis, options_for
from xlsshare.flow.units import run_scaled
from xlsshare.ir.design import Design
from xlsshare.report.results import Outcome, Result
from xlsshare.support.deadline import ending_by
from xlsshare.support.files import AnyPath
from xlsshare.support.memory import seldom_collecting
from xlsshare.support.timer import Timer


@keeping_inputs
def optimize(
    design: Design,
    *,
    max_delay: float | str | None = None,
    target: AnyPath = "sky130",
    keep: Iterable[str] = (),
    effort: str = "normal",
    verify: str = "prove",
    jobs: int | None = None,
    mapper: NodeEquivalenceMapper | None = None,
    dump: AnyPath | None = None,
    sequential: bool = False,
    reset: str | None = None,
    assume: Iterable[str] = (),
    trust_assertions: bool = False,
    interval: int | None = None,
    max_units: Mapping[str, int] | None = None,
    keep_hierarchy: bool = False,
    synthesize: Synthesis | None = None,
    time_limit: float | None = None,
) -> Result:
    """Fold operators onto shared units. The keywords are those of `xlsshare opt`.

    `max_delay` is a ratio to the original's longest path, or a time such as "2500ps".
    `max_units` is like `{"mul": 2}`. `keep_hierarchy` prepares a Verilog design to be saved as a
    tree. `synthesize` is a Liberty file, several, or a function from Verilog to (area, delay).
    `time_limit` is in seconds.
    """
    if not isinstance(design, Design):
        raise InputError(f"optimize takes a Design, not a {type(design).__name__}; call load first")
    options = options_for(
        design,
        max_delay=max_delay,
        target=target,
        keep=keep,
        effort=effort,
        verify=verify,
        jobs=jobs,
        mapper=mapper,
        dump=dump,
        sequential=sequential,
        reset=reset,
        assume=assume,
        trust_assertions=trust_assertions,
        interval=interval,
        max_units=max_units,
        keep_hierarchy=keep_hierarchy,
        synthesize=synthesize,
        time_limit=time_limit,
    )
    return run(design, options).result


def run(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize a design. Without `fold`, only estimate it."""
    flow = run_flat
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
    return outcome._replace(result=replace(outcome.result, reached_time_limit=limit.was_reached))


def without_the_bound(design: Design, options: Options) -> Result | None:
    """The result with no delay bound, which shows what the bound prevented. None if there is none.

    The passes cannot tell: a fold that the bound rules out may leave its operators to other folds,
    which are refused for other reasons.
    """
    if options.bound is None:
        return None
    return run(design, replace(options, bound=None, check="off", dump=None, evaluator=None)).result
