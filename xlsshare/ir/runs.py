"""A run: adjacent bits that come from one node. `wiring.py` works with lists of them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from xlsshare.ir.ops import mask, reverse_bits

CONSTANT = -1


class Run(NamedTuple):
    """Bit k of the run is bit `start + k * step` of `base`, a node that is not wiring.

    The step is 1, 0 (a repeated bit) or -1 (mirrored), and is 1 in a run of one bit. In a
    constant run the base is CONSTANT and `start` is the value.
    """

    base: int
    start: int
    width: int
    step: int = 1
    inverted: bool = False

    def cut(self, low: int, width: int) -> "Run":
        base, start, _, step, inverted = self
        if base == CONSTANT:
            return run_from((CONSTANT, start >> low & mask(width), width, 1, False))
        return run_from((base, start + low * step, width, step if width > 1 else 1, inverted))

    def invert(self) -> "Run":
        base, start, width, step, inverted = self
        if base == CONSTANT:
            return run_from((CONSTANT, start ^ mask(width), width, 1, False))
        return run_from((base, start, width, step, not inverted))

    def mirror(self) -> "Run":
        if self.base == CONSTANT:
            return Run(CONSTANT, reverse_bits(self.start, self.width), self.width)
        step = -self.step if self.width > 1 else 1
        return Run(self.base, self.last, self.width, step, self.inverted)

    @property
    def is_plain(self) -> bool:
        """Whether it is a slice of its base: not constant, inverted, mirrored or repeated."""
        return self.base != CONSTANT and self.step == 1 and not self.inverted

    @property
    def last(self) -> int:
        return self.start + (self.width - 1) * self.step

    @property
    def bits(self) -> int:
        """A mask of the bits of the base that it reads."""
        return mask(self.width if self.step else 1) << min(self.start, self.last)


# Makes a run of all its fields. In an inner loop this is three times as fast as `Run(...)`.
run_from: Callable[[tuple[int, int, int, int, bool]], Run] = partial(tuple.__new__, Run)
