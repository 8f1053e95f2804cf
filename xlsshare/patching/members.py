"""What the text of a module names, under any parameters and macros.

It answers two questions. Which signals does code read that is not part of the logic, such as an
assertion? And which members of the module does an edit rest on?
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pyslang import parsing

from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.hidden_drivers import may_drive
from xlsshare.readers.verilog.slang import (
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
# Code that only a simulator or a formal tool runs.
CHECKS = (
    *(kind for name, kind in K.__members__.items() if re.match(r"Immediate.*Statement", name)),
    *(kind for name, kind in K.__members__.items() if re.match(r".*PropertyStatement", name)),
    K.CoverSequenceStatement,
    K.PropertyDeclaration,
    K.SequenceDeclaration,
    K.CovergroupDeclaration,
    K.CheckerInstanceStatement,
    K.ClockingDeclaration,
    K.DefaultDisableDeclaration,
    K.FinalBlock,
)
_WORD = re.compile(r"[A-Za-z_][\w$]*|(?<=\\)\S+")
_DEFINE = re.compile(r"`define[ \t]+(\w+)((?:\\\n|[^\n])*)")
EVERY_NAME = "*"  # among some names, it stands for all


class DesignTexts:
    """The text of all the files of a design, with what the preprocessor skipped."""

    def __init__(self, texts: Collection[str], headers: Collection[str]) -> None:
        self._texts, self._headers = texts, headers
        self._bodies: dict[str, list[str]] = {}
        for name, body in (found for text in texts for found in _DEFINE.findall(text)):
            self._bodies.setdefault(name, []).append(body)

    def names_in(self, text: str) -> set[str]:
        """List the words of some text, and those that its macros and headers may bring."""
        found = set(
            _WORD.findall("\n".join([text, *(self._headers if "`include" in text else ())]))
        )
        pending = list(found & self._bodies.keys())
        while pending:
            more = set(_WORD.findall(" ".join(self._bodies[pending.pop()]))) - found
            found |= more
            pending += more & self._bodies.keys()
        return found

    def has_several_bodies(self, macro: str) -> bool:
        """Say whether a macro, or one that it uses, is defined in more than one way."""
        return any(len(set(self._bodies.get(name, ()))) > 1 for name in self.names_in(macro))

    def named_from_outside(self, module: str) -> set[str]:
        """List what a hierarchical name or a `bind` anywhere may name in a module."""
        name, found = re.escape(module), set[str]()
        instance = rf"(?<![\w$]){name}\s+(?:#\s*\([^;]*?\)\s*)?(\w+)\s*[(\[]"
        instances = {
            e for text in self._texts if module in text for e in re.findall(instance, text)
        }
        either = "|".join([name, *instances])
        for text in (text for text in self._texts if any(e in text for e in (module, *instances))):
            for path in re.findall(
                rf"\b(?:{either})(?:\[[^\]]*\])*((?:\.\w+(?:\[[^\]]*\])*)+)", text
            ):
                found.update(_WORD.findall(path))
            for bind in re.findall(rf"\bbind\s[\w.\[\]\s]*?\b(?:{either})\b[^;]*;", text):
                found |= self.names_in(bind) | ({EVERY_NAME} if ".*" in bind else set())
        return found


@dataclass(eq=False)
class Member:
    """One item of a module or of its header. All that one `ifdef spans is one member too."""

    items: list[Syntax] = field(default_factory=list)
    directives: list[Syntax] = field(default_factory=list)
    skipped: str = ""  # the text that the preprocessor left out
    names: set[str] = field(default_factory=set)  # all that it mentions
    assigned: set[str] = field(default_factory=set)  # all that it may declare or assign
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
        for member in self.body:
            self._find_names(member)
        routines = [m for m in self.body if any(item.kind in _ROUTINES for item in m.items)]
        for member in self.body:  # a call mentions all that its function does
            member.names, member.watched = (
                _through(routines, names) for names in (member.names, member.watched)
            )
        self.watched_in_routines = {name for each in routines for name in each.watched}

    def around(self, syntax: Syntax) -> Member | None:
        """Find the member that holds some syntax. None for the header."""
        while syntax is not None and syntax not in self._by_item:
            syntax = syntax.parent
        return self._by_item.get(syntax)

    @cached_property
    def watched(self) -> set[str]:
        """The names that must keep their values in every cycle."""
        outside = self._texts.named_from_outside(self._instance.definition.name)
        return outside.union(*(member.watched for member in self.body))

    def _find_names(self, member: Member) -> None:
        texts = self._texts
        member.watched = texts.names_in(member.skipped)
        for use in (each for each in member.directives if each.kind == K.MacroUsage):
            if texts.has_several_bodies(use.directive.rawText):
                member.watched |= texts.names_in(f"{use.directive.rawText} {use.args or ''}")
        for item in member.items:
            member.names |= identifiers(item)
            member.watched.update(*map(identifiers, checks_in(item)))
            member.assigned |= self._assigned_by(item)
            if find_all(item, K.WildcardPortConnection):  # it may connect any signal
                member.names |= self._declared
                member.assigned |= self._declared
        member.names |= member.watched
        hidden = texts.names_in(member.skipped)
        is_opaque = "`" in member.skipped
        member.assigned |= {name for name in hidden if is_opaque or may_drive(member.skipped, name)}

    def _assigned_by(self, item: Syntax) -> set[str]:
        """List what an item may declare or assign. For a `generate` or an instance, that is all."""
        declared = {each.name.valueText for each in find_all(item, K.Declarator)}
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
    def _declared(self) -> set[str]:
        return {each.name.valueText for each in find_all(self._module, K.Declarator)}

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
                    given -= inputs | (stored if member.is_process else set())
                if given:
                    found[member] = None
                    pending.append(member)
        return list(found)

    def _header(self) -> Iterator[Member]:
        """Make a member of each parameter and port. One without a type has that of the last."""
        header = self._module.header
        directives = [d for token in tokens_of(header)[1:] for d in _directives_before(token)]
        names = set[str]()
        for part in filter(None, (header.parameters, header.ports)):
            for declarator in find_all(part, K.Declarator, K.TypeAssignment):
                item = declarator.parent
                is_bare = item.getFirstToken().location == declarator.getFirstToken().location
                names = identifiers(item) | (names if is_bare else set())
                yield Member([item], directives, "", names, {declarator.name.valueText})


