"""What the text of a module names, under any parameters and macros.

It answers two questions. Which signals does code read that is not part of the logic, such as an
assertion? And which members of the module does an edit rest on?
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from string import digits

from pyslang import parsing

from xlsshare.patching.checks import checks_in, conditions_around, routines_called_by
from xlsshare.patching.design_texts import EVERY_NAME, DesignTexts
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.hidden_drivers import may_drive
from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    Location,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    tokens_of,
)

K = SyntaxKind
_OPENING = (K.IfDefDirective, K.IfNDefDirective)
_ROUTINES = (K.FunctionDeclaration, K.TaskDeclaration, K.LetDeclaration)
_PROCESSES = (K.AlwaysBlock, K.AlwaysFFBlock, K.AlwaysCombBlock, K.AlwaysLatchBlock, K.InitialBlock)
_ONLY_DECLARE = (
    K.DataDeclaration,
    K.NetDeclaration,
    K.PortDeclaration,
    K.ParameterDeclarationStatement,
    K.TypedefDeclaration,
    K.GenvarDeclaration,
)


@dataclass(eq=False)
class Member:
    """One item of a module or of its header. All that one `ifdef spans is one member too."""

    items: list[Syntax] = field(default_factory=list)
    directives: list[Syntax] = field(default_factory=list)
    skipped: str = ""  # the text that the preprocessor left out
    names: set[str] = field(default_factory=set)  # all that it mentions
    assigned: set[str] = field(default_factory=set)  # all that it may declare or assign
    declared: set[str] = field(default_factory=set)  # what it declares in this build
    watched: set[str] = field(default_factory=set)  # what checks and skipped text mention

    @property
    def is_process(self) -> bool:
        return [item.kind in _PROCESSES for item in self.items] == [True] and not self.skipped


class Members:
    """The members of the module of one instance."""

    def __init__(self, instance: Symbol, texts: DesignTexts) -> None:
        self._instance, self._module, self._texts = instance, instance.definition.syntax, texts
        self.body = list(_grouped(self._module))
        self._by_item = {item: member for member in self.body for item in member.items}
        self.skipped_names: set[str] = set()
        self.watching: set[Syntax] = set()  # the checks, and the code that decides if they run
        for member in self.body:
            self._find_names(member)
        routines = [m for m in self.body if any(item.kind in _ROUTINES for item in m.items)]
        for member in self.body:  # a call mentions all that its function does
            member.names, member.watched = (
                _through(routines, names) for names in (member.names, member.watched)
            )
            if member not in routines:  # a `generate` block may assign all that its tasks name
                member.assigned = _through(routines, member.assigned)
        self._routines = routines
        self.watched_in_routines = {name for each in routines for name in each.watched}

    def around(self, syntax: Syntax) -> Member | None:
        """Find the member that holds some syntax. None for the header."""
        return self._by_item.get(self._item_around(syntax))

    def _item_around(self, syntax: Syntax) -> Syntax | None:
        while syntax is not None and syntax not in self._by_item:
            syntax = syntax.parent
        return syntax

    @cached_property
    def watched(self) -> set[str]:
        """The names that must keep their values in every cycle."""
        name, texts = self._instance.definition.name, self._texts
        outside = texts.named_from_outside(name, self._declared) | texts.named_from_below(name)
        routines = [  # also those in `generate` blocks
            Member(names=identifiers(each), assigned=identifiers(each.prototype.name))
            for each in find_all(self._module, K.FunctionDeclaration, K.TaskDeclaration)
        ]
        found = outside.union(*(member.watched for member in self.body))
        return _through([*self._routines, *routines], found)

    def _find_names(self, member: Member) -> None:
        hidden = self._texts.names_in(member.skipped, self._declared)
        self.skipped_names |= hidden
        member.watched = set(hidden)
        for use in filter(self._is_an_open_macro, member.directives):
            text = f"{use.directive.rawText} {use.args or ''}"
            member.watched |= self._texts.names_in(text, self._declared)
        for item in member.items:
            member.names |= identifiers(item)
            member.assigned |= self._assigned_by(item)
            member.declared |= _declared_in(item)
            for code in self._watching_in(item):
                self.watching.add(code)
                member.watched |= identifiers(code)
            if find_all(item, K.WildcardPortConnection):  # it may connect any signal
                member.names |= self._declared
                member.assigned |= self._declared
        member.names |= self._declared if EVERY_NAME in member.watched else set()
        member.names |= member.watched
        is_opaque = "`" in member.skipped
        member.assigned |= {name for name in hidden if is_opaque or may_drive(member.skipped, name)}

    def _is_an_open_macro(self, directive: Syntax) -> bool:
        """Say whether a directive uses a macro that another build may give another text."""
        if directive.kind != K.MacroUsage:
            return False
        return self._texts.has_several_bodies(directive.directive.rawText)

    def _watching_in(self, item: Syntax) -> list[Syntax]:
        """List the checks of an item, its calls of others, and all that decides if they run."""
        checks = [*checks_in(item), *self._calls_of_checks.get(item, ())]
        marks = [*(each.getFirstToken().location for each in checks), *self._hidden_places(item)]
        return [*checks, *conditions_around(item, marks)] if marks else []

    def _hidden_places(self, code: Syntax) -> Iterator[Location]:
        """Yield the tokens on both sides of all that another build may add to some code."""
        for last, token in pairwise(tokens_of(code)):
            for part in _skipped_and_directives(token):
                skipped = _skipped_by(part)
                if skipped or (not isinstance(part, str) and self._is_an_open_macro(part)):
                    yield token.location
                if re.search(r"\belse\b", skipped):
                    yield last.location

    @cached_property
    def _calls_of_checks(self) -> dict[Syntax, list[Syntax]]:
        """For each item, its calls of functions and tasks that may run a check."""

        @cache
        def may_check(routine: Symbol) -> bool:
            codes = filter(None, (each.syntax for each in (routine, *routines_called_by(routine))))
            return any(checks_in(code) or list(self._hidden_places(code)) for code in codes)

        found: dict[Syntax, list[Syntax]] = {}
        for call in find_all(self._instance.body, ExpressionKind.Call):
            if not call.isSystemCall and (item := self._item_around(call.syntax)):
                found.setdefault(item, []).extend([call.syntax] * may_check(call.subroutine))
        return found

    def may_change_with_macros(self, code: Syntax) -> bool:
        """Say whether another build may give the member around some code another text."""
        if member := self.around(code):
            directives = member.directives
        else:
            directives = self._directives_of_header
        return any(hasattr(e, "disabledTokens") or self._is_an_open_macro(e) for e in directives)

    def is_conditional(self, code: Syntax) -> bool:
        """Say whether some code stands in a branch of an `ifdef of the module."""
        return code.getFirstToken().location in self._conditional_places

    @cached_property
    def _conditional_places(self) -> set[Location]:
        depth, found = 0, set[Location]()
        for token in tokens_of(self._module)[1:]:
            depth = max(0, depth + sum(map(_nesting, _directives_before(token))))
            found.update([token.location] * bool(depth))
        return found

    def may_lack(self, parameter: Syntax) -> bool:
        """Say whether another build may have no such parameter. An `ifdef among ports spares it."""
        ports = self._module.header.ports
        if self.around(parameter) or not ports:
            return self.may_change_with_macros(parameter)
        among_ports = [each for token in tokens_of(ports)[1:] for each in _directives_before(token)]
        depth = 0
        for each in among_ports:
            if not depth and each.kind not in _OPENING:  # such as the `else of an earlier `ifdef
                return self.may_change_with_macros(parameter)
            depth += _nesting(each)
        is_elsewhere = len(among_ports) < len(self._directives_of_header)
        return is_elsewhere and self.may_change_with_macros(parameter)

    @cached_property
    def _directives_of_header(self) -> list[Syntax]:
        tokens = tokens_of(self._module.header)[1:]
        return [each for token in tokens for each in _directives_before(token)]

    def _assigned_by(self, item: Syntax) -> set[str]:
        """List what an item may declare or assign. For a `generate` or an instance, that is all."""
        declared = _declared_in(item)
        if find_all(item, K.EnumType):  # `S[2]` declares S0 and S1
            declared |= {each for each in self._mentioned if each.rstrip(digits) in declared}
        if item.kind in _ROUTINES:
            return identifiers(item.prototype.name) if item.kind != K.LetDeclaration else set()
        if item.kind in _ONLY_DECLARE:
            return declared | (
                {item.name.valueText} if item.kind == K.TypedefDeclaration else set()
            )
        if item.kind in (*_PROCESSES, K.ContinuousAssign):
            return {each.name for code in self._code.get(item, ()) for each in changed_by(code)}
        return (
            set()
            if checks_in(item)[:1] == [getattr(item, "statement", item)]
            else identifiers(item)
        )

    @cached_property
    def _mentioned(self) -> set[str]:
        return identifiers(self._module)

    @cached_property
    def _declared(self) -> set[str]:
        return _declared_in(self._module)

    @cached_property
    def _code(self) -> dict[Syntax, list[Symbol]]:
        """The processes and the continuous assignments of the module, by item."""
        found: dict[Syntax, list[Symbol]] = {}
        for symbol in self._instance.body:
            if symbol.kind == SymbolKind.ProceduralBlock:
                found.setdefault(symbol.syntax, []).append(symbol)
            elif symbol.kind == SymbolKind.ContinuousAssign:
                found.setdefault(symbol.syntax.parent, []).append(symbol)
        return found

    def relied_on(
        self, edited: Iterable[Member], exact: set[str], stored: set[str], inputs: set[str]
    ) -> list[Member]:
        """Find the members whose text the proof of an edit rests on.

        They are those that can see a changed value, and those that feed any of them. A change does
        not pass the `exact` names. The proof holds for any value of the `inputs`, and of the
        registers and memories in `stored`.
        """
        everything, found = [*self._header(), *self.body], dict.fromkeys(edited)
        pending = list(found)
        while pending:
            changed = pending.pop().assigned - exact - stored - inputs
            readers = (m for m in self.body if m not in found and m.names & changed)
            for member in (m for m in readers if not _only_declares(m, changed)):
                found[member] = None
                pending.append(member)
        pending = list(found)
        while pending:
            names = pending.pop().names
            for member in (each for each in everything if each not in found):
                given = member.assigned & names
                if not _only_declares(member, given):
                    given -= (inputs - member.declared) | (stored if member.is_process else set())
                if given:
                    found[member] = None
                    pending.append(member)
        return list(found)

    def _header(self) -> Iterator[Member]:
        """Make a member of each parameter and port. One without a type has that of the last."""
        header, directives = self._module.header, self._directives_of_header
        names = set[str]()
        for part in filter(None, (header.parameters, header.ports)):
            for declarator in find_all(part, K.Declarator, K.TypeAssignment):
                item = declarator.parent
                is_bare = item.getFirstToken().location == declarator.getFirstToken().location
                names = identifiers(item) | (names if is_bare else set())
                yield Member([item], directives, "", names, {declarator.name.valueText})


