"""Reads each distinct module of a design once, with its children as boxes.

A box carries a summary of its module: the inputs that reach each output, and those that are clocks.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Instance, Latch, Memory, Register
from xlsshare.ir.design import Entity
from xlsshare.ir.lowering import hierarchy
from xlsshare.ir.paths import inputs_behind
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.support.workers import Workers

Inlined = frozenset[ModuleInstance]
Form = tuple[str, Hashable]


def form_of(instance: ModuleInstance) -> Form:
    """Give a module's name, and all else that its own logic depends on but its text."""
    children = tuple((each.module, each.parameters) for each in instance.children)
    return instance.module, (instance.parameters, children)


class Summary(NamedTuple):
    """What a parent needs to know of a module that it leaves as a box."""

    through: tuple[tuple[str, str], ...]  # the (input, output) pairs that logic joins
    clock_ports: frozenset[str]  # the inputs that must not glitch


def summary_of(entity: Entity) -> Summary:
    behind = inputs_behind(entity)
    outputs = (pin for pin in behind if pin.kind == "output")
    through = ((start, pin.name) for pin in outputs for start in sorted(behind[pin]))
    clocks = (name for sink in entity.sinks if sink.frozen for name in behind[sink.pin])
    return Summary(tuple(through), frozenset(clocks))


def with_summaries(
    entity: Entity, summaries: Mapping[str, Summary], *, has_one_clock: bool
) -> Entity:
    """Tell the boxes of an entity, by name, what is inside them."""

    def told(box: Instance) -> Instance:
        through, clock_ports = summaries[box.name]
        connected = {name for name, _, _ in box.ports}
        pairs = tuple(pair for pair in through if connected.issuperset(pair))
        return replace(
            box, may_take_clocks=not has_one_clock, clock_ports=clock_ports, through=pairs
        )

    elements = (
        told(each) if isinstance(each, Instance) and each.name in summaries else each
        for each in entity.elements
    )
    return replace(entity, elements=tuple(elements))


