"""Bounds and figures: `--synthesize`, and what the estimates promise."""

import gzip
import json
from itertools import pairwise
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.tools import synthesis, yosys

PICK = "module m(input s, input [5:0] a, b, c, output [5:0] y); assign y = s ? a*b : a*c; endmodule"
TINY = tools.ROOT / "tests" / "designs" / "tiny.lib"


def by_multipliers(delay_when_shared):
    return lambda text: (
        text.count("*") - text.count("@*"),
        100 + delay_when_shared * ("shared" in text),
    )


@pytest.mark.parametrize("interval", [None, 1])
def test_a_limit_on_units_holds_in_the_least_interval_whatever_is_measured(interval):
    result = xlsshare.optimize(
        designs.from_verilog(PICK),
        synthesize=lambda text: (1 + ("shared" in text) - 0.5 * ("step_ready" in text), 100),
        max_units={"mul": 1},
        interval=interval,
    )
    assert (result.interval, designs.multipliers(result.design)) == (1, 1)


def test_an_evaluator_chooses():
    result = xlsshare.optimize(
        designs.from_verilog(PICK), synthesize=by_multipliers(5), max_delay=1.1
    )
    assert (result.measured.before, result.measured.after) == ((2, 100), (1, 105))
    assert (result.verdict, result.meets_bound) == ("proved", True)
    assert designs.multipliers(result.design) == 1


@pytest.mark.parametrize("evaluator", [by_multipliers(20), lambda text: (len(text), 100)])
def test_the_original_stays_if_the_rest_measure_slow_or_large(evaluator):
    result = xlsshare.optimize(designs.from_verilog(PICK), synthesize=evaluator, max_delay=1.1)
    assert result.is_unchanged
    assert result.measured.after == result.measured.before
    assert "no result is smaller" in result.notes[-1]


def test_a_design_is_stepped_even_if_that_measures_larger():
    design = designs.from_verilog(PICK)
    result = xlsshare.optimize(design, synthesize=lambda text: (len(text), 100), interval=2)
    assert result.interval == 2 and "step_valid" in designs.text_of(result.design, ".v")
    assert "no result is smaller" in result.notes[-1]


def test_an_evaluator_must_give_two_numbers():
    with pytest.raises(xlsshare.InputError, match="two numbers"):
        xlsshare.optimize(designs.from_verilog(PICK), synthesize=lambda _: None)


def test_yosys_measures_once_with_a_gzipped_library_in_two_files(command, monkeypatch):
    tools.need("pyosys")
    Path("m.v").write_text(PICK)
    head, *cells = TINY.read_text().split("  cell (")
    Path("gates.lib").write_text("  cell (".join([head, *cells[1:]]))
    buffers = "  cell (".join([head.replace("tiny", "buffers"), *cells[:1]]) + "}\n"
    Path("buffers.lib.gz").write_bytes(gzip.compress(buffers.encode()))
    libraries = "--synthesize", "buffers.lib.gz", "--synthesize", "gates.lib"
    first = command("opt", "m.v", *libraries, "--report", "r.json").out
    assert "measured by synthesis" in first
    measured = json.loads(Path("r.json").read_text())["measured"]
    assert 0 < measured["after"]["area"] < measured["before"]["area"]
    monkeypatch.setattr(synthesis, "synthesize", None)
    assert command("opt", "m.v", *libraries, "--report", "r.json").out == first


def test_an_old_yosys_on_the_path_gives_way(tmp_path, monkeypatch):
    tools.need("pyosys")
    (old := tmp_path / "yosys").write_text("#!/bin/sh\necho Yosys 0.23\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert yosys.yosys_version().startswith("pyosys")


def test_a_looser_bound_is_never_larger():
    design = xlsshare.load(tools.NETLISTS / "diffeq_fsm.v")
    bounds = 1.0, 1.07, 1.12, 1.14, 1.3
    results = [xlsshare.optimize(design, max_delay=bound, verify="off") for bound in bounds]
    assert all(result.meets_bound for result in results)
    assert all(loose.after.area <= tight.after.area for tight, loose in pairwise(results))
    assert results[-1].after.area < results[0].after.area


def test_the_figures_include_state():
    held = PICK.replace("assign y =", "reg [5:0] q; assign y = q; always @(posedge s) q <=")
    plain, clocked = (
        xlsshare.optimize(designs.from_verilog(t)) for t in (PICK, held.replace("s ?", "a[0] ?"))
    )
    assert clocked.before.areas["register"] == clocked.after.areas["register"] > 0
    assert clocked.after.area / clocked.before.area > plain.after.area / plain.before.area
