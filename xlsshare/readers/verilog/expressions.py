"""Evaluates expressions to nodes, reading variables from a store."""

from collections.abc import Callable

import pyslang
from pyslang import ast
from pyslang.ast import BinaryOperator, ConversionKind, UnaryOperator

from xlsshare.errors import InputError
from xlsshare.ir.ops import Op
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import Draft, NotAMemoryError, Signal
from xlsshare.readers.verilog.literals import digits_of, python_value
from xlsshare.readers.verilog.memories import MemoryPorts, address_of
from xlsshare.readers.verilog.operators import Operand
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    SELECTIONS,
    Expression,
    ExpressionKind,
    Symbol,
    SymbolKind,
    find_all,
    width_of,
)
from xlsshare.readers.verilog.store import Branches, Store
from xlsshare.readers.verilog.windows import read_window, window_of

STEPS = {
    UnaryOperator.Preincrement: 1,
    UnaryOperator.Postincrement: 1,
    UnaryOperator.Predecrement: -1,
    UnaryOperator.Postdecrement: -1,
}
_CONSTANT_SYMBOLS = (SymbolKind.Parameter, SymbolKind.EnumValue, SymbolKind.Specparam)
_WILDCARD_OPERATORS = (BinaryOperator.WildcardEquality, BinaryOperator.WildcardInequality)
_CASE_EQUALITIES = (BinaryOperator.CaseEquality, BinaryOperator.CaseInequality)

Reference = tuple[Signal, Span]  # bits of a variable that have not been read yet


