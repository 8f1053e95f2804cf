"""The pieces of a module's text that a value of the optimized graph can stand in for."""

from dataclasses import dataclass, field
from itertools import groupby

from pyslang.ast import ArgumentDirection, TimingControlKind

from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import coalesce, cut_runs
from xlsshare.patching.checks import is_in_a_checked_if, runs_checks
from xlsshare.patching.contexts import Context, context_of
from xlsshare.patching.edits import Extent
from xlsshare.patching.images import LOST, UNREAD, Images
from xlsshare.patching.scopes import Scope
from xlsshare.patching.selects import is_spellable, selects_of
from xlsshare.patching.source import SourceModule
from xlsshare.patching.trace import TracedProcess, Visit, Write
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import (
    NAMES,
    ExpressionKind,
    StatementKind,
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    spelled_name,
)

_JUMPS_AND_WAITS = (StatementKind.Disable, StatementKind.Timed)


class LostError(Exception):
    """The optimized graph no longer computes a value, or lacks its z."""


@dataclass(eq=False)
class Site:
    """An expression that gives one value, or a statement or an instance that assigns several."""

    syntax: Syntax
    extent: Extent
    scope: Scope
    processes: list[TracedProcess]
    values: list[list[Run]]  # in the optimized graph
    visit: Visit | None = None  # None for an instance
    context: Context | None = None  # of an expression
    targets: list[str] = field(default_factory=list)  # for each value, such as `y[7:0] <=`


