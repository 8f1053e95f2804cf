"""The passes for quotients and remainders by constants."""

from collections.abc import Sequence

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.graph import Node
from xlsshare.ir.ops import Op, mask
from xlsshare.proof.transformations import Identity
from xlsshare.solvers.bdd import FALSE, Bdd
from xlsshare.support.collect import grouped
from xlsshare.transforms.arithmetic.terms import Term, total_of, value_of
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.substituting import Substituter
from xlsshare.transforms.sweep import Sweep


class ChainDivisions(Pass):
    """Divides a quotient that is there anyway, in place of the wider dividend.

    Before:  tens = x / 10;  hundreds = x / 100
    After:   tens = x / 10;  hundreds = tens / 10
    """

    name = "chain-divisions"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Offer each unsigned division on the quotient by the largest factor of its divisor."""
        nodes = log.entity.graph.nodes
        divisions = [
            (nodes[at].args[0], (nodes[nodes[at].args[1]].value, at)) for at in _by_constants(nodes)
        ]
        if len(divisions) < 2:
            return log
        changes, demand = Substituter(log, context), demanded_bits(log.entity.graph)
        for alike in map(sorted, grouped(divisions).values()):
            for number, (divisor, at) in reversed(list(enumerate(alike))):
                firsts = [first for d, first in alike[:number] if divisor % d == 0]
                if firsts and changes.may_change(at):
                    new = _on_the_quotient(changes, at, firsts[-1], demand[at])
                    changes.offer({at: Identity(new, frozenset([at, firsts[-1]]))})
                    demand[firsts[-1]] |= demand[at]  # a remainder is made from that one's
        return changes.applied("it divides the quotient by a factor of its divisor")


def _on_the_quotient(changes: Substituter, at: int, first: int, demand: int) -> int:
    """Build `x / (d * e)` as `(x / d) / e`, and its remainder if `demand` has a bit of that."""
    b, (dividend, whole), factor = (
        changes.b,
        changes.b.nodes[at].args,
        changes.b.nodes[first].args[1],
    )
    b.origin, width, d = changes.graph.origins[at], b.width(dividend), b.nodes[factor].value
    e = b.nodes[whole].value // d
    size = max((mask(b.significant(dividend)) // d).bit_length(), e.bit_length())
    quotient, rest = b.divide(b.slice(first, 0, size), b.const(e, size))
    if demand <= mask(width):
        return changes.with_low_bits(at, b.resize(quotient, width))
    bits, lower = (d * e - 1).bit_length(), Term(b.slice(first, width, (d - 1).bit_length()))
    terms = [lower, *_shifted(Term(b.slice(rest, 0, (e - 1).bit_length())), d)]
    remainder = value_of(b, total_of(b, terms, bits), bits)
    return b.concat(b.resize(quotient, width), b.resize(remainder, width))


class RemaindersFromQuotients(Pass):
    """Works out the remainder by a constant from the quotient, where the design has that anyway.

    Before:  q = x / 10;  r = x % 10;  s = q % 10
    After:   q = x / 10;  r = x[3:0] - 10 * q[3:0];  s = q % 10

    The area is about the same. But Yosys puts two `%` that exclude each other on one divider, with
    multiplexers, though the dividers for the quotients stay.
    """

    name = "remainders-from-quotients"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Replace each remainder that another excludes, if its quotient is read too."""
        nodes = log.entity.graph.nodes
        if len(divisions := _by_constants(nodes)) < 2:
            return log
        analyses, demand = context.analyses(log), demanded_bits(log.entity.graph)
        when = {at: _when_the_remainder_is_visible(analyses, at) for at in divisions}
        conditions = set(when.values()) - {FALSE}
        both = {
            at
            for at in divisions
            if when[at] != FALSE and demand[at] & mask(nodes[at].width // 2)
            if any(analyses.bdd.disjoint(when[at], other) for other in conditions)
        }
        sweep = Sweep(log, context)
        change = sweep.apply(lambda at: _remainder(sweep.b, at) if sweep.old[at] in both else None)
        lowered = log.then(change) if change else log
        return lowered if context.meets_delay_limit(lowered) else log


def _when_the_remainder_is_visible(analyses: Analyses, at: int) -> Bdd:
    nodes, half = analyses.graph.nodes, analyses.graph.nodes[at].width // 2
    reads = (k for k in analyses.graph.users[at] if nodes[k].value + nodes[k].width > half)
    return analyses.bdd.any(analyses.visibility.of[k] for k in reads)


def _remainder(b: Builder, at: int) -> int:
    """Build a division's value with `x - q * d` for its remainder, in shifts and subtractions."""
    (dividend, divisor), half = b.nodes[at].args, b.width(at) // 2
    d = b.nodes[divisor].value
    bits = (d - 1).bit_length()
    times = _shifted(Term(b.slice(at, 0, bits), is_negated=True), d & mask(bits))
    rest = value_of(b, total_of(b, [Term(b.slice(dividend, 0, bits)), *times], bits), bits)
    return b.concat(b.slice(at, 0, half), b.resize(rest, half))


def _shifted(term: Term, factor: int) -> list[Term]:
    """List the terms of a product by a constant. The proof would not see into a multiplier."""
    return [term._replace(shift=k) for k in range(factor.bit_length()) if factor >> k & 1]


def _by_constants(nodes: Sequence[Node]) -> list[int]:
    """List the unsigned divisions by a constant above 1."""
    divisions = (at for at, node in enumerate(nodes) if node.op is Op.UDIVMOD)
    divisors = ((at, nodes[nodes[at].args[1]]) for at in divisions)
    return [at for at, divisor in divisors if divisor.op is Op.CONST and divisor.value > 1]
