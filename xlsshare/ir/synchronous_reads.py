"""Which read ports synthesis can put on a block RAM, because a register sits right at the port."""

from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import Op
from xlsshare.ir.read_ports import used_ports
from xlsshare.ir.wiring import bases_of


def asynchronous_ports(entity: Entity, memory: Memory) -> list[int]:
    """List the used read ports that have no register at their address, nor one at their data."""
    graph, registers = entity.graph, list(entity.each(Register))
    outputs = {graph.sources.get(register.pin("q")) for register in registers}
    inputs = (graph.sinks.get(register.pin("d")) for register in registers)
    stored = {base for d in inputs if d is not None for base in bases_of(graph.nodes, d)}
    readers: dict[int, list[int]] = {}
    for at, node in enumerate(graph.nodes):
        if not node.is_operator:
            continue
        for arg in node.args:
            for base in bases_of(graph.nodes, arg):
                readers.setdefault(base, []).append(at)

    def only_goes_to_a_register(at: int) -> bool:
        """Say whether a value feeds one register alone, perhaps through its enable or reset."""
        while at not in stored:
            if len(readers.get(at, ())) != 1 or SINK in graph.readers[at]:
                return False
            select = graph.nodes[readers[at][0]]
            arms = {base for arm in select.choices for base in bases_of(graph.nodes, arm)}
            if select.op is not Op.SELECT or not arms - {at} <= outputs:
                return False
            at = readers[at][0]
        return True

    return [
        port
        for port in used_ports(memory, graph)
        if graph.sinks[memory.read_pin(port, "address")] not in outputs
        and not only_goes_to_a_register(graph.sources[memory.read_pin(port, "data")])
    ]
