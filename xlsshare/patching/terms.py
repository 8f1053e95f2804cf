"""Verilog expressions for the nodes of a graph, with no more parentheses than a person would use.

A term has its node's value wherever it stands at its own width.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op
from xlsshare.writers.verilog.words import number

_SYMBOLS = {Op.AND: "&", Op.OR: "|", Op.XOR: "^", Op.SHL: "<<", Op.SHR: ">>"}
_OPPOSITES = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">=": "<"}
_CONNECTIVES = {Op.AND: "&&", Op.OR: "||"}


class Term(NamedTuple):
    """An expression. `operator` is its outermost one, and is empty for a name or a constant."""

    text: str
    width: int
    operator: str = ""
    is_signed: bool = False
    operands: tuple[str, ...] = ()  # of a comparison, or the arms of a select
    value: int | None = None  # of a constant that has no name

    @property
    def operand(self) -> str:
        """The text to stand beside an operator."""
        return self.text if self.operator in ("", "~", "!") else f"({self.text})"

    @property
    def test(self) -> str:
        """The text to stand beside `&&` or `||`."""
        return self.text if self.operator in _OPPOSITES else self.operand

    @property
    def alone(self) -> str:
        """The text of an unsigned value that no wider context can change."""
        if self.operator:
            return f"{{{self.text}}}"
        return f"$unsigned({self.text})" if self.is_signed else self.text

    @property
    def first_summand(self) -> str:
        """The text to stand before `+` or `-`."""
        return self.text if self.operator in ("+", "-") else self.operand

    @property
    def signed(self) -> str:
        return self.text if self.is_signed and not self.operator else f"$signed({self.text})"


def constant(value: int, width: int) -> Term:
    return Term(number(value, width), width, value=value)


def inverse(term: Term) -> Term:
    if term.operator in _OPPOSITES:
        return _comparison(_OPPOSITES[term.operator], *term.operands)
    if term.operator in ("~", "!") and term.operands:
        return Term(term.operands[0], term.width, is_signed=term.is_signed)
    symbol = "!" if term.width == 1 else "~"
    inner = f"({term.text})" if term.operator else term.text
    is_signed = term.is_signed and term.width > 1
    return Term(symbol + inner, term.width, symbol, is_signed, (inner,))


def holds(test: Term) -> Term:
    """Write a test that fails where another one is x."""
    if test.operator in ("===", "!=="):
        return test
    if test.operator == "==" and test.operands[1].isdigit():
        return _comparison("===", *test.operands)
    if test.operator == "!" and test.operands:
        return _comparison("===", test.operands[0], "1'b0")
    return _comparison("===", test.operand, "1'b1")


def concatenation(terms: Sequence[Term]) -> Term:
    """Join terms, of which the first is the least significant. Equal bits become a replication."""
    texts: list[tuple[str, int]] = []
    for term in reversed(terms):
        if term.width == 1 and texts and texts[-1][0] == term.text:
            texts[-1] = term.text, texts[-1][1] + 1
        else:
            texts.append((term.text, 1))
    parts = [text if count == 1 else f"{{{count}{{{text}}}}}" for text, count in texts]
    if len(terms) == 1:
        return terms[0]
    return Term(
        parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}", sum(t.width for t in terms)
    )


def _comparison(symbol: str, left: str, right: str) -> Term:
    return Term(f"{left} {symbol} {right}", 1, symbol, operands=(left, right))


def of_operator(node: Node, args: Sequence[Term]) -> Term:
    """Write an operator on its operands. A product or a shift is as wide as its wire."""
    op, width = node.op, node.width
    is_signed = all(each.is_signed for each in args)
    match op:
        case Op.AND | Op.OR if width == 1:
            symbol = _CONNECTIVES[op]
            tests = (each.text if each.operator == symbol else each.test for each in args)
            return Term(f" {symbol} ".join(tests), 1, symbol)
        case Op.EQ | Op.ULT:
            left, right = sorted(args, key=lambda each: op is Op.EQ and each.value is not None)
            other = right.operand if right.value is None or right.value > 255 else str(right.value)
            is_plain = op is Op.EQ and right.value is None
            one = left.alone if left.is_signed and not is_plain else left.operand
            return _comparison("==" if op is Op.EQ else "<", one, other)
        case Op.SLT:
            return _comparison("<", args[0].signed, args[1].signed)
        case Op.PARITY:
            return Term(f"^{args[0].alone if args[0].operator else args[0].text}", 1, "^")
        case Op.ADD:
            return _sum(args, width)._replace(is_signed=is_signed)
        case Op.SUB if args[0].value == 0:
            return Term(f"-{args[1].operand}", width, "-")
        case Op.SUB:
            return Term(f"{args[0].first_summand} - {args[1].operand}", width, "-", is_signed)
        case Op.UMUL:
            factors = (each.operand if each.width >= width else each.alone for each in args)
            return Term(" * ".join(factors), width, "*")
        case Op.SMUL:
            return Term(" * ".join(each.signed for each in args), width, "*", is_signed=True)
        case Op.SRA:
            return Term(f"{args[0].signed} >>> {args[1].operand}", width, ">>>", is_signed=True)
        case Op.SELECT:
            return select(list(zip(args[:-1:2], args[1::2], strict=True)), args[-1])
        case Op.INDEX:
            return _indexed(args[0], args[1:])
    symbol, is_signed = _SYMBOLS[op], args[0].is_signed if op in (Op.SHL, Op.SHR) else is_signed
    return Term(f" {symbol} ".join(each.operand for each in args), args[0].width, symbol, is_signed)


def _sum(args: Sequence[Term], width: int) -> Term:
    """Add two terms, and a carry if there is one. `~x + 1` is written as `-x`."""
    terms = sorted(args[:2], key=lambda each: each.value is not None)
    for carry in args[2:]:
        widened = concatenation([carry, constant(0, width - 1)][: min(2, width)])
        terms.append(widened if carry.value is None else constant(carry.value, width))
    first, *others = [each for each in terms if each.value != 0] or terms[:1]
    if first.operator == "~" and not first.is_signed and [e.value for e in others] == [1]:
        return Term(f"-{inverse(first).text}", width, "-")
    return Term(" + ".join([first.first_summand, *(each.operand for each in others)]), width, "+")


def select(arms: Sequence[tuple[Term, Term]], default: Term) -> Term:
    def arm(term: Term) -> str:
        return term.operand if term.operator == "?" else term.text

    if default.width == len(arms) == 1 and {default.value, arms[0][1].value} == {0, 1}:
        return inverse(arms[0][0]) if default.value else arms[0][0]
    if default.width == len(arms) == 1 and 0 in (default.value, arms[0][1].value):
        test, value = arms[0] if default.value == 0 else (inverse(arms[0][0]), default)
        return of_operator(Node(Op.AND, 1), [test, value])
    if len(arms) == 1 and arms[0][0].operator in ("!", "!=", "!=="):
        arms, default = [(inverse(arms[0][0]), default)], arms[0][1]
    lines = (*(f"{arm(test)} ? {arm(value)} :" for test, value in arms), arm(default))
    is_signed = default.is_signed and all(value.is_signed for _, value in arms)
    return Term(" ".join(lines), default.width, "?", is_signed, lines)


def _indexed(index: Term, cases: Sequence[Term]) -> Term:
    """Write a choice by number. Among the elements of one array, that is a select of it."""
    array = cases[0].text.removesuffix("[0]")
    count = next((k for k, each in enumerate(cases) if each.text != f"{array}[{k}]"), len(cases))
    element = cases[0]._replace(text=f"{array}[{index.alone}]")
    if count == 1 << index.width:
        return element
    if count >= max(2, len(cases) - 1) and not cases[0].operator:
        return select([(_comparison("<", index.alone, str(count)), element)], cases[-1])
    tests = (_comparison("==", index.alone, str(k)) for k in range(len(cases) - 1))
    return select(list(zip(tests, cases, strict=False)), cases[-1])
