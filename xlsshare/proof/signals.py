"""Follows the values that the source named, from the graph as read to the graph as written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count

from xlsshare.ir.graph import Graph, Node, Signal
from xlsshare.ir.ops import WIRING, Op
from xlsshare.ir.runs import CONSTANT, Run, run_from
from xlsshare.ir.wiring import coalesce, follow, runs_of
from xlsshare.proof.transformations import (
    Hiding,
    Join,
    Merge,
    PortMerge,
    Rewrite,
    Substitution,
    Transformation,
)

LOST = Signal((), is_exact=False)


def with_signals(graph: Graph, nodes: Sequence[Node], named: Mapping[str, int | None]) -> Graph:
    """Add signals to a graph. `named` has their positions in the `nodes` it was finished from."""
    positions = positions_in(nodes, graph)
    signals = {
        name: LOST if at is None else _located(runs_of(nodes, at), True, positions)
        for name, at in named.items()
    }
    return replace(graph, signals=signals)


def without_values(graph: Graph, original: Graph) -> Graph:
    """Give a graph the original's signal names with no values, so that no wire takes one."""
    return replace(graph, signals=dict.fromkeys(original.signals, LOST))


def moved(
    signals: Mapping[str, Signal],
    image: Callable[[int], int | None],
    nodes: Sequence[Node],
    graph: Graph,
) -> dict[str, Signal]:
    """Carry signals over to a new graph. One whose nodes are gone becomes `LOST`.

    `image` gives each old node's position in `nodes`, from which `graph` was finished.
    """
    positions, found = positions_in(nodes, graph), dict.fromkeys(signals, LOST)
    for name, signal in signals.items():
        if not signal.runs:
            continue
        runs: list[Run] = []
        for run in signal.runs:
            base = CONSTANT if run.base == CONSTANT else image(run.base)
            if base is None:
                runs = []
                break
            if base == CONSTANT or nodes[base].op not in WIRING:
                runs.append(run_from((base, *run[1:])))
            else:
                runs += follow(run, runs_of(nodes, base))
        found[name] = _located(coalesce(runs), signal.is_exact, positions)
    return found


def followed(original: Graph, transformations: Sequence[Transformation]) -> Graph:
    """Return the graph after these transformations, with the original's signals carried over."""
    graph, signals = original, original.signals
    if not transformations:
        return original
    if not signals:
        return replace(transformations[-1].after, signals=signals)
    for transformation in transformations:
        if isinstance(transformation, Join):
            signals = transformation.after.signals
        elif isinstance(transformation, Rewrite):
            image = {at: at for at in range(len(graph.nodes))} | dict(transformation.copies)
            image |= {at: each.new for at, each in transformation.identities.items()}
            signals = moved(signals, image.get, transformation.workspace, transformation.after)
        else:
            inexact = inexact_nodes(graph, transformation)
            signals = dict(signals)
            for name, (runs, is_exact) in signals.items():
                if is_exact and any(run.base in inexact for run in runs):
                    signals[name] = Signal(runs, is_exact=False)
            rebuilt = transformation.rebuilt
            signals = moved(signals, rebuilt.image.get, rebuilt.nodes, transformation.after)
        graph = transformation.after
    return replace(graph, signals=signals)


def inexact_nodes(graph: Graph, change: Hiding) -> set[int]:
    """Find the nodes whose values a transformation may change while they are hidden."""
    if isinstance(change, Merge):
        changed = {each.node for each in change.replacements}
    elif isinstance(change, Substitution):
        changed = change.identities.keys() & change.visible.keys()
    elif isinstance(change, PortMerge):
        changed = set(change.reads)
    else:
        changed = {at for pin, at in graph.sources.items() if pin.name in change.locations}
    always = Node(Op.CONST, 1, value=1)
    for at, node in enumerate(graph.nodes):
        if not changed.isdisjoint(node.args):
            can_hide = at in change.visible and change.workspace[change.visible[at]] != always
            # The checker proves that an operator which is always visible keeps its value.
            if can_hide or not node.is_operator:
                changed.add(at)
    return changed


def positions_in(nodes: Sequence[Node], graph: Graph) -> dict[int, int]:
    """Map each of the `nodes` that a graph was finished from to its position there, unless dead."""
    known = dict[tuple[object, ...], int](zip(graph.nodes, count()))
    positions: dict[int, int] = {}
    for at, (op, width, args, value, pin) in enumerate(nodes):
        renumbered = tuple(map(positions.get, args))
        if (position := known.get((op, width, renumbered, value, pin))) is not None:
            positions[at] = position
    return positions


def _located(runs: list[Run], is_exact: bool, positions: Mapping[int, int]) -> Signal:
    """Make a signal of `runs`, renumbered by `positions`. It is `LOST` if a node is not there."""
    located = []
    for run in runs:
        if (base := CONSTANT if run.base == CONSTANT else positions.get(run.base)) is None:
            return LOST
        located.append(run_from((base, *run[1:])))
    return Signal(tuple(located), is_exact) if located else LOST
