"""Lays out a Verilog source tree: where each file goes, and the `files.f` that lists them."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.source import Reference, SourceFiles

FILE_LIST = "files.f"
_OUTSIDE = "_include"  # where the include folders go that are not below the sources' own
_PLACEHOLDER = ".keep"  # an empty file in a folder that is needed only for a path with `..`


class _Layout(NamedTuple):
    """The folder that a tree stands for, and the one that its `_include` stands for."""

    root: Path
    outside: Path
    searched: list[Path]  # the folders in which a header or a table may have been found

    def moved(self, path: Path) -> str:
        """Give the place in the tree of a file or a folder."""
        path = _absolute(path)
        if path.is_relative_to(self.root):
            return path.relative_to(self.root).as_posix()
        return Path(_OUTSIDE, path.relative_to(self.outside)).as_posix()

    def keeps(self, reference: Reference) -> bool:
        """Say whether a name still leads from its folder to its file in the tree."""
        path = Path(self.moved(reference.folder), reference.name)
        return Path(os.path.normpath(path)).as_posix() == self.moved(reference.path)


def tree_files(source: SourceFiles, changed: Mapping[Path, bytes]) -> dict[str, bytes]:
    """Give the contents of each file of an output tree, by its relative path.

    They are the source's files, with `changed` in place of some, and a `files.f` that lists them
    with their include folders and macros.
    """
    contents = {
        _absolute(path): data for path, data in (*source.contents.items(), *changed.items())
    }
    layout = _layout(source)
    files = {layout.moved(path): data for path, data in contents.items()}
    used = _include_folders(source, layout)
    lines = [_word(f"+incdir+{_without_plus(folder)}") for folder in used]
    for name, value in source.options.defines.items():
        lines.append(_word(f"-D{name}={value}" if "+" in value else f"+define+{name}={value}"))
    lines += [_path_word(layout.moved(path)) for path in source.paths]
    lines += [f"-v {_path_word(layout.moved(path))}" for path in source.libraries]
    copies = {name: contents[path] for path, name in _second_copies(source)}
    names = {FILE_LIST, *files, *copies}
    if len(names) < 1 + len(contents) + len(_second_copies(source)):
        raise InputError("two files would have one name in the tree", Place(str(layout.root)))
    text = "".join(f"{line}\n" for line in dict.fromkeys(lines))
    passed = (step for each in _references(source) for step in _folders_passed(each))
    empty = (f for f in passed if not any(path.is_relative_to(f) for path in contents))
    files |= {f"{layout.moved(folder)}/{_PLACEHOLDER}": b"" for folder in empty}
    return files | copies | {FILE_LIST: text.encode(errors="surrogateescape")}


def _include_folders(source: SourceFiles, layout: _Layout) -> list[str]:
    """List the folders of the tree that hold a header, or from which a name leads to one."""
    headers = [(path, Path(layout.moved(path))) for path in _headers(source)]
    starts = {_absolute(each.folder) for each in _references(source)}
    found = []
    for folder in layout.searched:
        moved = layout.moved(folder)
        # A folder above the sources goes to `_include`, without the headers beside them.
        holds = (e.is_relative_to(folder) and copy.is_relative_to(moved) for e, copy in headers)
        if folder in starts or any(holds):
            found.append(moved)
    return found


class ChangedFile(NamedTuple):
    """A file of the source, its name in the tree, and its contents in both."""

    path: Path
    name: str
    old: bytes
    new: bytes


def changed_files(source: SourceFiles, tree: Mapping[str, bytes]) -> list[ChangedFile]:
    """List the files in which a tree differs from its source, by name."""
    layout = _layout(source)
    # A file that was read through a link too comes once.
    distinct = {path.resolve(): path for path in reversed(list(source.contents))}
    paths = {layout.moved(path): path for path in distinct.values()}
    files = (ChangedFile(p, name, source.contents[p], tree[name]) for name, p in paths.items())
    return sorted((each for each in files if each.old != each.new), key=lambda each: each.name)


def _second_copies(source: SourceFiles) -> list[tuple[Path, str]]:
    """Give each header in a folder with a plus sign a second place in the tree, without one.

    A plus sign ends the folder of `+incdir+`, and Icarus has no other way to name one in a list.
    """
    layout, copies = _layout(source), []
    for path in _headers(source):
        folder, slash, name = layout.moved(path).rpartition("/")
        if "+" in folder:
            copies.append((path, _without_plus(folder) + slash + name))
    return copies


def _without_plus(folder: str) -> str:
    return folder.replace("+", "_plus_")


def tree_originals(source: SourceFiles, folder: Path) -> dict[Path, Path]:
    """Map each file and folder of a tree in `folder` to the one that it is a copy of."""
    layout, found = _layout(source), dict[Path, Path]()
    firsts = [(path, layout.moved(path)) for path in map(_absolute, source.contents)]
    for path, name in (*firsts, *_second_copies(source)):
        top = layout.root if path.is_relative_to(layout.root) else layout.outside
        copied = (each for each in (path, *path.parents) if each.is_relative_to(top))
        copy = folder / name
        found |= dict(zip((copy, *copy.parents), copied, strict=False))
    return found


def _layout(source: SourceFiles) -> _Layout:
    """Find the deepest folder that holds the sources, and the one that holds the includes too.

    The first also holds the folders without which a name such as `../rtl/a.vh` would lead nowhere.
    """
    listed = [_absolute(path) for path in (*source.paths, *source.libraries)]
    folders = [_absolute(folder) for folder in source.options.includes]
    beside = [path for path in _headers(source) if not any(map(path.is_relative_to, folders))]
    parents = [path.parent for path in (*listed, *beside)]
    root, references = _common(parents), _references(source)
    while True:
        layout = _Layout(root, _common([root, *folders]), [*folders, *parents])
        lost = [each for each in references if not layout.keeps(each)]
        if not lost:
            return layout
        root = _common([root, *(step for each in lost for step in _folders_passed(each))])


def _references(source: SourceFiles) -> list[Reference]:
    """List the names that lead through other folders to a file of the tree."""
    copied = set(map(_absolute, source.contents))
    return [e for e in source.references if "/" in e.name and _absolute(e.path) in copied]


def _folders_passed(reference: Reference) -> list[Path]:
    return [_absolute(reference.folder / each) for each in Path(reference.name).parents]


def _headers(source: SourceFiles) -> list[Path]:
    """List the files that are included or loaded, and not compiled by name."""
    listed = {_absolute(path) for path in (*source.paths, *source.libraries)}
    return [path for path in map(_absolute, source.contents) if path not in listed]


def _absolute(path: Path) -> Path:
    """Links are not followed, so that the tree has the layout that the user sees."""
    return Path(os.path.normpath(path.absolute()))


def _common(folders: Iterable[Path]) -> Path:
    return Path(os.path.commonpath(list(folders)))


def _path_word(path: str) -> str:
    """Write a path for a file list, so that it does not read as an option."""
    return _word(f"./{path}" if path.startswith(("+", "-")) else path)


def _word(text: str) -> str:
    """Write one word of a file list, quoted if need be."""
    if re.search(r"[\n\r$]", text):
        raise InputError(f"a file list cannot hold {text!r}")
    if re.fullmatch(r"[\w./+=,:@%~-]+", text):
        return text
    return re.sub(r"[^\w./+=]", r"\\\g<0>", text) if '"' in text else f'"{text}"'
