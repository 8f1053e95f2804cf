"""Graphs and steps as JSON values, for the cache."""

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
    Step,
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


def steps_to_json(steps: Sequence[Step]) -> object:
    return [_step_to_json(step) for step in steps]


def steps_from_json(values: Any) -> list[Step]:
    return [_step_from_json(value) for value in values]


def _step_to_json(step: Step) -> dict[str, Any]:
    """A rewrite has the key "identities", a merge "replacements", and a port merge "reads"."""
    common = {
        "after": graph_to_json(step.after),
        "workspace": [_node_to_json(node) for node in step.workspace],
        "control": sorted(step.control),
    }
    if isinstance(step, Rewrite):
        identities = [(at, new, sorted(opened)) for at, (new, opened) in step.identities.items()]
        return common | {"copies": list(step.copies.items()), "identities": identities}
    assert not isinstance(step, StateChange), "an exploration that changes state is not cached"
    if isinstance(step, PortMerge):
        common["reads"] = [(at, *read, step.addresses[at]) for at, read in step.reads.items()]
    else:
        common["replacements"] = step.replacements
    return common | {
        "visible": list(step.visible.items()),
        "rebuilt": [_node_to_json(node) for node in step.rebuilt.nodes],
        "image": list(step.rebuilt.image.items()),
    }


def _step_from_json(value: Any) -> Step:
    """The inverse of `_step_to_json`."""
    after, workspace = graph_from_json(value["after"]), _nodes_from_json(value["workspace"])
    control = frozenset(value["control"])
    if "identities" in value:
        identities = {
            at: Identity(new, frozenset(opened)) for at, new, opened in value["identities"]
        }
        return Rewrite(after, workspace, dict(value["copies"]), identities, control)
    rebuilt = Rebuilt(_nodes_from_json(value["rebuilt"]), dict(value["image"]))
    if "reads" in value:
        reads = {at: SharedRead(home, visible) for at, home, visible, _ in value["reads"]}
        addresses = {at: address for at, _, _, address in value["reads"]}
        return PortMerge(
            after, workspace, reads, addresses, dict(value["visible"]), control, rebuilt
        )
    replacements = tuple(
        Replacement(node, unit, tuple(operands), result)
        for node, unit, operands, result in value["replacements"]
    )
    return Merge(after, workspace, replacements, dict(value["visible"]), control, rebuilt)
