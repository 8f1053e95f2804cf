"""All four divisions on one unsigned divider. A node gives the quotient and the remainder."""

from collections.abc import Sequence

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, Shape


class OnDivider(EquivalenceMapping):
    """Signs come off the operands, and go back on the results."""

    ops = (Op.UDIVMOD, Op.SDIVMOD)

    def needs(self, b: Builder, original: int) -> Shape:
        return b.shape(original)._replace(op=Op.UDIVMOD)

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        op, _, args, _, _ = b.nodes[original]
        sizes = [b.negate_if(b.bit(x, -1), x) if op is Op.SDIVMOD else x for x in args]
        return [b.resize(size, variant.width // 2) for size in sizes]

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        """Take the quotient and the remainder from the unit, and give signed ones their signs.

        A signed division by zero gives the largest value, or the least for a negative dividend.
        """
        op, _, (x, y), _, _ = b.nodes[original]
        width = b.width(x)
        quotient, rest = b.slice(unit, 0, width), b.slice(unit, variant.width // 2, width)
        if op is Op.UDIVMOD:
            return b.concat(quotient, rest)
        sign = b.bit(x, -1)
        limit = b.concat(b.repeat(b.not_(sign), width - 1), sign)
        quotient = b.mux(b.equals(y, 0), limit, b.negate_if(b.xor(sign, b.bit(y, -1)), quotient))
        return b.concat(quotient, b.negate_if(sign, rest))
