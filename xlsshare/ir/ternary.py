"""Three-valued simulation: which bits are certain when only some sources are known."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from xlsshare.ir.graph import Node, Pin, shape_of
from xlsshare.ir.ops import WIRING, Op, mask, meaning


class Certain(NamedTuple):
    """The bits of a value that are certainly 0, and those that are certainly 1."""

    zeros: int = 0
    ones: int = 0

    @classmethod
    def of(cls, value: int, width: int) -> "Certain":
        return cls(value ^ mask(width), value)

    @property
    def bits(self) -> int:
        return self.zeros | self.ones

    def either(self, other: "Certain") -> "Certain":
        """Keep the bits that are certain, and equal, in both values."""
        return Certain(self.zeros & other.zeros, self.ones & other.ones)


_UNKNOWN = Certain()


def certain_bits(nodes: Sequence[Node], given: Mapping[Pin, Certain]) -> list[Certain]:
    """Propagate the known bits of some sources, and give the known bits of every node."""
    values: list[Certain] = []
    for node in nodes:
        operands = [values[arg] for arg in node.args]
        if node.pin:
            values.append(given.get(node.pin, _UNKNOWN))
        elif node.op is Op.CONST:
            values.append(Certain.of(node.value, node.width))
        elif any(operand != _UNKNOWN for operand in operands):
            values.append(_propagate(nodes, node, operands))
        else:
            values.append(_UNKNOWN)
    return values


def _propagate(nodes: Sequence[Node], node: Node, operands: list[Certain]) -> Certain:
    """Work out the known bits of a node from those of its operands."""
    zeros, ones = zip(*operands, strict=True)
    shape = shape_of(nodes, node)
    if node.op is Op.NOT:
        return Certain(ones[0], zeros[0])
    if node.op in WIRING or node.op is Op.TWO_STATE:
        return Certain(meaning(shape)(*zeros), meaning(shape)(*ones))
    if node.op is Op.AND:
        return Certain(reduce(int.__or__, zeros), reduce(int.__and__, ones))
    if node.op is Op.OR:
        return Certain(reduce(int.__and__, zeros), reduce(int.__or__, ones))
    if node.op is Op.SELECT:
        value = operands[-1]
        for test, arm in reversed(list(zip(operands[:-1:2], operands[1::2], strict=True))):
            if not test.zeros:
                value = arm if test.ones else arm.either(value)
        return value
    if node.op is Op.EQ and (zeros[0] & ones[1] or zeros[1] & ones[0]):
        return Certain.of(0, 1)
    if node.op is Op.INDEX and operands[0].bits == mask(shape.operands[0]):
        return operands[1 + min(ones[0], len(operands) - 2)]
    if all(x.bits == mask(width) for x, width in zip(operands, shape.operands, strict=True)):
        return Certain.of(meaning(shape)(*ones), node.width)
    return _UNKNOWN
