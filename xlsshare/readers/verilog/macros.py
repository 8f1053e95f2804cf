"""Finds the macros by which a command line could change what some modules say.

If each conditional that was met goes the same way, and each macro that was used has the same text,
then the preprocessor gives the same. So only the directives that took effect are looked at.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from pyslang import parsing

from xlsshare.errors import InputError, Place
from xlsshare.readers.verilog.boxes import MODULE_KINDS, declared_names, identifiers
from xlsshare.readers.verilog.elaboration import Elaborated
from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, tokens_of

_LITERAL = re.compile(r"""-?\d[\d_]*|\d*'s?[bodh][\da-fxz_]+|"[^"\\\n]*\"""", re.IGNORECASE)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE_LINE = re.compile(
    r"`(?:ifn?def|elsif)\s+\w+|`(?:else|endif)\b|`(?:define|undef|error|timescale)\b(?:\\\n|.)*"
)
_OPENING = (SyntaxKind.IfDefDirective, SyntaxKind.IfNDefDirective)
_TESTS = (*_OPENING, SyntaxKind.ElsIfDirective)
_CHANGES = (SyntaxKind.DefineDirective, SyntaxKind.UndefDirective)
_CLEARS = SyntaxKind.UndefineAllDirective
Lines = Collection[Place]  # places with no column


@dataclass
class OutsideMacros:
    """The macros that the files leave to the command line, and that matter to some modules."""

    tested: dict[str, bool] = field(default_factory=dict)  # for each, whether it was defined
    expanded: dict[str, str] = field(default_factory=dict)  # for each, its literal


class Directives:
    """The directives that took effect in a design, in order."""

    def __init__(self, design: Elaborated, defines: dict[str, str]) -> None:
        """List the design's directives, each with its module and the conditionals around it.

        `defines` has the macros of the command line.
        """
        self._defines, self._sources = defines, design.sources
        self._found: list[tuple[str | None, Syntax]] = []  # each after the module that holds it
        self._before_code: set[Syntax] = set()  # those that code follows, and no other directive
        unit = design.top.definition.syntax.parent
        for member in unit.members:
            owner = min(declared_names(member)) if member.kind in MODULE_KINDS else None
            for is_inside, row in _directives_in(member):
                own = [each for each in row if design.sources.place(each.directive.location)]
                self._found += [(owner if is_inside else None, each) for each in own]
                self._before_code.update(own[-1:])
        # For each directive, the `ifdef, `else and `endif of every conditional around it.
        self._around: dict[Syntax, list[list[Syntax]]] = {}
        conditionals: list[list[Syntax]] = []
        for _, each in self._found:
            if each.kind in _OPENING:
                conditionals.append([])
            if conditionals and hasattr(each, "disabledTokens"):
                conditionals[-1].append(each)
            self._around[each] = list(conditionals)
            if conditionals and each.kind == SyntaxKind.EndIfDirective:
                conditionals.pop()

    def outside_macros(
        self, module: str, inlined: Collection[str], ignored: Lines
    ) -> OutsideMacros:
        """Find the macros by which a command line could change a module's logic.

        Those are the ones that are tested or expanded, and that the files do not set. The modules
        in `inlined` count too, and the `ignored` lines do not. Raises InputError if no guard at the
        module could tell whether one of the macros was given.
        """

        def is_own(owner: str | None, directive: Syntax) -> bool:
            place = self._sources.place(directive.directive.location)
            is_ignored = place is not None and place._replace(column=0) in ignored
            return owner in inlined or (owner == module and not is_ignored)

        directives = self._with_what_they_need({e for owner, e in self._found if is_own(owner, e)})
        bodies: dict[str, list[str]] = {}  # by macro, each text that the files have given it so far
        found, used, defaults = OutsideMacros(), set[str](), set[str]()
        uncertain = set[str]()  # that are defined only along with another's default
        for number, directive in enumerate(directives):
            if directive.kind in _CHANGES:
                name = directive.name.valueText
                if name in found.tested:
                    raise InputError(f"the macro {name} is tested before it is set")
                bodies.setdefault(name, []).append(_body(directive))
            elif directive.kind == SyntaxKind.MacroUsage:
                used |= _names_in(_usage(directive))
            elif branch := _branch_with_a_default(directive, islice(directives, number + 1, None)):
                settable = identifiers(directive.expr) - bodies.keys()
                defaults |= settable
                if settable:
                    uncertain |= self._defined_along_with(min(settable), branch)
            elif directive.kind in _TESTS and not _guards_only_an_error(
                directive, directives[number + 1 : number + 2]
            ):
                if doubtful := identifiers(directive.expr) & uncertain:
                    raise InputError(f"the macro {min(doubtful)} depends on another's default")
                for name in sorted(identifiers(directive.expr) - bodies.keys()):
                    found.tested[name] = name in self._defines
        while (
            more := {n for m in used for body in bodies.get(m, ()) for n in _names_in(body)} - used
        ):
            used |= more
        for name in sorted(used & (defaults | uncertain | self._defines.keys() - bodies.keys())):
            text, *others = bodies.get(name) or [self._defines[name]]
            if others or not _LITERAL.fullmatch(text.strip()):
                raise InputError(f"the macro {name} can be set from outside, and is no literal")
            found.expanded[name] = text.strip()
        if (found.tested or found.expanded) and any(each.kind == _CLEARS for each in directives):
            raise InputError("an `undefineall hides which macros were given")
        return found

    def _with_what_they_need(self, own: set[Syntax]) -> list[Syntax]:
        """List, in order, some directives and all the others that they depend on.

        Those are the conditionals around them, whatever sets their macros, and the directives that
        affect code outside all modules, such as a package.
        """
        found = own | {e for owner, e in self._found if owner is None and self._affects_code(e)}
        while True:
            found.update(*(row for each in list(found) for row in self._around[each]))
            needed = {name for each in found for name in _macros_of(each)}
            more = {each for _, each in self._found if _may_change(each, needed)} - found
            if not more:
                return [each for _, each in self._found if each in found]
            found |= more

    def _affects_code(self, directive: Syntax) -> bool:
        """Say whether a directive expands to code, or switches code on or off."""
        still_open = self._around[directive]
        if directive.kind == SyntaxKind.EndIfDirective:
            still_open = still_open[:-1]
        is_before_conditional_code = still_open and directive in self._before_code
        if directive.kind == SyntaxKind.MacroUsage or is_before_conditional_code:
            return True
        skipped = _COMMENT.sub("", _skipped_by(directive))
        return bool(_DIRECTIVE_LINE.sub("", skipped).strip())

    def _defined_along_with(self, name: str, branch: list[Syntax]) -> set[str]:
        """Find the other macros that are set in the `ifndef` branch that gives `name` a default.

        A command line that gives `name` skips that branch, and so changes them too. An include
        guard is exempt, since nobody gives its macro. Raises InputError if the branch holds code.
        """
        changes = [each for each in branch if each.kind in _CHANGES]
        own = [_body(each).strip() for each in changes if each.name.valueText == name]
        if own == [""] or (own in (["1"], [name]) and name not in self._mentioned):
            return set()
        if not self._before_code.isdisjoint(branch):
            raise InputError(f"the macro {name} can be set from outside, and then hides code")
        return {each.name.valueText for each in changes} - {name}

    @cached_property
    def _mentioned(self) -> set[str]:
        """The macros that the code or another macro expands."""
        uses = (each for _, each in self._found if each.kind == SyntaxKind.MacroUsage)
        bodies = (each for _, each in self._found if each.kind in _CHANGES)
        return _names_in(" ".join([*map(_usage, uses), *map(_body, bodies)]))


