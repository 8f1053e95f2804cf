"""Optimizes one entity across clock cycles: finds its interval, schedules it, and has it proved."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsshare import limits
from xlsshare.analysis.reset import FoundReset
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.blocking import block_failures
from xlsshare.flow.cache.schedules import through_cache
from xlsshare.flow.entity import cleaned_up_alone, context_for
from xlsshare.flow.facts import reset_use
from xlsshare.flow.options import Options
from xlsshare.flow.unit_limits import least_interval
from xlsshare.ir.clocks import asynchronous_registers, with_synchronous_resets
from xlsshare.ir.design import Entity
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel.obligations import WHOLE
from xlsshare.report.results import EntityOutcome, ResetUse
from xlsshare.scheduling.boundary import Hardware
from xlsshare.scheduling.chart import Chart
from xlsshare.scheduling.charting import chart_of, folds_of
from xlsshare.scheduling.clocking import Clocked, Surroundings
from xlsshare.scheduling.contract import Prepared, prepared
from xlsshare.scheduling.resets import with_reset_off
from xlsshare.scheduling.search import Built, Choice, Rank, Search
from xlsshare.simulation.stepped import first_difference_in_steps
from xlsshare.support.timer import Timer
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Refusal

_MAX_ATTEMPTS = 8  # each blocks all that failed to prove in the one before


class Stepped(NamedTuple):
    """An entity that was stepped, after its operators were folded within a cycle."""

    outcome: EntityOutcome  # of both stages
    chart: Chart
    reset: ResetUse
    notes: list[str]
    hardware: Hardware
    rank: Rank  # with all its area
    retimed: Certificate | None = None  # the proof, if its registers have moved


def step_entity(
    folded: EntityOutcome,
    found: FoundReset,
    options: Options,
    timer: Timer,
    surroundings: Surroundings,
    rival: float,
) -> Stepped:
    """Schedule an entity until the result proves. What fails is blocked in the next try.

    The bound must be a time. `rival` is the area of the best result so far.
    """
    entity, checker = folded.log.entity, Checker(options.jobs)
    with timer("verify"):
        ready = prepared(entity, found, partial(context_for, options=options, timer=timer), checker)
    original, reset = ready.clocked._replace(surroundings=surroundings), ready.during_reset
    start = with_synchronous_resets(original.entity)
    context, notes = context_for(start, options, timer), list[str]()
    limit = options.bound and options.bound.value
    is_cached, fixed_area = folded.is_cached, folded.after.estimate.fixed_area
    for attempt in range(_MAX_ATTEMPTS):
        running = _logic_to_schedule(original, context, limit)
        with timer("schedule"):
            search = Search(original, reset, running, context, options.max_units, fixed_area)
            solve = partial(_chosen, search, running.entity, options, rival)
            setting = (
                ready.contract,
                original.reset,
                limit,
                attempt,
                sorted(surroundings.late),
                surroundings.interleaves,
                str(rival),
            )
            choice, built, was_stored = through_cache(search, solve, entity, options, setting)
        is_cached &= was_stored
        log = built.log.then(built.adapted.transformation, built.adapted.mappings)
        stepping, certificate = built.hardware.stepping, None
        if options.check != "prove":
            break
        with timer("verify"):
            answer = checker.certify_stepping(original.entity, log.transformations, stepping)
        if isinstance(answer, Certificate):
            assert folded.certificate
            certificate = checker.chain(folded.certificate, *ready.certificates, answer)
            break
        for failure in answer:
            if failure.transformation == WHOLE:
                raise InternalError(f"the reset of a stepped design is wrong: {failure.cause}")
            # The transformations in this range gave operators other forms, such as digits.
            if len(running.entries) <= failure.transformation < len(built.log.entries):
                context.blocklist.forms = True
        notes += block_failures(context, log, answer)
    else:
        raise InternalError(f"no schedule proved: {notes[-1]}")
    if options.check != "off":
        with timer("verify"):
            if difference := first_difference_in_steps(original.entity, stepping):
                raise InternalError(f"a step differs from a cycle of the original: {difference}")
    chart = chart_of(built, is_exact=choice.is_exact)
    notes = [*dict.fromkeys(notes), *_notes(built, chart, folded)]
    outcome = replace(
        _outcome(folded, built, context),
        certificate=certificate,
        is_cached=is_cached,
        written=cleaned_up_alone(stepping.entity, options, timer),
    )
    rank = choice.rank._replace(area=outcome.for_area.synthesized_area)
    return Stepped(outcome, chart, _reset_use(entity, found, ready), notes, built.hardware, rank)


def _reset_use(entity: Entity, found: FoundReset, ready: Prepared) -> ResetUse:
    """Describe, for the result, how a stepped entity is clocked and reset."""
    kept = {each.name for each in asynchronous_registers(ready.clocked.entity)}
    names = (each.name for each in asynchronous_registers(entity))
    return replace(
        reset_use(found),
        contract=ready.contract,
        cause=ready.cause,
        made_synchronous=tuple(name for name in names if name not in kept),
        clock=ready.clocked.clock and ready.clocked.clock.name,
    )


def _logic_to_schedule(
    original: Clocked, context: PassContext, delay_limit: float | None
) -> TransformLog:
    """Tie the reset off and simplify, and return the log. Also set the context's delay limit."""
    log = TransformLog(context.original)
    if transformation := with_reset_off(log.entity.graph, original.reset):
        log = log.then(transformation)
    context.delay_limit = None
    log = canonicalize(log, context, Level.IDIOMS)
    context.delay_limit = delay_limit
    return log


