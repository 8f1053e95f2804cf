"""Proves the invariants of an entity, and adds its facts to the obligations that they bear on."""

from collections.abc import Iterator, Mapping

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Facts, StateTest
from xlsshare.ir.graph import Graph, Node, Pin
from xlsshare.ir.ops import mask
from xlsshare.ir.state import state_variables
from xlsshare.proof.controller import Controller
from xlsshare.proof.kernel.obligations import WHOLE, Kind, Obligation, require


def invariant_obligations(original: Entity, result: Entity, facts: Facts) -> Iterator[Obligation]:
    """List what must hold for the invariants to be true of every cycle, by induction.

    The transformations show that the result follows the original once all invariants hold. Until
    the first reset some do not, so the result has to reach them by itself.
    """
    early, late = facts.from_power_up, facts.after_reset
    claims = []
    if early or late:
        controller = _controller(original, facts)
        claims += [controller.keeps(early, early), controller.keeps(early + late, late)]
    if late:
        controller = _controller(result, facts)
        claims += [controller.keeps(early, early), controller.starts(early, late, facts.reset)]
        claims.append(_controller(original, facts).starts(early, late, facts.reset))
    return (Obligation(Kind.INVARIANT, tuple(claim), WHOLE) for claim in claims)


def _controller(entity: Entity, facts: Facts) -> Controller:
    """Build the state machine of the invariants' registers, and check their initial values."""
    variables = state_variables(entity)
    tests = [test for invariant in facts.invariants for test in invariant]
    fit = (test.pin in variables and variables[test.pin].width == test.size for test in tests)
    require(all(fit), "has an invariant of no register")
    used = [variables[pin] for pin in dict.fromkeys(test.pin for test in tests)]
    require(len({variable.clock for variable in used}) == 1, "has invariants across clocks")
    for invariant in facts.from_power_up:
        starts = [(test, variables[test.pin].initial) for test in invariant]
        are_known = all(test.bits & initial.known == test.bits for test, initial in starts)
        holding = sum(test.holds(initial.value) for test, initial in starts)
        require(are_known and holding <= 1, "has an invariant that initial values do not give")
    return Controller(entity, used, facts.assumptions)


class Premises:
    """Adds to a claim, as premises, the facts about the bits it reads. Omitting others is sound."""

    def __init__(self, facts: Facts) -> None:
        """Index the invariants' tests by register and bit, with their invariant and position."""
        self._assumptions, self._pins = facts.assumptions, facts.pins
        self._tests: dict[tuple[Pin, int], list[tuple[int, int, StateTest]]] = {}  # by bit
        for number, invariant in enumerate(facts.invariants):
            for position, test in enumerate(invariant):
                for bit in range(test.low, test.low + test.width):
                    self._tests.setdefault((test.pin, bit), []).append((number, position, test))

    def __call__(self, claim: tuple[Node, ...], leaves: Mapping[int, Pin]) -> tuple[Node, ...]:
        """Return the claim with the facts about its leaves as premises.

        `leaves` gives the pin of each leaf of the claim that is a source of the entity.
        """
        leaves = {at: pin for at, pin in leaves.items() if pin in self._pins}
        if not leaves:
            return claim
        circuit = Circuit(claim)
        circuit.sources |= {pin: at for at, pin in leaves.items()}
        premises = []
        demand = demanded_bits(Graph(claim, {Pin("claim", ""): len(claim) - 1}, ()))
        for tests in self._tests_of({pin: demand[at] for at, pin in leaves.items()}):
            bits = [test.build(circuit, circuit.sources[test.pin]) for test in tests]
            premises.append(circuit.at_most_one(bits))
        for _, assumed in self._assumptions:
            if any(node.pin in leaves.values() for node in assumed):
                premises.append(circuit.paste(assumed))
        if not premises:
            return claim
        circuit.implies(circuit.all(premises), len(claim) - 1)
        return tuple(circuit.nodes)

    def _tests_of(self, read: Mapping[Pin, int]) -> list[list[StateTest]]:
        """List each invariant's tests of the bits in `read`, if it has two or more to exclude."""
        touched: set[tuple[int, int, StateTest]] = set()
        for pin, bits in read.items():
            while bits:
                touched.update(self._tests.get((pin, bits.bit_length() - 1), ()))
                bits &= mask(bits.bit_length() - 1)
        by_invariant: dict[int, list[StateTest]] = {}
        for number, _, test in sorted(touched):
            by_invariant.setdefault(number, []).append(test)
        return [tests for tests in by_invariant.values() if len(tests) > 1]
