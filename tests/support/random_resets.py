"""Random designs with awkward resets, at random intervals, against their sources under Icarus.

They have pipeline registers with no reset, resets that go through registers and synchronizers,
memories, and several inputs that look like resets. None may be refused.
"""

import random
from typing import NamedTuple

import xlsshare
from tests.support import designs, steps, tools

_RESETS = [("rst", 1), ("rst", 1), ("rst_n", 0), ("reset", 0), ("aresetn", 0), ("sys_rst", 1)]
_LOOKALIKES = [("acc_rst", 1), ("soft_reset_n", 0), ("clear", 1), ("first", 1), ("burst", 1)]
_ROWS, _FIRST_RESET_ROWS = 60, 5


class Recipe(NamedTuple):
    """A design, and what a bench must know of it."""

    source: str
    resets: dict[str, int]  # each input that looks like a reset, with its active level
    state: dict[str, int]  # each register and memory word, with its width
    has_initials: bool


class _Maker:
    """Writes one design. Half are tame, so that the reset can often act at once."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.width, self.is_tame = rng.choice((5, 8, 10)), rng.random() < 0.5
        self.has_initials, self.is_asynchronous = rng.random() < 0.3, rng.random() < 0.4
        main = [rng.choice(_RESETS)] * (rng.random() < 0.9)
        self.resets = dict(main + rng.sample(_LOOKALIKES, rng.choice((0, 0, 1, 1, 2))))
        self.main = main[0][0] if main else None
        self.declarations, self.lines, self.state, self.values = [], [], {}, list("abc")

    def active(self, name):
        return name if self.resets[name] else f"!{name}"

    def register(self, name, width, start=None):
        start = self.rng.getrandbits(width) if start is None else start
        self.declarations.append(f"reg [{width - 1}:0] {name}{f' = {start}' * self.has_initials};")
        self.state[name] = width
        return name

    def inner_reset(self):
        """Give an active-high signal that is made from one of the inputs."""
        rng, name = self.rng, f"reset{len(self.lines)}"
        signal, other = (self.active(rng.choice(list(self.resets))) for _ in range(2))
        style = rng.choice(("plain", "registered", "synchronizer", "stretched", "either", "gated"))
        stage = self.register(f"{name}_q", 2, start=0)
        if style in ("synchronizer", "stretched"):
            self.declarations.append(f"wire {name}_in = {signal};")
            edge = f" or posedge {name}_in" * (style == "synchronizer")
            update = f"if ({name}_in) {stage} <= 3; else {stage} <= {stage} << 1;"
            self.lines.append(f"always @(posedge clk{edge}) {update}")
        else:
            self.lines.append(f"always @(posedge clk) {stage} <= {{{stage}[0], {signal}}};")
        value = {
            "plain": signal,
            "registered": f"{stage}[0]",
            "either": f"{other} | {stage}[0]",
            "gated": f"en & {stage}[0]",
        }.get(style, f"{stage}[1]")
        self.declarations.append(f"wire {name} = {value};")
        return name

    def process(self, name, load, value):
        """Write a register that has a reset, if the design has any."""
        rng, edge = self.rng, ""
        if not self.resets:
            self.lines.append(f"always @(posedge clk) {load}")
            return
        if self.main and (self.is_tame or rng.random() < 0.5):
            test = self.active(self.main)
            if self.is_asynchronous and rng.random() < 0.8:
                edge = f" or {'pos' if self.resets[self.main] else 'neg'}edge {self.main}"
        else:
            test = self.inner_reset()
            edge = f" or posedge {test}" * (rng.random() < 0.5)
        if not edge and self.state[name] > 2 and rng.random() < 0.15:
            value = rng.choice(("a", "a + 1'b1", "a * b", rng.choice(self.values)))
        if rng.random() < 0.4:
            load = f"if ({self.active(rng.choice(list(self.resets)))}) {name} <= 0; else {load}"
        self.lines.append(f"always @(posedge clk{edge}) if ({test}) {name} <= {value}; else {load}")

    def expression(self):
        forms = ["{} * {}", "{} * {} + {} * {}", "{} * {} - {}", "{} + {}", "{} ^ {}", "{}"]
        return self.rng.choice(forms).format(*self.rng.choices(self.values, k=4))

    def accumulator(self, name):
        self.values.append(self.register(name, self.width))
        load = f"{name} <= {self.rng.choice(('', f'{name} + '))}{self.expression()};"
        self.process(name, self.rng.choice(("", "if (en) ")) + load, self.rng.randrange(20))

    def stage(self, name):
        """Write a pipeline register that no reset touches."""
        value = self.rng.choice(self.values) if self.is_tame else self.expression()
        enable = self.rng.choice(("", "", "if (en) "))
        self.lines.append(f"always @(posedge clk) {enable}{name} <= {value};")
        self.values.append(self.register(name, self.width))

    def guarded_stages(self, name):
        """Write a pipeline with no reset, whose valid bits have one."""
        value, valid = self.expression(), "en"
        for k in range(self.rng.randint(1, 2)):
            data, flag = self.register(f"{name}_{k}", self.width), self.register(f"{name}_v{k}", 1)
            enable = self.rng.choice(("", f"if ({valid}) "))
            self.lines.append(f"always @(posedge clk) {enable}{data} <= {value};")
            self.process(flag, f"{flag} <= {valid};", 0)
            value, valid = f"{data} * {self.rng.choice(self.values)}", flag
        self.declarations.append(f"wire [{self.width - 1}:0] {name} = {valid} ? {data} : a;")
        self.values.append(name)

    def memory(self, name):
        rng, words = self.rng, [f"{name}_m[{k}]" for k in range(4)]
        self.declarations.append(f"reg [{self.width - 1}:0] {name}_m [0:3];")
        self.state |= dict.fromkeys(words, self.width)
        if self.has_initials:
            self.lines += [f"initial {word} = {rng.getrandbits(self.width)};" for word in words]
        guard = f" && !({self.active(self.main)})" if self.main and rng.random() < 0.5 else ""
        write = f"{name}_m[a[1:0]] <= {self.expression()};"
        self.lines.append(f"always @(posedge clk) if (en{guard}) {write}")
        self.declarations.append(f"wire [{self.width - 1}:0] {name} = {name}_m[b[1:0]];")
        self.values.append(name)

    def recipe(self):
        parts = [self.accumulator] * 2 + [self.stage] * 2 + [self.guarded_stages, self.memory]
        for number, part in enumerate(self.rng.choices(parts, k=self.rng.randint(1, 4))):
            part(f"r{number}")
        self.accumulator("total")
        inputs, top = ", ".join(["clk", *self.resets, "en"]), self.width - 1
        head = f"module m(input {inputs}, input [{top}:0] a, b, c, output [{top}:0] y, z, w);"
        every = " ^ ".join(self.values[3:])
        outputs = f"assign y = total, z = {every}, w = a * c + b * c;"
        source = "\n".join([head, *self.declarations, *self.lines, outputs, "endmodule\n"])
        return Recipe(source, self.resets, self.state, self.has_initials)


def design(seed):
    return _Maker(seed).recipe().source


def _rows(recipe, entity, rng, first_reset_rows):
    """Draw rows in which each reset is on at the start, and then now and again."""
    rows = tools.random_rows(entity, _ROWS, rng.getrandbits(16), clocks=["clk"])
    for number, row in enumerate(rows):
        for name, level in recipe.resets.items():
            row[name] = level ^ (number >= first_reset_rows and rng.random() > 0.08)
    return rows


def _power_up(recipe, entities, rng):
    """Give the statements that put the same random values into the state of both designs."""
    kept = set.intersection(*({each.name for each in entity.elements} for entity in entities))
    return " ".join(
        f"dut.{name} = {0 if name.startswith('reset') else rng.getrandbits(width)};"
        for name, width in recipe.state.items()
        if name.partition("[")[0] in kept
    )


def check(seed):
    """Check one design, and give the contract of its reset.

    One with initial values runs from power-up with no reset. Another starts from a random state,
    or from x, and then counts only after its first reset.
    """
    rng, recipe = random.Random(seed), _Maker(seed).recipe()
    original = designs.from_verilog(recipe.source)
    settings = {"interval": rng.choice((2, 2, 3, 3, 4, 5, 7)), "effort": "low"}
    settings |= rng.choice(({}, {}, {}, {"max_delay": 0.7}, {"sequential": True}))
    if rng.random() < 0.5:
        result = designs.forced(original, **settings)
    else:
        result = xlsshare.optimize(original, jobs=1, **settings)
    assert result.verdict == "proved"
    assert not [note for note in result.notes if "dropped" in note], result.notes
    if result.reset.contract == "direct":
        assert recipe.resets[result.reset.name] == result.reset.level
    entities = original.main, result.design.main
    netlist, setup, skipped, first_reset_rows = designs.text_of(result.design, ".v"), "", 0, 0
    runs_from_power_up = recipe.has_initials and any(
        each.kind in ("register", "memory") for each in original.main.elements
    )
    if not runs_from_power_up and "sequential" not in settings and rng.random() < 0.6:
        setup, first_reset_rows = _power_up(recipe, entities, rng), 1
    elif not runs_from_power_up or result.start not in (None, "power-up"):
        skipped = first_reset_rows = _FIRST_RESET_ROWS
    rows = _rows(recipe, original.main, rng, first_reset_rows)
    steps.assert_rows_alike(
        *(recipe.source, original, netlist, result, rows, seed, setup, skipped),
        needs_a_start=not runs_from_power_up,
    )
    if not any(each.kind == "memory" for each in original.main.elements):
        xlsshare.assert_behaves_alike(
            original, result.design, cycles=20, seed=seed, sequential="sequential" in settings
        )
    return result.reset.contract
