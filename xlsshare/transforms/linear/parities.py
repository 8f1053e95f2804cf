"""The pass that builds a network of XOR gates with its common partial sums only once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Node
from xlsshare.ir.ops import WIRING, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import columns, runs_of
from xlsshare.proof.transformations import Identity
from xlsshare.solvers.parities import MAX_VARIABLES, parities_of
from xlsshare.support.collect import grouped, linked_by_keys, reachable
from xlsshare.transforms.linear.forms import Reads, reads_from_outside
from xlsshare.transforms.linear.search import AdderGraph, Matrix
from xlsshare.transforms.linear.shared import LinearPass, Searcher
from xlsshare.transforms.linear.vectors import Input, set_bits
from xlsshare.transforms.substituting import Substituter


class _Equations(NamedTuple):
    """The bits that a network gives, each as a mask of the variables whose XOR it is."""

    variables: list[Run]  # the first is the constant 1
    rows: dict[Run, int]


class ShareParities(LinearPass):
    """Builds XORs of many bits with common partial sums only once.

    Before:  p = a ^ b ^ c;  q = b ^ d ^ a
    After:   t = a ^ b;  p = t ^ c;  q = t ^ d
    """

    name = "share-parities"
    remark = "it was built anew, from partial XORs that others share"

    def is_linear(self, nodes: Sequence[Node], at: int) -> bool:
        """Say whether a node is an XOR, or selects between bits that are equal or opposite."""
        op, width, args, _, _ = nodes[at]
        if op is not Op.SELECT or len(args) > 3 or width == 1:
            return op in (Op.XOR, Op.PARITY)
        pairs = (column for _, _, column in columns([runs_of(nodes, arm) for arm in args[1:]]))
        return all(x and y and (x.base == y.base == CONSTANT or x[:4] == y[:4]) for x, y in pairs)

    def may_gain(self, graph: Graph, network: list[int]) -> bool:
        """Say whether a network has at least two XORs of three or more values."""
        nodes, inside = graph.nodes, set(network)
        is_long = (
            len(nodes[at].args) != 2 or not inside.isdisjoint(graph.drivers[at]) for at in network
        )
        return sum(is_long) > 1

    def offer(self, changes: Substituter, networks: list[list[int]], search: Searcher) -> None:
        """Build the bits that each network gives anew, and offer them together."""
        b, graph = changes.b, changes.graph
        outside = reads_from_outside(graph, {at for each in networks for at in each})
        for network in networks:
            if _has_a_branch_on_x(changes, network):
                continue
            if not (equations := _equations(graph, network, outside)):
                continue
            bits, offers, inside = _built(changes, equations, search), {}, set(network)
            for at in (at for at in network if at in outside):
                b.origin = graph.origins[at]
                own = [bits.get(Run(at, k, 1)) for k in range(b.width(at))]
                unread = changes.copy_of(at) if None in own else at
                new = b.concat(*(b.bit(unread, k) if x is None else x for k, x in enumerate(own)))
                opened = reachable([at], graph.drivers.__getitem__, inside.__contains__)
                offers[at] = Identity(new, frozenset(opened))
            changes.offer(offers)


def _has_a_branch_on_x(changes: Substituter, network: list[int]) -> bool:
    """Say whether an `if` may take its `else` on an x, where an XOR would give x."""
    graph, analyses, entity = changes.graph, changes.analyses, changes.analyses.entity
    selects = (at for at in network if graph.nodes[at].op is Op.SELECT)
    branches = (at for at in selects if graph.place(at) in entity.branches)
    return any(entity.has_a_parent or analyses.may_be_x[graph.nodes[at].args[0]] for at in branches)


def _equations(graph: Graph, network: list[int], outside: Mapping[int, Reads]) -> _Equations | None:
    """Work out the bits that are read from outside. For later ones, each is a variable.

    Give None if there are too many variables.
    """
    nodes, inside = graph.nodes, set(network)
    found, bits = _Equations([Run(CONSTANT, 1, 1)], {}), dict[int, list[int]]()

    def variable(at: int, index: int) -> int:
        found.variables.append(Run(at, index, 1))
        return 1 << len(found.variables) - 1

    def operands(at: int) -> Sequence[int]:
        return nodes[at].args if at in inside or nodes[at].op in WIRING else ()

    for at in sorted(reachable(network, operands)):
        if len(found.variables) + nodes[at].width > MAX_VARIABLES:
            return None
        own = parities_of(nodes[at], bits) if at in inside or nodes[at].op in WIRING else None
        bits[at] = own or [variable(at, k) for k in range(nodes[at].width)]
        for k in set_bits(outside[at].bits) if at in inside and at in outside else ():
            found.rows[Run(at, k, 1)], bits[at][k] = bits[at][k], variable(at, k)
    return found


def _built(changes: Substituter, equations: _Equations, search: Searcher) -> dict[Run, int]:
    """Build each row. Groups of rows that differ only in their variables get wide gates."""
    b, (variables, rows), found = changes.b, equations, {}
    for (matrix, _), groups in grouped(_matrices(changes, equations)).items():
        b.origin = changes.graph.origins[groups[0][0][0].base]
        lanes = zip(*(used for _, used in groups), strict=True)
        inputs = [b.wire(variables[k] for k in lane) for lane in lanes]
        values = _gates(b, search.graph_for(matrix), inputs) if inputs else []
        for lane, (bits, _) in enumerate(groups):
            for number, bit in enumerate(bits):
                value = b.bit(values[number], lane) if inputs else b.const(0, 1)
                found[bit] = b.not_(value) if rows[bit] & 1 else value
    return found


def _matrices(
    changes: Substituter, equations: _Equations
) -> Iterator[tuple[tuple[Matrix, object], tuple[list[Run], list[int]]]]:
    """Yield the matrix of each group of rows with common variables, with those rows and variables.

    A matrix comes with the arrival of its inputs. If that is equal, no group reads the other.
    """
    (variables, rows), arrival = equations, changes.analyses.estimate.arrival
    bits, terms = list(rows), [list(set_bits(mask & ~1)) for mask in rows.values()]
    for group in linked_by_keys(enumerate(terms)):
        used = sorted({k for row in group for k in terms[row]})
        numbers = {k: number for number, k in enumerate(used)}
        ordered = sorted((tuple((numbers[k], 1) for k in terms[row]), row) for row in group)
        own = tuple(row for row, _ in ordered)
        readable = tuple(sum(1 << k for k, _ in row) for row in own)
        latest = max((arrival[variables[k].base] for k in used), default=0)
        matrix = Matrix(own, (Input(1),) * len(used), readable, 1, present=sum(map(len, own)))
        yield (matrix, latest), ([bits[row] for _, row in ordered], used)


def _gates(b: Builder, graph: AdderGraph, inputs: Sequence[int]) -> list[int]:
    """Build an XOR gate for each adder, and give the rows."""
    values = list(inputs)
    for one, other in graph.adders:
        values.append(b.xor(values[one.source], values[other.source]))
    return [values[row.source] if row else b.const(0, b.width(inputs[0])) for row in graph.rows]
