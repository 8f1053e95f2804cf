"""Finds state whose simulation depends on the order of events within one instant.

A netlist has the logic of its source, but not its order of events. Where the two may simulate
differently for that reason, the user is told.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.graph import fan_in
from xlsshare.readers.verilog.draft import Draft, Edge
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.linking import Linker
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.state import LiveState


class _Sampler(NamedTuple):
    """A register or a write port. `clock` and `inputs` are linked; `draft_clock` is not."""

    name: str
    place: Place | None
    clock: Edge
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    draft_clock: int | None = None
    is_blocking: bool = False


def find_races(draft: Draft, drivers: DriverMap, linker: Linker, state: LiveState) -> list[str]:
    """Write one note for each process that takes part in a race, and fill `draft.racing`."""
    return [*_sampling_races(draft, drivers, linker, state), *_colliding_writes(state)]


def _colliding_writes(state: LiveState) -> Iterator[str]:
    """Yield a note for each memory that two blocks write on one edge."""
    for array, (_, writes) in state.memories.items():
        first: dict[Edge, Place | None] = {}
        others = [w for w in writes if first.setdefault(w.clock, w.place) != w.place]
        for write in others[:1]:
            text = f"a race: another block writes {array.name} on the same edge"
            yield f"{write.place}: {text}; if both write one word, tools differ on which wins"


def _sampling_races(
    draft: Draft, drivers: DriverMap, linker: Linker, state: LiveState
) -> list[str]:
    """Write a note for each block that samples state which may change in the same instant."""
    samplers, nodes = list(_samplers(linker, state)), linker.b.nodes
    late = {
        clock: _passes_a_nonblocking_assignment(draft, drivers, clock)
        for clock in {sampler.draft_clock for sampler in samplers}
        if clock is not None
    }
    behind_clocks = fan_in(nodes, {sampler.clock.signal for sampler in samplers})
    is_derived = any(output in behind_clocks for s in samplers for output in s.outputs)
    if not is_derived and not any(late.values()) and not any(s.is_blocking for s in samplers):
        return []

    # For each node, the samplers that it depends on, as one bit for each.
    reads = [0] * len(nodes)
    for number, sampler in enumerate(samplers):
        for output in sampler.outputs:
            reads[output] |= 1 << number
    for at, node in enumerate(nodes):
        for arg in node.args:
            reads[at] |= reads[arg]

    def read_by(*values: int) -> list[_Sampler]:
        found, others = 0, []
        for value in values:
            found |= reads[value]
        while found:
            others.append(samplers[(found & -found).bit_length() - 1])
            found &= found - 1
        return others

    notes: dict[Place | None, str] = {}
    for sampler in samplers:
        # The clocks that tick in the same instant as this one, but before it.
        earlier, pending = set[Edge](), read_by(sampler.clock.signal)
        while pending:
            if (clock := pending.pop().clock) not in earlier:
                earlier.add(clock)
                pending += read_by(clock.signal)
        is_late = sampler.draft_clock is not None and late[sampler.draft_clock]
        own_cone = fan_in(nodes, [sampler.clock.signal]) if is_late else ()
        for other in read_by(*sampler.inputs):
            if other.clock in earlier or (
                other.clock.signal in own_cone and other.draft_clock != sampler.draft_clock
            ):
                why = "whose clock its own is derived from"
            elif (
                other.is_blocking and other.clock == sampler.clock and other.place != sampler.place
            ):
                why = "which another block assigns with = on the same edge"
            else:
                continue
            notes.setdefault(
                sampler.place,
                f"{sampler.place}: a race: {sampler.name} samples {other.name}, {why}; "
                "the source and the netlist may simulate one cycle apart",
            )
    draft.racing.update(filter(None, notes))
    return list(notes.values())


def _samplers(linker: Linker, state: LiveState) -> Iterator[_Sampler]:
    """List every flip-flop and every memory write port that the design needs."""
    for pieces in state.words.values():
        for driver, control, d, _ in pieces:
            if driver.flip_flop:
                yield _Sampler(
                    driver.signal.name,
                    driver.place,
                    Edge(control.clock, control.rising),
                    inputs=(d,),
                    outputs=(linker.storage_node(driver),),
                    draft_clock=driver.flip_flop.clock.signal,
                    is_blocking=driver.is_blocking,
                )
    for array, (reads, writes) in state.memories.items():
        words = tuple(linker.b.source(pin, array.word_width) for pin in reads)
        for _, clock, address, data, mask, place, is_blocking in writes:
            inputs = (address, data, mask)
            yield _Sampler(array.name, place, clock, inputs, words, is_blocking=is_blocking)


def _passes_a_nonblocking_assignment(draft: Draft, drivers: DriverMap, clock: int) -> bool:
    """Say whether a clock comes through logic such as `always @* gated <= clk & enable`."""
    pending, seen = [clock], set[int]()
    while pending:
        for at in fan_in(draft.b.nodes, [pending.pop()]) - seen:
            seen.add(at)
            if signal := draft.placeholders.get(at):
                for driver in drivers.drivers_of(signal, Span(0, signal.width)):
                    if not drivers.is_storage(driver):
                        if not driver.is_blocking:
                            return True
                        pending.append(driver.value)
    return False
