"""A large graph is optimized by regions. Here they are made small, to keep the tests quick."""

import multiprocessing
import re
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

import xlsshare
from tests.support import designs, large, tools
from tests.test_state_changes import Merging
from xlsshare.analysis import regions
from xlsshare.analysis.regions import Region
from xlsshare.errors import InternalError
from xlsshare.flow import regions as flow
from xlsshare.flow.optimize import run
from xlsshare.flow.options import options_for
from xlsshare.flow.regions.cutting import Cut, joined
from xlsshare.ir.boundary import CROSSING, RegionBorder, Register, Sink
from xlsshare.ir.design import Design
from xlsshare.ir.ops import Op
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.transformations import Join, entity_after
from xlsshare.support import deadline
from xlsshare.support.workers import can_fork

LANES = 6
# Stage number # reads the one before it, v@, within the cycle. Its registers start as x.
STAGE = """
  wire [7:0] t# = s[#] ? v@ * a : b * (v@ ^ r#);
  wire [7:0] v# = t# ^ a;
  reg [7:0] r#;
  always @(posedge clk) if (rst) r# <= 0; else if (go) r# <= u[#] ? v# + b : v# - r#;
"""


def stages(stage=STAGE, more=""):
    body = (stage.replace("v@", f"v{k - 1}" if k else "c").replace("#", str(k)) for k in range(4))
    text = "".join(body)
    registers = "".join(re.findall(r"  reg .*\n", text))
    return f"""module m(input clk, rst, go, input [3:0] s, u, input [7:0] a, b, c, output [63:0] y);
{registers}{re.sub(r"  reg .*", "", text)}{more}
  assign y = {{v0, v1, v2, v3, r0, r1, r2, r3}};
endmodule"""


@pytest.fixture(autouse=True)
def small_regions(monkeypatch):
    monkeypatch.setattr(regions, "REGION_SIZE", 1)
    monkeypatch.setattr(regions, "MIN_OPERATORS_TO_CUT", 1)


def optimized(design, **keywords):
    """The result, and whether it was made by regions."""
    result, (outcome,) = run(design, options_for(design, **{"jobs": 1} | keywords))
    return result, any(isinstance(each, Join) for each in outcome.log.transformations)


def whole(design):
    return run(design, replace(options_for(design, jobs=1), may_cut=False)).result


def shared(result):
    return sorted(sorted(member.name for member in fold.members) for fold in result.folds)


def only_in_a_worker(function):
    def checked(*arguments):
        assert multiprocessing.parent_process() or not can_fork()
        return function(*arguments)

    return checked


def test_lanes_keep_their_folds_and_their_behaviour(monkeypatch):
    monkeypatch.setattr(regions, "REGION_SIZE", 30)
    source = large.lanes(LANES).verilog
    design = designs.from_verilog(source)
    (result, is_cut), uncut = optimized(design), whole(design)
    assert is_cut and (result.verdict, designs.multipliers(result.design)) == ("proved", LANES)
    assert result.before == uncut.before and result.after.area < 1.01 * uncut.after.area
    assert len({fold.name for fold in result.folds}) == len(result.folds)
    tools.assert_drops_in(source, result.design, count=40)
    monkeypatch.setattr(Cut, "entity", only_in_a_worker(Cut.entity))
    parallel, _ = optimized(design, jobs=2)
    assert designs.text_of(parallel.design, ".v") == designs.text_of(result.design, ".v")


EXTRAS = {
    "registers with one reset and one stall": STAGE,
    "a memory": STAGE.replace("b * (", "m#[a[1:0]] * (").replace("* a :", "* m#[b[1:0]] :")
    + "  reg [7:0] m# [0:3];\n  always @(posedge clk) m#[c[1:0]] <= a;\n",
    "a decoded test": STAGE.replace("s[#] ?", "(s[#] & !u[#]) ?"),
    "a comparison": STAGE.replace("s[#] ?", "(v@ < r#) ?"),
}


