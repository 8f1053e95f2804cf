"""What surrounds the graph: ports, state, channels and instances. Folding never changes these.

Each element tells the optimizer what it reads (`sinks`) and what flows through it within a
cycle (`paths`). A field marked `compare=False` is a label, and stays out of the fingerprint.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from xlsshare.errors import Place
from xlsshare.ir.graph import Pin
from xlsshare.ir.types import Type

Attributes = tuple[tuple[str, str], ...]  # names and values, spelled as in the source format
Tokens = tuple[tuple[Pin, ...], ...]  # for each token in a value, the tokens that it follows
Direction = Literal["input", "output"]
COMBINATIONAL = "combinational"  # the attribute that says that a black box holds no state
CROSSING = "in another region"  # the role of a pin at which a value passes between two regions


class Clock(NamedTuple):
    """The sink that carries a clock. With no such sink in the graph, the clock is implicit."""

    pin: Pin
    rising: bool


class Sink(NamedTuple):
    """A value that the boundary reads from the graph."""

    pin: Pin
    guard: Pin | None = None  # the value matters only while this other sink is not zero
    clock: Clock | None = None
    frozen: bool = False  # a glitch here would matter, so the logic must stay as it is


class Initial(NamedTuple):
    """Starting contents, of which only the `known` bits are given."""

    value: int = 0
    known: int = 0


UNKNOWN = Initial()


class Reset(NamedTuple):
    """The value that a register takes on reset, and how the reset signal acts."""

    value: int
    asynchronous: bool = False
    active_low: bool = False


class VerilogType(NamedTuple):
    """The type of a port to which no plain vector can be connected: an unpacked array, or an enum.

    In the port's flat value, the leftmost element of an array is the most significant.
    """

    dimensions: tuple[tuple[int, int], ...]  # the unpacked ones, as (left, right)
    signed: bool
    two_state: bool
    enum: str = ""  # the name of the elements' type, if they are of an enum


@dataclass(frozen=True)
class Element:
    """One part of the boundary. Its pins are named after it."""

    kind: ClassVar[str]
    name: str
    attributes: Attributes = field(default=(), kw_only=True)
    place: Place | None = field(default=None, kw_only=True, compare=False)

    def pin(self, role: str = "") -> Pin:
        return Pin(self.kind, self.name, role)

    def sinks(self) -> Iterator[Sink]:
        return iter(())

    def paths(self) -> Iterator[tuple[Pin, Pin]]:
        """List the combinational paths through the element, as (from, to) pairs of pins.

        A pin that the graph lacks is a junction inside the element.
        """
        return iter(())

    def clocked_sources(self) -> Iterator[tuple[Pin, Clock]]:
        """List the values that the element supplies from clocked state, each with its clock."""
        return iter(())


@dataclass(frozen=True)
class Port(Element):
    """An input or an output of an entity."""

    kind = "port"
    direction: Direction
    type: Type
    signed: bool = False
    bounds: tuple[int, int] | None = None  # Verilog's [left:right], unless it is [width-1:0]
    tokens: Tokens = ()
    is_clock: bool = False  # an XLS block's clock, which carries no data
    failure: Exception | None = field(default=None, compare=False)  # of a PyRTL assertion
    verilog_type: VerilogType | None = None  # with dimensions, `bounds` are those of an element
    default: str = ""  # the value of a Verilog input that is left unconnected
    floating: int = 0  # a mask of the bits of a Verilog output that nothing drives; the graph has 0

    def pin(self, role: str = "") -> Pin:
        return Pin(self.direction, self.name, role)

    def sinks(self) -> Iterator[Sink]:
        if self.direction == "output":
            yield Sink(self.pin())


@dataclass(frozen=True)
class KeptWire(Element):
    """A Verilog wire that is marked to stay. Like an output, it has its value in every cycle."""

    kind = "kept wire"
    width: int
    bounds: tuple[int, int] | None = field(default=None, compare=False)  # as a port's

    def sinks(self) -> Iterator[Sink]:
        yield Sink(self.pin())


@dataclass(frozen=True)
class Register(Element):
    """A flip-flop of any width.

    It supplies "q", and reads "d", "clock", and "enable" and "reset" if it has them.
    """

    kind = "register"
    type: Type
    rising: bool = True
    has_enable: bool = False
    reset: Reset | None = None
    initial: Initial = UNKNOWN
    bounds: tuple[int, int] | None = field(default=None, compare=False)  # as a port's

    @property
    def clock(self) -> Clock:
        return Clock(self.pin("clock"), self.rising)

    def sinks(self) -> Iterator[Sink]:
        """List the register's inputs. Its next value matters only while it is enabled."""
        yield Sink(self.pin("clock"), frozen=True)
        yield Sink(self.pin("d"), self.pin("enable") if self.has_enable else None, self.clock)
        if self.has_enable:
            yield Sink(self.pin("enable"), clock=self.clock)
        if self.reset:
            yield Sink(self.pin("reset"), clock=self.clock, frozen=self.reset.asynchronous)

    def clocked_sources(self) -> Iterator[tuple[Pin, Clock]]:
        yield self.pin("q"), self.clock


