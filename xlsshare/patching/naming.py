"""Names each wire that stands in for some code, after what that code assigns or computes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from xlsshare.patching.sites import Site
from xlsshare.patching.text import ModuleText
from xlsshare.patching.wires import Output
from xlsshare.readers.verilog.slang import Expression, ExpressionKind, SymbolKind

_OPERATORS = {
    "Add": "sum", "Subtract": "diff", "Multiply": "product",
    "Divide": "quotient", "Mod": "remainder", "Equality": "eq", "Inequality": "ne",
    "LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge",
    "LogicalShiftLeft": "sll", "ArithmeticShiftLeft": "sll",
    "LogicalShiftRight": "srl", "ArithmeticShiftRight": "sra",
}  # fmt: skip
_ORDERINGS = ("lt", "le", "gt", "ge")
_MAX_WORDS = 2  # a wire that stands for more things goes by its unit


def hints_for(outputs: Mapping[Site, Sequence[Output]], text: ModuleText) -> dict[Output, str]:
    """Suggest a name for each output, or none. A variable gives its name to one output at most."""
    variables: dict[Output, dict[str, None]] = {}
    operators: dict[Output, dict[str, None]] = {}
    for site, own in outputs.items():
        for number, output in enumerate(own):
            variables.setdefault(output, {})[_variable(site, number, text)] = None
            operators.setdefault(output, {})[_operator(site)] = None
    counts = Counter(name for names in variables.values() for name in names)
    hints = {}
    for output, names in variables.items():
        is_unique = all(counts[name] == 1 for name in names)
        choices = [names, operators[output]] if is_unique else [operators[output]]
        fitting = (each for each in choices if all(each) and len(each) <= _MAX_WORDS)
        hints[output] = next(("_".join(["shared", *each]) for each in fitting), "")
    return hints


def _variable(site: Site, number: int, text: ModuleText) -> str:
    """Name the variable that takes one value of a site as it is, if any does."""
    if site.context is None:
        target = site.targets[number].removeprefix("assign ")
    elif not site.context.is_assigned:
        return ""
    elif left := site.context.target or _assigned_by(site):
        extent = left.syntax and text.extent(left.syntax)
        target = text.code(extent) if extent else ""
    else:
        owner = site.processes[0].owner
        target = owner.name if owner.kind == SymbolKind.Net else ""
    return next(iter(re.findall(r"^[A-Za-z_]\w*", target)), "")


def _assigned_by(site: Site) -> Expression | None:
    owner = site.processes[0].owner
    return owner.assignment.left if owner.kind == SymbolKind.ContinuousAssign else None


def _operator(site: Site) -> str:
    code = site.visit.code if site.visit else None
    if code is None or code.kind != ExpressionKind.BinaryOp:
        return ""
    word = _OPERATORS.get(code.op.name, "")
    return f"{word}_signed" if word in _ORDERINGS and code.left.type.isSigned else word
