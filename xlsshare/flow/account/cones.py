"""Tells a cone as the calls, instances or lookups that became one, not as its many operators."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from xlsshare.errors import Place
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Origin
from xlsshare.support.words import in_words, listed
from xlsshare.transforms.remarks import Fold, Operator, Part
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


def with_cones_told(folds: Iterable[Fold], original: Entity, result: Graph) -> list[Fold]:
    """The folds, with a headline and parts for each cone."""
    folds = list(folds)
    cones = _joined(fold for fold in folds if fold.unit == CONE)
    left_over = _left_over(original, result, cones) if cones else Counter()
    told = {cone.fold.name: _told(cone, original, left_over) for cone in cones}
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
    """The earlier cone whose units make up most of a side. A unit has its first member's name."""
    cone, count = Counter(cone_of.get(each.origin) for each in side).most_common(1)[0]
    return cone if 2 * count > len(side) else None


def _has_distinct_sides(cone: _Cone) -> bool:
    """Whether the origins of most operators tell which side they are on."""
    own = sum(len({each.origin for each in side}) for side in cone.sides)
    return 4 * len(cone.origins) > 3 * own


def _left_over(original: Entity, result: Graph, cones: Sequence[_Cone]) -> Counter[str]:
    """For each call or instance, how many of its operators are in the result and in no cone."""
    outside = set(original.graph.origins).difference(*(cone.origins for cone in cones))
    return Counter(
        scope
        for node, origin in zip(result.nodes, result.origins, strict=True)
        if origin and origin in outside and node.is_operator
        for scope in _scopes(origin.name, original)
    )


def _scopes(name: str, original: Entity) -> list[str]:
    """The calls or instances around an operator, the outermost first, as starts of its name."""
    separator = "." if original.kind == "module" else "/"
    starts = list(accumulate(part + separator for part in name.split(separator)[:-1]))
    return starts if original.kind == "module" else [s for s in starts if s in original.calls]


def _own_scopes(sides: Sequence[_Side], original: Entity) -> list[list[str]]:
    """For each side, the scopes that hold most of it and no other side, the outermost first."""
    chains = []
    for side in sides:
        scopes = [_scopes(each.name, original) for each in side]
        # In Verilog, only an operator that drives a wire has its instance in its name.
        known = sum(map(bool, scopes)) if original.kind == "module" else len(side)
        counts = Counter(scope for each in scopes for scope in each)
        chains.append(sorted((s for s, count in counts.items() if 2 * count > known), key=len))
    uses = Counter(scope for chain in chains for scope in chain)
    return [[scope for scope in chain if uses[scope] == 1] for chain in chains]


def _told(cone: _Cone, original: Entity, left_over: Counter[str]) -> Fold:
    """A cone's fold, with its headline and its parts in the order of the source."""
    chains = _own_scopes(cone.sides, original)
    is_lookup = not cone.fold.name.startswith(CONE)
    has_scopes = all(chains) and not is_lookup
    parts, is_whole = [], True
    for side, chain in zip(cone.sides, chains, strict=True):
        condition = side[0].condition
        first, last_line = _extent(side[:1] if is_lookup else side)
        part = Part("lookup" if is_lookup else "logic", first, last_line, condition, len(side))
        if has_scopes:
            call = original.calls.get(chain[0])
            part = replace(part, name=chain[0].removesuffix("."))
            if call:
                part = replace(part, name=call.function, place=call.place, last_line=0)
            is_whole &= left_over[chain[0]] < len(side)
        parts.append(part)
    parts.sort(key=lambda part: (part.place or Place(""), part.name))

    count, where = in_words(len(parts)), _at_lines(parts)
    if is_lookup:
        subject = f"{count} lookups in one table{where}"
    elif not has_scopes:
        subject = f"{count} like cones of logic"
    elif not original.calls:
        subject = f"the logic of {listed([part.name for part in parts])}"
    elif function := _common_function(chains, original):
        subject = f"{count} calls of {function}{where}"
    else:
        subject = f"{count} calls of {listed([*dict.fromkeys(p.name for p in parts)])}{where}"
    members = tuple(each for side in cone.sides for each in side)
    return replace(
        cone.fold,
        members=members,
        width=max(each.width for each in members),
        copies=len(parts),
        headline=f"{subject} became one" + ("" if is_whole else " in part"),
        parts=tuple(parts),
    )


def _extent(side: _Side) -> tuple[Place | None, int]:
    """The first place of a side's operators, and their last line, in the file that has most."""
    places = [each.place for each in side if each.place and each.place.line]
    if not places:
        return None, 0
    path = Counter(place.path for place in places).most_common(1)[0][0]
    own = [place for place in places if place.path == path]
    return min(own), max(own).line


def _at_lines(parts: Sequence[Part]) -> str:
    """A clause such as ", at lines 8, 9 and 11,". It is empty unless all parts are in one file."""
    places = [part.place for part in parts if part.place and part.place.line]
    if len(places) < len(parts) or len({place.path for place in places}) > 1:
        return ""
    lines = list(dict.fromkeys(str(place.line) for place in places))
    return f", at line{'s' * (len(lines) > 1)} {listed(lines)},"


def _common_function(chains: Sequence[Sequence[str]], original: Entity) -> str | None:
    """The outermost function that every side calls, directly or through others.

    If a side calls it through a function that does nothing else, that is the name the user knows.
    """
    calls = [[original.calls[scope] for scope in chain] for chain in chains]
    functions = [[call.function for call in chain] for chain in calls]
    common = next((f for f in functions[0] if all(f in each for each in functions)), None)
    if all(each[0] != common for each in functions):
        for outer, inner in (pair for chain in calls for pair in pairwise(chain)):
            if inner.function == common and outer.only_forwards:
                return outer.function
    return common
