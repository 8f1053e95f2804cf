"""Tells which errors lie in definitions that the top does not use, and so change nothing."""

import re
from collections.abc import Iterable
from typing import Any

import pyslang

from xlsshare.readers.named_files import code_of
from xlsshare.readers.verilog.slang import Symbol, SymbolKind, Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources, is_error

_INSTANTIABLE = (
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.ProgramDeclaration,
    SyntaxKind.CheckerDeclaration,
)
# Only these errors of the preprocessor leave the macros of later text as they should be.
_LOCAL_TO_A_MACRO_USE = (
    pyslang.Diags.UnknownDirective,
    pyslang.Diags.ExpectedMacroArgs,
    pyslang.Diags.NotEnoughMacroArgs,
    pyslang.Diags.TooManyActualMacroArgs,
)


def errors_outside_definitions(sources: Sources, tree: Syntax) -> list[Any]:
    """List the syntax errors that may have changed more than the definition which they are in."""
    errors = list(filter(is_error, tree.diagnostics))
    if not errors:
        return []
    closed = [each for each in _definitions(tree) if _ends_as_written(each)]
    return [
        error
        for error in errors
        if _may_change_macros(error) or not _lies_in(sources, error, closed)
    ]


def without_unused(
    sources: Sources, tree: Syntax, tops: Iterable[Symbol], diagnostics: list[Any]
) -> list[Any]:
    """Leave out the diagnostics in definitions that have no instance under the top."""
    tops = list(tops)
    if not tops or not any(map(is_error, diagnostics)):
        return diagnostics
    used = _used_names(tops[0])
    unused = [each for each in _definitions(tree) if _name(each) not in used]
    # All that one macro expands to has one position, so an error may seem to lie in both.
    rest = [each for each in tree.root.members if each not in unused]
    return [
        each
        for each in diagnostics
        if not _lies_in(sources, each, unused) or _lies_in(sources, each, rest)
    ]


def _definitions(tree: Syntax) -> list[Syntax]:
    return [member for member in tree.root.members if member.kind in _INSTANTIABLE]


def _name(definition: Syntax) -> str:
    is_checker = definition.kind == SyntaxKind.CheckerDeclaration
    return str((definition if is_checker else definition.header).name.valueText)


def _used_names(top: Symbol) -> set[str]:
    """Name the top's definition, and that of each instance and interface port under it."""
    names = {each.definition.name for each in find_all(top, SymbolKind.Instance)}
    names |= {each.body.checker.name for each in find_all(top, SymbolKind.CheckerInstance)}
    ports = find_all(top, SymbolKind.InterfacePort)
    return names | {port.interfaceDef.name for port in ports if port.interfaceDef}


def _ends_as_written(definition: Syntax) -> bool:
    """Say whether the parser took the definition's own end, and no text of the next one."""
    is_checker = definition.kind == SyntaxKind.CheckerDeclaration
    end = definition.end if is_checker else definition.endmodule
    if end.isMissing or not _name(definition):
        return False
    text = code_of(str(definition).encode())  # it has the tokens that the parser skipped, too
    return len(re.findall(rf"\b{end.rawText}\b", text)) == 1


def _may_change_macros(error: Any) -> bool:
    is_of_preprocessor = error.code.getSubsystem() == pyslang.DiagSubsystem.Preprocessor
    return is_of_preprocessor and error.code not in _LOCAL_TO_A_MACRO_USE


def _lies_in(sources: Sources, diagnostic: Any, definitions: list[Syntax]) -> bool:
    return any(sources.holds(each.sourceRange, diagnostic.location) for each in definitions)
