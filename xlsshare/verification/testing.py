"""Compares two entities on random values of their inputs and state."""

from collections.abc import Mapping
from typing import NamedTuple

from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes, random_vectors
from xlsshare.ir.graph import Pin

_MIN_VECTORS, _MAX_VECTORS = 16, 512
_MAX_EVALUATIONS = 200_000  # of nodes; this takes a fraction of a second


class Difference(NamedTuple):
    """Values of the sources for which one sink differs."""

    inputs: Mapping[Pin, int]
    sink: Pin
    values: tuple[int, int]

    def __str__(self) -> str:
        inputs = ", ".join(f"{pin}={value}" for pin, value in self.inputs.items())
        ours, theirs = self.values
        return f"{self.sink} is {ours} in one and {theirs} in the other, for {inputs}"


def vector_count(nodes: int) -> int:
    return max(_MIN_VECTORS, min(_MAX_VECTORS, _MAX_EVALUATIONS // (nodes + 1)))


def first_difference(one: Entity, other: Entity) -> Difference | None:
    """Simulate two entities with the same boundary, and give the first difference, if any."""
    nodes = one.graph.nodes + other.graph.nodes
    count = vector_count(len(nodes))
    vectors = random_vectors({node.pin: node.width for node in nodes if node.pin}, count)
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
