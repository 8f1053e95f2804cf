"""The header of the top module: the ports and parameters that its parent depends on."""

from collections.abc import Iterator

from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Direction, Port, VerilogType
from xlsshare.ir.design import Declaration
from xlsshare.ir.types import bits
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.literals import parameter_value, spell, type_name, vector_type
from xlsshare.readers.verilog.parameter_types import spelled_out, type_tests, value_tests
from xlsshare.readers.verilog.parameter_uses import (
    ParameterUses,
    takes_its_type_from_its_value,
)
from xlsshare.readers.verilog.slang import (
    DataType,
    Symbol,
    SymbolKind,
    Syntax,
    declared_bounds,
    unpacked_dimensions,
    width_of,
)

_DIRECTIONS: dict[object, Direction] = {
    ArgumentDirection.In: "input",
    ArgumentDirection.Out: "output",
}


def direction_of(draft: Draft, port: Symbol, owner: str) -> Direction:
    """Give the direction of a port. Raises InputError for one that a netlist cannot have.

    `owner` names its module or instance, for the message.
    """
    name, place = f"{port.name!r} of {owner}", draft.place_of(port)
    if port.kind == SymbolKind.InterfacePort:
        advice = "wrap the module in one that has plain ports"
        raise InputError(f"the interface port {name} cannot be carried; {advice}", place)
    if port.kind != SymbolKind.Port or port.isNullPort or not port.name:
        raise InputError(f"a port of {owner} that is not one named signal cannot be carried", place)
    if port.direction not in _DIRECTIONS:
        kind = port.direction.name.lower()
        raise InputError(f"the {kind} port {name} cannot be carried", place)
    if not unpacked_dimensions(port.type)[1].isIntegral:
        cause = f"the port {name} cannot be carried: its type, {port.type}, is not packed"
        raise InputError(cause, place)
    return _DIRECTIONS[port.direction]


def verilog_type(type_: DataType, *, needs_enum: bool) -> VerilogType | None:
    """Describe a port's type if it is an array or an enum, or give None if a vector will do.

    An enum converts to a vector, but not back: `needs_enum` says that a value flows into one.
    """
    dimensions, element = unpacked_dimensions(type_)
    enum = type_name(element) if element.isEnum else ""
    if not dimensions and not (enum and needs_enum):
        return None
    return VerilogType(tuple(dimensions), element.isSigned, not element.isFourState, enum)


def top_port(draft: Draft, port: Symbol) -> Port:
    """Make the element for a port of the top, with all that is needed to declare it again."""
    direction = direction_of(draft, port, draft.design.top.name)
    element = unpacked_dimensions(port.type)[1]
    default = ""
    if direction == "input" and port.initializer is not None:
        default = spell(port.initializer.constant)
    return Port(
        port.name,
        direction,
        bits(width_of(port.type)),
        signed=element.isSigned,
        bounds=declared_bounds(port.type),
        verilog_type=verilog_type(port.type, needs_enum=direction == "output"),
        default=default,
        attributes=draft.attributes(port, *filter(None, [port.internalSymbol])),
        place=draft.place_of(port),
    )


def top_parameters(draft: Draft) -> Iterator[tuple[str, str, list[Declaration]]]:
    """List the name, value and declarations of each parameter that a parent can set, in order."""
    top = draft.design.top
    uses = ParameterUses(draft.signals, top)
    for parameter in top.body.parameters:
        if parameter.isLocalParam:
            continue
        try:
            kind, dimensions = _parameter_type(parameter)
            value = parameter_value(parameter)
            parts = [("parameter type", kind), ("parameter dimensions", dimensions)]
            parts += _type_guards(parameter, uses, top.definition.syntax.parent)
        except InputError as error:
            # Any later parameter would take this one's place in a list by position.
            cause = "the netlist declares neither this parameter nor those after it"
            draft.note(draft.place_of(parameter), f"{error.cause}, so {cause}")
            return
        declared = [Declaration(role, parameter.name, text) for role, text in parts if text]
        yield parameter.name, value, declared


def _type_guards(parameter: Symbol, uses: ParameterUses, unit: Syntax) -> list[tuple[str, str]]:
    """List the Verilog with which a netlist detects that a parameter is given another type.

    Each text comes after its role as a `Declaration`. A parameter with a declared type needs none.
    """
    if parameter.kind == SymbolKind.TypeParameter:
        tests, constants = type_tests(parameter, unit)
        return [
            ("parameter default", spelled_out(parameter.targetType.type)),
            *(("constant for a test", each) for each in constants),
            *(("wrong type", each) for each in tests),
        ]
    if not takes_its_type_from_its_value(parameter):
        return []
    return [("wrong type", each) for each in value_tests(parameter, uses.dependence(parameter))]


def _parameter_type(parameter: Symbol) -> tuple[str, str]:
    """Write the type before a parameter's name and the dimensions after it, as Verilog.

    They are chosen so that a parent's value is converted as the original converts it.
    """
    if parameter.kind == SymbolKind.TypeParameter:
        return "type", ""
    dimensions, element = unpacked_dimensions(parameter.type)
    after = "".join(f"[{left}:{right}]" for left, right in dimensions)
    written = parameter.declaredType.typeSyntax
    if element.isString:
        # More tools read a parameter with no type, but there "" would be one byte.
        return "string" if dimensions or parameter.value.empty() else "", after
    if not element.isIntegral and not element.isFloating:
        raise InputError(f"the type of {parameter.name} is not packed")
    if not dimensions and takes_its_type_from_its_value(parameter):
        return str(written.signing.valueText), ""
    if element.isFloating:
        return "shortreal" if element.bitWidth == 32 else "real", after
    if dimensions:
        return vector_type(element), after
    if element.bitWidth == 32 and element.isSigned:
        return "integer", ""
    return f"{'signed ' if element.isSigned else ''}[{element.bitWidth - 1}:0]", ""
