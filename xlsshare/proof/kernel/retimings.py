"""Checks that moving registers across logic changes no output in any cycle.

The proof is by induction: the state of one entity is a function of another's, and every cycle keeps
that so. Both sides are simulated symbolically, and must agree node for node. That takes no solver.
"""

from dataclasses import replace
from functools import cache

from xlsshare.ir.boundary import Register
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, clock_pins, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import SymbolicCycle, Values, at_power_up, observed, reset_at
from xlsshare.proof.kernel.obligations import require
from xlsshare.proof.kernel.steppings import require_no_hidden_state
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Bits, Symbols
from xlsshare.proof.retiming import Retiming, StateMap
from xlsshare.support.deadline import check_time


def check_retiming(original: Entity, retiming: Retiming) -> bool:
    """Raise InternalError unless the result does what the original does.

    Return whether that holds from the reset or the initial values on. If not, registers that have
    neither have moved towards the outputs, and it holds once they have all been loaded.
    """
    require_no_hidden_state(original)
    first = _Induction(retiming, original, retiming.original_state)
    first.require_same_cycles()
    second = _Induction(retiming, retiming.result, retiming.result_state)
    second.require_same_cycles()
    return second.starts_alike()


class _Induction:
    """Compares the middle entity with another, whose state is a function of the middle's."""

    def __init__(self, retiming: Retiming, other: Entity, state: StateMap) -> None:
        self._retiming, self._other, self._map, self._symbols = retiming, other, state, Symbols()
        self._ours, self._theirs = state_variables(retiming.middle), state_variables(other)
        self._our_cycle, self._their_cycle = SymbolicCycle(retiming.middle), SymbolicCycle(other)
        self._unmoved = self._theirs.keys() - state.logic.sinks.keys()
        self._mapped = cache(self._mapped_once)
        self._present = {p: self._symbols.named(p, v.width) for p, v in self._ours.items()}

    def require_same_cycles(self) -> None:
        """Require the relation of the initial values, and after each cycle; and equal outputs."""
        self._require_same_boundary()
        initial = {p: at_power_up(self._ours[p].initial, bits) for p, bits in self._present.items()}
        for pin, bits in self._state_for(initial).items():
            self._require_alike(pin, at_power_up(self._theirs[pin].initial, bits), bits)
        symbols, enable = self._symbols, self._retiming.enable
        for is_on in (False, True):
            inputs = reset_at(self._retiming.reset, is_on=is_on)
            supply, cases = symbols.supply(inputs), [NOTHING]
            if enable:
                cases = [
                    self._our_cycle.case(symbols, supply, enable, holds=h) for h in (False, True)
                ]
            for assumed in cases:
                check_time()
                ours = self._our_cycle.run(symbols, supply, assumed)
                before = self._state_for(self._present, assumed)
                theirs = self._their_cycle.run(symbols, symbols.supply(inputs, before), assumed)
                wanted = ours | self._state_for({pin: ours[pin] for pin in self._ours}, assumed)
                for pin in observed(theirs):
                    self._require_alike(pin, theirs[pin], wanted.get(pin, ()))

    def starts_alike(self) -> bool:
        """Say whether the other entity's start is known to stand for one of the middle's.

        Raises if it lacks initial values or a reset that the middle has.
        """
        logic, on = (
            self._map.logic,
            self._symbols.supply(reset_at(self._retiming.reset, is_on=True)),
        )
        ours, theirs = (
            each.run(self._symbols, on) for each in (self._our_cycle, self._their_cycle)
        )
        moved = self._ours.keys() - self._unmoved
        has_initials = all(
            max(at_power_up(v.initial, (2,) * v.width)) < 2
            for p, v in self._theirs.items()
            if p in logic.sinks
        )
        is_reset = all(max(theirs[pin]) < 2 for pin in logic.sinks)
        require(
            has_initials or not any(self._ours[p].initial.known for p in moved),
            "loses an initial value",
        )
        require(is_reset or not all(max(ours[pin]) < 2 for pin in moved), "loses a reset")
        return has_initials or is_reset

    def _require_same_boundary(self) -> None:
        """Require that only registers differ, and that one clock and one reset act on them all."""
        middle, other, logic = self._retiming.middle, self._other, self._map.logic
        for each in (middle, other):
            verify_nodes(each.graph.nodes)
            require(not loops(dependencies(each)), "closes a loop")
            is_clocked = (pin in each.graph.sinks for pin in clock_pins(each))
            require(each.kind == "pyrtl" or all(is_clocked), "leaves out a clock")
        verify_nodes(logic.nodes)
        rest = [[e for e in x.elements if not isinstance(e, Register)] for x in (middle, other)]
        require(rest[0] == rest[1], "changes the boundary")
        header = replace(middle, graph=other.graph, elements=other.elements)
        require(header == other, "changes the header")
        edges = clock_edges(middle).keys() | clock_edges(other).keys()
        require(len(edges) <= 1 and all(edge.pin for edge in edges), "has two clocks")
        require(logic.sources.keys() <= self._ours.keys(), "relates state to what is no state")
        assumed = {node.pin for each in other.assumptions for node in each.circuit}
        require(assumed.isdisjoint(self._ours.keys() - self._unmoved), "moves what is assumed of")
        # Between two clock edges, an asynchronous reset must change all that moved, or none of it.
        styles = set()
        for entity, variables in ((middle, self._ours), (other, self._theirs)):
            wired = {
                r.pin("q"): wired_reset(r, entity.graph) for r in asynchronous_registers(entity)
            }
            styles |= {wired.get(pin, "none") for pin in variables.keys() - self._unmoved}
        require(styles <= {"none"} or styles == {self._retiming.reset or "none"}, "changes a reset")
        registers = [{r.pin("q"): r for r in x.each(Register)} for x in (middle, other)]
        for pin in self._unmoved:
            require(registers[0].get(pin) == registers[1][pin], f"changes {pin}")

    def _state_for(self, state: Values, assumed: Assumed = NOTHING) -> Values:
        """Give the other entity's state, for a state of the middle one."""
        return self._mapped(tuple(state.items()), tuple(assumed.items()))

    def _mapped_once(
        self, state: tuple[tuple[Pin, Bits], ...], assumed: tuple[tuple[int, int], ...]
    ) -> Values:
        logic, symbols, given = self._map.logic, self._symbols, dict(state)
        values = symbols.evaluate(logic.nodes, symbols.supply(given), dict(assumed))
        found = {pin: given[pin] for pin in self._unmoved}
        for pin, at in logic.sinks.items():
            unread = self._map.unread.get(pin, 0)
            anything = symbols.named(("unread", pin), self._theirs[pin].width)
            pairs = enumerate(zip(values[at], anything, strict=True))
            found[pin] = tuple(pair[unread >> k & 1] for k, pair in pairs)
        return found

    def _require_alike(self, pin: Pin, found: Bits, wanted: Bits) -> None:
        unread = self._map.unread.get(pin, 0)
        differing = sum((a != b) << k for k, (a, b) in enumerate(zip(found, wanted, strict=False)))
        require(len(found) == len(wanted) and not differing & ~unread, f"retimes {pin} wrongly")
