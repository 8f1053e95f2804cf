"""Gives a flip-flop that samples its own clock the level that the clock has after the edge.

A simulator sees that level wherever the clock comes straight from a port or a wire. In a netlist
it would come through other logic, and race with the edge.
"""

from xlsshare.ir.builder import Builder
from xlsshare.ir.runs import CONSTANT
from xlsshare.readers.verilog.draft import Edge


class OwnClocks:
    """Rebuilds linked values with a clock held at its level after an edge."""

    def __init__(self, b: Builder) -> None:
        self._b = b
        self._images: dict[Edge, dict[int, int]] = {}
        self._read: set[int] = set()  # the operands of the first `_scanned` nodes
        self._scanned = 0

    def after_edge(self, value: int, edge: Edge) -> int:
        """Give a value as a flip-flop on `edge` samples it: with the clock bit made constant.

        The constant is the clock's level after the edge. A value that ignores the clock stays.
        """
        b, (clock,) = self._b, self._b.runs(edge.signal)
        for node in b.nodes[self._scanned :]:
            self._read.update(node.args)
        self._scanned = len(b.nodes)
        if clock.base == CONSTANT or (clock.base not in self._read and clock.base != value):
            return value
        if edge not in self._images:
            below = b.slice(clock.base, 0, clock.start)
            above = b.slice(clock.base, clock.start + 1, b.width(clock.base) - clock.start - 1)
            level = b.const(edge.rising != clock.inverted, 1)
            self._images[edge] = {clock.base: b.concat(below, level, above)}
        return self._rebuilt(value, self._images[edge], clock.base)

    def _rebuilt(self, value: int, image: dict[int, int], first: int) -> int:
        """Copy the logic behind a value, with each node in `image` replaced by its entry.

        The copies are added to `image`. Nodes before `first`, the clock, cannot depend on it.
        """
        b, pending = self._b, [value]
        while pending:
            at = pending[-1]
            node = b.nodes[at]
            if at < first or at in image:
                pending.pop()
            elif waiting := [arg for arg in node.args if arg >= first and arg not in image]:
                pending += waiting
            else:
                args = tuple(image.get(arg, arg) for arg in node.args)
                b.origin = b.origins[at]
                image[at] = at if args == node.args else b.copy(node, args)
        return image.get(value, value)
