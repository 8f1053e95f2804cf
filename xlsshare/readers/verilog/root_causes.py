"""Picks, from slang's errors, those that do not merely follow from an earlier one."""

from collections.abc import Iterable, Iterator
from typing import Any

from pyslang import Diags, DiagSubsystem

# Each of these names something that is missing. Its first use says so.
_MISSING_NAME = {
    Diags.UnknownModule: "module",
    Diags.UnknownInterface: "module",
    Diags.UnknownPackage: "package",
    Diags.UnknownClassOrPackage: "package",
    Diags.UnknownDirective: "macro",
    Diags.UndeclaredIdentifier: "identifier",
    Diags.TypoIdentifier: "identifier",
}
_SYNTAX = (DiagSubsystem.Lexer, DiagSubsystem.Parser)


def root_causes(manager: Any, errors: Iterable[Any]) -> Iterator[Any]:
    """Yield the errors that would still be there if all earlier ones were fixed.

    A missing name is reported once, and a missing header hides all that follows. After a syntax
    error that may have lost the parser, further ones count only from the next module on.
    """
    seen: set[object] = set()
    lacks_header = False
    derailed = None  # where the parser may have lost track of the blocks that it is in
    for error in errors:
        at = manager.getFullyExpandedLoc(error.location)
        line = at.buffer.id, manager.getLineNumber(at)
        if error.code == Diags.CouldNotOpenIncludeFile:
            lacks_header = True
        elif lacks_header:  # it may have defined any macro, and declared any name
            continue
        elif kind := _MISSING_NAME.get(error.code):
            name = kind, str(error.args[0]), at.buffer.id if kind == "identifier" else None
            is_known = name in seen
            seen |= {name, line}
            if is_known:
                continue
        elif _is_syntax(error):
            if line in seen or (derailed and not _is_in_later_module(manager, derailed, at)):
                continue
            seen.add(line)
            derailed = None if _is_local(error) else at
        yield error


def _is_syntax(error: Any) -> bool:
    return error.code.getSubsystem() in _SYNTAX or "Expected" in str(error.code)


def _is_local(error: Any) -> bool:
    """Say whether the parser only had to supply one token or one operand, and went on."""
    if error.code == Diags.ExpectedToken:
        return str(error.args[0]) in (";", ")", "]", "}")
    return bool(error.code == Diags.ExpectedExpression)


def _is_in_later_module(manager: Any, earlier: Any, later: Any) -> bool:
    if earlier.buffer.id != later.buffer.id:
        return True
    text = manager.getSourceText(later.buffer).encode()
    return b"endmodule" in text[earlier.offset : later.offset]
