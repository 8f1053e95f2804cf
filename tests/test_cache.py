"""`--cache`: a hit gives what a run without the cache gives, and no entry gives a wrong result."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.flow.cache.nameless import Nameless
from xlsshare.flow.cache.replay import key_of
from xlsshare.flow.cache.store import CacheFolder
from xlsshare.flow.options import options_for
from xlsshare.ir.boundary import Instance
from xlsshare.scheduling.search import Search

POWER = tools.NETLISTS / "sequential" / "power4.v"
UNIT = """module {top}(input [1:0] op, input [7:0] a, b, c, d, output [11:0] y, z);
  localparam [1:0] {constant} = 2;
  wire {test} = ^d;
  wire [11:0] {first} = a * b;
  wire [11:0] other = c * d;
  assign y = op == {constant} && {test} ? {first} : other;
  assign z = a * d;
endmodule
"""
NAMES = {"top": "unit", "constant": "MUL", "test": "odd", "first": "product"}


def unit(**names):
    return UNIT.format(**NAMES | names)


def outputs(command, *arguments):
    """Return all that `opt` and `explain` give, and how many results came from the cache."""
    arguments = (*arguments, "--jobs", "1")
    run = command("opt", *arguments, "-o", "out.v", "--report", "out.json")
    report = json.loads(Path("out.json").read_text())
    cached = report.pop("cached")
    assert ("1 result reused, and proved again" in run.out) == bool(cached)
    del report["seconds"]
    summary = [line for line in run.out.splitlines() if not line.startswith("cache ")]
    explained = command("explain", *arguments).out
    return (summary, run.err, report, Path("out.v").read_text(), explained), cached


@pytest.mark.parametrize(
    "names",
    [
        {},
        {"top": "renamed", "constant": "TIMES", "test": "t", "first": "p"},
        {"test": "t" * 130},  # its condition is then too long to spell out
    ],
    ids=["moved", "renamed", "long"],
)
def test_a_hit_has_the_designs_own_names_and_lines(command, names):
    Path("one.v").write_text(unit())
    Path("two.v").write_text("// a comment\n\n" + unit(**names))
    assert outputs(command, "one.v", "--cache", "cache") == (outputs(command, "one.v")[0], 0)
    expected, _ = outputs(command, "two.v")
    assert expected[2]["folds"]
    assert outputs(command, "two.v", "--cache", "cache") == (expected, 1)


def test_a_name_that_a_shared_unit_would_get(command):
    Path("one.v").write_text(unit())
    Path("two.v").write_text(unit(first="shared_umul0"))
    command("opt", "one.v", "--cache", "cache")
    assert outputs(command, "two.v", "--cache", "cache") == outputs(command, "two.v")


@pytest.mark.parametrize(
    "options",
    [["--sequential"], ["--assume", "!(state[1] && state[2])"], ["--verify", "off"]],
    ids=lambda options: options[0],
)
def test_a_hit_for_a_design_with_state(command, options):
    expected, _ = outputs(command, POWER, *options)
    runs = [outputs(command, POWER, *options, "--cache", "cache") for _ in range(2)]
    assert runs == [(expected, 0), (expected, 1)]


DOT = """module {top}(input [7:0] a, b, c, d, output [15:0] y);
  wire [15:0] {first} = a * b;
  assign y = {first} + c * d;
