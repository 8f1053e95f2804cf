"""Finds out whether a module's logic can depend on the width or the sign of a parameter.

A parameter with no type takes both from its value. Most uses, such as the bound of a range, read
only the number. Any use that is not known to be one of those counts as reading all.
"""

import operator
from collections import Counter
from collections.abc import Callable, Container
from enum import IntEnum
from functools import cached_property

from pyslang import parsing

from xlsshare.readers.verilog.slang import Symbol, SymbolKind, Syntax, SyntaxKind, find_all

K = SyntaxKind
_LIMIT = 1 << 31  # a number from 0 up to this is the same in 32 bits or more, signed or not
_ARITHMETIC: dict[object, Callable[[int, int], int]] = {
    K.AddExpression: operator.add,
    K.SubtractExpression: operator.sub,
    K.MultiplyExpression: operator.mul,
    K.DivideExpression: lambda a, b: a // b if b else -1,
    K.ModExpression: lambda a, b: a % b if b else -1,
}
# The low bits of these results depend only on the low bits of the operands.
_MODULAR = (
    K.AddExpression,
    K.SubtractExpression,
    K.MultiplyExpression,
    K.BinaryAndExpression,
    K.BinaryOrExpression,
    K.BinaryXorExpression,
)
_OPERANDS = (
    K.IdentifierName,
    K.IdentifierSelectName,
    K.IntegerLiteralExpression,
    K.IntegerVectorExpression,
    K.ConcatenationExpression,
)
_EQUALITIES = (
    K.EqualityExpression,
    K.InequalityExpression,
    K.CaseEqualityExpression,
    K.CaseInequalityExpression,
)
_ORDERINGS = (
    K.LessThanExpression,
    K.LessThanEqualExpression,
    K.GreaterThanExpression,
    K.GreaterThanEqualExpression,
)
_SHIFTS = (
    K.LogicalShiftLeftExpression,
    K.LogicalShiftRightExpression,
    K.ArithmeticShiftLeftExpression,
    K.ArithmeticShiftRightExpression,
)
_ASSIGNMENTS = (K.AssignmentExpression, K.NonblockingAssignmentExpression)
_SIGNAL_DECLARATIONS = (K.NetDeclaration, K.DataDeclaration, K.ForVariableDeclaration)
# Each operand of these is evaluated on its own, and only its number or its truth counts.
_READ_A_NUMBER = (
    K.BitSelect,
    K.SimpleRangeSelect,
    K.AscendingRangeSelect,
    K.DescendingRangeSelect,
    K.MultipleConcatenationExpression,
    K.ConditionalPattern,
    K.IfGenerate,
    K.LogicalAndExpression,
    K.LogicalOrExpression,
    K.UnaryLogicalNotExpression,
)
_ARGUMENT = (K.SimpleSequenceExpr, K.SimplePropertyExpr, K.OrderedArgument, K.ArgumentList)
_REPORTS = ("$display", "$write", "$info", "$warning", "$error", "$fatal")


class Dependence(IntEnum):
    """What the logic takes from a parameter. Each includes those before it."""

    VALUE = 0
    SIGN = 1  # and that it is no narrower
    WIDTH = 2


def takes_its_type_from_its_value(parameter: Symbol) -> bool:
    written = parameter.declaredType.typeSyntax
    return written.kind == K.ImplicitType and not list(written.dimensions)


def is_text(parameter: Symbol) -> bool:
    return parameter.initializer is not None and bool(parameter.initializer.isImplicitString)


