"""The command line. Commands import what they need when they run, so that each starts quickly."""

import gc
import signal
import sys
from typing import NoReturn

import click

from xlsshare import __version__
from xlsshare.cli.checking import fingerprint, simulate, verify
from xlsshare.cli.optimizing import calibrate, explain, explore, opt
from xlsshare.cli.shared import complain
from xlsshare.errors import InputError, InternalError
from xlsshare.progress import SHOWN

_BAD_INPUT, _OUR_FAULT, _INTERRUPTED = 2, 70, 130


@click.group(
    commands=[opt, explain, simulate, verify, fingerprint, explore, calibrate],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__)
def xlsshare() -> None:
    """Make hardware smaller: put operators that are never needed together on one unit."""


def run(arguments: list[str]) -> int:
    """The exit status."""
    try:
        return int(xlsshare.main(arguments, "xlsshare", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return _BAD_INPUT
    except InputError as error:
        complain(f"error: {error}")
        return _BAD_INPUT
    except InternalError as error:
        complain(f"internal error: {error}. Nothing was written; please report this.")
        return _OUR_FAULT
    except click.Abort:
        return _INTERRUPTED


def main() -> NoReturn:
    gc.set_threshold(200_000, 50, 100)  # graphs are millions of tuples, and hold no cycles
    sys.set_int_max_str_digits(0)  # the limits on widths bound every number
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    SHOWN.set(True)
    status = run(sys.argv[1:])
    gc.freeze()  # the last collection would only delay the exit
    sys.exit(status)
