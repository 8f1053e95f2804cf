"""XLS's pure ops in terms of ours, with tuples and arrays flattened."""

from collections.abc import Callable, Sequence
from functools import partial

from xlsshare import limits
from xlsshare.ir.boundary import Tokens
from xlsshare.ir.builder import Builder
from xlsshare.ir.ops import Op
from xlsshare.ir.types import TOKEN, Type, array_of, bits, tuple_of
from xlsshare.readers.xls.call import Call, Value

Lower = Callable[[Call, Builder], Value | int]
"""Gives a value, or a bare node where the result is plain bits."""


def _joined(values: Sequence[Value]) -> Tokens:
    """Merge the tokens of alternative values: each follows all that it follows in any of them."""
    leaves = zip(*(value.tokens for value in values), strict=True)
    return tuple(tuple(sorted({pin for pins in leaf for pin in pins})) for leaf in leaves)


def element_of(b: Builder, value: Value, index: int) -> Value:
    type_, low, token = value.type.element(index)
    return Value(
        type_, b.slice(value.node, low, type_.width), value.tokens[token : token + type_.tokens]
    )


def make_array(b: Builder, elements: Sequence[Value]) -> Value:
    return Value(array_of(elements[0].type, len(elements)), b.concat(*(e.node for e in elements)))


def make_tuple(b: Builder, elements: Sequence[Value]) -> Value:
    return Value(
        tuple_of(*(element.type for element in elements)),
        b.concat(*(element.node for element in reversed(elements))),
        tuple(leaf for element in elements for leaf in element.tokens),
    )


def choose(b: Builder, condition: int, if_true: Value, if_false: Value) -> Value:
    node = b.mux(condition, if_true.node, if_false.node)
    return Value(if_true.type, node, _joined([if_true, if_false]))


def _literal(call: Call, b: Builder) -> Value:
    call.operands(0)
    value = call.parse("value", lambda cursor: cursor.value(call.type))
    return Value(call.type, b.const(value, call.type.width), ((),) * call.type.tokens)


def _after_all(call: Call, b: Builder) -> Value:
    tokens = [Value(TOKEN, b.const(0, 0), ((),)), *call.operands()]
    return Value(call.same_type(*tokens), tokens[0].node, _joined(tokens))


# Bits


def _equal(call: Call, b: Builder) -> int:
    left, right = call.operands(2)
    call.same_type(left, right)
    return b.eq(left.node, right.node)


def _order(call: Call, b: Builder, *, signed: bool, swap: bool, invert: bool) -> int:
    """Lower a comparison such as `uge` to "less than", swapped or inverted as need be."""
    left, right = call.alike(2)
    if swap:
        left, right = right, left
    less = b.less(left, right, signed=signed)
    return b.not_(less) if invert else less


def _negate(call: Call, b: Builder) -> int:
    (x,) = call.alike(1)
    return b.sub(b.const(0, b.width(x)), x)


def _product(call: Call, b: Builder, op: Op) -> int:
    return b.make(op, call.type.width, call.words(2))


