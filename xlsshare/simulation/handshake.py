"""Recognizes a design that was stepped with `--interval`, so that a simulator can drive it."""

import re
from dataclasses import replace
from typing import NamedTuple

from xlsshare import limits
from xlsshare.analysis.reset import analyze_reset, state_after_reset
from xlsshare.ir.clocks import declared_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.state import next_state_logic
from xlsshare.ir.ternary import Certain, certain_bits
from xlsshare.proof.stepping import READY, STEP_RESET, VALID


class Handshake(NamedTuple):
    """What `step_ready` depends on, besides `step_valid`."""

    reset: ResetSignal  # that ends a step
    counter: Pin  # the register that counts the phases
    start: int  # its value between steps

    def own_reset(self, entity: Entity, given: str | None) -> ResetSignal | None:
        """Find the reset of the design that was stepped, or take the one `given` by name.

        It is the one that ends a step, unless that is `step_rst`. Then it is sought among the other
        inputs, by what each does to the state in a whole step.
        """
        if self.reset.pin != STEP_RESET and not given:
            return self.reset
        elements = tuple(each for each in entity.elements if each.pin() not in (VALID, STEP_RESET))
        original = replace(entity, elements=elements)
        if (declared := declared_reset(entity)) and declared[0].pin == STEP_RESET:
            original = replace(original, declarations=())
        return analyze_reset(original, given, self._after_a_step).signal

    def _after_a_step(self, entity: Entity, held: ResetSignal) -> dict[Pin, Certain]:
        """Find what is certain of the state after a step in which one input has a level."""
        nodes, after = next_state_logic(entity)
        levels = {VALID: 1, self.reset.pin: self.reset.level ^ 1, held.pin: held.level}
        inputs = {pin: Certain.of(level, 1) for pin, level in levels.items()}
        state = {self.counter: Certain.of(self.start, nodes[after[self.counter]].width)}
        for _ in range(limits.INTERVAL):
            values = certain_bits(nodes, state | inputs)
            state = {pin: values[at] for pin, at in after.items()}
            if state[self.counter].ones == self.start:
                break
        return state


def find_handshake(entity: Entity) -> Handshake | None:
    """Recognize a `step_ready` that reads just `step_valid`, a reset and a counter of phases."""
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
    for level in (1, 0):  # no step is ready during a reset
        if certain_bits(graph.nodes, {signal: Certain.of(level, 1)})[graph.sinks[READY]].zeros:
            reset = ResetSignal(signal, level)
            return Handshake(reset, counter, state_after_reset(entity, reset)[counter].ones)
    return None
