"""Puts the premise of an obligation to use, so that many obligations become one.

`state == 7 -> ...` can only fail where `state` is 7. With 7 put in, the select in its conclusion
disappears, and what is left is the same for every state.
"""

from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node, shape_of
from xlsshare.ir.ops import Op, mask, meaning
from xlsshare.solvers.smt import counterexample_bits

_MAX_CONTROL_BITS = 32  # a wider input is not cut up, so only reads of single bits see constants
# The first round may turn a premise into more known bits: with one of a one-hot group set, the
# others are 0.
_ROUNDS = 2


def under_premise(circuit: tuple[Node, ...]) -> tuple[Node, ...]:
    """Simplify a claim, by making constant each input bit that any counterexample must fix.

    Its output is always 1 exactly if that of the original is.
    """
    for _ in range(_ROUNDS):
        fixed: dict[int, dict[int, bool]] = {}
        for at, bit in counterexample_bits(circuit):
            op, _, args, low, _ = circuit[at]
            source, position = (args[0], low) if op is Op.SLICE else (at, 0)
            if circuit[source].pin:
                fixed.setdefault(source, {})[position] = bit
        if not fixed:
            break
        circuit = _with_bits(circuit, fixed)
    return circuit


def _with_bits(circuit: tuple[Node, ...], fixed: dict[int, dict[int, bool]]) -> tuple[Node, ...]:
    """Simplify a circuit with some bits as constants. `fixed` has them by source and position."""
    folder, image = ConstantFolder(), list[int]()
    for at, node in enumerate(circuit):
        known = fixed.get(node.args[0], {}) if node.op is Op.SLICE and node.width == 1 else {}
        if node.value in known:
            value = folder.add(Node(Op.CONST, 1, (), int(known[node.value])))
        else:
            value = folder.add(node._replace(args=tuple([image[arg] for arg in node.args])))
        if at in fixed and node.width <= _MAX_CONTROL_BITS:
            value = folder.with_bits(value, fixed[at])
        image.append(value)
    return excerpt(folder.nodes, image[-1:], lambda _: True)[0]


class ConstantFolder:
    """Adds nodes, leaving out what constant operands decide."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._positions: dict[Node, int] = {}

    def with_bits(self, source: int, bits: dict[int, bool]) -> int:
        """Add a source's value with constants in place of some bits, and return its position."""
        width = self.nodes[source].width
        parts = (
            Node(Op.CONST, 1, (), int(bits[k])) if k in bits else Node(Op.SLICE, 1, (source,), k)
            for k in range(width)
        )
        return self.add(Node(Op.CONCAT, width, tuple(map(self._keep, parts))))

    def add(self, node: Node) -> int:
        """Add a node whose operands are here already, and give the position of its value."""
        constants = [self._constant(arg) for arg in node.args]
        if node.args and None not in constants:
            value = meaning(shape_of(self.nodes, node))(*constants)
            return self._keep(Node(Op.CONST, node.width, (), value))
        if node.op is Op.SLICE and self._is_single_bits(node.args[0]):
            bits = self.nodes[node.args[0]].args[node.value : node.value + node.width]
            return bits[0] if node.width == 1 else self.add(Node(Op.CONCAT, node.width, bits))
        if node.op is Op.SELECT:
            return self._select(node)
        if node.op in (Op.AND, Op.OR):
            return self._gate(node)
        return self._keep(node)

    def _select(self, node: Node) -> int:
        """Add a select, without the arms that a constant test rules out."""
        arms, default = list[int](), node.args[-1]
        for test, value in node.arms:
            if self._constant(test) == 1:
                default = value
                break
            if self._constant(test) is None:
                arms += test, value
        return self._keep(node._replace(args=(*arms, default))) if arms else default

    def _gate(self, node: Node) -> int:
        """Add an AND or an OR, without its neutral operands."""
        ones = mask(node.width)
        neutral, deciding = (ones, 0) if node.op is Op.AND else (0, ones)
        args = tuple(arg for arg in node.args if self._constant(arg) != neutral)
        if any(self._constant(arg) == deciding for arg in args):
            return self._keep(Node(Op.CONST, node.width, (), deciding))
        return args[0] if len(args) == 1 else self._keep(node._replace(args=args))

    def _constant(self, at: int) -> int | None:
        return self.nodes[at].value if self.nodes[at].op is Op.CONST else None

    def _is_single_bits(self, at: int) -> bool:
        return self.nodes[at].op is Op.CONCAT and len(self.nodes[at].args) == self.nodes[at].width

    def _keep(self, node: Node) -> int:
        if node not in self._positions:
            self._positions[node] = len(self.nodes)
            self.nodes.append(node)
        return self._positions[node]
