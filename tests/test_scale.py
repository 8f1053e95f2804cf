"""Shapes that once stalled a pass, and `--time-limit`. The clock here is a counter, not time."""

import json
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import xlsshare
from tests.support import designs, large, tools
from xlsshare.solvers import bdd
from xlsshare.support import deadline

MUL = tools.NETLISTS / "rv32m_mul.ir"


@pytest.mark.parametrize(
    ("shape", "size"), [("ladder", 100), ("bit_case", 100), ("opcodes", 70), ("wide_alu", 1024)]
)
def test_one_multiplier_is_left(shape, size):
    source = large.SHAPES[shape](size).verilog
    result = xlsshare.optimize(designs.from_verilog(source), jobs=1)
    assert (result.verdict, designs.multipliers(result.design)) == ("proved", 1)
    entity = result.design.main
    rows = tools.random_rows(entity, 40)
    if "s" in rows[0]:  # so that late arms are taken too
        rows = [row | {"s": row["s"] >> 2 * k << 2 * k} for k, row in enumerate(rows, 10)]
    old, new = (
        tools.icarus(t, entity, rows) for t in (source, designs.text_of(result.design, ".v"))
    )
    assert old == new


def test_a_wide_shift_is_cut_to_what_is_read():
    result = xlsshare.optimize(designs.from_verilog(large.wide_shift(19).verilog))
    assert (result.verdict, len(result.folds)) == ("proved", 1)
    assert max(node.width for node in result.design.main.graph.nodes) == 32


@pytest.fixture
def ticks(monkeypatch):
    """A clock on which a second passes at each look."""
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=count().__next__))


def test_any_time_limit_gives_a_proved_result(ticks):
    design = designs.from_ir(large.lanes(3).ir)
    results = [xlsshare.optimize(design, time_limit=2**k, jobs=1) for k in range(2, 14)]
    assert {result.verdict for result in results} == {"proved"}
    assert results[0].is_unchanged and results[0].reached_time_limit
    assert not results[-1].reached_time_limit
    partial = [r for r in results if r.reached_time_limit and not r.is_unchanged]
    assert partial
    for result in partial:
        assert results[-1].after.area <= result.after.area < result.before.area
        assert designs.multipliers(result.design) < designs.multipliers(design)
        xlsshare.assert_behaves_alike(design, result.design)


def test_each_command_says_that_it_reached_the_limit(command, ticks):
    assert "time limit" in command("opt", MUL, "--time-limit", 2, "--report", "r.json").out
    assert json.loads(Path("r.json").read_text())["reached_time_limit"]
    command("opt", MUL, "-o", "shared.ir")
    assert (
        "undecided: the time"
        in command("verify", MUL, "shared.ir", "--time-limit", 1, status=3).out
    )
    assert "time limit" in command("explore", MUL, "-o", "out", "--time-limit", 1, "--jobs", 1).err
    assert not list(Path("out").glob("cache/*"))
    assert "above 0" in command("opt", MUL, "--time-limit", 0, status=2).err


def test_forgetting_the_answers_of_diagrams_changes_no_result(monkeypatch):
    design = xlsshare.load(tools.NETLISTS / "rv32i_alu.ir")
    usual = xlsshare.optimize(design, jobs=1)
    monkeypatch.setattr(bdd, "_NODES_BETWEEN_FORGETTING", 8)
    forgetful = xlsshare.optimize(design, jobs=1)
    assert usual.folds and forgetful.after.fingerprint == usual.after.fingerprint
