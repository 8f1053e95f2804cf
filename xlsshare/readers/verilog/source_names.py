"""Records the types of ports and registers, and the top's constants, for assumptions to name.

In an assumption, `op[0]` or `count < 0` must mean what it means in the source.
"""

from collections.abc import Iterable
from functools import cache

from xlsshare.ir.design import SourceName
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.literals import spell
from xlsshare.readers.verilog.slang import (
    DataType,
    Symbol,
    SymbolKind,
    look_up,
    unpacked_dimensions,
)


def source_names(draft: Draft, registers: Iterable[tuple[str, Symbol]]) -> dict[str, SourceName]:
    """Describe the top's ports and constants, these registers, and the members of their enums."""
    top, typedefs = draft.design.top.body, cache(_typedefs)
    ports = (port for port in top.portList if port.kind != SymbolKind.InterfacePort)
    signals = [*registers, *((port.name, port) for port in ports)]
    names = {name: SourceName(typedefs(symbol.type)) for name, symbol in signals}
    constants = [member for member in top if member.kind == SymbolKind.Parameter]
    types = {unpacked_dimensions(symbol.type)[1].canonicalType: None for _, symbol in signals}
    constants += (member for type_ in types if type_.isEnum for member in type_)
    for constant in (each for each in constants if each.type.isIntegral):
        described = SourceName(typedefs(constant.type), spell(constant.value))
        if look_up(top, constant.name) is constant:
            names[constant.name] = described
        package, separator, _ = constant.lexicalPath.partition("::")
        if separator:
            names[f"{package}::{constant.name}"] = described
    return names


def _typedefs(type_: DataType) -> str:
    """Declare a type as `whole`, and that of its unpacked elements as `word`."""
    lines: list[str] = []
    whole, word = _declare(type_, lines), _declare(unpacked_dimensions(type_)[1], lines)
    return " ".join([*lines, f"typedef {whole} whole; typedef {word} word;"])


def _declare(type_: DataType, lines: list[str]) -> str:
    """Add a typedef for a type to `lines`, after those that it needs, and return its name."""
    type_, after = type_.canonicalType, ""
    sign = " signed" if type_.isSigned else ""
    if type_.isEnum:
        return _declare(type_.baseType, lines)
    if type_.isUnpackedArray:
        text, after = _declare(type_.elementType, lines), _range(type_)
    elif type_.isStruct or type_.isPackedUnion or type_.isUnpackedUnion:
        members = " ".join(f"{_declare(each.type, lines)} \\{each.name} ;" for each in type_)
        kind = "struct" if type_.isStruct else "union"
        text = f"{kind}{f' packed{sign}' if type_.isIntegral else ''} {{ {members} }}"
    elif type_.isPackedArray and not sign:
        text = _declare(type_.elementType, lines) + _range(type_)
    elif type_.isPackedArray:  # only an array of plain bits can be signed as a whole
        text, inner = f"logic{sign} ", type_
        while inner.isPackedArray:
            text, inner = text + _range(inner), inner.elementType.canonicalType
    else:
        text = f"logic{sign}" + (f" [{type_.bitWidth - 1}:0]" if type_.bitWidth > 1 else "")
    lines.append(f"typedef {text} t{len(lines)}{after};")
    return f"t{len(lines) - 1}"


def _range(array: DataType) -> str:
    return f" [{array.fixedRange.left}:{array.fixedRange.right}]"
