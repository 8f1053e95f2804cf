"""Rewrites that make the way a design was typed not matter. Each is true for every input."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum

from xlsshare.analysis.bdd import Diagrams
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.demand import demanded_bits
from xlsshare.analysis.domains import frozen_nodes
from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES
from xlsshare.ir.rewrite import Rewrite, rewrite
from xlsshare.normalize.idioms import recognized
from xlsshare.normalize.negations import negation_behind
from xlsshare.normalize.selects import LeanSelects
from xlsshare.normalize.widths import narrowed, stripped

_PASSES = 12


class Level(IntEnum):
    WIDTHS = 0  # only what any synthesis tool does too, so that estimates start from there
    IDIOMS = 1
    SELECTS = 2
    NESTS = 3  # flattening saves area, but may cost delay


@dataclass(frozen=True)
class Normalizer:
    model: CostModel
    barred: Collection[Origin | None]  # nodes from these stay as they are
    bdd: Diagrams

    def steps(self, entity: Entity, level: Level, *, thorough: bool) -> Iterator[Rewrite]:
        """Each starts where the last one ended. Dead arms need `thorough`; folding makes none."""
        for _ in range(_PASSES):
            if not (step := self._one_pass(entity, level, thorough)):
                return
            yield step
            entity = entity.with_graph(step.after)

    def _one_pass(self, entity: Entity, level: Level, thorough: bool) -> Rewrite | None:
        graph, fixed, model = entity.graph, frozen_nodes(entity), self.model
        if self.barred:
            fixed |= {at for at, origin in enumerate(graph.origins) if origin in self.barred}
        b, demand = Builder.resume(graph.nodes, graph.origins), demanded_bits(graph, fixed)
        conditions = Conditions(b.nodes, self.bdd)
        selects = LeanSelects(entity, b, conditions, model, thorough=thorough)

        def rule(at: int, copy: int) -> int | None:
            if at in fixed:
                return None
            offer = narrowed(b, copy, demand[at])
            if offer is None and level >= Level.IDIOMS:
                offer = recognized(b, conditions, copy, graph.readers)
            if offer is None:
                offer = stripped(b, copy)
            if offer is None and level >= Level.SELECTS and b.nodes[copy].op in CHOICES:
                offer = selects.leaner(at, copy, flatten=level >= Level.NESTS)
            if offer is None and level >= Level.NESTS:
                offer = negation_behind(b, graph, model, copy)
            return offer

        return rewrite(graph, b, rule, conditions.decoded)
