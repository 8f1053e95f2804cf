"""A file that is not UTF-8 is read if that does no harm, and otherwise the error says so."""

from pathlib import Path

import pytest

import xlsshare
from tests.support.sources import FILES, MODEL, TINY, write

OTHERS = {
    "model.json": MODEL,
    "rows.csv": "a\n1\n",
    "m.ir": "package m\n",
    "m.py": "def build(): pass\n",
    "cells.lib": TINY.read_text(),
}
COMMANDS = dict.fromkeys(FILES.keys() - {"rtl/checks.v"}, "opt all.f") | {
    "model.json": "opt all.f --target model.json",
    "rows.csv": "simulate all.f --vectors rows.csv",
    "m.ir": "fingerprint m.ir",
    "m.py": "opt m.py",
    "cells.lib": "opt all.f --synthesize cells.lib",
}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"], ids=["marked", "unmarked"])
@pytest.mark.parametrize("name", sorted(COMMANDS))
def test_utf_16(command, name, encoding):
    write(FILES | OTHERS)
    Path(name).write_text(Path(name).read_text(), encoding)
    assert f"{name}: this is not UTF-8" in command(*COMMANDS[name].split(), status=2).err


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"cells.lib"}))
def test_latin_1_outside_a_comment(command, name):
    write(FILES | OTHERS)
    Path(name).write_text(f"größe{Path(name).read_text()}", "latin-1")
    error = command(*COMMANDS[name].split(), status=2).err
    assert (name in error, error.count("line 1 is not UTF-8")) == (True, 1), error


def test_latin_1_in_comments_does_no_harm_and_gets_no_blame(command):
    write(FILES)
    clean = xlsshare.fingerprint(xlsshare.load("all.f"))
    for name, text in FILES.items():
        Path(name).write_text(f"// größe\n/* é\n é */\n{text}", "latin-1")
    assert xlsshare.fingerprint(xlsshare.load("all.f")) == clean
    Path("cells.v").write_bytes(Path("cells.v").read_bytes().replace(b"~a", b"~"))
    assert "UTF-8" not in command("opt", "all.f", status=2).err


def test_a_module_in_utf_16_that_a_python_design_imports(command):
    Path("m.py").write_text("import wide_text")
    Path("wide_text.py").write_text("WIDTH = 4", "utf-16")
    assert "wide_text.py: this is not UTF-8" in command("opt", "m.py", status=2).err
