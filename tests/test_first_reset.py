"""The first reset, from any power-up state: in the checker, the optimizer and `verify`."""

import random

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.flow.blocking import block_first_reset_faults
from xlsshare.flow.entity import context_for
from xlsshare.flow.facts import sequential_facts
from xlsshare.flow.options import options_for
from xlsshare.flow.pipeline import FINISH
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.facts import Facts, ResetSignal, StateTest
from xlsshare.ir.fields import Field
from xlsshare.ir.graph import Pin
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import Certificate, Checker
from xlsshare.proof.kernel.edges import RegisterLocation
from xlsshare.proof.kernel.obligations import Kind
from xlsshare.proof.kernel.resets import FirstReset
from xlsshare.solvers.smt import prove
from xlsshare.support.timer import Timer
from xlsshare.transforms.log import TransformLog

PORTS = "input clk, rst, we, input [7:0] a, b, c, output [7:0] y"
RING = "reg [2:0] s; always @(posedge clk) s <= rst ? 1 : {s[1:0], s[2]};"
ASYNCHRONOUS = """reg [2:0] s;
    always @(posedge clk or posedge rst) if (rst) s <= 1; else s <= {s[1:0], s[2]};"""
DECODES = "reg [2:0] s; always @(posedge clk) s <= {c[1:0] == 2, c[1:0] == 1, c[1:0] == 0};"
ILLEGAL = "(s[0] & s[1])"


def module(controller, body):
    """`body` drives `r`. `$` in it stands for the clocked block's event."""
    body = body.replace("$", "always @(posedge clk)")
    output = "assign y = r ^ (s[0] ? a : s[1] ? b : 0);"
    ports = PORTS if "rst" in controller else PORTS.replace(" rst,", "")
    return f"module m({ports});\n{controller}\n{body}\n{output}\nendmodule\n"


def outputs(text, entity, rows, reset_at):
    """For each power-up state of the controller, the bits of `y` after the first reset."""
    inputs = ", ".join(port.name for port in entity.ports("input"))
    ports = PORTS if "rst" in inputs else PORTS.replace(" rst,", "")
    header = f"module all({ports.replace('output [7:0]', 'output [63:0]')});"
    copies = " ".join(f"m u{s}({inputs}, y[{8 * s} +: 8]);" for s in range(8))
    boundary = designs.from_verilog(f"{header} assign y = 0; endmodule").main
    setup = " ".join(f"dut.u{s}.s = {s};" for s in range(8))
    trace = tools.icarus(f"{text}{header} {copies} endmodule", boundary, rows, ["clk"], setup)
    after = [row["y"] for row in trace[reset_at + 1 :]]
    return ["".join(bits[k : k + 8] for bits in after) for k in range(0, 64, 8)]


def differs_after_the_reset(source, result, entity, reset_at, **fixed):
    """Whether a bit that is the same from all of the source's power-up states is not the result's.

    The reset lasts one cycle. Up to it, some inputs are `fixed`.
    """
    rng, widths = random.Random(0), {"we": 1, "a": 8, "b": 8, "c": 8}
    rows = [
        {name: rng.getrandbits(width) for name, width in widths.items()}
        | {"rst": int(cycle == reset_at)}
        | (fixed if cycle <= reset_at else {})
        for cycle in range(reset_at + 8)
    ]
    inputs = {port.name for port in entity.ports("input")}
    rows = [{name: row[name] for name in row if name in inputs} for row in rows]
    wanted, got = (outputs(text, entity, rows, reset_at) for text in (source, result))
    settled = [k for k, bits in enumerate(zip(*wanted, strict=True)) if {*bits} in ({"0"}, {"1"})]
    assert settled
    return any(bits[k] != wanted[0][k] for bits in got for k in settled)


