"""The small designs to which a cost model is fitted: single operators, and whole datapaths."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from random import Random

from xlsshare.ir.boundary import Element, Initial, Memory, Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op, mask
from xlsshare.ir.types import bits

_CONSTANT = 0x9E3779B97F4A7C15  # typical, with about as many ones as zeros
_RANDOM_DATAPATHS = 120
_MIXED_DATAPATHS = 90
# What a random datapath may hold, each as often as it is listed.
_PLAIN_KINDS = (
    "add", "add", "sub", "sub", "xor", "and", "mux", "mux", "least", "product", "shifted sum",
    "case", "case", "shift",
)  # fmt: skip
_MIXED_KINDS = (
    "add", "sub", "sub", "mux", "mux", "case", "scale", "scale", "scale", "upper product", "lanes",
    "limit", "limit",
)  # fmt: skip


class _Module:
    """A module that is being built."""

    def __init__(self) -> None:
        self.b, self._elements, self._sinks = Builder(), list[Element](), dict[Pin, int]()
        self._clock: int | None = None

    def input(self, width: int) -> int:
        self._elements.append(Port(f"x{len(self._elements)}", "input", bits(width)))
        return self.b.source(self._elements[-1].pin(), width)

    def clock(self) -> int:
        self._clock = self.input(1) if self._clock is None else self._clock
        return self._clock

    def register(self, width: int) -> int:
        """Add a register, and return its value. `load` gives it its next one."""
        self._elements.append(register := Register(f"r{len(self._elements)}", bits(width)))
        self._sinks[register.pin("clock")] = self.clock()
        return self.b.source(register.pin("q"), width)

    def load(self, register: int, value: int) -> None:
        pin = self.b.nodes[register].pin
        assert pin
        self._sinks[pin._replace(role="d")] = value

    def read(self, size: int, width: int, contents: int | None) -> int:
        """Add a ROM of these contents, or else a RAM, and return the data of its one read."""
        initial = Initial() if contents is None else Initial(contents, mask(size * width))
        writes = (True,) * (contents is None)
        memory = Memory(f"m{len(self._elements)}", width, size, 0, 1, writes, initial)
        self._elements.append(memory)
        self._sinks[memory.read_pin(0, "address")] = self.input((size - 1).bit_length())
        if writes:
            self._sinks[memory.write_pin(0, "clock")] = self.clock()
            self._sinks[memory.write_pin(0, "address")] = self.input((size - 1).bit_length())
            self._sinks[memory.write_pin(0, "data")] = self.input(width)
            self._sinks[memory.write_pin(0, "mask")] = self.b.repeat(self.input(1), width)
        return self.b.source(memory.read_pin(0, "data"), width)

    def case(self, subject: int, values: list[int]) -> int:
        """Choose among some values as a `case` statement does."""
        arms = [(self.b.equals(subject, k), value) for k, value in enumerate(values[:-1])]
        return self.b.select(arms, values[-1])

    def choice(self, count: int, width: int) -> int:
        subject = self.input(max(1, (count - 1).bit_length()))
        return self.case(subject, [self.input(width) for _ in range(count)])

    def finish(self, *outputs: int) -> Entity:
        for value in outputs:
            self._elements.append(
                Port(f"y{len(self._elements)}", "output", bits(self.b.width(value)))
            )
            self._sinks[self._elements[-1].pin()] = value
        return Entity("probe", "module", self.b.finish(self._sinks), tuple(self._elements))


def probes() -> list[Entity]:
    """List the probes, which are the same in every run."""
    regular = [*_operators(), *_pairs(), *_sums(), *_shared_units(), *_state()]
    plain = [_random_datapath(Random(seed), _PLAIN_KINDS) for seed in range(_RANDOM_DATAPATHS)]
    mixed = [
        _random_datapath(Random(f"mixed {seed}"), _MIXED_KINDS) for seed in range(_MIXED_DATAPATHS)
    ]
    return regular + plain + mixed


def _one(op: Op, width: int, *operands: int | tuple[int, int]) -> Entity:
    """Make a module of one op. An operand is an input's width, or a constant and its width."""
    m = _Module()
    args = [m.b.const(*each) if isinstance(each, tuple) else m.input(each) for each in operands]
    return m.finish(m.b.make(op, width, args))


