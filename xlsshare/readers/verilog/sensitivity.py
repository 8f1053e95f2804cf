"""Finds where a combinational process simulates unlike the logic that synthesis makes of it."""

from collections.abc import Iterator, Sequence

from xlsshare.readers.verilog.draft import Draft, Driver, Signal
from xlsshare.readers.verilog.effects import indices_of, parts_of
from xlsshare.readers.verilog.known_values import CONSTANT_SYMBOLS
from xlsshare.readers.verilog.segments import Segments, Span
from xlsshare.readers.verilog.slang import NAMES, SELECTIONS, Expression, Statement, find_all
from xlsshare.readers.verilog.statements import Interpreter


def missing_from_list(
    draft: Draft, events: Sequence[Expression], body: Interpreter, drivers: Sequence[Driver]
) -> list[Signal]:
    """List the signals that a block reads, and whose changes its event list does not all see.

    An event such as `a & b` or `a[k]` sees only some changes of either. The events are evaluated
    twice to learn what they read: `watcher` gets those with fixed indices, and `any_event` all.
    """
    b = draft.b
    watcher, any_event = Interpreter(draft, "combinational"), Interpreter(draft, "combinational")
    selected: set[int] = set()  # the nodes that events select from vectors and arrays
    arrays: set[Signal] = set()  # those that are listed whole
    for part in (part for event in events for part in parts_of(event)):
        if part.kind in NAMES and part.type.isUnpackedArray:
            arrays.add(draft.signal(part.symbol))
        elif part.kind in (*NAMES, *SELECTIONS):
            bases = (run.base for run in b.runs(any_event.evaluator.value(part)))
            selected.update(base for base in bases if base not in draft.placeholders)
            if all(b.constant(any_event.evaluator.value(k)) is not None for k in indices_of(part)):
                watcher.evaluator.value(part)
    watched, missing = watcher.store.outside_reads, []
    for memory, addresses in body.evaluator.memories.addresses_read.items():
        words = watcher.evaluator.memories.addresses_read.get(memory, set())
        has_every_word = len(words) >= memory.width // memory.word_width
        if not (memory in arrays or has_every_word or addresses <= words):
            missing.append(memory)
    for signal, spans in (*body.store.outside_reads.items(), *body.claim_reads.items()):
        seen = Segments[bool]()
        for span in (*watched.get(signal, ()), *_own_bits_needing_no_event(signal, drivers, draft)):
            seen.put(span, True)
        if signal not in arrays and not all(ok for span in spans for _, ok in seen.get(span)):
            missing.append(signal)
    if selected:  # a block that reads `a` and `k` only as `a[k]` needs no other event
        only_selected = {*any_event.store.outside_reads, *any_event.evaluator.memories.used}
        only_selected -= {*_read_apart_from(draft, selected, drivers), *body.claim_reads}
        missing = [signal for signal in missing if signal not in only_selected]
    return list(dict.fromkeys(missing))


def _read_apart_from(draft: Draft, values: set[int], drivers: Sequence[Driver]) -> Iterator[Signal]:
    """Yield the signals that some drivers read other than through these values."""
    nodes, seen = draft.b.nodes, set(values)
    pending = [at for each in drivers for at in (each.value, each.assigned) if at is not None]
    while pending:
        if (at := pending.pop()) in seen:
            continue
        seen.add(at)
        pending += nodes[at].args
        if at in draft.placeholders:
            yield draft.placeholders[at]
        elif (pin := nodes[at].pin) and (read := draft.memory_reads.get(pin)):
            yield read.memory
            pending.append(read.address)


def never_runs(code: Statement, body: Interpreter, drivers: Sequence[Driver]) -> bool:
    """Say whether an `always @*` block names no signal but its own, so that nothing wakes it."""
    if body.store.outside_reads:
        return False
    own = {driver.signal.symbol for driver in drivers}
    named = {name.symbol for name in find_all(code, *NAMES)} - own
    return all(s.kind in CONSTANT_SYMBOLS or s.parentScope.isProceduralContext for s in named)


def _own_bits_needing_no_event(
    signal: Signal, drivers: Sequence[Driver], draft: Draft
) -> Iterator[Span]:
    """Yield the bits of a signal that a block drives itself, and need not list as events.

    The exception is what it always assigns with `<=`, which changes only after the block has run.
    """
    for driver in drivers:
        if driver.signal is signal and (driver.is_blocking or driver.assigned != draft.one):
            yield driver.span


def read_only_in_calls(body: Interpreter, drivers: Sequence[Driver]) -> list[Signal]:
    """List the signals that only a function reads, so that `@*` does not see them."""
    return _read_among(body.evaluator.named_in_calls - body.evaluator.named, body, drivers)


def read_past_arguments(body: Interpreter, drivers: Sequence[Driver]) -> list[Signal]:
    """List the signals that a function reads, and that are no arguments of its call.

    An `assign` may run a call again only when an argument changes, whatever else it names.
    """
    return _read_among(body.evaluator.named_past_arguments, body, drivers)


def _read_among(hidden: set[Signal], body: Interpreter, drivers: Sequence[Driver]) -> list[Signal]:
    if not hidden:
        return []
    hidden = hidden - {driver.signal for driver in drivers}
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
