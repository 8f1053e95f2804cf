"""Reports say what was shared, when, and where in the source."""

import json
import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.binding.mappings import default_mapper

LATE = tools.ROOT / "tests" / "traps" / "late_selector.v"
REPEATS = """module m(input s, input [15:0] a, b, c, d, output [15:0] y, z);
  wire [15:0] p = a * b;
  wire [15:0] q = b * a;
  wire [15:0] r = c * d;
  assign y = s ? p ^ (q >> 1) : r;
  wire [15:0] t = a / d;
  wire [15:0] u = a % d;
  assign z = t ^ u;
endmodule"""
# Rounds of gates, of which none is worth a multiplexer.
ROUNDS = 6
MIX = "\n".join(
    [
        "fn mix(x: u16, k: u16) -> u16 {",
        *(
            f"    let x = (x ^ (x >> {n})) & (k | (x << {n})) ^ (k >> 1);"
            for n in range(1, ROUNDS + 1)
        ),
        "    x",
        "}",
        "fn unmix(x: u16, k: u16) -> u16 { mix(!x, k) }",
        "fn main(op: u2, a: u16, b: u16, c: u16, k: u16) -> u16 {",
        "    match op {",
        "        u2:0 => mix(a, k),",
        "        u2:1 => unmix(b, k),",
        "        u2:2 => k,",
        "        _ => mix(c, k),",
        "    }",
        "}",
    ]
)


def report_of(command, *arguments):
    out = command("opt", *arguments, "--report", "r.json", "--report", "r.html").out
    return out, json.loads(Path("r.json").read_text()), Path("r.html").read_text()


@pytest.mark.parametrize("name", ["rv32i_alu.x", "rv32i_alu.ir"])
def test_a_member_has_its_condition_its_adapter_and_its_line_of_dslx(command, name):
    if name.endswith(".x"):
        tools.need("xls")
    out, report, page = report_of(
        command, tools.NETLISTS / name, "--verify", "off", "--max-delay", 2
    )
    lines = (tools.NETLISTS / "rv32i_alu.x").read_text().splitlines()
    (line,) = (number for number, text in enumerate(lines, 1) if "a - b" in text)
    (member,) = (m for fold in report["folds"] for m in fold["members"] if m["op"] == "sub")
    assert (member["condition"], member["adapted"]) == ("op == 1", "one operand inverted")
    assert f"rv32i_alu.x:{line}:" in member["place"]
    assert re.search(rf"when op == 1: \S+ \(sub32, rv32i_alu.x:{line}\), one operand inverted", out)
    assert all(text in page for text in ("op == 1", f"rv32i_alu.x:{line}", "one operand inverted"))


def test_nodes_with_one_position_keep_their_own_ops(tmp_path):
    (path := tmp_path / "p.ir").write_text(
        'package p\nfile_number 0 "p.x"\ntop fn f(a: bits[8], b: bits[8]) -> bits[8] {\n'
        "  s: bits[8] = add(a, b, pos=[(0,1,4)])\n"
        "  t: bits[8] = umul(s, b, pos=[(0,1,4)])\n"
        "  u: bits[8] = shll(t, b, pos=[(7,1,4)])\n"
        "  ret v: bits[8] = sub(u, a, pos=[(0,1,5)])\n}"
    )
    entity = xlsshare.load(path).main
    places = dict(origin for origin in entity.graph.origins if origin)
    assert [entity.xls_nodes[places[name]].op for name in "stuv"] == ["add", "umul", "shll", "sub"]
    assert [places[name][:2] for name in "stuv"] == [
        *[("p.x", 2)] * 2,
        (str(path), 6),  # no file has the number 7
        ("p.x", 2),
    ]


def test_every_built_in_mapping_has_words():
    from xlsshare.report.account.adapters import how_adapted
    from xlsshare.transforms.remarks import Fold, Operator

    fold = Fold("shared", "other", 8, (), 0, "m")
    for mapping in default_mapper().mappings:
        for op in mapping.ops:
            assert mapping.name not in how_adapted(
                Operator("x", repr(op), 8, None, mapping.name), fold
            )


