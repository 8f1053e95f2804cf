"""Everything that one value waits for within a cycle: operands, and paths through the boundary."""

from collections.abc import Iterator, Sequence

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin


def dependencies(entity: Entity, workspace: Sequence[Node] = ()) -> list[tuple[int, ...]]:
    """List, for each vertex, the vertices that its value depends on within a cycle.

    The vertices are the nodes, followed by the junctions inside boundary elements. If a `workspace`
    is given, its nodes are used in place of the entity's.
    """
    graph = entity.graph
    before = [node.args for node in workspace or graph.nodes]
    vertices: dict[Pin, int] = {**graph.sinks, **graph.sources}
    crossings: dict[int, list[int]] = {}

    def vertex(pin: Pin) -> int:
        if pin not in vertices:
            vertices[pin] = len(before)
            before.append(())
        return vertices[pin]

    for element in entity.elements:
        for start, end in element.paths():
            crossings.setdefault(vertex(end), []).append(vertex(start))
    for at, starts in crossings.items():
        before[at] += tuple(starts)
    return before


def is_in_order(before: Sequence[Sequence[int]]) -> bool:
    """Whether each vertex comes after all that it waits for, so that there is no loop."""
    return all(max(args) < at for at, args in enumerate(before) if args)


def components(before: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Yield the strongly connected components of `dependencies`, in topological order.

    The vertices that depend on no loop come first, one by one. Only the rest go to networkx.
    """
    if is_in_order(before):
        yield from ([at] for at in range(len(before)))
        return
    done = [False] * len(before)
    blocked: dict[int, list[int]] = {}
    remaining = [iter(args) for args in before]
    for vertex in range(len(before)):
        pending = [vertex]
        while pending:
            at = pending.pop()
            for arg in remaining[at]:
                if not done[arg]:
                    blocked.setdefault(arg, []).append(at)
                    break
            else:
                done[at] = True
                pending += blocked.pop(at, ())
                yield [at]
    if blocked:
        import networkx  # slow to import, and only a graph with a loop needs it

        waits: networkx.DiGraph[int] = networkx.DiGraph()
        waits.add_nodes_from(left := [at for at, is_done in enumerate(done) if not is_done])
        waits.add_edges_from((at, arg) for at in left for arg in before[at] if not done[arg])
        # Tarjan's method closes a component only after every component that it can reach.
        yield from map(sorted, networkx.strongly_connected_components(waits))


def loops(before: Sequence[Sequence[int]]) -> list[list[int]]:
    """List the vertices of each combinational loop in `dependencies`."""
    if is_in_order(before):
        return []
    return [part for part in components(before) if len(part) > 1 or part[0] in before[part[0]]]


def inputs_behind(entity: Entity) -> dict[Pin, frozenset[str]]:
    """Map each sink to the names of the input ports that it depends on within a cycle."""
    before, graph = dependencies(entity), entity.graph
    found = [frozenset[str]()] * len(before)
    for pin, at in graph.sources.items():
        if pin.kind == "input":
            found[at] = frozenset([pin.name])
    for part in components(before):
        names = frozenset[str]().union(*(found[arg] for at in part for arg in (at, *before[at])))
        for at in part:
            found[at] = names
    return {pin: found[at] for pin, at in graph.sinks.items()}