def _partial_products(call: Call, b: Builder, op: Op) -> Value:
    """Lower `umulp` or `smulp` to (0, product). XLS defines only the sum of the two parts."""
    half = bits(call.type.width // 2)
    product = b.make(op, half.width, call.words(2))
    return make_tuple(b, [Value(half, b.const(0, half.width)), Value(half, product)])


def _bit_slice(call: Call, b: Builder) -> int:
    (x,), start, width = call.words(1), call.count("start"), call.count("width")
    call.require(start + width <= b.width(x), f"reaches past the end of bits[{b.width(x)}]")
    return b.slice(x, start, width)


def _dynamic_bit_slice(call: Call, b: Builder) -> int:
    (x, start), width = call.words(2), call.count("width")
    call.require(width <= b.width(x), "is wider than its operand")
    return b.make(Op.SHR, width, (x, start))


def _bit_slice_update(call: Call, b: Builder) -> int:
    """Lower `bit_slice_update`: wiring for a constant start, and otherwise a shifted mask."""
    x, start, value = call.words(3)
    width = b.width(x)
    if (low := b.constant(start)) is not None:
        low = min(low, width)
        high = min(low + b.width(value), width)
        middle = b.slice(value, 0, high - low)
        return b.concat(b.slice(x, 0, low), middle, b.slice(x, high, width - high))
    field = b.shift(Op.SHL, b.resize(b.const(-1, b.width(value)), width), start)
    return b.or_(b.and_(x, b.not_(field)), b.shift(Op.SHL, b.resize(value, width), start))


def _extend(call: Call, b: Builder, *, signed: bool) -> int:
    (x,), width = call.words(1), call.count("new_bit_count")
    least = 1 if signed else 0  # a sign needs a bit
    call.require(width >= b.width(x) >= least, f"cannot take bits[{b.width(x)}] to {width} bits")
    return b.resize(x, bits(width).width, signed=signed)


def _decode(call: Call, b: Builder) -> int:
    (x,) = call.words(1)
    width = bits(call.count("width")).width
    call.require((width - 1).bit_length() <= b.width(x) or width <= 1, "is wider than it can count")
    return b.shift(Op.SHL, b.const(1, width), x)


def _each_bit(b: Builder, x: int) -> list[int]:
    limits.require(b.width(x), limits.ARITHMETIC_BITS, "the width of a bit-by-bit operation")
    return [b.bit(x, index) for index in range(b.width(x))]


def _encode(call: Call, b: Builder) -> int:
    """Lower `encode`: output bit j is the OR of the inputs whose position has bit j set."""
    inputs = _each_bit(b, *call.words(1))
    outputs = range(max(len(inputs) - 1, 0).bit_length())
    return b.concat(*(b.or_(*(x for k, x in enumerate(inputs) if k >> j & 1)) for j in outputs))


def _one_hot(call: Call, b: Builder) -> int:
    """Lower `one_hot`: keep only the first bit that is set, and add a top bit for "none"."""
    step = 1 if call.parse("lsb_prio", lambda cursor: cursor.flag()) else -1
    hot, none_yet = [], b.const(1, 1)
    for bit in _each_bit(b, *call.words(1))[::step]:
        hot.append(b.and_(bit, none_yet))
        none_yet = b.and_(none_yet, b.not_(bit))
    return b.concat(*hot[::step], none_yet)


# Selects


def _cases(call: Call, *, default: bool) -> tuple[int, list[Value]]:
    """Read the selector and the cases of a select, with its default last if it has one."""
    (selector,) = call.words(1)
    cases = call.values("cases") + ([call.value("default")] if default else [])
    call.require(cases, "needs a case")
    call.same_type(*cases)
    return selector, cases


def _sel(call: Call, b: Builder) -> Value:
    """Lower `sel` to an index. Each value of the selector must have a case or the default."""
    selector, cases = _cases(call, default=call.has("default"))
    reach = 1 << min(b.width(selector), 32)
    if call.has("default"):
        call.require(len(cases) <= reach, "has a default or a case that nothing selects")
    else:
        call.require(len(cases) <= reach, "has a case that nothing selects")
        call.require(len(cases) == reach, "needs default=, since its cases leave values out")
    return Value(cases[0].type, b.index(selector, [case.node for case in cases]), _joined(cases))


def _priority_sel(call: Call, b: Builder) -> Value:
    selector, cases = _cases(call, default=True)
    call.require(len(cases) == b.width(selector) + 1, "needs one case for each selector bit")
    arms = zip(_each_bit(b, selector), (case.node for case in cases), strict=False)
    return Value(cases[0].type, b.select(arms, cases[-1].node), _joined(cases))


def _masked(b: Builder, condition: int, value: Value) -> int:
    return b.and_(b.repeat(condition, value.type.width), value.node)


def _one_hot_sel(call: Call, b: Builder) -> Value:
    """Lower `one_hot_sel` to the OR of its cases, each masked by its selector bit."""
    selector, cases = _cases(call, default=False)
    call.require(len(cases) == b.width(selector), "needs one case for each selector bit")
    terms = [_masked(b, *arm) for arm in zip(_each_bit(b, selector), cases, strict=True)]
    return Value(cases[0].type, b.or_(*terms), _joined(cases))


def _gate(call: Call, b: Builder) -> Value:
    condition, value = call.operands(2)
    return value._replace(node=_masked(b, call.bits(condition, 1), value))


# Tuples and arrays


def _tuple_index(call: Call, b: Builder) -> Value:
    (value,), index = call.operands(1), call.count("index")
    fits = value.type.kind == "tuple" and index < value.type.count
    call.require(fits, f"finds no element {index} in {value.type}")
    return element_of(b, value, index)


def _array(call: Call, b: Builder) -> Value:
    elements = call.operands()
    call.require(elements and not call.same_type(*elements).tokens, "needs elements with no tokens")
    return make_array(b, elements)


def element_type(call: Call, array: Type) -> Type:
    call.require(array.kind == "array", f"needs an array, not {array}")
    return array.elements[0]


def _array_concat(call: Call, b: Builder) -> Value:
    arrays = call.operands()
    kinds = {element_type(call, array.type) for array in arrays}
    call.require(len(kinds) == 1, "needs arrays of one element type")
    type_ = array_of(kinds.pop(), sum(array.type.count for array in arrays))
    return Value(type_, b.concat(*(array.node for array in arrays)))


def _selectable(b: Builder, array: Value, index: int) -> range:
    """Give the elements that an index can select."""
    count = array.type.count
    if (known := b.constant(index)) is not None:
        return range(min(known, count), min(known + 1, count))
    reach = min(count, 1 << min(b.width(index), 32))
    limits.require(reach, limits.GRAPH_SIZE, "the number of elements that one index selects")
    return range(reach)


def _lookup(b: Builder, array: Value, index: int, offset: int = 0) -> Value:
    """Build a read of the element at `index + offset`. Past the end, XLS reads the last one."""
    last = array.type.count - 1
    reach = _selectable(b, array, index) or [last]
    cases = [element_of(b, array, min(k + offset, last)).node for k in reach]
    return Value(array.type.elements[0], b.index(index, cases))


def _indices(call: Call, array: Value) -> tuple[list[int], Type]:
    """Read the indices, and the type that they lead to. `assumed_in_bounds` still clamps."""
    call.flag("assumed_in_bounds", default=False)
    indices, type_ = [call.bits(index) for index in call.values("indices")], array.type
    for _ in indices:
        type_ = element_type(call, type_)
    return indices, type_


def _array_index(call: Call, b: Builder) -> Value:
    (value,) = call.operands(1)
    for index in _indices(call, value)[0]:
        value = _lookup(b, value, index)
    return value


def _array_slice(call: Call, b: Builder) -> Value:
    """Lower `array_slice`: one lookup for each element of the result."""
    (array, start), width = call.operands(2), call.count("width")
    call.require(width, "needs a width above 0")
    call.require(array_of(element_type(call, array.type), width) == call.type, "has the wrong type")
    work = width * len(_selectable(b, array, call.bits(start)))
    limits.require(work, limits.GRAPH_EDGES, "the number of elements that a slice selects")
    return make_array(b, [_lookup(b, array, start.node, offset) for offset in range(width)])


def _updated(b: Builder, array: Value, indices: Sequence[int], new: int, enable: int) -> int:
    """Build an array with `new` at `indices`, if `enable` holds and they are in range."""
    if not indices:
        return b.mux(enable, new, array.node)
    reach, width = _selectable(b, array, indices[0]), array.type.elements[0].width
    changed = [
        _updated(
            b, element_of(b, array, k), indices[1:], new, b.and_(enable, b.equals(indices[0], k))
        )
        for k in reach
    ]
    low, high = reach.start * width, reach.stop * width
    above = b.slice(array.node, high, array.type.width - high)
    return b.concat(b.slice(array.node, 0, low), *changed, above)


def _array_update(call: Call, b: Builder) -> Value:
    """Lower `array_update`. An index past the end leaves the array as it was."""
    array, value = call.operands(2)
    indices, type_ = _indices(call, array)
    call.require(type_ == value.type, f"needs a new {type_}, not {value.type}")
    if not indices:
        return value
    return Value(array.type, _updated(b, array, indices, value.node, b.const(1, 1)))


OPERATIONS: dict[str, Lower] = {
    "literal": _literal,
    "identity": lambda call, b: call.operands(1)[0],
    "after_all": _after_all,
    "not": lambda call, b: b.not_(*call.alike(1)),
    "and": lambda call, b: b.and_(*call.alike()),
    "or": lambda call, b: b.or_(*call.alike()),
    "xor": lambda call, b: b.xor(*call.alike()),
    "nand": lambda call, b: b.not_(b.and_(*call.alike())),
    "nor": lambda call, b: b.not_(b.or_(*call.alike())),
    "and_reduce": lambda call, b: b.equals(b.not_(*call.alike(1)), 0),
    "or_reduce": lambda call, b: b.any(*call.alike(1)),
    "xor_reduce": lambda call, b: b.make(Op.PARITY, 1, call.alike(1)),
    "neg": _negate,
    "add": lambda call, b: b.add(*call.alike(2)),
    "sub": lambda call, b: b.sub(*call.alike(2)),
    "udiv": lambda call, b: b.divide(*call.alike(2))[0],
    "umod": lambda call, b: b.divide(*call.alike(2))[1],
    "sdiv": lambda call, b: b.divide(*call.alike(2), signed=True)[0],
    "smod": lambda call, b: b.divide(*call.alike(2), signed=True)[1],
    "umul": partial(_product, op=Op.UMUL),
    "smul": partial(_product, op=Op.SMUL),
    "umulp": partial(_partial_products, op=Op.UMUL),
    "smulp": partial(_partial_products, op=Op.SMUL),
    "eq": _equal,
    "ne": lambda call, b: b.not_(_equal(call, b)),
    **{
        sign + order: partial(
            _order, signed=sign == "s", swap=order in ("gt", "le"), invert=order in ("ge", "le")
        )
        for sign in "us"
        for order in ("lt", "le", "gt", "ge")
    },
    "shll": lambda call, b: b.shift(Op.SHL, *call.words(2)),
    "shrl": lambda call, b: b.shift(Op.SHR, *call.words(2)),
    "shra": lambda call, b: b.shift(Op.SRA, *call.words(2)),
    "concat": lambda call, b: b.concat(*call.words()[::-1]),
    "reverse": lambda call, b: b.reverse(*call.words(1)),
    "bit_slice": _bit_slice,
    "dynamic_bit_slice": _dynamic_bit_slice,
    "bit_slice_update": _bit_slice_update,
    "zero_ext": partial(_extend, signed=False),
    "sign_ext": partial(_extend, signed=True),
    "decode": _decode,
    "encode": _encode,
    "one_hot": _one_hot,
    "sel": _sel,
    "priority_sel": _priority_sel,
    "one_hot_sel": _one_hot_sel,
    "gate": _gate,
    "tuple": lambda call, b: make_tuple(b, call.operands()),
    "tuple_index": _tuple_index,
    "array": _array,
    "array_concat": _array_concat,
    "array_index": _array_index,
    "array_slice": _array_slice,
    "array_update": _array_update,
}
