"""Tells a cone as the calls, instances or lookups that became one, not as its many operators."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from xlsshare.errors import Place
from xlsshare.ir.design import Entity, InlinedCall
from xlsshare.ir.graph import Graph, Origin
from xlsshare.support.words import in_words, listed
from xlsshare.transforms.remarks import LOOKUP, Fold, Operator, Part
from xlsshare.transforms.sharing.merging import CONE

_Side = list[Operator]  # the operators of one of the copies that a cone merged


@dataclass(eq=False)
class _Cone:
    """One fold of a cone, or several that were made one after the other."""

    fold: Fold
    sides: list[_Side]
    origins: set[Origin] = field(init=False)

    def __post_init__(self) -> None:
        self.origins = {each.origin for side in self.sides for each in side}


def with_cones_described(folds: Iterable[Fold], original: Entity, result: Graph) -> list[Fold]:
    """Return the folds, with each cone described by a headline and by the copies it merged."""
    folds = list(folds)
    cones = _joined(fold for fold in folds if fold.unit == CONE)
    left_over = _left_over(original, result, cones) if cones else Counter()
    told = {cone.fold.name: _described(cone, original, left_over) for cone in cones}
    return [told.get(f.name, f) for f in folds if f.unit != CONE or f.name in told]


def _joined(folds: Iterable[Fold]) -> list[_Cone]:
    """Join the folds of one unit. A pass merges two copies at a time, so three take two folds."""
    cones: dict[str, _Cone] = {}
    cone_of: dict[Origin, _Cone] = {}
    for fold in folds:
        sides = [list(fold.members[k :: fold.copies]) for k in range(fold.copies)]
        earlier = [_cone_under(side, cone_of) for side in sides]
        found = [cone for cone in earlier if cone]
        # The copies of a loop's body have the same origins, which then say nothing.
        if len(set(found)) < len(found) or not all(_has_distinct_sides(cone) for cone in found):
            earlier, found = [None] * len(sides), []
        all_sides: list[_Side] = []
        for side, cone in zip(sides, earlier, strict=True):
            if cone:
                cone.sides[0] += [each for each in side if each.origin not in cone.origins]
                del cones[cone.fold.name]
            all_sides += cone.sides if cone else [side]
        name = found[0].fold.name if found else fold.name
        saving = fold.saving + sum(cone.fold.saving for cone in found)
        cones[name] = _Cone(replace(fold, name=name, saving=saving), all_sides)
        for cone in found:
            for origin in cone.origins:
                cone_of.pop(origin, None)
        cone_of |= dict.fromkeys(cones[name].origins, cones[name])
    return list(cones.values())


def _cone_under(side: _Side, cone_of: dict[Origin, _Cone]) -> _Cone | None:
    """Find the earlier cone whose units make up most of a side, by their members' names."""
    cone, count = Counter(cone_of.get(each.origin) for each in side).most_common(1)[0]
    return cone if 2 * count > len(side) else None


def _has_distinct_sides(cone: _Cone) -> bool:
    """Say whether the origins of most operators of a cone tell which side they are on."""
    own = sum(len({each.origin for each in side}) for side in cone.sides)
    return 4 * len(cone.origins) > 3 * own


def _left_over(original: Entity, result: Graph, cones: Sequence[_Cone]) -> Counter[str]:
    """Count, for each call or instance, its operators that are in the result and in no cone."""
    outside = set(original.graph.origins).difference(*(cone.origins for cone in cones))
    return Counter(
        scope
        for node, origin in zip(result.nodes, result.origins, strict=True)
        if origin and origin in outside and node.is_operator
        for scope in _scopes(origin.name, original)
    )


def _scopes(name: str, original: Entity) -> list[str]:
    """List the calls or instances around an operator, outermost first, as its name's prefixes."""
    separator = "." if original.kind == "module" else "/"
    starts = list(accumulate(part + separator for part in name.split(separator)[:-1]))
    return starts if original.kind == "module" else [s for s in starts if s in original.calls]


