"""A changed module is its own text, with a few wires added and the folded code replaced."""

import difflib
import re
from pathlib import Path

import pytest

from tests.support import designs, random_edits, random_sequential, tools
from tests.support.edits import assert_alike, assert_no_new_warning, edited
from xlsshare.ir.boundary import Register

PORTS = "input clk, rst, s, input [1:0] op, input [15:0] a, b, c, d, output logic [15:0] y"


def module(body, parameters="", after=""):
    lines = "\n".join(f"  {line.strip()}" for line in body.strip().splitlines())
    return f"module m{parameters}({PORTS});\n{lines}\nendmodule\n{after}"


def changed_lines(source, text, sign):
    lines = difflib.ndiff(source.splitlines(), text.splitlines())
    return [line[2:].strip() for line in lines if line[0] == sign]


def multipliers(text, **parameters):
    return designs.multipliers(designs.from_verilog(text, top="m", parameters=parameters))


def test_the_edit_of_a_state_machine():
    source = (tools.NETLISTS / "diffeq_fsm.v").read_text()
    _, text = edited(source, "diffeq_fsm.v")
    assert all(re.match(r"\d: begin|default: ", e) for e in changed_lines(source, text, "-"))
    assert len(changed_lines(source, text, "+")) <= 2 * len(source.splitlines())
    assert "// One multiplier for u * dx, t1 * t2 and t3 * dx." in text
    assert re.search(r"wire \[15:0\] shared_mul_\w = state == 2 \? t2 : dx;", text)
    assert designs.multipliers(designs.from_verilog(text)) == 1
    assert_alike(source, text, count=200)
    assert_no_new_warning(source, text, "diffeq_fsm")


TIMES = "module times(input [15:0] x, z, output [15:0] r);\n  assign r = x * z;\nendmodule\n"
FORMS = {
    "an assignment": "assign y = s ? a * b : c * d;",
    "named arms": "wire [15:0] p = a * b;\nwire [15:0] q = c * d;\nassign y = s ? p : q;",
    "a clocked block": "always_ff @(posedge clk) if (s) y <= a * b; else y <= c * d + 16'd1;",
    "a list of events": "always @(s or a or b or c or d) if (s) y = a * b; else y = ~(c * d);",
    "a temporary": """logic [15:0] t;
        always @* begin
          t = a ^ b;
          if (s) t = t * c; else t = (t | d) * d;
          y = t + a;
        end""",
    "a function": """function automatic [15:0] f(input [15:0] x, z); f = x * z ^ x; endfunction
        assign y = s ? f(a, b) : f(c, d);""",
    "a loop": """always @* begin
          y = a;
          for (int k = 0; k < 3; k++) if (op == 2'(k)) y = (b >> k) * c;
        end""",
    "a generate block": "if (1) begin : one\nassign y = s ? a * b : c * d;\nend",
    "the use of a macro": "`define MUL(x, z) ((x) * (z))\nassign y = s ? `MUL(a, b) : ~`MUL(c, d);",
    "a macro's argument": "`define PICK(x, z) (s ? (x) : ~(z))\nassign y = `PICK(a * b, c * d);",
    "two instances": """wire [15:0] p, q;
        times one(a, b, p);
        times other(.x(c), .z(d), .r(q));
        assign y = s ? p : q;""",
    "two instances in one statement": """wire [15:0] p, q;
        times one(a, b, p), other(c, d, q);
        assign y = s ? p : q;""",
    "operands that are declared later": """wire [15:0] p = s ? a * b : 16'd0;
        wire [15:0] late = c ^ d;
        assign y = p | (s ? 16'd0 : late * d);""",
    "mixed signs": "assign y = s ? 16'($signed(a[7:0]) * $signed(b[7:0])) : c * d;",
}


@pytest.mark.parametrize("body", FORMS.values(), ids=FORMS)
def test_each_form_of_a_fold(body):
    source = module(body, after=TIMES * ("times" in body))
    _, text = edited(source)
    assert multipliers(text) == 1 < multipliers(source)
    assert_alike(source, text)
    assert_no_new_warning(source, text)


