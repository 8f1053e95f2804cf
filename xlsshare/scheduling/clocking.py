"""Gives an entity the clock and the reset that its counter of phases needs."""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.port_names import is_clock_name
from xlsshare.analysis.reset import declared_reset
from xlsshare.ir.asynchronous_resets import with_resets_as_logic
from xlsshare.ir.boundary import Element, Instance, Port, Register, Reset
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, is_also_data, wired_reset
from xlsshare.ir.design import Declaration, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.stepping import STEP_RESET, memory_writes
from xlsshare.ir.types import bits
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
        is_expressible = entity.kind != "block" or declared == (
            reset,
            register.reset._replace(value=0),
        )
        return is_expressible and wired_reset(register, entity.graph) == reset

    return [each for each in entity.each(Register) if each.reset and not stays(each)]


def clocked(entity: Entity, reset: ResetSignal) -> Clocked:
    """Add a clock if the entity has none, and the input `reset` if it is none of its own.

    An added reset keeps all state as it is; but `rst` gives PyRTL's registers their start values,
    as in PyRTL's own Verilog. Every other reset becomes logic, so it acts only through steps.
    """
    is_added, is_xls = not has_input(entity, reset.pin), entity.kind in ("fn", "block")
    clock, rising = _clock(entity)
    if is_also_data(entity, clock) and has_input(entity, clock):
        raise refusal(f"its clock {clock} is also data", entity)
    lowered = with_resets_as_logic(entity, with_other_resets(entity, reset))
    b = Builder.resume(lowered.graph.nodes, lowered.graph.origins)
    sinks, elements = dict(lowered.graph.sinks), list[Element]()
    for element in lowered.elements:
        if entity.kind == "pyrtl":
            edges = (sink.clock.pin for sink in element.sinks() if sink.clock)
            sinks |= dict.fromkeys(edges, b.source(clock, 1))
        if isinstance(element, Instance):  # it holds no state, and nothing here is clocked by it
            element = replace(element, may_take_clocks=False)
        if isinstance(element, Register) and entity.kind == "pyrtl":  # it starts at 0 by default
            element = replace(
                element, initial=element.initial._replace(known=mask(element.type.width))
            )
        if isinstance(element, Register) and is_added and element.type.width:
            signal, d = b.source(reset.pin, 1), element.pin("d")
            if entity.kind == "pyrtl" and reset.pin != STEP_RESET:
                element = replace(element, reset=Reset(element.initial.value))
                sinks[element.pin("reset")] = signal
            else:
                b.origin = Origin(f"{element.name}_next", element.place)
                arms = b.source(element.pin("q"), element.type.width), sinks[d]
                sinks[d] = b.unsimplified(Node(Op.SELECT, element.type.width, (signal, *arms)))
        elements.append(element)
    for write in memory_writes(entity) if is_added else ():
        width = b.width(sinks[write.mask])
        is_off = b.repeat(b.not_(b.source(reset.pin, 1)), width)
        sinks[write.mask] = b.unsimplified(Node(Op.AND, width, (sinks[write.mask], is_off)))
    for pin in (pin for pin in (clock, reset.pin) if not has_input(entity, pin)):
        if taken := element_named(entity, pin.name):
            raise refusal(f"the name {pin.name!r} is taken", taken)
        elements.append(Port(pin.name, "input", bits(1), is_clock=is_xls and pin == clock))
    result = replace(
        lowered,
        kind="block" if is_xls else "module",
        graph=b.finish(sinks),
        elements=tuple(elements),
        declarations=_block_declarations(entity, reset) if is_xls else entity.declarations,
    )
    declared = declared_reset(result)
    is_asynchronous = bool(asynchronous_registers(result)) or bool(
        declared and declared[0] == reset and declared[1].asynchronous
    )
    return Clocked(result, clock, rising, reset, is_asynchronous)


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
