"""The pass that takes the copies of a sign off a register."""

from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.fields import Field
from xlsshare.ir.graph import Node
from xlsshare.ir.loads import loads_of, signed_size
from xlsshare.ir.ops import PRODUCTS, Op
from xlsshare.ir.state import main_clock_variables
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.proof.transformations import Location, StateChange, elements_after
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sequential.changes import pinned_in, with_register_remarks

_MAX_ROUNDS = 8  # each narrows the registers that load those of the last
_MIN_BITS = 2  # that a register must lose


class NarrowRegisters(Pass):
    """Narrows a register that only ever loads sign-extended values, and so its readers too.

    Before:  reg signed [31:0] r;  if (s) r <= a16; else if (t) r <= b16;  y = r * c
    After:   reg signed [15:0] r;  and the product is 16 by 32 bits
    """

    name = "narrow-registers"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Narrow registers round by round. Keep the result if it is smaller."""
        narrow = log
        for _ in range(0 if context.blocklist.registers else _MAX_ROUNDS):
            if (change := _narrowed(narrow, context)) is None:
                break
            narrow = canonicalize(narrow.then(change), context, Level.IDIOMS)
        if narrow is log or not context.meets_delay_limit(narrow):
            return log
        before, after = (context.analyses(each).estimate.total_area for each in (log, narrow))
        return with_register_remarks(narrow, context, {}) if after < before else log


def with_constant_bits(entity: Entity) -> Entity:
    """Read the top bits of a factor as 0 if its register only loads 0 there, as synthesis would.

    This is for the estimate of an original, so that narrowing does not claim what synthesis finds.
    """
    graph, replaced = entity.graph, {}
    b = Builder(graph)
    for register in entity.each(Register):
        at = graph.sources.get(register.pin("q"))
        if at is not None and any(graph.nodes[user].op in PRODUCTS for user in graph.users[at]):
            loads, width = loads_of(graph, register)[0], register.type.width
            size = signed_size(graph, register, loads)
            are_positive = all(b.significant(each) < size for each in loads)
            if 1 < size <= width - _MIN_BITS and len(loads) > 1 and are_positive:
                replaced[at] = b.resize(b.slice(b.verbatim(graph.nodes[at]), 0, size - 1), width)
    if not replaced:
        return entity
    return entity.with_graph(substitute_checkably(b.nodes, b.origins, graph.sinks, replaced)[0])


def _narrowed(log: TransformLog, context: PassContext) -> StateChange | None:
    """Make the change that narrows each register as far as its loads allow. None if none does."""
    entity, graph = log.entity, log.entity.graph
    b, sinks = Builder(graph), dict(graph.sinks)
    free = {graph.sources[each.pin] for each in main_clock_variables(entity)}
    free -= pinned_in(log, context).keys()
    locations, replaced, opened = dict[str, Location](), dict[int, int](), set[int]()
    for register in entity.each(Register):
        at, width = graph.sources.get(register.pin("q")), register.type.width
        if at is None or at not in free:
            continue
        loads, selects = loads_of(graph, register)
        size = signed_size(graph, register, loads)
        # Synthesis narrows a register that has one value to load, and its readers, by itself.
        if size + _MIN_BITS <= width and len(loads) > 1:
            locations[register.name] = Location((Field(register.name, 0, size),), b.const(1, 1))
            narrow = b.verbatim(Node(Op.SOURCE, size, pin=register.pin("q")))
            replaced[at] = b.resize(narrow, width, signed=True)
            sinks[register.pin("d")] = b.slice(sinks[register.pin("d")], 0, size)
            opened |= selects
    if not locations:
        return None
    after, rebuilt = substitute_checkably(b.nodes, b.origins, sinks, replaced)
    elements, nodes = elements_after(entity, locations, sinks), tuple(b.nodes)
    return StateChange(
        after, nodes, elements, sinks, locations, replaced, {}, frozenset(opened), rebuilt
    )
