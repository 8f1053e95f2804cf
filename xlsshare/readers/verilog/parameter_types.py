"""Verilog tests, for elaboration, that a parameter has another type than it has in this design.

Each is legal for any integer or real, and means the same in Icarus, Verilator, Yosys and slang.
"""

from collections.abc import Iterator
from typing import NamedTuple

from pyslang import parsing

from xlsshare.errors import InputError
from xlsshare.readers.verilog.parameter_uses import Dependence, is_text
from xlsshare.readers.verilog.slang import (
    DataType,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    spelled_name,
)

_ENUM_METHODS = {"first", "last", "next", "prev", "num", "name"}
_COMPARE_TYPES = (
    SyntaxKind.EqualityExpression,
    SyntaxKind.InequalityExpression,
    SyntaxKind.CaseEqualityExpression,
    SyntaxKind.CaseInequalityExpression,
    SyntaxKind.CaseGenerate,
    SyntaxKind.CaseStatement,
)
_RECORDS = {SymbolKind.PackedStructType: "struct", SymbolKind.PackedUnionType: "union"}


def value_tests(parameter: Symbol, dependence: Dependence) -> list[str]:
    """Write Verilog tests that an untyped parameter was given another width or sign.

    A netlist refuses to elaborate if one holds. Only what the logic depends on is tested, as
    `dependence` says. The tests use that `1'b1 ? x : P` is `x` in the width and with the sign of
    `P`, or as a real if `P` is one, which `/ 2` then shows.
    """
    name, type_ = spelled_name(parameter), parameter.type
    if type_.isFloating:
        return [f"(1'b1 ? 1 : {name}) / 2 == 0"]
    if not type_.isIntegral or (dependence == Dependence.VALUE and is_text(parameter)):
        return []
    tests = [f"(1'b1 ? 1 : {name}) / 2 != 0"]
    if dependence == Dependence.VALUE:
        return [*tests, f"{name} < 0"]
    ones, width = f"(1'b1 ? -1'b1 : {name})", type_.bitWidth
    tests.append(_has_another_sign(f"(1'b1 ? -1 : {name})", type_))
    if width > 1:
        tests.append(f"{ones} == {{{width - 1}{{1'b1}}}}")
    if dependence == Dependence.WIDTH:
        tests.append(f"{ones} != {{{width}{{1'b1}}}}")
    return tests


class TypeTests(NamedTuple):
    """The tests of a type parameter, and the declarations that they need."""

    tests: list[str]
    constants: list[str]


def type_tests(parameter: Symbol, unit: Syntax) -> TypeTests:
    """Write Verilog tests that a type parameter was given a type that the code could tell apart.

    A netlist refuses to elaborate if one holds. They cover the width, sign, range and states of the
    type, and the position of each member. Raises InputError if the code could tell more.
    """
    name, type_ = spelled_name(parameter), parameter.targetType.type.canonicalType
    parts = list(_parts(type_, "", 0))
    if _compares_types(unit) or (any(part.type.isEnum for part in parts) and _lists_enums(unit)):
        raise InputError(f"the type {parameter.name} cannot be told from others")
    is_two_state = f"{name}'(1'bx) === {name}'(1'b0)"
    # To a tool that has no x, any type is as good as `int`.
    states = is_two_state if type_.isFourState else f"({is_two_state}) != (int'(1'bx) === 0)"
    # Icarus gives the range only of a variable. Verilator's lint passes over the word "unused".
    variable = f"\\{parameter.name}-unused "
    shape = _shape_tests(variable, f"{name}'(-1)", type_)
    found = TypeTests([*shape, states], [f"{name} {variable};"])
    if type_.isSimpleBitVector and type_.bitWidth > 1 and _has_default_patterns(unit):
        found.tests.append(f"{name}'{{default: 1}} != {name}'(-1)")  # as a struct has it
    for path, low, part in parts[1:]:
        constant, ones = f"\\{parameter.name}{path.replace(' ', '')} ", (1 << part.bitWidth) - 1
        value = f"{type_.bitWidth}'h{ones << low:x}"
        found.constants.append(f"localparam {name} {constant} = {name}'({value});")
        member = constant + path
        found.tests.extend([*_shape_tests(member, member, part), f"!(&{member})"])
    return found


