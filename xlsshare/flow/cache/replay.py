"""Takes the optimization of an entity from the cache, or else solves it and keeps it there.

The passes run on the nameless entity, and their solution is replayed on the real one. An entry is
not trusted: the checker proves its transformations again, on each use.
"""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from xlsshare import __version__
from xlsshare.analysis.reset import find_reset
from xlsshare.errors import InputError, InternalError, Place
from xlsshare.flow.cache.encoding import from_json, to_json
from xlsshare.flow.cache.nameless import Nameless
from xlsshare.flow.cache.store import FORMAT
from xlsshare.flow.options import Options
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.fingerprint import digest_of
from xlsshare.ir.graph import Graph, Origin, verify_nodes
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.transformations import StateChange, Transformation, elements_after
from xlsshare.report.results import EntityOutcome
from xlsshare.support.deadline import was_cut_short
from xlsshare.transforms.context import Blocklist, PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Fold, Refusal, RegisterRemark

Solve = Callable[[Entity, Options], EntityOutcome]

# Every other option is part of the key. The mapper and the kept operators are, in another form.
_NOT_IN_THE_KEY = {
    *("jobs", "dump", "cache", "deadline", "memo"),  # these change no result that is stored
    *("assume", "trust_assertions"),  # the entity has its assumptions
    *("interval", "max_units", "keep_hierarchy", "evaluator"),  # these act in other stages
    *("streams", "spacing", "steady", "seeks_idle_cycles"),  # and so do these
    *("mapper", "kept"),
}


@dataclass(frozen=True)
class Solution:
    """What a cache entry holds: all of an outcome that takes a search to find."""

    transformations: list[Transformation]  # a change of state has no `elements`
    selected: int  # how many of them lead to the selected candidate; the rest lower it
    baseline: Graph  # the original after the baseline passes
    cleaned: Graph  # the original as synthesis would clean it up
    facts: Facts  # without the assumptions
    kept: frozenset[Origin]
    blocked: Mapping[Origin | None, set[str]]
    folds: Mapping[Origin, Fold]
    refusals: Mapping[Origin | None, Refusal]
    registers: Mapping[str, RegisterRemark]
    rewrites: Mapping[Origin | None, str]
    notes: list[str]
    suggests_sequential: bool


def key_of(nameless: Nameless, options: Options) -> str:
    """Hash all that can change the optimization of an entity, and return it in hexadecimal."""
    settings = {name: value for name, value in vars(options).items() if name not in _NOT_IN_THE_KEY}
    settings["model"] = replace(options.model, place=None)
    mappings = [
        (_source_of(type(each)), repr(sorted(vars(each).items())))
        for each in options.mapper.mappings
    ]
    text = json.dumps(to_json([nameless.entity, nameless.kept, settings, mappings]))
    return digest_of(FORMAT, __version__, text).hex()


@cache
def _source_of(mapping: type) -> list[str]:
    """Return the name of a mapping's class, and the source of it and of its bases."""
    found = [mapping.__qualname__]
    for each in mapping.__mro__:
        with suppress(OSError, TypeError):  # a class that was typed at a prompt has none
            found.append(inspect.getsource(each))
    return found


def through_cache(
    context: PassContext, options: Options, checker: Checker, solve: Solve
) -> EntityOutcome:
    """Optimize the context's entity from its cache entry, or else `solve` it and store that."""
    assert options.cache is not None
    nameless = Nameless(context.original, options.kept)
    key = key_of(nameless, options)
    if text := options.cache.get(key):
        with suppress(Exception):  # a malformed entry may trip its readers in any way
            outcome = _replayed(text, nameless, context, options, checker, is_trusted=False)
            return replace(outcome, is_cached=True)
    try:
        solved = solve(nameless.entity, replace(options, kept=nameless.kept))
    except (InputError, InternalError):  # its message has tags, so raise it again with names
        return solve(context.original, options)
    text = json.dumps(to_json(_solution_of(solved, nameless)), separators=(",", ":")) + "\n"
    outcome = _replayed(text, nameless, context, options, checker, is_trusted=True)
    if not was_cut_short():
        options.cache.put(key, text)
    return outcome


