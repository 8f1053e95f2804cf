"""Allocates registers, and finds where each port gets each of its bits in each phase.

A *bit* is a run of one bit of a node. A *wire* is one bit of the hardware: its base is a unit, a
source or a register. Inputs are held during a step, so only what units compute is stored.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.ops import mask
from xlsshare.ir.runs import CONSTANT, Run

Demand = tuple[tuple[int, Run], ...]
"""The bit that one bit of a port needs in each of some phases, in order of phase."""

Route = tuple[tuple[tuple[int, ...], Run], ...]
"""The wires that meet a demand, each with the phases in which it does."""


class Producer(NamedTuple):
    """When a node's value appears, and on which base."""

    phase: int
    base: int


class _Lifetime(NamedTuple):
    """A value of a unit, from the phase that computes it to the last that reads it."""

    node: int
    first: int
    last: int


@dataclass
class Store:
    """A register that carries values from one phase of a step to later ones."""

    unit: int  # the base that it mostly stores
    loads: list[dict[int, Run]]  # for each of its bits, what it loads at the end of some phases
    until: dict[int, int] = field(default_factory=dict)  # for a load, the last phase that reads it

    @property
    def has_enable(self) -> bool:
        return any(last > first + 1 for first, last in self.until.items())

    @property
    def busy(self) -> int:
        """A mask of the clock edges after which it holds something."""
        return sum(mask(last - first) << first for first, last in self.until.items())


def plain(bit: Run) -> Run:
    return bit._replace(inverted=False)


def normalized(demand: Demand) -> tuple[Demand, bool]:
    """Invert a demand if its first bit is inverted, so both share a mux. Say whether it did."""
    if next((bit.inverted for _, bit in demand if bit.base != CONSTANT), False):
        return tuple((phase, bit.invert()) for phase, bit in demand), True
    return demand, False


