"""Interleaves state: bits that a unit reads in turn move up to it, and need no multiplexer.

A *ring* is one state bit for each phase. It shifts in every phase, so its first bit has the kth
bit's value in phase k, and its last then loads the kth bit's next value. After a step, each bit has
its next value. The delay lines of like channels so become one long shift register.
"""

from collections.abc import Collection, Iterable, Mapping

from xlsshare.ir.runs import Run
from xlsshare.scheduling.storage import Demand, Producer, plain


class Rings:
    """The rings of a schedule. Bits are runs of one bit, of nodes."""

    def __init__(
        self,
        port_demands: Collection[Demand],
        other_demands: Iterable[Demand],
        next_values: Mapping[Run, Run],
        producers: Mapping[int, Producer],
        phases: int,
    ) -> None:
        """Find the rings. `next_values` has the state bits that may move, each with what it loads.

        `other_demands` are those of the sinks, but for those next values.
        """
        self._next_values, self._producers, self._last = next_values, producers, phases - 1
        self._places: dict[Run, tuple[tuple[Run, ...], int]] = {}  # each bit's ring, and its index
        for demand in port_demands if phases > 1 else ():
            ring = tuple(bit for _, bit in demand)
            is_free = all(bit in next_values and bit not in self._places for bit in ring)
            if is_free and len(set(ring)) == len(ring) == phases:
                self._places |= {bit: (ring, k) for k, bit in enumerate(ring)}
        reads = [read for demand in (*port_demands, *other_demands) for read in demand]
        while broken := self._broken(reads):
            self._places = {bit: at for bit, at in self._places.items() if at[0] not in broken}

    def __contains__(self, bit: Run) -> bool:
        return bit in self._places

    def wire(self, phase: int, bit: Run) -> Run:
        """Give the state bit that has another's value from the start of the step, in some phase."""
        if plain(bit) not in self._places:
            return bit
        ring, index = self._places[plain(bit)]
        return ring[index - phase]._replace(inverted=bit.inverted)

    def loads(self, bit: Run) -> Demand:
        """Give what a bit of a ring loads in every phase."""
        ring, index = self._places[bit]
        if index < self._last:
            return ((0, ring[index + 1]),)
        return tuple((phase, self._next_values[each]) for phase, each in enumerate(ring))

    def _broken(self, reads: Iterable[tuple[int, Run]]) -> set[tuple[Run, ...]]:
        """Find the rings that lose a bit before it is read, or load one before it is computed."""
        found, loads = set(), list[tuple[int, Run]]()
        for bit, value in self._next_values.items():
            ring, phase = self._places.get(bit, ((), self._last))
            loads.append((phase, value))
            if ring and value.base in self._producers and self._producers[value.base].phase > phase:
                found.add(ring)
        for phase, bit in (*reads, *loads):
            ring, index = self._places.get(plain(bit), ((), phase))
            if index < phase:
                found.add(ring)
        return found
