"""The pass that folds single operators."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import Op
from xlsshare.support.collect import grouped
from xlsshare.support.deadline import OutOfTimeError, check_time
from xlsshare.support.progress import tracked
from xlsshare.support.workers import Workers
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Refusal
from xlsshare.transforms.sharing.applying import apply_proposals, fresh_origins
from xlsshare.transforms.sharing.clusters import clusters, families, pieces
from xlsshare.transforms.sharing.merging import Merger, Proposal
from xlsshare.transforms.sharing.planning import Plan, make_plan
from xlsshare.transforms.sharing.pricing import jointly_affordable_delay
from xlsshare.transforms.sharing.problem import Cluster, Problem, Timing, build_binding_problem

# Each round can fold the units of the last. With 20 operators to a unit, four would do for 160,000.
_MAX_ROUNDS = 12


class _Question(NamedTuple):
    """All that decides a plan, so that a question is never solved twice."""

    problem: Problem
    timing: Timing | None
    beam: int


class FoldOperators(Pass):
    """Puts operators that are never visible together on shared units.

    Before:  y = s ? a - b : c + d
    After:   y = (s ? a : c) + (s ? ~b : d) + s

    Families take turns, the costliest first. Once two multipliers are one unit, the adders that
    read them have one source, and need no multiplexer for it. Rounds go on while anything folds.
    """

    name = "fold-operators"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        for _ in range(_MAX_ROUNDS):
            before = log.entity
            log = _fold_each_family(log, context)
            if log.entity is before:
                break
        return log


def _fold_each_family(log: TransformLog, context: PassContext) -> TransformLog:
    """Run one round, in which each family is folded once."""
    done, surveyed = set[Op](), None
    with suppress(OutOfTimeError):
        while True:
            check_time()
            if log.entity is not surveyed:  # a fold renumbers the graph
                with context.timer("analyze"):
                    found, surveyed = families(context.analyses(log), context.mapper), log.entity
            waiting = [ops for ops in found if not ops <= done]
            if not waiting:
                break
            done |= waiting[0]
            log = _fold_family(log, context, found[waiting[0]])
    return log


def _fold_family(log: TransformLog, context: PassContext, family: list[int]) -> TransformLog:
    """Make a binding problem of each cluster, solve them all, and apply the folds together."""
    analyses, effort, origins = context.analyses(log), context.effort, log.entity.graph.origins
    posed: list[tuple[Cluster, int]] = []
    inexact: set[int] = set()
    with context.timer("analyze"):
        for cluster in tracked(clusters(analyses, family), "comparing"):
            check_time()
            parts = pieces(analyses, cluster, effort.cluster)
            beam = effort.beam if len(parts) <= effort.exact else 0
            limit, blocked = context.delay_limit, context.blocklist.mappings
            posed += [(build_binding_problem(analyses, p, limit, blocked), beam) for p in parts]
            if len(parts) > 1:
                inexact.update(cluster)
    with context.timer("choose"):
        plans = _solve(context, posed)
    solved = [(cluster, plan) for (cluster, _), plan in zip(posed, plans, strict=True)]
    with context.timer("apply"):
        unsolved = (cluster for cluster, plan in solved if not plan.is_optimal)
        inexact.update(at for cluster in unsolved for at in cluster.members)
        log = replace(log, inexact=log.inexact | {origins[at] for at in inexact})
        refusals = _refusals(analyses, family, solved, inexact)
        log = log.refusing((origins[at], refusal) for at, refusal in refusals)
        merger = Merger(analyses)
        proposals = _proposals(log, context, merger, solved)
    return apply_proposals(log, context, merger, proposals, Level.NESTS)


def _solve(context: PassContext, posed: Sequence[tuple[Cluster, int]]) -> list[Plan]:
    """Solve without timing first, so that equal clusters are solved once.

    Where a plan then breaks its timing, solve that cluster again with the timing.
    """
    questions = [_Question(cluster.problem, None, beam) for cluster, beam in posed]
    clusters = [cluster for cluster, _ in posed]
    untimed = list(zip(clusters, _answers(context, questions), strict=True))
    affordable = jointly_affordable_delay(
        [(choice.group, cluster.timing) for cluster, plan in untimed for choice in plan.choices]
    )
    for number, (cluster, plan) in enumerate(untimed):
        timing = cluster.timing._replace(free_delay=max(cluster.timing.free_delay, affordable))
        is_late = not all(choice.group.is_fast_enough(timing) for choice in plan.choices)
        may_chain = context.delay_limit is not None and len(plan.choices) > 1
        if is_late or may_chain:
            questions[number] = questions[number]._replace(timing=timing)
    return _answers(context, questions)


def _answers(context: PassContext, questions: Sequence[_Question]) -> list[Plan]:
    """Return a plan for each question. Those not yet in the memo are solved, in parallel."""
    unsolved = [question for question in dict.fromkeys(questions) if question not in context.memo]
    solve = partial(make_plan, mapper=context.mapper, model=context.model)
    plans = Workers(context.jobs).map(lambda question: solve(*question), unsolved, "choosing")
    context.memo.update(zip(unsolved, plans, strict=True))
    return [context.memo[question] for question in questions]


def _proposals(
    log: TransformLog, context: PassContext, merger: Merger, solved: Sequence[tuple[Cluster, Plan]]
) -> list[Proposal]:
    """Build a unit for each choice of each plan, under a new name."""
    names: dict[Op, Iterator[Origin]] = {}
    proposals = []
    for cluster, plan in tracked(solved, "folding"):
        check_time()
        for choice in plan.choices:
            op = choice.group.unit.op
            if op not in names:
                names[op] = fresh_origins(log, context, f"shared_{op!r}")
            proposals.append(merger.propose(next(names[op]), cluster, plan, choice))
    return proposals


def _refusals(
    analyses: Analyses,
    family: list[int],
    solved: Sequence[tuple[Cluster, Plan]],
    inexact: set[int],
) -> Iterator[tuple[int, Refusal]]:
    """Say, for each operator of a family that no plan folds, why it stays alone."""
    graph = analyses.graph
    for cluster, plan in solved:
        for member, (_, missed, reason, detail, partner) in plan.obstacles.items():
            other = cluster.members[partner]
            detail = detail.replace("{}", graph.name(other), 1)
            yield cluster.members[member], Refusal(reason, detail, missed, graph.origins[other])

    in_a_problem = {at for cluster, _ in solved for at in cluster.members}
    outside = [at for at in family if at not in in_a_problem]
    if not outside:
        return
    by_domain = grouped((analyses.domains[at], at) for at in family)
    for at in outside:
        if len(family) == 1:
            yield at, Refusal("no mapping", "no other operator can stand on a unit with it")
        elif at in inexact:
            yield at, Refusal("out of budget", "its cluster went in pieces")
        elif partners := [other for other in by_domain[analyses.domains[at]][:2] if other != at]:
            name, origin = graph.name(partners[0]), graph.origins[partners[0]]
            yield at, Refusal("visible together", f"with {name}", partner=origin)
        else:
            name = graph.name(family[1] if at == family[0] else family[0])
            yield at, Refusal("other clock", f"{name} is in another clock domain")
