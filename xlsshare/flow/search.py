"""Folds one entity, round after round, while new folds appear."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from xlsshare.analysis.bdd import Diagrams
from xlsshare.flow.options import Options
from xlsshare.flow.results import Fold, Operator
from xlsshare.flow.stopwatch import Stopwatch
from xlsshare.folding.choice import Plan, plan
from xlsshare.folding.clusters import clusters, families, pieces
from xlsshare.folding.cones import deep_clusters, depths, find_cones, propose_cone
from xlsshare.folding.merging import CONE, Merger, Proposal
from xlsshare.folding.pricing import paid_lateness
from xlsshare.folding.problem import Cluster, Problem, Times, pose
from xlsshare.folding.repair import untie
from xlsshare.folding.scene import Scene
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.ops import Op
from xlsshare.ir.rewrite import Step
from xlsshare.normalize import Level, Normalizer
from xlsshare.normalize.lanes import split_sums
from xlsshare.verification.checker import Checker
from xlsshare.workers import Workers

_ROUNDS = 12
_WORTH_A_ROUND = 0.005  # of the area: after cones that save less, no more are sought
_WORTH_REWRITING = 0.02  # of the area, where nothing folds: less is within synthesis's noise

Question = tuple[Problem, Times | None, int]


@dataclass(frozen=True)
class Trail:
    """Where a search stands, and the steps that led there."""

    entity: Entity
    steps: tuple[Step, ...] = ()
    proposals: tuple[tuple[Proposal, ...], ...] = ()  # for each step
    folds: dict[Origin, Fold] = field(default_factory=dict)
    greedy: frozenset[Origin | None] = frozenset()  # operators that no exact solve covered

    def then(self, step: Step, proposals: Sequence[Proposal] = ()) -> "Trail":
        folds = dict(self.folds) if proposals else self.folds
        for proposal in proposals:
            folds[proposal.origin] = _describe(self.entity, step, proposal, folds)
        entity = self.entity.with_graph(step.after)
        return Trail(
            entity, (*self.steps, step), (*self.proposals, tuple(proposals)), folds, self.greedy
        )


@dataclass
class Bars:
    """What failed to prove, and must not be tried again."""

    rewrites: set[Origin | None] = field(default_factory=set)
    mappings: dict[Origin | None, set[str]] = field(default_factory=dict)


class Search:
    def __init__(
        self, entity: Entity, options: Options, clock: Stopwatch, checker: Checker
    ) -> None:
        self._checker = checker
        self.original, self.options, self.clock = entity, options, clock
        self.bars = Bars()
        self.limit: float | None = None
        self._plans: dict[Question, Plan] = {}
        self._names = {origin.name for origin in entity.graph.origins if origin}
        self._bdd = Diagrams()
        self._scenes: list[Scene] = []

    def scene(self, trail: Trail) -> Scene:
        """The last few are kept: a round that is turned down goes back to the one before."""
        scene = next((s for s in self._scenes if s.graph is trail.entity.graph), None)
        with self.clock("analyze"):
            scene = scene or Scene(trail.entity, self.options.model, self.options.kept, self._bdd)
        self._scenes = [scene, *(other for other in self._scenes if other is not scene)][:2]
        return scene

    def start(self) -> Trail:
        """The entity at its true widths, which is what estimates of the original describe."""
        return self._normalized(Trail(self.original), Level.WIDTHS)

    def run(self, start: Trail, bound: float | None) -> Trail:
        """The smallest of a few ways to go about it. Where nothing pays, the original."""
        area, delay = self.scene(start).estimate.area, self.scene(start).estimate.delay
        self.limit = None if bound is None else max(bound, delay)
        plain = self._settled(start, Level.IDIOMS) or start
        openings = [plain]
        if (cones := self._fold_cones(plain)) is not plain:
            openings.append(cones)
        with self.clock("normalize"):
            split = split_sums(plain.entity, self.bars.rewrites | self.options.kept)
        if split and (pieces_ := self._settled(plain.then(split), Level.IDIOMS)):
            openings.append(pieces_)
        ends = ((self.scene(end).estimate.area, end) for end in map(self._fold_operators, openings))
        least, best = min(ends, key=lambda end: end[0])
        pays = least < area * (1 if best.folds else 1 - _WORTH_REWRITING)
        return best if pays else Trail(self.original, greedy=best.greedy)

    def _normalized(self, trail: Trail, level: Level) -> Trail:
        normalizer = Normalizer(
            self.options.model, self.bars.rewrites | self.options.kept, self._bdd
        )
        is_folded = bool(trail.proposals and trail.proposals[-1])
        with self.clock("normalize"):
            for step in normalizer.steps(trail.entity, level, thorough=not is_folded):
                trail = trail.then(step)
        return trail

    def _settled(self, trail: Trail, highest: Level) -> Trail | None:
        """Normalized as far as the delay bound allows. None if that is not at all."""
        for level in (level for level in reversed(Level) if level <= highest):
            tidy = self._normalized(trail, level)
            if self.limit is None or self.scene(tidy).estimate.delay <= self.limit + 1e-6:
                return tidy
        return None

    def _fold_cones(self, trail: Trail) -> Trail:
        barred = {origin for origin, names in self.bars.mappings.items() if CONE in names}
        scene = self.scene(trail)
        with self.clock("cones"):
            untied = untie(scene, deep_clusters(scene, depths(scene, barred)), self.bars.rewrites)
        trail = (untied and self._settled(trail.then(untied), Level.IDIOMS)) or trail
        for _ in range(_ROUNDS):
            scene = self.scene(trail)
            with self.clock("cones"):
                cones = list(
                    find_cones(scene, self.options.effort.separators, depths(scene, barred))
                )
                merger, names = Merger(scene), self._fresh(trail, CONE)
                proposals = [propose_cone(merger, next(names), cone) for cone in cones]
            if not (folded := self._admitted(trail, merger, proposals, Level.SELECTS)):
                break
            trail = folded
            if self.scene(trail).estimate.gross > scene.estimate.gross * (1 - _WORTH_A_ROUND):
                break
        return trail

    def _fold_operators(self, trail: Trail) -> Trail:
        """The costliest family first: each of its units is then one source to the next."""
        trail = self._settled(trail, Level.NESTS) or trail
        for _ in range(_ROUNDS):
            before, done = trail.entity, set[Op]()
            while True:
                with self.clock("analyze"):
                    found = families(self.scene(trail), self.options.mapper)
                if not (ops := next((ops for ops in found if not ops <= done), None)):
                    break
                done |= ops
                trail = self._fold_family(trail, found[ops])
            if trail.entity is before:
                break
        return trail

    def _fold_family(self, trail: Trail, members: list[int]) -> Trail:
        scene, effort, posed = self.scene(trail), self.options.effort, []
        greedy = set(trail.greedy)
        with self.clock("analyze"):
            for cluster in clusters(scene, members):
                parts = pieces(scene, cluster, effort.cluster)
                beam = effort.beam if len(parts) <= effort.exact else 0
                posed += [
                    (pose(scene, part, self.limit, self.bars.mappings), beam) for part in parts
                ]
                greedy.update(scene.graph.origins[at] for at in cluster if len(parts) > 1)
        with self.clock("choose"):
            plans = self._solve(posed)
        with self.clock("apply"):
            merger, proposals, names = Merger(scene), [], dict[Op, Iterator[Origin]]()
            for (part, _), made in zip(posed, plans, strict=True):
                greedy.update(scene.graph.origins[at] for at in part.members if not made.is_best)
                for choice in made.choices:
                    op = choice.group.variant.op
                    origin = next(names.setdefault(op, self._fresh(trail, f"shared_{op!r}")))
                    proposals.append(merger.propose(origin, part, made, choice))
        trail = replace(trail, greedy=frozenset(greedy))
        return self._admitted(trail, merger, proposals, Level.NESTS) or trail

    def _solve(self, posed: Sequence[tuple[Cluster, int]]) -> list[Plan]:
        """Times make every cluster unlike the others, so they come in only where they bind."""
        questions: list[Question] = [(cluster.problem, None, beam) for cluster, beam in posed]
        plans = self._answers(questions)
        pairs = list(zip((cluster for cluster, _ in posed), plans, strict=True))
        paid = paid_lateness(
            [(c.group, cluster.times) for cluster, made in pairs for c in made.choices]
        )
        for k, (cluster, made) in enumerate(pairs):
            times = cluster.times._replace(grace=max(cluster.times.grace, paid))
            is_late = not all(choice.group.is_timely(times) for choice in made.choices)
            if is_late or (self.limit is not None and len(made.choices) > 1):
                questions[k] = cluster.problem, times, posed[k][1]
        return self._answers(questions)

    def _answers(self, questions: Sequence[Question]) -> list[Plan]:
        options = self.options
        fresh = [question for question in dict.fromkeys(questions) if question not in self._plans]
        answers = Workers(options.jobs).map(partial(_answer, options), fresh, "choosing")
        self._plans.update(zip(fresh, answers, strict=True))
        return [self._plans[question] for question in questions]

    def _admitted(
        self, trail: Trail, merger: Merger, proposals: list[Proposal], level: Level
    ) -> Trail | None:
        """Loops, delay and area are checked again on the whole result."""
        with self.clock("apply"):
            proposals = merger.without_loops(proposals) if proposals else []
        while proposals:
            with self.clock("apply"):
                merged = trail.then(merger.merge(proposals), proposals)
            if self.options.check == "prove":
                self._checker.begin(trail.entity, merged.steps[-1])
            if tidy := self._settled(merged, level):
                return (
                    tidy if self.scene(tidy).estimate.gross < merger.scene.estimate.gross else None
                )
            proposals = self._sooner(self.scene(self._normalized(merged, Level.SELECTS)), proposals)
        return None

    def _sooner(self, scene: Scene, proposals: list[Proposal]) -> list[Proposal]:
        """Without the lesser half of the folds that lie on a path that is too long."""
        estimate, limit = scene.estimate, self.limit or 0
        late = {
            origin
            for at, origin in enumerate(scene.graph.origins)
            if estimate.arrival[at] + estimate.remaining[at] > limit
        }
        suspects = [proposal for proposal in proposals if proposal.origin in late] or proposals
        suspects = sorted(suspects, key=lambda proposal: proposal.saving)
        dropped = {proposal.origin for proposal in suspects[: max(1, len(suspects) // 2)]}
        return [proposal for proposal in proposals if proposal.origin not in dropped]

    def _fresh(self, trail: Trail, stem: str) -> Iterator[Origin]:
        origins = (Origin(f"{stem}{number}") for number in count())
        return (o for o in origins if o not in trail.folds and o.name not in self._names)


def _answer(options: Options, question: Question) -> Plan:
    return plan(*question, options.mapper, options.model)


def operator_at(graph: Graph, at: int, mapping: str = "") -> Operator:
    node = graph.nodes[at]
    width = max(graph.nodes[arg].width for arg in node.args) if node.width == 1 else node.width
    width //= 2 if node.op in (Op.UDIVMOD, Op.SDIVMOD) else 1
    return Operator(graph.name(at), repr(node.op), width, graph.place(at), mapping)


def _describe(entity: Entity, step: Step, proposal: Proposal, folds: dict[Origin, Fold]) -> Fold:
    """A unit that folds again hands its members on, and leaves `folds`."""
    graph, members, saving = entity.graph, list[Operator](), proposal.saving
    for (at, *_), mapping in zip(proposal.replacements, proposal.mappings, strict=True):
        origin = graph.origins[at]
        if origin in folds and origin and mapping != CONE:
            earlier = folds.pop(origin)
            members, saving = [*members, *earlier.members], saving + earlier.saving
        else:
            members.append(operator_at(graph, at, mapping))
    unit = step.workspace[proposal.replacements[0].unit]
    kind, width = repr(unit.op), max(member.width for member in members)
    is_cone = CONE in proposal.mappings
    return Fold(
        proposal.origin.name, CONE if is_cone else kind, width, tuple(members), saving, entity.name
    )
