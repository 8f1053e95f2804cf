"""Proves a chain of steps, from the graph as read to the graph as optimized."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from xlsshare.errors import InternalError
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Origin
from xlsshare.ir.rewrite import Merge, Step
from xlsshare.ir.smt import Answer, prove
from xlsshare.verification.claims import claims_of
from xlsshare.verification.premises import under_premise
from xlsshare.workers import Background, Workers, can_fork

BUDGET = 200_000  # the solver's steps, for each claim
_WORTH_A_CORE = 100  # replacements


class Doubt(NamedTuple):
    """A claim that was not proved."""

    step: int
    node: int  # of the graph before that step
    origin: Origin | None
    is_false: bool


class _Findings(NamedTuple):
    doubts: list[Doubt]
    used_lemmas: bool


class Checker:
    """Equal claims are proved once, however many steps or entities make them."""

    def __init__(self, jobs: int = 1, budget: int = BUDGET) -> None:
        self.used_lemmas = False
        self._jobs, self._budget = jobs, budget
        self._answers: dict[tuple[Node, ...], Answer] = {}
        self._started: list[tuple[Entity, Step, Background[_Findings]]] = []

    def begin(self, entity: Entity, step: Step) -> None:
        """A large step may be proved on a spare core, while the search goes on."""
        is_large = isinstance(step, Merge) and len(step.replacements) >= _WORTH_A_CORE
        busy = sum(child.is_running for _, _, child in self._started)
        if is_large and busy < self._jobs > 1 and can_fork():
            child = Background(partial(self._check, {0: (entity, step)}, Workers()))
            self._started.append((entity, step, child))

    def close(self) -> None:
        while self._started:
            self._started.pop()[2].close()

    def doubts(self, entity: Entity, steps: Sequence[Step], result: Entity) -> list[Doubt]:
        """With no doubt, every sink of `result` is that of `entity` whenever its guard holds."""
        chain = [entity, *(entity.with_graph(step.after) for step in steps)]
        if chain[-1] != result:
            raise InternalError("the optimizer's steps do not lead to its result")
        work = dict(enumerate(zip(chain, steps, strict=False)))
        begun = {
            number: child
            for number, (before, step) in work.items()
            for its_entity, its_step, child in self._started
            if its_step is step and its_entity == before
        }
        found = [self._check({k: work[k] for k in work if k not in begun}, Workers(self._jobs))]
        for number, child in begun.items():
            doubts, lemmas = child.result() or self._check({0: work[number]}, Workers(self._jobs))
            found.append(_Findings([doubt._replace(step=number) for doubt in doubts], lemmas))
        self.close()
        self.used_lemmas |= any(findings.used_lemmas for findings in found)
        return sorted((doubt for each in found for doubt in each.doubts), key=lambda d: d[:2])

    def _check(self, work: dict[int, tuple[Entity, Step]], workers: Workers) -> _Findings:
        made: dict[tuple[Node, ...], list[tuple[int, int, Origin | None]]] = {}
        for number, (entity, step) in work.items():
            for nodes, about in claims_of(entity, step):
                made.setdefault(nodes, []).append((number, about, entity.graph.origins[about]))
        fresh = [nodes for nodes in made if nodes not in self._answers]
        answers = workers.map(partial(_decide, self._budget), fresh, "proving")
        self._answers.update(zip(fresh, answers, strict=True))
        doubts = [
            Doubt(*place, holds is False)
            for nodes, places in made.items()
            if not (holds := self._answers[nodes].holds)
            for place in places
        ]
        return _Findings(doubts, any(self._answers[nodes].used_lemmas for nodes in made))


def _decide(budget: int, claim: tuple[Node, ...]) -> Answer:
    return _solved(under_premise(claim), budget)


@lru_cache(maxsize=1024)
def _solved(claim: tuple[Node, ...], budget: int) -> Answer:
    return prove(claim, budget)._replace(counterexample=None)
