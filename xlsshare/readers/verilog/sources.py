"""The source files of a design as slang parses them, and the places and errors in them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyslang
from pyslang import parsing, syntax

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.files import read_text
from xlsshare.readers.options import ReadOptions
from xlsshare.readers.verilog.slang import Location, Syntax

_PRAGMA_PREFIXES = ("pragma", "synopsys", "synthesis")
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
        self.manager.setDisableProximatePaths(True)
        self._options, self._texts = options, texts or {}
        self._buffers: dict[Path, Any] = {}
        self._paths: dict[int, Path] = {}  # as the user spelled them, by buffer
        self.include_folders = options.includes
        for folder in options.includes:
            if not folder.is_dir():
                raise InputError("there is no such folder to include from", Place(str(folder)))

    def parse(self, paths: list[Path]) -> Syntax:
        """The syntax tree of these files. Raises the first syntax error."""
        buffers = {path.resolve(): self._buffer(path) for path in paths}
        lexer, parser = parsing.LexerOptions(), parsing.ParserOptions()
        lexer.commentHandlers = dict.fromkeys(_PRAGMA_PREFIXES, _translate_off())
        parser.maxRecursionDepth = limits.VERILOG_NESTING
        settings = pyslang.Bag([lexer, self._preprocessor(paths), parser])
        tree = syntax.SyntaxTree.fromBuffers(list(buffers.values()), self.manager, settings)
        self.raise_first_error(tree.diagnostics)
        return tree

    def _buffer(self, path: Path) -> Any:
        if path.resolve() not in self._buffers:
            text = self._texts[path] if path in self._texts else read_text(path)
            buffer = self.manager.assignText(_valid_utf8(str(path)), _valid_utf8(text) + "\n")
            self._buffers[path.resolve()] = buffer
            self._paths[buffer.id.id] = path
        return self._buffers[path.resolve()]

    def _preprocessor(self, paths: list[Path]) -> Any:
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


def _valid_utf8(text: str) -> str:
    return text.encode(errors="replace").decode()
