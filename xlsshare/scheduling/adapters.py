"""Rewrites each member of a shared unit as a copy of that unit, inside its adapters.

After this transformation the members of a unit differ only in their operands. So the mappings are
proved like any other rewrite, and the proof of the schedule needs no solver.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xlsshare.binding.mapper import Adapter, NodeEquivalenceMapper
from xlsshare.binding.matching import line_up
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node, fan_in
from xlsshare.ir.ops import GATES, Op, Shape
from xlsshare.proof.transformations import Identity, Rewrite
from xlsshare.scheduling.datapath import Datapath


class Adapted(NamedTuple):
    """A graph whose operators have phases and units. Positions are in `transformation.after`."""

    transformation: Rewrite
    mappings: Mapping[int, str]  # by position before the transformation
    phases: Mapping[int, int]
    units: Mapping[int, Sequence[int]]  # the members of each shared unit, in order of phase
    made_for: Mapping[int, int]  # for each node with a phase, the operator that it is a part of


_Member = tuple[Shape, Adapter]  # an operator's unit, and its adapter in a scratch builder


def adapted(graph: Graph, datapath: Datapath) -> Adapted:
    """Wrap each shared operator in its adapter. Return that rewrite, with phases and units."""
    # An adapter may not reuse an equal operator of the graph, which has a phase of its own.
    scratch, tasks = Builder(graph), datapath.tasks
    node_of = {k: task.subject for k, task in enumerate(tasks) if isinstance(task.subject, int)}
    shared = {
        unit: sorted(members, key=lambda k: datapath.slots[k].phase)
        for unit, members in datapath.members.items()
        if len(members) > 1 and members[0] in node_of
    }
    plans: dict[int, _Member] = {}
    for members in shared.values():
        plans |= _member_adapters(scratch, datapath, {k: node_of[k] for k in members})
    old_phases = {at: datapath.slots[k].phase for k, at in node_of.items()}

    # Rebuild the graph. `image` maps each node that changed to its new value, and `on_unit` maps
    # each operator to the node that the hardware will compute. New nodes inherit its phase.
    b, image = Builder.resume(graph.nodes, graph.origins), dict[int, int]()
    copies, identities = dict[int, int](), dict[int, Identity]()
    made_for, on_unit = dict[int, int](), dict[int, int]()
    for at, node in enumerate(graph.nodes):
        b.origin, first = graph.origins[at], len(b.nodes)
        if not image.keys().isdisjoint(node.args):
            copies[at] = image[at] = _copy(b, node, [image.get(arg, arg) for arg in node.args])
        on_unit[at] = copy = image.get(at, at)
        if at in plans:
            on_unit[at], image[at] = _copy_adapter(b, scratch, plans[at], image, len(graph.nodes))
            identities[at] = Identity(image[at], frozenset((copy, *range(first, len(b.nodes)))))
        if at in old_phases:
            made_for |= dict.fromkeys((copy, *range(first, len(b.nodes))), at)
    sinks = {pin: image.get(at, at) for pin, at in graph.sinks.items()}
    position = {old: new for new, old in enumerate(sorted(fan_in(b.nodes, sinks.values())))}
    units = {
        unit: [position[on_unit[node_of[k]]] for k in members if on_unit[node_of[k]] in position]
        for unit, members in shared.items()
    }
    made_for = {position[at]: old for at, old in made_for.items() if at in position}
    return Adapted(
        Rewrite(b.finish(sinks), tuple(b.nodes), copies, identities, frozenset()),
        {at: datapath.binding(k).option.mapping.name for k, at in node_of.items() if at in plans},
        {at: old_phases[old] for at, old in made_for.items()},
        units,
        made_for,
    )


def _member_adapters(
    b: Builder, datapath: Datapath, members: Mapping[int, int]
) -> dict[int, _Member]:
    """Build the adapter of each member of one unit. Members that are all alike need none."""
    options = {at: datapath.binding(task).option for task, at in members.items()}
    is_gate = all(b.nodes[at].op in GATES for at in options)
    if len({(b.shape(at), option) for at, option in options.items()}) == 1 and not is_gate:
        return {}
    shape = NodeEquivalenceMapper.variant(options.values())
    assert shape
    adapters, operands = {}, {}
    for at, option in options.items():
        adapters[at] = option.adapter(b, at, shape)
        # Spare bits are 0, and not another member's, since one x bit would spoil a whole sum.
        operands[at] = tuple(map(b.resize, adapters[at].operands, shape.operands))
    if shape.op is Op.ADD and all(b.constant(each[-1]) == 0 for each in operands.values()):
        shape = shape._replace(operands=shape.operands[:2])
    if is_gate and shape.op in GATES:
        _align_gate_operands(b, datapath, members, operands)
    ports = len(shape.operands)
    return {at: (shape, adapters[at]._replace(operands=operands[at][:ports])) for at in options}


def _align_gate_operands(
    b: Builder, datapath: Datapath, members: Mapping[int, int], operands: dict[int, tuple[int, ...]]
) -> None:
    """Reorder the `operands` of a unit's gates in place, so that its ports need few mux inputs.

    Operands that come from the same source are put on the same port.
    """
    port_of: dict[object, int] = {}
    for task, at in members.items():
        lowest = (piece for piece in datapath.binding(task).pieces if piece.offset == 0)
        sources = [datapath.source(task, piece) for piece in lowest]
        # An operand with a new source takes the port of one that is wired alike.
        wirings = [tuple(run[1:] for run in b.runs(operand)) for operand in operands[at]]
        keys = [*enumerate(sources), *enumerate(wirings)]
        order = line_up(len(wirings), ((port_of[key], k) for k, key in keys if key in port_of))
        for port, number in enumerate(order):
            port_of.setdefault(sources[number], port)
            port_of.setdefault(wirings[number], port)
        operands[at] = tuple(operands[at][number] for number in order)


def _copy(b: Builder, node: Node, args: Sequence[int]) -> int:
    """Copy a node onto new operands. An operator is not simplified, since it has its slot."""
    return b.verbatim(node._replace(args=tuple(args))) if node.is_operator else b.copy(node, args)


def _copy_adapter(
    b: Builder, scratch: Builder, member: _Member, image: Mapping[int, int], old_nodes: int
) -> tuple[int, int]:
    """Copy a member's adapter from the scratch builder. Return its unit and its result."""
    copied: dict[int, int] = {}

    def copy(at: int) -> int:  # adapters are shallow, so this recursion is too
        if at < old_nodes and not scratch.nodes[at].args:
            return image.get(at, at)
        if at not in copied:
            node = scratch.nodes[at]
            if at < old_nodes and node.is_operator:
                return image.get(at, at)
            copied[at] = _copy(b, node, list(map(copy, node.args)))
        return copied[at]

    (op, width, _, value), (operands, unit, result) = member
    copied[unit] = b.verbatim(Node(op, width, tuple(map(copy, operands)), value))
    return copied[unit], copy(result)
