"""Optimizes a design as it was read, entity by entity, and sums up the result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.reset import FoundReset, analyze_reset, possible_resets
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.entity import optimize_entity
from xlsshare.flow.facts import reset_use, spelled, with_assumptions
from xlsshare.flow.idle_hints import NoGainError, hints_on_idle_cycles
from xlsshare.flow.options import Options
from xlsshare.flow.unit_limits import fits_in_one_cycle
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import NO_FACTS
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.proof.checker import Checker
from xlsshare.proof.signals import followed, without_values
from xlsshare.report.hints import hints_on_steps
from xlsshare.report.results import EntityOutcome, Figures, Outcome, ResetUse, Result, Verdict
from xlsshare.scheduling.obstacles import require_steppable
from xlsshare.support.deadline import was_cut_short
from xlsshare.support.timer import Timer
from xlsshare.transforms.remarks import Fold, comment_on

if TYPE_CHECKING:  # the scheduler is slow to import, so only a run that needs it does that
    from xlsshare.flow.interval import Stepped


def run_flat(
    design: Design, options: Options, *, fold: bool = True, timer: Timer | None = None
) -> Outcome:
    """Optimize a design. Without `fold`, only estimate it."""
    timer = timer or Timer()
    if not fold and (options.interval not in (None, 1) or options.max_units):
        raise InputError("--no-fold cannot go with --interval or --max-units")
    if options.interval and options.interval > 1:
        return _across_cycles(design, options, timer)
    if options.spacing or options.steady:
        design = _as_one_entity(design)
    assumed = _with_assumptions(design, options)
    outcome = _folded(assumed, options, timer, fold=fold)
    if fold and options.seeks_idle_cycles and len(design.entities) == 1 and not options.max_units:
        return _with_idle_cycles(assumed, outcome, options, timer)
    if fits_in_one_cycle(outcome.result.design, options):
        return outcome
    # Cleaning up saves nothing that synthesis would not, but it may be all that the limits need.
    cleaned = replace(assumed, entities=tuple(each.cleaned.entity for each in outcome.entities))
    if fits_in_one_cycle(cleaned, options):
        outcome = _folded(assumed, replace(options, must_pay=False), timer)
        if fits_in_one_cycle(outcome.result.design, options):
            return outcome
    return _across_cycles(design, options, timer)


def _as_one_entity(design: Design) -> Design:
    """Inline the blocks under a design's top, so that one schedule steps them all."""
    top = design.main
    if top.kind not in ("fn", "block"):
        return design
    lowered = iter(design.entities)
    declarations = tuple(
        each._replace(role="entity")
        if each.role == "lowered" and next(lowered) is not top
        else each
        for each in design.declarations
    )
    flat = hardware_of(design, separator="__")  # XLS takes no dot in the name of a register
    return replace(design, entities=(flat,), top=top.name, declarations=declarations)


def _across_cycles(design: Design, options: Options, timer: Timer) -> Outcome:
    """Optimize for `--interval`: schedule the top, and each proc under it that gains.

    The delay bound applies only to the scheduled design.
    """
    from xlsshare.flow.starts import Starts, with_time_for_a_bound
    from xlsshare.flow.streams import step_between_streams

    original, design = design, _as_one_entity(replace(design, tree=None))
    require_steppable(design.main)  # so that a refusal comes at once
    design = _with_assumptions(design, options)
    unbounded = replace(options, bound=None, is_bound_direct=True)
    entities = _entities(design, unbounded, timer, lambda each: each is not design.main)
    steps: dict[int, Stepped] = {}
    for number, (entity, plain) in enumerate(zip(design.entities, entities, strict=True)):
        own = with_time_for_a_bound(_options_of(entity, design, options), plain)
        if entity is design.main and options.streams:
            steps[number] = step_between_streams(
                entity, analyze_reset(entity, own.reset), own, timer
            )
        elif entity is design.main:
            steps[number] = Starts(analyze_reset(entity, own.reset), own, timer).best(entity)
        elif entity.kind == design.main.kind == "proc" and options.interval:
            with suppress(InputError):  # then it keeps its rate, which its channels allow
                stepped = Starts(FoundReset(), replace(own, max_units={}), timer).best(entity)
                if stepped.rank.area < plain.for_area.synthesized_area:
                    steps[number] = stepped
    outcome = _with_steps(design, entities, steps, options, timer)
    before = replace(outcome.result.before, fingerprint=fingerprint(original))
    hints = tuple(hints_on_steps(design.main, options.sequential, bool(options.streams)))
    return outcome._replace(result=replace(outcome.result, before=before, hints=hints))


