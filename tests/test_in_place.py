"""`optimize_in_place`: a test that holds the original's objects runs unchanged afterwards."""

import io
import random
import shutil
from dataclasses import replace

import pyrtl
import pytest
from pyrtl.rtllib import adders, multipliers

import xlsshare
from tests.support import designs
from xlsshare import in_place
from xlsshare.errors import InternalError
from xlsshare.in_place import grafting


@pytest.fixture(autouse=True)
def block():
    with pyrtl.set_working_block(fresh := pyrtl.Block(), no_sanity_check=True):
        yield fresh


def optimized(**keywords):
    return xlsshare.optimize_in_place(jobs=1, **keywords)


def named(name, value, kind=pyrtl.WireVector):
    wire = kind(len(value), name)
    wire <<= value
    return wire


def operands():
    return pyrtl.Input(1, "s"), *(pyrtl.Input(12, name) for name in "abcd")


def two_products():
    s, a, b, c, d = operands()
    named("y", pyrtl.select(s, named("p", a * b), named("q", c * d)), pyrtl.Output)


def products():
    return len(pyrtl.working_block().logic_subset("*"))


def trace(simulator=pyrtl.Simulation, cycles=60, **maps):
    """The value of each named wire in each cycle, on seeded inputs."""
    rng, simulation = random.Random(0), simulator(**maps)
    inputs = sorted(pyrtl.working_block().wirevector_subset(pyrtl.Input), key=str)
    for _ in range(cycles):
        simulation.step({wire.name: rng.getrandbits(len(wire)) for wire in inputs})
    return {name: list(simulation.tracer.trace[name]) for name in simulation.tracer.trace}


def assert_keeps_its_trace(**keywords):
    """Optimize, and compare all named wires but those that the result makes no promise for."""
    before, result = trace(), optimized(**keywords)
    after = trace()
    assert not result.is_unchanged
    assert after.keys() == before.keys()
    for name in before.keys() - {*result.valid_while_used}:
        assert after[name] == before[name], name
    return result


def snapshot(block):
    """All that PyRTL records of a block."""
    memories = [net.op_param[1] for net in block.logic_subset("m@")]
    return (
        {id(net) for net in block.logic},
        {id(wire) for wire in block.wirevector_set},
        {name: id(wire) for name, wire in block.wirevector_by_name.items()},
        {id(r): id(r.reg_in) for r in block.wirevector_subset(pyrtl.Register)},
        {m.id: (m.num_read_ports, *map(id, m.readport_nets + m.writeport_nets)) for m in memories},
    )


def machine():
    s, a, b, c, _ = operands()
    total, store = pyrtl.Register(24, "total"), pyrtl.MemBlock(12, 2, "store")
    table = pyrtl.RomBlock(12, 2, [3, 1, 4, 1], "table")
    word, gain = named("word", store[a[:2]]), pyrtl.probe(named("gain", table[b[:2]]), "seen")
    total.next <<= total + pyrtl.select(s, word * b, gain * c)
    store[c[:2]] <<= pyrtl.MemBlock.EnabledWrite(a, a > 4000)
    named("y", total, pyrtl.Output)
    pyrtl.rtl_assert(~(s & (a == 7) & (b == 7)), OverflowError("sevens"))
    return total, store, word


@pytest.mark.parametrize("kind", ["Simulation", "FastSimulation", "CompiledSimulation"])
def test_the_original_objects_work_in_every_simulator(block, kind):
    if kind == "CompiledSimulation" and not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    simulator, (total, store, _) = getattr(pyrtl, kind), machine()
    maps = {"register_value_map": {total: 77}, "memory_value_map": {store: {1: 42, 2: 9}}}
    kept, asserts = dict(block.wirevector_by_name), dict(block.rtl_assert_dict)
    before, result = trace(simulator, **maps), optimized()
    assert (products(), result.verdict, result.valid_while_used) == (1, "proved", ())
    assert trace(simulator, **maps) == before
    assert {"total", "gain"} <= before.keys() and before["total"][0] == 77
    assert all(block.wirevector_by_name[name] is kept[name] for name in before)
    assert list(map(id, block.rtl_assert_dict)) == list(map(id, asserts))


