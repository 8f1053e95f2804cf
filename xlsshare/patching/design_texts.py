"""Searches the raw text of a design for the names that other builds and testbenches may use."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, lru_cache
from pathlib import Path

from xlsshare.support.collect import reachable

EVERY_NAME = "*"  # among some names, it stands for all
_REMEMBERED_TEXTS = 4096  # each module of a design asks about the same files
_WORD = re.compile(r"[A-Za-z_][\w$]*|(?<=\\)\S+")
_DEFINE = re.compile(r"`define[ \t]+(\w+)((?:\\\n|[^\n])*)")
_DEFPARAM = re.compile(r"\bdefparam\b([^;]*)")
_WILDCARD_CONNECTION = re.compile(r"[(,]\s*\.\*")
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INDICES = r"(?:\s*\[(?:[^\[\]]|\[[^\]]*\])*\])*"
_ARGUMENTS = r"\s*\((?:[^()]|\([^()]*\))*\)"
_INSTANCE_NAME = re.compile(rf"(?<![\w$.`'])([\w$]+){_INDICES}\s*\(")
_MODULE = re.compile(
    r"\b(?:module|interface)\s+(?:automatic\s+|static\s+)?([\w$]+)(.*?)\bend(?:module|interface)\b",
    re.DOTALL,
)
_BIND = re.compile(r"\bbind\s[^;]*")
_FIRST_NAME = r"(?<![\w$.`'])`?[A-Za-z_][\w$]*"
_NAME_OR_PATH = re.compile(rf"({_FIRST_NAME})((?:{_INDICES}\s*\.\s*[`\\]?[\w$`]+)*)")
# Text whose words neither declare a name nor start a path.
_NO_NAMES = re.compile(
    r'"(?:\\.|[^"\\\n])*"|`(?:ifn?def|elsif)\s+\w+|`(?:else|endif)\b|\$dumpvars\s*\([^.;]*;'
)
_LABEL = re.compile(r"\bbegin\s*:\s*([\w$]+)")
_ROUTINE = re.compile(r"\b(?:function|task)\b(?:\[[^\]]*\]|[^;(\[])*?([\w$]+)\s*[;(]")
_MACRO_OR_INCLUDE = re.compile(r'`include\s*["<]([^">\n]*)[">]|(?<!`)`([A-Za-z_][\w$]*)')
_DIRECTIVE = re.compile(
    r"ifn?def|elsif|else|endif|define|undef(ineall)?|include|line|pragma|timescale|resetall|error"
    r"|default_\w+|(end)?celldefine|(no)?unconnected_drive|(begin|end)_keywords|__(FILE|LINE)__"
)


class DesignTexts:
    """The text of all the files of a design, with what the preprocessor skipped."""

    def __init__(self, texts: Collection[str], headers: Mapping[Path, str]) -> None:
        self._texts, self._headers = texts, headers.values()
        self._header_names = {path.name for path in headers}
        self._is_open: dict[str, bool] = {}
        self._bodies: dict[str, list[str]] = {}
        for name, body in (found for text in texts for found in _DEFINE.findall(text)):
            self._bodies.setdefault(name, []).append(body)

    @cached_property
    def has_conditionals(self) -> bool:
        return any("`ifdef" in text or "`ifndef" in text for text in self._texts)

    def names_in(self, text: str, declared: Collection[str] = ()) -> set[str]:
        """List the words of some text, and those that its macros and headers may bring.

        Among them are the `declared` names that a macro may paste together.
        """
        text = self._with_what_it_brings(text)
        found = set(_WORD.findall(text))
        if "``" in text:
            pieces = set(re.findall(r"[\w$]+", text))
            found.update(name for name in declared if _is_made_of(name, pieces))
        if _WILDCARD_CONNECTION.search(_code(text)):
            found.add(EVERY_NAME)
        return found

    def unknown_in(self, text: str) -> list[str]:
        """List the macros and the headers that some text uses, and that no given file defines."""
        if "`" not in text:
            return []
        found = set[str]()
        for path, macro in _MACRO_OR_INCLUDE.findall(_code(self._with_what_it_brings(text))):
            if path and Path(path).name not in self._header_names:
                found.add(path)
            elif macro and macro not in self._bodies and not _DIRECTIVE.fullmatch(macro):
                found.add(f"`{macro}")
        return sorted(found)

    def _with_what_it_brings(self, text: str) -> str:
        parts, seen = [text, *(self._headers if "`include" in text else ())], set[str]()
        for part in parts:  # the list grows
            macros = (self._bodies.keys() & _WORD.findall(part)) - seen
            seen |= macros
            parts += (body for name in sorted(macros) for body in self._bodies[name])
        return "\n".join(parts)

    def has_several_bodies(self, macro: str) -> bool:
        """Say whether a macro, or one that it uses, is defined in more than one way."""
        if macro not in self._is_open:
            bodies = (set(self._bodies.get(name, ())) for name in self.names_in(macro))
            self._is_open[macro] = any(len(each) > 1 for each in bodies)
        return self._is_open[macro]

    def named_from_outside(self, module: str, declared: Collection[str]) -> set[str]:
        """List what a hierarchical name or a `bind` anywhere may name in a module."""
        scopes = {module, *self._instances_of(module)}
        macros = self._macros_for(scopes)
        scope = _any_of(scopes | macros)
        patterns = [
            rf"{scope}(?:{_ARGUMENTS})?{_INDICES}((?:\s*\.\s*[`\\]?[\w$`]+{_INDICES})+)",
            rf"\bbind\s[\w.`\[\]\s]*?{scope}[^;]*;",
            *(rf"`{name}{_ARGUMENTS}" for name in macros),  # an argument may end the path
        ]
        found = set[str]()
        for code in self._code_with(scopes | macros):
            for text in (each for pattern in patterns for each in re.findall(pattern, code)):
                found |= self.names_in(text, declared)
                found.update([EVERY_NAME] if self.unknown_in(text) else [])
        return found

    def named_from_below(self, module: str) -> set[str]:
        """List what the modules under a module may name in it, with no path from an instance.

        A simulator looks upwards for a function, a task or the start of a path that a module does
        not declare. That may be a block of this module, or a testbench's name for it.
        """
        own, codes = self._modules.get(module, ""), self._codes_below(module)
        whole = "\n".join(codes)
        brought = _code(self._with_what_it_brings(whole)[len(whole) :])
        scopes, found = _scopes_in(own), set[str]()
        for code, around in (*((each, each) for each in codes), (brought, whole)):
            alone, paths = _names_and_paths(code)
            upward = scopes - _scopes_in(around)
            local = (alone | _names_and_paths(around)[0]) - upward
            found |= alone & upward
            found |= self.names_in(" ".join(path for first, path in paths if first not in local))
        return found

    @cached_property
    def _modules(self) -> dict[str, str]:
        """The code of each module and interface, in all its definitions."""
        found: dict[str, str] = {}
        for name, code in (each for text in self._texts for each in _modules_in(text)):
            found[name] = found.get(name, "") + code
        return found

    def _codes_below(self, module: str) -> list[str]:
        """Give the code of each module that any build may place, or bind, under a module."""

        def mentioned_in(code: str) -> set[str]:
            words = _names_and_paths(code)[0]
            macros = " ".join(sorted(each for each in words if each.startswith("`")))
            return self._modules.keys() & (words | self.names_in(macros))

        binds = (each for code in self._code_with(["bind"]) for each in _BIND.findall(code))
        roots = mentioned_in(" ".join([self._modules.get(module, ""), *binds]))
        below = reachable(roots, lambda name: mentioned_in(self._modules[name]))
        return [self._modules[name] for name in sorted(below - {module})]

    def set_from_outside(self, module: str) -> set[str]:
        """List the instances and the parameters that a `defparam` may reach through a module."""
        statements = (e for code in self._code_with(["defparam"]) for e in _DEFPARAM.findall(code))
        names = self.names_in("\n".join(statements))
        return names and names & self.named_from_outside(module, ())

    def _code_with(self, words: Collection[str]) -> Iterator[str]:
        return (_code(text) for text in self._texts if any(word in text for word in words))

    def _instances_of(self, module: str) -> Iterator[str]:
        statement = re.compile(rf"(module\s+)?{_any_of([module])}([^;]*);")
        for code in self._code_with([module]):
            for keyword, rest in statement.findall(code):
                yield from () if keyword else _INSTANCE_NAME.findall(rest)

    def _macros_for(self, scopes: set[str]) -> set[str]:
        """Find the macros that may hold a path to one of some scopes."""
        found = set[str]()
        while True:
            scope = re.compile(rf"{_any_of(scopes | found)}{_INDICES}\s*(\.|$)")
            bodies = ((name, body) for name, own in self._bodies.items() for body in own)
            more = {name for name, body in bodies if scope.search(_code(body))} - found
            if not more:
                return found
            found |= more


@lru_cache(_REMEMBERED_TEXTS)
def _modules_in(text: str) -> list[tuple[str, str]]:
    return _MODULE.findall(_code(text))


@lru_cache(_REMEMBERED_TEXTS)
def _scopes_in(code: str) -> frozenset[str]:
    """List the named blocks, the functions and the tasks that some code declares."""
    return frozenset((*_LABEL.findall(code), *_ROUTINE.findall(code)))


@lru_cache(_REMEMBERED_TEXTS)
def _names_and_paths(code: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    """List the names that stand alone, as any declared one does, and each path after its start."""
    found = set(_NAME_OR_PATH.findall(_NO_NAMES.sub(" ; ", code)))
    paths = frozenset((first, first + rest) for first, rest in found if rest)
    return frozenset(first for first, rest in found if not rest), paths


def _any_of(words: Collection[str]) -> str:
    return rf"(?<![\w$])(?:{'|'.join(map(re.escape, sorted(words)))})(?![\w$])"


def _code(text: str) -> str:
    """Blank out the comments. A string stays, since a simulator can take a path from one."""
    return _STRING_OR_COMMENT.sub(lambda found: found[0] if found[0][0] == '"' else " ", text)


def _is_made_of(name: str, pieces: set[str]) -> bool:
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.append(end)
    return ends[-1] == len(name)
