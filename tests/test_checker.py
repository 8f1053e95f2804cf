"""The checker, by mutation: whatever changes behaviour is found, and no hint is trusted."""

import ast
import itertools
import random
from dataclasses import replace

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.errors import InternalError
from xlsshare.flow import optimize
from xlsshare.flow.options import options_for
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node, Pin, fan_in, shape_of
from xlsshare.ir.ops import Op, is_well_formed
from xlsshare.ir.rewrite import LoopError, Merge, rewrite, substitute
from xlsshare.verification.checker import Checker
from xlsshare.verification.premises import under_premise
from xlsshare.verification.testing import first_difference

SWAPS = [(Op.AND, Op.OR), (Op.UMUL, Op.SMUL), (Op.SHR, Op.SRA), (Op.ADD, Op.SUB), (Op.OR, Op.XOR)]


def merges(name):
    """Each entity on the way, with the step of folding that starts from it."""
    design = xlsshare.load(tools.NETLISTS / name)
    (trail,) = optimize.run(design, options_for(design, verify="off", jobs=1)).trails
    chain = [design.main, *(design.main.with_graph(step.after) for step in trail.steps)]
    return [pair for pair in zip(chain, trail.steps, strict=False) if isinstance(pair[1], Merge)]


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


def redone(entity, step, **changes):
    """The step as an optimizer with that fault would have made it."""
    step = replace(step, **changes)
    replaced = {r.node: r.result for r in step.replacements}
    origins = [None] * len(step.workspace)
    after = substitute(step.workspace, origins, entity.graph.sinks, replaced)
    return replace(step, after=after), entity.with_graph(after)


def mutants(entity, step):
    nodes = step.workspace
    for at in sorted(fan_in(nodes, (r.result for r in step.replacements))):
        for wrong in faults(nodes[at]) if at >= len(entity.graph.nodes) else ():
            if is_well_formed(shape_of(nodes, wrong)):
                yield (*nodes[:at], wrong, *nodes[at + 1 :])


@pytest.mark.parametrize("name", ["rv32m_mul.ir", "rv32i_alu.ir", "divrem16.ir", "diffeq_fsm.v"])
def test_every_mutant_that_changes_behaviour_is_found(name):
    found, checker = 0, Checker(budget=2000)
    for entity, step in merges(name):
        assert Checker().doubts(entity, [step], entity.with_graph(step.after)) == []
        workspaces = list(mutants(entity, step))
        for workspace in random.Random(0).sample(workspaces, min(16, len(workspaces))):
            try:
                wrong, result = redone(entity, step, workspace=workspace)
            except LoopError:
                continue
            if first_difference(entity, result):
                assert checker.doubts(entity, [wrong], result)
                found += 1
    assert found >= 8


def test_a_fault_on_one_input_in_2_to_the_48():
    ((entity, step),) = merges("rv32m_mul.ir")
    b, first = Builder.resume(step.workspace), step.replacements[0]
    x, y = (entity.graph.sources[Pin("input", name)] for name in "ab")
    rare = b.equals(b.concat(x, b.slice(y, 0, 16)), 0x1234_9ABC_DEF1)
    broken = b.xor(first.result, b.repeat(rare, b.width(first.result)))
    replacements = (first._replace(result=broken), *step.replacements[1:])
    wrong, result = redone(entity, step, workspace=tuple(b.nodes), replacements=replacements)
    assert first_difference(entity, result) is None
    assert [doubt.node for doubt in Checker().doubts(entity, [wrong], result)] == [first.node]


@pytest.mark.parametrize("bit", [0, 1])
def test_a_false_hint_proves_nothing(bit):
    ((entity, step),) = merges("rv32m_mul.ir")
    workspace = (*step.workspace, Node(Op.CONST, 1, (), bit))
    visible = dict.fromkeys(step.visible, len(step.workspace))
    wrong, result = redone(entity, step, workspace=workspace, visible=visible)
    assert Checker(budget=2000).doubts(entity, [wrong], result)


def test_a_result_that_the_steps_do_not_give_is_refused():
    ((entity, step),) = merges("rv32m_mul.ir")
    with pytest.raises(InternalError, match="do not lead to its result"):
        Checker().doubts(entity, [step], entity)
    with pytest.raises(InternalError, match="ends elsewhere"):
        Checker().doubts(entity, [replace(step, after=entity.graph)], entity)


def test_a_wrong_normalization_is_found():
    entity = designs.function("a:16 b:16", "r: bits[16] = sub(a, b)").main
    for carry in (0, 1):
        b = Builder.resume(entity.graph.nodes, entity.graph.origins)

        def rule(_, at, b=b, carry=carry):
            x, y = b.nodes[at].args
            return b.add(x, b.not_(y), b.const(carry, 1))

        step = rewrite(entity.graph, b, rule)
        doubts = Checker().doubts(entity, [step], entity.with_graph(step.after))
        assert [doubt.is_false for doubt in doubts] == [True] * (1 - carry)


def test_a_fold_that_runs_out_of_budget_is_dropped_and_said(monkeypatch):
    monkeypatch.setattr(optimize, "Checker", lambda jobs: Checker(jobs, budget=0))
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


def test_the_checker_shares_only_the_ir_with_the_optimizer():
    for path in (tools.ROOT / "xlsshare" / "verification").glob("*.py"):
        imports = (
            n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)
        )
        ours = {n.module.split(".")[1] for n in imports if n.module.startswith("xlsshare.")}
        assert ours <= {"ir", "verification", "errors", "progress", "workers"}, path
