"""Checks that logic which was stepped in its idle cycles gives each value in time.

A load or a reset starts a step. The step waits in its last phase, where its outputs are those of
the logic. So if no read comes before that phase, every cycle is the original's.
"""

from collections.abc import Iterator
from dataclasses import replace

from xlsshare.ir.boundary import Register
from xlsshare.ir.clocks import asynchronous_registers, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, verify_nodes
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import SymbolicCycle, Values, observed, reset_at
from xlsshare.proof.kernel.obligations import WHOLE, Kind, Obligation, require
from xlsshare.proof.kernel.steppings import require_no_hidden_state, require_one_clock
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Symbols, constant
from xlsshare.proof.pacing import IdleLogic, Spacing
from xlsshare.proof.stepping import VALID, Stepping
from xlsshare.support.deadline import check_time


def pacing_obligations(
    original: Entity, idle: IdleLogic, stepping: Stepping, result: Entity
) -> Iterator[Obligation]:
    """Check the result, and give what is left to prove. Raises InternalError if it is wrong.

    `stepping` was proved to compute the idle logic.
    """
    verify_nodes(result.graph.nodes)
    require(not loops(dependencies(result)), "closes a loop")
    require_no_hidden_state(original)
    if result.kind != "pyrtl":
        require_one_clock(result)
    count = len(original.elements)
    is_added = (isinstance(each, Register) for each in result.elements[count:])
    require(result.elements[:count] == original.elements and all(is_added), "changes the boundary")
    header = replace(original, graph=result.graph, elements=result.elements, promises=idle.promises)
    require(header == result, "changes the header")
    require(stepping.interval <= idle.cycles and stepping.late >= idle.late, "takes too long")
    run = _SideBySide(original, idle, stepping, result)
    run.require_the_same_logic()
    run.require_idle_cycles()
    run.require_steps()
    for claim in Spacing(original, idle.loads, idle.reads, idle.promises).claims(stepping.interval):
        yield Obligation(Kind.SPACING, claim, WHOLE)


class _SideBySide:
    """Simulates the result beside the stepped logic, and the original without that logic."""

    def __init__(
        self, original: Entity, idle: IdleLogic, stepping: Stepping, result: Entity
    ) -> None:
        self._original, self._idle, self._stepping, self._result = original, idle, stepping, result
        self._symbols, self._reset = Symbols(), idle.promises.reset
        self._whole, self._ours = SymbolicCycle(original), SymbolicCycle(result)
        self._inner, self._added = SymbolicCycle(stepping.entity), state_variables(stepping.entity)
        require(self._added.keys().isdisjoint(state_variables(original)), "reuses a register")
        self._cut = {pin: Pin("idle logic", pin.name) for pin in idle.outputs}
        self._rest = SymbolicCycle(original)
        for pin, at in idle.outputs.items():
            self._rest.nodes[at] = Node(Op.SOURCE, self._rest.nodes[at].width, pin=self._cut[pin])
        widths = {pin: original.graph.nodes[at].width for pin, at in original.graph.sources.items()}
        self._inputs = {
            pin: self._symbols.named(own, widths[own]) for pin, own in idle.inputs.items()
        }

    def require_the_same_logic(self) -> None:
        symbols, logic = self._symbols, self._idle.entity
        require(not state_variables(logic), "steps state in idle cycles")
        require(logic.graph.sources.keys() <= self._inputs.keys(), "reads what the original lacks")
        wanted = symbols.evaluate(self._whole.nodes, symbols.supply())
        found = SymbolicCycle(logic).run(symbols, symbols.supply(self._inputs))
        require(
            all(found[p] == wanted[at] for p, at in self._idle.outputs.items()), "steps other logic"
        )

    def require_idle_cycles(self) -> None:
        """Require that only a read shows the logic, and that only a load changes its operands."""
        symbols, idle = self._symbols, self._idle
        off = reset_at(self._reset, is_on=False)
        unread = self._whole.case(symbols, symbols.supply(off), idle.reads, holds=False)
        cases = [(off, unread)]
        cases += [(reset_at(self._reset, is_on=True), NOTHING)] if self._reset else []
        for given, case in cases:
            one, other = (self._with_any_outputs(given, case, key) for key in range(2))
            require(
                all(one[pin] == other[pin] for pin in observed(one)), "is read while it is idle"
            )
        still = self._whole.case(symbols, symbols.supply(off), idle.loads, holds=False)
        after = self._whole.run(symbols, symbols.supply(off), still)
        for pin in idle.inputs.keys() - idle.late:
            source = idle.inputs[pin]
            stands = source in idle.promises.steady or after.get(source) == self._inputs[pin]
            require(stands, f"takes {source} to stand still")

    def _with_any_outputs(self, given: Values, case: Assumed, key: int) -> Values:
        nodes, symbols = self._whole.nodes, self._symbols
        outputs = self._idle.outputs.items()
        anything = {
            self._cut[pin]: symbols.named((pin, key), nodes[at].width) for pin, at in outputs
        }
        return self._rest.run(symbols, symbols.supply(given, anything), case)

    def require_steps(self) -> None:
        """Require that the added state takes a step after each load, and waits at its end."""
        symbols, stepping, counter = self._symbols, self._stepping, self._stepping.counter
        width, off = self._added[counter].width, reset_at(self._reset, is_on=False)
        still, loading = (
            self._whole.case(symbols, symbols.supply(off), self._idle.loads, holds=h)
            for h in (False, True)
        )
        running = {VALID: (1,)} | reset_at(stepping.reset, is_on=False)
        count = start = constant(stepping.start, width)
        for cycle in range(stepping.interval):
            check_time()
            state = {pin: symbols.named(pin, each.width) for pin, each in self._added.items()}
            state[counter] = count
            wanted = self._inner.run(symbols, symbols.supply(state, running, self._inputs), still)
            found = self._ours.run(symbols, symbols.supply(state, off), still)
            wanted = state if cycle == stepping.interval - 1 else wanted
            require(all(found[pin] == wanted[pin] for pin in state), "takes a wrong step")
            count = found[counter]
        require(
            self._ours.run(symbols, symbols.supply(off), loading)[counter] == start,
            "goes on after a load",
        )
        self._require_a_start(start)
        inner = self._inner.run(symbols, symbols.supply(running, self._inputs))
        outputs = {self._cut[pin]: inner[pin] for pin in self._cut}
        wanted, found = (
            self._rest.run(symbols, symbols.supply(outputs)),
            self._ours.run(symbols, symbols.supply()),
        )
        require(
            all(found[pin] == wanted[pin] for pin in observed(wanted)), "changes the other logic"
        )

    def _require_a_start(self, start: tuple[int, ...]) -> None:
        symbols, reset, counter = self._symbols, self._reset, self._stepping.counter
        if reset is None:
            initial = state_variables(self._result)[counter].initial
            require(initial == (self._stepping.start, mask(len(start))), "starts in mid-step")
        else:
            after = self._ours.run(symbols, symbols.supply(reset_at(reset, is_on=True)))
            require(after[counter] == start, "goes on after a reset")
        wired = {
            r.pin("q"): wired_reset(r, self._result.graph)
            for r in asynchronous_registers(self._result)
        }
        require(
            all(reset and each == reset for each in wired.values()),
            "has another asynchronous reset",
        )
        require(
            not wired or wired.keys() & self._added.keys() == {counter},
            "outlives an asynchronous reset",
        )
