"""The obligations of a merge transformation, in which several operators come to share one unit."""

from collections.abc import Iterator

from xlsshare.ir.design import Entity
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.ops import Op
from xlsshare.proof.kernel.hiding import Claim, HidingProof
from xlsshare.proof.kernel.obligations import Kind, Obligation, Weaken, require
from xlsshare.proof.kernel.structure import clocks_around
from xlsshare.proof.transformations import Merge, Replacement


class MergeObligations(HidingProof):
    """Lists what must hold of a merge transformation."""

    def __init__(self, entity: Entity, merge: Merge, weaken: Weaken | None) -> None:
        super().__init__(entity, merge, weaken)
        self._merge = merge

    def all(self) -> Iterator[Obligation]:
        """Check the transformation's structure, and then give every obligation."""
        replacements = self._merge.replacements
        replaced = {replacement.node: replacement.result for replacement in replacements}
        self._require_well_formed(replaced)
        self.require_no_loop(replaced)
        self._require_one_clock_domain()
        yield from self.obligations(self.operands())
        yield from self.obligations(self.sinks(self.entity.sinks))
        yield from self.obligations(map(self._routing, replacements))
        yield from map(self._mapping, replacements)
        yield from self.substitution(replaced, self.entity.graph.sinks, replacements[0].node)

    # What the induction rests on

    def _require_well_formed(self, replaced: dict[int, int]) -> None:
        """Require that the transformation names only nodes that it has, in roles that fit them."""
        graph, nodes, replacements = self.entity.graph, self.nodes, self._merge.replacements
        for node, unit, operands, result in replacements:
            self.require_in_workspace((node, unit, *operands, result))
        require(0 < len(replaced) == len(replacements), "replaces a node twice, or none")
        require(all(graph.nodes[at].is_operator for at in replaced), "moves a wire")
        for node, unit, _, result in replacements:
            require(self.is_new(unit), "has no such unit")
            require(nodes[result].width == nodes[node].width, "changes a width")

    def _require_one_clock_domain(self) -> None:
        """Require the members of each unit to read and feed state of the same clocks.

        Members that exclude each other at every instant may still be sampled at different times.
        """
        clocks = clocks_around(self.entity)
        of_unit: dict[int, object] = {}
        for node, unit, _, _ in self._merge.replacements:
            require(of_unit.setdefault(unit, clocks[node]) == clocks[node], "folds across clocks")

    # The obligations

    def _routing(self, replacement: Replacement) -> Claim:
        """Claim that each port of a unit carries a member's operand while that is visible."""
        node, unit, operands, _ = replacement
        circuit, routed = self.circuit, []
        for port, operand in zip(self.nodes[unit].args, operands, strict=True):
            low_bits = circuit.slice(self.value_after(port), 0, circuit.width(operand))
            routed.append(circuit.equal(low_bits, self.value_after(operand)))
        return self.implication(Kind.ROUTING, self.visible.get(node, self.true), routed, node)

    def _mapping(self, replacement: Replacement) -> Obligation:
        """Claim that the unit and its adapters compute the member, given the member's operands.

        The bits of a port above the member's operand may carry anything.
        """
        node, unit, operands, result = replacement
        circuit, nodes, ports = self.circuit, self.nodes, []
        for port, operand in zip(nodes[unit].args, operands, strict=True):
            if spare := nodes[port].width - nodes[operand].width:
                anything = circuit.anything(spare)
                operand = circuit.add(Op.CONCAT, nodes[port].width, operand, anything)
            ports.append(operand)
        on_operands = circuit.add(
            nodes[unit].op, nodes[unit].width, *ports, value=nodes[unit].value
        )
        adapted = self.copy(result, {unit: on_operands}, lambda at: at)
        original = circuit.add(nodes[node].op, nodes[node].width, *nodes[node].args)
        claim, _ = excerpt(nodes, [circuit.equal(adapted, original)], self.is_new)
        return Obligation(Kind.MAPPING, claim, node)