def _with_idle_cycles(design: Design, plain: Outcome, options: Options, timer: Timer) -> Outcome:
    """Step the idle logic of a folded design if that pays, or else hint at what would let it."""
    (folded,), notes = plain.entities, plain.result.notes
    if options.sequential:
        from xlsshare.flow.idle_cycles import step_idle_logic

        try:
            return _with_steps(
                design, [folded], {0: step_idle_logic(folded, options, timer)}, options, timer
            )
        except NoGainError as cause:
            if options.spacing or options.steady:
                notes += (f"{design.main.name}: --spacing and --steady gain nothing: {cause}",)
    hints = () if was_cut_short() else tuple(hints_on_idle_cycles(folded, options))
    return plain._replace(result=replace(plain.result, notes=notes, hints=hints))


def _with_steps(
    design: Design,
    plain: Sequence[EntityOutcome],
    steps: Mapping[int, "Stepped"],
    options: Options,
    timer: Timer,
) -> Outcome:
    """Sum up a design of which some entities were stepped. `plain` has them all without that."""
    entities, optimized = list(plain), [_annotated(design, each) for each in plain]
    for number, stepped in steps.items():
        entities[number] = replace(
            stepped.outcome, before=plain[number].before, cleaned=plain[number].cleaned
        )
        entity = _with_comments(design, stepped.outcome)
        optimized[number] = entity.with_graph(
            without_values(entity.graph, design.entities[number].graph)
        )
    result = _summed_up(design, entities, optimized, options, timer, fold=True)
    if any(each.certificate for each in entities) and result.verdict != "proved":
        raise InternalError("the stepped design is not the one that was proved")
    top = steps[design.entities.index(design.main)]
    largest = max(steps, key=lambda number: plain[number].cleaned.synthesized_area)
    # The top may only pass beats on to the procs that gain, and then its own notes would mislead.
    told = [each for each in steps.values() if each is not top or each is steps[largest]]
    has_moved = top.retimed is not None or top.chart.controller != "steps"
    start = f"the first reset ({top.reset.name}={top.reset.level})"
    result = replace(
        result,
        notes=(*result.notes, *(note for each in told for note in each.notes)),
        is_unchanged=False,
        suggests_sequential=False,
        schedule=steps[largest].chart,
        reset=replace(top.reset, candidates=(result.reset or top.reset).candidates),
        assumptions=(*result.assumptions, *top.outcome.log.entity.promises.in_words()),
        start=start if has_moved and top.reset.name else result.start,
        is_retimed=top.retimed is not None,
        needs_filling=bool(top.retimed and top.retimed.needs_filling),
    )
    return Outcome(result, entities)


def _with_assumptions(design: Design, options: Options) -> Design:
    flat = replace(design, tree=None)
    return with_assumptions(flat, options.assume, trust_assertions=options.trust_assertions)


def _folded(design: Design, options: Options, timer: Timer, *, fold: bool = True) -> Outcome:
    """Optimize each entity on its own, within a cycle, and sum them up in one result."""
    entities = _entities(design, options, timer, lambda _: fold)
    optimized = [_annotated(design, each) for each in entities]
    return Outcome(_summed_up(design, entities, optimized, options, timer, fold=fold), entities)


def _entities(
    design: Design, options: Options, timer: Timer, is_folded: Callable[[Entity], bool]
) -> list[EntityOutcome]:
    """Optimize each entity within a cycle. One that is not to be folded is only estimated."""
    checker, entities = Checker(options.jobs), []
    for entity in design.entities:
        own = _options_of(entity, design, options)
        with closing(checker):
            entities.append(optimize_entity(entity, own, checker, timer, fold=is_folded(entity)))
    return entities


def _options_of(entity: Entity, design: Design, options: Options) -> Options:
    return options if options.reset and entity is design.main else replace(options, reset=None)


def _summed_up(
    design: Design,
    entities: Sequence[EntityOutcome],
    results: Sequence[Entity],
    options: Options,
    timer: Timer,
    *,
    fold: bool,
) -> Result:
    """Make one result of the outcomes of a design's entities, and of what each has become."""
    optimized = replace(design, entities=tuple(results), keeps_text=fold)
    copies = _copies(design)
    built = [each for each in entities for _ in range(copies[each.log.entity.name] or 1)]
    before = figures_of(design, [e.cleaned for e in built], [e.before for e in entities])
    certificates = tuple(each.certificate for each in entities if each.certificate)
    return Result(
        design=optimized,
        folds=tuple(fold for each in entities for fold in _scaled_folds(each)),
        verdict=_verdict(design, optimized, entities),
        before=before,
        after=figures_of(optimized, [e.for_area for e in built], [e.for_delay for e in entities]),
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
        registers={
            name: physical
            for each in entities
            for name, physical in _physical_registers(design, each)
        },
        reset=_reset_of_the_top(design, options) if options.sequential and fold else None,
        cached=sum(each.is_cached for each in entities),
        suggests_sequential=any(each.suggests_sequential for each in entities),
        changes=tuple(change for each in entities for change in each.account.changes),
    )


