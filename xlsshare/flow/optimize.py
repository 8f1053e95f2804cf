"""Optimizes a design, and stands behind the result."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from xlsshare.equivalence.mapper import NodeEquivalenceMapper
from xlsshare.errors import InternalError
from xlsshare.files import AnyPath
from xlsshare.flow.options import Options, options_for
from xlsshare.flow.results import Figures, Fold, Result, Verdict
from xlsshare.flow.search import Search, Trail
from xlsshare.flow.stopwatch import Stopwatch
from xlsshare.folding.scene import Scene
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.rewrite import Merge
from xlsshare.ir.smt import LEMMAS
from xlsshare.verification.checker import Checker, Doubt
from xlsshare.verification.testing import first_difference

_ATTEMPTS = 8
_VERDICTS: dict[str, Verdict] = {"prove": "proved", "simulate": "tested", "off": "unchecked"}


class Outcome(NamedTuple):
    """A result, and for each entity how it came about."""

    result: Result
    searches: list[Search]
    trails: list[Trail]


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
    )
    return run(design, options).result


def run(
    design: Design, options: Options, *, fold: bool = True, clock: Stopwatch | None = None
) -> Outcome:
    clock, notes = clock or Stopwatch(), list(design.notes)
    checker = Checker(options.jobs)
    searches = [Search(entity, options, clock, checker) for entity in design.entities]
    starts = [search.start() for search in searches]
    scenes = [search.scene(start) for search, start in zip(searches, starts, strict=True)]
    before = _figures(design, scenes)
    bound = options.bound and options.bound.picoseconds(before.delay)
    trails, ends, folds = [], [], list[Fold]()
    for search, start, scene in zip(searches, starts, scenes, strict=True):
        own = options.bound and options.bound.picoseconds(scene.estimate.delay)
        with closing(checker):
            trail = _checked(search, start, own, checker, notes) if fold else Trail(search.original)
        trails.append(trail)
        ends.append(search.scene(trail) if trail.steps else scene)
        folds += _within(scene.estimate.area - ends[-1].estimate.area, trail.folds.values())
        if trail.greedy and options.effort.beam:
            notes.append(
                f"{search.original.name}: {len(trail.greedy)} operators were in clusters too large "
                "for one exact solve, and were folded piece by piece"
            )
    optimized = replace(design, entities=tuple(trail.entity for trail in trails))
    result = Result(
        optimized,
        tuple(folds),
        _VERDICTS[options.check],
        before,
        _figures(optimized, ends),
        options.model.name,
        options.model.units,
        bound,
        tuple(notes),
        LEMMAS if checker.used_lemmas else (),
        clock.seconds,
    )
    return Outcome(result, searches, trails)


def _checked(
    search: Search, start: Trail, bound: float | None, checker: Checker, notes: list[str]
) -> Trail:
    """Whatever does not prove is barred, and the search runs again without it."""
    original, check = search.original, search.options.check
    for _ in range(_ATTEMPTS):
        trail = search.run(start, bound)
        with search.clock("verify"):
            doubts = checker.doubts(original, trail.steps, trail.entity) if check == "prove" else []
            if not doubts:
                is_tested = check != "off" and trail.steps
                if is_tested and (found := first_difference(original, trail.entity)):
                    raise InternalError(f"the result differs from the original: {found}")
                return trail
        notes += dict.fromkeys(_bar(search, trail, doubt) for doubt in doubts)
        start = search.start()
    notes.append(f"{original.name}: too much did not prove, so it is left as it was")
    return Trail(original)


def _bar(search: Search, trail: Trail, doubt: Doubt) -> str:
    step, name = trail.steps[doubt.step], doubt.origin.name if doubt.origin else "a node"
    why = "the solver found it wrong" if doubt.is_false else "its proof ran out of budget"
    if not isinstance(step, Merge):
        search.bars.rewrites.add(doubt.origin)
        return f"dropped a rewrite of {name}: {why}"
    graph = trail.steps[doubt.step - 1].after if doubt.step else search.original.graph
    seats = {
        replacement.node: mapping
        for proposal in trail.proposals[doubt.step]
        for replacement, mapping in zip(proposal.replacements, proposal.mappings, strict=True)
    }
    # A claim about a node that was not folded is blamed on the folds whose values reach it.
    suspects, pending = set(), [doubt.node]
    while pending:
        if (at := pending.pop()) not in suspects:
            suspects.add(at)
            is_blamed = at == doubt.node and at in seats
            pending += [] if is_blamed else [x for x in graph.drivers[at] if x in step.visible]
    for at in suspects & seats.keys():
        search.bars.mappings.setdefault(graph.origins[at], set()).add(seats[at])
    return f"dropped a fold of {name} ({seats.get(doubt.node, 'its operands')}): {why}"


def _within(saved: float, folds: Collection[Fold]) -> list[Fold]:
    """Folds are priced one by one, without what synthesis would have shared anyway."""
    claimed = sum(fold.saving for fold in folds)
    share = saved / claimed if claimed > saved > 0 else 1
    return [replace(fold, saving=fold.saving * share) for fold in folds]


def _figures(design: Design, scenes: Sequence[Scene]) -> Figures:
    areas: defaultdict[str, float] = defaultdict(float)
    for scene in scenes:
        for node, area in zip(scene.graph.nodes, scene.estimate.areas, strict=False):
            areas[repr(node.op)] += area
    return Figures(
        sum(scene.estimate.area for scene in scenes),
        max((scene.estimate.delay for scene in scenes), default=0.0),
        fingerprint(design),
        {op: area for op, area in sorted(areas.items(), key=lambda item: -item[1]) if area},
    )
