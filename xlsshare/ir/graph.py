"""The combinational graph: immutable, and in topological order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from xlsshare.errors import InternalError, Place
from xlsshare.ir.ops import WIRING, Op, Shape, is_well_formed
from xlsshare.ir.runs import Run


class Pin(NamedTuple):
    """Where the graph meets a boundary element, such as ("register", "acc", "d")."""

    kind: str
    name: str
    role: str = ""

    def __str__(self) -> str:
        return f"{self.name}.{self.role}" if self.role else self.name


_SELECT = Op.SELECT  # an enum's members are slow to look up
SINK = -1  # stands among the readers of an operator for each sink that reads it
WIRE = "wire"  # the kind of pin at which a netlist is cut when it is read back


class Node(NamedTuple):
    """One operation. `args` are positions of earlier nodes."""

    op: Op
    width: int
    args: tuple[int, ...] = ()
    value: int = 0
    pin: Pin | None = None

    @property
    def is_operator(self) -> bool:
        return self.op not in WIRING and self.pin is None

    @property
    def tests(self) -> tuple[int, ...]:
        """What a select or an index decides by: the select's conditions in order, or the index."""
        return self.args[:-1:2] if self.op is _SELECT else self.args[:1]

    def is_test(self, position: int) -> bool:
        """Say whether the operand at this position of a select or an index is among its `tests`."""
        if self.op is _SELECT:
            return position % 2 == 0 and position < len(self.args) - 1
        return position == 0

    @property
    def choices(self) -> tuple[int, ...]:
        """The values that a select or an index chooses among. The last is the default."""
        return (*self.args[1::2], self.args[-1]) if self.op is _SELECT else self.args[1:]

    @property
    def arms(self) -> list[tuple[int, int]]:
        """A select's conditions, each with its value. The default is not among them."""
        return list(zip(self.args[:-1:2], self.args[1::2], strict=True))


# Makes a node of all its fields. In an inner loop this is three times as fast as `Node(...)`.
node_from: Callable[[tuple[Op, int, tuple[int, ...], int, Pin | None]], Node] = partial(
    tuple.__new__, Node
)


class Origin(NamedTuple):
    """What the source called a node, and where it stood."""

    name: str
    place: Place | None = None


class Signal(NamedTuple):
    """Where a graph has a value that the source named."""

    runs: tuple[Run, ...]  # none if the graph no longer computes it
    is_exact: bool = True  # otherwise it has the source's value only while that is used


