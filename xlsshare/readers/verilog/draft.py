"""A design after its processes have been executed, and before they are joined together.

Each process is executed on its own. Whatever it reads from outside is a *placeholder*: a source
node that stands for a whole signal. Linking later puts each signal's drivers in its place.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from xlsshare import limits
from xlsshare.errors import InputError, LimitError, Place, raise_all
from xlsshare.ir.boundary import Attributes, Memory
from xlsshare.ir.builder import Builder
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Node, Origin, Pin
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.readers.verilog.effects import changed_by, names_assigned
from xlsshare.readers.verilog.elaboration import Elaborated
from xlsshare.readers.verilog.literals import attributes_of, digits_of
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    Expression,
    Statement,
    Symbol,
    SymbolKind,
    find_all,
    has_member_defaults,
    look_up,
    pragmas_before,
    unpacked_dimensions,
    width_of,
)
from xlsshare.readers.verilog.statics import StaticVariables
from xlsshare.solvers.smt import prove

UNKNOWN = Pin("value", "x")
FLOATING = Pin("value", "z")
# The attributes with which synthesis tools keep a wire, and those with which they keep state.
KEEP_WIRE = ("keep", "syn_keep", "dont_touch", "mark_debug")
KEEP_STATE = (*KEEP_WIRE, "preserve", "syn_preserve", "noprune", "syn_noprune")
_CONTROL_OPS = GATES | CHOICES | COMPARISONS
_INDEX_OPS = _CONTROL_OPS | {Op.ADD, Op.SUB, Op.UMUL, Op.SHL}
_MAX_SOLVER_STEPS = 20_000  # past them, a variable keeps its latch, which is safe


@dataclass(eq=False)
class Signal:
    """A net or a variable, as a flat vector of bits."""

    name: str
    width: int
    place: Place | None = None
    symbol: Symbol = None
    is_two_state: bool = False
    is_local: bool = False  # it lives for one call of a function, or one pass through a block
    is_static: bool = False  # it is local here, but a simulator keeps it from call to call
    is_memory: bool = False  # an array is one until some use shows otherwise
    dimensions: list[tuple[int, int]] = field(default_factory=list)  # the unpacked ones
    word_width: int = 0  # of one element; with no dimensions, of the whole
    notes: list[str] = field(default_factory=list)  # told if the design needs this signal

    @cached_property
    def net_kind(self) -> object:
        """Give slang's kind of net, such as wire or tri1. None for a variable."""
        is_net = self.symbol is not None and self.symbol.kind == SymbolKind.Net
        return self.symbol.netType.netKind if is_net else None


class Edge(NamedTuple):
    """The rising or the falling edge of a one-bit node."""

    signal: int
    rising: bool


class FlipFlop(NamedTuple):
    """Storage that takes its driver's value on a clock edge."""

    clock: Edge
    resets: tuple[tuple[Edge, int], ...] = ()  # asynchronous, by priority, each with what it loads
    refusal: str = ""  # why no flip-flop behaves like this, should the design need it
    on_clock: int | None = None  # what it takes on a clock edge, whatever level the resets have
    on_reset: tuple[int, ...] = ()  # the same for the active edge of each of `resets`


class Driver(NamedTuple):
    """What one process gives to adjacent bits of a signal."""

    signal: Signal
    low: int
    width: int
    value: int
    place: Place | None
    assigned: int | None = None  # while this bit is 0, a combinational process holds the value
    flip_flop: FlipFlop | None = None
    is_blocking: bool = True  # assigned with `=`, and not with `<=`
    is_pull: bool = False  # a `pullup` or a `pulldown`, which yields to any other driver

    @property
    def span(self) -> Span:
        return Span(self.low, self.low + self.width)


class MemoryRead(NamedTuple):
    """A read port: the memory, and the node that gives the address."""

    memory: Signal
    address: int


class MemoryWrite(NamedTuple):
    """A write port. On the clock edge it stores those bits of `data` that `mask` enables."""

    memory: Signal
    clock: Edge
    address: int
    data: int
    mask: int
    place: Place | None = None  # of its block
    is_blocking: bool = False


