"""Products of any widths and signs, on one multiplier."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, Shape


@dataclass(frozen=True)
class OnMultiplier(EquivalenceMapping):
    """Each factor is extended by what it needs. Bits above the product's width never matter."""

    unit: Op
    ops = (Op.UMUL, Op.SMUL)

    def needs(self, b: Builder, original: int) -> Shape:
        """Return the least multiplier, whose factors are wider if its signedness differs."""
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


class SignedOnUnsigned(EquivalenceMapping):
    """Read as unsigned, a negative factor is 2**n too large: the other is taken off, n bits up."""

    ops = (Op.SMUL,)

    def needs(self, b: Builder, original: int) -> Shape:
        return Shape(
            Op.UMUL, self._whole(b, original), tuple(map(b.significant, b.nodes[original].args))
        )

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        return list(map(b.resize, b.nodes[original].args, variant.operands))

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        """Correct the unsigned product: for each negative factor, subtract the other, shifted."""
        (x, y), width = b.nodes[original].args, self._whole(b, original)
        product = b.slice(unit, 0, width)
        for factor, other in sorted(((x, y), (y, x)), key=lambda pair: b.runs(pair[0])):
            if (size := width - (low := b.width(factor))) > 0:
                excess = b.mux(b.bit(factor, -1), b.resize(other, size), b.const(0, size))
                product = b.concat(
                    b.slice(product, 0, low), b.sub(b.slice(product, low, size), excess)
                )
        return b.resize(product, b.width(original), signed=True)

    def _whole(self, b: Builder, original: int) -> int:
        return min(b.width(original), sum(map(b.width, b.nodes[original].args)))
