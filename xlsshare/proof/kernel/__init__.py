"""The checker's kernel: turns each transformation of an optimization into proof obligations.

If the obligations of a transformation all hold, the graph after it behaves like the graph before
it. The kernel trusts nothing in a transformation: hints only choose which obligations are made, and
a wrong hint makes one false. It does not use `Builder`, so a fault in the optimizer's
simplifications cannot cancel out. What truth tables or a batch prove at once comes out as `PROVED`.
"""

from collections.abc import Iterator

from xlsshare.errors import InternalError
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import verify_nodes
from xlsshare.proof.kernel.facts import Premises
from xlsshare.proof.kernel.merges import MergeObligations
from xlsshare.proof.kernel.obligations import Obligation, require
from xlsshare.proof.kernel.port_merges import PortObligations
from xlsshare.proof.kernel.rewrites import rewrite_obligations
from xlsshare.proof.kernel.state_changes import StateObligations
from xlsshare.proof.kernel.substitutions import SubstitutionObligations
from xlsshare.proof.transformations import (
    Join,
    Merge,
    PortMerge,
    Rewrite,
    Substitution,
    Transformation,
)


def obligations_of(
    entity: Entity, transformation: Transformation, facts: Facts = NO_FACTS
) -> Iterator[Obligation]:
    """List what must be proved of one transformation. Raises InternalError if it is malformed."""
    if isinstance(transformation, Join):
        raise InternalError("a join is proved only with the certificates of its regions")
    before, weaken = entity.graph.nodes, Premises(facts) if facts else None
    require(transformation.workspace[: len(before)] == before, "starts from another graph")
    verify_nodes(transformation.workspace, len(before))
    if isinstance(transformation, Rewrite):
        return rewrite_obligations(entity.graph, transformation, weaken)
    if isinstance(transformation, Substitution):
        return SubstitutionObligations(entity, transformation, weaken).all()
    if isinstance(transformation, Merge):
        return MergeObligations(entity, transformation, weaken).all()
    if isinstance(transformation, PortMerge):
        return PortObligations(entity, transformation, weaken).all()
    known = {pin.name for pin in facts.pins if pin.kind == "register"}
    require(
        known.isdisjoint(transformation.locations),
        "changes a register that a fact is about",
    )
    return StateObligations(entity, transformation, weaken).all()
