"""The command line. Commands import what they need when they run, so that each starts quickly."""

import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from xlsshare import __version__
from xlsshare.cli.checking import fingerprint, simulate, verify
from xlsshare.cli.exploring import explore
from xlsshare.cli.optimizing import calibrate, explain, opt
from xlsshare.cli.shared import complain
from xlsshare.cli.supervisor import supervised
from xlsshare.errors import MEMORY_ADVICE, InputError, InternalError
from xlsshare.support.inputs import guarding_inputs
from xlsshare.support.memory import is_out_of_memory, seldom_collecting
from xlsshare.support.progress import SHOWN

_BAD_INPUT, _OUR_FAULT, _INTERRUPTED, _BROKEN_PIPE = 2, 70, 130, 141


@click.group(
    commands=[opt, explain, simulate, verify, fingerprint, explore, calibrate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def xlsshare() -> None:
    """Make hardware smaller: put operators that are never needed together on one unit."""


def run(arguments: list[str]) -> int:
    """Run one command line in this process, and return its exit status."""

    @guarding_inputs()
    def command() -> int:
        return int(xlsshare.main(arguments, "xlsshare", standalone_mode=False) or 0)

    return _status_of(command)


def _status_of(command: Callable[[], int]) -> int:
    """Run a command, report any exception, and return the exit status for it.

    Python would exit 1 on an exception, but that status means "different".
    """
    try:
        return command()
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except SystemExit as leaving:
        # click exits by itself after shell completion, and when the reader of a pipe has gone.
        return _BROKEN_PIPE if leaving.code else 0
    except Exception as error:
        if is_out_of_memory(error):
            traceback.clear_frames(error.__traceback__)  # which frees some
            complain(f"error: there is too little memory for this run; {MEMORY_ADVICE}")
            return _BAD_INPUT
        if isinstance(error, InputError):
            complain(f"error: {error}")
            return _BAD_INPUT
        if isinstance(error, OSError) and error.filename:  # such as a folder that is closed to us
            complain(f"error: {error.filename}: {error.strerror}")
            return _BAD_INPUT
        complain(f"internal error: {_described(error)}. Nothing was written; please report this.")
        return _OUR_FAULT


def _described(error: Exception) -> str:
    if isinstance(error, InternalError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {Path(frame.filename).name}:{frame.lineno})"


def main() -> NoReturn:
    """Run the `xlsshare` program, and exit with its status."""
    sys.set_int_max_str_digits(0)  # the limits on widths bound every number
    # NumPy would reserve memory for a thread on each core, which nothing here needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    SHOWN.set(True)
    with seldom_collecting():
        sys.exit(_status_of(lambda: supervised(lambda: run(sys.argv[1:]))))
