"""Carries from one sweep to the next which operators no rule would change.

A rule sees an operator on operands that are already rewritten. But it has the demanded bits and
the readers from before the sweep, so it is asked again where those have changed.
"""

from collections.abc import Mapping, Sequence
from itertools import count

from xlsshare.ir.graph import Graph, fan_in
from xlsshare.ir.ops import SUMS
from xlsshare.proof.transformations import Rewrite

# For each operator that the rules turned down: its demanded bits, and its number of readers.
Declined = Mapping[int, tuple[int, int]]


def declined_in(graph: Graph, demand: Sequence[int], rewrite: Rewrite) -> Declined:
    """Record the operators that a sweep of `graph` left alone, so the next may skip them.

    The keys are their positions after `rewrite`.
    """
    copies, identities, nodes = rewrite.copies, rewrite.identities, rewrite.workspace
    sinks = (
        identities[at].new if at in identities else copies.get(at, at)
        for at in graph.sinks.values()
    )
    positions = dict(zip(sorted(fan_in(nodes, sinks)), count()))
    found = {}
    for at, node in enumerate(graph.nodes):
        copy = copies.get(at, at)
        if at in identities or copy not in positions or nodes[copy].op is not node.op:
            continue
        # The rules on sums wait for the next sweep if a sum has been rebuilt in this one.
        if not any(arg >= len(graph.nodes) and nodes[arg].op in SUMS for arg in nodes[copy].args):
            found[positions[copy]] = demand[at], len(graph.readers[at])
    return found


def settled_in(graph: Graph, demand: Sequence[int], declined: Declined) -> set[int]:
    """Find the operators that a sweep may skip: the last left them and their drivers alone.

    Their demanded bits and their numbers of readers must be unchanged too.
    """
    same = {at for at, seen in declined.items() if seen == (demand[at], len(graph.readers[at]))}
    return {at for at in same if same.issuperset(graph.drivers[at])}