def _operators() -> Iterator[Entity]:
    """Yield each kind of operator alone, at several widths."""
    for w in (8, 16, 32, 48):
        constant, amount = (_CONSTANT | 1, w), (w - 1).bit_length()
        yield from (_one(op, w, w, w) for op in (Op.XOR, Op.ADD, Op.SUB))
        yield from (_one(op, 1, w, w) for op in (Op.EQ, Op.ULT))
        yield from (_one(op, 1, w, constant) for op in (Op.EQ, Op.ULT))
        yield _one(Op.ADD, w, w, w, 1)
        yield _one(Op.ADD, w, w, constant)
        yield _one(Op.SUB, w, (0, w), w)
        yield _one(Op.SELECT, w, 1, w, w)
        yield _one(Op.INDEX, w, 3, *[w] * (3 + w // 10))
        yield from (_one(op, w, w, amount) for op in (Op.SHL, Op.SRA))
    yield from (_one(Op.AND, 16, 16, 16), _one(Op.PARITY, 1, 32))
    for a, b in ((4, 4), (6, 6), (8, 8), (8, 16), (12, 12), (16, 16), (24, 24), (32, 32)):
        yield from (_one(op, a + b, a, b) for op in (Op.UMUL, Op.SMUL))
        yield _one(Op.UMUL, b, a, b)
    for w, factor in ((8, 11), (8, 227), (12, 181), (16, 77), (16, 23170)):
        size = factor.bit_length() + 1
        yield from (_one(op, w + size, w, (factor, size)) for op in (Op.UMUL, Op.SMUL))
    for w in (6, 8, 12, 16):
        yield from (_one(op, 2 * w, w, w) for op in (Op.UDIVMOD, Op.SDIVMOD))
    for w, divisor in ((8, 3), (8, 10), (16, 5), (16, 10), (16, 100), (16, 255), (24, 1000)):
        yield _one(Op.UDIVMOD, 2 * w, w, (divisor, w))


def _pairs() -> Iterator[Entity]:
    """Yield choices between two operators on the same operands."""
    for w in (16, 32):
        for one, other, width, sizes in (
            (Op.ADD, Op.SUB, w, (w, w)),
            (Op.UMUL, Op.SMUL, w, (w // 2, w // 2)),
            (Op.SHR, Op.SRA, w, (w, (w - 1).bit_length())),
        ):
            m = _Module()
            args = [m.input(size) for size in sizes]
            results = (m.b.make(op, width, args) for op in (one, other))
            yield m.finish(m.b.mux(m.input(1), *results))
    for w in (8, 12, 24):
        m = _Module()
        b, x, y = m.b, m.input(w), m.input(w)
        yield m.finish(m.case(m.input(2), [b.add(x, y), b.sub(x, y), b.resize(b.less(x, y), w)]))
        m = _Module()
        b, x, y = m.b, m.input(w), m.input(w)
        highs = [b.slice(b.make(op, 2 * w, (x, y)), w, w) for op in (Op.UMUL, Op.SMUL)]
        yield m.finish(m.case(m.input(2), [b.make(Op.UMUL, w, (x, y)), *highs]))
    for w, case in product((12, 24), range(5)):  # Yosys merges some of these, behind a select
        for is_chosen in (False, True):
            m = _Module()
            b, x, y, z = m.b, m.input(w), m.input(w), m.input(w)
            seconds = b.add(x, y), b.sub(y, x), b.add(x, z), b.sub(x, z), b.sub(z, y)
            sums = b.sub(x, y), seconds[case]
            yield m.finish(b.mux(m.input(1), *sums)) if is_chosen else m.finish(*sums)
    for w, lanes in ((16, 2), (24, 2), (24, 3), (32, 4)):  # a sum, and the same bits in lanes
        for is_chosen in (False, True):
            m = _Module()
            b, x, y, size = m.b, m.input(w), m.input(w), w // lanes
            parts = (b.add(b.slice(x, k, size), b.slice(y, k, size)) for k in range(0, w, size))
            sums = b.add(x, y), b.concat(*parts)
            yield m.finish(b.mux(m.input(1), *sums)) if is_chosen else m.finish(*sums)
    for w in (8, 16, 32):  # and one adder that does the work of two
        m = _Module()
        b, subtracts = m.b, m.input(1)
        yield m.finish(b.add(m.input(w), b.xor(m.input(w), b.repeat(subtracts, w)), subtracts))


def _sums() -> Iterator[Entity]:
    """Yield sums of many terms or products, and adders in series that make no tree."""
    for count, w in ((3, 16), (3, 32), (4, 24), (6, 16), (9, 12), (16, 16)):
        m = _Module()
        total = m.input(w)
        for _ in range(count - 1):
            total = m.b.add(total, m.input(w))
        yield m.finish(total)
    for count, w in ((1, 8), (1, 16), (2, 12), (3, 8), (4, 16), (8, 8)):
        for op in (Op.UMUL, Op.SMUL):
            m, size = _Module(), 2 * w + count.bit_length()
            total = m.input(size)
            for _ in range(count):
                term = m.b.make(op, 2 * w, (m.input(w), m.input(w)))
                total = m.b.add(total, m.b.resize(term, size, signed=op is Op.SMUL))
            yield m.finish(total)
    for w, constants in ((8, (77, 150, 29)), (12, (23, 181, 99, 7)), (16, (1187, 3049))):
        m, size = _Module(), w + max(constants).bit_length() + 2
        factors = [(m.input(w), m.b.const(each, each.bit_length())) for each in constants]
        yield m.finish(reduce(m.b.add, [m.b.make(Op.UMUL, size, each) for each in factors]))
    for count, w in ((2, 16), (2, 32), (3, 24), (5, 12), (5, 32)):
        for is_conditional in (False, True):
            m = _Module()
            b, total = m.b, m.input(w)
            for _ in range(count):
                more = b.add(total, m.input(w))
                total = (
                    b.mux(m.input(1), more, total) if is_conditional else b.xor(more, m.input(w))
                )
            yield m.finish(total)


def _shared_units() -> Iterator[Entity]:
    """Yield operators behind multiplexers, as folding leaves them, and before them."""
    for count, w in ((2, 8), (3, 16), (4, 12), (6, 16), (12, 8), (2, 24)):
        for op, size in ((Op.ADD, 2 * w), (Op.UMUL, w), (Op.SMUL, w)):
            m = _Module()
            unit = m.b.make(op, 2 * w, (m.choice(count, size), m.choice(count, size)))
            yield m.finish(m.b.add(unit, m.choice(2, 2 * w)) if count % 3 else unit)
        m = _Module()
        sums = [m.b.add(m.input(2 * w), m.input(2 * w)) for _ in range(count)]
        yield m.finish(m.case(m.input((count - 1).bit_length()), sums))


def _state() -> Iterator[Entity]:
    """Yield registers with and without enables and resets, tables, and small RAMs."""
    for w in (8, 32):
        for has_enable, has_reset in ((False, False), (True, False), (False, True), (True, True)):
            m = _Module()
            q, d = m.register(w), m.b.xor(m.input(w), m.input(w))
            d = m.b.mux(m.input(1), d, q) if has_enable else d
            m.load(q, m.b.mux(m.input(1), m.b.const(0, w), d) if has_reset else d)
            yield m.finish(q)
    for size, w in ((8, 16), (16, 8), (32, 16), (64, 8), (256, 8)):
        random = Random(size)
        m = _Module()
        yield m.finish(m.read(size, w, random.getrandbits(size * w)))
        m = _Module()  # a smooth function, as tables of sines and roots are
        yield m.finish(m.read(size, w, sum((k * k << w) // size**2 << k * w for k in range(size))))
        if size <= 32:
            m = _Module()
            words = [m.b.const(random.getrandbits(w), w) for _ in range(size)]
            yield m.finish(m.case(m.input((size - 1).bit_length()), words))
            m = _Module()
            yield m.finish(m.read(size, w, None))


def _random_datapath(random: Random, kinds: Sequence[str]) -> Entity:
    """Make a module of a few operators, selects and registers, all of one width."""
    m, w = _Module(), random.choice((8, 12, 16, 16, 24, 32))
    b, mode = m.b, m.input(3)
    registers = [m.register(w) for _ in range(random.choice((0, 0, 1, 2, 3)))]
    values = registers + [m.input(w) for _ in range(random.randint(3, 5))]
    unread = list[int]()

    def operand() -> int:
        """Take a value that nothing reads yet, or else any."""
        if unread and random.random() < 0.6:
            return unread.pop(random.randrange(len(unread)))
        return random.choice(values)

    for _ in range(random.randint(3, 14)):
        x = operand()
        y = next((each for each in (operand(), *values) if each != x), x)
        kind = random.choice(kinds)
        if kind == "case":
            value = m.case(m.input(3), [x, y, *(operand() for _ in range(random.randint(1, 4)))])
        elif kind in ("mux", "least"):
            value = b.mux(b.less(x, y) if kind == "least" else m.input(1), operand(), x)
        elif kind == "limit":  # a late comparison decides, among early tests of the mode
            is_less = b.less(x, y, signed=random.random() < 0.5)
            first, second, third = (b.equals(mode, k) for k in random.sample(range(8), 3))
            takes_x = b.or_(b.and_(first, is_less), b.and_(second, b.not_(is_less)))
            value = b.select([(takes_x, x), (third, operand())], y)
        else:
            value = _random_operator(m, random, kind, x, y)
        if b.constant(value) is None and value not in values:
            values.append(value)
            unread.append(value)
    reset = m.input(1)
    for q in registers:
        d = m.case(mode, [*(operand() for _ in range(random.randint(1, 3))), q])
        m.load(q, b.mux(reset, b.const(0, w), d) if random.random() < 0.5 else d)
    return m.finish(*unread, *registers, *values[-1:])


def _random_operator(m: _Module, random: Random, kind: str, x: int, y: int) -> int:
    b, w = m.b, m.b.width(x)
    if kind == "product":
        half = w // 2
        factors = b.slice(x, 0, half), b.slice(y, half, half)
        return b.make(random.choice((Op.UMUL, Op.SMUL)), w, factors)
    if kind == "shift":
        amount = b.slice(y, 0, (w - 1).bit_length())
        return b.shift(random.choice((Op.SHL, Op.SHR, Op.SRA)), x, amount)
    if kind in ("scale", "upper product"):  # in fixed point, where the low bits are dropped
        bits, size = random.randint(4, 8), min(w, random.choice((8, 12, 16)))
        constant = b.const(random.getrandbits(bits - 1) | 1, bits)
        factors = b.slice(x, w - size, size), constant if kind == "scale" else b.slice(y, 0, bits)
        signed, low = random.random() < 0.5, random.choice((0, bits - 1))
        whole = b.make(Op.SMUL if signed else Op.UMUL, size + bits, factors)
        return b.resize(b.slice(whole, low, size + bits - low), w, signed=signed)
    if kind == "lanes":  # narrow sums, whose carries may be passed on
        size, carry, sums = w // random.choice((2, 4)), m.input(1), []
        for low in range(0, w, size):
            terms = [b.resize(b.slice(each, low, size), size + 1) for each in (x, y)]
            total = b.add(terms[0], terms[1], carry)
            sums.append(b.slice(total, 0, size))
            carry = b.and_(b.bit(total, size), m.input(1))
        return b.concat(*sums)
    if kind == "shifted sum":  # as in CORDIC
        shift = random.randint(1, w // 2)
        return b.add(x, b.resize(b.slice(y, shift, w - shift), w, signed=True))
    return b.make(Op[kind.upper()], w, (x, y))
