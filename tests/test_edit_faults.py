"""What the proof of an edit does not reach: checks, other builds, and the order of events."""

import re
import subprocess

import pytest

import xlsshare
from tests.support import tools
from tests.support.edits import edited

PORTS = "input clk, s, input [15:0] a, b, c, d, output logic [15:0] y"
BENCH = """module bench;
  reg clk = 0, s;
  reg [15:0] a, b, c, d;
  wire [15:0] y;
  integer seed = 1;
  m PARAMETERS dut(.*);
  initial repeat (40) begin
    {s, a} = $random(seed);
    {b, c} = $random(seed);
    d = $random(seed);
    #5 clk = 1;
    #1 $display(y);
    #4 $display(y);
    clk = 0;
    #5;
  end
endmodule
"""
ARMS = "wire [15:0] p_w = a * b;\nwire [15:0] q_w = c * d;\nassign y = s ? p_w : q_w;\n"
CHOICE = "assign y = s ? a * b : c * d;\n"
SHOW = "task show(input [15:0] v); $display(v); endtask\n"
CHILD = f"module child #(parameter K = 0)({PORTS});\n{ARMS}endmodule\n"


def module(body, parameters=""):
    return f"module m{parameters}({PORTS});\n{body}\nendmodule\n"


def only_in_simulation(code):
    return f"\n`ifndef SYNTHESIS\n{code}\n`endif\n"


@pytest.fixture
def assert_same_log(tmp_path):
    """Icarus prints the same for two texts, with and without the macro ALT."""
    tools.need("iverilog")

    def log(text, parameters, flags):
        (tmp_path / "all.sv").write_text(text + BENCH.replace("PARAMETERS", parameters))
        command = ["iverilog", "-g2012", "-s", "bench", *flags, "all.sv"]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=60)
        output = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True, timeout=60)
        return re.sub(r"all\.sv:\d+", "", output)

    def check(source, text, parameters=""):
        for flags in ([], ["-DALT"]) if "ALT" in source else ([],):
            assert log(source, parameters, flags) == log(text, parameters, flags), text

    return check


WATCHED = {
    "a condition": module(ARMS + 'always @(posedge clk) if (p_w[3]) $display("hit");'),
    "a case": module(ARMS + 'always @(posedge clk) case (1) p_w[3]: $display("hit"); endcase'),
    "an event": module(ARMS + 'always @(posedge p_w[0]) $display("hit");'),
    "a jump": module(
        ARMS + 'always @(posedge clk) begin : n if (p_w[3]) disable n; $display("hit"); end'
    ),
    "a condition on skipped text": module(
        ARMS + f"always @(posedge clk) if (p_w[3]) begin{only_in_simulation('$display(1);')}end"
    ),
    "an operator in a condition": module(
        CHOICE + 'always @(posedge clk) if (a * b > 16\'h8000) $display("hit");'
    ),
    "a task": module(ARMS + SHOW + "always @(posedge clk) show(p_w);"),
    "a task outside the module": SHOW + module(ARMS + "always @(posedge clk) show(p_w);"),
    "a wildcard connection": module(ARMS + only_in_simulation("probe u(.*);"))
    + "module probe(input clk, input [15:0] p_w); always @(posedge clk) $display(p_w); endmodule\n",
    "a pasted name": "`define SHOW(n) always @(posedge clk) $display(n``_w);\n"
    + module(ARMS + only_in_simulation("`SHOW(p)")),
    **{
        name: "`define U u\n`define IN(n) `U.n\n"
        + module(instances + only_in_simulation(f"always @(posedge clk) $display({path});"))
        + CHILD
        for name, instances, path in [
            ("a macro for a path", "child u(.*);", "`U.p_w"),
            ("a macro with an argument", "child u(.*);", "`IN(p_w)"),
            ("no space before the parameters", "child#(1) u(.*);", "u.p_w"),
            ("a second instance", "child v(.y(), .*), u(.*);", "u.p_w"),
        ]
    },
}


