"""A design in canonical order and without its names, so that equal designs optimize alike.

Each node is named by a tag of its digest. A result then fits any design of the same fingerprint.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import node_digests
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.ops import commuting

_TAG = re.compile(r"@[0-9a-f]{32}")


class CanonicalForm:
    """Holds the canonical `design`, and can give a result of it the original's names back."""

    def __init__(self, design: Design, kept: Collection[Origin]) -> None:
        self._origins: dict[str, Origin | None] = {}
        self.design = replace(design, entities=tuple(map(self._canonical, design.entities)))
        self.kept = frozenset(
            Origin(tag) for tag, origin in self._origins.items() if origin in kept
        )

    def _canonical(self, entity: Entity) -> Entity:
        """Rebuild an entity in an order that depends only on its structure."""
        graph, b, image = entity.graph, Builder(), dict[int, int]()
        digests = node_digests(graph)
        sinks = sorted(graph.sinks.items())
        pending = [at for _, at in reversed([*sorted(graph.sources.items()), *sinks])]
        while pending:
            node = graph.nodes[at := pending[-1]]
            free = commuting(node.op, len(node.args))
            args = [*sorted(node.args[:free], key=digests.__getitem__), *node.args[free:]]
            if missing := [arg for arg in reversed(args) if arg not in image]:
                pending += missing
            elif pending.pop() not in image:
                b.origin = Origin(f"@{digests[at].hex()}")
                self._origins.setdefault(b.origin.name, graph.origins[at])
                image[at] = b.copy(node, [image[arg] for arg in args])
        return entity.with_graph(b.finish({pin: image[at] for pin, at in sinks}))

    def with_own_names(self, graph: Graph) -> Graph:
        """A graph made from the canonical one, under this design's own names."""
        return replace(
            graph, origins=tuple(origin and self._own(origin) for origin in graph.origins)
        )

    def _own(self, origin: Origin) -> Origin | None:
        if not (tag := _TAG.match(origin.name)):
            return origin
        own = self._origins[tag[0]]
        return own and own._replace(name=own.name + origin.name[tag.end() :])
