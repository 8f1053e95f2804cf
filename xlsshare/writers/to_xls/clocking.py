"""Clocks and resets as an XLS block has them: one rising clock, one reset, no initial values."""

from dataclasses import replace
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Instance, Latch, Port, Register, SetResetRegister
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import clock_edges, clock_pins, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.lowering.clocking import with_state_connected
from xlsshare.ir.substitution import substitute
from xlsshare.ir.types import bits
from xlsshare.writers.names import Names


class _ResetPort(NamedTuple):
    """An input that resets a register, and how."""

    pin: Pin
    asynchronous: bool
    active_low: bool


def refusal(cause: str, place: Place | None) -> InputError:
    return InputError(f"XLS IR cannot express this design: {cause}; write .v", place)


def require_expressible(entity: Entity) -> None:
    """Raise InputError for a latch, a black box or a start value that no reset gives."""
    for element in entity.elements:
        name = f"the {element.kind} {element.name!r}"
        if isinstance(element, Latch | SetResetRegister | Instance):
            raise refusal(f"it has no form for {name}", element.place or entity.place)
        if isinstance(element, Register) and element.initial.known and entity.kind != "pyrtl":
            # Only stepping gives a register a synchronous reset, which then stands for the start.
            reset = element.reset
            if not reset or reset.asynchronous or reset.value != element.initial.value:
                raise refusal(f"{name} has an initial value", element.place)


def on_one_clock(entity: Entity) -> Entity:
    """Mark the clock port, and leave only one kind of reset on the registers."""
    clock = _clock_port(entity)
    graph, elements = entity.graph, list(entity.elements)
    b, sinks = Builder(graph), dict(graph.sinks)
    chosen = _reset_port(entity)
    for number, element in enumerate(elements):
        if isinstance(element, Port) and element.pin() == clock:
            elements[number] = replace(element, is_clock=True)
        if isinstance(element, Register):
            del sinks[element.pin("clock")]
            elements[number] = _on_reset_port(b, sinks, element, graph, chosen)
    graph = substitute(b.nodes, b.origins, sinks, {})
    if clock in graph.sources:
        raise refusal(f"the clock {clock} is also data", entity.place)
    return replace(entity, graph=graph, elements=tuple(elements))


def with_clock_and_reset(entity: Entity) -> Entity:
    """Give a PyRTL design the ports of PyRTL's Verilog: `clk`, and `rst` if it has registers."""
    if not clock_pins(entity):
        return entity
    names = Names(port.name for port in entity.each(Port))
    clock, reset = (Port(names.fresh(name), "input", bits(1)) for name in ("clk", "rst"))
    added = [clock, reset] if any(entity.each(Register)) else [clock]
    entity = with_state_connected(entity, clock.pin(), reset.pin())
    return replace(entity, elements=(*added, *entity.elements))


def _clock_port(entity: Entity) -> Pin:
    """Find the input whose rising edge clocks every register, or raise InputError."""
    found = dict[Pin, str]()
    for (pin, rising), register in clock_edges(entity).items():
        name = repr(register.name)
        if pin is None:
            raise refusal(f"the clock of {name} is not a plain input", register.place)
        if not rising:
            raise refusal(f"{name} takes the falling edge", register.place)
        found[pin] = name
        if len(found) > 1:
            raise refusal(f"{' and '.join(found.values())} have different clocks", register.place)
    return next(iter(found))


def _port_of(register: Register, graph: Graph) -> _ResetPort | None:
    """Find the one-bit input that resets a register, directly or inverted, if there is one."""
    signal = wired_reset(register, graph)
    if signal is None or register.reset is None:
        return None
    return _ResetPort(signal.pin, register.reset.asynchronous, active_low=not signal.level)


def _reset_port(entity: Entity) -> _ResetPort | None:
    """Choose the block's one reset. An asynchronous one wins, since logic cannot replace it."""
    registers, found = list(entity.each(Register)), dict[_ResetPort, str]()
    for register in (each for each in registers if each.reset and each.reset.asynchronous):
        port, name = _port_of(register, entity.graph), repr(register.name)
        if port is None:
            raise refusal(f"the asynchronous reset of {name} is not a plain input", register.place)
        found.setdefault(port, name)
        if len(found) > 1:
            cause = f"{' and '.join(found.values())} have different asynchronous resets"
            raise refusal(cause, register.place)
    ports = (*found, *(_port_of(register, entity.graph) for register in registers))
    return next((port for port in ports if port), None)


def _on_reset_port(
    b: Builder, sinks: dict[Pin, int], register: Register, graph: Graph, port: _ResetPort | None
) -> Register:
    """Connect a register's reset to the block's, in `sinks`, or else turn it into logic."""
    if (reset := register.reset) is None:
        return register
    if port and _port_of(register, graph) == port:
        sinks[register.pin("reset")] = b.source(port.pin, 1)
        return replace(register, reset=reset._replace(active_low=port.active_low))
    signal, d, enable = sinks.pop(register.pin("reset")), register.pin("d"), register.pin("enable")
    is_active = b.not_(signal) if reset.active_low else signal
    sinks[d] = b.mux(is_active, b.const(reset.value, register.type.width), sinks[d])
    if register.has_enable:
        sinks[enable] = b.or_(is_active, sinks[enable])
    return replace(register, reset=None)
