"""Reads a design that is to be written as a tree, in which a module that cannot be read stays.

Such a module is a black box to its parent. Each of its children is the top of a *subtree*, which is
read on its own. The design has one entity for each distinct subtree.
"""

from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Graph
from xlsshare.ir.source import ReadOptions, Unread
from xlsshare.readers.verilog import source_files
from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.elaboration import elaborate
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.readers.verilog.sources import Sources


def read_for_a_tree(paths: list[Path], options: ReadOptions) -> Design:
    """Read all that can be read of a design. Raises InputError only if it does not elaborate."""
    elaborated = elaborate(Sources(options), paths, options, unknown="unread")
    tree = InstanceTree(source_files(elaborated, [], paths, options), elaborated)
    reader = _Reader(tree)
    reader.read(tree.top)
    read = [reader.subtrees[top.variant] for top, *_ in tree.subtrees()]
    drafts = [draft for draft, _ in read]
    design = design_of(tree, [entity for _, entity in read])
    source = source_files(elaborated, drafts, paths, options)
    return replace(
        design,
        notes=tuple(dict.fromkeys(note for draft in drafts for note in draft.notes)),
        path=str(paths[0]),
        source=replace(source, is_for_a_tree=True, unread=tuple(reader.unread)),
        as_read=tuple(entity.graph for entity in design.entities),
    )


def design_of(tree: InstanceTree, entities: list[Entity]) -> Design:
    """Make a design of an entity for each subtree. An unread top comes first, with no logic."""
    name, tops = tree.top.module, (top for top, *_ in tree.subtrees())
    named = [replace(e, name=top.path or name) for top, e in zip(tops, entities, strict=True)]
    if tree.is_unread(tree.top):
        named.insert(0, Entity(name, "module", Graph((), {}, ()), ()))
    return Design(name, tuple(named), name)


class _Reader:
    """Reads subtrees, and blames each refusal on the deepest module that has it."""

    def __init__(self, tree: InstanceTree) -> None:
        self._tree = tree
        self.subtrees: dict[int, tuple[Draft, Entity]] = {}  # by variant
        self.unread: list[Unread] = []
        self._seen: set[int] = set()

    def read(self, instance: ModuleInstance) -> None:
        """Read an instance with all that can be read under it, or else mark it as unread.

        On an error its children are read alone, those that the error points into first. Any that
        fails becomes a box, and the instance is tried again.
        """
        if instance.variant in self._seen:
            return
        self._seen.add(instance.variant)
        error = self._attempt(instance)
        # A child may make sense only in its parent, so the others are not tried alone at first.
        suspects = [child for child in instance.children if error and self._holds(child, error)]
        for children in (suspects, instance.children):
            if error is None:
                return
            known = len(self.unread)
            for child in children:
                self.read(child)
            if len(self.unread) > known:
                error = self._attempt(instance)
        if error and not self._tree.is_unread(instance):
            self._tree.unread.add((instance.module, instance.parameters))
            self.unread.append(
                Unread(instance.module, instance.parameters, error.cause, error.place)
            )

    def _attempt(self, instance: ModuleInstance) -> InputError | None:
        """Try to read an instance into `subtrees`. Give the error, or None if it was read."""
        if self._tree.is_unread(instance):
            return InputError("a defparam makes another instance of it unreadable")
        try:
            draft = self._tree.draft_of(instance)
            self.subtrees[instance.variant] = draft, self._tree.lowered(draft)
        except InputError as error:
            return error
        return None

    def _holds(self, instance: ModuleInstance, error: InputError) -> bool:
        """Say whether an error points into the text of a module under an instance."""
        modules = {each.module: each for each in instance.walk()}.values()
        places = [each.place for each in (error, *error.others) if each.place]
        return any(self._tree.holds(module, place) for module in modules for place in places)