# In each, `BAD` is 0 in the source. In the copy it is 1 in an illegal state of the controller.
# The number is that of the clock edges before the reset which show the difference.
FAULTS = {
    "loaded from an input": ("reg [7:0] r; $ r <= rst ? (BAD ? 0 : a + 1) : s[0] ? r ^ b : r;", 0),
    "loaded from a register": (
        "reg [7:0] r, k = 5; $ if (we) k <= a; $ r <= rst ? (BAD ? 0 : k) : s[0] ? r ^ b : r;",
        0,
    ),
    "loaded from a register that went wrong earlier": (
        "reg [7:0] r, k; $ k <= BAD && !rst ? 0 : a; $ r <= rst ? k : s[0] ? r ^ b : r;",
        1,
    ),
    "a pipeline register": ("reg [7:0] r; $ r <= BAD ? 0 : a;", 0),
    "three stages before": (
        "reg [7:0] p, q, r; $ r <= q; $ {p, q} <= rst ? 0 : {BAD ? 8'd0 : a, p};",
        2,
    ),
    "an initial value": ("reg [7:0] r = 5; $ if (BAD) r <= 0; else if (!we && s[2]) r <= a;", 0),
    "an initial value, before the reset": (
        "reg [7:0] r = 5; $ if (BAD && !rst) r <= 0; else if (!we && s[2]) r <= a;",
        1,
    ),
    "held by the reset alone": ("reg [7:0] r; $ if (!rst) r <= a; else if (BAD) r <= 0;", 1),
    "the half that the reset loads": (
        "reg [7:0] r; $ begin if (s[1]) r[7:4] <= b; r[3:0] <= BAD ? 0 : a; end",
        0,
    ),
    "arbitrary, but not while a flag says that it was written": (
        "reg [7:0] p; reg done; $ done <= s[0]; $ if (s[0]) p <= BAD ? 0 : a;"
        "wire [7:0] r = done ? p & 8'd1 : 8'd1;",
        0,
    ),
    "the same, before the reset": (
        "reg [7:0] p, r; reg [19:0] m; $ m <= {20{s[0] && !rst}}; $ if (s[0]) p <= BAD ? 0 : a;"
        "$ r <= p & m | ~m;",
        1,
    ),
    "arbitrary, but not in the state after its write": (
        "reg [7:0] p, r; $ if (s[0]) p <= BAD ? 0 : a; $ r <= s[1] ? p & 8'd1 : 8'd1;",
        1,
    ),
    "a memory's data": (
        "reg [7:0] m [0:1]; $ if (rst) m[we] <= BAD ? 0 : a; wire [7:0] r = m[1];",
        0,
    ),
    "a memory's address": (
        "reg [7:0] m [0:1]; $ if (rst) m[we ^ BAD] <= a; wire [7:0] r = m[1];",
        0,
    ),
    "a memory, before the reset": (
        "reg [7:0] m [0:1]; $ if (!rst) m[we] <= BAD ? 0 : a; wire [7:0] r = m[1];",
        1,
    ),
    "a memory's initial contents": (
        """reg [7:0] m [0:1]; initial begin m[0] = 3; m[1] = 5; end
        $ if (BAD || s[2] && !we) m[we] <= a; wire [7:0] r = m[1];""",
        0,
    ),
    "a word that is read": (
        """reg [7:0] r, m [0:1]; initial begin m[0] = 3; m[1] = 4; end
        $ r <= rst ? m[we ^ BAD] : s[0] ? r ^ b : r;""",
        0,
    ),
    "a latch": ("reg [7:0] r; always @* if (!rst && we && c == 7) r = BAD ? 0 : a;", 1),
    "another clock": (
        "reg [7:0] r; always @(negedge clk) if (!rst && we && c == 7) r <= BAD ? 0 : a;",
        1,
    ),
}


def pair(controller, body):
    return [module(controller, body.replace("BAD", bad)) for bad in ("1'b0", ILLEGAL)]


