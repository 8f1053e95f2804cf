"""Reals that fill a table or give a constant have the values that they have in Icarus."""

import pytest

import xlsshare
from tests.support import designs, tools

HEAD = "module m(input [3:0] at, output [63:0] y);"
FILL = """parameter real GAIN = 2.5; localparam PI = 3.14159265358979;
  reg [63:0] rom [0:15]; assign y = rom[at];
  real r, sum, steps [0:15]; integer i; reg [7:0] u; reg signed [3:0] s;
  function real taylor(input real x); real term; integer k;
    begin taylor = 1; term = 1; for (k = 1; k < 6; k = k + 1) begin
      term = term * x / k; taylor = taylor + term; end end
  endfunction
  task split(input real x, output integer whole, inout real rest);
    begin whole = $floor(x); rest = rest + x - whole; end
  endtask
  initial for (i = 0; i < 16; i = i + 1) begin r = (i - 7) / 4.0; u = 40 * i; s = i; {} end"""
FUNCTIONS = (
    "ln log10 exp sqrt floor ceil sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
CLAMPED = "r = {}; rom[i] = r != r ? 1 : r > 1e300 ? 2 : r < -1e300 ? 3 : $realtobits(r);"


@pytest.mark.parametrize(
    "statement",
    [
        "rom[i] = $rtoi(GAIN * r * 1000);",
        "rom[i] = r * 2;",
        "rom[i] = 32767 * $sin(2 * PI * i / 16) + 1e15 * i;",
        "rom[i] = $rtoi(3e8 * i);",
        "rom[i] = 1.0 * (u + u) + u / 7 + (-u) + s + $itor(s) + $sqrt(u + u);",
        "rom[i] = $clog2($rtoi($ceil(GAIN ** i))) + 2 ** r * 100 + r ** 2;",
        "rom[i] = $realtobits($atan2(r, 1.5) + $hypot(r, GAIN) + $bitstoreal($realtobits(r)));",
        "rom[i] = {r < 0, r <= 0, r == 0, r != 0, r >= 0.5, !r, r && s, r || s[0], r ? u : ~u};",
        "rom[i] = 1e6 * taylor(r);",
        "if (i == 0) sum = 0; split(r, rom[i], sum); rom[i] = rom[i] + 64 * sum;",
        "steps[i] = i ? steps[i - 1] * 1.5 : 0.3; rom[i] = steps[i];",
        "r += 1; r *= s; r++; rom[i] = r; while (r > 1) begin r /= 2; rom[i] += 256; end",
        "case (r) 0.25: rom[i] = 1; -1: rom[i] = 2; default: rom[i] = 3; endcase",
        "rom[i] = 0; repeat (r * 3) rom[i] = rom[i] + 1;",
        CLAMPED.format("1 / r"),
        CLAMPED.format("$pow(r, s / 2.0) + $exp(s * 200.0)"),
        CLAMPED.format(
            " ".join(f"i == {k} ? ${f}(0.3) :" for k, f in enumerate(FUNCTIONS.split()[2:])) + " 0"
        ),
        *(CLAMPED.format(f"${name}(r)") for name in ("ln", "log10", "atanh", "acosh")),
    ],
)
def test_a_table(statement):
    source = f"{HEAD}{FILL.replace('{}', statement)} endmodule"
    rows, design = [{"at": k} for k in range(16)], designs.from_verilog(source)
    assert designs.simulated(design, rows) == tools.numbers(tools.icarus(source, design.main, rows))


@pytest.mark.parametrize(
    "body",
    [
        "assign y = at[0] ? 0.5 * 255 : at[1] ? -2.5 : 7;",
        """function integer scaled(input integer k); real r; begin r = k; scaled = r / 0.3; end
        endfunction assign y = at * scaled(5);""",
        """reg [63:0] v; real r; integer k; assign y = v;
        always @* begin v = 0; for (k = 0; k < 4; k = k + 1) begin
          r = 1.7 ** k; if (at[k]) v = v + $rtoi(r * 10); end end""",
        "real unused; always @(at) unused = at * 0.5 + $realtime; assign y = at;",
    ],
)
def test_a_constant(body):
    source = f"{HEAD}{body} endmodule"
    tools.assert_drops_in(source, designs.from_verilog(source), count=30)


def test_an_array_of_real_parameters():
    design = designs.from_verilog(f"""{HEAD} localparam real TAPS [3] = '{{0.25, -0.5, 1}};
      logic [63:0] rom [3]; assign y = rom[at];
      initial foreach (TAPS[k]) rom[k] = (TAPS[k] + 1) * 10; endmodule""")
    assert designs.simulated(design, [{"at": k} for k in range(3)]) == [
        {"y": y} for y in (13, 5, 20)
    ]


@pytest.mark.parametrize(
    "body",
    [
        "\nassign y = at * 1.5;",
        "real r; always @*\nr = at;\nassign y = $rtoi(r + 1);",
        "real r; always @(posedge at[0]) r <= 1.5;\nassign y = $realtobits(r);",
        "localparam real T [2] = '{1.5, 2.5};\nassign y = T[at];",
        "real zero; reg [63:0] v; assign y = v; initial begin zero = 0;\nv = 1 / zero; end",
    ],
)
def test_a_real_that_needs_hardware(body):
    with pytest.raises(
        xlsshare.InputError, match=r"design.v:[23]:\d+: .*real has no form in hardware"
    ):
        designs.from_verilog(f"{HEAD}{body} endmodule")
