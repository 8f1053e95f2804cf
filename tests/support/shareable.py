"""Seeded random designs that are rich in sharing, as lists of statements and as XLS IR.

`random_verilog` writes those with registers as Verilog, and `random_check` checks both.
"""

import random
from typing import NamedTuple

_COMPARISONS = ("eq", "ne", "ult", "uge", "ugt", "slt", "sle", "sgt")
_FAMILIES = (
    ("add", "sub", "neg", "carry", "compare", "lanes"),
    ("umul", "smul"),
    ("shll", "shrl", "shra", "rotate"),
    ("udiv", "umod", "sdiv", "smod"),
    ("and", "or", "xor", "choose"),
)


class Statement(NamedTuple):
    op: str
    width: int
    args: tuple[int, ...] = ()
    value: int = 0


class Recipe(NamedTuple):
    statements: tuple[Statement, ...]
    outputs: tuple[int, ...]
    updates: tuple[tuple[int, int, int], ...]  # a register, its enable and its next value
    seed: int


class _Maker:
    def __init__(self, seed, with_state):
        self.rng, self.statements = random.Random(seed), []
        self.with_state, self.size = with_state, self.rng.choice((4, 6, 8, 12))
        self.controls = [self.add("input", self.rng.randint(1, 3)) for _ in range(2)]
        self.pool = [self.add("input", self.width()) for _ in range(self.rng.randint(2, 5))]
        self.registers = [self.register(w) for w in (2, self.size, self.width()) if with_state]
        self.controls, self.pool = (
            self.controls + self.registers[:1],
            self.pool + self.registers[1:],
        )

    def add(self, op, width, *args, value=0):
        self.statements.append(Statement(op, width, args, value))
        return len(self.statements) - 1

    def register(self, width):
        return self.add("register", width, value=self.rng.getrandbits(width))

    def width(self):
        return max(1, self.size + self.rng.choice((0, 0, 0, 0, 1, -1, -3, 4)))

    def const(self, value, width):
        return self.add("literal", width, value=value % (1 << width))

    def fit(self, value, width, rng):
        have, kind = self.statements[value].width, rng.choice(("zero_ext", "sign_ext", "pad"))
        if have >= width:
            start = rng.choice((0, 0, rng.randint(0, have - width)))
            return value if have == width else self.add("bit_slice", width, value, value=start)
        if kind == "pad":
            return self.add("concat", width, value, self.const(0, width - have))
        return self.add(kind, width, value)

    def operand(self):
        if self.rng.random() < 0.08:
            return self.const(
                self.rng.choice((1, 2, 8, -1, self.rng.getrandbits(12))), self.width()
            )
        return self.rng.choice(self.pool)

    def condition(self):
        rng, control = self.rng, self.rng.choice(self.controls)
        width, kind = self.statements[control].width, rng.random()
        if kind < 0.3:
            return self.add("bit_slice", 1, control, value=rng.randrange(width))
        if kind < 0.65:
            return self.add(
                rng.choice(_COMPARISONS[:4]), 1, control, self.const(rng.getrandbits(3), width)
            )
        if kind < 0.85:
            pair = (self.fit(rng.choice(self.pool[-4:]), self.size, random.Random(0)) for _ in "ab")
            return self.add(rng.choice(_COMPARISONS), 1, *pair)
        return self.add(rng.choice(("and", "or", "xor")), 1, self.condition(), self.condition())

    def operate(self, op, x, y, width, rng):
        add, fit = self.add, self.fit
        if op in ("umul", "smul"):
            return add(op, rng.choice((width, 2 * width)), x, y)
        x = fit(x, width, rng)
        if op in ("shll", "shrl", "shra"):
            return add(op, width, x, fit(y, rng.randint(1, 5), rng))
        if op == "rotate":
            n = add("zero_ext", 5, fit(y, max(1, width.bit_length() - 1), rng))
            amounts = rng.sample([n, add("sub", 5, self.const(width, 5), n)], 2)
            return add(
                "or", width, add("shll", width, x, amounts[0]), add("shrl", width, x, amounts[1])
            )
        y = fit(y, width, rng)
        if op == "neg":
            return add("sub", width, self.const(0, width), x)
        if op == "carry":
            kind, bit = rng.choice(("add", "sub")), add("zero_ext", width, self.condition())
            return add(kind, width, add(kind, width, x, y), bit)
        if op == "compare":
            return add(rng.choice(_COMPARISONS), 1, x, y)
        if op == "choose":
            return add("sel", width, add(rng.choice(_COMPARISONS), 1, x, y), x, y)
        if op == "lanes" and width > 1:
            kind, spans = (
                rng.choice(("add", "sub")),
                ((width // 2, width - width // 2), (0, width // 2)),
            )
            halves = (
                add(kind, n, *(add("bit_slice", n, v, value=low) for v in (x, y)))
                for low, n in spans
            )
            return add("concat", width, *halves)
        if op[1:] in ("div", "mod") and self.with_state:  # Verilog leaves x / 0 undefined
            y = add("or", width, y, self.const(1, width))
        return add("add" if op == "lanes" else op, width, x, y)

    def arm(self, shape, depth):
        """Arms of one shape are near twins. Some run backwards, which crosses their chains."""
        if depth and self.rng.random() < 0.25:
            return self.choice(shape, depth - 1)
        values = [self.operand()]
        for family, seed in shape[:: -1 if self.rng.random() < 0.15 else 1]:
            rng = random.Random(seed) if self.rng.random() < 0.6 else self.rng
            other = rng.choice(values) if rng.random() < 0.25 else self.operand()
            pair = (values[-1], other)[:: rng.choice((1, -1))]
            values.append(
                self.operate(rng.choice(family), *pair, rng.choice((self.size, self.width())), rng)
            )
        self.pool += [self.rng.choice(values)] * (self.rng.random() < 0.25)
        return values[-1]

    def choice(self, shape, depth):
        rng, width, add = self.rng, self.width(), self.add
        arms = [self.fit(self.arm(shape, depth), width, rng) for _ in range(rng.randint(2, 4))]
        kind, control = rng.choice(("sel", "priority", "masks", "nest")), rng.choice(self.controls)
        size = self.statements[control].width
        if kind == "sel":
            return add("sel", width, control, *arms[: 1 << size])
        if kind == "priority":
            tests = add("concat", len(arms) - 1, *(self.condition() for _ in arms[1:]))
            return add("priority_sel", width, tests, *arms)
        result = arms[0] if kind == "nest" else self.const(0, width)
        for k, arm in enumerate(arms[kind == "nest" :]):
            if kind == "nest":
                result = add("sel", width, self.condition(), *rng.sample([result, arm], 2))
            else:
                test = (
                    add("eq", 1, control, self.const(k, size))
                    if rng.random() < 0.85
                    else self.condition()
                )
                result = add(
                    "or", width, result, add("and", width, add("sign_ext", width, test), arm)
                )
        return result

    def shape(self):
        return [
            (self.rng.choice(_FAMILIES), self.rng.random())
            for _ in range(self.rng.choice((1, 1, 2, 2, 4)))
        ]


def recipe(seed, with_state=False):
    maker, outputs, updates = _Maker(seed, with_state), [], []
    for _ in range(maker.rng.randint(1, 2)):
        maker.pool.append(result := maker.choice(maker.shape(), 1))
        outputs.append(result)
    shape = maker.shape()
    for k, register in enumerate(maker.registers):
        phase = maker.add("eq", 1, maker.registers[0], maker.const(k, 2))
        value = maker.fit(maker.arm(shape, 1), maker.statements[register].width, maker.rng)
        updates.append((register, phase if k else maker.condition(), value))
    return Recipe(tuple(maker.statements), (*outputs, *maker.registers), tuple(updates), seed)


def live_statements(made):
    live = {*made.outputs, *(at for update in made.updates for at in update)}
    for at in reversed(range(len(made.statements))):
        live.update(made.statements[at].args if at in live else ())
    return [(at, s) for at, s in enumerate(made.statements) if at in live or s.op == "input"]


def as_ir(made):
    inputs, lines = [], []
    for at, (op, width, args, value) in live_statements(made):
        names = [f"n{arg}" for arg in args]
        if op in ("sel", "priority_sel"):
            is_full = op == "sel" and len(args) - 1 == 1 << made.statements[args[0]].width
            cases, default = (names[1:], []) if is_full else (names[1:-1], [f"default={names[-1]}"])
            names = [names[0], f"cases=[{', '.join(cases)}]", *default]
        names += {
            "literal": [f"value={value}"],
            "bit_slice": [f"start={value}, width={width}"],
        }.get(op, [])
        names += [f"new_bit_count={width}"] * op.endswith("_ext")
        typed = f"n{at}: bits[{width}]"
        (inputs if op == "input" else lines).append(
            typed + f" = {op}({', '.join(names)})" * (op != "input")
        )
    total = f"bits[{sum(made.statements[at].width for at in made.outputs)}]"
    lines.append(f"ret all: {total} = concat({', '.join(f'n{at}' for at in made.outputs)})")
    return (
        f"package p\ntop fn f({', '.join(inputs)}) -> {total} {{\n  " + "\n  ".join(lines) + "\n}\n"
    )


def simpler(made):
    """Recipes with one thing less, for shrinking a failure."""
    for k in range(len(made.outputs)) if len(made.outputs) > 1 else ():
        yield made._replace(outputs=made.outputs[:k] + made.outputs[k + 1 :])
    for at, statement in reversed(live_statements(made)):
        alike = [arg for arg in statement.args if made.statements[arg].width == statement.width]
        forms = [
            Statement("input", statement.width),
            *(Statement("zero_ext", statement.width, (a,)) for a in alike),
        ]
        for form in forms if statement.args else ():
            if form != statement:
                yield made._replace(
                    statements=(*made.statements[:at], form, *made.statements[at + 1 :])
                )
