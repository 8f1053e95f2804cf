"""Writes a random design as Verilog or SystemVerilog, each statement in a style of its own.

The styles are those in which a reader or a writer can lose the meaning of its source. They keep to
what Icarus Verilog 11 can simulate.
"""

import random

from tests.support.shareable import live_statements

_SYMBOLS = {
    "add": "+", "sub": "-", "umul": "*", "smul": "*", "udiv": "/", "umod": "%", "sdiv": "/",
    "smod": "%", "and": "&", "or": "|", "xor": "^", "eq": "==", "ne": "!=", "ult": "<", "uge": ">=",
    "ugt": ">", "slt": "<", "sle": "<=", "sgt": ">", "shll": "<<", "shrl": ">>", "shra": ">>>",
}  # fmt: skip
_SIGNED = ("smul", "sdiv", "smod", "slt", "sle", "sgt", "shra")


def is_systemverilog(recipe):
    return recipe.seed % 2 == 1


def as_verilog(recipe, for_yosys=False):
    """`for_yosys` leaves out what its `read_slang` refuses, or takes otherwise than a simulator."""
    return _Writer(recipe, for_yosys).text()


def _range(rng, width):
    """Descending from 0 most often; otherwise ascending, or with an offset."""
    low = rng.choice((0, 0, 0, 3))
    ends = (low + width - 1, low)
    return "[{}:{}]".format(*(ends if rng.random() < 0.8 else reversed(ends)))


def _expression(op, width, x, value):
    if op in _SYMBOLS:
        signed = [f"$signed({name})" for name in x] if op in _SIGNED else x
        return f"{signed[0]} {_SYMBOLS[op]} {x[1] if op == 'shra' else signed[1]}"
    return {
        "literal": f"{width}'d{value}",
        "concat": f"{{{', '.join(x)}}}",
        "bit_slice": f"{''.join(x)} >> {value}",
        "sign_ext": f"$signed({''.join(x)})",
        "zero_ext": "".join(x),
    }[op]


