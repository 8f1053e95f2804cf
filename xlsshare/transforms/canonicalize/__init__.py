"""Canonicalization: rewrites that make the way a design was typed not matter."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Entity
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.proof.transformations import Merge, Rewrite
from xlsshare.support.deadline import OutOfTimeError
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize.rules import RULES, Level, Rule, Site
from xlsshare.transforms.canonicalize.selects import SelectSimplifier
from xlsshare.transforms.canonicalize.settled import Declined, declined_in, settled_in
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite

# Most designs reach a fixed point in four sweeps. The limit only stops rules that undo each other.
_MAX_SWEEPS = 12


@dataclass(frozen=True)
class Canonicalize(Pass):
    """Applies the rules of `rules.RULES` up to a level, until none applies.

    Before:  y = {32{s}} & (zero_extend(a) + zero_extend(b))     a 32-bit adder and 32 gates
    After:   y = zero_extend(s ? a + b : 0)                      a 9-bit adder and a select
    """

    level: Level

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"canonicalize-{self.level.name.lower()}"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        return canonicalize_within_limit(log, context, self.level) or log


def cleaned_up(log: TransformLog, context: PassContext) -> TransformLog:
    """Clean a design up as synthesis would. Savings are measured against the result."""
    cleaned = canonicalize(log, context, Level.NESTS, [rule for rule in RULES if rule.is_cleanup])
    return min(log, cleaned, key=lambda each: context.analyses(each).estimate.area)


def canonicalize_within_limit(
    log: TransformLog, context: PassContext, highest: Level
) -> TransformLog | None:
    """Canonicalize at the highest level whose result meets the delay limit. None if none does."""
    for level in reversed(range(highest + 1)):
        canonical = canonicalize(log, context, Level(level))
        if context.meets_delay_limit(canonical):
            return canonical
    return None


def canonicalize(
    log: TransformLog, context: PassContext, level: Level, rules: Sequence[Rule] = RULES
) -> TransformLog:
    """Sweep the graph with the rules of a level until it no longer changes."""
    # A fold makes no dead arms, so right after one the costly search for them is left out.
    follows_a_fold = bool(log.entries) and isinstance(log.entries[-1].transformation, Merge)
    with context.timer("normalize"), suppress(OutOfTimeError):
        declined: Declined = {}
        for _ in range(_MAX_SWEEPS):
            transformation, declined = _sweep(
                log.entity, context, level, rules, declined, find_dead_arms=not follows_a_fold
            )
            if transformation is None:
                break
            log = log.then(transformation)
    return log


def _sweep(
    entity: Entity,
    context: PassContext,
    level: Level,
    rules: Sequence[Rule],
    declined: Declined,
    *,
    find_dead_arms: bool,
) -> tuple[Rewrite | None, Declined]:
    """Offer the operators to the rules once, operands first. Also return those left alone.

    One that the last sweep `declined` is offered only if something around it has changed.
    """
    graph, protected = entity.graph, context.protected_nodes(entity)
    b = Builder.resume(graph.nodes, graph.origins)
    conditions = Conditions(b.nodes, context.manager.bdd, context.facts)
    selects = SelectSimplifier(
        entity,
        b,
        conditions,
        context.model,
        find_dead_arms=find_dead_arms,
        flatten=level >= Level.NESTS,
    )
    demand = demanded_bits(graph, protected)
    site = Site(b, graph, context.model, conditions, selects, demand)
    settled = settled_in(graph, demand, declined)
    rules = [rule for rule in rules if context.style in rule.styles]
    by_op = {op: [r for r in rules if op in r.ops and r.level <= level] for op in Op}

    behind_facts = context.logic_behind_facts(entity)

    def first_offer(old: int, node: int) -> int | None:
        if old in protected or _is_one_bit_and(b, node):
            return None
        if old == node and old in settled:
            if graph.nodes[old].op in CHOICES and level >= Level.SELECTS:
                selects.pass_over(old)
            return None
        site.old, site.node = old, node
        for rule in by_op[b.nodes[node].op]:
            if rule.may_use_facts and old in behind_facts:
                continue
            if (offer := rule.apply(site)) is not None:
                return offer
        return None

    transformation = rewrite(graph, b, first_offer, conditions.decoded)
    return transformation, declined_in(graph, demand, transformation) if transformation else {}


def _is_one_bit_and(b: Builder, at: int) -> bool:
    """Say whether a node is a one-bit AND, as most operators are. No rule changes one."""
    op, width, _, _, _ = b.nodes[at]
    return width == 1 and op is Op.AND  # the builder leaves no constant among its operands
