"""Finds where in a scope new lines can go: before their first use, and after all that they read."""

from collections.abc import Iterable
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.patching.scopes import Scope, is_named
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, find_all

_GENERATE = (SyntaxKind.IfGenerate, SyntaxKind.LoopGenerate, SyntaxKind.CaseGenerate)


class Gap(NamedTuple):
    """The place before an item of a scope, or before the scope's end."""

    offset: int  # in the file
    position: int  # among the module's tokens


class Gaps:
    """The places in one scope at which a declaration can be added."""

    def __init__(self, module: SourceModule, scope: Scope) -> None:
        self._module, self._text = module, module.text
        self._is_top = scope.parent is None
        self._syntax = module.text.module if self._is_top else scope.symbol.syntax
        self._end = self._syntax.endmodule if self._is_top else self._syntax.end
        self._items = list(self._syntax.members)

    def before(self, code: Syntax) -> Gap:
        """Give the gap before the item that holds some code."""
        while code.parent is not self._syntax:
            code = code.parent
        return self._gap(code)

    def after(self, positions: Iterable[int]) -> Gap:
        """Give the first gap that follows some tokens."""
        last = max(positions, default=0)
        gaps = (
            self._gap(item) for item in self._items if self._position(item.getFirstToken()) > last
        )
        return next((gap for gap in gaps if gap.position > last), None) or self._gap(None)

    def unnamed_blocks(self) -> list[int]:
        """Find the `generate` blocks whose names count the constructs before them."""
        found = []
        for construct in (each for item in self._items for each in find_all(item, *_GENERATE)):
            arms = [getattr(construct, "block", None)]
            arms += (each.clause for each in getattr(construct, "items", ()))
            arms.append(getattr(getattr(construct, "elseClause", None), "clause", None))
            unnamed = (
                each for each in arms if each and each.kind not in _GENERATE and not is_named(each)
            )
            if any(find_all(e, SyntaxKind.Declarator, SyntaxKind.InstanceName) for e in unnamed):
                found.append(self._position(construct.getFirstToken()))
        return found

    def _position(self, token: Syntax) -> int:
        return self._text.number_of(token.location) or 0

    def _gap(self, item: Syntax | None) -> Gap:
        """Give the gap before an item, and before any `ifdef around it."""
        member = self._module.members.around(item) if item and self._is_top else None
        token = (member.items[0] if member else item).getFirstToken() if item else self._end
        tests = (
            e.directive
            for e in (member.directives if member else ())
            if hasattr(e, "disabledTokens")
        )
        places = [at for at in map(self._text.written_at, (token, *tests)) if at]
        if self._text.written_at(token) is None:
            raise InputError("the new logic would have to go into an included file")
        return Gap(min(places).start, self._position(token))
