"""What Yosys is given for `--synthesize`, and what is kept of its answers."""

import json
import tempfile
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.support.sources import TINY, write
from xlsshare.cost.model import Cost
from xlsshare.flow.measured import text_to_measure
from xlsshare.tools import synthesis

TOP = """module top(input [3:0] a, b, output [3:0] y);
  wire [3:0] p;
  {}inner #(.W(4)) u(a + b, p);
  assign y = p - a;
endmodule
"""
INNER = "module inner #(parameter W = 1)(input [W-1:0] i, output [W-1:0] o); {} endmodule\n"
CUBE = INNER.format("assign o = i * i * i;")


def measured(files):
    tools.need("pyosys")
    design, evaluator = xlsshare.load(write(files)), synthesis.CachedSynthesis([TINY])
    return evaluator(text_to_measure(design, evaluator))


def test_a_path_through_a_kept_instance_is_measured(command):
    flat = measured({"m.v": TOP.format("") + CUBE})
    boxed = measured({"m.v": TOP.format(""), "stub.v": "(* blackbox *) " + INNER.format("")})
    assert 0 < boxed.delay < 0.7 * flat.delay
    in_parts = {
        "types.sv": "package types; typedef logic [3:0] word; endpackage",
        "m.v": TOP.format("(* keep_hierarchy *) "),
        "inner.sv": INNER.format("types::word w; assign o = w; cube u(i, w);"),
        "cube.sv": "module cube(input [3:0] i, output [3:0] o); assign o = i * i * i; endmodule",
    }
    for files in ({"m.v": f"{TOP.format('')}(* keep_hierarchy *) {CUBE}"}, in_parts):
        assert measured(files) == pytest.approx(flat, rel=0.2)


def test_a_kept_instance_finds_its_table_and_a_new_table_is_measured_anew(command):
    body = 'reg [3:0] t [0:15]; initial $readmemh("t.hex", t); assign o = t[i];'
    files = {"m.v": TOP.format("(* dont_touch *) "), "my ip/inner.v": INNER.format(body)}
    plain = measured(files | {"my ip/t.hex": "0 " * 16})
    assert plain.area < measured(files | {"my ip/t.hex": " ".join("93e07c15a2f48b6d")}).area


def test_a_stub_file_and_an_odd_temporary_folder(command, monkeypatch):
    tools.need("pyosys")
    (scratch := Path("my tmp's; \"x").absolute()).mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", None)
    files = write({"m.v": TOP.format("").replace("+", "^"), "stub.v": INNER.format("")})
    command("opt", *files, "--synthesize", TINY, "--report", "r.json")
    assert json.loads(Path("r.json").read_text())["measured"]["before"]["delay"] > 0
    assert not list(scratch.iterdir())


def test_the_users_own_flow_gets_only_the_netlist(command):
    design = xlsshare.load(write({"m.v": TOP.format(""), "stub.v": INNER.format("")}))
    assert "module inner" not in text_to_measure(design, lambda _: (1, 1))


@pytest.mark.parametrize(
    "damage", ["", "[NaN, 2]", "[-1, 2]", '"12"', "[0, 0]", "{}", "[" * 9999, "one digit"]
)
def test_a_bad_entry_of_the_cache_is_made_again(tmp_path, monkeypatch, damage):
    calls = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(synthesis, "yosys_version", lambda: "")
    monkeypatch.setattr(synthesis, "synthesize", lambda *_: calls.append(1) or Cost(7.5, 9.0))
    measure = synthesis.CachedSynthesis([TINY])
    measure("text")
    (entry,) = tmp_path.rglob("*.json")
    entry.write_text(entry.read_text().replace("7.5", "1.5") if damage == "one digit" else damage)
    assert [measure("text"), measure("text"), len(calls)] == [(7.5, 9), (7.5, 9), 2]
