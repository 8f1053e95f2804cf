"""The values that a register may load."""

from collections.abc import Collection

from xlsshare.ir.boundary import Register
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import runs_of, significant_bits
from xlsshare.support.collect import reachable


def loads_of(graph: Graph, register: Register) -> tuple[set[int], set[int]]:
    """Collect the whole values that a register may load but for its own, and their selects."""
    nodes, d = graph.nodes, graph.sinks[register.pin("d")]
    found = reachable([d], lambda at: nodes[at].choices if nodes[at].op is Op.SELECT else ())
    selects = {at for at in found if nodes[at].op is Op.SELECT}
    return found - selects - {graph.sources.get(register.pin("q"))}, selects


def signed_size(graph: Graph, register: Register, loads: Collection[int]) -> int:
    """Count the bits of a register below those that only ever repeat its sign."""
    width, (initial, known) = register.type.width, register.initial
    if known not in (0, mask(width)):
        return width
    numbers = initial, register.reset.value if register.reset else 0
    values = [[Run(CONSTANT, number, width)] for number in numbers]
    values += [runs_of(graph.nodes, at) for at in loads]
    return max(significant_bits(runs, signed=True) for runs in values)
