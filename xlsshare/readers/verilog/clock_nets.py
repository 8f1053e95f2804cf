"""Guesses, from names alone, which nets of a module that cannot be read may be clocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pyslang import ast

from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    find_all,
    members_of,
)
from xlsshare.support.collect import reachable


def outputs_taken_for_clocks(instances: Iterable[tuple[Symbol, Symbol]]) -> frozenset[str]:
    """Name the output ports that may feed a clock, for some (parent, instance) pairs."""
    found, nets = set(), dict[Symbol, set[Symbol]]()
    for parent, instance in instances:
        if parent not in nets:
            nets[parent] = _clock_nets(parent)
        for connection in instance.portConnections:
            outside = connection.expression
            is_output = outside is not None and outside.kind == ExpressionKind.Assignment
            if is_output and any(e.symbol in nets[parent] for e in names_assigned(outside.left)):
                found.add(connection.port.name)
    return frozenset(found)


def _clock_nets(module: Symbol) -> set[Symbol]:
    """Find the nets of an unread module that may be clocks, or feed one through logic.

    A clock may be whatever is in an edge event, on a one-bit port, or on a one-bit pin of a cell.
    """
    ports = (port for port in module.body.portList if port.kind == SymbolKind.Port)
    roots = [port.internalSymbol for port in ports if port.type.bitWidth == 1]
    inputs_of: defaultdict[Symbol, list[Symbol]] = defaultdict(list)
    for member in members_of(module.body):
        if member.kind == SymbolKind.Net and member.initializer is not None:
            inputs_of[member] += _names(member.initializer)
        elif member.kind in (SymbolKind.ContinuousAssign, SymbolKind.ProceduralBlock):
            events = find_all(member, ast.TimingControlKind.SignalEvent)
            edges = [each.expr for each in events if each.edge != ast.EdgeKind.None_]
            roots += (name for edge in edges for name in _names(edge))
            names = [] if edges else _names(member)
            for symbol in changed_by(member):
                inputs_of[symbol] += names
        else:
            connected = list(_connected(member))
            roots += (name for e in connected if e.type.bitWidth == 1 for name in _names(e))
    return reachable(roots, inputs_of.__getitem__)


def _connected(member: Symbol) -> Iterator[Expression]:
    """Yield what is connected to the ports of an instance, a primitive or an unknown cell."""
    if member.kind == SymbolKind.Instance:
        yield from filter(None, (each.expression for each in member.portConnections))
    elif member.kind == SymbolKind.PrimitiveInstance:
        yield from member.portConnections
    elif member.kind == SymbolKind.UninstantiatedDef:
        yield from filter(None, (getattr(each, "expr", None) for each in member.portConnections))


def _names(code: Symbol | Expression) -> list[Symbol]:
    return [each.symbol for each in find_all(code, *NAMES)]
