"""Running a design on PyRTL's simulator, one row of inputs for each clock cycle."""

import io
import random
import re
from collections.abc import Iterable, Mapping
from typing import Any

from xlsshare import limits
from xlsshare.analysis.reset import find_reset, named_reset
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.clocking import on_implicit_clock
from xlsshare.ir.design import Design
from xlsshare.ir.evaluate import random_vectors
from xlsshare.ir.hierarchy import hardware_of
from xlsshare.ir.ops import mask
from xlsshare.ir.state import state_variables
from xlsshare.ir.stepping import READY, VALID
from xlsshare.readers import load
from xlsshare.simulation.handshake import find_handshake
from xlsshare.simulation.memories import first_words, without_first_words
from xlsshare.writers import block_of

Row = Mapping[str, int]
_RESET_RATE = 0.02  # of random rows


class Simulator:
    """Steps a design through clock cycles, with one row of input values for each.

    The first row may also set registers, and memory words as `name[address]`. For a design that
    was stepped with an interval, a row is a whole step, unless it gives `step_valid` itself.
    """

    def __init__(
        self, design: Design, *, sequential: bool = False, reset: str | None = None
    ) -> None:
        """With `sequential`, one cycle of reset comes before the first row."""
        if reset is not None and not sequential:
            raise InputError("a reset is named only for --sequential")
        self.entity = on_implicit_clock(hardware_of(design), cycle_accurate=True)
        self.inputs = {port.name: port.type.width for port in self.entity.ports("input")}
        self.outputs = {p.name: p.type.width for p in self.entity.ports("output") if not p.failure}
        self._clocks = {port.name for port in design.main.ports("input")} - self.inputs.keys()
        self._registers = {r.name: r.type.width for r in self.entity.each(Register)}
        self._memories = {memory.name: memory for memory in self.entity.each(Memory)}
        self._block, self._state = block_of(without_first_words(self.entity))
        self._simulation: Any = None
        self.handshake = find_handshake(self.entity)
        self.reset = None
        self.opening_row: Row | None = None  # is run before the first row that the caller gives
        if sequential:
            self.reset = named_reset(self.entity, reset) if reset else find_reset(self.entity)
        if sequential and self._needs_an_edge():
            level = {self.reset.pin.name: self.reset.level} if self.reset else {}
            self.opening_row = dict.fromkeys(self.data_inputs, 0) | level

    @property
    def data_inputs(self) -> dict[str, int]:
        """The inputs that every row must give, with their widths."""
        driven = (VALID.name, self.handshake.reset.pin.name) if self.handshake else ()
        return {name: width for name, width in self.inputs.items() if name not in driven}

    def random_rows(self, cycles: int, seed: int) -> list[Row]:
        ports = (port for port in self.entity.ports("input") if port.name in self.data_inputs)
        vectors = random_vectors({port.pin(): port.type.width for port in ports}, cycles, seed)
        if self.reset and self.reset.pin in vectors:  # seldom, so that the design gets somewhere
            rng = random.Random(seed)
            levels = (self.reset.level ^ (rng.random() > _RESET_RATE) for _ in range(cycles))
            vectors[self.reset.pin] = list(levels)
        return [{pin.name: column[k] for pin, column in vectors.items()} for k in range(cycles)]

    def completed(self, row: Row) -> dict[str, int]:
        """A row with the inputs that the simulator drives for a stepped design."""
        if self.handshake is None:
            return dict(row)
        reset = self.handshake.reset
        return {VALID.name: 1, reset.pin.name: reset.level ^ 1, **row}

    def gives_outputs(self, row: Row) -> bool:
        """False for a reset of a stepped design. That takes one cycle, and so computes nothing."""
        if self.handshake is None or VALID.name in row:
            return True
        reset = self.handshake.reset
        return self.completed(row)[reset.pin.name] & 1 != reset.level

    def step(self, row: Row) -> dict[str, int]:
        """Run one row, and return its outputs. Outputs in the row are for the caller to check."""
        if missing := [name for name in self.data_inputs if name not in row]:
            raise InputError(f"the input {missing[0]!r} has no value")
        ports = self.inputs | self.outputs
        state = {
            name: value for name, value in row.items() if name not in ports.keys() | self._clocks
        }
        if self._simulation is None:
            between_steps = {self.handshake.counter: self.handshake.start} if self.handshake else {}
            self._simulation = self._start(between_steps | state)
            if self.opening_row is not None:
                self._run(self.opening_row)
        elif state:
            raise InputError(f"{next(iter(state))!r} is not a port; only the first row sets state")
        self._run(row)
        return {name: self._simulation.inspect(name) for name in self.outputs}

    def _run(self, row: Row) -> None:
        """Run one cycle, or as many as a step takes."""
        given = self.completed(row)
        values = {name: fitted(name, given[name], width) for name, width in self.inputs.items()}
        is_step = self.handshake and VALID.name not in row and self.gives_outputs(row)
        for _ in range(limits.INTERVAL):
            self._simulation.step(dict(values))
            if not is_step or self._simulation.inspect(READY.name):
                return
        raise InputError(f"{READY.name} did not come within {limits.INTERVAL} cycles")

    def _needs_an_edge(self) -> bool:
        """A design with no reset starts as it is, if all its registers have initial values."""
        variables = state_variables(self.entity).values()
        return bool(self.reset) or any(v.initial.known != mask(v.width) for v in variables)

    def vcd(self) -> str:
        if self._simulation is None:
            raise InputError("there is no cycle to write as a VCD")
        self._simulation.tracer.print_vcd(text := io.StringIO(), include_clock=True)
        return text.getvalue()

    def _start(self, state: Row) -> Any:
        """Make PyRTL's simulation, with the registers and the memory words that `state` sets."""
        import pyrtl

        registers = {}
        words = {
            self._state[Memory.kind, name]: first_words(memory)
            for name, memory in self._memories.items()
            if memory.writes
        }
        for name, value in state.items():
            word = re.fullmatch(r"(.*)\[(\d{1,30})\]", name)
            if name in self._registers:
                registers[self._state[Register.kind, name]] = fitted(
                    name, value, self._registers[name]
                )
            elif word and (memory := self._memories.get(word[1])) and memory.writes:
                contents = words[self._state[Memory.kind, memory.name]]
                if int(word[2]) < memory.offset + memory.size:
                    contents[int(word[2])] = fitted(name, value, memory.width)
            else:
                raise InputError(
                    f"there is no port {name!r}; the inputs are {', '.join(self.inputs)}"
                )
        shown = self._block.wirevector_subset((pyrtl.Input, pyrtl.Output, pyrtl.Register))
        tracer = pyrtl.SimulationTrace(sorted(shown, key=lambda wire: wire.name), self._block)
        return pyrtl.Simulation(tracer, registers, words, block=self._block)


