"""Finds the interfaces on a module's ports, and the signals that it reaches through them."""

from collections import Counter
from collections.abc import Iterator

from xlsshare.readers.verilog.effects import names_assigned
from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    Symbol,
    SymbolKind,
    find_all,
    spelled_name,
)

_MEMBERS = (SymbolKind.Net, SymbolKind.Variable, SymbolKind.ModportPort, SymbolKind.Parameter)


def interface_ports(instance: Symbol) -> list[Symbol]:
    return [port for port in instance.body.portList if port.kind == SymbolKind.InterfacePort]


def connected_interfaces(instance: Symbol) -> dict[str, Symbol]:
    """Give each interface on the ports of a module, by its name there, such as `bus[2]`."""
    ports = (port for port in interface_ports(instance) if port.connection[0] is not None)
    return {
        name: each
        for port in ports
        for name, each in _elements(spelled_name(port), port.connection[0])
    }


def _elements(name: str, connected: Symbol) -> Iterator[tuple[str, Symbol]]:
    """Yield the instances in an array of interfaces, which slang lists from the lowest index."""
    if connected.kind != SymbolKind.InstanceArray:
        yield name, connected
        return
    for index, element in enumerate(connected.elements, connected.range.lower):
        yield from _elements(f"{name}[{index}]", element)


def interface_members(instance: Symbol) -> list[Symbol]:
    """List all that a module can name through its interface ports."""
    interfaces = connected_interfaces(instance).values()
    return [member for each in interfaces for member in find_all(each, *_MEMBERS)]


def interface_assignments(*codes: Symbol) -> Counter[Symbol]:
    """Count the assignments in some code to each variable of an interface."""
    found: Counter[Symbol] = Counter()
    for each in (each for code in codes for each in find_all(code, ExpressionKind.Assignment)):
        for symbol in (name.symbol for name in names_assigned(each.left)):
            symbol = symbol.internalSymbol if symbol.kind == SymbolKind.ModportPort else symbol
            if symbol is not None and symbol.kind == SymbolKind.Variable:
                found[symbol] += 1
    return found
