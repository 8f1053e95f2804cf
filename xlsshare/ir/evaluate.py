"""The evaluator: the value of every node, for many input vectors at once."""

from collections.abc import Mapping, Sequence

from xlsshare.ir.graph import Graph, Node, Pin, shape_of
from xlsshare.ir.ops import meaning

Vectors = Mapping[Pin, Sequence[int]]


def evaluate_nodes(nodes: Sequence[Node], vectors: Vectors, count: int) -> list[Sequence[int]]:
    """Return, for each node, its value in each of `count` vectors."""
    values: list[Sequence[int]] = []
    for node in nodes:
        if node.pin:
            values.append(vectors[node.pin])
        elif node.args:
            compute = meaning(shape_of(nodes, node))
            values.append(list(map(compute, *[values[arg] for arg in node.args])))
        else:
            values.append([node.value] * count)
    return values


def evaluate(graph: Graph, inputs: Mapping[Pin, int]) -> dict[Pin, int]:
    """Return the value of each sink."""
    values = evaluate_nodes(graph.nodes, {pin: [value] for pin, value in inputs.items()}, 1)
    return {pin: values[node][0] for pin, node in graph.sinks.items()}
