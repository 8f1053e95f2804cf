"""Turns each step of an optimization into small claims that, if all hold, prove the step.

A step's hints only choose which claims are made. A wrong hint makes a claim false.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xlsshare.errors import InternalError
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.excerpt import excerpt, leaf
from xlsshare.ir.graph import Graph, Node, verify_nodes
from xlsshare.ir.ops import GATES, WIRING, Op
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.rewrite import Merge, Replacement, Rewrite, Step, substitute

_LOOKED_THROUGH = 40  # nodes of control logic in series, wiring included


class Claim(NamedTuple):
    """That the last of `nodes` is always 1."""

    nodes: tuple[Node, ...]
    about: int  # a node of the graph before the step


def claims_of(entity: Entity, step: Step) -> Iterator[Claim]:
    graph = entity.graph
    _require(step.workspace[: len(graph.nodes)] == graph.nodes, "starts from another graph")
    verify_nodes(step.workspace, len(graph.nodes))
    return (
        _of_rewrite(graph, step) if isinstance(step, Rewrite) else _MergeClaims(entity, step).all()
    )


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InternalError(f"a step of the optimizer {fault}")


def _require_result(made: Graph, step: Step) -> None:
    _require((made.nodes, made.sinks) == (step.after.nodes, step.after.sinks), "ends elsewhere")


def _claim(
    nodes: Sequence[Node], root: int, about: int, is_open: Callable[[int], bool], step: Step
) -> Claim:
    """Decoded control logic is looked through too, but only so far."""
    opened, level, seen = set(), [root], {root}
    for _ in range(_LOOKED_THROUGH):
        pending, level = level, []
        while pending:
            at = pending.pop()
            is_free = nodes[at].op in WIRING or is_open(at)
            if is_free or at in step.decoded:
                opened.add(at)
                fresh = [arg for arg in nodes[at].args if arg not in seen]
                seen.update(fresh)
                (pending if is_free else level).extend(fresh)
        if not level:
            break
    return Claim(excerpt(nodes, [root], opened.__contains__)[0], about)


def _of_rewrite(graph: Graph, step: Rewrite) -> Iterator[Claim]:
    """Rebuilds the graph, swapping a value only for one that is claimed to equal it."""
    b, image = Builder.resume(step.workspace), dict[int, int]()
    for at, node in enumerate(graph.nodes):
        if not image.keys().isdisjoint(node.args):
            image[at] = b.copy(node, [image.get(arg, arg) for arg in node.args])
        if at in step.identities:
            old, new, opened = step.identities[at]
            _require(
                old == image.get(at, at) and b.width(old) == b.width(new), "swaps unlike values"
            )
            image[at], same = new, b.verbatim(Node(Op.EQ, 1, (old, new)))
            yield _claim(b.nodes, same, at, (opened | {same}).__contains__, step)
    _require_result(b.finish({pin: image.get(at, at) for pin, at in graph.sinks.items()}), step)


class _MergeClaims:
    """By induction along the folded graph: while a node is visible, it has its old value.

    So each node's value after the step, `_now(node)`, is its old one if it is visible, and is
    otherwise unknown. Nodes that the step gives no visibility must always have their old value.
    """

    def __init__(self, entity: Entity, step: Merge) -> None:
        self.entity, self.step, self.nodes = entity, step, list(step.workspace)
        self.old = len(entity.graph.nodes)
        self._after: dict[int, int] = {}
        self.one = self._add(Op.CONST, 1, value=1)

    def all(self) -> Iterator[Claim]:
        graph, step, visible = self.entity.graph, self.step, self.step.visible
        replaced = {r.node: r.result for r in step.replacements}
        _require(len(replaced) == len(step.replacements), "replaces a node twice")
        _require(all(graph.nodes[at].is_operator for at in (*replaced, *visible)), "moves a wire")
        _require(all(self.nodes[bit].width == 1 for bit in visible.values()), "has a wide hint")
        self._require_order(replaced)
        for at, node in enumerate(graph.nodes):
            if node.is_operator and (changed := [x for x in graph.drivers[at] if x in visible]):
                yield from self._reads_old_values(at, changed)
        for sink in self.entity.sinks:
            at = graph.sinks[sink.pin]
            if (now := self._now(at)) != at:
                guard = graph.sinks[sink.guard] if sink.guard else self.one
                idle = self._add(Op.EQ, 1, guard, self._add(Op.CONST, self.nodes[guard].width))
                yield self._implies(self._add(Op.NOT, 1, idle), [self._same(now, at)], at)
        for replacement in step.replacements:
            yield self._is_routed(replacement)
            yield self._is_mapped(replacement)
        origins = [None] * len(step.workspace)
        _require_result(substitute(step.workspace, origins, graph.sinks, replaced), step)

    def _require_order(self, replaced: dict[int, int]) -> None:
        """The induction needs an order, and the hardware must have no new loop."""
        before = dependencies(self.entity, self.step.workspace)
        for node, result in replaced.items():
            before[node] += (result,)
        _require(all(replaced.keys().isdisjoint(loop) for loop in loops(before)), "closes a loop")
        sinks = {sink.pin: sink for sink in self.entity.sinks}
        guards = [sinks.get(sink.guard) for sink in sinks.values() if sink.guard]
        _require(all(guard and not guard.guard for guard in guards), "meets a guarded guard")
        _require(sinks.keys() == self.entity.graph.sinks.keys(), "meets a sink of no element")

    def _reads_old_values(self, at: int, changed: list[int]) -> Iterator[Claim]:
        """While a node is visible, its op gives the old value from what its operands are now."""
        node, visible = self.nodes[at], self.step.visible
        when = visible.get(at, self.one)
        if all(visible[driver] == when for driver in changed):
            return
        if node.op in (Op.SELECT, Op.INDEX) or node.op in GATES:
            now = self._add(node.op, node.width, *map(self._now, node.args))
            yield self._implies(
                when, [self._same(now, self._add(node.op, node.width, *node.args))], at
            )
        else:
            yield self._implies(when, [visible[driver] for driver in changed], at)

    def _is_routed(self, replacement: Replacement) -> Claim:
        """While a member is visible, the unit reads that member's operands."""
        node, unit, operands, _ = replacement
        routed = [
            self._same(
                self._add(Op.SLICE, self.nodes[value].width, self._now(port)), self._now(value)
            )
            for port, value in zip(self.nodes[unit].args, operands, strict=True)
        ]
        return self._implies(self.step.visible.get(node, self.one), routed, node)

    def _is_mapped(self, replacement: Replacement) -> Claim:
        """For any operands at all, the unit and its adapters compute what the member does."""
        node, unit, operands, result = replacement
        nodes, ports = self.nodes, []
        for port, value in zip(nodes[unit].args, operands, strict=True):
            spare = nodes[port].width - nodes[value].width
            ports.append(
                self._add(Op.CONCAT, nodes[port].width, value, self._unknown(spare))
                if spare
                else value
            )
        _require(unit >= self.old and nodes[result].width == nodes[node].width, "has no such unit")
        image = {
            unit: self._add(nodes[unit].op, nodes[unit].width, *ports, value=nodes[unit].value)
        }
        adapted = self._copied(result, image, lambda at: at)
        original = self._add(nodes[node].op, nodes[node].width, *nodes[node].args)
        piece, _ = excerpt(nodes, [self._same(adapted, original)], self._is_new)
        return Claim(piece, node)

    def _now(self, value: int) -> int:
        def of_operator(at: int) -> int:
            if at not in self.step.visible:
                return at
            width = self.nodes[at].width
            return self._add(Op.SELECT, width, self.step.visible[at], at, self._unknown(width))

        return self._copied(value, self._after, of_operator)

    def _copied(self, value: int, image: dict[int, int], of_old: Callable[[int], int]) -> int:
        """Wiring and new nodes again, over other values for the old operators."""
        pending = [value]
        while pending:
            at = pending[-1]
            node = self.nodes[at]
            if at in image:
                pending.pop()
            elif at < self.old and node.is_operator:
                image[at] = of_old(at)
            elif missing := [arg for arg in node.args if arg not in image]:
                pending += missing
            else:
                args = tuple([image[arg] for arg in node.args])
                image[at] = (
                    at
                    if args == node.args
                    else self._add(node.op, node.width, *args, value=node.value)
                )
        return image[value]

    def _is_new(self, at: int) -> bool:
        return at >= self.old

    def _add(self, op: Op, width: int, *args: int, value: int = 0) -> int:
        self.nodes.append(Node(op, width, args, value))
        return len(self.nodes) - 1

    def _unknown(self, width: int) -> int:
        self.nodes.append(leaf(0, width))  # an excerpt tells leaves apart by position
        return len(self.nodes) - 1

    def _same(self, a: int, b: int) -> int:
        return self._add(Op.EQ, 1, a, b)

    def _implies(self, premise: int, conclusions: list[int], about: int) -> Claim:
        holds = self._add(Op.AND, 1, self.one, *conclusions)
        root = self._add(Op.OR, 1, self._add(Op.NOT, 1, premise), holds)
        return _claim(self.nodes, root, about, self._is_new, self.step)
