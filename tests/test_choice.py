"""CP-SAT's choice, against every way to part a small cluster."""

import itertools
import random

import pytest

import xlsshare
from tests.support import designs
from xlsshare.analysis.bdd import Diagrams
from xlsshare.cost.model import load_model
from xlsshare.folding.choice import plan
from xlsshare.folding.pricing import Pricer
from xlsshare.folding.problem import pose
from xlsshare.folding.scene import Scene
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op

MODEL, MAPPER = load_model("sky130"), xlsshare.default_mapper()


def products(seed):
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
    scene = Scene(designs.from_builder(b, **outputs).main, MODEL, (), Diagrams())
    members = [at for at, node in enumerate(scene.graph.nodes) if node.op is Op.UMUL]
    return pose(scene, members, None, {}).problem


def partitions(items):
    for first, *rest in [items] if items else ():
        for others in partitions(rest):
            yield [(first,), *others]
            for k, group in enumerate(others):
                yield [(first, *group), *others[:k], *others[k + 1 :]]
    if not items:
        yield []


def has_loop(problem, groups):
    waits = {g: {other for k in g for other, _ in problem.members[k].waits} for g in groups}
    while free := [g for g in waits if not waits[g] & {k for other in waits for k in other}]:
        del waits[free[0]]
    return bool(waits)


def brute_force(problem):
    pricer, gains = Pricer(problem, MAPPER, MODEL), {}

    def gain(group):
        if group not in gains:
            ways = ([(k, way) for way in range(len(pricer.ways[k]))] for k in group)
            priced = filter(None, map(pricer.price, itertools.product(*ways)))
            gains[group] = max((each.gain for each in priced), default=-1e9)
        return gains[group]

    legal = (parts for parts in partitions(list(range(6))) if not has_loop(problem, parts))
    return max(sum(gain(group) for group in parts if len(group) > 1) for parts in legal)


def gain_of(problem, beam):
    return sum(choice.group.gain for choice in plan(problem, None, beam, MAPPER, MODEL).choices)


@pytest.mark.parametrize("seed", range(10))
def test_the_choice_is_as_good_as_brute_force(seed):
    problem = products(seed)
    assert gain_of(problem, 8) == pytest.approx(brute_force(problem), rel=1e-3)


def test_the_solver_beats_the_greedy_choice_somewhere():
    assert any(gain_of(p, 8) > gain_of(p, 0) + 1 for p in map(products, range(10)))
