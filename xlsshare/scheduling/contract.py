"""Chooses the input that ends a step: the design's own reset, an added `rst`, or `step_rst`."""

from collections.abc import Callable
from typing import NamedTuple

from xlsshare.analysis.reset import FoundReset
from xlsshare.ir.clocks import asynchronous_registers
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.stepping import STEP_RESET
from xlsshare.scheduling.chart import Contract
from xlsshare.scheduling.clocking import Clocked, clocked, element_named, with_other_resets
from xlsshare.scheduling.resets import DuringReset, during_reset, with_dead_registers_held
from xlsshare.support.words import listed
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

ADDED_RESET = Pin("input", "rst")


class Prepared(NamedTuple):
    """An entity that is ready to be scheduled, and the proofs that lead to it."""

    clocked: Clocked
    during_reset: DuringReset
    certificates: tuple[Certificate, ...]
    contract: Contract
    cause: str | None = None  # why it needs `step_rst`


def prepared(
    entity: Entity,
    found: FoundReset,
    context_for: Callable[[Entity], PassContext],
    checker: Checker,
) -> Prepared:
    """Give an entity a clock, and choose the reset that will end a step.

    That is its own reset if one cycle can do all that the reset does, a new `rst` if it has none,
    and otherwise a new `step_rst`. The change is proved whatever the user's choice of checks, since
    the ports depend on it.
    """
    model = context_for(entity).model

    def with_reset(reset: ResetSignal, contract: Contract, cause: str | None = None) -> Prepared:
        result = clocked(entity, reset)
        assert result.clock
        proof = checker.certify_clocking(entity, result.entity, result.clock, reset)
        loads = during_reset(result.entity, reset, model)
        return Prepared(result, loads, (proof,), contract, cause)

    if entity.kind == "proc":
        return Prepared(Clocked(entity), during_reset(entity, None, model), (), "proc")
    cause = why_not_direct(entity, found)
    if cause is None and found.signal is None:
        return with_reset(ResetSignal(ADDED_RESET, 1), "added")
    if cause is None and found.signal:
        direct = with_reset(found.signal, "direct")
        direct = _without_dead_loads(direct, context_for(direct.clocked.entity), checker)
        if not (costly := direct.during_reset.costly):
            return direct
        names = listed([pin.name for pin in costly], 4)
        cause = f"during a reset, too much logic for one cycle goes on loading {names}"
    return with_reset(ResetSignal(STEP_RESET, 1), "step_rst", cause)


def why_not_direct(entity: Entity, found: FoundReset) -> str | None:
    """Say why neither the design's reset nor an added `rst` can end a step, whatever it loads."""
    reset = found.signal
    if found.candidates:
        return "it is unclear which input is the reset"
    if reset is None:
        return "the name rst is taken" if element_named(entity, ADDED_RESET.name) else None
    if reset.pin.kind != "input":
        return f"the reset {reset.pin.name} is a register"
    if not found.is_level_clear:
        return f"{reset.pin} goes through a register, or it is unclear at which level it resets"
    others = {each.pin() for each in with_other_resets(entity, reset)}
    if names := [each.name for each in asynchronous_registers(entity) if each.pin() in others]:
        return f"another signal than {reset.pin} resets {listed(names, 4)} asynchronously"
    return None


def _without_dead_loads(direct: Prepared, context: PassContext, checker: Checker) -> Prepared:
    """Make the `costly` registers keep their values during a reset, if that provably cannot show.

    Those registers load too much logic for one cycle, which would rule out the design's own reset.
    Returns `direct` unchanged if the proof fails.
    """
    entity, reset = direct.clocked.entity, direct.clocked.reset
    assert reset
    log, costly = TransformLog(entity), direct.during_reset.costly
    change = with_dead_registers_held(log, context, reset, costly) if costly else None
    if change is None:
        return direct
    held = log.then(change).entity
    proof = checker.certify(entity, [change], held, context.facts)
    if not isinstance(proof, Certificate):
        return direct
    return direct._replace(
        clocked=direct.clocked._replace(entity=held),
        during_reset=during_reset(held, reset, context.model),
        certificates=(*direct.certificates, proof),
    )
