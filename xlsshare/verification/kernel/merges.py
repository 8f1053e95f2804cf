"""The obligations of a merge step, in which several operators come to share one unit."""

from collections.abc import Callable, Iterator

from xlsshare.ir.design import Entity
from xlsshare.ir.excerpt import excerpt, leaf
from xlsshare.ir.graph import Node, verify_nodes
from xlsshare.ir.ops import CHOICES, GATES, Op
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.steps import Merge, Replacement
from xlsshare.verification.kernel.copies import CopyChecker, require_result
from xlsshare.verification.kernel.obligations import Kind, Obligation, circuit_of, require
from xlsshare.verification.kernel.structure import clocks_around


class MergeObligations:
    """Lists what must hold of a merge step.

    The proof is by induction along the merged graph: a visible node has its old value. The step
    says when each node is visible, and nothing checks that directly. If it is wrong, some
    obligation fails. A node for which the step says nothing must always have its old value.
    """

    def __init__(self, entity: Entity, step: Merge) -> None:
        self._entity, self._step = entity, step
        self._nodes = list(step.workspace)
        self._first_new = len(entity.graph.nodes)
        self._values_after: dict[int, int] = {}
        self._true = self._add(Op.CONST, 1, value=1)

    def all(self) -> Iterator[Obligation]:
        """Check the step's structure, and then give every obligation."""
        graph, step = self._entity.graph, self._step
        replaced = {replacement.node: replacement.result for replacement in step.replacements}
        self._require_well_formed(replaced)
        self._require_no_loop(replaced)
        self._require_one_clock_domain()
        for at, node in enumerate(graph.nodes):
            if node.is_operator:
                yield from self._operands(at)
        for sink in self._entity.sinks:
            guard = graph.sinks[sink.guard] if sink.guard else self._true
            yield from self._sink(graph.sinks[sink.pin], guard)
        for replacement in step.replacements:
            yield self._routing(replacement)
            yield self._mapping(replacement)
        yield from self._substitution(replaced)

    # What the induction rests on

    def _require_well_formed(self, replaced: dict[int, int]) -> None:
        """Require that the step names only nodes that it has, in roles that fit them."""
        graph, step, nodes = self._entity.graph, self._step, self._nodes
        named = [*step.visible, *step.visible.values(), *step.rebuilt.image]
        for node, unit, operands, result in step.replacements:
            named += node, unit, *operands, result
        require(all(0 <= at < len(step.workspace) for at in named), "names a node that it lacks")
        require(0 < len(replaced) == len(step.replacements), "replaces a node twice, or none")
        moved = (*replaced, *step.visible)
        require(all(graph.nodes[at].is_operator for at in moved), "moves a wire")
        require(all(nodes[bit].width == 1 for bit in step.visible.values()), "has a wide hint")
        for node, unit, _, result in step.replacements:
            require(unit >= self._first_new, "has no such unit")
            require(nodes[result].width == nodes[node].width, "changes a width")
        sinks = {sink.pin: sink for sink in self._entity.sinks}
        guards = [sinks.get(sink.guard) for sink in sinks.values() if sink.guard]
        require(all(guard and not guard.guard for guard in guards), "meets a guarded guard")
        require(sinks.keys() == graph.sinks.keys(), "meets a sink of no element")

    def _require_no_loop(self, replaced: dict[int, int]) -> None:
        """An induction needs an order, in which each member comes after its unit."""
        waits_for = dependencies(self._entity, self._step.workspace)
        for node, result in replaced.items():
            waits_for[node] += (result,)
        require(all(replaced.keys().isdisjoint(loop) for loop in loops(waits_for)), "closes a loop")

    def _require_one_clock_domain(self) -> None:
        """Members that exclude each other at every instant may still be sampled at unlike times."""
        clocks = clocks_around(self._entity)
        of_unit: dict[int, object] = {}
        for node, unit, _, _ in self._step.replacements:
            require(of_unit.setdefault(unit, clocks[node]) == clocks[node], "folds across clocks")

    # The obligations

    def _operands(self, at: int) -> Iterator[Obligation]:
        """While a node is visible, its op gives its old value from what its operands are now."""
        node, visible = self._nodes[at], self._step.visible
        when = visible.get(at, self._true)
        conditions = [visible[x] for x in self._entity.graph.drivers[at] if x in visible]
        if all(condition == when for condition in conditions):
            return
        if node.op in CHOICES or node.op in GATES:  # these can ignore an operand
            now = self._add(node.op, node.width, *map(self._value_after, node.args))
            before = self._add(node.op, node.width, *node.args)
            conditions = [self._equal(now, before)]
        yield self._implication(Kind.OPERANDS, when, conditions, at)

    def _sink(self, at: int, guard: int) -> Iterator[Obligation]:
        """While its guard is not 0, a sink has its old value."""
        now = self._value_after(at)
        if now != at:
            is_idle = self._equal(guard, self._add(Op.CONST, self._nodes[guard].width))
            is_active = self._add(Op.NOT, 1, is_idle)
            yield self._implication(Kind.SINK, is_active, [self._equal(now, at)], at)

    def _routing(self, replacement: Replacement) -> Obligation:
        """While a member is visible, each port of its unit carries that member's operand."""
        node, unit, operands, _ = replacement
        routed = []
        for port, operand in zip(self._nodes[unit].args, operands, strict=True):
            low_bits = self._add(Op.SLICE, self._nodes[operand].width, self._value_after(port))
            routed.append(self._equal(low_bits, self._value_after(operand)))
        when = self._step.visible.get(node, self._true)
        return self._implication(Kind.ROUTING, when, routed, node)

    def _mapping(self, replacement: Replacement) -> Obligation:
        """Given the member's operands, the unit and its adapters compute the member.

        The bits of a port above the member's operand may carry anything.
        """
        node, unit, operands, result = replacement
        nodes, ports = self._nodes, []
        for port, operand in zip(nodes[unit].args, operands, strict=True):
            if spare := nodes[port].width - nodes[operand].width:
                operand = self._add(Op.CONCAT, nodes[port].width, operand, self._anything(spare))
            ports.append(operand)
        on_operands = self._add(nodes[unit].op, nodes[unit].width, *ports, value=nodes[unit].value)
        adapted = self._copy(result, {unit: on_operands}, lambda at: at)
        original = self._add(nodes[node].op, nodes[node].width, *nodes[node].args)
        circuit, _ = excerpt(nodes, [self._equal(adapted, original)], self._is_new)
        return Obligation(Kind.MAPPING, circuit, node)

    def _substitution(self, replaced: dict[int, int]) -> Iterator[Obligation]:
        """The result is the workspace, with each reader of a member reading its replacement."""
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
                blamed = at if at < self._first_new else step.replacements[0].node
                yield from copies.obligations(meant, copy, blamed)
        sinks = self._entity.graph.sinks
        require(all(at in image for at in sinks.values()), "loses a sink")
        require_result(rebuilt, {pin: image[at] for pin, at in sinks.items()}, step.after)

    # Building circuits, with no simplification

    def _value_after(self, value: int) -> int:
        """A value after the step: each old operator is its old self if visible, else anything."""

        def operator_after(at: int) -> int:
            if at not in self._step.visible:
                return at
            width = self._nodes[at].width
            return self._add(Op.SELECT, width, self._step.visible[at], at, self._anything(width))

        return self._copy(value, self._values_after, operator_after)

    def _copy(self, value: int, image: dict[int, int], in_place_of: Callable[[int], int]) -> int:
        """Copy the wiring and new nodes behind a value, onto stand-ins for the old operators."""
        pending = [value]
        while pending:
            at = pending[-1]
            node = self._nodes[at]
            if at in image:
                pending.pop()
            elif node.is_operator and not self._is_new(at):
                image[at] = in_place_of(at)
            elif missing := [arg for arg in node.args if arg not in image]:
                pending += missing
            elif (args := tuple([image[arg] for arg in node.args])) == node.args:
                image[at] = at
            else:
                image[at] = self._add(node.op, node.width, *args, value=node.value)
        return image[value]

    def _is_new(self, at: int) -> bool:
        return at >= self._first_new

    def _add(self, op: Op, width: int, *args: int, value: int = 0) -> int:
        self._nodes.append(Node(op, width, args, value))
        return len(self._nodes) - 1

    def _anything(self, width: int) -> int:
        self._nodes.append(leaf(0, width))  # an excerpt tells leaves apart by position
        return len(self._nodes) - 1

    def _equal(self, a: int, b: int) -> int:
        return self._add(Op.EQ, 1, a, b)

    def _implication(self, kind: Kind, premise: int, conclusions: list[int], at: int) -> Obligation:
        """The obligation that the premise implies every one of the conclusions."""
        concluded = self._add(Op.AND, 1, self._true, *conclusions)
        holds = self._add(Op.OR, 1, self._add(Op.NOT, 1, premise), concluded)
        return Obligation(
            kind, circuit_of(self._nodes, holds, self._is_new, self._step.control), at
        )