def _own_scopes(sides: Sequence[_Side], original: Entity) -> list[list[str]]:
    """List, for each side, the calls or instances that hold most of it and no other side."""
    chains = []
    for side in sides:
        scopes = [_scopes(each.name, original) for each in side]
        # In Verilog, only an operator that drives a wire has its instance in its name.
        known = sum(map(bool, scopes)) if original.kind == "module" else len(side)
        counts = Counter(scope for each in scopes for scope in each)
        chains.append(sorted((s for s, count in counts.items() if 2 * count > known), key=len))
    uses = Counter(scope for chain in chains for scope in chain)
    return [[scope for scope in chain if uses[scope] == 1] for chain in chains]


def _described(cone: _Cone, original: Entity, left_over: Counter[str]) -> Fold:
    """Return a cone's fold, with a headline and with its parts in the order of the source."""
    chains, count = _own_scopes(cone.sides, original), in_words(len(cone.sides))
    sides, verb = list(zip(cone.sides, chains, strict=True)), "became one"
    if not cone.fold.name.startswith(CONE):  # lookups fold as cones do, under another name
        parts = _in_order(_part(LOOKUP, side, _extent(side[:1])) for side in cone.sides)
        subject = f"{count} lookups in one table{_at_lines(parts)}"
    elif not all(chains):
        parts = _in_order(_part("logic", side, _extent(side)) for side in cone.sides)
        subject = f"{count} like cones of logic"
    else:
        if any(left_over[chain[0]] >= len(side) for side, chain in sides):
            verb = "became one in part"
        if original.calls:
            calls = [[original.calls[scope] for scope in chain] for chain in chains]
            function, parts = _as_calls(cone.sides, calls)
            subject = f"{count} calls of {function}{_at_lines(parts)}"
        else:
            parts = _in_order(_part(chain[0][:-1], side, _extent(side)) for side, chain in sides)
            subject = f"the logic of {listed([part.name for part in parts])}"
    members = tuple(each for side in cone.sides for each in side)
    return replace(
        cone.fold,
        members=members,
        width=max(each.width for each in members),
        copies=len(parts),
        headline=f"{subject} {verb}",
        parts=parts,
    )


def _part(name: str, side: _Side, extent: tuple[Place | None, int]) -> Part:
    """Describe a side for reports. Its first operator has the condition of the whole side."""
    return Part(name, *extent, side[0].condition, len(side))


def _in_order(parts: Iterable[Part]) -> tuple[Part, ...]:
    return tuple(sorted(parts, key=lambda part: (part.place or Place(""), part.name)))


def _as_calls(
    sides: Sequence[_Side], calls: Sequence[Sequence[InlinedCall]]
) -> tuple[str, tuple[Part, ...]]:
    """Name the function that was shared, and describe each side's call of it.

    It is the outermost function that every side calls, directly or through others. If all reach it
    through others, and one of those does nothing else, that one has the name that the user knows.
    """
    functions = [[call.function for call in chain] for chain in calls]
    common = known = next((f for f in functions[0] if all(f in each for each in functions)), None)
    if all(each[0] != common for each in functions):
        pairs = (pair for chain in calls for pair in pairwise(chain))
        outers = (outer for outer, inner in pairs if inner.function == common)
        known = next((outer.function for outer in outers if outer.only_forwards), common)
    parts = []
    for side, (call, *_) in zip(sides, calls, strict=True):
        name = call.function
        if common and name != known:
            name += f", which calls {common} too"
        parts.append(_part(name, side, (call.place, 0)))
    return known or listed(sorted({each[0] for each in functions})), _in_order(parts)


def _extent(side: _Side) -> tuple[Place | None, int]:
    """Return the first place and the last line of a side, in the file that has most of it."""
    places = [each.place for each in side if each.place and each.place.line]
    if not places:
        return None, 0
    path = Counter(place.path for place in places).most_common(1)[0][0]
    own = [place for place in places if place.path == path]
    return min(own), max(own).line


def _at_lines(parts: Sequence[Part]) -> str:
    """Write a clause such as ", at lines 8 and 9,". It is empty unless all are in one file."""
    places = [part.place for part in parts if part.place and part.place.line]
    if len(places) < len(parts) or len({place.path for place in places}) > 1:
        return ""
    lines = list(dict.fromkeys(str(place.line) for place in places))
    return f", at line{'s' * (len(lines) > 1)} {listed(lines)},"
