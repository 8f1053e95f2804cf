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
)
from xlsshare.support.collect import reachable

_SCOPES = (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray, SymbolKind.InstanceArray)


def outputs_taken_for_clocks(instances: Iterable[tuple[Symbol, Symbol]]) -> frozenset[str]:
    """Name the outputs of some instances, each after its parent, that may reach a clock there."""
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
    """Find what logic joins to an edge event, a one-bit output or a cell's one-bit input."""
    ports = (port for port in module.body.portList if port.kind == SymbolKind.Port)
    roots = [port.internalSymbol for port in ports if port.type.bitWidth == 1]
    read_for: defaultdict[Symbol, list[Symbol]] = defaultdict(list)
    for member in _members(module.body):
        if member.kind == SymbolKind.Net and member.initializer is not None:
            read_for[member] += _names(member.initializer)
        elif member.kind in (SymbolKind.ContinuousAssign, SymbolKind.ProceduralBlock):
            events = find_all(member, ast.TimingControlKind.SignalEvent)
            edges = [each.expr for each in events if each.edge != ast.EdgeKind.None_]
            roots += (name for edge in edges for name in _names(edge))
            names = [] if edges else _names(member)
            for symbol in changed_by(member):
                read_for[symbol] += names
        else:
            connected = list(_connected(member))
            roots += (name for e in connected if e.type.bitWidth == 1 for name in _names(e))
    return reachable(roots, read_for.__getitem__)


def _members(scope: Symbol) -> Iterator[Symbol]:
    for member in scope:
        if member.kind not in _SCOPES:
            yield member
        elif not member.isUninstantiated:
            yield from _members(member)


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
