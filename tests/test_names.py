"""Users' names stay text in everything that is written."""

import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

NAMES = ["it's", "</script><script>alert(1)</script>", "=cmd", "class", "module", "$pyrtl", "1$x$"]
SOURCE = """
module m(input \\{0} , input [11:0] \\{2} , \\{3} , \\{4} , output [23:0] \\{5} );
  wire [23:0] \\{1} = \\{2} * \\{3} ;
  wire [23:0] \\{6} = \\{2} * \\{4} ;
  assign \\{5} = \\{0} ? \\{1} : \\{6} ;
endmodule
""".format(*NAMES)
PYRTL = """import pyrtl
NAME = {name!r}
def build():
    a, y = pyrtl.Input(4, {name!r}), pyrtl.Output(4, "y")
    y <<= ~a
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def is_inert_and_offline(self):
        links = [value for key, value in self.attributes if key in ("src", "href", "xlink:href")]
        is_local = all(link.startswith(("#", "netlists/")) for link in links)
        has_handler = any(key.startswith("on") for key, _ in self.attributes)
        return is_local and not has_handler and not self.tags & {"script", "img", "link"}


def test_netlists_and_reports(command):
    Path("m.v").write_text(SOURCE)
    command("opt", "m.v", "-oo.v", "-oo.py", "--report", "r.json", "--report", "r.html")
    design = xlsshare.load("o.v")
    assert designs.multipliers(design) == 1
    tools.assert_drops_in(SOURCE, design)
    xlsshare.assert_behaves_alike("m.v", "o.py")
    (fold,) = json.loads(Path("r.json").read_text())["folds"]
    assert {member["name"] for member in fold["members"]} == {NAMES[1], NAMES[6]}
    page = Page("r.html")
    assert page.is_inert_and_offline()
    for wanted in (NAMES[1], "proved", "Area by operator", "The longest path", "folds refused"):
        assert wanted in page.text


def test_tables_and_the_front(command):
    Path(name := '=cmd "<img src=x onerror=y>" $a$.v').write_text(SOURCE)
    command("explore", name, "-o", "out", "--max-delay", "2")
    page = Page("out/index.html")
    assert (page.is_inert_and_offline(), name in page.text) == (True, True)
    (row,) = csv.DictReader(Path("out/points.csv").read_text().splitlines())
    assert row["design"] == f"'{name}"
    Path("v.csv").write_text(table := command("simulate", name).out)
    assert ",'=cmd," in table
    assert command("simulate", name, "--vectors", "v.csv").out == table


@pytest.mark.parametrize("name", ['say "hi"', "a\nraise SystemExit", "\\", "größe", '"""'])
def test_names_that_only_pyrtl_can_spell(command, name):
    Path("m.py").write_text(PYRTL.format(name=name))
    run = command("opt", "m.py", "-o", "o.py")
    assert run.out.splitlines()[0].endswith(": no fold")
    assert designs.simulated(xlsshare.load("o.py"), [{name: 1}]) == [{"y": 14}]
    if name != "\\":
        assert "Verilog cannot spell the name" in command("opt", "m.py", "-oo.v", status=2).err


def test_keywords_of_other_languages_in_xls_ir():
    body = "def: bits[12] = umul(class, wire)\nend: bits[12] = umul(class, block_)"
    design = designs.function(
        "if:1 class:12 wire:12 block_:12", f"{body}\nr: bits[12] = sel(if, cases=[def, end])"
    )
    result = xlsshare.optimize(design).design
    rows = tools.random_rows(design.main, 20)
    expected = tools.interpret(designs.text_of(result, ".ir"), design.main, rows)
    assert designs.simulated(design, rows) == designs.simulated(result, rows) == expected
    assert tools.numbers(tools.icarus(designs.text_of(result, ".v"), design.main, rows)) == expected
