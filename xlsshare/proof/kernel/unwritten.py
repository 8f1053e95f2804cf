"""Finds the state that is still arbitrary at the first reset, because nothing need have written it.

Until that reset, the controller may be in any state. If there is one in which a bit with no initial
value keeps its value whatever the inputs are, then the bit may still hold what it woke up with.
"""

import random
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from xlsshare.ir.boundary import Memory
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, logic_behind
from xlsshare.ir.ops import mask
from xlsshare.ir.state import StateVariable
from xlsshare.proof.kernel.symbolic import Bits, Symbols, constant

_MAX_STATES = 24  # of the controller that are tried; one that is missed can only cost a proof
_MAX_ONE_HOT_STATES = 12  # of those


class Unwritten(NamedTuple):
    """The state that a clock edge may leave as it is."""

    bits: Mapping[Pin, int]  # a mask for each register
    memories: frozenset[str]

    def __and__(self, other: "Unwritten") -> "Unwritten":
        bits = {pin: ours & other.bits.get(pin, 0) for pin, ours in self.bits.items()}
        return Unwritten(bits, self.memories & other.memories)

    def without(self, names: Collection[tuple[str, str]]) -> "Unwritten":
        bits = {pin: each for pin, each in self.bits.items() if pin[:2] not in names}
        memories = (name for name in self.memories if (Memory.kind, name) not in names)
        return Unwritten(bits, frozenset(memories))


def unwritten_state(
    entity: Entity,
    controller: Collection[StateVariable],
    data: Collection[StateVariable],
    fixed: Mapping[Pin, int],
) -> Unwritten:
    """Find the bits of `data`, and the memories, that a clock edge may leave unwritten.

    Only those with no initial value count. Several power-up states of `controller` are simulated,
    and the one that leaves most alone is taken. `fixed` has the known sources, such as the reset.
    """
    circuit, sinks = Circuit(entity.graph.nodes), entity.graph.sinks
    uninitialized = {each.pin: mask(each.width) & ~each.initial.known for each in data}
    # The next value of each register, and the write masks of each memory.
    values = {each.pin: each.next_value(circuit, sinks) for each in data if uninitialized[each.pin]}
    for memory in entity.each(Memory):
        masks = [sinks[memory.write_pin(port, "mask")] for port in range(len(memory.writes))]
        if masks and not memory.initial.known:
            values[memory.pin()] = circuit.join(masks)
    best, most = Unwritten({}, frozenset()), (0, 0)  # a size is (memories, register bits)
    everything = len(values.keys() - uninitialized), sum(map(int.bit_count, uninitialized.values()))
    for state in islice(_states(controller), _MAX_STATES):
        if most == everything:
            break
        symbols, bits, memories = Symbols(), dict[Pin, int](), set[str]()
        for pin, value in _evaluate(circuit, values, symbols, {**state, **fixed}).items():
            if pin.kind != Memory.kind:
                before = symbols.named(pin, len(value))
                kept = sum(1 << k for k, bit in enumerate(value) if bit == before[k])
                bits[pin] = kept & uninitialized[pin]
            elif not any(value):
                memories.add(pin.name)
        if (size := (len(memories), sum(map(int.bit_count, bits.values())))) > most:
            best, most = Unwritten(bits, frozenset(memories)), size
    return best


def _evaluate(
    circuit: Circuit, values: Mapping[Pin, int], symbols: Symbols, known: Mapping[Pin, int]
) -> dict[Pin, Bits]:
    """Simulate some values symbolically, with constants for the sources in `known`."""

    def supply(pin: Pin, width: int) -> Bits:
        return constant(known[pin], width) if pin in known else symbols.named(pin, width)

    cone = logic_behind(circuit.nodes, circuit.join(list(values.values())))
    bits = iter(symbols.evaluate(cone, supply)[-1])
    return {pin: tuple(islice(bits, circuit.width(at))) for pin, at in values.items()}


def _states(controller: Collection[StateVariable]) -> Iterator[dict[Pin, int]]:
    """List some power-up states: all zeros, all ones, one-hot, random. Initial values hold."""

    def state(bits: int) -> dict[Pin, int]:
        values = {}
        for each in controller:
            given, known = each.initial
            values[each.pin] = (bits & ~known | given & known) & mask(each.width)
            bits >>= each.width
        return values

    width, rng = sum(each.width for each in controller), random.Random(0)
    yield from map(state, (0, mask(width)))
    yield from (state(1 << bit) for bit in range(min(width, _MAX_ONE_HOT_STATES)))
    yield from (state(rng.getrandbits(width)) for _ in range(min(1 << width, _MAX_STATES)))
