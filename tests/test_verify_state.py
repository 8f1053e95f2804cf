"""`verify` does not call designs equal that differ outside their logic."""

from pathlib import Path

import pytest

import xlsshare
from tests.support import designs

COUNTER = """module m(input clk, input [3:0] a, output reg [3:0] y {});
  always @(posedge clk) y <= y + a; endmodule"""
LATCH = "module m(input e, a, output reg y {}); always @* if (e) y = a; endmodule"
MEMORY = """module m(input clk, other, s, input [2:0] a, input [3:0] d, output [3:0] y);
  reg [3:0] words [0:{last}]; {start} assign y = words[a];
  always @(posedge {first}) if (s) words[a] <= d;
  always @(posedge {second}) if (!s) words[a] <= ~d;
endmodule"""


def memory(last=5, start="", first="clk", second="clk"):
    return MEMORY.format(last=last, start=start, first=first, second=second)


def verdicts(*texts, **options):
    """In both orders."""
    one, other = map(designs.from_verilog, texts)
    return {xlsshare.verify(*pair, **options).verdict for pair in ((one, other), (other, one))}


@pytest.mark.parametrize(
    "texts",
    [
        (COUNTER.format("= 5"), COUNTER.format("")),
        (COUNTER.format("= 0"), COUNTER.format("")),
        (COUNTER.format("= 5"), COUNTER.format("= 4'b01x1")),
        (LATCH.format("= 1"), LATCH.format("")),
        (memory(start="initial words[2] = 7;"), memory()),
    ],
    ids=["register", "zero", "one bit", "latch", "memory"],
)
def test_a_start_value_that_only_one_design_gives(texts):
    assert verdicts(*texts) == {"different"}
    assert "proved" not in verdicts(*texts, sequential=True)
    assert verdicts(texts[0], texts[0]) == verdicts(texts[1], texts[1]) == {"proved"}


@pytest.mark.parametrize(
    ("start", "verdict"), [("", "proved"), ("= 0", "proved"), ("= 5", "different")]
)
def test_a_pyrtl_register_starts_at_zero(command, start, verdict):
    Path("open.v").write_text(COUNTER.format(""))
    command("opt", "open.v", "-o", "zero.py")
    source = designs.from_verilog(COUNTER.format(start))
    assert xlsshare.verify(source, xlsshare.load("zero.py")).verdict == verdict


def test_memories_of_unlike_sizes_are_not_compared():
    with pytest.raises(xlsshare.InputError, match="'words' does not have the same addresses"):
        verdicts(memory(last=5), memory(last=4))


def test_each_write_counts_on_its_own_clock():
    source = memory(second="other")
    swapped = source.replace("(s) words[a] <= d", "(!s) words[a] <= ~d")
    swapped = "(s) words[a] <= d".join(swapped.rsplit("(!s) words[a] <= ~d", 1))
    assert verdicts(source, swapped) == verdicts(source, memory()) == {"different"}
    assert verdicts(source, source) == {"proved"}


def test_an_output_that_is_named_like_the_pin_of_a_register():
    text = """module m(input clk, a, output \\r.d , y); reg r; always @(posedge clk) r <= a;
      assign y = r, \\r.d = {}a; endmodule"""
    assert verdicts(text.format(""), text.format("!")) == {"different"}


KEPT = "(* keep_hierarchy *) module unit(input a, output y); assign y = {}a; endmodule\n"
TOP = "module m(input a, output y); unit u(a, y); endmodule\n"


def test_a_kept_module_must_be_the_same():
    assert verdicts(KEPT.format("") + TOP, KEPT.format("!") + TOP) == {"undecided"}
    assert verdicts(KEPT.format("") + TOP, KEPT.format("/* as it was */\n") + TOP) == {"proved"}


def test_a_kept_module_in_another_file_must_be_the_same(command):
    Path("top.v").write_text(TOP)
    for name, sign in (("one", ""), ("other", "!")):
        Path(f"{name}.v").write_text(KEPT.format(sign))
        Path(f"{name}.f").write_text(f"top.v\n{name}.v\n")
    command("verify", "one.f", "one.f")
    assert "unit is not declared alike" in command("verify", "one.f", "other.f", status=3).out


PROCS = """package p
chan x(bits[4], id=0, kind=streaming, ops=send_receive, flow_control=ready_valid, fifo_depth={n})
chan y(bits[4], id=1, kind=streaming, ops=send_only, flow_control=ready_valid)
proc {name}() {{
  start: token = literal(value=token)
  value: bits[4] = literal(value={value})
  sent: token = send(start, value, channel=x)
}}
top proc relay() {{
  start: token = literal(value=token)
  got: (token, bits[4]) = receive(start, channel=x)
  after: token = tuple_index(got, index=0)
  data: bits[4] = tuple_index(got, index=1)
  sent: token = send(after, data, channel=y)
}}
"""


def test_all_of_a_network_of_procs_is_compared():
    def network(depth=1, name="feeder", value=3):
        return designs.from_ir(PROCS.format(n=depth, name=name, value=value))

    assert xlsshare.verify(network(), network())
    assert xlsshare.verify(network(), network(value=4)).verdict == "different"
    assert xlsshare.verify(network(), network(depth=0)).verdict == "undecided"
    with pytest.raises(xlsshare.InputError, match="'feeder' is in only one"):
        xlsshare.verify(network(), network(name="source", value=4))


def accumulator(start):
    import pyrtl

    block = pyrtl.Block()
    with pyrtl.set_working_block(block):
        a, y = pyrtl.Input(4, "a"), pyrtl.Output(4, "y")
        total, words = pyrtl.Register(4, "total", reset_value=start), pyrtl.MemBlock(4, 4, "words")
        words[a] <<= total
        total.next <<= total + words[a]
        y <<= total
    return xlsshare.load(block)


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize("start", [0, 5])
def test_a_pyrtl_design_equals_its_verilog_which_starts_by_a_reset(start, sequential):
    verilog = designs.from_verilog(designs.text_of(accumulator(start), ".v"))
    assert xlsshare.verify(accumulator(start), verilog, sequential=sequential)
    assert xlsshare.verify(verilog, accumulator(start), sequential=sequential)
    found = xlsshare.verify(accumulator(3), verilog, sequential=sequential)
    assert not found and "ports" not in found.detail
