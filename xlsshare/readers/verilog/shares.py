"""Picks the processes of a netlist that some of its wires need, so that workers can share it."""

from collections.abc import Collection, Sequence

from xlsshare.readers.verilog.draft import Draft
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.execution import Job
from xlsshare.readers.verilog.slang import Symbol, SymbolKind


def jobs_of_a_share(
    draft: Draft, jobs: Sequence[Job], wires: Collection[str], skipped: Collection[str]
) -> tuple[list[Job], set[Symbol]]:
    """Pick the processes that one worker needs to read back its part of a netlist.

    Those that drive only `skipped` wires are dropped. Any that may drive another wire stays, so a
    second driver is still found. Also gives the nets that the netlist is not cut at, whose
    processes run only if something reads them.
    """
    own = set(draft.design.top.body)
    functions = (each for each in own if each.kind == SymbolKind.Subroutine)
    if any(not own.isdisjoint(changed_by(each)) for each in functions):
        return list(jobs), set()  # then the declaration of a net may assign more than that net

    def is_skipped(symbol: Symbol) -> bool:
        return symbol.name in skipped and not draft.marks(symbol)  # a marked one is in the boundary

    kept, on_demand = [], set()
    for job in jobs:
        kind = job.owner.kind if job.owner in own else None
        if kind == SymbolKind.Net:
            if is_skipped(job.owner):
                continue
            if job.owner.name not in wires and not draft.marks(job.owner):
                on_demand.add(job.owner)
        elif kind == SymbolKind.ProceduralBlock:
            changed = changed_by(job.owner.body)
            if changed and all(each in own and is_skipped(each) for each in changed):
                continue
        kept.append(job)
    return kept, on_demand
