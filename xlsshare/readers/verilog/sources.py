"""The source files of a design as slang parses them, and the places and errors in them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyslang
from pyslang import parsing, syntax

from xlsshare import limits
from xlsshare.errors import InputError, Place, raise_all
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.verilog.diagnostics import treatment
from xlsshare.readers.verilog.insertions import Insertions
from xlsshare.readers.verilog.root_causes import root_causes
from xlsshare.readers.verilog.slang import Location, Syntax, find_all
from xlsshare.support.files import read_bytes, read_text, refuse_link_loop
from xlsshare.support.inputs import STRAY_BYTE

_PRAGMA_PREFIX = re.compile(r"(/[/*]\s*)(synopsys|synthesis)(?=\s+(translate|synthesis)_o(n|ff))")
_DEFINES = Path("<macros that were defined by options>")
# slang only warns of these, and goes on with one of two meanings.
_AMBIGUOUS = (
    pyslang.Diags.Redefinition,
    pyslang.Diags.RedefinitionDifferentType,
)


class Sources:
    """Parses files as one compilation unit, so that a macro reaches the files after its own."""

    def __init__(self, options: ReadOptions, texts: Mapping[Path, str] | None = None) -> None:
        """Set up, with nothing parsed yet. `texts` stands in for the contents of files."""
        self.manager = pyslang.SourceManager()
        self._options, self._texts = options, dict(texts or {})
        self._texts[_DEFINES] = _definitions(options.defines)
        self._included: dict[Path, str] = {}  # files that slang must not read for itself
        self._insertions: dict[Path, Insertions] = {}  # in the bytes that `data_of` gives
        self._headers: dict[Path, str] = {}  # the included files that `text_of` has read
        self._offsets: dict[Path, list[int]] = {}  # in bytes, of each character of a file
        self.escaped: dict[Path, dict[int, str]] = {}  # the insertions that `escape` made
        self._paths: dict[int, Path] = {}  # as the user spelled them, by buffer
        self.include_folders = options.includes
        for folder in options.includes:
            if not folder.is_dir():
                raise InputError("there is no such folder to include from", Place(str(folder)))

    def parse(self, paths: list[Path]) -> Syntax:
        """Parse these files into a syntax tree, which replaces any earlier one and may have errors.

        It parses again for as long as it finds text that slang must be shown in another form.
        """
        lexer, parser = parsing.LexerOptions(), parsing.ParserOptions()
        lexer.commentHandlers = {"pragma": _translate_off()}
        parser.maxRecursionDepth = limits.VERILOG_NESTING
        settings = pyslang.Bag([lexer, self._preprocessor(paths), parser])
        while True:
            buffers = self._load([_DEFINES, *paths])
            tree = syntax.SyntaxTree.fromBuffers(buffers, self.manager, settings)
            if not self._replace_includes() and not self._size_long_decimals(tree):
                return tree

    def _size_long_decimals(self, tree: Syntax) -> bool:
        """Give a size to each decimal that does not fit 32 signed bits. False if there is none.

        slang would cut it, where Icarus and Yosys make it as wide as its value needs.
        """
        cut = pyslang.Diags.SignedIntegerOverflow
        places = {each.location for each in tree.diagnostics if each.code == cut}
        if not places:
            return False
        insertions: list[tuple[Location, str]] = []
        for literal in find_all(tree.root, syntax.SyntaxKind.IntegerLiteralExpression):
            number, user = literal.literal, literal.parent
            if number.location not in places:
                continue
            size = f"{number.value.getActiveBits() + 1}'sd"
            if user.kind == syntax.SyntaxKind.DelayControl:  # it takes no bare sized number
                end = pyslang.SourceLocation(number.location.buffer, number.range.end.offset)
                insertions += (number.location, f"({size}"), (end, ")")
            elif user.parent.parent.kind == syntax.SyntaxKind.EnumType:
                insertions.append((number.location, "'d"))  # a member may have no other size
            else:
                insertions.append((number.location, size))
        return self.insert(insertions)

    def texts(self) -> list[str]:
        """Give the whole text of each file that was parsed."""
        return [*self._texts.values(), *map(read_text, self.included_files())]

    def insert(self, insertions: Iterable[tuple[Location, str]]) -> bool:
        """Add text before some tokens for the next `parse`, to work around slang.

        The files themselves do not change. Gives False if no insertion is new.
        """
        found: dict[Path, dict[int, str]] = {}
        for location, text in insertions:
            spelled = self.manager.getFullyOriginalLoc(location)
            path = self._path_of(spelled)
            if path in self._texts or path.is_file():  # and not text that macros pasted together
                found.setdefault(path, {})[self._without_insertions(path, spelled.offset)] = text
        is_new = any(not texts.keys() <= self._inserted_in(p).keys() for p, texts in found.items())
        for path, texts in found.items():
            self._set_insertions(path, self._inserted_in(path) | texts)
        return is_new

    def escape(self, path: Path, words: Mapping[int, str]) -> None:
        """Have the next `parse` take the words at some offsets of a file as escaped names."""
        starts = dict.fromkeys(words, "\\")
        self.escaped[path] = starts | {at + len(word): " " for at, word in words.items()}
        self._set_insertions(path, self._inserted_in(path) | self.escaped[path])

    def unescape(self, path: Path) -> None:
        undone, inserted = self.escaped.pop(path), self._inserted_in(path)
        self._set_insertions(path, {at: text for at, text in inserted.items() if at not in undone})

    def _inserted_in(self, path: Path) -> dict[int, str]:
        return self._insertions[path].texts if path in self._insertions else {}

    def _set_insertions(self, path: Path, texts: Mapping[int, str]) -> None:
        self._insertions[path] = Insertions(texts)
        if path not in self._texts and path not in self._included:
            self._included[path] = read_text(path)

    def files(self) -> list[Path]:
        """List the files of the last `parse`, with those that they include."""
        listed = (path for path in self._paths.values() if path != _DEFINES)
        return list(dict.fromkeys([*listed, *self.included_files()]))

    def data_of(self, path: Path) -> bytes:
        """Give the bytes that slang reads for a file, but for the insertions."""
        return _for_slang(self._texts[path] if path in self._texts else read_text(path)).encode()

    @property
    def has_insertions(self) -> bool:
        return bool(self._insertions)

    def is_inserted(self, location: Location) -> bool:
        """Say whether a token starts in text that `insert` added, and the file does not have."""
        if not self._insertions:
            return False
        spelled = self.manager.getFullyOriginalLoc(location)
        path, offset = self._path_of(spelled), spelled.offset
        return self._without_insertions(path, offset) == self._without_insertions(path, offset + 1)

    def _as_parsed(self, path: Path, text: str) -> str:
        """Make the text that slang is given for a file."""
        if path not in self._insertions:
            return _for_slang(text)
        return self._insertions[path].applied_to(_for_slang(text).encode()).decode()

    def _without_insertions(self, path: Path, offset: int) -> int:
        """Turn an offset in the text that slang was given into one that counts no insertion."""
        return (
            self._insertions[path].original_offset(offset) if path in self._insertions else offset
        )

    def _path_of(self, location: Location) -> Path:
        return self._paths.get(location.buffer.id) or self.manager.getFullPath(location.buffer)

    def _load(self, paths: list[Path]) -> list[Any]:
        """Start a new source manager, and give it these files, each once."""
        self.manager, self._paths = pyslang.SourceManager(), {}
        self.manager.setDisableProximatePaths(True)
        buffers = {}
        for path in paths:
            if path not in self._texts:
                self._texts[path] = read_text(path)
            if path.resolve() not in buffers:
                name = str(path).encode(errors="replace").decode()
                text = self._as_parsed(path, self._texts[path])
                buffer = self.manager.assignText(name, text + "\n")
                buffers[path.resolve()] = buffer
                self._paths[buffer.id.id] = path
        for path, text in self._included.items():
            if path not in paths:
                self.manager.assignText(str(path), self._as_parsed(path, text))
        return list(buffers.values())

    def included_files(self) -> list[Path]:
        """List the files that the last `parse` reached through an `include`."""
        manager = self.manager
        starts = (pyslang.SourceLocation(buffer, 0) for buffer in manager.getAllBuffers())
        included = (
            manager.getFullPath(at.buffer) for at in starts if manager.isIncludedFileLoc(at)
        )
        return [path for path in dict.fromkeys(included) if path.is_file()]

    def span_of(self, extent: Any) -> tuple[Path, int, int] | None:
        """Give the file of a source range, and its start and end there. None at a macro."""
        ends = extent.start, extent.end
        if ends[0].buffer.id != ends[1].buffer.id or not all(map(self.manager.isFileLoc, ends)):
            return None
        return self._path_of(ends[0]), self.offset_of(ends[0]), self.offset_of(ends[1])

    def text_of(self, path: Path) -> str:
        if path not in self._texts and path not in self._headers:
            self._headers[path] = read_text(path)
        return self._texts[path] if path in self._texts else self._headers[path]

    def offset_of(self, location: Location) -> int:
        """Count the characters before a location in its file. slang counts bytes."""
        path = self._path_of(location)
        text, offset = self.text_of(path), self._without_insertions(path, location.offset)
        if text.isascii():
            return offset
        if path not in self._offsets:
            sizes = (1 if each.isascii() else len(_for_slang(each).encode()) for each in text)
            self._offsets[path] = [0, *accumulate(sizes)]
        return bisect_left(self._offsets[path], offset)

    def _replace_includes(self) -> bool:
        """Find included files that `_for_slang` must mend, for the next parse. False if none."""
        known = len(self._included)
        for path in self.included_files():
            text = read_text(path)
            if _for_slang(text).encode() != read_bytes(path):
                self._included[path] = text
        return len(self._included) > known

    def _preprocessor(self, paths: list[Path]) -> Any:
        """slang's preprocessor options, which hold the include path."""
        folders = [*self._options.includes, *(path.parent for path in paths), Path()]
        preprocessor = parsing.PreprocessorOptions()
        preprocessor.additionalIncludePaths = list(dict.fromkeys(folders))
        return preprocessor

    def place(self, location: Location) -> Place | None:
        """Give the file, line and column at which the user wrote something.

        Text from a macro is placed where the macro is used, and insertions do not count.
        """
        manager = self.manager
        location = manager.getFullyExpandedLoc(location)
        if not manager.isFileLoc(location):
            return None
        path = self._path_of(location)
        if path.name.startswith("<"):  # the text of a -D or a -P
            return None
        column = manager.getColumnNumber(location)
        if self._insertions and path in self._insertions:
            ends = location.offset - column + 1, location.offset
            line_start, offset = map(self._insertions[path].original_offset, ends)
            column = offset - line_start + 1
        return Place(str(path), manager.getLineNumber(location), column)

    def holds(self, extent: Any, location: Location) -> bool:
        """Say whether a location is inside a source range, or in a file that is included there."""
        manager = self.manager
        start, end, at = map(manager.getFullyExpandedLoc, (extent.start, extent.end, location))
        while at.buffer.id != start.buffer.id and manager.isIncludedFileLoc(at):
            at = manager.getFullyExpandedLoc(manager.getIncludedFrom(at.buffer))
        is_before_end = end.buffer.id != start.buffer.id or at.offset <= end.offset
        return bool(at.buffer.id == start.buffer.id and start.offset <= at.offset and is_before_end)

    def file_of(self, location: Location) -> Path | None:
        """Give the listed file that holds a location, directly or through an `include`."""
        location = self.manager.getFullyExpandedLoc(location)
        while self.manager.isIncludedFileLoc(location):
            including = self.manager.getIncludedFrom(location.buffer)
            location = self.manager.getFullyExpandedLoc(including)
        return self._paths.get(location.buffer.id)

    def raise_errors(self, diagnostics: Iterable[Any]) -> None:
        """Raise one InputError for the errors among some diagnostics, if there are any."""
        errors = list(root_causes(self.manager, filter(is_error, diagnostics)))
        folders = *self.include_folders, *(path.parent for path in self._paths.values())
        for error in errors:
            if error.code == pyslang.Diags.CouldNotOpenIncludeFile:
                for folder in folders:
                    refuse_link_loop(folder / error.args[0])
        raise_all(InputError(self.cause(each), self.place(each.location)) for each in errors)

    def cause(self, diagnostic: Any) -> str:
        """Give the message for one of slang's diagnostics, in our words where those help more."""
        if diagnostic.code == pyslang.Diags.UnknownModule:
            return (
                f"the module {diagnostic.args[0]!r} is not part of the design. "
                "Give its file, or a (* blackbox *) module with its ports."
            )
        if diagnostic.code == pyslang.Diags.InvalidTopModule:
            return f"{diagnostic.args[0]} has a parameter with no default; set it with -P"
        if diagnostic.code == pyslang.Diags.ParseTreeTooDeep:
            return f"the code is nested too deeply; the limit is {limits.VERILOG_NESTING:,}"
        if diagnostic.code == pyslang.Diags.ProtectedEnvelope:
            return "encrypted code cannot be read; mark its module (* blackbox *)"
        if diagnostic.code == pyslang.Diags.SignedIntegerOverflow:
            return "this number does not fit 32 signed bits; give it a size"
        if diagnostic.code == pyslang.Diags.ConstEvalStaticSkipped:
            return "tools differ on this initializer in a constant call; make it `automatic`"
        if diagnostic.code == pyslang.Diags.AutoFromNonProcedural:
            return f"{diagnostic.args[0]} cannot be read here; compute this in an `always_comb`"
        if diagnostic.code == pyslang.Diags.DuplicateDefparam:
            return "two defparams set one parameter, and tools differ on which wins"
        message = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
        is_syntax = diagnostic.code.getSubsystem() == pyslang.DiagSubsystem.Parser
        return (
            f"syntax error: {message}" if is_syntax or message.startswith("expected") else message
        )


