"""Random Verilog for the passes that give arithmetic, shifters and lookups another form."""

import random

import xlsshare
from tests.support import designs, tools

_PORTS = "input clk, input [1:0] s, input [5:0] n, input [31:0] a, b, c, output [47:0] y"


def _field(rng, name, width, signed):
    text = f"{name}[{rng.randrange(33 - width)} +: {width}]"
    return f"$signed({text})" if signed else f"$signed({{1'b0, {text}}})"


def factors(rng):
    signed = rng.random()
    field = [_field(rng, "abc"[k % 3], rng.randint(3, 9), rng.random() < signed) for k in range(9)]
    common = [*field[:2], str(rng.choice([11, 44, 181, -37]))]
    terms = [
        "{} ({} * {} <<< {})".format(*map(rng.choice, ("++-", common, field, "002")))
        for _ in range(rng.randint(2, 6))
    ]
    width = rng.choice([8, 14, 24])
    return f"wire signed [{width}:0] t = {rng.choice(field)} {' '.join(terms)}; assign y = t;"


def products(rng):
    size, signed = rng.choice([4, 5, 8]), [rng.random() < 0.4 for _ in range(3)]
    wide = rng.choice([2, 2, 3, 4]) * size
    lines = [
        f"wire [{2 * size - 1}:0] p{k} = "
        f"{_field(rng, 'a', size, signed[2])} * {_field(rng, 'bc'[k % 2], size, signed[2])};"
        for k in range(rng.choice([2, 3, 4, 4]))
    ]
    narrow = ", ".join(f"p{k}" for k in range(len(lines)))
    product = f"{_field(rng, 'a', wide, signed[0])} * {_field(rng, 'b', wide, signed[1])}"
    whole = f"wire [{rng.choice([wide, 2 * wide]) - 1}:0] w = {product};"
    return f"{' '.join(lines)} {whole} assign y = s[0] ? w : {{{narrow}}};"


def shifters(rng):
    width, lines = rng.choice([8, 13, 16, 24]), []
    moved = [
        "{x} << {d}",
        "{x} >> {d}",
        "{{{{{d}{{{x}[{t}]}}}}, {x}[{t}:{d}]}}",
        "{{{{{d}{{c[0]}}}}, {x}[{t}:{d}]}}",
        "{{{x}[{d} - 1:0], {x}[{t}:{d}]}}",
        "{{{x}[{t} - {d}:0], {x}[{t} -: {d}]}}",
    ]
    for name in "pqr":
        form, powers = rng.choice(moved), list(range((width - 1).bit_length()))
        rng.shuffle(powers)
        lines.append(f"wire [{width - 1}:0] {name}0 = {rng.choice('aab')};")
        for k, power in enumerate(powers):
            x, d = f"{name}{k}", 1 << power
            stage = f"n[{power}] ? {form.format(x=x, d=d, t=width - 1)} : {x}"
            lines.append(f"wire [{width - 1}:0] {name}{k + 1} = {stage};")
    last = len(powers)
    return f"{' '.join(lines)} assign y = s[0] ? p{last} : s[1] ? q{last} : r{last};"


def steps(rng):
    arms = "a + 1", "a - 1", "a + 8", "a - 6", "a + n", "a", "b", "a << n", "a << s", "b + 4"
    return "wire [31:0] t = s == 0 ? {} : s == 1 ? {} : s == 2 ? {} : {}; assign y = t;".format(
        *rng.choices(arms, k=4)
    )


def lookups(rng):
    bits = rng.choice([3, 4, 7])
    items = " ".join(f"{k}: f = {rng.randrange(256)};" for k in range((1 << bits) - 2))
    size, address = 1 << bits, f"[{bits - 1}:0]"
    function = f"case (i) {items} default: f = 7; endcase endfunction"
    wires = f"genvar k; for (k = 0; k < {size}; k = k + 1) assign t[k] = c >> k % 25;"
    read, declared = rng.choice(
        [
            ("f({})", f"function [7:0] f(input {address} i); {function}"),
            ("t[{}]", f"reg [7:0] t [0:{size - 1}]; always @(posedge clk) t[c{address}] <= b;"),
            ("t[{}]", f"wire [7:0] t [0:{size - 1}]; {wires}"),
        ]
    )
    p, q, r = (read.format(f"{rng.choice('ab')}[{rng.randrange(8)} +: {bits}]") for _ in range(3))
    last = rng.choice([r, f"{r} ^ {p}", read.format(f"u[{bits - 1}:0]")])
    return f"{declared} wire [7:0] u = {q}; assign y = s[0] ? {p} + b : s[1] ? u & c : {last};"


SHAPES = factors, products, shifters, steps, lookups


def design(seed):
    body = SHAPES[seed % len(SHAPES)](random.Random(seed))
    return f"module m({_PORTS});\n{body}\nendmodule\n"


def check(seed):
    """Gives 1 if the design was changed."""
    source = design(seed)
    result = xlsshare.optimize(designs.from_verilog(source), jobs=1)
    assert result.verdict == "proved" and not result.notes, result.notes
    tools.assert_drops_in(source, result.design, ["clk"])
    return int(not result.is_unchanged)