endmodule
"""


@pytest.fixture
def searches(monkeypatch):
    """Lists each number of phases for which a schedule is searched."""
    found, with_phases = [], Search.with_phases

    def noting(search, phases, *arguments, **keywords):
        found.append(phases)
        return with_phases(search, phases, *arguments, **keywords)

    monkeypatch.setattr(Search, "with_phases", noting)
    return found


@pytest.mark.parametrize("options", [["--interval", "4"], ["--max-units", "mul=1"]], ids=str)
def test_a_hit_has_its_schedule(command, searches, options):
    Path("one.v").write_text(DOT.format(top="one", first="product"))
    Path("two.v").write_text("// a comment\n" + DOT.format(top="two", first="p"))
    command("opt", "one.v", *options, "--cache", "cache", "--jobs", "1")
    expected, _ = outputs(command, "two.v", *options)
    assert searches and expected[2]["schedule"]
    searches.clear()
    assert outputs(command, "two.v", *options, "--cache", "cache") == (expected, 1)
    assert not searches


def test_a_schedule_is_reused_only_for_what_was_asked(tmp_path, searches):
    design = designs.from_verilog(DOT.format(top="m", first="p"))
    for asked in ({}, {"interval": 3}, {"max_delay": 0.9}, {"max_units": {"mul": 1}}):
        searches.clear()
        xlsshare.optimize(design, cache=tmp_path, jobs=1, **{"interval": 2} | asked)
        assert searches, asked


def all_in_one_slot(stored):
    slots = next(each for each in stored["choice"][1:] if isinstance(each, list))
    slots[:] = [slots[0]] * len(slots)


@pytest.mark.parametrize(
    "change", [all_in_one_slot, lambda stored: stored.update(interval=3), dict.clear]
)
def test_a_damaged_schedule_is_searched_again(tmp_path, searches, change):
    design = designs.from_verilog(DOT.format(top="m", first="p"))
    first = xlsshare.optimize(design, interval=2, cache=tmp_path, jobs=1)
    (entry,) = (path for path in tmp_path.glob("*.jsonl") if '"choice"' in path.read_text())
    edited(change)(entry)
    for is_searched in (True, False):
        searches.clear()
        assert xlsshare.optimize(design, interval=2, cache=tmp_path, jobs=1) == first
        assert bool(searches) == is_searched


def test_an_error_has_the_designs_own_names(command):
    arguments = "opt", POWER, "--sequential", "--assume", "!rst"
    assert command(*arguments, "--cache", "cache", status=2) == command(*arguments, status=2)


def test_each_option_that_can_change_a_result_is_in_the_key():
    design = xlsshare.load(POWER)
    settings = [
        {},
        {"max_delay": 1.5},
        {"target": "fpga"},
        {"effort": "low"},
        {"verify": "off"},
        {"mapper": xlsshare.NodeEquivalenceMapper()},
        {"sequential": True},
        {"sequential": True, "reset": "start"},
        {"sequential": True, "keep": ["cube"]},
    ]
    options = [options_for(design, **each) for each in [*settings, {"jobs": 7, "time_limit": 9}]]
    *keys, same = (key_of(Nameless(design.main, each.kept), each) for each in options)
    assert (len(set(keys)), same) == (len(settings), keys[0])


def test_what_is_known_of_an_instance_is_in_the_key():
    design = designs.from_verilog(
        "(* blackbox *) module box(input a, output y); endmodule\n"
        "module m(input a, output y); box u(a, y); endmodule"
    )
    keys = set()
    for known in ({}, {"through": ()}, {"clock_ports": frozenset("a")}):
        elements = [
            replace(each, **known) if isinstance(each, Instance) else each
            for each in design.main.elements
        ]
        entity = replace(design.main, elements=tuple(elements))
        keys.add(key_of(Nameless(entity, ()), options_for(design)))
    assert len(keys) == 3


def edited(change):
    """Make a damage that changes an entry, and gives it a good checksum."""

    def damage(path):
        cache = CacheFolder(path.parent)
        stored = json.loads(cache.get(path.stem))
        change(stored)
        cache.put(path.stem, json.dumps(stored))

    return damage


def in_its_place(make):
    def damage(path):
        path.unlink()
        make(path)

    return damage


def swap_the_outputs(stored):
    y, z = stored["transformations"][-1]["after"]["sinks"]
    y[1], z[1] = z[1], y[1]


def hide_every_node(stored):
    merge = next(each for each in stored["transformations"] if each["class"] == "Merge")
    merge["workspace"].append([xlsshare.Op.CONST.value, 1, [], "0x0", None])
    merge["visible"] = [[at, len(merge["workspace"]) - 1] for at, _ in merge["visible"]]


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "bytes": lambda path: path.write_bytes(b"\xff\x00" * 99),
    "remark": lambda path: path.write_text(
        path.read_text().replace("visible together", "too slow")
    ),
    "unreadable": lambda path: path.chmod(0),
    "folder": in_its_place(lambda path: (path / "inner").mkdir(parents=True)),
    "pipe": in_its_place(os.mkfifo),
    "loop": in_its_place(lambda path: path.symlink_to(path)),
    "link": in_its_place(lambda path: path.symlink_to(path.parents[1] / "mine.txt")),
    "result": edited(swap_the_outputs),
    "hints": edited(hide_every_node),
    "shortened": edited(lambda stored: stored["transformations"].clear()),
    "saving": edited(lambda stored: stored["folds"][0][1].update(saving=float("nan"))),
    "members": edited(lambda stored: stored["folds"][0][1].update(members=[])),
    "name": edited(lambda stored: stored["folds"][0][1].update(name=7)),
    "origins": edited(lambda stored: stored["transformations"][-1]["after"]["origins"].pop()),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_entry_is_solved_again(tmp_path, kind):
    if kind == "unreadable" and os.geteuid() == 0:
        pytest.skip("root can read any file")
    (mine := tmp_path / "mine.txt").write_text("mine")
    design, cache = designs.from_verilog(unit()), tmp_path / "cache"
    first = xlsshare.optimize(design, cache=cache, jobs=1)
    DAMAGE[kind](*cache.iterdir())
    runs = [xlsshare.optimize(design, cache=cache, jobs=1) for _ in range(2)]
    assert (runs, [run.cached for run in runs]) == ([first, first], [0, 1])
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("asked", [{}, {"sequential": True, "reset": "clear"}], ids=str)
def test_an_entry_that_proves_under_other_terms_is_solved_again(tmp_path, asked):
    text = POWER.read_text().replace("rst,", "rst, clear,").replace("(rst)", "(rst || clear)")
    design = designs.from_verilog(text)
    xlsshare.optimize(design, cache=tmp_path / "other", sequential=True, reset="rst", jobs=1)
    expected = xlsshare.optimize(design, cache=tmp_path / "own", jobs=1, **asked)
    (other,), (own,) = (tmp_path / "other").iterdir(), (tmp_path / "own").iterdir()
    CacheFolder(own.parent).put(own.stem, CacheFolder(other.parent).get(other.stem))
    result = xlsshare.optimize(design, cache=own.parent, jobs=1, **asked)
    assert (result, result.cached) == (expected, 0)


def test_a_run_that_is_cut_short_stores_nothing(tmp_path):
    result = xlsshare.optimize(designs.from_verilog(unit()), cache=tmp_path, time_limit=1e-9)
    assert (result.reached_time_limit, list(tmp_path.glob("*.jsonl"))) == (True, [])


def test_writers_of_one_entry_never_leave_it_missing(tmp_path):
    def put_and_get(_):
        cache = CacheFolder(tmp_path / "cache")
        cache.put("key", "text")
        return cache.get("key")

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(put_and_get, range(200))) == {"text"}


def test_a_file_is_no_cache(command):
    Path("cache").write_text("mine")
    assert "cannot write" in command("opt", POWER, "--cache", "cache", status=2).err
