"""Drives an entity's streams one beat at a time, and checks that its core does the same."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.boundary import Port, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel.cycles import SymbolicCycle, Values, at_power_up, reset_at
from xlsshare.proof.kernel.obligations import require
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Bits, Symbols, assuming
from xlsshare.proof.streams import Core, Stream
from xlsshare.support.deadline import check_time


class Transaction(NamedTuple):
    """What an entity did in some cycles."""

    state: Values  # after them
    beats: dict[Stream, list[Values]]  # for each output, the cycles in which `valid` may be 1
    waiting: list[Stream]  # the inputs whose beats were not certainly taken


class Driver:
    """A lawful neighbour of all the streams of an entity, in a symbolic simulation."""

    def __init__(
        self,
        entity: Entity,
        streams: Sequence[Stream],
        reset: ResetSignal | None,
        symbols: Symbols,
        run: Callable[[Values, Assumed], Values] | None = None,
    ) -> None:
        """`run` simulates a cycle, given some sources. All others keep their unknown values."""
        cycle, self._reset, self.symbols = SymbolicCycle(entity), reset, symbols
        self._run = run or (lambda given, case: cycle.run(symbols, symbols.supply(given), case))
        self.inputs = [each for each in streams if each.is_input]
        self.outputs = [each for each in streams if not each.is_input]
        self.variables = state_variables(entity)
        self.unknown = {pin: symbols.named(pin, v.width) for pin, v in self.variables.items()}
        self._widths = {port.pin(): port.type.width for port in entity.each(Port)}

    def at_rest(self, constants: Mapping[Pin, Mapping[int, int]]) -> Values:
        """Give the state that has these constants, and is otherwise unknown."""
        return {
            pin: tuple(constants.get(pin, {}).get(k, bit) for k, bit in enumerate(bits))
            for pin, bits in self.unknown.items()
        }

    def after_reset(self) -> Values:
        """Give the state after a reset, or else at power-up."""
        state = {p: at_power_up(v.initial, self.unknown[p]) for p, v in self.variables.items()}
        if self._reset:
            given = self._neighbours([], is_ready=True) | reset_at(self._reset, is_on=True)
            state = self._state_in(self._run(self.unknown | given, NOTHING))
        return state

    def start(self, cycles: int) -> Transaction:
        """Reset the entity, or else power it up, and let it idle."""
        return self.run(self.after_reset(), cycles + 1, [])

    def run(
        self,
        state: Values,
        cycles: int,
        offered: Sequence[Stream],
        assumed: Assumed = NOTHING,
        *,
        is_ready: bool = True,
    ) -> Transaction:
        """Offer a beat on some inputs until it is taken, for so many cycles in all."""
        waiting, beats = list(offered), {each: list[Values]() for each in self.outputs}
        for _ in range(cycles):
            check_time()
            values = self._run(state | self._neighbours(waiting, is_ready=is_ready), assumed)
            if any(values[each.ready][0] > 1 for each in waiting):
                break
            waiting = [each for each in waiting if values[each.ready] == (0,)]
            for stream in (each for each in self.outputs if values[each.valid] != (0,)):
                beats[stream].append(values)
            state = self._state_in(values)
        return Transaction(state, beats, waiting)

    def idle_cycles(self, state: Values) -> Iterator[Values]:
        """Simulate a cycle with no beat and any data, with the outputs ready and then not."""
        for is_ready in (True, False):
            given = self._neighbours([], is_ready=is_ready)
            data = {pin for each in self.inputs for pin in each.data}
            yield self._run(
                state | {p: bits for p, bits in given.items() if p not in data}, NOTHING
            )

    def outputs_of(self, state: Values, cycles: int, whole: Transaction) -> Values:
        """Give the beats of a transaction that has at most one on each output.

        The data are those of the case in which `valid` is 1.
        """
        found: Values = {}
        for stream, (values,) in whole.beats.items():
            found[stream.valid] = values[stream.valid]
            if case := assuming(values[stream.valid][0], 1):
                values = self.run(state, cycles, self.inputs, case).beats[stream][0]
            found |= {pin: values[pin] for pin in stream.data}
        return found

    def _neighbours(self, offered: Sequence[Stream], *, is_ready: bool) -> Values:
        given = reset_at(self._reset, is_on=False)
        given |= {each.ready: (int(is_ready),) for each in self.outputs}
        for stream in self.inputs:
            given[stream.valid] = (int(stream in offered),)
            if stream not in offered:
                given |= {pin: (0,) * self._widths[pin] for pin in stream.data}
        return given

    def _state_in(self, values: Values) -> Values:
        return {pin: values[pin] for pin in self.variables}


def masked(bits: Bits, mask: int) -> Bits:
    return tuple(bit for k, bit in enumerate(bits) if mask >> k & 1)


def check_core(original: Entity, core: Core) -> None:
    """Raise InternalError unless each cycle of the core is a transaction of the original.

    The proof is by induction over transactions. Between them, the original has the constants that
    are `at_rest`, and the `kept` bits have the same values as in the core.
    """
    verify_nodes(core.entity.graph.nodes)
    is_plain = (isinstance(e, Port | Register) for x in (original, core.entity) for e in x.elements)
    require(all(is_plain), "streams through what is neither a port nor a register")
    symbols, cycle = Symbols(), SymbolicCycle(core.entity)
    driver, own = Driver(original, core.streams, core.reset, symbols), state_variables(core.entity)
    shown = {pin for each in core.streams for pin in (each.valid, each.ready, *each.data)}
    require(shown >= set(original.visible_pins()), "leaves out an output")
    # What the core has beyond the kept bits, the original need not have.
    state = {
        pin: tuple(
            driver.unknown[pin][k] if core.kept[pin] >> k & 1 else bit
            for k, bit in enumerate(symbols.named(("spare", pin), each.width))
        )
        for pin, each in own.items()
    }

    def require_at_rest(found: Values, wanted: Values, when: str) -> None:
        for pin, constants in core.at_rest.items():
            require(all(found[pin][k] == constants[k] for k in constants), f"is busy {when}")
        for pin in own:
            is_same = masked(found[pin], core.kept[pin]) == masked(wanted[pin], core.kept[pin])
            require(is_same, f"has a wrong {pin} {when}")

    def after(*, in_reset: bool) -> Values:
        return cycle.run(symbols, symbols.supply(state, reset_at(core.reset, is_on=in_reset)))

    initial = {pin: at_power_up(each.initial, state[pin]) for pin, each in own.items()}
    require(
        all(v.initial == driver.variables[p].initial for p, v in own.items()), "starts otherwise"
    )
    start = driver.start(core.cycles)
    require(not any(start.beats.values()), "gives a beat before it has taken one")
    require_at_rest(start.state, after(in_reset=True) if core.reset else initial, "at the start")
    rest = driver.at_rest(core.at_rest)
    for values in driver.idle_cycles(rest):
        require(all(values[each.valid] == (0,) for each in driver.outputs), "gives a beat at rest")
        require_at_rest(values, state, "in an idle cycle")
    whole, wanted = driver.run(rest, core.cycles, driver.inputs), after(in_reset=False)
    require(not whole.waiting, "leaves a beat waiting")
    require(all(len(each) == 1 for each in whole.beats.values()), "gives several beats for one")
    require_at_rest(whole.state, wanted, "after a transaction")
    for pin, bits in driver.outputs_of(rest, core.cycles, whole).items():
        require(wanted.get(pin, (1,)) == bits, f"gives a wrong {pin}")
