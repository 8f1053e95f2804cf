"""Builds a condition as a person writes it: from comparisons of whole fields, as in `state == 2`.

A *field* is some bits that the source compares with constants. Any other bit is a field of its own.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from xlsshare.analysis.atoms import atom_of, is_code, run_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node, Origin, Pin
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import Run
from xlsshare.ir.wiring import runs_of
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Variable
from xlsshare.support.collect import grouped

_MAX_VALUES = 6  # that a field is compared with in one test
_MAX_TERMS = 24
_MAX_FIELDS = 16  # that the conditions of one test read
_MAX_SIZE = 200  # BDD nodes


class TooLongError(Exception):
    """A condition has no short form."""


def compared_fields(source: Graph, graph: Graph) -> list[Run]:
    """Find in `graph` the runs that `source` selects by or compares with constants, widest first.

    `source` is the graph as it was read. Its nodes are found again by their pins or origins.
    """
    nodes = source.nodes
    positions: dict[Pin | Origin | None, int] = {
        node.pin or graph.origins[at]: at
        for at, node in enumerate(graph.nodes)
        if node.pin or node.is_operator
    }
    found: dict[Run, None] = {}
    for run in (runs_of(nodes, at)[0] for node in nodes for at in _subjects(nodes, node)):
        if run.is_plain:
            at = positions.get(nodes[run.base].pin or source.origins[run.base])
            if at is not None and run.last < graph.nodes[at].width:
                found[run._replace(base=at)] = None
    return sorted(found, key=lambda run: -run.width)


def _subjects(nodes: Sequence[Node], node: Node) -> Sequence[int]:
    """List the values that a node selects by, or compares with a constant."""
    if node.op is Op.EQ:
        subject, label = sorted(node.args, key=lambda arg: nodes[arg].op is Op.CONST)
        return [subject] if nodes[label].op is Op.CONST else []
    return [at for at in node.tests if nodes[at].op is Op.SLICE] if node.op is Op.SELECT else []


class FieldTests:
    """Builds tests in one builder, whose first nodes are those that `conditions` decodes."""

    def __init__(self, b: Builder, conditions: Conditions, fields: list[Run]) -> None:
        self._b, self._conditions, self._bdd = b, conditions, conditions.bdd
        self._fields = grouped((field.base, field) for field in fields)
        self._terms_left = 0

    def build(self, on: Bdd, off: Bdd) -> int:
        """Build a bit that is 1 wherever `on` is, and 0 wherever `off` is. Raises TooLongError.

        If `on` or `off` holds for every value of some field, an x in that field does not show.
        """
        if self._bdd.size(on) + self._bdd.size(off) > _MAX_SIZE:
            raise TooLongError
        self._terms_left = _MAX_TERMS
        return self._sum_of_terms(on, off)

    def length(self, on: Bdd, care: Bdd) -> int:
        """Count the operators and inversions of a test for `on`, where `care` holds."""
        with suppress(TooLongError):
            pending, count = [self.build(on, self._bdd.without(care, on))], 0
            while pending:
                node = self._b.nodes[pending.pop()]
                count += node.op in (Op.AND, Op.OR, Op.EQ, Op.NOT)
                if node.op in (Op.AND, Op.OR, Op.NOT) and count < _MAX_SIZE:
                    pending += node.args
            return count
        return _MAX_SIZE

    def _fields_of(self, *functions: Bdd) -> list[Run]:
        """List the fields that some functions read, the widest first. Raises TooLongError."""
        atoms = {atom for each in functions for atom in self._bdd.support(each)}
        if any(map(is_code, atoms)):
            raise TooLongError
        found, taken = list[Run](), Counter[int]()  # by node, a mask of the bits in those found
        for bit in map(run_of, sorted(atoms)):
            if not taken[bit.base] & bit.bits:
                around = (
                    f for f in self._fields.get(bit.base, ()) if f.start <= bit.start <= f.last
                )
                free = [f for f in around if not f.bits & taken[bit.base]]
                whole = [f for f in free if atoms.issuperset(_atoms(f))]
                found.append(whole[0] if whole else free[-1] if free else bit)
                taken[bit.base] |= found[-1].bits
            if len(found) > _MAX_FIELDS:
                raise TooLongError
        return sorted(found, key=lambda run: -run.width)

    def _sum_of_terms(self, on: Bdd, off: Bdd) -> int:
        """Build a bit that is 1 on `on` and 0 on `off`, as an OR of `field in values && rest`.

        Fields that are not needed to tell the two apart are dropped. The widest that is left is
        tested here, and each `rest` is built in the same way from the others.
        """
        b, bdd = self._b, self._bdd
        if on == FALSE or off == FALSE:
            return b.const(on != FALSE, 1)
        for field in reversed(self._fields_of(on, off)):
            without = [bdd.exists(each, _atoms(field)) for each in (on, off)]
            if bdd.disjoint(*without):
                on, off = without
        field = self._fields_of(on, off)[0]
        any_off = bdd.exists(off, _atoms(field))
        # Where the field does not matter, a term must not read it.
        always = bdd.not_(bdd.exists(bdd.not_(on), _atoms(field)))
        terms: dict[int, Bdd] = {self._sum_of_terms(always, any_off): TRUE}
        for values, rest in self._cases(on, field):
            if rest != always:
                self._terms_left -= 1
                if self._terms_left < 0:
                    raise TooLongError
                test = self._sum_of_terms(rest, bdd.exists(bdd.and_(off, values), _atoms(field)))
                terms[test] = bdd.or_(terms.get(test, FALSE), values)
        products, failing = [], bdd.exists(off, bdd.support(off) - set(_atoms(field)))
        for test, values in terms.items():
            is_among = self._is_among(field, values, bdd.without(failing, values))
            products.append(b.and_(test, is_among))
        return b.or_(*products)

    def _cases(self, function: Bdd, field: Run) -> Iterator[tuple[Bdd, Bdd]]:
        """Yield (values of a field, what the function is for those values), unless that is 0."""
        bdd, atoms = self._bdd, set(_atoms(field))
        others = bdd.support(function) - atoms
        left = bdd.exists(function, others)
        while left != FALSE:
            rest = bdd.exists(
                bdd.and_(function, self._equals(field, self._least_value(left, field))), atoms
            )
            values = bdd.not_(bdd.exists(bdd.xor(function, rest), others))
            yield values, rest
            left = bdd.without(left, values)

    def _is_among(self, field: Run, on: Bdd, off: Bdd) -> int:
        """Build a test of one field, by the values that pass or by those that fail."""
        b = self._b
        if off == FALSE:
            return b.const(1, 1)
        value = b.wire([field])
        inside, outside = (list(islice(self._values(f, field), _MAX_VALUES + 1)) for f in (on, off))
        if min(len(inside), len(outside)) > _MAX_VALUES:
            return self._conditions.build(b, self._conditions.separate(on, off))
        if len(inside) <= len(outside):
            return b.or_(*(b.equals(value, each) for each in inside))
        return b.and_(*(b.not_(b.equals(value, each)) for each in outside))

    def _values(self, function: Bdd, field: Run) -> Iterator[int]:
        """Yield the values of a field for which a function of it alone holds, from the least."""
        while function != FALSE:
            yield (value := self._least_value(function, field))
            function = self._bdd.without(function, self._equals(field, value))

    def _least_value(self, function: Bdd, field: Run) -> int:
        """Give the least value of a field for which a function of it alone holds."""
        bdd, value = self._bdd, 0
        for number, atom in reversed(list(enumerate(_atoms(field)))):
            if (clear := bdd.without(function, bdd.variable(atom))) == FALSE:
                value |= 1 << number
            else:
                function = clear
        return value

    def _equals(self, field: Run, value: int) -> Bdd:
        return self._bdd.product({a: bool(value >> k & 1) for k, a in enumerate(_atoms(field))})


def _atoms(field: Run) -> list[Variable]:
    return [atom_of(field.base, field.start + k) for k in range(field.width)]
