"""The part of a proof that merges and state changes share: only hidden values change."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from xlsshare.ir.boundary import Sink
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Pin, verify_nodes
from xlsshare.ir.ops import CHOICES, GATES, Op
from xlsshare.ir.steps import Merge, PortMerge, StateChange
from xlsshare.verification.kernel.copies import CopyChecker, require_result
from xlsshare.verification.kernel.obligations import Kind, Obligation, Weaken, circuit_of, require


class HidingProof:
    """A proof by induction along the graph after a step: a visible node has its old value.

    The step says when each node is visible, and nothing checks that directly. If it is wrong, some
    obligation fails. A node for which the step says nothing must always have its old value.
    """

    def __init__(
        self, entity: Entity, step: Merge | PortMerge | StateChange, weaken: Weaken | None
    ) -> None:
        self.entity, self._step, self._weaken = entity, step, weaken
        self.circuit = Circuit(step.workspace)
        self.nodes = self.circuit.nodes
        self.first_new = len(entity.graph.nodes)
        self.visible = dict(step.visible)
        self.values_after: dict[int, int] = {}
        self.true = self.circuit.const(1, 1)
        named = [*step.visible, *step.visible.values(), *step.rebuilt.image]
        self.require_in_workspace(named)
        require(all(entity.graph.nodes[at].is_operator for at in step.visible), "hides a wire")
        require(all(self.nodes[bit].width == 1 for bit in step.visible.values()), "has a wide hint")
        sinks = {sink.pin: sink for sink in entity.sinks}
        guards = [sinks.get(sink.guard) for sink in sinks.values() if sink.guard]
        require(all(guard and not guard.guard for guard in guards), "meets a guarded guard")
        require(sinks.keys() == entity.graph.sinks.keys(), "meets a sink of no element")

    def require_in_workspace(self, named: Iterable[int]) -> None:
        size = len(self._step.workspace)
        require(all(0 <= at < size for at in named), "names a node that it lacks")

    def operands(self) -> Iterator[Obligation]:
        """While a node is visible, its op gives its old value from what its operands are now."""
        supplied: list[tuple[int, ...]] = []  # the visibility of what is behind each node's wiring
        for at, node in enumerate(self.entity.graph.nodes):
            conditions = tuple({bit: 0 for arg in node.args for bit in supplied[arg]})
            if node.args and not node.is_operator:
                supplied.append(conditions)
                continue
            supplied.append((self.visible[at],) if at in self.visible else ())
            when = self.visible.get(at, self.true)
            if all(condition == when for condition in conditions):
                continue
            if node.op in CHOICES or node.op in GATES:  # these can ignore an operand
                now = self.circuit.add(node.op, node.width, *map(self.value_after, node.args))
                before = self.circuit.add(node.op, node.width, *node.args)
                conditions = (self.circuit.equal(now, before),)
            yield self.implication(Kind.OPERANDS, when, conditions, at)

    def sinks(self, sinks: Iterable[Sink]) -> Iterator[Obligation]:
        """While its guard is not 0, each of these sinks has its old value."""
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
        """The result is the workspace, where what read a replaced node reads its replacement."""
        step = self._step
        rebuilt, image = step.rebuilt
        verify_nodes(rebuilt)
        require(all(0 <= at < len(rebuilt) for at in image.values()), "names a node that it lacks")
        copies = CopyChecker(rebuilt)
        for at, copy in image.items():
            node = step.workspace[at]
            operands = (replaced[at],) if at in replaced else node.args
            require(all(operand in image for operand in operands), "loses a node")
            if at in replaced:
                require(copy == image[replaced[at]], "leaves a member in place")
            else:
                meant = node._replace(args=tuple([image[arg] for arg in node.args]))
                yield from copies.obligations(meant, copy, blamed if self.is_new(at) else at)
        require(all(at in image for at in sinks.values()), "loses a sink")
        require_result(rebuilt, {pin: image[at] for pin, at in sinks.items()}, step.after)

    # Building circuits

    def value_after(self, value: int) -> int:
        """A value after the step: each old node is its old self if visible, and else anything."""

        def old_node_after(at: int) -> int:
            if at not in self.visible:
                return at
            anything = self.circuit.anything(self.nodes[at].width)
            return self.circuit.mux(self.visible[at], at, anything)

        return self.copy(value, self.values_after, old_node_after)

    def copy(self, value: int, image: dict[int, int], in_place_of: Callable[[int], int]) -> int:
        """Copy the wiring and new nodes behind a value, onto stand-ins for the other old nodes."""
        pending = [value]
        while pending:
            at = pending[-1]
            node = self.nodes[at]
            if at in image:
                pending.pop()
            elif node.op is Op.SOURCE or (node.is_operator and not self.is_new(at)):
                image[at] = in_place_of(at)
            elif missing := [arg for arg in node.args if arg not in image]:
                pending += missing
            elif (args := tuple([image[arg] for arg in node.args])) == node.args:
                image[at] = at
            else:
                image[at] = self.circuit.add(node.op, node.width, *args, value=node.value)
        return image[value]

    def is_new(self, at: int) -> bool:
        return at >= self.first_new

    def implication(
        self, kind: Kind, premise: int, conclusions: Iterable[int], at: int
    ) -> Obligation:
        """The obligation that the premise implies every one of the conclusions."""
        holds = self.circuit.implies(premise, self.circuit.all(conclusions))
        circuit = circuit_of(self.nodes, holds, self.is_new, self._step.control, self._weaken)
        return Obligation(kind, circuit, at)