def _declared_in(code: Syntax) -> set[str]:
    return {each.name.valueText for each in find_all(code, K.Declarator)}


def _only_declares(member: Member, names: set[str]) -> bool:
    """Say whether a member is a declaration of some of these names, and reads none of them."""
    kinds = (*_ONLY_DECLARE, K.ImplicitAnsiPort, K.ParameterDeclaration, K.TypeParameterDeclaration)
    if not member.items or any(item.kind not in kinds for item in member.items):
        return False
    values = (each for item in member.items for each in find_all(item, K.EqualsValueClause))
    is_read = any(identifiers(each) & names for each in values)
    return not is_read and names & member.names <= member.assigned


def _through(routines: list[Member], names: set[str]) -> set[str]:
    while more := {n for each in routines if each.assigned & names for n in each.names} - names:
        names = names | more
    return names


def _grouped(module: Syntax) -> Iterator[Member]:
    """Split a module's body into one `Member` for each item, or for all that one `ifdef spans.

    Text that `translate_off` hides between items is a `Member` too. Such a `part` is a `str`, and
    any other is a directive. slang attaches both to the next token, so `endmodule` is read last.
    """
    member, depth = Member(), 0
    for item in (*module.members, None):
        first, *others = tokens_of(item) if item else [module.endmodule]
        for part in _skipped_and_directives(first):
            _add(member, part)
            if not isinstance(part, str):
                depth += _nesting(part)
            if depth <= 0 and (isinstance(part, str) or part.kind == K.EndIfDirective):
                yield member
                member, depth = Member(), 0
        for part in (part for token in others for part in _skipped_and_directives(token)):
            _add(member, part)
            if not isinstance(part, str):
                depth += _nesting(part)
        member.items += [item] if item else []
        if depth <= 0 or item is None:
            yield member
            member, depth = Member(), 0


def _nesting(directive: Syntax) -> int:
    """Give 1 for a directive that opens a conditional, -1 for one that closes it, and else 0."""
    return int(directive.kind in _OPENING) - int(directive.kind == K.EndIfDirective)


def _add(member: Member, part: str | Syntax) -> None:
    if not isinstance(part, str):
        member.directives.append(part)
    if skipped := _skipped_by(part):
        member.skipped += f";\n{skipped}"


def _skipped_by(part: str | Syntax) -> str:
    if isinstance(part, str):
        return part
    return "".join(map(str, getattr(part, "disabledTokens", ()))).strip()


def _directives_before(token: Syntax) -> list[Syntax]:
    return [each for each in _skipped_and_directives(token) if not isinstance(each, str)]


def _skipped_and_directives(token: Syntax) -> Iterator[str | Syntax]:
    """Yield the directives before a token, and the text that `translate_off` hides there."""
    for trivia in token.trivia:
        if trivia.kind == parsing.TriviaKind.DisabledText:
            yield trivia.getRawText()
        elif trivia.kind == parsing.TriviaKind.Directive:
            yield from _skipped_and_directives(trivia.syntax().directive)
            yield trivia.syntax()
