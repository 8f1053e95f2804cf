"""Random pipelines, streams and strobed designs, each held against its source under Icarus."""

import random

import xlsshare
from tests.support import beats, designs, steps, tools

_FORMS = ["{x} * {y}"] * 3 + ["{x} + {y}", "{x} - {y}", "{x} * 5'd23", "{x} * 4'd11 + {y}"]
_FORMS += ["$signed({x}) * $signed({y}[3:0])", "{x} ^ ~{y} >> 1", "{z}[0] ? {x} + {y} : {x} - {y}"]
_FORMS += ["{x} + 3'd5", "{x}", "{{{x}[2:0], {y}[4:2]}}"]


class Recipe:
    """A module, and the options for it."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.kind, self.width = ("pipeline", "stream", "strobe")[seed % 3], rng.choice((6, 7, 8))
        self.reset = rng.choice([("rst", 1)] * 3 + [("rst_n", 0)])
        self.in_reset = self.reset[0] if self.reset[1] else f"!{self.reset[0]}"
        edge = f" or {'pos' if self.reset[1] else 'neg'}edge {self.reset[0]}"
        self.event = f"always @(posedge clk{edge * (rng.random() < 0.25)})"
        self.has_initials, self.lines = rng.random() < 0.2, []
        self.options = {"effort": "normal" if seed % 10 == 0 else "low"}
        ports = getattr(self, self.kind)()
        header = (
            f"module m(input clk, {self.reset[0]}, {ports.replace('W', f'[{self.width - 1}:0]')});"
        )
        self.text = "\n  ".join([header, *self.lines]) + "\nendmodule\n"

    def expression(self, near, far=()):
        x, y, z = self.rng.choice(near), *self.rng.choices([*near, *far], k=2)
        return self.rng.choice(_FORMS).format(x=x, y=y, z=z)

    def register(self, name, value, enable="", start=0, width=None):
        """`start` is its reset value, or None for no reset."""
        initial = f" = {start}" if self.has_initials and start is not None else ""
        load = f"{f'if ({enable}) ' if enable else ''}{name} <= {value};"
        self.lines.insert(0, f"reg [{(width or self.width) - 1}:0] {name}{initial};")
        if start is None:
            self.lines.append(f"always @(posedge clk) {load}")
        else:
            self.lines.append(f"{self.event} if ({self.in_reset}) {name} <= {start}; else {load}")
        return name

    def stages(self, values, enables, starts, far=()):
        """A stage of registers for each enable. Give the last one's."""
        for k, enable in enumerate(enables):
            names = [f"r{k}_{n}" for n in range(self.rng.randint(2, 3))]
            loads = [self.expression(values, far) for _ in names]
            values = [
                self.register(*e, enable, self.rng.choice(starts))
                for e in zip(names, loads, strict=True)
            ]
        return values

    def delay_line(self, first, enable, length):
        values = [first]
        for k in range(length):
            values.append(self.register(f"{first}_d{k}", values[-1], enable))
        return values[1:]

    def pipeline(self):
        rng = self.rng
        enable, starts = rng.choice(("", "", "ce")), rng.choice(([0], [0], [0, 0, 5, 9], [None]))
        self.options |= {"interval": rng.choice((2, 3, 4)), "sequential": True}
        self.options |= {"max_delay": 1.2} if rng.random() < 0.25 else {}

        if rng.random() < 0.3:  # a transposed filter
            products = [
                self.register(
                    f"p{k}", f"a * {rng.randrange(3, 60)}", enable, rng.choice(starts), 12
                )
                for k in range(3)
            ]
            last = [products[0]]
            for k in range(5):
                last = [
                    self.register(
                        f"s{k}",
                        f"{last[0]} + {rng.choice(products)}",
                        enable,
                        rng.choice(starts),
                        12,
                    )
                ]
        else:
            first = ["a", "b", *self.delay_line("a", enable, rng.choice((0, 0, 2)))]
            last = self.stages(
                first, [enable] * rng.randint(2, 4), starts, ["b"] * (rng.random() < 0.2)
            )
        if rng.random() < 0.25 and starts != [None]:
            last = [self.register("total", f"total + {last[0]}", enable), *last]
        self.lines.append(f"assign y = {' ^ '.join(last)}, z = {last[-1]};")
        return "ce, input W a, b, output W y, z"

    def stream(self):
        rng, depth = self.rng, self.rng.randint(1, 3)
        self.options |= {
            "interval": rng.choice((2, 3, 4, 6)),
            "stream": ["s_*", "m_*"],
            "steady": ["gain"],
        }
        valids = ["s_valid", *(f"v{k}" for k in range(depth))]
        moves = ["(!m_valid || m_ready)"] * depth
        if rng.random() < 0.5:  # each stage moves by itself
            moves = [
                "(m_ready" + "".join(f" || !{v}" for v in valids[k + 1 :]) + ")"
                for k in range(depth)
            ]
        takes = "s_valid && s_ready"
        first = ["s_a", "s_b", *self.delay_line("s_a", takes, rng.choice((0, 0, 2)))]
        gives = "s_valid"
        if rng.random() < 0.3:  # a sum over a packet, or over a few beats
            count = self.register("count", "count + 1'b1", takes, width=2)
            is_last = rng.choice(("s_b[0]", f"{count} == 3"))
            first.append(self.register("total", f"{is_last} ? 0 : total + s_a * s_b", takes))
            gives = f"s_valid && {is_last}"
        for k, move in enumerate(moves):
            self.register(valids[k + 1], valids[k] if k else gives, move, width=1)
        enables = [
            f"{move} && {valids[k]}" if rng.random() < 0.5 else move for k, move in enumerate(moves)
        ]
        last = self.stages(first, enables, rng.choice(([None], [0], [0, 7])), ["gain"])
        self.lines.append(f"assign s_ready = {moves[0]}, m_valid = {valids[-1]};")
        self.lines.append(f"assign m_y = {' + '.join(last)}, m_z = {last[0]};")
        return (
            "s_valid, m_ready, output s_ready, m_valid, input W s_a, s_b, gain, output W m_y, m_z"
        )

    def strobe(self):
        rng, period = self.rng, self.rng.randint(3, 7)
        self.options |= {"sequential": True, "steady": ["gain"] * (rng.random() < 0.6)}
        loads = reads = "tick"
        if rng.random() < 0.5:
            self.options["spacing"] = {"tick": period}
        else:
            self.register("count", f"count == {period - 1} ? 3'd0 : count + 3'd1", width=3)
            loads = reads = f"count == {period - 1}"
            if rng.random() < 0.3:
                loads = reads = self.register("pulse", loads, width=1)
            elif rng.random() < 0.3:
                loads = "count == 0"
        held = [*self.delay_line("a", loads, rng.randint(2, 4)), *self.delay_line("b", loads, 2)]
        others = ["gain", *["a"] * (rng.random() < 0.3)]
        terms = [
            f"{rng.choice(held)} * {rng.choice([*held, *others])}" for _ in range(rng.randint(4, 6))
        ]
        total = self.register(
            "total", " + ".join([*terms, f"({self.expression(held, others)})"]), reads, width=14
        )
        self.lines.append(f"assign y = {total}, z = {self.expression(held, ['a'])};")
        return "tick, input W a, b, gain, output [13:0] y, output W z"


