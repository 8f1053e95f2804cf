"""Lists the remarks of an optimization: what each operator shares with, or why it does not."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from xlsshare.analysis.manager import Analyses
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Origin, Pin
from xlsshare.report.account.missing import Missing, is_sizeable
from xlsshare.report.alternatives import NO_ALTERNATIVES, Alternative, Alternatives
from xlsshare.report.results import EntityOutcome, Outcome, Result
from xlsshare.simulation.stimulus import random_vectors, source_widths
from xlsshare.solvers import decide
from xlsshare.support.words import counted, listed
from xlsshare.transforms.context import DELAY_TOLERANCE
from xlsshare.transforms.remarks import (
    Change,
    Fold,
    Operator,
    copy_name,
    file_and_line,
    operator_at,
    when,
    with_call,
)
from xlsshare.transforms.sharing.merging import CONE

_PARTNERS_LISTED = 8
_WHATEVER_THE_OPTIONS = ("pinned", "not proved")  # the reasons that no other run can overrule
# An example of inputs is sought by this many random vectors, and then by this many solver steps.
_EXAMPLE_VECTORS, _EXAMPLE_BUDGET = 64, 2000
_NAME_IN_A_CALL = re.compile(r"([\w.\[\]]+/)(?:[\w.\[\]]+/)*([\w.]*\w)")


@dataclass(frozen=True)
class Explanation:
    """What became of one operator, and why."""

    operator: Operator
    area: float
    outcome: str  # "shared", or the reason why not
    detail: str
    missed: float = 0  # the price of its refused fold alone, which only orders a list


def explain(
    outcome: Outcome, named: Collection[Origin] = (), others: Alternatives = NO_ALTERNATIVES
) -> list[Explanation]:
    """Explain the `named` operators, or else all sizeable ones.

    Those that share come first, and then the rest, each by size.
    """
    found = sorted(_shared(outcome.result, named), key=lambda each: -each.area)
    found += left_alone(outcome, named, others)
    found += [
        Explanation(operator, 0, change, detail)
        for operator, change, detail in changes_of(outcome)
        if not named or operator.origin in named
    ]
    told = {each.operator.origin for each in found}
    for name, place in sorted(set(named) - told, key=str):
        detail = "it became wiring, or part of another operator"
        found.append(Explanation(Operator(name, "", 0, place), 0, "removed", detail))
    return found


def left_alone(
    outcome: Outcome,
    named: Collection[Origin] = (),
    others: Alternatives = NO_ALTERNATIVES,
    examples: int | None = None,
) -> list[Explanation]:
    """Explain the operators on no shared unit, and the registers, the largest first.

    Only the `examples` largest of each entity get an example of inputs, since finding one is slow.
    """
    found = []
    for entity in outcome.optimized:
        for each in _unshared(entity, named, examples):
            detail = _with_short_names(each.detail, entity.context.original)
            if outcome.result.modules is not None and _is_kept(entity, each):
                detail = "it stays as written: for --keep, for a clock, or as a note says"
            found.append(replace(each, detail=detail))
    if others.by_estimate:
        found = list(_as_synthesis_chose(found, others.by_estimate, named))
    if others.slower:
        found = list(_checked_for_delay(found, outcome.result, others.slower))
    if others.thorough:
        advice = f"; {others.thorough.option} {others.thorough.in_words(outcome.result)}"
        found = [
            replace(each, detail=each.detail + advice) if each.outcome == "out of budget" else each
            for each in found
        ]
    found += [each for entity in outcome.optimized for each in _registers(entity, named)]
    return sorted(found, key=lambda each: -each.area)


def _is_kept(entity: EntityOutcome, explanation: Explanation) -> bool:
    return explanation.outcome == "pinned" and explanation.operator.origin in entity.context.kept


def changes_of(outcome: Outcome) -> Iterator[Change]:
    """List the operators that were merged, rewritten or removed, in every entity.

    Where an entity was left as it was, that graph is the one after the baseline passes.
    """
    for each in outcome.optimized:
        log = replace(each.log, entity=each.after.entity)
        yield from Missing(each.context.original, log, each.context.model).changes()


def _shared(result: Result, named: Collection[Origin]) -> Iterator[Explanation]:
    """Explain the members of the folds. A cone is explained copy by copy, unless `named`."""
    relies_on_facts = result.invariants or result.assumptions
    under = "; this may rest on the invariants or assumptions" if relies_on_facts else ""
    for fold in result.folds:
        if fold.parts and not named:
            for part in fold.parts:
                detail = f"on {fold.name} {when(part.condition)}: {fold.headline}{under}"
                whole = Operator(part.name, "", 0, part.place)
                yield Explanation(whole, fold.saving, "shared", detail)
            continue
        for member in fold.members:
            if not named or member.origin in named:
                yield Explanation(member, fold.saving, "shared", _on_unit(fold, member) + under)


def _on_unit(fold: Fold, member: Operator) -> str:
    """Say with what a member shares its unit, when, and how."""
    if fold.parts:
        return f"on {fold.name} {when(member.condition)}: {fold.headline}"
    others = [copy_name(each.short_name, each.copy) for each in fold.members if each is not member]
    partners = listed(others, _PARTNERS_LISTED)
    return f"on {fold.name}, with {partners}; {when(member.condition)}; {member.adapted}"


def _checked_for_delay(
    found: list[Explanation], result: Result, slower: Alternative
) -> Iterator[Explanation]:
    """Say "too slow" of just those operators whose folds are late in a smaller, slower result."""
    if slower.outcome is None:
        for each in found:
            is_late = each.outcome == "too slow"
            untried = f"{each.detail}; {slower.option} may allow it"
            yield replace(each, detail=untried) if is_late else each
        return
    alone = {each.operator.origin for each in found}
    limit = max(result.bound or 0, result.after.delay)
    folds = list(_folds_in_time(slower.outcome, limit)) if slower.saving_over(result) > 0 else []
    gained = [pair for pair in folds if any(m.origin in alone for m in pair[0].members)]
    fold_of = {member.origin: pair for pair in gained for member in pair[0].members}
    for each in found:
        if each.operator.origin in fold_of and each.outcome not in _WHATEVER_THE_OPTIONS:
            fold, is_in_time = fold_of[each.operator.origin]
            sharing = f"sharing {_with_partners(fold, each.operator)}"
            if is_in_time:
                outcome, why = "not chosen", "is in time, but was found only in a slower result"
            else:
                outcome, why = "too slow", "makes the longest path too long"
            rest = f", with {counted(len(gained) - 1, 'other fold')}," if len(gained) > 1 else ""
            advice = f"{slower.option}{rest} {slower.in_words(result)}"
            yield replace(each, outcome=outcome, detail=f"{sharing} {why}; {advice}")
        elif each.outcome == "too slow":
            detail = "even with no limit on delay, no smaller result was found that shares it"
            yield replace(each, outcome="does not pay", detail=detail, missed=0)
        else:
            yield each


def _folds_in_time(outcome: Outcome, limit: float) -> Iterator[tuple[Fold, bool]]:
    """List the folds of a result, each with whether every path through it is within `limit`."""
    whole = outcome.result.after.delay
    for entity in outcome.optimized:
        estimate, latest = entity.after.estimate, dict[str, float]()
        # A module of a tree has only a part of each path, and so its share of the limit.
        is_a_module = outcome.result.modules is not None and whole > 0
        own = (
            limit * estimate.delay / whole
            if is_a_module
            else limit / entity.after.model.scale.delay
        )
        for at, origin in enumerate(entity.after.graph.origins):
            if origin:
                through = estimate.arrival[at] + estimate.remaining[at]
                latest[origin.name] = max(latest.get(origin.name, 0), through)
        for fold in entity.account.folds:  # the units of a cone have the names of its members
            names = [fold.name] if fold.name in latest else [each.name for each in fold.members]
            yield fold, max(latest.get(name, 0) for name in names) <= own + DELAY_TOLERANCE


def _with_partners(fold: Fold, operator: Operator) -> str:
    """Write a clause that names the others on an operator's unit."""
    if fold.parts:
        return f"it as a part of {counted(len(fold.parts), 'like cone')}"
    names = (each.short_name for each in fold.members if each.origin != operator.origin)
    return f"with {listed(list(dict.fromkeys(names)), _PARTNERS_LISTED) or 'its copies'}"