@pytest.mark.parametrize("source", WATCHED.values(), ids=WATCHED)
def test_a_message_stays_the_same(source, assert_same_log):
    assert_same_log(source, edited(source)[1])


def test_a_check_does_not_stop_a_fold_that_it_cannot_see():
    _, text = edited(module(CHOICE + "always @(posedge clk) if (s) assert (a * b != 7);"))
    assert "assign y = shared_mul;" in text and "assert (a * b != 7)" in text


def test_a_combinational_check_sees_no_wire_that_has_yet_to_settle():
    source = module("always @* begin y = s ? a * b : c * d; if (s) assert (y == b * a); end")
    assert edited(source)[1] == source


DIVIDED = """reg slow = 0, t;
reg [15:0] e, f;
always @(posedge clk) begin slow <= !slow; t <= s; e <= a; f <= b; end
"""
SAMPLER = "always @(posedge slow) y <= t ? e * f : (e + 16'd1) * ~f;"
TIMED = {
    "a delay": module("always @(posedge clk) if (s) y <= #2 a * b; else y <= #2 c * d;"),
    "a divided clock": module(DIVIDED + SAMPLER),
    "a clock that the parent divides": module(DIVIDED + "child u(.*);")
    + f"module child(input slow, t, input [15:0] e, f, output reg [15:0] y); {SAMPLER} endmodule\n",
    "a blocking assignment": module(
        "reg [15:0] e;\nalways @(posedge clk) e = a;\nalways @(posedge clk) y <= s ? e * b : c * d;"
    ),
}


@pytest.mark.parametrize("source", TIMED.values(), ids=TIMED)
def test_the_order_of_events_stays(source, assert_same_log):
    assert_same_log(source, edited(source)[1])


def either(one, other):
    return f"`ifdef ALT\n{one}\n`else\n{other}\n`endif\n"


COPIES = " e = a, f = b, g = c, h = d;"
BUILDS = {
    "a sign": module(
        either(f"wire signed [7:0]{COPIES}", f"wire [15:0]{COPIES}")
        + "assign y = s ? e * f : g * h;"
    ),
    "a width": module(
        either(f"wire [7:0]{COPIES}", f"wire [15:0]{COPIES}") + "assign y = s ? {e * f} : ~{g * h};"
    ),
    "a typedef": either("typedef logic signed [7:0] word;", "typedef logic [15:0] word;")
    + module("word e, f, g, h;\nassign e = a, f = b, g = c, h = d;\nassign y = s ? e * f : g * h;"),
    "a parameter that is missing": module(
        either("assign y = 0;", "assign y = s ? a * b : c * (d + K);"),
        " #(parameter J = 1\n`ifndef ALT\n, parameter K = 3\n`endif\n)",
    ),
    "a macro that is missing": either("", "`ifndef K\n`define K 3\n`endif")
    + module(either("assign y = 0;", "assign y = s ? a * b : c * (d + `K);")),
}


@pytest.mark.parametrize("source", BUILDS.values(), ids=BUILDS)
def test_another_macro_gets_the_original_logic(source, assert_same_log):
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text)


def test_a_range_of_enum_names_counts_for_the_guard(assert_same_log):
    source = module(
        """typedef enum logic [1:0] {S[2] = K} step;
        assign y = (a[1:0] == 0 ? a * b : 16'd0) ^ (a[1:0] == S0 ? c * d : 16'd0);""",
        " #(parameter [1:0] K = 1)",
    )
    assert_same_log(source, edited(source)[1], "#(0)")


def test_a_range_of_elements_does_not_give_a_wire_its_width():
    source = module(
        "wire [1:0][W-1:0] e = a, f = b;\nassign y = s ? {e[1:0] * f[1:0]} : ~{c * d};",
        " #(parameter W = 8)",
    )
    assert "[(SHARING ? 15 : 0):0] shared_mul" in edited(source)[1]


