"""The checker, by mutation: whatever changes behaviour is found, and no hint is trusted."""

import itertools
import random
from dataclasses import replace

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.errors import InternalError
from xlsshare.flow import entity as flow_entity
from xlsshare.flow import flat
from xlsshare.flow.optimize import run
from xlsshare.flow.options import options_for
from xlsshare.ir import builder
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.facts import NO_FACTS
from xlsshare.ir.graph import Node, Pin, fan_in, shape_of
from xlsshare.ir.ops import Op, is_well_formed
from xlsshare.ir.substitution import LoopError, substitute_checkably
from xlsshare.proof import checker as checking
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel import hiding
from xlsshare.proof.kernel.obligations import Kind
from xlsshare.proof.kernel.premises import under_premise
from xlsshare.proof.kernel.resets import reset_obligations
from xlsshare.proof.transformations import Merge, Replacement, StateChange
from xlsshare.simulation.differences import first_difference
from xlsshare.solvers.smt import prove, proves_quickly
from xlsshare.support.workers import Background
from xlsshare.transforms.rewriting import rewrite

SWAPS = [(Op.AND, Op.OR), (Op.UMUL, Op.SMUL), (Op.SHR, Op.SRA), (Op.ADD, Op.SUB), (Op.OR, Op.XOR)]


def merges(name):
    """Each entity on the way, with the transformation of folding that starts from it."""
    design = xlsshare.load(tools.NETLISTS / name)
    (outcome,) = run(design, options_for(design, verify="off", jobs=1)).entities
    transformations = outcome.log.transformations
    chain = [
        design.main,
        *(design.main.with_graph(transformation.after) for transformation in transformations),
    ]
    return [
        pair for pair in zip(chain, transformations, strict=False) if isinstance(pair[1], Merge)
    ]


def failures(entity, transformation, checker=None):
    """The obligations of one transformation that do not prove."""
    answer = (checker or Checker()).certify(
        entity, [transformation], entity.with_graph(transformation.after)
    )
    return [] if isinstance(answer, Certificate) else answer


def failed_kinds(entity, transformation):
    return {failure.kind for failure in failures(entity, transformation)}


def faults(node):
    """Swapped arms, a wrong op or extension, a dropped carry, and a wrong bit."""
    op, _, args, value, _ = node
    for i, j in itertools.combinations(range(min(len(args), 5)), 2):
        swapped = {i: args[j], j: args[i]}
        yield node._replace(args=tuple(swapped.get(k, arg) for k, arg in enumerate(args)))
    yield from (node._replace(op=pair[pair[0] is op]) for pair in SWAPS if op in pair)
    if op is Op.ADD and len(args) == 3:
        yield node._replace(args=args[:2])
    if op in (Op.REPEAT, Op.NOT, Op.SELECT):
        yield from (Node(Op.CONST, node.width, (), bits) for bits in (0, 1))
    if op in (Op.SLICE, Op.CONST):
        yield node._replace(value=value ^ 1)


def redone(entity, transformation, **changes):
    """The transformation as an optimizer with that fault would have made it."""
    transformation = replace(transformation, **changes)
    replaced = {r.node: r.result for r in transformation.replacements}
    origins = [None] * len(transformation.workspace)
    after, rebuilt = substitute_checkably(
        transformation.workspace, origins, entity.graph.sinks, replaced
    )
    return replace(transformation, after=after, rebuilt=rebuilt), entity.with_graph(after)


def mutants(entity, transformation):
    nodes = transformation.workspace
    for at in sorted(fan_in(nodes, (r.result for r in transformation.replacements))):
        for wrong in faults(nodes[at]) if at >= len(entity.graph.nodes) else ():
            if is_well_formed(shape_of(nodes, wrong)):
                yield (*nodes[:at], wrong, *nodes[at + 1 :])


