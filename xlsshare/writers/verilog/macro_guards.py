"""Keeps a changed module from being used under other macros than those that it was read with."""

from collections.abc import Mapping

from xlsshare.writers.verilog.header import elaboration_guard, without_width_warnings

_OTHER = "XLSSHARE_OTHER_MACROS"


def for_these_macros(
    new: str, old: str, tested: Mapping[str, bool], tested_in_simulation: Mapping[str, bool]
) -> str:
    """Give a text that is `new` while the same macros are defined, and otherwise `old`.

    Both mappings say whether each macro was defined. The second counts only without SYNTHESIS.
    """
    lines = _tests(tested)
    if tested_in_simulation:
        lines += ["`ifndef SYNTHESIS", *_tests(tested_in_simulation), "`endif"]
    if not lines:
        return new
    comment = "// The new logic is for these macros. For others, the module is as it was."
    choice = [f"`ifdef {_OTHER}", f"`undef {_OTHER}", old, "`else", new, "`endif"]
    return "\n".join([comment, *lines, *choice, ""])


def _tests(tested: Mapping[str, bool]) -> list[str]:
    """Write directives that define `_OTHER` if any macro is not defined as it was."""
    lines = []
    for name, was_defined in tested.items():
        lines += [
            f"`{'ifndef' if was_defined else 'ifdef'} {name}",
            f"  `define {_OTHER}",
            "`endif",
        ]
    return lines


def for_these_values(module: str, literals: Mapping[str, str]) -> str:
    """Make a module fail to elaborate unless each of some macros stands for its literal.

    The preprocessor cannot compare them, and the module's ports may depend on them too.
    """
    lines = []
    for name, literal in literals.items():
        differs = differs_from_literal(f"`{name} ", literal)
        lines += elaboration_guard(differs, missing=f"netlist_is_for_another_macro_{name}")
    before, end, after = module.rpartition("endmodule")
    return before + "".join(f"  {line}\n" for line in without_width_warnings(lines)) + end + after


def differs_from_literal(constant: str, literal: str) -> str:
    """Write a test that a constant has another value, width or sign than a literal."""
    probes = "({})", "(~{})", "$bits({})", "((1'b1 ? -1 : {}) < 0)"  # `~` tells a sum in a macro
    return "\n    || ".join(
        f"{each.format(constant)} !== {each.format(literal)}" for each in probes
    )