def is_error(diagnostic: Any) -> bool:
    """Say whether a diagnostic of slang's stops the reader, wherever in the design it is."""
    is_severe = diagnostic.isError() or diagnostic.code in _AMBIGUOUS
    return is_severe and treatment(diagnostic) == "refuse"


def _definitions(defines: Mapping[str, str]) -> str:
    """Write the macros of `-D`, and `SYNTHESIS`, as Verilog that comes before all files.

    A later `define` then replaces one, as in Icarus, Verilator and Yosys. It would not replace a
    macro that slang had predefined.
    """
    lines = []
    for name, value in {"SYNTHESIS": "1", **defines}.items():
        if not re.fullmatch(r"[A-Za-z_][\w$]*", name) or "\n" in value:
            raise InputError(f"cannot define {name!r} as {value!r}")
        lines.append(f"`define {name} {value}\n\n")  # a backslash continues only the first break
    return "".join(lines)


def _translate_off() -> dict[str, Any]:
    """Make slang's handlers for the comments between which synthesis reads nothing."""
    kind = syntax.CommentHandler.Kind.TranslateOff
    return {
        "translate_off": syntax.CommentHandler(kind, "translate_on"),
        "synthesis_off": syntax.CommentHandler(kind, "synthesis_on"),
    }


def _for_slang(text: str) -> str:
    """The same Verilog, without two things that slang gets wrong.

    slang skips what follows a byte that is not UTF-8, even the end of a comment. An octal escape is
    the same byte in a string, and harmless in a comment. And slang ends a `translate_off` region
    only at a comment with the same prefix, so all get one.
    """
    text = STRAY_BYTE.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:o}", text)
    return _PRAGMA_PREFIX.sub(lambda found: found[1] + "pragma".ljust(len(found[2])), text)
