"""Which input is taken as the reset, and what `--sequential` then rests on."""

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.analysis.port_names import reset_name
from xlsshare.analysis.reset import analyze_reset
from xlsshare.report.text import summary

HIGH = "rst", "RESET", "sys_rst", "sysReset", "rst_i", "i_rst", "arst", "rst0", "core_rst_sync"
LOW = "rst_n", "rstn", "nrst", "n_reset", "rst_ni", "aresetn", "HRESETn", "PRESETn", "sysResetN"
OTHER = "first", "burst", "worst_case", "preset", "res", "restart", "firstBeat", "resets", "cursty"


@pytest.mark.parametrize(
    ("name", "level"),
    [(name, level) for names, level in ((HIGH, 1), (LOW, 0), (OTHER, None)) for name in names],
)
def test_only_a_whole_word_names_a_reset(name, level):
    found = reset_name(name)
    assert (found and found.level) == level


def counters(inputs, first, second, events=("", ""), initial=""):
    """Two counters, each of which is cleared under its own condition."""
    return designs.from_verilog(f"""module m(input clk, {inputs}, output reg [3:0] p{initial}, q);
      always @(posedge clk {events[0]}) if ({first}) p <= 0; else p <= p + 1;
      always @(posedge clk {events[1]}) if ({second}) q <= 0; else q <= q + p;
    endmodule""").main


@pytest.mark.parametrize(
    ("inputs", "first", "second", "wanted"),
    [
        ("acc_rst, rst", "rst", "rst || acc_rst", "rst=1"),
        ("soft_reset, rst_n", "!rst_n || soft_reset", "!rst_n || soft_reset", "rst_n=0"),
        ("reset", "!reset", "!reset", "reset=0"),
        ("clear, rst", "rst || clear", "clear", "rst=1"),
        ("first, sys_rst", "sys_rst", "sys_rst || first", "sys_rst=1"),
        ("first, burst", "first", "first || burst", ()),
        ("rst_a, rst_b", "rst_a", "rst_b", ("rst_a", "rst_b")),
        ("rst, reset", "rst || reset", "rst || reset", ("rst", "reset")),
        ("rst, all_rst", "rst || all_rst", "all_rst", ("rst", "all_rst")),
        ("acc_rst, init", "init", "init || acc_rst", ("acc_rst", "init")),
    ],
)
def test_a_reset_must_be_likelier_than_every_other_input(inputs, first, second, wanted):
    found = analyze_reset(counters(inputs, first, second))
    assert (str(found.signal) if found.signal else found.candidates) == wanted


def test_an_asynchronous_reset_needs_no_name_unless_the_design_can_start_without_it():
    events = ("or negedge por", "or negedge por")
    found = analyze_reset(counters("por", "!por", "!por", events))
    assert (str(found.signal), found.basis) == ("por=0", "wiring")
    found = analyze_reset(counters("por", "!por", "!por", events, initial=" = 0"))
    assert (found.signal, found.candidates) == (None, ("por",))


@pytest.mark.parametrize(("test", "is_clear"), [("rst", True), ("!rst", False)])
def test_a_reset_that_loads_a_seed_must_do_so_at_the_level_of_its_name(test, is_clear):
    source = f"""module m(input clk, rst, input [3:0] seed, output reg [3:0] q);
      always @(posedge clk) if ({test}) q <= seed; else q <= q + 1; endmodule"""
    assert analyze_reset(designs.from_verilog(source).main).is_level_clear == is_clear


@pytest.mark.parametrize(("test", "is_clear"), [("!rst", True), ("rst", False)])
def test_so_must_one_that_only_switches_an_output_off(test, is_clear):
    source = (
        f"module m(input rst, input [3:0] a, output [3:0] y); assign y = {test} ? a : 0; endmodule"
    )
    assert analyze_reset(designs.from_verilog(source).main).is_level_clear == is_clear


NO_RESET = """module m(input clk, beat, {name}, input [7:0] a, b, output reg [15:0] z, y);
  reg after, busy = 1;
  always @(posedge clk)
    if ({name}) begin busy <= 1; after <= 0; end
    else if (beat) begin after <= busy; busy <= !busy; end
  always @(posedge clk) begin
    if (after) z <= a * a;
    if (busy) y <= a * b;
  end
endmodule"""


@pytest.mark.parametrize("name", ["first", "burst", "clear", "res"])
def test_sequential_does_not_rest_on_an_input_that_only_acts_like_a_reset(name):
    source = NO_RESET.format(name=name)
    design = designs.from_verilog(source)
    result = xlsshare.optimize(design, sequential=True, jobs=1)
    rows = [{"beat": 1, name: 0, "a": 3, "b": 5}] * 4
    texts = source, designs.text_of(result.design, ".v")
    tools.assert_refines(
        *(tools.icarus(text, design.main, rows, ["clk"], "dut.after = 1;") for text in texts)
    )
    told = "\n".join(summary(result))
    assert f"none was taken; it may be {name}" in told and "--reset NAME" in told


def test_sequential_names_the_reset_that_it_took():
    for name, given, how in ("first", "first", "as --reset says"), ("rst", None, "found by its"):
        design = designs.from_verilog(NO_RESET.format(name=name).replace("busy = 1", "busy"))
        result = xlsshare.optimize(design, sequential=True, reset=given, jobs=1)
        assert result.start == f"the first reset ({name}=1)"
        assert any(line.startswith(f"reset    {name}=1, {how}") for line in summary(result))
        assert xlsshare.verify(design, result.design, sequential=True, reset=given)


def test_a_difference_with_no_reset_asks_for_one():
    source = NO_RESET.format(name="clear")
    one, other = (designs.from_verilog(source.replace("a * a", x)) for x in ("a * a", "a"))
    with pytest.raises(AssertionError, match="if it is clear, name it with --reset"):
        xlsshare.assert_behaves_alike(one, other, sequential=True)


def test_the_simulator_applies_the_reset_that_the_optimizer_finds():
    source = """module m(input clk, por, output reg [3:0] q);
      always @(posedge clk or negedge por) if (!por) q <= {}; else q <= q + 1; endmodule"""
    one, other = (designs.from_verilog(source.format(value)) for value in (5, 6))
    with pytest.raises(AssertionError, match="cycle 0: q is 5"):
        xlsshare.assert_behaves_alike(one, other, [{"por": 1}], sequential=True)
