"""Finds where a combinational process simulates unlike the logic that synthesis makes of it."""

from collections.abc import Iterator, Sequence

from xlsshare.readers.verilog.draft import Draft, Driver, Signal
from xlsshare.readers.verilog.effects import parts_of
from xlsshare.readers.verilog.segments import Segments, Span
from xlsshare.readers.verilog.slang import NAMES, SELECTIONS, Expression
from xlsshare.readers.verilog.statements import Interpreter


def missing_from_list(
    draft: Draft, events: Sequence[Expression], body: Interpreter, drivers: Sequence[Driver]
) -> list[Signal]:
    """List the signals that a block reads, and whose changes its event list does not all see.

    An event such as `a & b` sees only some changes of either.
    """
    watcher = Interpreter(draft, "combinational")
    arrays: set[Signal] = set()  # those that are listed whole
    for part in (part for event in events for part in parts_of(event)):
        if part.kind in NAMES and part.type.isUnpackedArray:
            arrays.add(draft.signal(part.symbol))
        elif part.kind in (*NAMES, *SELECTIONS):
            watcher.evaluator.value(part)
    watched, missing = watcher.store.outside_reads, []
    for memory, addresses in body.evaluator.memories.addresses_read.items():
        words = watcher.evaluator.memories.addresses_read.get(memory, set())
        has_every_word = len(words) >= memory.width // memory.word_width
        if not (memory in arrays or has_every_word or addresses <= words):
            missing.append(memory)
    for signal, spans in (*body.store.outside_reads.items(), *body.claim_reads.items()):
        seen = Segments[bool]()
        for span in (*watched.get(signal, ()), *_settled(signal, drivers, draft)):
            seen.put(span, True)
        if signal not in arrays and not all(ok for span in spans for _, ok in seen.get(span)):
            missing.append(signal)
    return list(dict.fromkeys(missing))


def _settled(signal: Signal, drivers: Sequence[Driver], draft: Draft) -> Iterator[Span]:
    """Yield the bits of its own that a block need not watch: all but results of a plain `<=`."""
    for driver in drivers:
        if driver.signal is signal and (driver.is_blocking or driver.assigned != draft.one):
            yield driver.span


def read_only_in_calls(body: Interpreter, drivers: Sequence[Driver]) -> list[Signal]:
    """List the signals that only a function reads, so that neither `@*` nor `assign` sees them."""
    hidden = body.evaluator.named_in_calls - body.evaluator.named
    if not hidden:
        return []
    hidden -= {driver.signal for driver in drivers}
    read = (*body.store.outside_reads, *body.evaluator.memories.used)
    return [signal for signal in read if signal in hidden]


def read_too_early(draft: Draft, body: Interpreter, drivers: Sequence[Driver]) -> Iterator[Signal]:
    """Yield the variables that a block may read, and assign with `=` only afterwards."""
    b = draft.b
    for driver in (driver for driver in drivers if driver.is_blocking):
        assert driver.assigned is not None
        for span, assigned, arm in body.store.early_reads.get(driver.signal, ()):
            if span.low < driver.span.high and driver.low < span.high:
                is_early = b.and_(draft.is_taken(arm), b.not_(assigned), driver.assigned)
                if not draft.is_always_true(b.not_(is_early)):
                    yield driver.signal
                    break
