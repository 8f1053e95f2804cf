"""Proves identities of XOR networks by linear algebra, where a SAT solver would stall."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import xor

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.solvers.bits import PASSING, wired_bits

MAX_VARIABLES = 1 << 15  # each bit takes a number of up to this many bits


def have_equal_parities(nodes: Sequence[Node], one: int, other: int) -> bool:
    """Try to prove that each bit of two values is the XOR of the same bits. False says nothing."""
    bits: dict[int, list[int]] = {}
    variables = 1  # the first stands for the constant 1
    for at, node in enumerate(nodes[: max(one, other) + 1]):
        found = parities_of(node, bits)
        if found is None:
            if variables + node.width > MAX_VARIABLES:
                return False
            found = [1 << variables + k for k in range(node.width)]
            variables += node.width
        bits[at] = found
    return bits[one] == bits[other]


def parities_of(node: Node, bits: Mapping[int, Sequence[int]]) -> list[int] | None:
    """Give each bit of a node as the set of variables whose XOR it is. None if it is no XOR.

    A set is a mask, whose lowest bit stands for the constant 1. `bits` has the operands' sets.
    """
    if node.op not in PASSING | {Op.XOR, Op.PARITY, Op.SELECT}:
        return None
    operands = [bits[arg] for arg in node.args]
    if node.op in PASSING:
        return wired_bits(node, operands)
    if node.op is Op.XOR:
        return [reduce(xor, column) for column in zip(*operands, strict=True)]
    if node.op is Op.PARITY:
        return [reduce(xor, operands[0])]
    if len(operands) > 3:
        return None
    # A select of a value or its inverse, as in a CRC, is an XOR with the test.
    (test,), if_true, if_false = operands
    pairs = list(zip(if_true, if_false, strict=True))
    if any(one ^ other > 1 for one, other in pairs):
        return None
    return [other if one == other else other ^ test for one, other in pairs]
