"""Instances that stay instances: black boxes, and modules that are marked to be kept whole."""

from collections.abc import Iterator
from typing import NamedTuple

from pyslang import parsing

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Attributes, Direction, Instance
from xlsshare.ir.design import Declaration
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.elaboration import BLACK_BOX_ATTRIBUTES
from xlsshare.readers.verilog.header import direction_of, verilog_type
from xlsshare.readers.verilog.literals import has_flag, parameter_value, type_name
from xlsshare.readers.verilog.slang import (
    Expression,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    width_of,
)

_KEEP_ATTRIBUTES = ("dont_touch", "keep_hierarchy")
_ONLY_DECLARES = (
    SyntaxKind.PortDeclaration,
    SyntaxKind.ParameterDeclarationStatement,
    SyntaxKind.EmptyMember,
    SyntaxKind.SpecifyBlock,
)
_MODULES = (SyntaxKind.ModuleDeclaration, SyntaxKind.UdpDeclaration)


class Box(NamedTuple):
    """An instance, and the expression that its parent connects to each port."""

    instance: Instance
    connections: list[tuple[str, Direction, Expression]]


def is_box(draft: Draft, instance: Symbol) -> bool:
    if not instance.isModule:
        return False
    marks = draft.attributes(instance.definition), draft.attributes(instance)
    is_marked = any(has_flag(each, *BLACK_BOX_ATTRIBUTES, *_KEEP_ATTRIBUTES) for each in marks)
    return is_marked or _is_empty(instance.definition.syntax)


def _is_empty(module: Syntax) -> bool:
    """A module with nothing in it is a stub, as synthesis tools take it."""
    for member in module.members:
        is_variable = member.kind in (SyntaxKind.NetDeclaration, SyntaxKind.DataDeclaration)
        is_unset = is_variable and not find_all(member, SyntaxKind.EqualsValueClause)
        if member.kind not in _ONLY_DECLARES and not is_unset:
            return False
    return True


def box_of(draft: Draft, symbol: Symbol) -> Box:
    name, place = draft.name_of(symbol), draft.place_of(symbol)
    connections, ports, types = [], [], []
    for connection in sorted(symbol.portConnections, key=lambda each: each.port.name):
        port = connection.port
        if connection.expression is None:
            continue
        try:
            direction = direction_of(draft, port, repr(name))
        except InputError as error:
            raise InputError(error.cause, place) from None
        connections.append((port.name, direction, connection.expression))
        ports.append((port.name, direction, bits(width_of(port.type))))
        if exact := verilog_type(port.type, needs_enum=direction == "input"):
            types.append((port.name, exact))
    try:
        parameters = _parameters(symbol)
    except InputError as error:
        raise error.at(place) from None
    instance = Instance(
        name,
        symbol.definition.name,
        tuple(ports),
        parameters,
        may_take_clocks=True,
        verilog_types=tuple(types),
        attributes=draft.attributes(symbol),
        place=place,
    )
    return Box(instance, connections)


def _parameters(instance: Symbol) -> Attributes:
    """Only those that the parent sets: the real module may have other defaults than its stub."""
    settings = []
    for parameter in instance.body.parameters:
        if parameter.isOverridden:
            value = parameter_value(parameter)
            if parameter.kind == SymbolKind.TypeParameter:
                value = type_name(parameter.targetType.type) or value
            elif parameter.type.isEnum and (enum := type_name(parameter.type)):
                value = f"{enum}'({value})"
            settings.append((parameter.name, value))
    return tuple(sorted(settings))


def box_like(draft: Draft, symbol: Symbol, expected: Instance | None) -> Box:
    """An instance of a module that no file defines. `expected` gives its ports' directions."""
    name, place = draft.name_of(symbol), draft.place_of(symbol)
    directions = {port: direction for port, direction, _ in expected.ports} if expected else {}
    connections, ports = [], []
    for port, connection in zip(symbol.portNames, symbol.portConnections, strict=True):
        if port not in directions:
            raise InputError(f"the port {port!r} of {name!r} is not known", place)
        connections.append((port, directions[port], connection.expr))
        ports.append((port, directions[port], bits(width_of(connection.expr.type))))
    settings = find_all(symbol.syntax.parent, SyntaxKind.NamedParamAssignment)
    instance = Instance(
        name,
        symbol.definitionName,
        tuple(ports),
        tuple((setting.name.valueText, str(setting.expr).strip()) for setting in settings),
        may_take_clocks=True,
        attributes=draft.attributes(symbol),
        place=place,
    )
    return Box(instance, connections)


def carried_definitions(draft: Draft, modules: set[str]) -> Iterator[Declaration]:
    """The text of what these modules need from the top's file, which the netlist stands in for.

    Definitions in other files stay the user's to compile, and each gets a note.
    """
    sources, top = draft.design.sources, draft.design.top.definition
    home = sources.file_of(top.location)
    unit = [m for m in top.syntax.parent.members if m is not top.syntax] if modules else []
    at_home = [member for member in unit if sources.file_of(member.sourceRange.start) == home]
    needed, carried = set(modules), dict[int, Syntax]()
    while found := {
        position: member
        for position, member in enumerate(at_home)
        if position not in carried and _is_needed(member, needed, has_company=bool(carried))
    }:
        carried |= found
        needed.update(name for member in found.values() for name in _identifiers(member))
    for _, member in sorted(carried.items()):
        role = "stub" if member.kind in _MODULES else "prelude"
        try:
            text = str(member).strip()
        except UnicodeDecodeError:
            cause = "the netlist needs this text, which is not UTF-8"
            raise InputError(cause, sources.place(member.sourceRange.start)) from None
        yield Declaration(role, min(_declared_names(member), default=""), text)
    for member in unit:
        names = _declared_names(member) & modules if member.kind in _MODULES else set()
        if names and not any(member is each for each in at_home) and not _is_empty(member):
            place = sources.place(member.header.name.location)
            draft.note(place, f"{min(names)} is kept whole; compile this file with the netlist")


def _is_needed(member: Syntax, needed: set[str], *, has_company: bool) -> bool:
    if member.kind == SyntaxKind.PackageImportDeclaration:
        return has_company
    return not needed.isdisjoint(_declared_names(member))


def _declared_names(member: Syntax) -> set[str]:
    """The names that a member of the compilation unit declares."""
    if hasattr(member, "header"):
        return {member.header.name.valueText}
    if member.kind == SyntaxKind.FunctionDeclaration:
        return _identifiers(member.prototype.name)
    names = {each.name.valueText for each in find_all(member, SyntaxKind.Declarator)}
    if member.kind in (SyntaxKind.TypedefDeclaration, SyntaxKind.UdpDeclaration):
        names.add(member.name.valueText)
    return names


def _identifiers(node: Syntax) -> set[str]:
    return {token.valueText for token in find_all(node, parsing.TokenKind.Identifier)}
