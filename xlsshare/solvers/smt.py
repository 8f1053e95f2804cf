"""Encodes a circuit for the SMT solver Bitwuzla, and proves that its output is always 1."""

import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import combinations, count, permutations
from typing import Any, NamedTuple

from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import DIVISIONS, PRODUCTS, SHIFTS, SUMS, Op, mask
from xlsshare.solvers.parities import have_equal_parities
from xlsshare.solvers.polynomials import are_equal
from xlsshare.support.collect import grouped
from xlsshare.support.deadline import check_time, seconds_left

Term = Any
LEMMAS = (
    "products of equal factors, in either order, have equal low bits",
    "low zeros of a factor are low zeros of the product",
    "a signed product is the unsigned one, less a shifted factor for each factor that is negative",
    "equal dividends and divisors give equal quotients and remainders, at any width",
    "an unsigned quotient or remainder is at most the dividend",
    "long division gives the quotient and the remainder",
    "a dividend is the quotient times the divisor, plus a remainder that is below the divisor",
    "to divide by two constants in turn is to divide by their product",
)
_MIN_NODES_TO_PREPROCESS = 64  # on fewer, and no arithmetic, it costs more than it saves
_MIN_SUMS_FOR_ALGEBRA = 3  # the solver soon stalls on sums that are grouped in two ways
_HARD = PRODUCTS | DIVISIONS | SHIFTS | {Op.ADD, Op.SUB}


class Answer(NamedTuple):
    """What the solver found out about a circuit."""

    holds: bool | None  # None if the budget ran out
    counterexample: Mapping[Pin, int] | None = None
    used_lemmas: bool = False


def prove(nodes: Sequence[Node], budget: int) -> Answer:
    """Say whether the last node, of one bit, is always 1. Callers go through `solvers.decide`.

    No solver finishes on two multipliers, or on long sums. So algebra is tried first, and then
    products and quotients are taken as unknown functions that obey LEMMAS. The budget counts the
    solver's steps, not seconds.
    """
    ops = {node.op for node in nodes}
    if _follows_by_algebra(nodes, ops):
        return Answer(True)
    abstractions = [False] if ops & (PRODUCTS | DIVISIONS) else []  # each is `unsigned` for a try
    if ops >= PRODUCTS:  # to relate the two kinds, put signed products in terms of unsigned ones
        abstractions.append(True)
    for unsigned in abstractions:
        encoder = _Encoder(abstract=True, unsigned=unsigned)
        if encoder.solve(nodes, budget).holds:
            return Answer(True, used_lemmas=bool(encoder.lemmas))
    # One divider beside subtractions and selects is likely compared with its long division.
    is_spelled_out = sum(node.op is Op.UDIVMOD for node in nodes) == 1 and Op.SELECT in ops
    if is_spelled_out and Op.SUB in ops and not ops & PRODUCTS:
        answer = _Encoder(abstract=False, long_division=True).solve(nodes, budget)
        return answer._replace(used_lemmas=bool(answer.holds))
    return _Encoder(abstract=False).solve(nodes, budget)


def proves_quickly(nodes: Sequence[Node], budget: int) -> bool:
    """Say whether one plain solver call, with no lemma, proves that the last node is always 1.

    False says nothing: the budget may have run out, and products and quotients are not tried.
    """
    if any(node.op in PRODUCTS or node.op in DIVISIONS for node in nodes):
        return False
    return bool(_Encoder(abstract=False).solve(nodes, budget, may_preprocess=False).holds)


def _follows_by_algebra(nodes: Sequence[Node], ops: set[Op]) -> bool:
    """Say whether the claim follows from an identity of products, of sums or of XORs."""
    methods = []
    if ops & PRODUCTS or sum(node.op in SUMS for node in nodes) >= _MIN_SUMS_FOR_ALGEBRA:
        methods.append(are_equal)
    if Op.PARITY in ops or sum(node.op is Op.XOR for node in nodes) >= _MIN_SUMS_FOR_ALGEBRA:
        methods.append(have_equal_parities)
    denied = (nodes[at] for at, bit in counterexample_bits(nodes) if not bit)
    pairs = [node.args for node in denied if node.op is Op.EQ] if methods else []
    return any(method(nodes, *pair) for pair in pairs for method in methods)


