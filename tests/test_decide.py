"""`solvers.decide`: its answers, and its cache."""

import pytest

from xlsshare import solvers
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op
from xlsshare.support.workers import Workers

A, B = Pin("input", "a"), Pin("input", "b")


def commutes(op, width=8):
    c = Circuit()
    a, b = c.source(A, width), c.source(B, width)
    c.equal(c.add(op, width, a, b), c.add(op, width, b, a))
    return tuple(c.nodes)


@pytest.fixture
def asked(monkeypatch):
    """The budgets of the questions that reach the SMT solver, from an empty cache on."""
    budgets, prove = [], solvers.prove
    monkeypatch.setattr(solvers, "_CACHE", solvers._Cache())
    monkeypatch.setattr(solvers, "prove", lambda c, steps: budgets.append(steps) or prove(c, steps))
    return budgets


def test_routing_needs_no_smt_solver(asked):
    c = Circuit()
    a, b, s = c.source(A, 64), c.source(B, 64), c.anything(1)
    c.equal(c.mux(s, a, b), c.mux(c.not_(s), b, a))
    assert solvers.decide(c.nodes, 100).holds
    assert asked == []


def test_a_false_claim_gets_a_counterexample():
    holds, values, _ = solvers.decide(commutes(Op.SUB), 1000)
    assert holds is False
    assert (values[A] - values[B]) % 256 != (values[B] - values[A]) % 256


def test_a_question_is_solved_once_for_each_budget(asked):
    claims = [commutes(Op.SUB), commutes(Op.ADD), commutes(Op.SUB)]
    answers = solvers.decide_all(claims, 1000, Workers())
    assert [answer.holds for answer in answers] == [False, True, False]
    assert [solvers.decide(claim, 1000) for claim in claims] == answers
    assert solvers.decide_all(claims, 1000, Workers()) == answers
    solvers.decide(claims[0], 2000)
    assert asked == [1000, 1000, 2000]


def test_a_full_cache_is_emptied_and_loses_no_answer(asked, monkeypatch):
    monkeypatch.setattr(solvers, "_MAX_CACHED_NODES", 1)
    claims = [commutes(Op.SUB), commutes(Op.ADD)]
    for _ in range(2):
        assert [each.holds for each in solvers.decide_all(claims, 1000, Workers())] == [False, True]
    assert len(solvers._CACHE.answers) == 1