class Storage:
    """The registers that some demands need. Their bases are numbered from `first_base`."""

    def __init__(
        self,
        demands: Collection[Demand],
        producers: Mapping[int, Producer],
        first_base: int,
        model: CostModel,
        held_in: Callable[[int, Run], Run],
        *,
        may_merge: bool,
    ) -> None:
        """Allocate registers for each bit that is demanded after the phase that computes it.

        A demand says which bit a port needs in each phase. A unit's results go in a shift register
        or in registers with enables, whichever is smaller. With `may_merge`, registers that are
        never busy together become one. They are numbered from `first_base`, after the graph's
        nodes, so that a `Run` can name either. `held_in` gives the wire that has, in a phase, a bit
        that no unit computes.
        """
        self._producers, self._model, self._held_in = producers, model, held_in
        # By phase and bit: the demands of several phases that include it.
        self._demands_of: dict[tuple[int, Run], list[Demand]] = {}
        for demand in demands:
            if len(demand) > 1:
                for phase, bit in demand:
                    self._demands_of.setdefault((phase, bit), []).append(demand)
        shifting, holding = list[Store](), list[Store]()
        for (unit, lifetimes), bits in self._bits_by_lifetimes(demands).items():
            stages = self._shift_register(unit, lifetimes, bits)
            holders = _holding_registers(unit, lifetimes, bits)
            if len(stages) > 1 and self._area(stages) <= self._area(holders):
                shifting += stages
            else:
                holding += holders
        stores = shifting + (self._merged(holding) if may_merge else holding)
        self.stores = dict(enumerate(stores, first_base))
        # By phase and bit: the register bits that hold it then.
        self._register_bits: dict[tuple[int, Run], list[Run]] = {}
        for base, store in self.stores.items():
            for index, loads in enumerate(store.loads):
                for first, bit in loads.items():
                    wire = Run(base, start=index, width=1, inverted=bit.inverted)
                    for phase in range(first + 1, store.until[first] + 1):
                        self._register_bits.setdefault((phase, plain(bit)), []).append(wire)

    def route(self, demand: Demand) -> Route:
        """Choose few wires that between them carry the demanded bit in each of its phases.

        Each is an input of a multiplexer, so the one that serves the most phases is taken first.
        """
        offers = {phase: self._wires(phase, bit) for phase, bit in demand}
        found = []
        while offers:
            ((wire, _),) = Counter(w for wires in offers.values() for w in wires).most_common(1)
            found.append((tuple(phase for phase in offers if wire in offers[phase]), wire))
            offers = {phase: wires for phase, wires in offers.items() if wire not in wires}
        return tuple(sorted(found))

    def _wires(self, phase: int, bit: Run) -> list[Run]:
        """List the wires that carry a bit in a phase."""
        if bit.base == CONSTANT:
            return [bit]
        holders = self._register_bits.get((phase, plain(bit)), [])
        stored = [wire.invert() for wire in holders] if bit.inverted else holders
        producer = self._producers.get(bit.base)
        if producer is None:
            return [self._held_in(phase, bit), *stored]
        return [bit._replace(base=producer.base)] if producer.phase == phase else stored

    def _bits_by_lifetimes(
        self, demands: Iterable[Demand]
    ) -> dict[tuple[int, tuple[_Lifetime, ...]], list[int]]:
        """Group the bits that must be stored by their unit and by when they are live."""
        last_reads: dict[tuple[int, int], int] = {}
        for demand in demands:
            for phase, bit in demand:
                if bit.base in self._producers and phase > self._producers[bit.base].phase:
                    key = bit.base, bit.start
                    last_reads[key] = max(phase, last_reads.get(key, 0))
        lifetimes: dict[tuple[int, int], list[_Lifetime]] = {}
        for (node, index), last in last_reads.items():
            first, unit = self._producers[node]
            lifetimes.setdefault((unit, index), []).append(_Lifetime(node, first, last))
        words: dict[tuple[int, tuple[_Lifetime, ...]], list[int]] = {}
        for (unit, index), each in sorted(lifetimes.items()):
            in_order = tuple(sorted(each, key=lambda life: life.first))
            words.setdefault((unit, in_order), []).append(index)
        return words

    def _shift_register(
        self, unit: int, lifetimes: Sequence[_Lifetime], bits: list[int]
    ) -> list[Store]:
        """Allocate a chain of registers with no enable, each of which loads the one before."""
        stages = []
        for age in range(max(life.last - life.first for life in lifetimes)):
            needed = [life for life in lifetimes if life.last - life.first > age]
            loads = [{v.first + age: Run(v.node, index, 1) for v in needed} for index in bits]
            loads = [self._widened(each) for each in loads] if age else loads
            stages.append(Store(unit, loads, {k: k + 1 for each in loads for k in each}))
        return stages

    def _widened(self, loads: dict[int, Run]) -> dict[int, Run]:
        """Let one bit of a shift register load, in every phase, what the port of some unit reads.

        `loads` has the bit that it must load, by phase. Return the longest demand of a port that
        includes them all, or else `loads`. The register then needs no multiplexer but that port's.
        """
        demands = self._demands_of.get(next(iter(loads.items())), [])
        fitting = (dict(demand) for demand in demands if loads.items() <= set(demand))
        return max(fitting, key=len, default=loads)

    def _area(self, stores: Iterable[Store]) -> float:
        bit, enable = self._model.register_bit, self._model.area["enable"]
        return sum(len(store.loads) * (bit + enable * store.has_enable) for store in stores)

    def _merged(self, stores: list[Store]) -> list[Store]:
        """Merge registers that never hold values at once, if the added multiplexer costs less."""
        kept: list[Store] = []
        busy: list[int] = []
        for store in sorted(stores, key=lambda store: (not store.has_enable, -len(store.loads))):
            edges, width = store.busy, len(store.loads)
            pays = self._area([store]) > width * self._model.area["mux"]
            hosts = (k for k in range(len(kept)) if not busy[k] & edges)
            number = next((k for k in hosts if len(kept[k].loads) >= width), None) if pays else None
            if number is None:
                kept.append(store)
                busy.append(edges)
                continue
            for loads, more in zip(kept[number].loads, store.loads, strict=False):
                loads |= more
            kept[number].until |= store.until
            busy[number] |= edges
        return kept


def _holding_registers(unit: int, lifetimes: Sequence[_Lifetime], bits: list[int]) -> list[Store]:
    """Allocate the fewest registers that hold each value until it is read (left-edge method)."""
    stores: list[Store] = []
    for node, first, last in lifetimes:
        store = next((each for each in stores if max(each.until.values()) <= first), None)
        if store is None:
            stores.append(store := Store(unit, [{} for _ in bits]))
        store.until[first] = last
        for loads, index in zip(store.loads, bits, strict=True):
            loads[first] = Run(node, index, 1)
    return stores
