"""Running a design on PyRTL's simulator, one row of inputs for each clock cycle."""

import io
import random
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from xlsshare import limits
from xlsshare.analysis.port_names import is_clock_name
from xlsshare.analysis.reset import find_reset, named_reset, possible_resets
from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.evaluate import random_vectors
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.lowering.clocking import is_pyrtl_name, on_implicit_clock
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.ir.ops import mask
from xlsshare.ir.state import state_variables
from xlsshare.proof.stepping import READY, STEP_RESET, VALID
from xlsshare.readers import load
from xlsshare.simulation.handshake import find_handshake
from xlsshare.simulation.memories import first_words, without_first_words
from xlsshare.writers import block_of

Row = Mapping[str, int]
_RESET_RATE = 0.02  # of random rows


class Simulator:
    """Steps a design through clock cycles, with one row of input values for each.

    The first row may also set registers, and memory words as `name[address]`. For a design that
    was stepped with an interval, a row is a whole step, unless it gives `step_valid` itself
    or has the input on that ends a step.
    """

    def __init__(
        self, design: Design, *, sequential: bool = False, reset: str | None = None
    ) -> None:
        """With `sequential`, one cycle of reset comes before the first row."""
        if reset is not None and not sequential:
            raise InputError("a reset is named only for --sequential")
        self._hardware = hardware_of(design)
        self.entity = _without_idle_clock(on_implicit_clock(self._hardware, cycle_accurate=True))
        self.inputs = {port.name: port.type.width for port in self.entity.ports("input")}
        self.outputs = {p.name: p.type.width for p in self.entity.ports("output") if not p.failure}
        self.clocks = {port.name for port in design.main.ports("input")} - self.inputs.keys()
        self._registers = {r.name: r.type.width for r in self.entity.each(Register)}
        self._memories = {memory.name: memory for memory in self.entity.each(Memory)}
        self._block, self._state = block_of(without_first_words(self.entity))
        self._simulation: Any = None
        self.handshake = find_handshake(self.entity)
        self.reset: ResetSignal | None = None
        self.defaults: dict[str, int] = {}  # for the inputs that a row may leave out
        self.opening_row: Row | None = None  # is run before the first row that the caller gives
        self._opening_state: Row = {}
        if sequential or self.handshake:
            self.take_reset(self.own_reset(reset), is_applied=sequential)

    def own_reset(self, given: str | None) -> ResetSignal | None:
        """Find the design's reset as the optimizer does, or read it from `NAME[=LEVEL]`."""
        if self.handshake:
            return self.handshake.own_reset(self.entity, given)
        return named_reset(self._hardware, given) if given else find_reset(self._hardware)

    def take_reset(self, reset: ResetSignal | None, *, is_applied: bool) -> None:
        """Use this reset. If it `is_applied`, it comes before the first row, and in random ones."""
        self.reset = reset if is_applied else None
        if self.handshake:
            resets = (each for each in (self.handshake.reset, reset) if each)
            off = {each.pin.name: each.level ^ 1 for each in resets if each.pin.kind == "input"}
            self.defaults = {VALID.name: 1, **off}
        if is_applied and self._needs_an_edge():
            level = {reset.pin.name: reset.level} if reset else {}
            self.opening_row = dict.fromkeys(self.data_inputs, 0) | level
            self._opening_state = level if reset and reset.pin.kind == Register.kind else {}

    @property
    def data_inputs(self) -> dict[str, int]:
        """The inputs that every row must give, with their widths."""
        return {name: width for name, width in self.inputs.items() if name not in self.defaults}

    def random_rows(
        self, cycles: int, seed: int, resets: Iterable[ResetSignal | None] = ()
    ) -> list[Row]:
        """Draw rows. The reset and these `resets` are seldom on, so the design gets somewhere."""
        ports = (port for port in self.entity.ports("input") if port.name in self.data_inputs)
        vectors = random_vectors({port.pin(): port.type.width for port in ports}, cycles, seed)
        rng = random.Random(seed)
        for reset in dict.fromkeys((self.reset, *resets)):
            if reset and reset.pin.name in self.inputs:
                levels = (reset.level ^ (rng.random() > _RESET_RATE) for _ in range(cycles))
                vectors[reset.pin] = list(levels)
        return [{pin.name: column[k] for pin, column in vectors.items()} for k in range(cycles)]

    def completed(self, row: Row) -> dict[str, int]:
        """A row with the inputs that the simulator drives for a stepped design."""
        return {**self.defaults, **row}

    def gives_outputs(self, row: Row) -> bool:
        """False for the reset that ends a step. That takes one cycle, and so computes nothing."""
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
            name: value for name, value in row.items() if name not in ports.keys() | self.clocks
        }
        if self._simulation is None:
            start = dict(self._opening_state)
            if self.handshake:
                start[self.handshake.counter.name] = self.handshake.start
            self._simulation = self._start(start | state)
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


