"""Copies of a design's files under plain names, so that Yosys meets no odd path or encoding."""

import re
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.files import read_text
from xlsshare.readers.options import ReadOptions

_REFERENCE = re.compile(r'(`include\s*|\$readmem[hb]\s*\(\s*)"([^"\n]+)"')
_NOT_CODE = re.compile(r'"(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/|endmodule\s*:\s*\S+')
_WORD = r"\\\S+|[A-Za-z_][\w$]*"
_MODULE = re.compile(rf"(\bblackbox\b[^;()]*\*\)\s*)?\bmodule\s+(?:automatic\s+)?({_WORD})")


class Stage:
    """Copy number n is `source{n}.sv`, and has the same lines as the user's file."""

    def __init__(self, folder: Path, paths: list[Path], options: ReadOptions) -> None:
        self.folder, self._options = folder, options
        self._originals: list[Path] = []
        self._texts: list[str] = []
        self._numbers: dict[Path, int] = {}
        self.files = [self._prelude(), *dict.fromkeys(map(self._claim, paths))]
        while len(self._texts) < len(self._originals):
            self._copy(self._originals[len(self._texts)])
        self.searched: list[Path] = []  # for an include whose name comes from a macro
        for index, path in enumerate(
            dict.fromkeys([*(p.parent for p in paths), *options.includes])
        ):
            if not path.is_dir():
                raise InputError("there is no such folder to include from", Place(str(path)))
            self.searched.append(link := folder / f"include{index}")
            link.symlink_to(path.resolve(), target_is_directory=True)

    def _prelude(self) -> Path:
        lines = []
        for name, value in self._options.defines.items():
            if not re.fullmatch(r"[A-Za-z_][\w$]*", name) or "\n" in value:
                raise InputError(f"cannot define {name!r} as {value!r}")
            lines.append(f"`define {name} {value}\n")
        (path := self.folder / "defines.sv").write_text("".join(lines), encoding="utf-8")
        return path

    def _claim(self, path: Path) -> Path:
        number = self._numbers.setdefault(path.resolve(), len(self._originals))
        self._originals += [path] * (number == len(self._originals))
        return self.folder / f"source{number}.sv"

    def _copy(self, path: Path) -> None:
        def redirect(reference: re.Match[str]) -> str:
            folders = (path.parent, *self._options.includes, Path())
            found = next((p for f in folders if (p := f / reference[2]).is_file()), None)
            return f'{reference[1]}"{self._claim(found).as_posix()}"' if found else reference[0]

        self._texts.append(text := read_text(path))
        staged = _REFERENCE.sub(redirect, text) + "\n"
        self._claim(path).write_bytes(staged.encode(errors="surrogateescape"))

    def top(self) -> str:
        """The one named, or else the one module that no other mentions."""
        if self._options.top:
            return self._options.top
        code = _NOT_CODE.sub(" ", "\n".join(self._texts))
        mentioned = set(re.findall(_WORD, _MODULE.sub(" ", code)))
        declared = list(dict.fromkeys(name for box, name in _MODULE.findall(code) if not box))
        roots = [name for name in declared if name not in mentioned] or declared
        if len(roots) != 1:
            cause = f"no top is set; choose one with --top, from: {', '.join(roots[:12])}"
            raise InputError(cause if roots else "there is no module", self.first)
        return str(roots[0]).removeprefix("\\")

    @property
    def first(self) -> Place:
        return Place(str(self._originals[0]))

    def place(self, text: str) -> Place | None:
        """The user's place for the last staged one in a message or a `src` attribute."""
        found = re.findall(r"source(\d+)\.sv:([1-9]\d*)(?:[.:](\d+))?", text)
        if not found or int(found[-1][0]) >= len(self._originals):
            return None
        number, line, column = found[-1]
        return Place(str(self._originals[int(number)]), int(line), int(column or 0))

    def mention(self, name: str) -> Place:
        """Where code first has this word."""
        for path, text in zip(self._originals, self._texts, strict=True):
            code = _NOT_CODE.sub(lambda skipped: "\n" * skipped[0].count("\n") or " ", text)
            if found := re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", code):
                return Place(str(path), code.count("\n", 0, found.start()) + 1)
        return self.first

    def excerpt(self, src: str) -> str:
        """The text that a `src` attribute spans."""
        found = re.search(r"source(\d+)\.sv:(\d+)\.(\d+)-(\d+)\.(\d+)", src)
        if not found:
            return ""
        number, first, start, last, _ = map(int, found.groups())
        text = "\n".join(self._texts[number].split("\n")[first - 1 : last])[start - 1 :]
        return "".join(text.partition("endmodule")[:2])
