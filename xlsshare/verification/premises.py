"""Puts a claim's premise to use. Steering claims that differ only in their codes become one."""

from xlsshare.ir.builder import Builder
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.ir.smt import denied

_CONTROL_BITS = 32


def under_premise(claim: tuple[Node, ...]) -> tuple[Node, ...]:
    """The claim, with constants for the input bits on which all its counterexamples agree.

    It holds exactly if the claim does.
    """
    fixed: dict[int, dict[int, bool]] = {}
    for at, bit in denied(claim):
        op, _, args, low, _ = claim[at]
        source, place = (args[0], low) if op is Op.SLICE else (at, 0)
        if claim[source].pin and claim[source].width <= _CONTROL_BITS:
            fixed.setdefault(source, {})[place] = bit
    if not fixed:
        return claim
    b, image = Builder(), list[int]()
    for at, node in enumerate(claim):
        value = b.copy(node, [image[arg] for arg in node.args])
        if bits := fixed.get(at):
            places = range(node.width)
            value = b.concat(
                *(b.const(bits[k], 1) if k in bits else b.bit(value, k) for k in places)
            )
        image.append(value)
    return excerpt(b.nodes, image[-1:], lambda _: True)[0]
