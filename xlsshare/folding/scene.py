"""Everything that folding asks about one graph. Each analysis runs when it is first needed."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from xlsshare.analysis.bdd import Diagrams
from xlsshare.analysis.conditions import Conditions, node_of
from xlsshare.analysis.domains import Domain, domains, frozen_nodes
from xlsshare.analysis.unsettled import fallback_nodes, unsettled_nodes
from xlsshare.analysis.visibility import Visibility
from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.ir.wiring import Run, runs_of


class Outlet(NamedTuple):
    """Some bits of an operator that are an arm of a select, or of a nest of selects."""

    root: int
    arms: int
    low: int  # the select's bit that the run starts at
    run: Run


class Scene:
    def __init__(
        self, entity: Entity, model: CostModel, kept: Collection[Origin | None], bdd: Diagrams
    ) -> None:
        self.entity, self.graph, self.model, self._kept = entity, entity.graph, model, kept
        self.estimate = Estimate(entity, model)
        self.conditions = Conditions(self.graph.nodes, bdd)
        self.bdd = bdd

    @cached_property
    def visibility(self) -> Visibility:
        return Visibility(self.entity, self.conditions)

    @cached_property
    def domains(self) -> list[Domain]:
        return domains(self.entity)

    @cached_property
    def unsettled(self) -> list[bool]:
        return unsettled_nodes(self.entity)

    @cached_property
    def fallbacks(self) -> set[int]:
        return fallback_nodes(self.entity, self.unsettled)

    @cached_property
    def pinned(self) -> dict[int, str]:
        """The nodes that must not move, and why."""
        kept = (at for at, origin in enumerate(self.graph.origins) if origin in self._kept)
        return {
            **dict.fromkeys(self.estimate.looped, "it may lie on a loop through a black box"),
            **dict.fromkeys(frozen_nodes(self.entity), "it drives a clock, a reset or a latch"),
            **dict.fromkeys(kept, "it is to be kept"),
        }

    @cached_property
    def movable(self) -> list[int]:
        nodes = self.graph.nodes
        return [at for at, node in enumerate(nodes) if node.is_operator and at not in self.pinned]

    @cached_property
    def outlets(self) -> dict[int, list[Outlet]]:
        nodes, readers = self.graph.nodes, self.graph.readers
        roots: dict[int, tuple[int, int]] = {}  # a nested select's root, and its place there
        arms: dict[int, int] = {}
        found = []
        for at in (at for at in reversed(range(len(nodes))) if nodes[at].op in CHOICES):
            op, _, args, _, _ = nodes[at]
            root, offset = roots.get(at, (at, 0))
            values = dict.fromkeys((*args[1::2], args[-1]) if op is Op.SELECT else args[1:])
            arms[root] = arms.get(root, 1) + len(values) - 1
            for value in values:
                low = offset
                for run in runs_of(nodes, value):
                    if run.base >= 0 and nodes[run.base].is_operator:
                        found.append((root, low, run))
                        if run.step == 1 and not run.inverted and len(readers[run.base]) == 1:
                            roots[run.base] = root, low - run.start
                    low += run.width
        outlets: dict[int, list[Outlet]] = {}
        for root, low, run in found:
            outlets.setdefault(run.base, []).append(Outlet(root, arms[root], low, run))
        return outlets

    def late_atoms(self, function: int) -> list[int]:
        """The atoms that wait for something, the latest first."""
        late = [atom for atom in self.bdd.support(function) if self.estimate.before[node_of(atom)]]
        return sorted(late, key=lambda atom: (-self.estimate.arrival[node_of(atom)], atom))

    def steering(self, members: Sequence[int]) -> list[int]:
        """When each member has the unit, from the earliest signals that tell them apart."""
        bdd, functions = self.bdd, [self.visibility.steerable(at) for at in members]
        late = {atom: None for function in functions for atom in self.late_atoms(function)}
        pairs = combinations(range(len(members)), 2) if late else ()
        apart = [(i, j) for i, j in pairs if bdd.disjoint(functions[i], functions[j])]
        for atom in sorted(late, key=lambda atom: -self.estimate.arrival[node_of(atom)]):
            without = [bdd.exists(function, (atom,)) for function in functions]
            if all(bdd.disjoint(without[i], without[j]) for i, j in apart):
                functions = without
        return functions
