"""Seeded random XLS functions over every op that a function can hold, at odd and zero widths."""

import random

_WIDTHS = (0, 1, 1, 2, 3, 5, 8, 13, 33, 65)
_HELPERS = """
fn twice(x: bits[5]) -> bits[7] {
  wide: bits[7] = sign_ext(x, new_bit_count=7)
  ret sum: bits[7] = add(wide, wide)
}
fn body(i: bits[6], total: bits[8], k: bits[8]) -> bits[8] {
  step: bits[8] = umul(i, k)
  mixed: bits[8] = xor(total, k)
  ret sum: bits[8] = add(mixed, step)
}
"""


class _Function:
    def __init__(self, seed):
        self.rng, self.lines, self.parameters = random.Random(seed), [], []
        self.words = []  # (name, width)

    def emit(self, type_, text):
        name = f"n{len(self.lines)}"
        self.lines.append(
            f"  {name}: {f'bits[{type_}]' if isinstance(type_, int) else type_} = {text}"
        )
        self.words += [(name, type_)] * isinstance(type_, int)
        return name

    def width(self, least=0):
        return self.rng.choice([width for width in _WIDTHS if width >= least])

    def word(self, width=None):
        width = self.width() if width is None else width
        known = [name for name, size in self.words if size == width]
        if known and self.rng.random() < 0.6:
            return self.rng.choice(known)
        if self.rng.random() < 0.2:
            return self.emit(width, f"literal(value={self.rng.getrandbits(width)})")
        self.parameters.append(f"{(name := f'p{len(self.parameters)}')}: bits[{width}]")
        self.words.append((name, width))
        return name

    def several(self, width, count):
        return ", ".join(self.word(width) for _ in range(count))

    def array(self, width, count):
        return self.emit(f"bits[{width}][{count}]", f"array({self.several(width, count)})")

    def spill(self, array, width, count):
        for k in range(count):
            self.emit(
                width, f"array_index({array}, indices=[{self.emit(8, f'literal(value={k})')}])"
            )

    def grow(self, op):
        rng, w, n = self.rng, self.width(), self.rng.randint(1, 4)
        emit, word, several, small = (
            self.emit,
            self.word,
            self.several,
            rng.choice((1, 2, 3, 8, 65)),
        )
        if op in ("not", "neg", "identity", "reverse"):
            emit(w, f"{op}({word(w)})")
        elif op in ("and", "or", "xor", "nand", "nor"):
            emit(w, f"{op}({several(w, n)})")
        elif op.endswith("_reduce"):
            emit(1, f"{op}({word(w)})")
        elif op in ("add", "sub", "udiv", "umod", "sdiv", "smod"):
            w = min(w, 13) if op[0] in "us" and op != "sub" else w
            emit(w, f"{op}({several(w, 2)})")
        elif op in ("umul", "smul"):
            emit(w, f"{op}({word()}, {word()})")
        elif op in ("umulp", "smulp"):
            w = self.width(1)
            parts = emit(
                f"(bits[{w}], bits[{w}])", f"{op}({word(self.width(1))}, {word(self.width(1))})"
            )
            halves = [emit(f"bits[{w}]", f"tuple_index({parts}, index={k})") for k in (0, 1)]
            emit(w, f"add({', '.join(halves)})")
        elif op in ("eq", "ne") or op[1:] in ("lt", "le", "gt", "ge"):
            emit(1, f"{op}({several(w, 2)})")
        elif op in ("shll", "shrl", "shra"):
            emit(w, f"{op}({word(w)}, {word(small)})")
        elif op == "concat":
            widths = [self.width() for _ in range(n)]
            emit(sum(widths), f"concat({', '.join(map(word, widths))})")
        elif op == "bit_slice":
            start = rng.randint(0, w)
            emit(size := rng.randint(0, w - start), f"{op}({word(w)}, start={start}, width={size})")
        elif op == "dynamic_bit_slice":
            emit(size := rng.randint(0, w), f"{op}({word(w)}, {word(small)}, width={size})")
        elif op == "bit_slice_update":
            emit(w, f"{op}({word(w)}, {word(small)}, {word()})")
        elif op in ("zero_ext", "sign_ext"):
            w = self.width(op == "sign_ext")
            emit(size := w + rng.randint(0, 9), f"{op}({word(w)}, new_bit_count={size})")
        elif op == "decode":
            emit(size := rng.randint(1, 1 << n), f"decode({word(n)}, width={size})")
        elif op == "encode":
            w = self.width(1)
            emit((w - 1).bit_length(), f"encode({word(w)})")
        elif op == "one_hot":
            emit(w + 1, f"one_hot({word(w)}, lsb_prio={rng.choice(('true', 'false'))})")
        elif op == "sel":
            n = min(n, 1 << small)
            default = f", default={word(w)}" * (n < 1 << small)
            emit(w, f"sel({word(small)}, cases=[{several(w, n)}]{default})")
        elif op in ("priority_sel", "one_hot_sel"):
            default = f", default={word(w)}" * (op == "priority_sel")
            emit(w, f"{op}({word(n)}, cases=[{several(w, n)}]{default})")
        elif op == "gate":
            emit(w, f"gate({word(1)}, {word(w)})")
        else:
            self.compound(op, w, n, small)

    def compound(self, op, w, n, small):
        emit, word = self.emit, self.word
        if op == "tuple":
            type_ = f"(bits[{w}], (), bits[3][{n}])"
            pair = [
                emit(type_, f"tuple({word(w)}, {emit('()', 'tuple()')}, {self.array(3, n)})")
                for _ in "ab"
            ]
            chosen = emit(type_, f"sel({word(1)}, cases=[{', '.join(pair)}])")
            emit(1, f"eq({chosen}, {pair[0]})")
            emit(w, f"tuple_index({chosen}, index=0)")
            self.spill(emit(f"bits[3][{n}]", f"tuple_index({chosen}, index=2)"), 3, n)
        elif op == "array_index":
            grid = emit(f"bits[{w}][{n}][2]", f"array({self.array(w, n)}, {self.array(w, n)})")
            emit(w, f"array_index({grid}, indices=[{word(2)}, {word(small)}])")
        elif op == "array_update":
            text = f"array_update({self.array(w, n)}, {word(w)}, indices=[{word(small)}])"
            self.spill(emit(f"bits[{w}][{n}]", text), w, n)
        elif op == "array_slice":
            self.spill(
                emit(f"bits[{w}][3]", f"{op}({self.array(w, n)}, {word(small)}, width=3)"), w, 3
            )
        elif op == "array_concat":
            self.spill(
                emit(f"bits[{w}][{n + 1}]", f"{op}({self.array(w, n)}, {self.array(w, 1)})"),
                w,
                n + 1,
            )
        elif op == "invoke":
            emit(7, f"invoke({word(5)}, to_apply=twice)")
        elif op == "map":
            self.spill(emit(f"bits[7][{n}]", f"map({self.array(5, n)}, to_apply=twice)"), 7, n)
        else:
            loop = f"trip_count={n - 1}, stride={self.rng.randint(1, 9)}, body=body"
            emit(8, f"counted_for({word(8)}, {loop}, invariant_args=[{word(8)}])")


OPS = """not neg identity reverse and or xor nand nor and_reduce or_reduce xor_reduce add sub udiv
umod sdiv smod umul smul umulp smulp eq ne ult ule ugt uge slt sle sgt sge shll shrl shra concat
bit_slice dynamic_bit_slice bit_slice_update zero_ext sign_ext decode encode one_hot sel
priority_sel one_hot_sel gate tuple array_index array_update array_slice array_concat invoke map
counted_for""".split()  # noqa: SIM905


def every_op(seed):
    made = _Function(seed)
    for op in made.rng.sample(OPS, len(OPS)):
        made.grow(op)
    total = sum(width for _, width in made.words)
    result = f"  ret all: bits[{total}] = concat({', '.join(name for name, _ in made.words)})"
    head = f"package p\n{_HELPERS}top fn f({', '.join(made.parameters)}) -> bits[{total}] {{"
    return "\n".join([head, *made.lines, result, "}\n"])
