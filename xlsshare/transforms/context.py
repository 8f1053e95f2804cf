"""What a pass is given besides the entity: the user's settings, analyses, and what is blocked."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from xlsshare.analysis.domains import frozen_nodes
from xlsshare.analysis.manager import Analyses, AnalysisManager
from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.cost.model import CostModel
from xlsshare.cost.timing import Estimate
from xlsshare.ir.boundary import Effect
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import Origin
from xlsshare.ir.state import state_variables
from xlsshare.proof.controller import control_logic
from xlsshare.proof.transformations import Transformation
from xlsshare.support.timer import Timer
from xlsshare.transforms.log import TransformLog

DELAY_TOLERANCE = 1e-6  # picoseconds; sums of floats differ in their last digits
# With no bound, a change may add this share to the longest path freely.
FREE_DELAY = 0.1
# Beyond that, each 10% of the path must save 1% of the area.
AREA_PER_DELAY = 0.1

# How far the passes go. A schedule needs like operators, and each further step makes them less so.
# A regular entity has no common terms shared, and no sum cut at its low zeros.
Style = Literal["as written", "regular", "smallest"]


class Effort(NamedTuple):
    """The numbers that steer the search. None of them bears on whether a result is right."""

    beam: int  # groups of each size that are grown further; with 0, the choice is greedy
    cluster: int  # operators in one binding problem
    exact: int  # pieces that a larger cluster may have, and still go to the solver
    separators: int  # ways that are tried to part a cluster into two cones
    windows: int  # parts of a schedule that go to the solver
    adder_tries: int  # at a smaller graph of adders or XOR gates, for each one that it has
    # Each candidate takes as long as the first. So in a graph of more nodes, a variant that at once
    # brings the area below `clear_win` is part of every candidate, and some others are tried last.
    nodes_for_every_variant: int = 400
    clear_win: float = 0.8
    nodes_for_a_second_run: int = 200  # that looks for a faster result of the same area
    phases_always_tried: int = 8  # above it, and in a large problem, only likely numbers are
    guesses: int = 5  # at the phases of the tasks, that are bound for each number of phases
    tasks_bound: int = 600  # over all those guesses, so a large problem gets a single one
    # A guess or a first binding is dropped if it is this much larger than the best so far, and a
    # number of phases if it promises this much more area than a smaller one.
    guess_margin: float = 1.3
    binding_margin: float = 1.4
    phase_margin: float = 1.05
    rival_margin: float = 1.1  # likewise for a start, against the best schedule of another


@dataclass
class Blocklist:
    """What failed to prove, and must not be tried again."""

    rewrites: set[Origin | None] = field(default_factory=set)
    mappings: dict[Origin | None, set[str]] = field(default_factory=dict)

    ports: bool = False  # no read port may fold
    registers: bool = False  # no register may change
    forms: bool = False  # no sum, product or division may be cut up for a schedule

    def blocked_from(self, mapping: str) -> set[Origin | None]:
        """Give the operators for which a mapping is blocked."""
        return {origin for origin, names in self.mappings.items() if mapping in names}


@dataclass
class PassContext:
    """Lives as long as the optimization of one entity."""

    original: Entity
    model: CostModel
    mapper: NodeEquivalenceMapper
    effort: Effort
    kept: frozenset[Origin]
    jobs: int
    timer: Timer = field(default_factory=Timer)
    on_merge: Callable[[Entity, Transformation, Facts], None] = lambda *_: None  # starts its proof
    delay_limit: float | None = None  # picoseconds
    blocklist: Blocklist = field(default_factory=Blocklist)
    memo: dict[Any, Any] = field(default_factory=dict)  # for a pass's answers, by its questions
    facts: Facts = NO_FACTS
    unit_numbers: tuple[int, int] = (0, 1)  # in the names of shared units: the first, and the step
    style: Style = "smallest"
    manager: AnalysisManager = field(init=False)

    def __post_init__(self) -> None:
        self.manager = AnalysisManager(self.model, self.kept, self.facts)

    def rely_on(self, facts: Facts) -> None:
        """Use other facts from now on."""
        self.facts = facts
        self.manager = AnalysisManager(self.model, self.kept, facts)

    def analyses(self, log: TransformLog) -> Analyses:
        with self.timer("analyze"):
            return self.manager.of(log.entity)

    def meets_delay_limit(self, log: TransformLog) -> bool:
        if self.delay_limit is None:
            return True
        return self.analyses(log).estimate.delay <= self.delay_limit + DELAY_TOLERANCE

    def is_worth_its_delay(self, before: Estimate, log: TransformLog) -> bool:
        """Say whether a changed design meets the limit, or with none saves enough for its delay."""
        if self.delay_limit is not None:
            return self.meets_delay_limit(log)
        after = self.analyses(log).estimate
        saved = before.area - after.area
        added = after.delay - (1 + FREE_DELAY) * before.delay
        return AREA_PER_DELAY * added * before.total_area <= saved * before.delay

    def protected_nodes(self, entity: Entity) -> set[int]:
        """Collect the nodes that no rewrite may touch: clock logic, `--keep`, failed proofs."""
        protected, blocked = frozen_nodes(entity), self.blocklist.rewrites | self.kept
        if blocked:
            origins = enumerate(entity.graph.origins)
            protected.update(at for at, origin in origins if origin in blocked)
        return protected

    def logic_behind_facts(self, entity: Entity) -> set[int]:
        """Collect the logic that makes the facts true or checks them. It must not use them."""
        if not self.facts:
            return set()
        pins = {test.pin for invariant in self.facts.invariants for test in invariant}
        variables = (each for pin, each in state_variables(entity).items() if pin in pins)
        sinks = [sink for each in variables for write in each.writes for sink in write if sink]
        sinks += [each.pin("condition") for each in entity.each(Effect) if each.op == "assert"]
        return control_logic(entity.graph.nodes, map(entity.graph.sinks.__getitem__, sinks))
