"""Replaces the logic of a block, and keeps the objects around it.

The PyRTL writer builds the optimized design in a block of its own. Each of its nets is then copied
into the user's block, with the user's ports, registers and memories in place of the writer's.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import pyrtl

from xlsshare.errors import InputError
from xlsshare.in_place.named_wires import WirePlan, is_named
from xlsshare.ir.boundary import Memory, Port
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.types import bits
from xlsshare.readers.pyrtl import Net, Reading, Wire, by_name
from xlsshare.writers.pyrtl import write_pyrtl


class Graft(NamedTuple):
    """What a block should now hold, and where."""

    entity: Entity  # the optimized one, with an output for each wire that taps it
    wires: Mapping[str, int]  # for each wire of the block that carries an operator, that operator
    objects: Mapping[tuple[str, str], Any]  # for the kind and name of an element, the user's object


@contextmanager
def undone_on_error(block: Any) -> Iterator[None]:
    """Put a block back as it was if anything is raised, an interrupt included.

    This saves only attributes, so `graft` must give the block new sets and lists, and leave the
    old ones as they are.
    """
    owners = [block, *block.wirevector_subset(pyrtl.Register), *_memories(block)]
    saved = [(owner, dict(vars(owner))) for owner in owners]
    try:
        yield
    except BaseException:
        for owner, attributes in saved:
            vars(owner).update(attributes)
        raise


def graft(block: Any, original: Reading, optimized: Entity, plan: WirePlan) -> Graft:
    """Replace a block's nets by the optimized entity's, and the old ones that `plan` keeps."""
    netlist = write_pyrtl(_with_taps(optimized, plan), "")
    namespace: dict[str, Any] = {}
    exec(compile(netlist.text, "<optimized block>", "exec"), namespace)
    written = namespace["build"]()
    if illegal := {net.op for net in written.logic} - set(block.legal_ops):
        raise InputError(f"the result needs the op {min(illegal)!r}, which is not in legal_ops")
    old_wires, old_memories = block.wirevector_by_name, _memories(block)
    objects = {**original.objects, **{("output", name): old_wires[name] for name in plan.taps}}
    block.wirevector_set, block.wirevector_by_name = set(), {}
    copier = _Copier(block, old_wires)
    for (kind, name), title in netlist.names.items():
        held = written.memblock_by_name if kind == Memory.kind else written.wirevector_by_name
        copier.image[held[title]] = objects[kind, name]
    for wire in by_name(written.wirevector_set):
        if wire not in copier.image:
            copier.stand_in(wire)
    ports = [net for m in _memories(written) for net in (*m.readport_nets, *m.writeport_nets)]
    nets = [copier.copy(net) for net in (*ports, *(n for n in written.logic if n.op not in "m@"))]
    # CompiledSimulation can inspect a wire only if it drives an output itself.
    probes = {net.dests[0]: net for net in plan.probes}
    nets = [probes.get(net.dests[0], net) if net.dests else net for net in nets]
    # An old net needs the right value in every cycle, so it gets a wire of its own for these.
    inexact = {*plan.valid_while_used}
    for net in plan.old_nets:
        if net.dests[0].name in inexact:
            copier.stand_in(net.dests[0])
    nets += map(copier.copy, plan.old_nets)
    wires = {
        copier.image[written.wirevector_by_name[n]].name: at for n, at in netlist.wires.items()
    }
    _set_nets(block, nets, old_wires, old_memories)
    return Graft(netlist.entity, wires, objects)


def _with_taps(entity: Entity, plan: WirePlan) -> Entity:
    """Add an output for each wire that reads the new logic. Assertions become plain outputs."""
    b, sinks = Builder.resume(entity.graph.nodes, entity.graph.origins), dict(entity.graph.sinks)
    elements = [replace(e, failure=None) if isinstance(e, Port) else e for e in entity.elements]
    for name, signal in plan.taps.items():
        value = b.wire(signal.runs)
        elements.append(port := Port(name, "output", bits(b.width(value))))
        sinks[port.pin()] = value
    return replace(entity, graph=b.finish(sinks), elements=tuple(elements))


class _Copier:
    """Copies nets into a block. `image` has the wires and memories to use in place of a net's."""

    def __init__(self, block: Any, old_wires: Mapping[str, Wire]) -> None:
        self.image: dict[Any, Any] = {}
        self._block, self._old_wires = block, old_wires

    def stand_in(self, wire: Wire) -> None:
        """Make a wire to use in place of this one. It is unnamed, so that no trace shows it."""
        while True:
            if isinstance(wire, pyrtl.Const):
                new = pyrtl.Const(wire.val, len(wire), block=self._block)
            else:
                new = pyrtl.WireVector(len(wire), block=self._block)
            if new.name not in self._old_wires:  # a user may have chosen a name such as tmp7
                self.image[wire] = new
                return

    def copy(self, net: Net) -> Net:
        """Return a net that uses the block's own wires and memory in place of this one's."""
        parameter = net.op_param
        if net.op in "m@" and (memory := self.image.get(parameter[1])) is not None:
            # A memory's read ("m") or write ("@") names the memory in its parameter.
            parameter = memory.id, memory
        args = tuple(self.image.get(wire, wire) for wire in net.args)
        dests = tuple(self.image.get(wire, wire) for wire in net.dests)
        return pyrtl.LogicNet(net.op, parameter, args, dests)


def _set_nets(
    block: Any, nets: list[Net], old_wires: Mapping[str, Wire], memories: list[Any]
) -> None:
    """Make these the nets of a block, and update all else in which PyRTL records them."""
    connected = {wire for net in nets for wire in (*net.args, *net.dests)}
    kept = (w for name, w in old_wires.items() if is_named(name) or isinstance(w, pyrtl.Input))
    block.logic, block.wirevector_set = set(nets), connected.union(kept)
    block.wirevector_by_name = {wire.name: wire for wire in by_name(block.wirevector_set)}
    for memory in memories:
        memory.readport_nets, memory.writeport_nets = [], []
    for net in nets:
        if net.op == "r":
            net.dests[0].reg_in = net.args[0]
        elif net.op == "m":
            net.op_param[1].readport_nets.append(net)
        elif net.op == "@":
            net.op_param[1].writeport_nets.append(net)
    for memory in memories:
        if memory.max_read_ports is not None:  # PyRTL counts ports only against a limit
            memory.num_read_ports = len(memory.readport_nets)


def _memories(block: Any) -> list[Any]:
    """List the memories that have a port. Names may repeat, so no table of PyRTL has them all."""
    found = {net.op_param[1] for net in block.logic_subset("m@")}
    return sorted(found, key=lambda memory: memory.id)
