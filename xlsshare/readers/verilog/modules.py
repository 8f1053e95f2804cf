"""The instance tree of a design, in which any instance can be read as a design of its own."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

from xlsshare.errors import InputError, Place
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.source import SourceFiles
from xlsshare.readers.verilog import lower, refuse_memory_loops
from xlsshare.readers.verilog.boxes import box_of, is_box
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.elaboration import Elaborated, elaborate
from xlsshare.readers.verilog.interfaces import (
    connected_interfaces,
    interface_assignments,
    interface_members,
)
from xlsshare.readers.verilog.literals import spell
from xlsshare.readers.verilog.macros import Directives, Lines, OutsideMacros
from xlsshare.readers.verilog.shared_signals import shared_symbols
from xlsshare.readers.verilog.slang import ExpressionKind, Symbol, SymbolKind, find_all, members_of
from xlsshare.readers.verilog.sources import Sources
from xlsshare.support.files import read_text


@dataclass(eq=False)
class ModuleInstance:
    """One instance of a module that is no black box."""

    symbol: Symbol = field(repr=False)
    module: str
    path: str  # from the top, whose own is empty
    parameters: Hashable  # their values and types, and those of the interfaces on its ports
    children: list["ModuleInstance"] = field(repr=False)
    variant: int  # equal for instances that are alike all the way down, even under a `defparam`

    def walk(self) -> Iterator["ModuleInstance"]:
        """Yield this instance and all under it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def name_of(self, below: "ModuleInstance") -> str:
        """Give the path from this instance to one under it."""
        return below.path[len(self.path) + 1 :] if self.path else below.path

    def named(self, names: Collection[str]) -> list["ModuleInstance"]:
        """List the instances under this one that have these paths from it."""
        return [each for each in self.walk() if self.name_of(each) in names]


