"""Applies proposed folds, as far as they hold up in the whole design.

Clusters are solved apart, so together their folds may close a loop, miss the delay limit, or save
less than they were priced at. Each fold that is dropped here gets a remark.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.wording import Worded, Wording
from xlsshare.ir.graph import Origin
from xlsshare.ir.paths import dependencies, loops
from xlsshare.proof.transformations import Merge
from xlsshare.transforms.canonicalize import canonicalize, canonicalize_within_limit
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Fold, Operator, Reason, Refusal, operator_at
from xlsshare.transforms.sharing.merging import CONE, Merger, Proposal

# From a loop through fewer folds than this, one is dropped at a time. From a longer one, half are,
# so that the number of tries stays logarithmic.
_LONG_LOOP = 8


def apply_proposals(
    log: TransformLog,
    context: PassContext,
    merger: Merger,
    proposals: Sequence[Proposal],
    level: Level,
) -> TransformLog:
    """Apply the proposed folds, and canonicalize the result up to `level`.

    Folds that close a loop or miss the delay limit are dropped, each with a remark. All are dropped
    if the design does not shrink.
    """
    with context.timer("apply"):
        kept = _without_loops(merger, proposals)
    why = "it closes a loop together with other folds"
    log = _refusing(log, _all_but(proposals, kept), "would close a loop", why)
    while kept:
        with context.timer("apply"):
            wording = Wording(log.entity, context.original, merger.analyses.conditions)
            merged = _with_folds(log, merger.transformation_for(kept), kept, wording)
        context.on_merge(log.entity, merged.entries[-1].transformation, context.facts)
        if canonical := canonicalize_within_limit(merged, context, level):
            area = context.analyses(canonical).estimate.gross_area
            if area < merger.analyses.estimate.gross_area:
                return canonical
            return _refusing(log, kept, "does not pay", "the whole design does not shrink")
        too_slow = context.analyses(canonicalize(merged, context, Level.SELECTS))
        dropped = _critical_folds(too_slow, kept, context.delay_limit or 0)
        log = _refusing(log, dropped, "too slow", "the longest path grows too long")
        kept = _all_but(kept, dropped)
    return log


def fresh_origins(log: TransformLog, context: PassContext, stem: str) -> Iterator[Origin]:
    """Yield names for new units, such as `shared_add0`, that no fold and no source node has."""
    taken = {origin.name for origin in context.original.graph.origins if origin}
    origins = (Origin(f"{stem}{number}") for number in count(*context.unit_numbers))
    return (origin for origin in origins if origin not in log.folds and origin.name not in taken)


def _all_but(proposals: Sequence[Proposal], others: Sequence[Proposal]) -> list[Proposal]:
    origins = {proposal.origin for proposal in others}
    return [proposal for proposal in proposals if proposal.origin not in origins]


def _without_loops(merger: Merger, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Drop the folds that save least from each loop, until there is no loop."""
    kept = list(proposals)
    unfolded = dependencies(merger.analyses.entity, merger.b.nodes) if kept else []
    while kept:
        waits_for, proposal_of = list(unfolded), {}
        for number, proposal in enumerate(kept):
            for node, _, _, result in proposal.replacements:
                waits_for[node] += (result,)
                proposal_of[node] = number
        dropped = []
        for loop in loops(waits_for):
            numbers = sorted({proposal_of[at] for at in loop if at in proposal_of})
            on_loop = sorted((kept[number] for number in numbers), key=lambda each: each.saving)
            dropped += on_loop[: 1 if len(on_loop) < _LONG_LOOP else len(on_loop) // 2]
        if not dropped:
            break
        kept = _all_but(kept, dropped)
    return kept


def _critical_folds(folded: Analyses, proposals: list[Proposal], limit: float) -> list[Proposal]:
    """Pick the folds to drop: of those on paths that are too slow, the half that saves least."""
    estimate = folded.estimate
    late = {
        origin
        for at, origin in enumerate(folded.graph.origins)
        if estimate.arrival[at] + estimate.remaining[at] > limit
    }
    critical = [proposal for proposal in proposals if proposal.origin in late] or proposals
    return sorted(critical, key=lambda proposal: proposal.saving)[: max(1, len(critical) // 2)]


def _refusing(
    log: TransformLog, dropped: Sequence[Proposal], reason: Reason, why: str
) -> TransformLog:
    """Record, for each member of the dropped proposals, why it was not folded."""
    graph, refusals = log.entity.graph, []
    for proposal in dropped:
        first, second, *_ = members = [each.node for each in proposal.replacements]
        for member in members:
            partner = graph.name(second if member == first else first)
            detail = f"sharing with {partner} would pay alone, but {why}"
            refusals.append((graph.origins[member], Refusal(reason, detail, proposal.saving)))
    return log.refusing(refusals) if refusals else log


def _with_folds(
    log: TransformLog, transformation: Merge, proposals: Sequence[Proposal], wording: Wording
) -> TransformLog:
    """Return the log after a merge, with a remark for each of its folds."""
    folds, mappings = dict(log.folds), dict[int, str]()
    for proposal in proposals:
        own = {
            r.node: name for r, name in zip(proposal.replacements, proposal.mappings, strict=True)
        }
        conditions = dict(zip(own, map(wording.of, proposal.conditions), strict=True))
        members, earlier_saving = _members_in_source(log, own, conditions, folds)
        unit = transformation.workspace[proposal.replacements[0].unit]
        folds[proposal.origin] = Fold(
            name=proposal.origin.name,
            unit=CONE if CONE in proposal.mappings else repr(unit.op),
            width=max(member.width for member in members),
            members=tuple(members),
            saving=proposal.saving + earlier_saving,
            entity=log.entity.name,
            copies=sum(r.unit == proposal.replacements[0].unit for r in proposal.replacements),
        )
        mappings |= own
    return replace(log.then(transformation, mappings), folds=folds)


def _members_in_source(
    log: TransformLog,
    mappings: Mapping[int, str],
    conditions: Mapping[int, Worded],
    folds: dict[Origin, Fold],
) -> tuple[list[Operator], float]:
    """List the source's operators on a new unit, and return what their earlier folds saved.

    A member that is itself a shared unit hands on its own members, and is taken out of `folds`.
    """
    graph, members, earlier_saving = log.entity.graph, list[Operator](), 0.0
    for node, mapping in mappings.items():
        origin = graph.origins[node]
        if origin and origin in folds and mapping != CONE:
            earlier = folds.pop(origin)
            members += earlier.members
            earlier_saving += earlier.saving
        else:
            whole, brief = conditions[node]
            members.append(replace(operator_at(graph, node, mapping, whole), brief_condition=brief))
    return members, earlier_saving
