"""The FPGA families: their blocks are counted as Yosys counts them, and limit what is folded."""

import json
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, steps, tools
from xlsshare.tools.synthesis import synthesize_fpga

FAMILIES = ["xc7", "ecp5", "ice40up"]
SIZES = [(3, 4, 7), (8, 8, 8), (16, 16, 32), (17, 18, 35), (25, 18, 43), (19, 9, 28), (32, 32, 32)]
TWO_PRODUCTS = """module m(input clk, rst, input signed [15:0] a, b, c, d,
                            output reg signed [31:0] p, q);
  always @(posedge clk) if (rst) {p, q} <= 0; else begin p <= a * b; q <= c * d; end
endmodule"""


def estimated(text, family):
    return designs.unfolded(designs.from_verilog(text), target=family).before.resources


@pytest.mark.parametrize("family", FAMILIES)
def test_products_and_memories_take_the_blocks_that_yosys_gives_them(family):
    ports, lines = ["input clk, s, input [9:0] at, to, input [15:0] data"], []
    for k, (sign, (a, b, y)) in enumerate((s, each) for s in ("", "signed") for each in SIZES):
        ports.append(f"input {sign} [{a - 1}:0] a{k}, input {sign} [{b - 1}:0] b{k}")
        ports.append(f"output [{y - 1}:0] y{k}")
        lines.append(f"assign y{k} = a{k} * b{k};")
    ports.append("output reg [15:0] word, output [31:0] scaled, shifted")
    lines.append("assign scaled = data * 11'd1234, shifted = data * 4'd8;")
    lines.append("reg [15:0] store [0:1023];")
    lines.append("always @(posedge clk) begin if (s) store[to] <= data; word <= store[at]; end")
    text = f"module m({', '.join(ports)});\n{chr(10).join(lines)}\nendmodule"
    measured, delay = synthesize_fpga(text, family)
    assert estimated(text, family)[2:] == measured[2:]
    assert min(measured.dsps, measured.rams, measured.luts, delay) > 0


def test_a_block_takes_in_its_registers_and_its_adder():
    text = """module m(input clk, s, input signed [15:0] a, b, output reg signed [31:0] y);
      reg signed [15:0] x, h;
      always @(posedge clk) begin x <= a; if (s) h <= b; y <= y + x * h; end
    endmodule"""
    luts, flip_flops, dsps, _ = estimated(text, "xc7")
    assert (luts < 4, flip_flops, dsps) == (True, 0, 1)
    assert estimated(text, "ecp5").flip_flops == 64


def test_a_truncated_product_keeps_the_sign_with_which_it_fits_a_block():
    text = """module m(input s, input signed [17:0] a, b, c, d, output signed [17:0] y);
      assign y = s ? a * b : c * d;
    endmodule"""
    result = xlsshare.optimize(designs.from_verilog(text), target="xc7")
    measured, _ = synthesize_fpga(designs.text_of(result.design, ".v"), "xc7")
    assert (result.before.resources.dsps, result.after.resources.dsps, measured.dsps) == (2, 1, 1)


def test_a_select_that_the_adders_luts_absorb_stays_behind_the_adder():
    design = designs.from_verilog("""
      module m(input [11:0] a, c, input [3:0] b, output reg [11:0] y);
      always @* begin
        y = c;
        for (integer i = 0; i < 4; i++) y = b[i] ? (y >> 1) + a : y >> 1;
      end
    endmodule""")
    assert not xlsshare.optimize(design).is_unchanged
    assert xlsshare.optimize(design, target="fpga").is_unchanged


@pytest.mark.parametrize("family", FAMILIES)
def test_a_product_that_fits_a_block_is_not_cut(family):
    result = xlsshare.optimize(designs.from_verilog(TWO_PRODUCTS), interval=8, target=family)
    (unit,) = (each for each in result.schedule.units if each.op == "smul")
    assert (unit.width, len(unit.operators), result.after.resources.dsps) == (32, 2, 1)


@pytest.mark.parametrize(
    ("family", "sign", "most", "interval"),
    [
        *(("xc7", "signed", 2, 2), ("xc7", "", 1, 4), ("ecp5", "signed", 1, 4)),
        *(("ice40up", "", 1, 4), ("ice40up", "signed", 1, 4)),
    ],
)
def test_a_budget_of_blocks_cuts_a_wide_product_along_them(family, sign, most, interval):
    source = f"module m(input {sign} [31:0] a, b, output [63:0] y); assign y = a * b; endmodule"
    design = designs.from_verilog(source)
    result = xlsshare.optimize(design, target=family, max_units={"dsp": most})
    assert (result.interval, result.after.resources.dsps) == (interval, most)
    assert result.verdict == "proved"
    steps.assert_steps_like(source, design, designs.text_of(result.design, ".v"), result)


@pytest.mark.parametrize(
    ("family", "ports", "interval"),
    [
        # Each product takes one block, but a multiplier for both would take two.
        ("ice40up", "input [18:0] a, input [4:0] b, input [12:0] c, d, output [18:0] y, z", 2),
        ("ice40up", "input signed [23:0] a, input signed [11:0] b, input [17:0] c, input [4:0] d,"
         " output [35:0] y, z", 4),
        # It has more digits than it had blocks.
        ("xc7", "input signed [35:0] a, b, input c, d, output [71:0] y, output z", 9),
    ],
)  # fmt: skip
def test_one_block_serves_products_of_any_widths_and_signs(family, ports, interval):
    source = f"module m({ports}); assign y = a * b, z = c * d; endmodule"
    design = designs.from_verilog(source)
    result = xlsshare.optimize(design, target=family, max_units={"dsp": 1})
    assert (result.interval, result.after.resources.dsps) == (interval, 1)
    steps.assert_steps_like(source, design, designs.text_of(result.design, ".v"), result)


