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


SHAPES = {"lanes": lanes, "states": states, "chain": chain, "one_hot": one_hot}
