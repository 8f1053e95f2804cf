"""Turns the logic of an entity into the tasks of a scheduling problem."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from xlsshare.binding.mapper import EquivalenceMapping, MappingOption
from xlsshare.cost.model import CostModel
from xlsshare.ir.boundary import Effect, Memory
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Origin, Pin, fan_in
from xlsshare.ir.ops import CHOICES, GATES, Op, Shape, mask
from xlsshare.ir.read_ports import address_pin, used_ports
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.state import state_variables
from xlsshare.ir.synchronous_reads import ReadRegisters
from xlsshare.ir.wiring import bases_of, known_bits, offsets
from xlsshare.proof.stepping import accesses, contents_of, memory_writes
from xlsshare.scheduling.problem import Binding, Piece, StateWrite, Task, UnitType
from xlsshare.support.collect import reachable
from xlsshare.transforms.context import PassContext

# An operator prefers the commonest type of unit on which it costs at most this much more.
_MAX_GROWTH = 1.5
_TYPICAL_MEMBERS = 4  # of a unit. Each has an adapter of its own, so that counts this many times.


class OnItsOwnOp(EquivalenceMapping):
    """Bitwise logic on a like unit that is at least as wide. It pays where whole cones repeat."""

    ops = GATES | CHOICES | {Op.PARITY, Op.TWO_STATE}

    def needs(self, b: Builder, original: int) -> Shape:
        return b.shape(original)

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        return list(map(b.resize, b.nodes[original].args, variant.operands))


class OnReadPort(EquivalenceMapping):
    """A read of a memory on another read's port. Its unit is a source, whose operand is an address.

    The schedule's proof covers it, so it has no adapter.
    """

    ops = (Op.SOURCE,)

    def needs(self, b: Builder, original: int) -> None:
        return None

    def operands(self, b: Builder, original: int, variant: Shape) -> Sequence[int]:
        return ()


def final_sinks(entity: Entity) -> list[Pin]:
    """List the sinks that count at the end of a step: outputs, and what is written to state."""
    pins = entity.visible_pins()
    pins += [pin for write in memory_writes(entity) for pin in write]
    writes = (write for each in state_variables(entity).values() for write in each.writes)
    pins += [pin for write in writes for pin in write if pin]
    return [pin for pin in pins if pin in entity.graph.sinks]


def tasks_of(
    entity: Entity,
    context: PassContext,
    may_write_early: Collection[Pin],
    late: Collection[Pin] = (),
) -> list[Task]:
    """Return an entity's tasks in topological order. `late` inputs come in the last phase."""
    maker = _TaskMaker(entity, context)
    return _in_order(maker.waiting_for(late, maker.tasks(may_write_early)))


