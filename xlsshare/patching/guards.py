"""The test that a module has the parameters and the macros for which its edits were proved.

Only those count that the proof rests on. For any others, the edited module uses its original logic.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Memory, Port, Register
from xlsshare.patching.members import Member
from xlsshare.patching.source import SourceModule
from xlsshare.readers.verilog.effects import changed_by
from xlsshare.readers.verilog.interfaces import connected_interfaces, interface_ports
from xlsshare.readers.verilog.literals import parameter_value, spell
from xlsshare.readers.verilog.parameter_uses import (
    Dependence,
    ParameterUses,
    is_text,
    takes_its_type_from_its_value,
)
from xlsshare.readers.verilog.slang import (
    Symbol,
    SymbolKind,
    Syntax,
    find_all,
    spelled_name,
    tokens_of,
)
from xlsshare.support.collect import grouped
from xlsshare.writers.names import Names
from xlsshare.writers.verilog.header import parameter_tests, without_width_warnings
from xlsshare.writers.verilog.macro_guards import differs_from_literal

_PLAIN_LIMIT = 1 << 30  # a smaller decimal number is a signed integer in every tool
_TYPE_COMMENT = (
    "// The form 1'b1 ? n : P tests the type of P, which a parent can change with its value."
)


class Guard(NamedTuple):
    """The tests that must all hold."""

    declarations: list[str]  # that the tests need
    macros: list[str]  # text that ends the conjunction if a macro is defined otherwise
    tests: list[str]
    compares_widths: bool  # on purpose, so that lint must be told
    parameters: list[Symbol]
    conditionals: list[str]  # the directives that open text for just the proved macros
    needs_hiding: bool  # the tests name something that other builds may not have

    def hidden(self, lines: list[str]) -> list[str]:
        """Keep some lines from the builds with other macros."""
        if not lines or not self.conditionals:
            return lines
        return [" ".join(self.conditionals), *lines, " ".join(["`endif"] * len(self.conditionals))]

    def comments(self) -> list[str]:
        """Say what the tests are for."""
        what = "values" if self.tests else "macros"
        comment = f"// The shared logic is proved for these {what}. Others get the original logic."
        return [comment, *[_TYPE_COMMENT] * any("1'b1 ?" in each for each in self.tests)]

    def lines(self, name: str, step: str) -> list[str]:
        """Declare a `localparam` that says whether all tests hold."""
        line = f"localparam {name} = {' && '.join(self.tests)};"
        if not self.macros and "\n" not in line and len(line) <= 96:
            lines = [line]
        else:
            tests = "\n&& ".join(self.tests or ["1'b1"]) + ";"
            ending = tests.split("\n")
            if self.needs_hiding:
                ending = [*self.hidden(f"{tests[:-1]} &&".split("\n")), "1'b1;"]
            rows = (row.strip() for row in (*self.macros, *ending))
            lines = [f"localparam {name} =", *(step + row for row in rows)]
        lines = [
            *(self.hidden(self.declarations) if self.needs_hiding else self.declarations),
            *lines,
        ]
        return without_width_warnings(lines) if self.compares_widths else lines


def guard_for(module: SourceModule, members: list[Member], names: Names) -> Guard | None:
    """Make the guard for edits that rest on some members. Raises InputError if no test can tell."""
    mentioned = {name for member in members for name in member.names}
    _refuse_tables(module, members)
    parameters = [each for each in module.instance.symbol.body.parameters if not each.isLocalParam]
    parameters = [each for each in parameters if each.name in mentioned]
    divides = any(token.rawText == "/" for m in members for e in m.items for token in tokens_of(e))
    plain = {each.name: _plain_test(module, each, divides=divides) for each in parameters}
    others = [name for name, test in plain.items() if test is None]
    declarations, differing = _tests_of_types(module, others, names)
    # Skipped text with a macro or a header that no file defines may read or drive any signal.
    unknown = [each for each in module.members.body if module.texts.unknown_in(each.skipped)]
    ignored = _lines_of(module, module.members.body) - _lines_of(module, [*members, *unknown])
    macros, in_simulation = module.tree.macros_of(module.instance, module.boxes, ignored)
    tests = [*filter(None, plain.values()), *_interface_tests(module.instance.symbol, mentioned)]
    for name, text in macros.expanded.items():
        if text.isdigit() and int(text) < _PLAIN_LIMIT:  # without parentheses, ~ shows a sum
            tests.append(f"(~`{name}) === ~{text} && {_is_an_integer(f'(`{name})', text)}")
        else:
            differing.append(differs_from_literal(f"`{name} ", text))
    tests += (f"!({each})" for each in differing)
    rows = [_macro_test(*each) for each in macros.tested.items()]
    rows += (f"`ifndef SYNTHESIS {_macro_test(*each)} `endif" for each in in_simulation.items())
    if not rows and not tests:
        return None
    opening = [f"`{'ifdef' if is_set else 'ifndef'} {e}" for e, is_set in macros.tested.items()]
    may_be_missing = any(module.members.may_lack(e.syntax) for e in parameters)
    needs_hiding = bool(opening and (macros.expanded or may_be_missing))
    return Guard(declarations, rows, tests, bool(differing), parameters, opening, needs_hiding)


def relied_on(module: SourceModule, edited: Iterable[Syntax], *, is_whole: bool) -> list[Member]:
    """List the members on whose text the proof of some edits rests.

    With `is_whole`, it rests on the whole module, as one from the reset on does.
    """
    members, entity = module.members, module.entity
    own = members.body if is_whole else list(filter(None, map(members.around, edited)))
    state = (*entity.each(Register), *entity.each(Memory))
    stored = {each.name for each in state if "." not in each.name and "[" not in each.name}
    exact = {port.name for port in entity.each(Port)} | {each.name for each in module.trace.watched}
    return members.relied_on(own, exact, stored, {port.name for port in entity.ports("input")})


def _lines_of(module: SourceModule, members: Iterable[Member]) -> set[Place]:
    """List the lines from the first directive of each member to its last, skipped ones too."""
    found = set[Place]()
    for member in members:
        places = (module.tree.sources.place(e.directive.location) for e in member.directives)
        for path, lines in grouped((place.path, place.line) for place in places if place).items():
            found.update(Place(path, line) for line in range(min(lines), max(lines) + 1))
    return found


def _refuse_tables(module: SourceModule, members: list[Member]) -> None:
    """Raise InputError if the contents of a file may have become part of the logic."""
    if not module.draft.data_files:
        return
    memories = {memory.name for memory in module.entity.each(Memory)}
    blocks = find_all(module.instance.symbol, SymbolKind.ProceduralBlock)
    for block in (each for each in blocks if each.procedureKind.name == "Initial"):
        member = module.members.around(block.syntax)
        for symbol in changed_by(block) if member is None or member in members else ():
            signal = module.draft.signals.get(symbol)
            is_table = symbol.type.isUnpackedArray and signal and signal.name not in memories
            if is_table:
                raise InputError(f"the edit would rest on what a file loads into {symbol.name}")


def _plain_test(module: SourceModule, parameter: Symbol, *, divides: bool) -> str | None:
    """Compare a parameter with its value, if a short test can tell all that matters."""
    if parameter.kind == SymbolKind.TypeParameter or not parameter.type.isIntegral:
        return None
    name, value, type_ = spelled_name(parameter), parameter_value(parameter), parameter.type
    if takes_its_type_from_its_value(parameter):
        uses = ParameterUses(None, module.instance.symbol)  # each instance keeps its own text
        is_no_real = f" && (1'b1 ? 1 : {name}) / 2 == 0" * divides
        if not is_text(parameter) and uses.dependence(parameter) == Dependence.VALUE:
            # In decimal, so that a negative number with the same bits is not equal.
            return f"{name} == {int(parameter.value.value)}{is_no_real}"
        if not value.isdigit():
            return None
        if module.text.path.suffix.lower() != ".sv" or int(value) >= _PLAIN_LIMIT:
            return None
        return _is_an_integer(name, value) + is_no_real
    for member in type_.canonicalType if type_.isEnum else ():
        if member.value == parameter.value and "::" in member.lexicalPath:
            value = f"{member.lexicalPath.partition('::')[0]}::{spelled_name(member)}"
    return f"{name} {'===' if type_.isFourState else '=='} {value}"


def _is_an_integer(name: str, value: str) -> str:
    """Test the value, the width and the sign of a number. An unsigned -1 is the largest of all."""
    return f"{name} == {value} && $bits({name}) == 32 && {name} > -1"


def _tests_of_types(
    module: SourceModule, parameters: list[str], names: Names
) -> tuple[list[str], list[str]]:
    """Write the tests that some parameters differ in value or in type, after their declarations."""
    values = dict(module.entity.parameters)
    for name in (name for name in parameters if name not in values):
        raise InputError(f"its parameter {name} cannot be tested")
    entity = replace(module.entity, parameters=tuple((name, values[name]) for name in parameters))
    declarations, tests = parameter_tests(entity, names)
    return declarations, list(tests.values())


def _interface_tests(instance: Symbol, mentioned: set[str]) -> Iterator[str]:
    for port in (port for port in interface_ports(instance) if port.isGeneric):
        raise InputError(f"its port {port.name} takes any interface")
    for name, interface in connected_interfaces(instance).items():
        for each in (each for each in interface.body.parameters if not each.isLocalParam):
            if each.kind == SymbolKind.TypeParameter or not each.type.isIntegral:
                raise InputError(f"the parameter {name}.{each.name} cannot be tested")
            if name.partition("[")[0] in mentioned:
                yield f"{name}.{spelled_name(each)} === {spell(each.value)}"


def _macro_test(name: str, was_defined: bool) -> str:
    return f"`{'ifndef' if was_defined else 'ifdef'} {name} 1'b0 && `endif"
