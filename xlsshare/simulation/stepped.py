"""Compares each step of a stepped entity with a cycle of the original, on random values."""

from xlsshare.ir.design import Entity
from xlsshare.ir.state import state_variables
from xlsshare.proof.stepping import READY, VALID, Stepping, accesses, while_running
from xlsshare.simulation.differences import LANES, Run, Stimulus, vector_count

_MAX_STEPS = 8


def first_difference_in_steps(original: Entity, stepping: Stepping) -> str | None:
    """Each step starts from a random state, in the registers that were added too."""
    result, lanes = stepping.entity, range(LANES)
    old, new = state_variables(original), state_variables(result)
    stimulus = Stimulus([original, result], while_running(original, stepping.reset))
    phases = {pin: stepping.phases[each.name] for each in accesses(original) for pin in each.sinks}
    ours, theirs = Run(original, list(old.values())), Run(result, list(new.values()))
    nodes = len(result.graph.nodes) * stepping.interval
    for seed in range(min(_MAX_STEPS, vector_count(nodes) // LANES)):
        fixed = {VALID: [1] * LANES, stepping.counter: [stepping.start] * LANES}
        vectors = stimulus.vectors(LANES, seed, dict(fixed))
        rows = stimulus.allowed(vectors, LANES)
        for run in (ours, theirs):
            run.state = {pin: vectors.get(pin, [0] * LANES) for pin in run.state}
        wanted = ours.step(vectors, LANES, lanes) | ours.state | {READY: [1] * LANES}
        cycles = [theirs.step(vectors, LANES, lanes) for _ in range(stepping.interval)]
        for pin in (*result.visible_pins(), *phases, *old):
            found = theirs.state[pin] if pin in old else cycles[phases.get(pin, -1)][pin]
            for row in (row for row in rows if found[row] != wanted[pin][row]):
                return f"{pin} is {found[row]}, and not {wanted[pin][row]}"
    return None
