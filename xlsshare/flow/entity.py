"""Optimizes one entity: runs the pipeline, selects a candidate, and has it proved."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

from xlsshare.analysis.manager import Analyses
from xlsshare.errors import InternalError
from xlsshare.flow.blocking import block_failures, block_first_reset_faults
from xlsshare.flow.cache.replay import through_cache
from xlsshare.flow.facts import sequential_facts
from xlsshare.flow.options import Options
from xlsshare.flow.regions import optimize_by_regions
from xlsshare.flow.runner import PassRunner
from xlsshare.flow.selection import best_candidate, select
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.transformations import fields_after
from xlsshare.report.hints import may_gain_from_sequential
from xlsshare.report.results import EntityOutcome
from xlsshare.simulation.differences import first_difference, first_difference_from_reset
from xlsshare.support.deadline import OutOfTimeError, has_deadline, share_of_the_time
from xlsshare.support.timer import Timer
from xlsshare.support.words import counted
from xlsshare.transforms.canonicalize import cleaned_up
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sequential.narrowing import with_constant_bits

# Each attempt blocks all that failed to prove in the one before, so two are nearly always enough.
_MAX_ATTEMPTS = 8
# Under a time limit, each stage may use this share of what is left. The rest is for writing.
_SHARE_FOR_ANALYSIS, _SHARE_FOR_PASSES, _SHARE_FOR_THE_PROOF = 0.3, 0.55, 0.8
_logger = logging.getLogger(__name__)


def optimize_entity(
    entity: Entity, options: Options, checker: Checker, timer: Timer, *, fold: bool
) -> EntityOutcome:
    """Optimize an entity, by regions if it is large. Return the outcome, checked as asked."""
    solve, outcome = partial(_cached_or_solved, fold=fold), None
    if fold:
        outcome = optimize_by_regions(context_for(entity, options, timer), options, checker, solve)
    outcome = outcome or solve(entity, options, checker, timer)
    if outcome.is_tested and outcome.log.entries:
        with timer("verify"):
            _test(entity, outcome.log, outcome.facts)
    return outcome


def _cached_or_solved(
    entity: Entity, options: Options, checker: Checker, timer: Timer, *, fold: bool
) -> EntityOutcome:
    """Optimize an entity as one graph, or take its optimization from the cache."""
    solve = partial(_solved, checker=checker, timer=timer, name=entity.name, fold=fold)
    if options.cache is None or options.dump or not fold:
        return solve(entity, options)
    return through_cache(context_for(entity, options, timer), options, checker, solve)


def _solved(
    entity: Entity, options: Options, *, checker: Checker, timer: Timer, name: str, fold: bool
) -> EntityOutcome:
    """Run the pipeline until its result proves. What does not prove is blocked in the next run.

    Without `fold`, the entity is only estimated. `name` is for the log, since the cache hides the
    entity's own.
    """
    context, notes = context_for(entity, options, timer), list[str]()
    if options.sequential and fold:
        facts = None
        with share_of_the_time(_SHARE_FOR_ANALYSIS), suppress(OutOfTimeError):
            facts = sequential_facts(context, options.reset)
        if facts is None:
            notes.append(f"{entity.name}: the search for invariants ran out of budget")
        else:
            context.rely_on(facts)
    must_prove = options.check == "prove"
    if must_prove and not options.bound and not has_deadline():  # else a merge may be in no result
        context.on_merge = checker.begin
    runner = PassRunner(context, name, options.dump, sequential=options.sequential)
    with share_of_the_time(_SHARE_FOR_ANALYSIS):
        baseline = runner.baseline()
    before = context.analyses(baseline)
    # Synthesis knows no invariants and no assumptions.
    plain = replace(context, facts=NO_FACTS) if context.facts else context
    with share_of_the_time(_SHARE_FOR_ANALYSIS):
        start = PassRunner(plain, name).baseline() if context.facts else baseline
        if options.sequential and (narrow := with_constant_bits(start.entity)) is not start.entity:
            start = TransformLog(narrow)
        cleaned = plain.analyses(cleaned_up(start, plain))
    to_beat = cleaned.estimate.area if options.must_pay else inf
    selected = log = TransformLog(entity)
    certificate, suggests_sequential = None, False
    attempts = _MAX_ATTEMPTS if fold else 0
    for _ in range(attempts):
        with share_of_the_time(_SHARE_FOR_PASSES):
            best = best_candidate(runner, baseline, options)
        if not options.sequential and state_variables(entity):
            analyses = context.analyses(best.log)
            suggests_sequential = may_gain_from_sequential(analyses, options.mapper)
        selected = select(entity, to_beat, best.log, best.cost.area)
        _logger.info("%s: selected: %s", name, best.name if selected.entries else "the original")
        log = runner.lowered(
            selected, is_for_people=options.is_for_people and options.style != "as written"
        )
        if must_prove and has_deadline():
            with timer("verify"), share_of_the_time(_SHARE_FOR_THE_PROOF):
                count = checker.transformations_in_time(entity, log.transformations, context.facts)
            if count < len(log.entries):
                log = log.first_transformations(count)
                area = context.analyses(log).estimate.area
                selected = log = select(entity, to_beat, log, area)
        if log.entries and (note := block_first_reset_faults(context, log)):
            notes.append(note)
            selected = log = TransformLog(entity)
            baseline = runner.baseline()
            continue
        if not must_prove or not log.entries:
            break
        with timer("verify"):
            answer = checker.certify(entity, log.transformations, log.entity, context.facts)
        if isinstance(answer, Certificate):
            certificate = answer
            _logger.info("%s: proved %d obligations", name, sum(answer.obligations.values()))
            break
        notes += block_failures(context, log, answer)
        _logger.info("%s: %s; running the passes again", name, notes[-1])
        selected = log = TransformLog(entity)
        baseline = runner.baseline()
    else:
        if fold:
            notes.append(f"{entity.name}: too much did not prove, so it is left as it was")
    facts = context.facts if log.entries else Facts(entity.assumptions)
    if must_prove and not log.entries:
        answer = checker.certify(entity, [], entity, facts)
        assert isinstance(answer, Certificate)
        certificate = answer
    if log.inexact and options.effort.beam:
        notes.append(
            f"{entity.name}: clusters too large for one exact solve were folded piece by piece; "
            f"this concerns {counted(len(log.inexact), 'operator')}"
        )
    after = context.analyses(selected) if log.entries else before
    return EntityOutcome(
        log,
        context,
        before,
        cleaned,
        after,
        facts,
        certificate,
        is_tested=options.check != "off",
        notes=notes,
        was_folded=fold,
        suggests_sequential=suggests_sequential,
    )


def cleaned_up_alone(entity: Entity, options: Options, timer: Timer) -> Analyses:
    """Clean an entity up as synthesis would, which knows nothing of its assumptions."""
    context = context_for(
        replace(entity, assumptions=()), replace(options, kept=frozenset(), style="smallest"), timer
    )
    with share_of_the_time(_SHARE_FOR_ANALYSIS):
        return context.analyses(cleaned_up(PassRunner(context, entity.name).baseline(), context))


def context_for(entity: Entity, options: Options, timer: Timer) -> PassContext:
    """Make a context in which the passes rely on the entity's assumptions, and nothing else."""
    settings = options.model, options.mapper, options.effort, options.kept, options.jobs
    context = PassContext(entity, *settings, timer, facts=Facts(entity.assumptions))
    context.unit_numbers, context.style = options.unit_numbers, options.style
    if options.memo is not None:
        context.memo = options.memo
    return context


def _test(entity: Entity, log: TransformLog, facts: Facts) -> None:
    """Simulate the original beside the result. Raises InternalError if they differ."""
    moved = fields_after(entity, log.transformations)
    if moved or facts.invariants:
        difference = first_difference_from_reset(entity, log.entity, facts, moved)
    else:
        difference = first_difference(entity, log.entity, facts)
    if difference:
        raise InternalError(f"the result differs from the original: {difference}")
