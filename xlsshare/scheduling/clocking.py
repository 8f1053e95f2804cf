"""Gives an entity the clock and the reset that its counter of phases needs."""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.clock import find_clock
from xlsshare.ir.boundary import Element, Instance, Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import (
    asynchronous_registers,
    declared_reset,
    is_also_data,
    reset_declaration,
    wired_reset,
)
from xlsshare.ir.design import Declaration, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.lowering.asynchronous_resets import with_resets_as_logic
from xlsshare.ir.lowering.clocking import with_state_connected
from xlsshare.ir.ops import Op
from xlsshare.ir.types import bits
from xlsshare.proof.stepping import STEP_RESET, memory_writes
from xlsshare.scheduling.obstacles import refusal


class Surroundings(NamedTuple):
    """What a schedule must allow for, or may do, beyond the usual."""

    names: frozenset[str] = frozenset()  # that its added state may not have
    late: frozenset[Pin] = frozenset()  # the inputs that have their values only in the last phase
    interleaves: bool = False  # state may move in rings; this needs a delay bound


ALONE = Surroundings()


class Clocked(NamedTuple):
    """An entity that has a clock and a reset. A proc has neither, since XLS gives it both."""

    entity: Entity
    clock: Pin | None = None
    rising: bool = True
    reset: ResetSignal | None = None  # that ends a step
    is_asynchronous: bool = False
    surroundings: Surroundings = ALONE


def has_input(entity: Entity, pin: Pin) -> bool:
    return any(port.pin() == pin for port in entity.each(Port))


def element_named(entity: Entity, name: str) -> Element | None:
    """Find the element that keeps a new port from having a name."""
    return next((e for e in entity.elements if e.name == name and e.kind != "effect"), None)


def with_other_resets(entity: Entity, reset: ResetSignal) -> list[Register]:
    """List the registers whose reset pins must become ordinary logic if `reset` ends a step.

    A pin can stay only if it is wired to `reset` itself, like that of the counter of phases.
    """
    declared = declared_reset(entity)

    def stays(register: Register) -> bool:
        assert register.reset
        # The registers of an XLS block all have the one port and the one style that it declares.
        style = register.reset._replace(value=0)
        is_expressible = entity.kind != "block" or declared == (reset, style)
        return is_expressible and wired_reset(register, entity.graph) == reset

    return [each for each in entity.each(Register) if each.reset and not stays(each)]


def clocked(entity: Entity, reset: ResetSignal) -> Clocked:
    """Return the entity with a clock and the input `reset`, adding whichever it lacks.

    An added reset keeps all state as it is; but `rst` gives PyRTL's registers their start values,
    as in PyRTL's own Verilog. Every other reset becomes logic, so it acts only through steps.
    """
    clock, rising = _clock(entity)
    if clock == reset.pin or is_also_data(entity, clock):
        raise refusal(f"its clock {clock} is also data", entity)
    result = with_resets_as_logic(entity, with_other_resets(entity, reset))
    is_added = not has_input(entity, reset.pin)
    restarts = is_added and entity.kind == "pyrtl" and reset.pin != STEP_RESET
    if entity.kind == "pyrtl":
        result = with_state_connected(result, clock, reset.pin if restarts else None)
    if is_added:
        result = _held_during(result, reset.pin, holds_registers=not restarts)
    # The boxes hold no state and clock nothing, so a glitch on their inputs does not matter.
    elements = [
        replace(each, may_take_clocks=False) if isinstance(each, Instance) else each
        for each in result.elements
    ]
    is_xls = entity.kind in ("fn", "block")
    for pin in (pin for pin in (clock, reset.pin) if not has_input(entity, pin)):
        if taken := element_named(entity, pin.name):
            raise refusal(f"the name {pin.name!r} is taken", taken)
        elements.append(Port(pin.name, "input", bits(1), is_clock=is_xls and pin == clock))
    result = replace(
        result,
        kind="block" if is_xls else "module",
        elements=tuple(elements),
        declarations=_block_declarations(entity, reset) if is_xls else entity.declarations,
    )
    declared = declared_reset(result)
    is_asynchronous = bool(asynchronous_registers(result)) or bool(
        declared and declared[0] == reset and declared[1].asynchronous
    )
    return Clocked(result, clock, rising, reset, is_asynchronous)


def _held_during(entity: Entity, reset: Pin, *, holds_registers: bool) -> Entity:
    """Stop all writes to memories while an input is on, and to registers if `holds_registers`."""
    b = Builder.resume(entity.graph.nodes, entity.graph.origins)
    sinks, signal = dict(entity.graph.sinks), b.source(reset, 1)
    for register in entity.each(Register):
        if holds_registers and (width := register.type.width):
            b.origin, d = Origin(f"{register.name}_next", register.place), register.pin("d")
            present = b.source(register.pin("q"), width)
            sinks[d] = b.unsimplified(Node(Op.SELECT, width, (signal, present, sinks[d])))
    for write in memory_writes(entity):
        width = b.width(sinks[write.mask])
        is_off = b.repeat(b.not_(signal), width)
        sinks[write.mask] = b.unsimplified(Node(Op.AND, width, (sinks[write.mask], is_off)))
    return replace(entity, graph=b.finish(sinks))


def _clock(entity: Entity) -> tuple[Pin, bool]:
    """Return the entity's clock, or else a new `clk`; and whether its rising edge counts."""
    if edge := find_clock(entity):
        assert edge.pin
        return edge.pin, edge.rising
    if taken := element_named(entity, "clk"):
        raise refusal("the name 'clk' is taken", taken)
    return Pin("input", "clk"), True


def _block_declarations(entity: Entity, reset: ResetSignal) -> tuple[Declaration, ...]:
    """Give the declarations of a stepped XLS block: only its reset, as instances were inlined."""
    if declared_reset(entity):
        own = (each for each in entity.declarations if each[:2] == ("body", "reset"))
        return tuple(each for each in own if each.text.startswith("#"))
    return (reset_declaration(reset, asynchronous=False),)
