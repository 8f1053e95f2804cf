"""slang's constants as digits, and as Verilog text that has the same value, width and sign."""

import math
import re
import struct
from typing import Any

import pyslang

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Attributes
from xlsshare.readers.verilog.slang import DataType, Symbol, SymbolKind, SyntaxKind, width_of

_MAX_LITERAL_BITS = 4096  # lexers have a limit on a token's length


def python_value(constant: Any) -> Any:
    """Unwrap a slang constant: a number, a list of constants, or for a string its bytes."""
    try:
        value = constant.value
    except RuntimeError:  # pyslang has no form for a union or an associative array
        raise InputError(f"the value {constant} has no form in hardware") from None
    except UnicodeDecodeError:
        letters = constant.convertToByteArray(constant.bitstreamWidth() // 8, False).value
        return bytes(int(letter.value) for letter in letters)
    return value.encode() if isinstance(value, str) else value


def digits_of(constant: Any) -> str:
    """Spell the bits of a constant as 0, 1, x and z, the most significant first."""
    value = python_value(constant) if isinstance(constant, pyslang.ConstantValue) else constant
    if isinstance(value, list):
        return "".join([digits_of(element) for element in value])
    if isinstance(value, bytes):
        return "".join(f"{byte:08b}" for byte in value)
    if isinstance(value, float):
        return f"{bits_of_real(value):064b}"
    if not isinstance(value, pyslang.SVInt):
        raise InputError(f"the value {constant} is not an integer, and has no form in hardware")
    width = value.bitWidth
    if not value.hasUnknown:
        return f"{int(value) % (1 << width):0{width}b}"
    unsigned = value.slice(width - 1, 0)
    unsigned.setSigned(False)
    return str(unsigned.toString(pyslang.LiteralBase.Binary, False)).rjust(width, "0")


def bits_of_real(number: float) -> int:
    return int.from_bytes(struct.pack(">d", number))


def real_of_bits(bits: int) -> float:
    return float(struct.unpack(">d", bits.to_bytes(8))[0])


def string_literal(text: bytes) -> str:
    plain = (chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:03o}" for c in text)
    return f'"{"".join(plain)}"'


def spell(constant: Any, *, is_text: bool = False) -> str:
    """Write a constant as Verilog. `is_text` says that its bits came from a string literal."""
    value = python_value(constant)
    if isinstance(value, list):
        return "'{" + ", ".join([spell(element) for element in value]) + "}"
    if isinstance(value, bytes):
        return string_literal(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InputError(f"the value {value} has no literal")
        return repr(value)
    digits = digits_of(constant)
    width = len(digits)
    if is_text and not value.hasUnknown and width % 8 == 0:
        return string_literal(int(digits, 2).to_bytes(width // 8))
    if width == 32 and value.isSigned and not value.hasUnknown and int(value) != -(1 << 31):
        return str(int(value))
    if width <= _MAX_LITERAL_BITS:
        return _sized(digits, signed=value.isSigned)
    parts = (digits[at : at + _MAX_LITERAL_BITS] for at in range(0, width, _MAX_LITERAL_BITS))
    joined = "{" + ", ".join(_sized(part, signed=False) for part in parts) + "}"
    return f"$signed({joined})" if value.isSigned else joined


def _sized(digits: str, *, signed: bool) -> str:
    number = f"b{digits}" if digits.strip("01") else f"h{int(digits, 2):x}"
    return f"{len(digits)}'{'s' if signed else ''}{number}"


def parameter_value(parameter: Symbol) -> str:
    """Write a parameter's value, or the type that a type parameter stands for, as Verilog."""
    if parameter.kind == SymbolKind.TypeParameter:
        type_ = parameter.targetType.type
        if not type_.isIntegral:
            raise InputError(f"the type parameter {parameter.name} is not a packed type")
        return vector_type(type_)
    is_text = parameter.initializer is not None and parameter.initializer.isImplicitString
    return spell(parameter.value, is_text=is_text)


def vector_type(type_: DataType) -> str:
    """Write the plain vector type that has the bits of a packed type."""
    kind = "logic" if type_.isFourState else "bit"
    return f"{kind}{' signed' if type_.isSigned else ''} [{width_of(type_) - 1}:0]"


def type_name(type_: DataType) -> str:
    """Give the name by which any module can refer to a type, such as `pkg::mode_e`, or ""."""
    while type_.isAlias:
        if type_.declaringDefinition is None:
            name = str(type_.lexicalPath).removeprefix("$unit::")
            return name if re.fullmatch(r"(\w+::)?\w+", name) else ""
        type_ = type_.targetType.type
    return ""


def attributes_of(compilation: Any, *symbols: Symbol) -> Attributes:
    """Give the attributes on these symbols, by name, with their values as Verilog."""
    found = {}
    for symbol in symbols:
        for attribute in compilation.getAttributes(symbol):
            clause = attribute.syntax.value
            if clause is None:
                found[attribute.name] = "1"
            else:
                is_text = clause.expr.kind == SyntaxKind.StringLiteralExpression
                found[attribute.name] = spell(attribute.value, is_text=is_text)
    return tuple(sorted(found.items()))


def has_flag(attributes: Attributes, *names: str) -> bool:
    """Say whether one of these attributes is there, in any case, and is not switched off."""
    off = ("0", "1'h0", '"0"', '"false"', '"no"', '"off"', '"soft"')
    return any(name.lower() in names and value.lower() not in off for name, value in attributes)
