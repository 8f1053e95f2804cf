"""Takes a tree of adders apart into its terms, and puts terms together again."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import PRODUCTS, SUMS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import low_zeros


class Term(NamedTuple):
    """A term of a sum: a value, signed or not, times 2 to the `shift`, and perhaps negated."""

    value: int
    signed: bool = False
    shift: int = 0
    is_negated: bool = False

    def at_width(self, b: Builder, width: int) -> int:
        """Build the shifted value at `width` bits. `is_negated` is not applied."""
        return b.resize(b.concat(b.const(0, self.shift), self.value), width, signed=self.signed)


def term_of(b: Builder, value: int) -> Term:
    """Make a term of a value, by taking off its low zeros and its extension."""
    runs = b.runs(value)
    shift = min(low_zeros(runs), b.width(value) - 1)
    value = b.slice(value, shift, b.width(value) - shift)
    size, signed = min((max(1, b.significant(value, signed=s)), s) for s in (False, True))
    return Term(b.slice(value, 0, size), signed, shift)


def factors_of(b: Builder, product: int) -> tuple[Term, Term]:
    """Give a product's factors as terms. A signed one whose sign is 0 counts as unsigned."""
    op, _, args, _, _ = b.nodes[product]
    sizes = (max(1, b.significant(arg)) for arg in args)
    x, y = (
        Term(b.slice(arg, 0, size), signed=op is Op.SMUL and size == b.width(arg))
        for arg, size in zip(args, sizes, strict=True)
    )
    return x, y


def is_exact(b: Builder, term: Term, width: int) -> bool:
    """Say whether a term's sum or product cannot overflow within the low `width` bits."""
    op, size, args, _, _ = b.nodes[term.value]
    if term.shift + size >= width:
        return True
    if op in PRODUCTS:
        return term.signed == (op is Op.SMUL) and size >= sum(map(b.width, args))
    fits_unsigned = all(b.significant(x) < size for x in args[:2])
    fits_signed = all(b.significant(x, signed=True) < size for x in args[:2])
    if term.signed:
        return fits_signed or (op is Op.SUB and fits_unsigned)
    return op is Op.ADD and fits_unsigned


def terms_of(
    b: Builder, root: int, may_open: Callable[[int], bool]
) -> tuple[list[Term], list[int]]:
    """Flatten the tree of adders at `root`. Return its nonzero terms, and the adders taken apart.

    An inner adder stays whole, as one term, if `may_open` refuses it or it may overflow.
    """
    width, terms, adders = b.width(root), [], []
    pending = [Term(root)]
    while pending:
        term = pending.pop()
        op, size, args, _, _ = b.nodes[term.value]
        if (
            op not in SUMS
            or not (term.value == root or may_open(term.value))
            or not is_exact(b, term, width)
        ):
            terms.append(term)
            continue
        adders.append(term.value)
        is_cut = term.shift + size >= width
        signed = term.signed and all(b.significant(x, signed=True) < size for x in args[:2])
        for position, arg in reversed(list(enumerate(args))):
            # The operand as the adder reads it, which may take one more bit to say.
            whole = (
                arg
                if is_cut and position < 2
                else b.resize(arg, size + 1, signed=signed and position < 2)
            )
            inner = term_of(b, whole)
            is_negated = term.is_negated != (op is Op.SUB and position == 1)
            if b.runs(inner.value) != [Run(CONSTANT, start=0, width=1)]:
                pending.append(
                    inner._replace(shift=inner.shift + term.shift, is_negated=is_negated)
                )
    return terms, adders


def added(b: Builder, x: Term, y: Term, width: int) -> Term:
    """Add two terms, on an adder that is just wide enough, and at most `width` bits."""
    if x.is_negated and not y.is_negated:
        x, y = y, x
    shift, is_difference = min(x.shift, y.shift), x.is_negated != y.is_negated
    any_signed = x.signed or y.signed
    # Beside a signed term, an unsigned one needs one more bit, for a sign of 0.
    tops = (t.shift + b.width(t.value) + (any_signed and not t.signed) for t in (x, y))
    size = max(1, min(max(tops) + 1, width) - shift)
    operands = [term._replace(shift=term.shift - shift).at_width(b, size) for term in (x, y)]
    total = b.make(Op.SUB if is_difference else Op.ADD, size, operands)
    return Term(total, any_signed or is_difference, shift, x.is_negated)


def total_of(b: Builder, terms: Sequence[Term], width: int) -> Term:
    """Add some terms, as a balanced tree."""
    level = list(terms)
    while len(level) > 1:
        sums = [added(b, x, y, width) for x, y in zip(level[::2], level[1::2], strict=False)]
        level = sums + level[2 * len(sums) :]
    return level[0]


def value_of(b: Builder, term: Term, width: int) -> int:
    value = term.at_width(b, width)
    return b.sub(b.const(0, width), value) if term.is_negated else value


def multiplied(b: Builder, x: Term, y: Term, width: int) -> Term:
    """Multiply two terms, on a multiplier that is just wide enough."""
    signed, shift = x.signed or y.signed, x.shift + y.shift
    factors = [  # beside a signed term, an unsigned one needs one more bit, for a sign of 0
        b.resize(t.value, b.width(t.value) + (signed and not t.signed), signed=t.signed)
        for t in (x, y)
    ]
    size = max(1, min(sum(map(b.width, factors)), width - shift))
    factors = [b.slice(factor, 0, min(size, b.width(factor))) for factor in factors]
    product = b.make(Op.SMUL if signed else Op.UMUL, size, factors)
    return Term(product, signed, shift, x.is_negated != y.is_negated)
