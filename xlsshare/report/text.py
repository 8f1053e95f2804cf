"""The summary and the explanations, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from xlsshare.cost.families import RESOURCE_NAMES, Resources
from xlsshare.cost.model import Cost
from xlsshare.cost.units import figure_text
from xlsshare.errors import InputError
from xlsshare.ir.source import Unread
from xlsshare.report.alternatives import SEQUENTIAL_MAY_HELP
from xlsshare.report.explain import Explanation
from xlsshare.report.results import Figures, ResetUse, Result, Written
from xlsshare.scheduling.chart import Chart
from xlsshare.support.collect import grouped
from xlsshare.support.words import counted, listed
from xlsshare.transforms.remarks import Change, Fold, when

MEASURED_FPGA_AREA = "LUT equivalents"  # the unit, whatever the target
SAME_BEATS = "with lawful neighbours, the beats are those that the original gives one at a time"
MAY_DIFFER = "buffering, and arbitration between streams, may differ"
UNTIL_FILLED = "registers with no reset have moved, so it holds once the pipeline has first filled"
# A summary should fit on a screen. A report lists everything.
_MAX_LINES_OF_FOLDS = 30
_MAX_LISTED_REGISTERS = 20  # shared registers
_MAX_LISTED_MEMBERS = 8  # of one fold
_MAX_LISTED_UNREAD = 5
_VERDICTS = {
    "proved": "a solver proved the result equal to the original",
    "tested": "the result matched the original on random vectors; nothing was proved",
    "unchecked": "the result was neither proved nor simulated",
}
_BASES = {
    "given": "as --reset says",
    "declared": "as the block declares",
    "name": "found by its name",
    "wiring": "found as an asynchronous reset",
}


def meaning_of_verdict(result: Result) -> str:
    if result.is_unchanged:
        return "nothing was changed, so the result is the original"
    return _VERDICTS[result.verdict]


def reset_in_words(reset: ResetUse | None) -> Iterator[str]:
    """Say which reset was taken, and for a stepped design which input ends a step."""
    if reset is None:
        return
    if reset.contract == "proc":
        yield "the one that XLS gives the proc; it also resets the counter of cycles"
    elif reset.basis:
        yield f"{reset.name}={reset.level}, {_BASES[reset.basis]}"
    elif reset.candidates:
        yield f"none was taken; it may be {' or '.join(reset.candidates)}"
        yield "name it with --reset NAME[=LEVEL]"
    else:
        yield "none was found"
    if reset.contract == "direct":
        yield "it acts at once, in mid-step too, and does all that the original's does"
    elif reset.contract == "added":
        yield "rst=1 was added, and ends a step at once"
    elif reset.contract == "step_rst":
        yield f"step_rst=1 was added, and resets only the counter of cycles: {reset.cause}"
        yield "the design's own resets are inputs like any other: hold them for whole steps"
    if reset.made_synchronous:
        names = listed(reset.made_synchronous, 4)
        yield f"the asynchronous reset of {names} is now logic, and acts only through steps"


def shared_registers_of(result: Result) -> dict[str, list[str]]:
    found = grouped((physical, name) for name, physical in result.registers.items())
    return {physical: held for physical, held in found.items() if held != [physical]}


def ratio(after: float, before: float) -> str:
    if not before:
        return "new" if after else "1.00"
    return f"{after / before:.2f}"


def _headline(result: Result) -> str:
    """Return the first line of a summary."""
    count = f"{counted(len(result.folds), 'fold')} of {_folded(result.folds)}"
    missed = "" if result.meets_bound else "; the delay bound is NOT met"
    name = result.design.top or result.design.name
    figures = result.measured or result
    if result.schedule and figures.after.area >= figures.before.area:
        missed += "; the result is NOT smaller than the original"
    if not result.folds:
        changed = counted(len(result.changes), "operator")
        count = (
            f"no fold, but {changed} changed"
            if result.changes and not result.is_unchanged
            else "no fold"
        )
    return f"{name}: {count}{missed}"


def _folded(folds: Sequence[Fold]) -> str:
    """Count what the source has on shared units. A unit that shares again is not counted twice."""
    units = {(fold.entity, fold.name) for fold in folds}
    members = ((f.entity, m.name) for f in folds if not f.is_of_lookups for m in f.members)
    counts = {
        "operator": sum(member not in units for member in members),
        "lookup": sum(len(fold.parts) for fold in folds if fold.is_of_lookups),
    }
    return listed([counted(count, noun) for noun, count in counts.items() if count])


def _folds(folds: Sequence[Fold]) -> Iterator[str]:
    """Yield lines for the folds that save most, as many as fit on a screen."""
    lines = 0
    for number, fold in enumerate(sorted(folds, key=lambda fold: -fold.saving)):
        if lines >= _MAX_LINES_OF_FOLDS:
            yield f"  and {len(folds) - number:,} more; --report lists them all"
            return
        rows = [f"{when(part.condition)}: {part}" for part in fold.parts] or _members(fold)
        if len(rows) > _MAX_LISTED_MEMBERS:
            rows[_MAX_LISTED_MEMBERS:] = [f"and {len(rows) - _MAX_LISTED_MEMBERS:,} more"]
        yield f"  {fold.name}: {what_it_is(fold)}"
        yield from (f"    {row}" for row in rows)
        lines += 1 + len(rows)


def _members(fold: Fold) -> list[str]:
    """Write a row for each member. Those that differ only in their conditions share one."""
    conditions = grouped((f"{each}, {each.adapted}", each.condition) for each in fold.members)
    rows = []
    for text, own in conditions.items():
        shown = own if len(own) <= 3 else [own[0], "...", own[-1]]
        times = f"{len(own):,} times " if len(own) > 1 else ""
        rows.append(f"{when(', '.join(shown))}: {times}{text}")
    return rows


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    """Yield a line that counts the operators which changed without a fold, if there are any."""
    counts = Counter(change.outcome for change in changes)
    if counts:
        each_kind = listed([f"{count:,} {outcome}" for outcome, count in sorted(counts.items())])
        yield f"  other operators: {each_kind}; explain and --report say which"


def what_it_is(fold: Fold) -> str:
    """Describe a fold in a few words."""
    return fold.headline or f"one {fold.width}-bit {fold.unit} for {len(fold.members):,} operators"


def summary(result: Result) -> Iterator[str]:
    """Yield the lines that `opt` prints: folds, estimates, verdict and fingerprint."""
    units = result.units
    yield _headline(result)
    yield from _folds(result.folds)
    if not result.is_unchanged:
        yield from _changes(result.changes)
    shared_registers = list(shared_registers_of(result).items())
    for physical, held in shared_registers[:_MAX_LISTED_REGISTERS]:
        yield f"  {physical} (register) <- {', '.join(held)}"
    if len(shared_registers) > _MAX_LISTED_REGISTERS:
        more = len(shared_registers) - _MAX_LISTED_REGISTERS
        yield f"  and {more:,} more; --report lists them all"
    if result.design.source_top:
        yield f"{result.design.source_top}: the top, which is written as {result.design.top}"
    if chart := result.schedule:
        label = "idle" if chart.controller == "idle cycles" else "interval"
        yield f"{label:9}{chart.interval} cycles, with {added_state(chart)}"
        for each in chart.usage:
            counts = f"{each.operators:,} on {counted(each.units, 'unit')}"
            yield f"{'':9}{each.kind}: {counts}; the lower bound is {each.least:,}"
        if chart.streams:
            yield f"{'streams':9}those of {listed(chart.streams)}; no port is added"
            yield f"{'':9}with no stall, a beat takes {chart.interval} cycles from valid to valid"
    if result.is_retimed:
        yield f"{'retimed':9}the pipeline's registers have moved, and have other names"
    if result.reset and result.reset.clock:
        yield f"{'clock':9}{result.reset.clock}"
    for number, line in enumerate(reset_in_words(result.reset)):
        yield f"{'' if number else 'reset':9}{line}"
    yield from _estimates(result)
    if measured := result.measured:
        area_unit = f" {MEASURED_FPGA_AREA}" if measured.resources else ""
        for what, unit in (("area", area_unit), ("delay", " ps")):
            yield f"{_compared(measured.before, measured.after, what, unit)}, measured by synthesis"
        if measured.resources:
            yield f"{_resources(*measured.resources)}, measured by synthesis"
    if rates := throughputs(result):
        yield f"{'rate':9}{ratio(rates[1], rates[0])} of the original's, each at its fastest clock"
    if result.bound is not None:
        bound = f"{figure_text(result.bound)} {'ps' if result.measured else units['delay']}"
        yield f"{'bound':9}{bound}, {how_met(result)}"
    yield f"{'verdict':9}{result.verdict}: {meaning_of_verdict(result)}"
    yield from (f"{'':9}{line}" for line in limits_of_verdict(result))
    yield from _unread(result.unread)
    if result.cached:
        yield f"{'cache':9}{counted(result.cached, 'result')} reused, and proved again"
    yield f"{'result':9}{result.after.fingerprint}"
    if result.suggests_sequential:
        yield f"{'hint':9}--sequential may find more: {SEQUENTIAL_MAY_HELP}"
    yield from (f"{'hint':9}{hint}" for hint in result.hints)


def has_estimates(result: Result) -> bool:
    """Say whether the estimates cover anything. All of a tree's logic may be in unread modules."""
    return not result.unread or bool(result.before.area or result.after.area)


