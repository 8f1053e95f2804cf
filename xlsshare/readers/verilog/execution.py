"""Executes a design's processes until they agree on its memories, and then its `initial` blocks."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from pyslang.ast import TimingControlKind

from xlsshare.readers.verilog.connections import Action
from xlsshare.readers.verilog.draft import Draft, Driver, NotAMemoryError, Signal
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.processes import Process, initial_drivers
from xlsshare.readers.verilog.segments import Segments
from xlsshare.readers.verilog.slang import Statement, StatementKind, Symbol, find_all
from xlsshare.readers.verilog.statements import Interpreter
from xlsshare.readers.verilog.store import Content

_WAITS = (StatementKind.Timed, StatementKind.Wait)
_MEMORY_ATTRIBUTES = ("ram_style", "ramstyle", "ram_block", "syn_ramstyle")


class Job(NamedTuple):
    """A process that has yet to be executed, and the member of a scope that it comes from."""

    run: Callable[[], Process]
    owner: Symbol


def run_jobs(
    draft: Draft, jobs: Sequence[Job], on_demand: Collection[Symbol] = ()
) -> list[Process]:
    """Execute every process but the `initial` blocks.

    Every array starts as a memory, and every static variable of a function as a temporary. When
    one proves not to be, its users run again. The job that declares a net in `on_demand` runs only
    once another has read that net.
    """
    results: dict[int, Process] = {}
    waiting = {job.owner: number for number, job in enumerate(jobs) if job.owner in on_demand}
    pending, seen = [n for n, job in enumerate(jobs) if job.owner not in waiting], 0
    while pending:
        for number in pending:
            draft.statics.process = number
            results[number] = Process([], [], [])
            with draft.going_on(jobs[number].owner):
                run = partial(_run_demoting_arrays, jobs[number])
                if draft.observer:
                    run = partial(draft.observer.process, number, jobs[number].owner, run)
                results[number] = run()
        read, seen = islice(draft.placeholders.values(), seen, None), len(draft.placeholders)
        if pending := [waiting.pop(each.symbol) for each in read if each.symbol in waiting]:
            continue
        _demote_register_arrays(draft, list(results.values()))
        again = draft.statics.keep_state({n for n, each in results.items() if each.is_clocked})
        pending = [
            number
            for number, process in results.items()
            if number in again or not all(array.is_memory for array in process.memories)
        ]
    return list(results.values())


def _run_demoting_arrays(job: Job) -> Process:
    """Run a job, and run it again each time that one of its arrays proves not to be a memory."""
    while True:
        try:
            return job.run()
        except NotAMemoryError as error:
            error.array.is_memory = False


def _demote_register_arrays(draft: Draft, processes: list[Process]) -> None:
    """Turn arrays that need no memory port into registers, unless an attribute asks for a RAM.

    Those are the arrays that are written only at constant addresses, and those that are never
    written and are read only at constant addresses.
    """
    written: dict[Signal, bool] = {}
    for write in (write for process in processes for write in process.writes):
        is_variable = draft.b.constant(write.address) is None
        written[write.memory] = written.get(write.memory, False) or is_variable
    looked_up = {
        read.memory
        for read in draft.memory_reads.values()
        if draft.b.constant(read.address) is None
    }
    for array in {array for process in processes for array in process.memories}:
        is_marked = any(n.lower() in _MEMORY_ATTRIBUTES for n, _ in draft.attributes(array.symbol))
        has_variable_address = written.get(array, array in looked_up)
        if not is_marked and not has_variable_address:
            array.is_memory = False


def run_initial_blocks(
    draft: Draft, initializers: Sequence[Action], blocks: Sequence[Symbol]
) -> list[Driver]:
    """Find the values at time 0: run the initializers, then the `initial` blocks in order."""
    interpreter = Interpreter(draft, "initial")
    for action in initializers:
        action(interpreter)
    earlier: dict[Signal, Segments[Content]] = {}
    for block in blocks:
        if not changed_by(block.body):
            draft.note(draft.place_of(block), "an initial block that sets nothing is left out")
        elif waits := [each for each in find_all(block.body, *_WAITS) if not _is_zero_delay(each)]:
            draft.leave_out(block.body, "an initial block that waits", draft.start_of(waits[0]))
        else:
            _run_initial_block(draft, block, interpreter, earlier)
    return initial_drivers(interpreter)


def _is_zero_delay(wait: Statement) -> bool:
    is_delay = wait.kind == StatementKind.Timed and wait.timing.kind == TimingControlKind.Delay
    return is_delay and str(wait.timing.expr.syntax).strip() == "0"


def _run_initial_block(
    draft: Draft, block: Symbol, interpreter: Interpreter, earlier: dict[Signal, Segments[Content]]
) -> None:
    """Run one `initial` block, and note each value of the `earlier` ones that it replaces."""
    store = interpreter.store
    store.push()
    interpreter.run(block.body)
    for signal, pieces in store.pop().items():
        before = earlier.setdefault(signal, Segments())
        for span, content in pieces:
            replaced = ((part, old) for part, old in before.get(span) if old)
            if any(store.bits(old, part) != store.bits(content, part) for part, old in replaced):
                signal.notes.append(
                    f"{draft.place_of(block)}: an earlier initial block gives {signal.name} "
                    "another value; here the later one wins, but tools differ"
                )
            before.put(span, content)
            store.write(signal, span.low, store.bits(content, span))


def note_simulation_differences(draft: Draft, processes: Sequence[Process]) -> None:
    """Note the static variables and the event lists that tools take in different ways."""
    for variable, outcome in draft.statics.disagreements():
        text = f"{variable.name} is static, so a simulator may use its value from an earlier call"
        draft.note(draft.place_of(variable), f"{text}; {outcome}")
    changing = {
        driver.signal
        for process in processes
        for driver in process.drivers
        if driver.assigned != draft.one or draft.b.constant(driver.value) is None
    }
    changing |= {write.memory for process in processes for write in process.writes}
    for process in processes:
        if missing := [signal.name for signal in process.unwatched if signal in changing]:
            draft.note(
                process.place,
                f"the event list lacks {', '.join(missing[:8])}; the netlist follows "
                "every change, as synthesis does, and a simulation of the source does not",
            )
