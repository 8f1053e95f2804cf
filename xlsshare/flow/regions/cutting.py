"""Makes an entity of each region of a graph, and one graph of their results."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from xlsshare.analysis.may_be_x import fallback_nodes, may_be_x_nodes
from xlsshare.analysis.regions import Region
from xlsshare.ir.boundary import CROSSING, RegionBorder
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Node, Pin, Signal, node_from
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT, run_from
from xlsshare.proof.signals import LOST, moved
from xlsshare.proof.transformations import Assembly
from xlsshare.support.collect import grouped


class Cut:
    """An entity cut into regions. An operator that another region reads becomes a crossing."""

    def __init__(self, whole: Entity, regions: Sequence[Region]) -> None:
        """Work out each region's nodes and signals, and name the crossings between them."""
        self._whole, self._regions, graph = whole, regions, whole.graph
        self._may_be_x = may_be_x_nodes(whole)
        self._fallbacks = fallback_nodes(whole, self._may_be_x)
        self.assembly = Assembly(graph.nodes, [self._nodes_of(region) for region in regions])
        crossing: set[int] = set()
        for region, image in zip(regions, self.assembly.images, strict=True):
            crossing |= {at for at in image if graph.nodes[at].is_operator} - {*region.operators}
        # A name holds no position, so that an edit elsewhere leaves a region's cache key alone.
        self._crossings = {
            at: f"{number}.{k}"
            for number, region in enumerate(regions)
            for k, at in enumerate(sorted(crossing.intersection(region.operators)))
        }
        self._signals = list(self._signals_by_region())

    def _signals_by_region(self) -> Iterator[list[str]]:
        """Yield each region's signals. One goes to the first region that has all its nodes.

        A signal with named constants goes to every such region, for the wording of conditions.
        """
        signals = {name: each.runs for name, each in self._whole.graph.signals.items() if each.runs}
        waiting = grouped((max(run.base for run in runs), name) for name, runs in signals.items())
        for image in self.assembly.images:
            present, own = {CONSTANT, *image}, []
            for at in (CONSTANT, *image):
                for name in waiting.pop(at, ()):
                    is_here = all(run.base in present for run in signals[name])
                    if is_here:
                        own.append(name)
                    if not is_here or name in self._whole.constant_names:
                        waiting.setdefault(at, []).append(name)
            yield own

    def _nodes_of(self, region: Region) -> list[int]:
        """List a region's operators, and what they and its sinks read as far as the wiring goes."""
        nodes, sinks = self._whole.graph.nodes, self._whole.graph.sinks
        found = set(region.operators)
        pending = [sinks[pin] for pin in self._sinks_of(region)]
        pending += [arg for at in region.operators for arg in nodes[at].args]
        while pending:
            if (at := pending.pop()) not in found:
                found.add(at)
                if not nodes[at].is_operator:
                    pending += nodes[at].args
        return sorted(found)

    def _sinks_of(self, region: Region) -> list[Pin]:
        pins = (sink.pin for element in region.elements for sink in element.sinks())
        return [pin for pin in pins if pin in self._whole.graph.sinks]

    def entity(self, number: int) -> Entity:
        """Make the entity of one region, with only what the passes read."""
        whole, graph, region = self._whole, self._whole.graph, self._regions[number]
        image, own = self.assembly.images[number], set(region.operators)
        position = {at: k for k, at in enumerate(image)} | {CONSTANT: CONSTANT}
        nodes = []
        for at in image:
            op, width, args, value, pin = graph.nodes[at]
            if at in self._crossings and at not in own:
                nodes.append(
                    Node(Op.SOURCE, width, pin=Pin("input", self._crossings[at], CROSSING))
                )
            else:
                nodes.append(node_from((op, width, tuple([position[x] for x in args]), value, pin)))
        given = {self._sink_for(at): position[at] for at in sorted(own & self._crossings.keys())}
        unknown = [
            n.pin for n, at in zip(nodes, image, strict=True) if n.pin and self._may_be_x[at]
        ]
        signals = {n: _renumbered(graph.signals[n], position) for n in self._signals[number]}
        sinks = {pin: position[graph.sinks[pin]] for pin in self._sinks_of(region)} | given
        return Entity(
            whole.name,
            whole.kind,
            Graph(tuple(nodes), sinks, tuple(graph.origins[at] for at in image), signals),
            (*region.elements, RegionBorder("", tuple(given), tuple(unknown))),
            branches=whole.branches.intersection(map(graph.place, region.operators)),
            has_a_parent=whole.has_a_parent,
            constant_names={
                n: whole.constant_names[n] for n in signals if n in whole.constant_names
            },
        )

    def _sink_for(self, at: int) -> Pin:
        """Name a crossing's sink. It counts as an output if outputs show it while tests are x."""
        kind = "output" if at in self._fallbacks else RegionBorder.kind
        return Pin(kind, self._crossings[at], CROSSING)


def joined(whole: Graph, regions: Sequence[Graph]) -> tuple[Graph, Assembly]:
    """Join the graphs of the regions of `whole`, with their signals. Record where nodes went."""
    b, images = Builder(), list[list[int]]()
    for at in whole.sources.values():  # analyses take their order as the order of control
        b.origin = whole.origins[at]
        b.copy(whole.nodes[at], ())
    crossings: dict[str, int] = {}
    sinks: dict[Pin, int] = {}
    signals = dict.fromkeys(whole.signals, LOST)
    for graph in regions:
        image: list[int] = []
        for node, origin in zip(graph.nodes, graph.origins, strict=True):
            b.origin = origin
            if node.pin and node.pin.role == CROSSING:
                image.append(crossings[node.pin.name])
            else:
                image.append(b.copy(node, [image[arg] for arg in node.args]))
        sinks |= {pin: image[at] for pin, at in graph.sinks.items()}
        crossings |= {p.name: image[at] for p, at in graph.sinks.items() if p.role == CROSSING}
        position = dict(enumerate(image)) | {CONSTANT: CONSTANT}
        signals |= {name: _renumbered(s, position) for name, s in graph.signals.items() if s.runs}
        images.append(image)
    graph = b.finish({pin: sinks[pin] for pin in whole.sinks})
    assembly = Assembly(b.nodes, images)
    del b  # this is where the memory of a run peaks
    return replace(graph, signals=moved(signals, lambda at: at, assembly.nodes, graph)), assembly


def _renumbered(signal: Signal, position: Mapping[int, int]) -> Signal:
    runs = (run_from((position[run.base], *run[1:])) for run in signal.runs)
    return Signal(tuple(runs), signal.is_exact)
