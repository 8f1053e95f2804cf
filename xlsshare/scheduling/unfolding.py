"""Copies logic for one case or one cycle, without what constants decide there."""

from collections.abc import Sequence

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Bits, Supply, Symbols


class Unfolder:
    """Builds, in `b`, a wire for each literal of a symbolic simulation.

    It simplifies exactly as that simulation does, so the checker finds the copy equal.
    """

    def __init__(self) -> None:
        self.b, self.symbols = Builder(), Symbols()
        self._wires = {0: Run(CONSTANT, 0, 1)}  # by even literal

    def source(self, pin: Pin, width: int) -> Bits:
        bits = self.symbols.named(pin, width)
        self._record(bits, self.b.source(pin, width))
        return bits

    def standing_for(self, operator: int) -> Bits:
        """Give new literals to an operator that was built in `b`."""
        bits = self.symbols.named(operator, self.b.width(operator))
        self._record(bits, operator)
        return bits

    def copy(
        self,
        nodes: Sequence[Node],
        origins: Sequence[Origin | None],
        supply: Supply,
        assumed: Assumed = NOTHING,
    ) -> list[Bits]:
        """Copy nodes, and give the bits of each. `supply` may give only bits with wires."""
        values = self.symbols.evaluate(nodes, supply, assumed)
        for at, (node, bits) in enumerate(zip(nodes, values, strict=True)):
            if node.is_operator and not all(bit & ~1 in self._wires for bit in bits):
                self.b.origin = origins[at] if at < len(origins) else None
                operands = [values[arg] for arg in node.args]
                args = tuple(self.value(operands[k]) for k in deciding(node.op, operands))
                self._record(bits, self.b.unsimplified(node._replace(args=args)))
        return values

    def wire(self, literal: int) -> Run:
        return self._wires[literal ^ 1].invert() if literal & 1 else self._wires[literal]

    def value(self, bits: Bits) -> int:
        return self.b.wire(map(self.wire, bits))

    def _record(self, bits: Bits, node: int) -> None:
        for index, bit in enumerate(bits):
            self._wires.setdefault(bit & ~1, Run(node, index, 1, inverted=bool(bit & 1)))


def deciding(op: Op, operands: Sequence[Bits]) -> list[int]:
    """List the positions of the operands that count: no arm that is never taken, or idle input."""
    if op in (Op.AND, Op.OR):
        return [k for k, bits in enumerate(operands) if set(bits) != {int(op is Op.AND)}]
    if op is not Op.SELECT:
        return list(range(len(operands)))
    kept: list[int] = []
    for test in range(0, len(operands) - 1, 2):
        if operands[test] == (1,):
            return [*kept, test + 1]
        if operands[test] != (0,):
            kept += test, test + 1
    return [*kept, len(operands) - 1]
