"""The pass that gives the steering of shared units the form in which a person would write it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from xlsshare.analysis.atoms import node_of
from xlsshare.analysis.conditions import Conditions
from xlsshare.analysis.field_tests import FieldTests, TooLongError, compared_fields
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import CHOICES, COMPARISONS, GATES, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, follow
from xlsshare.proof.transformations import Replacement
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Diagrams
from xlsshare.transforms.base import Pass
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.rewriting import rewrite
from xlsshare.transforms.sharing.merging import Merger, Proposal

_MAX_ARMS = 12  # of a multiplexer; with more, its pieces are easier to read
_MAX_UNITS = 200  # nobody reads a larger netlist


class RestateSteering(Pass):
    """Puts one multiplexer before each port of a shared unit, and tests whole fields.

    Before:  port = {op[1] ? a[15:8] : b[15:8], op[1] & !op[0] ? c[7:0] : a[7:0]}
    After:   port = op == 2 ? {a[15:8], c[7:0]} : op == 3 ? a : {b[15:8], a[7:0]}

    Synthesis finds the first form again, from the second.
    """

    name = "restate-steering"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        if log.entity.kind != "module" or not 0 < len(log.folds) <= _MAX_UNITS:
            return log
        if not context.blocklist.blocked_from(self.name):
            log = self._with_joined_ports(log, context)
        return _with_field_tests(log, context)

    def _with_joined_ports(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Replace each shared unit by a copy that has a single multiplexer before each port."""
        analyses = context.analyses(log)
        merger, graph, proposals = Merger(analyses), analyses.graph, []
        fields = compared_fields(context.original.graph, graph)
        ports = _Ports(merger, FieldTests(merger.b, analyses.conditions, fields))
        for at in analyses.movable:
            origin, node = graph.origins[at], graph.nodes[at]
            if origin in log.folds and origin and node.op not in CHOICES | GATES:
                operands = tuple(ports.restated(at, origin))
                if operands != node.args:
                    merger.b.origin = origin
                    unit = merger.b.verbatim(node._replace(args=operands))
                    replacement = Replacement(at, unit, node.args, unit)
                    proposals.append(
                        Proposal(origin, (replacement,), mappings=(), conditions=(), saving=0)
                    )
        if not proposals:
            return log
        units = [each.replacements[0].node for each in proposals]
        merge = merger.transformation_for(proposals)
        merge = replace(merge, control=merge.control | ports.opened)
        return log.then(merge, dict.fromkeys(units, self.name))


class _Arm(NamedTuple):
    """What a port carries under one condition."""

    when: Bdd
    runs: tuple[Run, ...]


