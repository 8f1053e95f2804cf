"""Finds when each data register is live: when its value may be read before it is overwritten."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from xlsshare import limits
from xlsshare.analysis.atoms import is_code, node_of, run_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.domains import domains
from xlsshare.analysis.visibility import Visibility
from xlsshare.ir.boundary import Register, Sink
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.state import AsynchronousReset, StateVariable, main_clock_variables
from xlsshare.ir.wiring import bases_of, chosen_runs, cut_runs, follow, offsets, runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Diagrams, Variable, constant

_MAX_EXACT_ROUNDS = 24  # each looks one cycle further ahead
_MIN_DATA_BITS = 4  # a narrower register is control
# Past these a register counts as always live, which can only cost a saving.
_MAX_UPDATES = 200  # each makes it live one cycle earlier
_MAX_STATES = 100  # of a one-hot controller
_MAX_ATOMS = 72  # a state that is an integer has 32
_MAX_TEST_BITS = 24
_MAX_VALUES_OPENED = 128  # for one register
_MAX_BDD_NODES = 400


class Write(NamedTuple):
    """A value that some bits of a register take, from bit `low` up."""

    low: int
    runs: list[Run]
    when: Bdd


class Liveness(Visibility):
    """Visibility that reaches back through registers, up to a fixed point.

    The registers that selects test, and those that feed them, are *control*. For each other
    register, by its source, `live` is a condition on the control registers. `live_next` is the
    same condition one cycle on, in terms of this cycle: only then does a write matter.
    """

    # A register is often written under the very tests of data that choose the next state.
    max_nodes_with_computed_atoms = 200

    def __init__(
        self,
        entity: Entity,
        bdd: Diagrams,
        facts: Facts,
        pinned: Mapping[int, str],
        data: Collection[str] = (),
        *,
        only_state_machines: bool = False,
    ) -> None:
        """Sort the registers into control and data, and find when each data one is live.

        The `pinned` ones must stay, and are given by source with the reason. Those named in `data`
        are never control, and with `only_state_machines` nor is any that loads data.

        All start as never live. The base class's constructor runs `_find`, which widens that.
        """
        graph = self._graph = entity.graph
        self.bdd = bdd
        self._start_decoding(facts, control=None)
        self.variables = {graph.sources[v.pin]: v for v in main_clock_variables(entity)}
        self.pinned = pinned
        tested = {at for at in self._control_registers() if self.variables[at].name not in data}
        machines = self._state_machines(tested)
        self.has_tested_data = bool(tested - machines - pinned.keys())
        self._control = machines if only_state_machines else tested
        if only_state_machines:  # a test of data is then one atom, and new logic reads it as such
            self._start_decoding(facts, machines)
        self.live = {
            at: FALSE for at in self.variables if at not in self._control | self.pinned.keys()
        }
        self.live_next = dict(self.live)
        resets = (self.variables[at].asynchronous_reset(graph.sinks) for at in self._control)
        self._resets = sorted(set(filter(None, resets)))
        self._updates = Counter[int]()
        self._changed: set[int] = set()
        self._queue: list[int] = []
        super().__init__(entity, self.conditions, self.live)

    def _start_decoding(self, facts: Facts, control: set[int] | None) -> None:
        self.conditions = Conditions(self._graph.nodes, self.bdd, facts)
        self.conditions.max_select_bits = limits.VALUE_BITS  # a next state is one wide select
        self.conditions.control = control
        self._writes: dict[int, list[Write]] = {}
        self._next_bits: dict[tuple[int, int], Bdd] = {}

    # Which registers are data

    def _state_machines(self, registers: set[int]) -> set[int]:
        """Keep the registers that load only constants, each other's bits, or their own count."""
        graph, known, sources = self._graph, self.conditions.facts.pins, dict[int, set[int]]()
        for at in (at for at in registers if self.variables[at].pin not in known):
            values = (graph.sinks[write.value] for write in self.variables[at].writes)
            loaded = {run.base for value in values for _, run in chosen_runs(graph.nodes, value)}
            sources[at] = {k for k in loaded - {CONSTANT} if not self._reads_only(k, at)}
        while data := {at for at in registers if not sources.get(at, set()) <= registers}:
            registers = registers - data
        return registers

    def _reads_only(self, operator: int, source: int) -> bool:
        nodes = self._graph.nodes
        return {k for arg in nodes[operator].args for k in bases_of(nodes, arg)} == {source}

    def _control_registers(self) -> set[int]:
        """Find the control registers: narrow ones, those that conditions read, and their fan-in."""
        graph, conditions = self._graph, self.conditions
        tests = {test for node in graph.nodes if node.op in CHOICES for test in node.tests}
        tests |= {
            graph.sinks[w.enable] for v in self.variables.values() for w in v.writes if w.enable
        }
        bits = ((test, k) for test in sorted(tests) for k in range(graph.nodes[test].width))
        pending = [conditions.of(*bit) for bit in bits if bit[1] < _MAX_TEST_BITS]
        control = {at for at, v in self.variables.items() if v.width < _MIN_DATA_BITS}
        control |= {at for at, v in self.variables.items() if v.pin in conditions.facts.pins}
        seen = set[Variable]()
        while pending:
            for atom in sorted(self.bdd.support(pending.pop()) - seen):
                seen.add(atom)
                is_coded = conditions.codes.top_group(self.bdd.variable(atom))
                if node_of(atom) in self.variables and not is_coded:
                    control.add(node_of(atom))
                    pending.append(self._next_bit(atom, None))
        return control

    # What a register may take

    def writes(self, at: int) -> list[Write]:
        """Look into the selects before a register, and list what it may take when. It may hold."""
        if at in self._writes:
            return self._writes[at]
        bdd, nodes, sinks = self.bdd, self._graph.nodes, self._graph.sinks
        ((enable, value),) = self.variables[at].writes
        is_enabled = self.conditions.of(sinks[enable]) if enable else TRUE
        found = self._writes[at] = [Write(0, runs_of(nodes, at), bdd.not_(is_enabled))]
        pending = [Write(0, runs_of(nodes, sinks[value]), is_enabled)]
        for number, (low, runs, when) in enumerate(pending):
            may_open = number < _MAX_VALUES_OPENED and when != FALSE
            if not may_open or not any(self._is_worth_opening(run, at) for run in runs):
                found.append(pending[number])
            elif len(runs) > 1:
                pending += (Write(low + offset, [run], when) for offset, run in offsets(runs))
            else:
                self.conditions.decoded.add(runs[0].base)
                for taken, arm in self.conditions.arms(nodes[runs[0].base]):
                    inner = follow(runs[0], runs_of(nodes, arm))
                    pending.append(Write(low, inner, bdd.and_(when, taken)))
        return found

    def _is_worth_opening(self, run: Run, at: int) -> bool:
        """Say whether a run is of a select that only this register reads, or that holds it."""
        nodes = self._graph.nodes
        if run.base == CONSTANT or (select := nodes[run.base]).op is not Op.SELECT:
            return False
        holds = any(bases_of(nodes, arm) == [at] for arm in select.choices)
        is_its_own = len(self._graph.readers[run.base]) == 1 or holds
        return is_its_own and self.conditions.is_exact(select)

    # The fixed point

    def _find(self, sinks: Iterable[Sink]) -> None:
        """Propagate visibility back from the sinks and through data registers, to a fixed point."""
        data = {write.value for at in self.live for write in self.variables[at].writes}
        super()._find(sink for sink in sinks if sink.pin not in data)
        self._queue, self._changed = [], set(self.live)
        for number in count():
            if not self._changed:
                break
            if number == _MAX_EXACT_ROUNDS:
                self._need_conditional_writes()
            registers, self._changed = (
                sorted(self._changed & self.live.keys()),
                self._changed - self.live.keys(),
            )
            for at in registers:
                self._update(at)
            while self._queue:
                self._changed.remove(at := -heapq.heappop(self._queue))  # readers first
                self._pass_on(at)

    def _add(self, at: int, when: Bdd) -> None:
        """Widen a node's visibility, and if that changed it, have the node visited again."""
        before = self.of[at]
        super()._add(at, when)
        if self.of[at] != before and at not in self._changed:
            self._changed.add(at)
            if at not in self.live:
                heapq.heappush(self._queue, -at)

    def _need_conditional_writes(self) -> None:
        """Assume that every value written to a register with an enable will be read.

        This is safe, and settles a long chain of registers in one round, not one round for each.
        """
        nodes, sinks = self._graph.nodes, self._graph.sinks
        for at in self.live:
            ((enable, value),) = self.variables[at].writes
            if enable:
                self._add(sinks[value], self.conditions.of(sinks[enable]))
            for select in (nodes[user] for user in self._graph.users[at]):
                if select.op in CHOICES and self._feeds(select, sinks[value]):
                    for taken, arm in self.conditions.arms(select):
                        self._add(arm, FALSE if arm == at else taken)

    def _feeds(self, select: Node, d: int) -> bool:
        """Say whether a select is the next value `d`, or is an arm of it, as under a reset."""
        nodes = self._graph.nodes
        arms = nodes[d].choices if nodes[d].op in CHOICES else ()
        return any(nodes[at] == select for at in (d, *arms))

    def _update(self, at: int) -> None:
        """Make a register live wherever it is visible, and propagate that to its next value."""
        bdd, variable, sinks = self.bdd, self.variables[at], self._graph.sinks
        others = {atom for atom in bdd.support(self.of[at]) if node_of(atom) not in self._control}
        live = bdd.or_(self.live[at], bdd.exists(self.of[at], others))
        for reset in self._resets:
            if reset != variable.asynchronous_reset(sinks):  # it may be read right after that
                self._add(at, self._after(live, reset))
        if live == self.live[at]:
            return
        self._updates[at] += 1
        if self._updates[at] > _MAX_UPDATES or self._is_too_large_to_track(live):
            live = TRUE
        self.live[at] = live
        needed = self.live_next[at] = self._after(live, None)
        if live != TRUE:  # the boundary reads any other register's data during a reset too
            needed = bdd.without(needed, self._is_reset(variable))
        ((enable, value),) = variable.writes
        is_written = self.conditions.of(sinks[enable]) if enable else TRUE
        self._add(sinks[value], bdd.and_(needed, is_written))
        self._add(at, bdd.without(needed, is_written))

    def _is_too_large_to_track(self, live: Bdd) -> bool:
        """Say whether a condition names too many one-hot states, or too many atoms."""
        codes = self.conditions.codes
        group = codes.top_group(live)
        listed = codes.cases(live, group, codes.given(live, group, 0)) if group else iter(())
        has_many_states = next(islice(listed, _MAX_STATES, None), None) is not None
        return has_many_states or len(self.bdd.support(live)) > _MAX_ATOMS

    # Conditions, one change of state later

    def _after(self, function: Bdd, reset: AsynchronousReset | None) -> Bdd:
        """Give a condition on this cycle under which `function` may hold after the next event.

        The event is the asynchronous `reset`, or the clock edge if that is None.
        """
        bdd, next_bit = self.bdd, partial(self._next_bit, reset=reset)
        atoms = sorted(atom for atom in bdd.support(function) if not is_code(atom))
        machines = (node_of(atom) for atom in atoms if not reset and self._is_undecoded(atom))
        if (at := next(machines, None)) is None:
            return self._composed(function, next_bit)
        # Each bit of the next state is a large function, but each transition is a small one.
        found = FALSE
        for value, when in self._transitions(at):

            def given(atom: Variable, value: list[Run] = value) -> Bdd:
                if node_of(atom) != at:
                    return next_bit(atom)
                return self.conditions.of_run(cut_runs(value, run_of(atom).start, 1)[0])

            found = bdd.or_(found, bdd.and_(when, self._composed(function, given)))
            if bdd.size(found) > _MAX_BDD_NODES:
                return TRUE
        return found

    def _is_undecoded(self, atom: Variable) -> bool:
        """Say whether a state bit's next value is too large to follow, unlike its transitions."""
        at, nodes = node_of(atom), self._graph.nodes
        read = self.bdd.support(self._next_bit(atom, None))
        is_decoded = all(nodes[node_of(each)].op is not Op.SELECT for each in read)
        if is_decoded or nodes[at].width == 1 or len(self.variables[at].writes) != 1:
            return False
        widths = (sum(run.width for run in runs) for _, runs, _ in self.writes(at))
        return all(width == nodes[at].width for width in widths)

    def _transitions(self, at: int) -> Iterator[tuple[list[Run], Bdd]]:
        """List the whole values that a register may take at a clock edge, with their conditions."""
        variable, is_reset = self.variables[at], self._is_reset(self.variables[at])
        if variable.reset:
            yield [Run(CONSTANT, variable.reset.value, variable.width)], is_reset
        yield from ((runs, self.bdd.without(when, is_reset)) for _, runs, when in self.writes(at))

    def _composed(self, function: Bdd, next_bit: Callable[[Variable], Bdd]) -> Bdd:
        """Put in place of each state bit of a function its next value."""
        bdd, codes, done = self.bdd, self.conditions.codes, {TRUE: TRUE, FALSE: FALSE}

        def visit(f: Bdd) -> Bdd:
            if f in done:
                return done[f]
            if group := codes.top_group(f):
                usual = codes.given(f, group, 0)
                cases = [(literal, rest) for literal, _, rest in codes.cases(f, group, usual)]
            else:
                atom, usual, high = bdd.nodes[f]
                cases = [((atom, True), high)]
            # Where the next state is not decoded, several of a group may seem to hold at once.
            listed, otherwise = FALSE, visit(usual)
            for (atom, sign), rest in cases:
                holds = bdd.xor(next_bit(atom), constant(not sign))
                listed = bdd.or_(listed, bdd.and_(holds, visit(rest)))
                otherwise = bdd.without(otherwise, holds)
                if bdd.size(listed) + bdd.size(otherwise) > _MAX_BDD_NODES:
                    listed = TRUE
                    break
            done[f] = bdd.or_(listed, otherwise)
            return done[f]

        return visit(function)

    def _next_bit(self, atom: Variable, reset: AsynchronousReset | None) -> Bdd:
        """Give the value of a state bit after the clock edge, or after an asynchronous reset."""
        at, number = run_of(atom)[:2]
        conditions, variable, sinks = self.conditions, self.variables[at], self._graph.sinks
        value = conditions.of(at, number)
        reset_value = constant(variable.reset.value >> number & 1 if variable.reset else 0)
        if reset:
            return reset_value if reset == variable.asynchronous_reset(sinks) else value
        if (at, number) not in self._next_bits:
            for enable, written in variable.writes:
                is_written = conditions.of(sinks[enable]) if enable else TRUE
                value = self.bdd.ite(is_written, conditions.of(sinks[written], number), value)
            self._next_bits[at, number] = self.bdd.ite(self._is_reset(variable), reset_value, value)
        return self._next_bits[at, number]

    def _is_reset(self, variable: StateVariable) -> Bdd:
        if variable.reset is None:
            return FALSE
        signal = self.conditions.of(self._graph.sinks[variable.reset_pin])
        return self.bdd.not_(signal) if variable.reset.active_low else signal


def pinned_registers(entity: Entity, facts: Facts, kept: Collection[str]) -> dict[int, str]:
    """Find the registers on the main clock that must stay, and give the reasons by source."""
    graph, clocks, known = entity.graph, domains(entity), facts.pins
    marked = {each.name for each in entity.each(Register) if each.attributes}
    pinned = {}
    for variable in main_clock_variables(entity):
        at = graph.sources[variable.pin]
        ends = (at, *(graph.sinks[write.value] for write in variable.writes))
        if variable.pin.kind != Register.kind:
            pinned[at] = "it is the state of a proc"
        elif variable.name in marked:
            pinned[at] = "it has attributes"
        elif variable.name in kept:
            pinned[at] = "it is to be kept"
        elif variable.pin in known:
            pinned[at] = "an invariant or an assumption is about it"
        elif any(len(clocks[end] - {"output"}) > 1 for end in ends):
            pinned[at] = "it crosses clock domains"
    return pinned
