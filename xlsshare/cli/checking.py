"""The commands that only look: simulate, verify and fingerprint."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from xlsshare.cli.design_arguments import DESIGN_PATH, DesignCommand
from xlsshare.cli.shared import (
    PATH,
    Reader,
    assuming,
    complain,
    from_reset,
    reading,
    say,
    time_limit_option,
    timing_of_ports,
)
from xlsshare.errors import InputError, Place
from xlsshare.support.files import AnyPath, check_outputs, write_files
from xlsshare.support.tables import csv_text

_STATUS = {"proved": 0, "different": 1, "undecided": 3}


@click.command(cls=DesignCommand)
@click.argument("files", nargs=-1, required=True, type=DESIGN_PATH, metavar="FILE...")
@click.option(
    "--vectors",
    type=PATH,
    metavar="FILE",
    help="Inputs, a row for each cycle: .csv or .jsonl. Outputs that it names are checked.",
)
@click.option(
    "--cycles",
    type=click.IntRange(1, 10**7),
    default=16,
    show_default=True,
    metavar="N",
    help="Random rows, with no --vectors.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="For the random rows.")
@click.option("--vcd", type=PATH, metavar="FILE", help="Write the waveforms.")
@from_reset
@timing_of_ports
@reading
def simulate(
    files: Sequence[AnyPath],
    vectors: Path | None,
    cycles: int,
    seed: int,
    vcd: Path | None,
    read: Reader,
    sequential: bool,
    reset: str | None,
    stream: Sequence[str],
    spacing: Mapping[str, int],
    steady: Sequence[str],
) -> int:
    """Run the design on PyRTL's simulator, and print its ports as CSV.

    A design with an interval takes a step for each row. With --stream, a row is a beat.
    Exits 1 if an output is not what the vectors say.
    """
    from xlsshare.simulation.pyrtl_simulator import Simulator
    from xlsshare.simulation.tables import beat_table, cycle_table
    from xlsshare.simulation.vector_files import read_vectors

    design, sequential = read(*files), bool(sequential or spacing or steady)
    simulator = (
        Simulator(design) if stream else Simulator(design, sequential=sequential, reset=reset)
    )
    rows: Sequence[tuple[Place | None, Mapping[str, int]]]
    if vectors:
        elements = (*design.main.elements, *simulator.entity.elements)  # only the first has clocks
        rows = read_vectors(vectors, [element.name for element in elements])
    else:
        rows = [(None, row) for row in simulator.random_rows(cycles, seed, (), spacing, steady)]
    check_outputs([vcd] if vcd else [])
    if stream:
        streams, _ = simulator.streams(stream, steady, reset)
        beats = simulator.beats(stream, steady, reset, [row for _, row in rows], seed)
        table, wrong = beat_table(simulator, streams, rows, beats)
    else:
        table, wrong = cycle_table(simulator, rows)
    write_files({vcd: simulator.vcd()} if vcd else {})
    click.echo(csv_text(table).encode(errors="surrogateescape"), nl=False)
    if wrong:
        complain(f"{wrong[0]} ({len(wrong) - 1} more differ)" if len(wrong) > 1 else wrong[0])
    return 1 if wrong else 0


@click.command(cls=DesignCommand)
@click.argument("designs", nargs=2, type=DESIGN_PATH, metavar="DESIGN DESIGN")
@click.option(
    "--counterexample",
    type=PATH,
    metavar="FILE",
    help="If they differ, write the inputs for simulate --vectors: .csv or .jsonl.",
)
@from_reset
@assuming
@time_limit_option
@reading
def verify(
    designs: Sequence[AnyPath], counterexample: Path | None, read: Reader, **settings: Any
) -> int:
    """Prove two designs equivalent. Exits 0 if proved, 1 if different, 3 if undecided."""
    from xlsshare.flow.verify import verify as compare
    from xlsshare.readers.parameters import read_each

    if counterexample and counterexample.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError("the suffix must be .csv or .jsonl", Place(str(counterexample)))
    one, other = read_each(read, designs)
    check_outputs([counterexample] if counterexample else [])
    found = compare(one, other, **settings)
    say([f"{found.verdict}: {found.detail}" if found.detail else found.verdict])
    if (inputs := found.counterexample) is not None:
        click.echo(line := json.dumps(inputs))
        if counterexample:
            is_csv = counterexample.suffix.lower() == ".csv"
            write_files(
                {counterexample: csv_text([inputs, inputs.values()]) if is_csv else f"{line}\n"}
            )
    return _STATUS[found.verdict]


@click.command(cls=DesignCommand)
@click.argument("designs", nargs=-1, required=True, type=DESIGN_PATH, metavar="DESIGN...")
@reading
def fingerprint(designs: Sequence[AnyPath], read: Reader) -> None:
    """Print a hash of each design's structure. Internal names and order do not count."""
    from xlsshare.ir.fingerprint import fingerprint as of

    say([f"{of(read(path))}  {Path(path)}" for path in designs])
