"""Replaces an entity's inner names and places by tags, so that they are no part of a cache key.

The passes copy tags into their nodes and remarks as they would names. Equal names get equal tags,
so the passes decide the same. The nodes stay in their order, by which the passes break ties.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from xlsshare.errors import Place
from xlsshare.ir.boundary import Effect, Element, Port
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Origin

_TAG = re.compile("\0([0-9]+)\0")  # no source file has a zero byte
_OWN_NAME = "\x000\x00"  # the tag with number 0
# The passes name new nodes in these ways. A name in the source may equal one of theirs, so this
# much of it must stay.
_NAME_OF_A_UNIT = re.compile(r"(shared_[a-z_]+|cone)[0-9]+")
_WITH_A_SUFFIX = re.compile(r"(.+)(_adapter|_address|_next|\.read[0-9]+)")
_UNREAD_DECLARATIONS = ("stub", "prelude")  # the text of other modules and of packages


class Nameless:
    """An `entity` and its `kept` operators, with tags. The names on its boundary stay."""

    def __init__(self, original: Entity, kept: Collection[Origin]) -> None:
        """Make the tagged entity, and remember what each tag stands for."""
        self._tags: dict[str | Place, str] = {}
        self._boundary_names = {each.name for each in original.elements}
        self.entity = self._entity(original)
        places = {None, *self._tags}
        names = self._boundary_names | {each.name for each in original.graph.origins if each}
        own = (each for each in kept if each.name in names and each.place in places)
        self.kept = frozenset(map(self._origin, own))
        self._originals = [original.name, *self._tags]

    def restore_text(self, text: str) -> str:
        """Return a name or a remark with the original's names in place of its tags."""
        return _TAG.sub(lambda tag: str(self._originals[int(tag[1])]), text)

    def restore_place(self, tagged: Any) -> Place:
        """Return the original's place for a tagged one."""
        place = self._originals[int(tagged[0].strip("\0"))]
        if not isinstance(place, Place):
            raise ValueError(f"{place} is no place")
        return place

    def _entity(self, entity: Entity) -> Entity:
        """Build the entity anew, from only what the passes read."""
        graph = entity.graph
        origins = tuple(each and self._origin(each) for each in graph.origins)
        signals, constant_names = {}, {}
        for name, constants in entity.constant_names.items():
            if name in graph.signals:
                signals[self._name(name)] = graph.signals[name]
                constant_names[self._name(name)] = {v: self._tag(n) for v, n in constants.items()}
        return Entity(
            _OWN_NAME,
            entity.kind,
            Graph(graph.nodes, graph.sinks, origins, signals),
            tuple(map(self._element, entity.elements)),
            tuple(each for each in entity.declarations if each.role not in _UNREAD_DECLARATIONS),
            entity.parameters,
            entity.attributes,
            branches=frozenset(
                Place(self._tags[each]) for each in entity.branches & self._tags.keys()
            ),
            has_a_parent=entity.has_a_parent,
            assumptions=tuple(
                each._replace(text=self._tag(each.text)) for each in entity.assumptions
            ),
            constant_names=constant_names,
        )

    def _element(self, element: Element) -> Element:
        """Tag an element's place, and drop its labels, which are only for people."""
        if isinstance(element, Port):
            element = replace(element, failure=None)
        if isinstance(element, Effect):
            element = replace(element, label="")
        return replace(element, place=self._place(element.place))

    def _origin(self, origin: Origin) -> Origin:
        return Origin(self._name(origin.name), self._place(origin.place))

    def _name(self, name: str) -> str:
        """Return a name's tag. A boundary's or a unit's name stays, as does a pass's suffix."""
        if name in self._boundary_names or _NAME_OF_A_UNIT.fullmatch(name):
            return name
        if parts := _WITH_A_SUFFIX.fullmatch(name):
            return self._name(parts[1]) + parts[2]
        return self._tag(name)

    def _place(self, place: Place | None) -> Place | None:
        return place and Place(self._tag(place))

    def _tag(self, original: str | Place) -> str:
        """Return the tag of a name or a place. It is new unless an equal one has one."""
        return self._tags.setdefault(original, f"\0{len(self._tags) + 1}\0")