class Evaluator:
    """Turns the expressions of one process into nodes.

    Expressions that assign or call go to `execute`, since they need statements.
    """

    def __init__(
        self,
        draft: Draft,
        store: Store,
        execute: Callable[[Expression], int],
        *,
        has_memories: bool = True,
    ) -> None:
        """Without `has_memories`, every array is a flat vector, as an `initial` block needs."""
        self.draft, self.b, self.store = draft, draft.b, store
        self.memories = MemoryPorts(draft, store)
        self.locals: dict[Symbol, Signal] = {}
        self.implied: list[int] = []  # the `a` of `a += b`, or the value that a port gives out
        self._execute, self._has_memories = execute, has_memories
        self._by_kind: dict[object, Callable[[Expression], int]] = {
            **dict.fromkeys((*NAMES, *SELECTIONS), self._read),
            ExpressionKind.IntegerLiteral: self._literal,
            ExpressionKind.UnbasedUnsizedIntegerLiteral: self._literal,
            ExpressionKind.Conversion: self._conversion,
            ExpressionKind.UnaryOp: self._unary,
            ExpressionKind.BinaryOp: self._binary,
            ExpressionKind.ConditionalOp: self._conditional,
            ExpressionKind.Inside: self._inside,
            ExpressionKind.Concatenation: self._concatenation,
            ExpressionKind.Replication: self._replication,
            ExpressionKind.Streaming: self._streaming,
            ExpressionKind.SimpleAssignmentPattern: self._pattern,
            ExpressionKind.StructuredAssignmentPattern: self._pattern,
            ExpressionKind.ReplicatedAssignmentPattern: self._pattern,
            ExpressionKind.Call: self._call,
            ExpressionKind.Assignment: execute,
            ExpressionKind.LValueReference: lambda _: self.implied[-1],
            ExpressionKind.EmptyArgument: lambda _: self.implied[-1],
            ExpressionKind.MinTypMax: lambda expression: self.value(expression.selected),
        }

    def value(self, expression: Expression) -> int:
        try:
            return self._by_kind.get(expression.kind, self._constant)(expression)
        except InputError as error:
            raise error.at(self.draft.start_of(expression)) from None

    def operand(self, expression: Expression) -> Operand:
        return Operand(self.value(expression), expression.type.isSigned)

    def truth(self, expression: Expression) -> int:
        """One bit: whether an expression is not zero."""
        if not expression.type.isIntegral:
            return self.b.const(self.known_value(expression).isTrue(), 1)
        value = self.value(expression)
        if self.b.width(value) == 1:
            return value
        self.draft.set_origin("reduce_bool", self.draft.start_of(expression))
        return self.b.any(value)

    def _only_if(self, test: int, evaluate: Callable[[Expression], int], code: Expression) -> int:
        """Evaluate an operand that a simulator skips unless `test` holds, side effects and all."""
        self.store.push()
        value = evaluate(code)
        if assigned := self.store.pop():
            self.store.merge(Branches([test], [assigned], {}, self.draft.start_of(code)))
        return value

    # Constants

    def _literal(self, literal: Expression) -> int:
        return self.draft.constant(digits_of(literal.value))

    def _constant(self, expression: Expression) -> int:
        return self.draft.constant(digits_of(self.known_value(expression)))

    def known_value(self, expression: Expression) -> pyslang.ConstantValue:
        """Have slang evaluate what has no form in hardware, such as reals and strings."""
        context = ast.EvalContext(self.draft.design.top, ast.EvalFlags.IsScript)
        for name in find_all(expression, *NAMES):
            symbol = name.symbol
            if symbol.kind not in _CONSTANT_SYMBOLS and symbol.type.isIntegral:
                number = self.b.constant(self.value(name))
                if number is not None:
                    size = f"{symbol.type.bitWidth}'{'s' if symbol.type.isSigned else ''}"
                    value = pyslang.ConstantValue(pyslang.SVInt(f"{size}h{number:x}"))
                    context.createLocal(symbol, value)
        constant = expression.eval(context)
        if python_value(constant) is None:
            text = "this expression"
            if code := expression.syntax:
                comments = "".join(trivia.getRawText() for trivia in code.getFirstToken().trivia)
                text = str(code).removeprefix(comments).strip()
            cause = f"{text[:60]} is not constant, and has no form in hardware"
            raise InputError(cause, self.draft.start_of(expression))
        return constant

    # Variables

    def resolve(self, name: Expression) -> Signal | Expression:
        """The signal that a name stands for, or the expression that a port is joined to."""
        symbol = name.symbol
        if symbol.kind == SymbolKind.ModportPort:
            if symbol.internalSymbol is None:
                return symbol.explicitConnection
            symbol = symbol.internalSymbol
        if symbol in self.locals:
            return self.locals[symbol]
        if symbol in self.draft.aliases:
            return self.draft.aliases[symbol]
        signal = self.draft.signal(symbol)
        if signal.is_memory and self._has_memories:
            raise NotAMemoryError(signal)
        return signal

    def memory_word(self, select: Expression) -> tuple[Signal, int] | None:
        """The memory and the address, if a select picks one word of a memory."""
        selectors, array = list[Expression](), select
        while array.kind == ExpressionKind.ElementSelect and array.value.type.isUnpackedArray:
            selectors.insert(0, array.selector)
            array = array.value
        if not selectors or not self._has_memories or array.kind not in NAMES:
            return None
        if array.symbol.kind != SymbolKind.Variable or array.symbol in self.locals:
            return None
        memory = self.draft.signal(array.symbol)
        if not memory.is_memory or len(selectors) != len(memory.dimensions):
            return None
        indices = [self.operand(selector) for selector in selectors]
        self.draft.set_origin("address", self.draft.start_of(select))
        return memory, address_of(self.b, memory, indices)

    def _read(self, expression: Expression) -> int:
        found = self._locate(expression)
        return found if isinstance(found, int) else self.store.read(*found)

    def _locate(self, expression: Expression) -> Reference | int:
        """Follow fixed selects down to a variable, so that only the selected bits are read."""
        kind = expression.kind
        if kind in NAMES:
            symbol = expression.symbol
            if symbol.kind in _CONSTANT_SYMBOLS:
                return self.draft.parameter(symbol)
            named = self.resolve(expression)
            return (
                (named, Span(0, named.width)) if isinstance(named, Signal) else self._locate(named)
            )
        if kind not in SELECTIONS:
            return self.value(expression)
        if not width_of(expression.value.type):
            return self._constant(expression)
        is_two_state = not expression.value.type.isFourState
        if word := self.memory_word(expression):
            value = self.memories.read(*word)
            return self.b.two_state(value) if is_two_state else value
        whole = self._locate(expression.value)
        window = window_of(self.b, expression, self.value)
        if not isinstance(whole, int):
            signal, span = whole
            if window.selector is None and 0 <= window.offset <= window.total - window.width:
                low = span.low + window.offset
                return signal, Span(low, low + window.width)
            whole = self.store.read(signal, span)
        self.draft.set_origin("shiftx", self.draft.start_of(expression))
        fill = self.draft.default_value(1, is_two_state=is_two_state)
        value = read_window(self.b, whole, window, fill)
        return self.b.two_state(value) if is_two_state and window.selector else value

    # Operators

    def _conversion(self, conversion: Expression) -> int:
        """Evaluate an explicit or implicit cast: resize, and make x 0 for a two-state type."""
        b, operand, type_ = self.b, conversion.operand, conversion.type
        width, kind = width_of(type_), conversion.conversionKind
        if operand.kind == ExpressionKind.Streaming:
            value = self.value(operand)
            return b.concat(b.const(0, width - b.width(value)), value)
        if not width or not width_of(operand.type):
            return self._constant(conversion)
        # An operand takes the sign of the whole expression before it is extended.
        is_signed = (type_ if kind == ConversionKind.Propagated else operand.type).isSigned
        value = b.resize(self.value(operand), width, signed=is_signed)
        if operand.type.isFourState and not type_.isFourState:
            self.draft.set_origin("two_state", self.draft.start_of(conversion))
            return b.two_state(value)
        return value

    def _unary(self, expression: Expression) -> int:
        """Evaluate a unary operator. `++` and `--` also assign to their operand."""
        if expression.op in STEPS:
            return self._execute(expression)
        if not expression.operand.type.isIntegral:
            return self._constant(expression)
        value = self.value(expression.operand)
        kind = operators.KINDS.get(expression.op, "reduce")
        self.draft.set_origin(kind, self.draft.start_of(expression))
        return operators.unary(self.b, expression.op, value)

    def _binary(self, expression: Expression) -> int:
        """Evaluate a binary operator. `&&` and `||` short-circuit, as in a simulator."""
        b, operator, left, right = self.b, expression.op, expression.left, expression.right
        if not width_of(left.type) or not width_of(right.type):
            return self._constant(expression)
        if operator in _WILDCARD_OPERATORS:
            is_match = self.matches(self.value(left), right, wildcards="xz")
            return is_match if operator == BinaryOperator.WildcardEquality else b.not_(is_match)
        if operator == BinaryOperator.Multiply:
            x, y = self._factor(left), self._factor(right)
        elif operator in (BinaryOperator.LogicalAnd, BinaryOperator.LogicalOr):
            x = Operand(self.truth(left), is_signed=False)
            is_needed = x.value if operator == BinaryOperator.LogicalAnd else b.not_(x.value)
            if b.constant(is_needed) == 0:
                return x.value
            y = Operand(self._only_if(is_needed, self.truth, right), is_signed=False)
        else:
            x, y = self.operand(left), self.operand(right)
        width = width_of(expression.type)
        if operator in _CASE_EQUALITIES and "z" in self.draft.digits(b.concat(x.value, y.value)):
            return b.const(operator == BinaryOperator.CaseInequality, 1)  # no signal is ever z
        if operator in (BinaryOperator.Divide, BinaryOperator.Mod) and b.constant(y.value) == 0:
            return self.draft.unknown(width)
        place = self.draft.design.sources.place(left.sourceRange.end)
        self.draft.set_origin(operators.KINDS.get(operator, "eq"), place)
        return operators.binary(b, operator, x, y, width)

    def _factor(self, factor: Expression) -> Operand:
        """A factor without the extension that its context adds: our products take any widths."""
        is_signed = factor.type.isSigned
        is_converted = factor.kind == ExpressionKind.Conversion
        if is_converted and factor.conversionKind == ConversionKind.Propagated:
            factor = factor.operand
        return Operand(self.value(factor), is_signed)

    def _conditional(self, expression: Expression) -> int:
        """Evaluate `?:`. The side effects of an arm happen only when that arm is chosen."""
        test = self.condition(expression)
        if (known := self.b.constant(test)) is not None:
            return self.value(expression.left if known else expression.right)
        if_true = self._only_if(test, self.value, expression.left)
        if_false = self._only_if(self.b.not_(test), self.value, expression.right)
        self.draft.set_origin("mux", self.draft.start_of(expression.left))
        return self.b.mux(test, if_true, if_false)

    def condition(self, owner: Expression) -> int:
        """The test of an `if` or a `?:`."""
        if any(condition.pattern for condition in owner.conditions):
            raise InputError("pattern matching cannot be carried")
        return self.b.and_(*[self.truth(condition.expr) for condition in owner.conditions])

    def _inside(self, expression: Expression) -> int:
        value = self.operand(expression.left)
        tests = [self.is_inside(value, item) for item in expression.rangeList]
        return self.b.or_(*tests)

    def is_inside(self, value: Operand, item: Expression) -> int:
        """Whether a value matches one item of a set: a value, a range, or an array of values."""
        b, width = self.b, self.b.width(value.value)
        if item.kind == ExpressionKind.ValueRange:
            is_outside = []
            for bound, step in ((item.left, 1), (item.right, -1)):
                if not find_all(bound, ExpressionKind.UnboundedLiteral):
                    smaller, larger = (value.value, self.value(bound))[::step]
                    is_outside.append(operators.less(b, smaller, larger, signed=value.is_signed))
            return b.not_(b.or_(self.draft.zero, *is_outside))
        if not item.type.isUnpackedArray:
            return self.matches(value.value, item, wildcards="xz")
        array, element = self.value(item), item.type
        while element.isUnpackedArray:
            element = element.arrayElementType
        size = width_of(element)
        members = [b.slice(array, low, size) for low in range(0, b.width(array), size)]
        extended = [b.resize(member, width, signed=value.is_signed) for member in members]
        return b.or_(*[b.eq(value.value, member) for member in extended])

    def matches(self, value: int, item: Expression, *, wildcards: str) -> int:
        """Whether a value equals an item. In either, the digits `wildcards` match anything."""
        b, draft = self.b, self.draft
        wanted = self.value(item)
        draft.set_origin("eq", draft.start_of(item))
        pairs = list(zip(draft.digits(value), draft.digits(wanted), strict=True))
        cared = {
            bit: ours + theirs
            for bit, (ours, theirs) in enumerate(reversed(pairs))
            if ours not in wildcards and theirs not in wildcards
        }
        if any(digits[0] != digits[1] for digits in cared.values()):
            return draft.zero  # an x or a z equals no value of a signal
        compared = [bit for bit, digits in cared.items() if digits == "--"]
        if not compared:
            return draft.one
        if len(compared) == len(pairs):
            test = operators.equal(b, value, wanted)
        else:
            test = b.eq(
                *(b.concat(*[b.bit(side, k) for k in compared]) for side in (value, wanted))
            )
        if "x" in wildcards and b.nodes[test].op is Op.EQ:
            draft.wildcard_tests.add(test)
        return test

    # Aggregates

    def _joined(self, parts: list[Expression]) -> int:
        """Evaluate and concatenate expressions. The first is the most significant."""
        values = [self.value(part) for part in parts]
        return self.b.concat(*reversed(values))

    def _concatenation(self, expression: Expression) -> int:
        if not width_of(expression.type):
            return self._constant(expression)
        return self._joined([part for part in expression.operands if not part.type.isVoid])

    def _replication(self, expression: Expression) -> int:
        if not (width := width_of(expression.type)):
            return self._constant(expression)
        return self._repeated(self.value(expression.concat), width)

    def _pattern(self, pattern: Expression) -> int:
        return self._repeated(self._joined(list(pattern.elements)), width_of(pattern.type))

    def _repeated(self, value: int, width: int) -> int:
        size = self.b.width(value)
        if size == 1:
            return self.b.repeat(value, width)
        return self.b.wire(self.b.runs(value) * (width // size))

    def _streaming(self, expression: Expression) -> int:
        if any(stream.withExpr for stream in expression.streams):
            raise InputError("a stream that has `with` cannot be carried")
        value = self._joined([stream.operand for stream in expression.streams])
        size = expression.sliceSize
        return operators.reverse_slices(self.b, value, size) if size else value

    # Calls

    def _call(self, call: Expression) -> int:
        """Evaluate a call of a function or a system function.

        One that has no form in hardware must be constant, and slang evaluates it.
        """
        b, name, width = self.b, call.subroutineName, width_of(call.type)
        if not call.isSystemCall:
            types = [call.type, *(argument.type for argument in call.subroutine.arguments)]
            types += [each.type for each in find_all(call.subroutine, SymbolKind.Variable)]
            is_hardware = all(width_of(type_) for type_ in types)
            return self._execute(call) if is_hardware else self._constant(call)
        if name in ("$signed", "$unsigned"):
            return self.value(call.arguments[0])
        if name == "$isunknown":
            return self.draft.zero
        if name == "$countbits":
            return self._count_bits(call)
        if name not in ("$countones", "$onehot", "$onehot0", "$clog2"):
            try:
                return self._constant(call)
            except InputError as error:
                if not width:
                    raise
                return self.draft.refused(error, width)  # `$past` often guards only an assertion
        value = self.value(call.arguments[0])
        self.draft.set_origin(name[1:], self.draft.start_of(call))
        if name == "$clog2":
            return operators.ceiling_log2(b, value, width)
        if name == "$countones":
            return b.resize(operators.count_ones(b, b.two_state(value)), width)
        has_one, has_two = operators.count_to_two(b, b.two_state(value))
        return b.and_(has_one, b.not_(has_two)) if name == "$onehot" else b.not_(has_two)

    def _count_bits(self, call: Expression) -> int:
        """Evaluate `$countbits`. Only 0s and 1s are counted, since no signal is ever x or z."""
        b, width = self.b, width_of(call.type)
        value = self.value(call.arguments[0])
        wanted = {digits_of(self.known_value(each))[-1] for each in call.arguments[1:]}
        self.draft.set_origin("countbits", self.draft.start_of(call))
        counted = [bits for digit, bits in (("0", b.not_(value)), ("1", value)) if digit in wanted]
        if not counted:
            return b.const(0, width)
        return b.resize(operators.count_ones(b, b.two_state(b.concat(*counted))), width)
