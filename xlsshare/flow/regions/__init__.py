"""Optimizes a large entity region by region, on several cores.

Each region is proved where it is optimized, and only its result and its certificate are kept. The
checker then proves that the entity is made of the regions, and that the result is made of theirs.
"""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsshare.analysis.regions import find_regions
from xlsshare.flow.options import Options
from xlsshare.flow.regions.cutting import Cut, joined
from xlsshare.flow.runner import PassRunner
from xlsshare.flow.selection import select
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS
from xlsshare.ir.graph import Origin
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.signals import followed
from xlsshare.proof.transformations import Join
from xlsshare.report.results import EntityOutcome
from xlsshare.support.deadline import (
    deadline_for_share,
    ending_by,
    record_cut_short,
    share_of_the_time,
)
from xlsshare.support.memory import sharing_with_workers
from xlsshare.support.timer import Timer
from xlsshare.support.workers import Workers
from xlsshare.transforms.canonicalize import cleaned_up
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Refusal

Solve = Callable[[Entity, Options, Checker, Timer], EntityOutcome]

# Under a time limit, each stage may use this share of what is left. The rest is for joining.
_SHARE_FOR_ANALYSIS, _SHARE_FOR_REGIONS = 0.3, 0.7
# A worker comes to hold its own copy of each page that it or its parent touches. So it is replaced.
_REGIONS_PER_WORKER = 24
_NAME_OF_A_UNIT = re.compile(r"(?:shared_[a-z_]+|cone)([0-9]+)")
_logger = logging.getLogger(__name__)


class _Optimized(NamedTuple):
    """What is kept of the optimization of a region."""

    log: TransformLog  # with its result, which has the signals, and its remarks, but no entries
    certificate: Certificate | None
    repeats: Mapping[Origin, Origin]
    blocked: Mapping[Origin | None, set[str]]
    notes: list[str]
    seconds: Mapping[str, float]
    suggests_sequential: bool
    is_cached: bool
    was_cut_short: bool


def optimize_by_regions(
    context: PassContext, options: Options, checker: Checker, solve: Solve
) -> EntityOutcome | None:
    """Optimize the context's entity, with `solve` for each region. None if it must stay whole."""
    entity, timer = context.original, context.timer
    # A bound is on paths that run through many regions, and facts may relate the tests of any two.
    needs_the_whole = options.bound or options.speaks_of_the_top or entity.assumptions
    with timer("analyze"):
        if needs_the_whole or not options.may_cut or not (regions := find_regions(entity)):
            return None
    with share_of_the_time(_SHARE_FOR_ANALYSIS):  # widths narrow only in the whole graph
        baseline = PassRunner(context, entity.name, options.dump).baseline()
        before = context.analyses(baseline)
        # A copy of the context takes the conditions of the whole graph away with it.
        cleaned = context.analyses(cleaned_up(baseline, replace(context)))
    whole = baseline.entity.with_graph(followed(entity.graph, baseline.transformations))
    with timer("analyze"):
        if baseline.entries and not (regions := find_regions(whole)):
            return None
        cut = Cut(whole, regions)
    _logger.info("%s: cut into %d regions", entity.name, len(regions))
    parts = _optimize_each(cut, options, solve, timer, _first_free_number(entity))
    with timer("apply"):
        graph, assembly = joined(whole.graph, [part.log.entity.graph for part in parts])
        repeats = {origin: first for part in parts for origin, first in part.repeats.items()}
        log = baseline.then(Join(replace(graph, repeats={**repeats, **graph.repeats})))
        log = _with_remarks(log, [part.log for part in parts])
    after = context.analyses(log)
    log = select(entity, cleaned.estimate.area, log, after.estimate.area)
    certificate = None
    if options.check == "prove":
        with timer("verify"):
            proofs = [checker.certify(entity, [], entity)]
            if log.entries:
                inner = [part.certificate for part in parts if part.certificate]
                proofs = [
                    checker.certify(entity, baseline.transformations, whole),
                    checker.certify_join(whole, cut.assembly, inner, assembly, log.entity),
                ]
        certificates = [each for each in proofs if isinstance(each, Certificate)]
        if len(certificates) < len(proofs):
            _logger.info("%s: the regions did not prove; optimizing it whole", entity.name)
            return None  # that flow can block what does not prove
        certificate = checker.chain(*certificates)
    for part in parts:
        context.blocklist.mappings.update(part.blocked)
    return EntityOutcome(
        log,
        context,
        before,
        cleaned,
        after if log.entries else before,
        NO_FACTS,
        certificate,
        is_tested=options.check != "off",
        notes=[f"{note} (region {k})" for k, part in enumerate(parts, 1) for note in part.notes],
        was_folded=True,
        suggests_sequential=any(part.suggests_sequential for part in parts),
        is_cached=all(part.is_cached for part in parts),
    )


