"""The checker refuses each wrong way of putting two registers into one."""

from dataclasses import replace

import pytest

from tests.support import designs
from xlsshare.errors import InternalError
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.facts import Facts, StateTest
from xlsshare.ir.fields import Field
from xlsshare.ir.graph import Pin
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel.obligations import Kind
from xlsshare.proof.transformations import Location, StateChange, entity_after

# `p` is live while `s` is 1, and `q` while it is 0.
SOURCE = """module m(input clk, other, rst, input [7:0] a, b, output [7:0] y, z, output w);
  reg s; reg [7:0] p; reg [7:0] q;
  always @(posedge clk) s <= !s;
  always @(posedge clk) if (!s) p <= a;
  always @(posedge clk) if (s) q <= b;
  assign y = s ? p : q, z = a, w = rst;
endmodule"""
P, Q, S = (Pin("register", name, "q") for name in "pqs")


class Merging:
    """The parts of a transformation that moves `q` into `p`. A test spoils one of them."""

    def __init__(self, *edits):
        source = SOURCE
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        self.entity = entity = designs.from_verilog(source).main
        self.b = b = Builder(entity.graph)
        self.p, self.q, self.s = (entity.graph.sources[pin] for pin in (P, Q, S))
        self.a, self.b_ = self.input("a"), self.input("b")
        self.sinks = {pin: at for pin, at in entity.graph.sinks.items() if pin.name != "q"}
        self.sinks.pop(P._replace(role="enable"), None)
        self.write(b.mux(self.s, self.b_, self.a))
        self.elements = [
            replace(each, has_enable=False) if each.name == "p" else each
            for each in entity.elements
            if each.name != "q"
        ]
        self.locations = {"p": self.in_p(self.p, self.s), "q": self.in_p(self.q, b.not_(self.s))}
        self.replaced = {self.q: b.slice(self.p, 0, min(b.width(self.p), b.width(self.q)))}

    def in_p(self, register, live, low=0):
        return Location((Field("p", low, self.b.width(register)),), live)

    def input(self, name):
        return self.entity.graph.sources[Pin("input", name)]

    def write(self, value):
        self.sinks[P._replace(role="d")] = self.b.resize(value, self.b.width(self.p))

    def transformation(self):
        b = self.b
        after, rebuilt = substitute_checkably(b.nodes, b.origins, self.sinks, self.replaced)
        parts = tuple(self.elements), self.sinks, self.locations, self.replaced
        return StateChange(
            after, tuple(b.nodes), *parts, {}, frozenset(range(len(b.nodes))), rebuilt
        )

    def failed(self, transformation=None, **more):
        transformation = transformation or self.transformation()
        answer = Checker().certify(
            self.entity, [transformation], entity_after(self.entity, transformation), **more
        )
        return set() if isinstance(answer, Certificate) else {each.kind for each in answer}

    def assert_refused(self, fault, **more):
        with pytest.raises(InternalError, match=fault):
            self.failed(**more)


def reset(register, value, signal="rst"):
    old = f"clk) if ({'!s' if register == 'p' else 's'}) {register}"
    return old, f"clk or posedge {signal}) if ({signal}) {register} <= {value}; else {old[5:]}"


NARROW = "reg [7:0] q", "reg [3:0] q"


@pytest.mark.parametrize("edits", [[], [NARROW], [reset("p", 3), reset("q", 3)]])
def test_the_right_transformation_proves(edits):
    assert Merging(*edits).failed() == set()


def test_a_physical_register_that_gets_the_other_value():
    m = Merging()
    m.write(m.b.mux(m.s, m.a, m.b_))
    assert m.failed() == {Kind.STATE}


def test_a_physical_register_that_is_written_a_cycle_late():
    """It would have the value of the register that was live before the edge."""
    m = Merging()
    m.write(m.p)
    assert m.failed() == {Kind.STATE}


def test_a_register_that_is_read_while_it_is_dead():
    assert Kind.OPERANDS in Merging(("z = a", "z = q + a")).failed()
    assert Merging(("z = a", "z = p")).failed() == {Kind.SINK}


def test_a_dead_register_has_lost_its_value():
    """`p` is said to be dead in a cycle in which it holds, and `q` to be never live."""
    m = Merging(("if (!s) p <= a", "if (rst) p <= a"), ("s ? p : q", "s ? p : q & {8{s}}"))
    m.write(m.b.mux(m.input("rst"), m.a, m.p))
    m.locations["q"] = m.in_p(m.q, m.b.const(0, 1))
    assert Kind.STATE in m.failed()


