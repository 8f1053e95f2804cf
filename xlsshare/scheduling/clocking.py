"""Gives an entity the clock and the reset that its counter of phases needs."""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.port_names import is_clock_name
from xlsshare.analysis.reset import declared_reset
from xlsshare.ir.boundary import Element, Instance, Port, Register, Reset
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, is_also_data, wired_reset
from xlsshare.ir.design import Declaration, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.lowering.asynchronous_resets import with_resets_as_logic
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.types import bits
from xlsshare.proof.stepping import STEP_RESET, memory_writes
from xlsshare.scheduling.obstacles import refusal


class Clocked(NamedTuple):
    """An entity that has a clock and a reset. A proc has neither, since XLS gives it both."""

    entity: Entity
    clock: Pin | None = None
    rising: bool = True
    reset: ResetSignal | None = None  # that ends a step
    is_asynchronous: bool = False


def has_input(entity: Entity, pin: Pin) -> bool:
    return any(port.pin() == pin for port in entity.each(Port))


def element_named(entity: Entity, name: str) -> Element | None:
    """Find the element that keeps a new port from having a name."""
    return next((e for e in entity.elements if e.name == name and e.kind != "effect"), None)


def with_other_resets(entity: Entity, reset: ResetSignal) -> list[Register]:
    """List the registers whose reset pins cannot stay, beside a counter that has this reset."""
    declared = declared_reset(entity)

    def stays(register: Register) -> bool:
        assert register.reset
        # The registers of an XLS block all have the one port and the one style that it declares.
        style = register.reset._replace(value=0)
        is_expressible = entity.kind != "block" or declared == (reset, style)
        return is_expressible and wired_reset(register, entity.graph) == reset

    return [each for each in entity.each(Register) if each.reset and not stays(each)]


def clocked(entity: Entity, reset: ResetSignal) -> Clocked:
    """Add a clock if the entity has none, and the input `reset` if it is none of its own.

    An added reset keeps all state as it is; but `rst` gives PyRTL's registers their start values,
    as in PyRTL's own Verilog. Every other reset becomes logic, so it acts only through steps.
    """
    clock, rising = _clock(entity)
    if clock == reset.pin or is_also_data(entity, clock):
        raise refusal(f"its clock {clock} is also data", entity)
    result = with_resets_as_logic(entity, with_other_resets(entity, reset))
    if entity.kind == "pyrtl":
        result = _on_clock(result, clock)
    if not has_input(entity, reset.pin):
        restarts = entity.kind == "pyrtl" and reset.pin != STEP_RESET
        result = _under_added_reset(result, reset.pin, restarts=restarts)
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


def _on_clock(entity: Entity, clock: Pin) -> Entity:
    """Connect the state of a PyRTL design to a clock, and spell out that it starts at 0."""
    b = Builder.resume(entity.graph.nodes, entity.graph.origins)
    sinks, elements = dict(entity.graph.sinks), list[Element]()
    for element in entity.elements:
        edges = (sink.clock.pin for sink in element.sinks() if sink.clock)
        sinks |= dict.fromkeys(edges, b.source(clock, 1))
        if isinstance(element, Register):
            initial = element.initial._replace(known=mask(element.type.width))
            element = replace(element, initial=initial)
        elements.append(element)
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))


def _under_added_reset(entity: Entity, reset: Pin, *, restarts: bool) -> Entity:
    """Keep all state as it is while an input is on; or, if it `restarts`, reset the registers."""
    b = Builder.resume(entity.graph.nodes, entity.graph.origins)
    sinks, elements, signal = dict(entity.graph.sinks), list[Element](), b.source(reset, 1)
    for element in entity.elements:
        if isinstance(element, Register) and restarts:
            element = replace(element, reset=Reset(element.initial.value))
            sinks[element.pin("reset")] = signal
        elif isinstance(element, Register) and (width := element.type.width):
            b.origin, d = Origin(f"{element.name}_next", element.place), element.pin("d")
            present = b.source(element.pin("q"), width)
            sinks[d] = b.unsimplified(Node(Op.SELECT, width, (signal, present, sinks[d])))
        elements.append(element)
    for write in memory_writes(entity):
        width = b.width(sinks[write.mask])
        is_off = b.repeat(b.not_(signal), width)
        sinks[write.mask] = b.unsimplified(Node(Op.AND, width, (sinks[write.mask], is_off)))
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))


def _clock(entity: Entity) -> tuple[Pin, bool]:
    """Find the input that clocks everything, and whether on its rising edge.

    A module with no state may have an input that is named like a clock, and that nothing reads.
    """
    for pin, rising in clock_edges(entity):
        assert pin
        return pin, rising
    for port in (port for port in entity.each(Port) if port.is_clock):
        return port.pin(), True
    ports = [port for port in entity.ports("input") if port.type.width == 1]
    unread = [port.name for port in ports if port.pin() not in entity.graph.sources]
    named = list(filter(is_clock_name, unread)) if entity.kind == "module" else []
    if len(named) != 1 and "clk" not in named and (taken := element_named(entity, "clk")):
        raise refusal("the name 'clk' is taken", taken)
    return Pin("input", named[0] if len(named) == 1 else "clk"), True


def _block_declarations(entity: Entity, reset: ResetSignal) -> tuple[Declaration, ...]:
    """Give what a stepped block declares: its reset. Its instances were inlined."""
    if declared_reset(entity):
        own = (each for each in entity.declarations if each[:2] == ("body", "reset"))
        return tuple(each for each in own if each.text.startswith("#"))
    level = "false" if reset.level else "true"
    text = f'#![reset(port="{reset.pin.name}", asynchronous=false, active_low={level})]'
    return (Declaration("body", "reset", text),)
