"""Random Verilog whose sharing hides in its state. Some controllers only look one-hot."""

import random

import xlsshare
from tests.support import designs, tools

_INPUTS = "a", "b", "c"


class _Module:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.style = rng.choice(["sync", "sync", "async", "initial", "sync and initial"])
        self.lines, self.steps = [], rng.randint(3, 7)

    def register(self, name, width, update, start=None):
        """`update` is a statement that assigns to `$`. With no `start`, it is not reset."""
        has_initial = start is not None and "initial" in self.style
        self.lines.append(f"reg [{width - 1}:0] {name}{f' = {start}' * has_initial};")
        events = "posedge clk"
        if start is not None and self.style != "initial":
            update = f"if (rst) $ <= {start}; else begin {update} end"
            events += " or posedge rst" * (self.style == "async")
        self.lines.append(f"always @({events}) {update.replace('$', name)}")

    def maybe_stalled(self):
        return self.rng.choice(["", "", "if (en) "])

    # Each controller gives the conditions of its steps, in the order in which they come.

    def one_hot_case(self):
        n, rng = self.steps, self.rng
        arms = []
        for k in range(n):
            after, other = 1 << (k + 1) % n, 1 << rng.choice([k, k, rng.randrange(n)])
            test = rng.choice(["1", "1", "go", "en", "a < b"])
            arms.append(f"{1 << k}: $ <= {test} ? {after} : {other};")
        self.register("state", n, f"case (state) {' '.join(arms)} endcase", 1)
        return [rng.choice([f"state[{k}]", f"(state == {1 << k})"]) for k in range(n)]

    def ring(self):
        n, start = self.steps, self.rng.choice([1, 1, 1, 5])
        update = f"{self.maybe_stalled()}$ <= {{state[{n - 2}:0], state[{n - 1}]}};"
        self.register("state", n, update, start)
        return [f"state[{k}]" for k in range(n)]

    def tokens(self):
        n, stall = self.steps, self.maybe_stalled()
        last = self.rng.choice([n - 1, n - 1, n - 1, n - 3])  # too early lets a second token in
        self.register("busy", 1, f"{stall}$ <= busy ? !v{max(1, last)} : go;", 0)
        flags = ["(go && !busy)", *(f"v{k}" for k in range(1, n))]
        for k in range(1, n):
            self.register(flags[k], 1, f"{stall}$ <= {flags[k - 1]};", 0)
        return [f"({flag} && en)" if stall else flag for flag in flags]

    def decodes(self):
        start, stall = self.rng.choice([None, 0]), self.maybe_stalled()
        for k in range(self.steps):
            test = f"op == {k}" if self.rng.random() < 0.93 else "op[0]"
            self.register(f"is{k}", 1, f"{stall}$ <= {test};", start)
        return [f"is{k}" for k in range(self.steps)]

    def strobes(self):
        self.register("count", 4, f"$ <= count == {self.steps + 2} ? 0 : count + 1;", 0)
        for k in range(self.steps):
            test = f"s{k - 1}" if k and self.rng.random() < 0.5 else f"count == {k}"
            self.register(f"s{k}", 1, f"$ <= {test};", 0)
        return [f"s{k}" for k in range(self.steps)]

    def binary(self):
        update = f"if (state || go) $ <= state == {self.steps - 1} ? 0 : state + 1;"
        self.register("state", 3, self.maybe_stalled() + update, 0)
        return [f"(state == {k})" for k in range(self.steps)]

    # Datapaths

    def expression(self, values):
        x, y, z = (self.rng.choice([*values[-2:], *values]) for _ in range(3))
        forms = "{} * {}", "{} * {} + {}", "{} - {}", "{} + {}", "{} << {}[2:0]", "{} * {} - {}"
        return self.rng.choice(forms).format(x, y, z)

    def data(self, name, update):
        width, start = self.rng.choice([8, 8, 8, 6, 12]), self.rng.choice([None, None, 0, 3])
        self.register(name, width, update, start)
        return name

    def in_steps(self, conditions):
        """Each step writes a register from those before it, or now and then from a later one."""
        values, rng, arms = list(_INPUTS), self.rng, []
        for k, condition in enumerate(conditions):
            later = [f"r{rng.randrange(self.steps)}"] * (rng.random() < 0.15)
            value = self.expression(values + later)
            values.append(self.data(f"r{k}", f"if ({condition}) $ <= {value};"))
            if rng.random() < 0.3:
                arms.append(f"{{12{{{condition}}}}} & ({self.expression(values[:-1])})")
        return " | ".join([*arms, f"({conditions[0]} ? {values[-1]} : 12'd0)"])

    def pipeline(self):
        """Every result is computed at once, and one is picked some stages later."""
        stall, select, values = self.maybe_stalled(), "op[1:0]", []
        for _ in range(self.rng.randint(2, 4)):
            values.append(self.expression(_INPUTS))
        for stage in range(self.rng.randint(1, 3)):
            start = self.rng.choice([None, 0])
            self.register(f"op{stage}", 2, f"{stall}$ <= {select};", start)
            select = f"op{stage}"
            for k, value in enumerate(values):
                own = stall if self.rng.random() < 0.9 else ""
                values[k] = self.data(f"p{stage}_{k}", f"{own}$ <= {value};")
        arms = " ".join(f"{k}: $ <= {value};" for k, value in enumerate(values))
        return self.data("picked", f"{stall}case ({select}) {arms} endcase")


def design(seed):
    m = _Module(seed)
    controllers = m.one_hot_case, m.ring, m.tokens, m.decodes, m.strobes, m.binary
    outputs = [m.in_steps(m.rng.choice(controllers)())] if seed % 4 else []
    outputs += [m.pipeline()] if seed % 4 < 2 else []
    ports = "input clk, rst, go, en, input [2:0] op, input [7:0] a, b, c, output [11:0] y, z"
    registers = [line for line in m.lines if line.startswith("reg")]
    blocks = [line for line in m.lines if line not in registers]
    assigned = f"assign y = {outputs[0]}, z = {outputs[-1] if outputs[1:] else 'a'};"
    return "\n".join([f"module m({ports});", *registers, *blocks, assigned, "endmodule\n"])


def rows_with_resets(entity, count, seed=0):
    """The first row resets, and some later ones do, in mid-flight."""
    rng, rows = random.Random(seed), tools.random_rows(entity, count, seed, ["clk"])
    return [row | {"rst": int(k == 0 or rng.random() < 0.02)} for k, row in enumerate(rows)]


def assert_same_from_reset(source, design, count=200):
    """Under Icarus, after the first row. With no reset, that row is the first clock edge."""
    rows = rows_with_resets(design.main, count)
    texts = source, designs.text_of(design, ".v")
    tools.assert_refines(*(tools.icarus(text, design.main, rows, ["clk"])[1:] for text in texts))


def check(seed):
    """Gives the number of folds and shared registers."""
    source = design(seed)
    original = designs.from_verilog(source)
    optimize = designs.forced if seed % 3 else lambda *a, **k: xlsshare.optimize(*a, jobs=1, **k)
    result = optimize(original, sequential=True)
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note or "left" in note], result.notes
    assert_same_from_reset(source, result.design)
    return len(result.folds) + len(result.registers)
