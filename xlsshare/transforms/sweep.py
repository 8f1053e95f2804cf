"""Offers each operator to a rule, for the passes that need more than a `RewritePass` gives."""

from collections.abc import Callable, Collection, Iterable

from xlsshare.ir.builder import Builder
from xlsshare.proof.transformations import Rewrite
from xlsshare.support.collect import reachable
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite

MIN_SAVING = 0.05  # of what an offer removes; less is within the estimate's error

Rule = Callable[[int], int | None]  # given a node in `Sweep.b`, offers an equal value


class Sweep:
    """Offers each operator to a rule. A node is known to it by its copy on the new operands."""

    def __init__(self, log: TransformLog, context: PassContext) -> None:
        self.log, self._context = log, context
        self.graph = log.entity.graph
        self.b = Builder.resume(self.graph.nodes, self.graph.origins)
        self.protected = context.protected_nodes(log.entity)
        self.old: dict[int, int] = {}  # for each copy so far, the operator in `graph`
        self._first_new = 0

    def apply(self, rule: Rule, control: Collection[int] = ()) -> Rewrite | None:
        """Offer `rule` each operator that may change. Return the rewrite, if it took any."""

        def offer_for(old: int, node: int) -> int | None:
            self.old[node], self._first_new = old, len(self.b.nodes)
            return None if old in self.protected else rule(node)

        with self._context.timer("normalize"):
            return rewrite(self.graph, self.b, offer_for, control)

    def run(self, rule: Rule, remark: str | None = None) -> TransformLog:
        """Apply `rule`, canonicalize, and return the new log. `remark` is what `explain` says.

        If the result misses the delay limit, return the old log.
        """
        transformation = self.apply(rule)
        if transformation is None:
            return self.log
        log = self.log.then(transformation)
        if remark:
            identities = transformation.identities.values()
            opened = {self.old.get(at) for each in identities for at in each.opened}
            origins = (self.graph.origins[at] for at in sorted(filter(None, opened)))
            log = log.rewriting(origins, remark)
        return canonicalize_within_limit(log, self._context, Level.IDIOMS) or self.log

    def is_read_once(self, node: int) -> bool:
        """Say whether an operator may change and has one reader, so that it goes with it."""
        old = self.old.get(node)
        return old is not None and len(self.graph.readers[old]) == 1 and old not in self.protected

    def pays(self, offer: int, removed: Iterable[int]) -> bool:
        """Say whether the new nodes behind `offer` are smaller than the `removed` ones.

        It also marks those as nodes that the proof must see into.
        """
        b = self.b
        made = reachable([offer], lambda at: b.nodes[at].args, lambda at: at >= self._first_new)
        removed = list(removed)
        for at in removed:
            b.look(at)
        before, after = (
            sum(self._context.model.of_node(b.nodes, at).area for at in sorted(each))
            for each in (removed, made)
        )
        return after < before * (1 - MIN_SAVING)
