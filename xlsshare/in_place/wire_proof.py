"""Has the checker prove that inner wires keep their values, as it proves that outputs do.

The optimizer never sees those wires as outputs, so a name costs no fold. Afterwards each wire is
made an output of the original, that output is carried through the optimizer's transformations, and
the checker proves those transformations again. Like the transformations themselves, the carrying is
not trusted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from xlsshare.ir.boundary import Memory, Port
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.graph import Graph, Node, Pin, Rebuilt, Signal, fan_in
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.types import bits
from xlsshare.ir.wiring import runs_of
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.signals import inexact_nodes, moved
from xlsshare.proof.transformations import (
    Identity,
    Merge,
    PortMerge,
    Replacement,
    Rewrite,
    SharedRead,
    Substitution,
    Transformation,
    entity_after,
)

_Hiding = Substitution | Merge | PortMerge


def unchanged_signals(original: Graph, optimized: Graph) -> dict[str, Signal]:
    """Find the signals that have the very same logic in both graphs. They need no proof."""
    nodes = list(original.nodes)
    reads = {
        address_pin(pin): at for pin, at in original.sources.items() if pin.kind == Memory.kind
    }
    # A word from a memory is the same only if its address is, and that may be another word.
    while True:
        addresses = {str(pin): _signal(original, pin) for pin in reads}
        found = moved(addresses, lambda at: at, nodes, optimized)
        changed = [pin for pin in reads if found[str(pin)] != _signal(optimized, pin)]
        if not changed:
            break
        for at in map(reads.pop, changed):
            nodes[at] = nodes[at]._replace(pin=Pin(Memory.kind, "", "at another address"))
    signals = moved(original.signals, lambda at: at, nodes, optimized)
    return {name: signal for name, signal in signals.items() if signal.runs}


def proved_signals(
    original: Entity,
    transformations: Sequence[Transformation],
    names: Sequence[str],
    facts: Facts,
    jobs: int,
) -> dict[str, Signal]:
    """Prove that these signals keep their values, and give each one's place in the last graph.

    Gives none of them if the proof fails.
    """
    b = Builder.resume(original.graph.nodes)
    sinks, ports = dict(original.graph.sinks), list[Port]()
    for name in names:
        value = b.wire(original.graph.signals[name].runs)
        ports.append(port := Port(f"wire {len(ports)}", "output", bits(b.width(value))))
        sinks[port.pin()] = value
    graph, positions = _live(b.nodes, sinks)
    start = replace(original, graph=graph, elements=(*original.elements, *ports))

    before, carried = original.graph, list[Transformation]()
    for transformation in transformations:
        assert isinstance(transformation, Rewrite | _Hiding), "state never changes here"
        carrier = _Carrier(before, graph, positions, transformation)
        carried.append(carrier.transformation)
        before, graph = transformation.after, carrier.transformation.after
        positions = carrier.positions_after
    end = reduce(entity_after, carried, start)
    if not isinstance(Checker(jobs).certify(start, carried, end, facts), Certificate):
        return {}
    signals = {name: _signal(graph, port.pin()) for name, port in zip(names, ports, strict=True)}
    signals = moved(signals, lambda at: at, graph.nodes, before)
    return {name: signal for name, signal in signals.items() if signal.runs}


def _signal(graph: Graph, sink: Pin) -> Signal:
    return Signal(tuple(runs_of(graph.nodes, graph.sinks[sink])))


def _live(nodes: Sequence[Node], sinks: Mapping[Pin, int]) -> tuple[Graph, dict[int, int]]:
    """Make the graph of the nodes that the sinks need, and say where it has each of them."""
    positions = {old: new for new, old in enumerate(sorted(fan_in(nodes, sinks.values())))}
    live = tuple(_renumbered(nodes[at], positions) for at in positions)
    graph = Graph(live, {pin: positions[at] for pin, at in sinks.items()}, (None,) * len(live))
    return graph, positions


def _renumbered(node: Node, positions: Mapping[int, int]) -> Node:
    return node._replace(args=tuple(positions[arg] for arg in node.args))


class _Carrier:
    """Carries a transformation of the plain graph over to the graph with the added outputs.

    `positions` says where the first has each node of the second. `positions_after` says the same
    of the two graphs after the transformation.
    """

    def __init__(
        self,
        plain: Graph,
        graph: Graph,
        positions: Mapping[int, int],
        transformation: Rewrite | _Hiding,
    ) -> None:
        """Renumber a transformation of `plain` for `graph`, which also has the added outputs."""
        self._plain, self._graph = plain, graph
        made = range(len(plain.nodes), len(transformation.workspace))
        self._at = {at: positions[at] for at in range(len(plain.nodes))}
        self._at |= {at: len(graph.nodes) + number for number, at in enumerate(made)}
        new = (_renumbered(transformation.workspace[at], self._at) for at in made)
        self._workspace = (*graph.nodes, *new)
        self._control = frozenset(self._at[at] for at in transformation.control)
        self.positions_after: dict[int, int] = {}
        if isinstance(transformation, Rewrite):
            self.transformation = self._rewrite(transformation)
        else:
            self.transformation = self._merge(transformation)

    def _rewrite(self, rewrite: Rewrite) -> Transformation:
        """Renumber a rewrite, and copy the added outputs' wiring onto the nodes that it made."""
        at, b = self._at, Builder.resume(self._workspace)
        copies = {at[old]: at[new] for old, new in rewrite.copies.items()}
        identities = self._identities(rewrite)
        image = copies | {old: identity.new for old, identity in identities.items()}
        for old, node in enumerate(self._graph.nodes):
            if old not in image and not image.keys().isdisjoint(node.args):
                image[old] = copies[old] = b.copy(node, [image.get(x, x) for x in node.args])
        sinks = {pin: image.get(old, old) for pin, old in self._graph.sinks.items()}
        after = self._finish(b.nodes, sinks)
        return Rewrite(after, tuple(b.nodes), copies, identities, self._control)

    def _identities(self, change: Rewrite | Substitution) -> dict[int, Identity]:
        at = self._at
        return {
            at[old]: Identity(at[new], frozenset(at[each] for each in opened))
            for old, (new, opened) in change.identities.items()
        }

    def _merge(self, merge: _Hiding) -> Transformation:
        """Renumber a merge, and rebuild the added outputs' wiring on its result."""
        at, b = self._at, Builder.resume(merge.rebuilt.nodes)
        image = {at[old]: new for old, new in merge.rebuilt.image.items()}
        sinks = dict(self._graph.sinks)
        if isinstance(merge, PortMerge):
            pins = {old: pin for pin, old in self._plain.sources.items()}
            sinks |= {address_pin(pins[old]): at[new] for old, new in merge.addresses.items()}
        for old, node in enumerate(self._graph.nodes):
            is_wiring = not node.is_operator and node.pin is None
            if old not in image and is_wiring and all(arg in image for arg in node.args):
                image[old] = b.copy(node, [image[arg] for arg in node.args])
        after = self._finish(b.nodes, {pin: image[old] for pin, old in sinks.items()})
        # The checker lets a node with a hint have any value while it is hidden, so it would not
        # prove a wire that carries one. Only the nodes that a shared unit can disturb keep theirs.
        disturbed = inexact_nodes(self._plain, merge)
        visible = {at[old]: at[bit] for old, bit in merge.visible.items() if old in disturbed}
        common = visible, self._control, Rebuilt(tuple(b.nodes), image)
        if isinstance(merge, Substitution):
            return Substitution(after, self._workspace, self._identities(merge), *common)
        if isinstance(merge, PortMerge):
            reads = {
                at[old]: SharedRead(at[shared_port], at[v])
                for old, (shared_port, v) in merge.reads.items()
            }
            addresses = {at[old]: at[new] for old, new in merge.addresses.items()}
            return PortMerge(after, self._workspace, reads, addresses, *common)
        replacements = tuple(
            Replacement(at[node], at[unit], tuple(at[each] for each in operands), at[result])
            for node, unit, operands, result in merge.replacements
        )
        return Merge(after, self._workspace, replacements, *common)

    def _finish(self, nodes: Sequence[Node], sinks: Mapping[Pin, int]) -> Graph:
        """Make the graph after the transformation. Its plain part is in the plain graph's order."""
        after, positions = _live(nodes, sinks)
        plain = fan_in(nodes, (sinks[pin] for pin in self._plain.sinks))
        self.positions_after = dict(enumerate(positions[at] for at in sorted(plain)))
        return after
