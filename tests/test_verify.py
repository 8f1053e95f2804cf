"""`verify` and `simulate`: across formats, with no hints, and with counterexamples that replay."""

import csv
import io
import json
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

COUNTER = """module m(input clk, input [23:0] a, b, output [23:0] y);
  reg [23:0] total = 0;
  reg [23:0] store [0:3];
  always @(posedge clk) begin total <= total + a; store[a[1:0]] <= b; end
  assign y = (total ^ store[b[1:0]]) {};
endmodule"""


def table(run):
    return list(csv.DictReader(io.StringIO(run.out)))


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        ("rv32m_mul.ir", ".v"),
        ("rv32i_alu.ir", ".py"),
        ("dsp_modes.ir", ".ir"),
        ("diffeq_fsm.v", ".py"),
    ],
)
def test_a_written_result_proves_with_no_hints(command, name, suffix):
    command("opt", tools.NETLISTS / name, "-o", f"result{suffix}")
    assert command("verify", tools.NETLISTS / name, f"result{suffix}").out == "proved\n"


@pytest.mark.parametrize("vectors", ["case.csv", "case.jsonl"])
def test_a_rare_difference_replays_with_its_state(command, vectors):
    Path("one.v").write_text(COUNTER.format(""))
    Path("two.v").write_text(COUNTER.format("^ ({total, store[b[1:0]]} == 48'h123456abcdef)"))
    run = command("verify", "one.v", "two.v", "--counterexample", vectors, status=1)
    verdict, inputs = run.out.splitlines()
    assert json.loads(inputs)["total"] == 0x123456
    ours, theirs = (
        table(command("simulate", name, "--vectors", vectors))[0]["y"]
        for name in ("one.v", "two.v")
    )
    assert verdict == f"different: y is {ours} in the first design and {theirs} in the second"
    assert ours != theirs


def test_what_no_solver_finishes_is_undecided():
    ports = "a:32 b:32 c:32"
    one = designs.function(ports, "p: bits[32] = umul(a, b)\nr: bits[32] = umul(p, c)")
    other = designs.function(ports, "p: bits[32] = udiv(a, b)\nr: bits[32] = umod(p, c)")
    assert xlsshare.verify(one, other).verdict == "different"
    restored = designs.function(
        "a:32 b:32",
        """q: bits[32] = udiv(a, b)
        m: bits[32] = umod(a, b)
        p: bits[32] = umul(q, b)
        t: bits[32] = add(p, m)
        z: bits[1] = or_reduce(b)
        r: bits[32] = sel(z, cases=[a, t])""",
    )
    plain = designs.function("a:32 b:32", "r: bits[32] = identity(a)")
    found = xlsshare.verify(restored, plain, budget=100)
    assert (found.verdict, bool(found), found.counterexample) == ("undecided", False, None)


def test_designs_with_other_ports_are_not_compared(command):
    pair = tools.NETLISTS / "rv32m_mul.ir", tools.NETLISTS / "divrem16.ir"
    assert "the designs cannot be compared: the input" in command("verify", *pair, status=2).err


def test_random_rows_follow_the_seed_and_give_a_vcd(command):
    design = tools.NETLISTS / "rv32m_mul.ir"
    first, again, other = (
        command("simulate", design, "--seed", s, "--vcd", "w.vcd") for s in "112"
    )
    assert first == again != other
    low = [row for row in table(first) if row["op"] == "0"]
    assert low
    assert all(int(row["out"]) == int(row["a"]) * int(row["b"]) % 2**32 for row in low)
    assert "$var wire 32 out" in Path("w.vcd").read_text()


@pytest.mark.parametrize("delimiter", ",;\t")
def test_expected_outputs_are_checked(command, delimiter):
    text = "\ufeff# größe\r\nop,a,b,out\r\n0,0x10,-1,-16\r\n0,3,4,13\r\n"
    Path("v.CSV").write_bytes(text.replace(",", delimiter).encode())
    run = command("simulate", tools.NETLISTS / "rv32m_mul.ir", "--vectors", "v.CSV", status=1)
    assert run.err == "v.CSV:4: out is 12, not 13\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.csv", "op,a\n0,1\n", "v.csv:2: the input 'b' has no value"),
        ("v.csv", "op,a,b\n4,1,1\n", "v.csv:2: 0x4 does not fit in the 2 bits of 'op'"),
        ("v.csv", "op,a,b\n0,1\n", "v.csv:2: 2 values stand under 3 names"),
        ("v.csv", "op,a,b,c\n0,1,1,1\n", "v.csv:2: there is no port 'c'"),
        ("v.csv", "op,a,b\n0,1,1\n#N/A,1,1\n", "v.csv:3: 'op' needs a whole number"),
        ("v.csv", "op,a,b\n", "v.csv: there are no rows"),
        ("v.jsonl", '{"op": 0, "a": 1.5, "b": 1}', "v.jsonl:1: 'a' needs a whole number"),
        ("v.jsonl", '\n{"op": ', "v.jsonl:2:8: Expecting value"),
    ],
)
def test_bad_vectors(command, name, text, message):
    Path(name).write_text(text)
    design = tools.NETLISTS / "rv32m_mul.ir"
    run = command("simulate", design, "--vectors", name, "--vcd", "w.vcd", status=2)
    assert run.err.startswith(f"error: {message}")
    assert (run.out, Path("w.vcd").exists()) == ("", False)
