"""Proves a chain of steps, from the graph as read to the graph as optimized."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from xlsshare.errors import InternalError
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Origin, verify_nodes
from xlsshare.ir.rewrite import Step
from xlsshare.ir.smt import Answer, prove
from xlsshare.verification.claims import claims_of
from xlsshare.workers import Workers

BUDGET = 200_000  # the solver's steps, for each claim


class Doubt(NamedTuple):
    """A claim that was not proved."""

    step: int
    node: int  # of the graph before that step
    origin: Origin | None
    is_false: bool


class Checker:
    """Equal claims are proved once, however many steps or entities make them."""

    def __init__(self, workers: Workers, budget: int = BUDGET) -> None:
        self._workers, self._budget = workers, budget
        self.answers: dict[tuple[Node, ...], Answer] = {}

    def doubts(self, entity: Entity, steps: Sequence[Step], result: Entity) -> list[Doubt]:
        """With no doubt, every sink of `result` is that of `entity` whenever its guard holds."""
        made: dict[tuple[Node, ...], list[tuple[int, int, Origin | None]]] = {}
        for number, step in enumerate(steps):
            for nodes, about in claims_of(entity, step):
                made.setdefault(nodes, []).append((number, about, entity.graph.origins[about]))
            entity = entity.with_graph(step.after)
        if entity != result:
            raise InternalError("the optimizer's steps do not lead to its result")
        fresh = [nodes for nodes in made if nodes not in self.answers]
        answers = self._workers.map(partial(_decide, self._budget), fresh, "proving")
        self.answers.update(zip(fresh, answers, strict=True))
        return sorted(
            (
                Doubt(*place, holds is False)
                for nodes, places in made.items()
                if not (holds := self.answers[nodes].holds)
                for place in places
            ),
            key=lambda doubt: doubt[:2],
        )


def _decide(budget: int, nodes: tuple[Node, ...]) -> Answer:
    verify_nodes(nodes)
    return prove(nodes, budget)._replace(counterexample=None)