def test_inspecting_by_object_and_a_failing_assertion():
    _, store, word = machine()
    optimized()
    simulation = pyrtl.Simulation(memory_value_map={store: {1: 42}})
    simulation.step({"s": 1, "a": 4093, "b": 2, "c": 3, "d": 0})
    assert (simulation.inspect(word), simulation.inspect_mem(store)) == (42, {1: 42, 3: 4093})
    with pytest.raises(OverflowError, match="sevens"):
        simulation.step({"s": 1, "a": 7, "b": 7, "c": 0, "d": 0})


def test_a_wire_on_a_shared_unit_is_valid_while_it_is_used():
    two_products()
    before, result = trace(), optimized(share_named_wires=True)
    after = trace()
    assert (products(), result.valid_while_used, result.inspection_only) == (1, ("p", "q"), ())
    assert after["y"] == before["y"]
    for cycle, s in enumerate(before["s"]):
        assert after["qp"[s]][cycle] == before["qp"[s]][cycle]


def test_a_wire_that_is_no_longer_computed_keeps_nets_that_no_output_needs():
    s, a, b, c, d = operands()
    p = named("p", a * b)
    named("y", pyrtl.select(s, p, c * d), pyrtl.Output)
    named("debug", p + 1)
    result = assert_keeps_its_trace(share_named_wires=True)
    assert (result.valid_while_used, result.inspection_only) == (("p",), ("debug",))
    assert designs.multipliers(xlsshare.load(pyrtl.working_block())) == 1
    pyrtl.optimize()
    assert products() == 1


def test_a_wire_whose_upper_bits_nothing_needs():
    s, a, b, c, d = operands()
    named("y", pyrtl.select(s, named("p", a * b), c * d)[:12], pyrtl.Output)
    assert assert_keeps_its_trace().inspection_only == ("p",)
    assert designs.multipliers(xlsshare.load(pyrtl.working_block())) == 1


CUBES = [k**3 % 4093 for k in range(64)]


@pytest.mark.parametrize(
    ("make", "ports"),
    [
        (lambda: pyrtl.MemBlock(12, 6, asynchronous=True), 1),
        (lambda: pyrtl.MemBlock(12, 6), 2),
        (lambda: pyrtl.RomBlock(12, 6, CUBES, asynchronous=True), 1),
        (lambda: pyrtl.RomBlock(12, 6, CUBES[:63], asynchronous=True), 2),
        (lambda: pyrtl.RomBlock(12, 32, CUBES, asynchronous=True, pad_with_zeros=True), 1),
    ],
    ids=["asynchronous", "synchronous", "full ROM", "ROM with a gap", "sparse ROM"],
)
def test_read_ports_fold_only_where_pyrtl_allows_it(make, ports):
    (s, a, b, c, d), memory = operands(), make()
    named("y", pyrtl.select(s, memory[a[:5]] * c, (memory[b[:5]] ^ c) * d), pyrtl.Output)
    assert_keeps_its_trace()
    assert {net.op_param[1] for net in pyrtl.working_block().logic_subset("m")} == {memory}
    assert (len(memory.readport_nets), memory.num_read_ports, products()) == (ports, ports, 1)


def test_unnamed_state_and_memories_that_share_a_name():
    s, a, b, c, _ = operands()
    pyrtl.as_wires(pyrtl.MemBlock(12, 1, "store")[s])  # nothing uses this word
    words = []
    for data in (a, b):
        memory, register = pyrtl.MemBlock(12, 1, "store"), pyrtl.Register(12, reset_value=3)
        memory[s] <<= register
        register.next <<= data
        words.append(memory[c[0]] * data)
    named("y", pyrtl.select(s, *words), pyrtl.Output)
    assert_keeps_its_trace()
    assert products() == 1


def test_a_default_that_is_wider_than_its_register():
    s, a, b, c, d = operands()
    total = pyrtl.Register(12, "total")
    with pyrtl.conditional_assignment(defaults={total: c * d}), s:
        total.next |= a * b
    assert_keeps_its_trace()
    assert products() == 1


def test_the_block_can_grow_and_be_optimized_again(block):
    with pyrtl.name_scope("unit"):
        two_products()
    assert optimized(share_named_wires=True).valid_while_used == ("unit/p", "unit/q")
    s, a, b, c, d = (block.wirevector_by_name[f"unit/{name}"] for name in "sabcd")
    named("z", pyrtl.select(s, a * c, b * d), pyrtl.Output)
    before = trace()
    optimized(share_named_wires=True)
    assert (products(), trace()["z"]) == (2, before["z"])
    pyrtl.output_to_verilog(text := io.StringIO())
    assert text.getvalue().count(" * ") == 2


