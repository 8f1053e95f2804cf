"""Compares two entities on random values: of their inputs and state, or over cycles from reset."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.boundary import Memory, Register
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import Vectors, evaluate_nodes, random_vectors
from xlsshare.ir.facts import NO_FACTS, Facts
from xlsshare.ir.graph import Pin
from xlsshare.ir.ops import mask
from xlsshare.ir.read_ports import address_pin
from xlsshare.ir.state import StateVariable, main_clock_variables, state_variables
from xlsshare.solvers import decide

_MIN_VECTORS, _MAX_VECTORS = 16, 512
_MAX_EVALUATIONS = 200_000  # of nodes; this takes a fraction of a second
LANES = 4  # runs from reset, side by side
_RESET_RATE = 0.02  # of later cycles
_EXAMPLE_BUDGET = 20_000  # the solver's steps, to find values that the assumptions allow

Columns = dict[Pin, Sequence[int]]


class Difference(NamedTuple):
    """Values of the sources for which one sink differs."""

    inputs: Mapping[Pin, int]
    sink: Pin
    values: tuple[int, int]

    def __str__(self) -> str:
        inputs = ", ".join(f"{pin}={value}" for pin, value in self.inputs.items())
        ours, theirs = self.values
        return f"{self.sink} is {ours} in one and {theirs} in the other, for {inputs}"


def vector_count(nodes: int) -> int:
    return max(_MIN_VECTORS, min(_MAX_VECTORS, _MAX_EVALUATIONS // (nodes + 1)))


def first_difference(one: Entity, other: Entity, facts: Facts = NO_FACTS) -> Difference | None:
    """Simulate two entities with the same boundary, and give the first difference, if any."""
    count = vector_count(len(one.graph.nodes) + len(other.graph.nodes))
    stimulus = Stimulus([one, other], facts)
    vectors = stimulus.vectors(count, 0, {})
    seen = [Run(entity, []).step(vectors, count) for entity in (one, other)]
    return difference_in(one, seen, vectors, stimulus.allowed(vectors, count))


def first_difference_from_reset(
    one: Entity, other: Entity, facts: Facts, physical_registers: Mapping[str, str]
) -> Difference | None:
    """Simulate an entity and its result, from a state that the first reaches by its reset.

    `physical_registers` maps each register whose value may differ to the one that holds it.
    """
    ours = Run(one, main_clock_variables(one))
    variables = state_variables(other)
    theirs = Run(other, [variables[pin] for pin in ours.state if pin in variables])
    stimulus = Stimulus([one, other], facts)
    if facts.after_reset:
        vectors = stimulus.in_reset(ours.state)
        if len(stimulus.allowed(vectors, LANES)) < LANES:
            return None
        ours.step(vectors, LANES, range(LANES))
    for pin, variable in state_variables(one).items():
        if pin.name in physical_registers:
            physical = variables[pin._replace(name=physical_registers[pin.name])]
            ours.state[pin] = [physical.initial.value & mask(variable.width)] * LANES
    theirs.state = {pin: ours.state[pin] for pin in theirs.state}
    cycles = vector_count(len(one.graph.nodes) + len(other.graph.nodes)) // LANES
    for vectors, lanes in stimulus.cycles(cycles, ours):
        seen = [run.step(vectors, LANES, lanes) for run in (ours, theirs)]
        if found := difference_in(one, seen, vectors | ours.previous, lanes, physical_registers):
            return found
    return None


def difference_in(
    entity: Entity,
    seen: Sequence[Columns],
    vectors: Vectors,
    rows: Collection[int],
    ignored: Collection[str] = (),
) -> Difference | None:
    """The first sink that differs while its guard holds, but for those of `ignored` registers."""
    for sink in entity.sinks:
        is_read_address = sink.pin.kind == Memory.kind and sink.pin.role.startswith("read")
        if is_read_address or (sink.pin.kind == Register.kind and sink.pin.name in ignored):
            continue
        ours, theirs = seen[0][sink.pin], seen[1].get(sink.pin)
        for row in rows if theirs is not None and ours != theirs else ():
            assert theirs
            if ours[row] != theirs[row] and (not sink.guard or seen[0][sink.guard][row]):
                inputs = {pin: column[row] for pin, column in vectors.items()}
                return Difference(inputs, sink.pin, (ours[row], theirs[row]))
    return None


class Run:
    """Steps an entity in several lanes at once. Only `variables` keep their state."""

    def __init__(self, entity: Entity, variables: Sequence[StateVariable]) -> None:
        self._sinks, self._circuit = entity.graph.sinks, Circuit(entity.graph.nodes)
        self._next = {each.pin: each.next_value(self._circuit, self._sinks) for each in variables}
        self.state: Columns = {each.pin: [each.initial.value] * LANES for each in variables}
        self.previous = self.state
        nodes = (node for node in entity.graph.nodes if node.pin and node.pin.kind == Memory.kind)
        self._reads = {node.pin: node.width for node in nodes if node.pin}

    def step(self, vectors: Vectors, count: int, advancing: Collection[int] = ()) -> Columns:
        """The values of the sinks. The lanes in `advancing` then take a clock edge."""
        sources = {**vectors, **self.state}
        for _ in range(len(self._reads) + 1):  # an address may depend on a word that is read
            values = evaluate_nodes(self._circuit.nodes, sources, count)
            words = {
                pin: _words(pin, values[self._sinks[address_pin(pin)]], width)
                for pin, width in self._reads.items()
            }
            if all(sources[pin] == column for pin, column in words.items()):
                break
            sources |= words
        self.previous = self.state
        self.state = {
            pin: [values[at][k] if k in advancing else self.state[pin][k] for k in range(count)]
            for pin, at in self._next.items()
        }
        return {pin: values[at] for pin, at in self._sinks.items()}


def _words(data: Pin, addresses: Sequence[int], width: int) -> list[int]:
    """What a memory holds: anything, but the same for every port that reads one address."""
    seeds = (f"{data.name} {row} {address:x}" for row, address in enumerate(addresses))
    return [random.Random(seed).getrandbits(width) for seed in seeds]


class Stimulus:
    """Random values for the sources of some entities, such as the assumptions allow."""

    def __init__(self, entities: Sequence[Entity], facts: Facts) -> None:
        self._reset, self._assumed = facts.reset, Circuit()
        holds = self._assumed.all([self._assumed.paste(each.circuit) for each in facts.assumptions])
        nodes = [node for entity in entities for node in entity.graph.nodes] + self._assumed.nodes
        self._widths = {node.pin: node.width for node in nodes if node.pin}
        self._examples: list[Mapping[Pin, int]] = []
        if facts.assumptions:
            never = Circuit(self._assumed.nodes)
            never.not_(holds)
            self._examples += filter(None, [decide(never.nodes, _EXAMPLE_BUDGET).counterexample])

    def allowed(self, vectors: Vectors, count: int) -> list[int]:
        """The rows in which the assumptions hold."""
        holds = evaluate_nodes(self._assumed.nodes, vectors, count)[-1]
        return [row for row in range(count) if holds[row]]

    def vectors(self, count: int, seed: int, fixed: Columns) -> Columns:
        """Random rows. One that breaks an assumption takes values from one that did not."""
        vectors, rng = random_vectors(self._widths, count, seed), random.Random(seed)
        allowed = self.allowed(vectors | fixed, count)
        if pins := self._assumed.sources:
            self._examples += ({pin: vectors[pin][row] for pin in pins} for row in allowed)
        for row in sorted({*range(count)} - {*allowed}) if self._examples else ():
            for pin, value in rng.choice(self._examples).items():
                vectors[pin][row] = value
        return {**vectors, **fixed}

    def in_reset(self, state: Columns) -> Columns:
        reset = {self._reset.pin: [self._reset.level] * LANES} if self._reset else {}
        return self.vectors(LANES, 0, state | reset)

    def cycles(self, count: int, run: Run) -> Iterator[tuple[Columns, list[int]]]:
        """For each cycle, its inputs, with a reset now and then; and the lanes that may take it."""
        rng = random.Random(0)
        for cycle in range(count):
            fixed = dict(run.state)
            if self._reset:
                levels = [self._reset.level ^ (rng.random() > _RESET_RATE) for _ in range(LANES)]
                fixed.setdefault(self._reset.pin, levels)
            vectors = self.vectors(LANES, cycle + 1, fixed)
            yield vectors, self.allowed(vectors, LANES)
