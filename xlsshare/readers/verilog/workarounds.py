"""Makes the text that gets slang past code which it would refuse or misread."""

import re
from collections.abc import Iterator
from typing import Any

import pyslang
from pyslang import parsing

from xlsshare.readers.verilog.slang import Location, Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources

_START, _END = "/* for slang alone { */", "/* } */"
_MARKED = re.compile(f"{re.escape(_START)}.*?{re.escape(_END)}")
_CONTINUOUS = (SyntaxKind.ContinuousAssign, SyntaxKind.NetDeclaration)


def insertions_for(
    sources: Sources, tree: Syntax, diagnostics: list[Any]
) -> Iterator[tuple[Location, str]]:
    """Yield the text that mends some of slang's diagnostics, and the token that it goes before."""
    mended = *_skipped_initializers(diagnostics, tree), *_with_clauses(sources, diagnostics, tree)
    for location, text in mended:
        yield location, f"{_START}{text}{_END}"


def as_written(text: str) -> str:
    """Take out of some parsed text what only slang was meant to see."""
    return _MARKED.sub("", text)


def _skipped_initializers(diagnostics: list[Any], tree: Syntax) -> Iterator[tuple[Location, str]]:
    """Make variables automatic if slang skipped their initializers in a constant function.

    They are static only by default. Made automatic, they start each call at their initial values,
    which is what they do wherever else the function is called.
    """
    skipped = {d.location for d in diagnostics if d.code == pyslang.Diags.ConstEvalStaticSkipped}
    if not skipped:
        return
    for declaration in find_all(tree.root, SyntaxKind.DataDeclaration):
        clauses = find_all(declaration, SyntaxKind.EqualsValueClause)
        starts = (each.sourceRange.start for clause in clauses for each in _nested(clause.expr))
        is_static = any(modifier.valueText == "static" for modifier in declaration.modifiers)
        if not is_static and not skipped.isdisjoint(starts):
            yield declaration.type.getFirstToken().location, "automatic"


def _nested(expression: Syntax) -> Iterator[Syntax]:
    """Yield an expression, and what stands inside each pair of parentheses around it."""
    yield expression
    while expression.kind == SyntaxKind.ParenthesizedExpression:
        yield (expression := expression.expression)


def _with_clauses(
    sources: Sources, diagnostics: list[Any], tree: Syntax
) -> Iterator[tuple[Location, str]]:
    """Yield text that wraps the right side of an `assign` in a function, if it uses `with`.

    slang lets only procedural code name the `item` of `array.sum() with (item * 2)`.
    """
    if not any(each.code == pyslang.Diags.AutoFromNonProcedural for each in diagnostics):
        return
    for member in find_all(tree.root, *_CONTINUOUS):
        if member.kind == SyntaxKind.ContinuousAssign:
            left, right = list(member.assignments)[-1].left, list(member.assignments)[-1].right
            tokens = find_all(left, *parsing.TokenKind.__members__.values())
        else:
            last = list(member.declarators)[-1]
            tokens, right = [last.name], last.initializer and last.initializer.expr
        if not right or not find_all(right, SyntaxKind.ArrayOrRandomizeMethodExpression):
            continue
        start, end = (
            sources.manager.getFullyExpandedLoc(right.sourceRange.start),
            member.semi.location,
        )
        is_in_sight = sources.manager.isFileLoc(end) and sources.holds(member.sourceRange, start)
        if is_in_sight and hasattr(member.parent, "members"):  # and not a bare arm of `generate`
            name, target = f"with_at_{start.offset}", " ".join(token.rawText for token in tokens)
            yield start, f"{name}(); function type({target} ) {name}(); return"
            yield end, "; endfunction"
