"""Orderings on an unsigned comparator, and equalities on an equality.

The IR has only `<` and `==`: the other comparisons are these with a swap or an inversion.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, Shape


@dataclass(frozen=True)
class OnComparator(EquivalenceMapping):
    """a < b is also ~b < ~a. A signed order differs from the unsigned one if the signs do."""

    inverted: bool = False
    ops = (Op.EQ, Op.ULT, Op.SLT)

    def needs(self, b: Builder, original: int) -> Shape | None:
        shape = b.shape(original)
        if shape.op is Op.EQ:
            return None if self.inverted else shape
        return shape._replace(op=Op.ULT)

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        x, y = b.nodes[original].args
        pair = (b.not_(y), b.not_(x)) if self.inverted else (x, y)
        return [b.resize(value, variant.operands[0]) for value in pair]

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        op, _, (x, y), _, _ = b.nodes[original]
        return b.xor(unit, b.bit(x, -1), b.bit(y, -1)) if op is Op.SLT else unit
