"""Reading users' files, and writing outputs whole or not at all, and never over an input."""

import errno
import os
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from xlsshare import limits
from xlsshare.errors import EncodingError, InputError, Place
from xlsshare.support.inputs import add_inputs, add_text, inputs_among, real_path

AnyPath = str | os.PathLike[str]
_ACL = "system.posix_acl_access"  # where Linux keeps the rights of further users and groups


@dataclass(frozen=True)
class FileList(os.PathLike[str]):
    """Marks a file of any name as a list of Verilog files and options, as `-F` and `-f` do.

    The paths in it are tried in its own folder first, or with `from_current_folder` last.
    """

    path: AnyPath
    from_current_folder: bool = False

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def as_source(path: AnyPath) -> Path | FileList:
    """Make a `Path` of any path but a file list, which keeps its mark."""
    return path if isinstance(path, FileList) else Path(path)


def several(given: object) -> list[Any]:
    """Make a list of an iterable's items, or of a single item. A string is one item."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def read_text(path: Path) -> str:
    """Read the text of a user's file. Raises InputError if it is too large or cannot be read.

    Bytes that are not UTF-8 are kept, and come out of `write_files` as they went in.
    """
    with _reporting("read", path):
        limits.require(path.stat().st_size, limits.FILE_BYTES, "the file's size in bytes")
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    add_inputs([path])
    if "\0" in text:
        raise not_text(path)
    add_text(path, text)
    return text


def read_bytes(path: Path) -> bytes:
    """Read a user's file as it is. Raises InputError if it cannot be read."""
    with _reporting("read", path):
        data = path.read_bytes()
    add_inputs([path])
    return data


def require_unchanged(contents: Mapping[Path, bytes]) -> None:
    """Raise InputError unless each file still has these contents."""
    for path, data in contents.items():
        if read_bytes(path) != data:
            raise InputError("this file has changed since it was read", Place(str(path)))


def readers_of(path: Path) -> int:
    """Count who may read a file, of its owner, its group and all others. None may if it is gone."""
    return (path.stat().st_mode & 0o444).bit_count() if path.exists() else 0


def not_text(path: Path) -> InputError:
    """Make the error for a file with zero bytes, which no format of ours has."""
    cause = "this is not UTF-8 text: it has zero bytes, as UTF-16 does; save the file as UTF-8"
    return EncodingError(cause, Place(str(path)))


def refuse_link_loop(path: Path) -> None:
    """Raise InputError if a path leads into a loop of symbolic links. It would seem missing."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"cannot read: {error.strerror}", Place(str(path))) from None


def names_a_folder(path: AnyPath) -> bool:
    """Say whether an output is a folder: it ends with a slash, or is one and has no suffix."""
    with _reporting("write", Path(path)):
        return os.fspath(path).endswith(("/", os.sep)) or (
            not Path(path).suffix and Path(path).is_dir()
        )


def check_outputs(paths: Iterable[Path]) -> None:
    """Raise InputError if a path is an input, is given twice, or can take no file.

    `write_files` checks the same. Call this to refuse before a long run.
    """
    paths = list(paths)
    clashes, taken = set(inputs_among(paths)), set[Path]()
    for path in paths:
        with _reporting("write", path):
            status = _status(path)
            if status and stat.S_ISDIR(status.st_mode):
                raise InputError("cannot write: it is a folder")
            if path in clashes or real_path(path) in taken:
                raise InputError(
                    "this file is already an input or an output, and the run would overwrite it"
                )
            taken.add(real_path(path))
    folders = {folder for path in taken for folder in path.parents}
    for path in (path for path in paths if real_path(path) in folders):
        raise InputError("cannot write: another output needs it as a folder", Place(str(path)))


def write_files(
    texts: Mapping[Path, str | bytes], originals: Mapping[Path, Path] | None = None
) -> None:
    """Write each text to its path, making folders as needed. Raises as `check_outputs` does.

    Every file is staged beside its target before any target is replaced. A file keeps its
    permissions. A file or new folder that `originals` maps to another gets no more than that has,
    and is its owner's alone if that is gone.
    """
    check_outputs(texts)
    originals = originals or {}
    staged: dict[Path, Path] = {}
    with ExitStack() as undo:
        for path, text in texts.items():
            data = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
            with _reporting("write", path):
                if path.exists() and not path.is_file():  # a pipe or a device must stay one
                    path.write_bytes(data)
                    continue
                _make_folder(path.parent, originals, undo)
                part = staged[path] = real_path(path).with_name(f".{uuid.uuid4().hex}.part")
                undo.callback(_quietly, part.unlink)
                models = [path] if path.exists() else []
                models += [originals[path]] if path in originals else []
                _create(part, data, models)
        for path, part in staged.items():
            with _reporting("write", path):
                part.replace(real_path(path))
        undo.pop_all()


def _make_folder(folder: Path, originals: Mapping[Path, Path], undo: ExitStack) -> None:
    """Make a folder and those above it. `undo` removes the new ones again."""
    for each in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        mode = 0o777
        if each in originals:
            original = _status(originals[each])
            mode = original.st_mode & 0o777 | 0o700 if original else 0o700
        each.mkdir(mode, exist_ok=True)
        undo.callback(_quietly, each.rmdir)


def _create(path: Path, data: bytes, models: list[Path]) -> None:
    """Make a new file, with only those permissions that all the `models` have."""
    with open(path, "xb", opener=partial(os.open, mode=0o600 if models else 0o666)) as file:
        if models and all(model.exists() for model in models):
            _copy_permissions(path, models)
        file.write(data)


def _copy_permissions(path: Path, models: list[Path]) -> None:
    """Give a file the owner and group of the first model, and the rights that all of them give."""
    statuses, mode = [model.stat() for model in models], 0o777
    if hasattr(os, "chown"):
        _quietly(partial(os.chown, path, -1, statuses[0].st_gid))
        _quietly(partial(os.chown, path, statuses[0].st_uid, -1))  # only root may
    for status in statuses:
        mode &= status.st_mode
        if status.st_gid != path.stat().st_gid:  # to the model, this group is among the others
            mode &= 0o707 | (status.st_mode & 0o7) << 3
    if hasattr(os, "getxattr"):
        _quietly(partial(os.removexattr, path, _ACL))  # as inherited from the folder
        with suppress(OSError):
            os.setxattr(path, _ACL, os.getxattr(models[0], _ACL))
    _quietly(partial(path.chmod, mode))  # some file systems have no permissions


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def _quietly(action: Callable[[], object]) -> None:
    with suppress(OSError):
        action()


@contextmanager
def _reporting(verb: str, path: Path) -> Iterator[None]:
    """Turn a failure of the system into an InputError, and place any InputError at `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb}: {error.strerror}", Place(str(path))) from None
    except InputError as error:
        raise error.at(Place(str(path))) from None
