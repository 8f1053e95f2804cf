"""Instances that stay instances: black boxes, and modules that are marked to be kept whole."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pyslang import ast, parsing

from xlsshare.errors import InputError
from xlsshare.ir.boundary import COMBINATIONAL, Attributes, Direction, Instance
from xlsshare.ir.design import Declaration
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.effects import names_assigned
from xlsshare.readers.verilog.elaboration import BLACK_BOX_ATTRIBUTES
from xlsshare.readers.verilog.header import direction_of, verilog_type
from xlsshare.readers.verilog.interfaces import (
    connected_interfaces,
    interface_members,
    interface_ports,
)
from xlsshare.readers.verilog.literals import has_flag, parameter_value, spell, type_name
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    pragmas_before,
    spelled_name,
    unpacked_dimensions,
    width_of,
)
from xlsshare.readers.verilog.workarounds import as_written

_MARKS = (*BLACK_BOX_ATTRIBUTES, "dont_touch", "keep_hierarchy")
_ONLY_DECLARES = (
    SyntaxKind.PortDeclaration,
    SyntaxKind.ParameterDeclarationStatement,
    SyntaxKind.EmptyMember,
    SyntaxKind.SpecifyBlock,
)
_SELECTS = {"Simple": ":", "IndexedUp": " +: ", "IndexedDown": " -: "}
_DELAYS = (SyntaxKind.DelayControl, SyntaxKind.Delay3, SyntaxKind.SpecifyBlock)
MODULE_KINDS = (SyntaxKind.ModuleDeclaration, SyntaxKind.UdpDeclaration)


class Box(NamedTuple):
    """An instance, and the expression that its parent connects to each port."""

    instance: Instance
    connections: list[tuple[str, Direction, Expression]]


def is_box(draft: Draft, instance: Symbol) -> bool:
    """Whether an instance is kept whole: it or its module is marked so, or the module is empty."""
    if not instance.isModule:
        return False
    marks = draft.attributes(instance.definition), draft.attributes(instance)
    is_marked = any(has_flag(each, *_MARKS) for each in marks)
    module = instance.definition.syntax
    comments = pragmas_before(module.header.semi)
    if instance.syntax.parent.kind == SyntaxKind.HierarchyInstantiation:
        comments |= pragmas_before(instance.syntax.parent.semi)
    return is_marked or not comments.isdisjoint(_MARKS) or _is_empty(module)


def _is_empty(module: Syntax) -> bool:
    """Whether a module has only declarations. Synthesis tools take such a module for a stub."""
    for member in module.members:
        is_variable = member.kind in (SyntaxKind.NetDeclaration, SyntaxKind.DataDeclaration)
        is_unset = is_variable and not find_all(member, SyntaxKind.EqualsValueClause)
        if member.kind not in _ONLY_DECLARES and not is_unset:
            return False
    return True


def box_of(draft: Draft, symbol: Symbol) -> Box:
    """Describe an instance that is kept whole, with its connected ports in order of name.

    In a tree, an interface or inout of the top that it is connected to is carried as text.
    """
    name, place = draft.name_of(symbol), draft.place_of(symbol)
    connections, ports, types, carried = [], [], [], []
    for connection in sorted(symbol.portConnections, key=lambda each: each.port.name):
        port = connection.port
        if connection.expression is None:
            continue
        if draft.is_for_a_tree and (text := _passed_through_port(draft, connection)) is not None:
            carried.append((port.name, text))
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
        _refuse_outside_names(draft, symbol)
        parameters = _parameters(draft, symbol)
    except InputError as error:
        raise error.at(place) from None
    instance = Instance(
        name,
        symbol.definition.name,
        tuple(ports),
        parameters,
        may_take_clocks=True,
        verilog_types=tuple(types),
        carried=tuple(carried),
        is_combinational=_is_combinational(draft, symbol),
        attributes=draft.attributes(symbol),
        place=place,
    )
    return Box(instance, connections)


def _passed_through_port(draft: Draft, connection: Any) -> str | None:
    """Write the text of a connection to an interface or inout port of the top.

    Gives None for any other connection, and "" if the instance gets the port in some way that a
    netlist cannot repeat.
    """
    port, top = connection.port, draft.design.top
    if port.kind == SymbolKind.InterfacePort:
        interface, modport = connection.ifaceConn
        own = {each.connection[0]: spelled_name(each) for each in interface_ports(top)}
        own |= {each: name for name, each in connected_interfaces(top).items() if "[" in name}
        # The modport is spelled out, unless the port of the instance or of the top implies it.
        given = (each.connection[1] for each in interface_ports(top))
        is_implied = modport is None or port.modport or any(each is modport for each in given)
        suffix = "" if is_implied else f".{spelled_name(modport)}"
        return own[interface] + suffix if interface in own else None
    if port.kind != SymbolKind.Port or port.direction != ast.ArgumentDirection.InOut:
        return None
    outside = connection.expression
    outside = outside.left if outside.kind == ExpressionKind.Assignment else outside
    nets = [net for name in names_assigned(outside) for net in draft.variables_behind(name.symbol)]
    return _spelled(draft, outside) if nets and draft.shared.keys() >= set(nets) else None


def _spelled(draft: Draft, net: Expression) -> str:
    """Spell a shared net, or some constant bits of one. Gives "" for any other expression."""
    if net.kind == ExpressionKind.NamedValue:
        return draft.shared.get(net.symbol, "")
    if net.kind == ExpressionKind.ElementSelect:
        bounds, between = [net.selector], ""
    elif net.kind == ExpressionKind.RangeSelect:
        bounds, between = [net.left, net.right], _SELECTS[net.selectionKind.name]
    else:
        return ""
    context = ast.EvalContext(draft.design.top)
    whole, values = _spelled(draft, net.value), [each.eval(context) for each in bounds]
    return f"{whole}[{between.join(map(spell, values))}]" if whole and all(values) else ""


def _is_combinational(draft: Draft, instance: Symbol) -> bool:
    """Say whether a box is declared to hold no state, and its text shows no clock edge either."""
    marks = draft.attributes(instance.definition), draft.attributes(instance)
    if not any(has_flag(each, COMBINATIONAL) for each in marks):
        return False
    events = find_all(instance.body, ast.TimingControlKind.SignalEvent)
    for event in (each for each in events if each.edge != ast.EdgeKind.None_):
        cause = f"{instance.name} is marked {COMBINATIONAL}, but waits for a clock edge here"
        raise InputError(cause, draft.start_of(event.expr))
    return True


def _is_inside(symbol: Symbol, instance: Symbol) -> bool:
    return bool(symbol.hierarchicalPath.startswith(f"{instance.hierarchicalPath}."))


def _refuse_outside_names(draft: Draft, instance: Symbol) -> None:
    """Raise InputError if a box refers to something outside itself by a hierarchical name.

    The netlist does not keep the names that a path such as `top.count` would need.
    """
    through_ports = set(interface_members(instance))
    for name in find_all(instance.body, ExpressionKind.HierarchicalValue):
        if not _is_inside(name.symbol, instance) and name.symbol not in through_ports:
            cause = f"{instance.name} is kept whole, so it cannot refer to {name.symbol.name}"
            raise InputError(f"{cause} outside it; use a port", draft.start_of(name))


def _parameters(draft: Draft, instance: Symbol) -> Attributes:
    """The parameters that the parent sets on an instance, with their values as Verilog.

    Defaults are left out, since the real module may have other defaults than its stub.
    """
    own = list(instance.body.parameters)
    given = [parameter for parameter in own if parameter.isOverridden]
    for defparam in draft.defparams:
        crosses = _is_inside(defparam.target, instance) != _is_inside(defparam, instance)
        if crosses and defparam.target not in own:
            cause = f"{instance.name} is kept whole, so a defparam can set only its own parameters"
            raise InputError(cause, draft.place_of(defparam))
        if crosses:
            given.append(defparam.target)
    return tuple(sorted({(parameter.name, _setting(parameter)) for parameter in given}))


def _setting(parameter: Symbol) -> str:
    """Write the value of a parameter as Verilog that has its exact type."""
    if parameter.kind == SymbolKind.TypeParameter:
        type_ = parameter.targetType.type
        if not type_name(type_) and not type_.isSimpleBitVector:
            cause = f"the type of the parameter {parameter.name} must be declared in a package"
            raise InputError(f"{cause}, since its instance is kept whole")
        return type_name(type_) or parameter_value(parameter)
    element = unpacked_dimensions(parameter.type)[1]
    if element.isEnum and (enum := type_name(element)):
        return _cast(parameter.value, enum)
    return parameter_value(parameter)


def _cast(constant: Any, enum: str) -> str:
    if isinstance(constant.value, list):
        return "'{" + ", ".join(_cast(element, enum) for element in constant.value) + "}"
    return f"{enum}'({spell(constant)})"


def box_like(draft: Draft, symbol: Symbol, expected: Instance | None) -> Box:
    """Describe an instance of a module that no file defines, as in a netlist that is read back.

    `expected` is the instance as it was written, which gives its ports' directions.
    """
    name, place = draft.name_of(symbol), draft.place_of(symbol)
    if expected is None:
        raise InputError(f"no file defines the module {symbol.definitionName}", place)
    directions = {port: direction for port, direction, _ in expected.ports}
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
    """Yield the definitions that the boxes of `modules` need from the top's own file.

    The netlist replaces that file, so it must repeat them, and all that they name in turn.
    Definitions in other files stay the user's to compile, and each gets a note.
    """
    sources, top = draft.design.sources, draft.design.top.definition
    top_file = sources.file_of(top.location)
    unit = [member for member in top.syntax.parent.members if member is not top.syntax]
    in_top_file = [
        member for member in unit if sources.file_of(member.sourceRange.start) == top_file
    ]
    needed, carried = set(modules), dict[int, Syntax]()
    while found := {
        position: member
        for position, member in enumerate(in_top_file)
        if position not in carried and _is_needed(member, needed, is_any_carried=bool(carried))
    }:
        carried |= found
        needed.update(name for member in found.values() for name in identifiers(member))
    for _, member in sorted(carried.items()):
        role = "stub" if member.kind in MODULE_KINDS else "prelude"
        text = as_written(str(member).strip())
        if role == "stub" and top.timeScale and find_all(member, *_DELAYS):
            text = f"`timescale {top.timeScale}\n{text}"  # for its delays
        yield Declaration(role, min(declared_names(member), default=""), text)
    for position, member in enumerate(in_top_file):
        if member.kind == SyntaxKind.PackageDeclaration and position not in carried:
            name = member.header.name
            text = f"the package {name.valueText} is not in the netlist; if other files use it"
            draft.note(sources.place(name.location), f"{text}, give it a file of its own")
    for member in unit:
        names = declared_names(member) & modules if member.kind in MODULE_KINDS else set()
        if names and not any(member is each for each in in_top_file) and not _is_empty(member):
            place = sources.place(member.header.name.location)
            draft.note(place, f"{min(names)} is kept whole; compile this file with the netlist")


def _is_needed(member: Syntax, needed: set[str], *, is_any_carried: bool) -> bool:
    """Say whether a definition must be carried. An `import` must as soon as any other is."""
    if member.kind == SyntaxKind.PackageImportDeclaration:
        return is_any_carried
    return not needed.isdisjoint(declared_names(member))


def declared_names(member: Syntax) -> set[str]:
    """Give the names that a module, package, function or other top-level member declares."""
    if hasattr(member, "header"):
        return {member.header.name.valueText}
    if member.kind == SyntaxKind.FunctionDeclaration:
        return identifiers(member.prototype.name)
    names = {each.name.valueText for each in find_all(member, SyntaxKind.Declarator)}
    if member.kind in (SyntaxKind.TypedefDeclaration, SyntaxKind.UdpDeclaration):
        names.add(member.name.valueText)
    return names


def identifiers(node: Syntax) -> set[str]:
    return {token.valueText for token in find_all(node, parsing.TokenKind.Identifier)}
