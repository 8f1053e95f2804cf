"""`-o FILE.patch`: the edits of a tree as a diff, and the same diff on the report's page."""

import html
import re
import subprocess
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.support.sources import PICK, write

PROGRAMS = {"git": ["git", "apply"], "patch": ["patch", "-p1", "--binary", "-i"]}
SAVED = {
    "plain": ("rtl/pick.v", PICK),
    "CRLF and a byte-order mark": ("pick.V", "\ufeff// naïve\r\n" + PICK.replace("\n", "\r\n")),
    "no last line end": ("my rtl/é pick.v", PICK.rstrip()),
    "quotes": ('a "b"\\c.v', PICK),
}


def apply(program, patch, folder="."):
    tools.need(program)
    subprocess.run([*PROGRAMS[program], Path(patch).absolute()], cwd=folder, check=True)


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(("name", "text"), SAVED.values(), ids=SAVED)
def test_the_patch_gives_the_tree(command, program, name, text):
    write({name: text})
    command("opt", name, "-o", "edit.patch", "-o", "out/")
    assert Path(name).read_bytes() == text.encode()
    apply(program, "edit.patch")
    written = Path("out", Path(name).name).read_bytes()
    assert Path(name).read_bytes() == written != text.encode()
    assert written.count(b"\r") in (0, written.count(b"\n"))


def test_a_source_outside_the_current_folder(command, monkeypatch):
    write({"rtl/pick.v": PICK, "build/note": ""})
    monkeypatch.chdir("build")
    assert "its paths start from .." in command("opt", "../rtl/pick.v", "-o", "edit.diff").out
    apply("git", "edit.diff", "..")
    assert "shared_mul" in Path("../rtl/pick.v").read_text()


def test_no_change_gives_an_empty_patch(command):
    write({"m.v": "module m(input a, output y); assign y = a; endmodule\n"})
    assert "every file is as it was" in command("opt", "m.v", "-o", "edit.patch").out
    assert Path("edit.patch").read_bytes() == b""


def test_from_python(command):
    design = xlsshare.load(write({"pick.v": PICK}))
    xlsshare.save(xlsshare.optimize(design, keep_hierarchy=True).design, "saved.patch")
    command("opt", "pick.v", "-o", "edit.patch")
    assert Path("saved.patch").read_text() == Path("edit.patch").read_text() != ""
    with pytest.raises(xlsshare.InputError, match="keep_hierarchy=True"):
        xlsshare.save(xlsshare.optimize(design).design, "flat.patch")


def test_only_verilog_can_be_patched(command):
    run = command("opt", tools.NETLISTS / "rv32i_alu.ir", "-o", "edit.patch", status=2)
    assert "only a Verilog design" in run.err
    assert not Path("edit.patch").exists()


def test_what_quotes_a_private_source_is_private(command):
    write({"pick.v": PICK})
    Path("pick.v").chmod(0o600)
    command("opt", "pick.v", "-o", "edit.patch", "--report", "r.html")
    assert {Path(name).stat().st_mode & 0o777 for name in ("edit.patch", "r.html")} == {0o600}


def test_the_page_has_the_diff_with_each_saving(command):
    narrow = PICK.replace("pick", "narrow").replace("15:0", "7:0")
    top = """module top(input s, input [15:0] a, b, c, output [15:0] y, output [7:0] z);
      pick u(s, a, b, c, y); narrow v(s, a[7:0], b[7:0], c[7:0], z); endmodule\n"""
    write({"m.v": PICK.replace(";\n", "; // <b>bold</b>\n", 1) + narrow + top})
    command("opt", "m.v", "-o", "edit.patch", "--report", "r.html")
    page = Path("r.html").read_text()
    shown = re.findall(r'<div class="(?:added|removed|kept|hunk)">.*?<code>(.*?)</code>', page)
    assert list(map(html.unescape, shown)) == Path("edit.patch").read_text().splitlines()[2:]
    assert "<b>bold" not in page
    beside = re.findall(r"wire \[(\d+):0\] shared_mul = [^<]*</code><strong>saves ([\d,]+)", page)
    result = xlsshare.optimize(xlsshare.load("m.v"), keep_hierarchy=True)
    assert dict(beside) == {str(e.width - 1): f"{e.saving:,.0f}" for e in result.folds}


@pytest.mark.parametrize("paths", [("pick.v", "top.v"), ("top.v", "pick.v")])
def test_a_file_that_is_read_through_a_link_too(command, paths):
    write({"pick.v": f"`ifndef G\n`define G\n{PICK}`endif\n", "top.v": '`include "link.v"\n'})
    Path("link.v").symlink_to("pick.v")
    command("opt", *paths, "-o", "edit.patch", "-o", "out/")
    apply("git", "edit.patch")
    assert "shared_mul" in Path("pick.v").read_text()
    for name in ("pick.v", "link.v"):
        assert Path("out", name).read_text() == Path("pick.v").read_text()
