"""Checks the nodes that the optimizer rebuilt, and may have simplified, on new operands."""

from array import array
from collections.abc import Iterator, Mapping, Sequence

from xlsshare.ir.graph import Graph, Node, Pin, fan_in
from xlsshare.ir.ops import WIRING, Op, commuting
from xlsshare.proof.kernel.obligations import Kind, Obligation, circuit_of, require

_FALSE = (Node(Op.CONST, 1, (), 0),)
_BITS_PER_NODE = 1 << 25  # more than any value has


class CopyChecker:
    """Compares each copy with the node that it was meant to be. `nodes` grows as it does so."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = list(nodes)
        self._literals: dict[int, array[int]] = {}

    def obligations(self, meant: Node, copy: int, blamed: int) -> Iterator[Obligation]:
        """Yield the obligation that the node at `copy` equals `meant`, unless it plainly does."""
        made = self.nodes[copy]
        if made == meant or _in_canonical_order(made) == _in_canonical_order(meant):
            return
        if made.width != meant.width or meant.op is Op.SOURCE:
            yield Obligation(Kind.SIMPLIFICATION, _FALSE, blamed)
        elif meant.op in WIRING:
            if self._wired(meant) != self._literals_of(copy):
                yield Obligation(Kind.SIMPLIFICATION, _FALSE, blamed)
        else:
            inputs = self._operators_behind(meant.args)
            self.nodes += meant, Node(Op.EQ, 1, (len(self.nodes), copy))
            circuit = circuit_of(self.nodes, len(self.nodes) - 1, lambda at: at not in inputs)
            yield Obligation(Kind.SIMPLIFICATION, circuit, blamed)

    def _operators_behind(self, values: Sequence[int]) -> set[int]:
        """Find the operators and sources that drive these values, through their wiring."""
        found, pending = set(), list(values)
        while pending:
            at = pending.pop()
            if self.nodes[at].op in WIRING:
                pending += self.nodes[at].args
            else:
                found.add(at)
        return found

    # Wiring needs no solver. Each bit is a literal, as in an and-inverter graph: 0 and 1 are the
    # constants, an even number is one bit of an operator, and the next number is its inverse.

    def _literals_of(self, at: int) -> "array[int]":
        if at not in self._literals:
            node, first = self.nodes[at], 2 * (at + 1) * _BITS_PER_NODE
            own = range(first, first + 2 * node.width, 2)
            self._literals[at] = self._wired(node) if node.op in WIRING else array("q", own)
        return self._literals[at]

    def _wired(self, node: Node) -> "array[int]":
        """Return a literal (see above) for each bit of a wiring node, the lowest bit first."""
        if node.op is Op.CONST:
            return array("q", map(int, reversed(f"{node.value:0{node.width}b}")))
        if node.op is Op.CONCAT:
            joined = array("q")
            for arg in node.args:
                joined += self._literals_of(arg)
            return joined
        operand = self._literals_of(node.args[0])
        if node.op is Op.SLICE:
            return operand[node.value : node.value + node.width]
        if node.op is Op.REPEAT:
            return operand * node.width
        if node.op is Op.REVERSE:
            return operand[::-1]
        return array("q", [literal ^ 1 for literal in operand])


def _in_canonical_order(node: Node) -> Node:
    """Sort those operands of a node that commute."""
    free = commuting(node.op, len(node.args))
    return node._replace(args=(*sorted(node.args[:free]), *node.args[free:]))


def require_result(nodes: Sequence[Node], sinks: Mapping[Pin, int], result: Graph) -> None:
    """Require that `result` is these nodes, without those that no sink depends on."""
    live = sorted(fan_in(nodes, sinks.values()))
    position = {old: new for new, old in enumerate(live)}
    renumbered = tuple(
        (op, width, tuple([position[arg] for arg in args]), value, pin)
        for op, width, args, value, pin in map(nodes.__getitem__, live)
    )
    same_sinks = result.sinks == {pin: position[at] for pin, at in sinks.items()}
    require(renumbered == result.nodes and same_sinks, "ends elsewhere")
