"""Follows single bits through wiring, for the solvers that work by algebra."""

from collections.abc import Sequence

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import WIRING, Op

PASSING = WIRING | {Op.TWO_STATE}  # these compute nothing


def wired_bits(node: Node, operands: Sequence[Sequence[int]]) -> list[int]:
    """Give the bits of a `PASSING` node from those of its operands, the least significant first.

    A bit is any number. 0 and 1 are the constants, and flipping its lowest bit inverts it.
    """
    op, width, _, value, _ = node
    bits = [bit for operand in operands for bit in operand]
    match op:
        case Op.CONST:
            return [value >> k & 1 for k in range(width)]
        case Op.SLICE:
            return bits[value : value + width]
        case Op.REPEAT:
            return bits * width
        case Op.REVERSE:
            return bits[::-1]
        case Op.NOT:
            return [bit ^ 1 for bit in bits]
    return bits