def _as_synthesis_chose(
    found: list[Explanation], by_estimate: Outcome, named: Collection[Origin]
) -> Iterator[Explanation]:
    """Give the reasons under `--synthesize`, whose choice may be any result, or the original."""
    shared = {member.origin for fold in by_estimate.result.folds for member in fold.members}
    reasons = {each.operator.origin: each for each in left_alone(by_estimate, named, examples=0)}
    for each in found:
        other = reasons.get(each.operator.origin)
        if each.outcome in _WHATEVER_THE_OPTIONS:
            yield each
        elif each.operator.origin in shared:
            detail = "it shares in a result that synthesis measured as no smaller, or as too slow"
            yield replace(each, outcome="not chosen", detail=detail)
        elif each.outcome not in ("too slow", "not tried"):
            yield each
        elif other and other.outcome != "too slow":
            yield replace(each, outcome=other.outcome, detail=other.detail)
        else:
            yield replace(each, outcome="not chosen", detail="synthesis chose a result without it")


def _registers(outcome: EntityOutcome, named: Collection[Origin]) -> Iterator[Explanation]:
    """Explain what `--sequential` did with each data register."""
    for register, _, reason, detail in outcome.log.registers.values():
        if not named or register.origin in named:
            model = outcome.after.model
            area = register.width * model.register_bit * model.scale.area
            yield Explanation(register, area, reason, detail)


