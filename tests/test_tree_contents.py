"""Which files a tree holds, and the permissions of all that is written."""

import os
import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.support.sources import PICK, write
from xlsshare.support import files

WIRE = "module top(input a, output y); assign y = a;\n{}\nendmodule\n"


def tree():
    return sorted(str(p.relative_to("out")) for p in Path("out").rglob("*") if p.is_file())


def mode(name):
    return Path(name).stat().st_mode & 0o777


@pytest.fixture(autouse=True)
def _usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


def test_a_header_that_no_source_names_stays_behind(command):
    top = WIRE.format('// `include "old.vh"\n/* `include "old.vh" */')
    write({"top.v": top, "old.vh": "", "other_product.vh": "", "inc/key.svh": ""})
    command("opt", "top.v", "-I", "inc", "-o", "out/")
    assert tree() == ["files.f", "top.v"]


def test_what_only_a_simulator_reads_comes_along(command):
    body = """`define LATE "late.inc"
        `ifndef SYNTHESIS
        `include "sim/checks.vh"
        `include `LATE
        `elsif NEVER
        `include "missing.vh"
        `endif
        // synthesis translate_off
        reg [7:0] words [0:0];
        initial begin $readmemh("words.hex", words); $display(words[0], `A, `B); end
        // synthesis translate_on"""
    named = {"sim/checks.vh": '`include "deep.h"\n', "sim/deep.h": "`define A 1\n"}
    named |= {"late.inc": "`define B 2\n", "words.hex": "2a\n"}
    write({"top.v": WIRE.format(body), "sim/other.vh": ""} | named)
    command("opt", "top.v", "-o", "out/")
    assert tree() == sorted(["files.f", "top.v", *named])
    tools.need("iverilog")
    subprocess.run(["iverilog", "-g2012", "-o", "sim.vvp", "-f", "files.f"], cwd="out", check=True)
    printed = subprocess.run(["vvp", "sim.vvp"], cwd="out", check=True, capture_output=True)
    assert printed.stdout.split() == [b"42", b"1", b"2"]


@pytest.mark.parametrize(("here", "copied"), [("1", ["t.hex"]), ("2", [])])
def test_a_table_that_the_current_folder_hides_stays_behind(command, here, copied):
    body = '`ifndef SYNTHESIS\nreg t [0:0]; initial $readmemh("t.hex", t);\n`endif'
    write({"rtl/top.v": WIRE.format(body), "rtl/t.hex": "1", "t.hex": here})
    command("opt", "rtl/top.v", "-o", "out/")
    assert tree() == ["files.f", *copied, "top.v"]


@pytest.mark.parametrize(
    ("instance", "libraries"),
    [
        ("cell_a u(a);", ["a.v", "b.v"]),
        ("`ifndef SYNTHESIS\ncell_b u(a);\n`endif", ["b.v"]),
        ("", []),
        ("`define CELL(x) cell_``x\n`CELL(c) u(a);", ["a.v", "b.v", "c.v", "c.vh"]),
    ],
)
def test_a_library_comes_along_only_if_it_is_used(command, instance, libraries):
    write(
        {
            "all.f": "top.v -top top -v a.v -v b.v -v c.v",
            "top.v": WIRE.format(instance),
            "a.v": "module cell_a(input a); cell_b u(a); endmodule",
            "b.v": "module cell_b(input a); endmodule",
            "c.v": '`include "c.vh"\nmodule cell_c(input a); endmodule',
            "c.vh": "",
        }
    )
    command("opt", "all.f", "-o", "out/")
    assert tree() == [*libraries, "files.f", "top.v"]
    assert xlsshare.verify(xlsshare.load("all.f"), xlsshare.load("out/files.f", top="top"))


