"""Finds the signals that lag behind their logic in a simulator, which no proof of an edit sees."""

from collections.abc import Iterable, Iterator, Sequence

from xlsshare.patching.trace import TracedProcess
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.slang import (
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    find_all,
)
from xlsshare.support.collect import grouped, reachable


class Lagging:
    """The lagging signals of one module, and all that logic computes from them.

    A register is not among them, since an edit is proved for any value of that.
    """

    def __init__(self, processes: Sequence[TracedProcess]) -> None:
        self._readers = grouped((signal, each) for each in processes for signal in each.reads)
        self.causes: dict[Signal, str] = {}
        for signal, cause in sorted(_first_to_lag(processes), key=lambda each: each[1]):
            if signal not in self.causes:
                self.causes = dict.fromkeys(self._with_all_after([signal]), cause) | self.causes

    def cause_near(self, edited: Iterable[TracedProcess]) -> str | None:
        """Say why a signal lags that is read or driven where the values of some processes go."""
        if not self.causes:
            return None
        reached = reachable(edited, self._next_processes)
        signals = (signal for each in reached for signal in (*each.reads, *each.drives))
        return min(filter(None, map(self.causes.get, signals)), default=None)

    def _next_processes(self, process: TracedProcess) -> Iterator[TracedProcess]:
        return (each for signal in process.drives for each in self._readers.get(signal, ()))

    def _with_all_after(self, signals: Iterable[Signal]) -> Iterable[Signal]:
        return reachable(signals, lambda e: (s for p in self._readers.get(e, ()) for s in p.drives))


def _first_to_lag(processes: Sequence[TracedProcess]) -> Iterator[tuple[Signal, str]]:
    """Yield each signal that lags by the way in which it is driven, with the cause."""
    constants = {signal for each in processes for signal in each.constants}
    for process in processes:
        missed = min((each.name for each in process.unwatched - constants), default=None)
        is_delayed = not process.is_clocked and _has_a_delay(process.owner)
        for signal in process.drives:
            if is_delayed or getattr(signal.symbol, "delay", None):
                yield signal, f"{signal.name} has a delay"
            elif missed:
                yield signal, f"a simulator does not update {signal.name} when {missed} changes"


def _has_a_delay(owner: Symbol) -> bool:
    """Say whether an assignment, a gate, a block or the paths through an instance have a delay."""
    if owner.kind == SymbolKind.Instance:
        return any(each.kind == SymbolKind.SpecifyBlock for each in owner.body)
    if owner.kind != SymbolKind.ProceduralBlock:
        return bool(getattr(owner, "delay", None))
    body = owner.body.stmt if owner.body.kind == StatementKind.Timed else owner.body
    assignments = find_all(body, ExpressionKind.Assignment)
    return bool(find_all(body, StatementKind.Timed)) or any(e.timingControl for e in assignments)
