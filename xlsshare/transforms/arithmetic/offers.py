"""What the passes in this package share: a sweep that offers each operator to a rule."""

from collections.abc import Callable, Iterable

from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite

_MIN_SAVING = 0.05  # of what an offer removes; less is within the estimate's error


class Sweep:
    """Offers each operator to a rule. A node is known to it by its copy on the new operands."""

    def __init__(self, log: TransformLog, context: PassContext) -> None:
        self._log, self._context = log, context
        self.graph: Graph = log.entity.graph
        self.model: CostModel = context.model
        self.b = Builder.resume(self.graph.nodes, self.graph.origins)
        self.protected = context.protected_nodes(log.entity)
        self.old: dict[int, int] = {}  # for each copy so far, the operator in `graph`
        self._first_new = 0
        self._remarks: dict[int, str] = {}

    def run(self, rule: Callable[[int], int | None], remark: str) -> TransformLog:
        """Apply `rule` to each operator, and canonicalize. `remark` is what `explain` says."""

        def offer_for(old: int, node: int) -> int | None:
            self.old[node], self._first_new = old, len(self.b.nodes)
            return None if old in self.protected else rule(node)

        with self._context.timer("normalize"):
            transformation = rewrite(self.graph, self.b, offer_for)
        if transformation is None:
            return self._log
        opened = {
            self.old.get(at) for each in transformation.identities.values() for at in each.opened
        }
        origins = (self.graph.origins[at] for at in sorted(filter(None, opened)))
        log = self._log.then(transformation).rewriting(origins, remark)
        return canonicalize_within_limit(log, self._context, Level.IDIOMS) or self._log

    def is_read_once(self, node: int) -> bool:
        """Say whether an operator may change and has one reader, so that it goes with it."""
        old = self.old.get(node)
        return old is not None and len(self.graph.readers[old]) == 1 and old not in self.protected

    def pays(self, offer: int, removed: Iterable[int]) -> bool:
        """Say whether the new nodes behind `offer` are smaller than the `removed` ones.

        It also marks those as nodes that the proof must see into.
        """
        b, made, pending = self.b, set(), [offer]
        while pending:
            if (at := pending.pop()) >= self._first_new and at not in made:
                made.add(at)
                pending += b.nodes[at].args
        removed = list(removed)
        for at in removed:
            b.look(at)
        before, after = (
            sum(self.model.of_node(b.nodes, at).area for at in sorted(each))
            for each in (removed, made)
        )
        return after < before * (1 - _MIN_SAVING)
