"""Checks the controller that puts a stepped core between streams.

It must run one step for each beat of the inputs, and offer that step's outputs until they are
taken. With lawful sources, a step that has begun cannot stall. So the result is lawful, and once
its inputs are valid and its outputs are taken, it gives its next beats within one step.
"""

from collections.abc import Collection, Hashable
from itertools import product

from xlsshare.ir.boundary import Port, Register
from xlsshare.ir.clocks import asynchronous_registers, clock_edges, wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.ops import Op
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import SymbolicCycle, Values, reset_at
from xlsshare.proof.kernel.obligations import require
from xlsshare.proof.kernel.steppings import require_one_clock
from xlsshare.proof.kernel.symbolic import Symbols, constant
from xlsshare.proof.stepping import VALID, Stepping
from xlsshare.proof.streams import Core
from xlsshare.support.deadline import check_time


def check_stream_controller(
    original: Entity, core: Core, stepping: Stepping, scratch: Collection[Pin], result: Entity
) -> None:
    """Raise InternalError unless `result` runs the stepped core between the original's streams.

    `scratch` are the registers of the stepped core that may hold anything between steps.
    """
    verify_nodes(result.graph.nodes)
    others = [each for each in result.elements if not isinstance(each, Register)]
    require(others == list(original.each(Port)), "changes the ports")
    require_one_clock(result)
    require(clock_edges(original).keys() <= clock_edges(result).keys(), "changes the clock")
    run = _SideBySide(core, stepping, scratch, result)
    run.require_idling()
    run.require_one_step()
    run.require_a_start(is_asynchronous=bool(asynchronous_registers(original)))


