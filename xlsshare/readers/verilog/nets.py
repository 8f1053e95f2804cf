"""Resolves a net from its drivers and its pull. A three-state bus becomes a multiplexer."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pyslang.ast import NetType

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Instance
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import CHOICES, SHIFTS, Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import cut_runs, runs_of
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.drivers import Piece
from xlsshare.readers.verilog.four_state import FourState, FourStateLogic, first_written

_Kind = NetType.NetKind
WIRED = {_Kind.WAnd: Op.AND, _Kind.TriAnd: Op.AND, _Kind.WOr: Op.OR, _Kind.TriOr: Op.OR}


class Nets:
    """Resolves nets, and records the sources that it takes to be 0 or 1 where a z would matter."""

    def __init__(self, logic: FourStateLogic) -> None:
        self._logic = logic
        self.has_resolved_z = False  # whether some z has yielded to a driver or a pull
        # For each such source, whether the design is written to deal with a z from it.
        self.taken_as_driven: dict[Pin, bool] = {}
        self._seen = {False: set[int](), True: set[int]()}

    def take_as_driven(self, runs: list[Run], *, is_certain_to_matter: bool) -> None:
        """Record that the sources whose z would show in `runs` are assumed to be 0 or 1."""
        seen = self._seen[is_certain_to_matter]
        for pin in passed_sources(self._logic.b.nodes, runs, seen):
            self.taken_as_driven[pin] = is_certain_to_matter or self.taken_as_driven.get(pin, False)

    def resolve(self, signal: Signal, piece: Piece, linked: list[list[Run]]) -> list[Run]:
        """Combine the linked drivers of some bits of a net, and its pull, into one value."""
        logic, width, kind = self._logic, piece.span.width, signal.net_kind
        if len(linked) == 1 and piece.pull is None and kind != _Kind.TriReg:
            return linked[0]
        values = [logic.unpack(runs) for runs in linked]
        self.has_resolved_z |= any(set(each.floating) != {logic.zero} for each in values)
        self._refuse_contention(signal, piece, values)
        value, *others = values or [logic.unpack(logic.undriven(width, floats=bool(kind)))]
        for other in others:
            gate = WIRED.get(kind)
            value = _wired(logic, gate, value, other) if gate else _joined(logic, value, other)
        if piece.pull is not None:
            value = _pulled(logic, value, piece.pull)
        if kind == _Kind.TriReg and values and not all(map(logic.is_never, set(value.floating))):
            cause = f"{signal.name} is a trireg, whose charge has no form in logic"
            raise InputError(cause, signal.place)
        return logic.pack(value)

    def _refuse_contention(self, signal: Signal, piece: Piece, values: list[FourState]) -> None:
        """Raise InputError if a driver is always on while its bits have another driver.

        A wired net may have that. On any other it makes sense only if a z comes from where we
        cannot see, as from a black box. `on` counts, for each bit, the drivers that can be on.
        """
        logic, on = self._logic, [0] * piece.span.width
        for value in values:
            on = [count + (off != logic.one) for count, off in zip(on, value.floating, strict=True)]
        for driver, value in zip(piece.drivers, values, strict=True):
            rivals = [n - 1 for n, off in zip(on, value.floating, strict=True) if off == logic.zero]
            if any(rivals) and signal.net_kind not in WIRED:
                cause = f"{signal.name} has more than one driver, and this one is always on"
                raise InputError(cause, driver.place)
            if piece.pull is None and max(on) == 1:
                continue
            self.take_as_driven(value.runs, is_certain_to_matter=True)
            if not rivals:  # no bit of this driver is always on
                continue
            for pin in passed_sources(logic.b.nodes, value.runs, set()):
                if pin.kind == Instance.kind:
                    cause = (
                        f"{signal.name} is pulled or wired, and {pin.name} may leave it floating"
                    )
                    raise InputError(f"{cause}; a netlist cannot tell when", driver.place)


def _joined(logic: FourStateLogic, one: FourState, other: FourState) -> FourState:
    """Resolve two drivers of a wire. A z yields, and two that disagree give x."""
    b, runs, low = logic.b, list[Run](), 0
    for (one_is_off, other_is_off), bits in groupby(zip(one.floating, other.floating, strict=True)):
        width = len(list(bits))
        ours, theirs = cut_runs(one.runs, low, width), cut_runs(other.runs, low, width)
        if other_is_off == logic.one:
            runs += ours
        else:
            operands = [b.runs(b.not_(one_is_off)), ours, theirs]
            runs += logic.make(Op.SELECT, width, operands, is_branch=True)
        low += width
    differing = b.xor(logic.node(one.runs), logic.node(other.runs))
    unknown = []
    for k, are_off in enumerate(zip(one.floating, other.floating, strict=True)):
        if_both_drive = b.or_(one.unknown[k], other.unknown[k], b.bit(differing, k))
        unknown.append(logic.choose(are_off, [other.unknown[k], one.unknown[k], if_both_drive]))
    floating = list(map(b.and_, one.floating, other.floating))
    return FourState(runs, unknown, floating, first_written([one.written, other.written]))


def _wired(logic: FourStateLogic, op: Op, one: FourState, other: FourState) -> FourState:
    """Resolve two drivers of a `wand` or a `wor`, whose gate is `op`."""
    b, width = logic.b, len(one.unknown)
    sides = [_pulled(logic, side, level=int(op is Op.AND)) for side in (one, other)]
    runs = logic.make(op, width, [side.runs for side in sides], is_branch=False)
    floating = list(map(b.and_, one.floating, other.floating))
    unknown = list(map(b.or_, logic.unknown_after_gate(op, sides), floating))
    return FourState(runs, unknown, floating, first_written([one.written, other.written]))


def _pulled(logic: FourStateLogic, value: FourState, level: int) -> FourState:
    """Give each bit a level for as long as it floats."""
    b, runs, low = logic.b, list[Run](), 0
    for is_off, bits in groupby(value.floating):
        width = len(list(bits))
        operands = [
            b.runs(is_off),
            b.runs(b.const(-level, width)),
            cut_runs(value.runs, low, width),
        ]
        runs += logic.make(Op.SELECT, width, operands, is_branch=True)
        low += width
    unknown = [
        logic.zero if is_unknown == is_off else b.and_(is_unknown, b.not_(is_off))
        for is_unknown, is_off in zip(value.unknown, value.floating, strict=True)
    ]
    return FourState(runs, unknown, [logic.zero] * low)


def passed_sources(nodes: Sequence[Node], runs: list[Run], seen: set[int]) -> Iterator[Pin]:
    """Yield the sources whose z would show in a value: wires, selects and shifts pass a z on.

    The nodes in `seen` are skipped, and those that are met are added to it.
    """
    pending = list(runs)
    while pending:
        run = pending.pop()
        if run.base == CONSTANT or run.inverted or run.base in seen:
            continue
        seen.add(run.base)
        node = nodes[run.base]
        if node.pin:
            yield node.pin
        if node.op in CHOICES:
            pending += (each for arg in node.choices for each in runs_of(nodes, arg))
        elif node.op in SHIFTS:
            pending += runs_of(nodes, node.args[0])