def test_a_very_wide_signed_product_is_cut_and_proved():
    source = "module m(input signed [255:0] a, input signed [15:0] b, output [271:0] y);"
    design = designs.from_verilog(f"{source} assign y = a * b; endmodule")
    result = xlsshare.optimize(design, target="ice40up", max_units={"dsp": 8})
    assert (result.verdict, result.after.resources.dsps <= 8) == ("proved", True)


def test_a_budget_counts_each_instance_of_an_xls_block():
    design = designs.from_ir("""package p
block square(a: bits[16], y: bits[16]) {
  a: bits[16] = input_port(name=a)
  m: bits[16] = umul(a, a)
  y: () = output_port(m, name=y)
}
top block fourth(a: bits[16], y: bits[16]) {
  instantiation u(block=square, kind=block)
  instantiation v(block=square, kind=block)
  a: bits[16] = input_port(name=a)
  to_u: () = instantiation_input(a, instantiation=u, port_name=a)
  from_u: bits[16] = instantiation_output(instantiation=u, port_name=y)
  to_v: () = instantiation_input(from_u, instantiation=v, port_name=a)
  from_v: bits[16] = instantiation_output(instantiation=v, port_name=y)
  y: () = output_port(from_v, name=y)
}""")
    assert xlsshare.optimize(design, target="xc7").after.resources.dsps == 2
    result = xlsshare.optimize(design, target="xc7", max_units={"dsp": 1})
    assert (result.interval, result.after.resources.dsps) == (2, 1)


def test_a_budget_that_kept_instances_exceed_is_said_to_be_missed():
    design = designs.from_verilog("""
      (* keep_hierarchy *) module mul(input [15:0] a, b, output [31:0] y);
        assign y = a * b;
      endmodule
      module m(input [15:0] a, b, c, output [31:0] y, z);
        mul u(a, b, y);
        assign z = a * c;
      endmodule""")
    result = xlsshare.optimize(design, synthesize="ecp5", max_units={"dsp": 1})
    assert result.notes[-2:] == (
        "dsp=1 is NOT met: the result takes 2 DSP blocks, as measured",
        "the limits on units leave out what is inside u",
    )


@pytest.mark.parametrize(
    "body", ["wire [63:0] p = a * b; assign y = p & 255;", "assign y = a[15:0] * b[15:0] + b * -1;"]
)
def test_a_budget_that_cleaning_up_meets_adds_no_cycles(body):
    source = f"module m(input [31:0] a, b, output [31:0] y); {body} endmodule"
    result = xlsshare.optimize(designs.from_verilog(source), target="ecp5", max_units={"dsp": 1})
    measured, _ = synthesize_fpga(designs.text_of(result.design, ".v"), "ecp5")
    assert (result.interval, result.verdict, measured.dsps) == (1, "proved", 1)


def test_a_budget_that_folding_meets_adds_no_cycles():
    design = xlsshare.load(tools.NETLISTS / "biquad_fsm.v")
    result = xlsshare.optimize(design, target="xc7", max_units={"dsp": 1})
    assert (result.interval, result.before.resources.dsps, result.after.resources.dsps) == (1, 5, 1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max-units", "dsp=1"], "a limit on dsp needs a target with multiplier blocks"),
        (["--synthesize", "xc7", "--synthesize", "ecp5"], "cannot go with another family"),
        (["--synthesize", "ice40"], "a family (xc7, ecp5, ice40up), not 'ice40'"),
        (["--synthesize", "cells.lib"], "cells.lib: cannot read"),
    ],
)
def test_refusals(command, flags, cause):
    assert cause in command("opt", tools.NETLISTS / "addsub32.v", *flags, status=2).err


def test_opt_measures_on_a_family_and_takes_it_as_the_target(command):
    Path("m.v").write_text(TWO_PRODUCTS)
    reports = "--report", "r.json", "--report", "r.html"
    run = command("opt", "m.v", "--interval", 2, "--synthesize", "ecp5", *reports)
    report = json.loads(Path("r.json").read_text())
    assert report["target"] == "ecp5"
    for figures in (report, report["measured"]):
        assert [figures[side]["resources"]["dsps"] for side in ("before", "after")] == [2, 1]
    assert run.out.count("DSP blocks 2 -> 1") == Path("r.html").read_text().count("DSP blocks") == 2
    assert run.out.count("LUT equivalents") == 2
    assert Path("r.html").read_text().count("<td>area, LUT equivalents") == 2


def test_a_resource_that_the_original_lacks_has_no_ratio(command):
    Path("m.v").write_text(
        "module m(input [7:0] a, b, c, output [15:0] y, z); assign y = a * b, z = b * c; endmodule"
    )
    command("opt", "m.v", "--interval", 2, "--target", "ecp5", "--report", "r.html")
    (row,) = (line for line in Path("r.html").read_text().splitlines() if "<td>flip-flops" in line)
    assert '<td class="n">0<' in row and row.endswith(">new")


def test_explore_measures_on_a_family(command):
    Path("m.v").write_text(TWO_PRODUCTS)
    run = command(
        "explore", "m.v", "-o", "out", "--interval", 2, "--synthesize", "ecp5", "--jobs", 1
    )
    points = json.loads(Path("out/points.json").read_text())["points"]
    assert {(each["interval"], each["resources"]["dsps"]) for each in points} == {(1, 2), (2, 1)}
    assert "DSP blocks 1" in run.out
