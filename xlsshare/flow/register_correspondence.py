"""Guesses, by simulation, in which bits of a result each register of its source lives."""

from collections.abc import Iterator, Mapping, Sequence

from xlsshare.analysis.liveness import Liveness, pinned_registers
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.facts import Facts
from xlsshare.ir.fields import Field, Fields
from xlsshare.ir.graph import Node, Pin, logic_behind
from xlsshare.ir.state import StateVariable, main_clock_variables, state_variables
from xlsshare.proof.kernel.edges import ALWAYS, RegisterLocation
from xlsshare.simulation.cycles import LANES, CycleSimulator
from xlsshare.simulation.stimulus import Stimulus
from xlsshare.solvers.bdd import TRUE
from xlsshare.transforms.canonicalize import canonicalize
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_CYCLES = 300

Samples = dict[Pin, list[int]]  # what each register held, in every cycle and lane


def correspondences(context: PassContext, result: Entity) -> Iterator[dict[Pin, RegisterLocation]]:
    """Yield guesses at where the result holds each register of the original, and when.

    There is one for each choice of control registers that the optimizer has.
    """
    source, theirs = context.original, state_variables(result)
    ours = {pin: v for pin, v in state_variables(source).items() if pin.kind == Register.kind}
    staying = [pin for pin in ours if pin in theirs and pin in source.graph.sources]
    renamed, samples = dict(_renamed(ours, theirs)), None
    for live in _when_live(context):
        locations = {pin: RegisterLocation((field,)) for pin, field in renamed.items()}
        for pin in staying:
            own = Field(pin.name, 0, min(ours[pin].width, theirs[pin].width))
            locations[pin] = RegisterLocation((own,), live.get(pin, ALWAYS))
        for pin in (pin for pin in live if pin not in locations):
            before, after = samples = samples or _simulated(source, result, context.facts)
            hosts = {each: after[each] for each in staying if each in live and each in after}
            count = len(before[pin])
            rows = [k for k, bit in enumerate(evaluate_nodes(live[pin], before, count)[-1]) if bit]
            wanted = _columns(before[pin], rows, ours[pin].width)
            found = {e.name: _columns(hosts[e], rows, theirs[e].width) for e in hosts}
            if fields := _matching_fields(wanted, found):
                locations[pin] = RegisterLocation(fields, live[pin])
        yield locations


def _renamed(
    ours: Mapping[Pin, StateVariable], theirs: Mapping[Pin, StateVariable]
) -> Iterator[tuple[Pin, Field]]:
    """Find the narrowed registers that got a number, since an output port kept their name."""
    for pin, variable in theirs.items():
        name, _, number = pin.name.rpartition("_")
        old = pin._replace(name=name)
        is_renamed = number.isdigit() and pin not in ours and old in ours and old not in theirs
        if is_renamed and variable.width < ours[old].width:
            yield old, Field(pin.name, 0, variable.width)


def _when_live(context: PassContext) -> Iterator[dict[Pin, tuple[Node, ...]]]:
    """Build a circuit for the liveness of each register that is sometimes dead, in each way."""
    entity = canonicalize(TransformLog(context.original), context, Level.IDIOMS).entity
    known = context.manager.bdd, context.facts, pinned_registers(entity, context.facts, ())
    for only_state_machines in (False, True):
        liveness = Liveness(entity, *known, only_state_machines=only_state_machines)
        b, found = Builder(entity.graph), {}
        for at, when in liveness.live.items():
            if when != TRUE:
                is_live = liveness.conditions.transcribe(b, when, {})
                found[liveness.variables[at].pin] = logic_behind(b.nodes, is_live)
        yield found
        if not liveness.has_tested_data:
            break


def _simulated(source: Entity, result: Entity, facts: Facts) -> tuple[Samples, Samples]:
    """Simulate both from their reset on, and give the values of their registers."""
    simulators = [CycleSimulator.of(e, main_clock_variables(e), LANES) for e in (source, result)]
    samples: list[Samples] = [{pin: [] for pin in each.state} for each in simulators]
    stimulus = Stimulus(source.graph.nodes + result.graph.nodes, facts, LANES)
    in_reset = stimulus.reset_cycle(simulators[0].state).vectors
    for simulator in simulators:
        simulator.step(in_reset, range(LANES))
    for _ in range(_CYCLES):
        draw = stimulus.next_cycle(simulators[0].state)
        for simulator, own in zip(simulators, samples, strict=True):
            simulator.step(*draw)
            for pin, values in simulator.state.items():
                own[pin] += values
    return samples[0], samples[1]


def _columns(values: Sequence[int], rows: Sequence[int], width: int) -> list[str]:
    """Give, for each bit of a register, its values in some samples."""
    text = "".join(f"{values[row]:0{width}b}" for row in rows)
    return [text[width - 1 - k :: width] for k in range(width)]


def _matching_fields(wanted: list[str], hosts: Mapping[str, list[str]]) -> Fields:
    """Cover some bits with the longest fields that had their values. Give none if that fails."""
    starts: dict[str, list[tuple[str, int]]] = {}
    for name, columns in hosts.items():
        for low, column in enumerate(columns):
            starts.setdefault(column, []).append((name, low))

    def field_at(done: int, name: str, low: int) -> Field:
        pairs = list(zip(wanted[done:], hosts[name][low:], strict=False))
        return Field(name, low, next((k for k, (x, y) in enumerate(pairs) if x != y), len(pairs)))

    fields, done = list[Field](), 0
    while len(set(wanted[max(0, done - 1) :])) > 1 or not fields:  # the rest repeats the sign
        options = [field_at(done, *start) for start in starts.get(wanted[done], ())]
        if not options:
            return ()
        fields.append(max(options, key=lambda field: (field.width, -field.low)))
        done += fields[-1].width
    return tuple(fields)
