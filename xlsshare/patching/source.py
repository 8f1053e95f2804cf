"""A module as it was read to be edited: its logic, its text, and the trace that joins them."""

from collections.abc import Collection
from functools import cached_property

from xlsshare.patching.checks import checks_in
from xlsshare.patching.design_texts import EVERY_NAME, DesignTexts
from xlsshare.patching.members import Members
from xlsshare.patching.scopes import Scopes
from xlsshare.patching.text import ModuleText
from xlsshare.patching.trace import Trace
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.readers.verilog.slang import Symbol


def has_watched_signals(tree: InstanceTree, instance: ModuleInstance) -> bool:
    """Say whether a check, skipped text or a hierarchical name can see a signal of a module."""
    watched = Members(
        instance.symbol, DesignTexts(tree.sources.texts(), tree.header_texts())
    ).watched
    return EVERY_NAME in watched or any(each.name in watched for each in instance.symbol.body)


class SourceModule:
    """Reads an instance, with all under it inlined but the instances named in `boxes`.

    Each signal that a check, skipped text or a hierarchical name can see is a sink of `entity`.
    Raises InputError if the module cannot be read or edited.
    """

    def __init__(
        self, tree: InstanceTree, instance: ModuleInstance, boxes: Collection[str]
    ) -> None:
        self.tree, self.instance, self.boxes = tree, instance, boxes
        self.text = ModuleText(tree.sources, instance.symbol.definition.syntax)
        self.texts = DesignTexts(tree.sources.texts(), tree.header_texts())
        self._members: dict[str, Members] = {}
        self.draft = tree.draft_of(instance, instance.named(boxes))
        self.draft.observer = self.trace = Trace(self.draft, self._members_around)
        self.entity = tree.lowered(self.draft)

    @property
    def members(self) -> Members:
        return self._members_of(self.instance.symbol)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.instance.symbol)

    def is_watched_inside(self, instance: Symbol) -> bool:
        """Say whether an inlined instance has a check or skipped text, or is named from outside."""
        return bool(checks_in(instance.definition.syntax) or self._members_of(instance).watched)

    def _members_around(self, symbol: Symbol) -> Members | None:
        """Give the module that declares a symbol. None for a package or an interface."""
        name = symbol.declaringDefinition and symbol.declaringDefinition.name
        instances = self.tree.instances_of.get(name)
        if not instances:
            return None
        return (
            self.members if name == self.instance.module else self._members_of(instances[0].symbol)
        )

    def _members_of(self, instance: Symbol) -> Members:
        if (name := instance.definition.name) not in self._members:
            self._members[name] = Members(instance, self.texts)
        return self._members[name]
