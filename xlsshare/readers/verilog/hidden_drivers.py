"""Finds code that is not read, but that may drive a signal which seems to have no driver.

Such a signal has a value in a simulator, so it is refused, and not read as x. The code is text
that synthesis skips, or a module outside the design, such as a test bench. Neither is elaborated,
so both are searched as text. It may also be a kept instance that drives one of its inputs.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from pyslang import parsing
from pyslang.ast import ArgumentDirection

from xlsshare.errors import InputError
from xlsshare.readers.verilog.draft import Draft, Signal
from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.slang import (
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    tokens_of,
)

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_SELECTS = r"(?:\s*\[(?:[^\[\]]|\[[^\]]*\])*\]|\s*\.\s*\w+)*"
# The forms in which code may assign NAME, and all those in which it may drive it.
_ASSIGNMENTS = (
    rf"NAME{_SELECTS}(?:[^;={{}}]*\}})?\s*(?:[-+|&^]?=(?!=)|\+\+|--)",
    rf"(?:[;:)]|\bbegin|\belse|^)\s*(?:\{{[^;=]*)?NAME{_SELECTS}(?:[^;={{}}]*\}})?\s*<=",
)
_FORMS = (
    *_ASSIGNMENTS,
    r"\.\s*\w+\s*\((?:\s*\{[^;()]*)?\s*NAME",  # a port, by name
    r"(?:\$readmem[bh]|\$f?s?scanf|\$fread|\$value\$plusargs|\bpullup|\bpulldown)[^;]*NAME",
    # A port by position, a terminal of a gate, or an argument of a task.
    r"(?:;|\bbegin|\bend\w*|^)\s*(?!if\b|else\b|for\b|while\b|case|as|cover|always|initial)"
    r"\w+\s*(?:#\s*\([^;]*?\)\s*)?(?:\w+\s*)?\((?:[^;()]*[,{.])?\s*(?:NAME|\*\s*\))",
)
_OPENING = (SyntaxKind.IfDefDirective, SyntaxKind.IfNDefDirective)
_CONDITIONALS = (*_OPENING, SyntaxKind.ElsIfDirective, SyntaxKind.ElseDirective)


class HiddenDrivers:
    """The text of a design's files that a simulator reads, and xlsshare does not."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._skipped: dict[str, str] = {}  # by module
        self._refusals: dict[Signal, InputError | None] = {}

    def refusal(self, signal: Signal) -> InputError | None:
        """Make the error for a signal that such text may drive."""
        if signal not in self._refusals:
            culprit = self._culprit(signal.symbol) if signal.symbol else None
            cause = f"{signal.name} is driven only by {culprit}"
            self._refusals[signal] = InputError(cause, signal.place) if culprit else None
        return self._refusals[signal]

    def _culprit(self, symbol: Symbol) -> str | None:
        """Describe the unread code that may drive a symbol. Give None if there is none.

        It may be a box, through an input; skipped text in the symbol's own module; or a
        hierarchical name in skipped text or in a module outside the design.
        """
        module, name = symbol.declaringDefinition, re.escape(symbol.name)
        skipped = "code that synthesis skips (translate_off, or a test of SYNTHESIS)"
        for instance, inside in self._box_inputs.get(symbol, ()):
            if inside in changed_by(instance.body):
                return f"{instance.name}, which is kept whole, through its input {inside.name}"
        if module is not None:
            own = self._skipped_in(module.syntax)
            if _may_drive(own, rf"(?<![\w$]){name}\b") or "`include" in own:
                return skipped
        scopes = re.findall(r"(\w+)(?:\[\d+\])*\.", symbol.hierarchicalPath)
        if len(scopes) == 1:  # a test bench calls the top by the name of an instance
            scopes += self._names_of_the_top
        last_steps = re.compile(
            rf"\b(?:{'|'.join(scopes[-1:] + scopes[1:])})(?:\[\w+\])*\.{name}\b"
        )
        if not scopes or not any(map(last_steps.search, self._texts)):
            return None
        path = rf"[\w.\[\]]*{last_steps.pattern}"
        for other in self._modules:
            if other.header.name.valueText in self._read_modules:
                if _may_drive(self._skipped_in(other), path):
                    return skipped
            elif _may_drive(_COMMENT_OR_STRING.sub(" ", str(other)), path):
                return f"the module {other.header.name.valueText}, which is outside the design"
        return None

    @cached_property
    def _box_inputs(self) -> dict[Symbol, list[tuple[Symbol, Symbol]]]:
        """Map each net to the boxes that have it as an input, each with its own net inside."""
        found: dict[Symbol, list[tuple[Symbol, Symbol]]] = {}
        for instance in self._draft.kept_instances:
            for connection in instance.portConnections:
                port, outside = connection.port, connection.expression
                is_input = port.kind == SymbolKind.Port and port.direction == ArgumentDirection.In
                if not (is_input and outside):
                    continue
                for name in names_assigned(outside):
                    found.setdefault(name.symbol, []).append((instance, port.internalSymbol))
        return found

    @cached_property
    def _texts(self) -> list[str]:
        return self._draft.design.sources.texts()

    @cached_property
    def _modules(self) -> list[Syntax]:
        unit = self._draft.design.top.definition.syntax.parent
        kinds = SyntaxKind.ModuleDeclaration, SyntaxKind.ProgramDeclaration
        return [member for member in unit.members if member.kind in kinds]

    @cached_property
    def _read_modules(self) -> set[str]:
        instances = find_all(self._draft.design.top, SymbolKind.Instance)
        return {each.definition.name for each in instances}

    @cached_property
    def _names_of_the_top(self) -> list[str]:
        """List, as patterns, the names of the top's instances elsewhere, as in a test bench."""
        top = self._draft.design.top.definition
        return [
            re.escape(name.name.valueText)
            for each in find_all(top.syntax.parent, SyntaxKind.HierarchyInstantiation)
            if each.type.valueText == top.name
            for name in find_all(each, SyntaxKind.InstanceName)
        ]

    def _skipped_in(self, module: Syntax) -> str:
        name = module.header.name.valueText
        if name not in self._skipped:
            self._skipped[name] = _COMMENT_OR_STRING.sub(" ", ";\n".join(_skipped_texts(module)))
        return self._skipped[name]


