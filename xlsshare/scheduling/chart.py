"""A schedule as users see it: what each unit and each register does in each cycle."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil

from xlsshare.ir.graph import Origin
from xlsshare.scheduling.problem import UNIT_KINDS
from xlsshare.scheduling.search import Built
from xlsshare.transforms.remarks import Fold, Operator, operator_at


@dataclass(frozen=True)
class Unit:
    """A unit, shared or not, and its operator in each cycle of a step in which it has one."""

    name: str
    op: str
    width: int
    is_arithmetic: bool
    operators: Mapping[int, Operator]


@dataclass(frozen=True)
class AddedRegister:
    """A register that stepping added, and the value that it holds in each cycle that needs it."""

    name: str
    width: int
    values: Mapping[int, str]


@dataclass(frozen=True)
class Usage:
    """How many units of one kind a schedule has, and the least that could do its operators."""

    kind: str
    operators: int
    units: int
    least: int


@dataclass(frozen=True)
class Chart:
    """The schedule of one step. Cycles count from 0."""

    interval: int
    waiting: int  # cycles at the start in which nothing happens
    units: tuple[Unit, ...]
    registers: tuple[AddedRegister, ...]
    usage: tuple[Usage, ...]
    is_exact: bool  # whether CP-SAT solved its whole model to optimality


def chart_of(built: Built, *, is_exact: bool) -> Chart:
    """Describe a schedule for reports: its units, its added registers and their use."""
    datapath, interval = built.datapath, built.hardware.stepping.interval
    waiting, graph = interval - datapath.problem.phases, built.adapted.transformation.after
    registers = []
    for carrier in built.hardware.carriers:
        loads = {first: bit for each in carrier.store.loads[::-1] for first, bit in each.items()}
        values = {
            waiting + phase: str(graph.nodes[bit.base].pin or graph.name(bit.base))
            for first, bit in sorted(loads.items())
            for phase in range(first + 1, carrier.store.until[first] + 1)
            if bit.base >= 0 and waiting + phase < interval
        }
        registers.append(AddedRegister(carrier.name, carrier.width, values))
    counts, units = datapath.problem.operators_by_kind, built.estimate.units
    usage = (
        Usage(kind, counts[kind], units[kind], ceil(counts[kind] / interval))
        for kind in UNIT_KINDS
        if counts[kind]
    )
    listed = tuple(unit for unit, _ in _units(built, waiting))
    return Chart(interval, waiting, listed, tuple(registers), tuple(usage), is_exact)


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
    by_area = sorted(datapath.members.items(), key=lambda item: -tasks[item[1][0]].area)
    for number, members in by_area:
        is_shared, is_arithmetic = len(members) > 1, datapath.kind(number) is not None
        if not (built.adapted.units.get(number) if is_shared else is_arithmetic):
            continue
        operators = {}
        for task in sorted(members, key=lambda task: datapath.slots[task].phase):
            node = tasks[task].subject
            assert isinstance(node, int)
            mapping = built.adapted.mappings.get(node, "")
            phase = datapath.slots[task].phase
            operators[waiting + phase] = operator_at(graph, node, mapping, f"phase == {phase}")
        own = next(iter(operators.values()))
        name = own.name
        if is_shared:
            name = built.hardware.unit_names[number]
            own = operator_at(built.adapted.transformation.after, built.adapted.units[number][0])
        saving = sum(tasks[task].area for task in members) - datapath.area(number)
        yield Unit(name, own.op, own.width, is_arithmetic, operators), max(0.0, saving)
