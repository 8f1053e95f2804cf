"""Recognizes a design that was stepped with `--interval`, so that a simulator can drive it."""

import re
from typing import NamedTuple

from xlsshare.analysis.reset import named_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import fan_in
from xlsshare.ir.stepping import READY, VALID
from xlsshare.ir.ternary import state_after_reset


class Handshake(NamedTuple):
    """What `step_ready` depends on, besides `step_valid`."""

    reset: ResetSignal
    counter: str  # the register that counts the phases
    start: int  # its value between steps


def find_handshake(entity: Entity) -> Handshake | None:
    """None unless `step_ready` is made of `step_valid`, a reset and a counter of phases."""
    graph = entity.graph
    if READY not in graph.sinks:
        return None
    read = {graph.nodes[at].pin for at in fan_in(graph.nodes, [graph.sinks[READY]])}
    inputs = {pin for pin in read if pin and pin.kind == "input"}
    others = {pin for pin in read if pin and pin.kind != "input"}
    if VALID not in inputs or len(inputs) != 2 or len(others) != 1:
        return None
    (signal,), (counter,) = inputs - {VALID}, others
    if not re.fullmatch(r"phase\d*", counter.name):
        return None
    reset = named_reset(entity, signal.name)
    return Handshake(reset, counter.name, state_after_reset(entity, reset)[counter].ones)
