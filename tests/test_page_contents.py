"""The page of `opt` tells all that the terminal does, and where in the source."""

import html
import json
import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from tests.test_reasons import LATE, LOOP, PICK, outcome_of
from xlsshare.flow.alternatives import alternatives_to
from xlsshare.report.longest_path import longest_path
from xlsshare.report.pages import result_page

POWER = tools.NETLISTS / "sequential" / "power4.v"
BOTH = """module both(input [11:0] a, b, c, d, output [23:0] y);
  wire [23:0] left = a * b;
  wire [23:0] right = c * d;
  assign y = left ^ right;
endmodule
"""
TREE = f"""{PICK}
{BOTH}module top(input s, input [11:0] a, b, c, d, output [23:0] y);
  wire [23:0] u;
  both first(a, b, c, d, u);
  m second(s, u[11:0], u[23:12], c, d, y);
endmodule
"""


def text_of(page):
    """Give the words that a reader sees."""
    body = page.partition("</style>")[2].replace("<wbr>", "")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def reports(command, *arguments):
    out = command("opt", *arguments, "--report", "r.html", "--report", "r.json").out
    return out, text_of(Path("r.html").read_text()), json.loads(Path("r.json").read_text())


@pytest.mark.parametrize(
    "arguments",
    [
        [POWER, "--max-delay", "2", "-o", "out.v"],
        [POWER, "--sequential"],
        ["loop.v", "--interval", "4"],
        ["tree.v", "-o", "x.patch"],
        ["pick.v", "--assume", "a != 0", "--cache", "cache"],
    ],
)
def test_the_page_has_every_line_below_the_folds(command, arguments):
    for name, text in {"loop.v": LOOP, "tree.v": TREE, "pick.v": PICK}.items():
        Path(name).write_text(text)
    if "--cache" in arguments:
        command("opt", *arguments, "--report", "r.html")
    out, page, report = reports(command, *arguments)
    label = ""
    for line in out[re.search(r"(?m)^(interval|clock|reset|area) ", out).start() :].splitlines():
        label, text = line[:9].strip() or label, line[9:]
        if label in ("area", "delay", "rate", "interval"):
            wanted = re.findall(r"\d[\d,.]*\d|\d", text.replace("sky130", "").replace("um2", ""))
        elif label == "hint":
            wanted = text.split()[:1]
        else:
            wanted = [] if text in ("r.html", "r.json") else re.split(r"[:,] ", text)
        assert [each for each in wanted if each not in page] == [], line
    assert all(lemma in page for lemma in report["lemmas"])


def test_the_hint_has_what_its_option_gives(command):
    out, page, _ = reports(command, POWER, "--verify", "off")
    area = reports(command, POWER, "--verify", "off", "--sequential")[2]["after"]["area"]
    assert "--sequential may find more" in out
    for text in (page, command("explain", POWER, "--verify", "off").out):
        found = re.search(r"--sequential gives an estimated ([\d,]+) um2", text)
        assert float(found[1].replace(",", "")) == pytest.approx(area, abs=0.6)


def test_the_page_has_the_measured_figures_and_judges_the_bound_by_them():
    def measure(text):
        return (7001, 123) if "shared" in text else (9001, 100)

    design = xlsshare.load(LATE)
    outcome, options = outcome_of(design, synthesize=measure, max_delay=1.5)
    page = text_of(result_page(outcome, [], alternatives_to(outcome, design, options)))
    assert "area 9,001 7,001 0.78" in page and "met as measured by synthesis" in page
    assert "the longest path is 123 ps, against a bound of 150 ps" in page


def test_the_chart_numbers_its_cycles_as_the_conditions_do(command):
    Path("m.v").write_text(PICK.replace("s ? p : q", "p ^ q"))
    flags = "--interval", 7, "--max-units", "mul=1", "--keep", "y", "--effort", "low"
    _, page, report = reports(command, "m.v", *flags, "--verify", "off")
    assert "Cycle" not in page and report["folds"]
    for member in (each for fold in report["folds"] for each in fold["members"]):
        cell = f"{member['condition'].replace(' ==', '')} {member['name']}"
        assert cell + ("" if member["copy"] is None else f"#{member['copy']} of ") in page


def test_the_chart_has_the_operands_of_a_loops_copies(command):
    Path("m.v").write_text(LOOP)
    chart = reports(command, "m.v", "--interval", 4, "--verify", "off")[1].partition("Shared un")[0]
    assert all(f"a[{8 * k + 7}:{8 * k}]" in chart for k in range(4))
    assert re.search(r"throughput, million results/s [\d,.]+ [\d,.]+ \d\.\d\d", chart)


@pytest.mark.parametrize("keywords", [{}, {"interval": 2, "effort": "low"}])
def test_each_stage_of_the_longest_path_has_its_lines(keywords):
    outcome, _ = outcome_of(xlsshare.load(LATE), max_delay=10, **keywords)
    stages = longest_path(outcome).stages
    assert [e.name for e in stages if ".v:" not in e.where and "phase" not in e.name] == []
    assert any(e.name.startswith("shared_") and e.where.startswith("for ") for e in stages)
    assert sum(each.delay for each in stages) == pytest.approx(outcome.result.after.delay)


def test_merged_registers_have_their_lines(command):
    _, page, report = reports(command, POWER, "--sequential", "--verify", "off")
    assert report["registers"]
    for name in report["registers"]:
        assert re.search(rf"{name} \(\d+ bits, power4\.v:\d+\)", page)


@pytest.mark.parametrize("source", [TREE, BOTH])
def test_the_page_of_a_patch_has_reasons_for_modules_that_stay(command, source):
    Path("m.v").write_text(source)
    page = reports(command, "m.v", "-o", "x.patch", "--verify", "off")[1]
    assert "visible together : with right" in page
    assert "--no-fold" not in page and "not tried" not in page


def test_the_longest_path_of_a_patch_runs_through_its_modules(command):
    Path("m.v").write_text(TREE)
    _, page, report = reports(command, "m.v", "-o", "x.patch", "--verify", "off")
    path = page.partition("The longest path")[2]
    assert path.count("umul") == 2
    assert float(path.split()[-1].replace(",", "")) == pytest.approx(
        report["after"]["delay"], abs=1
    )


def test_a_fold_that_is_not_written_as_an_edit_says_so(command, monkeypatch):
    monkeypatch.setattr("xlsshare.flow.tree.trials.MIN_SAVING", 1)
    Path("m.v").write_text(PICK)
    _, page, report = reports(command, "m.v", "-o", "x.patch", "--verify", "off")
    assert not report["folds"] and page.count("not chosen : it could share") == 2