def test_the_spare_bits_of_a_physical_register_may_hold_anything():
    m = Merging(NARROW)
    spare = m.b.slice(m.p, 4, 4)
    m.write(m.b.mux(m.s, m.b_, m.b.xor(m.a, m.b.resize(spare, 8))))
    assert m.failed() == {Kind.STATE}


def test_an_asynchronous_reset_that_makes_a_register_live():
    """Both registers are written at every edge of the reset, but it acts between edges too."""
    m = Merging(
        ("clk) s <= !s", "clk or posedge rst) if (rst) s <= 0; else s <= !s"),
        ("if (s) q", "if (s || rst) q"),
    )
    m.write(m.b.mux(m.b.or_(m.s, m.input("rst")), m.b_, m.a))
    assert m.failed() == {Kind.STATE}


@pytest.mark.parametrize(
    ("edits", "fault"),
    [
        ([("clk) if (s) q", "other) if (s) q")], "unfit physical register"),
        ([("posedge clk) if (s) q", "negedge clk) if (s) q")], "unfit physical register"),
        ([("[7:0] q;", "[7:0] q = 0;")], "loses an initial value"),
        ([("[7:0] p;", "[7:0] p = 1;"), ("[7:0] q;", "[7:0] q = 2;")], "loses an initial value"),
        ([reset("p", 3), reset("q", 4)], "changes a reset"),
        ([reset("p", 3), reset("q", 3, "other")], "changes a reset"),
        ([("posedge clk) s", "posedge other) s")], "liveness that it may change"),
    ],
)
def test_registers_that_do_not_fit(edits, fault):
    Merging(*edits).assert_refused(fault)


def test_a_liveness_that_reads_an_input_or_a_register_that_moves():
    m = Merging()
    for live in (m.input("rst"), m.b.bit(m.p, 0)):
        m.locations["q"] = m.in_p(m.q, m.b.or_(live, m.b.not_(m.s)))
        m.assert_refused("liveness that it may change")


def test_a_register_that_is_read_from_other_bits():
    m = Merging(NARROW)
    m.replaced[m.q] = m.b.slice(m.p, 4, 4)
    m.assert_refused("reads other bits")


def in_the_upper_field():
    m = Merging(NARROW)
    m.locations["q"] = m.in_p(m.q, m.b.not_(m.s), low=4)
    m.replaced[m.q] = m.b.slice(m.p, 4, 4)
    return m


def test_a_register_in_an_upper_field_must_be_written_there():
    m = in_the_upper_field()
    assert m.failed() == {Kind.STATE}
    m.write(m.b.mux(m.s, m.b.concat(m.b.slice(m.a, 0, 4), m.b.slice(m.b_, 0, 4)), m.a))
    assert m.failed() == set()


def test_a_field_that_reaches_beyond_its_register():
    m = in_the_upper_field()
    m.locations["q"] = m.in_p(m.q, m.b.not_(m.s), low=5)
    m.assert_refused("unfit physical register")


@pytest.mark.parametrize(
    ("load", "failed"), [("{{4{b[3]}}, b[3:0]}", set()), ("{4'd0, b[3:0]}", {Kind.STATE})]
)
def test_a_register_loses_only_bits_that_repeat_its_sign(load, failed):
    m = Merging(("q <= b", f"q <= {load}"))
    m.locations["q"] = Location((Field("p", 0, 4),), m.b.not_(m.s))
    m.replaced[m.q] = m.b.resize(m.b.slice(m.p, 0, 4), 8, signed=True)
    assert m.failed() == failed


def test_a_transformation_that_changes_more_than_its_registers():
    m = Merging()
    m.sinks[Pin("output", "z")] = m.b_
    m.assert_refused("changes another sink")
    m = Merging()
    m.elements = [replace(e, rising=False) if isinstance(e, Register) else e for e in m.elements]
    m.assert_refused("changes the boundary")
    m = Merging()
    m.replaced[m.a] = m.b_
    m.assert_refused("keeps a source")
    m = Merging()
    del m.locations["p"]
    m.assert_refused("has a physical register that moves")


def test_a_transformation_that_ends_in_another_graph():
    right, wrong = Merging(), Merging()
    wrong.write(wrong.a)
    with pytest.raises(InternalError, match="ends elsewhere"):
        right.failed(replace(right.transformation(), after=wrong.transformation().after))


def test_a_register_that_an_invariant_is_about_stays():
    never = StateTest(Q, 8, 0, 8, 200)
    Merging().assert_refused("a fact is about", facts=Facts(from_power_up=((never, never),)))
