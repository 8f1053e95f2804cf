"""The `generate` blocks of a module, and which of them holds each of its members."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from xlsshare.readers.verilog.slang import Symbol, SymbolKind, SyntaxKind, find_all, spelled_name


@dataclass(eq=False)
class Scope:
    """The body of the module, or one `generate` block as it was elaborated."""

    symbol: Symbol
    parent: "Scope | None" = None
    name: str | None = ""  # by which its parent names it, such as `lane[2]`; None if it has none
    genvar: Symbol = None  # the value of the loop's variable, in one iteration of a loop
    copies: list["Scope"] = field(default_factory=list)  # all the scopes that have its text

    @property
    def path(self) -> list["Scope"]:
        """The scopes from the module down to this one."""
        return [*(self.parent.path if self.parent else ()), self]

    @property
    def has_room(self) -> bool:
        """Whether a declaration can be added to it."""
        return self.parent is None or self.symbol.syntax.kind == SyntaxKind.GenerateBlock

    def prefix_from(self, other: "Scope") -> str | None:
        """Spell the path by which another scope names this one. None if there is no such path."""
        around = other.path
        names = [each.name for each in self.path if each not in around]
        return None if None in names else "".join(f"{name}." for name in names)

    def tests_from(self, other: "Scope") -> list[str]:
        """Write the tests that tell this scope from its copies, inside one that is around it."""
        loops = (each.genvar for each in self.path if each.genvar and each not in other.path)
        return [f"{spelled_name(genvar)} == {int(genvar.value.value)}" for genvar in loops]


class Scopes:
    """The scopes of one instance."""

    def __init__(self, instance: Symbol) -> None:
        self.top = Scope(instance.body)
        self.of: dict[Symbol, Scope] = {}  # for each member of a scope
        self.instance_around: dict[Symbol, Symbol] = {}  # for each member of an inner instance
        self._by_syntax: dict[object, list[Scope]] = {}
        self.top.copies = [self.top]
        self._add(self.top)

    def _add(self, scope: Scope) -> None:
        for member in scope.symbol:
            self.of[member] = scope
            if member.kind in (SymbolKind.Instance, SymbolKind.InstanceArray):
                inside = find_all(member, *_OWNERS)
                self.instance_around |= {each: member for each in inside if each is not member}
            for inner in _blocks(member, scope):
                inner.copies = self._by_syntax.setdefault(inner.symbol.syntax, [])
                inner.copies.append(inner)
                self._add(inner)

    def holding(self, owner: Symbol) -> Scope:
        """Find the scope of a process, or that of the instance which it is in."""
        return self.of.get(self.instance_around.get(owner, owner), self.top)


_OWNERS = (
    SymbolKind.ProceduralBlock,
    SymbolKind.ContinuousAssign,
    SymbolKind.Net,
    SymbolKind.Variable,
    SymbolKind.Instance,
    SymbolKind.PrimitiveInstance,
)


def _blocks(member: Symbol, scope: Scope) -> Iterator[Scope]:
    if member.kind == SymbolKind.GenerateBlock and not member.isUninstantiated:
        yield Scope(member, scope, spelled_name(member) if is_named(member.syntax) else None)
    elif member.kind == SymbolKind.GenerateBlockArray:
        for entry in member.entries:
            genvar = next(iter(entry))
            name = f"{spelled_name(member)}[{int(genvar.value.value)}]"
            yield Scope(entry, scope, name if is_named(entry.syntax) else None, genvar)


def is_named(block: Symbol) -> bool:
    """Say whether the syntax of a `generate` block gives it a name."""
    return block.kind == SyntaxKind.GenerateBlock and bool(block.beginName or block.label)


def common_scope(scopes: Iterable[Scope], *, may_repeat: bool) -> Scope:
    """Find the innermost scope around these that has room. It is in a loop only if `may_repeat`."""
    first, *others = (each.path for each in scopes)
    found = first[0]
    for depth, scope in enumerate(first):
        if any(path[depth : depth + 1] != [scope] for path in others):
            break
        if scope.genvar and not may_repeat:
            break
        found = scope if scope.has_room else found
    return found