class InstanceTree:
    """An elaborated design. Reading one of its instances raises InputError as `load` does."""

    def __init__(self, source: SourceFiles, design: Elaborated | None = None) -> None:
        """Build the tree of instances. The files are elaborated, unless `design` is given."""
        self.source, self._defines = source, {"SYNTHESIS": "1", **source.options.defines}
        self._design = design or _elaborated(source, Sources(source.options))
        self._draft = Draft(self._design)
        self._variants: dict[Hashable, int] = {}
        self._kept: list[Symbol] = []  # the instances that the source marks to be kept whole
        self.top = self._instance(self._design.top, "")
        self.instances_of: dict[str, list[ModuleInstance]] = {}  # by module
        for instance in self.top.walk():
            self.instances_of.setdefault(instance.module, []).append(instance)
        self.unread = {(each.module, each.parameters) for each in source.unread}

    def _instance(self, symbol: Symbol, path: str) -> ModuleInstance:
        """Describe an instance and all under it. Those that are alike get one `variant`."""
        children = []
        instances = (each for each in members_of(symbol.body) if each.kind == SymbolKind.Instance)
        for child in (each for each in instances if each.isModule):
            if is_box(self._draft, child):
                self._kept.append(child)
            else:
                children.append(self._instance(child, self._draft.name_of(child)))
        module, interfaces = symbol.definition.name, connected_interfaces(symbol)
        parameters = tuple(
            (e.definition.name, _parameters(e)) for e in (symbol, *interfaces.values())
        )
        form = module, parameters, tuple(child.variant for child in children)
        variant = self._variants.setdefault(form, len(self._variants))
        return ModuleInstance(symbol, module, path, parameters, children, variant)

    @property
    def sources(self) -> Sources:
        return self._design.sources

    def header_texts(self) -> dict[Path, str]:
        """Give the text of each file that a source includes or loads, even in skipped text."""
        listed = {*self.source.paths, *self.source.libraries}
        headers = (each for each in self.source.contents.items() if each[0] not in listed)
        return {path: data.decode(errors="surrogateescape") for path, data in headers}

    def is_unread(self, instance: ModuleInstance) -> bool:
        return (instance.module, instance.parameters) in self.unread

    def subtrees(self) -> list[list[ModuleInstance]]:
        """List the instances that can be read as tops, with those that are alike together.

        They are the top and the children of each unread module, unless they are unread too.
        """
        below = (c for each in self.top.walk() if self.is_unread(each) for c in each.children)
        alike: dict[int, list[ModuleInstance]] = {}
        for instance in (each for each in (self.top, *below) if not self.is_unread(each)):
            alike.setdefault(instance.variant, []).append(instance)
        return list(alike.values())

    def read(
        self,
        instance: ModuleInstance,
        boxed: Collection[ModuleInstance] = (),
        wires: Collection[str] | None = None,
    ) -> Entity:
        """Read an instance as an entity. All under it is inlined, but `boxed` and what is unread.

        `wires` are those at which to cut a netlist that is read back.
        """
        return self.lowered(self.draft_of(instance, boxed), wires)

    def draft_of(self, instance: ModuleInstance, boxed: Collection[ModuleInstance] = ()) -> Draft:
        """Make the empty draft in which `read` would read an instance."""
        unread = filter(self.is_unread, instance.walk()) if self.unread else ()
        symbols = {each.symbol for each in (*boxed, *unread)}
        return Draft(self._design._replace(top=instance.symbol), symbols, is_for_a_tree=True)

    def lowered(self, draft: Draft, wires: Collection[str] | None = None) -> Entity:
        entity = lower(draft, {}, wires)
        refuse_memory_loops(entity)
        return replace(entity, has_a_parent=draft.design.top is not self._design.top)

    def can_be_a_box(self, parent: ModuleInstance, instance: ModuleInstance) -> bool:
        """Say whether `parent` can be read with an instance under it left as a box."""
        draft = Draft(self._design._replace(top=parent.symbol), is_for_a_tree=True)
        draft.shared = shared_symbols(draft)
        try:
            box_of(draft, instance.symbol)
        except InputError:
            return False
        return True

    def is_entangled(self, instance: ModuleInstance) -> bool:
        """Say whether an instance may mean something else when it is read without its parent.

        It may if a hierarchical name leads into it or out of it, if an x on a wire decides a test,
        if a register in it samples its own clock, or if other code too assigns a variable that it
        assigns through an interface.
        """
        path = instance.symbol.hierarchicalPath
        if instance is not self.top and path in self._around_entangled:
            return True
        if not self._names_leading_into:
            return False
        if members := interface_members(instance.symbol):
            own = interface_assignments(instance.symbol.body)
            if any(0 < own[each] < self._interface_assignments[each] for each in members):
                return True
        named = _named_by_path(instance.symbol.body)
        inside = [each for each in named if each.hierarchicalPath.startswith(f"{path}.")]
        outside = set(named).difference(inside, members)
        return bool(outside) or len(inside) < self._names_leading_into[path]

    @cached_property
    def _around_entangled(self) -> set[str]:
        return {scope for path in self.source.entangled for scope in _scopes_around(path)}

    @cached_property
    def _interface_assignments(self) -> Counter[Symbol]:
        top = self._design.top
        return interface_assignments(top, *connected_interfaces(top).values())

    @cached_property
    def _names_leading_into(self) -> Counter[str]:
        """For the path of each scope, how many hierarchical names end inside it."""
        named = _named_by_path(self._design.top)
        return Counter(scope for each in named for scope in _scopes_around(each.hierarchicalPath))

    @cached_property
    def kept_modules(self) -> set[str]:
        """The modules of the instances that are kept whole, and of all that is inside those."""
        inside = (each for kept in self._kept for each in find_all(kept, SymbolKind.Instance))
        return {each.definition.name for each in inside}

    def holds(self, instance: ModuleInstance, place: Place) -> bool:
        """Say whether a place is in the text of an instance's module."""
        extent = instance.symbol.definition.syntax.sourceRange
        first, last = map(self._design.sources.place, (extent.start, extent.end))
        return bool(
            first and last and first.path == place.path and first.line <= place.line <= last.line
        )

    def loads_a_table(self, instance: ModuleInstance, boxes: Collection[str]) -> bool:
        """Whether an instance, but for the boxes with these names, fills an array from a file."""
        if not any(b"$readmem" in data for data in self.source.contents.values()):
            return False
        self.lowered(draft := self.draft_of(instance, instance.named(boxes)))
        return bool(draft.data_files)

    def macros_of(
        self, instance: ModuleInstance, boxes: Collection[str], ignored: Lines = ()
    ) -> tuple[OutsideMacros, dict[str, bool]]:
        """Find the macros that an instance's logic depends on, so that a netlist can guard them.

        The second result has those that are tested only in simulation, each with whether it was
        defined. SYNTHESIS counts only if the logic differs without it. `boxes` are the instances
        that are not inlined, and the directives on the `ignored` lines do not count.
        """
        if not any(b"`" in data for data in self.source.contents.values()):
            return OutsideMacros(), {}
        macros, simulated = self._outside_macros(instance, boxes, ignored), None
        if "SYNTHESIS" in macros.tested:
            simulated = self._macros_in_simulation(instance, boxes, ignored)
        if simulated is None or not simulated.expanded.items() <= macros.expanded.items():
            return macros, {}
        del macros.tested["SYNTHESIS"]
        return macros, {
            name: simulated.tested[name] for name in simulated.tested if name not in macros.tested
        }

    def _macros_in_simulation(
        self, instance: ModuleInstance, boxes: Collection[str], ignored: Lines
    ) -> OutsideMacros | None:
        """Find an instance's macros without SYNTHESIS. None unless its logic is the same then."""
        tree = self._in_simulation
        if tree is None:
            return None
        twin = next((each for each in tree.top.walk() if each.path == instance.path), None)
        with suppress(InputError):
            if twin and tree._fingerprint(twin, boxes) == self._fingerprint(instance, boxes):
                return tree._outside_macros(twin, boxes, ignored)
        return None

    @cached_property
    def _in_simulation(self) -> "InstanceTree | None":
        """Elaborate the design as a simulator sees it, without SYNTHESIS. None if that fails."""
        source, first = self.source, self.source.paths[0]
        text = f"`undef SYNTHESIS {read_text(first)}"
        try:
            design = _elaborated(source, Sources(source.options, {first: text}))
        except InputError:
            return None
        tree = InstanceTree(source, design)
        del tree._defines["SYNTHESIS"]
        return tree

    @cached_property
    def _directives(self) -> Directives:
        return Directives(self._design, self._defines)

    def _outside_macros(
        self, instance: ModuleInstance, boxes: Collection[str], ignored: Lines
    ) -> OutsideMacros:
        """Find the macros that matter to an instance. Raises InputError if no test can tell."""
        inlined, pending = set[str](), list(instance.children)
        while pending:
            if instance.name_of(child := pending.pop()) not in boxes:
                inlined.add(child.module)
                pending += child.children
        return self._directives.outside_macros(instance.module, inlined, ignored)

    def _fingerprint(self, instance: ModuleInstance, boxes: Collection[str]) -> str:
        entity = self.read(instance, instance.named(boxes))
        return fingerprint(Design(entity.name, (entity,)))


