"""Designs that other optimizers got wrong. Each file's comment gives the right outcome."""

import json
import re

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.ir.boundary import Effect

TRAPS = tools.ROOT / "tests" / "traps"
EXPECTED = json.loads((TRAPS / "multipliers.json").read_text())
FAMILIES = {"sums": ("add", "sub"), "shifts": ("shl", "shr", "sra"), "divisions": ("udivmod",)}


def optimized(name, **settings):
    return xlsshare.optimize(xlsshare.load(TRAPS / name), **settings)


def generated(text, name):
    """A proc as XLS builds it: the Verilog, and that read back."""
    xls = tools.xls_library()
    made = xls.Package.parse_ir(xls.optimize_ir(text, name)).schedule_and_codegen(
        generator="pipeline",
        pipeline_stages=1,
        delay_model="unit",
        with_delay_model=True,
        reset="rst",
        streaming_channel_valid_suffix="_valid",
        streaming_channel_ready_suffix="_ready",
        module_name=name,
        use_system_verilog=False,
    )
    return made.get_verilog_text()


def assert_same_behaviour(path, design):
    source, entity = path.read_text(), design.main
    if entity.kind == "module":
        clocks = [port.name for port in entity.ports("input") if port.name in ("clk", "clock")]
        tools.assert_drops_in(source, design, clocks)
    elif entity.kind == "fn" and "assert(" not in source:
        rows = tools.random_rows(entity, 200)
        written = designs.text_of(design, ".ir")
        assert tools.interpret(written, entity, rows) == tools.interpret(source, entity, rows)
    elif entity.kind == "proc" and path.stem != "reply_follows_request":  # it needs two stages
        result = designs.from_verilog(generated(designs.text_of(design, ".ir"), path.stem))
        tools.assert_drops_in(generated(source, path.stem), result, ["clk"], {"rst": 1})
    else:
        assert xlsshare.verify(xlsshare.load(path), design)


def test_every_trap_has_an_outcome():
    assert {path.name for path in TRAPS.iterdir()} == {*EXPECTED, "multipliers.json"}


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name] != "refuse"])
def test_trap(name):
    design, wanted = xlsshare.load(TRAPS / name), EXPECTED[name]
    result = xlsshare.optimize(design)
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note]
    if wanted == "keep all":
        assert designs.multipliers(designs.forced(design).design) == designs.multipliers(design)
    elif wanted == "no larger":
        assert (result.folds, result.after.area <= result.before.area) == ((), True)
    else:
        assert designs.multipliers(result.design) <= wanted
    assert_same_behaviour(TRAPS / name, result.design)


@pytest.mark.parametrize(
    ("name", "family", "left"),
    [
        ("add_sub_with_flag.v", "sums", 1),
        ("calls_in_both_arms.ir", "sums", 1),
        ("crossed_chains.ir", "shifts", 2),
        ("shift_and_slice_overrun.ir", "shifts", 1),
        ("swapped_operands.v", "shifts", 1),
        ("swapped_operands.v", "divisions", 1),
    ],
)
def test_other_operators(name, family, left):
    ops = designs.ops(designs.forced(xlsshare.load(TRAPS / name)).design)
    assert sum(ops[op] for op in FAMILIES[family]) == left


def test_a_late_selector_stops_a_fold_under_a_bound():
    result = optimized("late_selector.v", max_delay=1.0)
    assert (designs.multipliers(result.design), result.meets_bound) == (3, True)


def test_an_assert_is_kept():
    design = optimized("assert_reads_product.ir").design
    assert [effect.op for effect in design.main.each(Effect)] == ["assert"]
    assert re.search(r'= assert\(.*label="fits_limit"', designs.text_of(design, ".ir"))


def test_an_existing_loop_is_refused_by_name_and_line():
    with pytest.raises(xlsshare.InputError, match=r"\.v:\d+.*a combinational loop runs through \w"):
        optimized("existing_select_loop.v")
