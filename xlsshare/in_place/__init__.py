"""Optimizes a `pyrtl.Block` itself, so that the objects which its tests hold stay valid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyrtl

from xlsshare.errors import InputError, InternalError
from xlsshare.flow.optimize import run
from xlsshare.flow.options import options_for
from xlsshare.flow.results import Result
from xlsshare.in_place.checking import check_block
from xlsshare.in_place.grafting import graft, undone_on_error
from xlsshare.in_place.named_wires import WirePlan, is_named, plan_wires
from xlsshare.ir.boundary import Memory
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Origin
from xlsshare.readers.pyrtl import Reading, read_with_objects

_NAME = "toplevel"  # as `load` names a block


@dataclass(frozen=True)
class InPlaceResult(Result):
    """A result that also says what became of the block's named wires.

    A named wire that is in neither list has its old value in every cycle.
    """

    # These read a shared unit, so they have their old values only while their operator is in use.
    valid_while_used: tuple[str, ...] = ()
    # These have their old values in every cycle, from nets that no output or state depends on.
    inspection_only: tuple[str, ...] = ()


def optimize_in_place(block: Any = None, **keywords: Any) -> InPlaceResult:
    """Optimize a `pyrtl.Block`, by default the working block. The keywords are `optimize`'s.

    Ports, registers, memories, assertions and named wires stay the same objects. If this raises,
    or if nothing pays, the block is as it was.
    """
    block = pyrtl.working_block() if block is None else block
    _refuse_new_boundary(keywords)
    if pyrtl.wire.current_name_prefix():
        raise InputError("call optimize_in_place outside every pyrtl.name_scope")
    original = read_with_objects(block, _NAME)
    design = Design(_NAME, (original.entity,), _NAME)
    options = options_for(design, **keywords)
    result = run(design, replace(options, kept=options.kept | {*_fixed_reads(original)})).result
    plan = WirePlan()
    if not result.is_unchanged:
        plan = _install(block, original, result.design.main)
    design = replace(result.design, entities=(_without_unnamed_signals(result.design.main),))
    return InPlaceResult(
        **vars(replace(result, design=design)),
        valid_while_used=plan.valid_while_used,
        inspection_only=plan.inspection_only,
    )


def _refuse_new_boundary(keywords: Mapping[str, Any]) -> None:
    """Raise InputError for an option after which the ports or the registers would be others."""
    instead = "use optimize and to_pyrtl, which give a new block"
    if keywords.get("sequential"):
        raise InputError(f"sequential changes what registers hold, so not in place: {instead}")
    if keywords.get("interval") not in (None, 1) or keywords.get("max_units"):
        raise InputError(f"interval and max_units add ports, so not in place: {instead}")


def _fixed_reads(original: Reading) -> Iterator[Origin]:
    """The memories whose read ports must not fold.

    PyRTL lets no multiplexer choose the address of a synchronous memory. And a shared port may
    read any address while it is idle, which is an error in a ROM with gaps in its data.
    """
    for memory in original.entity.each(Memory):
        held = original.objects[Memory.kind, memory.name]
        if not held.asynchronous or (isinstance(held, pyrtl.RomBlock) and _has_gaps(held)):
            yield Origin(memory.name)


def _has_gaps(rom: Any) -> bool:
    """Whether reading some address of a ROM is an error in PyRTL."""
    if rom.pad_with_zeros and not callable(rom.data):
        return False
    try:
        for address in range(1 << rom.addrwidth):
            rom._get_read_data(address)
    except pyrtl.PyrtlError:
        return True
    return False


def _install(block: Any, original: Reading, optimized: Entity) -> WirePlan:
    """Put the optimized logic in the block, and check what the block then holds."""
    plan = plan_wires(block, original, optimized)
    before = read_with_objects(block, _NAME, shown=plan.exact)
    with undone_on_error(block):
        grafted = graft(block, original, optimized, plan)
        try:
            check_block(block, grafted, before, plan)
        except (InputError, InternalError) as error:
            raise InternalError(f"the block does not read back as the design: {error}") from error
    return plan


def _without_unnamed_signals(entity: Entity) -> Entity:
    """PyRTL numbers unnamed wires from a global count, so their names must reach no netlist."""
    signals = {name: signal for name, signal in entity.graph.signals.items() if is_named(name)}
    return entity.with_graph(replace(entity.graph, signals=signals))
