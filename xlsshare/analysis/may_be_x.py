"""Which values a four-state simulator may show as x, and what it does then.

Proofs are two-state. These facts keep a netlist as well defined as its source while state has
not been given a value yet.
"""

from xlsshare.ir.boundary import (
    CROSSING,
    Instance,
    Latch,
    Memory,
    RegionBorder,
    Register,
    SetResetRegister,
)
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SUMS, Op, mask
from xlsshare.support.collect import reachable

ALL_X_OR_NONE = SUMS | PRODUCTS | DIVISIONS  # one x in an operand makes every bit of these x


def may_be_x_nodes(entity: Entity) -> list[bool]:
    """Say, for each node, whether it depends on state with no initial value, or on a black box.

    A register that has an initial value may still be given an x later.
    """
    graph, owners = entity.graph, set()
    stored_in: dict[int, list[int]] = {}  # for the data of such a register, its source
    for element in entity.elements:
        match element:
            case Register(initial=initial, type=type_) if initial.known == mask(type_.width):
                if (source := graph.sources.get(element.pin("q"))) is not None:
                    stored_in.setdefault(graph.sinks[element.pin("d")], []).append(source)
            case Register() | SetResetRegister() | Latch() | Memory() | Instance():
                owners.add(element.pin()[:2])
            case RegionBorder():
                owners.update(pin[:2] for pin in element.unknown)
    if not owners or entity.kind == "pyrtl":
        return [False] * len(graph.nodes)
    sources = (at for pin, at in graph.sources.items() if pin[:2] in owners)
    found = reachable(sources, lambda at: (*graph.users[at], *stored_in.get(at, ())))
    return [at in found for at in range(len(graph.nodes))]


def may_be_partly_x(node: Node) -> bool:
    """Say whether an input that is x may reach some bits of a value, and leave others defined.

    A port or a register counts as one value. What another region gives may be made of several.
    """
    return node.pin.role == CROSSING if node.pin else node.op not in ALL_X_OR_NONE


def fallback_nodes(entity: Entity, may_be_x: list[bool]) -> set[int]:
    """Collect the nodes that reach an output or a register while every test that may be x is x.

    A simulator then takes the `else` of each `if`. A shared unit must default to such a member.
    """
    graph = entity.graph
    found = {node for pin, node in graph.sinks.items() if pin.kind == "output" or pin.role == "d"}
    if not any(may_be_x):
        return found
    for at in reversed(range(len(graph.nodes))):
        if at in found:
            node = graph.nodes[at]
            args = node.args
            if node.op is Op.SELECT:
                args = (*(value for test, value in node.arms if not may_be_x[test]), args[-1])
            found.update(args)
    return found