def test_each_iteration_of_a_generate_loop_gets_the_same_lines():
    source = module("""for (genvar k = 0; k < 2; k++) begin : lane
        assign y[8*k +: 8] = op[k] ? a[8*k +: 8] * b[8*k +: 8] : c[8*k +: 8] * d[8*k +: 8];
        end""")
    _, text = edited(source)
    assert (multipliers(text), text.count("wire [7:0] shared_mul =")) == (2, 1)
    assert_alike(source, text)
    assert_no_new_warning(source, text)


def test_conditions_use_the_names_of_an_enum():
    source = module("""typedef enum logic [1:0] {IDLE, SCALE, MIX, DONE} state_t;
        state_t state;
        always_ff @(posedge clk)
          if (rst) state <= IDLE;
          else case (state)
            IDLE: state <= SCALE;
            SCALE: begin y <= a * b; state <= MIX; end
            MIX: begin y <= y * c; state <= DONE; end
            default: state <= IDLE;
          endcase""")
    _, text = edited(source)
    assert re.search(r"shared_mul_a = state == (SCALE|MIX) \? \w : \w;", text)
    assert_alike(source, text)


def test_every_other_byte_stays():
    source = module("""// naïve
        /* verilator lint_off UNUSED */ wire spare = clk; /* verilator lint_on UNUSED */
        `ifdef TRACE
        initial $display("on");
        `endif
        assign y = s ? a * b : c * d;   // the result
        always @(posedge clk) assert (!rst || !$isunknown(s));""")
    _, text = edited(source)
    assert changed_lines(source, text, "-") == ["assign y = s ? a * b : c * d;   // the result"]
    assert re.search(r"assign y = shared_mul; +// the result", text)


@pytest.mark.parametrize(
    "watcher",
    [
        "always @(posedge clk) assert (p != 7);",
        'always @(posedge clk) $display("%d", p);',
        "`ifdef DEBUG\nwire [15:0] seen = p;\n`endif",
        "// synthesis translate_off\nwire [15:0] seen = p;\n// synthesis translate_on",
    ],
)
def test_a_signal_that_a_check_can_see_keeps_its_value(watcher):
    source = module(f"""wire [15:0] p = a * b;
        assign y = op == 0 ? p : op == 1 ? c * d : a * d;
        {watcher}""")
    _, text = edited(source)
    assert "wire [15:0] p = a * b;" in text
    assert multipliers(text) == 2


def test_other_parameters_get_the_original_logic():
    source = module(
        "assign y = s ? 16'(a[W-1:0] * b[W-1:0]) : 16'(c[W-1:0] * d[W-1:0]);",
        " #(parameter int W = 12)",
    )
    _, text = edited(source)
    assert (multipliers(text), multipliers(text, W=7), text.count("module ")) == (1, 2, 1)
    for width in (12, 7, 16):
        assert_alike(source, text, {"W": width})
    assert_no_new_warning(source, text)


@pytest.mark.parametrize(
    "unrelated",
    [
        "`ifdef ALT\nwire same = s;\n`else\nwire same = op == 2;\n`endif",
        "wire same = op == N;",
        "localparam [1:0] TWO = N;\nwire same = op == TWO;",
    ],
)
def test_new_logic_reads_nothing_that_the_guard_does_not_cover(unrelated):
    source = module(
        f"""{unrelated}
        logic [15:0] t;
        always @* case (op) 2: t = a * b; 1: t = c * d; default: t = a * d; endcase
        assign y = t;""",
        " #(parameter [1:0] N = 2)",
    )
    source = source.replace("logic [15:0] y", "logic [15:0] y, output z").replace(
        "endmodule", "  assign z = same;\nendmodule"
    )
    _, text = edited(source)
    assert multipliers(text) == 1
    assert_alike(source, text, {"N": 1}, "`define ALT\n")


