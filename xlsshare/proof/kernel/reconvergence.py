"""Finds arbitrary state that meets other state which tells whether it was written.

With `if (s[2]) y <= a * b` and `done <= s[2]`, neither of them reset, `y` is arbitrary and so is
`done`. But `done ? y : 0` is not, so a result may not leave just anything in `y`.

For one output in one cycle, two power-up states of the original are at hand: the result's own, and
one that writes nothing arbitrary. If the output reads only one of the two kinds of state, one of
these gives the result's value.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import NamedTuple

Name = tuple[str, str]  # the kind and the name of an element
Reads = Mapping[Name, frozenset[Name]]  # for an element, those that its next value depends on

_MAX_CYCLES = 64  # that are told apart; all later ones count as one


class EdgeEffect(NamedTuple):
    """What the clock edges of one kind do to the state that is live after them."""

    reads: Reads
    arbitrary: Set[Name]  # in some bits
    wholly: Set[Name]  # in all bits

    def witnesses_of(self, sources: Set[Name]) -> set[Name]:
        """Find the state that reads one of `sources`, and is not wholly arbitrary itself."""
        found = {name for name, read in self.reads.items() if not read.isdisjoint(sources)}
        return found - self.wholly


def reconverging(
    outputs: Iterable[frozenset[Name]],
    later: Reads,
    reset: EdgeEffect,
    earlier: EdgeEffect,
    controller: Set[Name],
) -> set[Name]:
    """Find the arbitrary state that an output reads together with a witness of it.

    A witness is state that tells whether it was written, as `done` does of `y` in the example
    above. Such state cannot be exempt from the proof. `outputs` has what each output reads. The
    clock edges come in the order `earlier`, `reset`, `later`.
    """
    uncertain = {*controller, *earlier.arbitrary}
    while more := earlier.witnesses_of(uncertain) - uncertain:
        uncertain |= more
    after_reset = reset.witnesses_of(uncertain)
    before_reset = earlier.witnesses_of(uncertain) - controller
    through = {name: read for name, read in earlier.reads.items() if name in before_reset}
    # The controller's state also tells what an earlier edge wrote, if there was one.
    witnesses = before_reset | controller if earlier.reads else set()
    found = set[Name]()
    if not after_reset:
        return found
    for read in _in_each_cycle(outputs, later):
        if not read.isdisjoint(after_reset):
            found |= read & reset.arbitrary
            for before in _in_each_cycle([_behind(read & after_reset, reset.reads)], through):
                if before & witnesses:
                    found |= before & earlier.arbitrary
    return found


def _in_each_cycle(starts: Iterable[frozenset[Name]], reads: Reads) -> Iterator[frozenset[Name]]:
    """Yield each set of elements, then what it reads one cycle back, two back, until it repeats."""
    seen: set[frozenset[Name]] = set()
    for names in starts:
        cycles = 0
        while names not in seen:
            seen.add(names)
            yield names
            cycles += 1
            names = _behind(names, reads) | (names if cycles > _MAX_CYCLES else frozenset())


def _behind(names: Iterable[Name], reads: Reads) -> frozenset[Name]:
    """Return all that some elements read."""
    return frozenset[Name]().union(*(reads.get(name, ()) for name in names))
