"""Lists the remarks of an optimization: what each operator shares with, or why it does not."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from xlsshare.analysis.manager import Analyses
from xlsshare.flow.entity import EntityOutcome
from xlsshare.flow.optimize import Outcome
from xlsshare.ir.builder import Builder
from xlsshare.ir.evaluate import evaluate_nodes, random_vectors
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import Origin, Pin
from xlsshare.ir.ops import CHOICES, GATES
from xlsshare.ir.smt import prove
from xlsshare.transforms.remarks import Fold, Operator, operator_at

_MIN_AREA_IN_GATES = 20  # a smaller operator is explained only if the user names it
_PARTNERS_LISTED = 8
# An example of inputs is sought by this many random vectors, and then by this many solver steps.
_EXAMPLE_VECTORS, _EXAMPLE_BUDGET = 64, 2000


@dataclass(frozen=True)
class Explanation:
    """What became of one operator, and why."""

    operator: Operator
    area: float
    outcome: str  # "shared", or the reason why not
    detail: str
    missed: float = 0  # the area that a refused fold would have saved


def explain(
    outcome: Outcome, named: Collection[Origin] = (), most: int | None = None
) -> list[Explanation]:
    """Explain the `named` operators, or else all sizeable ones.

    Those that share come first, and then the rest, each by size. `most` caps the rest.
    """
    result = outcome.result
    under = "; this may rest on the invariants or assumptions" * bool(
        result.invariants + result.assumptions
    )
    shared = [
        Explanation(member, fold.saving, "shared", _partners(fold, member) + under)
        for fold in outcome.result.folds
        for member in fold.members
        if not named or Origin(member.name, member.place) in named
    ]
    alone = [each for entity in outcome.entities for each in _unshared(entity, named, most)]
    alone += [each for entity in outcome.entities for each in _registers(entity, named)]
    explained = {Origin(each.operator.name, each.operator.place) for each in (*shared, *alone)}
    detail = "it became wiring, or part of another operator"
    removed = [
        Explanation(Operator(origin.name, "", 0, origin.place), 0, "removed", detail)
        for origin in sorted(named, key=str)
        if origin not in explained
    ]
    rewrites = {o: text for entity in outcome.entities for o, text in entity.log.rewrites.items()}
    rewritten = [
        Explanation(Operator(origin.name, "", 0, origin.place), 0, "rewritten", text)
        for origin, text in rewrites.items()
        if origin and (not named or origin in named)
    ]
    return [
        *sorted(shared, key=lambda each: -each.area),
        *sorted(alone, key=lambda each: -each.area),
        *rewritten[:most],
        *(
            each
            for each in removed
            if Origin(each.operator.name, each.operator.place) not in rewrites
        ),
    ]


def _registers(outcome: EntityOutcome, named: Collection[Origin]) -> Iterator[Explanation]:
    """What `--sequential` did with each data register."""
    for register, _, reason, detail in outcome.log.registers.values():
        if not named or Origin(register.name, register.place) in named:
            area = register.width * outcome.after.model.register_bit
            yield Explanation(register, area, reason, detail)


def _partners(fold: Fold, member: Operator) -> str:
    others = [each.name for each in fold.members[: _PARTNERS_LISTED + 1] if each is not member]
    listed = others[:_PARTNERS_LISTED]
    more = len(fold.members) - 1 - len(listed)
    return f"on {fold.name}, with {', '.join(listed)}" + (f" and {more} more" if more else "")


def _unshared(
    outcome: EntityOutcome, named: Collection[Origin], most: int | None
) -> Iterator[Explanation]:
    """The operators of the result that are on no shared unit, the largest first."""
    analyses, folds = outcome.after, outcome.log.folds
    graph, costs = analyses.graph, analyses.estimate.costs
    least = _MIN_AREA_IN_GATES * analyses.model.area["gate"]
    folded = {*folds, *(Origin(m.name, m.place) for fold in folds.values() for m in fold.members)}
    wanted = []
    for at, (node, origin) in enumerate(zip(graph.nodes, graph.origins, strict=True)):
        is_sizeable = costs[at].area >= least and node.op not in CHOICES | GATES
        if (
            node.is_operator
            and origin not in folded
            and (origin in named if named else is_sizeable)
        ):
            wanted.append(at)
    operators = {graph.origins[at]: at for at, node in enumerate(graph.nodes) if node.is_operator}
    for at in sorted(wanted, key=lambda at: -costs[at].area)[:most]:
        yield Explanation(
            operator_at(graph, at), costs[at].area, *_why_alone(outcome, at, operators)
        )


def _why_alone(
    outcome: EntityOutcome, at: int, operators: dict[Origin | None, int]
) -> tuple[str, str, float]:
    """The reason, its detail, and the area that was missed."""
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
    """Values of inputs and state under which the analysis takes two operators to be visible."""
    if analyses.conditions.facts:  # an example could be a state that is never reached
        return ", for all that the facts tell"
    b, visible = Builder(analyses.graph), analyses.visibility.of
    both = analyses.bdd.and_(visible[one], visible[other])
    never_both = b.not_(analyses.conditions.transcribe(b, both, {}))
    circuit, image = excerpt(b.nodes, [never_both], lambda _: True)
    pins = {circuit[new].pin: b.nodes[old].pin for old, new in image.items() if circuit[new].pin}
    vectors = random_vectors(
        {node.pin: node.width for node in circuit if node.pin}, _EXAMPLE_VECTORS
    )
    outputs = list(evaluate_nodes(circuit, vectors, _EXAMPLE_VECTORS)[-1])
    inputs: dict[Pin, int] | None
    if 0 in outputs:
        inputs = {pin: column[outputs.index(0)] for pin, column in vectors.items()}
    else:
        inputs = prove(circuit, _EXAMPLE_BUDGET).counterexample
    if inputs is None:
        return ", for all that the analysis can tell"
    values = sorted(f"{pins[pin]}={value}" for pin, value in inputs.items())
    return f", when {', '.join(values)}" if values else ", for any input"
