"""What a pass is. docs/architecture.md shows how to write one."""

from abc import ABC, abstractmethod

from xlsshare.errors import InternalError
from xlsshare.ir.builder import Builder
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite


class Pass(ABC):
    """Changes the graph of an entity, by transformations that the checker will prove."""

    name: str  # for `-v` and `--dump`

    @abstractmethod
    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Change `log.entity`, and give the log with the transformations and remarks added."""


class RewritePass(Pass):
    """A pass that looks at each operator once, and may replace it by an equal value."""

    @abstractmethod
    def rewrite(self, b: Builder, node: int) -> int | None:
        """Give a value that always equals `node` and has its width, or None to leave it.

        Read any other operator through `b.look`, so that the proof looks into it too.
        """

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer each unprotected operator to `rewrite`. Keep the result only if it is in time."""
        graph, protected = log.entity.graph, context.protected_nodes(log.entity)
        b = Builder.resume(graph.nodes, graph.origins)

        def offer_for(old: int, node: int) -> int | None:
            offer = None if old in protected else self.rewrite(b, node)
            if offer is not None and b.width(offer) != b.width(node):
                raise InternalError(
                    f"the pass {self.name} offers {b.width(offer)} bits "
                    f"for the {b.width(node)} of {graph.name(old)}"
                )
            return offer

        transformation = rewrite(graph, b, offer_for)
        changed = log.then(transformation) if transformation else log
        return changed if context.meets_delay_limit(changed) else log
