"""Builds a pipeline with its registers in their new places, and works out what they start from."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from xlsshare.ir.boundary import UNKNOWN, Initial, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.facts import Condition
from xlsshare.ir.fields import register_pin
from xlsshare.ir.graph import Origin, Pin, fan_in
from xlsshare.ir.ops import mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import follow
from xlsshare.proof.retiming import Retiming, StateMap
from xlsshare.scheduling.registers import NewEntity
from xlsshare.scheduling.retiming.pipelines import ENABLE, Pipeline, Start, Tap
from xlsshare.support.deadline import check_time

Moment = tuple[int, int]  # a node, and how many loads ago the original computed the value
Starts = dict[Pin, Start]  # by register; each part has all its bits


class _Placement:
    """The registers that some lags leave, each with the bits of the one value that it holds."""

    def __init__(self, pipeline: Pipeline, lags: Mapping[int, int]) -> None:
        self.pipeline, self.lags = pipeline, lags
        masks = Counter[Moment]()
        for reader, (run, age) in pipeline.edges():
            masks[run.base, age + (0 if reader is None else self.lag(reader))] |= run.bits
        for base, oldest in sorted(masks, reverse=True):
            age = oldest
            while age > self.lag(base) and masks[base, age] & ~masks[base, age - 1]:
                masks[base, age - 1] |= masks[base, age]
                age -= 1
        self.bits = {
            (base, age): [k for k in range(bits.bit_length()) if bits >> k & 1]
            for (base, age), bits in sorted(masks.items())
            if age > self.lag(base)
        }
        names = NewEntity(pipeline.entity, pipeline.b, None)
        self.pins = {
            (base, age): register_pin(
                names.fresh_name(f"{self._stem(base)}_d{age - self.lag(base)}")
            )
            for base, age in self.bits
        }
        self.rests = {
            pin: replace(rest, name=names.fresh_name(rest.name.replace(" ", "_")))
            for pin, (rest, _) in pipeline.rests.items()
        }

    def lag(self, base: int) -> int:
        return self.lags.get(base, 0)

    def is_stored(self, base: int, age: int) -> bool:
        return age > self.lag(base) and base not in self.pipeline.recomputed

    def _stem(self, base: int) -> str:
        pin, origin = self.pipeline.b.nodes[base].pin, self.pipeline.b.origins[base]
        name = pin.name if pin else origin.name if origin else "stage"
        return re.sub(r"\W+|^(?=\d)", "_", name, flags=re.ASCII)


class _Values:
    """Builds the values that the original has at any moment, from one placement's registers."""

    def __init__(self, placement: _Placement) -> None:
        self.b, self._placement, self._pipeline = Builder(), placement, placement.pipeline
        self._runs: dict[Moment, list[Run]] = {}

    def of(self, taps: Sequence[Tap], lag: int = 0) -> int:
        """Build some taps, as a reader with this lag sees them."""
        self._build([(run.base, age + lag) for run, age in taps if run.base != CONSTANT])
        return self._wire(taps, lag)

    def _wire(self, taps: Sequence[Tap], lag: int) -> int:
        return self.b.wire(
            piece
            for run, age in taps
            for piece in (
                [run] if run.base == CONSTANT else follow(run, self._runs[run.base, age + lag])
            )
        )

    def _build(self, wanted: list[Moment]) -> None:
        """Build some moments, each after those that it reads."""
        reads: dict[Moment, list[Moment]] = {}
        while wanted:
            if (moment := wanted.pop()) not in self._runs and moment not in reads:
                reads[moment] = list(self._read_by(moment))
                wanted += reads[moment]
        for moment in TopologicalSorter(reads).static_order():
            if moment not in self._runs:
                check_time()
                self._runs[moment] = self.b.runs(self._value(*moment))

    def _read_by(self, moment: Moment) -> Iterator[Moment]:
        base, age = moment
        for taps in (
            self._pipeline.operands.get(base, ())
            if not self._placement.is_stored(base, age)
            else ()
        ):
            yield from ((run.base, age + own) for run, own in taps if run.base != CONSTANT)

    def _value(self, base: int, age: int) -> int:
        b, placement, node = self.b, self._placement, self._pipeline.b.nodes[base]
        if placement.is_stored(base, age):
            return self._spread(placement.pins[base, age], placement.bits[base, age], node.width)
        if node.pin in placement.rests:
            left = self._pipeline.rests[node.pin][1]
            return self._spread(placement.rests[node.pin].pin("q"), left, node.width)
        args = tuple(self._wire(taps, age) for taps in self._pipeline.operands.get(base, ()))
        b.origin = self._pipeline.b.origins[base]
        return b.unsimplified(node._replace(args=args))

    def _spread(self, pin: Pin, indices: Sequence[int], width: int) -> int:
        """Put a register's bits at some places of a value, which is 0 elsewhere."""
        source = self.b.source(pin, len(indices))
        held = {k: Run(source, place, 1) for place, k in enumerate(indices)}
        return self.b.wire(held.get(k, Run(CONSTANT, 0, 1)) for k in range(width))


def _taps_of(moment: Moment, indices: Sequence[int]) -> list[Tap]:
    return [Tap(Run(moment[0], k, 1), moment[1]) for k in indices]


