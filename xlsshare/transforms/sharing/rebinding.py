"""Moves members between the units that were chosen, so that fewer multiplexer inputs are needed.

Groups are priced one at a time, which misses what couples them. This CP-SAT model decides at once
each member's unit, mapping and operand order. It pays for each distinct source of each port, and
for each distinct set of units that the members' consumers read.

Before:  a*b + c*d on units 0 and 1;  e*f + g*h on units 0 and 2     the adder needs a multiplexer
After:   a*b + c*d on units 0 and 1;  e*f + g*h on units 0 and 1
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

from xlsshare.solvers import cp_sat
from xlsshare.transforms.sharing.pricing import Binding, Group, Pricer
from xlsshare.transforms.sharing.problem import Timing

_BUDGET = 0.1  # in CP-SAT's deterministic time; the hint is good, so a longer search finds little
_STEPS_PER_ARM = 8  # CP-SAT takes integers, so one bit of a multiplexer's input costs this much


class _Placement(NamedTuple):
    """One way to put one member on one unit."""

    unit: int  # the number of a group
    binding: Binding


def rebind(pricer: Pricer, groups: Sequence[Group], timing: Timing | None) -> list[Group]:
    """Return the groups with their members rearranged, if the solver finds that cheaper."""
    if not _may_rebind(pricer, groups):
        return list(groups)
    placements = _BindingModel(pricer, groups).solve()
    moved = []
    for unit in range(len(groups)):
        bindings = [each.binding for each in placements if each.unit == unit]
        group = pricer.price(bindings) if len(bindings) > 1 else None
        if group is None or (timing and not group.is_fast_enough(timing)):
            return list(groups)
        moved.append(group)
    # The model counts whole values as sources, and the pricer counts bits, so the pricer decides.
    return max(list(groups), moved, key=lambda each: _gain(pricer, each))


def _may_rebind(pricer: Pricer, groups: Sequence[Group]) -> bool:
    """Say whether members can move between groups, with no risk of closing a loop."""
    problem = pricer.problem
    if len(groups) < 2 or problem.steering_paths:
        return False
    folded = sum(group.members for group in groups)
    members = (member for group in groups for member, _ in group.bindings)
    return not any(pricer.upstream[member] & folded for member in members)


def _gain(pricer: Pricer, groups: Sequence[Group]) -> float:
    """Add up what the groups gain, less the multiplexer inputs that their consumers need."""
    unit_of = {member: unit for unit, group in enumerate(groups) for member, _ in group.bindings}
    inputs: dict[Hashable, int] = {}
    for kind, members, bits in pricer.problem.consumers:
        if all(member in unit_of for member in members):
            key = kind, frozenset(unit_of[member] for member in members)
            inputs[key] = max(inputs.get(key, 0), bits)
    return sum(group.gain for group in groups) - pricer.model.area["arm"] * sum(inputs.values())


class _BindingModel:
    """A variable for each placement of each member, and one for each thing that has a price."""

    def __init__(self, pricer: Pricer, groups: Sequence[Group]) -> None:
        """Make a variable for each placement. `solve` adds the constraints and the prices."""
        self._pricer, self._groups = pricer, groups
        self._model = cp_sat.new_model()
        self._members = sorted(member for group in groups for member, _ in group.bindings)
        self._is_placed = {each: self._model.new_bool_var("") for each in self._placements()}
        self._is_on: dict[tuple[int, int], Any] = {}  # by member and unit
        self._is_paid: dict[Hashable, Any] = {}
        self._prices: dict[Hashable, float] = {}  # in bits of a multiplexer's input

    def solve(self) -> list[_Placement]:
        """Return a placement for each member. The present groups are the solver's hint."""
        self._place_each_member_once()
        self._keep_conflicts_apart()
        self._pay_for_adapters_and_sources()
        self._pay_for_consumers()
        prices = [round(_STEPS_PER_ARM * self._prices[key]) for key in self._is_paid]
        paid = zip(prices, self._is_paid.values(), strict=True)
        self._model.minimize(sum(price * is_paid for price, is_paid in paid))
        now = [
            _Placement(unit, binding)
            for unit, group in enumerate(self._groups)
            for binding in group.bindings
        ]
        for placement, variable in self._is_placed.items():
            self._model.add_hint(variable, placement in now)
        solved = cp_sat.solve(self._model, _BUDGET, cp_model_presolve=False, linearization_level=0)
        if solved is None:
            return now
        return [each for each, variable in self._is_placed.items() if solved.solver.value(variable)]

    def _placements(self) -> Iterator[_Placement]:
        """List each mapping option of each member, on each unit that is large enough for it."""
        for member, (unit, group) in product(self._members, enumerate(self._groups)):
            for number, option in enumerate(self._pricer.options[member]):
                if option.fits(group.unit):
                    yield _Placement(unit, Binding(member, number))

    def _place_each_member_once(self) -> None:
        """Require that each member is on exactly one unit, by one mapping option."""
        variables: Mapping[tuple[int, int], list[Any]] = {
            key: [] for key in product(self._members, range(len(self._groups)))
        }
        for (unit, (member, _)), variable in self._is_placed.items():
            variables[member, unit].append(variable)
        for key, options in variables.items():
            self._is_on[key] = self._model.new_bool_var("")
            self._model.add(sum(options) == self._is_on[key])
        for member in self._members:
            self._model.add_exactly_one(self._is_on[member, k] for k in range(len(self._groups)))

    def _keep_conflicts_apart(self) -> None:
        """Forbid one unit for members that may be visible together, unless they share it now."""
        members = self._pricer.problem.members
        for i, j in combinations(self._members, 2):
            both = 1 << i | 1 << j
            share_now = any(group.members & both == both for group in self._groups)
            if not members[i].excludes >> j & 1 and not share_now:
                for unit in range(len(self._groups)):
                    self._model.add_at_most_one(self._is_on[i, unit], self._is_on[j, unit])

    def _pay_for_adapters_and_sources(self) -> None:
        """Charge each placement for its adapter, its operands and its arms in selects."""
        pricer, arm = self._pricer, self._pricer.model.area["arm"] or 1
        for (unit, binding), is_placed in self._is_placed.items():
            adapter = pricer.adapter(binding, self._groups[unit].unit)
            for node, area in adapter.areas.items():
                self._pay(("adapter", unit, node), area / arm, is_placed)
            for port, value in enumerate(adapter.operands):
                self._pay(("source", unit, port, value), pricer.b.significant(value), is_placed)
            for position, bits in adapter.arms:
                self._pay(("arm", unit, position), bits.bit_count(), is_placed)

    def _pay_for_consumers(self) -> None:
        """Charge a multiplexer input for each distinct set of units that like consumers read."""
        for kind, members, bits in self._pricer.problem.consumers:
            if all(member in self._members for member in members):
                for units in product(range(len(self._groups)), repeat=len(members)):
                    conditions = (self._is_on[pair] for pair in zip(members, units, strict=True))
                    self._pay(("consumer", kind, frozenset(units)), bits, *conditions)

    def _pay(self, what: Hashable, price: float, *conditions: Any) -> None:
        """Pay for something if all conditions hold, but only once however often it is needed."""
        if what not in self._is_paid:
            self._is_paid[what] = self._model.new_bool_var("")
        self._prices[what] = max(price, self._prices.get(what, 0))
        self._model.add_bool_or([self._is_paid[what], *(~each for each in conditions)])
