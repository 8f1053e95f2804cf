"""What is known of an entity's inputs and state: assumptions, and invariants to be proved."""

from dataclasses import dataclass
from typing import NamedTuple

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.graph import Node, Pin


class Assumption(NamedTuple):
    """A condition that holds in every cycle, on the word of the user or of the design."""

    text: str
    circuit: tuple[Node, ...]  # over the entity's sources; the last node is the condition

    @property
    def is_about_inputs(self) -> bool:
        return all(node.pin.kind == "input" for node in self.circuit if node.pin)


class StateTest(NamedTuple):
    """Whether some adjacent bits of a register have a value. Most tests are of one bit."""

    pin: Pin
    size: int  # of the whole register
    low: int
    width: int
    value: int
    is_negated: bool = False

    @property
    def bits(self) -> int:
        """A mask of the bits that it reads."""
        return (1 << self.width) - 1 << self.low

    def __str__(self) -> str:
        high = f"{self.low + self.width - 1}:" if self.width > 1 else ""
        name = self.pin.name.removeprefix("state_read ").removesuffix(" #0")
        field = name if self.width == self.size else f"{name}[{high}{self.low}]"
        if self.width == 1:
            return field if self.value != self.is_negated else f"!{field}"
        return f"{field} {'!=' if self.is_negated else '=='} {self.value}"

    def holds(self, contents: int) -> bool:
        return (contents & self.bits == self.value << self.low) != self.is_negated

    def build(self, circuit: Circuit, contents: int) -> int:
        """Add the test to a circuit, in which the register's value is the node `contents`."""
        field = circuit.slice(contents, self.low, self.width)
        if self.width == 1:
            return field if self.value != self.is_negated else circuit.not_(field)
        is_equal = circuit.equal(field, circuit.const(self.value, self.width))
        return circuit.not_(is_equal) if self.is_negated else is_equal


Invariant = tuple[StateTest, ...]
"""Says that at most one of these tests holds. A test that never holds is listed twice."""


class ResetSignal(NamedTuple):
    """The one-bit source that resets an entity, and the level at which it does."""

    pin: Pin
    level: int

    def __str__(self) -> str:
        return f"{self.pin.name}={self.level}"


class Promises(NamedTuple):
    """What the user says of some inputs over time."""

    # An input that is high at most once in any N cycles, and not within N - 1 after a reset.
    spacings: tuple[tuple[Pin, int], ...] = ()
    steady: tuple[Pin, ...] = ()  # these change only while the reset is on
    reset: ResetSignal | None = None

    def spacing_in_words(self, strobe: Pin, cycles: int) -> str:
        start = "a reset" if self.reset else "power-up"
        often = f"{strobe} is high at most once in any {cycles} cycles"
        return f"{often}, and not within {cycles - 1} after {start}"

    def steady_in_words(self, pin: Pin) -> str:
        return f"{pin} changes only while the reset is on" if self.reset else f"{pin} never changes"

    def in_words(self) -> list[str]:
        spacings = (self.spacing_in_words(*each) for each in self.spacings)
        return [*spacings, *map(self.steady_in_words, self.steady)]


NO_PROMISES = Promises()


class Condition(NamedTuple):
    """That a one-bit node of a graph is at a level."""

    node: int
    level: int


@dataclass(frozen=True)
class Facts:
    """What every transformation may rely on. The checker proves the invariants."""

    assumptions: tuple[Assumption, ...] = ()
    from_power_up: tuple[Invariant, ...] = ()  # these follow from initial values
    after_reset: tuple[Invariant, ...] = ()  # these hold once a clock edge has met the reset
    reset: ResetSignal | None = None  # with none, any first edge will do

    def __bool__(self) -> bool:
        return bool(self.assumptions or self.from_power_up or self.after_reset)

    @property
    def invariants(self) -> tuple[Invariant, ...]:
        return self.from_power_up + self.after_reset

    @property
    def start(self) -> str:
        """In words, from when on all the invariants hold."""
        if not self.after_reset:
            return "power-up"
        return f"the first reset ({self.reset})" if self.reset else "the first clock edge"

    @property
    def pins(self) -> set[Pin]:
        """The sources that some fact is about."""
        assumed = {node.pin for each in self.assumptions for node in each.circuit if node.pin}
        return assumed | {test.pin for invariant in self.invariants for test in invariant}


NO_FACTS = Facts()
