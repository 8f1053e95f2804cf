"""Optimizes a design entity by entity, and sums up the result."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.flow.entity import EntityOutcome, optimize_entity
from xlsshare.flow.facts import spelled, with_assumptions
from xlsshare.flow.options import Options, options_for
from xlsshare.flow.results import Figures, Result, Verdict
from xlsshare.ir.design import Design
from xlsshare.ir.facts import NO_FACTS
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.mappings.mapper import NodeEquivalenceMapper
from xlsshare.support.files import AnyPath
from xlsshare.support.timer import Timer
from xlsshare.transforms.remarks import Fold
from xlsshare.verification.checker import Checker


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
    sequential: bool = False,
    reset: str | None = None,
    assume: Iterable[str] = (),
    trust_assertions: bool = False,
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
        sequential=sequential,
        reset=reset,
        assume=assume,
        trust_assertions=trust_assertions,
    )
    return run(design, options).result


def run(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize each entity on its own. Without `fold`, only estimate them."""
    timer, checker = timer or Timer(), Checker(options.jobs)
    design = with_assumptions(design, options.assume, trust_assertions=options.trust_assertions)
    entities = []
    for entity in design.entities:
        own = options if options.reset and entity is design.main else replace(options, reset=None)
        with closing(checker):
            entities.append(optimize_entity(entity, own, checker, timer, fold=fold))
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
        assumptions=tuple(text for entity in design.entities for text, _ in entity.assumptions),
        invariants=tuple(spelled(i) for each in entities for i in each.facts.invariants),
        start=_start(entities) if options.sequential else None,
        registers={name: home for each in entities for name, home in _homes(design, each)},
        suggests_sequential=any(each.suggests_sequential for each in entities),
    )
    return Outcome(result, entities)


def _start(entities: Sequence[EntityOutcome]) -> str:
    """From when on the result behaves like the original."""
    waiting = dict.fromkeys(each.facts.start for each in entities if each.facts.after_reset)
    return " and ".join(waiting) or NO_FACTS.start


def _homes(design: Design, outcome: EntityOutcome) -> Iterator[tuple[str, str]]:
    """Each register that shares, with its home. In a design of several entities, by both names."""
    prefix = f"{outcome.log.entity.name}." if len(design.entities) > 1 else ""
    for name, remark in sorted(outcome.log.registers.items()):
        if remark.home:
            yield prefix + name, prefix + remark.home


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
        areas["read port"] += analyses.estimate.read_port_area
        areas["register"] += analyses.estimate.register_area
    return Figures(
        sum(analyses.estimate.area for analyses in entities),
        max((analyses.estimate.delay for analyses in entities), default=0.0),
        fingerprint(design),
        {op: area for op, area in sorted(areas.items(), key=lambda item: -item[1]) if area},
    )