class Retimer:
    """Builds the retiming that some lags describe."""

    def __init__(self, pipeline: Pipeline, lags: Mapping[int, int]) -> None:
        """Place the middle's registers. One that the original does not have starts from 0."""
        self._pipeline, self._result = pipeline, _Placement(pipeline, lags)
        self._middle = middle = _Placement(pipeline, {at: max(0, lag) for at, lag in lags.items()})
        self._starts: Starts = {}
        for (base, age), indices in middle.bits.items():
            own = [pipeline.starts.get((base, k, age), Start(0, 0)) for k in indices]
            numbers = (
                sum(bit << k for k, bit in enumerate(part)) for part in zip(*own, strict=True)
            )
            self._starts[middle.pins[base, age]] = Start(*numbers)
        self._needed = _Placement(replace(pipeline, recomputed=frozenset()), {}).bits
        self._original_state = self._state_of_the_original()

    @property
    def flip_flops(self) -> int:
        """How many the moving registers have in the result."""
        return sum(map(len, self._result.bits.values()))

    def unfit_operators(self) -> set[int]:
        """List the operators that, from the middle's start, do not give the original's."""
        pipeline, found = self._pipeline, self._starts_of(self._original_state)
        unfit = set()
        for (pin, k), (run, age) in pipeline.taps.items():
            if run.base != CONSTANT and not self._original_state.unread[pin] >> k & 1:
                has = pipeline.kind.in_reset == "constant", pipeline.kind.has_initial
                parts = zip(has, found[pin], pipeline.starts[(*run[:2], age)], strict=True)
                if any(is_set and own >> k & 1 ^ run.inverted != bit for is_set, own, bit in parts):
                    unfit.add(run.base)
        return unfit

    def retiming(self) -> Retiming:
        values, result = _Values(self._middle), self._result
        state = {
            result.pins[moment]: values.of(_taps_of(moment, indices))
            for moment, indices in result.bits.items()
        }
        for pin, rest in result.rests.items():
            own = self._middle.rests[pin]
            if own != rest:
                state[rest.pin("q")] = values.b.source(own.pin("q"), own.type.width)
        result_state = StateMap(values.b.finish(state), {})
        middle, enable = self._entity(self._middle, self._starts)
        entity, _ = self._entity(result, self._starts_of(result_state))
        reset = self._pipeline.reset
        return Retiming(entity, middle, self._original_state, result_state, reset, enable)

    def _state_of_the_original(self) -> StateMap:
        pipeline, values, state, unread = self._pipeline, _Values(self._middle), {}, Counter[Pin]()
        needed = {(base, k, age) for (base, age), bits in self._needed.items() for k in bits}
        for pin in dict.fromkeys(pin for pin, _ in pipeline.taps):
            source, taps = pipeline.b.source(pin, self._width(pin)), []
            for k in range(self._width(pin)):
                tap = pipeline.taps.get((pin, k), Tap(Run(source, k, 1), 0))
                if tap.age and (*tap.run[:2], tap.age) not in needed:
                    unread[pin] |= 1 << k
                    tap = Tap(Run(CONSTANT, 0, 1), 0)
                taps.append(tap)
            state[pin] = values.of(taps)
        return StateMap(values.b.finish(state), unread)

    def _width(self, pin: Pin) -> int:
        graph = self._pipeline.entity.graph
        return graph.nodes[graph.sources[pin]].width

    def _starts_of(self, state: StateMap) -> Starts:
        """Work out what some registers start from, given what the middle's do."""
        given = {pin: self._starts.get(pin, Start(0, 0)) for pin in state.logic.sources}
        values = evaluate_nodes(state.logic.nodes, given, len(Start._fields))
        return {pin: Start(*values[at]) for pin, at in state.logic.sinks.items()}

    def _entity(self, placement: _Placement, starts: Starts) -> tuple[Entity, Condition | None]:
        """Build the entity that has some registers. Also give their enable in it."""
        pipeline, values, kind = self._pipeline, _Values(placement), self._pipeline.kind
        b, new = values.b, NewEntity(pipeline.entity, values.b, pipeline.reset)
        moved = {pin for pin, _ in pipeline.taps}
        for element in pipeline.entity.elements:
            if not isinstance(element, Register) or element.pin("q") not in moved:
                new.elements.append(element)
        new.elements += placement.rests.values()
        names = {pipeline.rests[pin][0].name: rest.name for pin, rest in placement.rests.items()}
        for pin, taps in pipeline.sinks.items():
            new.sinks[pin._replace(name=names.get(pin.name, pin.name))] = values.of(taps)
        loads = enable = new.sinks.pop(ENABLE, None)
        if pipeline.reset and kind.in_reset == "holds":
            signal, b.origin = b.source(pipeline.reset.pin, 1), Origin("pipeline_loads")
            loads = b.not_(signal) if pipeline.reset.level else signal
            loads = loads if enable is None else b.and_(loads, enable)
        for (base, age), indices in placement.bits.items():
            pin, width = placement.pins[base, age], len(indices)
            new.add_register(
                pin.name,
                values.of(_taps_of((base, age - 1), indices)),
                loads,
                on_reset=starts[pin].on_reset if kind.in_reset == "constant" else None,
                initial=Initial(starts[pin].initial, mask(width)) if kind.has_initial else UNKNOWN,
                like=pipeline.like,
            )
        live = sorted(fan_in(b.nodes, new.sinks.values()))
        return new.finish(), Condition(live.index(enable), 1) if enable in live else None
