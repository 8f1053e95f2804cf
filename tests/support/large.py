"""Designs of any size, as XLS IR and as Verilog, in shapes that stall a pass that is not linear."""

import random
from typing import NamedTuple

_SIGNS = {"add": "+", "sub": "-", "umul": "*", "xor": "^", "shll": "<<", "shrl": ">>"}


class Texts(NamedTuple):
    ir: str
    verilog: str


class _Function:
    def __init__(self):
        self.rng, self._inputs, self._lines = random.Random(0), {}, []

    def inputs(self, count, width=16):
        names = [f"in{len(self._inputs) + k}" for k in range(count)]
        self._inputs |= dict.fromkeys(names, width)
        return names

    def _value(self, ir, statement, width=16):
        """`statement` assigns to $."""
        name = f"v{len(self._lines)}"
        verilog = f"reg [{width - 1}:0] $; always @* {statement}".replace("$", name)
        self._lines.append(Texts(f"{name}: bits[{width}] = {ir}", verilog))
        return name

    def __call__(self, op, x, y):
        return self._value(f"{op}({x}, {y})", f"$ = {x} {_SIGNS[op]} {y};")

    def constant(self, value):
        self._lines.append(
            Texts(
                f"k{value}: bits[16] = literal(value={value})", f"wire [15:0] k{value} = {value};"
            )
        )
        return f"k{value}"

    def amount(self, x):
        return self._value(f"bit_slice({x}, start=0, width=4)", f"$ = {x};", 4)

    def choice(self, arms):
        (selector,) = self.inputs(1, width := (len(arms) - 1).bit_length())
        *cases, last = arms
        tail = f", {last}]" if len(arms) == 1 << width else f"], default={last}"
        items = "".join(f"{k}: $ = {arm}; " for k, arm in enumerate(cases))
        return self._value(
            f"sel({selector}, cases=[{', '.join(cases)}{tail})",
            f"case ({selector}) {items}default: $ = {last}; endcase",
        )

    def texts(self, *results):
        (ir, verilog), listed = zip(*self._lines, strict=True), ", ".join(results)
        width, inputs = 16 * len(results), self._inputs.items()
        parameters = ", ".join(f"{name}: bits[{w}]" for name, w in inputs)
        ports = "".join(f"input [{w - 1}:0] {name}, " for name, w in inputs)
        ir = [f"package p\ntop fn big({parameters}) -> bits[{width}] {{", *ir]
        verilog = [f"module big({ports}output [{width - 1}:0] out);", *verilog]
        return Texts(
            "\n".join([*ir, f"ret all: bits[{width}] = concat({listed})", "}\n"]),
            "\n".join([*verilog, f"assign out = {{{listed}}};", "endmodule\n"]),
        )


def lanes(size):
    """A mesh of small ALUs. Each has three multipliers, and its own order of opcodes."""
    f = _Function()
    values = f.inputs(8)
    for _ in range(size):
        (own,), (w, x, y, z) = f.inputs(1), f.rng.sample(values[-24:], 4)
        amount = f.amount(z)
        arms = [f(op, w, own) for op in ("add", "sub")]
        arms += [f(op, own, amount) for op in ("shll", "shrl")]
        arms += [f(op, f("umul", a, own), b) for op, a, b in (("add", w, y), ("sub", x, z))]
        arms.append(f("xor", f("umul", y, own), f("add", x, own)))
        arms.append(f("add", f("xor", y, own), f("sub", z, own)))
        values.append(f("xor", f.choice(f.rng.sample(arms, len(arms))), f("xor", own, w)))
    return f.texts(*values[8:])


