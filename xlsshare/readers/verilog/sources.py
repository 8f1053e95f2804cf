"""The source files of a design as slang parses them, and the places and errors in them."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyslang
from pyslang import parsing, syntax

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.verilog.slang import Location, Syntax
from xlsshare.support.files import read_text

_PRAGMA_PREFIX = re.compile(r"(/[/*]\s*)(synopsys|synthesis)(?=\s+(translate|synthesis)_o(n|ff))")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")  # as `read_text` keeps a byte that is not UTF-8
# slang only warns of these, and goes on with one of two meanings.
_AMBIGUOUS = (
    pyslang.Diags.Redefinition,
    pyslang.Diags.RedefinitionDifferentType,
)
# These say nothing of the logic.
_HARMLESS = (pyslang.Diags.MissingTimeScale, pyslang.Diags.MismatchedTimeScales)


class Sources:
    """Parses files as one compilation unit, so that a macro reaches the files after its own."""

    def __init__(self, options: ReadOptions, texts: Mapping[Path, str] | None = None) -> None:
        """`texts` stands in for the contents of files."""
        self.manager = pyslang.SourceManager()
        self._options, self._texts = options, dict(texts or {})
        self._included: dict[Path, str] = {}  # files that slang must not read for itself
        self._paths: dict[int, Path] = {}  # as the user spelled them, by buffer
        self.include_folders = options.includes
        for folder in options.includes:
            if not folder.is_dir():
                raise InputError("there is no such folder to include from", Place(str(folder)))

    def parse(self, paths: list[Path]) -> Syntax:
        """The syntax tree of these files, in place of any earlier one. Raises its first error."""
        lexer, parser = parsing.LexerOptions(), parsing.ParserOptions()
        lexer.commentHandlers = {"pragma": _translate_off()}
        parser.maxRecursionDepth = limits.VERILOG_NESTING
        settings = pyslang.Bag([lexer, self._preprocessor(paths), parser])
        while True:
            buffers = self._load(paths)
            tree = syntax.SyntaxTree.fromBuffers(buffers, self.manager, settings)
            if not self._replace_includes():
                self.raise_first_error(tree.diagnostics)
                return tree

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
                buffer = self.manager.assignText(name, _for_slang(self._texts[path]) + "\n")
                buffers[path.resolve()] = buffer
                self._paths[buffer.id.id] = path
        for path, text in self._included.items():
            if path not in paths:
                self.manager.assignText(str(path), text)
        return list(buffers.values())

    def included_files(self) -> list[Path]:
        manager = self.manager
        starts = (pyslang.SourceLocation(buffer, 0) for buffer in manager.getAllBuffers())
        included = (
            manager.getFullPath(at.buffer) for at in starts if manager.isIncludedFileLoc(at)
        )
        return [path for path in dict.fromkeys(included) if path.is_file()]

    def span_of(self, extent: Any) -> tuple[Path, int, int] | None:
        """The file of a source range, and its ends in that text. None if a macro is at one."""
        ends = extent.start, extent.end
        if ends[0].buffer.id != ends[1].buffer.id or not all(map(self.manager.isFileLoc, ends)):
            return None
        path = self._paths.get(ends[0].buffer.id) or self.manager.getFullPath(ends[0].buffer)
        text = self._texts.get(path) or read_text(path)

        def slang_offset(offset: int) -> int:
            return len(_for_slang(text[:offset]).encode())

        start, end = (bisect_left(range(len(text)), at.offset, key=slang_offset) for at in ends)
        return path, start, end

    def _replace_includes(self) -> bool:
        """Find the included files that slang read, but that need `_for_slang`. False if none."""
        known = len(self._included)
        for path in self.included_files():
            if _for_slang(text := read_text(path)) != text:
                self._included[path] = _for_slang(text)
        return len(self._included) > known

    def _preprocessor(self, paths: list[Path]) -> Any:
        """slang's preprocessor options: the include path, and the macros with `SYNTHESIS`."""
        defines = {"SYNTHESIS": "1", **self._options.defines}
        for name, value in defines.items():
            if not re.fullmatch(r"[A-Za-z_][\w$]*", name) or "\n" in value:
                raise InputError(f"cannot define {name!r} as {value!r}")
        folders = [*self._options.includes, *(path.parent for path in paths), Path()]
        preprocessor = parsing.PreprocessorOptions()
        preprocessor.predefines = [f"{name}={value}" for name, value in defines.items()]
        preprocessor.additionalIncludePaths = list(dict.fromkeys(folders))
        return preprocessor

    def place(self, location: Location) -> Place | None:
        """Where the user wrote something. Text from a macro is placed where the macro is used."""
        manager = self.manager
        location = manager.getFullyExpandedLoc(location)
        if not manager.isFileLoc(location):
            return None
        path = self._paths.get(location.buffer.id) or manager.getFullPath(location.buffer)
        if path.name.startswith("<"):  # the text of a -D or a -P
            return None
        return Place(str(path), manager.getLineNumber(location), manager.getColumnNumber(location))

    def file_of(self, location: Location) -> Path | None:
        """The file that holds a location, or that includes the file that does."""
        location = self.manager.getFullyExpandedLoc(location)
        while self.manager.isIncludedFileLoc(location):
            including = self.manager.getIncludedFrom(location.buffer)
            location = self.manager.getFullyExpandedLoc(including)
        return self._paths.get(location.buffer.id)

    def raise_first_error(self, diagnostics: Iterable[Any]) -> None:
        for diagnostic in diagnostics:
            is_error = diagnostic.isError() or diagnostic.code in _AMBIGUOUS
            if is_error and diagnostic.code not in _HARMLESS:
                raise InputError(self._cause(diagnostic), self.place(diagnostic.location))

    def _cause(self, diagnostic: Any) -> str:
        """The message for one of slang's diagnostics."""
        if diagnostic.code == pyslang.Diags.UnknownModule:
            return (
                f"the module {diagnostic.args[0]!r} is not part of the design. "
                "Give its file, or a (* blackbox *) module with its ports."
            )
        if diagnostic.code == pyslang.Diags.InvalidTopModule:
            return f"{diagnostic.args[0]} has a parameter with no default; set it with -P"
        if diagnostic.code == pyslang.Diags.ParseTreeTooDeep:
            return f"the code is nested too deeply; the limit is {limits.VERILOG_NESTING:,}"
        message = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
        is_syntax = diagnostic.code.getSubsystem() == pyslang.DiagSubsystem.Parser
        return (
            f"syntax error: {message}" if is_syntax or message.startswith("expected") else message
        )


def _translate_off() -> dict[str, Any]:
    """The comments between which synthesis reads nothing."""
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
    text = _STRAY_BYTE.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:o}", text)
    return _PRAGMA_PREFIX.sub(lambda found: found[1] + "pragma".ljust(len(found[2])), text)
