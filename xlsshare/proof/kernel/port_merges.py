"""The obligations of a transformation in which several reads of a memory come to share one port."""

from collections.abc import Iterator

from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.read_ports import address_pin
from xlsshare.proof.kernel.hiding import Claim, HidingProof
from xlsshare.proof.kernel.obligations import Kind, Obligation, Weaken, require
from xlsshare.proof.kernel.structure import clocks_around
from xlsshare.proof.transformations import PortMerge


class PortObligations(HidingProof):
    """Lists what must hold of a port merge. Ports at one address read one word."""

    def __init__(self, entity: Entity, merge: PortMerge, weaken: Weaken | None) -> None:
        super().__init__(entity, merge, weaken)
        self._merge = merge
        self.require_in_workspace(
            [*merge.addresses.values(), *(r.visible for r in merge.reads.values())]
        )

    def all(self) -> Iterator[Obligation]:
        """Check the transformation's structure, and then give every obligation."""
        merge, graph = self._merge, self.entity.graph
        pins = self._address_pins()
        sinks = {**graph.sinks, **{pins[at]: merge.addresses[at] for at in merge.reads}}
        replaced = {at: port for at, (port, _) in merge.reads.items() if at != port}
        self._require_no_loop(sinks, replaced)
        self.visible |= {at: visible for at, (_, visible) in merge.reads.items()}
        yield from self.obligations(self.operands())
        others = (sink for sink in self.entity.sinks if sink.pin not in pins.values())
        yield from self.obligations(self.sinks(others))
        yield from self.obligations(self._routing(at, pin) for at, pin in pins.items())
        yield from self.substitution(replaced, sinks, min(merge.reads))

    def _routing(self, read: int, address: Pin) -> Claim:
        """Claim that a shared port has the address of a read while that read is visible."""
        shared_port, visible = self._merge.reads[read]
        now = self.value_after(self._merge.addresses[shared_port])
        is_same = self._are_equal(now, self.entity.graph.sinks[address])
        return self.implication(Kind.ROUTING, visible, [is_same], read)

    def _address_pins(self) -> dict[int, Pin]:
        """Return the address pin of each read, by the node of its data.

        Require that each shares only with a port of its own memory and clock domain.
        """
        reads, clocks = self._merge.reads, clocks_around(self.entity)
        sources = self.entity.graph.sources
        pins = {at: pin for pin, at in sources.items() if pin.kind == Memory.kind and at in reads}
        require(bool(reads) and pins.keys() == reads.keys(), "shares what is no read port")
        for at, (shared_port, visible) in reads.items():
            stays = shared_port in reads and reads[shared_port].shared_port == shared_port
            require(stays, "has a port that moves twice")
            require(pins[at].name == pins[shared_port].name, "reads another memory")
            require(clocks[at] == clocks[shared_port], "folds across clocks")
            require(self.circuit.width(visible) == 1, "has a wide hint")
        return {at: address_pin(pin) for at, pin in pins.items()}

    def _require_no_loop(self, sinks: dict[Pin, int], replaced: dict[int, int]) -> None:
        """Require that no shared read's address depends on its own data, as induction needs."""
        waits_for = dependencies(self.entity.with_graph(Graph(self._merge.workspace, sinks, ())))
        for at, shared_port in replaced.items():
            waits_for[at] = (shared_port,)
        shared = self._merge.reads.keys()
        require(all(shared.isdisjoint(loop) for loop in loops(waits_for)), "closes a loop")

    def _are_equal(self, *addresses: int) -> int:
        """Add the bit that says whether two addresses of any widths are the same number."""
        circuit = self.circuit
        width = 1 + max(map(circuit.width, addresses))
        zeros = ((x, circuit.const(0, width - circuit.width(x))) for x in addresses)
        return circuit.equal(*(circuit.add(Op.CONCAT, width, *parts) for parts in zeros))