def test_a_wildcard_connection_counts_for_the_guard():
    source = module(
        "wire t;\nopposite #(N) u(.*);\nassign y = (s ? a * b : 16'd0) ^ (t ? c * d : 16'd0);",
        " #(parameter [0:0] N = 1)",
        "module opposite #(parameter [0:0] N = 1)(input s, output t); assign t = s ^ N; endmodule",
    )
    _, text = edited(source)
    assert multipliers(text) == 1
    assert_alike(source, text, {"N": 0})


def test_a_fold_that_is_not_worth_its_lines_is_left_with_a_note():
    source = module("""wire [2:0] p = op[0] ? a[2:0] + b[2:0] : d[2:0] + c[2:0];
        wire [15:0] q = s ? a * b : c * d;
        assign y = q ^ {13'd0, p};""")
    result, text = edited(source)
    assert (multipliers(text), "shared_add" in text) == (1, False)
    assert any("out of proportion to its gain" in note for note in result.notes)


def test_the_estimate_is_that_of_the_edited_text():
    result, text = edited((tools.NETLISTS / "biquad_fsm.v").read_text(), "biquad_fsm.v")
    again = designs.unfolded(designs.from_verilog(text))
    assert result.after.area == pytest.approx(again.before.area)


STEPS = """logic [1:0] state;
    logic [15:0] first, second;
    always @(posedge clk) state <= rst ? 2'd0 : state + 2'd1;
    always @(posedge clk) if (state == 0) first <= a * b;
    always @(posedge clk) if (state == 2) second <= c * d;
    always @(posedge clk) if (state == 1) y <= first; else if (state == 3) y <= y ^ second;"""


@pytest.mark.parametrize("parameters", ["", " #(parameter [1:0] N = 2)"])
def test_merged_registers(parameters):
    source = module(STEPS.replace("== 2", "== N") if parameters else STEPS, parameters)
    result, text = edited(source, sequential=True)
    assert result.registers and re.search(r"// \w+ is now kept in \w+\.", text)
    assert len(list(designs.from_verilog(text).main.each(Register))) == 3
    assert_alike(source, text)
    if parameters:
        assert_alike(source, text, {"N": 0})


def test_a_register_that_a_check_can_see_is_not_merged():
    source = module(STEPS + "\nalways @(posedge clk) assert (first != second);")
    _, text = edited(source, sequential=True)
    assert len(list(designs.from_verilog(text).main.each(Register))) == 4


def test_an_assumption_stands_in_the_text():
    source = module("assign y = (op[0] ? a * b : 16'd0) | (op[1] ? c * d : 16'd0);")
    _, text = edited(source, assume=["!(op[0] && op[1])"])
    assert multipliers(text) == 1
    assert "only while !(op[0] && op[1])" in text


def test_a_module_is_edited_for_each_set_of_parameters(command):
    source = """module pick #(parameter W = 8)(input s, input [W-1:0] a, b, output [W-1:0] y);
      assign y = s ? a * b : b * b;
    endmodule
    module m(input s, input [15:0] a, b, output [15:0] y, output [11:0] z);
      pick #(16) wide(s, a, b, y);
      pick #(12) narrow(s, a[11:0], b[15:4], z);
    endmodule\n"""
    Path("m.v").write_text(source)
    command("opt", "m.v", "-o", "out/")
    text = Path("out/m.v").read_text()
    assert (multipliers(text), text.count("module pick")) == (2, 1)
    assert_alike(source, text)
    assert_no_new_warning(source, text)


@pytest.mark.parametrize("seed", [1, 2, 3, 5, 6, 7, 9, 10, 11, 13, 17, 19, 22, 31, 41, 42])
def test_random_designs(seed):
    assert random_edits.check(seed) in ("edited", "unchanged")


@pytest.mark.parametrize("seed", range(4))
def test_random_state_machines(seed):
    source = random_sequential.design(seed)
    assert_alike(source, edited(source, "m.v", sequential=True)[1], count=200)
