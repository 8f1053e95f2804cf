"""Clock domains, which no fold may cross, and the logic that must not change lest it glitch."""

from collections.abc import Hashable

from xlsshare.ir.boundary import Clock, Instance
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import fan_in

Domain = frozenset[Hashable]


def frozen_nodes(entity: Entity) -> set[int]:
    """Collect the logic that drives a clock, an asynchronous reset or a latch's enable."""
    graph = entity.graph
    return fan_in(graph.nodes, (graph.sinks[sink.pin] for sink in entity.sinks if sink.frozen))


def domains(entity: Entity) -> list[Domain]:
    """Give, for each node, the clocks of the state that it reads or feeds.

    A black box counts as a clock of its own.
    """
    graph = entity.graph

    def edge(clock: Clock) -> Domain:
        return frozenset([(graph.sinks.get(clock.pin), clock.rising)])

    boxes = {box.pin()[:2] for box in entity.each(Instance) if box.may_take_clocks}
    feeds = [Domain()] * len(graph.nodes)
    reads = list(feeds)
    for sink in entity.sinks:
        if sink.clock or sink.pin[:2] in boxes:
            feeds[graph.sinks[sink.pin]] |= edge(sink.clock) if sink.clock else {sink.pin[:2]}
    for pin, clock in (pair for element in entity.elements for pair in element.clocked_sources()):
        if pin in graph.sources:
            reads[graph.sources[pin]] |= edge(clock)
    if len(Domain().union(*feeds, *reads)) < 2:
        return [Domain()] * len(graph.nodes)
    for at, node in enumerate(graph.nodes):
        for arg in node.args:
            reads[at] = _joined(reads[at], reads[arg])
    for at in reversed(range(len(graph.nodes))):
        for arg in graph.nodes[at].args:
            feeds[arg] = _joined(feeds[arg], feeds[at])
    # What a node feeds decides. Only logic that feeds no state goes by what it reads.
    return [
        fed | read if fed else read | {"output"} for fed, read in zip(feeds, reads, strict=True)
    ]


def _joined(a: Domain, b: Domain) -> Domain:
    return a if b <= a else b if a <= b else a | b
