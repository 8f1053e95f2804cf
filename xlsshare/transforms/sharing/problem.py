"""The binding problem of one cluster, as plain data: which operators go on which units?

A problem is numbered on its own and in a canonical order. So the clusters of a design that
repeats itself give equal problems, and are solved once. Its operators are called *members*, and a
set of members is an integer with one bit for each.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain, combinations
from typing import NamedTuple

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.mux_uses import MuxUse
from xlsshare.binding.colours import neighbour_colours
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import SINK, Node, Origin
from xlsshare.ir.ops import COMPARISONS, PRODUCTS, SUMS, Op, commuting
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import bases_of, runs_of
from xlsshare.transforms.context import AREA_PER_DELAY, FREE_DELAY

# Paths between members are followed through this many nodes. A path that is missed can only let a
# loop be proposed, and loops are checked again before a fold is applied.
_MAX_PATH_NODES = 2000
_REFINEMENT_ROUNDS = 3  # enough to tell apart the operands of any cluster that was measured
_FOLDABLE = SUMS | PRODUCTS | COMPARISONS

Paths = tuple[tuple[int, int], ...]  # from members: each one's number, and the delay from it


class Member(NamedTuple):
    """One operator of a problem."""

    node: int  # in `Problem.nodes`
    excludes: int  # the members that are never visible together with this one
    paths: Paths  # to its operands
    mux_uses: tuple[MuxUse, ...]
    blocked: frozenset[str]  # the mappings that did not prove


class Consumer(NamedTuple):
    """An operator of another family that reads members, and may itself be folded later.

    Two consumers of one kind whose members stand on the same units need no multiplexer for them.
    """

    kind: int
    members: tuple[int, ...]
    bits: int  # that it reads from those members


class Problem(NamedTuple):
    """All that decides which members share a unit, but for timing."""

    nodes: tuple[Node, ...]  # the members, and the wiring of their operands
    members: tuple[Member, ...]
    # For a pair of members, the paths to the signals that tell the two apart, if there are any.
    steering_paths: tuple[tuple[int, Paths], ...]
    consumers: tuple[Consumer, ...]
    may_be_x: bool  # then a port's spare bits are 0, and not another member's value


class Timing(NamedTuple):
    """The times around a problem, in picoseconds. They differ even between equal problems."""

    arrival: tuple[float, ...]  # of each member's operands
    required: tuple[float, ...]  # of each member's result
    steering_arrival: tuple[tuple[int, float], ...]  # for a pair, when it can be told apart
    free_delay: float  # a fold may have this much negative slack
    area_per_ps: float | None  # or more, if it saves this much for each; None under a bound


class Cluster(NamedTuple):
    """A problem, and where it stands in the graph."""

    problem: Problem
    timing: Timing
    members: list[int]  # the node of each member
    leaves: dict[int, int]  # for each source in the problem, the node that it stands for


def build_binding_problem(
    analyses: Analyses,
    operators: Sequence[int],
    delay_limit: float | None,
    blocked: Mapping[Origin | None, Collection[str]],
) -> Cluster:
    """Describe these operators as a problem that stands apart from the graph.

    It has copies of them and of their operands' wiring, which of them exclude each other, and the
    paths between them. The `Cluster` adds the timing, and the way back to the graph.
    """
    graph = analyses.graph
    members, operands = _canonical_order(analyses, operators)
    wiring, image = excerpt(
        graph.nodes, (arg for at in members for arg in operands[at]), lambda _: False
    )
    copies = [
        graph.nodes[at]._replace(args=tuple(image[a] for a in operands[at])) for at in members
    ]
    excludes, late_signals = _exclusions(analyses, members)
    ends = [*members, *(at for signals in late_signals.values() for at in signals)]
    paths = _PathFinder(analyses, members, ends)
    mux_uses = _renumbered_mux_uses(analyses, members)
    problem = Problem(
        nodes=(*wiring, *copies),
        members=tuple(
            Member(
                node=len(wiring) + number,
                excludes=excludes[number],
                paths=paths.to(graph.nodes[at].args),
                mux_uses=mux_uses[number],
                blocked=frozenset(blocked.get(graph.origins[at], ())),
            )
            for number, at in enumerate(members)
        ),
        steering_paths=tuple(
            (pair, found) for pair, signals in late_signals.items() if (found := paths.to(signals))
        ),
        consumers=_consumers(analyses, members),
        may_be_x=any(analyses.may_be_x[at] for at in members),
    )
    leaves = {new: old for old, new in image.items() if wiring[new].pin}
    return Cluster(problem, _timing(analyses, members, late_signals, delay_limit), members, leaves)


def _exclusions(
    analyses: Analyses, members: Sequence[int]
) -> tuple[list[int], dict[int, set[int]]]:
    """Return for each member a mask of those that it excludes, and the pairs' steering logic.

    The second maps the mask of a pair to the computed nodes that tell the two apart. Those may
    arrive late, or close a loop.
    """
    conditions = [analyses.visibility.steerable(at) for at in members]
    is_late = [bool(analyses.late_atoms(condition)) for condition in conditions]
    excludes, late_signals = [0] * len(members), {}
    for i, j in combinations(range(len(members)), 2):
        if not analyses.bdd.disjoint(conditions[i], conditions[j]):
            continue
        excludes[i] |= 1 << j
        excludes[j] |= 1 << i
        if is_late[i] and is_late[j]:
            steering = analyses.steering((members[i], members[j]))
            atoms = (atom for condition in steering for atom in analyses.late_atoms(condition))
            if signals := set(map(node_of, atoms)):
                late_signals[1 << i | 1 << j] = signals
    return excludes, late_signals


def _renumbered_mux_uses(analyses: Analyses, members: Sequence[int]) -> list[tuple[MuxUse, ...]]:
    """List the select arms that each member feeds, numbered so that like problems are equal."""
    numbers: dict[int, int] = {}
    return [
        tuple(
            use._replace(
                root=numbers.setdefault(use.root, len(numbers)), run=use.run._replace(base=0)
            )
            for use in analyses.mux_uses.get(at, ())
        )
        for at in members
    ]


def _consumers(analyses: Analyses, members: Sequence[int]) -> tuple[Consumer, ...]:
    """List the arithmetic that reads the members. Its kind is its op and its other operands."""
    graph, numbers = analyses.graph, {at: number for number, at in enumerate(members)}
    readers = dict.fromkeys(reader for at in members for reader in graph.readers[at])
    kinds: dict[object, int] = {}
    consumers = []
    for reader in readers:
        if reader == SINK or reader in numbers or graph.nodes[reader].op not in _FOLDABLE:
            continue
        op, _, args, _, _ = graph.nodes[reader]
        read, others, bits = [], [], 0
        for arg in args[:2]:
            bases = bases_of(graph.nodes, arg)
            if len(bases) == 1 and bases[0] in numbers:
                read.append(numbers[bases[0]])
                bits += graph.nodes[arg].width
            else:
                others.append(arg)
        if read:
            kind = kinds.setdefault((Op.ADD if op in SUMS else op, *others), len(kinds))
            consumers.append(Consumer(kind, tuple(sorted(read)), bits))
    return tuple(consumers)


def _timing(
    analyses: Analyses,
    members: Sequence[int],
    late_signals: Mapping[int, set[int]],
    delay_limit: float | None,
) -> Timing:
    """Work out when each member's operands arrive and its result is due, and delay's price."""
    estimate = analyses.estimate
    deadline = estimate.delay if delay_limit is None else delay_limit
    free_delay, area_per_ps = 0.0, None
    if delay_limit is None:
        free_delay = FREE_DELAY * deadline
        area_per_ps = AREA_PER_DELAY * estimate.gross_area / (deadline or 1)
    return Timing(
        arrival=tuple(estimate.arrival[at] - estimate.costs[at].delay for at in members),
        required=tuple(deadline - estimate.remaining[at] + _hidden(analyses, at) for at in members),
        steering_arrival=tuple(
            (pair, max(estimate.arrival[at] for at in signals))
            for pair, signals in late_signals.items()
        ),
        free_delay=free_delay,
        area_per_ps=area_per_ps,
    )


def _hidden(analyses: Analyses, at: int) -> float:
    """Return the part of an operator's own delay that overlaps with that of its neighbours.

    Folds are priced as if they stood alone, and are taken to hide as much.
    """
    alone = analyses.model.of_node(analyses.graph.nodes, at)
    return alone.delay - analyses.estimate.costs[at].delay


def _canonical_order(
    analyses: Analyses, operators: Sequence[int]
) -> tuple[list[int], dict[int, list[int]]]:
    """Order the operators, and the operands that commute, whatever their positions in the graph.

    Colours are refined in turns: an operator's from its shape and its operands, and an operand's
    from the operators that read it.
    """
    nodes = analyses.graph.nodes
    runs = {arg: runs_of(nodes, arg) for at in operators for arg in nodes[at].args}
    free = {at: commuting(nodes[at].op, len(nodes[at].args)) for at in operators}
    readers: dict[int, list[tuple[int, int]]] = {}
    for at in operators:
        for port, arg in enumerate(nodes[at].args):
            role = max(port, free[at] - 1)  # operands that commute all have one role
            for run in runs[arg]:
                readers.setdefault(run.base, []).append((at, role))
    colours, operands, sort_keys = dict.fromkeys(readers, 0), {}, {}
    for _ in range(_REFINEMENT_ROUNDS):
        colours[CONSTANT], operator_colours = -1, {}
        coloured = {arg: [(colours[run.base], *run[1:]) for run in runs[arg]] for arg in runs}
        for at in operators:
            op, width, args, _, _ = nodes[at]
            operands[at] = [*sorted(args[: free[at]], key=coloured.__getitem__), *args[free[at] :]]
            described = [coloured[arg] for arg in operands[at]]
            sort_keys[at] = op.value, width, described, at in analyses.mux_uses
            operator_colours[at] = hash((op.value, width, *chain.from_iterable(described)))
        colours = neighbour_colours(operator_colours, readers)
    return sorted(operators, key=sort_keys.__getitem__), operands


class _PathFinder:
    """The longest path from each member to the nodes that come after it, up to `ends`."""

    def __init__(self, analyses: Analyses, members: Sequence[int], ends: Sequence[int]) -> None:
        """Record the paths to each node between `members` and `ends`, in topological order."""
        estimate, numbers = analyses.estimate, {at: number for number, at in enumerate(members)}
        self._paths: dict[int, Paths] = {}
        for at in estimate.between(members, ends, _MAX_PATH_NODES):
            if at in numbers:
                self._paths[at] = ((numbers[at], -round(_hidden(analyses, at))),)
            else:
                own = round(estimate.costs[at].delay)
                earlier = self.to(estimate.before[at])
                self._paths[at] = tuple((member, delay + own) for member, delay in earlier)

    def to(self, values: Collection[int]) -> Paths:
        """Return the longest path from each member to any of these values."""
        paths = sorted(path for value in values for path in self._paths.get(value, ()))
        return tuple(dict(paths).items())  # of a member's paths, the last and longest stays
