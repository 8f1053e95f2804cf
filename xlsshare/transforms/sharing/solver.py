"""The CP-SAT model: choose disjoint groups that gain the most, close no loop, and are in time."""

from collections.abc import Sequence
from math import ceil, floor
from typing import Any, NamedTuple

from xlsshare.solvers import cp_sat
from xlsshare.transforms.sharing.pricing import Group, Pricer
from xlsshare.transforms.sharing.problem import Timing

_BUDGET = 2.0  # in CP-SAT's deterministic time, which is the same on every machine
_FEW_MEMBERS = 9
_GAIN_STEPS = 10_000  # CP-SAT takes integers, so the largest gain is scaled to this
_HORIZON = 1 << 40  # picoseconds; later than any path
# The delay of a path is a sum of rounded delays. Taking a little off keeps the rounding from
# making the design as it is look too slow.
_ROUNDING_PS = 4


class Solution(NamedTuple):
    """The groups that were chosen. No two have a member in common."""

    groups: list[Group]
    is_optimal: bool  # among the groups that were offered


def choose(
    pricer: Pricer, groups: Sequence[Group], timing: Timing | None, greedy: Sequence[Group]
) -> Solution:
    """Solve the weighted set packing. `greedy` is the solver's hint, and stands if it gives up."""
    if not groups:
        return Solution([], is_optimal=True)
    best = max(groups, key=lambda group: group.gain)
    if best.gain >= _upper_bound(groups) - 1e-9:
        return Solution([best], is_optimal=True)

    model = cp_sat.new_model()
    is_chosen = {group: model.new_bool_var("") for group in groups}
    is_alone = [model.new_bool_var("") for _ in pricer.problem.members]
    for member, alone in enumerate(is_alone):
        containing = [chosen for group, chosen in is_chosen.items() if group.members >> member & 1]
        model.add_exactly_one([alone, *containing])
    if pricer.problem.steering_paths or any(pricer.upstream):
        is_bounded = timing is not None and timing.area_per_ps is None
        _Schedule(model, pricer, timing if is_bounded else None).constrain(is_chosen, is_alone)
    scale, hinted = _GAIN_STEPS / best.gain, {group.members for group in greedy}
    model.maximize(sum(ceil(group.gain * scale) * chosen for group, chosen in is_chosen.items()))
    for group, chosen in is_chosen.items():
        model.add_hint(chosen, group.members in hinted)

    solved = cp_sat.solve(model, _BUDGET, linearization_level=2, cp_model_presolve=False)
    if solved is None:
        return Solution(list(greedy), is_optimal=False)
    taken = [group for group, chosen in is_chosen.items() if solved.solver.value(chosen)]
    return Solution(taken, solved.is_optimal)


def _upper_bound(groups: Sequence[Group]) -> float:
    """Return a bound on what any choice gains. If one group reaches it, no solver is needed.

    For a few members it is the best packing, loops and time aside. For more, it is every member
    with the best share that any group gives it.
    """
    if all(group.members < 1 << _FEW_MEMBERS for group in groups):
        gains = {0: 0.0}  # by the members that are taken
        for group in groups:
            for taken, gain in list(gains.items()):
                if not taken & group.members:
                    both = taken | group.members
                    gains[both] = max(gains.get(both, 0), gain + group.gain)
        return max(gains.values())
    shares: dict[int, float] = {}
    for group in groups:
        for member, _ in group.bindings:
            shares[member] = max(shares.get(member, 0), group.gain / len(group.bindings))
    return sum(shares.values())


class _Schedule:
    """A start and an end time for each member. Each ends after it starts, so no loop has any.

    Under a delay bound the times are picoseconds, and each end has a deadline. Without one,
    every operator takes one tick and every path none, so that the times are only an order.
    """

    def __init__(self, model: Any, pricer: Pricer, bound: Timing | None) -> None:
        """Make the variables for each member's start and end. `bound` is None if there is none."""
        self._model, self._pricer, self._bound = model, pricer, bound
        count = len(pricer.problem.members)
        self._horizon = _HORIZON if bound else count
        earliest = [floor(time) for time in bound.arrival] if bound else [0] * count
        self._start = [model.new_int_var(time, self._horizon, "") for time in earliest]
        self._end = [model.new_int_var(0, self._horizon, "") for _ in earliest]

    def constrain(self, is_chosen: dict[Group, Any], is_alone: Sequence[Any]) -> None:
        for member, alone in enumerate(is_alone):
            self._constrain_member(member, alone)
        for group, chosen in is_chosen.items():
            self._constrain_group(group, chosen)

    def _constrain_member(self, member: int, is_alone: Any) -> None:
        """Require that a member starts after those that feed it, and ends by its deadline."""
        model, start, end = self._model, self._start[member], self._end[member]
        own_delay = self._pricer.own_costs[member].delay
        model.add(end >= start + self._operator_time(own_delay)).only_enforce_if(is_alone)
        for earlier, delay in self._pricer.problem.members[member].paths:
            model.add(start >= self._end[earlier] + self._path_time(delay - _ROUNDING_PS))
        if bound := self._bound:
            # A member may always be as late as it was, and each member before it may round up.
            deadline = max(bound.required[member], bound.arrival[member] + own_delay)
            model.add(end <= ceil(deadline) + len(self._end))

    def _constrain_group(self, group: Group, is_chosen: Any) -> None:
        """Require that a unit waits for all operands and steering, and its members for it."""
        model, members = self._model, [member for member, _ in group.bindings]
        inputs = [self._start[member] for member in members]
        for pair, paths in self._pricer.problem.steering_paths:
            if group.members & pair == pair:
                inputs += [self._end[earlier] + self._path_time(delay) for earlier, delay in paths]
        start = model.new_int_var(0, self._horizon, "")
        for time in inputs:
            model.add(start >= time).only_enforce_if(is_chosen)
        for member in members:
            end = start + self._operator_time(group.delay)
            model.add(self._end[member] >= end).only_enforce_if(is_chosen)

    def _operator_time(self, delay: float) -> int:
        return max(1, floor(delay)) if self._bound else 1

    def _path_time(self, delay: int) -> int:
        return delay if self._bound else 0
