"""Proves a chain of transformations, from an entity as read to the entity as optimized."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import InitVar, dataclass, field, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from xlsshare.errors import InternalError
from xlsshare.ir.clocks import with_synchronous_resets
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import NO_FACTS, Facts, ResetSignal
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.state import state_variables
from xlsshare.proof.kernel import obligations_of
from xlsshare.proof.kernel.clockings import check_clocking
from xlsshare.proof.kernel.facts import invariant_obligations
from xlsshare.proof.kernel.joins import assembly_obligations
from xlsshare.proof.kernel.obligations import WHOLE, Kind, Obligation
from xlsshare.proof.kernel.pacings import pacing_obligations
from xlsshare.proof.kernel.premises import under_premise
from xlsshare.proof.kernel.resets import reset_obligations
from xlsshare.proof.kernel.retimings import check_retiming
from xlsshare.proof.kernel.steppings import stepping_obligations
from xlsshare.proof.kernel.stream_controllers import check_stream_controller
from xlsshare.proof.kernel.structure import structural_fault
from xlsshare.proof.kernel.transactions import check_core
from xlsshare.proof.pacing import IdleLogic
from xlsshare.proof.retiming import Retiming
from xlsshare.proof.stepping import Stepping, while_running
from xlsshare.proof.streams import Core
from xlsshare.proof.transformations import (
    Assembly,
    Merge,
    Rewrite,
    StateChange,
    Substitution,
    Transformation,
    entity_after,
)
from xlsshare.solvers import decide_all
from xlsshare.solvers.smt import LEMMAS
from xlsshare.support.deadline import OutOfTimeError, check_time
from xlsshare.support.progress import tracked
from xlsshare.support.workers import Background, Workers, can_fork

BUDGET = 200_000  # the solver's steps, for each obligation that the kernel leaves open
_MIN_REPLACEMENTS_FOR_A_CORE = 100  # fewer are proved in less time than a fork takes
_ISSUER = object()

Circuit = tuple[Node, ...]


@dataclass(frozen=True)
class Certificate:
    """The proof that `result` behaves like `original`. Only a `Checker` can make one.

    It holds for values of 0 and 1, and assumes nothing else but its lemmas and the assumptions in
    `facts`. With invariants, it holds from the start that `facts` describes; with none, for every
    state.
    """

    issuer: InitVar[object]
    original: Entity = field(repr=False)
    result: Entity = field(repr=False)
    obligations: Mapping[Kind, int]  # how many of each kind were proved
    lemmas: tuple[str, ...]
    facts: Facts
    added_reset: ResetSignal | None = None  # an input of the result only, which must be off
    stepping: Stepping | None = field(default=None, repr=False)  # if a step stands for a cycle
    keeps_state: bool = False  # it is known that every register has its old value in every cycle
    scratch: frozenset[Pin] = frozenset()  # the registers that may hold anything between steps
    # Registers with no reset and no initial value moved, so it holds once they have been loaded.
    needs_filling: bool = False
    restarts_on: ResetSignal | None = None  # the reset of a controller of streams

    def __post_init__(self, issuer: object) -> None:
        if issuer is not _ISSUER:
            raise InternalError("only the checker makes certificates")


class FailedObligation(NamedTuple):
    """An obligation that did not prove, and the node to blame for it."""

    transformation: int
    node: int  # of the graph before that transformation
    kind: Kind | None  # None for a fault of structure
    cause: str


class _Work(NamedTuple):
    """One transformation to prove, with all that its proof depends on."""

    entity: Entity
    transformation: Transformation
    facts: Facts


class _Findings(NamedTuple):
    """What came of checking some transformations."""

    failures: list[FailedObligation]
    proved: Counter[Kind]
    used_lemmas: bool


class Checker:
    """Proves transformations, and certifies their result.

    Equal obligations are proved once, however many transformations or entities have them.
    """

    def __init__(self, jobs: int = 1, budget: int = BUDGET) -> None:
        self._jobs, self._budget = jobs, budget
        self._done: list[tuple[_Work, _Findings]] = []
        self._started: list[tuple[_Work, Background[_Findings]]] = []

    def begin(self, entity: Entity, transformation: Transformation, facts: Facts) -> None:
        """Start to prove a large transformation on a spare core, while the optimizer goes on."""
        is_large = (
            isinstance(transformation, Merge)
            and len(transformation.replacements) >= _MIN_REPLACEMENTS_FOR_A_CORE
        )
        busy = sum(child.is_running for _, child in self._started)
        if is_large and self._jobs > 1 and busy < self._jobs and can_fork():
            work = _Work(entity, transformation, facts)
            self._started.append((work, Background(partial(self._check, {0: work}, Workers()))))

    def close(self) -> None:
        """Stop whatever `begin` started."""
        self._done.clear()
        while self._started:
            self._started.pop()[1].close()

    def transformations_in_time(
        self, original: Entity, transformations: Sequence[Transformation], facts: Facts
    ) -> int:
        """Check transformations in order until the time is up, and return how many were checked.

        A failure counts as checked. The findings are kept, so that `certify` only has to report
        them.
        """
        chain, checked = list(accumulate(transformations, entity_after, initial=original)), 0
        with suppress(OutOfTimeError):
            for entity, transformation in zip(chain, transformations, strict=False):
                work = _Work(entity, transformation, facts)
                self._done.append((work, self._check({0: work}, Workers(self._jobs))))
                checked += 1
        return checked

    def certify(
        self,
        original: Entity,
        transformations: Sequence[Transformation],
        result: Entity,
        facts: Facts = NO_FACTS,
    ) -> Certificate | list[FailedObligation]:
        """Prove the transformations. Return a certificate, or else the obligations that failed."""
        chain = list(accumulate(transformations, entity_after, initial=original))
        if chain[-1] != result:
            raise InternalError("the optimizer's transformations do not lead to its result")
        work = {
            number: _Work(chain[number], transformation, facts)
            for number, transformation in enumerate(transformations)
        }
        findings = self._check_all(work)
        of_the_start = [
            *invariant_obligations(original, result, facts),
            *reset_obligations(original, transformations, result, facts),
        ]
        findings.append(self._prove(((WHOLE, each) for each in of_the_start), Workers()))
        failures = [failure for each in findings for failure in each.failures]
        if transformations and structural_fault(original, result):
            failures += _blame_for_structure(chain, transformations)
        if failures:
            return sorted(failures, key=lambda failure: (failure.transformation, failure.node))
        proved = sum((each.proved for each in findings), Counter[Kind]())
        lemmas = LEMMAS if any(each.used_lemmas for each in findings) else ()
        counts = {kind: proved[kind] for kind in Kind if proved[kind]}
        keeps_state = not any(isinstance(each, StateChange) for each in transformations)
        return Certificate(
            _ISSUER, original, result, counts, lemmas, facts, keeps_state=keeps_state
        )

    def certify_join(
        self,
        original: Entity,
        cut: Assembly,
        regions: Sequence[Certificate],
        join: Assembly,
        result: Entity,
    ) -> Certificate | list[FailedObligation]:
        """Prove a result that was optimized by regions, from the certificates of the regions.

        `cut` says how `original` is made of the regions, and `join` how `result` is made of their
        results. Return a certificate, or else the obligations that failed.
        """
        if any(each.facts != NO_FACTS or not each.keeps_state for each in regions):
            raise InternalError("the proof of a region does not hold for all values of its sources")
        if result != original.with_graph(result.graph):
            raise InternalError("a join changes the boundary")
        sides = (
            assembly_obligations(original, [each.original for each in regions], cut),
            assembly_obligations(result, [each.result for each in regions], join),
        )
        findings = self._prove(((WHOLE, each) for side in sides for each in side), Workers())
        if findings.failures:
            return findings.failures
        if cause := structural_fault(original, result):
            return [FailedObligation(WHOLE, WHOLE, None, cause)]
        proved = sum((Counter(each.obligations) for each in regions), findings.proved)
        lemmas = LEMMAS if findings.used_lemmas or any(each.lemmas for each in regions) else ()
        return Certificate(_ISSUER, original, result, proved, lemmas, NO_FACTS)

    def certify_clocking(
        self, original: Entity, result: Entity, clock: Pin, reset: ResetSignal
    ) -> Certificate:
        """Certify that `result` is `original` with a clock and a reset, or raise InternalError."""
        is_reset_new = check_clocking(original, result, clock, reset)  # else the original has it
        return Certificate(
            _ISSUER,
            original,
            result,
            obligations={},  # the check needs no solver
            lemmas=(),
            facts=NO_FACTS,
            added_reset=reset if is_reset_new else None,
        )

    def certify_stepping(
        self, original: Entity, transformations: Sequence[Transformation], stepping: Stepping
    ) -> Certificate | list[FailedObligation]:
        """Prove that a step of `stepping.entity` does what a cycle of `original` does.

        `transformations` lead from the original, with its reset off, to the scheduled logic. Return
        a certificate, or else the obligations that failed.
        """
        if any(isinstance(transformation, StateChange) for transformation in transformations):
            raise InternalError("a schedule changes what the registers hold")
        start = with_synchronous_resets(original)
        running = reduce(entity_after, transformations, start)
        answer = self.certify(
            start, transformations, running, while_running(original, stepping.reset)
        )
        if not isinstance(answer, Certificate):
            return answer
        obligations = stepping_obligations(original, running, stepping)
        findings = self._prove(((WHOLE, each) for each in obligations), Workers())
        if findings.failures:
            return findings.failures
        counts, facts = {**answer.obligations, **findings.proved}, Facts(original.assumptions)
        lemmas = LEMMAS if findings.used_lemmas else answer.lemmas
        added = state_variables(stepping.entity).keys() - state_variables(original).keys()
        return Certificate(
            *(_ISSUER, original, stepping.entity, counts, lemmas, facts),
            stepping=stepping,
            scratch=frozenset(added - {stepping.counter}),
        )

    def certify_retiming(self, original: Entity, retiming: Retiming) -> Certificate:
        """Certify that moving registers changes no output, or raise InternalError."""
        starts_alike = check_retiming(original, retiming)
        facts = Facts(original.assumptions)
        return Certificate(
            _ISSUER, original, retiming.result, {}, (), facts, needs_filling=not starts_alike
        )

    def certify_streams(
        self, original: Entity, core: Core, stepped: Certificate, result: Entity
    ) -> Certificate:
        """Certify that `result` has the original's beats, from the proof of its `stepped` core."""
        if stepped.original != core.entity or not stepped.stepping or stepped.facts.assumptions:
            raise InternalError("the core that was stepped is not the one between the streams")
        check_core(original, core)
        check_stream_controller(original, core, stepped.stepping, stepped.scratch, result)
        return Certificate(
            *(_ISSUER, original, result, stepped.obligations, stepped.lemmas, stepped.facts),
            needs_filling=stepped.needs_filling,
            restarts_on=core.reset,
        )

    def certify_pacing(
        self, original: Entity, idle: IdleLogic, stepped: Certificate, result: Entity
    ) -> Certificate:
        """Certify that `result` is `original` with its idle logic `stepped`, or raise."""
        if stepped.original != idle.entity or not stepped.stepping or stepped.facts:
            raise InternalError("the logic that was stepped is not the one that is idle")
        obligations = pacing_obligations(original, idle, stepped.stepping, result)
        findings = self._prove(((WHOLE, each) for each in obligations), Workers())
        if findings.failures:
            raise InternalError(f"the idle cycles are too few: {findings.failures[0].cause}")
        counts = Counter(stepped.obligations) + findings.proved
        return Certificate(_ISSUER, original, result, counts, stepped.lemmas, NO_FACTS)

    def chain(self, first: Certificate, *rest: Certificate) -> Certificate:
        """Join certificates into one. Raises InternalError unless each starts where the last ended.

        Only one may rest on invariants, and only the last may take steps for cycles.
        """
        links = first, *rest
        for earlier, later in pairwise(links):
            if earlier.result != later.original:
                raise InternalError("a proof does not start where the one before it ended")
            is_assumed = set(later.facts.assumptions) <= set(later.original.assumptions)
            if not is_assumed or earlier.stepping:
                raise InternalError("a proof rests on what the one before it does not give")
        facts, *others = [each.facts for each in links if each.facts.invariants] or [first.facts]
        if others:
            raise InternalError("a proof rests on what the one before it does not give")
        stepping = links[-1].stepping
        added = [each.added_reset for each in links if each.added_reset]
        if added and added != [stepping.reset if stepping else links[-1].restarts_on]:
            raise InternalError("the reset that was added is not the one that ends a step")
        assumptions = dict.fromkeys((*first.facts.assumptions, *first.original.assumptions))
        return Certificate(
            _ISSUER,
            first.original,
            links[-1].result,
            sum((Counter(each.obligations) for each in links), Counter[Kind]()),
            tuple(dict.fromkeys(lemma for each in links for lemma in each.lemmas)),
            replace(facts, assumptions=tuple(assumptions)),
            added_reset=added[0] if added else None,
            stepping=stepping,
            scratch=links[-1].scratch,
            needs_filling=any(each.needs_filling for each in links),
        )

    def _check_all(self, work: dict[int, _Work]) -> list[_Findings]:
        """Get the findings on all of `work`, reusing what was checked early or on a spare core."""
        done = {
            number: found
            for number, wanted in work.items()
            for checked, found in self._done
            if checked.transformation is wanted.transformation and checked == wanted
        }
        begun = {
            number: child
            for number, wanted in work.items()
            for started, child in self._started
            if started.transformation is wanted.transformation and started == wanted
        }
        workers = Workers(self._jobs)
        findings = [
            self._check({k: work[k] for k in work if k not in begun and k not in done}, workers)
        ]
        for number, child in begun.items():
            done[number] = child.result() or self._check({0: work[number]}, workers)
        for number, found in done.items():
            failures = [failure._replace(transformation=number) for failure in found.failures]
            findings.append(found._replace(failures=failures))
        self.close()
        return findings

    def _check(self, work: dict[int, _Work], workers: Workers) -> _Findings:
        """Prove the obligations of some numbered transformations."""
        numbered = ((k, each) for k in work for each in obligations_of(*work[k]))
        return self._prove(numbered, workers)

    def _prove(self, obligations: Iterable[tuple[int, Obligation]], workers: Workers) -> _Findings:
        """Decide obligations, each of which comes with the number of its transformation."""
        uses: dict[Circuit, list[tuple[int, int, Kind]]] = {}
        for number, (kind, circuit, node) in tracked(obligations, "listing what to prove"):
            check_time()
            uses.setdefault(circuit, []).append((number, node, kind))
        simplified = workers.map(under_premise, list(uses), "simplifying")
        answers = decide_all(simplified, self._budget, workers)

        failures, proved = list[FailedObligation](), Counter[Kind]()
        for places, (holds, _, _) in zip(uses.values(), answers, strict=True):
            if holds:
                proved.update(kind for _, _, kind in places)
                continue
            cause = "its proof ran out of budget" if holds is None else "the solver found it wrong"
            failures += [FailedObligation(*place, cause) for place in places]
        return _Findings(failures, proved, any(answer.used_lemmas for answer in answers))


def _blame_for_structure(
    chain: list[Entity], transformations: Sequence[Transformation]
) -> list[FailedObligation]:
    """Find the first transformation to add a `structural_fault`, and blame each node it changed."""
    for number, transformation in enumerate(transformations):
        if cause := structural_fault(chain[0], chain[number + 1]):
            changed = [WHOLE]
            if isinstance(transformation, Rewrite | Substitution):
                changed = list(transformation.identities)
            elif isinstance(transformation, Merge):
                changed = [replacement.node for replacement in transformation.replacements]
            if failures := [FailedObligation(number, node, None, cause) for node in changed]:
                return failures
    raise InternalError("the result has a fault of structure that no transformation explains")