class _SideBySide:
    """Simulates the result beside the stepped core, from a free state between two steps."""

    def __init__(
        self, core: Core, stepping: Stepping, scratch: Collection[Pin], result: Entity
    ) -> None:
        self._core, self._stepping, self._result, self._symbols = core, stepping, result, Symbols()
        self._ours, self._theirs = SymbolicCycle(result), SymbolicCycle(stepping.entity)
        self._variables, self._inner = state_variables(result), state_variables(stepping.entity)
        self._lasting = [pin for pin in self._inner if pin not in scratch]
        self._inputs = [each for each in core.streams if each.is_input]
        self._outputs = [each for each in core.streams if not each.is_input]
        self._start = {p: self._symbols.named(p, v.width) for p, v in self._variables.items()}
        counter = stepping.counter
        self._start[counter] = constant(stepping.start, self._inner[counter].width)
        self._flags: list[Pin] = []  # the register that is each output's `valid`
        for stream in self._outputs:
            pin = result.graph.nodes[result.graph.sinks[stream.valid]].pin
            require(pin in self._variables.keys() - self._inner.keys(), "has a valid that waits")
            assert pin
            self._flags.append(pin)
        require(len(set(self._flags)) == len(self._flags), "has one valid for two streams")

    def _run(self, state: Values, given: Values, cycle: Hashable = None) -> Values:
        """Simulate a cycle with no reset. Each `ready` that is not given is new in each `cycle`."""
        symbols, off = self._symbols, reset_at(self._core.reset, is_on=False)
        readies = {each.ready: symbols.named((each.ready, cycle), 1) for each in self._outputs}
        return self._ours.run(symbols, symbols.supply(given, state, off, readies))

    def _offered(self, values: Values) -> Values:
        """Give the data that the outputs show in the state after a cycle, for any inputs."""
        symbols, key = self._symbols, object()

        def supply(pin: Pin, width: int) -> tuple[int, ...]:
            return values[pin] if pin in self._variables else symbols.named((pin, key), width)

        shown = self._ours.run(symbols, supply)
        return {pin: shown[pin] for each in self._outputs for pin in each.data}

    def require_idling(self) -> None:
        """Require that only a `valid` that is answered changes, while a step cannot begin."""
        cases: list[Values] = [{each.valid: (0,)} for each in self._inputs]
        pairs = list(zip(self._flags, self._outputs, strict=True))
        cases += [{flag: (1,), each.ready: (0,)} for flag, each in pairs]
        for case in cases:
            state, found = self._start | case, self._run(self._start, case)
            require(all(found[each.ready] == (0,) for each in self._inputs), "takes a beat idly")
            require(all(found[pin] == state[pin] for pin in self._lasting), "changes state idly")
            require(self._offered(found) == self._offered(state), "changes a beat that it offers")
            for flag, stream in pairs:
                (ready,) = case.get(stream.ready) or self._symbols.named((stream.ready, None), 1)
                stays = self._symbols.gate(Op.AND, (state[flag][0], ready ^ 1))
                require(found[flag] == (stays,), "withdraws or repeats a beat")

    def require_one_step(self) -> None:
        """Require a whole step, once the inputs are valid and each output is empty or taken."""
        symbols, stepping = self._symbols, self._stepping
        valid = {each.valid: (1,) for each in self._inputs}
        running = {VALID: (1,)} | reset_at(stepping.reset, is_on=False)
        pairs = zip(self._flags, self._outputs, strict=True)
        ways = [({flag: (0,)}, {flag: (1,), each.ready: (1,)}) for flag, each in pairs]
        cases: list[Values] = [
            {k: v for e in each for k, v in e.items()} for each in product(*ways)
        ]
        state = self._start
        for cycle in range(stepping.interval):
            check_time()
            is_last = cycle == stepping.interval - 1
            wanted = self._theirs.run(symbols, symbols.supply(running, state))
            for case in cases:
                found = self._run(state, valid | case, cycle)
                are_ready = (found[each.ready] == (int(is_last),) for each in self._inputs)
                require(all(are_ready), "takes a beat in the wrong cycle")
                for pin in self._lasting if is_last else self._inner:
                    require(found[pin] == wanted[pin], f"changes {pin} otherwise than a step does")
                for flag, stream in zip(self._flags, self._outputs, strict=True):
                    gives = wanted.get(stream.valid, (1,)) if is_last else (0,)
                    require(found[flag] == gives, "offers a beat in the wrong cycle")
            # What a step has not written yet is free, so one case stands for all from here on.
            added = {p: symbols.named((p, cycle), v.width) for p, v in self._variables.items()}
            state, cases = added | {pin: found[pin] for pin in (*self._inner, *self._flags)}, [{}]
        offered = self._offered(found)
        require(all(offered[pin] == wanted[pin] for pin in offered), "offers a wrong beat")

    def require_a_start(self, *, is_asynchronous: bool) -> None:
        """Require that a reset, or else power-up, leaves no beat and the stepped core's start."""
        symbols, reset, counter = self._symbols, self._core.reset, self._stepping.counter
        starts = dict.fromkeys(self._flags, 0) | {counter: self._stepping.start}
        for pin in self._lasting:
            is_same = self._variables[pin].initial == self._inner[pin].initial
            require(is_same or pin == counter, "changes an initial value")
        if reset is None:
            for pin, value in starts.items():
                everything = (1 << self._variables[pin].width) - 1
                require(self._variables[pin].initial == (value, everything), "starts in mid-step")
            return
        require(self._stepping.reset == reset, "has another reset than its core")
        on = symbols.supply(reset_at(reset, is_on=True))
        ours, theirs = self._ours.run(symbols, on), self._theirs.run(symbols, on)
        require(all(ours[pin] == theirs[pin] for pin in self._lasting), "resets its core wrongly")
        require(all(ours[pin] == (0,) for pin in self._flags), "offers a beat after a reset")
        registers = asynchronous_registers(self._result)
        cleared = {r.pin("q") for r in registers if wired_reset(r, self._result.graph) == reset}
        is_reset = {pin for pin in (*self._lasting, *self._flags) if min(ours[pin]) < 2}
        require(len(cleared) == len(registers), "has a second asynchronous reset")
        require(cleared >= is_reset if is_asynchronous else not cleared, "resets at another time")