@pytest.mark.parametrize(("body", "reset_at"), FAULTS.values(), ids=FAULTS)
def test_verify_sees_a_difference_that_only_an_illegal_state_shows(body, reset_at):
    texts = pair(RING, body)
    one, other = map(designs.from_verilog, texts)
    assert differs_after_the_reset(*texts, one.main, reset_at, we=1, a=41, c=7)
    assert xlsshare.verify(one, one, sequential=True)
    found = xlsshare.verify(one, other, sequential=True)
    assert found.verdict != "proved"


def test_verify_sees_a_difference_at_the_first_clock_edge():
    texts = pair(DECODES, "reg [7:0] r; $ r <= BAD ? 0 : a;")
    one, other = map(designs.from_verilog, texts)
    assert differs_after_the_reset(*texts, one.main, 0, a=41)
    assert xlsshare.verify(one, one, sequential=True).detail.endswith("the first clock edge on")
    assert (
        "r may differ after the first clock edge"
        in xlsshare.verify(one, other, sequential=True).detail
    )


def test_verify_sees_what_a_black_box_is_given():
    stub = "(* blackbox *) module box(input [7:0] d, output [7:0] q); endmodule\n"
    texts = pair(RING, "wire [7:0] r; box u(BAD ? 8'd0 : a, r);")
    one, other = (designs.from_verilog(stub + text, top="m") for text in texts)
    assert xlsshare.verify(one, one, sequential=True)
    assert "u may differ" in xlsshare.verify(one, other, sequential=True).detail


HARMLESS = {
    "a register that nothing has set": (RING, "reg [7:0] r; $ if (s[1]) r <= BAD ? 0 : a;"),
    "a memory that nothing has filled": (
        RING,
        "reg [7:0] m [0:1]; $ if (s[1]) m[we] <= BAD ? 0 : a; wire [7:0] r = m[1];",
    ),
    "a stage behind such a register": (
        RING,
        "reg [7:0] p, r; $ if (s[1]) p <= BAD ? 0 : a; $ r <= p + 1;",
    ),
    "a register that the reset clears": (RING, "reg [7:0] r = 3; $ r <= rst || BAD ? 0 : a;"),
    "a reset that acts before the edge": (ASYNCHRONOUS, "reg [7:0] r; $ r <= BAD ? 0 : a;"),
}


@pytest.mark.parametrize(("controller", "body"), HARMLESS.values(), ids=HARMLESS)
def test_verify_proves_what_no_power_up_state_can_show(controller, body):
    one, other = map(designs.from_verilog, pair(controller, body))
    assert xlsshare.verify(one, other, sequential=True)


def test_an_asynchronous_reset_does_not_undo_what_came_before_it():
    body = "reg [7:0] p, r; $ {p, r} <= {BAD ? 8'd0 : a, p};"
    texts = pair(ASYNCHRONOUS, body)
    one, other = map(designs.from_verilog, texts)
    assert differs_after_the_reset(*texts, one.main, 1, a=41)
    assert not xlsshare.verify(one, other, sequential=True)


# Each product has a state of its own. With `a` at 0, the source leaves 0 in `p` and `q`.
PRODUCTS = {
    "initial values": """reg [7:0] p = 0, q = 0, t;
        $ begin if (s[0]) t <= b * c; if (s[1]) p <= a * b; if (s[2]) q <= a * c; end""",
    "no enables": """reg [7:0] p, q, t;
        $ begin t <= s[0] ? b * c : 0; p <= s[1] ? a * b : 0; q <= s[2] ? a * c : 0; end""",
    "a memory": """reg [7:0] t, m [0:1]; initial begin m[0] = 0; m[1] = 0; end
        $ begin if (s[0]) t <= b * c; if (s[1]) m[we] <= a * b; if (s[2]) m[!we] <= a * c; end
        wire [7:0] p = m[0], q = m[1];""",
}


def with_products(controller, body):
    return module(controller, f"{body} wire [7:0] r = p | q | (c == 9 ? t : 0);")


