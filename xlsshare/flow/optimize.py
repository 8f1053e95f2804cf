"""Optimizes a design: runs the pipeline on each entity, selects a candidate, and has it proved."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.errors import InternalError
from xlsshare.flow.blocking import block_cause
from xlsshare.flow.options import Options, options_for
from xlsshare.flow.results import Figures, Result, Verdict
from xlsshare.flow.runner import PassRunner
from xlsshare.flow.selection import select
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.mappings.mapper import NodeEquivalenceMapper
from xlsshare.support.files import AnyPath
from xlsshare.support.timer import Timer
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Fold
from xlsshare.verification.checker import Certificate, Checker
from xlsshare.verification.testing import first_difference

# Each attempt blocks all that failed to prove in the one before, so two are nearly always enough.
_MAX_ATTEMPTS = 8

_logger = logging.getLogger(__name__)


class EntityOutcome(NamedTuple):
    """How the optimization of one entity went."""

    log: TransformLog
    context: PassContext
    before: Analyses  # of the original, after the baseline passes
    after: Analyses
    certificate: Certificate | None
    is_tested: bool  # whether the result matched the original on random vectors
    notes: list[str]
    was_folded: bool  # False under --no-fold


class Outcome(NamedTuple):
    """A result, with what `explain` and the report pages need besides."""

    result: Result
    entities: list[EntityOutcome]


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
) -> Result:
    """Fold operators onto shared units. The keywords are those of `xlsshare opt`.

    `max_delay` is a ratio to the original's longest path, or a time such as "2500ps".
    """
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
    )
    return run(design, options).result


def run(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize each entity on its own. Without `fold`, only estimate them."""
    timer, checker = timer or Timer(), Checker(options.jobs)
    entities = []
    for entity in design.entities:
        with closing(checker):
            entities.append(_optimize_entity(entity, options, checker, timer, fold=fold))
    optimized = replace(design, entities=tuple(each.log.entity for each in entities))
    before = _figures(design, [each.before for each in entities])
    certificates = tuple(each.certificate for each in entities if each.certificate)
    result = Result(
        design=optimized,
        folds=tuple(fold for each in entities for fold in _scaled_folds(each)),
        verdict=_verdict(design, optimized, entities),
        before=before,
        after=_figures(optimized, [each.after for each in entities]),
        target=options.model.name,
        units=options.model.units,
        bound=options.bound and options.bound.picoseconds(before.delay),
        notes=(*design.notes, *(note for each in entities for note in each.notes)),
        lemmas=tuple(dict.fromkeys(lemma for each in certificates for lemma in each.lemmas)),
        seconds=timer.seconds,
        is_unchanged=not any(each.log.entries for each in entities),
        obligations=sum(sum(each.obligations.values()) for each in certificates),
    )
    return Outcome(result, entities)


def _optimize_entity(
    entity: Entity, options: Options, checker: Checker, timer: Timer, *, fold: bool
) -> EntityOutcome:
    """Run the pipeline until its result proves. What does not prove is blocked in the next run."""
    context = PassContext(
        entity, options.model, options.mapper, options.effort, options.kept, options.jobs, timer
    )
    must_prove = options.check == "prove"
    if must_prove:
        context.on_merge = checker.begin
    runner = PassRunner(context, options.dump)
    baseline = runner.baseline()
    before = context.analyses(baseline)
    if options.bound:  # xlsshare does not speed a design up, so the limit is at least its delay
        delay = before.estimate.delay
        context.delay_limit = max(options.bound.picoseconds(delay), delay)

    log, certificate, notes = TransformLog(entity), None, list[str]()
    for _ in range(_MAX_ATTEMPTS if fold else 0):
        candidates = runner.candidates(baseline)
        log = select(
            entity,
            before.estimate.area,
            candidates,
            lambda each: context.analyses(each).estimate.area,
        )
        if not must_prove:
            break
        with timer("verify"):
            answer = checker.certify(entity, log.steps, log.entity)
        if isinstance(answer, Certificate):
            certificate = answer
            break
        dropped = dict.fromkeys(block_cause(context.blocklist, entity, log, why) for why in answer)
        notes += dropped
        _logger.info("%s: %s; running the passes again", entity.name, next(iter(dropped)))
        log, baseline = TransformLog(entity), runner.baseline()
    if must_prove and certificate is None:
        if fold:
            notes.append(f"{entity.name}: too much did not prove, so it is left as it was")
        answer = checker.certify(entity, [], entity)
        assert isinstance(answer, Certificate)
        certificate = answer
    if certificate:
        _logger.info(
            "%s: proved %d obligations", entity.name, sum(certificate.obligations.values())
        )

    is_tested = options.check != "off"
    with timer("verify"):
        if is_tested and log.entries and (difference := first_difference(entity, log.entity)):
            raise InternalError(f"the result differs from the original: {difference}")
    if log.inexact and options.effort.beam:
        notes.append(
            f"{entity.name}: {len(log.inexact)} operators were in clusters too large "
            "for one exact solve, and were folded piece by piece"
        )
    after = context.analyses(log) if log.entries else before
    return EntityOutcome(log, context, before, after, certificate, is_tested, notes, fold)


def _verdict(original: Design, optimized: Design, entities: Sequence[EntityOutcome]) -> Verdict:
    """`proved` only if there is a certificate for each entity that the result really has."""
    covered = [
        each.certificate and (each.certificate.original, each.certificate.result)
        for each in entities
    ]
    if covered == list(zip(original.entities, optimized.entities, strict=True)):
        return "proved"
    return "tested" if all(each.is_tested for each in entities) else "unchecked"


def _scaled_folds(outcome: EntityOutcome) -> Collection[Fold]:
    """The folds, with savings that add up to no more than the whole entity saves.

    Each was priced alone, without what synthesis would have shared anyway.
    """
    folds = outcome.log.folds.values()
    claimed = sum(fold.saving for fold in folds)
    saved = outcome.before.estimate.area - outcome.after.estimate.area
    if not claimed > saved > 0:
        return folds
    return [replace(fold, saving=fold.saving * (saved / claimed)) for fold in folds]


def _figures(design: Design, entities: Sequence[Analyses]) -> Figures:
    """Add up the estimates of a design's entities."""
    areas: defaultdict[str, float] = defaultdict(float)
    for analyses in entities:
        for node, area in zip(analyses.graph.nodes, analyses.estimate.areas, strict=False):
            areas[repr(node.op)] += area
    return Figures(
        sum(analyses.estimate.area for analyses in entities),
        max((analyses.estimate.delay for analyses in entities), default=0.0),
        fingerprint(design),
        {op: area for op, area in sorted(areas.items(), key=lambda item: -item[1]) if area},
    )
