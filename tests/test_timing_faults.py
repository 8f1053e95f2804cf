"""Streams that must be refused since their beats depend on time, and some that must not be."""

import pyrtl
import pytest

import xlsshare
from tests.support import designs
from xlsshare.errors import InputError

STAGE = """module t(input clk, rst, s_valid, output s_ready, input [15:0] s_data,
    output reg m_valid, input m_ready, output reg [7:0] m_data);
  assign s_ready = !m_valid || m_ready;
  wire go = s_valid && s_ready;
  wire [7:0] a = s_data[3:0] * s_data[7:4], b = s_data[11:8] * s_data[15:12];
  always @(posedge clk) if (rst) m_valid <= 0; else if (s_ready) m_valid <= s_valid;
  {}
  always @(posedge clk) begin {} if (go) m_data <= {}; end
endmodule"""


def stepped(source):
    design = designs.from_verilog(source)
    options = {"interval": 2, "stream": ["s_*", "m_*"], "reset": "rst"}
    return design, xlsshare.optimize(design, jobs=1, effort="low", **options)


def assert_same_beats(source):
    design, result = stepped(source)
    assert result.verdict == "proved"
    xlsshare.assert_behaves_alike(design, result.design, stream=["s_*", "m_*"], cycles=16)


@pytest.mark.parametrize(
    ("update", "cause"),
    [
        ("if (rst) n <= 20; else if (go) n <= 0; else if (n != 20) n <= n + 1;", "follows another"),
        ("if (rst || go) n <= 0; else if (!s_ready && n != 20) n <= n + 1;", "is stalled"),
        ("if (rst) n <= 0; else if (n != 20) n <= n + 1;", "follows the reset"),
    ],
)
def test_a_timer_that_stops_is_refused_by_name(update, cause):
    with pytest.raises(InputError, match=f": n can change in a cycle with no handshake.*{cause}"):
        stepped(STAGE.format("reg [4:0] n;", update, "n == 20 ? a : b"))


def test_a_hazard_that_only_rare_data_show_is_refused():
    update = "if (rst) {p, q, v} <= 0; else begin v <= go; if (go) p <= a; if (v) q <= p; end"
    with pytest.raises(InputError, match="a beat depends on how soon it follows another"):
        stepped(STAGE.format("reg [7:0] p, q; reg v;", update, "s_data == 16'h1234 ? q : b"))


def test_the_state_of_a_core_needs_no_reset():
    assert_same_beats(STAGE.format("reg [7:0] q = 3;", "if (go) q <= q + a;", "q + b"))


def test_a_last_flag_may_load_in_a_cycle_with_no_beat():
    assert_same_beats("""module t(input clk, rst, s_valid, s_last, output s_ready,
        input [15:0] s_data, output reg m_valid, input m_ready, output reg [7:0] m_data);
      assign s_ready = !m_valid || m_ready;
      reg v, last; reg [7:0] p, sum;
      always @(posedge clk) begin
        if (s_ready) begin
          p <= s_data[3:0] * s_data[7:4] + s_data[11:8] * s_data[15:12];
          last <= s_last; m_data <= sum + p;
        end
        if (rst) {v, m_valid, sum} <= 0;
        else if (s_ready) begin
          v <= s_valid; m_valid <= v && last;
          if (v) sum <= last ? 0 : sum + p;
        end
      end
    endmodule""")


def test_a_stream_names_an_assertion_that_it_cannot_keep():
    with pyrtl.set_working_block(block := pyrtl.Block()):
        valid, ready, data = (
            pyrtl.Input(*e) for e in [(1, "s_valid"), (1, "m_ready"), (8, "s_data")]
        )
        for name, value in {"s_ready": ready, "m_valid": valid, "m_data": data * data}.items():
            output = pyrtl.Output(len(value), name)
            output <<= value
        pyrtl.rtl_assert(data != 3, ValueError("three"))
    with pytest.raises(xlsshare.InputError, match="cannot keep an rtl_assert"):
        xlsshare.optimize(xlsshare.load(block), interval=2, stream=["s_*", "m_*"])
