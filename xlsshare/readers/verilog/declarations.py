"""Sorts the members of scopes by what they add to a design, and checks how nets are driven."""

import re
from collections.abc import Iterator

from pyslang.ast import ArgumentDirection, NetType, UnconnectedDrive

from xlsshare.errors import InputError
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.literals import digits_of
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    SyntaxKind,
)

# These only declare something. It has an effect where it is used, and is read or refused there.
_DECLARING = """
TransparentMember EmptyMember EnumValue ClassType CovergroupType TypeAlias ForwardingTypedef NetType
TypeParameter MultiPort InterfacePort Modport ExplicitImport WildcardImport
Genvar FormalArgument Subroutine ElabSystemTask GenericClassDef MethodPrototype Iterator PatternVar
DefParam Specparam Primitive Sequence Property ClockingBlock LetDecl Checker RandSeqProduction
AnonymousProgram ConfigBlock Definition
"""
ONLY_DECLARE = frozenset(getattr(SymbolKind, name) for name in _DECLARING.split())
_Kind = NetType.NetKind
_PLAIN_NETS = (_Kind.Wire, _Kind.Tri, _Kind.UWire, _Kind.UserDefined)


def global_variables(draft: Draft) -> Iterator[Symbol]:
    """Yield the nets and variables that packages and the compilation unit declare."""
    compilation = draft.design.compilation
    for scope in (*compilation.getPackages(), *compilation.getRoot().compilationUnits):
        yield from (each for each in scope if each.kind in (SymbolKind.Net, SymbolKind.Variable))


def refuse_shared_globals(draft: Draft) -> None:
    """Raise InputError if the design uses a variable from outside all modules that changes.

    This is for a design of which only a part is read. The rest may read or assign it too.
    """
    used = [symbol for symbol in draft.signals if symbol.declaringDefinition is None]
    if not used:
        return
    (top,) = draft.design.compilation.getRoot().topInstances
    for symbol in filter(used.__contains__, changed_by(top)):
        cause = f"{symbol.name} changes, and instances that are kept whole may share it; use a port"
        raise InputError(cause, draft.place_of(symbol))


def note_unsized_ones(draft: Draft, parameter: Symbol) -> None:
    """Note a parameter with no type whose value is `'1`, to which tools give different widths."""
    value, written = parameter.initializer, parameter.declaredType.typeSyntax
    while value is not None and value.kind == ExpressionKind.Conversion and value.isImplicit:
        value = value.operand
    if value is None or value.kind != ExpressionKind.UnbasedUnsizedIntegerLiteral:
        return
    is_untyped = written.kind == SyntaxKind.ImplicitType and not list(written.dimensions)
    if is_untyped and "1" in digits_of(value.value):
        text = f"{parameter.name} has no type, so this '1 is 32 ones, as in Yosys"
        draft.note(draft.start_of(value), f"{text}; in Icarus and Verilator it is one bit")


def strength_refusal(draft: Draft, driver: Symbol) -> InputError | None:
    """Make the error for a driver with an unusual strength, as `(weak0, weak1)`, or give None.

    Another driver or a pull could win over it, even one outside the design.
    """
    strength = getattr(driver.syntax and driver.syntax.parent, "strength", None)
    if strength is None or strength.kind == SyntaxKind.ChargeStrength:
        return None
    words = re.findall(r"[a-z]+[01]", str(strength))
    is_pull = driver.kind == SymbolKind.PrimitiveInstance and len(driver.portConnections) == 1
    if {word[:-1] for word in words} <= ({"pull", "weak"} if is_pull else {"strong"}):
        return None
    cause = f"a driver of the strength ({', '.join(words)}) cannot be carried"
    return InputError(cause, draft.place_of(driver))


def net_refusal(draft: Draft, net: Symbol) -> InputError | None:
    """Make the error for a net whose value a function of the user's resolves."""
    if net.netType.resolutionFunction is None:
        return None
    cause = f"{net.name} has a resolution function, which has no form in hardware"
    return InputError(cause, draft.place_of(net))


def _is_resolved_net(symbol: Symbol | None) -> bool:
    """Say whether a symbol is a pulled or a wired net, whose type matters to what drives it."""
    if symbol is None or symbol.kind != SymbolKind.Net:
        return False
    return symbol.netType.netKind not in _PLAIN_NETS


def is_one_net(draft: Draft, instance: Symbol, port: Symbol, outside: Expression) -> bool:
    """Say whether the two sides of a port must be read as one net, not as an assignment.

    They must if the port drives a pulled or wired net outside, such as a `tri1` or a `wor`. Raises
    InputError if the two sides have types that would have to be combined.
    """
    inside = port.internalSymbol
    if inside is None or inside.kind != SymbolKind.Net:
        return False
    nets = [net for name in names_assigned(outside) for net in draft.variables_behind(name.symbol)]
    is_resolved = any(map(_is_resolved_net, nets))
    is_input = port.direction == ArgumentDirection.In
    if is_input and not (is_resolved and inside in changed_by(instance.body)):
        return False
    is_shared = is_resolved or port.direction == ArgumentDirection.InOut
    kinds = {net.netType.netKind for net in (inside, *nets) if _is_resolved_net(net)}
    is_supply = inside.netType.netKind in (_Kind.Supply0, _Kind.Supply1)
    has_other_type = len(kinds) > 1 or (is_supply and not is_resolved)
    if is_shared and _is_resolved_net(inside) and has_other_type:
        cause = f"the port {port.name!r} joins nets of different types, which cannot be carried"
        raise InputError(cause, draft.place_of(instance))
    return is_resolved


def check_top_port(draft: Draft, port: Symbol) -> None:
    """Refuse or note a port of the top that is a pulled or a wired net.

    The netlist declares a plain wire, which would act differently on what a parent connects.
    """
    top, inside, place = draft.design.top, port.internalSymbol, draft.place_of(port)
    is_pulled = (
        _is_resolved_net(inside) or top.definition.unconnectedDrive != UnconnectedDrive.None_
    )
    if is_pulled and port.direction == ArgumentDirection.In:
        cause = f"the input {port.name!r} is a pulled or a wired net, which cannot be carried"
        raise InputError(f"{cause}; declare it as a wire", place)
    if _is_resolved_net(inside):
        if draft.has_parent:
            raise InputError(f"its parent may rely on the type of the net {port.name!r}", place)
        text = f"the netlist declares {port.name} as a wire, not as {inside.netType.name}"
        draft.note(place, f"{text}, so nothing outside may drive it")
