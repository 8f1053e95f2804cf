"""What an exploration says besides its figures: the limits of its proofs, hints and notes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from xlsshare.exploration.fronts import Candidate
from xlsshare.exploration.sweep import Series
from xlsshare.report.text import MAY_DIFFER, SAME_BEATS, UNTIL_FILLED
from xlsshare.support.words import counted
from xlsshare.writers import left_out

_ADDED_RESETS = {
    "added": "rst is added",
    "step_rst": "step_rst is added, and the design's own resets are held for whole steps",
}


def limits_of(kept: Sequence[Candidate]) -> Iterator[str]:
    """Say what the points' proofs take on trust, and under what conditions they hold."""
    if kept:
        yield "for values of 0 and 1, and each design as it was read; the reader is trusted"
    for point, result, *_ in kept:
        yield from (f"{point.design}: assuming {text}" for text in result.assumptions)
        if result.needs_filling:
            yield f"{point.design}: with --sequential, {UNTIL_FILLED}"
        if result.schedule and result.schedule.streams:
            yield f"with --stream, {SAME_BEATS}; {MAY_DIFFER}"
            continue
        if point.contract == "proc":
            yield "with an interval of N, each N activations of a proc do one of the original's"
        elif point.contract:
            yield (
                "with an interval of N, each step of N cycles from a reset on does one of the "
                "original's, if the caller holds step_valid and the inputs until step_ready"
            )
        if result.start and not result.is_unchanged:
            yield (
                f"{point.design}: with --sequential, the outputs are the same from {result.start} "
                "on; the registers may differ"
            )
        if result.reset and point.contract != "proc":
            taken = f"the reset is {point.reset}" if point.reset else "no reset was taken"
            added = _ADDED_RESETS.get(point.contract or "")
            yield f"{point.design}: {taken}{f'; with an interval, {added}' if added else ''}"
    for point in (each.point for each in kept):
        if point.ir:
            yield "an .ir file is not read back; its writer is trusted"
        simulated = {
            point.verilog: point.simulated_in_verilog,
            point.pyrtl: point.simulated_in_pyrtl,
        }
        for path, count in simulated.items():
            if count:
                yield f"{path}: on reading back, {counted(count, 'value')} could only be simulated"


def hints_for(series: Sequence[Series], kept: Sequence[Candidate]) -> Iterator[str]:
    """Say which options are worth another run."""
    has_sequential = any(one.options.sequential for one in series)
    for one in series:
        for result in one.solutions.values():
            if result.suggests_sequential and not has_sequential:
                yield (
                    f"{one.variant.name}: --sequential may find more: state decides when some "
                    "operators are needed"
                )
            yield from (
                f"{one.variant.name}: {hint}" for hint in result.hints if not has_sequential
            )
            if result.reset and not result.reset.basis and result.reset.candidates:
                yield (
                    f"{one.variant.name}: the reset may be {' or '.join(result.reset.candidates)}; "
                    "name it with --reset NAME[=LEVEL]"
                )
    if any(each.point.verilog and each.point.measured_area is None for each in kept):
        yield "the figures are estimates; --synthesize compares the points as Yosys measures them"


def notes_on(kept: Sequence[Candidate]) -> Iterator[str]:
    """Yield the notes that `opt` would print for the points."""
    for each in kept:
        notes = list(each.result.notes)
        for path in filter(None, (each.point.verilog, each.point.pyrtl)):
            notes += left_out(each.design, Path(f"*{Path(path).suffix}"))
        name = each.point.design
        yield from (note if note.startswith(f"{name}:") else f"{name}: {note}" for note in notes)
