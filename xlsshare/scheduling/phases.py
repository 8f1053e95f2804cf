"""First guesses at the phase of each task: cuts of a good order, and list scheduling."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, zip_longest
from math import ceil
from typing import NamedTuple

from xlsshare.scheduling.problem import Problem, UnitType

Phases = tuple[int, ...]  # by task

_RELAXATION = 1.1  # by which a delay limit grows, until some schedule meets it


class Promise(NamedTuple):
    """A rough estimate of an assignment of phases, before units are chosen. Less is better."""

    excess_units: int
    is_late: bool
    area: float  # of units and registers

    def is_near(self, best: "Promise", margin: float) -> bool:
        """Say whether this breaks the limits less than `best`, or as much with a like area."""
        own, other = (self.excess_units, self.is_late), (best.excess_units, best.is_late)
        return own < other or (own == other and self.area <= best.area * margin)


def first_guesses(problem: Problem) -> dict[Phases, Promise]:
    """Guess some ways to spread the tasks over the phases, and estimate each."""
    orders = list(_orders(problem))
    cuts = [_cut(problem, order, by_type) for order in orders for by_type in (True, False)]
    listed = [each for order in orders for each in _list_schedules(problem, order)]
    return {phases: _promise(problem, phases) for phases in dict.fromkeys(listed + cuts)}


def reachable_delay_limit(problem: Problem) -> float | None:
    """Return the problem's delay limit, raised until some schedule can meet it."""
    limit, order = problem.delay_limit, range(len(problem.tasks))
    if limit is None:
        return None
    limit = max(limit, *(task.delay for task in problem.tasks), 1)
    while _list_schedule(problem, order, {}, limit) is None:
        limit *= _RELAXATION
    return limit


def modulo_schedules(problem: Problem) -> Iterator[Phases]:
    """Yield a cycle for each task, where a step's work may go on while later steps run.

    A unit is then busy in a cycle modulo the number of phases.
    """
    order = next(_orders(problem))
    for limits in _budgets(problem)[:2]:
        if cycles := _list_schedule(problem, order, limits, problem.delay_limit, may_overlap=True):
            yield cycles


def _orders(problem: Problem) -> Iterator[list[int]]:
    """Yield several topological orders of the tasks, each of which gives guesses at phases.

    A good order lists each copy of repeated logic in one stretch, and no one order always does.
    They are: depth first from the shallowest results and from the deepest, by longest path to the
    end, by longest path from the start, and as numbered.
    """
    tasks = problem.tasks
    depth, height = [0.0] * len(tasks), [0.0] * len(tasks)
    for number, task in enumerate(tasks):
        depth[number] = 1 + task.delay + max((depth[k] for k in task.predecessors), default=0)
    for number in reversed(range(len(tasks))):
        later = (height[k] for k in problem.successors[number])
        height[number] = 1 + tasks[number].delay + max(later, default=0)
    ends = [k for k, task in enumerate(tasks) if task.subject is None]
    results = [k for k, task in enumerate(tasks) if task.subject is not None]
    results = [k for k in results if not problem.successors[k]]
    results += [producer for end in ends for producer in tasks[end].reads]
    for sign in (1, -1):
        yield _depth_first(problem, sorted(results, key=lambda k: sign * depth[k]) + ends, depth)
    yield sorted(range(len(tasks)), key=lambda k: -height[k])
    yield sorted(range(len(tasks)), key=depth.__getitem__)
    yield list(range(len(tasks)))


def _depth_first(problem: Problem, roots: Sequence[int], depth: Sequence[float]) -> list[int]:
    """Order the tasks depth first from `roots`, so that few bits are live at any point.

    A task goes as soon as it can if it frees at least as many bits as it produces.
    """
    tasks, bits, done = problem.tasks, problem.result_bits, dict[int, None]()
    unread = [len(readers) for readers in problem.readers]

    def frees_enough(task: int) -> bool:
        if task in done or not all(k in done for k in tasks[task].predecessors):
            return False
        return sum(bits[k] for k in tasks[task].reads if unread[k] == 1) >= bits[task]

    pending = [(root, False) for root in reversed(roots)]
    while pending:
        task, is_ready = pending.pop()
        if task in done:
            continue
        if not is_ready:
            pending.append((task, True))
            earlier = sorted(tasks[task].predecessors, key=lambda k: (depth[k], -k))
            pending += [(k, False) for k in earlier if k not in done]
            continue
        done[task] = None
        nearby = list(problem.successors[task])
        for producer in tasks[task].reads:
            unread[producer] -= 1
            if unread[producer] == 1:
                nearby += problem.readers[producer]
        pending += [(k, True) for k in nearby if frees_enough(k)]
    return list(done)