def _shape_tests(subject: str, ones: str, type_: DataType) -> list[str]:
    """Write tests that `subject` has another width, sign or range. `ones` is all ones in it."""
    tests = [f"$bits({subject}) != {type_.bitWidth}", _has_another_sign(ones, type_)]
    if type_.bitWidth > 1 or type_.isPackedArray:
        bounds = type_.fixedRange
        tests += f"$left({subject}) != {bounds.left}", f"$right({subject}) != {bounds.right}"
    return tests


def _has_another_sign(ones: str, type_: DataType) -> str:
    return f"!({ones} < 0)" if type_.isSigned else f"{ones} < 0"


class _Part(NamedTuple):
    """A member of a packed type, or the rightmost element of one of its arrays."""

    path: str  # such as ".a[0]"
    low: int
    type: DataType


def _parts(type_: DataType, path: str, low: int) -> Iterator[_Part]:
    """List a type and all its parts that are more than a bit of a vector."""
    type_ = type_.canonicalType
    yield _Part(path, low, type_)
    if type_.kind in _RECORDS:
        for field in _fields(type_):
            yield from _parts(field.type, f"{path}.{spelled_name(field)}", low + field.bitOffset)
    elif type_.isPackedArray and not type_.elementType.canonicalType.isScalar:
        yield from _parts(type_.elementType, f"{path}[{type_.fixedRange.right}]", low)


def _fields(record: DataType) -> list[Symbol]:
    return [member for member in record if member.kind == SymbolKind.Field]


def spelled_out(type_: DataType) -> str:
    """Write a packed type with its whole structure, but with no name from a package."""
    type_ = type_.canonicalType
    sign = " signed" if type_.isSigned else ""
    if type_.isEnum:
        return spelled_out(type_.baseType)
    if type_.kind in _RECORDS:
        fields = (f"{spelled_out(each.type)} {spelled_name(each)};" for each in _fields(type_))
        return f"{_RECORDS[type_.kind]} packed{sign} {{ {' '.join(fields)} }}"
    bit = "logic" if type_.isFourState else "bit"
    if not type_.isPackedArray:
        return f"{bit}{sign}" if type_.isScalar else f"{bit}{sign} [{type_.bitWidth - 1}:0]"
    ranges, element = "", type_
    while element.isPackedArray and (element is type_ or not element.isSigned):
        ranges += f"[{element.fixedRange.left}:{element.fixedRange.right}]"
        element = element.elementType.canonicalType
    if element.isScalar:
        return f"{bit}{sign} {ranges}"
    if element.kind in _RECORDS:
        return f"{spelled_out(element)} {ranges}"
    # Without a typedef, only a struct can give the elements of an array a sign of their own.
    inner = (
        f"struct packed{' signed' if element.isSigned else ''} {{ {spelled_out(element)} bits; }}"
    )
    return f"{inner} {ranges}"


def _compares_types(unit: Syntax) -> bool:
    """Say whether some code asks which type it has, beyond its shape."""
    calls = {token.valueText for token in find_all(unit, parsing.TokenKind.SystemIdentifier)}
    references = find_all(unit, SyntaxKind.TypeReference)
    return "$typename" in calls or any(each.parent.kind in _COMPARE_TYPES for each in references)


def _lists_enums(unit: Syntax) -> bool:
    """Say whether some code may ask which values an enum has."""
    calls = {token.valueText for token in find_all(unit, parsing.TokenKind.SystemIdentifier)}
    members = {
        each.right.getFirstToken().valueText for each in find_all(unit, SyntaxKind.ScopedName)
    }
    members |= {each.name.valueText for each in find_all(unit, SyntaxKind.MemberAccessExpression)}
    return "$cast" in calls or not members.isdisjoint(_ENUM_METHODS)


def _has_default_patterns(unit: Syntax) -> bool:
    return bool(find_all(unit, SyntaxKind.DefaultPatternKeyExpression))
