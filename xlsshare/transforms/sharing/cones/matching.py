"""Matches the operators of two cones in pairs."""

from collections.abc import Hashable, Iterator, Sequence

from xlsshare.analysis.manager import Analyses
from xlsshare.binding.colours import refine_colours
from xlsshare.binding.matching import Edge, Matcher
from xlsshare.ir.graph import shape_of
from xlsshare.ir.ops import commuting
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import offsets, runs_of

_RADIUS = 3  # levels of operands, and of readers, that a colour takes in
_MAX_PATH_NODES = 20_000  # a path that is missed can only let a loop be proposed, and then dropped


def cone_colours(analyses: Analyses, cluster: Sequence[int]) -> dict[int, list[int]]:
    """Colour each operator by its shape, then by its operands, and then by its readers.

    The two directions are kept apart, since like cones often differ at one end.
    """
    graph, shapes = analyses.graph, dict[Hashable, int]()
    first = {}
    for at in cluster:
        first[at] = shapes.setdefault(shape_of(graph.nodes, graph.nodes[at]), len(shapes) + 1)
    backward, forward = (
        refine_colours(first, {at: [(k, side) for k in neighbours[at]] for at in cluster}, _RADIUS)
        for side, neighbours in enumerate((graph.drivers, graph.readers))
    )
    return {at: backward[at] + forward[at][1:] for at in cluster}


class ConeMatcher(Matcher):
    """Takes the right side's operators as units, and puts one of the left side on each."""

    def __init__(
        self,
        analyses: Analyses,
        left: Sequence[int],
        right: Sequence[int],
        colours: dict[int, list[int]],
    ) -> None:
        """Match the two sides, the largest operators first. The result is `pairs`."""
        super().__init__(colours)
        self.pairs: dict[int, int] = {}  # from the left side to the right
        self._analyses, self._free_units = analyses, set(right)
        self._bit = {at: 1 << number for number, at in enumerate((*left, *right))}
        self._upstream = self._find_upstream()
        self._wires = self._find_wires()
        for at in right:
            self.offer(at, at)
        self.match(sorted(left, key=lambda at: -analyses.estimate.costs[at].area))

    def edges(self, at: int) -> Iterator[Edge]:
        """Yield an operator's wires and its select arms, with keys that its match would share."""
        for other, label, bits in self._wires[at]:
            neighbour = other if other in self._bit else None
            yield Edge(neighbour, (label, self.pairs.get(other, other)), bits)
        for use in self._analyses.mux_uses.get(at, ()):
            yield Edge(None, ("arm", use.root, use.low), use.run.width)

    def join(self, left: int, right: int) -> bool:
        """Pair two operators, unless the right one is taken or one depends on the other.

        The pair then counts as one node in `_upstream`, so that no later pair closes a loop.
        """
        upstream, both = self._upstream, self._bit[left] | self._bit[right]
        merged = upstream[left] | upstream[right]
        if right not in self._free_units or merged & both:
            return False
        self.pairs[left] = right
        self._free_units.remove(right)
        upstream[left] = upstream[right] = merged
        for at, own in upstream.items():
            if own & both:
                upstream[at] = own | merged | both
        return True

    def _find_upstream(self) -> dict[int, int]:
        """Find, for each operator, those of both sides that it depends on, as a mask of `_bit`s."""
        estimate, upstream = self._analyses.estimate, dict[int, int]()
        for at in estimate.between(self._bit, self._bit, _MAX_PATH_NODES):
            upstream[at] = 0
            for earlier in estimate.before[at]:
                upstream[at] |= upstream.get(earlier, 0) | self._bit.get(earlier, 0)
        return {at: upstream[at] for at in self._bit}

    def _find_wires(self) -> dict[int, list[tuple[int, Hashable, int]]]:
        """List each operator's wires: the node at the other end, how it is joined, and the bits."""
        nodes = self._analyses.graph.nodes
        wires: dict[int, list[tuple[int, Hashable, int]]] = {at: [] for at in self._bit}
        for at in wires:
            free = commuting(nodes[at].op, len(nodes[at].args))
            for port, arg in enumerate(nodes[at].args):
                for low, run in offsets(runs_of(nodes, arg)):
                    role = max(port, free - 1)  # operands that commute all have one role
                    label, bits = (role, low, *run[1:]), run.width if run.step else 1
                    if run.base != CONSTANT:
                        wires[at].append((run.base, label, bits))
                    if run.base in wires:  # like cones may read it at different ports
                        wires[run.base].append((at, "reader", bits))
        return wires