def _copies(design: Design) -> Counter[str]:
    """Count how often each XLS block is instantiated, through all the levels above it."""
    copies = Counter[str]()
    for entity in reversed(design.entities):  # children come first
        for box in entity.each(Instance) if entity.kind == "block" else ():
            copies[box.module] += copies[entity.name] or 1
    return copies


def _reset_of_the_top(design: Design, options: Options) -> ResetUse | None:
    """Say which reset `--sequential` took, or which inputs the user could name."""
    if (design.top is None and len(design.entities) != 1) or design.main.kind == "proc":
        return None
    found = analyze_reset(design.main, options.reset)
    if found.signal is None:
        found = found._replace(candidates=possible_resets(design.main))
    return reset_use(found)


def _annotated(design: Design, outcome: EntityOutcome) -> Entity:
    """Return the optimized entity, with the source's names and a comment on each unit."""
    original, log = outcome.context.original, outcome.log
    if not log.entries:
        return original
    return _with_comments(design, outcome).with_graph(followed(original.graph, log.transformations))


def _with_comments(design: Design, outcome: EntityOutcome) -> Entity:
    comments = {fold.name: comment_on(fold, design.path or "") for fold in outcome.account.folds}
    return replace(outcome.log.entity, comments=comments)


def _start(entities: Sequence[EntityOutcome]) -> str:
    """Say from when on the result behaves like the original."""
    waiting = dict.fromkeys(each.facts.start for each in entities if each.facts.after_reset)
    return " and ".join(waiting) or NO_FACTS.start


def _physical_registers(design: Design, outcome: EntityOutcome) -> Iterator[tuple[str, str]]:
    """Pair each shared register with its physical register. Several entities prefix their names."""
    prefix = f"{outcome.log.entity.name}." if len(design.entities) > 1 else ""
    for name, remark in sorted(outcome.log.registers.items()):
        if remark.physical:
            yield prefix + name, prefix + remark.physical


def _verdict(original: Design, optimized: Design, entities: Sequence[EntityOutcome]) -> Verdict:
    """Return the verdict: `proved` only if each entity of the result has its certificate."""
    covered = [
        each.certificate and (each.certificate.original, each.certificate.result)
        for each in entities
    ]
    if covered == list(zip(original.entities, optimized.entities, strict=True)):
        return "proved"
    return "tested" if all(each.is_tested for each in entities) else "unchecked"


def _scaled_folds(outcome: EntityOutcome) -> Collection[Fold]:
    """Return the folds, with savings scaled to add up to no more than the entity saves.

    Each was priced alone, without what synthesis would have shared anyway.
    """
    folds = outcome.account.folds
    claimed = sum(fold.saving for fold in folds)
    saved = max(0, outcome.cleaned.synthesized_area - outcome.for_area.synthesized_area)
    if claimed <= saved:
        return folds
    return [replace(fold, saving=fold.saving * (saved / claimed)) for fold in folds]


def figures_of(design: Design, entities: Sequence[Analyses], timed: Sequence[Analyses]) -> Figures:
    """Add up the areas of a design's entities, and take the longest delay of `timed`."""
    areas: defaultdict[str, float] = defaultdict(float)
    flip_flops = dsps = rams = 0
    for analyses in entities:
        nodes, estimate = analyses.graph.nodes, analyses.estimate
        for node, area in zip(nodes, estimate.areas, strict=False):
            areas[repr(node.op)] += area
        areas["read port"] += estimate.read_port_area
        areas["register"] += estimate.register_area + estimate.fixed_area
        flip_flops += estimate.flip_flops
        dsps += estimate.dsps.total()
        rams += estimate.rams
        for shared in analyses.shared_by_synthesis:
            areas[repr(nodes[shared.node].op)] -= shared.saving
            dsps -= shared.dsps
    total, model = sum(each.synthesized_area for each in entities), entities and entities[0].model
    return Figures(
        total,
        max((analyses.estimate.delay for analyses in timed), default=0.0),
        fingerprint(design),
        {op: area for op, area in sorted(areas.items(), key=lambda item: -item[1]) if area},
        model.resources(total, flip_flops, dsps, rams) if model and model.family else None,
    )