def fitted(name: str, value: int, width: int) -> int:
    """A value as an unsigned number of `width` bits. Raises InputError if it does not fit.

    A negative value is taken in two's complement.
    """
    if not -(1 << width - 1) <= value < 1 << width:
        raise InputError(f"{value:#x} does not fit in the {width} bits of {name!r}")
    return value % (1 << width)


def assert_behaves_alike(
    one: Any,
    other: Any,
    vectors: Iterable[Row] | None = None,
    *,
    cycles: int = 200,
    seed: int = 0,
    sequential: bool = False,
    reset: str | None = None,
) -> None:
    """Simulate two designs side by side, and raise AssertionError at the first difference.

    Each is a `Design`, a path or a `pyrtl.Block`. With no `vectors`, they are seeded random ones.
    With `sequential`, both are first reset. A design with an interval takes a step for each row.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    one, other = (each if isinstance(each, Design) else load(each) for each in (one, other))
    mismatch = first_mismatch(one, other, vectors, cycles, seed, sequential=sequential, reset=reset)
    if mismatch:
        raise AssertionError(mismatch)


def first_mismatch(
    one: Design,
    other: Design,
    vectors: Iterable[Row] | None,
    cycles: int,
    seed: int,
    *,
    sequential: bool,
    reset: str | None,
) -> str | None:
    """How two designs first differ in simulation, if they do."""
    first = Simulator(one, sequential=sequential, reset=reset)
    second = Simulator(other, sequential=sequential, reset=_reset_in(other, first))
    ports = [{*side.inputs.items(), *side.outputs.items()} for side in (first, second)]
    odd = ports[0] ^ ports[1]
    stepped = first if first.handshake else second
    if stepped.handshake:
        added = VALID.name, READY.name, stepped.handshake.reset.pin.name
        odd -= {(name, 1) for name in added}
    if odd:
        return f"the ports differ: {', '.join(f'{n} ({w} bits)' for n, w in sorted(odd))}"
    drawn_from = stepped if stepped.handshake else first
    rows = drawn_from.random_rows(cycles, seed) if vectors is None else list(vectors)
    if not rows:
        raise InputError("there are no vectors, so nothing would be compared")
    plain = second if stepped is first else first
    if stepped.handshake and not plain.handshake:
        stepped.opening_row = plain.opening_row
    for cycle, row in enumerate(rows):
        ours, theirs = (side.step(_for(side, row, stepped)) for side in (first, second))
        common = [name for name in ours if name in theirs] if stepped.gives_outputs(row) else []
        for name in (name for name in common if ours[name] != theirs[name]):
            return (
                f"cycle {cycle}: {name} is {ours[name]} in the first design and {theirs[name]} "
                f"in the second, for {dict(row)}"
            )
    return None


def _reset_in(design: Design, first: Simulator) -> str | None:
    """The first design's reset, for the second. It has none that stepping added to the first."""
    if first.reset is None:
        return None
    is_added = first.handshake and all(
        p.pin() != first.reset.pin for p in design.main.ports("input")
    )
    return None if is_added else str(first.reset)


def _for(side: Simulator, row: Row, stepped: Simulator) -> Row:
    """A row for one of two designs. Beside a stepped one, the reset is off unless it is given."""
    if side.handshake or not stepped.handshake:
        return row
    reset = stepped.handshake.reset.pin.name
    if reset not in side.inputs:
        return row
    return {reset: stepped.completed(row)[reset], **row}
