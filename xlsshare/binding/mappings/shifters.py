"""Shifts, rotates and dynamic slices on one shifter. Amounts past the end stay exact."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import SHIFTS, Op, Shape, mask


def _farthest(b: Builder, amount: int) -> int:
    """Return the largest value that a shift amount can have."""
    return mask(min(b.width(amount), 32))


@dataclass(frozen=True)
class OnRightShifter(EquivalenceMapping):
    """A left shift is mirrored going in and coming out. The fill is spelled out above the value."""

    unit: Op
    ops = SHIFTS

    def needs(self, b: Builder, original: int) -> Shape | None:
        """Return the least right shifter, or None if it would need too many copies of the sign."""
        op, width, (value, amount), _, _ = b.nodes[original]
        size, reach = b.width(value), width + _farthest(b, amount)
        if self.unit is Op.SRA:
            if op is not Op.SRA and reach > size:
                size += 1  # a top bit of 0, so that the unit fills with zeros
            return Shape(Op.SRA, size, (size, b.width(amount)))
        if op is Op.SRA and reach > 4 * size:
            return None
        return Shape(Op.SHR, width, (reach if op is Op.SRA else size, b.width(amount)))

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        op, width, (value, amount), _, _ = b.nodes[original]
        size = min(variant.operands[0], width + _farthest(b, amount))
        value = b.resize(b.reverse(value) if op is Op.SHL else value, size, signed=op is Op.SRA)
        return value, b.resize(amount, variant.operands[1])

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        value = b.slice(unit, 0, b.width(original))
        return b.reverse(value) if b.nodes[original].op is Op.SHL else value


class LeftShiftAsWindow(EquivalenceMapping):
    """`x << n` is a window on x with zeros below it, moved right by ~n: no mirrors."""

    ops = (Op.SHL,)

    def needs(self, b: Builder, original: int) -> Shape | None:
        width, amount = b.width(original), b.nodes[original].args[1]
        below = _farthest(b, amount)
        return Shape(Op.SHR, width, (width + below, b.width(amount))) if below < 2 * width else None

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        value, amount = b.nodes[original].args
        padded = b.concat(b.const(0, _farthest(b, amount)), value)
        return padded, b.resize(b.not_(amount), variant.operands[1])


class OnLeftShifter(EquivalenceMapping):
    """A left shift on a wider one."""

    ops = (Op.SHL,)

    def needs(self, b: Builder, original: int) -> Shape:
        return b.shape(original)

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        value, amount = b.nodes[original].args
        return value, b.resize(amount, variant.operands[1])
