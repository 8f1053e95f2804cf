"""The checker of stepped designs, by mutation: it accepts none that behaves differently."""

from dataclasses import replace

import pytest

import xlsshare
from tests.support import designs
from tests.test_checker import faults
from tests.test_interval import SYNCHRONOUS
from xlsshare.errors import InternalError
from xlsshare.ir.graph import Node, Pin, shape_of
from xlsshare.ir.ops import Op, is_well_formed
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel.obligations import Kind
from xlsshare.simulation.stepped import first_difference_in_steps


@pytest.fixture(scope="module")
def claim():
    """The original, the steps and the stepping that a run gives to the checker."""
    seen, real = [], Checker.certify_stepping
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Checker, "certify_stepping", lambda *given: seen.append(given) or real(*given)
        )
        xlsshare.optimize(designs.from_verilog(SYNCHRONOUS), interval=3, jobs=1)
    return seen[-1][1:]


def answer_for(claim, graph):
    original, steps, stepping = claim
    stepping = replace(stepping, entity=stepping.entity.with_graph(graph))
    try:
        return Checker().certify_stepping(original, steps, stepping), stepping
    except InternalError as error:
        return error, stepping


def test_every_fault_that_changes_a_step_is_found(claim):
    graph, caught = claim[2].entity.graph, 0
    assert isinstance(answer_for(claim, graph)[0], Certificate)
    for at, node in enumerate(graph.nodes):
        for fault in (f for f in faults(node) if is_well_formed(shape_of(graph.nodes, f))):
            nodes = (*graph.nodes[:at], fault, *graph.nodes[at + 1 :])
            answer, stepping = answer_for(claim, replace(graph, nodes=nodes))
            if isinstance(answer, Certificate):
                assert first_difference_in_steps(claim[0], stepping) is None, fault
            else:
                caught += 1
    assert caught > 20


def tied(graph, pin, value):
    """The graph with a constant at one sink."""
    nodes, sinks = (*graph.nodes, Node(Op.CONST, 1, (), value)), {pin: len(graph.nodes)}
    return replace(
        graph, nodes=nodes, origins=(*graph.origins, None), sinks={**graph.sinks, **sinks}
    )


@pytest.mark.parametrize("register", ["phase", "y"])
def test_a_register_that_misses_the_reset_is_found(claim, register):
    graph = tied(claim[2].entity.graph, Pin("register", register, "reset"), 0)
    assert [failure.kind for failure in answer_for(claim, graph)[0]] == [Kind.RESET]


def test_a_counter_that_runs_while_idle_is_found(claim):
    graph = tied(claim[2].entity.graph, Pin("register", "phase", "enable"), 1)
    assert "while it is idle" in str(answer_for(claim, graph)[0])