def design(seed):
    recipe = Recipe(seed)
    return f"{recipe.text}// {recipe.options}"


def rows_for(entity, reset, options, seed, count=150):
    """Random rows with resets now and then, which keep the promises among the options."""
    name, level = reset
    rows = tools.random_rows(entity, count, seed, clocks=["clk"])
    rng, wait = random.Random(seed), 0
    for k, row in enumerate(rows):
        in_reset = k == 0 or rng.random() < 0.04
        row[name] = level ^ (not in_reset)
        row |= {each: rows[k - 1][each] for each in options.get("steady", ()) if not in_reset}
        for strobe, cycles in options.get("spacing", {}).items():
            row[strobe] &= not wait or in_reset
            wait = cycles - 1 if row[strobe] or in_reset else max(0, wait - 1)
    return rows


def check(seed):
    """Assert that the result matches its source, and say what kind of result it is."""
    recipe = Recipe(seed)
    original = designs.from_verilog(recipe.text)
    result = xlsshare.optimize(original, jobs=1, **recipe.options)
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note], result.notes
    netlist, entity = designs.text_of(result.design, ".v"), original.main
    rows = rows_for(
        entity, recipe.reset, recipe.options, seed, 60 if recipe.kind == "pipeline" else 150
    )
    if recipe.kind == "stream":
        beats.assert_same_beats(recipe.text, netlist, entity, result.interval, recipe.reset)
        return "streams"
    if recipe.kind == "strobe":
        wanted, got = (tools.icarus(each, entity, rows, ["clk"]) for each in (recipe.text, netlist))
        tools.assert_refines(wanted[1:], got[1:])
        return "strobed" if result.schedule else "strobed, with no gain"
    steps.assert_rows_alike(recipe.text, original, netlist, result, rows, seed, skipped=1)
    return "pipelines, retimed" if result.is_retimed else "pipelines, not retimed"