@dataclass(frozen=True)
class Graph:
    """Nodes in topological order. Every node is distinct, and some sink depends on it."""

    nodes: tuple[Node, ...]
    sinks: Mapping[Pin, int]
    origins: tuple[Origin | None, ...]
    # By name. A reader fills this in, and `signals.followed` carries it over to a result.
    signals: Mapping[str, Signal] = field(default_factory=dict, compare=False, repr=False)
    # For an operator that was built here and turned out to be there already, the one that was.
    repeats: Mapping[Origin, Origin] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def sources(self) -> dict[Pin, int]:
        return {node.pin: at for at, node in enumerate(self.nodes) if node.pin}

    @cached_property
    def users(self) -> list[list[int]]:
        users: list[list[int]] = [[] for _ in self.nodes]
        for at, node in enumerate(self.nodes):
            for arg in dict.fromkeys(node.args):
                users[arg].append(at)
        return users

    @cached_property
    def drivers(self) -> list[tuple[int, ...]]:
        """For each node, the operators that it reads, seen through wiring."""
        drivers: list[tuple[int, ...]] = []
        supplied: list[tuple[int, ...]] = []  # an operator itself; for wiring, its drivers
        for at, (op, _, args, _, _) in enumerate(self.nodes):
            if len(args) == 1:
                own = supplied[args[0]]
            else:
                own = tuple({base: 0 for arg in args for base in supplied[arg]})
            drivers.append(own)
            supplied.append((at,) if args and op not in WIRING else own)
        return drivers

    @cached_property
    def readers(self) -> list[tuple[int, ...]]:
        """For each operator, those that read it through wiring. A sink counts as `SINK`."""
        readers: list[list[int]] = [[] for _ in self.nodes]
        for at, drivers in enumerate(self.drivers):
            if drivers and self.nodes[at].op not in WIRING:
                for base in drivers:
                    readers[base].append(at)
        for at in self.sinks.values():
            for base in (at,) if self.nodes[at].is_operator else self.drivers[at]:
                readers[base].append(SINK)
        return list(map(tuple, readers))  # which take half the room

    def with_pins(self, renamed: Callable[[Pin], Pin]) -> "Graph":
        """Return the same logic, with each source and sink under the pin that `renamed` gives."""
        nodes = tuple(node._replace(pin=node.pin and renamed(node.pin)) for node in self.nodes)
        return Graph(nodes, {renamed(pin): at for pin, at in self.sinks.items()}, self.origins)

    def name(self, node: int) -> str:
        origin = self.origins[node]
        if origin is None and (pin := self.nodes[node].pin):
            return pin.name
        return origin.name if origin else f"{self.nodes[node].op!r}_{node}"

    def place(self, node: int) -> Place | None:
        origin = self.origins[node]
        return origin.place if origin else None

    def __str__(self) -> str:
        """List the nodes and then the sinks, one to a line."""
        lines = []
        for at, (op, width, args, value, pin) in enumerate(self.nodes):
            details = [f"%{arg}" for arg in args]
            details += [str(pin)] if pin else [hex(value)] if op in (Op.CONST, Op.SLICE) else []
            lines.append(f"%{at}: {width} = {op!r}({', '.join(details)})")
        return "\n".join(lines + [f"{pin} = %{node}" for pin, node in self.sinks.items()])


def shape_of(nodes: Sequence[Node], node: Node) -> Shape:
    op, width, args, value, _ = node
    return Shape(op, width, tuple([nodes[arg].width for arg in args]), value)


def fan_in(nodes: Sequence[Node], roots: Iterable[int]) -> set[int]:
    """Collect the roots and every node that they depend on."""
    found = set(roots)
    pending = list(found)
    while pending:
        for arg in nodes[pending.pop()].args:
            if arg not in found:
                found.add(arg)
                pending.append(arg)
    return found


def logic_behind(nodes: Sequence[Node], root: int) -> tuple[Node, ...]:
    """Copy a node and all that it depends on into a circuit of their own. The node comes last."""
    behind = sorted(fan_in(nodes, [root]))
    moved = {old: new for new, old in enumerate(behind)}
    return tuple(nodes[at]._replace(args=tuple(moved[x] for x in nodes[at].args)) for at in behind)


def verify_nodes(nodes: Sequence[Node], first: int = 0) -> None:
    """Raise unless every node from `first` on keeps its width rule and reads earlier nodes."""
    widths, checked = [node.width for node in nodes], set[object]()
    for at in range(first, len(nodes)):
        op, width, args, value, pin = nodes[at]
        if args and not (min(args) >= 0 and max(args) < at):
            raise InternalError(f"node %{at} is ill-formed: {nodes[at]}")
        operands = tuple([widths[arg] for arg in args])
        form = op, width, operands, value, pin is None
        if form not in checked:  # a large graph has few forms
            is_pinned_right = (op is Op.SOURCE) == (pin is not None)
            if not (is_pinned_right and is_well_formed(Shape(op, width, operands, value))):
                raise InternalError(f"node %{at} is ill-formed: {nodes[at]}")
            checked.add(form)


class Rebuilt(NamedTuple):
    """A list of nodes, built again in topological order after some of its nodes were replaced."""

    nodes: tuple[Node, ...]
    image: Mapping[int, int]  # where each of the old nodes went
