"""Moves the assignments of a merged register to the register that now holds it."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from pyslang.ast import TimingControlKind

from xlsshare.errors import InputError
from xlsshare.patching.checks import is_in_a_checked_if
from xlsshare.patching.edits import Edit, Extent, applied, around
from xlsshare.patching.selects import bits_named, selects_of
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.effects import names_assigned
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    Expression,
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    SyntaxKind,
    find_all,
    spelled_name,
)
from xlsshare.support.collect import linked_by_keys

Holders = list[tuple[Signal, Span]]  # the bits that hold a register, the least significant first


def with_moved_writes(
    module: SourceModule, merged: Signal, physical: Holders, edits: Sequence[Edit], guard: str
) -> list[Edit]:
    """Add the edits that assign `physical` in place of `merged`. Raises InputError.

    Under a guard each statement comes twice, and only the new one has the `edits` inside it.
    """
    text, edits = module.text, list(edits)
    for _, statement in _assignments(module, merged):
        left = statement.expr.left
        whole, target = text.extent(statement.syntax), left.syntax and text.extent(left.syntax)
        if not whole or not target:
            raise InputError(f"a macro assigns {merged.name}")
        if any(each.start <= target.start and target.end <= each.end for each in edits):
            continue
        moved = Edit(*target, _target(left, physical))
        if guard:
            inside = [each for each in edits if whole.start < each.start <= each.end < whole.end]
            copy = applied(text[whole], [moved, *inside], whole.start)
            edits = [each for each in edits if each not in inside]
            begin, end = ("begin ", " end") if is_in_a_checked_if(statement.syntax) else ("", "")
            edits += around(whole, f"{begin}if ({guard}) {copy} else ", end)
        else:
            edits.append(moved)
    return edits


def targets_of(module: SourceModule, register: Signal) -> list[Extent]:
    """Find the left side of each assignment to a register, outside `initial` blocks."""
    sides = (statement.expr.left.syntax for _, statement in _assignments(module, register))
    return list(filter(None, map(module.text.extent, filter(None, sides))))


def with_joined_blocks(
    module: SourceModule, merged: Mapping[Signal, Holders], edits: Sequence[Edit]
) -> list[Edit]:
    """Join the blocks that now assign one register, where the last stood. Raises InputError."""
    assigned: dict[Symbol, set[Signal]] = {}
    holders = {register: [signal for signal, _ in own] for register, own in merged.items()}
    for register in (*merged, *chain(*holders.values())):
        for block, _ in _assignments(module, register):
            assigned.setdefault(block, set()).update(holders.get(register, [register]))
    blocks = sorted(assigned, key=lambda each: module.text.number_of(each.location) or 0)
    found = list(edits)
    for group in linked_by_keys((number, assigned[e]) for number, e in enumerate(blocks)):
        if len(group) > 1:
            found = _joined(module, [blocks[number] for number in group], found)
    return found


def _joined(module: SourceModule, blocks: list[Symbol], edits: list[Edit]) -> list[Edit]:
    text = module.text
    if len({_event_of(module, each) for each in blocks}) > 1:
        raise InputError("the blocks that assign it have different clocks")
    wholes, bodies = list[Extent](), list[Extent]()
    for block in blocks:
        whole, body = text.extent(block.syntax), text.extent(block.body.stmt.syntax)
        if not whole or not body:
            raise InputError("a macro or a directive is part of a block that assigns it")
        wholes.append(whole)
        bodies.append(body)
    if text.has_directives(Extent(wholes[0].end, wholes[-1].start)):
        raise InputError("it is assigned in another block, and a directive stands between them")
    indent, lines = "\n" + text.indentation(wholes[-1].start), list[str]()
    for block, body in zip(blocks, bodies, strict=True):
        inside = [each for each in edits if body.holds(Extent(each.start, each.end))]
        edits = [each for each in edits if each not in inside]
        lines.append(_without_begin(block, applied(text[body], inside, body.start)))
    new = "".join(["begin", *(indent + text.step + each for each in lines), indent, "end"])
    return [*edits, *map(text.deletion, wholes[:-1]), Edit(*bodies[-1], new)]


def _event_of(module: SourceModule, block: Symbol) -> str:
    """Give the one edge on which a block runs. Raises InputError unless it can be moved."""
    member, body = module.members.around(block.syntax), block.body
    is_plain = block.syntax.parent is module.text.module and member and member.is_process
    if not is_plain or body.kind != StatementKind.Timed:
        raise InputError("a block that assigns it is inside other code")
    if body.timing.kind != TimingControlKind.SignalEvent:
        raise InputError("it is assigned in another block, and one has an asynchronous reset")
    if not all(each.isNonBlocking for each in find_all(body, ExpressionKind.Assignment)):
        raise InputError("it is assigned in another block, and one has blocking assignments")
    return "".join(str(body.timing.syntax).split())


def _without_begin(block: Symbol, text: str) -> str:
    """Give the statements of a block's text, if its `begin` has no name and no declarations."""
    body = block.body.stmt.syntax
    is_bare = body.kind == SyntaxKind.SequentialBlockStatement and not body.blockName
    if is_bare and text.startswith("begin") and not find_all(body, SyntaxKind.DataDeclaration):
        return text.removeprefix("begin").removesuffix("end").strip()
    return text


def _assignments(module: SourceModule, register: Signal) -> Iterator[tuple[Symbol, Expression]]:
    """Yield each statement that assigns a register, after its block."""
    blocks = (each for each in module.scopes.of if each.kind == SymbolKind.ProceduralBlock)
    for block in (each for each in blocks if each.procedureKind.name != "Initial"):
        for statement in find_all(block, StatementKind.ExpressionStatement):
            code = statement.expr
            targets = names_assigned(code.left) if code.kind == ExpressionKind.Assignment else ()
            if any(each.symbol is register.symbol for each in targets):
                yield block, statement


def _target(left: Expression, physical: Holders) -> str:
    """Write the bits that hold those which the left side of an assignment names."""
    _, span, is_exact = bits_named(left) or (None, None, False)
    if not (span and is_exact):
        raise InputError("it is assigned with other signals, or by a variable index")
    texts, start = list[str](), 0
    for signal, field in physical:
        low, high = max(span.low - start, 0), min(span.high - start, field.width)
        if low < high:
            own = Span(field.low + low, field.low + high)
            texts += (
                e.text for e in selects_of(spelled_name(signal.symbol), signal.symbol.type, own)
            )
        start += field.width
    if not texts:
        raise InputError("a statement assigns only copies of its sign")
    return texts[0] if len(texts) == 1 else f"{{{', '.join(reversed(texts))}}}"
