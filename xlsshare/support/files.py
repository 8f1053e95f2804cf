"""Reading users' text files, and writing outputs whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from xlsshare import limits
from xlsshare.errors import InputError, Place

AnyPath = str | os.PathLike[str]


def several(given: object) -> list[Any]:
    """The items of an iterable, or else a list of the one item. A string is one item."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def read_text(path: Path) -> str:
    """The text of a user's file. Raises InputError if it is too large or cannot be read.

    Bytes that are not UTF-8 are kept, and come out of `write_files` as they went in.
    """
    try:
        limits.require(path.stat().st_size, limits.FILE_BYTES, "the file's size in bytes")
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(str(path))) from None
    except InputError as error:
        raise error.at(Place(str(path))) from None


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read: {error.strerror}", Place(str(path))) from None


def names_a_folder(path: AnyPath) -> bool:
    """Whether an output is a folder: it ends with a slash, or is one and has no suffix."""
    return os.fspath(path).endswith(("/", os.sep)) or (
        not Path(path).suffix and Path(path).is_dir()
    )


def write_files(texts: Mapping[Path, str | bytes]) -> None:
    """Write each text to its path, making folders as needed.

    Every file is staged beside its target before any target is replaced.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            if path.is_dir():
                raise InputError("cannot write: it is a folder", Place(str(path)))
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.resolve().with_name(f".{uuid.uuid4().hex}.part")
            data = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
            staged[path].write_bytes(data)
        for path, part in staged.items():
            part.replace(path.resolve())
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", Place(str(path))) from None
    finally:
        for part in staged.values():
            part.unlink(missing_ok=True)
