"""The signals that a module of a tree shares with its parent: inout ports, and those of interfaces.

One that the module only reads is an input, and a variable that it drives is an output. A net that
it drives becomes a box, which stands for the net with its other drivers: the box takes an enable
for each bit and a value, and gives what is on the net.
"""

from itertools import groupby

from pyslang.ast import ArgumentDirection, DefinitionKind, NetType

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Direction, Element, Instance, Port
from xlsshare.ir.graph import Pin
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.draft import Draft, Signal
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.header import verilog_type
from xlsshare.readers.verilog.interfaces import connected_interfaces
from xlsshare.readers.verilog.linking import Linker
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    Symbol,
    SymbolKind,
    spelled_name,
    unpacked_dimensions,
    width_of,
)
from xlsshare.readers.verilog.state import LiveState

_PLAIN_NETS = (NetType.NetKind.Wire, NetType.NetKind.Tri)


def is_shared(port: Symbol) -> bool:
    """Say whether a port is an interface, or a plain inout."""
    if port.kind != SymbolKind.Port:
        return bool(port.kind == SymbolKind.InterfacePort)
    is_plain = port.internalSymbol is not None and port.internalExpr is None
    return is_plain and port.direction == ArgumentDirection.InOut


def shared_symbols(draft: Draft) -> dict[Symbol, str]:
    """Give each net and variable that the top shares with its parent, with its name in the top."""
    top = draft.design.top
    ports = (port for port in top.body.portList if port.kind == SymbolKind.Port)
    found = {port.internalSymbol: spelled_name(port) for port in filter(is_shared, ports)}
    for name, interface in connected_interfaces(top).items():
        for member in interface.body:
            if member.kind in (SymbolKind.Net, SymbolKind.Variable) and width_of(member.type):
                if member in found:
                    cause = f"{name} is connected to the same interface as another port"
                    raise InputError(cause, draft.place_of(top))
                found[member] = f"{name}.{spelled_name(member)}"
    return found


class SharedSignals:
    """Makes the elements for the shared signals that the top uses, and links what drives them."""

    def __init__(self, draft: Draft, drivers: DriverMap, linker: Linker) -> None:
        """Make an element for each shared signal, and have the linker read it from there."""
        self._drivers, self._linker = drivers, linker
        self._elements: dict[Signal, Port | Instance] = {}
        for symbol in (symbol for symbol in draft.shared if symbol in draft.signals):
            signal = draft.signals[symbol]
            element = self._elements[signal] = self._element(signal)
            if isinstance(element, Instance):
                linker.read_outside[signal] = element.pin("net")
            elif element.direction == "input":
                linker.read_outside[signal] = element.pin()

    @property
    def elements(self) -> list[Element]:
        return list(self._elements.values())

    def _element(self, signal: Signal) -> Port | Instance:
        """Make the boundary element for a signal that the module shares with its parent.

        An inout, or an interface's net that the module drives, is a box that stands for the bus.
        Any other signal is an output if the module drives it, and otherwise an input.
        """
        symbol, type_, name = signal.symbol, bits(signal.width), signal.name
        pieces = self._drivers.pieces(signal, Span(0, signal.width))
        is_driven = any(piece.drivers for piece in pieces)
        inside = unpacked_dimensions(symbol.type)[1]
        if not inside.isIntegral:
            raise InputError(f"{name} cannot be carried: its type is not packed", signal.place)
        if signal.net_kind and (
            is_driven or symbol.declaringDefinition.definitionKind == DefinitionKind.Module
        ):
            is_pulled = any(piece.pull is not None for piece in pieces)
            if signal.net_kind not in _PLAIN_NETS or is_pulled or signal.dimensions:
                cause = f"{name} is shared with the parent, and is pulled, wired or an array"
                raise InputError(cause, signal.place)
            ports: tuple[tuple[str, Direction], ...]
            ports = ("enable", "input"), ("net", "output"), ("value", "input")
            typed = tuple((port, direction, type_) for port, direction in ports)
            return Instance(name, "", typed, is_net=True, place=signal.place)
        is_set = self._drivers.has_initial_value(signal)
        if (
            is_set
            or (is_driven and symbol.initializer)
            or is_driven != all(p.drivers for p in pieces)
        ):
            cause = f"the module drives {name} only in part, or from an initial value"
            raise InputError(cause, signal.place)
        exact = verilog_type(symbol.type, needs_enum=is_driven)
        if exact and is_driven and inside.isEnum and not exact.enum:
            raise InputError(f"the enum of {name} must be declared in a package", signal.place)
        direction: Direction = "output" if is_driven else "input"
        return Port(name, direction, type_, verilog_type=exact, place=signal.place)

    def sinks(self, state: LiveState) -> dict[Pin, int]:
        """Link what the module drives onto each shared signal, and give those sinks.

        A bus gets an enable, which is 1 while a bit is not z, and a value, which is 0 while it is.
        """
        b, logic, found = self._linker.b, self._linker.logic, {}
        for signal, element in self._elements.items():
            if isinstance(element, Port) and element.direction == "input":
                continue
            driven = self._linker.four_state_driver(signal)
            value = logic.node(driven.runs)
            if isinstance(element, Port):
                if not all(map(logic.is_never, set(driven.floating))):
                    raise InputError(f"{signal.name} is a variable that is given z", signal.place)
                found[element.pin()] = value
                continue
            self._linker.undriven.pop(signal, None)
            enables, parts, low = [], [], 0
            for is_off, same in groupby(driven.floating):
                width = len(list(same))
                enables.append(b.repeat(b.not_(is_off), width))
                parts.append(b.mux(is_off, b.const(0, width), b.slice(value, low, width)))
                low += width
            found[element.pin("enable")] = b.concat(*enables)
            found[element.pin("value")] = b.concat(*parts)
        return {pin: state.need_linked(at, None) for pin, at in found.items()}
