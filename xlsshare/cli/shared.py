"""Options and output that several commands have."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xlsshare.errors import InputError

if TYPE_CHECKING:
    from xlsshare.ir.design import Design

Command = Callable[..., Any]
Reader = Callable[..., "Design"]
PATH = click.Path(path_type=Path, readable=False)


def printable(text: str) -> str:
    """Escape unprintable characters, so that users' names cannot move the cursor or end a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(printable(line))


def complain(message: str) -> None:
    for line in message.split("\n"):
        click.echo(printable(line), err=True)


def _options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combine click options into one decorator. The help lists them in this order."""

    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _assigned(settings: Sequence[str]) -> dict[str, str]:
    parts = (setting.partition("=") for setting in settings)
    return {name: value if equals else "1" for name, equals, value in parts}


def reading(command: Command) -> Command:
    """Add the options for reading to a command, and pass it `read`, which loads a design."""

    @_options(
        click.option("--top", metavar="NAME", help="The module, function, proc or block to read."),
        click.option(
            "-I",
            "includes",
            type=PATH,
            multiple=True,
            metavar="DIR",
            help="Search here for includes and imports.",
        ),
        click.option(
            "-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a Verilog macro."
        ),
        click.option(
            "-P",
            "parameters",
            multiple=True,
            metavar="NAME=VALUE",
            help="Set a parameter of the Verilog or DSLX top, or of a Python file's build().",
        ),
    )
    @wraps(command)
    def with_reader(
        top: str | None,
        includes: Sequence[Path],
        defines: Sequence[str],
        parameters: Sequence[str],
        **rest: Any,
    ) -> Any:
        from xlsshare.readers import load

        if bare := [setting for setting in parameters if "=" not in setting]:
            raise InputError(f"-P needs NAME=VALUE, not {bare[0]!r}")
        macros, values = _assigned(defines), _assigned(parameters)
        return command(
            read=partial(load, top=top, includes=includes, defines=macros, parameters=values),
            **rest,
        )

    return with_reader


class _ToStandardError(logging.Handler):
    """A log handler that prints each message to standard error, escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        complain(printable(record.getMessage()))


def _log_passes(context: click.Context, _: click.Parameter, is_verbose: bool) -> None:
    """Show the log of the passes for as long as the command runs."""
    if is_verbose:
        logger, handler = logging.getLogger("xlsshare"), _ToStandardError()
        root = context.find_root()  # which closes even if another option is refused
        root.call_on_close(partial(logger.setLevel, logger.level))
        root.call_on_close(partial(logger.removeHandler, handler))
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)


def _spacings(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, int]:
    """Parse `--spacing` into the cycles of each strobe."""
    found = {}
    for setting in given:
        if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,9})\s*", setting)):
            raise InputError(f"--spacing needs STROBE=N, such as sample=8, not {setting!r}")
        found[match[1]] = int(match[2])
    return found


def _unit_limits(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, int]:
    """Parse `--max-units` into the number of units that each kind may have."""
    found = {}
    for limit in (each for listed in given for each in listed.split(",")):
        kind, _equals, count = (part.strip() for part in limit.partition("="))
        try:
            found[kind] = int(count)
        except ValueError:
            raise InputError(f"--max-units needs KIND=N, such as mul=2, not {limit!r}") from None
    return found


def libraries_or_family(
    _: click.Context, __: click.Parameter, given: Sequence[Path]
) -> Sequence[Path]:
    """Check `--synthesize`: a bare word that names no file was meant as a family."""
    for path in given:
        if str(path) == path.stem and not os.path.lexists(path):
            from xlsshare.cost.families import FAMILIES

            if path.stem not in FAMILIES:
                wanted = f"a Liberty file or a family ({', '.join(FAMILIES)})"
                raise InputError(f"--synthesize needs {wanted}, not {path.stem!r}")
    return given


jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Cores to use. The result is the same for any number.  [default: all]",
)
time_limit_option = click.option(
    "--time-limit",
    type=float,
    metavar="SECONDS",
    help="Stop after about this long, with what has been proved by then.",
)
reset_option = click.option(
    "--reset", metavar="NAME[=LEVEL]", help="The reset.  [default: found from the design]"
)
from_reset = _options(
    click.option(
        "--sequential",
        is_flag=True,
        help="Only the outputs from the first reset on count, so registers may change.",
    ),
    reset_option,
)
assuming = _options(
    click.option(
        "--assume",
        multiple=True,
        metavar="EXPR",
        help="A Verilog expression over ports and registers that holds in every cycle.",
    ),
    click.option(
        "--trust-assertions",
        is_flag=True,
        help="Assume the design's own assert, assume, unique and parallel_case.",
    ),
)
timing_of_ports = _options(
    click.option(
        "--stream",
        multiple=True,
        metavar="GLOB",
        help="The ports of one valid/ready stream, which keeps its handshake.",
    ),
    click.option(
        "--spacing",
        multiple=True,
        callback=_spacings,
        metavar="STROBE=N",
        help="Promise that this input is high at most once in any N cycles.",
    ),
    click.option(
        "--steady",
        multiple=True,
        metavar="GLOB",
        help="Promise that these inputs change only while the reset is on.",
    ),
)
searching = _options(
    click.option(
        "--keep", multiple=True, metavar="GLOB", help="Operators, by name, that must not move."
    ),
    click.option(
        "--effort",
        type=click.Choice(["low", "normal", "high"]),
        default="normal",
        show_default=True,
        help="How many folds to consider.",
    ),
    jobs_option,
    time_limit_option,
)
optimizing = _options(
    click.option(
        "--max-delay",
        metavar="BOUND",
        help="The longest path allowed: a ratio to the original's (1.1), or a time (2500ps).",
    ),
    click.option(
        "--target",
        metavar="NAME|MODEL.json",
        help="The cost model: sky130, xc7, ecp5, ice40up, fpga, or one from calibrate."
        "  [default: sky130, or the family of --synthesize]",
    ),
    click.option(
        "--interval",
        type=int,
        metavar="N",
        help="Take N clock cycles for each of the original's, on fewer units.",
    ),
    click.option(
        "--max-units",
        multiple=True,
        callback=_unit_limits,
        metavar="KIND=N",
        help="At most N units of a kind: mul, div, add, shift or dsp. Picks the least interval.",
    ),
    timing_of_ports,
    searching,
    from_reset,
    assuming,
    click.option(
        "--verify",
        type=click.Choice(["prove", "simulate", "off"]),
        default="prove",
        show_default=True,
        help="How to check the result.",
    ),
    click.option(
        "--cache", type=PATH, metavar="DIR", help="Keep results here, and reuse those that fit."
    ),
    click.option("--dump", type=PATH, metavar="DIR", help="Write the graph after each pass here."),
    click.option(
        "-v",
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=_log_passes,
        help="Log each pass, with its estimates.",
    ),
)