def counterexample_bits(nodes: Sequence[Node]) -> Iterator[tuple[int, bool]]:
    """List one-bit nodes, each with the value that it has whenever the last node is 0.

    A premise that is asserted on its own is put to use before any search.
    """
    pending, seen = [(len(nodes) - 1, False)], set()
    while pending:
        if (fact := pending.pop()) not in seen:
            seen.add(fact)
            at, bit = fact
            op, _, args, _, _ = nodes[at]
            if op is Op.NOT:
                pending.append((args[0], not bit))
            elif op is (Op.AND if bit else Op.OR):  # then every operand has that value
                pending += [(arg, bit) for arg in args]
            else:
                yield fact


@contextmanager
def _interrupts_held() -> Iterator[list[int]]:
    """Collect Ctrl-C in a list, and raise it at the end.

    Otherwise it would be raised inside the solver's callback, where it is lost.
    """
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    held = [
        number
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and signal.getsignal(number) is signal.default_int_handler
    ]
    for number in held:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number in held:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


class _Product(NamedTuple):
    """A product that is taken as an unknown function of its factors."""

    factors: tuple[Term, Term]
    signed: bool
    value: Term

    @property
    def is_whole(self) -> bool:
        """Say whether it is wide enough to lose no bit of the product."""
        return _size(self.value) >= sum(map(_size, self.factors))


class _ByConstant(NamedTuple):
    """An unsigned division by a constant that is not 0."""

    divisor: int
    dividend: Term
    quotient: Term
    remainder: Term


def _low_zeros(nodes: Sequence[Node], at: int) -> int:
    """Count the low bits of a value that are constant 0."""
    while nodes[at].op is Op.CONCAT:
        at = nodes[at].args[0]
    op, width, _, value, _ = nodes[at]
    if op is not Op.CONST:
        return 0
    return (value & -value).bit_length() - 1 if value else width


def _used_bits(nodes: Sequence[Node], at: int) -> int:
    """Count the bits of a value below its constant leading zeros. The result is at least 1."""
    op, width, args, _, _ = nodes[at]
    top = nodes[args[-1]] if op is Op.CONCAT else nodes[at]
    return max(1, width - top.width + top.value.bit_length()) if top.op is Op.CONST else width


def _size(term: Term) -> int:
    return int(term.sort().bv_size())