class Override(NamedTuple):
    """An asynchronous input of a flip-flop, and the value that it loads. With None, it holds."""

    value: int | None
    active_low: bool = False


@dataclass(frozen=True)
class SetResetRegister(Element):
    """A flip-flop with several asynchronous inputs that act differently, as a set and a reset do.

    It supplies "q", and reads "d", "clock" and a pin for each override. The first that is active
    wins. It is no state variable: like a latch, it may hold any value as far as a proof knows.
    """

    kind = "set-reset register"
    width: int
    rising: bool
    overrides: tuple[Override, ...]
    initial: Initial = UNKNOWN
    bounds: tuple[int, int] | None = field(default=None, compare=False)  # as a port's

    @property
    def clock(self) -> Clock:
        return Clock(self.pin("clock"), self.rising)

    def override_pin(self, number: int) -> Pin:
        return self.pin(f"override{number}")

    def sinks(self) -> Iterator[Sink]:
        yield Sink(self.pin("clock"), frozen=True)
        yield Sink(self.pin("d"), clock=self.clock)
        for number in range(len(self.overrides)):
            yield Sink(self.override_pin(number), clock=self.clock, frozen=True)

    def clocked_sources(self) -> Iterator[tuple[Pin, Clock]]:
        yield self.pin("q"), self.clock


@dataclass(frozen=True)
class Latch(Element):
    """Supplies "q", which follows "d" while "enable" is at its active level."""

    kind = "latch"
    width: int
    active_low: bool = False
    initial: Initial = UNKNOWN
    bounds: tuple[int, int] | None = field(default=None, compare=False)  # as a port's

    def sinks(self) -> Iterator[Sink]:
        yield Sink(self.pin("enable"), frozen=True)
        yield Sink(self.pin("d"), clock=Clock(self.pin("enable"), self.active_low))

    def paths(self) -> Iterator[tuple[Pin, Pin]]:
        yield self.pin("enable"), self.pin("q")
        yield self.pin("d"), self.pin("q")


@dataclass(frozen=True)
class Memory(Element):
    """An array of words, with ports to read and write them.

    Reads are asynchronous. Writes have a bit mask, and of two that collide the later wins.
    """

    kind = "memory"
    width: int
    size: int
    offset: int  # the address of the first word
    reads: int
    writes: tuple[bool, ...]  # for each write port, whether it takes the rising edge
    initial: Initial = UNKNOWN  # word 0 is least significant
    # In place of `initial`, for a ROM that is too large for one: each word that is not 0, after
    # its address. `sparse_roms.py` turns such a ROM into an ordinary one.
    sparse_words: tuple[tuple[int, int], ...] | None = None

    def read_pin(self, port: int, role: Literal["address", "data"]) -> Pin:
        return self.pin(f"read{port}.{role}")

    def write_pin(self, port: int, role: Literal["clock", "address", "data", "mask"]) -> Pin:
        return self.pin(f"write{port}.{role}")

    def write_clock(self, port: int) -> Clock:
        return Clock(self.write_pin(port, "clock"), self.writes[port])

    def sinks(self) -> Iterator[Sink]:
        """List the ports' inputs. A write's address and data matter only if its mask is not 0."""
        for port in range(self.reads):
            yield Sink(self.read_pin(port, "address"))
        for port in range(len(self.writes)):
            clock, enable = self.write_clock(port), self.write_pin(port, "mask")
            yield Sink(clock.pin, frozen=True)
            yield Sink(enable, clock=clock)
            yield Sink(self.write_pin(port, "address"), enable, clock)
            yield Sink(self.write_pin(port, "data"), enable, clock)

    def paths(self) -> Iterator[tuple[Pin, Pin]]:
        for port in range(self.reads):
            yield self.read_pin(port, "address"), self.read_pin(port, "data")

    def clocked_sources(self) -> Iterator[tuple[Pin, Clock]]:
        for read in range(self.reads):
            for write in range(len(self.writes)):
                yield self.read_pin(read, "data"), self.write_clock(write)


