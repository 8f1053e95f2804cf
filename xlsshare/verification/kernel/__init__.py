"""The checker's kernel: turns each step of an optimization into proof obligations.

If the obligations of a step all hold, the graph after it behaves like the graph before it. The
kernel trusts nothing in a step: hints only choose which obligations are made, and a wrong hint
makes one false. It does not use `Builder`, so a fault in the optimizer's simplifications cannot
cancel out.
"""

from collections.abc import Iterator

from xlsshare.ir.design import Entity
from xlsshare.ir.graph import verify_nodes
from xlsshare.ir.steps import Rewrite, Step
from xlsshare.verification.kernel.merges import MergeObligations
from xlsshare.verification.kernel.obligations import Obligation, require
from xlsshare.verification.kernel.rewrites import rewrite_obligations


def obligations_of(entity: Entity, step: Step) -> Iterator[Obligation]:
    """What must be proved of one step. Raises InternalError if the step is malformed."""
    before = entity.graph.nodes
    require(step.workspace[: len(before)] == before, "starts from another graph")
    verify_nodes(step.workspace, len(before))
    if isinstance(step, Rewrite):
        return rewrite_obligations(entity.graph, step)
    return MergeObligations(entity, step).all()
