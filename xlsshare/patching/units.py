"""Names the shared units of a patch, and says in a comment what each is for."""

from collections.abc import Iterable, Mapping
from textwrap import wrap

from xlsshare.ir.ops import Op
from xlsshare.patching.edits import Extent
from xlsshare.patching.images import Images
from xlsshare.patching.text import ModuleText
from xlsshare.patching.trace import Visit
from xlsshare.patching.wires import Unit, is_test
from xlsshare.readers.verilog.slang import ExpressionKind, SymbolKind, SyntaxKind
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
_LINE_LENGTH = 92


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
            comment = plain_comment(f"One {word} for {_quoted(visits, text)}.".replace("`", ""))
            found[at] = Unit(f"shared_{stem}", [f"// {row}" for row in wrap(comment, _LINE_LENGTH)])
    return found


def _quoted(visits: Iterable[Visit], text: ModuleText) -> str:
    """Quote some code, in the order of the text."""
    quotes: dict[str, Extent] = {}
    for visit in visits:
        quote, extent = _quote(visit, text)
        quotes.setdefault(quote, extent)
    return listed(sorted(quotes, key=quotes.__getitem__), _MAX_QUOTED) or "several operators"


def _quote(visit: Visit, text: ModuleText) -> tuple[str, Extent]:
    """Quote an operator. A long one goes by what it assigns, and an instance by its module."""
    around = [each.code for each in visit.ancestors() if each.code.syntax]
    extent = next(filter(None, (text.extent(code.syntax) for code in around)), None)
    if extent is None:
        return f"the logic of {visit.process.owner.declaringDefinition.name}", text.whole
    quote = text.code(extent)
    if around[0].syntax.kind == SyntaxKind.ParenthesizedExpression and quote[0] == "(":
        quote = quote[1:-1].strip()
    if len(quote) <= _MAX_QUOTE_LENGTH:
        return quote, extent
    owner = visit.process.owner
    around += [owner.assignment] if owner.kind == SymbolKind.ContinuousAssign else []
    targets = (code.left.syntax for code in around if code.kind == ExpressionKind.Assignment)
    if target := next(filter(None, map(text.extent, filter(None, targets))), None):
        return text.code(target), extent
    return owner.name or f"{quote[:_MAX_QUOTE_LENGTH].rpartition(' ')[0]} ...", extent
