"""Drives a design's streams with lawful sources and sinks, and collects its beats."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest

from xlsshare import limits
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.state import state_variables
from xlsshare.proof.streams import Stream
from xlsshare.simulation.cycles import CycleSimulator
from xlsshare.simulation.stimulus import random_vectors

Row = Mapping[str, int]
Beats = dict[str, list[dict[str, int]]]  # by the name of each output stream's `valid`

_BEATS_IN_A_TEST = 16
_QUIET_CYCLES = 140  # with no handshake and no stall, after which the last beat is taken to be out
_MOST_QUIET_CYCLES = 4 * limits.INTERVAL  # while a source is waiting
WITHDRAWN = {"withdrawn or changed": 1}  # stands among the beats for one that was not held


def beats_of(
    step: Callable[[Row], Row],
    streams: Sequence[Stream],
    reset: ResetSignal | None,
    rows: Sequence[Row],
    rng: random.Random | None,
) -> Beats:
    """Reset a design, give each input stream a beat from each row, and return the outputs' beats.

    `step` runs one cycle. Inputs of no stream keep the first row's values. With `rng`, sources and
    sinks stall at random.
    """
    sources = [each for each in streams if each.is_input]
    sinks = [each for each in streams if not each.is_input]
    given = dict(rows[0]) | {(e.valid if e.is_input else e.ready).name: 0 for e in streams}
    if reset:
        step(given | {reset.pin.name: reset.level})
        given[reset.pin.name] = reset.level ^ 1
    sent, found = (
        dict.fromkeys(sources, 0),
        {each.valid.name: list[dict[str, int]]() for each in sinks},
    )
    offered, quiet, patience = dict[Stream, dict[str, int]](), 0, _QUIET_CYCLES
    while quiet < (patience if min(sent.values()) == len(rows) else _MOST_QUIET_CYCLES):
        for stream in (each for each in sources if not given[each.valid.name]):
            is_valid = sent[stream] < len(rows) and (rng is None or rng.random() < 0.5)
            row = rows[sent[stream]] if is_valid else rows[-1 - quiet % len(rows)]
            given |= {pin.name: row[pin.name] for pin in stream.data} | {
                stream.valid.name: is_valid
            }
        given |= {each.ready.name: rng is None or rng.random() < 0.4 for each in sinks}
        shown, quiet = step(given), quiet + 1
        for stream in (e for e in sources if given[e.valid.name] and shown[e.ready.name]):
            sent[stream] += 1
            given[stream.valid.name], patience, quiet = 0, max(patience, 4 * quiet), 0
        for stream in sinks:
            beats = found[stream.valid.name]
            beat = (
                {p.name: shown[p.name] for p in stream.data} if shown[stream.valid.name] else None
            )
            if stream in offered and offered.pop(stream) != beat:
                beats.append(WITHDRAWN)
            if beat is not None and not given[stream.ready.name]:
                offered[stream] = beat
            elif beat is not None:
                beats.append(beat)
                quiet = 0 if len(beats) < limits.INTERVAL * len(rows) else _MOST_QUIET_CYCLES
    return found


def different_beats(one: Beats, other: Beats) -> str | None:
    """Describe the first beat in which two runs differ, if there is one."""
    for valid, beats in one.items():
        for number, pair in enumerate(zip_longest(beats, other[valid])):
            if WITHDRAWN in pair:
                return f"beat {number} of {valid} was withdrawn or changed before it was taken"
            if pair[0] != pair[1]:
                first, second = ("missing" if beat is None else beat for beat in pair)
                return f"beat {number} of {valid} is {first} in one, and {second} in the other"
    return None


def random_beats_of(
    entity: Entity, streams: Sequence[Stream], reset: ResetSignal | None, *, stalls: bool
) -> Beats:
    """Run an entity on some random beats, which are the same for any entity with its ports."""
    simulator = CycleSimulator.of(entity, state_variables(entity).values(), lanes=1)
    widths = {port.pin(): port.type.width for port in entity.ports("input")}
    columns = random_vectors(widths, _BEATS_IN_A_TEST, seed=0)
    rows = [{pin.name: each[k] for pin, each in columns.items()} for k in range(_BEATS_IN_A_TEST)]
    clocks = {pin: [0] for pin in entity.graph.sources if pin.kind == "input"}

    def step(row: Row) -> Row:
        values = simulator.step(clocks | {pin: [int(row[pin.name])] for pin in widths}, clocked=[0])
        return {pin.name: each[0] for pin, each in values.items() if pin.kind == "output"}

    return beats_of(step, streams, reset, rows, random.Random(0) if stalls else None)