def _optimize_each(
    cut: Cut, options: Options, solve: Solve, timer: Timer, first_number: int
) -> list[_Optimized]:
    """Optimize each region in a worker. Region k numbers its units k, k + count and so on."""
    count, deadline = len(cut.assembly.images), deadline_for_share(_SHARE_FOR_REGIONS)
    # With the memo, a worker solves like clusters only once. Nobody reads so large a netlist.
    alone = replace(options, jobs=1, memo={}, is_for_people=False)

    def optimize(number: int) -> _Optimized:
        dump = options.dump and options.dump / f"region{number + 1}"
        own = replace(alone, dump=dump, unit_numbers=(first_number + number, count))
        region, own_timer = cut.entity(number), Timer()
        with ending_by(deadline) as limit:
            outcome = solve(region, own, Checker(), own_timer)
        log, steps = outcome.log, outcome.log.transformations
        return _Optimized(
            replace(log, entity=region.with_graph(followed(region.graph, steps)), entries=()),
            outcome.certificate,
            {origin: first for each in steps for origin, first in each.after.repeats.items()},
            outcome.context.blocklist.mappings,
            outcome.notes,
            own_timer.seconds,
            outcome.suggests_sequential,
            outcome.is_cached,
            limit.was_reached,
        )

    jobs = [
        (f"region {number + 1} of {count}", partial(optimize, number)) for number in range(count)
    ]
    parts, size = list[_Optimized](), _REGIONS_PER_WORKER * options.jobs
    with sharing_with_workers():
        for start in range(0, count, size):
            parts += Workers(options.jobs).run(jobs[start : start + size], "optimizing")
    for part in parts:
        for stage, seconds in part.seconds.items():
            timer.seconds[stage] = timer.seconds.get(stage, 0) + seconds
        if part.was_cut_short:
            record_cut_short()
    return parts


def _first_free_number(entity: Entity) -> int:
    """Give a number above that of each name in the source which looks like a shared unit's."""
    names = (_NAME_OF_A_UNIT.fullmatch(origin.name) for origin in entity.graph.origins if origin)
    return 1 + max((int(name[1]) for name in names if name), default=-1)


def _with_remarks(log: TransformLog, regions: Sequence[TransformLog]) -> TransformLog:
    """Give a log with the remarks of its regions added."""
    folds, refusals, rewrites = dict(log.folds), dict(log.refusals), dict(log.rewrites)
    for each in regions:
        folds |= each.folds
        refusals |= {origin: _in_a_region(refusal) for origin, refusal in each.refusals.items()}
        rewrites |= each.rewrites
    return replace(log, folds=folds, refusals=refusals, rewrites=rewrites)


def _in_a_region(refusal: Refusal) -> Refusal:
    """Qualify a refusal that speaks of all other operators."""
    if refusal.reason != "no mapping":
        return refusal
    return refusal._replace(detail=f"{refusal.detail} in its region; the others share no control")
