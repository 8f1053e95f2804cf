"""The passes that give arithmetic, shifters and reads another form; and the algebra behind them."""

import random
from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, random_arithmetic, tools
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op
from xlsshare.solvers.polynomials import are_equal
from xlsshare.transforms.arithmetic.split_products import in_digits
from xlsshare.writers import netlist_of


def module(body):
    ports = "input clk, s, input [3:0] n, input [47:0] a, b, c, output [95:0] y"
    return f"module m({ports});\n{body}\nendmodule\n"


def optimized(body):
    result = xlsshare.optimize(designs.from_verilog(module(body)), jobs=1)
    assert (result.verdict, result.notes) == ("proved", ())
    tools.assert_drops_in(module(body), result.design, ["clk"])
    return result.design


def lanes(sign, size, count):
    parts = (f"[{size * k} +: {size}]" for k in range(count))
    products = (f"{sign}(a{part}) * {sign}(b{part})" for part in parts)
    wires = (f"wire [{2 * size - 1}:0] p{k} = {product};" for k, product in enumerate(products))
    return " ".join(wires), "{" + ", ".join(f"p{k}" for k in range(count)) + "}"


@pytest.mark.parametrize("sign", ["$unsigned", "$signed"])
def test_a_wide_product_on_narrow_multipliers(sign):
    wires, narrow = lanes(sign, 12, 4)
    body = (
        f"{wires} wire [47:0] w = {sign}(a[23:0]) * {sign}(b[23:0]); assign y = s ? w : {narrow};"
    )
    design = optimized(body)
    widths = [n.width for n in design.main.graph.nodes if n.op in (Op.UMUL, Op.SMUL)]
    assert len(widths) == 4 and max(widths) <= 26


def test_narrow_products_on_a_wide_multiplier():
    wires, narrow = lanes("$unsigned", 10, 2)
    assert designs.multipliers(optimized(f"{wires} assign y = s ? c * (a ^ b) : {narrow};")) == 1


@pytest.mark.parametrize(
    ("total", "multipliers"),
    [
        ("k * p + k * q", 1),
        ("k * p - q * k + r", 1),
        ("181 * p + k * r + 181 * q", 1),  # the constant one becomes adders
        ("k * p + q * r", 2),
    ],
)
def test_a_common_factor(total, multipliers):
    body = f"wire signed [11:0] k = c, p = a, q = b, r = c >> 12; wire signed [27:0] t = {total};"
    design = optimized(f"{body} assign y = t;")
    assert designs.multipliers(design) == multipliers
    assert xlsshare.verify(designs.from_verilog(module(f"{body} assign y = t;")), design)


def test_a_product_that_overflows_or_is_read_again_is_not_factored():
    cut = "wire [15:0] p = a[11:0] * b[11:0], q = a[11:0] * c[11:0]; assign y = p + q;"
    again = "wire [23:0] p = a[11:0] * b[11:0], q = a[11:0] * c[11:0]; assign y = {p, p + q};"
    assert designs.multipliers(optimized(cut)) == designs.multipliers(optimized(again)) == 2


def test_staged_shifters():
    design = optimized(
        """reg [15:0] l, r; integer i; assign y = s ? l : r;
        always @* begin l = a; r = a; for (i = 0; i < 4; i = i + 1)
          if (n[i]) begin l = l << (1 << i); r = $signed(r) >>> (1 << i); end end"""
    )
    assert sum(designs.ops(design)[op] for op in ("shl", "shr", "sra")) == 1


@pytest.mark.parametrize("arms", ["a + 4 : a - 1", "a + n : a"])
def test_the_narrow_operand_is_selected(arms):
    design = optimized(f"wire [47:0] t = s ? {arms}; assign y = t;")
    selects = [node.width for node in design.main.graph.nodes if node.op is Op.SELECT]
    assert designs.ops(design)["add"] == 1 and sum(selects) <= 4


MEMORY = "reg [15:0] store [0:15]; always @(posedge clk) store[n] <= c;"