def test_designs_of_rtllib():
    s, a, b, c, d = (wire[:6] if len(wire) > 1 else wire for wire in operands())
    product, done = multipliers.simple_mult(a, b, s)
    sums = adders.kogge_stone(a, b), adders.ripple_add(c, d)
    named("y", pyrtl.select(done, product * c, pyrtl.select(s, *sums) * d), pyrtl.Output)
    assert_keeps_its_trace()
    assert products() == 1


def test_shared_named_wires_may_rely_on_an_assumption():
    s, a, b, c, d = operands()
    t, zero = pyrtl.Input(1, "t"), pyrtl.Const(0, 24)
    named("y", pyrtl.select(s, a * b, zero), pyrtl.Output)
    named("z", named("inner", pyrtl.select(t, c * d, zero)), pyrtl.Output)
    result = optimized(assume=["!(s && t)"], share_named_wires=True)
    assert (products(), result.valid_while_used) == (1, ())
    simulation = pyrtl.Simulation()
    simulation.step({"s": 0, "t": 1, "a": 2, "b": 3, "c": 4, "d": 5})
    assert [simulation.inspect(name) for name in ("y", "z", "inner")] == [0, 20, 20]


def test_the_result_is_that_of_optimize(block):
    two_products()
    expected = xlsshare.optimize(xlsshare.load(block), jobs=1).design
    with pyrtl.set_working_block(other := pyrtl.Block()):
        design = xlsshare.optimize_in_place(block, jobs=1, share_named_wires=True).design
    assert designs.text_of(design, ".v") == designs.text_of(expected, ".v")
    assert (products(), other.wirevector_set) == (1, set())
    assert xlsshare.verify(design, xlsshare.load(block))


def test_a_block_in_which_nothing_pays_is_left_alone(block):
    named("y", named("sum", pyrtl.Input(4, "a") + pyrtl.Input(4, "b")), pyrtl.Output)
    before = snapshot(block)
    assert optimized().is_unchanged
    assert snapshot(block) == before


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"sequential": True}, "sequential changes what registers hold"),
        ({"interval": 2}, "add ports"),
        ({"max_units": {"mul": 1}}, "add ports"),
        ({"effort": "none"}, "effort must be one of"),
    ],
)
def test_refused_options(block, keywords, cause):
    machine()
    before = snapshot(block)
    with pytest.raises(xlsshare.InputError, match=cause):
        optimized(**keywords)
    assert snapshot(block) == before


def test_refused_blocks(block):
    with pytest.raises(xlsshare.InputError, match=r"expected a pyrtl\.Block, found str"):
        xlsshare.optimize_in_place("design.py")
    two_products()
    with pyrtl.name_scope("unit"), pytest.raises(xlsshare.InputError, match="name_scope"):
        optimized()
    pyrtl.WireVector(1, "loose")
    with pytest.raises(xlsshare.InputError, match="PyRTL rejects the block"):
        optimized()


def test_an_op_that_the_block_does_not_allow(block):
    s, a, b, _, _ = operands()
    named("y", pyrtl.select(s, a + b, a - b), pyrtl.Output)
    block.legal_ops, before = {net.op for net in block.logic}, snapshot(block)
    with pytest.raises(xlsshare.InputError, match="which is not in legal_ops"):
        optimized()
    assert snapshot(block) == before


def test_a_wrong_net_is_found_and_undone(block, monkeypatch):
    machine()
    before, copy = snapshot(block), grafting._Copier.copy

    def faulty(self, net):
        return copy(self, net._replace(op="-") if net.op == "+" else net)

    monkeypatch.setattr(grafting._Copier, "copy", faulty)
    with pytest.raises(InternalError, match="does not read back"):
        optimized()
    assert snapshot(block) == before


def test_a_wrong_promise_for_a_wire_is_found_and_undone(block, monkeypatch):
    two_products()
    before, plan_wires = snapshot(block), in_place.plan_wires
    monkeypatch.setattr(in_place, "plan_wires", lambda *a: replace(plan_wires(*a), exact=("p",)))
    with pytest.raises(InternalError, match=r"p is \d+ in one"):
        optimized(share_named_wires=True)
    assert snapshot(block) == before
