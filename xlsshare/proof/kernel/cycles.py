"""Simulates clock cycles of an entity symbolically."""

from collections.abc import Iterable, Iterator

from xlsshare.ir.boundary import Initial, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Condition, ResetSignal
from xlsshare.ir.graph import Pin, logic_behind
from xlsshare.ir.state import next_state_logic
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Bits, Supply, Symbols, assuming

Values = dict[Pin, Bits]


class SymbolicCycle:
    """One cycle of an entity, as its sinks and the next values of its state.

    Every reset acts at the clock edge here. A proof must see to asynchronous ones itself.
    """

    def __init__(self, entity: Entity) -> None:
        self.nodes, self.next_state = next_state_logic(entity)
        self.roots = {**entity.graph.sinks, **self.next_state}

    def run(self, symbols: Symbols, supply: Supply, assumed: Assumed = NOTHING) -> Values:
        """Give the value of each sink, and under its source the next value of each variable."""
        values = symbols.evaluate(self.nodes, supply, assumed)
        return {pin: values[at] for pin, at in self.roots.items()}

    def case(
        self, symbols: Symbols, supply: Supply, condition: Condition, *, holds: bool
    ) -> Assumed:
        """Give the case in which a condition holds, or that in which it does not."""
        (literal,) = symbols.evaluate(logic_behind(self.nodes, condition.node), supply)[-1]
        return assuming(literal, condition.level if holds else condition.level ^ 1)


def reset_at(reset: ResetSignal | None, *, is_on: bool) -> Values:
    """Give the value of the reset's source, if there is a reset."""
    return {reset.pin: (reset.level if is_on else reset.level ^ 1,)} if reset else {}


def at_power_up(initial: Initial, unknown: Bits) -> Bits:
    """Give a variable's initial value, with the `unknown` bits where it has none."""
    value, known = initial
    return tuple(value >> k & 1 if known >> k & 1 else bit for k, bit in enumerate(unknown))


def observed(values: Iterable[Pin]) -> Iterator[Pin]:
    """List what a cycle shows: all but the inputs of registers, which their next values sum up."""
    return (pin for pin in values if pin.kind != Register.kind or pin.role == "q")
