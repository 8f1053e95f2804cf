"""`-P` for DSLX: the top's parametrics, and the file's constants."""

import re
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools

SCALED = """const N = u32:3;  // hidden by the parametric; fn other<X: u32>
const OFFSET =
    u8:1;
const NEGATES = false;
pub fn main<N: u32, SIGNED: bool = {false},
            M: u32 = {N << 1}>(a: xN[SIGNED][N], b: xN[SIGNED][N][2]) -> uN[M] {
    assert!(a != xN[SIGNED][N]:1, "one");
    let product = (a as xN[SIGNED][M] * b[0] as xN[SIGNED][M]) as uN[M];
    (if NEGATES { -product } else { product }) + OFFSET as uN[M]
}
#[test]
fn at_four_bits() { let _ = main<u32:4>(u4:2, [u4:3, u4:0]); }
"""
NETWORK = """proc sink<W: u32> {
    i: chan<uN[W]> in;
    config(i: chan<uN[W]> in) { (i,) }
    init {}
    next(s: ()) { let (_, _) = recv(join(), i); }
}
proc squares<W: u32> {
    i: chan<uN[W]> in; o: chan<uN[W]> out;
    config(i: chan<uN[W]> in) {
        let (o, r) = chan<uN[W]>("inner");
        spawn sink<W>(r);
        (i, o)
    }
    init { uN[W]:0 }
    next(s: uN[W]) { let (t, x) = recv(join(), i); send(t, o, x * s); x }
}
"""


def load(source, top=None, **parameters):
    tools.need("xls")
    Path("m.x").write_text(source)
    return xlsshare.load("m.x", top=top, parameters=parameters)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("parameters", "out"),
    [
        ({"N": 4}, 15 * 15 + 1),
        ({"N": 4, "SIGNED": True}, 2),
        ({"N": "u32:4", "M": 5, "OFFSET": 3}, (15 * 15 + 3) % 32),
        ({"N": 4, "NEGATES": True, "OFFSET": "0x0"}, 256 - 15 * 15),
    ],
)
def test_parametrics_and_constants_are_set(parameters, out):
    design = load(SCALED, **parameters)
    assert designs.simulated(design, [{"a": 15, "b": 0xFF}]) == [{"out": out}]
    assert (design.main.name, "xlsshare_" in designs.text_of(design, ".ir")) == ("m", False)


def test_lines_stay_those_of_the_source():
    with pytest.raises(xlsshare.InputError, match=r"m\.x:9:\d+: .*missing"):
        load(SCALED.replace("-product", "missing"), N=4, OFFSET=2)


def test_the_only_function_is_the_top_and_may_take_a_type():
    design = load("#![feature(generics)]\nfn twice<T: type>(a: T) -> T { a + a }", T="u5")
    assert design.main.name == "twice"
    assert designs.simulated(design, [{"a": 17}]) == [{"out": 2}]


def test_a_proc_that_spawns_another():
    design = load(NETWORK, top="squares", W=6)
    assert (design.main.name, len(design.entities)) == ("squares", 2)
    assert [n.width for n in design.main.graph.nodes if n.op is xlsshare.Op.UMUL] == [6]
    text = designs.text_of(design, ".ir")
    tools.xls_library().Package.parse_ir(text).verify()
    assert "xlsshare_" not in text


def test_a_limit_on_units_names_the_procs_that_it_leaves_out():
    result = xlsshare.optimize(load(NETWORK, top="squares", W=6), max_units={"mul": 1})
    assert re.fullmatch(
        r"the limits on units leave out what is inside \w+sink\w+", result.notes[-1]
    )


def test_a_proc_that_another_in_the_file_spawns():
    parent = """pub proc fixed {
        config(i: chan<u4> in) { spawn squares<u32:4>(i); }
        init {}
        next(s: ()) {}
    }"""
    design = load(NETWORK + parent, top="squares", W=6)
    assert (design.main.name, len(design.entities)) == ("squares", 2)
    assert [n.width for n in design.main.graph.nodes if n.op is xlsshare.Op.UMUL] == [6]


@pytest.mark.parametrize(
    ("source", "parameters", "cause"),
    [
        (SCALED, {}, "the parameter 'N' of main has no default"),
        (SCALED, {"X": 1}, "no parameter 'X' to set; it has: N, SIGNED, M, OFFSET, NEGATES$"),
        (SCALED, {"N": "4; fn f() {}"}, "the value of N must be DSLX"),
        (SCALED, {"N": "four"}, "m.x: XLS cannot compile this with these parameters: .*four"),
        (SCALED, {"N": 4, "OFFSET": 300}, "with these parameters: .*u9 vs. u8$"),
        (NETWORK, {"W": 4}, "choose one with --top, from: sink, squares"),
    ],
    ids=["missing", "unknown", "statement", "word", "too large", "no top"],
)
def test_bad_parameters(source, parameters, cause):
    with pytest.raises(xlsshare.InputError, match=cause):
        load(source, **parameters)