def test_two_sets_of_parameters_and_an_aligned_comment(assert_same_log):
    source = module("""wire [15:0] p;
        wire [11:0] q;
        child #(16) u(s, a, b, c, d, p);
        child #(12) v(!s, b[11:0], c[11:0], d[11:0], a[11:0], q);
        assign y = p ^ q;""")
    source += """module child #(parameter W = 8)(input s, [W-1:0] a, b, c, d, output [W-1:0] y);
      assign y = s ? a * b : c * d;        // the product
    endmodule
    """.replace("s, [", "s, input [")
    _, text = edited(source)
    assert "SHARING_set2" in text
    assert_same_log(source, text)


def test_a_header_that_makes_two_modules_stays(tmp_path):
    header = f"module `NAME({PORTS});\nassign y = `TEST ? a * b : c * d;\nendmodule\n"
    uses = (
        f'`define NAME {name}\n`define TEST {test}\n`include "k.vh"\n`undef NAME\n`undef TEST\n'
        for name, test in [("one", "s"), ("two", "a[0]")]
    )
    top = module("wire [15:0] p, q;\none u(.y(p), .*);\ntwo v(.y(q), .*);\nassign y = p ^ q;")
    (tmp_path / "k.vh").write_text(header)
    (tmp_path / "m.sv").write_text("".join(uses) + top)
    result = xlsshare.optimize(xlsshare.load(tmp_path / "m.sv"), keep_hierarchy=True, jobs=1)
    assert result.design.tree["k.vh"] == header.encode()
    assert any("included more than once" in note for note in result.notes)


def translated_off(code):
    return f"\n// synopsys translate_off\n{code}\n// synopsys translate_on\n"


def product(more=""):
    ports = "input [W-1:0] a, b, output [W-1:0] y"
    return f"module mul #(parameter W = 16)({ports});\nassign y = a * b;{more}\nendmodule\n"


PRODUCTS = "wire [15:0] p, q;\nmul u(a, b, p);\nmul v(c, d, q);\nassign y = s ? p : q;"


@pytest.mark.parametrize("hidden", [only_in_simulation, translated_off])
def test_an_instance_with_skipped_text_stays(hidden, assert_same_log):
    source = module(PRODUCTS) + product(hidden('initial $display("here");'))
    assert_same_log(source, edited(source)[1])


@pytest.mark.parametrize(
    "setting", ["defparam n.u.W = K;", "`ifdef ALT\ndefparam n.u.W = 8;\n`endif"]
)
def test_a_defparam_from_above_still_reaches_an_instance(setting, assert_same_log):
    source = module(f"middle n(.*);\n{setting}", " #(parameter K = 16)")
    source += f"module middle({PORTS});\n{PRODUCTS}\nendmodule\n" + product()
    assert_same_log(source, edited(source)[1], "#(8)")


STEERED = "assign y = (e ? a * b : 16'd0) ^ (s ? 16'd0 : c * d);\n"
STEERING = "reg e;\nalways @* begin e = s;" + translated_off("e = a[0];") + "end\n"
HIDDEN_STEERING = {
    "in the module": module(STEERING + STEERED),
    "in an instance": module(f"wire e;\nsteer u(s, a, e);\n{STEERED}")
    + f"module steer(s, a, e);\ninput s;\ninput [15:0] a;\noutput e;\n{STEERING}endmodule\n",
}


@pytest.mark.parametrize("source", HIDDEN_STEERING.values(), ids=HIDDEN_STEERING)
def test_no_edit_rests_on_what_skipped_text_assigns(source, assert_same_log):
    assert_same_log(source, edited(source)[1])


def test_skipped_text_may_fill_a_memory(assert_same_log):
    source = module(
        "reg [15:0] words [0:1];\ninteger i;\n"
        "always @(posedge clk) for (i = 0; i < 2; i = i + 1) if (a[i]) words[i] <= b;"
        + translated_off("initial for (i = 0; i < 2; i = i + 1) words[i] = 0;")
        + "assign y = s ? a * words[b[0]] : c * d;"
    )
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text)


