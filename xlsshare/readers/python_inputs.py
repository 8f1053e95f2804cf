"""The files that a Python design reads: the modules that it imports, and the data that it opens."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.util import resolve_name, source_from_cache
from pathlib import Path
from typing import Any

from xlsshare.errors import InputError
from xlsshare.support.files import read_text
from xlsshare.support.inputs import add_inputs

# The imports of installed code, ours included, are not followed.
_LIBRARIES = [
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
]
_OPENED: ContextVar[list[Path] | None] = ContextVar("opened", default=None)


@contextmanager
def noting_inputs_of(*scripts: Path) -> Iterator[None]:
    """Count as inputs some scripts, and whatever Python code reads while it runs in the block."""
    _listen()
    token = _OPENED.set(opened := list[Path]())
    try:
        yield
    except InputError:
        for module in [path for path in opened if path.suffix == ".py" and path.is_file()]:
            read_text(module)  # refuses UTF-16, of which Python says only that it has null bytes
        raise
    finally:
        _OPENED.reset(token)
        add_inputs(_imported_by([*scripts, *map(_source_of, opened)]))


@cache
def _listen() -> None:
    """Install the hook, once: Python cannot remove one."""
    sys.addaudithook(_note_open)


def _note_open(event: str, arguments: tuple[Any, ...]) -> None:
    """Record a file that is opened for reading. Python calls this on every audit event."""
    if event == "open" and (opened := _OPENED.get()) is not None:
        file, _, flags = arguments
        if not isinstance(file, int) and not flags & os.O_WRONLY:
            opened.append(Path(os.fsdecode(file)).absolute())


def _source_of(path: Path) -> Path:
    """Give the source of a compiled module, which Python does not open. Any other path stays."""
    with suppress(ValueError):
        return Path(source_from_cache(str(path)))
    return path


def _imported_by(files: list[Path]) -> set[Path]:
    """Collect some files, and those of the loaded modules that they import, at any depth.

    A module that was loaded earlier opens no file, so only the import statements show it.
    """
    found, waiting = set(files), [(path, "") for path in files]
    while waiting:
        importer, package = waiting.pop()
        if importer.suffix.lower() != ".py" or any(map(importer.is_relative_to, _LIBRARIES)):
            continue
        for module in map(sys.modules.get, _import_names(importer, package)):
            file = getattr(module, "__file__", None)
            if file and (path := Path(file)) not in found:
                found.add(path)
                waiting.append((path, getattr(module, "__package__", None) or ""))
    return found


def _import_names(path: Path, package: str) -> Iterator[str]:
    """Yield all that a file's import statements may name, with the packages above each."""
    names = []
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    names += [f"{base}.{alias.name}" for alias in node.names]
    for parts in (name.split(".") for name in names):
        yield from (".".join(parts[: count + 1]) for count in range(len(parts)))
