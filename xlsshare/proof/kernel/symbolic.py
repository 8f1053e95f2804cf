"""Symbolic simulation, in which bits that are computed alike get the same name.

Each bit is a literal, as in an and-inverter graph: 0 and 1 are the constants, an even number is an
unknown, and the next number is its inverse. Equal literals are equal bits; others may be too.
"""

from collections.abc import Callable, Hashable, Sequence

from xlsshare.ir.graph import Node, Pin, shape_of
from xlsshare.ir.ops import CHOICES, GATES, Op, commuting, meaning

Bits = tuple[int, ...]  # the least significant first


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

    def evaluate(self, nodes: Sequence[Node], supply: Callable[[Pin, int], Bits]) -> list[Bits]:
        """Return the bits of each node. `supply` gives those of a source, from pin and width."""
        values: list[Bits] = []
        for node in nodes:
            if node.pin:
                values.append(supply(node.pin, node.width))
            else:
                values.append(self._of(nodes, node, [values[arg] for arg in node.args]))
        return values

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
            return tuple(self._gate(op, column) for column in zip(*operands, strict=True))
        if op in CHOICES and (chosen := self._choice(op, operands)):
            return chosen
        known = list(map(number, operands))
        if None not in known:
            return constant(meaning(shape_of(nodes, node))(*known), width)
        free = commuting(op, len(operands))
        return self.named((op, *sorted(operands[:free]), *operands[free:]), width)

    def _gate(self, op: Op, inputs: Bits) -> int:
        """Return the literal of one bit of an AND, OR or XOR, without its neutral inputs."""
        neutral = int(op is Op.AND)
        live = sorted(bit for bit in inputs if bit != neutral)
        if op is not Op.XOR and neutral ^ 1 in live:
            return neutral ^ 1
        if len(live) <= 1:
            return live[0] if live else neutral
        if live[-1] <= 1:  # an XOR of ones
            return len(live) % 2
        return self.named((op, *live), 1)[0]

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
