"""The header of a module, which must fit wherever the original's did."""

import re
from collections.abc import Iterator
from itertools import product

from xlsshare.ir.boundary import Port, VerilogType
from xlsshare.ir.design import Entity
from xlsshare.writers.names import Names
from xlsshare.writers.verilog import words
from xlsshare.writers.verilog.words import identifier, span

# A netlist compiles on its own, so by default it names no type from the user's packages.
ENUM_MACRO = "XLSSHARE_ENUM_PORTS"


def header(
    entity: Entity, ports: list[Port], variables: set[str], *, has_enums: bool
) -> Iterator[str]:
    """Write a module's header. `variables` names the outputs that are declared as `reg`."""
    keeps_attributes = entity.kind == "module"
    marks = words.attributes(entity.attributes) if keeps_attributes else ""
    opening = f"{marks}module {identifier(entity.name, entity.place)}"
    if entity.parameters:
        declared = []
        for name, value in entity.parameters:
            for structure in _texts(entity, name, "parameter default"):
                value = structure
                if "{" in structure:  # Verilator takes a struct here only by a name
                    value = identifier(f"{entity.name}.{name}")
                    yield f"typedef {structure} {value};"
            declared.append(f"  parameter {_declarator(entity, name, identifier(name))} = {value}")
        opening += " #(\n" + ",\n".join(declared) + "\n)"
    yield f"{opening} ("
    for port in ports:
        marks = words.attributes(port.attributes) if keeps_attributes else ""
        comma = "" if port is ports[-1] else ","
        plain = f"  {marks}{_port(port, _vector_type(port, variables))}{comma}"
        if port.verilog_type and port.verilog_type.enum:
            typed = f"  {marks}{_port(port, f'{port.verilog_type.enum} ')}{comma}"
            yield from [typed] if has_enums else by_enum_macro([typed], [plain])
        else:
            yield plain
    yield ");"


def by_enum_macro(typed: list[str], plain: list[str]) -> list[str]:
    return [f"`ifdef {ENUM_MACRO}", *typed, "`else", *plain, "`endif"]


def _vector_type(port: Port, variables: set[str]) -> str:
    """Write what stands between a port's direction and its name, such as `wire signed [7:0] `."""
    kind, width = "reg" if port.name in variables else "wire", port.type.width
    if exact := port.verilog_type:
        width //= len(element_selects(exact))
        kind = "bit" if exact.two_state else kind
    bounds = "[{}:{}] ".format(*port.bounds) if port.bounds else span(width)
    return f"{kind} {'signed ' if port.signed else ''}{bounds}"


def _port(port: Port, type_: str) -> str:
    after = dimensions(port.verilog_type) if port.verilog_type else ""
    after += f" = {port.default}" if port.default else ""
    return f"{port.direction} {type_}{identifier(port.name, port.place)}{after}"


def dimensions(exact: VerilogType) -> str:
    return "".join(f" [{left}:{right}]" for left, right in exact.dimensions)


def element_selects(exact: VerilogType) -> list[str]:
    """Write the select of each element of an array, such as "[2][0]", from left to right."""
    ranges = []
    for left, right in exact.dimensions:
        step = 1 if left <= right else -1
        ranges.append(range(left, right + step, step))
    return ["".join(f"[{index}]" for index in indices) for indices in product(*ranges)]


def _declarator(entity: Entity, parameter: str, name: str) -> str:
    """Write `name` with the type and the dimensions of a parameter."""
    parts = {d.role: d.text for d in entity.declarations if d.name == parameter}
    around = parts.get("parameter type"), name, parts.get("parameter dimensions")
    return " ".join(filter(None, around))


def _texts(entity: Entity, parameter: str, role: str) -> list[str]:
    return [each.text for each in entity.declarations if each[:2] == (role, parameter)]


def parameter_guards(entity: Entity, names: Names) -> Iterator[str]:
    """Write `generate` blocks that stop elaboration if the logic does not fit a parameter.

    The logic fits one value of each parameter. Any other instantiates a module that is missing,
    and so does another type, unless the logic would be the same for it.
    """
    declarations, tests = parameter_tests(entity, names)
    lines = declarations
    for parameter, differs in tests.items():
        lines += elaboration_guard(differs, names.fresh(f"netlist_is_for_another_{parameter}"))
    yield from without_width_warnings(lines)


def elaboration_guard(test: str, missing: str) -> list[str]:
    """Write lines that stop elaboration if `test` holds, by an instance of a missing module."""
    opening = f"generate if ({test}) begin : {missing}"
    return [*opening.split("\n"), f"  {missing} refuse ();", "end endgenerate"]


def without_width_warnings(lines: list[str]) -> list[str]:
    """Keep Verilator quiet about tests of parameters, which compare unlike widths on purpose."""
    return without_warnings("WIDTH", lines)


def without_warnings(kind: str, lines: list[str]) -> list[str]:
    """Turn off one kind of Verilator's warnings for some lines."""
    waiver = f"/* verilator lint_save */ /* verilator lint_off {kind} */"
    return [waiver, *lines, "/* verilator lint_restore */"] if lines else []


def parameter_tests(entity: Entity, names: Names) -> tuple[list[str], dict[str, str]]:
    """Write, for each parameter, a test that it differs from the value that was optimized for.

    The declarations that the tests need come first. Another type counts if it changes the logic.
    """
    declarations, tests = [], {}
    for parameter, value in entity.parameters:
        name, kind = identifier(parameter), _declarator(entity, parameter, "")
        declarations += _texts(entity, parameter, "constant for a test")
        if kind == "type":
            differs = []
        elif value.startswith("'{"):
            built_for = names.fresh(f"{parameter}_as_built")
            declarator = _declarator(entity, parameter, built_for)
            declarations.append(f"localparam {declarator} = {value};")
            # Element by element, since not every tool compares whole arrays at elaboration.
            sizes = re.findall(r"\[(-?\d+):(-?\d+)\]", declarator.rpartition(built_for)[2])
            bounds = tuple((int(left), int(right)) for left, right in sizes)
            array = VerilogType(bounds, signed=False, two_state=False)
            pairs = ((name + k, built_for + k) for k in element_selects(array))
            differs = [" || ".join(_differs(*pair, kind, value) for pair in pairs)]
        else:
            differs = [_differs(name, value, kind, value)]
        tests[parameter] = "\n    || ".join([*differs, *_texts(entity, parameter, "wrong type")])
    return declarations, tests


def _differs(one: str, other: str, kind: str, value: str) -> str:
    """Write a Verilog test that two constants differ, in which an x or a z bit counts.

    `kind` is the parameter's declared type, and `value` what it was optimized for. `!==` is not for
    reals and strings, and a parameter with no type may be given either.
    """
    if kind.startswith(("real", "shortreal", "string")):
        return f"{one} != {other}"
    if kind not in ("", "signed", "unsigned") or re.search(r"'s?b[01xz]", value):
        return f"{one} !== {other}"
    return f"({one} != {other}) !== 1'b0"
