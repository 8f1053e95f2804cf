"""File lists (`.f`), as Verilog simulators take them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.source import ReadOptions
from xlsshare.support.files import FileList, read_text, refuse_link_loop

# A comment starts only where a word could, so that `rtl//alu.v` stays a path.
_TOKEN = re.compile(
    r"""(?P<skipped>\s+|\\\n|//.*|\#.*|/\*(?s:.*?)\*/)
      | (?P<unclosed>/\*)
      | (?P<word>(?:"[^"\n]*"|'[^'\n]*'(?!\w)|\\.|[^\s"\\])+)
      | (?P<stray>.)""",
    re.VERBOSE,
)
_QUOTING = re.compile(r"""\\(.)|"([^"]*)"|(?<!\w)'([^']*)'""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\}|\((\w+)\))")
_WITH_A_VALUE = ("-f", "-F", "-y", "-v", "-I", "-D", "-incdir", "-top", "--top", "-timescale")
# These tell a simulator how to run, and say nothing of what the design is.
_IGNORED = re.compile(r"-sv|-sverilog|\+v2k|\+librescan|-timescale=.*|\+timescale\+.*|-W.*")


class _Word(NamedTuple):
    """One word of a file list, and where it stands."""

    text: str
    place: Place


def expand_file_lists(
    paths: Iterable[Path | FileList], options: ReadOptions
) -> tuple[list[Path], ReadOptions]:
    """Replace each list by the files that it names, and add its settings to `options`."""
    expansion = _Expansion(options)
    for path in paths:
        expansion.add_file(path, depth=0)
    return expansion.paths, expansion.options


class _Expansion:
    """Collects the source files and the options of nested file lists."""

    def __init__(self, options: ReadOptions) -> None:
        self.paths: list[Path] = []
        self.options = options
        self._given_defines = options.defines

    def add_file(self, path: Path | FileList, depth: int) -> None:
        if isinstance(path, FileList):
            self._add_list(path, depth)
        elif path.suffix.lower() == ".f":
            self._add_list(FileList(path), depth)
        else:
            self.paths.append(path)

    def _add_list(self, file_list: FileList, depth: int) -> None:
        """Read a file list. A relative path in it is looked for under each of `bases` in turn."""
        path = Path(file_list)
        bases = (Path(), path.parent) if file_list.from_current_folder else (path.parent, Path())
        words = _words(path)
        for text, place in words:
            try:
                limits.require(depth, limits.NESTING, "the depth of file lists")
                if text in _WITH_A_VALUE:
                    value = next(words, None)
                    if value is None:
                        raise InputError(f"{text} needs a value")
                    self._apply(text, value.text, bases, depth)
                else:
                    self._add_word(text, bases, depth)
            except InputError as error:
                raise error.at(place) from None

    def _add_word(self, word: str, bases: tuple[Path, Path], depth: int) -> None:
        """Handle a word that stands alone: a file, or an option such as `+incdir+rtl`."""
        if _IGNORED.fullmatch(word):
            return
        if word.startswith(("+incdir+", "+define+", "+libext+")):
            _, option, *values = word.split("+")
            for value in filter(None, values):
                self._apply(f"+{option}", value, bases, depth)
        elif word.startswith(("-I", "-D")):
            self._apply(word[:2], word[2:], bases, depth)
        elif word.startswith(("+", "-")):
            raise InputError(f"the option {word} is not understood here")
        else:
            self.add_file(_find(word, bases), depth + 1)

    def _apply(self, option: str, value: str, bases: tuple[Path, Path], depth: int) -> None:
        """Apply one option with its value. The caller's macros and top override a list's."""
        old = self.options
        match option:
            case "-f" | "-F":
                inner = FileList(_find(value, bases), from_current_folder=option == "-f")
                self._add_list(inner, depth + 1)
            case "-v":
                files = (*old.library_files, _find(value, bases))
                self.options = replace(old, library_files=files)
            case "-y":
                folders = (*old.library_folders, _find(value, bases))
                self.options = replace(old, library_folders=folders)
            case "+libext":
                self.options = replace(old, library_suffixes=(*old.library_suffixes, value))
            case "+incdir" | "-incdir" | "-I":
                self.options = replace(old, includes=(*old.includes, _find(value, bases)))
            case "+define" | "-D":
                name, equals, text = value.partition("=")
                defines = {**old.defines, name: text if equals else "1", **self._given_defines}
                self.options = replace(old, defines=defines)
            case "-top" | "--top":
                self.options = replace(old, top=old.top or value)


def _find(name: str, bases: tuple[Path, Path]) -> Path:
    for base in bases:
        if os.path.exists(base / name):  # noqa: PTH110 (Path.exists raises on too long a name)
            return base / name
        refuse_link_loop(base / name)
    raise InputError(f"there is no file or folder {name}")


def _words(path: Path) -> Iterator[_Word]:
    """Split a list into words, without comments and quotes, and with variables filled in."""
    line = 1
    for token in _TOKEN.finditer(read_text(path)):
        place = Place(str(path), line)
        if token.lastgroup in ("unclosed", "stray"):
            raise InputError(f"this {token[0]} is never closed", place)
        if token.lastgroup == "word":
            unquoted = _QUOTING.sub(lambda quoted: "".join(quoted.groups("")), token[0])
            yield _Word(_with_variables(unquoted, place), place)
        line += token[0].count("\n")


def _with_variables(word: str, place: Place) -> str:
    """Expand the environment variables in a word: `$NAME`, `${NAME}` and `$(NAME)`."""

    def value(variable: re.Match[str]) -> str:
        name = "".join(variable.groups(""))
        if name not in os.environ:
            raise InputError(f"the environment variable {name} is not set", place)
        return os.environ[name]

    return _VARIABLE.sub(value, word)
