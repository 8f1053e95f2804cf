"""Rewrites that make the way a design was typed not matter. Each is true for every input."""

from collections.abc import Collection, Iterator
from enum import IntEnum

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


def normalize(
    entity: Entity, level: Level, model: CostModel, barred: Collection[Origin | None] = ()
) -> Iterator[Rewrite]:
    """Each step starts where the last one ended. Nodes from a `barred` origin stay as they are."""
    for _ in range(_PASSES):
        if not (step := _one_pass(entity, level, model, barred)):
            return
        yield step
        entity = entity.with_graph(step.after)


def _one_pass(
    entity: Entity, level: Level, model: CostModel, barred: Collection[Origin | None]
) -> Rewrite | None:
    graph, fixed = entity.graph, frozen_nodes(entity)
    if barred:
        fixed |= {at for at, origin in enumerate(graph.origins) if origin in barred}
    b, demand = Builder.resume(graph.nodes, graph.origins), demanded_bits(graph, fixed)
    conditions = Conditions(b.nodes)
    selects = LeanSelects(entity, b, conditions, model) if level >= Level.SELECTS else None

    def rule(at: int, copy: int) -> int | None:
        if at in fixed:
            return None
        offer = narrowed(b, copy, demand[at])
        if offer is None and level >= Level.IDIOMS:
            offer = recognized(b, conditions, copy, graph.readers)
        if offer is None:
            offer = stripped(b, copy)
        if offer is None and selects and b.nodes[copy].op in CHOICES:
            offer = selects.leaner(at, copy, flatten=level >= Level.NESTS)
        if offer is None and level >= Level.NESTS:
            offer = negation_behind(b, graph, model, copy)
        return offer

    return rewrite(graph, b, rule, conditions.decoded)
