"""Tests a value against the items of a `case`, of an `inside` and of `==?`."""

from collections.abc import Callable

from xlsshare.errors import InputError
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.matching import case_equal, wildcard_equal
from xlsshare.readers.verilog.operators import Operand
from xlsshare.readers.verilog.slang import Expression, ExpressionKind, find_all, width_of


class Items:
    """Builds the tests against items, which `value` evaluates."""

    def __init__(self, draft: Draft, value: Callable[[Expression], int]) -> None:
        self._draft, self._b, self._value = draft, draft.b, value

    def is_inside(self, value: Operand, item: Expression) -> int:
        """Build the test that a value matches one item of a set: a value, a range or an array."""
        b, width = self._b, self._b.width(value.value)
        if item.kind == ExpressionKind.ValueRange:
            if item.syntax.op.valueText != ":":
                raise InputError("a range with a tolerance cannot be carried")
            is_outside = []
            for bound, is_lower in ((item.left, True), (item.right, False)):
                if not find_all(bound, ExpressionKind.UnboundedLiteral):
                    limit = self._value(bound)
                    smaller, larger = (value.value, limit) if is_lower else (limit, value.value)
                    is_outside.append(operators.less(b, smaller, larger, signed=value.is_signed))
            return b.not_(b.or_(self._draft.zero, *is_outside))
        if not item.type.isUnpackedArray:
            return self.wildcard_match(value.value, item)
        array, element = self._value(item), item.type
        while element.isUnpackedArray:
            element = element.arrayElementType
        size = width_of(element)
        members = [b.slice(array, low, size) for low in range(0, b.width(array), size)]
        extended = [b.resize(member, width, signed=value.is_signed) for member in members]
        if not self._draft.digits(array).strip("-"):  # no bit is x or z
            return b.or_(*[b.eq(value.value, member) for member in extended])
        return b.or_(*[case_equal(self._draft, value.value, member, "xz") for member in extended])

    def wildcard_match(self, value: int, item: Expression) -> int:
        wanted = self._value(item)
        self._draft.set_origin("eq", self._draft.start_of(item))
        return wildcard_equal(self._draft, value, wanted)

    def matches(self, value: int, item: Expression, *, wildcards: str) -> int:
        """Build the test that a value equals an item. The digits `wildcards` match anything."""
        wanted = self._value(item)
        self._draft.set_origin("eq", self._draft.start_of(item))
        return case_equal(self._draft, value, wanted, wildcards)
