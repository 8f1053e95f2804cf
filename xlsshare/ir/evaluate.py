"""The evaluator: the value of every node, for many input vectors at once."""

import random
from collections.abc import Mapping, Sequence

from xlsshare.ir.graph import Graph, Node, Pin, shape_of
from xlsshare.ir.ops import mask, meaning

Vectors = Mapping[Pin, Sequence[int]]


def evaluate_nodes(nodes: Sequence[Node], vectors: Vectors, count: int) -> list[Sequence[int]]:
    """For each node, its value in each of `count` vectors."""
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
    """The value of each sink."""
    values = evaluate_nodes(graph.nodes, {pin: [value] for pin, value in inputs.items()}, 1)
    return {pin: values[node][0] for pin, node in graph.sinks.items()}


def random_value(rng: random.Random, width: int) -> int:
    """Uniform more often than not; otherwise a value where signs, carries and shifts go wrong."""
    if width <= 4 or rng.random() < 0.6:
        return rng.getrandbits(width)
    sign, small = 1 << width - 1, rng.getrandbits(rng.randint(1, width))
    corners = (0, 1, mask(width), sign, sign - 1, small, small ^ mask(width))
    return rng.choice((*corners, 1 << rng.randrange(width)))


def random_vectors(widths: Mapping[Pin, int], count: int, seed: int = 0) -> dict[Pin, list[int]]:
    """Now and then a value repeats the last one of its width, so that equalities hold."""
    rng = random.Random(seed)
    vectors: dict[Pin, list[int]] = {}
    latest: dict[int, list[int]] = {}
    for pin, width in sorted(widths.items()):
        previous = latest.get(width) if width > 4 else None
        vectors[pin] = latest[width] = [
            previous[row] if previous and rng.random() < 0.1 else random_value(rng, width)
            for row in range(count)
        ]
    return vectors