class _TaskMaker:
    """Numbers the operators and accesses of an entity, and finds what each of them reads."""

    def __init__(self, entity: Entity, context: PassContext) -> None:
        """Number the tasks: first the operators that some sink needs, and then the accesses."""
        self._entity, self._graph, self._context = entity, entity.graph, context
        graph = entity.graph
        self._b, self._accesses = Builder(graph), accesses(entity)
        pins = final_sinks(entity) + [pin for each in self._accesses for pin in each.sinks]
        self._results = [graph.sinks[pin] for pin in pins if pin in graph.sinks]
        needed = fan_in(graph.nodes, self._results)
        self._operators = [at for at in sorted(needed) if graph.nodes[at].is_operator]
        # For each node that a task supplies: that task, and where the node's bits lie in its own.
        self._supplier = {at: (number, 0) for number, at in enumerate(self._operators)}
        for number, access in enumerate(self._accesses, len(self._operators)):
            low = 0
            for at in (graph.sources[pin] for pin in access.sources if pin in graph.sources):
                self._supplier[at] = number, low
                low += graph.nodes[at].width
        self._patterns: dict[object, int] = {}

    def tasks(self, may_write_early: Collection[Pin]) -> list[Task]:
        """List the operators, the accesses, the early writes to state, and the final reads."""
        tasks = _with_preferences(list(map(self._operator, self._operators)), self._context.model)
        tasks += self._access_tasks()
        mux_delay = self._context.model.delay["mux"]
        early = self._early_writes(may_write_early)
        for write, (runs, readers) in early.items():
            tasks.append(Task(write, self._reads(runs), delay=mux_delay, after=readers))
            for reader in readers:
                tasks[reader] = replace(tasks[reader], is_steady=False)
        variables, written = state_variables(self._entity), Counter[Pin]()
        for write in early:
            written[variables[write.pin].writes[0].value] |= write.bits
        for pin in final_sinks(self._entity):
            spans = _spans(self._b.runs(self._graph.sinks[pin]))
            if reads := self._reads(run for bits, run in spans if not bits & written[pin]):
                tasks.append(Task(None, reads))
        return tasks

    def waiting_for(self, late: Collection[Pin], tasks: list[Task]) -> list[Task]:
        """Make the operators that read some inputs wait for a further task, in the last phase."""
        nodes = self._graph.nodes
        for number, at in enumerate(self._operators if late else ()):
            bases = (base for arg in nodes[at].args for base in bases_of(nodes, arg))
            if any(nodes[base].pin in late for base in bases):
                tasks[number] = replace(tasks[number], after=(len(tasks),))
        return [*tasks, Task(None, {})] if late else tasks

    def _reads(self, runs: Iterable[Run]) -> dict[int, int]:
        """Map each task that supplies some of these bits to a mask of the bits of its result."""
        reads = Counter[int]()
        for run in (run for run in runs if run.base in self._supplier):
            task, low = self._supplier[run.base]
            reads[task] |= run.bits << low
        return dict(reads)

    def _runs_of(self, values: Iterable[int]) -> list[Run]:
        return [run for value in values for run in self._b.runs(value)]

    def _operator(self, at: int) -> Task:
        """Make the task of an operator. One that the user keeps gets no bindings, so no sharing."""
        b, context = self._b, self._context
        reads = self._reads(self._runs_of(b.nodes[at].args))
        area, delay, _, _, dsps = context.model.of_node(b.nodes, at)
        bindings = () if self._graph.origins[at] in context.kept else tuple(self._bindings(at))
        is_steady = not reads and context.delay_limit is None
        return Task(at, reads, b.shape(at), area, delay, bindings, is_steady=is_steady, dsps=dsps)

    def _bindings(self, at: int) -> Iterator[Binding]:
        """Yield a binding for each mapping of an operator, priced on the least unit it needs."""
        b, model, op = self._b, self._context.model, self._b.nodes[at].op
        blocked = self._context.blocklist.mappings.get(self._graph.origins[at], ())
        options = list(self._context.mapper.options(b, at))
        if op in OnItsOwnOp.ops:
            options.append(MappingOption(OnItsOwnOp(), swapped=False, needs=b.shape(at)))
        for option in (each for each in options if each.mapping.name not in blocked):
            needs = option.needs
            operands, _, result = option.adapter(b, at, needs)
            costs = [model.of_node(b.nodes, x) for x in self._made_for((*operands, result))]
            pieces = [
                self._piece(0 if needs.op in GATES else port, low, run)
                for port, operand in enumerate(operands)
                for low, run in offsets(b.runs(operand))
            ]
            key = b.shape(at), needs, *(known_bits(b.runs(operand)) for operand in operands)
            pattern = self._patterns.setdefault(key, len(self._patterns))
            area, delay = sum(cost.area for cost in costs), sum(cost.delay for cost in costs)
            yield Binding(option, tuple(pieces), area, delay, pattern)

    def _made_for(self, values: Iterable[int]) -> list[int]:
        """List the nodes behind some values that a mapping built."""
        nodes, first = self._b.nodes, len(self._graph.nodes)
        return sorted(reachable(values, lambda at: nodes[at].args, lambda at: at >= first))

    def _piece(self, port: int, offset: int, run: Run) -> Piece:
        if run.base not in self._supplier:
            return Piece(
                port,
                offset,
                None,
                run,
                None if run.base == CONSTANT else self._b.nodes[run.base].pin,
            )
        task, low = self._supplier[run.base]
        return Piece(port, offset, task, run._replace(base=0, start=run.start + low))

    def _access_tasks(self) -> Iterator[Task]:
        """Yield a task for each access. Effects keep their order, and follow their tokens."""
        sinks, previous = self._graph.sinks, tuple[int, ...]()
        estimate = self._context.manager.of(self._entity).estimate
        effects = {each.pin(): each for each in self._entity.each(Effect)}
        numbers = {each.name: k for k, each in enumerate(self._accesses, len(self._operators))}
        on_ports = dict(self._read_bindings())
        for access in self._accesses:
            reads = self._reads(self._runs_of(sinks[p] for p in access.sinks if p in sinks))
            if access.switch is None:
                read = (self._graph.sources.get(pin) for pin in access.sources)
                delays = [estimate.costs[at].delay for at in read if at is not None]
                task = Task(access.name, reads, delay=max(delays, default=0))
                if binding := on_ports.get(access.name):
                    area = estimate.port_areas[access.name.name]
                    task = replace(task, area=area, bindings=(binding,))
                yield task
                continue
            follows, pending = dict[int, None](), [effects[access.name]]
            while pending:
                for operand in pending.pop().operands:
                    for token in (t._replace(role="") for leaf in operand.tokens for t in leaf):
                        if token in numbers:
                            follows[numbers[token]] = None
                        elif token in effects:
                            pending.append(effects[token])
            yield Task(access.name, reads, after=previous, follows=tuple(follows))
            previous = (numbers[access.name],)

    def _read_bindings(self) -> Iterator[tuple[Pin, Binding]]:
        """Yield a binding for each read that may share a port. One of a block RAM keeps its own."""
        graph, context, reads = self._graph, self._context, dict[Hashable, list[Pin]]()
        for memory in self._entity.each(Memory):
            ports = used_ports(memory, graph)
            if context.model.family:
                ports = list(ReadRegisters(self._entity).asynchronous_ports(memory))
            if Origin(memory.name, memory.place) not in context.kept:
                pins = (memory.read_pin(port, "data") for port in ports)
                reads.setdefault(contents_of(memory), []).extend(pins)
        for alike in (each for each in reads.values() if len(each) > 1):
            addresses = {pin: graph.sinks[address_pin(pin)] for pin in alike}
            pattern = self._patterns.setdefault(alike[0], len(self._patterns))
            width, widest = (
                self._b.width(graph.sources[alike[0]]),
                max(map(self._b.width, addresses.values())),
            )
            needs = Shape(Op.SOURCE, width, (widest,), pattern)
            option = MappingOption(OnReadPort(), swapped=False, needs=needs)
            for pin, address in addresses.items():
                pieces = (self._piece(0, *each) for each in offsets(self._b.runs(address)))
                yield pin, Binding(option, tuple(pieces), 0, 0, pattern)

    def _early_writes(
        self, allowed: Collection[Pin]
    ) -> dict[StateWrite, tuple[list[Run], tuple[int, ...]]]:
        """Find the state bits that may be written before the last phase, which saves a register.

        They are those that a task computes and whose old value no sink reads. Each comes with the
        runs that its write reads, and the tasks that read the old value and so must not run later.
        """
        graph, b, variables = self._graph, self._b, state_variables(self._entity)
        read_by_sinks = Counter[int]()
        for run in self._runs_of(self._results):
            read_by_sinks[run.base] |= 0 if run.base == CONSTANT else run.bits
        readers: dict[int, list[tuple[int, int]]] = {}
        for number, at in enumerate(self._operators):
            for run in self._runs_of(b.nodes[at].args):
                if run.base != CONSTANT and b.nodes[run.base].pin in allowed:
                    readers.setdefault(run.base, []).append((number, run.bits))
        found = {}
        for pin, variable in variables.items():
            if pin not in allowed or len(variable.writes) != 1 or pin not in graph.sources:
                continue
            (enable, value), source = variable.writes[0], graph.sources[pin]
            condition = b.runs(graph.sinks[enable]) if enable else []
            for bits, run in _spans(b.runs(graph.sinks[value])):
                if run.base in self._supplier and not bits & read_by_sinks[source]:
                    before = {task: None for task, read in readers.get(source, ()) if read & bits}
                    found[StateWrite(pin, bits)] = [run, *condition], tuple(before)
        return found


