"""Lays out a Verilog source tree: where each file goes, and the `files.f` that lists them."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.ir.source import SourceFiles
from xlsshare.support.files import read_bytes

FILE_LIST = "files.f"
_OUTSIDE = "_include"  # where the include folders go that are not below the sources' own
_HEADERS = (".vh", ".svh")


def tree_files(source: SourceFiles, changed: Mapping[Path, bytes]) -> dict[str, bytes]:
    """The contents of the tree by relative path. `changed` replaces some files."""
    contents = {
        _absolute(path): data for path, data in (*source.contents.items(), *changed.items())
    }
    listed = [_absolute(path) for path in (*source.paths, *source.libraries)]
    folders = [_absolute(folder) for folder in source.options.includes]
    others = [path for path in contents if path not in listed]
    # Without SYNTHESIS, a simulator may include headers that were not read here.
    for folder in (*folders, *(path.parent for path in listed)):
        for path in sorted(folder.iterdir()):
            if path.suffix.lower() in _HEADERS and path.is_file() and path not in contents:
                contents[path] = read_bytes(path)
    beside = [path for path in others if not any(path.is_relative_to(f) for f in folders)]
    root = _common(path.parent for path in (*listed, *beside))
    outside = _common([root, *folders])

    def moved(path: Path) -> str:
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
        return Path(_OUTSIDE, path.relative_to(outside)).as_posix()

    files = {moved(path): data for path, data in contents.items()}
    searched = [*folders, *(path.parent for path in listed), *(path.parent for path in beside)]
    headers = [path for path in contents if path not in listed]
    used = (folder for folder in searched if any(path.is_relative_to(folder) for path in headers))
    lines = [f"+incdir+{moved(folder)}" for folder in dict.fromkeys(used)]
    lines += [f"+define+{name}={value}" for name, value in source.options.defines.items()]
    lines = [*map(_word, lines), *(_word(moved(_absolute(path))) for path in source.paths)]
    lines += [f"-v {_word(moved(_absolute(path)))}" for path in source.libraries]
    if FILE_LIST in files or len(files) < len(contents):
        raise InputError("two files would have one name in the tree", Place(str(root)))
    text = "".join(f"{line}\n" for line in dict.fromkeys(lines))
    return files | {FILE_LIST: text.encode(errors="surrogateescape")}


def _absolute(path: Path) -> Path:
    """Links are not followed, so that the tree has the layout that the user sees."""
    return Path(os.path.normpath(path.absolute()))


def _common(folders: Iterable[Path]) -> Path:
    return Path(os.path.commonpath(list(folders)))


def _word(text: str) -> str:
    """One word of a file list. A name that would read as an option is made a plain path."""
    is_option = text.startswith(("+incdir+", "+define+"))
    if re.search(r"[\n\r$]", text) or (is_option and text.count("+") > 2):
        raise InputError(f"a file list cannot hold {text!r}")
    text = f"./{text}" if text.startswith(("+", "-")) and not is_option else text
    if re.fullmatch(r"[\w./+=,:@%~-]+", text):
        return text
    return re.sub(r"[^\w./+=]", r"\\\g<0>", text) if '"' in text else f'"{text}"'