class ParameterUses:
    """The uses of the parameters of one instance, in its module's text."""

    def __init__(
        self,
        signals: Container[Symbol] | None,
        instance: Symbol,
        top: "ParameterUses | None" = None,
    ) -> None:
        """Set up. `signals` are those that were read; a black box has none, and may use all.

        With None, every module is judged by its text.
        """
        self._signals, self._top = signals, top or self
        self._instance, self._module = instance, instance.definition.syntax
        self._found: dict[str, Dependence] = {}

    def dependence(self, parameter: Symbol) -> Dependence:
        """Find the most that any use takes from a parameter, here or in the modules below."""
        if parameter.name not in self._found:
            self._found[parameter.name] = Dependence.WIDTH  # while it is looked into
            self._found[parameter.name] = self._of_all_uses(parameter)
        return self._found[parameter.name]

    def _of_all_uses(self, parameter: Symbol) -> Dependence:
        """Find the most that any use takes from a parameter: its value, sign or width.

        It is the width, the safe answer, if the name occurs in some way that is not understood.
        """
        if not takes_its_type_from_its_value(parameter):
            return Dependence.VALUE
        name = parameter.name
        uses = [each for each in self._names if each.identifier.valueText == name]
        is_known = is_text(parameter) or self._small_parameter_value(name) is not None
        if not is_known or len(uses) + 1 != self._mentions[name] or name in self._top.in_paths:
            return Dependence.WIDTH
        judge = self._dependence_of_text if is_text(parameter) else self._dependence_of_number
        return max(map(judge, uses), default=Dependence.VALUE)

    # The names in the module

    @cached_property
    def _names(self) -> list[Syntax]:
        return find_all(self._module, K.IdentifierName)

    @cached_property
    def _mentions(self) -> Counter[str]:
        """Count how often each name occurs, other than as another module's parameter."""
        tokens = find_all(self._module, parsing.TokenKind.Identifier)
        mentions = Counter(token.valueText for token in tokens)
        mentions.subtract(
            each.name.valueText for each in find_all(self._module, K.NamedParamAssignment)
        )
        return mentions

    @cached_property
    def _declarations(self) -> Counter[str]:
        names = [each.name for each in find_all(self._module, K.Declarator)]
        names += [loop.identifier for loop in find_all(self._module, K.LoopGenerate)]
        return Counter(name.valueText for name in names)

    @cached_property
    def in_paths(self) -> set[str]:
        """The names that come after a dot anywhere in the design, as those in a path do."""
        paths = find_all(self._module.parent, K.ScopedName)
        dotted = (path for path in paths if path.separator.kind == parsing.TokenKind.Dot)
        return {path.right.getFirstToken().valueText for path in dotted}

    def _symbol(self, name: str) -> Symbol | None:
        """Find what a name stands for, if that is the same all through the module."""
        return self._instance.body.find(name) if self._declarations[name] == 1 else None

    # Constant arithmetic

    def _small_parameter_value(self, name: str) -> int | None:
        """Give a parameter's value if it is from 0 to below 2**31, or else None."""
        symbol = self._symbol(name)
        if symbol is None or symbol.kind != SymbolKind.Parameter or not symbol.type.isIntegral:
            return None
        value = symbol.value.value
        return int(value) if not value.hasUnknown and 0 <= int(value) < _LIMIT else None

    def _is_width_independent(self, expression: Syntax) -> bool:
        """Say whether an expression has one value for all widths and signs of its parameters.

        It has if nothing in it can overflow or go below 0.
        """
        found, inner = self._evaluate(expression), _without_parentheses(expression)
        if found is None:
            return False
        _, is_wide = found
        return is_wide or inner.kind == K.IdentifierName

    def _evaluate(self, expression: Syntax) -> tuple[int, bool] | None:
        """Give the value of constant arithmetic, and whether it surely has at least 32 bits."""
        expression = _without_parentheses(expression)
        value, is_wide = None, True
        if expression.kind == K.IntegerLiteralExpression:
            value = int(expression.literal.value)
        elif expression.kind == K.IdentifierName:
            value, is_wide = self._small_parameter_value(expression.identifier.valueText), False
        elif expression.kind in _ARITHMETIC:
            left, right = self._evaluate(expression.left), self._evaluate(expression.right)
            if left and right:
                (x, is_x_wide), (y, is_y_wide) = left, right
                value, is_wide = _ARITHMETIC[expression.kind](x, y), is_x_wide or is_y_wide
        elif expression.kind == K.InvocationExpression and _called(expression) == "$clog2":
            argument = find_all(expression, K.SimpleSequenceExpr)[0].expr
            if self._is_width_independent(argument) and (found := self._evaluate(argument)):
                value = max(0, found[0] - 1).bit_length()
        return (value, is_wide) if value is not None and 0 <= value < _LIMIT else None

    # What one use takes

    def _dependence_of_number(self, use: Syntax) -> Dependence:
        """Find what one use takes from a numeric parameter: its value, sign or width.

        Arithmetic that cannot overflow takes what its reader does. Sums, products and gates that
        are assigned to a signal take the sign, by which they are extended. All else takes the
        width.
        """
        whole = use
        while whole.parent.kind in (*_ARITHMETIC, K.ParenthesizedExpression):
            whole = whole.parent
        if self._is_width_independent(whole) and (found := self._of_plain(whole)) is not None:
            return found
        while use.parent.kind in (*_MODULAR, K.ParenthesizedExpression):
            use = use.parent
        return Dependence.SIGN if _is_assigned(use) and _is_modular(use) else Dependence.WIDTH

    def _of_plain(self, number: Syntax) -> Dependence | None:
        """Find what the code around a width-independent number takes from it. None if unknown."""
        reader = number.parent
        if reader.kind in _READ_A_NUMBER or _is_assigned(number):
            return Dependence.VALUE
        if reader.kind in _SHIFTS and reader.right is number:
            return Dependence.VALUE
        if reader.kind == K.CastExpression and reader.left is number:
            return Dependence.VALUE
        if _task_of(number) in (*_REPORTS, "$clog2"):
            return Dependence.VALUE
        if reader.kind in (*_EQUALITIES, *_ORDERINGS):
            return self._of_comparison(reader.left if reader.right is number else reader.right)
        if reader.kind == K.StandardCaseItem and reader.parent.kind == K.CaseStatement:
            return self._of_case(reader.parent)
        targets = self._parameters_set_to(number)
        return None if targets is None else _most(targets)

    def _of_comparison(self, other: Syntax) -> Dependence | None:
        """Find what a comparison with `other` takes from a number: its sign, if `other` has one."""
        if self._is_width_independent(other):
            return Dependence.VALUE
        if other.kind != K.IdentifierName:
            return None
        symbol = self._symbol(other.identifier.valueText)
        if symbol is None or symbol.kind not in (SymbolKind.Net, SymbolKind.Variable):
            return Dependence.SIGN
        is_unsigned = symbol.type.isIntegral and not symbol.type.isSigned
        return Dependence.VALUE if is_unsigned else Dependence.SIGN

    def _of_case(self, case: Syntax) -> Dependence | None:
        """Find what a `case` takes from a number that is a label, whose type all the others get.

        That type does not matter if the labels are names, and the subject is an unsigned signal.
        """
        items = (item for item in case.items if item.kind == K.StandardCaseItem)
        labels = (each for item in items for each in item.expressions if not _is_token(each))
        is_plain = all(each.kind == K.IdentifierName for each in labels)
        if not is_plain or self._is_width_independent(case.expr):
            return None
        return Dependence.VALUE if self._of_comparison(case.expr) == Dependence.VALUE else None

    def _dependence_of_text(self, use: Syntax) -> Dependence:
        """Find what one use takes from a string parameter: its value, or its width too.

        Only the value counts if it is compared with literals, printed, or used as a file's name.
        """
        reader, compared = use.parent, []
        if reader.kind in _EQUALITIES:
            compared = [reader.left if reader.right is use else reader.right]
        elif reader.kind in (K.CaseStatement, K.CaseGenerate):
            items = (item for item in reader.items if item.kind == K.StandardCaseItem)
            compared = [each for item in items for each in item.expressions if not _is_token(each)]
        if compared and all(each.kind == K.StringLiteralExpression for each in compared):
            return Dependence.VALUE
        if _task_of(use) in (*_REPORTS, "$readmemh", "$readmemb"):
            return Dependence.VALUE
        targets = self._parameters_set_to(use)
        is_kept = targets is not None and all(
            each.type.isString or (takes_its_type_from_its_value(each) and is_text(each))
            for _, each in targets
        )
        return _most(targets) if targets is not None and is_kept else Dependence.WIDTH

    def _parameters_set_to(self, value: Syntax) -> list[tuple["ParameterUses", Symbol]] | None:
        """List the parameters that an expression is the value of, here or in instances.

        Each comes with the uses in its own module. Gives None if the expression is anything else,
        or if one of the parameters may change the number.
        """
        reader, targets = value.parent, list[tuple[ParameterUses, Symbol | None]]()
        if (
            reader.kind == K.EqualsValueClause
            and reader.parent.parent.kind == K.ParameterDeclaration
        ):
            targets.append((self, self._symbol(reader.parent.name.valueText)))
        elif reader.kind in (K.NamedParamAssignment, K.OrderedParamAssignment):
            for each in self._instances:
                if each.syntax.parent is reader.parent.parent:
                    is_read = self._signals is None or any(e in self._signals for e in each.body)
                    found = _set_by(reader, each) if is_read else None
                    targets.append((ParameterUses(self._signals, each, self._top), found))
        else:
            return None
        known = [
            (uses, each) for uses, each in targets if each is not None and _keeps_a_number(each)
        ]
        return known if len(known) == len(targets) else None

    @cached_property
    def _instances(self) -> list[Symbol]:
        return find_all(self._instance.body, SymbolKind.Instance)


