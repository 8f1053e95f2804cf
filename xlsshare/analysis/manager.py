"""Runs each analysis of a graph when a pass first asks for it, and keeps the answer."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import combinations

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.domains import Domain, domains, frozen_nodes
from xlsshare.analysis.may_be_x import fallback_nodes, may_be_x_nodes
from xlsshare.analysis.mux_uses import MuxUse, find_mux_uses
from xlsshare.analysis.synthesis_sharing import Shared, shareable, shared_by_synthesis
from xlsshare.analysis.visibility import Visibility
from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import Origin
from xlsshare.solvers.bdd import Bdd, Diagrams, Variable

# A pass that rejects a change goes back to the graph before it, so two graphs are in use at once.
_GRAPHS_KEPT = 2


class Analyses:
    """All that is known about the graph of one entity. Lists are indexed by node."""

    def __init__(self, entity: Entity, manager: "AnalysisManager") -> None:
        self.entity, self.graph = entity, entity.graph
        self.model, self.bdd, self._kept = manager.model, manager.bdd, manager.kept
        self.estimate = Estimate(entity, self.model)
        self.conditions = Conditions(self.graph.nodes, self.bdd, manager.facts)

    @cached_property
    def visibility(self) -> Visibility:
        return Visibility(self.entity, self.conditions)

    @cached_property
    def shared_by_synthesis(self) -> list[Shared]:
        sums = self.estimate.saved_by_merging
        found = [Shared(at, saving, dsps=0) for at, saving in sums.items()]
        if groups := shareable(self.graph, self.model):
            known = self.visibility, self.bdd, self.estimate, self.model
            found += shared_by_synthesis(self.graph, groups, *known)
        return found

    @property
    def synthesized_area(self) -> float:
        """The estimated area of the whole entity, less what plain synthesis shares in it."""
        return self.estimate.total_area - sum(each.saving for each in self.shared_by_synthesis)

    @cached_property
    def domains(self) -> list[Domain]:
        return domains(self.entity)

    @cached_property
    def may_be_x(self) -> list[bool]:
        return may_be_x_nodes(self.entity)

    @cached_property
    def fallbacks(self) -> set[int]:
        return fallback_nodes(self.entity, self.may_be_x)

    @cached_property
    def mux_uses(self) -> dict[int, list[MuxUse]]:
        return find_mux_uses(self.graph)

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
        """The operators that are not pinned."""
        nodes = self.graph.nodes
        return [at for at, node in enumerate(nodes) if node.is_operator and at not in self.pinned]

    def late_atoms(self, function: Bdd) -> list[Variable]:
        """List the atoms of a condition that come out of logic, the latest to arrive first."""
        estimate = self.estimate
        late = [atom for atom in self.bdd.support(function) if estimate.before[node_of(atom)]]
        return sorted(late, key=lambda atom: (-estimate.arrival[node_of(atom)], atom))

    def steering(self, members: Sequence[int]) -> list[Bdd]:
        """Give, for each member of a unit, the condition under which the unit works for it.

        It starts as the member's visibility. Late atoms are then dropped, the latest first, as
        long as the members that excluded each other still do.
        """
        bdd, arrival = self.bdd, self.estimate.arrival
        functions = [self.visibility.steerable(at) for at in members]
        late = dict.fromkeys(atom for function in functions for atom in self.late_atoms(function))
        if not late:
            return functions
        pairs = combinations(range(len(members)), 2)
        exclusive = [(i, j) for i, j in pairs if bdd.disjoint(functions[i], functions[j])]
        for atom in sorted(late, key=lambda atom: -arrival[node_of(atom)]):
            without = [bdd.exists(function, (atom,)) for function in functions]
            if all(bdd.disjoint(without[i], without[j]) for i, j in exclusive):
                functions = without
        return functions


class AnalysisManager:
    """Hands out the analyses of the graphs that one optimization passes through.

    They all share one BDD package, so a condition that no pass changes is built once.
    """

    def __init__(
        self, model: CostModel, kept: Collection[Origin | None], facts: Facts = NO_FACTS
    ) -> None:
        self.facts = facts
        self.model, self.kept, self.bdd = model, kept, Diagrams()
        self._recent: list[Analyses] = []

    def of(self, entity: Entity) -> Analyses:
        """Return the analyses of an entity's graph, reusing them if it is one of the latest."""
        known = [each for each in self._recent if each.graph is entity.graph]
        analyses = known[0] if known else Analyses(entity, self)
        others = [each for each in self._recent if each is not analyses]
        self._recent = [analyses, *others][:_GRAPHS_KEPT]
        return analyses
