"""Decides questions about circuits: by truth tables, algebra, SMT, BDDs and CP-SAT.

To ask whether a claim always holds, call `decide`.
"""

from collections.abc import Sequence
from functools import partial

from xlsshare.ir.graph import Node
from xlsshare.solvers.smt import Answer, prove
from xlsshare.solvers.truth_tables import TruthTables
from xlsshare.support.workers import Workers

_MAX_CACHED_NODES = 300_000  # in all the circuits whose answers are kept

_Question = tuple[tuple[Node, ...], int]  # a circuit and a budget


class _Cache:
    """The answers so far. It is emptied when its circuits grow too many."""

    def __init__(self) -> None:
        self.answers: dict[_Question, Answer] = {}
        self._nodes = 0

    def add(self, question: _Question, answer: Answer) -> None:
        if self._nodes > _MAX_CACHED_NODES:
            self.answers.clear()
            self._nodes = 0
        self.answers[question] = answer
        self._nodes += len(question[0])


_CACHE = _Cache()


def decide(circuit: Sequence[Node], budget: int) -> Answer:
    """Say whether the last node, of one bit, is always 1. If it is not, give a counterexample.

    Truth tables are tried first, and then SMT and algebra. The budget counts the SMT solver's
    steps, not seconds, so the same question always gets the same answer. Answers are cached.
    """
    question = tuple(circuit), budget
    answer = _CACHE.answers.get(question)
    if answer is None:
        answer = _solve(circuit, budget)
        _CACHE.add(question, answer)
    return answer


def decide_all(circuits: Sequence[tuple[Node, ...]], budget: int, workers: Workers) -> list[Answer]:
    """Decide circuits as `decide` does, but on several cores. Return the answers in order."""
    answers = {circuit: _CACHE.answers.get((circuit, budget)) for circuit in circuits}
    unanswered = [circuit for circuit, answer in answers.items() if answer is None]
    found = workers.map(partial(_solve, budget=budget), unanswered, "proving")
    new = dict(zip(unanswered, found, strict=True))
    for circuit, answer in new.items():
        _CACHE.add((circuit, budget), answer)
    return [answers[circuit] or new[circuit] for circuit in circuits]


def _solve(circuit: Sequence[Node], budget: int) -> Answer:
    """Try truth tables, which are quick but cannot refute, and then the SMT solver."""
    if TruthTables(circuit, lambda _: True).prove(len(circuit) - 1):
        return Answer(True)
    return prove(circuit, budget)
