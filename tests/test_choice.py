"""CP-SAT's choice, against every way to part a small cluster."""

import functools
import itertools
import random

import pytest

import xlsshare
from tests.support import designs
from xlsshare.analysis.manager import AnalysisManager
from xlsshare.cost.model import load_model
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op
from xlsshare.transforms.sharing.planning import make_plan
from xlsshare.transforms.sharing.pricing import Binding, Pricer
from xlsshare.transforms.sharing.problem import build_binding_problem

MODEL, MAPPER = load_model("sky130"), xlsshare.default_mapper()
ROUNDING = 8  # picoseconds; the solver's times are whole numbers


def products(seed, delay=None):
    """Six products of several widths, each seen under some opcodes. Some read others."""
    rng, b = random.Random(seed), Builder()
    code, outputs = b.source(Pin("input", "code"), 3), {}
    values = [b.source(Pin("input", f"x{k}"), rng.choice((6, 8, 12))) for k in range(4)]
    for k in range(6):
        product = b.make(Op.UMUL, 12 + k, rng.sample(values, 2))
        seen = b.or_(
            *(b.equals(code, number) for number in rng.sample(range(8), rng.randint(1, 3)))
        )
        outputs[f"y{k}"] = b.mux(seen, product, b.const(0, 12 + k))
        values += [b.slice(outputs[f"y{k}"], 0, 8)] * (rng.random() < 0.4)
    analyses = AnalysisManager(MODEL, ()).of(designs.from_builder(b, **outputs).main)
    members = [at for at, node in enumerate(analyses.graph.nodes) if node.op is Op.UMUL]
    return build_binding_problem(analyses, members, delay and delay * analyses.estimate.delay, {})


def partitions(items):
    for first, *rest in [items] if items else ():
        for others in partitions(rest):
            yield [(first,), *others]
            for k, group in enumerate(others):
                yield [(first, *group), *others[:k], *others[k + 1 :]]
    if not items:
        yield []


def has_loop(problem, groups):
    waits = {g: {other for k in g for other, _ in problem.members[k].paths} for g in groups}
    while free := [g for g in waits if not waits[g] & {k for other in waits for k in other}]:
        del waits[free[0]]
    return bool(waits)


def is_in_time(pricer, timing, groups):
    """Whether every member's result is there when it is required. `groups` has no loop."""
    members, end = pricer.problem.members, {}
    unit_of = {member: group for group in groups for member, _ in group.bindings}

    def start_of(member):
        return max(
            [timing.arrival[member], *(end_of(k) + time for k, time in members[member].paths)]
        )

    def end_of(member):
        if member not in end and member in unit_of:
            unit = unit_of[member]
            end[member] = max(start_of(each) for each, _ in unit.bindings) + unit.delay
        elif member not in end:
            end[member] = start_of(member) + pricer.own_costs[member].delay
        return end[member]

    return all(end_of(member) <= timing.required[member] + ROUNDING for member in range(6))


def brute_force(problem, timing=None):
    pricer = Pricer(problem, MAPPER, MODEL)

    @functools.cache
    def best(members):
        options = ([Binding(k, n) for n in range(len(pricer.options[k]))] for k in members)
        priced = filter(None, map(pricer.price, itertools.product(*options)))
        allowed = (group for group in priced if not timing or group.is_fast_enough(timing))
        return max(allowed, key=lambda group: group.gain, default=None)

    gains = []
    for parts in partitions(list(range(6))):
        groups = [best(members) for members in parts if len(members) > 1]
        is_legal = None not in groups and not has_loop(problem, parts)
        if is_legal and (not timing or is_in_time(pricer, timing, groups)):
            gains.append(sum(group.gain for group in groups))
    return max(gains)


def gain_of(problem, beam, timing=None):
    plan = make_plan(problem, timing, beam, MAPPER, MODEL)
    return sum(choice.group.gain for choice in plan.choices)


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_is_as_good_as_brute_force(seed):
    problem = products(seed).problem
    assert gain_of(problem, 8) == pytest.approx(brute_force(problem), rel=1e-3)


def test_the_choice_under_a_delay_bound_is_as_good_as_brute_force():
    bound_binds = 0
    for seed, delay in itertools.product(range(10), (1.05, 1.2)):
        problem, timing, _, _ = products(seed, delay)
        best = brute_force(problem, timing)
        assert gain_of(problem, 8, timing) == pytest.approx(best, rel=1e-3), (seed, delay)
        bound_binds += 0 < best < gain_of(problem, 8) - 1
    assert bound_binds >= 3


def test_the_solver_beats_the_greedy_choice_somewhere():
    problems = (products(seed).problem for seed in range(10))
    assert any(gain_of(each, 8) > gain_of(each, 0) + 1 for each in problems)


def test_products_are_bound_so_that_their_sums_need_no_multiplexer():
    design = designs.from_verilog("""
        module m(input s, input [7:0] a, b, c, d, e, f, g, h, i, j, k, l, m, n, o,
                 output [16:0] y, z);
          assign y = s ? a * b + c * d : e * f + g * h;
          assign z = s ? i * j + k * l : a * m + n * o;
        endmodule""")
    graph = xlsshare.optimize(design).design.main.graph
    adders = [at for at, node in enumerate(graph.nodes) if node.op is Op.ADD]
    assert [graph.nodes[x].op for at in adders for x in graph.drivers[at]] == [Op.UMUL] * 4
