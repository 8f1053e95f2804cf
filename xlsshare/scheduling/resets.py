"""Parts an entity into what it does while it runs, and what it does during a reset.

A reset acts at once, so it cannot wait for a shared unit. Whatever is loaded during a reset gets
logic of its own if that is small. Otherwise it keeps its value, which only a register that the
reset does not touch may do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from xlsshare.cost.model import CostModel
from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Graph, Pin, fan_in
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, mask
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.state import StateVariable, state_variables
from xlsshare.ir.stepping import accesses, memory_writes
from xlsshare.ir.steps import Identity, Rewrite

# Logic that is built again for the reset may have this many gates, and some more for each bit.
_SPARE_GATES, _GATES_PER_BIT = 100, 4


def with_reset_off(graph: Graph, reset: ResetSignal | None) -> Rewrite | None:
    """The step that puts a constant in place of the reset. It holds while the reset is off."""
    if reset is None or reset.pin not in graph.sources:
        return None
    b, source = Builder.resume(graph.nodes, graph.origins), graph.sources[reset.pin]
    off = b.const(reset.level ^ 1, 1)
    image = _image(b, graph, source, off)
    after = b.finish({pin: image.get(at, at) for pin, at in graph.sinks.items()})
    del image[source]
    return Rewrite(after, tuple(b.nodes), image, {source: Identity(off, frozenset())}, frozenset())


def _image(b: Builder, graph: Graph, source: int | None, value: int) -> dict[int, int]:
    """Copy the nodes that depend on a source, with a value in its place."""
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
    held: dict[Pin, int] = field(default_factory=dict)  # as in `Stepping`


def during_reset(
    entity: Entity, reset: ResetSignal | None, model: CostModel, *, is_added: bool
) -> DuringReset:
    """Raises InputError if a reset does more than small logic can.

    A reset that `is_added` to the ports leaves alone what it is not wired to.
    """
    if reset is None:
        constants = {pin: each.initial.value for pin, each in state_variables(entity).items()}
        return DuringReset(Graph((), {}, ()), constants)
    return _Cofactors(entity, reset, model, is_added=is_added).during_reset()


class _Cofactors:
    """The sinks of an entity with its reset on, and with it off, in one builder."""

    def __init__(
        self, entity: Entity, reset: ResetSignal, model: CostModel, *, is_added: bool
    ) -> None:
        graph = entity.graph
        self._entity, self._model, self._is_added = entity, model, is_added
        self._b = b = Builder.resume(graph.nodes, graph.origins)
        source = graph.sources.get(reset.pin)
        on, off = (_image(b, graph, source, b.const(reset.level ^ k, 1)) for k in (0, 1))
        self._on = {pin: on.get(at, at) for pin, at in graph.sinks.items()}
        self._off = {pin: off.get(at, at) for pin, at in graph.sinks.items()}
        self._scheduled = {pin for access in accesses(entity) for pin in access.sources}
        self._loads: dict[Pin, int] = {}
        self._found = DuringReset(graph)

    def during_reset(self) -> DuringReset:
        for variable in state_variables(self._entity).values():
            self._register(variable)
        for write in memory_writes(self._entity):
            pins = [pin for pin in write if pin in self._on]
            if self._b.constant(self._on[write.mask]) == 0:
                continue
            if all(self._is_small(self._on[pin]) for pin in pins):
                self._loads |= {pin: self._on[pin] for pin in pins}
            else:
                self._hold(write.mask, 1, [(self._on[pin], self._off[pin]) for pin in pins])
        self._found.logic = self._b.finish(self._loads)
        return self._found

    def _register(self, variable: StateVariable) -> None:
        """Find what one register does."""
        b, on, off, ((enable, d),) = self._b, self._on, self._off, variable.writes
        if own := variable.reset:
            active = int(not own.active_low)
            if not own.asynchronous and b.constant(off[variable.reset_pin]) != active ^ 1:
                raise self._refusal(variable.name, "has a second synchronous reset")
            if b.constant(on[variable.reset_pin]) == active:
                self._found.constants[variable.pin] = own.value
                return
        is_enabled = on[enable] if enable else b.const(1, 1)
        present = b.source(variable.pin, variable.width)
        if b.constant(is_enabled) == 0 or on[d] == present:
            return
        is_forced = not own and not self._is_added and b.constant(is_enabled) == 1
        if is_forced and (value := b.constant(on[d])) is not None:
            self._found.constants[variable.pin] = value
            return
        if self._is_added or not self._is_small(is_enabled):
            pairs = [(on[pin], off[pin]) for pin in (enable, d) if pin]
            self._hold(variable.pin, mask(variable.width), pairs)
            return
        parts, low = [], 0
        for run in b.runs(on[d]):
            part = b.wire([run])
            if run.base != CONSTANT and not self._is_small(part):
                pairs = [(part, b.slice(off[d], low, run.width))]
                self._hold(variable.pin, mask(run.width) << low, pairs)
                part = b.slice(present, low, run.width)
            parts.append(part)
            low += run.width
        if b.concat(*parts) != present:
            self._loads |= {d: b.concat(*parts), d._replace(role="enable"): is_enabled}

    def _hold(self, pin: Pin, bits: int, values: Iterable[tuple[int, int]]) -> None:
        """Keep some bits as they are. `values` pairs what they load with the reset on and off."""
        if any(on != off for on, off in values):
            raise self._refusal(pin.name, "is loaded with a costly value by the reset")
        self._found.held[pin] = self._found.held.get(pin, 0) | bits

    def _is_small(self, value: int) -> bool:
        """Whether the logic behind a value may be built a second time."""
        nodes, most = self._b.nodes, _SPARE_GATES + _GATES_PER_BIT * self._b.width(value)
        if self._is_added:
            return False
        area = 0.0
        for at in fan_in(nodes, [value]):
            area += self._model.of_node(nodes, at).area
            if nodes[at].op in PRODUCTS | DIVISIONS or nodes[at].pin in self._scheduled:
                return False
        return area <= most * self._model.area["gate"]

    def _refusal(self, name: str, cause: str) -> InputError:
        places = {each.name: each.place for each in self._entity.elements}
        return InputError(f"this design cannot be stepped: {name!r} {cause}", places.get(name))
