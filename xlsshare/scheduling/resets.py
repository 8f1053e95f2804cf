"""Parts an entity into what it does while it runs, and what it does during a reset.

A reset acts at once, so it cannot wait for a shared unit. Whatever is loaded during a reset gets
logic of its own if that is small. Otherwise it is *costly*, and the reset cannot end a step.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Graph, Pin, fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS
from xlsshare.ir.state import StateVariable, state_variables
from xlsshare.proof.stepping import accesses, memory_writes
from xlsshare.proof.transformations import Identity, Rewrite, StateChange
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sequential.changes import RegisterChanges

# Logic that is built again for the reset may have this many gates, and some more for each bit.
_SPARE_GATES, _GATES_PER_BIT = 100, 4


def with_reset_off(graph: Graph, reset: ResetSignal | None) -> Rewrite | None:
    """Return the rewrite that ties the reset to its off level, or None if nothing reads it."""
    if reset is None or reset.pin not in graph.sources:
        return None
    b, source = Builder.resume(graph.nodes, graph.origins), graph.sources[reset.pin]
    off = b.const(reset.level ^ 1, 1)
    image = _with_source_replaced(b, graph, source, off)
    after = b.finish({pin: image.get(at, at) for pin, at in graph.sinks.items()})
    del image[source]
    return Rewrite(after, tuple(b.nodes), image, {source: Identity(off, frozenset())}, frozenset())


def _with_source_replaced(
    b: Builder, graph: Graph, source: int | None, value: int
) -> dict[int, int]:
    """Copy the nodes that depend on `source`, with `value` in its place. Map each to its copy."""
    image = {} if source is None else {source: value}
    for at, node in enumerate(graph.nodes):
        if not image.keys().isdisjoint(node.args):
            b.origin = graph.origins[at]
            image[at] = b.copy(node, [image.get(arg, arg) for arg in node.args])
    return image


@dataclass
class DuringReset:
    """What the registers and memories of a stepped entity do during a reset."""

    logic: Graph  # for the sinks that then load something, their values
    constants: dict[Pin, int] = field(default_factory=dict)  # by source, if it resets every bit
    costly: list[Pin] = field(default_factory=list)  # registers by source, memories by write mask


def during_reset(entity: Entity, reset: ResetSignal | None, model: CostModel) -> DuringReset:
    """Find what each register and memory loads while the reset is on."""
    if reset is None:
        constants = {pin: each.initial.value for pin, each in state_variables(entity).items()}
        return DuringReset(Graph((), {}, ()), constants)
    return _Cofactors(entity, reset, model).during_reset()


def with_dead_registers_held(
    log: TransformLog, context: PassContext, reset: ResetSignal, registers: Collection[Pin]
) -> StateChange | None:
    """Return the change after which these registers keep their values during a reset.

    It proves only if nothing reads what they would have loaded, as in a pipeline whose valid bits
    are reset. Gives None if one of them is always live.
    """
    changes = RegisterChanges(log, context)
    b, graph = changes.b, changes.graph
    signal, sources = graph.sources.get(reset.pin), {graph.sources.get(pin) for pin in registers}
    if signal is None or not sources <= set(changes.sometimes_dead):
        return None
    for at in (graph.sources[pin] for pin in registers):
        changes.name_new_logic(at)
        changes.enable_only_when(at, b.not_(signal) if reset.level else signal)
    return changes.transformation()


class _Cofactors:
    """The sinks of an entity with its reset on."""

    def __init__(self, entity: Entity, reset: ResetSignal, model: CostModel) -> None:
        """Copy the logic with the reset tied on. `_on` then has the value of each sink."""
        graph = entity.graph
        self._entity, self._model = entity, model
        self._b = b = Builder.resume(graph.nodes, graph.origins)
        source = graph.sources.get(reset.pin)
        on = _with_source_replaced(b, graph, source, b.const(reset.level, 1))
        self._on = {pin: on.get(at, at) for pin, at in graph.sinks.items()}
        self._scheduled = {pin for access in accesses(entity) for pin in access.sources}
        self._loads: dict[Pin, int] = {}
        self._found = DuringReset(graph)

    def during_reset(self) -> DuringReset:
        """Sort the registers and memory writes by what they load during the reset."""
        for variable in state_variables(self._entity).values():
            self._register(variable)
        for write in memory_writes(self._entity):
            pins = [pin for pin in write if pin in self._on]
            if self._b.constant(self._on[write.mask]) == 0:
                continue
            if all(self._is_small(self._on[pin]) for pin in pins):
                self._loads |= {pin: self._on[pin] for pin in pins}
            else:
                self._found.costly.append(write.mask)
        self._found.logic = self._b.finish(self._loads)
        return self._found

    def _register(self, variable: StateVariable) -> None:
        """Record what a register loads during the reset: a constant, or small or costly logic."""
        b, on, ((enable, d),) = self._b, self._on, variable.writes
        if variable.reset:  # every reset pin that is left is wired to this reset
            self._found.constants[variable.pin] = variable.reset.value
            return
        is_enabled = on[enable] if enable else b.const(1, 1)
        if b.constant(is_enabled) == 0 or on[d] == b.source(variable.pin, variable.width):
            return
        if b.constant(is_enabled) == 1 and (value := b.constant(on[d])) is not None:
            self._found.constants[variable.pin] = value
        elif self._is_small(is_enabled) and self._is_small(on[d]):
            self._loads |= {d: on[d], d._replace(role="enable"): is_enabled}
        else:
            self._found.costly.append(variable.pin)

    def _is_small(self, value: int) -> bool:
        """Say whether the logic behind a value is small enough to be built a second time."""
        nodes, most = self._b.nodes, _SPARE_GATES + _GATES_PER_BIT * self._b.width(value)
        area = 0.0
        for at in fan_in(nodes, [value]):
            area += self._model.of_node(nodes, at).area
            if nodes[at].op in PRODUCTS | DIVISIONS or nodes[at].pin in self._scheduled:
                return False
        return area <= most * self._model.area["gate"]
