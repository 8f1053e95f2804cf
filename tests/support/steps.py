"""Holds a stepped netlist against its source under Icarus, with idle cycles and resets."""

import random

from tests.support import tools


def cycles_for(rows, interval, reset, seed=0):
    """The stepped design's inputs for the source's `rows`, and the cycle that ends each step.

    `reset` is a name and its active level. Idle cycles have any inputs, and a reset may cut a step
    short. A row that resets ends no step, and has None.
    """
    rng, (name, level), cycles, ends = random.Random(seed), reset, [], []
    for row in rows:
        for _ in range(rng.choice((0, 0, 0, 1, 3)) if cycles else 0):
            cycles.append(rng.choice(rows) | {name: level ^ 1, "step_valid": 0})
        if row.get(name) == level:
            unfinished = rng.choice(rows) | {name: level ^ 1, "step_valid": 1}
            cycles += [unfinished] * (rng.randrange(interval) if cycles else 0)
            cycles.append(row | {"step_valid": rng.randrange(2)})
            ends.append(None)
        else:
            cycles += [row | {name: level ^ 1, "step_valid": 1}] * interval
            ends.append(len(cycles) - 1)
    return cycles, ends


def outputs_of_steps(netlist, entity, rows, interval, reset=("rst", 1), clock="clk", seed=0):
    """For each row, the netlist's outputs at `step_ready`, which must come then and only then."""
    cycles, ends = cycles_for(rows, interval, reset, seed)
    trace = tools.icarus(netlist, entity, cycles, [clock])
    ready = [k for k, outputs in enumerate(trace) if outputs.pop("step_ready") != "0"]
    assert ready == [end for end in ends if end is not None]
    return [None if end is None else trace[end] for end in ends]


def rows_with_resets(entity, count, reset=("rst", 1), clock="clk", seed=0):
    name, level = reset
    rows = tools.random_rows(entity, count, seed, clocks=[clock])
    return [row | {name: level ^ (k % 13 > 0)} for k, row in enumerate(rows)]


def assert_steps_like(source, original, netlist, result, reset=("rst", 1), clock="clk", seed=0):
    """Each step of `netlist` does what a cycle of `source` does. Both are Verilog."""
    ports = {port.name for port in original.main.elements if port.kind == "port"}
    rows = rows_with_resets(original.main, 60, reset, clock, seed)
    own = [{name: value for name, value in row.items() if name in ports} for row in rows]
    if reset[0] not in ports:  # only the stepped design has one, and it leaves the state alone
        own = [row for row, given in zip(own, rows, strict=True) if given[reset[0]] != reset[1]]
    wanted = tools.icarus(source, original.main, own, [clock] * (clock in ports))
    found = outputs_of_steps(netlist, result.design.main, rows, result.interval, reset, clock, seed)
    if reset[0] in ports:
        wanted = [row for row, step in zip(wanted, found, strict=True) if step is not None]
    tools.assert_refines(wanted, [step for step in found if step is not None])
