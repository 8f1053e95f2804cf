"""Builds the counter of phases, the handshake, and the multiplexers that the counter steers."""

from collections.abc import Collection, Sequence
from itertools import combinations

from xlsshare.ir.builder import Builder
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Origin, Pin
from xlsshare.proof.stepping import VALID

EVERY_PHASE = -1


class Controller:
    """The control signals of a schedule of `phases` phases, in a step of `interval` cycles.

    Cycles that the schedule does not need come first. The counter is negative in those, so the
    logic that steers the datapath is the same for any interval.
    """

    def __init__(
        self, b: Builder, counter: Pin, phases: int, interval: int, reset: ResetSignal | None
    ) -> None:
        """Build the counter's value, its start value, and the `valid` and `in_reset` bits."""
        self._b, self.phases = b, phases
        self._waits = phases < interval
        self.width = (interval - 1).bit_length()
        self.start = (phases - interval) % (1 << self.width)
        self.count = b.source(counter, self.width)
        self._phase = b.slice(self.count, 0, max(1, (phases - 1).bit_length()))
        self.valid = b.source(VALID, 1) if reset else b.const(1, 1)
        self.in_reset = b.const(0, 1)
        if reset:
            signal = b.source(reset.pin, 1)
            self.in_reset = signal if reset.level else b.not_(signal)

    def acts_in(self, phase: int) -> int:
        """Build a bit that is 1 while a step is in this phase, and no reset ends it."""
        b = self._b
        if phase == EVERY_PHASE:
            b.origin = Origin("in_a_phase")
            is_past_waiting = b.less(self.count, b.const(self.phases, self.width))
            return b.and_(
                self.valid, is_past_waiting if self._waits else b.const(1, 1), b.not_(self.in_reset)
            )
        b.origin = Origin(f"in_phase{phase}")
        return b.and_(self.valid, b.equals(self.count, phase), b.not_(self.in_reset))

    def next_count(self) -> int:
        """Build the value that the counter loads while it is enabled."""
        b = self._b
        b.origin = Origin("next_phase")
        following = b.add(self.count, b.const(1, self.width))
        if self.start == self.phases % (1 << self.width):
            return following
        is_last = b.equals(self.count, self.phases - 1)
        return b.mux(is_last, b.const(self.start, self.width), following)

    def tells(self, wanted: Collection[int], unwanted: Collection[int]) -> int:
        """Build a bit that is 1 in the `wanted` phases and 0 in the `unwanted` ones.

        Other phases do not matter, so each term of the OR tests as few counter bits as it can.
        """
        b, terms, left = self._b, [], sorted(wanted)
        origin, b.origin = b.origin, Origin("phase_is")
        while left:
            bits = self._fewest_bits(left[0], unwanted)
            field = b.concat(*(b.bit(self._phase, k) for k in bits))
            value = sum((left[0] >> k & 1) << place for place, k in enumerate(bits))
            terms.append(b.equals(field, value) if bits else b.const(1, 1))
            left = [phase for phase in left if any((phase ^ left[0]) >> k & 1 for k in bits)]
        test = b.or_(*terms)
        b.origin = origin
        return test

    def _fewest_bits(self, phase: int, unwanted: Collection[int]) -> Sequence[int]:
        """Find the fewest bits of the counter that tell one phase from some others."""
        every = range(self._b.width(self._phase))
        subsets = (bits for size in range(len(every) + 1) for bits in combinations(every, size))
        return next(
            bits
            for bits in subsets
            if all(any((phase ^ other) >> k & 1 for k in bits) for other in unwanted)
        )

    def multiplexer(self, arms: Sequence[tuple[Sequence[int], int]]) -> int:
        """Build a multiplexer that gives each (phases, value) arm's value in those phases.

        The arm with the most phases is the default, and needs no test.
        """
        *tested, (later, default) = sorted(arms, key=lambda arm: len(arm[0]))
        chosen = []
        for phases, value in reversed(tested):
            chosen.append((self.tells(phases, later), value))
            later = [*later, *phases]
        return self._b.select(reversed(chosen), default)
