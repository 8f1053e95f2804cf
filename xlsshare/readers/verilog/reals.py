"""Computes with reals, which have no form in hardware but may fill a table or give a constant.

A real is held as the 64 bits of a double, so variables, arrays and calls need nothing special. An
operation on reals that are not constant gives a value that is refused if the design needs it.
"""

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from pyslang.ast import BinaryOperator, UnaryOperator

from xlsshare.errors import InputError
from xlsshare.ir.ops import to_signed
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.known_values import text_of
from xlsshare.readers.verilog.literals import bits_of_real, real_of_bits
from xlsshare.readers.verilog.slang import Expression, is_real, width_of

_INTEGER_BITS = 32


def _rounded(x: float) -> int:
    """Round to the nearest integer, and a half away from zero."""
    size = int(abs(x)) + (abs(x) % 1 >= 0.5)
    return -size if x < 0 else size


def _divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _power(x: float, y: float) -> float:
    """Compute `x ** y` as C does, with an infinity or a NaN where Python raises."""
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and y % 1:
            return math.nan
        return math.copysign(math.inf, x) if y % 2 == 1 else math.inf


def _as_in_c(name: str) -> Callable[[float], float]:
    """Give a function of `math` that returns an infinity or a NaN where Python's raises."""

    def function(x: float) -> float:
        try:
            return float(getattr(math, name)(x))
        except OverflowError:
            return math.inf if name == "cosh" else math.copysign(math.inf, x)
        except ValueError:
            poles = {("log", 0): -1, ("log10", 0): -1, ("atanh", 1): 1, ("atanh", -1): -1}
            return poles.get((name, x), 0) * math.inf  # type: ignore[arg-type]

    return function


def _integer(x: float) -> int:
    """Convert the argument of `$itor`, which is an `integer`."""
    whole = x if isinstance(x, int) else _rounded(x)
    return to_signed(whole % (1 << _INTEGER_BITS), _INTEGER_BITS)


_LIKE_C = "log10 exp sqrt floor ceil sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
FUNCTIONS: dict[str, Callable[..., float]] = {
    **{f"${name}": _as_in_c(name) for name in _LIKE_C.split()},
    "$ln": _as_in_c("log"),
    "$pow": _power,
    "$atan2": math.atan2,
    "$hypot": math.hypot,
    "$rtoi": int,
    "$itor": _integer,
    "$realtobits": bits_of_real,
    "$bitstoreal": lambda bits: real_of_bits(bits % (1 << 64)),
}
OPERATORS: dict[Any, Callable[..., float]] = {
    UnaryOperator.Plus: operator.pos,
    UnaryOperator.Minus: operator.neg,
    UnaryOperator.LogicalNot: operator.not_,
    BinaryOperator.Add: operator.add,
    BinaryOperator.Subtract: operator.sub,
    BinaryOperator.Multiply: operator.mul,
    BinaryOperator.Divide: _divide,
    BinaryOperator.Power: _power,
    BinaryOperator.Equality: operator.eq,
    BinaryOperator.Inequality: operator.ne,
    BinaryOperator.CaseEquality: operator.eq,
    BinaryOperator.CaseInequality: operator.ne,
    BinaryOperator.LessThan: operator.lt,
    BinaryOperator.LessThanEqual: operator.le,
    BinaryOperator.GreaterThan: operator.gt,
    BinaryOperator.GreaterThanEqual: operator.ge,
    BinaryOperator.LogicalEquivalence: lambda x, y: bool(x) == bool(y),
}


class Reals:
    """Evaluates the operations that take or give a real. `value` evaluates their operands."""

    def __init__(self, draft: Draft, value: Callable[[Expression], int]) -> None:
        self._draft, self._b, self._value = draft, draft.b, value

    def apply(
        self,
        function: Callable[..., float],
        whole: Expression,
        *operands: Expression,
        width: int = 0,
    ) -> int:
        """Compute `whole` from its operands: as a value of its type, or in `width` bits if set."""
        values = [self._value(operand) for operand in operands]
        return self.compute(function, whole, list(zip(values, operands, strict=True)), width)

    def compute(
        self,
        function: Callable[..., float],
        whole: Expression,
        operands: list[tuple[int, Expression]],
        width: int = 0,
    ) -> int:
        """Apply `function` to constant operands, each a node with its expression, for `whole`.

        If one is not constant, or the result not finite, the value is refused should it be needed.
        """
        numbers = [self._number(*operand) for operand in operands]
        size, reason = width or width_of(whole.type), "is not constant"
        if None not in numbers:
            try:
                result = function(*numbers)
                if is_real(whole.type) and not width:
                    return self._b.const(bits_of_real(result), size)
                return self._b.const(
                    _rounded(result) if isinstance(result, float) else result, size
                )
            except (OverflowError, ValueError, struct.error):
                reason = "is not a finite number"
        for value, _ in operands:
            if (pin := self._b.nodes[value].pin) in self._draft.errors:
                return self._draft.refused(self._draft.errors[pin], size)  # the first cause
        quoted = whole if whole.syntax else operands[0][1]
        cause = f"{text_of(quoted)} {reason}, and a real has no form in hardware"
        return self._draft.refused(InputError(cause, self._draft.start_of(whole)), size)

    def _number(self, value: int, expression: Expression) -> float | None:
        """Give the number that a value stands for, if it is constant. An x bit counts as 0."""
        bits = self._b.constant(value)
        if bits is None:
            if (digits := self._draft.known_digits(value)) is None:
                return None
            bits = int(digits.replace("x", "0").replace("z", "0"), 2)
        if is_real(expression.type):
            return real_of_bits(bits)
        return to_signed(bits, self._b.width(value)) if expression.type.isSigned else bits
