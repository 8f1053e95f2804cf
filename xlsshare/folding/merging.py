"""Builds the chosen units, and admits those that close no loop."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from xlsshare.analysis.bdd import TRUE
from xlsshare.analysis.conditions import node_of
from xlsshare.folding.choice import Choice, Plan
from xlsshare.folding.problem import Cluster
from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Origin, fan_in
from xlsshare.ir.ops import SHIFTS, Shape
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.rewrite import Merge, Replacement, substitute
from xlsshare.ir.wiring import CONSTANT, Run, columns
from xlsshare.normalize.multiplexers import columns_of, multiplex

CONE = "cone"  # the mapping of a node onto its twin


class Proposal(NamedTuple):
    """Replacements that stand or fall together: one unit, or all the units of a cone."""

    origin: Origin
    replacements: tuple[Replacement, ...]
    mappings: tuple[str, ...]
    saving: float


class Merger:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.b = scene, Builder(scene.graph)
        self._hints: dict[int, int] = {}

    def unit(
        self,
        origin: Origin,
        variant: Shape,
        seats: Mapping[int, tuple[int, Sequence[int]]],
    ) -> int:
        """`seats` gives, for each member, when it has the unit and what the unit then reads."""
        scene, b, ports = self.scene, self.b, []
        atoms = {atom for when, _ in seats.values() for atom in scene.bdd.support(when)}
        # While the steering is x, the unit works for the member that the outputs show then.
        ordered = any(scene.unsettled[node_of(atom)] for atom in atoms)
        ordered = ordered and not scene.fallbacks.isdisjoint(seats)
        members = sorted(seats, key=lambda at: at not in scene.fallbacks) if ordered else seats
        for port, width in enumerate(variant.operands):
            b.origin = origin._replace(name=f"{origin.name}_in{port}")
            arms = [(seats[at][0], b.runs(seats[at][1][port])) for at in members]
            chosen = multiplex(b, scene.conditions, columns_of(scene.bdd, arms), ordered=ordered)
            if port > 0 or variant.op not in SHIFTS:  # a shifter keeps its data bits apart
                chosen = self._without_foreign_x(chosen, {at: seats[at][1][port] for at in members})
            ports.append(b.resize(chosen, width))
        b.origin = origin
        return b.verbatim(Node(variant.op, variant.width, tuple(ports)))

    def _without_foreign_x(self, port: int, operands: Mapping[int, int]) -> int:
        """Make two-state the bits of a port that, for some member, carry no operand of its own.

        Those bits do not change the member's result in hardware. But in a simulator one x bit
        makes a whole sum or product x, and the other members' operands may well be x.
        """
        b, graph = self.b, self.scene.graph
        own: dict[int, Counter[int]] = {member: Counter() for member in operands}
        for member, bits in own.items():
            for run in (run for arg in graph.nodes[member].args for run in b.runs(arg)):
                bits[run.base] |= 0 if run.base == CONSTANT else run.bits

        def is_own(member: int, run: Run) -> bool:
            return run.base == CONSTANT or not run.bits & ~own[member][run.base]

        def is_foreign(member: int, mine: Run | None, column: list[Run | None]) -> bool:
            if mine is None:
                return not all(is_own(member, run) for run in column if run)
            is_from_adapter = mine.base >= len(graph.nodes)
            return not is_from_adapter and not is_own(member, mine)

        spans: list[tuple[bool, int]] = []
        for _, width, column in columns([b.runs(operand) for operand in operands.values()]):
            pairs = zip(operands, column, strict=True)
            spans.append((any(is_foreign(member, run, column) for member, run in pairs), width))
        parts, low = [], 0
        for is_exposed, alike in groupby(spans, key=lambda span: span[0]):
            part = b.slice(port, low, sum(width for _, width in alike))
            parts.append(b.two_state(part) if is_exposed else part)
            low += b.width(part)
        return b.concat(*parts)

    def propose(self, origin: Origin, cluster: Cluster, plan: Plan, choice: Choice) -> Proposal:
        members = [cluster.members[member] for member, _ in choice.group.seats]
        adapters, image = dict(zip(members, choice.adapters, strict=True)), dict(cluster.leaves)

        def copied(member: int, values: Sequence[int]) -> tuple[int, ...]:
            name, place = self.scene.graph.name(member), self.scene.graph.place(member)
            self.b.origin = Origin(f"{name}_adapter", place)
            for at in sorted(fan_in(plan.nodes, values) - image.keys()):
                image[at] = self.b.copy(plan.nodes[at], [image[arg] for arg in plan.nodes[at].args])
            return tuple(image[value] for value in values)

        operands = {at: copied(at, adapter.operands) for at, adapter in adapters.items()}
        steering = zip(members, self.scene.steering(members), strict=True)
        unit = self.unit(
            origin, choice.group.variant, {at: (f, operands[at]) for at, f in steering}
        )
        image[choice.adapters[0].unit] = unit
        replacements = tuple(
            Replacement(at, unit, operands[at], *copied(at, [adapter.result]))
            for at, adapter in adapters.items()
        )
        return Proposal(origin, replacements, choice.mappings, choice.group.saving)

    def without_loops(self, proposals: Sequence[Proposal]) -> list[Proposal]:
        """Clusters are solved apart, and can close a loop together. The lesser folds give way."""
        unfolded, admitted = dependencies(self.scene.entity, self.b.nodes), list(proposals)
        while admitted:
            before, owners = list(unfolded), {}
            for number, proposal in enumerate(admitted):
                for node, _, _, result in proposal.replacements:
                    before[node], owners[node] = (*before[node], result), number
            dropped = set()
            for loop in loops(before):
                inside = sorted({owners[at] for at in loop if at in owners})
                inside.sort(key=lambda number: admitted[number].saving)
                dropped.update(inside[: 1 if len(inside) < 8 else len(inside) // 2])
            if not dropped:
                break
            admitted = [proposal for k, proposal in enumerate(admitted) if k not in dropped]
        return admitted

    def merge(self, proposals: Sequence[Proposal]) -> Merge:
        scene, b = self.scene, self.b
        replacements = tuple(r for proposal in proposals for r in proposal.replacements)
        replaced = {node: result for node, _, _, result in replacements}
        visible: dict[int, int] = {}
        b.origin = None
        for at, (function, drivers) in enumerate(
            zip(scene.visibility.of, scene.graph.drivers, strict=True)
        ):
            is_changed = at in replaced or not visible.keys().isdisjoint(drivers)
            if function != TRUE and is_changed and scene.graph.nodes[at].is_operator:
                visible[at] = scene.conditions.transcribe(b, function, self._hints)
        after = substitute(b.nodes, b.origins, scene.graph.sinks, replaced)
        return Merge(
            after, tuple(b.nodes), replacements, visible, frozenset(scene.conditions.decoded)
        )
