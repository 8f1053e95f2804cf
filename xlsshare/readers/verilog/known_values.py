"""Has slang evaluate the expressions that have a value but no form in hardware."""

from collections.abc import Callable

import pyslang
from pyslang import ast

from xlsshare.errors import InputError
from xlsshare.readers.verilog.diagnostics import treatment
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.literals import python_value, real_of_bits
from xlsshare.readers.verilog.slang import (
    NAMES,
    Expression,
    ExpressionKind,
    SymbolKind,
    find_all,
    is_real,
)

_OF_A_TYPE = "$bits $size $left $right $low $high $increment $dimensions $unpacked_dimensions"
_TYPE_QUERIES = _OF_A_TYPE.split()
CONSTANT_SYMBOLS = (SymbolKind.Parameter, SymbolKind.EnumValue, SymbolKind.Specparam)


def known_value(
    draft: Draft, expression: Expression, read: Callable[[Expression], int]
) -> pyslang.ConstantValue:
    """Have slang evaluate what has no form in hardware, such as strings.

    `read` gives the present value of a variable, which slang is told if it is constant.
    """
    place = draft.start_of(expression)
    if changed := changed_by(expression):
        cause = f"{text_of(expression)} has no form in hardware, and changes {changed[0].name}"
        raise InputError(cause, place)
    context = ast.EvalContext(draft.design.top, ast.EvalFlags.IsScript)
    calls = find_all(expression, ExpressionKind.Call)
    queries = (call for call in calls if call.subroutineName in _TYPE_QUERIES)
    unread = {name for call in queries for name in find_all(call.arguments[0], *NAMES)}
    for name in (name for name in find_all(expression, *NAMES) if name not in unread):
        symbol = name.symbol
        is_variable = symbol.kind not in CONSTANT_SYMBOLS and symbol.type.isIntegral
        if is_variable and (digits := draft.known_digits(read(name))):
            size = f"{symbol.type.bitWidth}'{'s' if symbol.type.isSigned else ''}"
            number = pyslang.SVInt(f"{size}b{digits}")
            context.createLocal(symbol, pyslang.ConstantValue(number))
        is_real_variable = symbol.kind not in CONSTANT_SYMBOLS and is_real(symbol.type)
        if is_real_variable and (bits := draft.b.constant(read(name))) is not None:
            context.createLocal(symbol, pyslang.ConstantValue(real_of_bits(bits)))
    constant = expression.eval(context)
    if python_value(constant) is None:
        cause = f"{text_of(expression)} is not constant, and has no form in hardware"
        raise InputError(cause, place)
    for warning in context.diagnostics:
        if treatment(warning) == "refuse":
            raise InputError(draft.design.sources.cause(warning), place)
    return constant


def text_of(expression: Expression) -> str:
    """Quote the start of an expression, for a message."""
    if (code := expression.syntax) is None:
        return "this expression"
    comments = "".join(trivia.getRawText() for trivia in code.getFirstToken().trivia)
    return str(code).removeprefix(comments).strip()[:60]
