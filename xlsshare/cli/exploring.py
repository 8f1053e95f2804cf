"""The command that sweeps designs and settings: explore."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import click

from xlsshare.cli.design_arguments import DESIGN_PATH, DesignCommand
from xlsshare.cli.shared import (
    PATH,
    Reader,
    complain,
    libraries_or_family,
    reading,
    reset_option,
    say,
    searching,
    timing_of_ports,
)
from xlsshare.errors import InputError
from xlsshare.support.files import AnyPath


def _intervals(_: click.Context, __: click.Parameter, given: Sequence[str]) -> list[int]:
    """Parse `--interval`: lists such as `2,4` and ranges such as `2-8`."""
    found: list[int] = []
    for item in (each.strip() for listed in given for each in listed.split(",")):
        ends = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", item)
        numbers = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
        if not numbers:
            raise InputError(f"--interval needs numbers, such as 2,4,8 or 2-8, not {item!r}")
        found += numbers
    return found


def _grid(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, list[Any]]:
    """Parse `--grid` into each parameter's values. Whole numbers become `int`."""
    found: dict[str, list[Any]] = {}
    for setting in given:
        name, _equals, listed = (part.strip() for part in setting.partition("="))
        values = [value.strip() for value in listed.split(",")]
        if not name or not all(values):
            raise InputError(f"--grid needs NAME=VALUE,..., such as WIDTH=8,16, not {setting!r}")
        numbered = [int(v) if re.fullmatch(r"-?[0-9]+", v) else v for v in values]
        found[name] = list(dict.fromkeys([*found.get(name, ()), *numbered]))
    return found


def _note(text: str) -> None:
    complain(f"note: {text}")


@click.command(cls=DesignCommand)
@click.argument("designs", nargs=-1, required=True, type=DESIGN_PATH, metavar="DESIGN...")
@click.option(
    "-o",
    "out",
    type=PATH,
    required=True,
    metavar="DIR",
    help="Where the points, the page and the netlists go.",
)
@click.option(
    "--max-delay",
    "max_delays",
    multiple=True,
    metavar="BOUND",
    help="A bound to try.  [default: a spread from the original's delay up]",
)
@click.option(
    "--interval",
    "intervals",
    multiple=True,
    callback=_intervals,
    metavar="N,...",
    help="Also try these numbers of cycles for each result, such as 2,4,8 or 2-8.",
)
@click.option("--sequential", is_flag=True, help="Also try each setting with --sequential.")
@reset_option
@timing_of_ports
@click.option(
    "--grid",
    multiple=True,
    callback=_grid,
    metavar="NAME=VALUE,...",
    help="Try each design with each of these values of a parameter.",
)
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME|MODEL.json",
    help="A cost model to try.  [default: sky130, or the family of --synthesize]",
)
@click.option(
    "--synthesize",
    type=PATH,
    multiple=True,
    callback=libraries_or_family,
    metavar="LIBERTY|FAMILY",
    help="Rank the points as Yosys measures them: on a cell library, or on xc7, ecp5 or ice40up.",
)
@click.option(
    "--cache",
    type=PATH,
    metavar="DIR",
    help="Where solved points are kept.  [default: cache/ in the output]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@searching
@reading
def explore(
    designs: Sequence[AnyPath], scheduler: str | None, read: Reader, **settings: Any
) -> int:
    """Find the front of area against speed for each DESIGN, a file or a folder of them."""
    from xlsshare import exploration
    from xlsshare.exploration.executors import on_dask
    from xlsshare.exploration.front_report import front_notes, front_summary

    settings["targets"] = settings["targets"] or None
    with ExitStack() as stack:
        executor = stack.enter_context(on_dask(scheduler, _note)) if scheduler else None
        found = exploration.explore(designs, executor=executor, read=read, **settings)
    for failure in found.failures:
        complain(f"error: {failure}")
    for note in front_notes(found):
        _note(note)
    say([*front_summary(found), f"wrote {settings['out'] / 'index.html'}"])
    return 2 if found.failures else 0
