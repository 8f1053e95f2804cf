"""A design that is refused has all its causes named, and none that follows from another."""

import pickle

import pytest

from tests.support import designs
from xlsshare.errors import InputError

HEADER = "module m(input clk, s, input [3:0] a, b, output logic [3:0] x, y, z);"


def refusal(*lines, header=HEADER):
    with pytest.raises(InputError) as caught:
        designs.from_verilog("\n".join([header, *lines, "endmodule"]), top="m")
    return caught.value


def causes(error):
    return {each.place.line: each.cause for each in (error, *error.others)}


def assert_names(error, wanted):
    assert [each.place.line for each in (error, *error.others)] == list(wanted)
    assert all(part in causes(error)[line] for line, part in wanted.items())


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        (["assign x = a +;", "assign y = (a;", "assign z = a a;"], {2: "", 3: ")", 4: ";"}),
        (["always @* if (s)", "x = a;", "y = a;", "end else begin", "x = b;", "end"], {4: ""}),
        (["n u(); always @* begin", "wire w; end", "endmodule module n; wire;"], {3: "", 4: ""}),
        (["assign x = `A;", "assign y = `A;", "assign z = `B;"], {2: "`A", 4: "`B"}),
        (['`include "missing.vh"', "assign x = `A;"], {2: "missing.vh"}),
        (["assign x = p;", "assign y = p;", "assign z = q;"], {2: "'p'", 4: "'q'"}),
        (["one u(a);", "one v(a);", "two w(a);"], {2: "'one'", 4: "'two'"}),
        (["import p::*;", "assign x = p::K + J;"], {2: "'p'"}),
    ],
)
def test_slang_s_errors(lines, wanted):
    assert_names(refusal(*lines), wanted)


def test_the_reader_s_own():
    error = refusal(
        "wire [3:0] p, q, r; reg [3:0] t, u; assign p = p + a;",
        "assign q = a ** b;",
        "assign r = a, r = b;",
        "always @(posedge clk or posedge s) if (s) t <= a; else t <= $random;",
        "always @* force u = a;",
        "assign x = p + q + r + t + u;",
        "assign y = s ? a : 'z;",
    )
    found = [(each.place.line, each.cause) for each in (error, *error.others)]
    wanted = {"loop": 2, "**": 3, "driver": 4, "load": 5, "$random": 5, "force": 6, "(z)": 8}
    assert len(found) == len(wanted)
    for part, line in wanted.items():
        assert any(at == line and part in cause for at, cause in found), part


def test_what_a_refused_process_or_port_drives_causes_nothing_more():
    error = refusal(
        "wire [3:0] bus; assign bus = s ? a : 'z;",
        "assign bus = s ? 'z : a ** b;",
        "wire gate = io & clk; always @(posedge gate) x <= a; assign y = bus;",
        header=HEADER.replace("(", "(inout io, ", 1),
    )
    assert_names(error, {1: "io", 3: "**"})


def test_twenty_are_listed_and_the_rest_are_counted():
    error = refusal(*(f"wire [3:0] w{k} = a ** b;" for k in range(25)))
    copied = pickle.loads(pickle.dumps(error.at(None)))
    assert (list(causes(copied)), copied.omitted) == (list(range(2, 22)), 5)
    assert str(copied).splitlines()[19:] == [str(error.others[-1]), "and 5 more"]


def test_many_instances_of_one_fault_hide_no_other():
    error = refusal(
        "wire [29:0] w; twice t[29:0](s, w); assign x = ^w; endmodule",
        "module twice(input i, output o); wire k = i; assign k = !i; assign o = k ^ $random;",
    )
    assert any("$random" in each.cause for each in (error, *error.others[:1]))
