"""Faults seeded between the proofs of `--interval`. None may end in the verdict `proved`."""

from dataclasses import replace

import pytest

from tests.support import designs
from tests.test_interval_resets import BOXED, DESIGNS, PLAIN, STREAM, mac, proc, stepped
from xlsshare.errors import InternalError
from xlsshare.flow import flat, interval
from xlsshare.ir.boundary import Initial, Register
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op
from xlsshare.proof.checker import Checker
from xlsshare.proof.transformations import StateChange
from xlsshare.scheduling import clocking, contract, search

DOT = "module m(input [5:0] a, b, c, d, output [11:0] y); assign y = a * b + c * d; endmodule"


def design_named(name):
    return designs.from_verilog(mac(*DESIGNS[name][:2]))


def subtracting(entity):
    """The entity with a subtraction in place of each addition."""
    nodes = tuple(n._replace(op=Op.SUB) if n.op is Op.ADD else n for n in entity.graph.nodes)
    assert nodes != entity.graph.nodes
    return entity.with_graph(replace(entity.graph, nodes=nodes))


def with_other_initials(entity):
    elements = (
        replace(each, initial=Initial(1, 1)) if isinstance(each, Register) else each
        for each in entity.elements
    )
    return replace(entity, elements=tuple(elements))


def then(monkeypatch, module, name, fault):
    """Pass what a function gives through a fault."""
    real = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: fault(real(*given, **more)))


@pytest.fixture(autouse=True)
def without_simulation(monkeypatch):
    """Leave the faults to the checker alone."""
    monkeypatch.setattr(interval, "first_difference_in_steps", lambda *_: None)


@pytest.mark.parametrize(
    ("source", "fault", "cause"),
    [
        (DOT, subtracting, "changes y"),
        (mac("rst", PLAIN), subtracting, "changes acc"),
        (mac("rst", PLAIN), with_other_initials, "changes an initial value"),
        (DOT, lambda entity: replace(entity, name="other"), "changes the header"),
    ],
    ids=["output", "state", "initial value", "name"],
)
def test_a_fault_in_adding_the_clock(monkeypatch, source, fault, cause):
    then(monkeypatch, contract, "clocked", lambda found: found._replace(entity=fault(found.entity)))
    with pytest.raises(InternalError, match=cause):
        stepped(designs.from_verilog(source))


def test_an_added_reset_that_lets_state_change(monkeypatch):
    monkeypatch.setattr(clocking, "memory_writes", lambda _: ())
    with pytest.raises(InternalError, match="writes a memory in a reset"):
        stepped(design_named("a memory is written during the reset"))


def test_an_asynchronous_reset_that_is_made_to_wait_for_the_edge(monkeypatch):
    real, synchronous = clocking.with_resets_as_logic, interval.with_synchronous_resets
    monkeypatch.setattr(
        clocking, "with_resets_as_logic", lambda entity, which: real(synchronous(entity), which)
    )
    with pytest.raises(InternalError, match="as it adds a clock and a reset"):
        stepped(design_named("a synchronizer"))


def test_a_change_between_two_proofs(monkeypatch):
    real = interval.prepared
    monkeypatch.setattr(interval, "prepared", lambda e, *rest: real(subtracting(e), *rest))
    with pytest.raises(InternalError, match="does not start where the one before it ended"):
        stepped(designs.from_verilog(DOT))


def test_a_proof_that_is_left_out(monkeypatch):
    then(monkeypatch, interval, "prepared", lambda ready: ready._replace(certificates=()))
    with pytest.raises(InternalError, match="does not start where"):
        stepped(designs.from_verilog(DOT))


def test_a_change_after_the_last_proof(monkeypatch):
    real = flat._with_comments

    def faulty(design, outcome):
        entity = real(design, outcome)
        return subtracting(entity) if Pin("output", "step_ready") in entity.graph.sinks else entity

    monkeypatch.setattr(flat, "_with_comments", faulty)
    with pytest.raises(InternalError, match="not the one that was proved"):
        stepped(designs.from_verilog(DOT))


def test_an_added_reset_must_be_the_one_that_ends_a_step():
    entity, checker = designs.from_verilog(DOT).main, Checker()
    reset = ResetSignal(Pin("input", "rst"), 1)
    result = clocking.clocked(entity, reset)
    added = checker.certify_clocking(entity, result.entity, result.clock, reset)
    with pytest.raises(InternalError, match="not the one that ends a step"):
        checker.chain(checker.certify(entity, [], entity), added)


@pytest.mark.parametrize(
    "name", ["a product goes on loading", "a memory is written during the reset"]
)
def test_a_direct_reset_that_leaves_out_a_load(monkeypatch, name):
    then(monkeypatch, contract, "during_reset", lambda found: replace(found, costly=[]))
    with pytest.raises(InternalError, match="the reset of a stepped design is wrong"):
        stepped(design_named(name))


def test_a_direct_reset_beside_another_asynchronous_one(monkeypatch):
    monkeypatch.setattr(contract, "why_not_direct", lambda *_: None)
    monkeypatch.setattr(clocking, "with_other_resets", lambda *_: [])
    with pytest.raises(InternalError, match="lets another signal reset seen in mid-step"):
        stepped(design_named("an asynchronous clear"))


def test_state_that_is_written_early_and_outlives_a_pulse(monkeypatch):
    body = """reg [11:0] p, q;
      always @(posedge clk) if (rst) {p, q} <= 0; else begin p <= a * b; q <= c * d; end
      always @(posedge clk or posedge rst) if (rst) acc <= 0; else acc <= p < q;"""
    monkeypatch.setattr(search, "asynchronous_registers", lambda entity: entity.each(Register))
    with pytest.raises(InternalError, match="outlives an asynchronous reset"):
        stepped(designs.from_verilog(mac("rst", body)))


def test_a_register_that_is_wrongly_taken_for_dead_is_not_held(monkeypatch):
    offered = []
    then(monkeypatch, contract, "with_dead_registers_held", lambda s: offered.append(s) or s)
    assert stepped(design_named("the reset sets the valid bit")).reset.contract == "step_rst"
    assert [type(each) for each in offered] == [StateChange]


def test_state_that_is_written_early_and_outlives_step_rst(monkeypatch):
    body = """reg [11:0] p, q; always @(posedge clk) begin p <= a * b; q <= c * d; end
      always @(posedge clk) acc <= rst ? 0 : p < q;"""
    everything = {Pin("register", name, "q") for name in "pq"}
    real = search.tasks_of
    monkeypatch.setattr(search, "tasks_of", lambda *given: real(*given[:2], everything))
    source = mac("rst", body)
    with pytest.raises(InternalError, match="the reset of a stepped design is wrong"):
        stepped(designs.from_verilog(source))


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (lambda: designs.from_verilog(BOXED.format("", "", ""), top="m"), "may hold state"),
        (lambda: proc(STREAM, "kind=single_value"), "cannot wait"),
    ],
    ids=["black box", "single-value channel"],
)
def test_the_kernel_refuses_what_cannot_be_stepped(monkeypatch, design, cause):
    monkeypatch.setattr(flat, "require_steppable", lambda _: None)
    with pytest.raises(InternalError, match=cause):
        stepped(design())
