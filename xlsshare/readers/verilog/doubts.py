"""Collects the places where slang went on although tools differ on what the source means."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyslang
from pyslang import parsing

from xlsshare.readers.verilog.diagnostics import NOTED, name_of_code, treatment
from xlsshare.readers.verilog.shadowing import ambiguous_names
from xlsshare.readers.verilog.slang import Location, Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources

_DEFINITIONS = (
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.ProgramDeclaration,
)


class Doubt(NamedTuple):
    """A note or a refusal that applies if the module which it is in is read."""

    location: Location
    text: str
    is_refused: bool
    module: str | None  # None outside all modules
    code: Any = None  # of slang's diagnostic


def find_doubts(
    sources: Sources, unit: Syntax, diagnostics: Iterable[Any], *, checks_names: bool
) -> Iterator[Doubt]:
    """Yield each place where tools may differ on what the source means.

    Those are slang's warnings that bear on values, names that are used before they are declared
    anew, and static variables that slang had to be told are automatic.
    """
    definitions = [member for member in unit.members if member.kind in _DEFINITIONS]

    def module_at(location: Location) -> str | None:
        around = (each for each in definitions if sources.holds(each.sourceRange, location))
        return next((each.header.name.valueText for each in around), None)

    for diagnostic in diagnostics:
        if (action := treatment(diagnostic)) == "ignore":
            continue
        text, module = sources.cause(diagnostic), module_at(diagnostic.location)
        if diagnostic.code == pyslang.Diags.ProtectedEnvelope and module is None:
            continue  # a module in it that the design needs is reported as missing
        if action == "note":
            text += f"; {NOTED[name_of_code(diagnostic)]}"
        yield Doubt(diagnostic.location, text, action == "refuse", module, diagnostic.code)
    names = ambiguous_names(unit) if checks_names else ()
    for name in names:
        location = name.location
        text = (
            f"{name.valueText} is used here before it is declared anew in this scope, "
            "and tools differ on which one is meant; move the declaration up, or rename it"
        )
        yield Doubt(location, text, is_refused=True, module=module_at(location))
    if not sources.has_insertions:
        return
    for keyword in find_all(unit, parsing.TokenKind.AutomaticKeyword):
        if sources.is_inserted(location := keyword.location):  # by `workarounds.py`
            text = "this variable starts anew in each call, but in a simulator it is static"
            yield Doubt(location, text, is_refused=False, module=module_at(location))
