"""Evaluates the expressions that join values: concatenations, patterns and streams."""

from collections.abc import Callable
from typing import ClassVar

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.slang import DataType, Expression, ExpressionKind, width_of

Evaluate = Callable[[Expression], int]


class Aggregates:
    """Joins the parts that `value` evaluates. `constant` takes what has no form in hardware."""

    def __init__(self, b: Builder, value: Evaluate, constant: Evaluate) -> None:
        self._b, self._value, self._constant = b, value, constant

    def value(self, expression: Expression) -> int:
        return self.by_kind[expression.kind](self, expression)

    def _joined(self, parts: list[Expression]) -> int:
        """Evaluate and concatenate expressions. The first is the most significant."""
        values = [self._value(part) for part in parts]
        return self._b.concat(*reversed(values))

    def _concatenation(self, expression: Expression) -> int:
        """Evaluate `{a, b}`, as a vector or an unpacked array. One of strings must be constant."""
        if not width_of(expression.type):
            return self._constant(expression)
        if expression.type.isUnpackedArray:
            element = expression.type.canonicalType.elementType
            values = [value for part in expression.operands for value in self._items(part, element)]
            return self._b.concat(*reversed(values))
        return self._joined([part for part in expression.operands if not part.type.isVoid])

    def _items(self, part: Expression, element: DataType) -> list[int]:
        """Evaluate part of an unpacked concatenation: one element, or an array to convert."""
        b, value = self._b, self._value(part)
        if not (part.type.isUnpackedArray and element.isIntegral):
            return [value]
        own = part.type.canonicalType.elementType
        if own.isFourState and not element.isFourState:
            value = b.two_state(value)
        lows = reversed(range(0, b.width(value), own.bitWidth))
        items = (b.slice(value, low, own.bitWidth) for low in lows)
        return [b.resize(item, element.bitWidth, signed=own.isSigned) for item in items]

    def _replication(self, expression: Expression) -> int:
        if not (width := width_of(expression.type)):
            return self._constant(expression)
        return self.repeated(self._value(expression.concat), width)

    def _pattern(self, pattern: Expression) -> int:
        return self.repeated(self._joined(list(pattern.elements)), width_of(pattern.type))

    def repeated(self, value: int, width: int) -> int:
        """Repeat a value until it has `width` bits."""
        size = self._b.width(value)
        if size == 1:
            return self._b.repeat(value, width)
        return self._b.wire(self._b.runs(value) * (width // size))

    def _streaming(self, expression: Expression) -> int:
        """Evaluate `{>> {a, b}}`, or `{<< size {a, b}}`, which reverses slices of that size."""
        if any(stream.withExpr for stream in expression.streams):
            raise InputError("a stream that has `with` cannot be carried")
        value = self._joined([stream.operand for stream in expression.streams])
        size = expression.sliceSize
        return operators.reverse_slices(self._b, value, size) if size else value

    by_kind: ClassVar[dict[object, Callable[["Aggregates", Expression], int]]] = {
        ExpressionKind.Concatenation: _concatenation,
        ExpressionKind.Replication: _replication,
        ExpressionKind.Streaming: _streaming,
        ExpressionKind.SimpleAssignmentPattern: _pattern,
        ExpressionKind.StructuredAssignmentPattern: _pattern,
        ExpressionKind.ReplicatedAssignmentPattern: _pattern,
    }