class _Writer:
    """Statement k is the unsigned vector `nk`, whatever is declared on the way to it."""

    def __init__(self, recipe, for_yosys):
        self.for_yosys = for_yosys
        self.recipe, self.is_sv = recipe, is_systemverilog(recipe)
        self.ports, self.lines, self.modules = ["input clk"], [], []
        self.variable = "logic" if self.is_sv else "reg"
        self.starts_known = {}  # for each register, whether it can do without a reset

    def rng(self, what):
        """A statement keeps its style while a failing design is shrunk."""
        return random.Random(f"{self.recipe.seed} {what}")

    def width(self, at):
        return self.recipe.statements[at].width

    def text(self):
        recipe, live = self.recipe, live_statements(self.recipe)
        for at, (op, *_) in live:
            style = {"input": self.input, "register": self.register, "sel": self.select}
            style.get("sel" if op == "priority_sel" else op, self.operator)(at, self.rng(at))
        self.ports.append("input rst")
        self.lines.append("wire rst_n = !rst;")
        for register, enable, value in recipe.updates:
            self.update(register, f"n{enable}", f"n{value}")
        shown = [(f"n{at}", self.width(at)) for at in recipe.outputs]
        inputs = [at for at, statement in live if statement.op == "input"]
        for extra in (self.memory, self.latch, self.part_selects, self.loop):
            if (rng := self.rng(extra.__name__)).random() < 0.3:
                shown.append(extra(rng, recipe.outputs[0], inputs))
        rng = self.rng("y")
        signed = "signed " if rng.random() < 0.3 else ""
        self.ports.append(f"output {signed}{_range(rng, sum(width for _, width in shown))} y")
        self.lines.append(f"assign y = {{{', '.join(name for name, _ in shown)}}};")
        body = "\n  ".join(self.lines)
        top = f"module f({', '.join(self.ports)});\n  {body}\nendmodule\n"
        return top + "".join(self.modules)

    def combinational(self, rng, body, assigns_once=False):
        """The mention of `rst` wakes the block. A source that stays x would be no oracle.

        Icarus 11 can spin for ever on an `always_comb` that assigns a variable twice.
        """
        if self.is_sv and assigns_once and rng.random() < 0.7:
            self.lines.append(f"always_comb begin {body} end")
        else:
            self.lines.append(f"always @* begin if (rst); {body} end")

    def clocked(self, rng):
        return "always_ff" if self.is_sv and rng.random() < 0.6 else "always"

    # The statements of the recipe

    def input(self, at, rng):
        width = self.width(at)
        kind = rng.choice(("", "", "signed ", "bit " if self.is_sv else ""))
        self.ports.append(f"input {kind}{_range(rng, width)} i{at}")
        self.lines.append(f"wire [{width - 1}:0] n{at} = i{at};")

    def operator(self, at, rng):
        op, width, args, value = self.recipe.statements[at]
        names, typed = [f"n{arg}" for arg in args], f"[{width - 1}:0]"
        expression, style = _expression(op, width, names, value), rng.random()
        if op in _SYMBOLS and style < 0.12:
            self.in_a_module(at, rng)
        elif op == "bit_slice" and style < 0.6:
            ends = rng.choice(
                (
                    f"{value + width - 1}:{value}",
                    f"{value} +: {width}",
                    f"{value + width - 1} -: {width}",
                )
            )
            self.lines.append(f"wire {typed} n{at} = {names[0]}[{ends}];")
        elif op == "concat" and self.is_sv and style < 0.6:
            fields = (f"logic [{self.width(arg) - 1}:0] m{k};" for k, arg in enumerate(args))
            self.lines.append(f"struct packed {{ {' '.join(fields)} }} s{at};")
            sets = " ".join(f"s{at}.m{k} = {name};" for k, name in enumerate(names))
            self.combinational(rng, sets)
            self.lines.append(f"wire {typed} n{at} = s{at};")
        elif args and style > 0.9:
            kind = "bit" if self.is_sv and rng.random() < 0.5 else self.variable
            self.lines.append(f"{kind} {typed} n{at};")
            self.combinational(rng, f"n{at} = {expression};", assigns_once=True)
        else:
            self.lines.append(f"wire {typed} n{at} = {expression};")

    def in_a_module(self, at, rng):
        """Inlined, read by a hierarchical name, or kept whole with a parameter."""
        op, width, args, value = self.recipe.statements[at]
        inputs = (
            f"input [{self.width(arg) - 1}:0] {name}" for arg, name in zip(args, "ab", strict=True)
        )
        self.modules.append(
            f"module unit{at} #(parameter W = 1) ({', '.join(inputs)}, output [W-1:0] y);\n"
            f"  wire [W-1:0] inner = {_expression(op, width, ['a', 'b'], value)};\n"
            "  assign y = inner;\nendmodule\n"
        )
        style, operands = rng.random(), f"n{args[0]}, n{args[1]}"
        self.lines.append(f"wire [{width - 1}:0] n{at};")
        if style < 0.3:
            self.lines.append(f"unit{at} #({width}) u{at}({operands}, );")
            self.lines.append(f"assign n{at} = u{at}.inner;")
        else:
            mark = '(* dont_touch = "true" *) ' if style > 0.8 else ""
            self.lines.append(f"{mark}unit{at} #(.W({width})) u{at}({operands}, n{at});")

    def select(self, at, rng):
        op, width, args, _ = self.recipe.statements[at]
        selector, *arms, default = (f"n{arg}" for arg in args)
        size, typed = self.width(args[0]), f"[{width - 1}:0]"
        tests = [
            f"{selector} == {k}" if op == "sel" else f"{selector}[{k}]" for k in range(len(arms))
        ]
        pairs, style = list(zip(tests, arms, strict=True)), rng.random()
        if style < 0.35 or not arms:
            chain = "".join(f"{test} ? {arm} : " for test, arm in pairs)
            self.lines.append(f"wire {typed} n{at} = {chain}{default};")
            return
        if style < 0.45 and self.is_sv:
            names = list(dict.fromkeys((selector, *arms, default)))
            inputs = ", ".join(f"input [{self.width(int(n[1:])) - 1}:0] {n}" for n in names)
            returns = " ".join(f"if ({test}) return {arm};" for test, arm in pairs)
            self.lines.append(f"function automatic {typed} f{at}({inputs});")
            self.lines.append(f"  {returns} return {default}; endfunction")
            self.lines.append(f"wire {typed} n{at} = f{at}({', '.join(names)});")
            return
        if style < 0.6:
            body = "".join(f"if ({test}) n{at} = {arm}; else " for test, arm in pairs)
            body += f"n{at} = {default};"
        elif style < 0.7:
            overrides = (f"if ({test}) n{at} = {arm};" for test, arm in reversed(pairs))
            body = f"n{at} = {default}; {' '.join(overrides)}"
        else:
            labels = [
                k if op == "sel" else f"{size}'b{'1' + '?' * k:?>{size}}" for k in range(len(arms))
            ]
            items = " ".join(f"{k}: n{at} = {arm};" for k, arm in zip(labels, arms, strict=True))
            head = f"{'case' if op == 'sel' else 'casez'} ({selector})"
            promises = [f"{head} // synopsys full_case parallel_case\n", f"(* full_case *) {head}"]
            promises += [f"unique {head}", f"priority {head}"] * self.is_sv
            promises = [head] if self.for_yosys else promises  # it would drop an earlier default
            if style < 0.8:
                body = f"{head} {items} default: n{at} = {default}; endcase"
            else:
                body = f"n{at} = {default}; {rng.choice(promises)} {items} endcase"
        self.lines.append(f"{self.variable} {typed} n{at};")
        self.combinational(rng, body, assigns_once=not body.startswith(f"n{at} ="))

    def register(self, at, rng):
        _, width, _, value = self.recipe.statements[at]
        kind = "bit" if self.is_sv and rng.random() < 0.3 else "reg"
        start = f" = {value}" if rng.random() < 0.4 else ""
        self.lines.append(f"{kind} [{width - 1}:0] n{at}{start};")
        self.starts_known[at] = kind == "bit" or bool(start)

    def update(self, at, enable, value):
        rng, name = self.rng(f"update {at}"), f"n{at}"
        reset = f"{name} <= {self.recipe.statements[at].value};"
        load = f"if ({enable}) {name} <= {value};"
        either = "@(posedge clk or posedge rst)"
        forms = [
            f"@(posedge clk) if (rst) {reset} else {load}",
            f"@(posedge clk) begin {load} if (rst) {reset} end",
            f"{either} if (rst) {reset} else {load}",
            f"{either} begin {load} if (rst) {reset} end",
            f"{either} {reset[:-1].replace('<=', '<= rst ?')} : {enable} ? {value} : {name};",
            f"@(negedge rst_n or posedge clk) if (rst_n == 0) {reset} else {load}",
            f"@(posedge clk) begin : step{at} reg [{self.width(at) - 1}:0] next; next = {name}; "
            f"if ({enable}) next = {value}; {name} <= next; if (rst) {reset} end",
        ]
        if self.for_yosys:
            del forms[3:5]
        forms += [f"@(posedge clk) if (!rst) {load}"] * 3 * self.starts_known[at]
        self.lines.append(f"{self.clocked(rng)} {rng.choice(forms)}")

    # Further constructs. Each takes a value and the inputs, and gives a name and a width to show.

    def memory(self, rng, data, inputs):
        """Words in either order, written in parts, and at addresses that may be out of range."""
        first, size = rng.choice((0, 0, 2)), rng.choice((3, 4, 8))
        ends = [first, first + size - 1][:: rng.choice((1, -1))]
        word, half = rng.choice((("[7:0]", "[3:0]"), ("[0:7]", "[0:3]"), ("[11:4]", "[9:6]")))
        fill = f"for (k = {first}; k < {first + size}; k = k + 1) store[k] = 37 * k;"
        self.lines += [f"reg {word} store [{ends[0]}:{ends[1]}];", "integer k;", f"initial {fill}"]
        here, there = f"n{inputs[0]}", f"n{inputs[1]}"
        writes = [
            f"if ({there}[0]) store[{here}] <= n{data};",
            f"store[{there}]{half} <= n{inputs[-1]};",
        ]
        rng.shuffle(writes)
        if rng.random() < 0.3:
            clear = " ".join(f"store[{k}] <= {k};" for k in range(first, first + size))
            head = f"always @(posedge clk or posedge rst) if (rst) begin {clear} end else"
        else:
            head = "always @(posedge clk) if (!rst)"
        self.lines.append(f"{head} begin {' '.join(writes)} end")
        self.lines.append(f"wire [7:0] word = store[{rng.choice((here, there))}];")
        return "word", 8

    def latch(self, rng, _, inputs):
        """It reads ports alone: through logic, the source would race with its own enable."""
        enable, data = f"i{inputs[0]}", f"i{inputs[-1]}"
        assign = rng.choice(("=", "<="))
        body = rng.choice(
            (
                f"if ({enable}) held {assign} {data};",
                f"if (rst) held {assign} 5; else if ({enable} == 0) held {assign} {data} + 1;",
                f"held {assign} {enable} ? {data} : held;",
            )
        )
        self.lines += ["reg [5:0] held;", f"always @* {body}"]
        return "held", 6

    def part_selects(self, rng, data, inputs):
        """A moving part is written and read. It may lie partly out of range."""
        here, there, size = f"n{inputs[0]}", f"n{inputs[1]}", rng.randint(1, 4)
        bounds = rng.choice(("[11:0]", "[0:11]", "[13:2]", "[2:13]"))
        self.lines += [
            f"reg {bounds} row;",
            f"wire [4:0] at = {here} * {rng.choice((1, size))} + {rng.choice((0, 2, 3))};",
            f"wire [{size - 1}:0] part = row[{there} {rng.choice('+-')}: {size}];",
        ]
        moving = f"row[at {rng.choice('+-')}: {size}]"
        self.combinational(rng, f"row = n{inputs[-1]}; {moving} = n{data};")
        return "{row, part}", 12 + size

    def loop(self, rng, data, _):
        """A search that stops at the first set bit."""
        width = self.width(data)
        if rng.random() < 0.5:
            body = f"for (b = 0; b < {width} && !found; b = b + 1) if (n{data}[b]) found = b + 1;"
        else:
            stop = f"begin found = b + 1; {'break' if self.for_yosys else 'disable search'}; end"
            body = f"begin : search for (b = 0; b < {width}; b = b + 1) if (n{data}[b]) {stop} end"
        self.lines += ["reg [5:0] found;", "integer b;"]
        self.combinational(rng, f"found = 0; {body}")
        return "found", 6