class _Encoder:
    """Turns nodes into Bitwuzla's terms. If `abstract`, products and quotients are unknowns."""

    def __init__(
        self, *, abstract: bool, unsigned: bool = False, long_division: bool = False
    ) -> None:
        """Start with no terms. Each flag chooses how products or quotients are encoded."""
        import bitwuzla

        self.long_division = long_division  # an unsigned division is spelled out, row by row

        self.api, self.manager, self.abstract = bitwuzla, bitwuzla.TermManager(), abstract
        self.unsigned = unsigned  # signed products are put in terms of unsigned ones
        self.products: list[_Product] = []
        self.quotients: list[tuple[Term, Term, Term, Term]] = []
        self.by_constants: list[_ByConstant] = []
        self.lemmas: list[Term] = []
        self.one, self.zero = self.const(1, 1), self.const(0, 1)

    def encode_all(self, nodes: Sequence[Node]) -> list[Term]:
        """Return a term for each node, and fill `lemmas` with facts about the unknowns."""
        terms: list[Term] = []
        for node in nodes:
            terms.append(self.encode(nodes, node, [terms[arg] for arg in node.args]))
        self.lemmas += [self.product_lemma(*pair) for pair in combinations(self.products, 2)]
        self.lemmas += [self.division_lemma(*pair) for pair in combinations(self.quotients, 2)]
        self.lemmas += map(self.remainder_lemma, self.by_constants)
        by_divisor = grouped((each.divisor, each) for each in self.by_constants)
        for first, second in permutations(self.by_constants, 2):
            wholes = by_divisor.get(first.divisor * second.divisor, ())
            self.lemmas += [self.chain_lemma(first, second, whole) for whole in wholes]
        return terms

    def solve(self, nodes: Sequence[Node], budget: int, *, may_preprocess: bool = True) -> Answer:
        """Search for inputs that make the last node 0. If there are none, the claim holds."""
        terms, options = self.encode_all(nodes), self.api.Options()
        options.set(self.api.Option.PRODUCE_MODELS, True)
        is_hard = len(nodes) > _MIN_NODES_TO_PREPROCESS or any(n.op in _HARD for n in nodes)
        options.set(self.api.Option.PREPROCESS, may_preprocess and is_hard)
        solver, steps = self.api.Bitwuzla(self.manager, options), count()
        denial = [
            self.apply("EQUAL", terms[at], self.one if bit else self.zero)
            for at, bit in counterexample_bits(nodes)
        ]
        for formula in (*self.lemmas, *denial):
            solver.assert_formula(formula)
        with _interrupts_held() as interrupts:
            solver.configure_terminator(
                lambda: bool(interrupts) or next(steps) > budget or seconds_left() < 0
            )
            result = solver.check_sat()
        check_time()
        if result != self.api.Result.SAT:
            return Answer(True if result == self.api.Result.UNSAT else None)
        inputs = ((node.pin, term) for node, term in zip(nodes, terms, strict=True) if node.pin)
        return Answer(False, {pin: int(solver.get_value(term).value(2), 2) for pin, term in inputs})

    def apply(self, kind: str, *terms: Term, indices: Sequence[int] = ()) -> Term:
        return self.manager.mk_term(getattr(self.api.Kind, kind), list(terms), list(indices))

    def const(self, value: int, width: int) -> Term:
        return self.manager.mk_bv_value(self.manager.mk_bv_sort(width), f"{value:b}", 2)

    def unknown(self, width: int) -> Term:
        return self.manager.mk_const(self.manager.mk_bv_sort(width))

    def cut(self, term: Term, low: int, width: int) -> Term:
        return self.apply("BV_EXTRACT", term, indices=(low + width - 1, low))

    def resize(self, term: Term, width: int, signed: bool = False) -> Term:
        if (more := width - _size(term)) <= 0:
            return self.cut(term, 0, width) if more else term
        return self.apply("BV_SIGN_EXTEND" if signed else "BV_ZERO_EXTEND", term, indices=[more])

    def join(self, parts: Sequence[Term]) -> Term:
        return self.apply("BV_CONCAT", *reversed(parts)) if len(parts) > 1 else parts[0]

    def choose(self, bit: Term, if_true: Term, if_false: Term) -> Term:
        return self.apply("ITE", self.apply("EQUAL", bit, self.one), if_true, if_false)

    def encode(self, nodes: Sequence[Node], node: Node, x: list[Term]) -> Term:
        """Return the term for one node, given the terms `x` of its operands."""
        op, width = node.op, node.width
        match op:
            case Op.SOURCE:
                return self.unknown(width)
            case Op.CONST:
                return self.const(node.value, width)
            case Op.SLICE:
                return self.cut(x[0], node.value, width)
            case Op.CONCAT:
                return self.join(x)
            case Op.REPEAT:
                return self.resize(x[0], width, signed=True)
            case Op.REVERSE:
                return self.join([self.cut(x[0], k, 1) for k in reversed(range(width))])
            case Op.PARITY:
                return self.apply("BV_REDXOR", x[0])
            case Op.EQ:
                return self.apply("BV_COMP", *x)
            case Op.ULT | Op.SLT:
                return self.apply("ITE", self.apply(f"BV_{op.name}", *x), self.one, self.zero)
            case Op.TWO_STATE:
                return x[0]
            case Op.NOT:
                return self.apply("BV_NOT", x[0])
            case Op.UMUL | Op.SMUL:
                zeros = [_low_zeros(nodes, arg) for arg in node.args]
                return self.multiply(x, zeros, width, op is Op.SMUL)
            case Op.UDIVMOD if self.long_division:
                return self.divide_in_rows(x[0], x[1], *(_used_bits(nodes, a) for a in node.args))
            case Op.UDIVMOD | Op.SDIVMOD:
                both, divisor = self.divide(x[0], x[1], op is Op.SDIVMOD), nodes[node.args[1]]
                if self.abstract and op is Op.UDIVMOD and divisor.op is Op.CONST and divisor.value:
                    self.by_constants.append(
                        _ByConstant(divisor.value, x[0], *self.quotients[-1][2:])
                    )
                return both
            case Op.SHL | Op.SHR | Op.SRA:
                whole, kind = max(map(_size, x)), "BV_ASHR" if op is Op.SRA else f"BV_{op.name}"
                value, amount = self.resize(x[0], whole, op is Op.SRA), self.resize(x[1], whole)
                return self.resize(self.apply(kind, value, amount), width)
            case Op.SELECT | Op.INDEX:
                tests, values = x[:-1:2], x[1::2]
                if op is Op.INDEX:
                    values = x[1:-1][: 1 << min(_size(x[0]), 32)]
                    numbers = (self.const(k, _size(x[0])) for k in range(len(values)))
                    tests = [self.apply("BV_COMP", x[0], number) for number in numbers]
                arms = zip(reversed(tests), reversed(values), strict=True)
                return reduce(lambda rest, arm: self.choose(arm[0], arm[1], rest), arms, x[-1])
        return reduce(
            partial(self.apply, f"BV_{op.name}"), [self.resize(term, width) for term in x]
        )

    def multiply(self, x: list[Term], zeros: list[int], width: int, signed: bool) -> Term:
        """Return the term for a product of the factors `x`: a real one, or an unknown if abstract.

        `zeros` counts each factor's low bits that are 0. Those are split off, so that the lemmas
        also relate shifted factors.
        """
        if not self.abstract:
            return self.apply("BV_MUL", *(self.resize(term, width, signed) for term in x))
        if signed and self.unsigned:
            whole = min(width, sum(map(_size, x)))
            total = self.multiply(x, zeros, whole, signed=False)
            for factor, other in (x, x[::-1]):
                moved = self.resize(self.join([self.const(0, _size(factor)), other]), whole)
                excess = self.choose(
                    self.cut(factor, _size(factor) - 1, 1), moved, self.const(0, whole)
                )
                total = self.apply("BV_SUB", total, excess)
            return self.resize(total, width, signed=True)
        if sum(zeros) >= width or any(k == _size(term) for k, term in zip(zeros, x, strict=True)):
            return self.const(0, width)
        a, b = (self.cut(term, k, _size(term) - k) for k, term in zip(zeros, x, strict=True))
        self.products.append(product := _Product((a, b), signed, self.unknown(width - sum(zeros))))
        return self.join([self.const(0, k) for k in zeros if k] + [product.value])

    def product_lemma(self, p: _Product, q: _Product) -> Term:
        """Build the lemma that two products of equal factors are equal.

        A whole product is known to any width; one that is cut, only as far as it goes.
        """
        widths = [_size(r.value) for r in (p, q) if not r.is_whole]
        width = min(widths) if widths else max(_size(p.value), _size(q.value))
        (a, b, ab), (c, d, cd) = (
            [self.resize(term, width, r.signed) for term in (*r.factors, r.value)] for r in (p, q)
        )
        straight = self.apply("EQUAL", self.join([a, b]), self.join([c, d]))
        crossed = self.apply("EQUAL", self.join([a, b]), self.join([d, c]))
        return self.apply(
            "IMPLIES", self.apply("OR", straight, crossed), self.apply("EQUAL", ab, cd)
        )

    def divide(self, a: Term, b: Term, signed: bool) -> Term:
        """Return the term for a quotient with its remainder, by dividing the magnitudes."""
        width = _size(a)
        a_sign, b_sign = (self.cut(x, width - 1, 1) if signed else self.zero for x in (a, b))

        def negated(sign: Term, term: Term) -> Term:
            return self.choose(sign, self.apply("BV_NEG", term), term)

        n, d = negated(a_sign, a), negated(b_sign, b)
        if self.abstract:
            quotient, rest = self.unknown(width), self.unknown(width)
            self.quotients.append((n, d, quotient, rest))
            self.lemmas += [self.apply("BV_ULE", part, n) for part in (quotient, rest)]
        else:
            quotient, rest = self.apply("BV_UDIV", n, d), self.apply("BV_UREM", n, d)
        parts = negated(self.apply("BV_XOR", a_sign, b_sign), quotient), negated(a_sign, rest)
        # Division by 0 saturates towards the dividend's sign.
        most = self.const(mask(width - 1 if signed else width), 2 * width)
        limit = self.choose(a_sign, self.const(1 << width - 1, 2 * width), most)
        return self.choose(self.apply("BV_COMP", b, self.const(0, width)), limit, self.join(parts))

    def divide_in_rows(self, a: Term, b: Term, rows: int, size: int) -> Term:
        """Return the term for a restoring division of `rows` bits by a divisor of `size` bits."""
        width, rest, digits = _size(a), self.const(0, size), list[Term]()
        divisor = self.resize(self.cut(b, 0, size), size + 2)
        for row in reversed(range(rows)):
            shifted = self.join([self.cut(a, row, 1), rest, self.zero])
            trial = self.apply("BV_SUB", shifted, divisor)
            borrow = self.cut(trial, size + 1, 1)
            rest = self.choose(borrow, self.cut(shifted, 0, size), self.cut(trial, 0, size))
            digits.insert(0, self.apply("BV_NOT", borrow))
        both = self.join([self.resize(self.join(digits), width), self.resize(rest, width)])
        is_zero = self.apply("BV_COMP", b, self.const(0, width))
        return self.choose(is_zero, self.const(mask(width), 2 * width), both)

    def times_plus(self, term: Term, factor: int, addend: Term, width: int) -> Term:
        """Return `term * factor + addend`, in `width` bits."""
        product = self.apply("BV_MUL", self.resize(term, width), self.const(factor, width))
        return self.apply("BV_ADD", product, self.resize(addend, width))

    def remainder_lemma(self, division: _ByConstant) -> Term:
        """Build the lemma that says what a quotient and a remainder by a constant are."""
        divisor, dividend, quotient, remainder = division
        width = _size(dividend) + divisor.bit_length() + 1  # so that nothing overflows
        total = self.times_plus(quotient, divisor, remainder, width)
        is_below = self.apply("BV_ULT", remainder, self.const(divisor, _size(remainder)))
        return self.apply("AND", self.apply("EQUAL", total, self.resize(dividend, width)), is_below)

    def chain_lemma(self, first: _ByConstant, second: _ByConstant, whole: _ByConstant) -> Term:
        """Build the lemma that, if `second` divides the quotient of `first`, both do as `whole`."""
        width = max(_size(each.dividend) for each in (first, second, whole))

        def equal(one: Term, other: Term) -> Term:
            return self.apply("EQUAL", self.resize(one, width), self.resize(other, width))

        remainder = self.times_plus(second.remainder, first.divisor, first.remainder, width)
        are_chained = equal(first.dividend, whole.dividend), equal(second.dividend, first.quotient)
        results = equal(whole.quotient, second.quotient), equal(whole.remainder, remainder)
        return self.apply("IMPLIES", self.apply("AND", *are_chained), self.apply("AND", *results))

    def division_lemma(self, p: Sequence[Term], q: Sequence[Term]) -> Term:
        """Build the lemma that two divisions of equal operands have equal results.

        Nothing reads the results for a divisor of 0, so they may be equal too.
        """
        width = max(_size(p[0]), _size(q[0]))
        left, right = ([self.resize(term, width) for term in terms] for terms in (p, q))
        same = self.apply("EQUAL", self.join(left[:2]), self.join(right[:2]))
        results = self.apply("EQUAL", self.join(left[2:]), self.join(right[2:]))
        return self.apply("IMPLIES", same, results)
