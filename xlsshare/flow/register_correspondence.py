"""Guesses, by simulation, in which register of a result each register of its source lives."""

from xlsshare.analysis.liveness import Liveness
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.facts import Facts
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import mask
from xlsshare.ir.state import main_clock_variables, state_variables
from xlsshare.proof.kernel.edges import RegisterLocation
from xlsshare.simulation.cycles import LANES, CycleSimulator
from xlsshare.simulation.stimulus import Stimulus
from xlsshare.solvers.bdd import TRUE
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_CYCLES = 300


def find_correspondence(context: PassContext, result: Entity) -> dict[Pin, RegisterLocation]:
    """Guess which register of the result holds each register of the original, and when."""
    source, theirs = context.original, state_variables(result)
    live = _when_live(context)
    ours = {pin: v for pin, v in state_variables(source).items() if pin.kind == Register.kind}
    locations = {
        pin: RegisterLocation(pin, live[pin]) if pin in live else RegisterLocation(pin)
        for pin, variable in ours.items()
        if pin in theirs and theirs[pin].width >= variable.width and pin in source.graph.sources
    }
    missing = {pin: circuit for pin, circuit in live.items() if pin not in locations}
    hosts = [pin for pin in locations if pin in live]
    possible = {pin: [h for h in hosts if theirs[h].width >= ours[pin].width] for pin in missing}
    if missing:
        _rule_out(possible, missing, source, result, context.facts)
    return locations | {
        pin: RegisterLocation(found[0], live[pin]) for pin, found in possible.items() if found
    }


def _when_live(context: PassContext) -> dict[Pin, tuple[Node, ...]]:
    """Build a circuit for the liveness of each register that is sometimes dead."""
    entity = canonicalize(TransformLog(context.original), context, Level.IDIOMS).entity
    liveness, b = Liveness(entity, context.manager.bdd, context.facts, ()), Builder(entity.graph)
    found = {}
    for at, when in liveness.live.items():
        if when != TRUE:
            is_live = liveness.conditions.transcribe(b, when, {})
            found[liveness.variables[at].pin] = logic_behind(b.nodes, is_live)
    return found


def _rule_out(
    possible: dict[Pin, list[Pin]],
    live: dict[Pin, tuple[Node, ...]],
    source: Entity,
    result: Entity,
    facts: Facts,
) -> None:
    """Simulate both, and drop from `possible` each register that lacks a live one's value."""
    ours, theirs = (CycleSimulator.of(e, main_clock_variables(e), LANES) for e in (source, result))
    stimulus = Stimulus(source.graph.nodes + result.graph.nodes, facts, LANES)
    masks = {pin: mask(each.width) for pin, each in state_variables(source).items()}
    in_reset = stimulus.reset_cycle(ours.state).vectors
    for simulator in (ours, theirs):
        simulator.step(in_reset, range(LANES))
    for _ in range(_CYCLES):
        draw = stimulus.next_cycle(ours.state)
        for simulator in (ours, theirs):
            simulator.step(*draw)
        for pin, circuit in live.items():
            is_live = evaluate_nodes(circuit, ours.state, LANES)[-1]
            for lane in (lane for lane in range(LANES) if is_live[lane]):
                possible[pin] = [
                    physical
                    for physical in possible[pin]
                    if physical in theirs.state
                    and theirs.state[physical][lane] & masks[pin] == ours.state[pin][lane]
                ]
