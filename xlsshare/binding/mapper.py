"""The interface that every mapping has, and the registry that folding asks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import le
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import Op, Shape, commuting, is_well_formed


class EquivalenceMapping(ABC):
    """One way to compute `original` on a node like `variant`.

    Values are positions in the builder `b`. A mapping sees how the operands are wired (constants,
    extension), but not what computes them. Its cost is that of the nodes it builds.
    """

    ops: Collection[Op]  # of the originals that it takes

    @abstractmethod
    def needs(self, b: Builder, original: int) -> Shape | None:
        """Return the least unit that will do, or None. `variant` has its op, and may be wider."""

    @abstractmethod
    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        """Build what the unit must read. A port's bits above a narrower value may be anything."""

    def result(self, b: Builder, original: int, variant: Shape, unit: int) -> int:
        """Build the original's value from the unit's. By default it is the unit's low bits."""
        return b.slice(unit, 0, b.width(original))

    @property
    def name(self) -> str:
        return type(self).__name__


class Adapter(NamedTuple):
    """The logic around a unit that makes it compute one operator. Values are in a builder."""

    operands: tuple[int, ...]  # what the unit reads
    unit: int  # a source that stands for the unit's value
    result: int


class MappingOption(NamedTuple):
    """A mapping, and whether the unit's first two ports change places."""

    mapping: EquivalenceMapping
    swapped: bool
    needs: Shape

    def fits(self, unit: Shape) -> bool:
        """Say whether a unit has the op that this option needs, and is nowhere too narrow."""
        needs = self.needs
        is_wide_enough = needs.width <= unit.width and _fit(needs.operands, unit.operands)
        return unit.op is needs.op and is_wide_enough

    def adapter(self, b: Builder, original: int, shape: Shape) -> Adapter:
        """Build the logic that puts an operator on a unit of this shape.

        Raises InputError if a user's mapping gives values of the wrong widths.
        """
        unit = b.source(Pin("unit", str(shape.width)), shape.width)
        variant = shape._replace(operands=self._in_order(shape.operands))
        operands = self._in_order(tuple(self.mapping.operands(b, original, variant)))
        result = self.mapping.result(b, original, variant, unit)
        widths = tuple(map(b.width, operands))
        if not _fit(widths, shape.operands) or b.width(result) != b.width(original):
            raise InputError(
                f"{self.mapping.name} gives operands of {widths} bits and a result of "
                f"{b.width(result)}, for {b.shape(original)} on {shape}"
            )
        return Adapter(operands, unit, result)

    def _in_order(self, values: tuple[int, ...]) -> tuple[int, ...]:
        return _swap(values) if self.swapped else values


def _fit(widths: Sequence[int], ports: Sequence[int]) -> bool:
    return len(widths) == len(ports) and all(map(le, widths, ports))


def _swap(values: tuple[int, ...]) -> tuple[int, ...]:
    return values[1], values[0], *values[2:]


class NodeEquivalenceMapper:
    """Mappings, indexed by op. `default_mapper()` gives one that holds the built-in mappings."""

    def __init__(self, *mappings: EquivalenceMapping) -> None:
        self.mappings: list[EquivalenceMapping] = []
        self._by_op: dict[Op, list[EquivalenceMapping]] = {}
        for mapping in mappings:
            self.register(mapping)

    def register(self, mapping: EquivalenceMapping) -> None:
        self.mappings.append(mapping)
        for op in mapping.ops:
            self._by_op.setdefault(op, []).append(mapping)

    def serves(self, op: Op) -> bool:
        return op in self._by_op

    def options(self, b: Builder, original: int) -> Iterator[MappingOption]:
        """List each way in which some unit can compute an operator."""
        for mapping in self._by_op.get(b.nodes[original].op, ()):
            if needs := mapping.needs(b, original):
                yield MappingOption(mapping, swapped=False, needs=needs)
                if commuting(needs.op, len(needs.operands)):
                    swapped = needs._replace(operands=_swap(needs.operands))
                    yield MappingOption(mapping, swapped=True, needs=swapped)

    @staticmethod
    def variant(options: Iterable[MappingOption]) -> Shape | None:
        """Return the least unit that serves all these options, or None if no one unit does."""
        needs = list({option.needs: None for option in options})
        if len(needs) == 1:
            return needs[0]
        if len({(shape.op, len(shape.operands)) for shape in needs}) > 1:
            return None
        ports = tuple(map(max, *(shape.operands for shape in needs)))
        variant = Shape(needs[0].op, max(shape.width for shape in needs), ports)
        return variant if is_well_formed(variant) else None
