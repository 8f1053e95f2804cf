"""Finds the condition under which some sink can depend on each node.

This is the complement of the node's observability don't-cares. A condition may hold more often
than it must, which can only cost a fold.
"""

from collections.abc import Container, Iterable, Iterator, Sequence

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.comparisons import ComparisonFacts
from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.boundary import Sink
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import CHOICES, GATES, Op
from xlsshare.ir.wiring import runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Variable

_MAX_BDD_NODES = 400
_MAX_ATOMS = 96  # which also bounds the depth of recursion
_MAX_GUARD_BITS = 32  # a wider guard is taken to hold always
_DECODING = GATES | {Op.SLICE, Op.NOT, Op.TWO_STATE}


class Visibility:
    """Pushes conditions back from the sinks. `of[node]` is the condition of each node.

    A value that no operator drives counts as always visible, but for the `tracked` sources. So
    does a gate that only decodes one source: steering has thousands, and they never fold.
    """

    # Conditions on computed values seldom tell operators apart, and make diagrams grow fast. In a
    # diagram of more nodes than this, only those are kept that the condition implies.
    max_nodes_with_computed_atoms = 24

    def __init__(
        self, entity: Entity, conditions: Conditions, tracked: Container[int] = ()
    ) -> None:
        """Find the visibility of every node.

        A node is *computed* if an operator or a `tracked` source drives it. Those start as never
        visible, and gain a condition from each reader. All others are always visible.
        """
        graph = self._graph = entity.graph
        self.conditions, self.bdd = conditions, conditions.bdd
        self._facts = ComparisonFacts(graph, conditions)
        self._steerable: dict[Bdd, Bdd] = {}
        self._is_computed: list[bool] = []
        decoders = _decoders(graph.nodes, tracked)
        for at, node in enumerate(graph.nodes):
            is_read = any(map(self._is_computed.__getitem__, node.args))
            is_own = (node.is_operator and at not in decoders) or at in tracked
            self._is_computed.append(is_own or is_read)
        self.of = [FALSE if is_computed else TRUE for is_computed in self._is_computed]
        self._find(entity.sinks)

    def _find(self, sinks: Iterable[Sink]) -> None:
        """Fill in `of`, from these sinks backwards, visiting each node after all that read it."""
        graph = self._graph
        for sink in sinks:
            if self._is_computed[at := graph.sinks[sink.pin]]:
                self._add(at, self._nonzero(graph.sinks[sink.guard]) if sink.guard else TRUE)
        for at in reversed(range(len(graph.nodes))):
            if self._is_computed[at]:
                self._pass_on(at)

    def _pass_on(self, at: int) -> None:
        """Add the visibility of a node to that of its operands."""
        node = self._graph.nodes[at]
        if any(map(self._is_computed.__getitem__, node.args)):
            for arg, when in self._of_operands(node, self.of[at]):
                self._add(arg, when)

    def _add(self, at: int, when: Bdd) -> None:
        """Record one more condition under which a node is visible."""
        if self.of[at] not in (TRUE, when):
            self.of[at] = self._widened(self.bdd.or_(self.of[at], when))

    def steerable(self, at: int) -> Bdd:
        """Give a node's visibility in a form that can drive the multiplexers of a shared unit.

        After folding, an atom that is itself hidden may carry any value. So the condition is
        widened, until it holds whatever its hidden atoms carry.
        """
        bdd, visible = self.bdd, self.of[at]
        if visible not in self._steerable:
            widened, before = self.conditions.care.applied(self._facts.applied(visible)), None
            atoms = sorted(bdd.support(widened))
            may_be_hidden = [atom for atom in atoms if self.of[node_of(atom)] != TRUE]
            while widened != before:
                before = widened
                for atom in may_be_hidden:
                    while_hidden = bdd.without(widened, self.of[node_of(atom)])
                    widened = self._widened(bdd.or_(widened, bdd.exists(while_hidden, (atom,))))
                # Atoms that came in with those conditions may be hidden too, and are not needed.
                widened = bdd.exists(widened, bdd.support(widened) - bdd.support(before))
            self._steerable[visible] = widened
        return self._steerable[visible]

    def hints(self, b: Builder, changed: Iterable[int], built: dict[Bdd, int]) -> dict[int, int]:
        """Build, for a proof, a bit that says when each affected operator is visible.

        The nodes in `changed` may get other values while they are hidden. That affects whatever
        reads them, up to the operators that are always visible.
        """
        may_change, bits = set(changed), {}
        for at, node in enumerate(self._graph.nodes):
            is_affected = at in may_change or not may_change.isdisjoint(node.args)
            if self.of[at] == TRUE and node.is_operator:
                may_change.discard(at)
            elif is_affected:
                may_change.add(at)
                if node.is_operator:
                    bits[at] = self.conditions.transcribe(b, self.of[at], built)
        return bits

    def computed_atoms(self, function: Bdd) -> list[Variable]:
        """Give the atoms of a condition that are results of operators, not inputs or state."""
        atoms = sorted(self.bdd.support(function))
        return [atom for atom in atoms if self._is_computed[node_of(atom)]]

    def _nonzero(self, guard: int) -> Bdd:
        """Give the condition that some bit of a guard is set."""
        runs = runs_of(self._graph.nodes, guard)
        if sum(run.width if run.step else 1 for run in runs) > _MAX_GUARD_BITS:
            return TRUE
        total = FALSE
        for bit in (run.cut(k, 1) for run in runs for k in range(run.width if run.step else 1)):
            total = self._widened(self.bdd.or_(total, self.conditions.of_run(bit)))
        return total

    def _of_operands(self, node: Node, visible: Bdd) -> Iterator[tuple[int, Bdd]]:
        """Pair each operand of a node with the condition under which it is visible through it."""
        if node.op in CHOICES:
            return self._through_select(node, visible)
        if node.op in (Op.AND, Op.OR) and node.width == 1:
            return self._through_gate(node, visible)
        return ((arg, visible) for arg in node.args)

    def _through_select(self, node: Node, visible: Bdd) -> Iterator[tuple[int, Bdd]]:
        """Pair each test with "no earlier test holds", and each value with "it is taken"."""
        if node.op is Op.INDEX and not any(map(self._is_computed.__getitem__, node.choices)):
            yield node.args[0], visible  # a table, whose many conditions would serve nothing
            return
        arms, reached = self.conditions.arms(node), visible
        tests = node.tests if any(self._is_computed[test] for test in node.tests) else ()
        for test, (taken, _) in zip(tests, arms, strict=False):
            yield test, reached
            if self.conditions.is_exact(node):
                reached = self._widened(self.bdd.without(reached, taken))
        for taken, value in arms:
            if self._is_computed[value]:
                yield value, self.bdd.and_(visible, taken)

    def _through_gate(self, node: Node, visible: Bdd) -> Iterator[tuple[int, Bdd]]:
        """Pair each operand of a one-bit AND or OR with the condition that it is not masked.

        Only control bits mask data bits, because two operands must not hide each other.
        """
        lets_through = self.bdd.and_ if node.op is Op.AND else self.bdd.without
        unmasked, data = visible, []
        for arg in node.args:
            if self.computed_atoms(control := self.conditions.of(arg)):
                data.append(arg)
            else:
                yield arg, visible
                unmasked = self._widened(lets_through(unmasked, control))
        yield from ((arg, unmasked) for arg in data)

    def _widened(self, function: Bdd) -> Bdd:
        """Over-approximate a condition, by dropping atoms until it is within the size limits."""
        bdd = self.bdd
        if bdd.size(function) <= self.max_nodes_with_computed_atoms:
            return function
        computed = self.computed_atoms(function)
        if not computed and not self._is_too_large(function):
            return function
        implied = {atom for atom, _ in bdd.implied_literals(function)}
        function = bdd.exists(function, set(computed) - implied)
        while self._is_too_large(function):
            spare = sorted(bdd.support(function) - implied) or sorted(bdd.support(function))
            function = bdd.exists(function, set(spare[len(spare) // 2 :]))
        return function

    def _is_too_large(self, function: Bdd) -> bool:
        too_many_atoms = len(self.bdd.support(function)) > _MAX_ATOMS
        return too_many_atoms or self.bdd.size(function) > _MAX_BDD_NODES


def _decoders(nodes: Sequence[Node], tracked: Container[int]) -> dict[int, int]:
    """Find the nodes made from one source by wiring and one-bit gates, each with that source."""
    found: dict[int, int] = {}
    for at, (op, width, args, _, pin) in enumerate(nodes):
        if pin and at not in tracked:
            found[at] = at
        elif op in _DECODING and (width == 1 or op is Op.SLICE):
            source = found.get(args[0])
            if source is not None and all(found.get(arg) == source for arg in args[1:]):
                found[at] = source
    return found
