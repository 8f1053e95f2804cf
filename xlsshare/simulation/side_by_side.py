"""Runs two designs side by side on PyRTL's simulator, and compares their outputs."""

from collections.abc import Iterable, Mapping
from typing import Any

from xlsshare.analysis.reset import possible_resets
from xlsshare.errors import InputError
from xlsshare.ir.design import Design
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.proof.stepping import READY, STEP_RESET, VALID
from xlsshare.readers import load
from xlsshare.simulation.beats import different_beats
from xlsshare.simulation.pyrtl_simulator import Row, Simulator
from xlsshare.support.files import several


def assert_behaves_alike(
    one: Any,
    other: Any,
    vectors: Iterable[Row] | None = None,
    *,
    cycles: int = 200,
    seed: int = 0,
    sequential: bool = False,
    reset: str | None = None,
    stream: Iterable[str] = (),
    spacing: Mapping[str, int] | None = None,
    steady: Iterable[str] = (),
) -> None:
    """Simulate two designs side by side, and raise AssertionError at the first difference.

    Each is a `Design`, a path or a `pyrtl.Block`. With no `vectors`, they are seeded random ones.
    With `sequential`, both are first reset. A design with an interval takes a step for each row.
    With `stream`, a row is a beat of each input stream, and the output beats are compared under
    random stalls. Random rows keep the promises of `spacing` and `steady`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    one, other = (each if isinstance(each, Design) else load(each) for each in (one, other))
    if several(stream):
        mismatch = _first_wrong_beat(
            one, other, vectors, cycles, seed, (several(stream), several(steady), reset)
        )
    else:
        sequential = bool(sequential or spacing or several(steady))
        mismatch = first_mismatch(
            one,
            other,
            vectors,
            cycles,
            seed,
            sequential=sequential,
            reset=reset,
            spacing=spacing,
            steady=steady,
        )
    if mismatch:
        raise AssertionError(mismatch)


def _first_wrong_beat(
    one: Design,
    other: Design,
    vectors: Iterable[Row] | None,
    count: int,
    seed: int,
    ports: tuple[list[str], list[str], str | None],
) -> str | None:
    """Compare two designs' beats. `ports` has the streams, the steady inputs and the reset."""
    first, second = Simulator(one), Simulator(other)
    if odd := _unmatched_ports(first, second):
        return f"the ports differ: {', '.join(f'{n} ({w} bits)' for n, w in odd)}"
    rows = first.random_rows(count, seed) if vectors is None else list(vectors)
    wanted = first.beats(*ports, rows, seed)
    if not any(wanted.values()):
        raise InputError("the first design gives no beat, so nothing would be compared")
    return different_beats(wanted, second.beats(*ports, rows, seed + 1))


def first_mismatch(
    one: Design,
    other: Design,
    vectors: Iterable[Row] | None,
    cycles: int,
    seed: int,
    *,
    sequential: bool,
    reset: str | None,
    spacing: Mapping[str, int] | None = None,
    steady: Iterable[str] = (),
) -> str | None:
    """Simulate two designs on the same rows, and describe their first difference, if any."""
    if reset is not None and not sequential:
        raise InputError("a reset is named only for --sequential")
    first, second = Simulator(one), Simulator(other)
    # Where only one design is stepped, the other is its original, and says which the reset is.
    original, stepped = first, second
    if first.handshake and not second.handshake:
        original, stepped = second, first
    if odd := _unmatched_ports(original, stepped):
        return f"the ports differ: {', '.join(f'{n} ({w} bits)' for n, w in odd)}"
    own = original.own_reset(reset) if sequential or stepped.handshake else None
    resets = _reset_alike(original, stepped, own, is_applied=sequential)
    rows = (
        original.random_rows(cycles, seed, resets, spacing, steady)
        if vectors is None
        else list(vectors)
    )
    if not rows:
        raise InputError("there are no vectors, so nothing would be compared")
    for cycle, row in enumerate(rows):
        if stepped.handshake and not original.handshake and STEP_RESET.name in row:
            if not stepped.gives_outputs(row):  # the original has no such cycle
                stepped.step(row)
                continue
            row = {name: value for name, value in row.items() if name != STEP_RESET.name}
        ours, theirs = first.step(row), second.step(row)
        differing = [name for name in ours if name in theirs and ours[name] != theirs[name]]
        if differing and stepped.gives_outputs(row):
            name = differing[0]
            advice = _advice(one if original is first else other) if sequential and not own else ""
            return (
                f"cycle {cycle}: {name} is {ours[name]} in the first design and {theirs[name]} "
                f"in the second, for {dict(row)}{advice}"
            )
    return None


def _unmatched_ports(original: Simulator, stepped: Simulator) -> list[tuple[str, int]]:
    """List the names and widths of the ports that only one has, but for those of a handshake."""
    ours, theirs = ({*side.inputs.items(), *side.outputs.items()} for side in (original, stepped))
    odd = ours ^ theirs
    if stepped.handshake:
        added = VALID.name, READY.name, stepped.handshake.reset.pin.name, *stepped.clocks
        odd -= {(name, 1) for name in added}
    return sorted(odd)


def _reset_alike(
    original: Simulator, stepped: Simulator, own: ResetSignal | None, *, is_applied: bool
) -> list[ResetSignal | None]:
    """Give both simulators the original's reset. Return the resets that random rows must drive."""
    for side in (original, stepped):
        side.take_reset(own, is_applied=is_applied)
    resets = [own]
    if stepped.handshake:
        original.defaults |= {n: v for n, v in stepped.defaults.items() if n in original.inputs}
        if stepped.handshake.reset.pin.name in original.inputs:
            resets.append(stepped.handshake.reset)
    if original.opening_row is not None:
        level = {own.pin.name: own.level} if own else {}
        original.opening_row = dict.fromkeys(original.data_inputs, 0) | level
    stepped.opening_row = original.opening_row
    return resets


def _advice(design: Design) -> str:
    """Return a clause that suggests `--reset` with the inputs that may be it, or "" if none."""
    names = " or ".join(possible_resets(hardware_of(design)))
    return f"; no reset was applied: if it is {names}, name it with --reset" if names else ""
