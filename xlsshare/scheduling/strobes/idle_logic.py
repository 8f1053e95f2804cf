"""Finds costly logic whose operands stand still for some cycles before it is read."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xlsshare.ir.boundary import Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Condition, Promises
from xlsshare.ir.graph import Pin, fan_in
from xlsshare.ir.ops import GATES, Op
from xlsshare.ir.types import bits
from xlsshare.ir.wiring import bases_of
from xlsshare.proof.kernel.cycles import SymbolicCycle, observed, reset_at
from xlsshare.proof.kernel.symbolic import NOTHING, Bits, Symbols
from xlsshare.proof.pacing import IdleLogic, Spacing
from xlsshare.scheduling.registers import enables_of
from xlsshare.scheduling.unfolding import deciding
from xlsshare.solvers import decide
from xlsshare.support.collect import reachable

MAX_CYCLES = 64  # that are used, however many are idle
_MAX_ENABLES = 4  # that are tried
_MIN_SHARE_OF_AREA = 0.15  # of all the logic; less is not worth a counter and a schedule
_MAX_CONTROL_NODES = 1000
_BUDGET = 20_000  # the solver's steps, for one claim


class Candidate(NamedTuple):
    """Logic that only one condition reads, and the condition that loads most of its operands."""

    operators: set[int]
    reads: Condition
    loads: Condition
    standing: set[Pin]  # the sources that stand still otherwise
    area: float  # of the operators that read only those


class IdleCycles:
    """The search in one entity. `areas` has the estimate of each node."""

    def __init__(self, entity: Entity, areas: Sequence[float], promises: Promises) -> None:
        self._entity, self._areas, self._promises = entity, areas, promises
        self._symbols, self._cycle = Symbols(), SymbolicCycle(entity)
        self._off = self._symbols.supply(reset_at(promises.reset, is_on=False))

    def candidates(self) -> list[Candidate]:
        """List the logic that would be worth stepping if it had idle cycles, the largest first."""
        graph, symbols, reset = self._entity.graph, self._symbols, self._promises.reset
        enables = enables_of(self._entity, _MAX_ENABLES)
        without = {each: self._values_without(each) for each in enables}
        in_reset = set[int]()
        if reset and enables:
            on = symbols.supply(reset_at(reset, is_on=True))
            in_reset = self._needed(symbols.evaluate(self._cycle.nodes, on, NOTHING))
        found, least = [], _MIN_SHARE_OF_AREA * sum(self._areas)
        for reads in enables:
            needed = self._needed(without[reads]) | in_reset
            idle = {k for k, node in enumerate(graph.nodes) if node.is_operator and k not in needed}
            for loads in enables if sum(self._areas[at] for at in idle) > least else ():
                standing = {*self._promises.steady, *self._held(without[loads])}
                moving = (at for pin, at in graph.sources.items() if pin not in standing)
                area = sum(
                    self._areas[at] for at in idle - reachable(moving, graph.users.__getitem__)
                )
                found.append(Candidate(idle, reads, loads, standing, area))
        return sorted((each for each in found if each.area > least), key=lambda each: -each.area)

    def _values_without(self, condition: Condition) -> list[Bits]:
        case = self._cycle.case(self._symbols, self._off, condition, holds=False)
        return self._symbols.evaluate(self._cycle.nodes, self._off, case)

    def _held(self, values: Sequence[Bits]) -> Iterator[Pin]:
        for pin, at in self._cycle.next_state.items():
            if values[at] == self._symbols.named(pin, len(values[at])):
                yield pin

    def _needed(self, values: Sequence[Bits]) -> set[int]:
        """Collect the nodes that a cycle needs, in a case that gives them these values."""
        nodes, roots = self._cycle.nodes, self._cycle.roots

        def read_by(at: int) -> Sequence[int]:
            op, _, args, _, _ = nodes[at]
            if op is Op.SELECT:
                return [
                    *nodes[at].tests,
                    *(args[k] for k in deciding(op, [values[x] for x in args])),
                ]
            if op in GATES and max(values[at]) < 2:
                return [arg for arg in args if min(values[arg]) < 2]
            return args

        return reachable((roots[pin] for pin in observed(roots)), read_by)

    def idle_cycles(self, candidate: Candidate, most: int = MAX_CYCLES) -> int:
        """Count the cycles that provably pass from a load or a reset to the next read."""
        spacing = Spacing(self._entity, candidate.loads, candidate.reads, self._promises)

        def is_too_many(cycles: int) -> bool:
            return not all(decide(claim, _BUDGET).holds for claim in spacing.claims(cycles))

        if spacing.size > _MAX_CONTROL_NODES or is_too_many(2):
            return 1
        return 2 + bisect_left(range(3, most + 1), True, key=is_too_many)

    def logic_of(self, candidate: Candidate, cycles: int) -> IdleLogic:
        """Copy a candidate, with all that it reads, into an entity of its own."""
        entity, graph, b = self._entity, self._entity.graph, Builder()
        others = (node for at, node in enumerate(graph.nodes) if at not in candidate.operators)
        values = [*graph.sinks.values(), *(x for n in others if n.is_operator for x in n.args)]
        read = {base for value in values for base in bases_of(graph.nodes, value)}
        roots = sorted(read & candidate.operators)
        image, inputs = dict[int, int](), dict[Pin, Pin]()
        for at in sorted(fan_in(graph.nodes, roots)):
            node, b.origin = graph.nodes[at], graph.origins[at]
            if node.pin:
                name = (
                    node.pin.name
                    if node.pin.kind == Register.kind
                    else f"{node.pin} ({node.pin.kind})"
                )
                inputs[Pin("input", name)], node = node.pin, node._replace(pin=Pin("input", name))
            args = tuple(image[arg] for arg in node.args)
            image[at] = b.unsimplified(node._replace(args=args))
        outputs = {Pin("output", f"result {k}"): at for k, at in enumerate(roots)}
        logic = b.finish({pin: image[at] for pin, at in outputs.items()})
        ports = [
            Port(p.name, "input", bits(logic.nodes[at].width)) for p, at in logic.sources.items()
        ]
        ports += [Port(p.name, "output", bits(graph.nodes[at].width)) for p, at in outputs.items()]
        alone = replace(Entity(entity.name, "module", logic, tuple(ports)), place=entity.place)
        late = frozenset(pin for pin, own in inputs.items() if own not in candidate.standing)
        return IdleLogic(
            alone, inputs, outputs, late, candidate.loads, candidate.reads, cycles, self._promises
        )