def _cut(problem: Problem, order: Sequence[int], by_type: bool) -> Phases:
    """Give each task a phase, by splitting `order` into one consecutive stretch for each phase.

    The stretches have about equal area or, with `by_type`, equal counts of the costliest type of
    task. A value that is read after a split needs a register, so splits with few such bits are
    preferred.
    """
    tasks, count = problem.tasks, problem.phases
    needed = [len(order) if task.subject is None else 0 for task in tasks]
    for place, task in enumerate(order):
        needed[task] = max(needed[task], place)
    change = [0] * (len(order) + 2)  # in the number of bits that a cut before each place crosses
    for place, task in enumerate(order):
        for end, bits in problem.last_reads(task, needed):
            change[place + 1] += bits
            change[end + 1] -= bits
    stored = [bits * problem.model.register_bit for bits in accumulate(change)]
    area = list(accumulate((tasks[task].area for task in order), initial=0.0))
    costliest = next(iter(problem.areas_by_type), None)
    marks = [place for place, task in enumerate(order) if tasks[task].unit_type == costliest]
    cuts, share = [0], area[-1] / count
    for number in range(1, count):
        target = number * share
        if by_type and len(marks) >= count:
            mark = round(number * len(marks) / count)
            places = range(marks[mark - 1] + 1, marks[mark] + 1)
            cut = min(places, key=lambda k: (stored[k], abs(area[k] - target)))
        else:
            places = range(cuts[-1], len(order) + 1)
            cut = min(places, key=lambda k: stored[k] + abs(area[k] - target))
        cuts.append(cut)
    phases = [count - 1] * len(tasks)
    for phase, (start, end) in enumerate(pairwise(cuts)):
        for task in order[start:end]:
            phases[task] = phase if tasks[task].subject is not None else count - 1
    for number, each in enumerate(tasks):  # what waits for a late input goes last too
        phases[number] = max(phases[k] for k in (number, *each.predecessors))
    return tuple(phases)


def _budgets(problem: Problem) -> list[dict[str, int]]:
    """List limits on units: the fewest of every kind, the fewest of the costly kinds, and none."""
    counts = problem.operators_by_kind
    fewest = {kind: ceil(count / problem.phases) for kind, count in counts.items() if kind}
    costly = {kind: fewest[kind] for kind in ("mul", "div") if kind in fewest}
    return [budget | dict(problem.unit_limits) for budget in (fewest, costly, {})]


def _list_schedules(problem: Problem, order: Sequence[int]) -> Iterator[Phases]:
    """Yield list schedules on as few units as possible, and on as many as the user allows."""
    for limits in _budgets(problem):
        for may_chain in (True, False) if problem.unit_limits else (True,):
            if phases := _list_schedule(
                problem, order, limits, problem.delay_limit, may_chain=may_chain
            ):
                yield phases


def _list_schedule(
    problem: Problem,
    order: Sequence[int],
    limits: dict[str, int],
    delay_limit: float | None,
    *,
    may_chain: bool = True,
    may_overlap: bool = False,
) -> Phases | None:
    """Give each task in turn the first phase that has time and a unit for it, if they all fit.

    Unless they `may_chain`, no limited unit feeds another within a phase, so they form no loop.
    If steps `may_overlap`, the phases go on past the last, where they meet the next step's.
    """
    tasks, count = problem.tasks, problem.phases
    last = count * len(tasks) if may_overlap else count - 1
    phases, arrival = [0] * len(tasks), [0.0] * len(tasks)
    follows_unit, busy = [False] * len(tasks), Counter[tuple[str, int]]()
    steering = problem.multiplexer_delay(problem.phases)
    for number in order:
        task = tasks[number]
        needs = [(kind, n) for kind, n in task.takes.items() if kind in limits]
        delay = task.delay + (steering if needs else 0)
        phase = max((phases[k] for k in task.predecessors), default=0)
        phase = last if task.subject is None and not may_overlap else phase
        chained = [k for k in task.reads if phases[k] == phase]
        start = max((arrival[k] for k in chained), default=0.0)
        is_late = delay_limit is not None and start and start + delay > delay_limit
        is_limited = not problem.unit_limits.keys().isdisjoint(task.takes)
        if is_late or (is_limited and not may_chain and any(follows_unit[k] for k in chained)):
            phase, start, chained = phase + 1, 0.0, []
        while phase <= last and any(busy[k, phase % count] + n > limits[k] for k, n in needs):
            phase, start, chained = phase + 1, 0.0, []
        if phase > last:
            return None
        for kind, n in needs:
            busy[kind, phase % count] += n
        phases[number], arrival[number] = phase, start + delay
        follows_unit[number] = is_limited or any(follows_unit[k] for k in chained)
    return tuple(phases)


def _excess_units(problem: Problem, phases: Phases) -> int:
    """Count the operators by which the phases exceed the limits on units."""
    busy = Counter[tuple[str, int]]()
    for task, phase in zip(problem.tasks, phases, strict=True):
        for kind in problem.unit_limits:
            busy[kind, phase] += task.takes.get(kind, 0)
    return sum(max(0, n - problem.unit_limits[kind]) for (kind, _), n in busy.items())


def _promise(problem: Problem, phases: Phases) -> Promise:
    """Estimate the area of an assignment of phases, and whether it breaks the user's limits.

    It assumes that each type's nth largest tasks of all phases share a unit, and adds registers for
    the most bits that are live at once.
    """
    tasks, areas = problem.tasks, dict[UnitType, dict[int, list[float]]]()
    change, arrival = [0] * (problem.phases + 1), [0.0] * len(tasks)
    for number, (task, phase) in enumerate(zip(tasks, phases, strict=True)):
        if task.unit_type:
            areas.setdefault(task.unit_type, {}).setdefault(phase, []).append(task.area)
        for end, bits in problem.last_reads(number, phases):
            change[phase] += bits
            change[end] -= bits
        chained = (arrival[k] for k in task.reads if phases[k] == phase)
        arrival[number] = task.delay + max(chained, default=0)
    units = 0.0
    for by_phase in areas.values():
        largest_first = (sorted(each, reverse=True) for each in by_phase.values())
        units += sum(map(max, zip_longest(*largest_first, fillvalue=0)))
    is_late = problem.delay_limit is not None and max(arrival, default=0) > problem.delay_limit
    bit = problem.model.register_bit + problem.model.area["enable"]
    return Promise(_excess_units(problem, phases), is_late, units + bit * max(accumulate(change)))
