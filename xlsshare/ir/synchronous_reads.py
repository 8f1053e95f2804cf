"""Which read ports synthesis can put on a block RAM, because a register sits right at the port."""

from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import SINK
from xlsshare.ir.ops import Op
from xlsshare.ir.read_ports import used_ports
from xlsshare.ir.wiring import bases_of


class ReadRegisters:
    """The registers of an entity, as the read ports of its memories see them."""

    def __init__(self, entity: Entity) -> None:
        graph, registers = entity.graph, list(entity.each(Register))
        inputs = (graph.sinks.get(register.pin("d")) for register in registers)
        self._graph = graph
        self._outputs = {graph.sources.get(register.pin("q")) for register in registers}
        self._stored = {base for d in inputs if d is not None for base in bases_of(graph.nodes, d)}
        self._readers: dict[int, list[int]] = {}
        for at, node in enumerate(graph.nodes):
            if not node.is_operator:
                continue
            for arg in node.args:
                for base in bases_of(graph.nodes, arg):
                    self._readers.setdefault(base, []).append(at)

    def asynchronous_ports(self, memory: Memory) -> list[int]:
        """List the used read ports with no register at their address, nor one at their data."""
        graph = self._graph
        return [
            port
            for port in used_ports(memory, graph)
            if graph.sinks[memory.read_pin(port, "address")] not in self._outputs
            and not self._only_goes_to_a_register(graph.sources[memory.read_pin(port, "data")])
        ]

    def _only_goes_to_a_register(self, at: int) -> bool:
        """Say whether a value feeds one register alone, perhaps through its enable or reset."""
        graph, readers = self._graph, self._readers
        while at not in self._stored:
            if len(readers.get(at, ())) != 1 or SINK in graph.readers[at]:
                return False
            select = graph.nodes[readers[at][0]]
            arms = {base for arm in select.choices for base in bases_of(graph.nodes, arm)}
            if select.op is not Op.SELECT or not arms - {at} <= self._outputs:
                return False
            at = readers[at][0]
        return True