def _solution_of(outcome: EntityOutcome, nameless: Nameless) -> Solution:
    """Extract from an outcome what its cache entry holds."""
    log = outcome.log
    graphs = [each.after for each in log.transformations]
    return Solution(
        transformations=[
            replace(each, elements=()) if isinstance(each, StateChange) else each
            for each in log.transformations
        ],
        selected=graphs.index(outcome.after.graph) + 1 if graphs else 0,
        baseline=outcome.before.graph,
        cleaned=outcome.cleaned.graph,
        facts=replace(outcome.after.conditions.facts, assumptions=()),
        kept=outcome.context.kept if graphs else nameless.kept,
        blocked=outcome.context.blocklist.mappings,
        folds=log.folds,
        refusals=log.refusals,
        registers=log.registers,
        rewrites=log.rewrites,
        notes=outcome.notes,
        suggests_sequential=outcome.suggests_sequential,
    )


def _replayed(
    text: str,
    nameless: Nameless,
    context: PassContext,
    options: Options,
    checker: Checker,
    *,
    is_trusted: bool,
) -> EntityOutcome:
    """Rebuild an outcome from a cache entry's text, and prove it. Raises if it is wrong.

    One that this run has just made `is_trusted`, and is proved only if the options ask for that.
    """
    decoders = {str: nameless.restore_text, Place: nameless.restore_place}
    solution: Solution = from_json(Solution, json.loads(text), decoders)
    entity = context.original
    facts = replace(solution.facts, assumptions=entity.assumptions)
    _require_allowed(solution, facts, entity, options)
    log = _log_of(solution, entity)
    blocklist = Blocklist(mappings=dict(solution.blocked))
    context = replace(context, facts=facts, kept=solution.kept, blocklist=blocklist)
    if not log.entries:
        facts = Facts(entity.assumptions)
    certificate = None
    if options.check == "prove" or not is_trusted:
        with context.timer("verify"):
            answer = checker.certify(entity, log.transformations, log.entity, facts)
        if not isinstance(answer, Certificate):
            raise InternalError(f"a stored solution does not prove: {answer[0].cause}")
        certificate = answer if options.check == "prove" else None
    before, cleaned = (
        context.manager.of(entity.with_graph(graph))
        for graph in (solution.baseline, solution.cleaned)
    )
    selected = log.first_transformations(solution.selected)
    return EntityOutcome(
        log,
        context,
        before,
        cleaned,
        after=context.analyses(selected) if log.entries else before,
        facts=facts,
        certificate=certificate,
        is_tested=options.check != "off",
        notes=solution.notes,
        was_folded=True,
        suggests_sequential=solution.suggests_sequential,
    )


def _require_allowed(solution: Solution, facts: Facts, entity: Entity, options: Options) -> None:
    """Raise InternalError for faults that the checker does not look for.

    It would prove a solution that changes state, or starts at another reset, though none was asked.
    """
    changes_state = any(isinstance(each, StateChange) for each in solution.transformations)
    relies_on_state = facts != Facts(entity.assumptions)
    if (changes_state or relies_on_state) and not options.sequential:
        raise InternalError("a stored solution needs --sequential")
    if relies_on_state and facts.reset != find_reset(entity, options.reset):
        raise InternalError("a stored solution is for another reset")
    if solution.selected > len(solution.transformations):
        raise InternalError("a stored solution lacks transformations")
    results = (each.after for each in solution.transformations)
    for graph in (solution.baseline, solution.cleaned, *results):
        verify_nodes(graph.nodes)
        if len(graph.origins) != len(graph.nodes):
            raise InternalError("a stored graph lacks the origins of some nodes")
    if not all(1 <= fold.copies <= len(fold.members) for fold in solution.folds.values()):
        raise InternalError("a stored fold lacks members")


def _log_of(solution: Solution, entity: Entity) -> TransformLog:
    """Apply a solution's transformations to an entity, and return the log with its remarks."""
    log = TransformLog(entity)
    for each in solution.transformations:
        log = log.then(_with_boundary(each, log.entity) if isinstance(each, StateChange) else each)
    return replace(
        log,
        folds=solution.folds,
        refusals=solution.refusals,
        registers=solution.registers,
        rewrites=solution.rewrites,
    )


def _with_boundary(change: StateChange, entity: Entity) -> StateChange:
    """Return a change of state with its new boundary, made from the entity's own elements."""
    return replace(change, elements=elements_after(entity, change.locations, change.sinks))
