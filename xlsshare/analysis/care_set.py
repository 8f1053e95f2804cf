"""Narrows conditions to the care set: the values that the assumptions and invariants allow."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.decoding import MAX_BIT_SIZE, MAX_PARTIAL_SIZE, Decoder
from xlsshare.ir.circuit import Circuit
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.facts import Invariant
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import Op
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Variable, constant
from xlsshare.support.collect import grouped

_MAX_TESTS = 64  # a larger invariant serves only through its one-hot code
_MAX_FACTS_APPLIED = 64  # to one condition
_MAX_TABLE_BITS = 10  # an assumption on no more bits is read from its truth table


class CareSet:
    """The facts that one-hot codes do not already say, each as a BDD."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._bdd = decoder, decoder.bdd
        self._applied: dict[Bdd, Bdd] = {}

    def applied(self, function: Bdd) -> Bdd:
        """AND a condition with the facts about its atoms, as far as its BDD stays small."""
        if not self._decoder.facts:
            return function
        if function not in self._applied:
            bdd, narrowed = self._bdd, function
            related = (self._facts_by_atom.get(atom, ()) for atom in sorted(bdd.support(function)))
            facts = dict.fromkeys(fact for each in related for fact in each)
            for fact in sorted(facts, key=bdd.size)[:_MAX_FACTS_APPLIED]:
                both = bdd.and_(narrowed, fact)
                if bdd.size(both) <= max(MAX_BIT_SIZE, bdd.size(narrowed)):
                    narrowed = both
            self._applied[function] = narrowed
        return self._applied[function]

    @cached_property
    def _facts_by_atom(self) -> dict[Variable, list[Bdd]]:
        """For each atom, the invariants and assumptions that mention it, as BDDs."""
        decoder = self._decoder
        invariants = (
            each for each in decoder.facts.invariants if each not in decoder.codes.expressed
        )
        facts = dict.fromkeys([*map(self._at_most_one, invariants), *self._assumed()])
        return grouped((atom, fact) for fact in facts for atom in self._bdd.support(fact))

    def _at_most_one(self, invariant: Invariant) -> Bdd:
        """Build an invariant as a BDD, without tests of other graphs or past the size limit."""
        decoder, bdd = self._decoder, self._bdd
        seen, holds = FALSE, TRUE
        for pin, _, low, width, value, is_negated in invariant[:_MAX_TESTS]:
            if pin in decoder.sources and bdd.size(holds) + bdd.size(seen) <= MAX_PARTIAL_SIZE:
                bits = [decoder.of(decoder.sources[pin], low + k) for k in range(width)]
                test = bdd.xor(decoder.equals(bits, value), constant(is_negated))
                holds = bdd.without(holds, bdd.and_(seen, test))
                seen = bdd.or_(seen, test)
        return holds

    def _assumed(self) -> Iterator[Bdd]:
        """Yield the assumptions as BDDs over the sources of this graph.

        A small one is built exactly, from its truth table. Any other is decoded, one operand of its
        top AND at a time, and weakened to drop the atoms that are no sources of this graph.
        """
        decoder, bdd = self._decoder, self._bdd
        if not decoder.facts.assumptions:
            return
        circuit, own = Circuit(decoder.nodes), set(decoder.sources.values())
        inside = Decoder(circuit.nodes, bdd, decoder.facts)
        for _, nodes in decoder.facts.assumptions:
            widths = {node.pin: node.width for node in nodes if node.pin}
            if sum(widths.values()) <= _MAX_TABLE_BITS and widths.keys() <= decoder.sources.keys():
                table = list(_truth_table(nodes))
                for pin, width in widths.items():
                    for bit in (decoder.of(decoder.sources[pin], k) for k in range(width)):
                        table = [
                            bdd.ite(bit, *pair)
                            for pair in zip(table[1::2], table[::2], strict=True)
                        ]
                yield table[0]
                continue
            for part in _conjuncts(circuit.nodes, circuit.paste(nodes)):
                function = inside.of(part)
                yield bdd.exists(
                    function, {a for a in bdd.support(function) if node_of(a) not in own}
                )


@lru_cache(maxsize=256)
def _truth_table(nodes: tuple[Node, ...]) -> list[Bdd]:
    """Evaluate the last node for each value of the sources. The first source changes fastest."""
    rows = 1 << sum(node.width for node in nodes if node.pin)
    vectors, low = dict[Pin, list[int]](), 0
    for node in nodes:
        if node.pin:
            vectors[node.pin] = [(row >> low) % (1 << node.width) for row in range(rows)]
            low += node.width
    return list(map(constant, evaluate_nodes(nodes, vectors, rows)[-1]))


def _conjuncts(nodes: Sequence[Node], condition: int) -> Iterator[int]:
    """Split a condition at its top-level ANDs."""
    pending = [condition]
    while pending:
        at = pending.pop()
        if nodes[at].op is Op.AND:
            pending += nodes[at].args
        else:
            yield at
