"""The methods of enums and of arrays that have a form in hardware, and queries about arrays."""

from collections.abc import Callable, Iterator

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.slang import DataType, Expression, ExpressionKind, width_of

_REDUCTIONS: dict[str, Callable[[Builder, int, int], int]] = {
    "sum": Builder.add,
    "product": lambda b, x, y: b.make(Op.UMUL, b.width(x), (x, y)),
    "and": Builder.and_,
    "or": Builder.or_,
    "xor": Builder.xor,
}
_KINDS = {"sum": "add", "product": "mul"}
_QUERIES: dict[str, Callable[[int, int], int]] = {
    "$left": lambda left, _: left,
    "$right": lambda _, right: right,
    "$low": min,
    "$high": max,
    "$size": lambda left, right: abs(left - right) + 1,
    "$increment": lambda left, right: 1 if left >= right else -1,
}


# Enums


def _enum_constant(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate `first`, `last` or `num`, which read only the type of their subject."""
    if not call.arguments[0].type.isEnum:
        return None
    members = list(call.arguments[0].type.canonicalType)
    if call.subroutineName == "num":
        return evaluator.b.const(len(members), width_of(call.type))
    return evaluator.draft.parameter(members[0 if call.subroutineName == "first" else -1])


def _enum_step(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate `next` or `prev`, which wrap around.

    A value that is no member gives 0. For a four-state enum the standard says x, which a two-state
    simulator makes 0.
    """
    b, draft, (subject, *step) = evaluator.b, evaluator.draft, call.arguments
    if not subject.type.isEnum:
        return None
    members = [draft.parameter(member) for member in subject.type.canonicalType]
    if any(b.constant(member) is None for member in members):
        raise InputError(f"`{call.subroutineName}` cannot be carried if a member has an x or a z")
    value = evaluator.value(subject)
    steps = b.two_state(evaluator.value(step[0])) if step else b.const(1, 1)
    draft.set_origin(call.subroutineName, draft.start_of(call))
    count, zero = len(members), b.const(0, b.width(value))
    direction = 1 if call.subroutineName == "next" else -1
    if (known := b.constant(steps)) is not None:
        results = [members[(k + direction * known) % count] for k in range(count)]
    else:
        if 1 << b.significant(steps) > count:
            size = max(b.significant(steps), count.bit_length())
            steps = b.divide(b.resize(steps, size), b.const(count, size))[1]
        results = []
        for k in range(count):
            turned = [members[(k + direction * more) % count] for more in range(count)]
            arms = [(b.equals(steps, more), member) for more, member in enumerate(turned)]
            results.append(b.select(arms[1:], turned[0]))
    tests = [b.eq(value, member) for member in members]
    return b.select(zip(tests, results, strict=True), zero)


# Arrays


def _has_bits(array: Expression) -> bool:
    return bool(array.type.isUnpackedArray and width_of(array.type))


def _items(evaluator: Evaluator, call: Expression) -> Iterator[tuple[int, int]]:
    """Yield each element of a method's array from left to right, and its value under `with`."""
    b, array, clause = evaluator.b, call.arguments[0], call.subroutine.extraInfo
    whole, bounds = evaluator.value(array), array.type.canonicalType.fixedRange
    size = b.width(whole) // bounds.width
    for position in range(bounds.width):
        element = b.slice(whole, b.width(whole) - (position + 1) * size, size)
        if getattr(clause, "iterExpr", None) is None:
            yield element, element
            continue
        index = bounds.left + (-position if bounds.isDescending else position)
        outer = evaluator.iterators  # in a recursive function, it may have this very iterator
        evaluator.iterators = outer | {clause.iterVar: (element, index)}
        key = evaluator.value(clause.iterExpr)
        evaluator.iterators = outer
        yield element, key


def _reduction(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate `sum`, `product`, `and`, `or` or `xor`, at the width of one term."""
    name, draft = call.subroutineName, evaluator.draft
    if not (_has_bits(call.arguments[0]) and call.type.isIntegral):
        return None
    terms = [term for _, term in _items(evaluator, call)]
    draft.set_origin(_KINDS.get(name, name), draft.start_of(call))
    return operators.join_as_tree(terms, lambda x, y: _REDUCTIONS[name](draft.b, x, y))


def _extreme(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate `min` or `max`, as the one element of their queue. The leftmost wins a tie."""
    b, draft, clause = evaluator.b, evaluator.draft, call.subroutine.extraInfo
    if not _has_bits(call.arguments[0]):
        return None
    by = getattr(clause, "iterExpr", None)
    key_type = by.type if by else call.type.canonicalType.elementType
    if not key_type.isIntegral:
        return None
    items = list(_items(evaluator, call))
    draft.set_origin(call.subroutineName, draft.start_of(call))

    def winner(left: tuple[int, int], right: tuple[int, int]) -> tuple[int, int]:
        (x, x_key), (y, y_key) = left, right
        smaller, larger = (y_key, x_key) if call.subroutineName == "min" else (x_key, y_key)
        takes_y = operators.less(b, smaller, larger, signed=key_type.isSigned)
        return b.mux(takes_y, y, x), b.mux(takes_y, y_key, x_key)

    element, _ = operators.join_as_tree(items, winner)
    return element


def _index(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate the `item.index` of a `with` clause."""
    item, *dimension = call.arguments
    if item.kind != ExpressionKind.NamedValue or item.symbol not in evaluator.iterators:
        return None
    if dimension and evaluator.b.constant(evaluator.value(dimension[0])) != 1:
        raise InputError("`index` can be carried only for the first dimension")
    return evaluator.b.const(evaluator.iterators[item.symbol][1], width_of(call.type))


def _query(evaluator: Evaluator, call: Expression) -> int | None:
    """Evaluate `$size` or its like for a dimension that is not constant. slang does the rest."""
    b, (array, *dimension) = evaluator.b, call.arguments
    if not dimension or not width_of(array.type):
        return None
    number, width = evaluator.value(dimension[0]), width_of(call.type)
    answers = [_QUERIES[call.subroutineName](*bounds) for bounds in _dimensions(array.type)]
    arms = [(b.equals(number, k), b.const(each, width)) for k, each in enumerate(answers, 1)]
    return b.select(arms, evaluator.draft.unknown(width))


def _dimensions(type_: DataType) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each dimension: the unpacked ones, and then the packed ones."""
    type_ = type_.canonicalType
    if type_.isArray:
        yield type_.fixedRange.left, type_.fixedRange.right
        yield from _dimensions(type_.elementType)
    elif type_.isIntegral and not type_.isScalar:
        yield type_.fixedRange.left, type_.fixedRange.right


METHODS: dict[str, Callable[[Evaluator, Expression], int | None]] = {
    **dict.fromkeys(("first", "last", "num"), _enum_constant),
    **dict.fromkeys(("next", "prev"), _enum_step),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(_QUERIES, _query),
    "index": _index,
}
"""Each gives the value of a call, or None if its subject has no form in hardware."""
