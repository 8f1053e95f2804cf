"""Solves one binding problem: the folds to make, and why each other member stays alone."""

from enum import IntEnum
from typing import NamedTuple

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.cost.model import CostModel
from xlsshare.cost.units import figure_text
from xlsshare.ir.graph import Node
from xlsshare.transforms.remarks import Reason
from xlsshare.transforms.sharing.candidates import CandidateGroups
from xlsshare.transforms.sharing.pricing import Binding, Group, PricedAdapter, Pricer
from xlsshare.transforms.sharing.problem import Problem, Timing
from xlsshare.transforms.sharing.rebinding import rebind
from xlsshare.transforms.sharing.solver import Solution, choose

# A member that stays alone is compared with this many members on each side. Like members are next
# to each other in a problem, so its best partner is among them.
_NEIGHBOURS = 4


class Choice(NamedTuple):
    """A group that was chosen, with an adapter and the name of a mapping for each member."""

    group: Group
    adapters: tuple[PricedAdapter, ...]
    mappings: tuple[str, ...]


class Progress(IntEnum):
    """How close a pair came to a fold: the last of the tests that it passed."""

    NONE = 0
    HAS_A_UNIT = 1
    IS_EXCLUSIVE = 2
    PAYS = 3
    HAS_NO_LOOP = 4
    IS_IN_TIME = 5


class Obstacle(NamedTuple):
    """What kept a member from sharing with a partner."""

    progress: Progress
    missed: float  # the area that the pair would have saved
    reason: Reason
    detail: str  # with {} for the partner's name
    partner: int


class Plan(NamedTuple):
    """The answer to a binding problem."""

    nodes: tuple[Node, ...]  # the problem's, and then the adapters'
    choices: tuple[Choice, ...]
    obstacles: dict[int, Obstacle]  # for each member that no choice has
    is_optimal: bool  # among the groups that were offered


def make_plan(
    problem: Problem,
    timing: Timing | None,
    beam: int,
    mapper: NodeEquivalenceMapper,
    model: CostModel,
) -> Plan:
    """Choose the groups to fold, and find for each other member why it stays alone.

    A greedy choice comes first. Unless that is known to be best or `beam` is 0, a beam search finds
    more groups, and CP-SAT chooses among them. With no `timing`, any delay is allowed.
    """
    pricer = Pricer(problem, mapper, model)
    candidates = CandidateGroups(pricer, timing)
    solution = Solution(candidates.greedy(), is_optimal=len(problem.members) == 2)
    if beam and (whole := candidates.all_on_one_unit(solution.groups)):
        solution = Solution([whole], is_optimal=True)
    if beam and not solution.is_optimal:
        candidates.grow(beam)
        solution = choose(pricer, candidates.profitable, timing, solution.groups)
        solution = solution._replace(groups=rebind(pricer, solution.groups, timing))
    choices = tuple(
        Choice(
            group,
            tuple(pricer.adapter(binding, group.unit) for binding in group.bindings),
            tuple(pricer.options[member][option].mapping.name for member, option in group.bindings),
        )
        for group in solution.groups
    )
    nodes, count = tuple(pricer.b.nodes), len(problem.members)
    folded = sum(group.members for group in solution.groups)
    obstacles = {}
    for member in (member for member in range(count) if not folded >> member & 1):
        nearby = range(max(0, member - _NEIGHBOURS), min(count, member + _NEIGHBOURS + 1))
        obstacles[member] = max(
            _obstacle(pricer, member, partner, timing, solution)
            for partner in nearby
            if partner != member
        )
    return Plan(nodes, choices, obstacles, solution.is_optimal)


def _obstacle(
    pricer: Pricer, member: int, partner: int, timing: Timing | None, solution: Solution
) -> Obstacle:
    """Say why two members do not share a unit: the first test for a fold that they fail."""
    first, second = max(member, partner), min(member, partner)
    pairs = [
        group
        for i, option in enumerate(pricer.options[first])
        for j in range(len(pricer.options[second]))
        if not option.swapped and (group := pricer.price((Binding(first, i), Binding(second, j))))
    ]
    if not pairs and not pricer.problem.members[member].excludes >> partner & 1:
        return Obstacle(Progress.HAS_A_UNIT, 0, "visible together", "with {}", partner)
    if not pairs:
        return Obstacle(Progress.NONE, 0, "no mapping", "no unit serves both it and {}", partner)
    best, model = max(pairs, key=lambda group: group.gain), pricer.model
    if best.gain <= 0:
        apart = pricer.own_costs[member].area + pricer.own_costs[partner].area
        shared, alone = model.area_text(apart - best.saving), apart * model.scale.area
        detail = f"with {{}}: {shared} shared, against {figure_text(alone)} apart"
        if best.saving > 0:
            detail += ", which is within the estimate's error"
        return Obstacle(Progress.IS_EXCLUSIVE, best.gain, "does not pay", detail, partner)
    # No saving is given below. It is that of the pair alone, and the fold may undo others.
    if pricer.closes_loop(best.members):
        detail = "with {}, since one waits for the other"
        return Obstacle(Progress.PAYS, best.saving, "would close a loop", detail, partner)
    if timing and not any(pair.gain > 0 and pair.is_fast_enough(timing) for pair in pairs):
        detail = "sharing with {} would make the longest path too long"
        return Obstacle(Progress.HAS_NO_LOOP, best.saving, "too slow", detail, partner)
    if not solution.is_optimal:
        detail = "sharing with {} may pay, but the search was cut short"
        return Obstacle(Progress.IS_IN_TIME, best.saving, "out of budget", detail, partner)
    detail = "sharing with {} would pay alone, but other folds that rule it out save more"
    return Obstacle(Progress.IS_IN_TIME, best.saving, "does not pay", detail, partner)
