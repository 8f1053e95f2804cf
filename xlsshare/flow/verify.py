"""`verify`: are two designs equivalent, in every state or from reset on?"""

from collections.abc import Iterable
from dataclasses import replace

from xlsshare.equivalence.carried_text import different_text
from xlsshare.equivalence.combinational import Comparison, compare, worst
from xlsshare.equivalence.miter import counterparts, has_rst
from xlsshare.equivalence.sequential import compare_by_induction
from xlsshare.errors import InputError
from xlsshare.flow.entity import context_for
from xlsshare.flow.facts import sequential_facts, with_assumptions
from xlsshare.flow.options import options_for
from xlsshare.flow.register_correspondence import correspondences
from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import Facts
from xlsshare.ir.state import state_variables
from xlsshare.proof.checker import BUDGET
from xlsshare.simulation.side_by_side import first_mismatch
from xlsshare.support.deadline import OutOfTimeError, ending_by, share_of_the_time
from xlsshare.support.timer import Timer

_CYCLES = 400  # that are simulated from reset, where there is no proof


def verify(
    one: Design,
    other: Design,
    *,
    budget: int = BUDGET,
    sequential: bool = False,
    reset: str | None = None,
    assume: Iterable[str] = (),
    trust_assertions: bool = False,
    time_limit: float | None = None,
) -> Comparison:
    """Compare the outputs, next states and effects of two designs, for every input and state.

    With `sequential`, only the outputs from the first reset on count. Assumptions are read from
    the first design. After `time_limit` seconds the answer is undecided.
    """
    one.require_whole()
    other.require_whole()
    options = options_for(
        one, sequential=sequential, reset=reset, assume=assume, time_limit=time_limit
    )
    one = replace(one, entities=tuple(replace(each, assumptions=()) for each in one.entities))
    one = with_assumptions(one, options.assume, trust_assertions=trust_assertions)
    assumed = [f"assuming {text}" for entity in one.entities for text, _ in entity.assumptions]
    pairs = counterparts(one, other)
    try:
        with ending_by(options.deadline), share_of_the_time(1):
            if sequential:
                found = worst(compare_from_reset(one, *pair, reset, budget) for pair in pairs)
            else:
                found = worst(compare(*pair, budget) for pair in pairs)
    except OutOfTimeError:
        return Comparison("undecided", "the time limit was reached")
    if found and (name := different_text(_with_definitions(one), _with_definitions(other))):
        return Comparison("undecided", f"{name} is not declared alike in both, and is not compared")
    if sequential and not found and (mismatch := _simulated_mismatch(one, other, reset)):
        found = Comparison("different", mismatch)
    return (
        replace(found, detail="; ".join(filter(None, [found.detail, *assumed]))) if found else found
    )


def _with_definitions(design: Design) -> Design:
    """Give a Verilog design the text of the modules that it instantiates, from all its files."""
    if not (design.source and any(design.main.each(Instance))):
        return design
    from xlsshare.readers.kept_modules import with_all_definitions  # slow to import

    return with_all_definitions(design)


def compare_from_reset(
    design: Design, one: Entity, other: Entity, reset: str | None, budget: int
) -> Comparison:
    """Prove that two entities have the same outputs from the first reset on.

    The one with more state is taken as the original. Its invariants are found, and simulation
    guesses where its registers went in the other.
    """
    if _state_bits(other) > _state_bits(one):
        one, other = replace(other, assumptions=one.assumptions), one
    context = context_for(one, options_for(design), Timer())
    is_top = one.name == design.main.name or len(design.entities) == 1
    facts = sequential_facts(context, reset if is_top else None) or Facts(one.assumptions)

    def relying_on(facts: Facts) -> Comparison:
        context.rely_on(facts)
        for locations in correspondences(context, other):
            if found := compare_by_induction(one, other, facts, locations, budget):
                return replace(found, detail=f"the outputs are the same from {facts.start} on")
        return found

    found = relying_on(facts)
    if not found and facts.after_reset:  # the optimizer too may have done without these invariants
        return relying_on(replace(facts, after_reset=())) or found
    return found


def _state_bits(entity: Entity) -> int:
    return sum(each.width for each in state_variables(entity).values())


def _simulated_mismatch(one: Design, other: Design, reset: str | None) -> str | None:
    """Look for a difference in simulation from reset, where that is possible, and describe it.

    Random inputs need not keep an assumption, and not every design can be simulated.
    """
    if any(entity.assumptions for entity in one.entities):
        return None
    if has_rst(one.main) != has_rst(other.main):  # PyRTL's simulator has no such port
        return None
    try:
        return first_mismatch(one, other, None, _CYCLES, 0, sequential=True, reset=reset)
    except InputError:
        return None
