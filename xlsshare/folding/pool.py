"""The groups that the solver chooses among: every pair, and the best of them grown one by one."""

from collections.abc import Iterable, Iterator, Sequence

from xlsshare.folding.pricing import Group, Pricer, Seat
from xlsshare.folding.problem import Times


class Pool:
    """Only groups that are legal, and with `times` fast enough, are ever in it."""

    def __init__(self, pricer: Pricer, times: Times | None) -> None:
        self._pricer, self._times = pricer, times
        self._count = len(pricer.ways)
        self._best: dict[int, Group] = {}

    @property
    def groups(self) -> list[Group]:
        return [group for group in self._best.values() if group.gain > 0]

    def greedy(self) -> list[Group]:
        """Each member, the largest first, joins whichever group gains most by it."""
        own, formed = self._pricer.own, list[Group | int]()
        for member in sorted(range(self._count), key=lambda member: -own[member].area):
            offers = [
                (grown.gain - (old.gain if isinstance(old, Group) else 0), k, grown)
                for k, old in enumerate(formed)
                if (grown := self.joined(old, member))
            ]
            more, k, grown = max(offers, key=lambda offer: offer[0], default=(0, 0, None))
            if grown and more > 0:
                formed[k] = grown
            else:
                formed.append(member)
        return [group for group in formed if isinstance(group, Group)]

    def grow(self, beam: int) -> None:
        """Groups that do not pay are grown too: a multiplexer's third input is cheaper."""
        level = [self.joined(i, j) for i in range(self._count) for j in range(i)]
        while kept := self._leaders(filter(None, level), beam):
            level = [
                self.joined(group, member)
                for group in map(self._polished, kept)
                for member in range(self._count)
                if not group.members >> member & 1
            ]

    def joined(self, old: Group | int, member: int) -> Group | None:
        """The best way for one more member to sit on a unit."""
        ways = self._pricer.ways
        if isinstance(old, Group):
            starts, members = [old.seats], old.members
        else:  # swapping every member's operands changes nothing
            starts = [((old, k),) for k, way in enumerate(ways[old]) if not way.swapped]
            members = 1 << old
        if self._pricer.closes_loop(members | 1 << member):
            return None
        seats = [(member, way) for way in range(len(ways[member]))]
        return self._best_of((*start, seat) for start in starts for seat in seats)

    def _polished(self, group: Group) -> Group:
        """Each member's way is chosen again, now that the others are known."""
        for place, (member, _) in enumerate(group.seats if len(group.seats) > 2 else ()):
            before, after = group.seats[:place], group.seats[place + 1 :]
            ways = range(len(self._pricer.ways[member]))
            group = self._best_of((*before, (member, way), *after) for way in ways) or group
        return group

    def _best_of(self, seatings: Iterator[Sequence[Seat]]) -> Group | None:
        priced = filter(None, map(self._pricer.price, seatings))
        timely = (group for group in priced if not self._times or group.is_timely(self._times))
        best = max(timely, key=lambda group: group.gain, default=None)
        if best and best.gain > self._best.setdefault(best.members, best).gain:
            self._best[best.members] = best
        return best

    def _leaders(self, level: Iterable[Group], beam: int) -> list[Group]:
        """The best few, and the best that each member is in."""
        distinct = {group.members: self._best[group.members] for group in level}
        kept, covered = [], 0
        for rank, group in enumerate(sorted(distinct.values(), key=lambda group: -group.gain)):
            if rank < beam or group.members & ~covered:
                kept.append(group)
                covered |= group.members
        return kept
