"""The pass that separates two cones which have a one-bit gate in common."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import follow
from xlsshare.solvers import decide
from xlsshare.solvers.windows import differing_nodes, equality_claim
from xlsshare.support.collect import grouped
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sharing.cones.sides import conditional_depths, deep_clusters
from xlsshare.transforms.sharing.merging import CONE
from xlsshare.transforms.sweep import Sweep

_MAX_LOOKALIKES = 8  # a shape that more operators of a cluster have is not tried
# The two gates differ only near their inputs, so a small and quick proof is enough or none is.
_MAX_OPENED_NODES = 48
_PROOF_BUDGET = 2000


class _SharedGate(NamedTuple):
    """A one-bit gate that two cones read."""

    gate: int
    wide: int  # the operator that it reads, which belongs to one cone
    lookalike: int  # an operator of the same shape in the other cone
    readers: list[int]  # of the gate, in that other cone


# By reader and then by gate: a copy of the gate, and the operators that show the two to be equal.
_Duplicates = dict[int, dict[int, tuple[int, set[int]]]]


class DuplicateSharedGates(Pass):
    """Gives each cone its own copy of a gate that both read.

    Before:  both cones read  g = (p == 0),  so the wide node p is visible in both and cannot fold
    After:   the second cone reads  g2 = (q == 0),  where q is its own node and g2 is proved equal

    Such gates come from common subexpressions: `x + y` and `x - y` unpack y alike, up to its sign.
    """

    name = "duplicate-shared-gates"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Find the shared gates that have a provably equal copy, and have readers use the copy."""
        analyses, sweep = context.analyses(log), Sweep(log, context)
        with context.timer("cones"):
            depths = conditional_depths(analyses, context.blocklist.blocked_from(CONE))
            clusters = deep_clusters(analyses, depths)
            gates = (gate for cluster in clusters for gate in _shared_gates(analyses, cluster))
            duplicates = _duplicates(sweep.b, gates)

        def read_the_duplicates(node: int) -> int:
            for gate, (copy, opened) in duplicates.get(sweep.old[node], {}).items():
                for operator in opened:
                    sweep.b.look(operator)
                node = _with_operand_replaced(sweep.b, node, gate, copy)
            return node

        return sweep.run(read_the_duplicates) if duplicates else log


def _duplicates(b: Builder, gates: Iterable[_SharedGate]) -> _Duplicates:
    """Build a copy of each gate that reads the other cone's look-alike of its operand.

    Return only the copies that the solver proves equal to their gates.
    """
    found: _Duplicates = {}
    for gate, wide, lookalike, readers in gates:
        b.origin = b.origins[gate]
        copy = _with_operand_replaced(b, gate, wide, lookalike)
        opened = differing_nodes(b.nodes, gate, copy, _MAX_OPENED_NODES)
        if decide(equality_claim(b.nodes, gate, copy, opened), _PROOF_BUDGET).holds:
            for reader in readers:
                found.setdefault(reader, {})[gate] = copy, opened
    return found


def _shared_gates(analyses: Analyses, cluster: Sequence[int]) -> Iterator[_SharedGate]:
    """Find the gates that read a wide node of one cone, and have readers in another cone."""
    graph, b = analyses.graph, Builder(analyses.graph)
    by_shape = grouped((b.shape(at), at) for at in cluster if graph.nodes[at].width > 1)
    for gate in (at for at in cluster if graph.nodes[at].width == 1):
        for wide in graph.drivers[gate]:
            lookalikes = by_shape.get(b.shape(wide), [])
            if len(lookalikes) > _MAX_LOOKALIKES:
                continue
            for lookalike in lookalikes:
                readers = _readers_in_cone_of(analyses, gate, lookalike)
                if readers and lookalike != wide and _is_read_outside(analyses, wide, lookalike):
                    yield _SharedGate(gate, wide, lookalike, readers)


def _readers_in_cone_of(analyses: Analyses, gate: int, operator: int) -> list[int]:
    """List the movable readers of a gate that are visible only while `operator` is."""
    visible = analyses.visibility.of
    readers = (at for at in analyses.graph.readers[gate] if at != SINK)
    readers = (at for at in readers if at not in analyses.pinned)
    return [at for at in readers if analyses.bdd.implies(visible[at], visible[operator])]


def _is_read_outside(analyses: Analyses, wide: int, operator: int) -> bool:
    """Say whether `wide` has a reader that is never visible together with `operator`."""
    visible = analyses.visibility.of
    readers = (at for at in analyses.graph.readers[wide] if at != SINK)
    return any(analyses.bdd.disjoint(visible[at], visible[operator]) for at in readers)


def _with_operand_replaced(b: Builder, node: int, old: int, new: int) -> int:
    """Build a copy of a node that reads `new` wherever it read `old`, through any wiring."""
    operands = []
    for arg in b.nodes[node].args:
        runs: list[Run] = []
        for run in b.runs(arg):
            runs += follow(run, b.runs(new)) if run.base == old else [run]
        operands.append(b.wire(runs))
    return b.copy(b.nodes[node], operands)
