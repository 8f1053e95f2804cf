"""Looks for a difference between an entity and its optimized form, by random simulation."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import Vectors
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.fields import Fields, number_in
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import mask
from xlsshare.ir.state import main_clock_variables, state_variables
from xlsshare.simulation.cycles import LANES, CycleSimulator
from xlsshare.simulation.stimulus import Draw, Stimulus, vector_count


class Difference(NamedTuple):
    """Values of the sources for which one sink differs."""

    inputs: Mapping[Pin, int]
    sink: Pin
    values: tuple[int, int]

    def __str__(self) -> str:
        inputs = ", ".join(f"{pin}={value}" for pin, value in self.inputs.items())
        ours, theirs = self.values
        return f"{self.sink} is {ours} in one and {theirs} in the other, for {inputs}"


def first_difference(one: Entity, other: Entity, facts: Facts = NO_FACTS) -> Difference | None:
    """Compare the sinks of two entities with the same boundary, on random inputs and state."""
    nodes = one.graph.nodes + other.graph.nodes
    lanes = vector_count(len(nodes))
    draw = Stimulus(nodes, facts, lanes).draw({})
    ours, theirs = (CycleSimulator.of(each, [], lanes).step(draw.vectors) for each in (one, other))
    return _differing_sink(one, ours, theirs, draw)


def first_difference_from_reset(
    one: Entity, other: Entity, facts: Facts, moved: Mapping[str, Fields]
) -> Difference | None:
    """Compare an entity and its result over many cycles, from a state that its reset gives.

    `moved` has, for each register whose value may differ, the fields that hold it.
    """
    nodes, variables = one.graph.nodes + other.graph.nodes, state_variables(other)
    stimulus = Stimulus(nodes, facts, LANES)
    ours = CycleSimulator.of(one, main_clock_variables(one), LANES)
    theirs = CycleSimulator.of(other, [variables[p] for p in ours.state if p in variables], LANES)
    if facts.after_reset:
        draw = stimulus.reset_cycle(ours.state)
        if len(draw.allowed) < LANES:
            return None
        ours.step(*draw)
    starts = {pin.name: each.initial.value for pin, each in variables.items()}
    for pin, variable in state_variables(one).items():
        if pin.name in moved:
            ours.state[pin] = [
                number_in(moved[pin.name], variable.width, starts.__getitem__)
            ] * LANES
    theirs.state = {
        pin: [value & mask(variables[pin].width) for value in ours.state[pin]]
        for pin in theirs.state
    }
    for _ in range(vector_count(len(nodes)) // LANES):
        draw = stimulus.next_cycle(ours.state)
        wanted, found = ours.step(*draw), theirs.step(*draw)
        if difference := _differing_sink(one, wanted, found, draw, moved):
            return difference
    return None


def _differing_sink(
    entity: Entity, ours: Vectors, theirs: Vectors, draw: Draw, ignored: Collection[str] = ()
) -> Difference | None:
    """Find a sink that differs while its guard holds. Those of `ignored` registers may differ."""
    for pin, guard in ((sink.pin, sink.guard) for sink in entity.sinks):
        is_read_address = pin.kind == Memory.kind and pin.role.startswith("read")
        is_ignored = pin.kind == Register.kind and pin.name in ignored
        if is_read_address or is_ignored or pin not in theirs or ours[pin] == theirs[pin]:
            continue
        for lane in draw.allowed:
            if ours[pin][lane] != theirs[pin][lane] and (not guard or ours[guard][lane]):
                return Difference(draw.lane(lane), pin, (ours[pin][lane], theirs[pin][lane]))
    return None