def _directives_in(member: Syntax) -> Iterator[tuple[bool, list[Syntax]]]:
    """Yield, for each token of a definition, the directives just before it.

    They come after a flag that says whether they are inside the definition.
    """
    for number, token in enumerate(tokens_of(member)):
        found = (each for each in token.trivia if each.kind == parsing.TriviaKind.Directive)
        yield number > 0, [each.syntax() for each in found]


def _branch_with_a_default(test: Syntax, rest: Iterator[Syntax]) -> list[Syntax]:
    """List the directives under an `ifndef X` whose only branch defines X, or else none.

    Afterwards X is defined in any case, and only its text may differ. An empty `ifdef X` with
    an `else` is the same.
    """
    if test.kind == SyntaxKind.IfDefDirective and not any(t.rawText for t in test.disabledTokens):
        opening = next(rest, test)
        is_negated = opening.kind == SyntaxKind.ElseDirective
    else:
        opening, is_negated = test, test.kind == SyntaxKind.IfNDefDirective
    if not is_negated:
        return []
    depth, branch = 0, [opening]
    for directive in rest:
        if not depth and directive.kind in (SyntaxKind.ElseDirective, SyntaxKind.ElsIfDirective):
            return []
        if directive.kind in _OPENING:
            depth += 1
        elif directive.kind == SyntaxKind.EndIfDirective:
            depth -= 1
        if depth < 0:
            break
        branch.append(directive)
    defined = (each.name.valueText for each in branch if each.kind == SyntaxKind.DefineDirective)
    return branch if any(identifiers(test.expr) == {name} for name in defined) else []


def _guards_only_an_error(test: Syntax, following: list[Syntax]) -> bool:
    """Say whether a test guards nothing but an `error, which stops the other way from compiling."""
    skipped = [token.rawText for token in test.disabledTokens]
    is_closed = [each.kind for each in following] == [SyntaxKind.EndIfDirective]
    return test.kind != SyntaxKind.ElsIfDirective and is_closed and skipped[:1] == ["`error"]


def _skipped_by(directive: Syntax) -> str:
    return "".join(map(str, getattr(directive, "disabledTokens", ())))


def _macros_of(directive: Syntax) -> set[str]:
    """List the macros that a directive tests or expands."""
    if directive.kind in _TESTS:
        return identifiers(directive.expr)
    if directive.kind in _CHANGES:
        return _names_in(_body(directive))
    return _names_in(_usage(directive)) if directive.kind == SyntaxKind.MacroUsage else set()


def _may_change(directive: Syntax, macros: set[str]) -> bool:
    """Say whether a directive, or the text that it skips, may set one of some macros."""
    if directive.kind in _CHANGES:
        return directive.name.valueText in macros
    skipped = _skipped_by(directive)
    is_opaque = bool(macros) and (directive.kind == _CLEARS or "`include" in skipped)
    return is_opaque or not macros.isdisjoint(re.findall(r"`(?:define|undef)\s+(\w+)", skipped))


def _usage(directive: Syntax) -> str:
    return f"{directive.directive.rawText} {directive.args or ''}"


def _body(directive: Syntax) -> str:
    """Give the text that a directive gives a macro, after its arguments. `undef` gives none."""
    if directive.kind == SyntaxKind.UndefDirective:
        return ""
    return "".join(map(str, [directive.formalArguments or "", *directive.body]))


def _names_in(text: str) -> set[str]:
    return set(re.findall(r"`([A-Za-z_][\w$]*)", text))