@pytest.mark.parametrize("controller", [RING, DECODES], ids=["reset", "first clock edge"])
@pytest.mark.parametrize("body", PRODUCTS.values(), ids=PRODUCTS)
def test_a_shared_unit_leaves_nothing_wrong_behind(controller, body):
    source = with_products(controller, body)
    result = designs.forced(designs.from_verilog(source), sequential=True)
    assert result.verdict == "proved"
    text = designs.text_of(result.design, ".v")
    assert not differs_after_the_reset(source, text, result.design.main, 0, a=0, b=3, c=5)


def folded(source):
    """A context that relies on the invariants, and what folding makes of the design in it."""
    design = designs.from_verilog(source)
    context = context_for(design.main, options_for(design, jobs=1), Timer())
    context.rely_on(sequential_facts(context, None))
    return context, fold(context)


def fold(context):
    log = TransformLog(context.original)
    for each in FINISH:
        log = each.run(log, context)
    return log


def certified(context, log):
    return Checker().certify(context.original, log.transformations, log.entity, context.facts)


def products(log):
    return sum(node.op.name == "UMUL" for node in log.entity.graph.nodes)


def test_the_checker_refuses_a_fold_that_outlives_the_reset():
    context, log = folded(with_products(RING, PRODUCTS["initial values"]))
    assert products(log) == 1
    assert {failure.kind for failure in certified(context, log)} == {Kind.FIRST_RESET}
    assert "only what holds from power-up" in block_first_reset_faults(context, log)
    assert not context.facts.after_reset


def test_only_the_logic_that_outlives_the_reset_is_kept_apart():
    body = PRODUCTS["initial values"].replace("p = 0, q = 0", "p, q = 0")
    source = module(RING, f"{body} wire [7:0] r = p ^ t; assign z = q;")
    context, log = folded(source.replace("[7:0] y", "[7:0] y, z"))
    assert "could make q wrong after the first reset" in block_first_reset_faults(context, log)
    log = fold(context)
    assert (products(log), block_first_reset_faults(context, log)) == (2, None)
    assert isinstance(certified(context, log), Certificate)


def test_what_the_reset_loads_may_come_from_a_shared_unit():
    body = (
        "reg [7:0] r; $ if (rst) r <= a * a; else if (s[0]) r <= r * b; else if (s[1]) r <= b * c;"
    )
    source = module(RING, body)
    result = xlsshare.optimize(designs.from_verilog(source), sequential=True, jobs=1)
    assert (designs.multipliers(result.design), result.notes) == (1, ())
    text = designs.text_of(result.design, ".v")
    assert not differs_after_the_reset(source, text, result.design.main, 1)


def holds_through_the_reset(source, result, **physical_registers):
    """Whether the kernel's claims hold, given that at most one bit of `s` is set after the reset.

    Each of `physical_registers` is a register's physical register, and the register and bit that
    say when it is live.
    """
    one, other = (designs.from_verilog(text).main for text in (source, result))
    s, variables = Pin("register", "s", "q"), state_variables(one)
    found = {pin: RegisterLocation.unmoved(variable) for pin, variable in variables.items()}
    for name, (physical, register, bit) in physical_registers.items():
        live, pin = Circuit(), s._replace(name=register)
        live.slice(live.source(pin, variables[pin].width), bit, 1)
        fields = (Field(physical, 0, variables[s._replace(name=name)].width),)
        found[s._replace(name=name)] = RegisterLocation(fields, tuple(live.nodes))
    one_hot = tuple(StateTest(s, 3, bit, 1, 1) for bit in range(3))
    facts = Facts(after_reset=(one_hot,), reset=ResetSignal(Pin("input", "rst"), 1))
    claims = FirstReset(one, other, found, facts).claims()
    return all(prove(claim, 10_000).holds for _, claim in claims)


