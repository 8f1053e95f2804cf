"""Chooses which registers share flip-flops, and in which bits."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.ir.ops import CHOICES, mask
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import bases_of, coalesce, cut_runs, offsets
from xlsshare.support.collect import grouped
from xlsshare.transforms.sequential.changes import RegisterChanges
from xlsshare.transforms.sequential.parts import Part, area_of, moved, overlaid, part_of

MAX_MEMBERS = 16  # of one register, since the proof for each looks at all the others
_MAX_TRIED = 64  # physical registers, for one register


class Physical(NamedTuple):
    """A register that stays, with all that it holds."""

    members: tuple[int, ...]  # itself first
    parts: Sequence[Part]
    selects: frozenset[int]  # those in which a member is an arm, from its lowest bit


class _Copy(NamedTuple):
    """Bits of one register that are loaded from another, or into it."""

    width: int
    low: int
    other: int
    other_low: int


class Allocation:
    """Starts with each register that is sometimes dead on its own, and then merges them.

    Registers are known by their sources. `places` has the bits that now hold each.
    """

    def __init__(self, changes: RegisterChanges, model: CostModel) -> None:
        """Merge the registers with those that they are copied from or to, and then with others."""
        self.changes, self._model, self._bdd = changes, model, changes.bdd
        self._width = changes.b.width
        self.could_share: set[int] = set()
        nodes = changes.graph.nodes
        choices = ((at, node) for at, node in enumerate(nodes) if node.op in CHOICES)
        arms = ((at, arm) for at, node in choices for arm in node.choices)
        selects = grouped((base, at) for at, arm in arms for base in bases_of(nodes, arm))
        self.physical = {
            at: Physical((at,), self._needed_parts(at), frozenset(selects.get(at, ())))
            for at in changes.sometimes_dead
        }
        self.places = {at: [Run(at, 0, self._width(at))] for at in self.physical}
        self.saving = 0.0
        self._coalesce_copies()
        self._merge_whole_registers()

    def _needed_parts(self, at: int) -> list[Part]:
        """Describe a register with only the writes that matter."""
        bdd, liveness, care = self._bdd, self.changes.liveness, self.changes.conditions.care
        live, parts = care.applied(liveness.live[at]), []
        for low, _, writes, own, _ in self.changes.parts(at):
            needed = [(v, bdd.and_(when, liveness.live_next[at])) for v, when in writes.items()]
            parts.append(part_of(bdd, low, own, ((v, care.applied(w)) for v, w in needed), live))
        return parts

    # Copies

    def _coalesce_copies(self) -> None:
        """Move each register into the bits that it is copied to or from, where that pays.

        Those with few readers go first, since they mostly wait, and need few edits.
        """
        copies, users = grouped(self._copies()), self.changes.graph.users
        for at in sorted(copies, key=lambda at: (len(users[at]), -self._width(at), at)):
            if self.physical[at].members == (at,):
                self._spread(at, copies[at])

    def _copies(self) -> Iterator[tuple[int, _Copy]]:
        """Yield each copy twice: for the register that is read, and for the one that is written."""
        for at, physical in self.physical.items():
            for part in physical.parts:
                for low, run in (each for value in part.writes for each in offsets(value)):
                    if run.is_plain and run.base != at and run.base in self.physical:
                        yield at, _Copy(run.width, part.low + low, run.base, run.start)
                        yield run.base, _Copy(run.width, run.start, at, part.low + low)

    def _spread(self, guest: int, copies: list[_Copy]) -> None:
        """Place a register's copied fields, and its other bits wherever there is room."""
        hosts, places, free = dict[int, Physical](), dict[int, Run](), mask(self._width(guest))

        def place(low: int, width: int, host: int, to: int) -> tuple[float, Physical] | None:
            before = hosts.get(host) or self.physical[host]
            after = self._with_guest(before, guest, low, width, to)
            return after and (self._area(after) - self._area(before), after)

        for width, low, host, to in sorted(_joined(copies), key=lambda each: (-each.width, each)):
            bits = mask(width) << low
            if (
                host in self.physical
                and not bits & ~free
                and (found := place(low, width, host, to))
            ):
                hosts[host], places[low], free = found[1], Run(host, to, width), free & ~bits
        if 2 * free.bit_count() > self._width(guest):  # then it is better off in one piece
            return
        others = [at for at in self._near(guest, self.physical) if at != guest]
        while free:
            (low, size), options = _lowest_span(free), []
            for host in others:
                for part in (hosts.get(host) or self.physical[host]).parts:
                    width = min(size, self._width(host) - part.low)
                    if found := place(low, width, host, part.low):
                        options.append((-width, found[0], Run(host, part.low, width), found[1]))
            if not options:
                return
            *_, places[low], chosen = min(options, key=lambda each: each[:3])
            hosts[places[low].base] = chosen
            free &= ~(mask(places[low].width) << low)
        self.could_share.update((guest, *hosts))
        saving = sum(self._area(self.physical[at]) for at in (guest, *hosts))
        if (saving := saving - sum(map(self._area, hosts.values()))) > 0:
            self._commit(guest, hosts, [places[low] for low in sorted(places)], saving)

    # Whole registers

    def _merge_whole_registers(self) -> None:
        """Put each register, the widest first, in the low bits of the one where it saves most."""
        earlier: list[int] = []
        for guest in sorted(self.physical, key=lambda at: -self._width(at)):
            own, width, options = self.physical[guest], self._width(guest), []
            for host in self._near(guest, earlier):
                before = self.physical[host]
                if after := self._with_guest(before, guest, 0, width, 0):
                    self.could_share.update(after.members)
                    arms = len(before.selects & own.selects) * width * self._model.area["arm"]
                    saving = self._area(before) + self._area(own) + arms - self._area(after)
                    after = after._replace(selects=before.selects | own.selects)
                    options.append((saving, host, after))
            best = max(options, key=lambda each: each[0], default=None)
            if best and best[0] > 0:
                self._commit(guest, {best[1]: best[2]}, [Run(best[1], 0, width)], best[0])
            else:
                earlier.append(guest)

    def _near(self, guest: int, hosts: Iterable[int]) -> list[int]:
        """Pick the hosts that have most sources and selects in common with a register."""

        def sources(at: int) -> set[int]:
            return {run.base for part in self.physical[at].parts for v in part.writes for run in v}

        def affinity(at: int) -> int:
            return len(sources(at) & read) + len(self.physical[at].selects & selects)

        read, selects = sources(guest), self.physical[guest].selects
        return sorted(hosts, key=lambda at: -affinity(at))[:_MAX_TRIED]

    # Moving bits

    def _with_guest(
        self, host: Physical, guest: int, low: int, width: int, to: int
    ) -> Physical | None:
        """Describe a register with some bits of another in it, from bit `to` up. None if unfit."""
        bdd, own = self._bdd, self.physical[guest]
        members = tuple(dict.fromkeys(host.members + own.members))
        if len(members) > MAX_MEMBERS or not self._start_alike(guest, low, width, members[0], to):
            return None
        parts = overlaid(bdd, host.parts, moved(bdd, own.parts, low, width, to))
        return None if parts is None else Physical(members, parts, host.selects)

    def _start_alike(self, guest: int, low: int, width: int, host: int, to: int) -> bool:
        """Say whether some bits of a host have the reset and the initial value of a guest's."""
        ours, theirs = (self.changes.liveness.variables[at] for at in (guest, host))
        resets = [
            (e.reset._replace(value=e.reset.value >> k & mask(width)), self._reset_signal(at))
            if e.reset
            else None
            for at, e, k in ((guest, ours, low), (host, theirs, to))
        ]
        value, known = (part >> to for part in theirs.initial)
        differing = ((ours.initial.value >> low ^ value) | ~known) & ours.initial.known >> low
        return resets[0] == resets[1] and not differing & mask(width)

    def _reset_signal(self, at: int) -> int:
        return self.changes.graph.sinks[self.changes.liveness.variables[at].reset_pin]

    def _area(self, physical: Physical) -> float:
        return area_of(physical.parts, self._model)

    def _commit(self, guest: int, hosts: dict[int, Physical], to: list[Run], saving: float) -> None:
        """Record that a register, with all that it holds, has moved into these bits."""
        for member in self.physical.pop(guest).members:
            self.places[member] = coalesce(
                piece
                for run in self.places[member]
                for piece in (cut_runs(to, run.start, run.width) if run.base == guest else [run])
            )
        self.physical |= hosts
        self.saving += saving


def _joined(copies: list[_Copy]) -> Iterator[_Copy]:
    """Join the copies that continue each other."""
    for (other, offset), own in grouped(
        ((e.other, e.other_low - e.low), e) for e in copies
    ).items():
        bits = 0
        for each in own:
            bits |= mask(each.width) << each.low
        while bits:
            low, width = _lowest_span(bits)
            bits &= ~(mask(width) << low)
            yield _Copy(width, low, other, low + offset)


def _lowest_span(bits: int) -> tuple[int, int]:
    """Give the low bit and the width of the lowest run of ones in a mask."""
    low = (bits & -bits).bit_length() - 1
    return low, (~(bits >> low) & (bits >> low) + 1).bit_length() - 1
