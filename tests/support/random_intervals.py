"""Random designs at random intervals: kernels that should shrink, and the other random designs."""

import random

import xlsshare
from tests.support import designs, random_arithmetic, random_sequential, shareable, steps
from tests.support.random_verilog import as_verilog

# Latches and black boxes are refused.
_REFUSALS = "has no clock edge", "may hold state"


def kernel(seed):
    """A graph of arithmetic with no exclusive operators, over inputs, registers and a memory."""
    rng = random.Random(seed)
    width, lines = rng.choice((6, 9, 12, 16)), []
    registers = [f"r{k}" for k in range(rng.choice((0, 0, 1, 3, 5)))]
    values = [*"abcd", *registers]
    has_memory = rng.random() < 0.15
    forms = ["{x} * {y}"] * 5 + ["{x} + {y}", "{x} - {y}"] * 3
    forms += ["$signed({x}) * $signed({y}[4:0])", "{x} * 5'd23", "{x} ^ {y} >> 2", "{x} & ~{y}"]
    forms += ["{x} << {y}[2:0]", "$signed({x}) >>> {y}[3:0]", "{x} < {y} ? {x} : {z}"]
    forms += ["{x} / ({y} | 1'b1)", "$signed({x}) % $signed({y} | 1'b1)"] * (width < 10)
    forms += ["m[{x}[1:0]]"] * 3 * has_memory
    body = [rng.choice(forms) for _ in range(rng.randint(1, 6))]
    for form in body * rng.randint(1, 4):
        x, y, z = rng.choice(values[-3:]), rng.choice(values), rng.choice(values)
        values.append(f"t{len(values)}")
        size = rng.choice((width, width, width, 2 * width))
        lines.append(f"wire [{size - 1}:0] {values[-1]} = {form.format(x=x, y=y, z=z)};")
    events = "posedge clk" + " or posedge rst" * (rng.random() < 0.3)
    for name in registers:
        load = f"{rng.choice(('', 'if (en) '))}{name} <= {rng.choice(values)};"
        lines.insert(0, f"reg [{width - 1}:0] {name};")
        lines.append(f"always @({events}) if (rst) {name} <= {rng.randrange(50)}; else {load}")
    if has_memory:
        fill = " ".join(f"m[{k}] = {rng.randrange(64)};" for k in range(4))
        lines.insert(0, f"reg [{width - 1}:0] m [0:3]; initial begin {fill} end")
        lines.append(f"always @(posedge clk) if (en && !rst) m[a[1:0]] <= {rng.choice(values)};")
    control = "input clk, rst, en, " if registers or has_memory else ""
    shown = " + ".join(rng.sample(values, 3))
    ports = f"{control}input [{width - 1}:0] a, b, c, d, output [{2 * width - 1}:0] y, z"
    lines.append(f"assign y = {values[-1]}, z = {shown};")
    return "\n".join([f"module k({ports});", *lines, "endmodule\n"])


def design(seed):
    if seed % 5 == 0:
        return as_verilog(shareable.recipe(seed // 5, with_state=True))
    if seed % 10 == 1:
        return random_sequential.design(seed // 10)
    return random_arithmetic.design(seed // 10) if seed % 10 == 6 else kernel(seed)


def check(seed):
    """Gives 1 if units are shared, 0 if not, and None if the design is one that is refused."""
    rng, source = random.Random(seed), design(seed)
    original = designs.from_verilog(source)
    settings = {"interval": rng.choice((2, 2, 3, 3, 4, 4, 5, 6, 8, 11)), "effort": "low"}
    settings |= rng.choice(({}, {}, {}, {"max_delay": 0.6}, {"sequential": True}))
    try:
        if rng.random() < 0.5:
            result = designs.forced(original, **settings)
        else:
            result = xlsshare.optimize(original, jobs=1, **settings)
    except xlsshare.InputError as error:
        if any(cause in error.cause for cause in _REFUSALS):
            return None
        raise
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note], result.notes
    netlist = designs.text_of(result.design, ".v")
    steps.assert_steps_like(source, original, netlist, result, seed=seed)
    return int(bool(result.folds))