@pytest.mark.parametrize(
    ("reads", "ports"),
    [
        ("assign y = s ? store[a[3:0]] ^ c : store[b[3:0]];", 1),
        ("assign y = {store[a[3:0]], s ? store[b[3:0]] : c[15:0]};", 2),
        ("assign y = s ? store[a[3:0]] ^ c : store[store[b[3:0]][3:0]];", 2),
        # Each of these is the port of a block RAM.
        (
            "reg [15:0] p, q; assign y = {p, q}; always @(posedge clk) "
            "if (s) p <= store[a[3:0]]; else q <= store[b[3:0]];",
            2,
        ),
        (
            "reg [3:0] i, j; always @(posedge clk) {i, j} <= a; "
            "assign y = s ? store[i] : store[j];",
            2,
        ),
    ],
)
def test_read_ports(reads, ports):
    design = optimized(MEMORY + reads)
    assert netlist_of(design, Path("m.v")).text.count("= store[") == ports
    assert xlsshare.verify(designs.from_verilog(module(MEMORY + reads)), design)


def test_shared_read_ports_come_back_from_the_cache(tmp_path):
    design = designs.from_verilog(
        module(MEMORY + "assign y = s ? store[a[3:0]] ^ c : store[b[3:0]];")
    )
    runs = [xlsshare.explore(design, tmp_path, max_delays=[5], jobs=1) for _ in range(2)]
    assert [(run.solved, run.points[0].folds) for run in runs] == [(2, 1), (0, 1)]


@pytest.mark.parametrize("bits", [4, 7])
def test_a_table_is_read_once(bits):
    rng = random.Random(0)
    items = " ".join(f"{k}: f = {rng.randrange(1 << 16)};" for k in range(1 << bits))
    table = f"function [15:0] f(input [{bits - 1}:0] i); case (i) {items} endcase endfunction"
    assert designs.ops(optimized(f"{table} assign y = s ? f(a) + c : f(b);"))["eq"] <= 1 << bits


def test_an_array_is_read_once():
    array = "wire [7:0] t [0:7]; genvar k; for (k = 0; k < 8; k = k + 1) assign t[k] = c >> 5 * k;"
    assert (
        designs.ops(optimized(f"{array} assign y = s ? t[a[2:0]] + b : t[b[2:0]];"))["index"] == 1
    )


def test_explain_says_what_was_rewritten(command):
    Path("m.v").write_text(module("assign y = a[11:0] * b[11:0] + a[11:0] * c[11:0];"))
    assert "rewritten: a common factor" in command("explain", "m.v").out


@pytest.mark.parametrize("seed", range(25))
def test_random_designs(seed):
    random_arithmetic.check(seed)


def test_algebra_never_calls_unequal_values_equal():
    """Values of three 2-bit inputs, so that every input can be tried."""
    pins, proved = [Pin("input", name) for name in "abc"], 0
    vectors = {pin: [row >> 2 * k & 3 for row in range(64)] for k, pin in enumerate(pins)}
    for seed in range(150):
        rng, b = random.Random(seed), Builder()
        values = [b.source(pin, 2) for pin in pins]
        for _ in range(14):
            op, width = rng.choice([Op.ADD, Op.SUB, Op.UMUL, Op.SMUL]), rng.randint(2, 6)
            operands = []
            for value in rng.choices(values, k=2):
                low = rng.choice([0, 0, rng.randrange(b.width(value))])
                value = b.slice(value, low, b.width(value) - low)
                size = width if op in (Op.ADD, Op.SUB) else rng.randint(1, 4)
                value = b.resize(value, size, signed=rng.random() < 0.5)
                operands.append(b.not_(value) if rng.random() < 0.2 else value)
            values.append(made := b.make(op, width, operands))
            if b.nodes[made].op in (Op.UMUL, Op.SMUL):
                values.append(in_digits(b, made, 1, 2))
        for width in (2, 7):
            shown = {b.resize(value, width, signed=s) for value in values for s in (False, True)}
            shown |= {b.resize(b.slice(v, 1, b.width(v) - 1), width) for v in values}
            columns = evaluate_nodes(b.nodes, vectors, 64)
            for x, y in (rng.sample(sorted(shown), 2) for _ in range(60)):
                if are_equal(b.nodes, x, y):
                    assert columns[x] == columns[y]
                    proved += 1
    assert proved > 100
