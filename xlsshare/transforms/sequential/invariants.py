"""Finds invariants of the control registers: guessed by simulation, and kept if induction holds.

This is the Houdini algorithm. It starts from all candidates that no sampled state refutes. While
the solver finds a transition that breaks one, the states after it become samples too.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.facts import Facts, Invariant, StateTest
from xlsshare.ir.graph import Node, Pin
from xlsshare.proof.controller import Controller
from xlsshare.simulation.cycles import CycleSimulator
from xlsshare.simulation.stimulus import Stimulus
from xlsshare.solvers import decide
from xlsshare.transforms.sequential.invariant_candidates import Candidates, candidates, unrefuted

_TEST_COUNTS = (128, 32, 0)  # all pairs of this many are tried; if that takes too long, the next
_MAX_NODES_SOLVED = 600_000  # over all the questions of one try
_MIN_QUESTIONS = 24  # are asked however large they are
_BUDGET = 50_000  # the solver's steps, for one question
_LANES, _MAX_CYCLES = 8, 48  # of the simulation from each new state
_MAX_NODE_CYCLES = 8_000  # a large controller is simulated for fewer cycles

State = Mapping[Pin, int]


class _OutOfBudgetError(Exception):
    """A search took too many questions, or the solver gave no answer to one."""


def with_invariants(entity: Entity, analyses: Analyses, facts: Facts) -> Facts | None:
    """Add to `facts` the invariants that can be proved. Give None if the search gave up.

    `analyses` may be of a canonical form of the entity, in which it is plainer what steers.
    """
    for most in _TEST_COUNTS:
        found = candidates(analyses, most)
        controller = Controller(entity, found.variables, facts.assumptions)
        try:
            early, late = _Search(controller, found, facts).run()
        except _OutOfBudgetError:
            continue
        return replace(facts, from_power_up=tuple(early), after_reset=tuple(late))
    return None


class _Search:
    """One run of the algorithm. `_seen_in` has, for each test, the samples in which it holds."""

    def __init__(self, controller: Controller, found: Candidates, facts: Facts) -> None:
        self._controller, self._found, self._reset = controller, found, facts.reset
        self._seen_in: dict[StateTest, int] = {}
        self._samples = self._questions = self._nodes_solved = 0
        self._stimulus = Stimulus(controller.circuit.nodes, facts, _LANES)

    def run(self) -> tuple[list[Invariant], list[Invariant]]:
        """Find the invariants that follow from initial values, and those that need a reset.

        Tests that initial values decide are related only by the first kind. Otherwise a design
        with a known start could go astray before its reset.
        """
        controller, found = self._controller, self._found
        initial = {each.pin: each.initial for each in found.variables}
        tests = dict.fromkeys([*found.tests, *(test for each in found.families for test in each)])
        known = {test for test in tests if test.bits & ~initial[test.pin].known == 0}
        early, late = list[Invariant](), list[Invariant]()
        if known:
            self._seen_in = {test: 0 for test in tests if test in known}
            self._simulate([{pin: start.value for pin, start in initial.items()}])
            early = self._refine(known, lambda guess: controller.keeps(guess, guess))
        if unknown := tests.keys() - known:
            self._seen_in = dict.fromkeys(tests, 0) | self._seen_in
            late = self._refine(
                unknown,
                lambda guess: controller.starts(early, guess, self._reset),
                lambda guess: controller.keeps([*early, *guess], guess),
            )
        return early, late

    def _refine(
        self, wanted: Collection[StateTest], *claims: Callable[[list[Invariant]], list[Node]]
    ) -> list[Invariant]:
        """Return guessed invariants about `wanted` for which the solver proves every claim.

        Each counterexample is simulated, which adds samples that weaken the next guess.
        """
        while guess := unrefuted(self._found, self._seen_in, wanted):
            # The last claim fails most often, but means little until the others have given samples.
            in_order = claims[::-1] if self._questions else claims
            refutations = (self._counterexample(claim(guess)) for claim in in_order)
            inputs = next((each for each in refutations if each is not None), None)
            if inputs is None:
                break
            nodes = self._controller.circuit.nodes
            values = evaluate_nodes(nodes, {pin: [value] for pin, value in inputs.items()}, 1)
            successors = self._controller.successors
            if not self._passes(guess, inputs):  # then it refutes the start, which is a clock edge
                successors = successors[:1]
            self._simulate([{pin: values[at][0] for pin, at in s.items()} for s in successors])
        return guess

    def _passes(self, guess: Sequence[Invariant], state: State) -> bool:
        return all(sum(test.holds(state[test.pin]) for test in each) <= 1 for each in guess)

    def _counterexample(self, claim: list[Node]) -> State | None:
        """Return values that refute a claim, or None if it holds. Raises if out of budget."""
        self._questions += 1
        self._nodes_solved += len(claim)
        if self._nodes_solved > _MAX_NODES_SOLVED and self._questions > _MIN_QUESTIONS:
            raise _OutOfBudgetError
        answer = decide(claim, _BUDGET)
        if answer.holds is None:
            raise _OutOfBudgetError
        return answer.counterexample

    def _simulate(self, starts: Sequence[State]) -> None:
        """Simulate from these states on random inputs, and add each state met to `_seen_in`."""
        nodes, next_state = self._controller.circuit.nodes, self._controller.successors[0]
        states = {tuple(start.values()): start for start in starts}
        simulator = CycleSimulator(nodes, {}, next_state, _LANES)
        for pin in next_state:
            simulator.state[pin] = [starts[lane % len(starts)][pin] for lane in range(_LANES)]
        for _ in range(max(2, min(_MAX_CYCLES, _MAX_NODE_CYCLES // len(nodes)))):
            vectors, allowed = self._stimulus.next_cycle(simulator.state)
            simulator.step(vectors, allowed)
            for lane in allowed:
                state = {pin: column[lane] for pin, column in simulator.state.items()}
                states[tuple(state.values())] = state
        for test in self._seen_in:
            held = sum(test.holds(s[test.pin]) << k for k, s in enumerate(states.values()))
            self._seen_in[test] |= held << self._samples
        self._samples += len(states)
