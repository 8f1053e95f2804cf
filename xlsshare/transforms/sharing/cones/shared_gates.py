"""The pass that separates two cones which have a one-bit gate in common."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import Shape
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import follow
from xlsshare.proof.transformations import Rewrite
from xlsshare.solvers import decide
from xlsshare.solvers.windows import differing_nodes, equality_claim
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite
from xlsshare.transforms.sharing.cones.sides import conditional_depths, deep_clusters
from xlsshare.transforms.sharing.merging import CONE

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


class _Duplicate(NamedTuple):
    """A copy of a shared gate, for the other cone."""

    copy: int
    opened: set[int]  # the operators that show it to equal its gate


class DuplicateSharedGates(Pass):
    """Gives each cone its own copy of a gate that both read.

    Before:  both cones read  g = (p == 0),  so the wide node p is visible in both and cannot fold
    After:   the second cone reads  g2 = (q == 0),  where q is its own node and g2 is proved equal

    Such gates come from common subexpressions: `x + y` and `x - y` unpack y alike, up to its sign.
    """

    name = "duplicate-shared-gates"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        analyses = context.analyses(log)
        with context.timer("cones"):
            transformation = _duplicate_gates(analyses, context)
        if transformation is None:
            return log
        return canonicalize_within_limit(log.then(transformation), context, Level.IDIOMS) or log


def _duplicate_gates(analyses: Analyses, context: PassContext) -> Rewrite | None:
    """Give the readers in one cone their own copy of each gate that it shares with another cone.

    The copy reads that cone's own look-alike of the gate's operand, and is used only if the solver
    proves it equal to the gate. None if no copy is.
    """
    graph = analyses.graph
    depths = conditional_depths(analyses, context.blocklist.blocked_from(CONE))
    b = Builder.resume(graph.nodes, graph.origins)
    duplicates: dict[int, dict[int, _Duplicate]] = {}  # by reader, and then by gate
    for cluster in deep_clusters(analyses, depths):
        for gate, wide, lookalike, readers in _shared_gates(analyses, cluster):
            b.origin = graph.origins[gate]
            copy = _with_operand_replaced(b, gate, wide, lookalike)
            opened = differing_nodes(b.nodes, gate, copy, _MAX_OPENED_NODES)
            if decide(equality_claim(b.nodes, gate, copy, opened), _PROOF_BUDGET).holds:
                for reader in readers:
                    duplicates.setdefault(reader, {})[gate] = _Duplicate(copy, opened)

    def read_the_duplicates(old: int, node: int) -> int | None:
        if old not in duplicates or graph.origins[old] in context.blocklist.rewrites:
            return None
        for gate, (copy, opened) in duplicates[old].items():
            for operator in opened:
                b.look(operator)
            node = _with_operand_replaced(b, node, gate, copy)
        return node

    return rewrite(graph, b, read_the_duplicates) if duplicates else None


def _shared_gates(analyses: Analyses, cluster: Sequence[int]) -> Iterator[_SharedGate]:
    """The gates that read a wide node of one cone, and have readers in another cone."""
    graph, b = analyses.graph, Builder(analyses.graph)
    by_shape: dict[Shape, list[int]] = {}
    for at in cluster:
        if graph.nodes[at].width > 1:
            by_shape.setdefault(b.shape(at), []).append(at)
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
    """The movable readers of a gate that are visible only while `operator` is."""
    visible = analyses.visibility.of
    readers = (
        at for at in analyses.graph.readers[gate] if at != SINK and at not in analyses.pinned
    )
    return [at for at in readers if analyses.bdd.implies(visible[at], visible[operator])]


def _is_read_outside(analyses: Analyses, wide: int, operator: int) -> bool:
    """Whether `wide` has a reader that is never visible together with `operator`."""
    visible = analyses.visibility.of
    readers = (at for at in analyses.graph.readers[wide] if at != SINK)
    return any(analyses.bdd.disjoint(visible[at], visible[operator]) for at in readers)


def _with_operand_replaced(b: Builder, node: int, old: int, new: int) -> int:
    """A copy of a node that reads `new` wherever it read `old`, through whatever wiring."""
    operands = []
    for arg in b.nodes[node].args:
        runs: list[Run] = []
        for run in b.runs(arg):
            runs += follow(run, b.runs(new)) if run.base == old else [run]
        operands.append(b.wire(runs))
    return b.copy(b.nodes[node], operands)
