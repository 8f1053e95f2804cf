"""Products of any widths and signs, on one multiplier."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlsshare.equivalence.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, Shape


@dataclass(frozen=True)
class OnMultiplier(EquivalenceMapping):
    """Each factor is extended by what it needs. Bits above the product's width never matter."""

    unit: Op
    ops = (Op.UMUL, Op.SMUL)

    def needs(self, b: Builder, original: int) -> Shape:
        op, width, factors, _ = b.shape(original)
        if op is Op.UMUL and self.unit is Op.SMUL:
            factors = tuple(size + 1 for size in factors)
        elif op is not self.unit:
            factors = (width, width)
        return Shape(self.unit, width, tuple(min(size, width) for size in factors))

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        op, width, args, _, _ = b.nodes[original]
        ports = zip(args, variant.operands, strict=True)
        return [b.resize(arg, min(port, width), signed=op is Op.SMUL) for arg, port in ports]

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        return b.slice(unit, 0, b.width(original))


MULTIPLIER_MAPPINGS = (OnMultiplier(Op.UMUL), OnMultiplier(Op.SMUL))