def _most(targets: list[tuple[ParameterUses, Symbol]]) -> Dependence:
    return max((uses.dependence(each) for uses, each in targets), default=Dependence.VALUE)


def _keeps_a_number(parameter: Symbol) -> bool:
    """Say whether equal numbers give a parameter equal values. `signed` makes 4'd8 negative."""
    if parameter.kind != SymbolKind.Parameter:
        return False
    written = parameter.declaredType.typeSyntax
    return not takes_its_type_from_its_value(parameter) or not str(written).strip()


def _set_by(setting: Syntax, instance: Symbol) -> Symbol | None:
    """Find the parameter of an instance that a setting, by name or by position, is for."""
    if setting.kind == K.NamedParamAssignment:
        return instance.body.find(setting.name.valueText)
    settings = [each for each in setting.parent.parameters if not _is_token(each)]
    settable = [each for each in instance.body.parameters if not each.isLocalParam]
    return next(
        (found for each, found in zip(settings, settable, strict=False) if each is setting), None
    )


def _is_assigned(value: Syntax) -> bool:
    """Say whether a value is all that a signal is given."""
    reader = value.parent
    if reader.kind == K.EqualsValueClause:
        return bool(reader.parent.parent.kind in _SIGNAL_DECLARATIONS)
    return reader.kind in _ASSIGNMENTS and reader.right is value


def _is_modular(expression: Syntax) -> bool:
    """Say whether an expression has the same low bits, however wide it is computed."""
    expression = _without_parentheses(expression)
    if expression.kind in _MODULAR:
        return _is_modular(expression.left) and _is_modular(expression.right)
    return expression.kind in _OPERANDS


def _task_of(argument: Syntax) -> str | None:
    """Name the task or the function of which an expression is an argument."""
    call = argument.parent
    while call.kind in _ARGUMENT:
        call = call.parent
    is_argument = call.kind == K.InvocationExpression and argument.parent.kind in _ARGUMENT
    return _called(call) if is_argument else None


def _called(call: Syntax) -> str:
    return str(call.left.getFirstToken().valueText)


def _without_parentheses(expression: Syntax) -> Syntax:
    while expression.kind == K.ParenthesizedExpression:
        expression = expression.expression
    return expression


def _is_token(each: Syntax) -> bool:
    return isinstance(each, parsing.Token)
