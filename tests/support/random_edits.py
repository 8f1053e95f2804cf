"""Random RTL with parameters and macros, in the forms that an edit of the source must cope with."""

import random
import re

from tests.support import edits
from tests.support.random_verilog import as_verilog
from tests.support.shareable import recipe

_FAMILIES = (("*",), ("*",), ("+", "-"), ("<<", ">>", ">>>"), ("+", "-", "<"), ("*", "+"))
_HEADER = """`ifndef K
`define K 3
`endif
`define APPLY(x, op, y) ((x) op (y))
"""


class _Module:
    """Each part drives one output, from the inputs and from the outputs of earlier parts."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.is_sv, self.has_parameters = rng.random() < 0.5, rng.random() < 0.5
        self.values, self.outputs, self.lines, self.modules = list("abcd"), [], [], []
        self.family = self.name = None

    def range(self):
        sizes = ["[W-1:0]"] * 3 + ["[W:0]", "[2*W-1:0]"] if self.has_parameters else []
        size = self.rng.choice([*sizes, "[7:0]", "[7:0]", "[11:0]", "[15:0]"])
        return "signed " * (self.rng.random() < 0.3) + size

    def operand(self):
        name = self.rng.choice(self.values)
        forms = ["{0}"] * 8 + ["$signed({0})", "{0}[4:0]", "({0} ^ a)", "~{0}", "{{{0}, s}}"]
        forms += ["({0} + `K)", "{0}[op +: 2]"]
        return self.rng.choice(forms).format(name)

    def operation(self, x=None, y=None):
        op = self.rng.choice(self.family)
        x, y = x or self.operand(), y or self.operand()
        y = f"{self.rng.choice('abcd')}[2:0]" if op in ("<<", ">>", ">>>") else y
        return f"`APPLY({x}, {op}, {y})" if self.rng.random() < 0.1 else f"{x} {op} {y}"

    def expression(self):
        forms = ["{0}"] * 8 + ["({0}) >> 1", "({0}) + {1}", "({0}) & {1}", "{{{0}}}", "-({0})"]
        forms += ["({0}) == {1}", "({0}) >>> 2", "s ? {0} : {1}", "{{({0}) > 9, {1}}}"]
        text = self.rng.choice(forms).format(self.operation(), self.operand())
        return self.operation("a", "b") if text.count("{") and "`K" in text else text

    def test(self):
        tests = ["s", "!s", "op == 1", "op[1]", "op != FIRST", "op == `K", "state == LAST", "flag"]
        return self.rng.choice(tests + ["(MODE ? s : op[0])"] * self.has_parameters)

    def declare(self, kind, name=None):
        self.lines.append(f"{kind} {self.range()} {name or self.name};")

    def block(self, body):
        self.lines.append(f"always @* begin if (rst); {body} end  // part {self.name}")

    def case(self, subject, assign):
        arms = (f"{k}: {self.name} {assign} {self.expression()};" for k in ("FIRST", 1, "LAST"))
        last = f"default: {self.name} {assign} {self.expression()};"
        return "\n    ".join([f"case ({subject})", *arms, last, "endcase"])

    # The parts

    def choice(self):
        self.declare("wire")
        arms = "".join(f"{self.test()} ? {self.expression()} : " for _ in range(2))
        self.lines.append(f"assign {self.name} = {arms}{self.expression()};")

    def named_arms(self):
        for arm in "pq":
            self.lines.append(f"wire {self.range()} {self.name}{arm} = {self.expression()};")
        self.declare("wire")
        self.lines.append(f"assign {self.name} = {self.test()} ? {self.name}p : {self.name}q;")
        if self.rng.random() < 0.2:
            self.lines.append(f"`ifdef ALT\n  wire {self.name}_seen = ^{self.name}p;\n`endif")

    def masks(self):
        self.declare("wire")
        other = "flag" if self.rng.random() < 0.7 else "op == `K"
        arms = (f"({test} ? {self.operation()} : 0)" for test in ("op == 1", other))
        self.lines.append(f"assign {self.name} = {' | '.join(arms)};")

    def combinational_case(self):
        self.declare("reg")
        self.block(self.case("op", "="))

    def event_list(self):
        self.declare("reg")
        events = " or ".join([*self.values, "s", "op", "rst"])
        self.lines.append(f"always @({events}) {self.case('op', '=')}")

    def temporaries(self):
        name, own = self.name, f"{self.name}t"
        self.declare("reg")
        self.declare("reg", own)
        steps = [f"{own} = {self.operand()};", f"{name} = {own};"]
        test = self.test()
        steps.append(f"if ({test}) {own} = {self.operation(own)}; else {own} = {own} ^ b;")
        steps.append(f"if (!({test})) {name} = {self.operation(own)};")
        self.block("\n    ".join([*steps, f"{name} = {name} ^ {own};"]))

    def clocked(self):
        self.declare("reg")
        self.values.append(self.name)
        assign = self.rng.choice(["<="] * 4 + ["="])
        events = self.rng.choice(("posedge clk", "posedge clk or posedge rst"))
        body = self.case("state", assign)
        self.lines.append(f"always @({events}) if (rst) {self.name} {assign} 1; else {body}")
        self.values.pop()
        return assign == "="  # another clocked block would race with it

    def function(self):
        name, inputs = self.name, f"input {self.range()} x, input {self.range()} z"
        # It reads only its arguments, since Icarus would not call it again for another signal.
        operation = re.sub(r"[abcd](?=\[2:0])", "z", self.operation("x", "z"))
        body = f"f{name} = ({operation}) ^ (x >> 1);"
        self.lines.append(
            f"function automatic {self.range()} f{name}({inputs}); {body} endfunction"
        )
        self.declare("wire")
        calls = (f"f{name}({self.operand()}, {self.operand()})" for _ in "ab")
        self.lines.append(f"assign {name} = {self.test()} ? {' : '.join(calls)};")

    def loop(self):
        name, k = self.name, f"{self.name}k"
        self.declare("reg")
        self.lines.append(f"integer {k};")
        step = f"if (op == {k}) {name} = {self.operation(f'(a >> {k})')};"
        self.block(f"{name} = 0;\n    for ({k} = 0; {k} < 3; {k} = {k} + 1) {step}")

    def lanes(self):
        name, k = self.name, f"{self.name}g"
        pair = (self.operation(f"{x}[2*{k} +: 3]") for x in self.rng.sample("abcd", 2))
        test = self.rng.choice([f"op[{k}]", f"op == {k}", self.test()])
        self.lines += [f"wire [15:0] {name};", f"genvar {k};"]
        self.lines.append(f"generate for ({k} = 0; {k} < 2; {k} = {k} + 1) begin : {name}lane")
        self.lines.append(f"  assign {name}[8*{k} +: 8] = {test} ? {' : '.join(pair)};")
        self.lines.append("end endgenerate")

    def either_build(self):
        self.declare("wire")
        one, other = (
            f"assign {self.name} = {self.test()} ? {self.operation()} : {self.operation()};"
            for _ in "ab"
        )
        if self.has_parameters and self.rng.random() < 0.6:
            self.lines.append(f"generate if (MODE) begin : {self.name}on {one} end")
            self.lines.append(f"else begin : {self.name}off {other} end endgenerate")
        else:
            self.lines.append(f"`ifdef ALT\n  {one}\n`else\n  {other}\n`endif")

    def instances(self):
        name, op = self.name, self.rng.choice(self.family)
        ports = "input [7:0] x, z, output [11:0] r"
        self.modules.append(f"module unit{name}({ports});\n  assign r = x {op} z;\nendmodule")
        self.lines.append(f"wire [11:0] {name}p, {name}q;")
        for arm in "pq":
            x, z = (self.rng.choice(self.values) for _ in "xz")
            self.lines.append(f"unit{name} {name}u{arm}(.x({x}), .z({z}), .r({name}{arm}));")
        self.declare("wire")
        self.lines.append(f"assign {name} = {self.test()} ? {name}p : {name}q;")

    def text(self):
        parts = [self.choice, self.named_arms, self.masks, self.combinational_case, self.loop]
        parts += [self.event_list, self.temporaries, self.clocked, self.clocked, self.function]
        parts += [self.lanes, self.either_build, self.instances]
        inputs = ", ".join(f"input {self.range()} {name}" for name in self.values)
        for number in range(self.rng.randint(1, 3)):
            self.name, self.family = f"v{number}", self.rng.choice(_FAMILIES)
            is_private = self.rng.choice(parts)()
            self.values += [] if is_private else [self.name]
            self.outputs.append(self.name)
        parameters = " #(parameter W = 8, MODE = 0)" * self.has_parameters
        states = "localparam [1:0] FIRST = 0, LAST = 2;"
        flag = "`ifdef ALT\n  wire flag = s;\n`else\n  wire flag = op == 2;\n`endif"
        lines = [
            f"module m{parameters}(input clk, rst, s, input [1:0] op, {inputs}, output [95:0] y);",
            states,
            "reg [1:0] state;",
            "always @(posedge clk) state <= rst ? 2'd0 : state + 2'd1;",
            flag if self.rng.random() < 0.3 else "wire flag = op == 2;",
            *self.lines,
            f"assign y = {{{', '.join(self.outputs)}}};",
        ]
        return "\n".join([_HEADER + "\n  ".join(lines), "endmodule", *self.modules, ""])


def design(seed):
    """One design in twenty comes from the generator of flat netlists, and is larger."""
    return _Module(seed).text() if seed % 20 else as_verilog(recipe(seed // 20, with_state=True))


def check(seed):
    """Says whether the design was edited. For two seeds in three, every legal fold is taken."""
    source = design(seed)
    name = "m.sv" if seed % 20 == 0 or _Module(seed).is_sv else "m.v"
    result, text = edits.edited(source, name, force=seed % 3 > 0)
    is_unproved = any("its edit " in note for note in result.notes)
    if text == source:
        return "unproved" if is_unproved else "unchanged"
    edits.assert_alike(source, text)
    for parameters, defines in other_builds(source):
        edits.assert_alike(source, text, parameters, defines, count=30)
    return "edited in part" if is_unproved else "edited"


def other_builds(source):
    """The parameters and macros under which a design says something else."""
    if "MODE =" in source:
        yield from (({"W": 5}, ""), ({"W": 13, "MODE": 1}, ""))
    if "`ifdef ALT" in source:
        yield {}, "`define ALT\n"
    if "`K" in source:
        yield {}, "`define K 1\n"
