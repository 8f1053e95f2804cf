"""Names the shared units of a patch, and says in a comment what each is for."""

import re
from collections.abc import Iterable, Mapping

from xlsshare.ir.ops import Op
from xlsshare.patching.edits import Extent
from xlsshare.patching.images import Images
from xlsshare.patching.text import ModuleText
from xlsshare.patching.trace import Visit
from xlsshare.patching.wires import Unit, is_test
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    StatementKind,
    SymbolKind,
    Syntax,
    SyntaxKind,
)
from xlsshare.support.words import listed
from xlsshare.writers.names import plain_comment

_KINDS = {
    Op.ADD: ("add", "adder"), Op.SUB: ("sub", "subtracter"),
    Op.UMUL: ("mul", "multiplier"), Op.SMUL: ("mul", "multiplier"),
    Op.UDIVMOD: ("div", "divider"), Op.SDIVMOD: ("div", "divider"),
    Op.SHL: ("shift", "shifter"), Op.SHR: ("shift", "shifter"), Op.SRA: ("shift", "shifter"),
    Op.EQ: ("equal", "comparator"), Op.ULT: ("less", "comparator"), Op.SLT: ("less", "comparator"),
    Op.INDEX: ("lookup", "table"), Op.SOURCE: ("read", "read port"),
}  # fmt: skip
_MAX_QUOTED, _MAX_QUOTE_LENGTH = 6, 48


def units_of(
    images: Images, makers: Mapping[int, list[Visit]], text: ModuleText
) -> dict[int, Unit]:
    """Describe each node of the result that does the work of several operators."""
    found = {}
    for at, owners in images.owners.items():
        op = images.result.nodes[at].op
        if op in _KINDS and owners & images.folded and not is_test(images.result.nodes, at):
            visits = (visit for owner in sorted(owners) for visit in makers.get(owner, ()))
            stem, word = _KINDS[op]
            # A space inside a quote is no place to end a line.
            quotes = [plain_comment(e.replace("`", "")) for e in _quotes(visits, text)]
            subject = listed([e.replace(" ", "\t") for e in quotes], _MAX_QUOTED)
            words = f"One {word} for {subject or 'several operators'}.".split(" ")
            comment = [each.replace("\t", " ") for each in words]
            found[at] = Unit(f"shared_{stem}", comment + _explanation(images, at))
    return found


def _explanation(images: Images, at: int) -> list[str]:
    """Say why the result of an adder is inverted, which no reader expects."""
    runs = (run for owner in images.owners[at] & images.folded for run in images.of_node(owner))
    is_inverted = any(run.base == at and run.inverted and run.width * run.step > 1 for run in runs)
    is_adder = images.result.nodes[at].op is Op.ADD
    return ["It uses p - q == ~(~p + q)."] if is_adder and is_inverted else []


def _quotes(visits: Iterable[Visit], text: ModuleText) -> list[str]:
    """Quote some code, in the order of the text."""
    quotes: dict[str, Extent] = {}
    for visit in visits:
        quote, extent = _quote(visit, text)
        quotes.setdefault(quote, extent)
    return sorted(quotes, key=quotes.__getitem__)


def _quote(visit: Visit, text: ModuleText) -> tuple[str, Extent]:
    """Quote an operator, or the call that it is in.

    A long one goes by what it assigns, and one in an instance by its module.
    """
    around = [each.code for each in visit.ancestors() if each.code.syntax]
    calls = [k for k, code in enumerate(around) if code.kind == ExpressionKind.Call]
    for k in (k for k in reversed(calls) if not around[k].isSystemCall):
        if any(isinstance(code.kind, StatementKind) for code in around[:k]):  # not an argument
            around = around[k:]
            break
    extent = next(filter(None, (text.extent(code.syntax) for code in around)), None)
    if extent is None:
        return f"the logic of {visit.process.owner.declaringDefinition.name}", text.whole
    code, quote = around[0], re.sub(r"(?<=[({]) | (?=[)}])", "", text.code(extent))
    if code.syntax.kind == SyntaxKind.ParenthesizedExpression and quote[0] == "(":
        quote = quote[1:-1]
    if len(quote) <= _MAX_QUOTE_LENGTH:
        return quote.removesuffix(";"), extent
    if code.kind == ExpressionKind.Call and not code.isSystemCall:
        return f"{code.subroutineName}()", extent
    owner = visit.process.owner
    if isinstance(code.kind, StatementKind) and (changed := changed_by(code)):
        return changed[0].name + _case_around(code.syntax, text), extent
    around += [owner.assignment] if owner.kind == SymbolKind.ContinuousAssign else []
    targets = (code.left.syntax for code in around if code.kind == ExpressionKind.Assignment)
    if target := next(filter(None, map(text.extent, filter(None, targets))), None):
        return text.code(target), extent
    return owner.name or f"{quote[:_MAX_QUOTE_LENGTH].rpartition(' ')[0]} ...", extent


def _case_around(syntax: Syntax, text: ModuleText) -> str:
    """Say in which item of a `case` some syntax stands, if in any."""
    while syntax and syntax.kind != SyntaxKind.StandardCaseItem:
        syntax = syntax.parent
    label = syntax and text.extent(syntax.expressions[0])
    return f" in case {text.code(label)}" if label else ""