@pytest.mark.parametrize("net", ["wire", "tri1"])
def test_the_drivers_of_a_bus_keep_their_z(net, assert_same_log):
    source = module(f"""{net} [15:0] bus;
        assign bus = s ? a * b : 16'bz;
        assign bus = !s && a[0] ? c * d : 16'bz;
        assign y = bus & {{16{{s | a[0]}}}};""")
    _, text = edited(source)
    assert text.count("? shared_mul : 16'bz") == 2
    assert_same_log(source, text)


def in_two_blocks(last, between=""):
    """Two registers that are never live together. The block `last` assigns the second."""
    return "`define IN a\n" + module(
        f"""reg phase = 0;
        reg [W-1:0] e, f;
        always @(posedge clk) begin phase <= !phase; if (phase) e <= `IN; y <= phase ? f : e; end
        {between}
        {last}""",
        " #(parameter W = 16)",
    )


SECOND = "always @(posedge clk) if (!phase) f <= b;"
APART = {
    "a block under a test": in_two_blocks(f"`ifndef ALT\n{SECOND}\n`endif"),
    "a macro that changes": in_two_blocks(
        SECOND, between="`ifdef ALT\n`undef IN\n`define IN c\n`endif"
    ),
}


@pytest.mark.parametrize("source", APART.values(), ids=APART)
def test_no_block_moves_across_a_directive(source, assert_same_log):
    result, text = edited(source, sequential=True)
    assert any("a directive stands between" in note for note in result.notes)
    assert_same_log(source, text)


def test_a_guard_does_not_join_the_conditions_of_a_unique_if():
    loop = "for (int i = 0; i < 2; i++) if (s == i) y = (a[W-1:0] + i) * (i ? b : c);"
    body = f"always_comb begin y = 0; unique if (d[0]) y = a; else {loop} end"
    _, text = edited(module(body, " #(parameter W = 16)"))
    assert "shared_mul" in text and "y = a; else for" in text
    block = "always @(posedge clk) unique if (phase) ; else f <= b;"
    _, text = edited(in_two_blocks(block), sequential=True)
    assert "else begin if (SHARING) e <= b; else f <= b; end" in text


UNSEEN = {
    "a task in a generate block": module(
        "reg e;\ntask one; e = s; endtask\ntask two; e = a[0]; endtask\n"
        f"if (K == 16) always @(s) one; else always @(a) two;\n{STEERED}",
        " #(parameter K = 16)",
    ),
    "a port among other items": """module m(clk, s, a, b, c, d, y);
        parameter K = 16;
        input clk, s;
        output [15:0] y;
        `ifndef OTHER
        input [27-K:0] a, b, c, d;
        always @* ;
        `endif
        assign y = s ? a * b : c * d;
        endmodule
        """,
    "a name that a block hides": module(
        "wire [K-1:0] e = a, f = b, g = c, h = d;\n"
        "if (1) begin : n localparam K = 16; assign y = s ? {e * f} : ~{g * h}; end",
        " #(parameter K = 16)",
    ),
}


@pytest.mark.parametrize("source", UNSEEN.values(), ids=UNSEEN)
def test_another_parameter_gets_the_original_logic(source, assert_same_log):
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text, "#(12)")


def test_a_function_that_is_called_from_outside_sees_the_same(assert_same_log):
    source = module("child u(.*);" + only_in_simulation("always @(posedge clk) $display(u.f(0));"))
    source += CHILD.replace(
        "endmodule", "function [15:0] f(input e); f = p_w; endfunction endmodule"
    )
    assert_same_log(source, edited(source)[1])


def test_a_block_still_wakes_for_what_its_function_reads():
    source = module("""function [15:0] f(input e); f = e ? d : ~d; endfunction
        logic [15:0] p, q;
        always @* begin p = s ? a * b : c * d; q = f(s); end
        assign y = p ^ q;""")
    result, text = edited(source)
    assert text == source
    assert any("no longer update" in note for note in result.notes)