def checks_in(code: Syntax) -> list[Syntax]:
    """List the assertions, the messages and the other code that only a simulator runs."""
    found = find_all(code, *CHECKS, K.ExpressionStatement, K.InitialBlock)
    return [each for each in found if each.kind in CHECKS or _is_for_simulation(each)]


def _is_for_simulation(code: Syntax) -> bool:
    if code.kind == K.InitialBlock:
        return bool(find_all(code, K.TimingControlStatement, K.WaitStatement))
    word = code.expr.getFirstToken().valueText
    return bool(word.startswith("$") and not word.startswith(("$readmem", "$cast")))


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
    """Split the body of a module into members."""
    member, depth = Member(), 0
    for item in (*module.members, None):
        first, *others = tokens_of(item) if item else [module.endmodule]
        for part in _skipped_and_directives(first):
            _add(member, part)
            if not isinstance(part, str):
                depth += (part.kind in _OPENING) - (part.kind == K.EndIfDirective)
            if depth <= 0 and (isinstance(part, str) or part.kind == K.EndIfDirective):
                yield member
                member, depth = Member(), 0
        for part in (part for token in others for part in _skipped_and_directives(token)):
            _add(member, part)
            if not isinstance(part, str):
                depth += (part.kind in _OPENING) - (part.kind == K.EndIfDirective)
        member.items += [item] if item else []
        if depth <= 0 or item is None:
            yield member
            member, depth = Member(), 0


def _add(member: Member, part: str | Syntax) -> None:
    if isinstance(part, str):
        member.skipped += f";\n{part}"
    else:
        member.directives.append(part)
        if hidden := "".join(map(str, getattr(part, "disabledTokens", ()))).strip():
            member.skipped += f";\n{hidden}"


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
