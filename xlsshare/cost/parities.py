"""XOR networks, in which synthesis builds each distinct gate only once.

It makes a balanced tree of a parity, over the positions that its bits had before any mask. So two
parities have a gate in common where they read the same neighbours.
"""

from collections.abc import Iterator
from itertools import zip_longest

from xxhash import xxh3_64_intdigest

from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import runs_of

_XORS = (Op.XOR, Op.PARITY)
_MAX_BITS = 256  # of an operand; wider gates are seldom parts of one network
_SHARE_IN_A_NETWORK = 0.85  # of a gate's price: between XORs, inversions and buffers fall away


def network_shares(graph: Graph) -> dict[int, float]:
    """Give, for each XOR in a network, the share of its own price that it costs."""
    nodes = graph.nodes
    xors = {at for at, node in enumerate(nodes) if node.op in _XORS}
    inside = [
        at
        for at in sorted(xors)
        if nodes[nodes[at].args[0]].width <= _MAX_BITS
        if nodes[at].op is Op.PARITY or xors.intersection((*graph.drivers[at], *graph.readers[at]))
    ]
    signatures: dict[int, list[int]] = {}
    users: dict[int, list[int]] = {}  # by the signature of a gate, the nodes that have it
    counts: dict[int, int] = {}
    for at in inside:
        operands = [list(_bits(graph, arg, signatures)) for arg in nodes[at].args]
        is_parity = nodes[at].op is Op.PARITY
        gates: list[int] = []
        trees = operands if is_parity else map(list, zip(*operands, strict=True))
        signatures[at] = [_tree(leaves, gates) for leaves in trees]
        counts[at] = len(gates)
        for gate in gates:
            users.setdefault(gate, []).append(at)
    paid = dict.fromkeys(inside, 0.0)
    for own in users.values():
        for at in own:
            paid[at] += 1 / len(own)
    return {at: _SHARE_IN_A_NETWORK * paid[at] / counts[at] for at in inside if counts[at]}


def _bits(graph: Graph, value: int, signatures: dict[int, list[int]]) -> Iterator[int]:
    """Give each bit a signature, such that that of an XOR is the XOR of its inputs'."""
    for base, start, width, step, _ in runs_of(graph.nodes, value):
        for index in (start + k * step for k in range(width)):
            if base in signatures:
                yield signatures[base][index]
            else:
                yield 0 if base == CONSTANT else xxh3_64_intdigest(b"%d %d" % (base, index))


def _tree(leaves: list[int], gates: list[int]) -> int:
    """Join some signatures pair by pair, and add each gate that this takes to `gates`."""
    while len(leaves) > 1:
        pairs = list(zip_longest(leaves[::2], leaves[1::2], fillvalue=0))
        gates += [one ^ other for one, other in pairs if one and other]
        leaves = [one ^ other for one, other in pairs]
    return leaves[0]
