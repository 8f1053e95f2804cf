"""Finds where a module stands in its file, and the header under which new logic can go."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pyslang import parsing
from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError
from xlsshare.readers.verilog.boxes import declared_names, identifiers
from xlsshare.readers.verilog.interfaces import connected_interfaces, interface_ports
from xlsshare.readers.verilog.literals import spell
from xlsshare.readers.verilog.shared_signals import is_shared
from xlsshare.readers.verilog.slang import Symbol, SymbolKind, Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources
from xlsshare.readers.verilog.workarounds import as_written

# The members of a module that its ports and parameters may depend on.
_PART_OF_HEADER = (
    SyntaxKind.PortDeclaration,
    SyntaxKind.ParameterDeclarationStatement,
    SyntaxKind.TypedefDeclaration,
    SyntaxKind.PackageImportDeclaration,
    SyntaxKind.TimeUnitsDeclaration,
)


class ModuleText(NamedTuple):
    """Where a module stands in the text of its file, and its parts."""

    path: Path
    start: int
    end: int
    name_start: int  # of the name after `module`
    header: str  # and the declarations that it needs, with macros expanded
    names: frozenset[str]  # every identifier in `header`
    parameters: tuple[str, ...]  # those that a parent can set
    ports: tuple[str, ...]
    # The parameters of the interfaces on its ports, such as `bus.WIDTH`, with their values.
    interface_parameters: dict[str, str]
    has_shared_ports: bool  # an interface or an inout

    @property
    def has_settings(self) -> bool:
        return bool(self.parameters or self.interface_parameters)


def module_text(sources: Sources, instance: Symbol) -> ModuleText | None:
    """Find the text of an instance's module. None if a macro makes its start, name or end."""
    module = instance.definition.syntax
    span, name = sources.span_of(module.sourceRange), sources.span_of(module.header.name.range)
    if span is None or name is None or name[0] != span[0]:
        return None
    ports = instance.body.portList
    settable = [each for each in instance.body.parameters if not each.isLocalParam]
    for parameter in settable:
        _require_testable(parameter)
    parts = [*module.attributes, module.header, *_header_members(module)]
    return ModuleText(
        *span,
        name[1],
        as_written(_header_text(parts, {port.name for port in ports if _is_output(port)}))
        + "".join(_second_declarations(module, {port.name for port in ports})),
        frozenset(name for part in parts for name in identifiers(part)),
        tuple(each.name for each in settable),
        tuple(port.name for port in ports),
        dict(_interface_parameters(instance)),
        any(map(is_shared, ports)),
    )


def _interface_parameters(instance: Symbol) -> Iterator[tuple[str, str]]:
    """Yield the parameters of a module's interfaces. Raises InputError for one with no test."""
    for port in (port for port in interface_ports(instance) if port.isGeneric):
        raise InputError(f"its port {port.name} takes any interface")
    for name, interface in connected_interfaces(instance).items():
        for each in (each for each in interface.body.parameters if not each.isLocalParam):
            if each.kind == SymbolKind.TypeParameter or not each.type.isIntegral:
                raise InputError(f"the parameter {name}.{each.name} cannot be tested")
            yield f"{name}.{each.name}", spell(each.value)


def _is_output(port: Symbol) -> bool:
    return bool(port.kind == SymbolKind.Port and port.direction == ArgumentDirection.Out)


def _require_testable(parameter: Symbol) -> None:
    """Raise InputError for a type whose tests would not compile with other types."""
    if (
        parameter.kind == SymbolKind.TypeParameter
        and not parameter.targetType.type.isSimpleBitVector
    ):
        raise InputError(f"its parameter {parameter.name} is a type that cannot be tested")


def _second_declarations(module: Syntax, ports: set[str]) -> Iterator[str]:
    """The sign and the attributes that an old-style port gets where it is declared again."""
    for member in module.members:
        if member.kind in (SyntaxKind.DataDeclaration, SyntaxKind.NetDeclaration):
            marks = "".join(str(each).strip() + " " for each in member.attributes)
            is_integer = member.type.kind == SyntaxKind.IntegerType
            is_signed = is_integer or bool(find_all(member.type, parsing.TokenKind.SignedKeyword))
            sizes = "".join(map(str, getattr(member.type, "dimensions", ()))).strip()
            type_ = f"wire {'signed ' * is_signed}{'[31:0]' if is_integer else sizes}".strip()
            for each in find_all(member, SyntaxKind.Declarator):
                if each.name.valueText in ports and (marks or is_signed):
                    yield f"\n  {marks}{type_} {each.name.rawText} ;"


def _header_members(module: Syntax) -> list[Syntax]:
    """The declarations in a module's body that belong to its interface, with what they use."""
    members = list(module.members)
    has_parameter_list = module.header.parameters is not None
    wanted, kept = identifiers(module.header), set[int]()
    for number, member in enumerate(members):
        is_parameter = member.kind == SyntaxKind.ParameterDeclarationStatement
        if is_parameter and (
            has_parameter_list or member.parameter.keyword.valueText != "parameter"
        ):
            continue
        if member.kind in _PART_OF_HEADER and member.kind != SyntaxKind.TypedefDeclaration:
            kept.add(number)
            wanted |= identifiers(member)
    needable = (*_PART_OF_HEADER, SyntaxKind.FunctionDeclaration)
    while found := {
        number
        for number, member in enumerate(members)
        if number not in kept and member.kind in needable and wanted & declared_names(member)
    }:
        kept |= found
        wanted.update(name for number in found for name in identifiers(members[number]))
    return [members[number] for number in sorted(kept)]


def _header_text(parts: list[Syntax], outputs: set[str]) -> str:
    """The text of a header, with outputs that `assign` can drive: no `reg`, and no initializer.

    It starts at its first token, since comments before that stay in the file.
    """
    dropped, nets = set[Any](), set[Any]()
    for part in parts:
        for port in find_all(part, SyntaxKind.VariablePortHeader):
            nets.update(token.location for token in find_all(port, parsing.TokenKind.RegKeyword))
        for each in find_all(part, SyntaxKind.Declarator):
            if each.name.valueText in outputs and each.initializer:
                dropped.update(token.location for token in _tokens(each.initializer))
    first, *others = (token for part in parts for token in _tokens(part))
    texts = (
        str(token).removesuffix("reg") + "wire" if token.location in nets else str(token)
        for token in others
        if token.location not in dropped
    )
    return str(first.rawText) + "".join(texts)


def _tokens(code: Syntax) -> list[Any]:
    found: list[Any] = []
    code.visit(lambda each: found.append(each) if isinstance(each, parsing.Token) else None)
    return found