@pytest.mark.parametrize("name", ["rv32m_mul.ir", "rv32i_alu.ir", "divrem16.ir", "diffeq_fsm.v"])
def test_every_mutant_that_changes_behaviour_is_found(name):
    found, checker = 0, Checker(budget=2000)
    for entity, transformation in merges(name):
        assert failures(entity, transformation) == []
        workspaces = list(mutants(entity, transformation))
        for workspace in random.Random(0).sample(workspaces, min(16, len(workspaces))):
            try:
                wrong, result = redone(entity, transformation, workspace=workspace)
            except LoopError:
                continue
            if first_difference(entity, result):
                assert failures(entity, wrong, checker)
                found += 1
    assert found >= 8


def test_one_false_claim_in_a_batch_is_found_and_blamed(monkeypatch):
    answers = []

    def recorded(nodes, budget):
        answers.append(proves_quickly(nodes, budget))
        return answers[-1]

    monkeypatch.setattr(hiding, "proves_quickly", recorded)
    entity, transformation = merges("fpu32.x")[0]
    assert failures(entity, transformation) == []
    assert answers and all(answers)

    # The operand of one member is said to be another, on one value in 2**32 of an input.
    b, replacements = Builder.resume(transformation.workspace), list(transformation.replacements)
    victim = replacements[len(replacements) // 2]
    first, *others = victim.operands
    wide = next(at for at in entity.graph.sources.values() if b.width(at) >= 32)
    rare = b.equals(b.slice(wide, 0, 32), 0x1234_5678)
    operands = b.xor(first, b.repeat(rare, b.width(first))), *others
    replacements[len(replacements) // 2] = victim._replace(operands=operands)
    wrong = replace(transformation, workspace=tuple(b.nodes), replacements=tuple(replacements))
    routing = [each.node for each in failures(entity, wrong) if each.kind is Kind.ROUTING]
    assert routing == [victim.node] and not all(answers)


def test_a_fault_on_one_input_in_2_to_the_48():
    ((entity, transformation),) = merges("rv32m_mul.ir")
    b, first = Builder.resume(transformation.workspace), transformation.replacements[0]
    x, y = (entity.graph.sources[Pin("input", name)] for name in "ab")
    rare = b.equals(b.concat(x, b.slice(y, 0, 16)), 0x1234_9ABC_DEF1)
    broken = b.xor(first.result, b.repeat(rare, b.width(first.result)))
    replacements = (first._replace(result=broken), *transformation.replacements[1:])
    wrong, result = redone(
        entity, transformation, workspace=tuple(b.nodes), replacements=replacements
    )
    assert first_difference(entity, result) is None
    assert [failure.node for failure in failures(entity, wrong)] == [first.node]


@pytest.mark.parametrize("bit", [0, 1])
def test_a_false_hint_proves_nothing(bit):
    ((entity, transformation),) = merges("rv32m_mul.ir")
    workspace = (*transformation.workspace, Node(Op.CONST, 1, (), bit))
    visible = dict.fromkeys(transformation.visible, len(transformation.workspace))
    wrong, _ = redone(entity, transformation, workspace=workspace, visible=visible)
    assert failures(entity, wrong, Checker(budget=2000))


def test_a_result_that_the_transformations_do_not_give_is_refused():
    ((entity, transformation),) = merges("rv32m_mul.ir")
    with pytest.raises(InternalError, match="do not lead to its result"):
        Checker().certify(entity, [transformation], entity)
    with pytest.raises(InternalError, match="ends elsewhere"):
        Checker().certify(entity, [replace(transformation, after=entity.graph)], entity)


# Each kind of obligation has a fault that it alone catches.


def rewritten(entity, op, rule):
    """The transformation that replaces each node of one op by `rule(b, *operands)`."""
    b = Builder.resume(entity.graph.nodes, entity.graph.origins)

    def offer(_, at):
        return rule(b, *b.nodes[at].args) if b.nodes[at].op is op else None

    return rewrite(entity.graph, b, offer)


def merged(entity, test, *, visible=None, carry=0):
    """Merge an entity's two adders into one, which works for the first while `test`."""
    graph, b = entity.graph, Builder(entity.graph)
    members = [at for at, node in enumerate(graph.nodes) if node.op is Op.ADD]
    ours, theirs = (graph.nodes[at].args for at in members)
    s = graph.sources[Pin("input", "s")]
    ports = [b.mux(test(b, s), x, y) for x, y in zip(ours, theirs, strict=True)]
    unit = b.verbatim(Node(Op.ADD, b.width(ports[0]), tuple(ports)))
    result = b.add(unit, b.const(carry, b.width(unit)))
    replacements = tuple(Replacement(at, unit, graph.nodes[at].args, result) for at in members)
    hints = dict(zip(members, visible(b, s) if visible else (s, b.not_(s)), strict=True))
    transformation = Merge(graph, tuple(b.nodes), replacements, hints, frozenset(), None)
    return redone(entity, transformation)[0]


def two_sums(body):
    head = "module m(input clk, clock, s, input [7:0] a, b, c, d, output reg [7:0] y, z);"
    return designs.from_verilog(f"{head} wire [7:0] p = a + b, q = c + d; {body} endmodule").main


SELECTED = "always @* begin y = s ? p : q; z = 0; end"


def as_is(b, s):
    return s


def test_a_right_merge_is_certified_with_its_obligations():
    entity = two_sums(SELECTED)
    transformation = merged(entity, as_is)
    certificate = Checker().certify(
        entity, [transformation], entity.with_graph(transformation.after)
    )
    assert {Kind.MAPPING: 2, Kind.ROUTING: 2}.items() <= certificate.obligations.items()


def test_a_wrong_adapter_fails_the_mapping():
    entity = two_sums(SELECTED)
    assert failed_kinds(entity, merged(entity, as_is, carry=1)) == {Kind.MAPPING}


def test_wrong_steering_fails_the_routing():
    entity = two_sums(SELECTED)
    assert failed_kinds(entity, merged(entity, Builder.not_)) == {Kind.ROUTING}


def test_a_member_that_is_read_while_hidden_fails_its_reader():
    entity = two_sums("always @* begin y = s ? p : q; z = p * c; end")
    assert failed_kinds(entity, merged(entity, as_is)) == {Kind.OPERANDS}


def test_a_member_that_is_stored_while_hidden_fails_the_sink():
    entity = two_sums("always @(posedge clk) begin if (s) y <= p; z <= q; end")
    assert failed_kinds(entity, merged(entity, as_is)) == {Kind.SINK}


@pytest.mark.parametrize(("carry", "failed"), [(1, set()), (0, {Kind.IDENTITY})])
def test_a_wrong_rewrite_fails_the_identity(carry, failed):
    entity = designs.function("a:16 b:16", "r: bits[16] = sub(a, b)").main
    transformation = rewritten(
        entity, Op.SUB, lambda b, x, y: b.add(x, b.not_(y), b.const(carry, 1))
    )
    assert failed_kinds(entity, transformation) == failed


def test_a_wrong_constant_fold_fails_the_simplification(monkeypatch):
    body = "z: bits[8] = sub(a, a)\nk: bits[8] = literal(value=5)\nr: bits[1] = ult(z, k)"
    entity = designs.function("a:8", body).main
    assert failures(entity, rewritten(entity, Op.SUB, lambda b, x, y: b.const(0, 8))) == []
    monkeypatch.setattr(builder, "meaning", lambda shape: lambda x, y: x > y)
    transformation = rewritten(entity, Op.SUB, lambda b, x, y: b.const(0, 8))
    assert failed_kinds(entity, transformation) == {Kind.SIMPLIFICATION}


def test_wrong_wiring_fails_the_simplification(monkeypatch):
    entity = designs.function("a:8 b:8", "d: bits[8] = sub(a, b)\nr: bits[8] = reverse(d)").main
    monkeypatch.setattr(Builder, "reverse", lambda b, value: value)
    transformation = rewritten(entity, Op.SUB, lambda b, x, y: b.add(x, b.not_(y), b.const(1, 1)))
    assert failed_kinds(entity, transformation) == {Kind.SIMPLIFICATION}


# What equal values do not show


def test_a_merge_across_clocks_is_refused():
    entity = two_sums(
        "always @(posedge clk) if (s) y <= p; always @(posedge clock) if (!s) z <= q;"
    )
    with pytest.raises(InternalError, match="folds across clocks"):
        failures(entity, merged(entity, as_is))


def test_a_merge_that_loops_through_a_memory_is_refused():
    entity = designs.from_verilog("""
        module m(input clk, s, input [7:0] a, b, c, output [7:0] y);
          reg [7:0] store [0:255];
          always @(posedge clk) store[a] <= b;
          wire [7:0] entry = store[s ? a + b : c];
          assign y = s ? entry : entry + c;
        endmodule""").main
    with pytest.raises(InternalError, match="closes a loop"):
        failures(entity, merged(entity, as_is))


def with_idle_operand(entity, op, pin):
    """Rewrite each node of an op to read a source too, to no effect on its value."""

    def rule(b, *operands):
        bit = b.bit(entity.graph.sources[pin], 0)
        value = b.make(op, b.width(operands[0]), operands)
        b.look(same := b.verbatim(Node(Op.SELECT, b.width(value), (bit, value, value))))
        return same

    return rewritten(entity, op, rule)


@pytest.mark.parametrize(
    ("body", "op", "pin", "cause"),
    [
        (
            "reg [7:0] store [0:255]; always @(posedge clk) store[c] <= d;"
            "always @* begin y = store[p]; z = 0; end",
            Op.ADD,
            Pin("memory", "store", "read0.data"),
            "it closes a loop",
        ),
        (
            "always @(posedge clk) y <= p; always @(posedge clock) z <= c - z;",
            Op.ADD,
            Pin("register", "z", "q"),
            "it opens a path from one clock domain to another",
        ),
        (
            "wire gated = clk & s; always @(posedge gated) begin y <= p; z <= 0; end",
            Op.AND,
            Pin("input", "a"),
            "it changes the logic of a clock, a reset or a latch's enable",
        ),
    ],
    ids=["loop", "crossing", "clock"],
)
def test_a_rewrite_to_an_equal_value_may_spoil_the_structure(body, op, pin, cause):
    entity = two_sums(body)
    assert {each.cause for each in failures(entity, with_idle_operand(entity, op, pin))} == {cause}


# The verdict


def test_only_the_checker_makes_a_certificate():
    entity = two_sums(SELECTED)
    with pytest.raises(InternalError, match="only the checker"):
        Certificate(object(), entity, entity, {}, (), NO_FACTS)


def test_a_certificate_for_another_result_does_not_count(monkeypatch):
    certify = Checker.certify
    monkeypatch.setattr(Checker, "certify", lambda self, one, *_: certify(self, one, [], one))
    assert xlsshare.optimize(xlsshare.load(tools.NETLISTS / "addsub32.v")).verdict == "tested"


def test_a_run_that_changed_nothing_cites_no_solver(command):
    out = command("opt", tools.NETLISTS / "addsub32.v", "--no-fold").out
    assert ("nothing was changed" in out, "solver" in out) == (True, False)


def test_after_the_last_attempt_the_design_is_left_as_it_was(monkeypatch):
    attempts = []
    monkeypatch.setattr(flat, "Checker", lambda jobs: Checker(jobs, budget=0))
    monkeypatch.setattr(
        flow_entity, "block_failures", lambda _, log, __: attempts.append(log) or ["a"]
    )
    design = xlsshare.load(tools.NETLISTS / "rv32i_alu.ir")
    result = xlsshare.optimize(design)
    assert len(set(map(id, attempts))) == 8
    assert (result.design, result.folds, result.is_unchanged) == (design, (), True)
    assert "too much did not prove" in result.notes[-1]


@pytest.mark.parametrize("child_dies", [False, True])
def test_a_proof_that_fails_in_the_background_is_not_lost(child_dies, monkeypatch):
    monkeypatch.setattr(checking, "_MIN_REPLACEMENTS_FOR_A_CORE", 1)
    monkeypatch.setattr(checking, "can_fork", lambda: True)
    if child_dies:
        monkeypatch.setattr(checking, "Background", lambda _: Background(lambda: 1 / 0))
    entity, checker = two_sums(SELECTED), Checker(jobs=2)
    transformation = merged(entity, Builder.not_)
    checker.begin(entity, transformation, NO_FACTS)
    assert len(checker._started) == 1
    assert {failure.kind for failure in failures(entity, transformation, checker)} == {Kind.ROUTING}


def test_a_fold_that_runs_out_of_budget_is_dropped_and_said(monkeypatch):
    monkeypatch.setattr(flat, "Checker", lambda jobs: Checker(jobs, budget=0))
    design = xlsshare.load(tools.NETLISTS / "rv32i_alu.ir")
    result = xlsshare.optimize(design)
    assert any("its proof ran out of budget" in note for note in result.notes)
    assert result.verdict == "proved"
    xlsshare.assert_behaves_alike(design, result.design)


@pytest.mark.parametrize("seed", range(40))
def test_a_premise_never_changes_whether_a_claim_holds(seed):
    rng, b = random.Random(seed), Builder()
    x, y = (b.source(Pin("input", name), 3) for name in "xy")
    bits = [f(b.bit(v, k)) for v in (x, y) for k in range(3) for f in (int, b.not_)]
    bits += [b.less(x, y), b.not_(b.less(x, y)), b.eq(x, y)]
    root = b.or_(b.not_(b.and_(*rng.sample(bits, 3))), rng.choice(bits))

    def holds(nodes):
        pins = [node.pin for node in nodes if node.pin]
        rows = list(itertools.product(range(8), repeat=len(pins)))
        vectors = {pin: [row[k] for row in rows] for k, pin in enumerate(pins)}
        return all(evaluate_nodes(nodes, vectors, len(rows))[-1])

    claim = excerpt(b.nodes, [root], lambda _: True)[0]
    assert holds(under_premise(claim)) == holds(claim)


RING = """module m(input clk, rst, input [7:0] a, b, output reg [7:0] y);
    reg [2:0] s; reg [7:0] p, q; always @(posedge clk) begin
      s <= rst ? 1 : {s[1:0], s[2]}; if (s[0]) p <= a * b; if (s[1]) q <= p * a;
      if (s[2]) y <= q * b;
    end endmodule"""


def sequential_run():
    design = designs.from_verilog(RING)
    (outcome,) = run(design, options_for(design, sequential=True, jobs=1)).entities
    return design.main, outcome.log, outcome.facts


def test_a_false_invariant_fails():
    entity, log, facts = sequential_run()
    ((first, second, *_), *_) = facts.after_reset
    for wrong in ((first, first), (first, second._replace(is_negated=not second.is_negated))):
        claimed = replace(facts, after_reset=(*facts.after_reset, wrong))
        failures = Checker().certify(entity, log.transformations, log.entity, claimed)
        assert {failure.kind for failure in failures} == {Kind.INVARIANT}


def test_folds_that_need_an_invariant_fail_without_it():
    entity, log, _ = sequential_run()
    assert Kind.ROUTING in {
        f.kind for f in Checker().certify(entity, log.transformations, log.entity)
    }


def test_a_register_that_is_said_to_be_always_live_fails_its_physical_register():
    entity, log, facts = sequential_run()
    number, transformation = next(
        each for each in enumerate(log.transformations) if isinstance(each[1], StateChange)
    )
    workspace = (*transformation.workspace, Node(Op.CONST, 1, (), 1))
    locations = {
        name: location._replace(live=len(transformation.workspace))
        for name, location in transformation.locations.items()
    }
    transformations = log.transformations
    transformations[number] = replace(transformation, workspace=workspace, locations=locations)
    assert Kind.STATE in {
        f.kind for f in Checker().certify(entity, transformations, log.entity, facts)
    }


def test_a_result_that_loses_a_reset_value_fails():
    entity, _, facts = sequential_run()
    other = designs.from_verilog(RING.replace("rst ? 1", "rst ? 2")).main
    for result, holds in ((entity, True), (other, False)):
        obligations = reset_obligations(entity, [], result, facts)
        assert all(prove(each.circuit, 1000).holds for each in obligations) == holds
