"""Colour refinement (Weisfeiler and Leman), which hashes the surroundings of each vertex."""

from collections.abc import Mapping, Sequence

Edges = Mapping[int, Sequence[tuple[int, int]]]
"""For each vertex, its neighbours, each with a number for the role of that edge."""


def neighbour_colours(colours: Mapping[int, int], edges: Edges) -> dict[int, int]:
    """Return for each vertex a hash of its neighbours' colours and roles, whatever their order.

    A neighbour with no colour counts as 0.
    """
    return {
        vertex: sum(hash((colours.get(other, 0), role)) % (1 << 32) for other, role in around)
        for vertex, around in edges.items()
    }


def refine_colours(colours: Mapping[int, int], edges: Edges, rounds: int) -> dict[int, list[int]]:
    """Return each vertex's colour at the start and after each round.

    Two vertices have one colour after n rounds if the graph looks alike up to n edges from both.
    """
    history = {vertex: [colour] for vertex, colour in colours.items()}
    for _ in range(rounds):
        around = neighbour_colours(colours, edges)
        colours = {vertex: hash((colour, around[vertex])) for vertex, colour in colours.items()}
        for vertex, colour in colours.items():
            history[vertex].append(colour)
    return history
