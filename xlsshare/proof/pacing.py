"""What it means for some of an entity's logic to work in the cycles in which it is not read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.cycle import cycle_of
from xlsshare.ir.design import Entity
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.facts import Condition, Promises
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, Op
from xlsshare.ir.state import state_variables
from xlsshare.support.collect import reachable

_HARD = PRODUCTS | DIVISIONS


class IdleLogic(NamedTuple):
    """Logic whose operands stand still for some cycles before it is read, as an entity."""

    entity: Entity
    inputs: Mapping[Pin, Pin]  # for each of its inputs, the original's source
    outputs: Mapping[Pin, int]  # for each of its outputs, the original's node
    late: frozenset[Pin]  # the inputs that do not stand still
    loads: Condition  # only then, or in a reset, do the others change
    reads: Condition  # only then is it read
    cycles: int  # at least, from a load or a reset to the next read
    promises: Promises


class Spacing:
    """Builds the claims that one condition does not hold soon after another, or after a reset."""

    def __init__(
        self, entity: Entity, loads: Condition, reads: Condition, promises: Promises
    ) -> None:
        """Cut out the logic of the two conditions, through any number of registers."""
        cycle, self._promises, self._levels = cycle_of(entity), promises, (loads.level, reads.level)
        nodes, roots = cycle.circuit.nodes, [cycle.image[each.node] for each in (loads, reads)]

        def read_by(at: int) -> Sequence[int]:
            if (pin := nodes[at].pin) and pin in cycle.next_state:
                return [cycle.next_state[pin]]
            return () if nodes[at].op in _HARD else nodes[at].args

        self._nodes = {at: nodes[at] for at in sorted(reachable(roots, read_by))}
        pins = {node.pin for node in self._nodes.values()}
        self._next = {pin: at for pin, at in cycle.next_state.items() if pin in pins}
        self._roots, self._variables = roots, state_variables(entity)
        self.size = len(self._nodes)

    def claims(self, cycles: int) -> Iterator[tuple[Node, ...]]:
        """Yield the claims that no read comes within `cycles - 1` of a load or a start.

        Each begins in any state. One cycle before a load is looked at too, for a registered strobe.
        """
        yield self._claim(cycles, "start")
        yield self._claim(cycles, "load")
        if self._promises.reset is None:
            yield self._claim(cycles, "first load")

    def _claim(self, cycles: int, event: str) -> tuple[Node, ...]:
        circuit, reset = Circuit(), self._promises.reset
        state = {pin: circuit.anything(self._variables[pin].width) for pin in self._next}
        is_power_up = reset is None and event != "load"
        premises = self._at_power_up(circuit, state) if is_power_up else []
        # The event is in cycle 0. Power-up stands for a reset in that cycle.
        first = -1 if event == "load" else int(is_power_up and event == "start")
        strobes, early = {pin: list[int]() for pin, _ in self._promises.spacings}, []
        resets = [circuit.const(1, 1)] if is_power_up else []
        for each in strobes.values():
            each += [circuit.const(0, 1)] * len(resets)
        for cycle in range(first, cycles):
            inputs = {
                pin: circuit.anything(1) for pin in (*strobes, *([reset.pin] if reset else ()))
            }
            image = self._pasted(circuit, state | inputs)
            state = {pin: image[at] for pin, at in self._next.items()}
            loads, reads = (
                _at(circuit, image[at], k) for at, k in zip(self._roots, self._levels, strict=True)
            )
            resets.append(
                _at(circuit, inputs[reset.pin], reset.level) if reset else circuit.const(0, 1)
            )
            is_running = circuit.not_(resets[-1])
            for pin, each in strobes.items():
                each.append(circuit.all([inputs[pin], is_running]))
            if cycle == 0:
                premises += [resets[-1]] if event == "start" else [loads, is_running]
            elif cycle > 0:
                early.append(circuit.not_(circuit.all([reads, is_running])))
        for pin, spacing in self._promises.spacings:
            for k, (strobe, in_reset) in enumerate(zip(strobes[pin], resets, strict=True)):
                is_quiet = circuit.all(map(circuit.not_, strobes[pin][k + 1 : k + spacing]))
                premises += [circuit.implies(each, is_quiet) for each in (strobe, in_reset)]
        claim = circuit.implies(circuit.all(premises), circuit.all(early))
        return excerpt(circuit.nodes, [claim], lambda _: True)[0]

    def _at_power_up(self, circuit: Circuit, state: Mapping[Pin, int]) -> list[int]:
        """Build the bits that say that some state has its initial values."""
        found = []
        for pin, at in state.items():
            (value, known), width = self._variables[pin].initial, circuit.width(at)
            given = circuit.add(Op.AND, width, at, circuit.const(known, width))
            found.append(circuit.equal(given, circuit.const(value & known, width)))
        return found

    def _pasted(self, circuit: Circuit, given: Mapping[Pin, int]) -> dict[int, int]:
        """Copy the logic of one cycle. Other sources, products and quotients may be anything."""
        image: dict[int, int] = {}
        for at, (op, width, args, value, pin) in self._nodes.items():
            if pin and pin in given:
                image[at] = given[pin]
            elif pin or op in _HARD:
                image[at] = circuit.anything(width)
            else:
                image[at] = circuit.add(op, width, *(image[arg] for arg in args), value=value)
        return image


def _at(circuit: Circuit, bit: int, level: int) -> int:
    return bit if level else circuit.not_(bit)
