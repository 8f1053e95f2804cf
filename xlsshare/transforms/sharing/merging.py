"""Builds shared units with their multiplexers, and the transformation that puts them in place."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Node, Origin, fan_in
from xlsshare.ir.ops import SHIFTS, Shape
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.ir.wiring import columns
from xlsshare.proof.transformations import Merge, Replacement
from xlsshare.solvers.bdd import Bdd
from xlsshare.transforms.canonicalize.multiplexers import columns_of, multiplex
from xlsshare.transforms.sharing.planning import Choice, Plan
from xlsshare.transforms.sharing.problem import Cluster

CONE = "cone"  # in place of a mapping's name, for an operator that merges with its match


class Proposal(NamedTuple):
    """Replacements that are applied together or not at all: one unit, or all units of a cone."""

    origin: Origin
    replacements: tuple[Replacement, ...]
    mappings: tuple[str, ...]  # for each replacement
    conditions: tuple[Bdd, ...]  # for each replacement, when the unit works for it
    saving: float


class Request(NamedTuple):
    """What one member asks of a unit."""

    when: Bdd  # a condition, which excludes those of the members with other operands
    operands: tuple[int, ...]


class Merger:
    """Builds proposals beside the graph, in one workspace. Any subset of them can be applied."""

    def __init__(self, analyses: Analyses) -> None:
        self.analyses, self.b = analyses, Builder(analyses.graph)
        self._visibility_bits: dict[Bdd, int] = {}

    def build_unit(self, origin: Origin, shape: Shape, members: Mapping[int, Request]) -> int:
        """Build a shared unit, with a multiplexer at each port where its members differ."""
        analyses, b = self.analyses, self.b
        atoms = {atom for member in members.values() for atom in analyses.bdd.support(member.when)}
        # While the steering is x, the unit should work for the member that the outputs then show.
        has_default = any(analyses.may_be_x[node_of(atom)] for atom in atoms)
        has_default = has_default and not analyses.fallbacks.isdisjoint(members)
        order = list(members)
        if has_default:
            order.sort(key=lambda at: at not in analyses.fallbacks)
        ports = []
        for port, width in enumerate(shape.operands):
            b.origin = origin._replace(name=f"{origin.name}_in{port}")
            operands = {at: members[at].operands[port] for at in order}
            arms = [(members[at].when, b.runs(operand)) for at, operand in operands.items()]
            sources = columns_of(analyses.bdd, arms)
            chosen = multiplex(b, analyses.conditions, sources, first_is_default=has_default)
            if port > 0 or shape.op not in SHIFTS:  # a shifter keeps its data bits apart
                chosen = self._without_foreign_x(chosen, operands)
            ports.append(b.resize(chosen, width))
        b.origin = origin
        return b.verbatim(Node(shape.op, shape.width, tuple(ports)))

    def _without_foreign_x(self, port: int, operands: Mapping[int, int]) -> int:
        """Make two-state the bits of a port that, for some member, carry no operand of its own.

        Those bits do not change the member's result in hardware. But in a simulator one x bit
        makes a whole sum or product x, and the other members' operands may well be x.
        """
        b, graph = self.b, self.analyses.graph
        own = {member: defaultdict[int, int](int) for member in operands}
        for member, bits in own.items():
            for run in (run for arg in graph.nodes[member].args for run in b.runs(arg)):
                bits[run.base] |= 0 if run.base == CONSTANT else run.bits

        def is_own(member: int, run: Run) -> bool:
            return run.base == CONSTANT or not run.bits & ~own[member][run.base]

        def is_foreign(member: int, mine: Run | None, column: list[Run | None]) -> bool:
            """Say whether these bits of the port may carry a value that the member never read."""
            if mine is None:  # above its operand, the port carries whatever the others have there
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
        """Build the unit and the adapters of one chosen group, and return them as a proposal.

        The plan has its own numbering of nodes, so its adapters are copied into the workspace.
        """
        b, graph = self.b, self.analyses.graph
        nodes = [cluster.members[member] for member, _ in choice.group.bindings]
        adapters = dict(zip(nodes, choice.adapters, strict=True))
        image = dict(cluster.leaves)

        def copy_adapter(member: int, values: Sequence[int]) -> tuple[int, ...]:
            b.origin = Origin(f"{graph.name(member)}_adapter", graph.place(member))
            for at in sorted(fan_in(plan.nodes, values) - image.keys()):
                image[at] = b.copy(plan.nodes[at], [image[arg] for arg in plan.nodes[at].args])
            return tuple(image[value] for value in values)

        operands = {at: copy_adapter(at, adapter.operands) for at, adapter in adapters.items()}
        steering = zip(nodes, self.analyses.steering(nodes), strict=True)
        members = {at: Request(when, operands[at]) for at, when in steering}
        unit = image[choice.adapters[0].unit] = self.build_unit(origin, choice.group.unit, members)
        replacements = tuple(
            Replacement(at, unit, operands[at], *copy_adapter(at, [adapter.result]))
            for at, adapter in adapters.items()
        )
        conditions = tuple(request.when for request in members.values())
        return Proposal(origin, replacements, choice.mappings, conditions, choice.group.saving)

    def propose_cone(
        self,
        origin: Origin,
        matches: Sequence[Mapping[int, Request]],
        conditions: Sequence[Bdd],
        saving: float,
    ) -> Proposal:
        """Build a unit for each set of matching operators, which all have one shape.

        Each set has an operator of every copy of the cone. `conditions` say when each is needed.
        """
        origins, replacements = self.analyses.graph.origins, []
        for members in matches:
            first = next(iter(members))
            unit = self.build_unit(origins[first] or origin, self.b.shape(first), members)
            replacements += [Replacement(at, unit, members[at].operands, unit) for at in members]
        mappings, conditions = (CONE,) * len(replacements), tuple(conditions) * len(matches)
        return Proposal(origin, tuple(replacements), mappings, conditions, saving)

    def transformation_for(self, proposals: Sequence[Proposal]) -> Merge:
        """Make the merge that applies these proposals, with the visibility that its proof needs."""
        analyses, b, graph = self.analyses, self.b, self.analyses.graph
        replacements = tuple(each for proposal in proposals for each in proposal.replacements)
        replaced = {each.node: each.result for each in replacements}
        b.origin = None
        visible = analyses.visibility.hints(b, replaced, self._visibility_bits)
        kept = [at for at in analyses.pinned if at < len(graph.nodes)]
        after, rebuilt = substitute_checkably(b.nodes, b.origins, graph.sinks, replaced, kept)
        control = frozenset(analyses.conditions.decoded)
        return Merge(after, tuple(b.nodes), replacements, visible, control, rebuilt)
