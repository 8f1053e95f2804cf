"""Refuses an edit that rests on something which may differ in a build, unseen by any guard."""

import re
from collections.abc import Iterable

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Latch, Memory, Register
from xlsshare.patching.members import Member
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.boxes import identifiers
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.hidden_drivers import (
    assigned_under_translate_off,
    under_translate_off,
)
from xlsshare.readers.verilog.modules import ModuleInstance
from xlsshare.readers.verilog.slang import StatementKind, Symbol, find_all


def require_testable(module: SourceModule, members: list[Member]) -> None:
    """Raise InputError if a simulator may give the members of an edit another meaning."""
    names = {name for each in members for item in each.items for name in identifiers(item)}
    top = module.instance
    inlined = [
        each
        for each in top.children
        if top.name_of(each) not in module.boxes and _first_name(top.name_of(each)) in names
    ]
    reached = module.texts.set_from_outside(top.module) if inlined else set()
    for path in (top.name_of(each) for each in inlined):
        if _first_name(path) in reached:
            raise InputError(f"a defparam outside it may set a parameter of {path}")
    _refuse_hidden_assignments(module, top.symbol, names)
    for instance in {each.variant: each.symbol for each in _not_boxed(module, inlined)}.values():
        _refuse_hidden_assignments(module, instance, identifiers(instance.definition.syntax))


def _first_name(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _not_boxed(module: SourceModule, instances: Iterable[ModuleInstance]) -> list[ModuleInstance]:
    """List some instances and those under them, down to the boxes."""
    found = list(instances)
    for each in found:  # the list grows
        found += (e for e in each.children if module.instance.name_of(e) not in module.boxes)
    return found


def _refuse_hidden_assignments(module: SourceModule, instance: Symbol, names: set[str]) -> None:
    """Raise InputError if text under `translate_off` assigns a signal with one of these names.

    It may assign state, since the proof holds for any value of that, and the variable of a loop.
    A macro or a header that no file defines may read or assign any signal.
    """
    for unknown in module.texts.unknown_in(under_translate_off(instance.definition.syntax)):
        raise InputError(f"text under translate_off uses {unknown}, which no given file defines")
    state = (*module.entity.each(Register), *module.entity.each(Latch), *module.entity.each(Memory))
    stored = {each.name.partition("[")[0] for each in state}
    loops = find_all(instance.body, StatementKind.ForLoop)
    counters = {symbol for loop in loops for step in loop.steps for symbol in changed_by(step)}
    own = {
        symbol.name
        for symbol, signal in module.draft.signals.items()
        if symbol.declaringDefinition is instance.definition
        and symbol not in counters
        and signal.name.partition("[")[0] not in stored
    }
    for name in assigned_under_translate_off(instance.definition.syntax, sorted(own & names)):
        raise InputError(f"the edit would rest on {name}, which text under translate_off assigns")
