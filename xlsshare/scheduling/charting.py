"""Describes a schedule that was built, as a chart and as folds."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from xlsshare.analysis.wording import operand_in_words
from xlsshare.ir.boundary import Memory
from xlsshare.ir.graph import Graph, Origin, Pin
from xlsshare.scheduling.chart import AddedRegister, Chart, Unit, Usage
from xlsshare.scheduling.problem import UNIT_KINDS, kind_of
from xlsshare.scheduling.search import Built
from xlsshare.support.collect import grouped
from xlsshare.transforms.remarks import Fold, Operator, copy_name, operator_at

_MAX_LISTED_OPERANDS = 4


class _Copies:
    """Numbers the operators that have one name, as the copies of a loop's body do."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        operators = (at for at, node in enumerate(graph.nodes) if node.is_operator)
        by_name = grouped((graph.name(at), at) for at in operators)
        repeated = (alike for alike in by_name.values() if len(alike) > 1)
        self._numbers = {at: number for alike in repeated for number, at in enumerate(alike)}

    def name(self, at: int) -> str:
        return copy_name(self._graph.name(at), self._numbers.get(at))

    def told_apart(self, operator: Operator, at: int) -> Operator:
        """Give an operator its number and its operands, if others have its name."""
        if at not in self._numbers:
            return operator
        nodes = self._graph.nodes
        operands = [operand_in_words(nodes, arg, self._short_name) for arg in nodes[at].args]
        if len(operands) > _MAX_LISTED_OPERANDS:
            operands[_MAX_LISTED_OPERANDS - 1 :] = ["..."]
        return replace(operator, copy=self._numbers[at], operands=tuple(operands))

    def _short_name(self, at: int) -> str:
        return self.name(at).rpartition("/")[2]


def chart_of(built: Built, *, is_exact: bool) -> Chart:
    """Describe a schedule for reports: its units, its added registers and their use."""
    datapath, interval = built.datapath, built.hardware.stepping.interval
    waiting, graph = interval - datapath.problem.phases, built.adapted.transformation.after
    registers, copies = [], _Copies(built.log.entity.graph)

    def name_of(at: int) -> str:
        if at in built.adapted.made_for:
            return copies.name(built.adapted.made_for[at])
        return str(graph.nodes[at].pin or graph.name(at))

    for carrier in built.hardware.carriers:
        loads = {first: bit for each in carrier.store.loads[::-1] for first, bit in each.items()}
        values = {
            waiting + phase: name_of(bit.base)
            for first, bit in sorted(loads.items())
            for phase in range(first + 1, carrier.store.until[first] + 1)
            if bit.base >= 0 and waiting + phase < interval
        }
        registers.append(AddedRegister(carrier.name, carrier.width, values))
    units = tuple(unit for unit, _ in _units(built, waiting))
    counter, usage = built.hardware.stepping.counter.name, tuple(_usage(built))
    bits = (interval - 1).bit_length()
    return Chart(interval, waiting, units, tuple(registers), usage, is_exact, counter, bits)


def _usage(built: Built) -> Iterator[Usage]:
    """Count the netlist's units of each kind, and the operators that stand on them."""
    nodes, units = built.adapted.transformation.after.nodes, built.estimate.units
    operators = Counter(units)
    for members in filter(None, built.adapted.units.values()):
        operators[kind_of(nodes[members[0]].op)] += len(members) - 1
    for kind in UNIT_KINDS:
        if units[kind]:
            least = ceil(operators[kind] / built.hardware.stepping.interval)
            yield Usage(kind, operators[kind], units[kind], least)


def folds_of(built: Built) -> dict[Origin, Fold]:
    """Describe each shared unit of a schedule as a fold."""
    name = built.hardware.stepping.entity.name
    return {
        Origin(unit.name): Fold(
            unit.name, unit.op, unit.width, tuple(unit.operators.values()), saving, name
        )
        for unit, saving in _units(built, 0)
        if len(unit.operators) > 1
    }


def _units(built: Built, waiting: int) -> Iterator[tuple[Unit, float]]:
    """List each shared or arithmetic unit, the largest first, with what sharing it saves."""
    datapath, graph, tasks = built.datapath, built.log.entity.graph, built.datapath.tasks
    counter, copies = built.hardware.stepping.counter.name, _Copies(graph)
    by_area = sorted(datapath.members.items(), key=lambda item: -tasks[item[1][0]].area)
    for number, members in by_area:
        is_shared, is_arithmetic = len(members) > 1, datapath.kind(number) is not None
        saving = max(0.0, sum(tasks[task].area for task in members) - datapath.area(number))
        if is_shared and isinstance(tasks[members[0]].subject, Pin):
            yield _read_port(built, members, waiting), saving
            continue
        if not (built.adapted.units.get(number) if is_shared else is_arithmetic):
            continue
        operators = {}
        for task in sorted(members, key=lambda task: datapath.slots[task].phase):
            node = tasks[task].subject
            assert isinstance(node, int)
            mapping = built.adapted.mappings.get(node, "")
            phase = datapath.slots[task].phase
            operator = operator_at(graph, node, mapping, f"{counter} == {phase}")
            operators[waiting + phase] = copies.told_apart(operator, node)
        own = next(iter(operators.values()))
        name = copy_name(own.name, own.copy)
        if is_shared:
            name = built.hardware.unit_names[number]
            own = operator_at(built.adapted.transformation.after, built.adapted.units[number][0])
        yield Unit(name, own.op, own.width, is_arithmetic, operators), saving


def _read_port(built: Built, members: Sequence[int], waiting: int) -> Unit:
    """Describe a port on which several reads take turns."""
    stepping, datapath = built.hardware.stepping, built.datapath
    memories, reads = {each.name: each for each in stepping.entity.each(Memory)}, {}
    for task in sorted(members, key=lambda task: datapath.slots[task].phase):
        pin, phase = datapath.tasks[task].subject, datapath.slots[task].phase
        assert isinstance(pin, Pin)
        memory, when = memories[pin.name], f"{stepping.counter.name} == {phase}"
        name = str(pin).removesuffix(".data")
        reads[waiting + phase] = Operator(name, "read", memory.width, memory.place, condition=when)
        port = stepping.ports[pin]
    name = str(port).removesuffix(".data")
    return Unit(name, "read", memory.width, is_arithmetic=True, operators=reads)
