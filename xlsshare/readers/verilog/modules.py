"""The instance tree of a design, in which any instance can be read as a design of its own."""

from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pyslang import parsing
from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError, Place
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.source import SourceFiles
from xlsshare.readers.verilog import lower
from xlsshare.readers.verilog.boxes import box_of, declared_names, identifiers, is_box
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.elaboration import as_written, elaborate
from xlsshare.readers.verilog.literals import spell
from xlsshare.readers.verilog.macros import Directives, OutsideMacros
from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
)
from xlsshare.readers.verilog.sources import Sources
from xlsshare.support.files import read_text

_SCOPES = (SymbolKind.GenerateBlock, SymbolKind.GenerateBlockArray, SymbolKind.InstanceArray)
# The members of a module that its ports and parameters may depend on.
_PART_OF_HEADER = (
    SyntaxKind.PortDeclaration,
    SyntaxKind.ParameterDeclarationStatement,
    SyntaxKind.TypedefDeclaration,
    SyntaxKind.PackageImportDeclaration,
    SyntaxKind.TimeUnitsDeclaration,
)


@dataclass(eq=False)
class ModuleInstance:
    """One instance of a module that is no black box."""

    symbol: Symbol = field(repr=False)
    module: str
    path: str  # from the top, whose own is empty
    parameters: Hashable  # their values and types
    children: list["ModuleInstance"] = field(repr=False)

    @cached_property
    def variant(self) -> Hashable:
        """Equal for instances that are alike all the way down, even under a `defparam`."""
        return self.module, self.parameters, tuple(child.variant for child in self.children)

    def walk(self) -> Iterator["ModuleInstance"]:
        """This instance and all under it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()


class ModuleText(NamedTuple):
    """Where a module stands in the text of its file, and its parts."""

    path: Path
    start: int
    end: int
    name_start: int  # of the name after `module`
    header: str  # and the declarations that it needs, with macros expanded
    names: frozenset[str]  # every identifier in `header`
    parameters: tuple[str, ...]  # those that a parent can set


class InstanceTree:
    """An elaborated design. Reading one of its instances raises InputError as `load` does."""

    def __init__(self, source: SourceFiles, *, for_synthesis: bool = True) -> None:
        self._source, self._defines = source, {"SYNTHESIS": "1", **source.options.defines}
        texts = {}
        if not for_synthesis:
            del self._defines["SYNTHESIS"]
            texts[source.paths[0]] = f"`undef SYNTHESIS {read_text(source.paths[0])}"
        self._design = elaborate(Sources(source.options, texts), list(source.paths), source.options)
        self._draft = Draft(self._design)
        self.top = self._instance(self._design.top, "")
        self._references = find_all(self._design.top, ExpressionKind.HierarchicalValue)

    def _instance(self, symbol: Symbol, path: str) -> ModuleInstance:
        parameters = tuple(
            str(each.targetType.type.canonicalType)
            if each.kind == SymbolKind.TypeParameter
            else (str(each.type.canonicalType), _exact(each.value))
            for each in symbol.body.parameters
            if not each.isLocalParam
        )
        children = [
            self._instance(child, self._draft.name_of(child))
            for child in _instances_in(symbol.body)
            if child.isModule and not is_box(self._draft, child)
        ]
        return ModuleInstance(symbol, symbol.definition.name, path, parameters, children)

    def has_module(self, name: str) -> bool:
        return any(each.name == name for each in self._design.compilation.getDefinitions())

    def read(
        self,
        instance: ModuleInstance,
        boxed: Collection[ModuleInstance] = (),
        wires: Collection[str] | None = None,
    ) -> tuple[Entity, dict[str, ModuleInstance]]:
        """An instance as an entity, and its boxes from `boxed` by name. All else is inlined.

        `wires` are those at which to cut a netlist that is read back.
        """
        design = self._design._replace(top=instance.symbol)
        entity = lower(Draft(design, {each.symbol for each in boxed}), {}, wires)
        start = len(instance.path) + bool(instance.path)
        return entity, {each.path[start:]: each for each in boxed}

    def loads_a_table(self, instance: ModuleInstance, boxes: Collection[str]) -> bool:
        """Whether an instance, but for the boxes with these names, fills an array from a file."""
        if not any(b"$readmem" in data for data in self._source.contents.values()):
            return False
        return bool(self._lowered(instance, boxes)[0].data_files)

    def macros_of(
        self, instance: ModuleInstance, boxes: Collection[str]
    ) -> tuple[OutsideMacros, dict[str, bool]]:
        """Find the macros that an instance's logic is for, and those tested only in simulation.

        SYNTHESIS is among them only if the logic, but for these boxes, is not the same without it.
        """
        if not any(b"`" in data for data in self._source.contents.values()):
            return OutsideMacros(), {}
        macros = self._outside_macros(instance)
        more = self._macros_in_simulation(instance, boxes) if "SYNTHESIS" in macros.tested else None
        if more is None or not more.expanded.items() <= macros.expanded.items():
            return macros, {}
        del macros.tested["SYNTHESIS"]
        return macros, {
            name: more.tested[name] for name in more.tested if name not in macros.tested
        }

    def _macros_in_simulation(
        self, instance: ModuleInstance, boxes: Collection[str]
    ) -> OutsideMacros | None:
        """Find an instance's macros without SYNTHESIS. None unless its logic is the same then."""
        tree = self._in_simulation
        if tree is None:
            return None
        twin = next((each for each in tree.top.walk() if each.path == instance.path), None)
        with suppress(InputError):
            if twin and tree._fingerprint(twin, boxes) == self._fingerprint(instance, boxes):
                return tree._outside_macros(twin)
        return None

    @cached_property
    def _in_simulation(self) -> "InstanceTree | None":
        """The design without SYNTHESIS, if it can be elaborated so."""
        try:
            return InstanceTree(self._source, for_synthesis=False)
        except InputError:
            return None

    @cached_property
    def _directives(self) -> Directives:
        return Directives(self._design, self._defines)

    def _outside_macros(self, instance: ModuleInstance) -> OutsideMacros:
        below = find_all(instance.symbol, SymbolKind.Instance)
        return self._directives.outside_macros({each.definition.name for each in below})

    def _fingerprint(self, instance: ModuleInstance, boxes: Collection[str]) -> str:
        _, entity = self._lowered(instance, boxes)
        return fingerprint(Design(entity.name, (entity,)))

    def _lowered(self, instance: ModuleInstance, boxes: Collection[str]) -> tuple[Draft, Entity]:
        start = len(instance.path) + bool(instance.path)
        boxed = {each.symbol for each in instance.walk() if each.path[start:] in boxes}
        draft = Draft(self._design._replace(top=instance.symbol), boxed)
        return draft, lower(draft, {}, None)

    def require_box(self, instance: ModuleInstance) -> None:
        """Raise InputError unless a netlist can instantiate this instance as its parent does."""
        box_of(Draft(self._design), instance.symbol)

    def is_entangled(self, instance: ModuleInstance) -> bool:
        """Say whether an instance may mean something else when it is read without its parent.

        It may if a hierarchical name leads into it or out of it, if an x on a wire decides a test,
        or if a register in it samples its own clock.
        """
        prefix = f"{instance.symbol.hierarchicalPath}."
        if instance is not self.top and any(p.startswith(prefix) for p in self._source.entangled):
            return True
        if not self._references:
            return False
        own = find_all(instance.symbol.body, ExpressionKind.HierarchicalValue)
        own_inside, all_inside = (
            sum(each.symbol.hierarchicalPath.startswith(prefix) for each in references)
            for references in (own, self._references)
        )
        return not len(own) == own_inside == all_inside

    def holds(self, instance: ModuleInstance, place: Place) -> bool:
        """Whether a place is in the text of an instance's module."""
        extent = instance.symbol.definition.syntax.sourceRange
        first, last = map(self._design.sources.place, (extent.start, extent.end))
        return bool(
            first and last and first.path == place.path and first.line <= place.line <= last.line
        )

    def text_of(self, instance: ModuleInstance) -> ModuleText | None:
        """The text of an instance's module. None if a macro makes its start, name or end."""
        sources, module = self._design.sources, instance.symbol.definition.syntax
        span, name = sources.span_of(module.sourceRange), sources.span_of(module.header.name.range)
        if span is None or name is None or name[0] != span[0]:
            return None
        ports = instance.symbol.body.portList
        settable = [each for each in instance.symbol.body.parameters if not each.isLocalParam]
        for parameter in settable:
            _require_testable(parameter)
        parts = [*module.attributes, module.header, *_header_members(module)]
        return ModuleText(
            *span,
            name[1],
            as_written(
                _header_text(
                    parts, {port.name for port in ports if port.direction == ArgumentDirection.Out}
                )
            )
            + "".join(_second_declarations(module, {port.name for port in ports})),
            frozenset(name for part in parts for name in identifiers(part)),
            tuple(each.name for each in settable),
        )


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


def _exact(constant: Any) -> str:
    """A constant with all its digits, which slang leaves out of a long one when it prints it."""
    try:
        return spell(constant)
    except InputError:
        return str(constant)


def _instances_in(scope: Symbol) -> Iterator[Symbol]:
    for member in scope:
        if member.kind == SymbolKind.Instance:
            yield member
        elif member.kind in _SCOPES and not member.isUninstantiated:
            yield from _instances_in(member)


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