@pytest.mark.parametrize("stage", EXTRAS.values(), ids=EXTRAS)
def test_state_keeps_its_folds_and_its_behaviour(stage):
    source = stages(stage)
    design = designs.from_verilog(source)
    (result, is_cut), uncut = optimized(design), whole(design)
    assert is_cut and result.verdict == "proved"
    assert shared(result) == shared(uncut) and len(result.folds) >= 4
    tools.assert_drops_in(source, result.design, ["clk"], {"rst": 1})


def test_a_region_knows_what_may_be_x():
    entity = designs.from_verilog(stages()).main
    found = regions.find_regions(entity)
    parts = [Cut(entity, found).entity(k) for k in range(len(found))]
    unknown = {pin for part in parts for pin in part.elements[-1].unknown}
    assert {pin.role for pin in unknown} == {"q", CROSSING}


@pytest.mark.parametrize(
    ("source", "keywords"),
    [
        (stages(STAGE.replace("s[#]", "s[0]").replace("u[#]", "s[0]")), {}),
        (stages(STAGE.replace("posedge clk", "posedge u[#]")), {}),
        (stages(), {"max_delay": 1.2}),
        (stages(), {"sequential": True}),
        (stages(), {"assume": ["s[0] != s[1]"]}),
    ],
    ids=["one control", "several clocks", "a bound", "sequential", "an assumption"],
)
def test_what_needs_the_whole_is_not_cut(source, keywords):
    result, is_cut = optimized(designs.from_verilog(source), **keywords)
    assert not is_cut and result.verdict == "proved"


def test_operators_that_one_bit_sets_apart_stay_together():
    more = (
        "reg [7:0] p, q; always @(posedge clk) begin if (go) p <= a * b; if (!go) q <= b * c; end"
    )
    design = designs.from_verilog(
        stages(STAGE.replace("if (go) ", ""), more).replace("r2, r3}", "p, q}")
    )
    result, is_cut = optimized(design)
    assert is_cut and shared(result) == shared(whole(design))
    assert designs.multipliers(result.design) == 5


def test_names_survive():
    source = stages().replace("v1", "shared_umul0")
    result, is_cut = optimized(designs.from_verilog(source))
    assert is_cut and "shared_umul0" not in {fold.name for fold in result.folds}
    wires = ["v0", "shared_umul0", "v2", "v3"]
    setup = f'$monitor("", {", ".join(f"dut.{name}" for name in wires)});'
    tools.assert_drops_in(source, result.design, ["clk"], {"rst": 1}, setup)
    assert all(result.design.main.graph.signals[name].is_exact for name in wires)


def test_conditions_keep_the_names_of_constants():
    stage = STAGE.replace("s[#] ?", "op# == FAST ?")
    source = stages(stage).replace("input clk,", "input [1:0] op0, op1, op2, op3, input clk,")
    source = source.replace(");\n", ");\n  localparam FAST = 2;\n", 1)
    result, is_cut = optimized(designs.from_verilog(source))
    conditions = {member.condition for fold in result.folds for member in fold.members}
    assert is_cut and {f"op{k} == FAST" for k in range(4)} <= conditions


def test_keep_explain_and_the_reports(command):
    Path("m.v").write_text(large.lanes(3).verilog)
    product = optimized(xlsshare.load("m.v"))[0].folds[0].members[0].name
    assert "shared" in command("explain", "m.v", "--node", product).out
    assert "pinned" in command("explain", "m.v", "--node", product, "--keep", product).out
    arguments = "-o", "out.v", "--report", "r.html", "--report", "r.json", "--dump", "dump"
    assert "proved" in command("opt", "m.v", *arguments).out
    assert list(Path("dump/region1").iterdir())


