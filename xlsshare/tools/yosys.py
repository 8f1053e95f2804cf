"""Running Yosys. Always in a child process: it ends the process it is in on any error."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from xlsshare.errors import InputError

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
    """A path as one word of a script."""
    if any(c in str(path) for c in '"\r\n'):
        raise InputError(f"Yosys cannot take the path {str(path)!r}")
    return f'"{path.as_posix()}"'


def run_yosys(
    script: Sequence[str], *, prefer_installed: bool = False, timeout: float | None = None
) -> str:
    """Run a Yosys script, and return its log. Raises YosysError if it fails.

    The `pyosys` package serves unless a `yosys` on PATH is needed or preferred.
    """
    installed, packaged = shutil.which("yosys"), importlib.util.find_spec("pyosys")
    if installed and (prefer_installed or not packaged):
        command = [installed, "-Q", "-T", "-s"]
    elif packaged:
        command = [sys.executable, "-P", "-c", _CHILD]
    else:
        raise InputError("this needs Yosys: install the pyosys package, or put yosys on PATH")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "script.ys")
        path.write_text("\n".join([*script, ""]), encoding="utf-8")
        done = subprocess.run(
            [*command, path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            timeout=timeout,
        )
    log = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise YosysError(log)
    return log