BY_T = "assign y = t ? a * b : c * d;\n"
DELAYED = {
    "an operator": "wire [15:0] p, q; assign #7 p = a * b, q = c * d; assign y = s ? p : q;",
    "an assignment": "wire t; assign #7 t = s;" + BY_T,
    "a declaration": "wire #7 t = s;" + BY_T,
    "a gate": "wire t; buf #7 (t, s);" + BY_T,
    "a block": "logic t; always @* t <= #7 s;" + BY_T,
    "a wire further up": "wire #7 e = s; wire t = !e;" + BY_T,
    "a later select": "wire #7 t = s; wire [15:0] p = a * b, q = c * d;"
    "assign y = (s ? p : 0) ^ (t ? 0 : q);",
}


@pytest.mark.parametrize("body", DELAYED.values(), ids=DELAYED)
def test_a_delayed_value_is_seen_at_the_same_time(body, assert_same_log):
    result, text = edited(source := module(body))
    assert_same_log(source, text)
    assert any("has a delay" in note for note in result.notes)


def test_a_net_with_a_delay_stops_a_fold():  # Icarus cannot simulate one
    source = module("wire #7 t; assign t = s;" + BY_T)
    assert edited(source)[1] == source


def test_a_delay_elsewhere_does_not_stop_a_fold(assert_same_log):
    source = module("""logic [15:0] r;
        always @(posedge clk) r <= #2 s ? a * b : c * d;
        assign #1 y = r;""")
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text)


READS_B = "function [15:0] f(input e); f = e ? b : ~b; endfunction\n"
STALE = {
    "named nowhere": READS_B + "wire [15:0] e = f(a[0]); assign y = s ? e * a : c * d;",
    "named beside the call": READS_B + "assign y = (s ? f(a[0]) * a : c * d) ^ b;",
    "passed in part": READS_B + "assign y = s ? f(b[0]) * a : c * d;",
    "an event list": "always @(s) y = s ? a * b : c * d;",
}


@pytest.mark.parametrize("body", STALE.values(), ids=STALE)
def test_a_stale_value_stays_stale(body, assert_same_log):
    result, text = edited(source := module(body))
    assert_same_log(source, text)
    assert any("a simulator does not update" in note for note in result.notes)


@pytest.mark.parametrize("read", ["b", "k"], ids=["an argument", "a constant"])
def test_a_function_that_misses_no_change_does_not_stop_a_fold(read, assert_same_log):
    source = module(f"""wire [15:0] k = 5;
        function [15:0] f(input [15:0] e); f = e + {read}; endfunction
        assign y = s ? f(b) * a : c * d;""")
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text)


PEEK = "function [15:0] peek(input e); peek = p_w; endfunction\n"
IN_A_BLOCK = f"if (1) begin : g\n{ARMS}{PEEK}end\n"
UPWARD = {
    "a function": (ARMS + PEEK, "peek(0)"),
    "a block": (IN_A_BLOCK, "g.p_w"),
    "a function in a block": (IN_A_BLOCK, "g.peek(0)"),
    "the testbench's name": (ARMS, "dut.p_w"),
    "a path from the testbench": (ARMS, "bench.dut.p_w"),
    "a macro": (ARMS, "`P"),
    "a macro for the start": (ARMS, "`DUT.p_w"),
}


def with_a_leaf(body, code):
    return (
        "`define P dut.p_w\n`define DUT bench.dut\n"
        + module(body + "middle u(clk);")
        + "module middle(input clk); leaf v(clk); endmodule\n"
        + f"module leaf(input clk);{only_in_simulation(code)}endmodule\n"
    )


@pytest.mark.parametrize(("body", "name"), UPWARD.values(), ids=UPWARD)
def test_an_upward_name_sees_the_same(body, name, assert_same_log):
    source = with_a_leaf(body, f"always @(posedge clk) $display({name});")
    assert_same_log(source, edited(source)[1])


def test_a_path_within_a_lower_module_does_not_stop_a_fold():
    code = "if (1) begin : g wire p_w = clk; end always @(posedge clk) $display(g.p_w);"
    assert "shared_mul" in edited(with_a_leaf(IN_A_BLOCK, code))[1]


