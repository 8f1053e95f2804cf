"""Symbolic simulation, in which bits that are computed alike get the same name.

Each bit is a literal, as in an and-inverter graph: 0 and 1 are the constants, an even number is an
unknown, and the next number is its inverse. Equal literals are equal bits; others may be too.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType

from xlsshare.ir.graph import Node, Pin, shape_of
from xlsshare.ir.ops import CHOICES, GATES, Op, commuting, meaning

Bits = tuple[int, ...]  # the least significant first
Supply = Callable[[Pin, int], Bits]  # gives the bits of a source, from its pin and its width
Assumed = Mapping[int, int]  # the value of some literals, in one case of a case split
NOTHING: Assumed = MappingProxyType({})


def assuming(literal: int, value: int) -> Assumed:
    """Give the case in which a literal has a value. A constant stays as it is."""
    return {literal: value, literal ^ 1: value ^ 1} if literal > 1 else NOTHING


def constant(value: int, width: int) -> Bits:
    return tuple(map(int, reversed(f"{value:0{width}b}")))


def number(bits: Bits) -> int | None:
    """Return the value of some bits, or None unless all of them are constants."""
    return int("".join(map(str, reversed(bits))), 2) if max(bits) <= 1 else None


class Symbols:
    """Names the unknowns: of sources, and of each op on each list of operands."""

    def __init__(self) -> None:
        self._first: dict[Hashable, int] = {}
        self._next = 2

    def named(self, key: Hashable, width: int) -> Bits:
        """Return unknown bits, which are the same for the same key and width."""
        first = self._first.setdefault((key, width), self._next)
        self._next = max(self._next, first + 2 * width)
        return tuple(range(first, first + 2 * width, 2))

    def evaluate(
        self, nodes: Sequence[Node], supply: Supply, assumed: Assumed = NOTHING
    ) -> list[Bits]:
        """Return the bits of each node. One of one bit that is `assumed` becomes a constant."""
        values: list[Bits] = []
        for node in nodes:
            if node.pin:
                bits = supply(node.pin, node.width)
            else:
                bits = self._of(nodes, node, [values[arg] for arg in node.args])
            values.append((assumed[bits[0]],) if len(bits) == 1 and bits[0] in assumed else bits)
        return values

    def supply(self, *given: Mapping[Pin, Bits]) -> Supply:
        """Supply each source from the first mapping that has it, or else as unknown bits."""

        def bits_of(pin: Pin, width: int) -> Bits:
            return next((each[pin] for each in given if pin in each), ()) or self.named(pin, width)

        return bits_of

    def _of(self, nodes: Sequence[Node], node: Node, operands: list[Bits]) -> Bits:
        """Compute a node's bits from its operands'. What does not simplify gets new unknowns."""
        op, width = node.op, node.width
        match op:
            case Op.CONST:
                return constant(node.value, width)
            case Op.SLICE:
                return operands[0][node.value : node.value + width]
            case Op.CONCAT:
                return tuple(bit for part in operands for bit in part)
            case Op.REPEAT:
                return operands[0] * width
            case Op.REVERSE:
                return operands[0][::-1]
            case Op.NOT:
                return tuple(bit ^ 1 for bit in operands[0])
        if op in GATES:
            return tuple(self.gate(op, column) for column in zip(*operands, strict=True))
        if op in CHOICES and (chosen := self._choice(op, operands)):
            return chosen
        known = list(map(number, operands))
        if None not in known:
            return constant(meaning(shape_of(nodes, node))(*known), width)
        free = commuting(op, len(operands))
        return self.named((op, *sorted(operands[:free]), *operands[free:]), width)

    def gate(self, op: Op, inputs: Bits) -> int:
        """Return the literal of one bit of an AND, OR or XOR, without inputs that do nothing."""
        neutral, inverted = int(op is Op.AND), 0
        if op is Op.XOR:
            counts, inverted = Counter(bit & ~1 for bit in inputs), sum(inputs) % 2
            live = {bit for bit, count in counts.items() if bit and count % 2}
        else:
            live = set(inputs) - {neutral}
            if neutral ^ 1 in live or any(bit ^ 1 in live for bit in live):
                return neutral ^ 1
        if len(live) <= 1:
            return (live.pop() if live else neutral) ^ inverted
        return self.named((op, *sorted(live)), 1)[0] ^ inverted

    def _choice(self, op: Op, operands: list[Bits]) -> Bits | None:
        """Return the bits of a select or an index. None if it is an index that is not constant."""
        if op is Op.INDEX:
            index = number(operands[0])
            return None if index is None else operands[1 + min(index, len(operands) - 2)]
        tests, values, default = [], [], operands[-1]
        for (test,), value in zip(operands[:-1:2], operands[1::2], strict=True):
            if test == 1:
                default = value
                break
            if test != 0:
                tests.append(test)
                values.append(value)
        if not tests:
            return default
        conditions = self.named(tuple(tests), 1)
        return tuple(
            column[0] if len(set(column)) == 1 else self.named((op, conditions, column), 1)[0]
            for column in zip(*values, default, strict=True)
        )
