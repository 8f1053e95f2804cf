"""Refuses a name that is used before a declaration which hides an outer one.

By the standard, such a use means the outer declaration. Icarus and Yosys take the inner one, and so
does slang when it lets a name be used before it is declared.
"""

from collections import defaultdict
from collections.abc import Iterator

from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, find_all

_DECLARATIONS = (
    SyntaxKind.Declarator,
    SyntaxKind.TypedefDeclaration,
    SyntaxKind.TypeAssignment,
    SyntaxKind.AssertionItemPort,
)
_USES = (SyntaxKind.IdentifierName, SyntaxKind.IdentifierSelectName, SyntaxKind.NamedPortConnection)
_SCOPES = (
    SyntaxKind.CompilationUnit,
    SyntaxKind.PackageDeclaration,
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.ProgramDeclaration,
    SyntaxKind.ClassDeclaration,
    SyntaxKind.GenerateBlock,
    SyntaxKind.IfGenerate,
    SyntaxKind.CaseGenerate,
    SyntaxKind.LoopGenerate,
    SyntaxKind.ForeachLoopStatement,
    SyntaxKind.LetDeclaration,
    SyntaxKind.PropertyDeclaration,
    SyntaxKind.SequenceDeclaration,
    SyntaxKind.DPIImport,
    SyntaxKind.SequentialBlockStatement,
    SyntaxKind.ForLoopStatement,
    SyntaxKind.FunctionDeclaration,
    SyntaxKind.TaskDeclaration,
    SyntaxKind.StructType,
    SyntaxKind.UnionType,
)
# What these declare is reached through a value, or in any order.
_RECORDS = (SyntaxKind.StructType, SyntaxKind.UnionType, SyntaxKind.ClassDeclaration)
_UNORDERED = (*_RECORDS, SyntaxKind.ForeachLoopStatement)


def ambiguous_names(unit: Syntax) -> Iterator[Syntax]:
    """Yield the token of each name that is used in a scope before that scope declares it anew."""
    declared: defaultdict[Syntax, set[str]] = defaultdict(set)
    for declaration in find_all(unit, *_DECLARATIONS):
        declared[next(_scopes_around(declaration))].add(declaration.name.valueText)
    for variables in find_all(unit, SyntaxKind.ForeachLoopList):
        own = (each for each in find_all(variables, *_USES) if each.parent is variables)
        declared[next(_scopes_around(variables))].update(_token(name).valueText for name in own)
    imported = _imported(unit, declared)
    for scope, names in list(declared.items()):
        if scope.kind in _UNORDERED:
            continue
        hidden: set[str] = set()
        for outer in _scopes_around(scope):
            hidden |= (names & declared[outer]) | (names & imported[outer])
        if hidden:
            yield from _early_uses(scope, hidden, declared)


def _scopes_around(code: Syntax) -> Iterator[Syntax]:
    while (code := code.parent) is not None:
        if code.kind in _SCOPES:
            yield code


def _imported(unit: Syntax, declared: defaultdict[Syntax, set[str]]) -> dict[Syntax, set[str]]:
    """Collect, for each scope, the names that it imports from packages."""
    packages = {
        member.header.name.valueText: member
        for member in unit.members
        if member.kind == SyntaxKind.PackageDeclaration
    }
    imported: defaultdict[Syntax, set[str]] = defaultdict(set)
    for item in find_all(unit, SyntaxKind.PackageImportItem):
        name, package = item.item.valueText, packages.get(item.package.valueText)
        if package is not None:  # an unused module may name one that is missing
            imported[next(_scopes_around(item))] |= declared[package] if name == "*" else {name}
    return imported


def _early_uses(
    scope: Syntax, hidden: set[str], declared: defaultdict[Syntax, set[str]]
) -> Iterator[Syntax]:
    """Yield the uses of the names in `hidden` that come before the scope's own declarations."""
    for code in find_all(scope, *_DECLARATIONS, *_USES):
        is_use = code.kind in _USES
        name = _token(code).valueText
        if name not in hidden or (is_use and _is_qualified(code)):
            continue
        around = _scopes_around(code)
        nearest = next((s for s in around if name in declared[s]), None)
        if nearest is scope and is_use:
            yield _token(code)
        elif nearest is scope:
            hidden.remove(name)
            if not hidden:
                return


def _token(code: Syntax) -> Syntax:
    return code.identifier if hasattr(code, "identifier") else code.name


def _is_qualified(name: Syntax) -> bool:
    """Say whether a name is not looked up in its scope: as in `a.name`, or a function's header."""
    parent = name.parent
    if name.kind == SyntaxKind.NamedPortConnection:
        return bool(name.openParen)  # only `.name` alone stands for a signal
    if parent.kind == SyntaxKind.ScopedName:
        return parent.right is name
    if parent.kind == SyntaxKind.AssignmentPatternItem:
        return parent.key is name
    while parent is not None and parent.kind not in _SCOPES:
        if parent.kind == SyntaxKind.FunctionPrototype:
            return True
        parent = parent.parent
    return False
