"""Optimizes a Verilog design module by module, so that it can be written back as a tree.

Each distinct module is read, optimized, proved and written once, by a worker. It is proved for any
inputs, so it is right in any parent. What a parent can still spoil shows in the whole tree: a loop,
a path between clocks, a missed bound, or a saving that its constants would have made anyway.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from xlsshare.analysis.domains import domains
from xlsshare.errors import InputError, Place
from xlsshare.flow.options import Bound, Options
from xlsshare.flow.selection import undone
from xlsshare.flow.tree.assembly import Assembly, Replacement
from xlsshare.flow.tree.modules import Modules
from xlsshare.flow.tree.planning import Change, Planner
from xlsshare.flow.tree.rewriting import NewModule
from xlsshare.flow.tree.sources import for_a_tree
from xlsshare.flow.tree.surroundings import clock_logic
from xlsshare.flow.tree.trials import Trials
from xlsshare.flow.tree.whole import Whole, whole_of
from xlsshare.ir.design import Design
from xlsshare.readers.verilog.clock_nets import outputs_taken_for_clocks
from xlsshare.readers.verilog.modules import InstanceTree
from xlsshare.report.results import EntityOutcome, Outcome
from xlsshare.support.timer import Timer
from xlsshare.support.workers import Workers
from xlsshare.transforms.remarks import Refusal


def run_tree(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize a design, and give its result the files of the tree."""
    design, timer = for_a_tree(design), timer or Timer()
    assert design.source
    with timer("read"):
        tree = InstanceTree(design.source)
    if tree.is_unread(tree.top) and options.speaks_of_the_top:
        module, _, cause, place = design.source.unread[-1]
        raise InputError(f"these options need the top, and {module} cannot be read: {cause}", place)
    if not fold:
        original = whole_of(tree, options, timer, {}, design)
        return Assembly(design, tree, original, {}, options, timer).outcome()
    workers = Workers(1 if options.keeps_graphs or not tree.top.children else options.jobs)
    has_one_clock = not tree.unread and not any(domains(design.main))
    with timer("read"):
        modules = Modules(tree, workers, has_one_clock=has_one_clock)
    planner, original = _planner(design, modules, options, workers, timer)
    assembly = Assembly(design, tree, original, modules.with_only_boxes(), options, timer)
    changes = planner.plan(tree.top)
    assembly.add(_replacements(planner, changes))
    assembly.notes += planner.given_up
    for module, error in planner.refusals.items():
        if all(module != change.instance.module for change in changes):
            assembly.leave(module, error)
    if not assembly.replacements:
        assembly.notes += list(planner.notes)[-1:]
    outcome = assembly.outcome(
        reached_time_limit=any(each.reached_time_limit for each in planner.results),
        cached=sum(each.cached for each in planner.results),
    )
    made = [each for each in changes if each.instance.module in (outcome.result.modules or ())]
    return outcome._replace(entities=[*_unedited(planner, made), *outcome.entities])


def _unedited(planner: Planner, made: list[Change]) -> Iterator[EntityOutcome]:
    """Yield the modules that no change covers, as they stay, so that reports can say why."""
    covered = {each.variant for change in made for each in (change.instance, *change.inlined)}
    refusal = Refusal("not chosen", "it could share, but its module was left as it was")
    for instance, trial in planner.alone():
        for entity in trial.outcome.entities if instance.variant not in covered else ():
            log = undone(entity.log, entity.context.original, refusal)
            yield replace(entity, log=log, after=entity.before)


def _planner(
    design: Design, modules: Modules, options: Options, workers: Workers, timer: Timer
) -> tuple[Planner, Whole]:
    """Optimize each module alone, in parallel, and estimate the original meanwhile."""
    tree, plain = modules.tree, options.unscheduled()
    estimate: Callable[[], Whole]
    estimate = partial(whole_of, tree, plain, timer, modules.with_only_boxes(), design)
    if options.bound:  # a module may slow down by as much as the whole design may
        original = estimate()
        estimate, delay = (lambda: original), original.outcome.result.before.delay
        ratio = options.bound.picoseconds(delay) / delay if delay else 1
        options = replace(options, bound=Bound(ratio, is_ratio=True))
    trials = Trials(modules, options, _pinned(design, tree, options), timer)
    # The largest go first, so that no worker is left with one at the end.
    instances = sorted(modules.readable(), key=modules.size, reverse=True)
    surveyed = instances if tree.top.children else []
    if options.speaks_of_the_top:  # it is first optimized flat
        instances = [each for each in instances if each is not tree.top]
    jobs: list[tuple[str, Callable[[], Any]]] = [
        *((e.module, partial(trials.finished, e, modules.least_inlined(e))) for e in instances),
        (design.name, estimate),
        *((each.module, partial(trials.survey, each)) for each in surveyed),
    ]
    with timer("modules"):
        results = iter(workers.run(jobs, "modules"))
    alone = {each.variant: next(results) for each in instances}
    whole = next(results)
    surveys = {each.variant: next(results) for each in surveyed}
    return Planner(modules, trials, options, surveys, alone, whole.areas), whole


def _pinned(design: Design, tree: InstanceTree, options: Options) -> set[Place | None]:
    """Find the places of the operators that must stay, which a module cannot tell by itself."""
    pinned = {origin.place for origin in options.kept}
    parents = {child: each for each in tree.top.walk() for child in each.children}
    for alike, entity in zip(reversed(tree.subtrees()), reversed(design.entities), strict=False):
        pairs = [(parents[each].symbol, each.symbol) for each in alike if each in parents]
        pinned |= clock_logic(entity, outputs_taken_for_clocks(pairs) if pairs else None)
    return pinned


def _replacements(planner: Planner, changes: list[Change]) -> list[Replacement]:
    """List the changes, those that save most over all their instances first.

    Of those for one module, none may act under the same parameters as another.
    """
    savings: defaultdict[int, float] = defaultdict(float)
    for change in changes:
        savings[change.instance.variant] += change.saving
    found: list[Replacement] = []
    for instance, inlined, _ in sorted(changes, key=lambda each: -savings[each.instance.variant]):
        trial = planner.finished(instance, inlined)
        assert not isinstance(trial, InputError) and isinstance(trial.written, NewModule)
        guard = set(trial.written.patch.guard)
        others = (set(e.module.patch.guard) for e in found if e.module.name == instance.module)
        if not any(guard <= other or other <= guard for other in others):
            found.append(Replacement(trial.written, trial.outcome))
    return found
