"""Collects new next-state logic for registers, and makes the transformation that installs it."""

from dataclasses import replace

from xlsshare.analysis.liveness import Liveness
from xlsshare.ir.boundary import Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Origin
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.ir.wiring import follow, runs_of
from xlsshare.proof.transformations import PhysicalRegister, StateChange
from xlsshare.solvers.bdd import FALSE, TRUE, Bdd
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog

_MAX_SELECTS_OPENED = 64  # for one register

Value = tuple[Run, ...]
HOLD: Value = ()  # in place of a value: the register keeps the one that it has


class RegisterChanges:
    """Collects new logic for some data registers, which are known by their sources."""

    def __init__(self, log: TransformLog, context: PassContext) -> None:
        """Analyze liveness. Each register that is sometimes dead starts as its own physical one."""
        self.entity, self.graph = log.entity, log.entity.graph
        kept = {origin.name for origin in context.kept}
        with context.timer("analyze"):
            self.liveness = Liveness(self.entity, context.manager.bdd, context.facts, kept)
        self.conditions, self.bdd = self.liveness.conditions, self.liveness.bdd
        self.b = Builder(self.graph)
        self._registers = {register.name: register for register in self.entity.each(Register)}
        self._sinks = dict(self.graph.sinks)
        live = self.liveness.live
        self._physical_registers = {at: at for at in live if live[at] != TRUE}
        self._opened: set[int] = set()
        self.is_changed = False

    @property
    def sometimes_dead(self) -> list[int]:
        return list(self._physical_registers)

    def register(self, at: int) -> Register:
        return self._registers[self.liveness.variables[at].name]

    def writes(self, at: int) -> dict[Value, Bdd]:
        """Map each value that a register may take to its condition, by looking into selects."""
        register, bdd = self.register(at), self.bdd
        enable = self.graph.sinks.get(register.pin("enable"))
        is_enabled = TRUE if enable is None else self.conditions.of(enable)
        found = {HOLD: bdd.not_(is_enabled)}
        pending = [(is_enabled, runs_of(self.graph.nodes, self.graph.sinks[register.pin("d")]))]
        for number, (when, runs) in enumerate(pending):
            if number < _MAX_SELECTS_OPENED and self._is_worth_opening(runs, at):
                self._opened.add(runs[0].base)
                for taken, arm in self.conditions.arms(self.graph.nodes[runs[0].base]):
                    inner = follow(runs[0], runs_of(self.graph.nodes, arm))
                    pending.append((bdd.and_(when, taken), inner))
            else:
                value = HOLD if runs == [Run(at, 0, register.type.width)] else tuple(runs)
                found[value] = bdd.or_(found.get(value, FALSE), when)
        return {value: when for value, when in found.items() if when != FALSE}

    def _is_worth_opening(self, runs: list[Run], at: int) -> bool:
        """Say whether a value is a select that only this register reads, or that holds it."""
        base = runs[0].base
        if len(runs) > 1 or base == CONSTANT or self.graph.nodes[base].op is not Op.SELECT:
            return False
        select = self.graph.nodes[base]
        is_its_own = len(self.graph.readers[base]) == 1 or at in select.choices
        return is_its_own and self.conditions.is_exact(select)

    def connect(self, at: int, d: int, enable: int | None) -> None:
        """Give a register a new next value and enable."""
        register = self.register(at)
        self._registers[register.name] = replace(register, has_enable=enable is not None)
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

    def move(self, at: int, physical: int) -> None:
        self._physical_registers[at] = physical

    def name_new_logic(self, at: int) -> None:
        register = self.register(at)
        self.b.origin = Origin(f"{register.name}_next", register.place)

    def transformation(self) -> StateChange:
        """Return the collected changes as one `StateChange`, with the hints that its proof needs.

        A register that moved is removed, and its readers read the low bits of its physical one.
        """
        b, liveness, built = self.b, self.liveness, dict[Bdd, int]()
        b.origin = None
        holders, replaced = {}, {}
        for at, physical in self._physical_registers.items():
            live = self.conditions.transcribe(b, liveness.live[at], built)
            holders[self.register(at).name] = PhysicalRegister(self.register(physical).name, live)
            if at != physical:
                replaced[at] = b.slice(physical, 0, b.width(at))
        visible = liveness.hints(b, self._physical_registers, built)
        gone = {self.register(at).pin()[:2] for at in replaced}
        sinks = {pin: at for pin, at in self._sinks.items() if pin[:2] not in gone}
        elements = tuple(
            self._registers[each.name] if isinstance(each, Register) else each
            for each in self.entity.elements
            if each.pin()[:2] not in gone
        )
        after, rebuilt = substitute_checkably(b.nodes, b.origins, sinks, replaced)
        control = frozenset(self.conditions.decoded | self._opened)
        workspace = tuple(b.nodes)
        return StateChange(
            after, workspace, elements, sinks, holders, replaced, visible, control, rebuilt
        )