class XTest(NamedTuple):
    """A test that looks for x or z: `left === right`, or with no `right`, `$isunknown(left)`."""

    left: int
    right: int | None
    place: Place | None
    wildcards: str = ""  # of a `casez`


class Match(NamedTuple):
    """An equality that gives x and z a meaning: a `case` item, `===`, `==?` or `inside`."""

    left: int
    right: int
    wildcards: tuple[str, str]  # for each side, the digits that match anything
    gives_x: bool  # any other x or z makes the result x; otherwise it equals only itself
    plain: int  # the test as it is while every bit is 0 or 1
    place: Place | None
    earlier: Sequence[int] = ()  # tests that win over this one, and that only wildcards overlap


class Arm(NamedTuple):
    """The arm of a branch that some code is in. The first test that holds picks the arm."""

    tests: tuple[int, ...]
    number: int  # one past the tests, for the default
    outer: "Arm | None"  # the arm that the branch itself is in


class Claim(NamedTuple):
    """What an assertion says: that its one bit is 1, or that at most one of its bits is."""

    kind: str  # as the user would call it
    place: Place | None
    bits: tuple[int, ...]
    arm: Arm | None = None
    clock: Edge | None = None  # if it is checked only at an edge


class NotAMemoryError(Exception):
    """An array is used in a way that no memory port can serve."""

    def __init__(self, array: Signal) -> None:
        super().__init__(array.name)
        self.array = array


def always_holds(b: Builder, bit: int) -> bool:
    """Say whether the gates, selects and comparisons behind a bit make it 1 whatever they read."""
    claim, _ = excerpt(b.nodes, [bit], lambda at: b.nodes[at].op in _CONTROL_OPS)
    return bool(prove(claim, _MAX_SOLVER_STEPS).holds)