def test_the_cache_keeps_each_region(tmp_path):
    design = designs.from_verilog(stages())
    results = [optimized(design, cache=cache)[0] for cache in (None, tmp_path, tmp_path)]
    assert [each.cached for each in results] == [0, 0, 1]
    assert len({designs.text_of(each.design, ".v") for each in results}) == 1
    entries = len(list(tmp_path.iterdir()))
    optimized(designs.from_verilog(stages().replace("v2 + b", "v2 + c")), cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == entries + 1 > 4


def test_any_time_limit_gives_a_proved_result(monkeypatch):
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=count().__next__))
    design = designs.from_ir(large.lanes(3).ir)
    results = [optimized(design, time_limit=4**k)[0] for k in range(1, 9)]
    assert {result.verdict for result in results} == {"proved"}
    assert results[0].reached_time_limit and not results[-1].reached_time_limit
    assert all(each.reached_time_limit or each.after == results[-1].after for each in results)


# The checker


def with_op(nodes, old, new):
    at = next(at for at, node in enumerate(nodes) if node.op is old)
    return (*nodes[:at], nodes[at]._replace(op=new), *nodes[at + 1 :])


def test_a_wrong_join_is_never_called_proved(monkeypatch):
    def wrong(graph, parts):
        graph, assembly = joined(graph, parts)
        nodes, built = (with_op(each, Op.XOR, Op.OR) for each in (graph.nodes, assembly.nodes))
        return replace(graph, nodes=nodes), assembly._replace(nodes=built)

    monkeypatch.setattr(flow, "joined", wrong)
    design = designs.from_verilog(stages())
    result, is_cut = optimized(design)
    assert not is_cut and result.design == whole(design).design


class Pieces:
    """An entity and its regions, which a test may change before it asks for the proof."""

    def __init__(self, source=None, found=None):
        self.original = designs.from_verilog(source or stages()).main
        found = found(self.original) if found else regions.find_regions(self.original)
        cut = Cut(self.original, found)
        self.cut, self.parts = cut.assembly, [cut.entity(k) for k in range(len(found))]
        self.prove([Checker().certify(part, [], part) for part in self.parts])

    def prove(self, proofs):
        self.proofs = proofs
        graph, self.join = joined(self.original.graph, [each.result.graph for each in proofs])
        self.result = self.original.with_graph(graph)

    def change(self, number, part):
        self.proofs[number] = Checker().certify(part, [], part)

    def optimize(self, number, **keywords):
        part = self.parts[number]
        design = Design("m", (part,), "m")
        _, (outcome,) = run(design, replace(options_for(design, **keywords), may_cut=False))
        self.prove([*self.proofs[:number], outcome.certificate, *self.proofs[number + 1 :]])

    def answer(self):
        return Checker().certify_join(self.original, self.cut, self.proofs, self.join, self.result)

    def assert_refused(self, cause):
        with pytest.raises(InternalError, match=cause):
            self.answer()


def test_the_checker_takes_a_right_join():
    pieces = Pieces()
    pieces.optimize(0)
    assert pieces.result != pieces.original and isinstance(pieces.answer(), Certificate)


def test_a_cut_from_another_graph():
    pieces = Pieces()
    nodes = with_op(pieces.original.graph.nodes, Op.XOR, Op.OR)
    pieces.original = pieces.original.with_graph(replace(pieces.original.graph, nodes=nodes))
    pieces.assert_refused("ends elsewhere")
    pieces.cut = pieces.cut._replace(nodes=nodes)
    assert "wrong" in pieces.answer()[0].cause


def test_a_result_that_was_not_joined():
    pieces = Pieces()
    right, graph = pieces.result, pieces.result.graph
    pieces.result = right.with_graph(replace(graph, nodes=with_op(graph.nodes, Op.XOR, Op.OR)))
    pieces.assert_refused("ends elsewhere")
    pieces.result = replace(right, elements=right.elements[1:])
    pieces.assert_refused("changes the boundary")