@dataclass(frozen=True)
class Instance(Element):
    """A box whose inside is not in this graph. By default any input may reach any output."""

    kind = "instance"
    module: str
    ports: tuple[tuple[str, Direction, Type], ...]
    parameters: Attributes = ()
    may_take_clocks: bool = False  # then any one-bit input may be one
    verilog_types: tuple[tuple[str, VerilogType], ...] = ()  # by port
    # What is known of the inside of a module that is only left out: the inputs that must not
    # glitch, and the (input, output) pairs that logic joins.
    clock_ports: frozenset[str] | None = field(default=None, compare=False)
    through: tuple[tuple[str, str], ...] | None = field(default=None, compare=False)
    is_combinational: bool = False  # the user declares that it holds no state
    # In a tree, the ports that are given an interface or an inout of the parent, with its text.
    carried: Attributes = ()
    is_net: bool = False  # it stands for a net that the parent shares: see `shared_signals.py`
    floating: tuple[tuple[str, int], ...] = ()  # by input, as a port's

    def sinks(self) -> Iterator[Sink]:
        """List the box's inputs. One that may be a clock is frozen, since it must not glitch."""
        for name, direction, type_ in self.ports:
            if direction == "input":
                is_frozen = self.may_take_clocks and type_.width == 1
                if self.clock_ports is not None:
                    is_frozen = name in self.clock_ports
                yield Sink(self.pin(name), frozen=is_frozen)

    def paths(self) -> Iterator[tuple[Pin, Pin]]:
        """List the known paths through the box, or else join every input to every output."""
        if self.through is not None:
            yield from ((self.pin(start), self.pin(end)) for start, end in self.through)
            return
        inside = self.pin()
        for name, direction, _ in self.ports:
            yield (self.pin(name), inside) if direction == "input" else (inside, self.pin(name))


@dataclass(frozen=True)
class State(Element):
    """A state element of an XLS proc. Effects read and write it."""

    kind = "state"
    type: Type
    initial: int


class Operand(NamedTuple):
    """One operand of an effect."""

    role: str
    type: Type
    tokens: Tokens = ()


@dataclass(frozen=True)
class Effect(Element):
    """An XLS op that does more than compute: a send, a receive, an assert, a foreign call.

    Its name is its op, its subject and its number among its like. It supplies "result".
    """

    kind = "effect"
    op: str
    operands: tuple[Operand, ...]
    result: Type
    label: str = field(default="", compare=False)  # the node's name in the source
    # False for a send or a receive whose channel cannot stall, such as a single-value one. The
    # channel's declaration says so, and that is in the fingerprint.
    has_handshake: bool = field(default=True, compare=False)

    def sinks(self) -> Iterator[Sink]:
        """List the operands. The predicate guards the others, unless there is no handshake."""
        roles = [operand.role for operand in self.operands]
        for role in roles:
            guarded = "predicate" in roles and role != "predicate" and self.has_handshake
            yield Sink(self.pin(role), self.pin("predicate") if guarded else None)

    def paths(self) -> Iterator[tuple[Pin, Pin]]:
        """List the paths to the result: from each operand, and each effect that it follows."""
        inside = self.pin()
        yield inside, self.pin("result")
        for role, _, tokens in self.operands:
            yield self.pin(role), inside
            for token in (token for leaf in tokens for token in leaf):
                yield token._replace(role=""), inside


@dataclass(frozen=True)
class RegionBorder(Element):
    """Stands, in a region of a large graph, for all the other regions."""

    kind = "region border"
    crossings: tuple[Pin, ...]  # the sinks that they read
    unknown: tuple[Pin, ...]  # the sources that a four-state simulator may show as x

    def sinks(self) -> Iterator[Sink]:
        return map(Sink, self.crossings)


def token_pin(owner: Pin, leaf: int) -> Pin:
    """Name one token in the value that an input port or an effect supplies."""
    return owner._replace(role=f"token{leaf}")
