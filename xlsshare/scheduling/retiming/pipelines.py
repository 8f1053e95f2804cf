"""Sees an entity as operators, with a number of registers on each wire between them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

from xlsshare.ir.boundary import Initial, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.clocks import wired_reset
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Condition, ResetSignal
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.state import state_variables
from xlsshare.ir.types import bits
from xlsshare.ir.wiring import coalesce
from xlsshare.proof.kernel.cycles import SymbolicCycle, reset_at
from xlsshare.proof.kernel.symbolic import NOTHING, Assumed, Bits, Symbols
from xlsshare.scheduling.registers import enables_of
from xlsshare.scheduling.unfolding import Unfolder
from xlsshare.support.collect import reachable

_MAX_ENABLES = 3  # that are tried
_MIN_SHARE_OF_BITS = 0.1  # fewer registers of one kind are not worth moving
ENABLE = Pin(
    "enable", ""
)  # stands among the sinks for the condition under which the registers load

Bit = tuple[Pin, int]  # of a register


class Kind(NamedTuple):
    """What registers must have in common to move together."""

    enable: int | None  # by its rank among the entity's enables
    in_reset: Literal["constant", "holds", "loads"]
    has_initial: bool
    reset_pin: tuple[bool, ...]  # if it has one, whether that is asynchronous


class Tap(NamedTuple):
    """Some bits of an operator or a source, as they were so many loads ago."""

    run: Run
    age: int


class Start(NamedTuple):
    """What a bit of a register holds after a reset, and at power-up. Each is 0 if it has none."""

    on_reset: int
    initial: int


@dataclass
class Pipeline:
    """An entity without its registers of one kind. Nodes are those of `b`."""

    entity: Entity
    reset: ResetSignal | None
    kind: Kind
    b: Builder
    like: Register  # one of that kind
    taps: dict[Bit, Tap] = field(default_factory=dict)  # what each of those registers holds
    starts: dict[tuple[int, int, int], Start] = field(default_factory=dict)  # by node, bit and age
    rests: dict[Pin, tuple[Register, list[int]]] = field(default_factory=dict)  # the bits that stay
    sinks: dict[Pin, list[Tap]] = field(default_factory=dict)
    operands: dict[int, list[list[Tap]]] = field(default_factory=dict)  # of each operator
    copies: dict[int, int] = field(default_factory=dict)  # of the entity's operators
    recomputed: frozenset[int] = frozenset()  # these get no register: each reader has a copy

    def edges(self) -> Iterator[tuple[int | None, Tap]]:
        """List each wire, with the operator that reads it, or with None for a sink."""
        readers = [*self.operands.items(), (None, list(self.sinks.values()))]
        for reader, values in (each for each in readers if each[0] not in self.recomputed):
            taps = reachable((tap for value in values for tap in value), self._behind)
            stored = (tap for tap in sorted(taps) if tap.run.base not in self.recomputed)
            yield from ((reader, tap) for tap in stored if tap.run.base != CONSTANT)

    def _behind(self, tap: Tap) -> Iterator[Tap]:
        for value in self.operands[tap.run.base] if tap.run.base in self.recomputed else ():
            yield from (Tap(run, age + tap.age) for run, age in value)

    def with_copies(self) -> "Pipeline":
        """Let each reader have a copy of the operators that only widen one value.

        The products of a transposed filter are such. It is smaller to delay the sample than them.
        """
        roots: dict[int, int] = {}
        for at, values in self.operands.items():
            taps = [tap for value in values for tap in value if tap.run.base != CONSTANT]
            read = {roots.get(tap.run.base, tap.run.base) for tap in taps}
            is_unary = len(read) == 1 and not any(tap.age for tap in taps)
            if is_unary and self.b.width(min(read)) < self.b.width(at):
                roots[at] = min(read)
        return replace(self, recomputed=frozenset(roots))


def pipelines_of(
    entity: Entity, reset: ResetSignal | None, kept: Collection[str], done: Collection[object] = ()
) -> Iterator[Pipeline]:
    """Yield a pipeline for each kind of register that is not `done`, the commonest first."""
    enables = enables_of(entity, _MAX_ENABLES)
    kinds = _kinds(entity, reset, enables, kept)
    total = sum(each.width for each in state_variables(entity).values())
    for kind, count in Counter(kinds.values()).most_common():
        if kind not in done and count >= _MIN_SHARE_OF_BITS * total:
            enable = None if kind.enable is None else enables[kind.enable]
            members = [bit for bit, own in kinds.items() if own == kind]
            yield _Tracer(entity, reset, kind, enable, members).pipeline


def _kinds(
    entity: Entity, reset: ResetSignal | None, enables: Sequence[Condition], kept: Collection[str]
) -> dict[Bit, Kind]:
    """Sort the bits of the registers that may move by their kind."""
    symbols, cycle, graph = Symbols(), SymbolicCycle(entity), entity.graph
    on, off = (symbols.supply(reset_at(reset, is_on=is_on)) for is_on in (True, False))
    in_reset, running = cycle.run(symbols, on), cycle.run(symbols, off)
    disabled = [cycle.run(symbols, off, cycle.case(symbols, off, e, holds=False)) for e in enables]
    frozen = fan_in(graph.nodes, (graph.sinks[sink.pin] for sink in entity.sinks if sink.frozen))
    pinned = {graph.nodes[at].pin for at in frozen}
    pinned |= {node.pin for each in entity.assumptions for node in each.circuit}
    variables, found = state_variables(entity), dict[Bit, Kind]()
    for register in entity.each(Register):
        pin, style = register.pin("q"), register.reset
        is_kept = register.attributes or register.name in kept or pin in pinned
        has_another_reset = style and (not reset or wired_reset(register, graph) != reset)
        if is_kept or has_another_reset or pin not in graph.sources:
            continue
        for k, own in enumerate(symbols.named(pin, register.type.width)):
            enable = next((n for n, values in enumerate(disabled) if values[pin][k] == own), None)
            has_initial = bool(variables[pin].initial.known >> k & 1)
            kind = Kind(enable, "loads", has_initial, (style.asynchronous,) if style else ())
            if reset and in_reset[pin][k] < 2:
                found[pin, k] = kind._replace(in_reset="constant")
            elif in_reset[pin][k] == running[pin][k]:
                found[pin, k] = kind
            elif in_reset[pin][k] == own:
                found[pin, k] = kind._replace(in_reset="holds")
    return found


class _Tracer:
    """Follows each register of a kind back to the operator or the source whose value it delays."""

    def __init__(
        self,
        entity: Entity,
        reset: ResetSignal | None,
        kind: Kind,
        enable: Condition | None,
        members: Sequence[Bit],
    ) -> None:
        """Copy the logic as it is, and again as it is while the registers load. Then trace it."""
        self._unfolder = unfolder = Unfolder()
        self._cycle, self._variables = SymbolicCycle(entity), state_variables(entity)
        registers = {each.pin("q"): each for each in entity.each(Register)}
        self.pipeline = Pipeline(entity, reset, kind, unfolder.b, registers[members[0][0]])
        sources = {p: unfolder.source(p, n.width) for n in self._cycle.nodes if (p := n.pin)}
        always = self._copied(sources)
        running = sources | reset_at(reset, is_on=False)
        supply, symbols = unfolder.symbols.supply(running), unfolder.symbols
        case = self._cycle.case(symbols, supply, enable, holds=True) if enable else NOTHING
        loads = self._copied(running, case)
        self._loads = {
            (pin, k): unfolder.wire(loads[self._cycle.next_state[pin]][k]) for pin, k in members
        }
        for at, node in enumerate(entity.graph.nodes):
            copy = unfolder.wire(loads[at][-1]).base if node.is_operator else CONSTANT
            if copy != CONSTANT and unfolder.b.origins[copy] == entity.graph.origins[at]:
                self.pipeline.copies[at] = copy
        self._in_reset = self._cycle.run(symbols, symbols.supply(reset_at(reset, is_on=True)))
        for bit in members:
            self._trace(bit)
        sinks = {pin: always[at] for pin, at in entity.graph.sinks.items()}
        if enable:
            sinks[ENABLE] = (always[enable.node][0] ^ enable.level ^ 1,)
        self._split_registers(registers, sinks)
        self._connect(sinks)

    def _copied(self, sources: Mapping[Pin, Bits], case: Assumed = NOTHING) -> list[Bits]:
        origins, supply = self.pipeline.entity.graph.origins, self._unfolder.symbols.supply(sources)
        return self._unfolder.copy(self._cycle.nodes, origins, supply, case)

    def _bit_at(self, wire: Run) -> Bit | None:
        pin = None if wire.base == CONSTANT else self.pipeline.b.nodes[wire.base].pin
        return (pin, wire.start) if pin else None

    def _trace(self, first: Bit) -> None:
        """Give a bit its tap, after those that it loads from. One that can have none stays."""
        taps, starts, chain = self.pipeline.taps, self.pipeline.starts, dict[Bit, None]()
        bit: Bit | None = first
        while bit in self._loads and bit not in taps and bit not in chain:
            chain[bit], bit = None, self._bit_at(self._loads[bit])
        if bit in chain:  # a ring of registers
            del self._loads[bit]
        for bit in (each for each in reversed(chain) if each in self._loads):
            run, age = self._tap_of(self._loads[bit])
            flip = run.start if run.base == CONSTANT else int(run.inverted)
            (pin, k), kind = bit, self.pipeline.kind
            start = Start(
                self._in_reset[pin][k] ^ flip if kind.in_reset == "constant" else 0,
                self._variables[pin].initial.value >> k & 1 ^ flip if kind.has_initial else 0,
            )
            if run.base == CONSTANT and start == (0, 0):
                taps[bit] = Tap(run, 0)
            elif run.base != CONSTANT and starts.setdefault((*run[:2], age + 1), start) == start:
                taps[bit] = Tap(run, age + 1)
            else:  # it starts otherwise than a register that delays the same bit
                del self._loads[bit]

    def _tap_of(self, wire: Run) -> Tap:
        bit = self._bit_at(wire)
        if bit is None or bit not in self.pipeline.taps:
            return Tap(wire, 0)
        run, age = self.pipeline.taps[bit]
        return Tap(run.invert() if wire.inverted else run, age)

    def _split_registers(self, registers: Mapping[Pin, Register], sinks: dict[Pin, Bits]) -> None:
        """Take the moving bits out of the `sinks`. What is left of a register becomes a new one."""
        for pin in dict.fromkeys(pin for pin, _ in self.pipeline.taps):
            old = registers[pin]
            own = {s.pin.role: sinks.pop(s.pin) for s in old.sinks() if s.pin in sinks}
            left = [k for k in range(old.type.width) if (pin, k) not in self.pipeline.taps]
            if left:
                new = replace(
                    old,
                    name=f"{old.name} rest",
                    type=bits(len(left)),
                    reset=old.reset and old.reset._replace(value=_gathered(old.reset.value, left)),
                    initial=Initial(*(_gathered(each, left) for each in old.initial)),
                    bounds=None,
                )
                self.pipeline.rests[pin] = new, left
                own["d"] = tuple(own["d"][k] for k in left)
                sinks |= {new.pin(role): value for role, value in own.items()}

    def _connect(self, sinks: Mapping[Pin, Bits]) -> None:
        """List the taps of the sinks, and of each operator that they need."""
        pipeline, b = self.pipeline, self.pipeline.b
        for pin, value in sinks.items():
            pipeline.sinks[pin] = self._taps(list(map(self._unfolder.wire, value)))
        pending = [tap.run.base for taps in pipeline.sinks.values() for tap in taps]
        while pending:
            at = pending.pop()
            if at != CONSTANT and at not in pipeline.operands and b.nodes[at].is_operator:
                pipeline.operands[at] = [self._taps(b.runs(arg)) for arg in b.nodes[at].args]
                pending += (tap.run.base for taps in pipeline.operands[at] for tap in taps)
        pipeline.operands = dict(sorted(pipeline.operands.items()))

    def _taps(self, runs: Sequence[Run]) -> list[Tap]:
        each_bit = (self._tap_of(run.cut(k, 1)) for run in runs for k in range(run.width))
        by_age = groupby(each_bit, key=lambda tap: tap.age)
        return [Tap(run, age) for age, taps in by_age for run in coalesce(t.run for t in taps)]


def _gathered(number: int, indices: Sequence[int]) -> int:
    return sum((number >> k & 1) << place for place, k in enumerate(indices))
