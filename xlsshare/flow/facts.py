"""Gathers what an optimization may rely on: the assumptions, the reset and the invariants."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xlsshare.analysis.reset import FoundReset, find_reset, state_after_reset
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Effect
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import Assumption, Facts, Invariant, ResetSignal
from xlsshare.ir.graph import Pin, fan_in, logic_behind
from xlsshare.ir.ops import Op
from xlsshare.ir.state import state_variables
from xlsshare.ir.ternary import Certain
from xlsshare.proof.controller import control_logic
from xlsshare.readers.assumptions import read_assumption
from xlsshare.report.results import ResetUse
from xlsshare.solvers import decide
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sequential.invariants import with_invariants

_BUDGET = 200_000  # the solver's steps, to find values that all assumptions allow
_MAX_TESTS_SPELLED = 12  # of one invariant


def with_assumptions(design: Design, texts: Sequence[str], *, trust_assertions: bool) -> Design:
    """Return the design with these assumptions on its top, and if asked its assertions too."""
    entities = []
    for entity in design.entities:
        found = list(entity.assumptions)
        if texts and entity is design.main:
            found += [read_assumption(text, entity) for text in texts]
        if trust_assertions:
            found += _assertions(entity)
        _require_satisfiable(found)
        entities.append(
            replace(entity, assumptions=tuple(dict.fromkeys(found))) if found else entity
        )
    notes = design.notes
    if trust_assertions and not any(any(_assertions(entity)) for entity in design.entities):
        notes += ("no assertion is of a kind that can be trusted, so none was assumed",)
    return replace(design, entities=tuple(entities), notes=notes)


def _assertions(entity: Entity) -> Iterator[Assumption]:
    """List the assertions about control logic. One about a datapath would slow every proof."""
    graph, found = entity.graph, list(entity.assertions)
    for effect in (effect for effect in entity.each(Effect) if effect.op == "assert"):
        condition = graph.sinks[effect.pin("condition")]
        found.append(
            Assumption(f"the assert at {effect.place}", logic_behind(graph.nodes, condition))
        )
    for each in found:
        last = [len(each.circuit) - 1]
        if control_logic(each.circuit, last) == fan_in(each.circuit, last):
            yield each


def _require_satisfiable(assumptions: Sequence[Assumption]) -> None:
    """Raise InputError unless the assumptions can hold. Otherwise anything could be proved."""
    circuit = Circuit()
    circuit.not_(circuit.all([circuit.paste(each.circuit) for each in assumptions]))
    if assumptions and (answer := decide(circuit.nodes, _BUDGET)).holds is not False:
        cause = "cannot hold" if answer.holds else "were not shown to be possible"
        listed = "; ".join(each.text for each in assumptions)
        together = " together" if len(assumptions) > 1 else ""
        raise InputError(f"the assumptions {cause}{together}: {listed}")


def sequential_facts(context: PassContext, reset: str | None) -> Facts | None:
    """Find the original's reset and invariants. Return all facts, or None on giving up."""
    entity = context.original
    signal = find_reset(entity, reset)
    _require_a_start(entity, signal)
    canonical = canonicalize(TransformLog(entity), context, Level.IDIOMS)
    analyses = context.analyses(canonical)
    with context.timer("invariants"):
        return with_invariants(entity, analyses, Facts(entity.assumptions, reset=signal))


def reset_use(found: FoundReset) -> ResetUse:
    """Put what the analysis found of the reset into the form that a result has."""
    name, level = (found.signal.pin.name, found.signal.level) if found.signal else (None, None)
    return ResetUse(name, level, found.basis, found.candidates)


def _require_a_start(entity: Entity, reset: ResetSignal | None) -> None:
    """Refuse assumptions that rule out the reset, or the state in which the design starts."""
    if not entity.assumptions:
        return
    variables, starts = state_variables(entity), dict[str, dict[Pin, Certain]]()
    if reset:
        starts[f"while {reset}"] = {reset.pin: Certain.of(reset.level, 1)}
        starts["right after the reset"] = state_after_reset(entity, reset)
    else:
        initial = {pin: each.initial for pin, each in variables.items()}
        starts["at power-up"] = {
            p: Certain(i.known & ~i.value, i.known & i.value) for p, i in initial.items()
        }
    for when, known in starts.items():
        circuit = Circuit()
        bits = [circuit.paste(each.circuit) for each in entity.assumptions]
        for pin, at in list(circuit.sources.items()):
            certain, width = known.get(pin, Certain()), circuit.width(at)
            masked = circuit.add(Op.AND, width, at, circuit.const(certain.bits, width))
            bits.append(circuit.equal(masked, circuit.const(certain.ones, width)))
        circuit.not_(circuit.all(bits))
        if decide(circuit.nodes, _BUDGET).holds:
            listed = "; ".join(each.text for each in entity.assumptions)
            raise InputError(f"the assumptions cannot hold {when}: {listed}")


def spelled(invariant: Invariant) -> str:
    """Put an invariant into words, for a report."""
    if len(set(invariant)) == 1:
        return f"never {invariant[0]}"
    more = len(invariant) - _MAX_TESTS_SPELLED
    listed = ", ".join(map(str, invariant[:_MAX_TESTS_SPELLED]))
    return f"at most one of {listed}" + (f" and {more:,} more" if more > 0 else "")
