"""The obligations of a substitution: each value is replaced by one that is equal while visible."""

from collections.abc import Iterator

from xlsshare.ir.design import Entity
from xlsshare.proof.kernel.hiding import HidingProof
from xlsshare.proof.kernel.obligations import Kind, Obligation, Weaken, circuit_of, require
from xlsshare.proof.transformations import Identity, Substitution


class SubstitutionObligations(HidingProof):
    """Lists what must hold of a substitution."""

    def __init__(self, entity: Entity, substitution: Substitution, weaken: Weaken | None) -> None:
        super().__init__(entity, substitution, weaken)
        self._identities = substitution.identities

    def all(self) -> Iterator[Obligation]:
        """Check the transformation's structure, and then give every obligation."""
        nodes, replaced = self.nodes, {at: each.new for at, each in self._identities.items()}
        self.require_in_workspace([*replaced, *replaced.values()])
        are_operators = (nodes[at].is_operator and not self.is_new(at) for at in replaced)
        require(bool(replaced) and all(are_operators), "moves a wire")
        have_widths = (nodes[at].width == nodes[new].width for at, new in replaced.items())
        require(all(have_widths), "changes a width")
        self.require_no_loop(replaced)
        yield from self.obligations(self.operands())
        yield from self.obligations(self.sinks(self.entity.sinks))
        yield from (self._is_equal(*each) for each in self._identities.items())
        yield from self.substitution(replaced, self.entity.graph.sinks, min(replaced))

    def _is_equal(self, at: int, identity: Identity) -> Obligation:
        """Claim that the new value, on its operands as they are afterwards, is the visible old."""
        claim = self.circuit.equal(at, self.value_after(identity.new))
        if at in self.visible:
            claim = self.circuit.implies(self.visible[at], claim)

        def is_open(node: int) -> bool:
            return self.is_new(node) or node in identity.opened

        circuit = circuit_of(self.nodes, claim, is_open, self._transformation.control, self._weaken)
        return Obligation(Kind.IDENTITY, circuit, at)
