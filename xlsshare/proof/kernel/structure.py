"""What no proof of equal values can see: loops, clock domains, and the logic behind clocks."""

from collections.abc import Hashable

from xlsshare.ir.boundary import Clock, Instance
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import commuting
from xlsshare.ir.paths import dependencies, loops

Clocks = frozenset[Hashable]


def structural_fault(original: Entity, result: Entity) -> str | None:
    """Say how the structure of `result` is worse than that of `original`, or return None."""
    offered = {sink.pin for element in result.elements for sink in element.sinks()}
    needed = {pin for pin in offered if pin in original.graph.sinks or pin.role == "enable"}
    if result.graph.sinks.keys() != needed:
        return "it changes the sinks"
    forms: dict[Hashable, int] = {}
    if not _clock_logic(result, forms).items() <= _clock_logic(original, forms).items():
        return "it changes the logic of a clock, a reset or a latch's enable"
    old_loops = _loops(original)
    if not all(any(loop <= old for old in old_loops) for loop in _loops(result)):
        return "it closes a loop"
    if not _crossings(result, forms) <= _crossings(original, forms):
        return "it opens a path from one clock domain to another"
    return None


def count_crossings(entity: Entity) -> int:
    """Count the pairs of clocks that have a path from the first to the second."""
    return len(_crossings(entity, {}))


def keeps_clock_logic(original: Entity, result: Entity) -> bool:
    """Say whether each sink that must not glitch has the very same logic in `result`."""
    forms: dict[Hashable, int] = {}
    return _clock_logic(original, forms).items() <= _clock_logic(result, forms).items()


def _clock_logic(entity: Entity, forms: dict[Hashable, int]) -> dict[Pin, int]:
    """Give the logic behind each clock, asynchronous reset and latch enable a number.

    Equal numbers mean equal logic. `forms` keeps the numbering, so that two entities can share it.
    """
    graph = entity.graph
    roots = {sink.pin: graph.sinks[sink.pin] for sink in entity.sinks if sink.frozen}
    numbers: dict[int, int] = {}
    for at in sorted(fan_in(graph.nodes, roots.values())):
        node = graph.nodes[at]
        args, free = [numbers[arg] for arg in node.args], commuting(node.op, len(node.args))
        form = node._replace(args=(*sorted(args[:free]), *args[free:]))
        numbers[at] = forms.setdefault(form, len(forms))
    return {pin: numbers[at] for pin, at in roots.items()}


def _loops(entity: Entity) -> list[set[Pin]]:
    """List each combinational loop as the set of sources on it, such as black boxes' outputs."""
    nodes = entity.graph.nodes
    return [
        {pin for at in loop if at < len(nodes) and (pin := nodes[at].pin)}
        for loop in loops(dependencies(entity))
    ]


def _crossings(entity: Entity, forms: dict[Hashable, int]) -> set[tuple[Hashable, Hashable]]:
    """Find the pairs of clocks such that state of the second depends on state of the first."""
    sampling, launching = _clocks_of_pins(entity, forms)
    if len({*sampling.values(), *Clocks().union(*launching.values())}) < 2:
        return set()
    read = _clocks_read(entity, launching)
    pairs = (
        (start, end) for pin, end in sampling.items() for start in read[entity.graph.sinks[pin]]
    )
    return {(start, end) for start, end in pairs if start != end}


def clocks_around(entity: Entity) -> list[Clocks]:
    """Return, for each node, the clocks of the state that it reads or feeds."""
    graph = entity.graph
    sampling, launching = _clocks_of_pins(entity, {})
    fed = [Clocks()] * len(graph.nodes)
    if len({*sampling.values(), *Clocks().union(*launching.values())}) < 2:
        return fed
    for pin, clock in sampling.items():
        fed[graph.sinks[pin]] |= {clock}
    for at in reversed(range(len(graph.nodes))):
        for arg in graph.nodes[at].args:
            fed[arg] = _union(fed[arg], fed[at])
    return list(map(_union, fed, _clocks_read(entity, launching)))


def _clocks_of_pins(
    entity: Entity, forms: dict[Hashable, int]
) -> tuple[dict[Pin, Hashable], dict[Pin, Clocks]]:
    """Return the clock that samples each sink, and the clocks that change each source."""
    logic = _clock_logic(entity, forms)

    def name(clock: Clock) -> Hashable:
        """Identify a clock by its logic and its edge, whatever its node's position."""
        return logic.get(clock.pin), clock.rising

    boxes = {box.pin()[:2] for box in entity.each(Instance) if box.may_take_clocks}
    sampling: dict[Pin, Hashable] = {}
    for sink in entity.sinks:
        if sink.clock:
            sampling[sink.pin] = name(sink.clock)
        elif sink.pin[:2] in boxes:  # what clocks a black box is not known
            sampling[sink.pin] = sink.pin[:2]
    launching: dict[Pin, Clocks] = {}
    for element in entity.elements:
        for pin, clock in element.clocked_sources():
            launching[pin] = launching.get(pin, Clocks()) | {name(clock)}
    return sampling, launching


def _clocks_read(entity: Entity, launching: dict[Pin, Clocks]) -> list[Clocks]:
    """Return, for each node, the clocks of the state that it depends on."""
    read: list[Clocks] = []
    for node in entity.graph.nodes:
        clocks = launching.get(node.pin, Clocks()) if node.pin else Clocks()
        for arg in node.args:
            clocks = _union(clocks, read[arg])
        read.append(clocks)
    return read


def _union(one: Clocks, other: Clocks) -> Clocks:
    """Join two sets. Return the first itself where that will do, which saves memory."""
    return one if other <= one else one | other
