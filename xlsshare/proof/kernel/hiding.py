"""The part of a proof that all but rewrites share: only hidden values change."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from xlsshare.ir.boundary import Sink
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node, Pin, verify_nodes
from xlsshare.ir.ops import CHOICES, GATES, WIRING, Op
from xlsshare.ir.paths import dependencies, loops
from xlsshare.proof.kernel.copies import CopyChecker, require_result
from xlsshare.proof.kernel.obligations import (
    PROVED,
    Kind,
    Obligation,
    Weaken,
    circuit_of,
    require,
)
from xlsshare.proof.transformations import Hiding
from xlsshare.solvers.smt import proves_quickly
from xlsshare.solvers.truth_tables import TruthTables
from xlsshare.support.deadline import check_time

_MAX_OPENED_OR = 32
_LOST = -1  # in place of a node that was not rebuilt
# The claims of a cone read much the same logic, so the solver gets a batch of them as one question.
# Too few for a batch go alone, which lets the checker keep their answers for all that are alike.
_BATCH_SIZE, _MIN_BATCH_SIZE = 48, 8
_BATCH_BUDGET = 20_000  # the solver's steps


class Claim(NamedTuple):
    """That one bit of the circuit implies another."""

    kind: Kind
    premise: int
    conclusion: int
    blamed: int


class HidingProof:
    """A proof by induction along the transformed graph: a visible node has its old value.

    The transformation says when each node is visible, and nothing checks that directly. If it is
    wrong, some obligation fails. A node for which the transformation says nothing must always have
    its old value.
    """

    def __init__(self, entity: Entity, transformation: Hiding, weaken: Weaken | None) -> None:
        """Check that the hints are well formed, and set up the circuit and the truth tables.

        `weaken` adds the facts to a claim as premises. It is None if there are no facts.
        """
        self.entity, self._transformation, self._weaken = entity, transformation, weaken
        self.circuit = Circuit(transformation.workspace)
        self.nodes = self.circuit.nodes
        self.first_new = len(entity.graph.nodes)
        self.visible = dict(transformation.visible)
        self.values_after: dict[int, int] = {}
        self.true = self.circuit.const(1, 1)
        named = [
            *transformation.visible,
            *transformation.visible.values(),
            *transformation.rebuilt.image,
        ]
        self.require_in_workspace(named)
        require(
            all(entity.graph.nodes[at].is_operator for at in transformation.visible), "hides a wire"
        )
        require(
            all(self.nodes[bit].width == 1 for bit in transformation.visible.values()),
            "has a wide hint",
        )
        # The hints speak of these nodes' bits as they are, so it would not help to look inside.
        control = transformation.control - self._behind(transformation.visible.values())
        first_new = self.first_new  # the tables must not refer to `self`, or it is freed late
        self._tables = TruthTables(self.nodes, lambda at: at >= first_new or at in control)
        # Routing needs to look into no old operator, since all steering is new.
        self._routing_tables = TruthTables(self.nodes, lambda at: at >= first_new)
        sinks = {sink.pin: sink for sink in entity.sinks}
        guards = [sinks.get(sink.guard) for sink in sinks.values() if sink.guard]
        require(all(guard and not guard.guard for guard in guards), "meets a guarded guard")
        require(sinks.keys() == entity.graph.sinks.keys(), "meets a sink of no element")

    def require_in_workspace(self, named: Iterable[int]) -> None:
        """Require that the transformation has all of these nodes."""
        size = len(self._transformation.workspace)
        require(all(0 <= at < size for at in named), "names a node that it lacks")

    def require_no_loop(self, replaced: Mapping[int, int]) -> None:
        """Require no loop if each node waits for its replacement, as induction needs."""
        waits_for = dependencies(self.entity, self._transformation.workspace)
        for node, result in replaced.items():
            waits_for[node] += (result,)
        require(all(replaced.keys().isdisjoint(loop) for loop in loops(waits_for)), "closes a loop")

    def operands(self) -> Iterator[Claim]:
        """Claim that each node, while it is visible, gets its old value from its new operands."""
        # For each node, the visibility bits of the operators that drive it through wiring.
        supplied: list[tuple[int, ...]] = []
        for at, node in enumerate(self.entity.graph.nodes):
            if len(node.args) == 1:
                conditions = supplied[node.args[0]]
            else:
                conditions = tuple({bit: None for arg in node.args for bit in supplied[arg]})
            if node.op in WIRING:
                supplied.append(conditions)
                continue
            supplied.append((self.visible[at],) if at in self.visible else ())
            when = self.visible.get(at, self.true)
            if conditions in ((), (when,)):  # its operands are visible whenever it is
                continue
            if node.op in CHOICES or node.op in GATES:  # these can ignore an operand
                now = self.circuit.add(node.op, node.width, *map(self.value_after, node.args))
                before = self.circuit.add(node.op, node.width, *node.args)
                conditions = (self.circuit.equal(now, before),)
            yield self.implication(Kind.OPERANDS, when, conditions, at)

    def sinks(self, sinks: Iterable[Sink]) -> Iterator[Claim]:
        """Claim that each of these sinks has its old value while its guard is not 0."""
        circuit, nodes_of = self.circuit, self.entity.graph.sinks
        for sink in sinks:
            at, guard = nodes_of[sink.pin], nodes_of[sink.guard] if sink.guard else self.true
            now = self.value_after(at)
            if now != at:
                is_idle = circuit.equal(guard, circuit.const(0, circuit.width(guard)))
                is_same = circuit.equal(now, at)
                yield self.implication(Kind.SINK, circuit.not_(is_idle), [is_same], at)

    def substitution(
        self, replaced: Mapping[int, int], sinks: Mapping[Pin, int], blamed: int
    ) -> Iterator[Obligation]:
        """Check that the result is the workspace, with each replaced node substituted.

        Yield an obligation for each node that was simplified on its new operands.
        """
        transformation = self._transformation
        rebuilt, image = transformation.rebuilt
        verify_nodes(rebuilt)
        require(all(0 <= at < len(rebuilt) for at in image.values()), "names a node that it lacks")
        copies = CopyChecker(rebuilt)
        for at, copy in image.items():
            if at in replaced:
                require(replaced[at] in image, "loses a node")
                require(copy == image[replaced[at]], "leaves a member in place")
                continue
            op, width, args, value, pin = transformation.workspace[at]
            operands = tuple([image.get(arg, _LOST) for arg in args])
            meant = op, width, operands, value, pin
            if meant != rebuilt[copy]:
                require(_LOST not in operands, "loses a node")
                yield from copies.obligations(Node(*meant), copy, blamed if self.is_new(at) else at)
        require(all(at in image for at in sinks.values()), "loses a sink")
        require_result(rebuilt, {pin: image[at] for pin, at in sinks.items()}, transformation.after)

    # Building circuits

    def value_after(self, value: int) -> int:
        """Build a value as it is afterwards: an old node is itself if visible, else anything."""

        def old_node_after(at: int) -> int:
            if at not in self.visible:
                return at
            anything = self.circuit.anything(self.nodes[at].width)
            return self.circuit.mux(self.visible[at], at, anything)

        return self.copy(value, self.values_after, old_node_after)

    def copy(self, value: int, image: dict[int, int], in_place_of: Callable[[int], int]) -> int:
        """Copy the wiring and new nodes behind a value, and return the copy.

        The copy stops at each source and old operator, and reads `in_place_of` that instead.
        `image` remembers the copies between calls.
        """
        pending = [value]
        while pending:
            if (at := pending.pop()) in image:
                continue
            op, width, args, own_value, pin = self.nodes[at]
            if pin or (op not in WIRING and not self.is_new(at)):
                image[at] = in_place_of(at)
            elif missing := [arg for arg in args if arg not in image]:
                pending += at, *missing
            elif (copied := tuple([image[arg] for arg in args])) == args:
                image[at] = at
            else:
                image[at] = self.circuit.add(op, width, *copied, value=own_value)
        return image[value]

    def is_new(self, at: int) -> bool:
        return at >= self.first_new

    def implication(self, kind: Kind, premise: int, conclusions: Sequence[int], at: int) -> Claim:
        """Make the claim that the premise implies every one of the conclusions."""
        conclusion = conclusions[0] if len(conclusions) == 1 else self.circuit.all(conclusions)
        return Claim(kind, premise, conclusion, at)

    # From claims to obligations

    def obligations(self, claims: Iterable[Claim]) -> Iterator[Obligation]:
        """Turn each claim into an obligation. It is `PROVED` if truth tables or a batch did so."""
        left = []
        for claim in claims:
            check_time()
            tables = self._routing_tables if claim.kind is Kind.ROUTING else self._tables
            if tables.prove(self.circuit.implies(claim.premise, claim.conclusion)):
                yield Obligation(claim.kind, PROVED, claim.blamed)
            else:
                left.append(claim)
        # Facts are added claim by claim, so with facts there are no batches. After one batch that
        # does not prove there are no more, since each could use up the whole budget.
        in_batches = self._weaken is None
        for start in range(0, len(left), _BATCH_SIZE):
            batch = left[start : start + _BATCH_SIZE]
            in_batches = in_batches and len(batch) >= _MIN_BATCH_SIZE and self._all_hold(batch)
            for claim in batch:
                circuit = PROVED if in_batches else self._circuit_for(claim)
                yield Obligation(claim.kind, circuit, claim.blamed)

    def _all_hold(self, claims: Iterable[Claim]) -> bool:
        """Try to prove all of the claims in one solver call."""
        each = [self.circuit.implies(claim.premise, claim.conclusion) for claim in claims]
        together = circuit_of(
            self.nodes, self.circuit.all(each), self.is_new, self._transformation.control
        )
        return proves_quickly(together, _BATCH_BUDGET)

    def _circuit_for(self, claim: Claim) -> tuple[Node, ...]:
        """Cut out the circuit of one claim for the solver, with the facts that bear on it.

        A wide OR that the premise does not read stays a free input, to keep the circuit small.
        """
        circuit, (_, premise, conclusion, _) = self.circuit, claim
        closed = (
            self._wide_ors.keys() - self._behind([premise], self._wide_ors)
            if self._wide_ors
            else set()
        )
        if closed:  # add only that each operand which the claim reads anyway implies its OR
            behind = self._behind([premise, conclusion], closed, self._transformation.control)
            read = {_bit_of(self.nodes, bit): bit for bit in sorted(behind)}
            for hint in sorted(closed & behind):
                listed = (bit for key, bit in read.items() if key in self._wide_ors[hint])
                premise = circuit.all([premise, *(circuit.implies(bit, hint) for bit in listed)])

        def is_open(node: int) -> bool:
            return self.is_new(node) and node not in closed

        holds = circuit.implies(premise, conclusion)
        return circuit_of(self.nodes, holds, is_open, self._transformation.control, self._weaken)

    @cached_property
    def _wide_ors(self) -> dict[int, set[Hashable]]:
        """Find the wide ORs that serve only as visibility hints. Map each to its operands.

        A unit that works in a thousand states has one. To open it for each of the unit's readers
        would take quadratic time.
        """
        others = self._behind(bit for at, bit in self.visible.items() if self.nodes[at].pin)
        new = self._transformation.workspace[self.first_new :]
        others.update(test for node in new if node.op is Op.SELECT for test in node.tests)
        return {
            at: {_bit_of(self.nodes, arg) for arg in node.args}
            for at, node in enumerate(self._transformation.workspace)
            if node.op is Op.OR
            and len(node.args) > _MAX_OPENED_OR
            and node.width == 1
            and self.is_new(at)
            and at not in others
            and at not in self._transformation.rebuilt.image
            and all(not self.nodes[arg].is_operator for arg in node.args)
        }

    def _behind(
        self, roots: Iterable[int], closed: Container[int] = (), control: Container[int] = ()
    ) -> set[int]:
        """Collect the roots, and their fan-in through wiring, `control` and new, open nodes."""
        found, pending = set(), list(roots)
        while pending:
            if (at := pending.pop()) not in found:
                found.add(at)
                is_open = self.is_new(at) or at in control or not self.nodes[at].is_operator
                if is_open and at not in closed:
                    pending += self.nodes[at].args
        return found


def _bit_of(nodes: Sequence[Node], at: int) -> Hashable:
    """Return a key for a value, which is the same for all copies of one slice or inverse."""
    node = nodes[at]
    return (
        (node.op, node.width, node.value, _bit_of(nodes, node.args[0]))
        if node.op in (Op.SLICE, Op.NOT)
        else at
    )