def _chosen(search: Search, entity: Entity, options: Options, rival: float) -> tuple[int, Choice]:
    """Search for the interval and its schedule. Raises InputError if the units are too few."""
    if options.interval and options.interval > 1:
        choice = search.best(options.interval, rival)
        if not choice.rank.excess_units:
            return options.interval, choice
    allowed = ", ".join(f"{kind}={n}" for kind, n in options.max_units.items())
    first = max(least_interval(entity, options), (options.interval or 1) + 1)
    last = min(limits.INTERVAL, max(first, search.most_phases()))
    for interval in range(first, last + 1):
        found = search.with_phases(interval) if search.may_fit(interval) else None
        if found and not found.rank.excess_units:
            if options.interval:
                cause = f"{allowed} does not fit an interval of {options.interval}"
                raise InputError(f"{cause}; the least that was found to fit is {interval}")
            return interval, found
    raise InputError(f"{allowed} fits no interval up to {limits.INTERVAL}", entity.place)


def _outcome(folded: EntityOutcome, built: Built, context: PassContext) -> EntityOutcome:
    """Return the outcome for the stepped entity, with the remarks of folding and scheduling."""
    entity, first = built.hardware.stepping.entity, folded.log
    alone = Refusal("does not pay", "the best schedule that was found gives it a unit of its own")
    log = replace(
        first,
        entity=entity,
        folds={**first.folds, **folds_of(built)},
        refusals=dict.fromkeys(entity.graph.origins, alone),
        rewrites={**first.rewrites, **built.log.rewrites},
    )
    return replace(folded, log=log, after=context.analyses(log), suggests_sequential=False)


def _notes(built: Built, chart: Chart, folded: EntityOutcome) -> Iterator[str]:
    """Yield a note if a shorter interval is as good, or if the schedule may not be optimal."""
    name, cycles = folded.log.entity.name, chart.interval
    if built.estimate.area >= folded.after.estimate.area:
        yield f"{name}: {cycles} cycles save nothing; an interval of 1 is no larger"
    elif chart.waiting:
        yield f"{name}: an interval of {cycles - chart.waiting} gives the same area as {cycles}"
    if not chart.is_exact:
        yield f"{name}: the schedule is the best that was found; the solve was not exact"
