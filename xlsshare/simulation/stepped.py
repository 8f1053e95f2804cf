"""Compares each step of a stepped entity with a cycle of the original, on random values."""

from xlsshare.ir.design import Entity
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import state_variables
from xlsshare.proof.stepping import READY, VALID, Stepping, accesses, while_running
from xlsshare.simulation.cycles import LANES, CycleSimulator
from xlsshare.simulation.differences import Difference
from xlsshare.simulation.stimulus import Stimulus, vector_count

_MAX_STEPS = 8


def first_difference_in_steps(original: Entity, stepping: Stepping) -> Difference | None:
    """Find a difference in some steps. Each starts from a random state, in added registers too."""
    result, all_lanes = stepping.entity, range(LANES)
    old, new = state_variables(original), state_variables(result)
    facts = while_running(original, stepping.reset)
    stimulus = Stimulus(original.graph.nodes + result.graph.nodes, facts, LANES)
    phases = {pin: stepping.phases[each.name] for each in accesses(original) for pin in each.sinks}
    on_other_ports = {address_pin(pin) for pair in stepping.ports.items() for pin in pair}
    phases = {pin: phase for pin, phase in phases.items() if pin not in on_other_ports}
    ours = CycleSimulator.of(original, old.values(), LANES)
    theirs = CycleSimulator.of(result, new.values(), LANES)
    step_count = vector_count(len(result.graph.nodes) * stepping.interval) // LANES
    for _ in range(min(_MAX_STEPS, step_count)):
        draw = stimulus.draw({VALID: [1] * LANES, stepping.counter: [stepping.start] * LANES})
        for simulator in (ours, theirs):
            simulator.state = {pin: draw.vectors.get(pin, [0] * LANES) for pin in simulator.state}
        wanted = ours.step(draw.vectors, all_lanes) | ours.state | {READY: [1] * LANES}
        cycles = [theirs.step(draw.vectors, all_lanes) for _ in range(stepping.interval)]
        for pin in (*result.visible_pins(), *phases, *old):
            # An access shows in its own phase, and an output in the last.
            found = theirs.state[pin] if pin in old else cycles[phases.get(pin, -1)][pin]
            for lane in draw.allowed:
                if found[lane] != wanted[pin][lane]:
                    return Difference(draw.lane(lane), pin, (wanted[pin][lane], found[lane]))
    return None
