"""Views of an entity on one implicit clock, as PyRTL has it, and back on an explicit one."""

import re
from dataclasses import replace

from xlsshare.errors import InputError
from xlsshare.ir.boundary import (
    UNKNOWN,
    Effect,
    Element,
    Initial,
    Instance,
    Latch,
    Memory,
    Port,
    Register,
    Reset,
    SetResetRegister,
)
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, clock_pins
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.lowering.asynchronous_resets import with_resets_as_logic
from xlsshare.ir.lowering.kept_wires import without_kept_wires
from xlsshare.ir.ops import mask
from xlsshare.ir.substitution import substitute
from xlsshare.ir.types import bits


def is_pyrtl_name(name: str) -> bool:
    """Say whether PyRTL keeps a name for its clock, or may give it to a wire that has none."""
    return bool(re.fullmatch(r"(?i:clk|clock)|(tmp|assertion)\d+|const_\d+_\d+", name))


def _clock_port(entity: Entity, *, cycle_accurate: bool) -> Pin | None:
    """Find the input that clocks all state. Raises InputError if one clock is not enough."""

    def name(element: Element) -> str:
        return f"{element.kind} {element.name!r}"

    def refusal(cause: str, element: Element) -> InputError:
        return InputError(f"PyRTL cannot express this design: {cause}; write .v", element.place)

    for element in entity.elements:
        if isinstance(element, Latch | SetResetRegister | Instance):
            raise refusal(f"it has no form for the {name(element)}", element)
    edges = clock_edges(entity)
    for number, (edge, clocked) in enumerate(edges.items()):
        if edge.pin is None:
            raise refusal(f"the clock of {name(clocked)} is not a plain input", clocked)
        if not edge.rising and not cycle_accurate:
            raise refusal(f"{name(clocked)} takes the falling edge", clocked)
        if number > 0:
            first = next(iter(edges.values()))
            raise refusal(f"{name(clocked)} and {name(first)} have different clocks", clocked)
    if not cycle_accurate and (registers := asynchronous_registers(entity)):
        raise refusal(f"{name(registers[0])} has an asynchronous reset", registers[0])
    return next((edge.pin for edge in edges), None)


def on_implicit_clock(entity: Entity, *, cycle_accurate: bool = False) -> Entity:
    """Convert an entity to PyRTL's form: no clock port, and every enable and reset as logic.

    With `cycle_accurate`, only the values between edges must be right, so that a falling edge or
    an asynchronous reset is no obstacle.
    """
    entity = without_kept_wires(entity)
    clock = _clock_port(entity, cycle_accurate=cycle_accurate)
    entity = with_resets_as_logic(entity, asynchronous_registers(entity))
    b, sinks, elements = Builder(entity.graph), dict(entity.graph.sinks), list[Element]()
    for pin in clock_pins(entity):
        sinks.pop(pin, None)
    for element in entity.elements:
        if isinstance(element, Register) and element.type.width:
            q, d = b.source(element.pin("q"), element.type.width), sinks[element.pin("d")]
            if element.has_enable:
                d = b.mux(sinks.pop(element.pin("enable")), d, q)
            if reset := element.reset:
                signal, value = sinks.pop(element.pin("reset")), b.const(reset.value, b.width(q))
                signal = b.not_(signal) if reset.active_low else signal
                d = b.mux(signal, value, d)
            sinks[element.pin("d")] = d
            elements.append(replace(element, rising=True, has_enable=False, reset=None))
        elif (
            isinstance(element, Port) and element.pin() != clock and not element.is_clock
        ) or isinstance(element, Memory):
            elements.append(element)
        elif isinstance(element, Effect):
            for sink in element.sinks():
                sinks.pop(sink.pin, None)
    flat = substitute(b.nodes, b.origins, sinks, {})
    if clock in flat.sources:
        cause = f"PyRTL cannot express this design: the clock {clock} is also data; write .v"
        raise InputError(cause, entity.place)
    return replace(entity, graph=flat, elements=tuple(elements))


def with_state_connected(entity: Entity, clock: Pin, reset: Pin | None) -> Entity:
    """Connect the state of a PyRTL design to a clock, and its registers to a reset, if given.

    The reset loads the values with which PyRTL's simulator starts. The caller adds the ports.
    """
    b = Builder.resume(entity.graph.nodes, entity.graph.origins)
    sinks = {**entity.graph.sinks, **dict.fromkeys(clock_pins(entity), b.source(clock, 1))}
    elements: list[Element] = []
    for element in entity.elements:
        if isinstance(element, Register):
            start = element.initial.value
            element = replace(element, initial=Initial(start, mask(element.type.width)))
            if reset:
                sinks[element.pin("reset")] = b.source(reset, 1)
                element = replace(element, reset=Reset(start))
        elements.append(element)
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))


def on_explicit_clock(entity: Entity) -> Entity:
    """Give a PyRTL design the ports of PyRTL's own Verilog: `clk`, and `rst` if it has registers.

    A design with its own `rst` gets no other.
    """
    b, sinks = Builder(entity.graph), dict(entity.graph.sinks)
    if not clock_pins(entity):
        return entity
    added = [Port("clk", "input", bits(1))]
    if any(entity.each(Register)) and all(element.name != "rst" for element in entity.elements):
        added.append(Port("rst", "input", bits(1)))
    clock, *reset = (b.source(port.pin(), 1) for port in added)
    elements: list[Element] = list(added)
    sinks |= dict.fromkeys(clock_pins(entity), clock)
    for element in entity.elements:
        if isinstance(element, Register):
            width, start = element.type.width, element.initial
            if reset:
                d = sinks[element.pin("d")]
                sinks[element.pin("d")] = b.mux(reset[0], b.const(start.value, width), d)
            # Without a reset, only an initial value gives the start that PyRTL's simulator has.
            element = replace(
                element, initial=UNKNOWN if reset else Initial(start.value, mask(width))
            )
        elements.append(element)
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))