def _spans(runs: Iterable[Run]) -> Iterator[tuple[int, Run]]:
    """Pair each run of a value with a mask of the bits that it fills."""
    return ((mask(run.width) << low, run) for low, run in offsets(runs))


def _with_preferences(tasks: list[Task], model: CostModel) -> list[Task]:
    """Sort each task's bindings so that tasks prefer the same types of unit, and can share.

    First come the types that could serve the most area, among those that cost the task at most
    `_MAX_GROWTH` times its cheapest.
    """

    def price(binding: Binding) -> float:
        return model.of_unit(binding.option.needs).area + _TYPICAL_MEMBERS * binding.adapter_area

    def is_fair(binding: Binding, task: Task) -> bool:
        return price(binding) <= _MAX_GROWTH * min(map(price, task.bindings))

    demand = defaultdict[UnitType, float](float)
    for task in tasks:
        for unit_type in {each.unit_type for each in task.bindings if is_fair(each, task)}:
            demand[unit_type] += task.area

    def ordered(task: Task) -> tuple[Binding, ...]:
        ranks = {b: (not is_fair(b, task), -demand[b.unit_type], price(b)) for b in task.bindings}
        return tuple(sorted(ranks, key=ranks.__getitem__))

    return [replace(task, bindings=ordered(task)) for task in tasks]


def _in_order(tasks: list[Task]) -> list[Task]:
    """Renumber tasks so that each comes after its predecessors. Most already do."""
    if all(earlier < k for k, task in enumerate(tasks) for earlier in task.predecessors):
        return tasks
    waits = {number: task.predecessors for number, task in enumerate(tasks)}
    order = list(TopologicalSorter(waits).static_order())
    new = {old: number for number, old in enumerate(order)}

    def moved(binding: Binding) -> Binding:
        pieces = (
            p if p.producer is None else p._replace(producer=new[p.producer])
            for p in binding.pieces
        )
        return binding._replace(pieces=tuple(pieces))

    return [
        replace(
            task,
            reads={new[producer]: bits for producer, bits in task.reads.items()},
            bindings=tuple(map(moved, task.bindings)),
            after=tuple(new[each] for each in task.after),
            follows=tuple(new[each] for each in task.follows),
        )
        for task in map(tasks.__getitem__, order)
    ]
