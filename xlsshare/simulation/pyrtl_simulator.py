"""Runs a design on PyRTL's simulator, one row of inputs for each clock cycle."""

import io
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from xlsshare import limits
from xlsshare.analysis.clock import unused_clocks
from xlsshare.analysis.reset import find_reset
from xlsshare.analysis.streams import promises_of, streams_of
from xlsshare.errors import InputError
from xlsshare.ir.boundary import UNKNOWN, Memory, Register
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import ResetSignal
from xlsshare.ir.lowering.clocking import is_pyrtl_name, on_implicit_clock
from xlsshare.ir.lowering.hierarchy import hardware_of
from xlsshare.ir.ops import mask
from xlsshare.ir.state import state_variables
from xlsshare.proof.stepping import READY, VALID
from xlsshare.proof.streams import Stream
from xlsshare.simulation.beats import Beats, beats_of
from xlsshare.simulation.handshake import find_handshake
from xlsshare.simulation.stimulus import keeping, random_reset_levels, random_vectors
from xlsshare.support.files import several
from xlsshare.writers import block_of

Row = Mapping[str, int]


class Simulator:
    """Steps a design through clock cycles, with one row of input values for each.

    The first row may also set registers, and memory words as `name[address]`. For a design that
    was stepped with an interval, a row is a whole step, unless it gives `step_valid` itself
    or has the input on that ends a step.
    """

    def __init__(
        self, design: Design, *, sequential: bool = False, reset: str | None = None
    ) -> None:
        """Prepare a design. With `sequential`, one cycle of reset comes before the first row."""
        if reset is not None and not sequential:
            raise InputError("a reset is named only for --sequential")
        self._hardware = hardware_of(design)
        self.entity = _without_idle_clock(on_implicit_clock(self._hardware, cycle_accurate=True))
        self.inputs = {port.name: port.type.width for port in self.entity.ports("input")}
        self.outputs = {p.name: p.type.width for p in self.entity.ports("output") if not p.failure}
        self.clocks = {port.name for port in design.main.ports("input")} - self.inputs.keys()
        self._registers = {r.name: r.type.width for r in self.entity.each(Register)}
        self._memories = {memory.name: memory for memory in self.entity.each(Memory)}
        self._block, self._state = block_of(_without_initial_words(self.entity))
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
        return find_reset(self._hardware, given)

    def take_reset(self, reset: ResetSignal | None, *, is_applied: bool) -> None:
        """Set the reset. If it `is_applied`, it is on before the first row and in random ones."""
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
        """Return the inputs that every row must give, with their widths."""
        return {name: width for name, width in self.inputs.items() if name not in self.defaults}

    def random_rows(
        self,
        cycles: int,
        seed: int,
        resets: Iterable[ResetSignal | None] = (),
        spacing: Mapping[str, int] | None = None,
        steady: Iterable[str] = (),
    ) -> list[Row]:
        """Draw rows. The reset and these `resets` are seldom on, so the design gets somewhere.

        The rows keep the promises of `spacing` and `steady`.
        """
        ports = (port for port in self.entity.ports("input") if port.name in self.data_inputs)
        vectors = random_vectors({port.pin(): port.type.width for port in ports}, cycles, seed)
        rng = random.Random(seed)
        for reset in dict.fromkeys((self.reset, *resets)):
            if reset and reset.pin.name in self.inputs:
                vectors[reset.pin] = random_reset_levels(rng, reset, cycles)
        rows = [{pin.name: column[k] for pin, column in vectors.items()} for k in range(cycles)]
        promises = promises_of(self._hardware, spacing or {}, several(steady), self.reset)
        return list(keeping(promises, rows))

    def beats(
        self,
        globs: Iterable[str],
        steady: Iterable[str],
        reset: str | None,
        rows: Sequence[Row],
        seed: int,
    ) -> Beats:
        """Reset the design, and give its input streams a beat from each row, with random stalls."""
        streams, signal = self.streams(globs, steady, reset)
        if not rows:
            raise InputError("there are no vectors, so no beat would be sent")
        driven = {p.name for e in streams for p in (e.valid, e.ready)} | {
            signal and signal.pin.name
        }
        for row in rows:
            if missing := [name for name in self.inputs if name not in row and name not in driven]:
                raise InputError(f"the input {missing[0]!r} has no value")
        inputs = [{name: row.get(name, 0) for name in self.inputs} for row in rows]
        return beats_of(self.step, streams, signal, inputs, random.Random(seed))

    def streams(
        self, globs: Iterable[str], steady: Iterable[str], reset: str | None
    ) -> tuple[tuple[Stream, ...], ResetSignal | None]:
        """Find the streams that some globs name, and the reset."""
        signal = self.own_reset(reset)
        promises = promises_of(self.entity, {}, several(steady), signal)
        others = {*promises.steady, *([signal.pin] if signal else ())}
        return streams_of(self.entity, several(globs), others), signal

    def completed(self, row: Row) -> dict[str, int]:
        """Return the row with the inputs that the simulator itself drives in a stepped design."""
        return {**self.defaults, **row}

    def gives_outputs(self, row: Row) -> bool:
        """Say whether a row's outputs count. They do not during the reset that ends a step."""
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
        """Say whether a cycle must come first: for the reset, or for registers with no start."""
        variables = state_variables(self.entity).values()
        return bool(self.reset) or any(v.initial.known != mask(v.width) for v in variables)

    def vcd(self) -> str:
        """Return the waveforms of the cycles so far, as the text of a VCD file."""
        if self._simulation is None:
            raise InputError("there is no cycle to write as a VCD")
        self._simulation.tracer.print_vcd(text := io.StringIO(), include_clock=True)
        return text.getvalue()

    def _start(self, state: Row) -> Any:
        """Make PyRTL's simulation, with the registers and the memory words that `state` sets."""
        import pyrtl

        registers = {}
        words = {
            self._state[Memory.kind, name]: _initial_words(memory)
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
    idle = [port for port in unused_clocks(entity) if is_pyrtl_name(port.name)]
    return replace(entity, elements=tuple(each for each in entity.elements if each not in idle))


def fitted(name: str, value: int, width: int) -> int:
    """Convert a value to an unsigned one of `width` bits. Raises InputError if it does not fit.

    A negative value is taken in two's complement.
    """
    if not -(1 << width - 1) <= value < 1 << width:
        raise InputError(f"{value:#x} does not fit in the {width} bits of {name!r}")
    return value % (1 << width)


def _without_initial_words(entity: Entity) -> Entity:
    """Drop the initial contents of writable memories. PyRTL takes those from a simulation."""
    elements = (
        replace(each, initial=UNKNOWN) if isinstance(each, Memory) and each.writes else each
        for each in entity.elements
    )
    return replace(entity, elements=tuple(elements))


def _initial_words(memory: Memory) -> dict[int, int]:
    """Return the initial contents by address, up to the last word that is not 0."""
    digits = f"{memory.initial.value:b}"
    ends = range(len(digits), 0, -memory.width)
    words = (int(digits[max(0, end - memory.width) : end], 2) for end in ends)
    return dict(enumerate(words, memory.offset))
