"""Evaluates expressions to nodes, reading variables from a store."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import ClassVar

import pyslang
from pyslang.ast import BinaryOperator, ConversionKind

from xlsshare.errors import InputError
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.aggregates import Aggregates, Evaluate
from xlsshare.readers.verilog.draft import Draft, NotAMemoryError, Signal
from xlsshare.readers.verilog.effects import STEPS, indices_of
from xlsshare.readers.verilog.items import Items
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS, known_value, text_of
from xlsshare.readers.verilog.literals import digits_of
from xlsshare.readers.verilog.matching import identical
from xlsshare.readers.verilog.memories import MemoryPorts, address_of
from xlsshare.readers.verilog.operators import Operand
from xlsshare.readers.verilog.reals import OPERATORS, Reals
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    SELECTIONS,
    DataType,
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    find_all,
    has_member_defaults,
    holds_reals,
    is_real,
    unpacked_dimensions,
    width_of,
)
from xlsshare.readers.verilog.store import Store
from xlsshare.readers.verilog.windows import Window, read_window, window_of, wraps_below_zero

# These have no form in hardware, but slang knows their values. Any kind not named here is refused.
_EVALUATED_BY_SLANG = (
    ExpressionKind.RealLiteral,
    ExpressionKind.TimeLiteral,
    ExpressionKind.StringLiteral,
    ExpressionKind.TypeReference,
    ExpressionKind.UnboundedLiteral,
)
_WILDCARD_OPERATORS = (BinaryOperator.WildcardEquality, BinaryOperator.WildcardInequality)
_CASE_EQUALITIES = (BinaryOperator.CaseEquality, BinaryOperator.CaseInequality)
# For each operator that may skip its right side: the left value at which it does, and the result.
_SHORT_CIRCUITS = {
    BinaryOperator.LogicalAnd: (0, 0),
    BinaryOperator.LogicalOr: (1, 1),
    BinaryOperator.LogicalImplication: (0, 1),
}

Reference = tuple[Signal, Span]  # bits of a variable that have not been read yet


class Evaluator:
    """Turns the expressions of one process into nodes.

    Expressions that assign or call go to `execute`, since they need statements.
    """

    def __init__(
        self,
        draft: Draft,
        store: Store,
        execute: Evaluate,
        *,
        has_memories: bool = True,
    ) -> None:
        """Set up. Without `has_memories`, every array is a flat vector, as `initial` needs."""
        self.draft, self.b, self.store = draft, draft.b, store
        self.memories = MemoryPorts(draft, store)
        self.locals: dict[Symbol, Signal] = {}
        self.references: dict[Symbol, Expression] = {}  # what each `ref` argument stands for
        self.fixed_indices: dict[Expression, int] = {}
        self.iterators: dict[Symbol, tuple[int, int]] = {}  # the element and the index of a `with`
        self.is_in_call = False
        self.named: set[Signal] = set()  # outside all calls
        self.named_in_calls: set[Signal] = set()
        self.passed: set[Symbol] = set()  # the whole signals among the outermost call's arguments
        self.named_past_arguments: set[Signal] = set()  # in a call that was not passed them
        self.implied: list[int] = []  # the `a` of `a += b`, or the value that a port gives out
        self._execute, self._has_memories = execute, has_memories

    # A netlist has a process for each wire, and few of them need these helpers.

    @cached_property
    def items(self) -> Items:
        return Items(self.draft, self.value)

    @cached_property
    def reals(self) -> Reals:
        return Reals(self.draft, self.value)

    @cached_property
    def _aggregates(self) -> Aggregates:
        return Aggregates(self.b, self.value, self.constant)

    def value(self, expression: Expression) -> int:
        evaluate = self.by_kind.get(expression.kind, _refuse)
        try:
            if observer := self.draft.observer:
                run = partial(evaluate, self, expression)
                return int(observer.expression(expression, self.store, run))
            return evaluate(self, expression)
        except InputError as error:
            raise error.at(self.draft.start_of(expression)) from None

    def operand(self, expression: Expression) -> Operand:
        return Operand(self.value(expression), expression.type.isSigned)

    def index(self, expression: Expression) -> int:
        """Evaluate the index of a select, unless `indices_fixed` has already."""
        fixed = self.fixed_indices.get(expression) if self.fixed_indices else None
        return self.value(expression) if fixed is None else fixed

    @contextmanager
    def indices_fixed(self, lefts: Iterable[Expression]) -> Iterator[None]:
        """Evaluate the indices of some left-hand sides now, and only once, for a `with` block."""
        outer = self.fixed_indices
        values = {index: self.index(index) for left in lefts for index in indices_of(left)}
        self.fixed_indices = outer | values
        yield
        self.fixed_indices = outer

    def truth(self, expression: Expression) -> int:
        """Evaluate an expression as a condition: one bit that is 1 if it is not zero."""
        if is_real(expression.type):
            return self.reals.apply(bool, expression, expression, width=1)
        if not expression.type.isIntegral:
            return self.b.const(self.known_value(expression).isTrue(), 1)
        value = self.value(expression)
        if self.b.width(value) == 1:
            return value
        if digits := self._with_unknowns(value):
            return self.draft.constant("1" if "1" in digits else "x")
        self.draft.set_origin("reduce_bool", self.draft.start_of(expression))
        return self.b.any(value)

    def _only_if(self, test: int, evaluate: Evaluate, code: Expression) -> int:
        """Evaluate an operand that a simulator skips unless `test` holds, side effects and all."""
        with self.store.only_if(test, self.draft.start_of(code)):
            return evaluate(code)

    # Constants

    def _literal(self, literal: Expression) -> int:
        return self.draft.constant(digits_of(literal.value))

    def constant(self, expression: Expression) -> int:
        return self.draft.constant(digits_of(self.known_value(expression)))

    def known_value(self, expression: Expression) -> pyslang.ConstantValue:
        return known_value(self.draft, expression, self.value)

    def _with_unknowns(self, *values: int) -> str | None:
        """Spell some values if all are constant and some have an x or a z. Otherwise give None."""
        digits = self.draft.has_unknowns and self.draft.known_digits(self.b.concat(*values))
        return digits if digits and not digits.isdigit() else None

    def _four_state(self, expression: Expression, *operands: int) -> int | None:
        """Have slang apply an operator to constants with x or z. None for any other operands."""
        if self._with_unknowns(*operands):
            with suppress(InputError):  # an operand is constant only here, as `a & 0` is
                return self.constant(expression)
        return None

    def initial_value(self, type_: DataType) -> int:
        """Make the value that a variable has until it is assigned, with its members' defaults."""
        if not has_member_defaults(type_):
            return self.draft.default_value(width_of(type_), is_two_state=not type_.isFourState)
        members = [
            self.value(member.initializer)
            if member.initializer
            else self.initial_value(member.type)
            for member in unpacked_dimensions(type_)[1].canonicalType
        ]
        return self._aggregates.repeated(self.b.concat(*reversed(members)), width_of(type_))

    # Variables

    def resolve(self, name: Expression) -> Signal | Expression:
        """Find the signal that a name stands for, or the expression that its port is joined to."""
        symbol = name.symbol
        if symbol.kind == SymbolKind.ModportPort:
            if symbol.internalSymbol is None:
                return symbol.explicitConnection
            symbol = symbol.internalSymbol
        if symbol in self.locals:
            return self.locals[symbol]
        if symbol in self.references:
            return self.references[symbol]
        if symbol in self.draft.aliases:
            return self.draft.aliases[symbol]
        signal = self._signal(symbol)
        if signal.is_memory and self._has_memories:
            raise NotAMemoryError(signal)
        return signal

    def mention(self, name: Expression) -> None:
        """Record that the process names a variable, which it passes by reference."""
        if name.symbol not in self.locals and name.symbol not in self.references:
            for symbol in self.draft.variables_behind(name.symbol):
                self._signal(symbol)

    def mark_unreadable(self, variables: Iterable[Symbol], error: InputError) -> None:
        """Assign values that raise `error` if the design needs them, for code that cannot run."""
        for symbol in variables:
            if symbol in self.locals:
                signal = self.locals[symbol]
            else:
                self.draft.unreadable |= dict.fromkeys(self.draft.variables_behind(symbol), error)
                signal = self.draft.signal(symbol)
            if not signal.is_memory:
                self.store.write(signal, 0, self.draft.refused(error, signal.width))

    def _signal(self, symbol: Symbol) -> Signal:
        signal = self.draft.signal(symbol)
        (self.named_in_calls if self.is_in_call else self.named).add(signal)
        if self.is_in_call and symbol not in self.passed:
            self.named_past_arguments.add(signal)
        return signal

    def memory_word(self, select: Expression) -> tuple[Signal, int] | None:
        """Give the memory and the address if a select picks one word of a memory, or else None."""
        selectors, array = list[Expression](), select
        while array.kind == ExpressionKind.ElementSelect and array.value.type.isUnpackedArray:
            selectors.insert(0, array.selector)
            array = array.value
        if not selectors or not self._has_memories or array.kind not in NAMES:
            return None
        if array.symbol.kind != SymbolKind.Variable or array.symbol in self.locals:
            return None
        memory = self._signal(array.symbol)
        if not memory.is_memory or len(selectors) != len(memory.dimensions):
            return None
        indices = [Operand(self.index(each), each.type.isSigned) for each in selectors]
        for index, bounds in zip(indices, memory.dimensions, strict=True):
            if wraps_below_zero(self.draft, index, min(bounds)):
                raise NotAMemoryError(memory)
        self.draft.set_origin("address", self.draft.start_of(select))
        return memory, address_of(self.b, memory, indices)

    def _read(self, expression: Expression) -> int:
        found = self._locate(expression)
        return found if isinstance(found, int) else self.store.read(*found)

    def _locate(self, expression: Expression) -> Reference | int:
        """Resolve a name with its selects: to bits of a variable, or else to the value itself.

        Fixed selects give (signal, span) and read nothing yet, so that only the selected bits count
        as read. Anything else, such as a variable index or a memory word, gives a node.
        """
        kind = expression.kind
        if kind in NAMES:
            symbol = expression.symbol
            if symbol.kind in CONSTANT_SYMBOLS:
                return self.draft.parameter(symbol)
            if symbol in self.iterators:
                return self.iterators[symbol][0]
            named = self.resolve(expression)
            return (
                (named, Span(0, named.width)) if isinstance(named, Signal) else self._locate(named)
            )
        if kind not in SELECTIONS:
            return self.value(expression)
        if not width_of(expression.value.type):
            is_element = kind == ExpressionKind.ElementSelect and _is_min_or_max(expression.value)
            if is_element and self.b.constant(self.index(expression.selector)) == 0:
                return self._only_element(expression.value, expression)
            return self.constant(expression)
        is_two_state = not expression.value.type.isFourState
        if word := self.memory_word(expression):
            value = self.memories.read(*word)
            return self.b.two_state(value) if is_two_state else value
        whole = self._locate(expression.value)
        window = window_of(self.draft, expression, self.index, as_read=True)
        # A two-state member of a four-state struct is converted as it is read.
        is_converted = not is_two_state and not expression.type.isFourState
        is_converted = is_converted and not expression.value.type.isUnpackedStruct
        is_inside = window.selector is None and 0 <= window.offset <= window.total - window.width
        if not isinstance(whole, int):
            signal, span = whole
            if is_inside and not is_converted:
                low = span.low + window.offset
                return signal, Span(low, low + window.width)
            whole = self.store.read(signal, span)
        self.draft.set_origin("shiftx", self.draft.start_of(expression))
        if not is_inside and has_member_defaults(expression.type):
            return self._element_or_default(whole, window, expression.type)
        fill = self.draft.default_value(1, is_two_state=is_two_state)
        value = read_window(self.b, whole, window, fill)
        needs_zeros = is_converted or (is_two_state and window.selector)
        return self.b.two_state(value) if needs_zeros else value

    def _only_element(self, queue: Expression, user: Expression) -> int:
        """Evaluate `array.min` or `array.max`, a queue of one element, as that element.

        `user` is the index or the cast that takes the element out.
        """
        value = self._execute(queue)
        return value if self.b.width(value) == width_of(user.type) else self.constant(user)

    def _element_or_default(self, array: int, window: Window, type_: DataType) -> int:
        """Read from an array of structs, which gives their members' defaults past its ends."""
        b, zero = self.b, self.draft.zero
        is_inside = b.bit(read_window(b, b.const(-1, window.total), window, zero), 0)
        return b.mux(is_inside, read_window(b, array, window, zero), self.initial_value(type_))

    # Operators

    def _conversion(self, conversion: Expression) -> int:
        """Evaluate an explicit or implicit cast: resize, and make x 0 for a two-state type."""
        b, operand, type_ = self.b, conversion.operand, conversion.type
        width, kind = width_of(type_), conversion.conversionKind
        if operand.kind == ExpressionKind.Streaming:
            value = self.value(operand)
            return b.concat(b.const(0, width - b.width(value)), value)
        if _is_min_or_max(operand):
            return self._only_element(operand, conversion)
        if not width or not width_of(operand.type):
            return self.constant(conversion)
        if is_real(type_) != is_real(operand.type):
            return self._rounded_or_real(conversion, operand)
        # An operand takes the sign of the whole expression before it is extended.
        is_signed = (type_ if kind == ConversionKind.Propagated else operand.type).isSigned
        value = b.resize(self.value(operand), width, signed=is_signed)
        if operand.type.isFourState and not type_.isFourState:
            self.draft.set_origin("two_state", self.draft.start_of(conversion))
            return b.two_state(value)
        return value

    def _rounded_or_real(self, conversion: Expression, operand: Expression) -> int:
        """Convert between an integer and a real, which works only on constants.

        So `c ? 1.5 : 2.5` is converted arm by arm, which leaves a select of two integers.
        """
        if operand.kind != ExpressionKind.ConditionalOp or not is_real(operand.type):
            return self.reals.apply(lambda number: number, conversion, operand)
        return self._conditional(operand, partial(self._rounded_or_real, conversion))

    def _unary(self, expression: Expression) -> int:
        """Evaluate a unary operator. `++` and `--` also assign to their operand."""
        if expression.op in STEPS:
            return self._execute(expression)
        if is_real(expression.operand.type):
            return self.reals.apply(OPERATORS[expression.op], expression, expression.operand)
        if not expression.operand.type.isIntegral:
            return self.constant(expression)
        value = self.value(expression.operand)
        if (known := self._four_state(expression, value)) is not None:
            return known
        kind = operators.KINDS.get(expression.op, "reduce")
        self.draft.set_origin(kind, self.draft.start_of(expression))
        return operators.unary(self.b, expression.op, value)

    def _binary(self, expression: Expression) -> int:
        """Evaluate a binary operator. `&&` and `||` short-circuit, as in a simulator."""
        b, operator, left, right = self.b, expression.op, expression.left, expression.right
        if not width_of(left.type) or not width_of(right.type):
            return self.constant(expression)
        if operator not in _SHORT_CIRCUITS and (holds_reals(left.type) or is_real(right.type)):
            if left.type.isAggregate:
                return self.constant(expression)
            return self.reals.apply(OPERATORS[operator], expression, left, right)
        if operator in _WILDCARD_OPERATORS:
            is_match = self.items.wildcard_match(self.value(left), right)
            return is_match if operator == BinaryOperator.WildcardEquality else b.not_(is_match)
        if operator == BinaryOperator.Multiply:
            x, y = self._factor(left), self._factor(right)
        elif operator in _SHORT_CIRCUITS:
            x = Operand(self.truth(left), is_signed=False)
            deciding, result = _SHORT_CIRCUITS[operator]
            if b.constant(x.value) == deciding:
                return b.const(result, 1)
            is_needed = b.not_(x.value) if deciding else x.value
            y = Operand(self._only_if(is_needed, self.truth, right), is_signed=False)
        else:
            x, y = self.operand(left), self.operand(right)
        width = width_of(expression.type)
        place = self.draft.design.sources.place(left.sourceRange.end)
        if operator in _CASE_EQUALITIES:
            self.draft.set_origin("eq", place)
            is_same = identical(self.draft, x.value, y.value)
            return is_same if operator == BinaryOperator.CaseEquality else b.not_(is_same)
        if (known := self._four_state(expression, x.value, y.value)) is not None:
            return known
        if operator in (BinaryOperator.Divide, BinaryOperator.Mod) and b.constant(y.value) == 0:
            return self.draft.unknown(width)
        self.draft.set_origin(operators.KINDS.get(operator, "eq"), place)
        return operators.binary(b, operator, x, y, width)

    def _factor(self, factor: Expression) -> Operand:
        """Evaluate a factor without the extension that its context adds. Products need none."""
        is_signed = factor.type.isSigned
        is_converted = factor.kind == ExpressionKind.Conversion
        if is_converted and factor.conversionKind == ConversionKind.Propagated:
            factor = factor.operand
        return Operand(self.value(factor), is_signed)

    def _conditional(self, expression: Expression, arm: Evaluate | None = None) -> int:
        """Evaluate `?:`, its arms by `arm`. An arm has its side effects only when it is chosen."""
        test, evaluate = self.condition(expression), arm or self.value
        if (known := self.b.constant(test)) is not None:
            return evaluate(expression.left if known else expression.right)
        if not arm and (known := self._four_state(expression, test)) is not None:
            return known
        if_true = self._only_if(test, evaluate, expression.left)
        if_false = self._only_if(self.b.not_(test), evaluate, expression.right)
        self.draft.set_origin("mux", self.draft.start_of(expression.left))
        return self.b.mux(test, if_true, if_false)

    def condition(self, owner: Expression) -> int:
        """Evaluate the test of an `if` or a `?:`."""
        if any(condition.pattern for condition in owner.conditions):
            raise InputError("pattern matching cannot be carried")
        return self.b.and_(*[self.truth(condition.expr) for condition in owner.conditions])

    def _inside(self, expression: Expression) -> int:
        """Evaluate `x inside {...}`, as the OR of a test for each item."""
        types = [each.type for each in (expression.left, *_values_in(expression))]
        if not all(map(width_of, types)) or any(map(holds_reals, types)):
            return self.constant(expression)
        value = self.operand(expression.left)
        if (known := self._four_state(expression, value.value)) is not None:
            return known
        tests = [self.items.is_inside(value, item) for item in expression.rangeList]
        return self.b.or_(*tests)

    # Calls

    def _call(self, call: Expression) -> int:
        """Evaluate a call: inline it, or have slang compute it if a type in it has no bits."""
        if call.isSystemCall:
            return self._execute(call)
        types = [call.type, *(argument.type for argument in call.subroutine.arguments)]
        types += [each.type for each in find_all(call.subroutine, SymbolKind.Variable)]
        is_hardware = all(width_of(type_) for type_ in types)
        return self._execute(call) if is_hardware else self.constant(call)

    by_kind: ClassVar[dict[object, Callable[["Evaluator", Expression], int]]] = {
        **dict.fromkeys(Aggregates.by_kind, lambda self, each: self._aggregates.value(each)),
        **dict.fromkeys(_EVALUATED_BY_SLANG, constant),
        **dict.fromkeys((*NAMES, *SELECTIONS), _read),
        ExpressionKind.IntegerLiteral: _literal,
        ExpressionKind.UnbasedUnsizedIntegerLiteral: _literal,
        ExpressionKind.Conversion: _conversion,
        ExpressionKind.UnaryOp: _unary,
        ExpressionKind.BinaryOp: _binary,
        ExpressionKind.ConditionalOp: _conditional,
        ExpressionKind.Inside: _inside,
        ExpressionKind.Call: _call,
        ExpressionKind.Assignment: lambda self, assignment: self._execute(assignment),
        ExpressionKind.LValueReference: lambda self, _: self.implied[-1],
        ExpressionKind.EmptyArgument: lambda self, _: self.implied[-1],
        ExpressionKind.MinTypMax: lambda self, expression: self.value(expression.selected),
    }


def _is_min_or_max(expression: Expression) -> bool:
    is_call = expression.kind == ExpressionKind.Call and expression.isSystemCall
    return is_call and expression.subroutineName in ("min", "max")


def _values_in(inside: Expression) -> list[Expression]:
    return [item for item in inside.rangeList if item.kind != ExpressionKind.ValueRange]


def _refuse(_: Evaluator, expression: Expression) -> int:
    raise InputError(f"{text_of(expression)} has no form in hardware")
