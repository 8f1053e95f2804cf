"""Holds a stepped netlist against its source under Icarus, with idle cycles and resets."""

import random

from tests.support import tools


def cycles_for(rows, interval, reset, seed=0, *, needs_a_start=True):
    """Give the stepped design's inputs for the source's `rows`, and the cycle that ends each step.

    `reset` is the name and the active level of the input that ends a step. If it is the source's
    own, a row that has it on ends no step, and has None. If it was added, it comes at random
    between the rows. Either may cut a step short. Idle cycles have any other inputs.
    """
    rng, (name, level), cycles, ends = random.Random(seed), reset, [], []

    def running(row, valid):
        return row | {name: level ^ 1, "step_valid": valid}

    def end_a_step(row):
        cycles.extend([running(rng.choice(rows), 1)] * (rng.randrange(interval) if cycles else 0))
        cycles.append(row | {name: level, "step_valid": rng.randrange(2)})

    for row in rows:
        for _ in range(rng.choice((0, 0, 0, 1, 3)) if cycles else 0):
            cycles.append(running(rng.choice(rows), 0))
        if row.get(name) == level:
            end_a_step(row)
            ends.append(None)
            continue
        if name not in row and (rng.random() < 0.15 if cycles else needs_a_start):
            end_a_step(rng.choice(rows))
        cycles += [running(row, 1)] * interval
        ends.append(len(cycles) - 1)
    return cycles, ends


def step_ender(result):
    """Give the input that ends a step, and its level, as the result reports them."""
    reset = result.reset
    added = {"step_rst": ("step_rst", 1), "added": ("rst", 1)}
    return added.get(reset.contract, (reset.name, reset.level))


def assert_rows_alike(source, original, netlist, result, rows, seed=0, setup="", skipped=0, **how):
    """Assert that each step of `netlist` does what a cycle of `source` does. Both are Verilog.

    `step_ready` must come in the last cycle of each step, and only then. The outputs of the first
    `skipped` rows do not count.
    """
    clock = result.reset.clock
    own_clock = [clock] * any(each.name == clock for each in original.main.elements)
    wanted = tools.icarus(source, original.main, rows, own_clock, setup)
    cycles, ends = cycles_for(rows, result.interval, step_ender(result), seed, **how)
    trace = tools.icarus(netlist, result.design.main, cycles, [clock], setup)
    ready = [k for k, outputs in enumerate(trace) if outputs.pop("step_ready") != "0"]
    assert ready == [end for end in ends if end is not None]
    steps = [k for k, end in enumerate(ends) if end is not None and k >= skipped]
    tools.assert_refines([wanted[k] for k in steps], [trace[ends[k]] for k in steps])


def assert_steps_like(source, original, netlist, result, reset=("rst", 1), seed=0):
    """Compare on random rows, of which the first and every 13th have the source's `reset` on."""
    name, level = reset
    rows = tools.random_rows(original.main, 60, seed, clocks=["clk"])
    if name in rows[0]:
        rows = [row | {name: level ^ (k % 13 > 0)} for k, row in enumerate(rows)]
    assert_rows_alike(source, original, netlist, result, rows, seed)
