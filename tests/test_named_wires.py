"""After `optimize_in_place`, every named wire has its old value in every cycle."""

import random

import pyrtl
import pytest

import xlsshare
from tests.support import designs
from tests.test_in_place import block, named, operands, optimized, products, trace  # noqa: F401
from xlsshare import in_place


def assert_same_trace(**keywords):
    before, result = trace(), optimized(**keywords)
    assert trace() == before
    assert result.valid_while_used == ()
    return result


def hardware_products():
    return designs.multipliers(xlsshare.load(pyrtl.working_block()))


def around_a_fold():
    """Named wires before two products that fold, on them, and after them."""
    s, a, b, c, d = operands()
    p, q = named("p", named("early", (a + b)[:12]) * b), named("q", c * d)
    late = named("late", named("chosen", pyrtl.select(s, p, q)) + a)
    named("y", late ^ named("part", late[3:9]), pyrtl.Output)


@pytest.mark.parametrize("verify", ["prove", "simulate", "off"])
def test_only_the_wires_on_a_shared_unit_keep_their_nets(verify):
    around_a_fold()
    assert assert_same_trace(verify=verify).inspection_only == ("p", "q")
    assert (products(), hardware_products()) == (3, 1)
    pyrtl.optimize()
    assert products() == 1


@pytest.mark.parametrize("name", ["tmp1_product", "const_0", "stage/tmp2_q"])
def test_a_name_that_only_starts_like_one_of_pyrtls(name):
    s, a, b, c, d = operands()
    product = named(name, a * b)
    named("y", pyrtl.select(s, product, c * d), pyrtl.Output)
    assert optimized().inspection_only == (name,)
    simulation = pyrtl.Simulation(pyrtl.SimulationTrace([product]))
    simulation.step({s: 0, a: 2, b: 3, c: 5, d: 7})
    assert simulation.inspect(product) == 6


def test_a_named_result_costs_nothing():
    s, a, b, c, d = operands()
    named("y", named("chosen", pyrtl.select(s, a * b, c * d)) + a, pyrtl.Output)
    assert (assert_same_trace().inspection_only, products()) == ((), 1)


def test_the_checker_rejects_a_wire_that_is_wrong_on_one_input_in_millions(monkeypatch):
    s, a, b, c, d = operands()
    p = named("p", a * b)
    rare = named("rare", pyrtl.select((c == 1234) & (d == 2345), p, pyrtl.Const(0, 24)))
    named("y", pyrtl.select(s, rare ^ p, c * d), pyrtl.Output)
    honest = in_place.surviving_signals

    def all_exact(*given):
        signals = honest(*given)
        assert signals["rare"].runs and not signals["rare"].is_exact
        return signals | {"rare": signals["rare"]._replace(is_exact=True)}

    monkeypatch.setattr(in_place, "surviving_signals", all_exact)
    assert "rare" in optimized().inspection_only
    simulation = pyrtl.Simulation()
    simulation.step({"s": 0, "a": 2, "b": 3, "c": 1234, "d": 2345})
    assert simulation.inspect("rare") == 6


def test_a_wire_does_not_rely_on_an_assumption():
    s, a, b, c, d = operands()
    t, zero, store = pyrtl.Input(1, "t"), pyrtl.Const(0, 24), pyrtl.RomBlock(4, 2, [3, 1, 4, 7])
    store.asynchronous = True
    one = named("one", pyrtl.select(s, named("early", a ^ b) * b, zero))
    other = named("other", pyrtl.select(t, c * d, zero))
    words = [named(f"word{k}", store[each[:2]]) for k, each in enumerate((one, other))]
    named("y", pyrtl.concat(one, other, *words), pyrtl.Output)
    before, result = trace(), optimized(assume=["!(s && t)"])
    after = trace()
    assert after.pop("y") != before.pop("y")  # these inputs break the assumption
    assert after == before
    pyrtl.optimize()
    assert (result.inspection_only, products()) == (("one", "other", "word0", "word1"), 1)


def test_the_words_of_ports_that_fold():
    s, a, b, c, _ = operands()
    store = pyrtl.RomBlock(12, 6, [k * k for k in range(64)], asynchronous=True)
    word = named("word", pyrtl.select(s, named("u", store[a[:6]]), named("v", store[b[:6]])))
    named("y", word + c, pyrtl.Output)
    assert assert_same_trace().inspection_only == ("u", "v")


def random_design(seed):
    """Exclusive arithmetic, with a name on most wires."""
    rng, values = random.Random(seed), [pyrtl.Input(8, name) for name in "abc"]
    mode, state = pyrtl.Input(2, "mode"), pyrtl.Register(8, "state")
    store = pyrtl.RomBlock(8, 5, range(7, 39), asynchronous=True, max_read_ports=None)
    values.append(state)

    def wire(value):
        return named(f"w{len(pyrtl.working_block().logic)}", value) if rng.random() < 0.7 else value

    def arm():
        x, y = rng.sample(values, 2)
        value = wire(rng.choice([x * y, x * y, x + y, x - y, pyrtl.as_wires(store[x[:5]])]))
        return wire(value[: rng.choice([8, 8, 16])])

    for _ in range(4):
        arms = [arm() for _ in range(rng.choice([2, 4]))]
        chosen = wire(pyrtl.mux(mode if len(arms) == 4 else mode[rng.randrange(2)], *arms))
        values.append(wire((chosen ^ values[-1])[:8]))
    state.next <<= values[-2]
    named("y", values[-1], pyrtl.Output)


@pytest.mark.parametrize("seed", range(6))
def test_random_designs(seed, monkeypatch):
    prove, unproved = in_place.proved_signals, []

    def recorded(original, transformations, names, *rest):
        found = prove(original, transformations, names, *rest)
        unproved.extend(set(names) - found.keys())
        return found

    monkeypatch.setattr(in_place, "proved_signals", recorded)
    random_design(seed)
    assert not assert_same_trace().is_unchanged
    assert unproved == []