class Draft:
    """The signals of a design, and one builder that holds the logic of all its processes."""

    def __init__(
        self, design: Elaborated, boxed: Collection[Symbol] = (), *, is_for_a_tree: bool = False
    ) -> None:
        """The instances in `boxed` are kept whole, as those are that the source marks so.

        A module of a tree keeps its header, so it may have interface and inout ports.
        """
        self.boxed, self.is_for_a_tree = boxed, is_for_a_tree
        self.shared: dict[Symbol, str] = {}  # the signals behind those ports, with their names
        # For each function of a netlist that is read back: its argument, and its result for that.
        self.functions: dict[Symbol, tuple[int, int]] | None = None
        # The files that `$readmemh` loaded, and whether each was found by way of the sources.
        self.data_files: dict[Path, bool] = {}
        self.design, self.b = design, Builder()
        self.zero, self.one = self.b.const(0, 1), self.b.const(1, 1)
        self.signals: dict[Symbol, Signal] = {}
        self.placeholders: dict[int, Signal] = {}
        self.memory_reads: dict[Pin, MemoryRead] = {}
        self.aliases: dict[Symbol, Expression] = {}  # inout ports, and what they are joined to
        self.kept_instances: list[Symbol] = []
        self.branch_places: set[Place] = set()
        self.matches: dict[int, Match] = {}
        self.errors: dict[Pin, InputError] = {}
        self.write_indices: set[int] = set()
        # Variables whose meaning may depend on what their module's ports are tied to.
        self.entangled: set[Symbol] = set()
        self.racing: set[Place] = set()  # the blocks that sample what changes in the same instant
        # The outputs, and inputs of boxes, at which the entity gives 0 or 1 for some x or z that
        # came from an undriven signal or a bus.
        self.lossy_sinks: set[Pin] = set()
        # The inputs, and outputs of boxes, that are taken to be 0 or 1 where a z would matter.
        self.z_sensitive: set[Pin] = set()
        self.x_tests: dict[Pin, XTest] = {}
        # Variables whose values cannot be known, with the error to raise if the design needs one.
        self.unreadable: dict[Symbol, InputError] = {}
        self.refusals: list[InputError] = []  # reading goes on after one, to find the others
        self.statics = StaticVariables()
        self.observer: Any = None  # a `patching.trace.Trace`, which is told of each evaluation
        self.has_unknowns = False  # whether any constant so far has an x or a z
        self.notes: dict[str, None] = {}
        self._prefix = len(self._path(design.top)) + 1
        self._names: set[str] = set()
        self._placeholder_nodes: dict[Signal, int] = {}
        self._parameters: dict[Symbol, int] = {}
        self._marks: dict[Symbol, Attributes] = {}
        self._has_delays = False
        self._is_always: dict[int, bool] = {self.zero: False, self.one: True}

    # Signals

    def signal(self, symbol: Symbol) -> Signal:
        """The one signal of a net or a static variable."""
        if symbol not in self.signals:
            name = self.shared.get(symbol) or self.name_of(symbol)
            signal = self.signals[symbol] = self.new_signal(symbol, name)
            is_array = bool(signal.dimensions) and symbol.kind == SymbolKind.Variable
            is_array &= symbol not in self.shared
            signal.is_memory = is_array and not has_member_defaults(symbol.type)
        return self.signals[symbol]

    def new_signal(self, symbol: Symbol, name: str) -> Signal:
        """A new signal with the shape of a symbol's type. It is not entered in `signals`."""
        type_, place = symbol.type, self.place_of(symbol)
        dimensions, element = unpacked_dimensions(type_)
        width = word_width = width_of(element)
        if not width:
            raise InputError(f"{name} has the type {type_}, which has no form in hardware", place)
        for left, right in dimensions:
            width *= abs(left - right) + 1
        signal = Signal(name, width, place, symbol, is_two_state=not type_.isFourState)
        signal.dimensions, signal.word_width = dimensions, word_width
        return signal

    def name_of(self, symbol: Symbol) -> str:
        """A new name for a symbol: its path from the top, such as `alu.stage[2].sum`."""
        path = self._path(symbol)
        name = path[self._prefix :] if symbol.declaringDefinition else path
        # The path of a variable in a block with no name may be that of one in the module.
        is_in_block = symbol.kind == SymbolKind.Variable and symbol.parentScope.isProceduralContext
        owner = look_up(self.design.top.body, name) if is_in_block else None
        return self.new_name(name, is_taken=owner is not None and owner is not symbol)

    def new_name(self, stem: str, *, is_taken: bool = False) -> str:
        """Make a name that nothing else has: `stem`, or else that with a number."""
        name, copies = stem, 1
        while name in self._names or (is_taken and name == stem):
            copies += 1
            name = f"{stem}_{copies}"
        self._names.add(name)
        return name

    def _path(self, symbol: Symbol) -> str:
        path: str = symbol.hierarchicalPath
        return re.sub(r"\\(\S+) ", r"\1", path) if "\\" in path else path

    def variables_behind(self, symbol: Symbol) -> Iterator[Symbol]:
        """Yield the nets and variables that a name stands for, through modports and inout ports."""
        joined = self.aliases.get(symbol)
        if symbol.kind == SymbolKind.ModportPort and symbol.internalSymbol is not None:
            yield from self.variables_behind(symbol.internalSymbol)
        elif symbol.kind == SymbolKind.ModportPort or joined is not None:
            for name in names_assigned(joined or symbol.explicitConnection):
                yield from self.variables_behind(name.symbol)
        else:
            yield symbol

    def leave_out(self, code: Statement | Symbol, what: str, place: Place | None) -> None:
        """Leave out code that only a simulator runs, and refuse to read what it assigns."""
        self.note(place, f"{what} is left out")
        for symbol in changed_by(code):
            error = InputError(f"{what} assigns {symbol.name}, which no hardware does", place)
            self.unreadable |= dict.fromkeys(self.variables_behind(symbol), error)

    @contextmanager
    def going_on(self, code: Symbol | None = None) -> Iterator[None]:
        """Record an InputError from a `with` block, and go on after the block.

        Whatever `code` declares or assigns then has that error too, and so raises no other.
        """
        try:
            yield
        except LimitError as error:
            raise_all([*self.refusals, error])
        except InputError as error:
            self.refusals.append(error)
            for symbol in () if code is None else (code, *changed_by(code)):
                self.unreadable |= dict.fromkeys(self.variables_behind(symbol), error)

    def raise_refusals(self) -> None:
        """Raise one InputError for all that were recorded, in the order of each file."""
        places = [error.place or Place("") for error in self.refusals]
        files = list(dict.fromkeys(place.path for place in places))
        order = [(files.index(place.path), place.line, place.column) for place in places]
        raise_all(self.refusals[k] for k in sorted(range(len(order)), key=order.__getitem__))

    @property
    def has_parent(self) -> bool:
        """Say whether the top is an instance inside the design, as when a tree is written."""
        return self.design.top not in self.design.compilation.getRoot().topInstances

    @cached_property
    def defparams(self) -> list[Symbol]:
        return [each for each in find_all(self.design.top, SymbolKind.DefParam) if each.target]

    def attributes(self, *symbols: Symbol) -> Attributes:
        return attributes_of(self.design.compilation, *symbols)

    def marks(self, variable: Symbol) -> Attributes:
        """Give a net's or a variable's attributes, with comments such as `/* synthesis keep */`."""
        if variable not in self._marks:
            declarator = variable.syntax
            clause, owner = (getattr(declarator, part, None) for part in ("initializer", "parent"))
            tokens = getattr(clause, "equals", None), getattr(owner, "semi", None)
            words = {word for token in tokens if token for word in pragmas_before(token)}
            commented = dict.fromkeys(words.intersection(KEEP_STATE), "1")
            self._marks[variable] = tuple(
                sorted((commented | dict(self.attributes(variable))).items())
            )
        return self._marks[variable]

    # Values

    def placeholder(self, signal: Signal) -> int:
        """The source node that stands for a whole signal until linking."""
        if signal not in self._placeholder_nodes:
            limits.require(signal.width, limits.VALUE_BITS, f"the size of {signal.name} in bits")
            node = self.b.source(Pin("signal", str(len(self.placeholders))), signal.width)
            self._placeholder_nodes[signal] = node
            self.placeholders[node] = signal
        return self._placeholder_nodes[signal]

    def read_memory(self, memory: Signal, address: int) -> int:
        pin = Pin(Memory.kind, memory.name, f"at{address}")
        self.memory_reads[pin] = MemoryRead(memory, address)
        return self.b.source(pin, memory.word_width)

    def unknown(self, width: int) -> int:
        """A value that is all x."""
        return self.b.repeat(self.b.source(UNKNOWN, 1), width)

    def refused(self, error: InputError, width: int) -> int:
        """A value that raises `error` only if the design turns out to need it."""
        pin = Pin("refused", str(len(self.errors)))
        self.errors[pin] = error
        return self.b.source(pin, width)

    def x_test(self, left: int, right: int | None, place: Place | None, wildcards: str = "") -> int:
        """Make the bit for a test that looks for x or z. Linking sees what wires bring to it."""
        ours = self.known_digits(left)
        if ours is not None and right is None:
            return self.b.const(not ours.isdigit(), 1)
        if ours is not None and right is not None and (theirs := self.known_digits(right)):
            return self.b.const(ours == theirs, 1)
        pin = Pin("x test", str(len(self.x_tests)))
        self.x_tests[pin] = XTest(left, right, place, wildcards)
        return self.b.source(pin, 1)

    def match(self, match: Match) -> int:
        """Make the bit for a match. It has a node of its own, by which linking knows it."""
        if self.b.constant(match.plain) is not None:
            return match.plain
        node = self.b.verbatim(Node(Op.AND, 1, (match.plain, match.plain)))
        self.matches[node] = match
        return node

    def is_known(self, value: int) -> int:
        """Make the condition that no bit of a value is x or z. In hardware it always holds."""
        return self.b.unsimplified(Node(Op.EQ, 1, (value, value)))

    def default_value(self, width: int, *, is_two_state: bool) -> int:
        """What a variable holds until it is assigned, and what a read past its end gives."""
        return self.b.const(0, width) if is_two_state else self.unknown(width)

    def constant(self, digits: str) -> int:
        """A value from the digits 0, 1, x and z, the most significant first."""
        b, parts = self.b, []
        for stretch in re.findall("[01]+|x+|z+", digits):
            if stretch[0] in "01":
                parts.append(b.const(int(stretch, 2), len(stretch)))
            else:
                self.has_unknowns = True
                pin = UNKNOWN if stretch[0] == "x" else FLOATING
                parts.append(b.repeat(b.source(pin, 1), len(stretch)))
        return parts[0] if len(parts) == 1 else b.concat(*reversed(parts))

    def parameter(self, symbol: Symbol) -> int:
        """The value of a parameter or of an enum's member."""
        if symbol not in self._parameters:
            self._parameters[symbol] = self.constant(digits_of(symbol.value))
        return self._parameters[symbol]

    def digits(self, value: int) -> str:
        """The x and z bits of a value, the most significant first, with `-` for any other."""
        letters = {UNKNOWN: "x", FLOATING: "z"}
        stretches = []
        for run in reversed(self.b.runs(value)):
            pin = None if run.base == CONSTANT else self.b.nodes[run.base].pin
            stretches.append((letters.get(pin, "-") if pin else "-") * run.width)
        return "".join(stretches)

    def known_digits(self, value: int) -> str | None:
        """Spell a constant in 0, 1, x and z, the most significant first. None for other values."""
        stretches = []
        for run in reversed(self.b.runs(value)):
            if run.base == CONSTANT:
                stretches.append(f"{run.start:0{run.width}b}")
            elif (pin := self.b.nodes[run.base].pin) in (UNKNOWN, FLOATING):
                stretches.append(("z" if pin == FLOATING and not run.inverted else "x") * run.width)
            else:
                return None
        return "".join(stretches)

    def is_taken(self, arm: Arm | None) -> int:
        """Make the bit that is 1 while an arm runs, with all the arms around it."""
        b, conditions = self.b, [self.one]
        while arm:
            conditions += map(b.not_, arm.tests[: arm.number])
            conditions += arm.tests[arm.number : arm.number + 1]
            arm = arm.outer
        return b.and_(*conditions)

    def may_be_true(self, bit: int) -> bool:
        """Say whether a bit can be 1 for some values of the signals, looking into sums too."""
        nodes = self.b.nodes
        if (known := self.b.constant(bit)) is not None:
            return bool(known)
        claim, _ = excerpt(nodes, [self.b.not_(bit)], lambda at: nodes[at].op in _INDEX_OPS)
        return not prove(claim, _MAX_SOLVER_STEPS).holds

    def is_always_true(self, bit: int) -> bool:
        """Whether the conditions behind a bit cover every case, as `if (a) .. else if (!a)` do."""
        if bit not in self._is_always:
            self._is_always[bit] = always_holds(self.b, bit)
        return self._is_always[bit]

    # Places

    def place_of(self, symbol: Symbol) -> Place | None:
        return self.design.sources.place(symbol.location)

    def start_of(self, code: Expression | Statement) -> Place | None:
        return self.design.sources.place(code.sourceRange.start)

    def set_origin(self, kind: str, place: Place | None) -> None:
        """Name the nodes that are made from now on, until linking finds them a wire's name."""
        self.b.origin = Origin(f"{kind}_{place.line if place else 0}", place)

    def set_branch_origin(self, place: Place | None) -> None:
        """Mark the selects that are made from now on as those of an `if` or a `case`."""
        self.set_origin("mux", place)
        if place:
            self.branch_places.add(place)

    def branch(self, test: int, if_true: int, if_false: int, place: Place | None) -> int:
        """Make a select that stands for an `if` at `place`, and so takes an x as false."""
        origin = self.b.origin
        self.set_branch_origin(place)
        chosen = self.b.mux(test, if_true, if_false)
        self.b.origin = origin
        return chosen

    def note(self, place: Place | None, text: str) -> None:
        self.notes[f"{place}: {text}" if place else text] = None

    def note_simulation_only(self, place: Place | None, text: str) -> None:
        """Note an effect that the netlist has from simulation, in code that synthesis skips."""
        self.note(place, f"{text}; the netlist does so too, but synthesis of the source may not")

    def note_delay(self, place: Place | None) -> None:
        if not self._has_delays:
            self._has_delays = True
            self.note(place, "this delay and any others are left out, as synthesis leaves them out")