def test_files_and_folders_keep_their_permissions(command):
    top = WIRE.format('`include "key.vh"')
    write({"rtl/top.v": top, "rtl/key.vh": "", "rtl/ip/pick.v": PICK, "old.v": "", "team.v": ""})
    modes = {"rtl": 0o750, "rtl/top.v": 0o664, "rtl/key.vh": 0o400, "rtl/ip": 0o700}
    modes |= {"rtl/ip/pick.v": 0o600, "old.v": 0o600, "team.v": 0o664}
    for name, each in modes.items():
        Path(name).chmod(each)
    outputs = "-oold.v", "-oteam.v", "-onew.v", "-oout/"
    command("opt", "rtl/top.v", "rtl/ip/pick.v", "--top", "pick", *outputs)
    assert Path("out/ip/pick.v").read_text() != PICK
    assert {name: mode(name.replace("rtl", "out")) for name in modes} == modes
    assert mode("new.v") == 0o644


@pytest.mark.parametrize(("source", "old"), [(0o600, 0o644), (0o644, 0o600)])
def test_a_copy_over_an_old_one_opens_neither(command, source, old):
    write({"top.v": WIRE.format(""), "out/top.v": ""})
    Path("top.v").chmod(source)
    Path("out/top.v").chmod(old)
    xlsshare.save(xlsshare.optimize(xlsshare.load("top.v"), keep_hierarchy=True).design, "out/")
    assert mode("out/top.v") == 0o600


def test_a_netlist_that_is_the_private_source_itself_is_private(command):
    write({"top.v": WIRE.format("// not for others")})
    Path("top.v").chmod(0o600)
    command("opt", "top.v", "-o", "out.v")
    assert ("not for others" in Path("out.v").read_text(), mode("out.v")) == (True, 0o600)


def test_a_copy_whose_original_is_not_found_again_is_private(command, monkeypatch):
    write({"rtl/top.v": WIRE.format("")})
    Path("rtl/top.v").chmod(0o600)
    design = xlsshare.optimize(xlsshare.load("rtl/top.v"), keep_hierarchy=True).design
    monkeypatch.chdir("rtl")
    xlsshare.save(design, "out/")
    assert (mode("out"), mode("out/top.v")) == (0o700, 0o600)


def test_a_staged_file_is_private_from_the_start(command, monkeypatch):
    Path("out.v").touch(0o600)
    seen = []
    monkeypatch.setattr(files, "_copy_permissions", lambda path, _: seen.append(mode(path)))
    files.write_files({Path("out.v"): "text"})
    assert seen == [0o600]


def test_a_copy_in_another_group_gives_that_group_nothing(command, monkeypatch):
    Path("source.v").touch(0o640)
    try:
        os.chown("source.v", -1, max(os.getgid(), *os.getgroups(), 0) + (os.getuid() == 0))
    except PermissionError:
        pytest.skip("this user has only one group")
    files.write_files({Path("same.v"): ""}, {Path("same.v"): Path("source.v")})
    assert (mode("same.v"), Path("same.v").stat().st_gid) == (0o640, Path("source.v").stat().st_gid)
    if Path("source.v").stat().st_gid != os.getgid():
        monkeypatch.setattr(os, "chown", lambda *_: None)
        files.write_files({Path("other.v"): ""}, {Path("other.v"): Path("source.v")})
        assert mode("other.v") == 0o600


REFERENCES = {
    "out of its folder and back": ("../rtl/k.vh", "rtl/k.vh", []),
    "from a folder above the sources": ("rtl/k.vh", "rtl/k.vh", ["-I", "."]),
    "beside it, under an include folder": ("k.vh", "rtl/k.vh", ["-I", "."]),
    "up from a folder with no other use": ("../k.vh", "inc/k.vh", ["-I", "inc/sub"]),
}


@pytest.mark.parametrize(("name", "header", "flags"), REFERENCES.values(), ids=REFERENCES)
def test_the_name_of_a_header_still_leads_to_it(command, name, header, flags):
    source = f'`include "{name}"\n{PICK}'
    write({"rtl/pick.v": source, header: "`define K 1\n", "inc/sub/other": ""})
    command("opt", "rtl/pick.v", *flags, "-o", "out/")
    assert "shared_mul" in next(Path("out").rglob("pick.v")).read_text()
    tools.need("iverilog")
    subprocess.run(["iverilog", "-o", "sim.vvp", "-f", "files.f"], cwd="out", check=True)
