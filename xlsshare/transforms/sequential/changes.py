"""Collects new next-state logic for registers, and makes the transformation that installs it."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from xlsshare.analysis.liveness import Liveness, pinned_registers
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.fields import Field, register_pin, size_of, spelled
from xlsshare.ir.graph import Origin
from xlsshare.ir.runs import Run
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.ir.wiring import cut_runs
from xlsshare.proof.transformations import Location, StateChange, elements_after, fields_after
from xlsshare.solvers.bdd import TRUE, Bdd
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Operator, RegisterReason, RegisterRemark
from xlsshare.transforms.sequential.parts import Part, part_of


class RegisterChanges:
    """Collects new logic for some data registers, which are known by their sources."""

    def __init__(
        self, log: TransformLog, context: PassContext, *, only_state_machines: bool = False
    ) -> None:
        """Analyze liveness. Each register that is sometimes dead starts as its own physical one."""
        self.entity, self.graph = log.entity, log.entity.graph
        # The proof of the first reset lets no liveness read a register that has changed.
        changed = fields_after(context.original, log.transformations).keys()
        with context.timer("analyze"):
            known = context.manager.bdd, context.facts, pinned_in(log, context), changed
            self.liveness = Liveness(self.entity, *known, only_state_machines=only_state_machines)
        self.conditions, self.bdd = self.liveness.conditions, self.liveness.bdd
        self.b = Builder(self.graph)
        self._registers = {register.name: register for register in self.entity.each(Register)}
        self._sinks = dict(self.graph.sinks)
        live = self.liveness.live
        self._places = {at: [Run(at, 0, self.b.width(at))] for at in live if live[at] != TRUE}
        self._parts: dict[int, list[Part]] = {}
        self.is_changed = False

    @property
    def sometimes_dead(self) -> list[int]:
        return list(self._places)

    def register(self, at: int) -> Register:
        return self._registers[self.liveness.variables[at].name]

    def parts(self, at: int) -> list[Part]:
        """Cut a register where its next value is cut, and say what each part may take when."""
        if at not in self._parts:
            writes, width = self.liveness.writes(at), self.b.width(at)
            edges = sorted({0, width, *(low for low, _, _ in writes)})
            self._parts[at] = []
            for low, high in pairwise(edges):
                reaching = ((cut_runs(v, low - k, high - low), w) for k, v, w in writes if k <= low)
                own = frozenset([(Run(at, low, high - low),)])
                values = ((tuple(runs), when) for runs, when in reaching if runs)
                self._parts[at].append(part_of(self.bdd, low, own, values, TRUE))
        return self._parts[at]

    def connect(self, at: int, d: int, enable: int | None) -> None:
        """Give a register a new next value and enable."""
        register = self.register(at)
        self._sinks[register.pin("d")] = d
        self._sinks.pop(register.pin("enable"), None)
        if enable is not None:
            self._sinks[register.pin("enable")] = enable
        self.is_changed = True

    def enable_only_when(self, at: int, condition: int) -> None:
        """AND a register's enable with one more bit."""
        register, sinks = self.register(at), self.graph.sinks
        if register.has_enable:
            condition = self.b.and_(condition, sinks[register.pin("enable")])
        self.connect(at, sinks[register.pin("d")], condition)

    def move(self, at: int, place: list[Run]) -> None:
        self._places[at] = place

    def name_new_logic(self, at: int) -> None:
        register = self.register(at)
        self.b.origin = Origin(f"{register.name}_next", register.place)

    def transformation(self) -> StateChange:
        """Return the collected changes as one `StateChange`, with the hints that its proof needs.

        A register that moved is removed, and its readers read the bits that now hold it.
        """
        b, liveness, built = self.b, self.liveness, dict[Bdd, int]()
        b.origin = None
        locations, replaced = {}, {}
        for at, place in self._places.items():
            fields = tuple(Field(self.register(e.base).name, e.start, e.width) for e in place)
            live = self.conditions.transcribe(b, liveness.live[at], built)
            locations[self.register(at).name] = Location(fields, live)
            if place[0].base != at:
                replaced[at] = b.wire(place)
        visible = liveness.hints(b, self._places, built)
        gone = {self.register(at).pin()[:2] for at in replaced}
        sinks = {pin: at for pin, at in self._sinks.items() if pin[:2] not in gone}
        elements = elements_after(self.entity, locations, sinks)
        after, rebuilt = substitute_checkably(b.nodes, b.origins, sinks, replaced)
        control = frozenset(self.conditions.decoded)
        workspace = tuple(b.nodes)
        return StateChange(
            after, workspace, elements, sinks, locations, replaced, visible, control, rebuilt
        )


def pinned_in(log: TransformLog, context: PassContext) -> dict[int, str]:
    """Find the registers that must stay as they now are. Give the reasons by source."""
    kept, sources = {origin.name for origin in context.kept}, log.entity.graph.sources
    pinned = pinned_registers(log.entity, context.facts, kept)
    for fields in fields_after(context.original, log.transformations).values():
        if len(holders := {register_pin(field.register) for field in fields}) > 1:
            why = "it holds a field of another register"
            pinned |= {sources[pin]: why for pin in holders if pin in sources}
    return pinned


def with_register_remarks(
    log: TransformLog, context: PassContext, reasons: Mapping[str, tuple[RegisterReason, str]]
) -> TransformLog:
    """Say where each of the source's registers now is, or else why it shares no flip-flops."""
    moved, remarks = fields_after(context.original, log.transformations), dict(log.registers)
    widths = {each.name: each.type.width for each in log.entity.each(Register)}
    holders = {f.register for name, own in moved.items() for f in own if f.register != name}
    for register in context.original.each(Register):
        name, width = register.name, register.type.width
        described = Operator(name, "register", width, register.place)
        first, *others = fields = moved.get(name, (Field(name, 0, width),))
        is_narrower = size_of(fields) < width
        if first.register == name and is_narrower:
            detail = f"it has {first.width} bits, since the others only repeated its sign"
            remarks[name] = RegisterRemark(
                described, spelled(fields, {name: width}), "narrowed", detail
            )
        elif first.register != name or name in holders:
            is_plain = not (others or first.low or is_narrower)
            where = first.register if is_plain else spelled(fields, widths)
            remarks[name] = RegisterRemark(described, where, "shared", f"it lives in {where}")
        elif name in reasons:
            remarks[name] = RegisterRemark(described, None, *reasons[name])
    return replace(log, registers=remarks)
