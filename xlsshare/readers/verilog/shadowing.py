"""Refuses a name that is used before a declaration which hides an outer one.

By the standard, such a use means the outer declaration. Icarus and Yosys take the inner one, and so
does slang when it lets a name be used before it is declared.
"""

from collections import defaultdict
from collections.abc import Iterator

from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, find_all

_DECLARATIONS = (SyntaxKind.Declarator, SyntaxKind.TypedefDeclaration, SyntaxKind.TypeAssignment)
_USES = (SyntaxKind.IdentifierName, SyntaxKind.IdentifierSelectName)
_SCOPES = (
    SyntaxKind.CompilationUnit,
    SyntaxKind.PackageDeclaration,
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.ProgramDeclaration,
    SyntaxKind.ClassDeclaration,
    SyntaxKind.GenerateBlock,
    SyntaxKind.SequentialBlockStatement,
    SyntaxKind.ForLoopStatement,
    SyntaxKind.FunctionDeclaration,
    SyntaxKind.TaskDeclaration,
    SyntaxKind.StructType,
    SyntaxKind.UnionType,
)
_RECORDS = (SyntaxKind.StructType, SyntaxKind.UnionType)


def ambiguous_names(unit: Syntax) -> Iterator[Syntax]:
    """Yield each name that is used in a scope before that scope declares it anew."""
    declared: defaultdict[Syntax, set[str]] = defaultdict(set)
    for declaration in find_all(unit, *_DECLARATIONS):
        declared[next(_scopes_around(declaration))].add(declaration.name.valueText)
    imported = _imported(unit, declared)
    for scope, names in list(declared.items()):
        hidden: set[str] = set()
        for outer in _scopes_around(scope) if scope.kind not in _RECORDS else ():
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
        imported[next(_scopes_around(item))] |= declared[package] if name == "*" else {name}
    return imported


def _early_uses(
    scope: Syntax, hidden: set[str], declared: defaultdict[Syntax, set[str]]
) -> Iterator[Syntax]:
    """Yield the uses of the names in `hidden` that come before the scope's own declarations."""
    for code in find_all(scope, *_DECLARATIONS, *_USES):
        is_use = code.kind in _USES
        name = (code.identifier if is_use else code.name).valueText
        if name not in hidden or (is_use and _is_qualified(code)):
            continue
        around = _scopes_around(code)
        nearest = next(s for s in around if name in declared[s] and not (is_use and _is_record(s)))
        if nearest is scope and is_use:
            yield code
        elif nearest is scope:
            hidden.remove(name)
            if not hidden:
                return


def _is_record(scope: Syntax) -> bool:
    return scope.kind in _RECORDS


def _is_qualified(name: Syntax) -> bool:
    """Say whether a name is no variable of the scope: as in `a.name`, or a function's own name."""
    parent = name.parent
    if parent.kind == SyntaxKind.ScopedName:
        return parent.right is name
    if parent.kind == SyntaxKind.AssignmentPatternItem:
        return parent.key is name
    return bool(parent.kind == SyntaxKind.FunctionPrototype)