def test_crossings_that_are_swapped():
    pieces = Pieces()
    graphs = [each.graph for each in pieces.parts]
    nodes = list(graphs[-1].nodes)
    one, other, *_ = (at for at, n in enumerate(nodes) if n.pin and n.pin.role == CROSSING)
    nodes[one], nodes[other] = nodes[other], nodes[one]
    graphs[-1] = replace(graphs[-1], nodes=tuple(nodes))
    graph, pieces.join = joined(pieces.original.graph, graphs)
    pieces.result = pieces.original.with_graph(graph)
    pieces.assert_refused("leads a crossing to another value")


def test_a_region_that_is_missing_or_comes_twice():
    for number, cause in ((0, "gives a crossing twice"), (-1, "gives a sink twice")):
        pieces = Pieces(large.lanes(3).verilog)
        pieces.proofs.append(pieces.proofs[number])
        pieces.assert_refused("loses a region")
        pieces.cut.images.append(pieces.cut.images[number])
        pieces.assert_refused(cause)


def test_a_guard_that_the_whole_lacks(monkeypatch):
    pieces = Pieces()
    number = next(k for k, part in enumerate(pieces.parts) if any(part.each(Register)))
    part = pieces.parts[number]
    elements = (
        replace(e, has_enable=True) if isinstance(e, Register) else e for e in part.elements
    )
    pieces.change(number, replace(part, elements=tuple(elements)))
    pieces.assert_refused("changes the guard")
    pieces = Pieces()
    monkeypatch.setattr(RegionBorder, "sinks", lambda own: (Sink(p, p) for p in own.crossings))
    pieces.change(0, replace(pieces.parts[0]))
    pieces.assert_refused("puts a guard on a crossing")


def by_ops(*ops):
    """Cut with no care: the operators of these ops, and then all else."""

    def found(entity):
        operators = [at for at, node in enumerate(entity.graph.nodes) if node.is_operator]
        first = [at for at in operators if entity.graph.nodes[at].op in ops]
        return [
            Region(first, []),
            Region([at for at in operators if at not in first], [*entity.elements]),
        ]

    return found


def test_a_read_that_is_parted_from_its_memory():
    source = """module m(input clk, input [1:0] a, b, input [7:0] d, output [7:0] y);
      reg [7:0] store [0:3]; always @(posedge clk) store[b] <= d;
      assign y = store[a] + d; endmodule"""
    Pieces(source, by_ops(Op.ADD)).assert_refused("parts a read from its address")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            """(* blackbox *) module box(input [7:0] i, output [7:0] o); endmodule
            module m(input s, input [7:0] a, b, c, output [7:0] y, z);
              wire [7:0] o; box u(s ? a * b : 8'd0, o); assign y = s ? 8'd0 : o * c; endmodule""",
            "closes a loop",
        ),
        (
            """module m(input c1, c2, s, input [7:0] a, b, output reg [7:0] p, q);
              always @(posedge c1) p <= s ? p * a : b; always @(posedge c2) q <= s ? a : q * b;
            endmodule""",
            "one clock domain to another",
        ),
    ],
    ids=["a loop", "clocks"],
)
def test_a_fault_that_shows_only_in_the_whole(source, cause):
    pieces = Pieces(source, by_ops(Op.UMUL, Op.SELECT))
    pieces.optimize(0)
    assert cause in pieces.answer()[0].cause


def test_a_region_whose_proof_needs_more():
    pieces = Pieces()
    part = pieces.parts[0]
    facts = run(design := designs.from_verilog(stages()), options_for(design, assume=["a != b"]))
    pieces.proofs[0] = Checker().certify(part, [], part, facts.entities[0].facts)
    pieces.assert_refused("does not hold for all values")
    merging = Merging()
    change = merging.transformation()
    pieces.proofs[0] = Checker().certify(
        merging.entity, [change], entity_after(merging.entity, change)
    )
    pieces.assert_refused("does not hold for all values")