class Modules:
    """The distinct modules of a design. One instance of each stands for all that are like it."""

    def __init__(self, tree: InstanceTree, workers: Workers, *, has_one_clock: bool) -> None:
        self.tree, self._has_one_clock = tree, has_one_clock
        self._first = {each.variant: each for each in reversed(list(tree.top.walk()))}
        self._entities: dict[int, Entity] = {}  # of those that can be read without their parents
        self._least_inlined: dict[int, Inlined] = {}
        self._summaries: dict[int, Summary] = {}
        self._known_boxes: set[ModuleInstance] = set()
        # Whether a child can be a box is known only once it has been read.
        heights: dict[int, int] = {}
        for variant, instance in sorted(self._first.items()):  # children come first
            heights[variant] = 1 + max((heights[e.variant] for e in instance.children), default=0)
        for _, level in groupby(sorted(heights, key=heights.__getitem__), heights.__getitem__):
            instances = [self._first[variant] for variant in level]
            readings = workers.map(self._read_alone, instances, "reading modules")
            for instance, reading in zip(instances, readings, strict=True):
                if reading:
                    entity, paths = reading
                    inlined = frozenset(each for each in instance.walk() if each.path in paths)
                    self._entities[instance.variant] = self.summarized(entity, instance, inlined)
                    self._least_inlined[instance.variant] = inlined
                    self._known_boxes.update(set(instance.children) - inlined)

    def readable(self) -> list[ModuleInstance]:
        """List an instance of each module that can be read without its parent, children first."""
        return [self._first[variant] for variant in sorted(self._entities)]

    def first_like(self, instance: ModuleInstance) -> ModuleInstance:
        return self._first[instance.variant]

    def is_readable(self, instance: ModuleInstance) -> bool:
        return instance.variant in self._entities

    def size(self, instance: ModuleInstance) -> int:
        return len(self._entities[instance.variant].graph.nodes)

    def least_inlined(self, instance: ModuleInstance) -> Inlined:
        """Give the instances under one of `readable` that cannot be boxes."""
        return self._least_inlined[instance.variant]

    def entity(self, instance: ModuleInstance, inlined: Inlined) -> Entity:
        """Read one of `readable`, with these instances inlined. Raises InputError."""
        if inlined == self.least_inlined(instance):
            return self._entities[instance.variant]
        entity = self.tree.read(instance, list(self.boxes(instance, inlined)))
        return self.summarized(entity, instance, inlined)

    def pasted(self, instance: ModuleInstance, inlined: Inlined) -> Entity:
        """Give nearly what `entity` does, without reading again. It serves only for a guess."""
        least = self.least_inlined(instance)
        boxes = filter(self.is_readable, self.boxes(instance, least))
        children = {}
        for box in (box for box in boxes if box in inlined):
            first = self.first_like(box)
            twins = zip(box.walk(), first.walk(), strict=True)
            wanted = frozenset(twin for each, twin in twins if each in inlined)
            children[instance.name_of(box)] = self.pasted(first, wanted)
        entity = self._entities[instance.variant]
        return hierarchy.inlined(entity, children) if children else entity

    def with_only_boxes(self) -> dict[Form, Entity]:
        """Give the modules that were read with none of their children inlined."""
        plain = (each for each in self.readable() if not self.least_inlined(each))
        return {form_of(each): self._entities[each.variant] for each in plain}

    def boxes(self, parent: ModuleInstance, inlined: Inlined) -> Iterator[ModuleInstance]:
        """Yield the instances that stay instances when these are inlined."""
        for child in parent.children:
            yield from self.boxes(child, inlined) if child in inlined else (child,)

    def closed(self, top: ModuleInstance, wanted: Collection[ModuleInstance]) -> Inlined:
        """Give the instances to inline: those that are wanted, and those that cannot be boxes."""
        found, pending = set(), list(top.children)
        while pending:
            child = pending.pop()
            if not self.tree.is_unread(child) and (child in wanted or not self._is_box(top, child)):
                found.add(child)
                pending += child.children
        return frozenset(found)

    def has_state(self, instance: ModuleInstance) -> bool:
        entities = [self._entities.get(each.variant) for each in instance.walk()]
        kinds = (Register, Latch, Memory)
        return any(e is None or any(isinstance(x, kinds) for x in e.elements) for e in entities)

    def _is_box(self, top: ModuleInstance, instance: ModuleInstance) -> bool:
        if not self.is_readable(instance) or self.tree.is_entangled(instance):
            return False
        return instance in self._known_boxes or self.tree.can_be_a_box(top, instance)

    def _read_alone(self, instance: ModuleInstance) -> tuple[Entity, set[str]] | None:
        """Read a module with as little inlined as it needs, and give the paths of what that is."""
        tree = self.tree
        if tree.is_unread(instance) or tree.is_entangled(instance):
            return None
        for inlined in self._choices(instance):
            with suppress(InputError):
                entity = tree.read(instance, list(self.boxes(instance, inlined)))
                return entity, {each.path for each in inlined}
        return None

    def _choices(self, instance: ModuleInstance) -> Iterator[Inlined]:
        """Yield what to inline in turn: nothing, what cannot be a box, and everything."""
        tree = self.tree
        children = (each for each in instance.children if not tree.is_unread(each))
        if all(self.is_readable(each) and not tree.is_entangled(each) for each in children):
            yield frozenset()
        if instance.children:
            yield self.closed(instance, ())
            yield self.closed(instance, set(instance.walk()))

    def summarized(self, entity: Entity, instance: ModuleInstance, inlined: Inlined) -> Entity:
        """Tell the boxes of a module, read with these instances inlined, what they hold."""
        summaries = {}
        for box in filter(self.is_readable, self.boxes(instance, inlined)):
            if box.variant not in self._summaries:
                self._summaries[box.variant] = summary_of(self._entities[box.variant])
            summaries[instance.name_of(box)] = self._summaries[box.variant]
        return with_summaries(entity, summaries, has_one_clock=self._has_one_clock)