def _without_idle_clock(entity: Entity) -> Entity:
    """Drop an input that is named like PyRTL's own clock, if nothing reads it."""
    unread = (port for port in entity.ports("input") if port.pin() not in entity.graph.sources)
    idle = [port for port in unread if is_clock_name(port.name) and is_pyrtl_name(port.name)]
    return replace(entity, elements=tuple(each for each in entity.elements if each not in idle))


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
    if reset is not None and not sequential:
        raise InputError("a reset is named only for --sequential")
    first, second = Simulator(one), Simulator(other)
    # Where only one design is stepped, the other is its original, and says which the reset is.
    original, stepped = (
        (second, first) if first.handshake and not second.handshake else (first, second)
    )
    ports = [{*side.inputs.items(), *side.outputs.items()} for side in (first, second)]
    odd = ports[0] ^ ports[1]
    if stepped.handshake:
        added = VALID.name, READY.name, stepped.handshake.reset.pin.name, *stepped.clocks
        odd -= {(name, 1) for name in added}
    if odd:
        return f"the ports differ: {', '.join(f'{n} ({w} bits)' for n, w in sorted(odd))}"
    own = original.own_reset(reset) if sequential or stepped.handshake else None
    for side in (original, stepped):
        side.take_reset(own, is_applied=sequential)
    resets = [own]
    if stepped.handshake:
        original.defaults |= {n: v for n, v in stepped.defaults.items() if n in original.inputs}
        if stepped.handshake.reset.pin.name in original.inputs:
            resets.append(stepped.handshake.reset)
    if original.opening_row is not None:
        level = {own.pin.name: own.level} if own else {}
        original.opening_row = dict.fromkeys(original.data_inputs, 0) | level
    stepped.opening_row = original.opening_row
    rows = original.random_rows(cycles, seed, resets) if vectors is None else list(vectors)
    if not rows:
        raise InputError("there are no vectors, so nothing would be compared")
    for cycle, row in enumerate(rows):
        if stepped.handshake and not original.handshake and STEP_RESET.name in row:
            if not stepped.gives_outputs(row):  # the original has no such cycle
                stepped.step(row)
                continue
            row = {name: value for name, value in row.items() if name != STEP_RESET.name}
        ours, theirs = first.step(row), second.step(row)
        common = [name for name in ours if name in theirs] if stepped.gives_outputs(row) else []
        for name in (name for name in common if ours[name] != theirs[name]):
            advice = _advice(one if original is first else other) if sequential and not own else ""
            return (
                f"cycle {cycle}: {name} is {ours[name]} in the first design and {theirs[name]} "
                f"in the second, for {dict(row)}{advice}"
            )
    return None


def _advice(design: Design) -> str:
    """Ask for the reset of a design in which none was found, if some input may be it."""
    names = " or ".join(possible_resets(hardware_of(design)))
    return names and f"; no reset was applied: if it is {names}, name it with --reset"
