"""XLS's interpreter, our evaluator, PyRTL's simulator and Icarus must all agree."""

import pytest

import xlsshare
from tests.support import designs, random_check, shareable, tools
from tests.support.every_op import every_op
from tests.support.random_verilog import as_verilog
from xlsshare.ir.evaluate import evaluate
from xlsshare.ir.graph import Pin


def evaluated(entity, row):
    outputs = evaluate(entity.graph, {Pin("input", name): value for name, value in row.items()})
    return {pin.name: value for pin, value in outputs.items()}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("optimized", [False, True])
def test_every_op(seed, optimized):
    source = every_op(seed)
    design = designs.from_ir(source)
    design = designs.forced(design).design if optimized else design
    entity, rows = design.main, tools.random_rows(design.main, 24, seed)
    expected = tools.interpret(source, entity, rows)
    assert [evaluated(entity, row) for row in rows] == expected
    assert tools.interpret(designs.text_of(design, ".ir"), entity, rows) == expected
    assert designs.simulated(design, rows) == expected
    assert designs.text_of(design, ".py")  # which reads it back
    assert tools.numbers(tools.icarus(designs.text_of(design, ".v"), entity, rows)) == expected


@pytest.mark.parametrize("first", range(0, 120, 20))
def test_random_designs_with_every_fold_forced(first):
    folds = [random_check.check(shareable.recipe(seed)) for seed in range(first, first + 20)]
    assert sum(map(bool, folds)) >= 10


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_random_verilog_and_systemverilog(first):
    recipes = (shareable.recipe(seed, with_state=True) for seed in range(first, first + 20))
    assert sum(bool(random_check.check(recipe)) for recipe in recipes) >= 10


def test_random_verilog_reads_as_it_does_in_yosys():
    recipes = [shareable.recipe(seed, with_state=True) for seed in range(100, 140)]
    sources = [as_verilog(recipe, for_yosys=True) for recipe in recipes]
    for source, plain in zip(sources, tools.through_read_slang(sources, "f"), strict=True):
        design = designs.from_verilog(source, top="f")
        rows = tools.random_rows(design.main, 48, clocks=["clk"])
        rows = [row | {"rst": int(k % 16 == 0)} for k, row in enumerate(rows)]
        texts = plain, designs.text_of(design, ".v")
        tools.assert_refines(*(tools.icarus(t, design.main, rows, ["clk"])[1:] for t in texts))


def test_random_designs_under_a_delay_bound():
    assert sum(random_check.check(shareable.recipe(seed), force=False) for seed in range(20))


@pytest.mark.parametrize("path", sorted(tools.NETLISTS.glob("*.ir")), ids=lambda path: path.stem)
def test_examples_as_pyrtl_netlists(path, tmp_path):
    design = xlsshare.load(path)
    xlsshare.save(xlsshare.optimize(design).design, tmp_path / "netlist.py")
    rows = tools.random_rows(design.main, 100)
    expected = tools.interpret(path.read_text(), design.main, rows)
    assert designs.simulated(xlsshare.load(tmp_path / "netlist.py"), rows) == expected
