"""Runs rows of vectors into the table that `simulate` prints, and lists the outputs that differ."""

from collections.abc import Sequence

from xlsshare.errors import InputError, Place
from xlsshare.proof.streams import Stream
from xlsshare.simulation.beats import WITHDRAWN, Beats
from xlsshare.simulation.pyrtl_simulator import Row, Simulator, fitted

Rows = Sequence[tuple[Place | None, Row]]
Table = list[list[object]]


def cycle_table(simulator: Simulator, rows: Rows) -> tuple[Table, list[str]]:
    """Run a cycle or a step for each row."""
    table: Table = [[*simulator.inputs, *simulator.outputs]]
    wrong = []
    for place, row in rows:
        try:
            outputs = simulator.step(row)
            expected = {
                n: fitted(n, row[n], width) for n, width in simulator.outputs.items() if n in row
            }
        except InputError as error:
            raise error.at(place) from None
        inputs = simulator.completed(row)
        table.append([*(inputs[name] for name in simulator.inputs), *outputs.values()])
        wrong += [
            f"{place}: {n} is {outputs[n]}, not {row[n]}"
            for n in expected
            if expected[n] != outputs[n] and simulator.gives_outputs(row)
        ]
    return table, wrong


def beat_table(
    simulator: Simulator, streams: Sequence[Stream], rows: Rows, beats: Beats
) -> tuple[Table, list[str]]:
    """Put the nth beat of each output beside the nth row. A cell with no beat is empty."""
    inputs = [pin.name for each in streams if each.is_input for pin in each.data]
    outputs = {
        pin.name: beats[each.valid.name]
        for each in streams
        if not each.is_input
        for pin in each.data
    }
    table: Table = [[*inputs, *outputs]]
    wrong = [
        f"{valid} withdrew or changed a beat" for valid, own in beats.items() if WITHDRAWN in own
    ]
    for number in range(max(len(rows), *map(len, beats.values()))):
        place, row = rows[number] if number < len(rows) else (None, {})
        found = {name: own[number].get(name) for name, own in outputs.items() if number < len(own)}
        table.append(
            [*(row.get(name, "") for name in inputs), *(found.get(name, "") for name in outputs)]
        )
        for name in (name for name in outputs if name in row):
            if fitted(name, row[name], simulator.outputs[name]) != found.get(name):
                wrong.append(f"{place}: {name} is {found.get(name, 'missing')}, not {row[name]}")
    return table, wrong
