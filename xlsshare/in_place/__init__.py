"""Optimizes a `pyrtl.Block` itself, so that the objects which its tests hold stay valid."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyrtl

from xlsshare.equivalence.read_back import Coverage
from xlsshare.errors import InputError, InternalError
from xlsshare.flow.inputs import keeping_inputs
from xlsshare.flow.optimize import run
from xlsshare.flow.options import Options, options_for
from xlsshare.in_place.checking import check_block
from xlsshare.in_place.grafting import graft, undone_on_error
from xlsshare.in_place.named_wires import WirePlan, is_named, plan_wires, surviving_signals
from xlsshare.in_place.wire_proof import proved_signals, unchanged_signals
from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.facts import NO_FACTS
from xlsshare.ir.graph import Origin
from xlsshare.readers.pyrtl import Reading, read_with_objects
from xlsshare.readers.pyrtl_roms import has_gaps
from xlsshare.report.results import EntityOutcome, Result
from xlsshare.support.inputs import BLOCK_INPUTS, add_inputs

_NAME = "toplevel"  # as `load` names a block


@dataclass(frozen=True)
class InPlaceResult(Result):
    """A result that also says what became of the block's named wires.

    A named wire that is in neither list has its old value in every cycle.
    """

    # These read a shared unit, so they have their old values only while their operator is in use.
    # There are none without `share_named_wires`.
    valid_while_used: tuple[str, ...] = ()
    # These have their old values in every cycle, from nets that no output or state depends on.
    inspection_only: tuple[str, ...] = ()


@keeping_inputs
def optimize_in_place(
    block: Any = None, *, share_named_wires: bool = False, **keywords: Any
) -> InPlaceResult:
    """Optimize a `pyrtl.Block`, by default the working block. The keywords are `optimize`'s.

    Ports, registers, memories, assertions and named wires stay the same objects, and each named
    wire has its old value in every cycle. With `share_named_wires`, one may instead read a shared
    unit. If this raises, or if nothing pays, the block is as it was.
    """
    block = pyrtl.working_block() if block is None else block
    _refuse_new_boundary(keywords)
    if pyrtl.wire.current_name_prefix():
        raise InputError("call optimize_in_place outside every pyrtl.name_scope")
    original = read_with_objects(block, _NAME)
    roms = [each for each in original.objects.values() if isinstance(each, pyrtl.RomBlock)]
    with_gaps = [rom for rom in roms if has_gaps(rom)]
    notes = tuple(
        f"the ROM {rom.name!r} has gaps: the block raises there, but `design` reads 0"
        for rom in with_gaps
    )
    design = Design(_NAME, (original.entity,), _NAME, notes=notes)
    add_inputs(getattr(block, BLOCK_INPUTS, ()))
    options = options_for(design, **keywords)
    kept = options.kept | {*_fixed_reads(original, with_gaps)}
    # The proof of the named wires needs the transformations, which regions do not keep.
    options = replace(options, kept=kept, may_cut=False)
    result, (outcome,) = run(design, options)
    plan = WirePlan()
    if not result.is_unchanged:
        optimized = result.design.main
        plan = _plan(block, original, optimized, outcome, options, share=share_named_wires)
        result = replace(result, read_back=_install(block, original, optimized, plan))
    design = replace(result.design, entities=(_without_unnamed_signals(result.design.main),))
    return InPlaceResult(
        **vars(replace(result, design=design)),
        valid_while_used=plan.valid_while_used,
        inspection_only=plan.inspection_only,
    )


def _refuse_new_boundary(keywords: Mapping[str, Any]) -> None:
    """Raise InputError for an option after which the ports or the registers would be others."""
    instead = "use optimize and to_pyrtl, which give a new block"
    if any(map(keywords.get, ("sequential", "stream", "spacing", "steady"))):
        raise InputError(f"sequential changes what registers hold, so not in place: {instead}")
    if keywords.get("interval") not in (None, 1) or keywords.get("max_units"):
        raise InputError(f"interval and max_units add ports, so not in place: {instead}")


def _fixed_reads(original: Reading, with_gaps: Collection[Any]) -> Iterator[Origin]:
    """List the memories whose read ports must not fold.

    PyRTL lets no multiplexer choose the address of a synchronous memory. And a shared port may
    read any address while it is idle, which is an error in a ROM with gaps in its data.
    """
    for memory in original.entity.each(Memory):
        held = original.objects[Memory.kind, memory.name]
        if not held.asynchronous or held in with_gaps:
            yield Origin(memory.name)


def _plan(
    block: Any,
    original: Reading,
    optimized: Entity,
    outcome: EntityOutcome,
    options: Options,
    *,
    share: bool,
) -> WirePlan:
    """Decide which named wires read the optimized logic: those known to keep their values.

    With `share`, it may also read a value that is right only while it is used.
    """
    claimed = surviving_signals(block, original, optimized)
    loose = {name: each._replace(is_exact=False) for name, each in claimed.items() if share}
    exact = {name: each for name, each in claimed.items() if each.is_exact}
    # An assumption may change an output, but by default no wire may rely on one.
    facts = outcome.facts if share else NO_FACTS
    known = unchanged_signals(original.entity.graph, optimized.graph)
    if options.check == "prove":
        taps = plan_wires(block, original, optimized, loose | exact).taps
        if wanted := sorted(name for name in taps if name in exact and name not in known):
            start = replace(original.entity, assumptions=facts.assumptions)
            known |= proved_signals(start, outcome.log.transformations, wanted, facts, options.jobs)
    elif share or not optimized.assumptions:  # the wires are then checked as the outputs are
        known |= exact
    return plan_wires(block, original, optimized, loose | known)


def _install(block: Any, original: Reading, optimized: Entity, plan: WirePlan) -> Coverage:
    """Put the optimized logic in the block, and check what the block then holds."""
    before = read_with_objects(block, _NAME, shown=plan.exact)
    with undone_on_error(block):
        grafted = graft(block, original, optimized, plan)
        try:
            return check_block(block, grafted, before, plan)
        except (InputError, InternalError) as error:
            raise InternalError(f"the block does not read back as the design: {error}") from error


def _without_unnamed_signals(entity: Entity) -> Entity:
    """Drop the signals with names that PyRTL made up, which differ from run to run."""
    signals = {name: signal for name, signal in entity.graph.signals.items() if is_named(name)}
    return entity.with_graph(replace(entity.graph, signals=signals))