class Sites:
    """Makes a site of some code, or gives None if it cannot be replaced. Raises LostError."""

    def __init__(self, module: SourceModule, images: Images) -> None:
        self._module, self._images, self._text = module, images, module.text

    def of(self, visit: Visit) -> Site | None:
        code = visit.code
        if visit.is_repeated or code.syntax is None or not self._can_read_wires(visit.process):
            return None
        if (extent := self._text.extent(code.syntax)) is None or runs_checks(code):
            return None
        scope = self._module.scopes.holding(visit.process.owner)
        site = Site(code.syntax, extent, scope, [visit.process], [], visit)
        return (
            self._statement(site, visit) if visit.value is None else self._expression(site, visit)
        )

    def _can_read_wires(self, process: TracedProcess) -> bool:
        """Say whether a process may read a new wire, which changes later than what it comes from.

        A block in a race would sample the wire before it has settled. So would a check in a
        combinational block that looks at the block's own results.
        """
        module, owner = self._module, process.owner
        if process.is_clocked:
            return module.draft.place_of(owner) not in module.tree.source.racing
        member = module.members.around(owner.syntax)
        if member and owner.kind == SymbolKind.ProceduralBlock:
            sees_results = any(each.symbol.name in member.watched for each in process.drives)
            if sees_results and runs_checks(owner):
                return False
        return _has_room_for_events(owner)

    def _value(self, value: int, width: int | None = None) -> list[Run]:
        if self._module.trace.writes_z(value):
            raise LostError
        runs = self._images.of(self._module.trace.runs(value))
        runs = runs if width is None else cut_runs(runs, 0, width)
        if any(run.base == LOST for run in runs):
            raise LostError
        return coalesce(Run(CONSTANT, 0, run.width) if run.base == UNREAD else run for run in runs)

    def _expression(self, site: Site, visit: Visit) -> Site | None:
        type_ = visit.code.type
        if not type_.isIntegral or type_.isEnum or changed_by(visit.code) or visit.value is None:
            return None
        site.context = context_of(visit)
        site.values.append(self._value(visit.value, site.context.width))
        return site

    def _statement(self, site: Site, visit: Visit) -> Site | None:
        code, owner = visit.code, visit.process.owner
        if visit.writes is None or find_all(code, *_JUMPS_AND_WAITS) or _has_a_name(code.syntax):
            return None
        if _has_a_delay(code) or is_in_a_checked_if(code.syntax):
            return None
        if visit.process.is_clocked and identifiers(owner.body.timing.syntax) & identifiers(
            code.syntax
        ):
            return None  # it tests an asynchronous reset
        needed = [write for write in visit.writes if self._is_needed(write, site)]
        if any(write.value is None for write in needed):
            return None
        for (signal, is_blocking), writes in groupby(needed, lambda w: (w.signal, w.is_blocking)):
            symbol = signal.symbol
            if not is_spellable(symbol.type):
                return None
            name = self._module.draft.shared.get(symbol) or spelled_name(symbol)
            for span, runs in _joined(
                [(each.span, self._value(each.value or 0)) for each in writes]
            ):
                for select in selects_of(name, symbol.type, span):
                    if select.type and select.type.isEnum:
                        return None
                    site.targets.append(f"{select.text} {'=' if is_blocking else '<='}")
                    site.values.append(cut_runs(runs, 0, select.width))
                    runs = cut_runs(runs, select.width, span.width)
        return site if site.values else None

    def _is_needed(self, write: Write, site: Site) -> bool:
        """Say whether any code after a statement can read what it gave a variable."""
        symbol, text = write.signal.symbol, self._text
        loops = find_all(site.visit and site.visit.code, StatementKind.ForLoop)
        if any(symbol in changed_by(step) for loop in loops for step in loop.steps):
            return False
        if symbol in self._module.draft.shared or not write.is_blocking:
            return True
        mentions = (text.written_at(e) for e in text.tokens if e.valueText == symbol.name)
        outside = sum(1 for each in mentions if each is None or not site.extent.holds(each))
        is_port = any(e.name == symbol.name for e in self._module.instance.symbol.body.portList)
        return is_port or outside > 1

    def of_instance(self, instance: Symbol) -> Site | None:
        """Make a site of an inlined instance that holds no state and no check."""
        scopes, trace = self._module.scopes, self._module.trace
        if instance.kind != SymbolKind.Instance or instance.name in self._module.members.watched:
            return None
        syntax = instance.syntax.parent
        processes = [
            p for p in trace.processes if scopes.instance_around.get(p.owner, p.owner) is instance
        ]
        inside = find_all(instance, SymbolKind.Instance)
        is_plain = (
            len(find_all(syntax, SyntaxKind.HierarchicalInstance)) == 1
            and not any(each.is_clocked for each in processes)
            and not any(each in self._module.draft.kept_instances for each in inside)
            and not any(map(self._module.is_watched_inside, inside))
        )
        if not is_plain or (extent := self._text.extent(syntax)) is None:
            return None
        site = Site(syntax, extent, scopes.of[instance], processes, [])
        roots = {code: visit for each in processes for code, visit in each.roots.items()}
        for connection in (each for each in instance.portConnections if each.expression):
            port, outside = connection.port, connection.expression
            if port.kind == SymbolKind.Port and port.direction == ArgumentDirection.In:
                continue
            visit = roots.get(getattr(outside, "right", None))
            if visit is None or visit.value is None or not (target := self._target(outside.left)):
                return None
            site.targets.append(f"assign {target} =")
            site.values.append(self._value(visit.value))
        return site

    def _target(self, left: Symbol) -> str | None:
        if not left.type.isIntegral or left.type.isEnum:
            return None
        if left.kind in NAMES and left.syntax is None:  # as in `.y` or `.*`
            return spelled_name(left.symbol)
        extent = left.syntax and self._text.extent(left.syntax)
        return extent and self._text.code(extent)


def _joined(pieces: list[tuple[Span, list[Run]]]) -> list[tuple[Span, list[Run]]]:
    joined = pieces[:1]
    for span, runs in pieces[1:]:
        last, before = joined[-1]
        if last.high == span.low:
            joined[-1] = Span(last.low, span.high), coalesce([*before, *runs])
        else:
            joined.append((span, runs))
    return joined


def _has_a_name(statement: Syntax) -> bool:
    return any(getattr(statement, part, None) for part in ("blockName", "label"))


def _has_a_delay(statement: Symbol) -> bool:
    return any(each.timingControl for each in find_all(statement, ExpressionKind.Assignment))


def event_list(owner: Symbol) -> Syntax | None:
    """Give the event control of a combinational block that lists its signals."""
    is_timed = owner.kind == SymbolKind.ProceduralBlock and owner.body.kind == StatementKind.Timed
    if not is_timed or owner.body.timing.kind == TimingControlKind.ImplicitEvent:
        return None
    events = find_all(owner.body.timing, TimingControlKind.SignalEvent)
    return owner.body.syntax.timingControl if all(e.edge.name == "None_" for e in events) else None


def _has_room_for_events(owner: Symbol) -> bool:
    control = event_list(owner)
    return control is None or control.getLastToken().rawText == ")"