def _estimates(result: Result) -> Iterator[str]:
    if not has_estimates(result):
        yield f"{'area':9}not estimated, since no logic was read"
        return
    for what in ("area", "delay"):
        figures = _compared(result.before, result.after, what, f" {result.units[what]}")
        yield f"{figures}, estimated for {result.target}"
    if result.before.resources and result.after.resources:
        yield f"{_resources(result.before.resources, result.after.resources)}, estimated"


def throughputs(result: Result) -> tuple[float, float] | None:
    """Give the results in a unit of delay, before and after. None unless a step takes cycles."""
    figures = result.measured or result
    if not (result.interval > 1 and figures.before.delay and figures.after.delay):
        return None
    return 1 / figures.before.delay, 1 / (figures.after.delay * result.interval)


def added_state(chart: Chart) -> str:
    bits = counted(sum(register.width for register in chart.registers), "bit")
    return f"{bits} of registers added, and a counter of {counted(chart.counter_bits, 'bit')}"


def how_met(result: Result) -> str:
    """Say whether a result meets its bound, and by whose figure."""
    verdict = "met" if result.meets_bound else "NOT met"
    if result.measured:
        return f"{verdict} as measured by synthesis"
    if result.meets_bound and not result.is_unchanged:
        return f"{verdict} by the estimate only; --synthesize measures it"
    return f"{verdict} by the estimate"


