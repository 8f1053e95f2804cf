"""Compares two entities on random values of their inputs and state."""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import Vectors, evaluate_nodes, random_vectors
from xlsshare.ir.graph import Pin

_VECTORS = 512
_EVALUATIONS = 1_000_000  # a large graph gets fewer vectors, but at least:
_FEWEST = 16


class Difference(NamedTuple):
    inputs: Mapping[Pin, int]
    sink: Pin
    values: tuple[int, int]

    def __str__(self) -> str:
        inputs = ", ".join(f"{pin}={value}" for pin, value in self.inputs.items())
        return f"{self.sink} is {self.values[0]} in one and {self.values[1]} in the other, for {inputs}"


def source_widths(*entities: Entity) -> dict[Pin, int]:
    graphs = (entity.graph for entity in entities)
    return {pin: graph.nodes[at].width for graph in graphs for pin, at in graph.sources.items()}


def first_difference(one: Entity, other: Entity) -> Difference | None:
    """The two must have the same boundary."""
    size = len(one.graph.nodes) + len(other.graph.nodes) + 1
    count = max(_FEWEST, min(_VECTORS, _EVALUATIONS // size))
    return difference_on(one, other, random_vectors(source_widths(one, other), count), count)


def difference_on(one: Entity, other: Entity, vectors: Vectors, count: int) -> Difference | None:
    seen = []
    for graph in (one.graph, other.graph):
        values = evaluate_nodes(graph.nodes, vectors, count)
        seen.append({pin: values[at] for pin, at in graph.sinks.items()})
    for sink in one.sinks:
        ours, theirs = seen[0][sink.pin], seen[1][sink.pin]
        for row in range(count) if ours != theirs else ():
            if ours[row] != theirs[row] and (not sink.guard or seen[0][sink.guard][row]):
                inputs = {pin: column[row] for pin, column in vectors.items()}
                return Difference(inputs, sink.pin, (ours[row], theirs[row]))
    return None
