"""Finds the core of a design with streams: what it computes for one beat, without its buffers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from xlsshare.analysis.clock import find_clock
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Port, Register
from xlsshare.ir.clocks import asynchronous_registers
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.state import next_state_logic
from xlsshare.proof.kernel.cycles import SymbolicCycle, Values, at_power_up
from xlsshare.proof.kernel.symbolic import Assumed, Bits, assuming, number
from xlsshare.proof.kernel.transactions import Driver, Transaction, masked
from xlsshare.proof.streams import Core, Stream
from xlsshare.scheduling.registers import NewEntity, enables_of
from xlsshare.scheduling.streams.stalls import Stalls
from xlsshare.scheduling.unfolding import Unfolder
from xlsshare.support.collect import reachable
from xlsshare.support.words import listed

_LENGTHS = (1, 2, 4, 8, 16, 32, 64, 128)  # that are tried for a transaction, in cycles
_MAX_NODES_UNROLLED = 300_000
_MAX_ENABLES = 256

Constants = dict[Pin, dict[int, int]]  # by register and bit


def stream_refusal(cause: str, entity: Entity) -> InputError:
    return InputError(f"this design cannot be stepped between its streams: {cause}", entity.place)


class _UnfitError(Exception):
    """Why a transaction of some length gives no core. A longer one may."""


def core_of(entity: Entity, streams: tuple[Stream, ...], reset: ResetSignal | None) -> Core:
    """Find the core, with the shortest transaction that has one. Raises InputError if none has."""
    for element in entity.elements:
        if not isinstance(element, Port | Register):
            raise stream_refusal(f"it has the {element.kind} {element.name!r}", entity)
    causes = []
    for cycles in _LENGTHS:
        try:
            return _Finder(entity, streams, reset, cycles).core()
        except _UnfitError as error:
            causes.append(str(error))
        if 2 * cycles * len(entity.graph.nodes) > _MAX_NODES_UNROLLED:
            break
    known = {pin for each in streams for pin in (each.valid, each.ready, *each.data)}
    read = sorted(_read_by_the_control(entity, streams, []) - known - {reset and reset.pin})
    others = [pin.name for pin in read if pin.kind == "input"]
    advice = f"; the handshake depends on {listed(others)}, so tie that to a constant in a wrapper"
    raise stream_refusal(causes[-1] + advice * bool(others), entity)


def _read_by_the_control(
    entity: Entity, streams: Sequence[Stream], more: Sequence[int]
) -> set[Pin]:
    """Collect the sources behind the handshakes and some `more` nodes, through any registers."""
    nodes, next_state = next_state_logic(entity)
    roots = [entity.graph.sinks[each.ready if each.is_input else each.valid] for each in streams]

    def read_by(at: int) -> Sequence[int]:
        pin = nodes[at].pin
        return [next_state[pin]] if pin and pin in next_state else nodes[at].args

    return {pin for at in reachable([*roots, *more], read_by) if (pin := nodes[at].pin)}


class _Finder:
    """Tries transactions of one length."""

    def __init__(
        self, entity: Entity, streams: tuple[Stream, ...], reset: ResetSignal | None, cycles: int
    ) -> None:
        self._entity, self._streams, self._reset, self._cycles = entity, streams, reset, cycles
        self._cycle, self._unfolder = SymbolicCycle(entity), Unfolder()
        self._driver = Driver(entity, streams, reset, self._unfolder.symbols)

    def core(self) -> Core:
        """Build the core. Raises _UnfitError unless the design comes to rest after each beat."""
        driver, unfolder = self._driver, self._unfolder
        start = driver.start(self._cycles)
        for stream in (each for each, beats in start.beats.items() if beats):
            raise _UnfitError(f"{stream.valid} may be high after a reset, before any beat came in")
        at_rest = self._constants_at_rest(start.state)
        rest = driver.at_rest(at_rest)
        self._require_one_beat(driver.run(rest, self._cycles, driver.inputs), rest)

        for node in (node for node in self._cycle.nodes if node.pin):
            assert node.pin
            unfolder.source(node.pin, node.width)
        builder = Driver(self._entity, self._streams, self._reset, unfolder.symbols, self._copied)
        whole = builder.run(rest, self._cycles, builder.inputs)
        outputs = builder.outputs_of(rest, self._cycles, whole)
        kept = self._needed_bits(outputs.values(), whole.state)
        settled = Counter(kept)
        settled.update({pin: sum(1 << k for k in bits) for pin, bits in at_rest.items()})
        self._require_standing_still(rest, settled, outputs)
        self._require_joined_inputs(rest)
        entity = self._built(outputs, whole.state, start.state, kept)
        if cause := Stalls(driver, self._cycles, kept).dependence(rest):
            raise stream_refusal(cause, self._entity)
        return Core(entity, self._streams, self._reset, self._cycles, at_rest, kept)

    def _copied(self, given: Values, case: Assumed) -> Values:
        supply, cycle = self._unfolder.symbols.supply(given), self._cycle
        values = self._unfolder.copy(cycle.nodes, self._entity.graph.origins, supply, case)
        return {pin: values[at] for pin, at in cycle.roots.items()}

    def _constants_at_rest(self, start: Values) -> Constants:
        """Find the bits of the control that start as constants, and that a transaction restores."""
        enables = [each.node for each in enables_of(self._entity, _MAX_ENABLES)]
        control = _read_by_the_control(self._entity, self._streams, enables)
        constants = {
            pin: {k: bit for k, bit in enumerate(bits) if bit < 2}
            for pin, bits in start.items()
            if pin in control
        }
        while True:
            rest = self._driver.at_rest(constants)
            after = self._driver.run(rest, self._cycles, self._driver.inputs).state
            idle = list(self._driver.idle_cycles(rest))  # a `last` flag may load with no beat
            restored = {
                pin: {
                    k: bit
                    for k, bit in bits.items()
                    if after[pin][k] == bit and all(each[pin][k] < 2 for each in idle)
                }
                for pin, bits in constants.items()
            }
            if restored == constants:
                return constants
            constants = restored

    def _require_one_beat(self, whole: Transaction, rest: Values) -> None:
        within = f"within {self._cycles} cycles"
        for stream in whole.waiting:
            raise _UnfitError(
                f"{stream.ready} does not take each beat after a fixed time, {within}"
            )
        for stream, beats in whole.beats.items():
            if len(beats) != 1:
                how = "may give several beats" if beats else f"gives no beat {within}"
                raise _UnfitError(f"for one beat of each input, {stream.valid} {how}")
            if any(values[stream.valid] != (0,) for values in self._driver.idle_cycles(rest)):
                raise _UnfitError(f"{stream.valid} may be high although no beat came in")

    def _needed_bits(self, outputs: Iterable[Bits], next_state: Values) -> dict[Pin, int]:
        """Find the bits of the state that reach this transaction's beats, or a later one's."""
        unfolder, b = self._unfolder, self._unfolder.b
        needed, seen, pending = Counter[Pin](), set[int](), list(map(unfolder.value, outputs))
        while pending:
            for run in (run for run in b.runs(pending.pop()) if run.base != CONSTANT):
                pin = b.nodes[run.base].pin
                if pin and pin in next_state and (new := run.bits & ~needed[pin]):
                    needed[pin] |= new
                    pending.append(unfolder.value(masked(next_state[pin], new)))
                elif run.base not in seen:
                    seen.add(run.base)
                    pending += b.nodes[run.base].args
        return {pin: needed[pin] for pin in next_state if needed[pin]}

    def _require_standing_still(
        self, rest: Values, bits: Mapping[Pin, int], outputs: Values
    ) -> None:
        """Require that some bits stay as they are at rest, and while an output is stalled."""
        driver, case = self._driver, dict[int, int]()
        for stream in driver.outputs:
            case |= assuming(outputs[stream.valid][0], 1)
        stalled = driver.run(rest, 2 * self._cycles + 1, driver.inputs, case, is_ready=False)
        later = driver.run(stalled.state, 1, stalled.waiting, case, is_ready=False)
        pairs = [(rest, values) for values in driver.idle_cycles(rest)]
        for before, after in (*pairs, (stalled.state, later.state)):
            moving = [
                p.name for p in bits if masked(before[p], bits[p]) != masked(after[p], bits[p])
            ]
            if moving:
                cause = "can change in a cycle with no handshake, and so the beats depend on stalls"
                raise _UnfitError(f"{listed(moving, 4)} {cause}")

    def _require_joined_inputs(self, rest: Values) -> None:
        """Require that no beat comes out before each input has had one."""
        driver = self._driver
        for missing in driver.inputs if len(driver.inputs) > 1 else ():
            others = [each for each in driver.inputs if each != missing]
            if any(driver.run(rest, 2 * self._cycles, others).beats.values()):
                raise _UnfitError(
                    f"it may give a beat with none on {missing.valid}; "
                    "each input stream must have one beat for each of the others'"
                )

    def _built(
        self, outputs: Values, after: Values, start: Values, kept: Mapping[Pin, int]
    ) -> Entity:
        entity, unfolder = self._entity, self._unfolder
        new, edge = NewEntity(entity, unfolder.b, self._reset), find_clock(entity)
        always = {each.valid for each in self._driver.outputs if outputs[each.valid] == (1,)}
        gone = {*always, *(e.ready for e in self._streams), *(e.valid for e in self._driver.inputs)}
        for port in (port for port in entity.each(Port) if port.pin() not in gone):
            new.elements.append(replace(port, is_clock=bool(edge and edge.pin == port.pin())))
        new.sinks |= {pin: unfolder.value(bits) for pin, bits in outputs.items() if pin not in gone}
        for register in entity.each(Register):
            if mask := kept.get(pin := register.pin("q"), 0):
                value, first = (
                    tuple(bit if mask >> k & 1 else 0 for k, bit in enumerate(each[pin]))
                    for each in (after, start)
                )
                self._add_register(new, register, value, first)
        return replace(new.finish(), assertions=())

    def _add_register(self, new: NewEntity, register: Register, value: Bits, first: Bits) -> None:
        """Add a register that loads `value`, and that a reset gives the bits `first`."""
        b, unfolder, reset, pin = new.b, self._unfolder, self._reset, register.pin("q")
        initial, own = self._driver.variables[pin].initial, self._driver.unknown[pin]
        held = own if reset else at_power_up(initial, own)
        if any(
            bit not in ((0, 1, same) if reset else (0, same))
            for bit, same in zip(first, held, strict=True)
        ):
            raise _UnfitError(
                f"a reset neither sets {register.name} to a constant nor leaves it alone"
            )
        is_asynchronous = register in asynchronous_registers(self._entity)
        if reset and min(first) < 2 and not is_asynchronous and new.asynchronous_like():
            raise _UnfitError(f"the reset is asynchronous, but not for {register.name}")
        loaded, constant = unfolder.value(value), number(first)
        if reset and constant is None:
            b.origin, arms = Origin(f"{register.name}_next"), (unfolder.value(first), loaded)
            loaded = b.mux(b.source(reset.pin, 1), *(arms if reset.level else arms[::-1]))
        new.add_register(register.name, loaded, on_reset=constant, initial=initial, like=register)
