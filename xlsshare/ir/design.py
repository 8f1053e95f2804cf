"""A design: named entities, each a graph inside a boundary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Attributes, Element, KeptWire, Port, Sink
from xlsshare.ir.facts import NO_PROMISES, Assumption, Promises
from xlsshare.ir.graph import Graph, Pin
from xlsshare.ir.source import SourceFiles

E = TypeVar("E", bound=Element)
Kind = Literal["fn", "proc", "block", "module", "pyrtl"]


class Declaration(NamedTuple):
    """Source text that is carried through as it came.

    In an entity its role is "attribute", "interface" (a proc's channels), "init" (after a proc's
    initial state), "body" or "syntax" (a newer spelling that the source used). In a Verilog module
    it is "stub" (a module that stays an instance), "prelude" (a package or a type that a stub
    needs), "parameter type", "parameter dimensions", "parameter default" (a type, spelled out),
    "wrong type" (a test that a parameter has another type, and one that changes the logic),
    or "constant for a test". In a design it is "file", "channel", "entity" (one that stays
    as it is) or "lowered" (one that became a graph).
    """

    role: str
    name: str
    text: str


class XlsNode(NamedTuple):
    """What is kept of a node of XLS IR, so that it can be written as it came."""

    op: str
    pos: str  # where XLS says that it stood in DSLX, such as "[(0,7,12)]"


class InlinedCall(NamedTuple):
    """A call whose function's nodes are now part of the graph."""

    function: str  # as the source spells it
    place: Place
    only_forwards: bool  # the function does nothing but call another


class SourceName(NamedTuple):
    """What a name stands for in Verilog source: a signal of some type, or a constant."""

    typedefs: str  # they declare the type as `whole`, and that of its unpacked elements as `word`
    value: str = ""  # of a constant


def _ignored_mapping() -> Any:
    """Declare a dataclass field that holds a mapping, and is ignored by `==` and `repr`."""
    return field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Entity:
    """One function, proc, block or module: a graph, and the boundary around it."""

    name: str
    kind: Kind
    graph: Graph
    elements: tuple[Element, ...]
    declarations: tuple[Declaration, ...] = ()
    parameters: Attributes = ()  # the Verilog parameter values that the graph was built for
    attributes: Attributes = ()
    place: Place | None = None
    # Where Verilog has an `if` or a `case`. Unlike `?:`, these take an x condition as false.
    branches: frozenset[Place] = field(default=frozenset(), repr=False)
    # It is a module that was read without its parent, which may give any input an x.
    has_a_parent: bool = field(default=False, repr=False)
    # What the source asserts in every cycle. Nothing relies on it unless the user says so.
    assertions: tuple[Assumption, ...] = field(default=(), repr=False)
    assumptions: tuple[Assumption, ...] = ()  # what the graph relies on; a netlist checks these
    promises: Promises = NO_PROMISES  # likewise, about several cycles
    source_names: Mapping[str, SourceName] = _ignored_mapping()  # those that an assumption may use
    # The rest is only for people to read.
    # For a signal, the names of the constants that the source compares it with.
    constant_names: Mapping[str, Mapping[int, str]] = _ignored_mapping()
    comments: Mapping[str, tuple[str, ...]] = _ignored_mapping()  # on the shared unit of each name
    xls_nodes: Mapping[Place, XlsNode] = _ignored_mapping()  # by the place of a node's origin
    calls: Mapping[str, InlinedCall] = (
        _ignored_mapping()
    )  # by how its nodes' names start, as in `invoke.7/`

    def each(self, kind: type[E]) -> Iterator[E]:
        return (element for element in self.elements if isinstance(element, kind))

    def ports(self, direction: str) -> list[Port]:
        """List the inputs or the outputs that carry data, which leaves out clocks and tokens."""
        ports = (port for port in self.each(Port) if port.direction == direction)
        return [port for port in ports if port.type.width and not port.is_clock]

    def visible_pins(self) -> list[Pin]:
        """List the sinks that can be seen from outside: the outputs, and any kept wires."""
        return [each.pin() for each in (*self.ports("output"), *self.each(KeptWire))]

    @property
    def relies_on_its_user(self) -> bool:
        return bool(self.assumptions or self.promises.spacings or self.promises.steady)

    @cached_property
    def sinks(self) -> list[Sink]:
        offered = (sink for element in self.elements for sink in element.sinks())
        return [sink for sink in offered if sink.pin in self.graph.sinks]

    def with_graph(self, graph: Graph) -> "Entity":
        return replace(self, graph=graph)


@dataclass(frozen=True)
class Design:
    """What `load` gives, and `optimize`, `save` and `verify` take. It is never changed."""

    name: str
    entities: tuple[Entity, ...] = field(repr=False)
    top: str | None = None
    declarations: tuple[Declaration, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)  # what reading left out
    path: str | None = None
    source_top: str | None = None  # the name of the top in the source, if that was another
    source: SourceFiles | None = field(default=None, repr=False, compare=False)
    as_read: tuple[Graph, ...] = field(default=(), repr=False, compare=False)
    # Whether an entity that is still as it was read is written as its source text.
    keeps_text: bool = field(default=False, repr=False, compare=False)
    # The files of the source tree, by relative path, if the hierarchy was kept.
    tree: Mapping[str, bytes] | None = field(default=None, repr=False, compare=False)
    # Every file that was read to load or optimize it. None of them is ever written.
    inputs: frozenset[Path] = field(default=frozenset(), repr=False, compare=False)
    # Where `fingerprint` keeps its answer, under the version of its encoding.
    fingerprints: dict[int, str] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def is_as_read(self, entity: Entity) -> bool:
        return not entity.assumptions and any(entity.graph is graph for graph in self.as_read)

    def require_whole(self) -> None:
        """Raise InputError for a design that was read for a tree, and so may lack some modules."""
        if self.source and self.source.is_for_a_tree:
            cause = "a design that was loaded with keep_hierarchy=True can only be saved as a tree"
            raise InputError(cause, self.place)

    @property
    def place(self) -> Place | None:
        return Place(self.path) if self.path else None

    @property
    def main(self) -> Entity:
        """The top, or the only entity."""
        found = [entity for entity in self.entities if self.top in (None, entity.name)]
        if len(found) != 1:
            names = ", ".join(entity.name for entity in found[:12]) or "nothing"
            raise InputError(f"no top is set; choose one with --top, from: {names}", self.place)
        return found[0]
