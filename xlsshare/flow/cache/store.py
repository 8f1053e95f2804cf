"""Keeps cache entries by key. An entry appears whole, and one that is damaged counts as missing."""

import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from xlsshare.ir.fingerprint import digest_of
from xlsshare.support.files import check_outputs, write_files

FORMAT = 3


class Cache(Protocol):
    """A place that keeps a text for each key."""

    def get(self, key: str) -> str | None:
        """Return the text for a key, or None if there is none."""

    def put(self, key: str, text: str) -> None:
        """Keep a text, in place of any other for its key."""


class CacheFolder:
    """A cache with a file for each key: a line with a checksum, and a line with the text."""

    def __init__(self, folder: Path) -> None:
        check_outputs([folder / "entry.jsonl"])  # so that a file in its place is refused at once
        self._folder = folder

    def get(self, key: str) -> str | None:
        path = self._folder / f"{key}.jsonl"
        with suppress(OSError, UnicodeError):
            # It is no input of the user's, which `read_text` would keep from being written again.
            head, _, text = (path.read_text("ascii") if path.is_file() else "").partition("\n")
            if head == _head(key, text):
                return text
        return None

    def put(self, key: str, text: str) -> None:
        path = self._folder / f"{key}.jsonl"
        _clear(path)
        write_files({path: f"{_head(key, text)}\n{text}"})


def _clear(path: Path) -> None:
    """Take away what stands in an entry's place, since a write would keep its kind and its rights.

    A folder may hold anything, so it is only renamed. A readable file stays until it is replaced,
    since another run may be writing the same entry.
    """
    with suppress(OSError):  # the write that follows reports it
        if path.is_dir() and not path.is_symlink():
            path.rename(path.with_suffix(f".{uuid.uuid4().hex}.damaged"))
        elif path.is_symlink() or (path.exists() and not _is_readable_file(path)):
            path.unlink()


def _is_readable_file(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK)


def _head(key: str, text: str) -> str:
    return json.dumps({"version": FORMAT, "checksum": digest_of(key, text).hex()})