def _elaborated(source: SourceFiles, sources: Sources) -> Elaborated:
    return elaborate(sources, list(source.paths), source.options, unknown="unread")


def _scopes_around(path: str) -> Iterator[str]:
    """Yield the paths of the scopes around a symbol: for `a.b.c`, `a` and `a.b`."""
    return accumulate(path.split(".")[:-1], "{}.{}".format)


def _named_by_path(code: Symbol) -> list[Symbol]:
    """List the symbol of each hierarchical name in some code, on the ports of unknown cells too."""
    cells = find_all(code, SymbolKind.UninstantiatedDef)
    connected = (getattr(each, "expr", None) for cell in cells for each in cell.portConnections)
    parts = [code, *filter(None, connected)]
    return [e.symbol for part in parts for e in find_all(part, ExpressionKind.HierarchicalValue)]


def _parameters(instance: Symbol) -> Hashable:
    """Spell out the values and the types of the parameters that a parent can set."""
    return tuple(
        str(each.targetType.type.canonicalType)
        if each.kind == SymbolKind.TypeParameter
        else (str(each.type.canonicalType), _exact(each.value))
        for each in instance.body.parameters
        if not each.isLocalParam
    )


def _exact(constant: Any) -> str:
    """A constant with all its digits, which slang leaves out of a long one when it prints it."""
    try:
        return spell(constant)
    except InputError:
        return str(constant)
