"""When can a sink depend on a node? Always over-approximated, so a doubt only costs a fold."""

from collections.abc import Iterator

from xlsshare.analysis.bdd import FALSE, TRUE
from xlsshare.analysis.conditions import Conditions, node_of
from xlsshare.analysis.facts import Facts
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.ir.wiring import runs_of

_ROOMY = 24  # diagram nodes; past this, only the computed atoms that must hold are kept
_LARGEST = 400
_MOST_ATOMS = 96  # which also bounds the depth of recursion
_GUARD_BITS = 32


class Visibility:
    """`of[node]` is a function of atoms. Values that no operator drives count as always visible."""

    def __init__(self, entity: Entity, conditions: Conditions) -> None:
        graph = self._graph = entity.graph
        self.conditions, self.bdd = conditions, conditions.bdd
        self._facts = Facts(graph, conditions)
        self._steerable: dict[int, int] = {}
        computed = self._computed = [
            node.is_operator or bool(drivers)
            for node, drivers in zip(graph.nodes, graph.drivers, strict=True)
        ]
        self.of = seen = [FALSE if is_computed else TRUE for is_computed in computed]
        for sink in entity.sinks:
            if computed[at := graph.sinks[sink.pin]]:
                guard = self._nonzero(graph.sinks[sink.guard]) if sink.guard else TRUE
                seen[at] = self._widened(self.bdd.or_(seen[at], guard))
        for at in reversed(range(len(graph.nodes))):
            for arg, when in self._passed(graph.nodes[at], seen[at]) if graph.drivers[at] else ():
                if seen[arg] not in (TRUE, when):
                    seen[arg] = self._widened(self.bdd.or_(seen[arg], when))

    def steerable(self, at: int) -> int:
        """The values that the atoms can show in a folded design while the node is visible.

        An atom that is itself not visible may then carry anything.
        """
        bdd, visible = self.bdd, self.of[at]
        if visible not in self._steerable:
            shown, before = self._facts.applied(visible), None
            doubtful = [
                atom for atom in sorted(bdd.support(shown)) if self.of[node_of(atom)] != TRUE
            ]
            while shown != before:
                before = shown
                for atom in doubtful:
                    hidden = bdd.without(shown, self.of[node_of(atom)])
                    shown = self._widened(bdd.or_(shown, bdd.exists(hidden, (atom,))))
                # Atoms that came in with the test are doubtful too, and nothing needs them.
                shown = bdd.exists(shown, bdd.support(shown) - bdd.support(before))
            self._steerable[visible] = shown
        return self._steerable[visible]

    def computed_atoms(self, function: int) -> list[int]:
        return [
            atom for atom in sorted(self.bdd.support(function)) if self._computed[node_of(atom)]
        ]

    def _nonzero(self, value: int) -> int:
        runs = runs_of(self._graph.nodes, value)
        if sum(run.width if run.step else 1 for run in runs) > _GUARD_BITS:
            return TRUE
        bits = (run.cut(k, 1) for run in runs for k in range(run.width if run.step else 1))
        total = FALSE
        for bit in bits:
            total = self._widened(self.bdd.or_(total, self.conditions.of_run(bit)))
        return total

    def _passed(self, node: Node, visible: int) -> Iterator[tuple[int, int]]:
        bdd, conditions = self.bdd, self.conditions
        if node.op in CHOICES:
            arms = conditions.arms(node)
            reached, tests = visible, node.args[:-1:2] if node.op is Op.SELECT else node.args[:1]
            for test, (taken, _) in zip(tests, arms, strict=False):
                yield test, reached
                if conditions.is_exact(node):
                    reached = self._widened(bdd.without(reached, taken))
            for taken, value in arms:
                if self._computed[value]:
                    yield value, bdd.and_(visible, taken)
        elif node.op in (Op.AND, Op.OR) and node.width == 1:
            # Control masks data, and never the other way: two operands cannot hide each other.
            masked, data = visible, []
            for arg in node.args:
                if self.computed_atoms(control := conditions.of(arg)):
                    data.append(arg)
                else:
                    yield arg, visible
                    passes = bdd.and_ if node.op is Op.AND else bdd.without
                    masked = self._widened(passes(masked, control))
            yield from ((arg, masked) for arg in data)
        else:
            yield from ((arg, visible) for arg in node.args)

    def _widened(self, function: int) -> int:
        bdd = self.bdd
        if bdd.size(function) <= _ROOMY:
            return function
        computed = self.computed_atoms(function)
        if (
            not computed
            and bdd.size(function) <= _LARGEST
            and len(bdd.support(function)) <= _MOST_ATOMS
        ):
            return function
        needed = bdd.fixed(function)
        function = bdd.exists(function, set(computed) - needed)
        while bdd.size(function) > _LARGEST or len(bdd.support(function)) > _MOST_ATOMS:
            spare = sorted(bdd.support(function) - needed) or sorted(bdd.support(function))
            function = bdd.exists(function, set(spare[len(spare) // 2 :]))
        return function