def may_drive(text: str, name: str) -> bool:
    """Say whether some text that was not elaborated may drive a signal."""
    return _may_drive(_COMMENT_OR_STRING.sub(" ", text), rf"(?<![\w$]){re.escape(name)}\b")


def under_translate_off(module: Syntax) -> str:
    """Give all the text of a module that `translate_off` hides."""
    return ";\n".join(_skipped_texts(module, with_tests_of_synthesis=False))


def assigned_under_translate_off(module: Syntax, names: Iterable[str]) -> Iterator[str]:
    """Yield those of some names that a module may assign in text which `translate_off` hides."""
    text = _COMMENT_OR_STRING.sub(" ", under_translate_off(module))
    for name in names if text else ():
        if _may_drive(text, rf"(?<![\w$]){re.escape(name)}\b", _ASSIGNMENTS):
            yield name


def _may_drive(text: str, name: str, forms: tuple[str, ...] = _FORMS) -> bool:
    """Say whether some text may drive what the pattern `name` matches."""
    if not re.search(name, text) and ".*" not in text:
        return False
    return any(re.search(form.replace("NAME", name), text) for form in forms)


def _skipped_texts(module: Syntax, *, with_tests_of_synthesis: bool = True) -> Iterator[str]:
    """Yield what `translate_off` hides in a module, and what a test of SYNTHESIS switches off."""
    tokens = tokens_of(module)
    tests_synthesis = [False]  # for each `ifdef that is open
    pending = [trivia for token in tokens[1:] for trivia in token.trivia][::-1]
    while pending:
        trivia = pending.pop()
        if trivia.kind == parsing.TriviaKind.DisabledText:
            yield trivia.getRawText()
        if trivia.kind != parsing.TriviaKind.Directive:
            continue
        directive = trivia.syntax()
        hidden = (each for each in directive.directive.trivia)
        yield from (t.getRawText() for t in hidden if t.kind == parsing.TriviaKind.DisabledText)
        if directive.kind in _OPENING:
            tests_synthesis.append(False)
        if directive.kind in _CONDITIONALS:
            tests_synthesis[-1] |= "SYNTHESIS" in str(getattr(directive, "expr", ""))
            if tests_synthesis[-1] and with_tests_of_synthesis:
                yield "".join(map(str, directive.disabledTokens))
        if directive.kind == SyntaxKind.EndIfDirective and len(tests_synthesis) > 1:
            tests_synthesis.pop()