def _compared(before: Figures | Cost, after: Figures | Cost, what: str, unit: str) -> str:
    old, new = getattr(before, what), getattr(after, what)
    return f"{what:9}{figure_text(old)} -> {figure_text(new)}{unit} ({ratio(new, old)})"


def _resources(before: Resources, after: Resources) -> str:
    counts = zip(RESOURCE_NAMES, before, after, strict=True)
    return f"{'uses':9}" + "; ".join(f"{name} {old:,} -> {new:,}" for name, old, new in counts)


def _unread(modules: Sequence[Unread]) -> Iterator[str]:
    """Count the modules of a tree that cannot be read, and give the first few with their causes."""
    if modules:
        count = counted(len(modules), "module")
        yield f"{'unread':9}{count} left unchanged, and out of the estimates"
    for each in modules[:_MAX_LISTED_UNREAD]:
        yield f"{'':9}{each.module}: {InputError(each.cause, each.place)}"
    if len(modules) > _MAX_LISTED_UNREAD:
        yield f"{'':9}and {len(modules) - _MAX_LISTED_UNREAD:,} more; --report lists them all"


def limits_of_verdict(result: Result) -> Iterator[str]:
    """Say what a verdict takes on trust, and then under what conditions it holds."""
    if result.is_unchanged:
        yield "as it was read; the reader is trusted"
    elif result.verdict != "unchecked":
        yield "for values of 0 and 1, and the original as it was read; the reader is trusted"
    if result.reached_time_limit:
        yield "the time limit was reached, so this is the best result so far"
    has_streams = result.schedule and result.schedule.streams
    if has_streams:
        yield f"from {result.start} on, {SAME_BEATS}"
        yield "no beat is withdrawn or changed, and none waits for ready, or for more than one step"
        yield MAY_DIFFER
    elif result.start and not result.is_unchanged:
        yield f"the outputs are the same from {result.start} on; the registers may differ"
    if result.needs_filling:
        yield UNTIL_FILLED
    if result.schedule and result.design.main.kind == "proc":
        yield f"each {result.interval} activations do what one of the original's does"
    elif result.interval > 1 and not has_streams:
        start = "step_rst" if result.reset and result.reset.contract == "step_rst" else "a reset"
        yield f"each step of {result.interval} cycles, from {start} on, does one of the original's"
        yield "if the caller holds step_valid and the inputs until step_ready"
    for text in result.assumptions:
        yield f"assuming {text}"


def how_checked(output: Written) -> str:
    """Say how far a netlist or a tree was checked after it was written."""
    if output.is_source:
        return "every file is as it was" if output.is_an_edit else "the source's own text"
    if (coverage := output.coverage) is None:
        return "not read back; the writer is trusted"
    text = "read back: the result's header and state; its logic proved equal"
    if output.is_an_edit:
        text = "read back: the whole tree; the text of each changed module proved equal"
    if coverage.simulated:
        text += (
            f", but for {coverage.simulated:,} of {sum(coverage):,} values, which were simulated"
        )
    return text


def written(output: Written, result: Result) -> Iterator[str]:
    """Yield the lines that say that a netlist or a tree was written, and how it was checked."""
    yield f"{'wrote':9}{output.path}"
    yield from (f"{'':9}{line}" for line in about_output(output, result))


def about_output(output: Written, result: Result) -> Iterator[str]:
    """Say which modules an output changes, where a patch applies, and how it was checked."""
    if output.is_an_edit and result.modules:
        yield f"{'changed' if result.schedule else 'edited'}: {', '.join(result.modules)}"
    if output.applied_in not in ("", "."):
        yield f"its paths start from {output.applied_in}, since a file is outside this folder"
    yield how_checked(output)


def explained(explanations: Sequence[Explanation]) -> Iterator[str]:
    """Yield the lines that `explain` prints. Names are whole, as `--keep` takes them."""
    for entry in explanations:
        operator = entry.operator
        copy = (
            f", copy {operator.copy}, of {listed(operator.operands)}" if operator.operands else ""
        )
        details = f" ({operator.details}{copy})" if operator.details else ""
        yield f"{operator.name}{details}: {entry.outcome}: {entry.detail}"
    if not explanations:
        yield "there is no sizeable operator"
