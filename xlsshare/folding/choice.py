"""The CP-SAT model: disjoint groups that save the most, close no loop, and meet their times."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from math import ceil, floor
from typing import Any, NamedTuple

from xlsshare.cost.model import CostModel
from xlsshare.equivalence.mapper import NodeEquivalenceMapper
from xlsshare.folding.pool import Pool
from xlsshare.folding.pricing import Adapter, Group, Pricer
from xlsshare.folding.problem import Problem, Times
from xlsshare.ir.graph import Node

_BUDGET = 2.0  # CP-SAT's deterministic time, which is the same on every machine
_RESOLUTION = 10_000  # steps in the largest gain


class Choice(NamedTuple):
    group: Group
    adapters: tuple[Adapter, ...]
    mappings: tuple[str, ...]


class Plan(NamedTuple):
    nodes: tuple[Node, ...]  # the problem's, and then the adapters'
    choices: tuple[Choice, ...]
    is_best: bool  # among the groups that were offered


def plan(
    problem: Problem,
    times: Times | None,
    beam: int,
    mapper: NodeEquivalenceMapper,
    model: CostModel,
) -> Plan:
    """With a `beam` of 0, the greedy choice stands."""
    pricer = Pricer(problem, mapper, model)
    pool = Pool(pricer, times)
    groups, is_best = pool.greedy(), len(problem.members) == 2
    if beam and not is_best:
        pool.grow(beam)
        groups, is_best = choose(pricer, pool.groups, times, groups)
    choices = (
        Choice(
            group,
            tuple(pricer.adapter(seat, group.variant) for seat in group.seats),
            tuple(pricer.ways[member][way].mapping.name for member, way in group.seats),
        )
        for group in groups
    )
    made = tuple(choices)
    return Plan(tuple(pricer.b.nodes), made, is_best)


def choose(
    pricer: Pricer, groups: Sequence[Group], times: Times | None, greedy: Sequence[Group]
) -> tuple[list[Group], bool]:
    """The chosen groups, and whether it is proved that no choice is better."""
    if not groups:
        return [], True
    if (best := max(groups, key=lambda group: group.gain)).gain >= _ceiling(groups) - 1e-9:
        return [best], True
    from ortools.sat.python import cp_model

    model, members = cp_model.CpModel(), range(len(pricer.ways))
    taken = [model.new_bool_var("") for _ in groups]
    alone = [model.new_bool_var("") for _ in members]
    for member in members:
        seats = [x for x, group in zip(taken, groups, strict=True) if group.members >> member & 1]
        model.add_exactly_one([alone[member], *seats])
    if pricer.problem.steering or any(pricer.upstream):
        _order(model, pricer, dict(zip(groups, taken, strict=True)), alone, times)
    scale, hinted = _RESOLUTION / max(g.gain for g in groups), {g.members for g in greedy}
    model.maximize(sum(ceil(g.gain * scale) * x for x, g in zip(taken, groups, strict=True)))
    for x, group in zip(taken, groups, strict=True):
        model.add_hint(x, group.members in hinted)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = _BUDGET
    solver.parameters.linearization_level = 2
    solver.parameters.cp_model_presolve = False
    solver.parameters.catch_sigint_signal = False
    with ThreadPoolExecutor(1) as thread:  # this one must stay free to take a Ctrl-C
        try:
            status = thread.submit(solver.solve, model).result()
        finally:
            solver.stop_search()
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return list(greedy), False
    chosen = [group for x, group in zip(taken, groups, strict=True) if solver.value(x)]
    return chosen, status == cp_model.OPTIMAL


def _ceiling(groups: Sequence[Group]) -> float:
    """No choice gains more than this: every member with the best share that any group gives it."""
    shares: dict[int, float] = {}
    for group in groups:
        for member, _ in group.seats:
            shares[member] = max(shares.get(member, 0), group.gain / len(group.seats))
    return sum(shares.values())


def _order(
    model: Any, pricer: Pricer, taken: dict[Group, Any], alone: Sequence[Any], times: Times | None
) -> None:
    """Every operator ends after it starts, so no loop has a solution. A bound caps the ends."""
    members = pricer.problem.members
    bound = times if times and times.rate is None else None
    end = 1 << 40 if bound else len(members)
    start = [
        model.new_int_var(floor(bound.ready[k]) if bound else 0, end, "")
        for k in range(len(members))
    ]
    done = [model.new_int_var(0, end, "") for _ in members]

    def lasts(delay: float) -> int:
        return max(1, floor(delay)) if bound else 1

    for k, member in enumerate(members):
        model.add(done[k] >= start[k] + lasts(pricer.own[k].delay)).only_enforce_if(alone[k])
        for other, far in member.waits:
            model.add(start[k] >= done[other] + (max(0, far - 4) if bound else 0))
        if bound:  # a member that stays as it is may be as late as it was, rounding included
            latest = max(bound.due[k], bound.ready[k] + pricer.own[k].delay)
            model.add(done[k] <= ceil(latest) + len(members))
    for group, x in taken.items():
        inside = [member for member, _ in group.seats]
        inputs = [start[member] for member in inside]
        for pair, waits in pricer.problem.steering:
            if group.members & pair == pair:
                inputs += [done[other] + (far if bound else 0) for other, far in waits]
        ready = model.new_int_var(0, end, "")
        for time in inputs:
            model.add(ready >= time).only_enforce_if(x)
        for k in inside:
            model.add(done[k] >= ready + lasts(group.delay)).only_enforce_if(x)
