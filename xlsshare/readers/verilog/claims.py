"""Picks the claims that a simulation of the source checks in every cycle, and links them."""

from collections.abc import Iterable, Iterator, Sequence

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Instance, Latch
from xlsshare.ir.design import Entity
from xlsshare.ir.facts import Assumption
from xlsshare.ir.graph import Node, Pin, fan_in
from xlsshare.ir.ops import Op
from xlsshare.ir.substitution import substitute
from xlsshare.readers.verilog import operators
from xlsshare.readers.verilog.draft import FLOATING, UNKNOWN, Claim, Draft, Edge, Signal
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.linking import Linker
from xlsshare.readers.verilog.processes import Process
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.state import LiveState

_MAX_NODES = 1000  # behind one claim; every proof about its signals would have to carry them


def checked_claims(draft: Draft, drivers: DriverMap, processes: Sequence[Process]) -> list[Claim]:
    """List the claims for which a simulator sees the values that the netlist has."""
    if draft.design.switches_assertions_off:
        return []
    stale = {driver.signal for each in processes if each.unwatched for driver in each.drivers}
    claims = (claim for process in processes for claim in process.claims)
    return [claim for claim in claims if _is_exact(draft, drivers, _condition(draft, claim), stale)]


def _is_exact(draft: Draft, drivers: DriverMap, value: int, stale: set[Signal]) -> bool:
    """Say whether a simulator gives a value of the draft the same bits as the netlist does.

    It does if nothing behind it, up to the registers, is x, undriven, noted as differing between
    tools, or `stale`: driven by a block whose event list lacks a signal. Large logic gives False.
    """
    nodes, seen, pending = draft.b.nodes, set[int](), [value]
    while pending and len(seen) <= 10 * _MAX_NODES:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        pending += nodes[at].args
        if nodes[at].pin in (UNKNOWN, FLOATING) or nodes[at].pin in draft.x_tests:
            return False
        if signal := draft.placeholders.get(at):
            if signal.notes or signal in stale:
                return False
            for piece in drivers.pieces(signal, Span(0, signal.width)):
                if not piece.drivers and piece.constant is None and piece.pull is None:
                    return False
                pending += (each.value for each in piece.drivers if not drivers.is_storage(each))
    return not pending


def linked_claims(
    draft: Draft, claims: Iterable[Claim], linker: Linker, state: LiveState, entity: Entity
) -> Iterator[Assumption]:
    """Link the source's assertions, and yield those that can serve as assumptions.

    Such a one reads only the entity's sources, is checked in every cycle, and is not constant.
    """
    sources, clock = entity.graph.sources, _only_clock(state, entity)
    for claim in claims:
        try:
            edge = claim.clock and Edge(linker.value(claim.clock.signal), claim.clock.rising)
            if edge and edge != clock:
                continue
            holds = linker.value(_condition(draft, claim))
        except InputError:
            continue
        if edge and edge.signal in fan_in(linker.b.nodes, [holds]):  # it is sampled at one level
            continue
        if (nodes := _behind(linker, holds, state.replaced)) is None:
            continue
        if nodes[-1].op is not Op.CONST and all(node.pin in sources for node in nodes if node.pin):
            yield Assumption(f"the {claim.kind} at {claim.place}", nodes)


def _only_clock(state: LiveState, entity: Entity) -> Edge | None:
    """Find the one clock edge on which an entity samples all its values, if there is one.

    Logic with no state, a latch and a black box sample values at other times too.
    """
    if any(entity.each(Latch)) or any(entity.each(Instance)):
        return None
    controls = (storage.control for word in state.words.values() for storage in word)
    clocks = {Edge(control.clock, control.rising) for control in controls}
    clocks |= {write.clock for memory in state.memories.values() for write in memory.writes}
    return clocks.pop() if len(clocks) == 1 else None


def _condition(draft: Draft, claim: Claim) -> int:
    """Build the bit that is 1 if a claim holds, or if its statement does not run."""
    b = draft.b
    if len(claim.bits) == 1:
        holds = claim.bits[0]
    else:  # at most one of the bits is 1
        _, has_two = operators.count_to_two(b, b.concat(*claim.bits))
        holds = b.not_(has_two)
    return b.or_(holds, b.not_(draft.is_taken(claim.arm)))


def _behind(linker: Linker, value: int, replaced: dict[int, int]) -> tuple[Node, ...] | None:
    """Copy the logic behind a linked value into a circuit of its own. None if it is large.

    `replaced` maps the linker's stand-ins for state to the real sources.
    """
    nodes, found, pending = linker.b.nodes, set[int](), [value]
    while pending and len(found) <= _MAX_NODES:
        if (at := pending.pop()) not in found:
            found.add(at)
            pending += (replaced[at],) if at in replaced else nodes[at].args
    if pending:
        return None
    order = {at: number for number, at in enumerate(sorted(found))}
    own = {order[at]: order[replaced[at]] for at in found if at in replaced}
    piece = [nodes[at]._replace(args=tuple(order[arg] for arg in nodes[at].args)) for at in order]
    graph = substitute(piece, [None] * len(piece), {Pin("claim", ""): order[value]}, own)
    return graph.nodes
