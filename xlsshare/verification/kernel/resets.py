"""The obligation that the first reset sets, in the result, what it sets in the original.

No step covers that cycle, since the invariants do not hold yet.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlsshare.ir.boundary import Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.controller import Controller
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.ops import Op
from xlsshare.ir.state import state_variables
from xlsshare.ir.steps import StateChange, Step
from xlsshare.ir.ternary import Certain, state_after_reset
from xlsshare.verification.kernel.obligations import WHOLE, Kind, Obligation


class ResetValue(NamedTuple):
    """Some bits that a register must have after the reset, if all of `live` are then 1."""

    register: Pin
    bits: Certain
    live: tuple[tuple[Node, ...], ...] = ()


def reset_obligations(
    original: Entity, steps: Sequence[Step], result: Entity, facts: Facts
) -> Iterator[Obligation]:
    """Follow each register that the reset sets to its home in the result."""
    if not facts.after_reset or facts.reset is None:
        return
    wanted = [ResetValue(*each) for each in state_after_reset(original, facts.reset).items()]
    for step in (step for step in steps if isinstance(step, StateChange)):
        for number, (pin, bits, live) in enumerate(wanted):
            # A condition on a register that moves no longer means what it did.
            live = tuple(c for c in live if not any(n.pin and n.pin.name in step.homes for n in c))
            if pin.kind == Register.kind and (home := step.homes.get(pin.name)):
                pin = pin._replace(name=home.register)
                live += (logic_behind(step.workspace, home.live),)
            wanted[number] = ResetValue(pin, bits, live)
    yield Obligation(Kind.INVARIANT, tuple(reset_claim(result, wanted, facts)), WHOLE)


def reset_claim(entity: Entity, wanted: Sequence[ResetValue], facts: Facts) -> list[Node]:
    """The claim that a clock edge under the reset gives these values, from any state."""
    assert facts.reset
    wanted, variables = [each for each in wanted if each.bits.bits], state_variables(entity)
    pins = [each.register for each in wanted]
    pins += [node.pin for each in wanted for live in each.live for node in live if node.pin]
    used = [variables[pin] for pin in dict.fromkeys(pins) if pin in variables]
    controller = Controller(entity, used, facts.assumptions)
    circuit, after, claims = Circuit(controller.circuit.nodes), controller.successors[0], []
    for pin, certain, live in wanted:
        width = variables[pin].width
        found = circuit.add(Op.AND, width, after[pin], circuit.const(certain.bits, width))
        is_set = circuit.equal(found, circuit.const(certain.ones, width))
        claims.append(circuit.implies(circuit.all([circuit.paste(c, after) for c in live]), is_set))
    is_reset = circuit.equal(
        circuit.source(facts.reset.pin, 1), circuit.const(facts.reset.level, 1)
    )
    circuit.implies(circuit.all([controller.assumed_of_inputs, is_reset]), circuit.all(claims))
    return circuit.nodes
