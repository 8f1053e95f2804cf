"""Verilog-2005 files that use SystemVerilog's keywords as names."""

import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, sources, tools
from xlsshare.readers.verilog.old_names import OLD_NAMES

BENCH = """module bench; reg [7:0] a; wire [7:0] y; integer k; top u(a, y);
  initial for (k = 0; k < 256; k = k + 1) begin a = k; #1 $display(y); end endmodule"""
TOP = "module top(input [7:0] a, output [7:0] y);"
DESIGNS = {
    "ports and modules": {
        "top.v": f"{TOP} program final(.byte(a), .do(y)); endmodule",
        "child.v": """module program #(parameter type = 3)(byte, do); // the byte to do
          input [7:0] byte; output reg [7:0] do; wire this = byte[0];
          function [7:0] return(input [7:0] int); return = int + type; endfunction
          always @* begin : break reg [7:0] new;
            new = return(byte); do = this ? new * byte : byte * ~byte + "do";
          end
        endmodule""",
    },
    "a use that parses as a type": {
        "top.v": f'{TOP}\n`include "wires.inc"\nassign y = byte[3] + bit; endmodule',
        "wires.inc": "wire [7:0] byte = ~a, bit = a;\n",
    },
    "macros": {
        "names.v": "`define NAME byte\n`define USE(x) (`NAME + x)\n",
        "top.v": f"{TOP} wire [7:0] `NAME = ~a; assign y = `USE(a[1]); endmodule",
    },
    "the type logic": {
        "top.v": f"{TOP} logic [7:0] do; always @* do = a[0] ? a * a : a * ~a;\n"
        " assign y = do; endmodule"
    },
    "a kept instance": {
        "top.v": f"""{TOP} (* keep_hierarchy *) bit u(.byte(a), .do(y)); endmodule
        module bit(input [7:0] byte, output [7:0] do); assign do = ~byte; endmodule"""
    },
}


def _prints(standard, *files):
    tools.need("iverilog")
    Path("bench.v").write_text(BENCH)
    subprocess.run(["iverilog", f"-g{standard}", "-o", "sim", "bench.v", *files], check=True)
    return subprocess.run(["vvp", "sim"], capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", DESIGNS)
def test_the_netlist_compiles_in_both_languages(command, name):
    files = sources.write(DESIGNS[name])
    command("opt", *files, "-o", "out.v", "--jobs", 1)
    assert _prints(2005, *files) == _prints(2005, "out.v") == _prints(2012, "out.v")


def test_a_tree_compiles_as_its_source_did(command):
    files = sources.write(DESIGNS["ports and modules"])
    command("opt", *files, "-o", "tree/", "--jobs", 1)
    assert "shared_" in Path("tree/child.v").read_text()
    assert _prints(2005, *files) == _prints(2005, "tree/top.v", "tree/child.v")
    command("verify", "tree/files.f", "tree/files.f")


def test_beside_files_of_systemverilog(command):
    files = {
        "old.v": "module old(input [7:0] byte, output [7:0] do); assign do = byte + 1; endmodule",
        "new.v": """module young(input byte a, output logic [7:0] y);
          always_comb do y = a + 2; while (0); endmodule""",
        "top.sv": f"{TOP} byte m; old u(.\\byte (a), .\\do (m)); young v(m, y); endmodule",
    }
    assert designs.simulated(xlsshare.load(sources.write(files)), [{"a": 4}]) == [{"y": 7}]


def test_every_keyword():
    wires = "".join(f"wire [7:0] {name} = a;" for name in sorted(OLD_NAMES))
    design = designs.from_verilog(
        f"{TOP}{wires} assign y = {'+'.join(sorted(OLD_NAMES))}; endmodule"
    )
    assert designs.simulated(design, [{"a": 1}]) == [{"y": len(OLD_NAMES)}]


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("top.v", "wire bit = 1, do = oops;", "top.v:2:20: use of undeclared identifier 'oops'"),
        ("top.v", "wire bit;\nassign = 1;", "top.v:3:8: syntax error"),
        ("top.v", "int k; wire byte;", "top.v:2:"),
        ("top.sv", "wire [7:0] byte;", "top.sv:2:"),
    ],
)
def test_an_error_keeps_its_place(command, name, body, message):
    sources.write({name: f"{TOP}\n{body} endmodule"})
    assert message in command("opt", name, status=2).err
