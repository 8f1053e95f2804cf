"""Finds the groups that the solver chooses among, by a beam search that starts from all pairs."""

from collections.abc import Iterable, Sequence

from xlsshare.transforms.sharing.pricing import Binding, Group, Pricer
from xlsshare.transforms.sharing.problem import Timing

_MANY_MEMBERS = 6
_ALIKE = 2  # the most by which the areas of like members differ


class CandidateGroups:
    """Keeps the best group found for each set of members.

    Each is legal on its own, and, if there is a `timing`, fast enough.
    """

    def __init__(self, pricer: Pricer, timing: Timing | None) -> None:
        self._pricer, self._timing = pricer, timing
        self._count = len(pricer.options)
        self._best: dict[int, Group] = {}

    @property
    def profitable(self) -> list[Group]:
        return [group for group in self._best.values() if group.gain > 0]

    def greedy(self) -> list[Group]:
        """Form groups quickly: each member, the largest first, joins the one that gains most."""
        costs = self._pricer.own_costs
        formed: list[Group | int] = []  # a member that is still alone stands for itself
        for member in sorted(range(self._count), key=lambda member: -costs[member].area):
            best_increase, best = 0.0, None
            for position, old in enumerate(formed):
                grown = self.joined(old, member)
                old_gain = old.gain if isinstance(old, Group) else 0
                if grown and grown.gain - old_gain > best_increase:
                    best_increase, best = grown.gain - old_gain, (position, grown)
            if best:
                formed[best[0]] = best[1]
            else:
                formed.append(member)
        return [group for group in formed if isinstance(group, Group)]

    def all_on_one_unit(self, greedy: list[Group]) -> Group | None:
        """Return one group of all members, if `greedy` found that and they are many and alike.

        No other grouping then needs a look, and growing groups to this size is slow.
        """
        areas = [cost.area for cost in self._pricer.own_costs]
        is_whole = len(greedy) == 1 and len(greedy[0].bindings) == self._count
        if not is_whole or self._count < _MANY_MEMBERS or max(areas) > _ALIKE * min(areas):
            return None
        group = greedy[0]
        while (better := self._with_best_options(group)).gain > group.gain:
            group = better
        return group

    def grow(self, beam: int) -> None:
        """Price all pairs, and then add one member at a time to the best groups of each size.

        Groups that do not pay are grown too, since a multiplexer's third input is cheaper.
        """
        level = [self.joined(i, j) for i in range(self._count) for j in range(i)]
        while kept := self._beam(filter(None, level), beam):
            level = [
                self.joined(group, member)
                for group in map(self._with_best_options, kept)
                for member in range(self._count)
                if not group.members >> member & 1
            ]

    def joined(self, old: Group | int, member: int) -> Group | None:
        """Return the best legal group of `member` with `old`, which is a group or a lone member."""
        options = self._pricer.options
        if isinstance(old, Group):
            starts, members = [old.bindings], old.members
        else:  # swapping the operands of every member changes nothing
            unswapped = (k for k, option in enumerate(options[old]) if not option.swapped)
            starts, members = [(Binding(old, k),) for k in unswapped], 1 << old
        if self._pricer.closes_loop(members | 1 << member):
            return None
        added = [Binding(member, option) for option in range(len(options[member]))]
        return self._best_of((*start, binding) for start in starts for binding in added)

    def _with_best_options(self, group: Group) -> Group:
        """Choose each member's mapping option again, now that the other members are known."""
        if len(group.bindings) <= 2:
            return group
        for position, (member, _) in enumerate(group.bindings):
            before, after = group.bindings[:position], group.bindings[position + 1 :]
            options = range(len(self._pricer.options[member]))
            group = self._best_of((*before, Binding(member, k), *after) for k in options) or group
        return group

    def _best_of(self, alternatives: Iterable[Sequence[Binding]]) -> Group | None:
        """Price several ways to bind the same members, and remember the best."""
        groups = filter(None, map(self._pricer.price, alternatives))
        allowed = (g for g in groups if not self._timing or g.is_fast_enough(self._timing))
        best = max(allowed, key=lambda group: group.gain, default=None)
        if best and best.gain > self._best.setdefault(best.members, best).gain:
            self._best[best.members] = best
        return best

    def _beam(self, level: Iterable[Group], beam: int) -> list[Group]:
        """Return the `beam` best of some groups, and the best one that each member is in."""
        distinct = {group.members: self._best[group.members] for group in level}
        kept, covered = [], 0
        for rank, group in enumerate(sorted(distinct.values(), key=lambda group: -group.gain)):
            if rank < beam or group.members & ~covered:
                kept.append(group)
                covered |= group.members
        return kept