@pytest.mark.parametrize(
    ("controller", "body"),
    [
        pytest.param(
            RING,
            "reg [7:0] r; wire gated = clk & !BAD; always @(posedge gated) r <= a;",
            id="a clock that an illegal state stops",
        ),
        pytest.param(
            RING,
            "reg [7:0] r; always @(posedge we) r <= rst || BAD ? 0 : a;",
            id="a register on a clock that may not tick during the reset",
        ),
        pytest.param(
            RING.replace("s;", "s = 3'bx1x;", 1),
            "reg [7:0] r; $ if (s[1]) r <= BAD ? 0 : a;",
            id="a controller that wakes up writing",
        ),
        pytest.param(
            ASYNCHRONOUS.replace(
                "rst) if (rst) s <= 1; else s <=", "we) if (we) s <= 1; else s <= rst ? 1 :"
            ),
            "reg [7:0] r; $ r <= BAD ? 0 : a;",
            id="an asynchronous reset that is another signal",
        ),
    ],
)
def test_the_kernel_sees(controller, body):
    source, result = pair(controller, body)
    assert holds_through_the_reset(source, source)
    assert not holds_through_the_reset(source, result)


def test_a_register_must_be_right_if_it_is_live_after_the_edge():
    texts = pair(RING, "reg [7:0] r; $ r <= BAD ? 0 : a;")
    assert not holds_through_the_reset(*texts, r=("r", "s", 0))
    assert holds_through_the_reset(*texts, r=("r", "s", 1))


def test_a_register_that_is_dead_before_the_edge_may_have_lost_its_value():
    source = module(RING, "reg [7:0] p, r; $ {p, r} <= {a, p};")
    assert not holds_through_the_reset(source, source, p=("p", "s", 1))


def test_an_asynchronous_reset_must_not_make_a_register_live():
    body = "reg [7:0] p, r; $ {p, r} <= {a, s[0] ? p : 8'd0};"
    plain, asynchronous = module(RING, body), module(ASYNCHRONOUS, body)
    assert holds_through_the_reset(plain, plain, p=("p", "s", 0))
    assert not holds_through_the_reset(asynchronous, asynchronous, p=("p", "s", 0))


@pytest.mark.parametrize("verify", ["prove", "off"])
def test_a_run_keeps_that_logic_apart_and_says_so(verify):
    body = PRODUCTS["initial values"].replace("p = 0, q = 0", "p, q = 0")
    source = module(RING, f"{body} wire [7:0] r = p ^ t; assign z = q;")
    design = designs.from_verilog(source.replace("[7:0] y", "[7:0] y, z"))
    result = xlsshare.optimize(design, sequential=True, verify=verify, jobs=1)
    assert designs.multipliers(result.design) == 2
    assert "could make q wrong after the first reset" in result.notes[0]


@pytest.mark.parametrize(
    "body",
    [
        "reg [7:0] r; $ if (rst && !BAD) r <= a;",
        "reg [7:0] m [0:1]; $ if (rst && !BAD) m[we] <= a; wire [7:0] r = m[1];",
    ],
)
def test_verify_exempts_nothing_that_only_one_design_leaves_arbitrary(body):
    texts = pair(RING, body)
    one, other = map(designs.from_verilog, texts)
    assert differs_after_the_reset(*texts, one.main, 0, we=1, a=41)
    assert "may differ" in xlsshare.verify(one, other, sequential=True).detail
    assert "may differ" in xlsshare.verify(other, one, sequential=True).detail


def test_verify_proves_a_result_that_does_without_the_invariants():
    body = """reg [7:0] p, q, r;
        $ case (1'b1)
            s[0]: p <= a * b; s[1]: q <= p * c; s[2]: r <= q * a; default r <= 0;
        endcase"""
    design = designs.from_verilog(module(RING, body))
    result = xlsshare.optimize(design, sequential=True, jobs=1)
    assert "only what holds from power-up is used" in result.notes[0]
    assert designs.multipliers(result.design) == 1
    assert xlsshare.verify(design, result.design, sequential=True)