class _Ports:
    """Builds the ports of units anew. Each keeps its value while its unit is visible."""

    def __init__(self, merger: Merger, tests: FieldTests) -> None:
        self._b, self._tests, self._analyses = merger.b, tests, merger.analyses
        self._graph, self._bdd = merger.analyses.graph, merger.analyses.bdd
        self.opened: set[int] = set()  # the old selects and guards, which the proof must see into

    def restated(self, unit: int, origin: Origin) -> Iterator[int]:
        """Yield each operand of a unit as one multiplexer, or unchanged if that is too long."""
        for number, port in enumerate(self._graph.nodes[unit].args):
            self._b.origin = origin._replace(name=f"{origin.name}_in{number}")
            with suppress(TooLongError):
                port = self._port(unit, port, f"{origin.name}_in")
            yield port

    def _port(self, unit: int, port: int, stem: str) -> int:
        """Rebuild an operand of a unit as one select, from those whose names start with `stem`.

        Guards against x are taken off first and put back after. A one-bit operand that only decodes
        control becomes a test of whole fields. Raises TooLongError.
        """
        b, nodes, conditions = self._b, self._graph.nodes, self._analyses.conditions
        runs, guarded = list[Run](), list[tuple[int, bool]]()
        for run in b.runs(port):
            is_guarded = run.base != CONSTANT and nodes[run.base].op is Op.TWO_STATE
            runs += follow(run, b.runs(nodes[run.base].args[0])) if is_guarded else [run]
            guarded.append((run.width, is_guarded))
            if is_guarded:
                self.opened.add(run.base)
        top = [runs.pop()] if runs[-1].base == CONSTANT else []
        if b.width(port) == 1 and not guarded[0][1] and _is_decoder(conditions, port):
            bdd, function = self._bdd, conditions.of(port)
            care = self._care(unit, [function])
            return self._tests.build(bdd.and_(care, function), bdd.without(care, function))
        arms = self._arms(unit, runs, stem)
        if len(arms) < 2:
            return port
        value, low, parts = b.concat(self._select(arms), b.wire(top)), 0, []
        for width, is_guarded in guarded:
            part = b.slice(value, low, width)
            parts.append(b.two_state(part) if is_guarded else part)
            low += width
        return b.concat(*parts)

    def _arms(self, unit: int, runs: list[Run], stem: str) -> list[_Arm]:
        """List each value that a port carries while its unit is visible, with its condition.

        The last arm will be the default: the one that is hardest to test for, or the old default if
        a test may be x. Raises TooLongError.
        """
        graph, bdd, conditions = self._graph, self._bdd, self._analyses.conditions
        bases = dict.fromkeys(run.base for run in runs if run.base != CONSTANT)
        selects = (at for at in bases if graph.nodes[at].op in CHOICES)
        own = [at for at in selects if graph.name(at).startswith(stem)]
        self.opened.update(own)
        if not all(conditions.is_exact(graph.nodes[at]) for at in own):
            raise TooLongError
        choices = {at: conditions.arms(graph.nodes[at]) for at in own}
        found = {tuple(runs): self._care(unit, [w for each in choices.values() for w, _ in each])}
        for at, arms in choices.items():
            earlier, found = found, {}
            for value, before in earlier.items():
                for when, choice in arms:
                    if (both := bdd.and_(before, when)) != FALSE:
                        key = self._with_choice(value, at, choice)
                        found[key] = bdd.or_(found.get(key, FALSE), both)
            if len(found) > _MAX_ARMS:
                raise TooLongError
        care = bdd.any(found.values())
        ordered = sorted(found, key=lambda value: self._tests.length(found[value], care))
        may_be_x = any(
            self._analyses.may_be_x[test] for at in own for test in graph.nodes[at].tests
        )
        if may_be_x and unit in self._analyses.fallbacks:  # a simulator then takes the default
            default = tuple(runs)
            for at in own:
                default = self._with_choice(default, at, graph.nodes[at].args[-1])
            if default not in found:
                raise TooLongError
            ordered.sort(key=lambda value: value == default)
        ordered[:-1] = sorted(ordered[:-1], key=lambda value: _least_solution(bdd, found[value]))
        return [_Arm(found[value], value) for value in ordered]

    def _with_choice(self, runs: tuple[Run, ...], select: int, choice: int) -> tuple[Run, ...]:
        """Put one of a select's values in its place."""
        given = self._b.runs(choice)
        parts = (follow(run, given) if run.base == select else [run] for run in runs)
        return tuple(run for part in parts for run in part)

    def _care(self, unit: int, tests: list[Bdd]) -> Bdd:
        """Give a unit's visibility in terms of only what these tests read, so no loop can close."""
        bdd, visible = self._bdd, self._analyses.visibility.steerable(unit)
        read = {node_of(atom) for test in tests for atom in bdd.support(test)}
        return bdd.exists(visible, [a for a in bdd.support(visible) if node_of(a) not in read])

    def _select(self, arms: list[_Arm]) -> int:
        """Build a select. The last arm is its default, and needs no test."""
        b, bdd = self._b, self._bdd
        *tested, default = arms
        chosen = []
        for number, (when, runs) in enumerate(tested):
            later = bdd.any(each.when for each in arms[number + 1 :])
            chosen.append((self._tests.build(when, later), b.wire(runs)))
        return b.select(chosen, b.wire(default.runs))


def _least_solution(bdd: Diagrams, function: Bdd) -> list[int]:
    """List the atoms that are 1 in a function's least solution, to sort `op == 1` before 2."""
    atoms = list[int]()
    while function > TRUE:
        atom, low, high = bdd.nodes[function]
        if low == FALSE:
            atoms.append(atom)
        function = high if low == FALSE else low
    return atoms


def _is_decoder(conditions: Conditions, at: int) -> bool:
    """Say whether a bit is a gate that is decoded through gates and comparisons alone.

    Those spread an x alike in any form. A select, or a guard against x, does not.
    """
    nodes = conditions.nodes
    conditions.of(at)
    pending, seen = bases_of(nodes, at), set[int]()
    is_gate = any(nodes[base].op in GATES and base in conditions.decoded for base in pending)
    while pending:
        if (at := pending.pop()) not in seen and at in conditions.decoded:
            seen.add(at)
            if nodes[at].op not in GATES | COMPARISONS:
                return False
            pending += (base for arg in nodes[at].args for base in bases_of(nodes, arg))
    return is_gate


def _with_field_tests(log: TransformLog, context: PassContext) -> TransformLog:
    """Write the gates that the passes made from the bits of a field as comparisons."""
    graph, source = log.entity.graph, context.original.graph
    b, protected = Builder.resume(graph.nodes, graph.origins), context.protected_nodes(log.entity)
    conditions = Conditions(b.nodes, context.manager.bdd)
    fields = compared_fields(source, graph)
    tests = FieldTests(b, conditions, fields)
    written = {(origin, node.op) for origin, node in zip(source.origins, source.nodes, strict=True)}
    from_bits = {field.base for field in fields}  # and then the gates that read those
    gates = set[int]()
    for at, node in enumerate(graph.nodes):
        if node.width == 1 and node.op in GATES and (graph.origins[at], node.op) not in written:
            gates.add(at)
            if any(from_bits.intersection(bases_of(graph.nodes, arg)) for arg in node.args):
                from_bits.add(at)

    def restated(old: int, at: int) -> int | None:
        is_last = old in gates and not gates.issuperset(graph.readers[old])
        if is_last and old in from_bits and old not in protected and _is_decoder(conditions, at):
            with suppress(TooLongError):
                return tests.build(conditions.of(at), conditions.bdd.not_(conditions.of(at)))
        return None

    transformation = rewrite(graph, b, restated, conditions.decoded)
    return log.then(transformation) if transformation else log
