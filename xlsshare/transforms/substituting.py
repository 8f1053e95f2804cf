"""Replaces several operators at once, by new logic that they share."""

from collections.abc import Collection, Iterable

from xlsshare.ir.builder import Builder
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.proof.transformations import Identity, Substitution
from xlsshare.support.collect import reachable
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sweep import MIN_SAVING

_MIN_SHARE = 0.005  # of the area, that all replacements together must save

Offers = dict[int, Identity]  # by the operator that is to go


class Substituter:
    """Collects replacements, which are built in `b` on the nodes of the graph as it is.

    Unlike in a `Sweep`, new logic may read any node, an earlier or a later one.
    """

    def __init__(self, log: TransformLog, context: PassContext) -> None:
        self._log, self.context = log, context
        self.was_too_slow = False  # it says why `applied` gave the old log
        self.graph, self.analyses = log.entity.graph, context.analyses(log)
        self.b = Builder(self.graph)
        self._protected = context.protected_nodes(log.entity)
        self._accepted: Offers = {}
        self._removed: set[int] = set()
        self._copies: set[int] = set()

    def may_change(self, at: int) -> bool:
        """Say whether an operator may be replaced: it is not kept, and has one clock at most."""
        is_pinned = at in self._protected or at in self.analyses.estimate.looped
        return not is_pinned and len(self.analyses.domains[at] - {"output"}) < 2

    def offer(self, offers: Offers) -> None:
        """Accept some replacements together, if their logic is smaller than all that then goes."""
        nodes, values = self.b.nodes, [each.new for each in offers.values()]
        made = self.made(values)
        removed = self._unread_without(offers, {*values, *(x for k in made for x in nodes[k].args)})
        if self._is_smaller(made, removed):
            self.accept(offers)
            self._removed |= removed

    def may_pay(self, replaced: Collection[int], values: Iterable[int]) -> bool:
        """Say whether an offer for these operators could pay, if it needs one of `values`."""
        removed = self._unread_without(replaced, set())
        return any(self._is_smaller(self.made([each]), removed) for each in values)

    def _is_smaller(self, made: set[int], removed: set[int]) -> bool:
        # Only the old logic gets discounts, which errs on the side of leaving it.
        before = sum(self.analyses.estimate.areas[at] for at in sorted(removed))
        after = sum(self.context.model.of_node(self.b.nodes, at).area for at in sorted(made))
        return after < (1 - MIN_SAVING) * before

    def accept(self, offers: Offers) -> None:
        """Accept some replacements, whatever they cost."""
        self._accepted |= offers
        self._removed |= offers.keys()

    def made(self, values: Iterable[int]) -> set[int]:
        """Collect the new nodes behind some values, but for those of `copy_of`."""

        def is_new(at: int) -> bool:
            return at >= len(self.graph.nodes) and at not in self._copies

        return reachable(values, lambda at: self.b.nodes[at].args, is_new)

    def copy_of(self, at: int) -> int:
        """Copy an operator, to give those bits of its replacement that nothing will read."""
        self._copies.add(copy := self.b.verbatim(self.graph.nodes[at]))
        return copy

    def with_low_bits(self, at: int, low: int) -> int:
        """Extend a value to an operator's width, if only those bits of that will be read."""
        b, width = self.b, self.b.width(low)
        if width == b.width(at):
            return low
        return b.concat(low, b.slice(self.copy_of(at), width, b.width(at) - width))

    def _unread_without(self, replaced: Collection[int], read: set[int]) -> set[int]:
        """Collect the replaced operators, and those that only they need. New logic has `read`."""
        graph, old = self.graph, (at for at in read if at < len(self.graph.nodes))
        needed = {k for at in old for k in ((at,) if self._is_operator(at) else graph.drivers[at])}
        gone, pending = set(replaced), [at for each in replaced for at in graph.drivers[each]]
        while pending:
            at = pending.pop()
            if at not in gone and at not in needed and gone.issuperset(graph.readers[at]):
                gone.add(at)
                pending += graph.drivers[at]
        return gone

    def _is_operator(self, at: int) -> bool:
        return self.graph.nodes[at].is_operator

    def applied(self, remark: str, *, only_while_visible: bool = False) -> TransformLog:
        """Make the accepted replacements, and return the new log. `remark` is for `explain`.

        Return the old log if the design hardly shrinks, or becomes too slow for what it saves.
        """
        log, context, graph, b = self._log, self.context, self.graph, self.b
        identities = self._without_loops()
        if not identities:
            return log
        replaced = {at: each.new for at, each in identities.items()}
        b.origin, visible, control = None, dict[int, int](), frozenset[int]()
        if only_while_visible:
            visible = self.analyses.visibility.hints(b, replaced, {})
            control = frozenset(self.analyses.conditions.decoded)
        kept = [at for at in self.analyses.pinned if at < len(graph.nodes)]
        after, rebuilt = substitute_checkably(b.nodes, b.origins, graph.sinks, replaced, kept)
        changed = log.then(
            Substitution(after, tuple(b.nodes), identities, visible, control, rebuilt)
        )
        gone = (at for at in sorted(self._removed) if at in replaced or at not in rebuilt.image)
        changed = changed.rewriting((graph.origins[at] for at in gone), remark)
        changed = canonicalize(changed, context, Level.IDIOMS)
        before = self.analyses.estimate
        if context.analyses(changed).estimate.area >= (1 - _MIN_SHARE) * before.area:
            return log
        self.was_too_slow = not context.is_worth_its_delay(before, changed)
        return log if self.was_too_slow else changed

    def _without_loops(self) -> Offers:
        """Give the accepted replacements, but for those that would close a loop."""
        if not self._accepted:
            return {}
        waits_for = dependencies(self._log.entity, self.b.nodes)
        for at, (new, _) in self._accepted.items():
            waits_for[at] += (new,)
        looped = {at for loop in loops(waits_for) for at in loop}
        return {at: each for at, each in self._accepted.items() if at not in looped}