def test_an_operator_that_repeats_another_is_not_missing(command):
    Path("m.v").write_text(REPEATS)
    out, report, page = report_of(command, "m.v")
    (fold,) = report["folds"]
    by_line = {member["place"].split(":")[1]: member for member in fold["members"]}
    assert sorted(by_line) == ["2", "3", "4"]
    assert by_line["3"]["merged_into"] == by_line["2"]["name"]
    (change,) = report["changes"]
    assert (change["outcome"], change["place"].split(":")[1]) == ("merged", "7")
    assert "1 merged" in out and "m.v:7" in page
    assert "m.v:7): merged: " in command("explain", "m.v").out


def test_operators_that_become_equal_on_a_shared_unit_are_not_missing():
    result = xlsshare.optimize(xlsshare.load(tools.NETLISTS / "biquad_fsm.v"), verify="off")
    names = {member.name for fold in result.folds for member in fold.members}
    assert {"add_12", "add_13", "sub_14", "sub_15"} <= names


def test_a_rewritten_operator_is_not_missing():
    design = designs.from_verilog(
        "module m(input [15:0] a, b, c, output [15:0] y);\n"
        "wire [15:0] p = a * b;\nwire [15:0] q = a * c;\nassign y = p + q; endmodule"
    )
    changes = {change.operator.name: change for change in xlsshare.optimize(design).changes}
    assert {(changes[name].operator.op, changes[name].outcome) for name in "pq"} == {
        ("umul", "rewritten")
    }


def test_a_cone_is_told_as_the_calls_that_became_one(command):
    tools.need("xls")
    Path("mixer.x").write_text(MIX)
    first = ROUNDS + 7
    headline = f"three calls of mix, at lines {first}, {first + 1} and {first + 3}, became one"
    out, report, page = report_of(command, "mixer.x")
    (fold,) = report["folds"]
    assert [(part["name"], part["condition"]) for part in fold["parts"]] == [
        ("mix", "op == 0"),
        ("unmix, which calls mix too", "op == 1"),
        ("mix", "op == 3"),
    ]
    design = xlsshare.optimize(xlsshare.load("mixer.x"), verify="off").design
    comment = "\n".join(design.main.comments[fold["name"]])
    for text in (out, page, comment, command("explain", "mixer.x").out):
        assert headline in text and "op == 3" in text and "invoke." not in text


def test_a_cone_in_verilog_is_told_by_its_instances():
    rounds = "".join(
        f"wire [15:0] x{n} = (x{n - 1} ^ x{n - 1} >> {n}) & (k | x{n - 1} << {n}) ^ k >> 1;\n"
        for n in range(1, ROUNDS + 1)
    )
    design = designs.from_verilog(
        f"module mix(input [15:0] x0, k, output [15:0] y);\n{rounds}assign y = x{ROUNDS};\n"
        "endmodule\nmodule m(input s, input [15:0] a, b, k, output [15:0] y);\n"
        "wire [15:0] p, q; mix left(a, k, p); mix right(b, k, q); assign y = s ? p : q; endmodule"
    )
    (fold,) = xlsshare.optimize(design, verify="off").folds
    assert fold.headline == "the logic of left and right became one"
    assert {part.name: part.condition for part in fold.parts} == {"left": "s", "right": "!s"}


def test_with_no_fold_the_reason_is_the_flag(command):
    _, _, page = report_of(command, LATE, "--no-fold")
    assert "--no-fold" in page and "not tried" in page and "pay" not in page


def test_the_bound_is_the_reason_for_a_cone_that_it_rules_out(command):
    tools.need("xls")
    late = MIX.replace("match op {", "match (a * b * c)[14:16] {")
    Path("mixer.x").write_text(late)
    assert ": shared: " in command("explain", "mixer.x", "--node", "*/x__2").out
    out = command("explain", "mixer.x", "--node", "*/x__2", "--max-delay", "1").out
    assert {line.split(": ")[1] for line in out.splitlines()} == {"too slow"}


def test_a_missed_bound_heads_the_summary(command):
    out, _, page = report_of(command, LATE, "--max-delay", "0.5")
    assert out.splitlines()[0].endswith("the delay bound is NOT met")
    assert "too slow" in page and "ps late" not in page


def test_an_unchanged_design_claims_no_merge(command):
    Path("m.v").write_text(
        "module m(input clk, input [31:0] a, b, output reg [31:0] y, z);\n"
        "always @(posedge clk) begin\ny <= a + b;\nz <= a + b; end endmodule"
    )
    out, report, page = report_of(command, "m.v", "-o", "out/")
    assert report["changes"]
    assert "every file is as it was" in out and "merged" not in out
    assert "left to synthesis" in page
