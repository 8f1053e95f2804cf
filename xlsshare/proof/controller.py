"""The state machine of some control registers, with the datapath cut away."""

from collections.abc import Container, Iterable, Mapping, Sequence

from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Assumption, Invariant, ResetSignal
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import CHOICES, COMPARISONS, DIVISIONS, GATES, PRODUCTS, WIRING, Op
from xlsshare.ir.state import StateVariable, transitions

_MAX_CONTROL_BITS = 8  # arithmetic on two wider values is data


def control_logic(
    nodes: Sequence[Node], roots: Iterable[int], done: Container[int] = ()
) -> set[int]:
    """Collect the control logic behind `roots`: gates, selects, counters, and their sources.

    It stops at the datapath, and at the nodes in `done`.
    """
    found, pending = set(), list(roots)
    while pending:
        at = pending.pop()
        if at not in found and at not in done and _is_control(nodes, nodes[at]):
            found.add(at)
            pending += nodes[at].args
    return found


def _is_control(nodes: Sequence[Node], node: Node) -> bool:
    """Say whether a node is wiring, a gate, a select, or small arithmetic."""
    if node.op in WIRING or node.op in GATES or node.op in CHOICES:
        return True
    widths = [nodes[arg].width for arg in node.args if nodes[arg].op is not Op.CONST]
    is_small = len(widths) <= 1 or max(widths) <= _MAX_CONTROL_BITS
    return is_small and node.op not in PRODUCTS and node.op not in DIVISIONS


class Controller:
    """How some variables of one clock change. All else may have any value in any cycle.

    So it can do all that the entity can, and an invariant of it is an invariant of the entity.
    """

    def __init__(
        self, entity: Entity, variables: Sequence[StateVariable], assumptions: Iterable[Assumption]
    ) -> None:
        """Copy the logic that computes the next values of `variables` into `self.circuit`."""
        whole = Circuit(entity.graph.nodes)
        changes = transitions(whole, variables, entity.graph.sinks).values()
        self.circuit = Circuit()
        image = self._copy(whole.nodes, [at for change in changes for at in change.values()])
        self.present = {each.pin: self.circuit.source(each.pin, each.width) for each in variables}
        # The state after a clock edge, and then after each asynchronous reset.
        self.successors = [{pin: image[at] for pin, at in change.items()} for change in changes]
        assumed = {each: self.circuit.paste(each.circuit) for each in assumptions}
        self.assumed = self.circuit.all(assumed.values())
        # Before the first reset, the registers need not keep what was assumed of them.
        self.assumed_of_inputs = self.circuit.all(
            bit for each, bit in assumed.items() if each.is_about_inputs
        )

    def _copy(self, nodes: Sequence[Node], roots: list[int]) -> dict[int, int]:
        """Copy the control logic behind `roots` in, and return each copied node's new position.

        The data that it reads becomes free values. Comparisons of data are copied too, so that `a <
        b` still excludes `a == b`.
        """
        opened = control_logic(nodes, roots)
        edge = {*roots, *(arg for at in opened for arg in nodes[at].args)}
        pending = [at for at in edge - opened if nodes[at].op in COMPARISONS]
        while pending:
            opened.add(at := pending.pop())
            edge.update(nodes[at].args)
            pending += [arg for arg in nodes[at].args if nodes[arg].op in WIRING]
        image: dict[int, int] = {}
        for at in sorted(edge | opened):
            op, width, args, value, pin = nodes[at]
            if pin:
                image[at] = self.circuit.source(pin, width)
            elif at in opened:
                image[at] = self.circuit.add(op, width, *(image[arg] for arg in args), value=value)
            else:
                image[at] = self.circuit.anything(width)
        return image

    def keeps(self, given: Sequence[Invariant], wanted: Sequence[Invariant]) -> list[Node]:
        """Build the claim that any change from a state with `given` leads to one with `wanted`."""
        return self._claim(self.assumed, given, wanted, self.successors, reset=None)

    def starts(
        self, given: Sequence[Invariant], wanted: Sequence[Invariant], reset: ResetSignal | None
    ) -> list[Node]:
        """Build the claim that a clock edge under `reset` leads from `given` to `wanted`."""
        after_the_edge = self.successors[0]
        return self._claim(self.assumed_of_inputs, given, wanted, [after_the_edge], reset)

    def _claim(
        self,
        assumed: int,
        given: Sequence[Invariant],
        wanted: Sequence[Invariant],
        successors: Sequence[Mapping[Pin, int]],
        reset: ResetSignal | None,
    ) -> list[Node]:
        """Build the claim: if `assumed`, `given` and `reset` hold, each successor has `wanted`."""
        circuit = Circuit(self.circuit.nodes)
        premises = [assumed, all_hold(circuit, given, self.present)]
        if reset:
            signal = circuit.source(reset.pin, 1)
            premises.append(signal if reset.level else circuit.not_(signal))
        conclusions = [all_hold(circuit, wanted, state) for state in successors]
        circuit.implies(circuit.all(premises), circuit.all(conclusions))
        return circuit.nodes


def all_hold(circuit: Circuit, invariants: Sequence[Invariant], state: Mapping[Pin, int]) -> int:
    """Add the bit that says whether some invariants hold of a state."""
    tests = dict.fromkeys(test for invariant in invariants for test in invariant)
    bits = {test: test.build(circuit, state[test.pin]) for test in tests}
    return circuit.all([circuit.at_most_one([bits[test] for test in each]) for each in invariants])
