"""Running Yosys. Always in a child process: it ends the process it is in on any error."""

import importlib.util
import re
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import InputError, KilledError
from xlsshare.support.files import write_files
from xlsshare.support.programs import run_program, scratch_folder

_OLDEST = (0, 57)  # before this, `stat` prints its counts in another form
_CHILD = """
import sys
from pyosys import libyosys
design = libyosys.Design()
for line in open(sys.argv[1], encoding="utf-8"):
    libyosys.run_pass(line.strip(), design)
"""


class YosysError(Exception):
    """A run of Yosys failed. The message is its log."""


def quoted(path: Path) -> str:
    """Quote a path as one word of a Yosys script."""
    if any(c in str(path) for c in '"\r\n'):
        raise InputError(f"Yosys cannot take the path {str(path)!r}")
    return f'"{path.as_posix()}"'


class _Yosys(NamedTuple):
    """A Yosys that can be run: its version, and the command that takes a script."""

    version: str
    command: list[str]


def yosys_version() -> str:
    """Give the version of the Yosys that synthesizes."""
    return _choose_yosys(prefer_installed=True).version


def _choose_yosys(*, prefer_installed: bool) -> _Yosys:
    """Choose a recent `yosys` on PATH or the `pyosys` package. Raises InputError if neither is."""
    is_packaged, program = importlib.util.find_spec("pyosys"), shutil.which("yosys")
    program = program and str(Path(program).absolute())
    if program and (prefer_installed or not is_packaged):
        version = _version_of(program)
        number = re.search(r"(\d+)\.(\d+)", version)
        if number and (int(number[1]), int(number[2])) >= _OLDEST:
            return _Yosys(version, [program, "-Q", "-T", "-s"])
    if not is_packaged:
        wanted = "Yosys {}.{} or later".format(*_OLDEST)
        raise InputError(f"this needs {wanted}: install the pyosys package, or put yosys on PATH")
    from importlib import metadata  # slow to import, and most runs need no Yosys

    return _Yosys(f"pyosys {metadata.version('pyosys')}", [sys.executable, "-P", "-c", _CHILD])


@cache
def _version_of(program: str) -> str:
    return run_program([program, "-V"]).stdout.decode(errors="replace").strip()


def run_yosys(
    script: Sequence[str],
    *,
    prefer_installed: bool = False,
    timeout: float | None = None,
    files: Mapping[str, str | bytes] | None = None,
) -> str:
    """Run a Yosys script, and return its log. Raises YosysError if it fails.

    With `files`, it runs in a temporary folder that holds them.
    The `pyosys` package serves, unless a recent `yosys` on PATH is needed or preferred.
    """
    command = _choose_yosys(prefer_installed=prefer_installed).command
    texts = {**(files or {}), "script.ys": "\n".join([*script, ""])}
    with scratch_folder() as folder:
        write_files({folder / name: text for name, text in texts.items()})
        done = run_program(
            [*command, folder / "script.ys"],
            folder=folder if files else None,
            # Yosys leaves copies of the library there, and does not quote that path for ABC.
            variables={"TMPDIR": "." if files else str(folder)},
            timeout=timeout,
        )
    if done.returncode == -signal.SIGKILL:
        raise KilledError.of("Yosys", done.returncode)
    log = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode and re.search(r"ERROR: ABC.* (status|return code) (9|137)\b", log):
        raise KilledError.of("ABC", -signal.SIGKILL)
    if done.returncode:
        raise YosysError(log)
    return log