def _unshared(
    outcome: EntityOutcome, named: Collection[Origin], examples: int | None
) -> Iterator[Explanation]:
    """Explain the operators of the result that are on no shared unit, the largest first."""
    analyses, folds = outcome.after, outcome.log.folds
    graph, costs = analyses.graph, analyses.estimate.costs
    members = [member for fold in folds.values() for member in fold.members]
    # A cone's units keep their members' names, and so may adapters. Any other operator with a
    # member's name and op is from the same line of a loop, and does not share.
    alike = {(member.origin, member.op) for member in members}
    in_cones = {m.origin for fold in folds.values() if fold.unit == CONE for m in fold.members}
    folded = {member.origin for member in members}
    wanted = []
    for at, (node, origin) in enumerate(zip(graph.nodes, graph.origins, strict=True)):
        if not node.is_operator or origin in folds or origin in in_cones:
            continue
        if origin in folded and (origin, repr(node.op)) not in alike:
            continue
        if origin in named or (not named and is_sizeable(node.op, costs[at].area, analyses.model)):
            wanted.append(at)
    operators = {graph.origins[at]: at for at, node in enumerate(graph.nodes) if node.is_operator}
    for rank, at in enumerate(sorted(wanted, key=lambda at: -costs[at].area)):
        partners = operators if examples is None or rank < examples else {}
        operator = with_call(operator_at(graph, at), outcome.context.original)
        area = analyses.estimate.areas[at] * analyses.model.scale.area
        yield Explanation(operator, area, *_why_alone(outcome, at, partners))


def _with_short_names(text: str, entity: Entity) -> str:
    """Replace each name such as `invoke.9/invoke.4/sum` in a text by `sum in f at a.x:8`."""

    def short(name: re.Match[str]) -> str:
        call = entity.calls.get(name[1])
        return f"{name[2]} in {call.function} at {file_and_line(call.place)}" if call else name[0]

    return _NAME_IN_A_CALL.sub(short, text) if entity.calls else text


def _why_alone(
    outcome: EntityOutcome, at: int, operators: dict[Origin | None, int]
) -> tuple[str, str, float]:
    """Return why an operator is not shared: a reason, its detail, and the area it would save."""
    analyses, origin = outcome.after, outcome.after.graph.origins[at]
    refusal = outcome.log.refusals.get(origin)
    if at in analyses.pinned:
        return "pinned", analyses.pinned[at], 0
    if origin in outcome.context.blocklist.mappings:
        return "not proved", "a fold of it did not prove, and was dropped", 0
    if not outcome.was_folded:
        return "not tried", "folding was switched off", 0
    if refusal is None:
        return "no mapping", "it is too small to share, or no mapping takes its op", 0
    detail = refusal.detail
    if refusal.reason == "visible together" and refusal.partner in operators:
        detail += _example_of_both_visible(analyses, at, operators[refusal.partner])
    return refusal.reason, detail, refusal.missed


def _example_of_both_visible(analyses: Analyses, one: int, other: int) -> str:
    """Find inputs and state under which two operators are both visible. Return a clause."""
    if analyses.conditions.facts:  # an example could be a state that is never reached
        return ", for all that the facts tell"
    b, visible = Builder(analyses.graph), analyses.visibility.of
    both = analyses.bdd.and_(visible[one], visible[other])
    never_both = b.not_(analyses.conditions.transcribe(b, both, {}))
    circuit, image = excerpt(b.nodes, [never_both], lambda _: True)
    pins = {circuit[new].pin: b.nodes[old].pin for old, new in image.items() if circuit[new].pin}
    vectors = random_vectors(source_widths(circuit), _EXAMPLE_VECTORS)
    outputs = list(evaluate_nodes(circuit, vectors, _EXAMPLE_VECTORS)[-1])
    inputs: Mapping[Pin, int] | None
    if 0 in outputs:
        inputs = {pin: column[outputs.index(0)] for pin, column in vectors.items()}
    else:
        inputs = decide(circuit, _EXAMPLE_BUDGET).counterexample
    if inputs is None:
        return ", for all that the analysis can tell"
    values = sorted(f"{pins[pin]}={value}" for pin, value in inputs.items())
    return f", when {', '.join(values)}" if values else ", for any input"