SHOW_PROBE = "always @(posedge clk) $display(`PROBE);"
UNKNOWN = {
    "a read": module(f"{ARMS}`ifdef ALT\n{SHOW_PROBE}\n`endif"),
    "in simulation": module(ARMS + only_in_simulation(SHOW_PROBE)),
    "through another macro": f"`define SHOW {SHOW_PROBE}\n"
    + module(f"{ARMS}`ifdef ALT\n`SHOW\n`endif"),
    "logic": module(
        ARMS.replace("assign y =", "logic [15:0] z = 0; wire [15:0] w =")
        + "assign y = w ^ z;\n`ifdef ALT\n`SAMPLE\n`endif"
    ),
    "a header": module(f'{ARMS}`ifdef ALT\n`include "later.vh"\n`endif'),
    "the end of a path": module("child u(.*);" + only_in_simulation(SHOW_PROBE.replace("`", "u.`")))
    + CHILD,
}
LATER = "`define PROBE p_w\n`define SAMPLE always @(posedge clk) z <= p_w;\n"


@pytest.mark.parametrize("source", UNKNOWN.values(), ids=UNKNOWN)
def test_a_macro_that_is_defined_later_sees_the_same(source, assert_same_log, tmp_path):
    (tmp_path / "later.vh").write_text(SHOW_PROBE + "\n")
    _, text = edited(source)
    assert "shared_mul" in text or "child" in text
    assert_same_log(LATER + source, LATER + text)


def test_an_unknown_macro_under_translate_off_leaves_the_module():
    source = module(f"{ARMS}// synthesis translate_off\n{SHOW_PROBE}\n// synthesis translate_on")
    result, text = edited(source)
    assert text == source
    assert "`PROBE, which no given file defines" in " ".join(result.notes)


SET_LATE = """logic [3:0] n = 0;
    logic t;
    always @(posedge clk) begin n <= n + 1; if (n > 9) t <= s; end
    """
BRANCHES = {
    "if": "always @(posedge clk) if (t) y <= a * b; else y <= c * d;",
    "a negation": "always @(posedge clk) if (!t) y <= a * b; else y <= c * d;",
    "a comparison": "always @* if ({t, s} == 2) y = a * b; else y = c * d;",
    "an inequality": "always @* if ({t, s} != 2) y = a * b; else y = c * d;",
    "a conjunction": "always @* if (t && s) y = a * b; else y = c * d;",
    "a disjunction": "always @* if (!t || s) y = a * b; else y = c * d;",
    "a wide comparison": "logic [7:0] k; always @(posedge clk) if (n > 9) k <= {s, 7'd1};"
    "always @* if (k == 1) y = a * b; else y = c * d;",
    "a wide inequality": "logic [7:0] k; always @(posedge clk) if (n > 9) k <= {s, 7'd1};"
    "always @* if (k != 1) y = a * b; else y = c * d;",
    "a sum or a difference": "always @* if (t) y = a * b + d; else y = a * c - d;",
    "wires": "wire [15:0] p = a * b, q = c * d; always @* if (t) y = p; else y = q;",
    "a chain": "always @* if (t) y = a * b; else if (s) y = a * c; else y = c * d;",
}


@pytest.mark.parametrize("body", BRANCHES.values(), ids=BRANCHES)
def test_a_condition_that_is_x_takes_the_else(body, assert_same_log):
    _, text = edited(source := module(SET_LATE + body))
    assert "shared_mul" in text
    assert_same_log(source, text)


def test_a_condition_that_a_parent_makes_x_takes_the_else(assert_same_log):
    source = module(SET_LATE + "child u(.s(t), .*);")
    source += f"module child({PORTS});\nalways @* if (s) y = a * b; else y = c * d;\nendmodule\n"
    _, text = edited(source)
    assert "shared_mul" in text
    assert_same_log(source, text)


def test_a_condition_with_no_operator_under_its_else_is_read_plainly():
    body = "always @(posedge clk) case (t) 0: y <= a * b; 1: y <= c * d; default: y <= 0; endcase"
    _, text = edited(module(SET_LATE.replace("logic t", "logic [1:0] t") + body))
    assert "shared_mul" in text and "===" not in text
