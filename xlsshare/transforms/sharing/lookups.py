"""The pass that folds lookups in one array or table."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import WIDEST_CHOICE
from xlsshare.ir.graph import Graph, Node, Origin
from xlsshare.ir.ops import CHOICES, Op
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd, Diagrams
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.sharing.applying import apply_proposals, fresh_origins
from xlsshare.transforms.sharing.merging import CONE, Merger, Proposal, Request

_MIN_ENTRIES = 4
_MAX_MEMBERS = 32  # of one fold


class _Lookup(NamedTuple):
    """A select or an index, with the selects and tests that only it needs."""

    contents: Hashable  # equal for lookups that differ only in their addresses
    operands: dict[int, tuple[int, ...]]  # of each of its operators, the root first
    address_bits: int


class FoldLookups(Pass):
    """Reads an array or a table once, where several reads of it are never visible together.

    Before:  y = s ? table[i] + 1 : table[j]
    After:   t = table[s ? i : j];  y = s ? t + 1 : t
    """

    name = "fold-lookups"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Group the lookups by their contents, and fold each exclusive set of them that pays."""
        graph, alike = log.entity.graph, dict[Hashable, dict[int, _Lookup]]()
        for at, node in enumerate(graph.nodes):
            if node.op in CHOICES and _has_many_entries(graph, node):
                lookup = _lookup_at(graph, at)
                alike.setdefault(lookup.contents, {})[at] = lookup
        if all(len(lookups) < 2 for lookups in alike.values()):
            return log
        analyses, blocked = context.analyses(log), context.blocklist.blocked_from(CONE)
        merger, names = Merger(analyses), fresh_origins(log, context, "shared_lookup")
        proposals, taken = [], set(analyses.pinned)
        for lookups in reversed(alike.values()):  # a table before its pages
            free = {
                at: analyses.visibility.steerable(at)
                for at, lookup in lookups.items()
                if taken.isdisjoint(lookup.operands)
                and _is_whole(analyses, lookup)
                and blocked.isdisjoint(graph.origins[each] for each in lookup.operands)
            }
            for group in exclusive_groups(analyses.bdd, free, analyses.domains):
                members = [lookups[at] for at in group]
                own = [at for member in members for at in member.operands]
                if len(set(own) - taken) == len(own) and (saving := _saving(analyses, members)) > 0:
                    taken.update(own)
                    proposals.append(_propose(merger, next(names), members, saving))
        return apply_proposals(log, context, merger, proposals, Level.IDIOMS)


def _has_many_entries(graph: Graph, node: Node) -> bool:
    """Say whether a select has many entries itself, or has a full page among its few."""
    arms = (graph.nodes[arm] for arm in node.choices)
    has_a_page = any(arm.op in CHOICES and len(arm.choices) >= WIDEST_CHOICE for arm in arms)
    return has_a_page or len(node.choices) >= _MIN_ENTRIES


def exclusive_groups(
    bdd: Diagrams, conditions: Mapping[int, Bdd], domains: Sequence[Hashable]
) -> Iterator[list[int]]:
    """Put each node in the first group of its clock domain whose members it excludes."""
    groups: list[list[int]] = []
    any_visible: list[Bdd] = []
    for at, when in conditions.items():
        if when in (FALSE, TRUE):
            continue
        for number, group in enumerate(groups):
            has_room = len(group) < _MAX_MEMBERS and domains[group[0]] == domains[at]
            if has_room and bdd.disjoint(any_visible[number], when):
                group.append(at)
                any_visible[number] = bdd.or_(any_visible[number], when)
                break
        else:
            groups.append([at])
            any_visible.append(when)
    return (group for group in groups if len(group) > 1)


def _lookup_at(graph: Graph, root: int) -> _Lookup:
    """Describe the table lookup that ends at the select `root`, with its inner selects and tests.

    The description names entries and constants by node, but addresses only by number and width. So
    it is equal for two reads of one table at different addresses.
    """
    nodes, numbers, described = graph.nodes, {root: 0}, list[object]()
    operands: dict[int, tuple[int, ...]] = {}
    addresses: dict[int, int] = {}
    order = [root]
    for at in order:
        node = nodes[at]
        args = node.args
        if node.op is Op.EQ:
            args = tuple(sorted(args, key=lambda arg: nodes[arg].op is Op.CONST))
        operands[at] = args
        described.append((node.op, node.width, len(args)))
        for position, arg in enumerate(args):
            is_entry = node.op in CHOICES and not node.is_test(position)
            is_page = is_entry and nodes[arg].op in CHOICES and graph.readers[arg] == (at,)
            has_constant = any(nodes[x].op is Op.CONST for x in nodes[arg].args)
            is_match = nodes[arg].op is Op.EQ and has_constant
            is_test = node.op in (Op.SELECT, Op.OR) and (is_match or nodes[arg].op is Op.OR)
            if is_page or (is_test and not is_entry):
                if arg not in numbers:
                    numbers[arg] = len(order)
                    order.append(arg)
                described.append(("own", numbers[arg]))
            elif is_entry or nodes[arg].op is Op.CONST:
                described.append(("entry", arg))
            else:
                number = addresses.setdefault(arg, len(addresses))
                described.append(("address", number, nodes[arg].width))
    return _Lookup(tuple(described), operands, sum(nodes[arg].width for arg in addresses))


def _is_whole(analyses: Analyses, lookup: _Lookup) -> bool:
    """Say whether each part of a lookup is visible only while its root is."""
    root, *parts = (analyses.visibility.of[at] for at in lookup.operands)
    return all(analyses.bdd.implies(part, root) for part in parts)


def _saving(analyses: Analyses, members: Sequence[_Lookup]) -> float:
    """Estimate the area of all lookups but one, less the multiplexers for their addresses."""
    each = sum(analyses.estimate.costs[at].area for at in members[0].operands)
    return (len(members) - 1) * (each - members[0].address_bits * analyses.model.area["mux"])


def _propose(merger: Merger, origin: Origin, members: Sequence[_Lookup], saving: float) -> Proposal:
    """Build one unit for each operator of a lookup. Only the addresses then need multiplexers."""
    steering = merger.analyses.steering([next(iter(member.operands)) for member in members])
    matches = [
        {at: Request(when, args) for (at, args), when in zip(alike, steering, strict=True)}
        for alike in zip(*(member.operands.items() for member in members), strict=True)
    ]
    return merger.propose_cone(origin, matches, steering, saving)
