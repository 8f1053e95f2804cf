"""Sums, differences and orderings, on an adder with a carry in."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op, Shape
from xlsshare.ir.runs import CONSTANT


def _adder(width: int) -> Shape:
    return Shape(Op.ADD, width, (width, width, 1))


def _terms(b: Builder, original: int, *, inverted: bool) -> list[int]:
    """Build an adder's two operands and its carry. Inverting all three inverts the sum."""
    op, _, (x, y, *carry), _, _ = b.nodes[original]
    terms = [x, y, *(carry or [b.const(0, 1)])] if op is Op.ADD else [x, b.not_(y), b.const(1, 1)]
    return [b.not_(term) for term in terms] if inverted else terms


@dataclass(frozen=True)
class SumOnAdder(EquivalenceMapping):
    """A sum or a difference on an adder. With `inverted`, `a - b` is `~(~a + b)`."""

    inverted: bool = False
    ops = (Op.ADD, Op.SUB)

    def needs(self, b: Builder, original: int) -> Shape | None:
        is_useful = not self.inverted or b.nodes[original].op is Op.SUB
        return _adder(b.width(original)) if is_useful else None

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        x, y, carry = _terms(b, original, inverted=self.inverted)
        if b.nodes[original].op is Op.SUB and _is_widened(b, original):
            # As an ordering would have it: the top bit is then the inverse of the borrow.
            x, y = (b.resize(b.slice(v, 0, b.width(v) - 1), b.width(v)) for v in (x, y))
        return x, y, carry

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        total = b.slice(unit, 0, width := b.width(original))
        if b.nodes[original].op is Op.SUB and _is_widened(b, original):
            total = b.concat(b.slice(total, 0, width - 1), b.not_(b.bit(total, -1)))
        return b.not_(total) if self.inverted else total


def _is_widened(b: Builder, original: int) -> bool:
    """Say whether both operands are zero-extended, so that the top bit is a carry or a borrow."""
    return all(b.significant(arg) < b.width(original) for arg in b.nodes[original].args)


class SumInPlace(EquivalenceMapping):
    """`x[k:] + y` stands k bits up, so that x lies where the other members have it."""

    ops = (Op.ADD, Op.SUB)

    def needs(self, b: Builder, original: int) -> Shape | None:
        _, offset = self._anchor(b, original)
        return _adder(b.width(original) + offset) if 0 < offset <= b.width(original) else None

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        """Move both terms up by the slice's offset, over low bits that pass the carry on."""
        *terms, carry = _terms(b, original, inverted=False)
        place, offset = self._anchor(b, original)
        below = b.wire([b.runs(terms[place])[0]._replace(start=0, width=offset)])
        # Adding all ones and a carry, or nothing at all, hands the carry on unchanged.
        lows = [below if k == place else b.repeat(carry, offset) for k in range(2)]
        return *map(b.concat, lows, terms), carry

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        return b.slice(unit, self._anchor(b, original)[1], b.width(original))

    def _anchor(self, b: Builder, original: int) -> tuple[int, int]:
        """Find the operand that is the highest slice of a value. Return its port and low bit."""
        runs = [b.runs(arg)[0] for arg in b.nodes[original].args[:2]]
        starts = [run.start if run.base != CONSTANT and run.step == 1 else 0 for run in runs]
        return starts.index(max(starts)), max(starts)


@dataclass(frozen=True)
class OrderingOnAdder(EquivalenceMapping):
    """a < b is the borrow of a - b, flipped if the order is signed and the signs differ."""

    inverted: bool = False
    ops = (Op.ULT, Op.SLT)

    def needs(self, b: Builder, original: int) -> Shape:
        return _adder(b.width(b.nodes[original].args[0]) + 1)

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        x, y, carry = _terms(b, original, inverted=self.inverted)
        return b.resize(x, b.width(x) + 1), b.resize(y, b.width(y) + 1), carry

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        op, _, (x, y), _, _ = b.nodes[original]
        carry = b.bit(unit, b.width(x))
        borrow = carry if self.inverted else b.not_(carry)
        return b.xor(borrow, b.bit(x, -1), b.bit(y, -1)) if op is Op.SLT else borrow