def states(size):
    """One select, with a product and an offset in every arm."""
    f = _Function()
    values = f.inputs(max(8, size // 4))
    picks = (f.rng.sample(values, 3) for _ in range(size))
    arms = [f(f.rng.choice(("add", "sub")), f("umul", x, y), z) for x, y, z in picks]
    return f.texts(f.choice(arms))


def chain(size):
    """One very deep path, on which each step adds or subtracts."""
    f = _Function()
    value, *steps = f.inputs(17)
    for _ in range(size):
        arms = zip(("add", "sub"), f.rng.sample(steps, 2), strict=True)
        value = f.choice([f(op, value, step) for op, step in arms])
    return f.texts(value)


def one_hot(size):
    """A one-hot controller as HLS tools write it, with a product in each state. Only Verilog."""
    rng = random.Random(0)
    lines = [
        "module big(input clk, rst, go, input [15:0] a, b, output [15:0] y);",
        f"reg [{size - 1}:0] state;",
        f"always @(posedge clk) if (rst) state <= 1; else if (go || !state[0]) "
        f"state <= {{state[{size - 2}:0], state[{size - 1}]}};",
    ]
    values = ["a", "b"]
    for k in range(size):
        product = f"{values[-1]} * {rng.choice(values[-3:])}"
        lines.append(f"reg [15:0] t{k}; always @(posedge clk) if (state[{k}]) t{k} <= {product};")
        values.append(f"t{k}")
    return Texts("", "\n".join([*lines, f"assign y = {values[-1]};", "endmodule\n"]))


def opcodes(size):
    """One select, whose arms are of five kinds. Each flips its own bits of an operand first."""
    f = _Function()
    values, arms = f.inputs(8), []
    for arm in range(size):
        op, (x, y) = f.rng.choice(("add", "sub", "umul", "shll", "shrl")), f.rng.sample(values, 2)
        arms.append(f(op, f("xor", x, f.constant(arm + 1)), f.amount(y) if "sh" in op else y))
    return f.texts(f.choice(arms))


def _on_bits(size, opening, arm, closing):
    """A module in which each of `size` input bits asks for a product of its own. Only Verilog."""
    rng, names = random.Random(0), [f"x{k}" for k in range(max(8, size // 4))]
    arms = (arm.format(k=k, product=" * ".join(rng.sample(names, 2))) for k in range(size))
    head = (
        f"module big(input [{size - 1}:0] s, input [15:0] {', '.join(names)}, output reg [15:0] y);"
    )
    return Texts("", "\n".join([head, f"always @* {opening}", *arms, closing, "endmodule\n"]))


def ladder(size):
    """An if-else ladder."""
    return _on_bits(size, "", "if (s[{k}]) y = {product}; else", "y = 0;")


def bit_case(size):
    """A `case (1'b1)` on the bits of a vector."""
    return _on_bits(size, "case (1'b1)", "s[{k}]: y = {product};", "default: y = 0; endcase")


def wide_alu(size):
    """An ALU of eight operations on `size` bits. Only Verilog."""
    values = ["a + b", "a - b", "a * b", "a * c", "a << b[9:0]", "a >> b[9:0]", "a < b", "a ^ c"]
    items = "".join(f"{k}: y = {value}; " for k, value in enumerate(values))
    ports = f"input [2:0] op, input [{size - 1}:0] a, b, c, output reg [{size - 1}:0] y"
    return Texts("", f"module big({ports});\nalways @* case (op) {items}endcase\nendmodule\n")


def wide_shift(size):
    """A shift as Chisel writes it: wide enough for any amount of `size` bits. Only Verilog."""
    width = 32 + (1 << size) - 1
    return Texts(
        "",
        f"module big(input s, input [31:0] a, b, input [{size - 1}:0] n, output [31:0] y);\n"
        f"wire [{width - 1}:0] one = {{{width - 32}'h0, a}} << n;\n"
        f"wire [{width - 1}:0] other = {{{width - 32}'h0, b}} << n;\n"
        "assign y = s ? one[31:0] : other[31:0];\nendmodule\n",
    )


SHAPES = {
    shape.__name__: shape
    for shape in (lanes, states, chain, opcodes, ladder, bit_case, one_hot, wide_alu, wide_shift)
}
