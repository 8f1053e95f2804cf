"""Graphs and transformations as JSON values, for the cache."""

from collections.abc import Sequence
from typing import Any

from xlsshare.ir.graph import Graph, Node, Origin, Pin, Rebuilt
from xlsshare.ir.ops import Op
from xlsshare.proof.transformations import (
    Identity,
    Merge,
    PortMerge,
    Replacement,
    Rewrite,
    SharedRead,
    StateChange,
    Transformation,
)


def _node_to_json(node: Node) -> list[Any]:
    """The value is in hexadecimal, since Python limits the length of a decimal number."""
    return [node.op.value, node.width, node.args, f"{node.value:x}", node.pin]


def _nodes_from_json(rows: Any) -> tuple[Node, ...]:
    return tuple(
        Node(Op(op), width, tuple(args), int(value, 16), pin and Pin(*pin))
        for op, width, args, value, pin, *_ in rows
    )


def graph_to_json(graph: Graph) -> object:
    """Of a node's origin, only the name is kept."""
    rows = [
        [*_node_to_json(node), origin and origin.name]
        for node, origin in zip(graph.nodes, graph.origins, strict=True)
    ]
    return rows, list(graph.sinks.items())


def graph_from_json(value: Any) -> Graph:
    rows, sinks = value
    if not all(isinstance(name, str | None) for *_, name in rows):  # no proof looks at names
        raise TypeError("the name of a node is not text")
    origins = tuple(None if name is None else Origin(name) for *_, name in rows)
    return Graph(_nodes_from_json(rows), {Pin(*pin): at for pin, at in sinks}, origins)


def transformations_to_json(transformations: Sequence[Transformation]) -> object:
    return [_transformation_to_json(transformation) for transformation in transformations]


def transformations_from_json(values: Any) -> list[Transformation]:
    return [_transformation_from_json(value) for value in values]


def _transformation_to_json(transformation: Transformation) -> dict[str, Any]:
    """A rewrite has the key "identities", a merge "replacements", and a port merge "reads"."""
    common = {
        "after": graph_to_json(transformation.after),
        "workspace": [_node_to_json(node) for node in transformation.workspace],
        "control": sorted(transformation.control),
    }
    if isinstance(transformation, Rewrite):
        identities = [
            (at, new, sorted(opened)) for at, (new, opened) in transformation.identities.items()
        ]
        return common | {"copies": list(transformation.copies.items()), "identities": identities}
    assert not isinstance(transformation, StateChange), (
        "an exploration that changes state is not cached"
    )
    if isinstance(transformation, PortMerge):
        common["reads"] = [
            (at, *read, transformation.addresses[at]) for at, read in transformation.reads.items()
        ]
    else:
        common["replacements"] = transformation.replacements
    return common | {
        "visible": list(transformation.visible.items()),
        "rebuilt": [_node_to_json(node) for node in transformation.rebuilt.nodes],
        "image": list(transformation.rebuilt.image.items()),
    }


def _transformation_from_json(value: Any) -> Transformation:
    """The inverse of `_transformation_to_json`."""
    after, workspace = graph_from_json(value["after"]), _nodes_from_json(value["workspace"])
    control = frozenset(value["control"])
    if "identities" in value:
        identities = {
            at: Identity(new, frozenset(opened)) for at, new, opened in value["identities"]
        }
        return Rewrite(after, workspace, dict(value["copies"]), identities, control)
    rebuilt = Rebuilt(_nodes_from_json(value["rebuilt"]), dict(value["image"]))
    if "reads" in value:
        reads = {
            at: SharedRead(shared_port, visible) for at, shared_port, visible, _ in value["reads"]
        }
        addresses = {at: address for at, _, _, address in value["reads"]}
        return PortMerge(
            after, workspace, reads, addresses, dict(value["visible"]), control, rebuilt
        )
    replacements = tuple(
        Replacement(node, unit, tuple(operands), result)
        for node, unit, operands, result in value["replacements"]
    )
    return Merge(after, workspace, replacements, dict(value["visible"]), control, rebuilt)
