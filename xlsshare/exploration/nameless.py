"""A design without its inner names, so that a renamed copy has the same entries in the cache.

Its nodes stay in their order. The passes break ties by position, so in another order a design may
give another result than `opt` does.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Graph, Origin
from xlsshare.proof.signals import followed
from xlsshare.proof.transformations import Transformation

_TAG = re.compile(r"@\d+@")


class Nameless:
    """Holds the nameless `design`, and can give a result of it the original's names back."""

    def __init__(self, design: Design, kept: Collection[Origin]) -> None:
        self._original = design
        origins = dict.fromkeys(o for each in design.entities for o in each.graph.origins if o)
        self._tags = {origin: Origin(f"@{number}@") for number, origin in enumerate(origins)}
        self._origins = {tag.name: origin for origin, tag in self._tags.items()}
        self.design = replace(design, entities=tuple(map(self._tagged, design.entities)))
        self.kept = frozenset(self._tags[origin] for origin in kept if origin in self._tags)

    def _tagged(self, entity: Entity) -> Entity:
        graph = entity.graph
        tags = tuple(origin and self._tags[origin] for origin in graph.origins)
        return entity.with_graph(Graph(graph.nodes, graph.sinks, tags))

    def result_of(self, transformations: Sequence[Sequence[Transformation]]) -> Design:
        """Apply each entity's transformations, and give the design its own names back."""
        entities = []
        for entity, own in zip(self._original.entities, transformations, strict=True):
            graph = followed(entity.graph, own)
            if own:
                graph = replace(graph, origins=tuple(o and self._own(o) for o in graph.origins))
            entities.append(entity.with_graph(graph))
        return replace(self._original, entities=tuple(entities))

    def _own(self, origin: Origin) -> Origin:
        """The source's origin for a tag. A pass may have added to the name, as in `_adapter`."""
        tag = _TAG.match(origin.name)
        if not tag or tag[0] not in self._origins:
            return origin
        own = self._origins[tag[0]]
        return own._replace(name=own.name + origin.name[tag.end() :])
