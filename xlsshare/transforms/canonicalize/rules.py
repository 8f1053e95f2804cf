"""The registry of canonicalization rules. To add one, write a function and list it in `RULES`."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, get_args

from xlsshare.analysis.conditions import Conditions
from xlsshare.cost.model import CostModel
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import CHOICES, COMPARISONS, DIVISIONS, GATES, PRODUCTS, SHIFTS, SUMS, Op
from xlsshare.transforms.canonicalize import idioms, negations, widths
from xlsshare.transforms.canonicalize.selects import SelectSimplifier
from xlsshare.transforms.context import Style


class Level(IntEnum):
    """How far to canonicalize. Each level has the rules of those below it."""

    WIDTHS = 0  # changes no delay, so that bounds start from there
    IDIOMS = 1
    SELECTS = 2
    NESTS = 3  # flattening nested selects saves area, but may cost delay


@dataclass
class Site:
    """The operator that a rule is offered, and what the rule may ask about it."""

    b: Builder
    graph: Graph  # as it was before this sweep
    model: CostModel
    conditions: Conditions
    selects: SelectSimplifier
    demanded_bits: list[int]
    node: int = 0  # in `b`, on operands that were already rewritten
    old: int = 0  # the same operator in `graph`


class Rule(NamedTuple):
    """A rewrite of one operator, and when it is tried."""

    level: Level
    ops: Set[Op]  # that it is offered
    apply: Callable[[Site], int | None]  # gives an equal value, or None
    may_use_facts: bool = False  # through `Site.conditions`
    is_cleanup: bool = False  # synthesis finds as much by itself, so it is no saving
    styles: Set[Style] = frozenset({"regular", "smallest"})  # in which it is tried


def _lone_sum_without_low_zeros(site: Site) -> int | None:
    b, node = site.b, site.b.nodes[site.node]
    return None if widths.is_in_a_tree(b, node) else widths.without_low_zeros(b, node)


_ARITHMETIC = SUMS | PRODUCTS | DIVISIONS | SHIFTS
# Each operator is offered to the rules in this order, until one takes it.
RULES = (
    Rule(
        Level.WIDTHS,
        frozenset(Op),
        lambda s: widths.without_unread_bits(s.b, s.node, s.demanded_bits[s.old]),
        is_cleanup=True,
        styles=set(get_args(Style)),
    ),
    Rule(
        Level.IDIOMS,
        SUMS,
        lambda s: idioms.add_with_carry(s.b, s.node, s.graph.readers),
        is_cleanup=True,
        styles=set(get_args(Style)),
    ),
    Rule(
        Level.IDIOMS,
        SUMS,
        lambda s: widths.without_low_zeros(s.b, s.b.nodes[s.node]),
        styles={"smallest"},
    ),
    Rule(Level.IDIOMS, {Op.AND, Op.OR}, lambda s: idioms.mask_to_select(s.b, s.node)),
    Rule(Level.IDIOMS, {Op.OR, Op.XOR}, lambda s: idioms.shifts_to_rotate(s.b, s.node)),
    Rule(
        Level.IDIOMS,
        {Op.OR},
        lambda s: idioms.one_hot_to_select(s.b, s.node, s.conditions),
        may_use_facts=True,
    ),
    Rule(
        Level.WIDTHS,
        {Op.UDIVMOD},
        lambda s: widths.without_zero_results(s.b, s.node, s.demanded_bits[s.old]),
        is_cleanup=True,
    ),
    Rule(Level.WIDTHS, SUMS, _lone_sum_without_low_zeros, is_cleanup=True, styles={"smallest"}),
    Rule(
        Level.WIDTHS,
        GATES | COMPARISONS | CHOICES | _ARITHMETIC,
        lambda s: widths.without_extension(s.b, s.node, s.model),
        is_cleanup=True,
    ),
    Rule(
        Level.SELECTS,
        CHOICES,
        lambda s: s.selects.simplify(s.old, s.node),
        is_cleanup=True,
        may_use_facts=True,
    ),
    Rule(
        Level.NESTS,
        {Op.SELECT},
        lambda s: negations.negate_after_select(s.b, s.graph, s.model, s.node),
    ),
)
