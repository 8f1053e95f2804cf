"""The functions through which a netlist treats x as `if` and `case` do, and starts its blocks.

An `always @*` block never wakes if its inputs have their values from the start. A function in a
continuous assignment runs at time 0, so a block that reads its result does wake.
"""

from xlsshare.writers.names import Names
from xlsshare.writers.verilog.words import span


class Functions:
    """Writes calls of helper functions, and declares each in `lines` on its first call."""

    def __init__(self, names: Names) -> None:
        self.lines: list[str] = []
        self._names = names
        self._given: dict[str, str] = {}

    def _name(self, hint: str) -> str:
        """Give the identifier for a hint. It is the same each time, and hides no user's name."""
        if hint not in self._given:
            self._given[hint] = self._names.fresh(hint)
        return self._given[hint]

    def _declare(self, hint: str, width: int, body: list[str]) -> None:
        """Declare a function of one argument. The first one also gets the comment on them all."""
        if not self.lines:
            self.lines += [
                "// These functions are plain wires in hardware. In simulation, is_true takes x as",
                "// false, as `if` does, and each call starts the `always @*` blocks that read it.",
            ]
        value = self._name("value")
        self.lines.append(f"function {span(width)}{self._name(hint)}(input {span(width)}{value});")
        self.lines += [*(f"  {line}" for line in body), "endfunction"]

    def two_state(self, operand: str, width: int) -> str:
        """Write a call that gives the operand with each x bit made 0."""
        hint = "is_true" if width == 1 else f"two_state_{width}"
        if hint not in self._given:
            name, value, bit = self._name(hint), self._name("value"), self._name("position")
            body = [f"if ({value}) {name} = 1'b1; else {name} = 1'b0;"]
            if width > 1:
                body = [
                    f"integer {bit};",
                    f"for ({bit} = 0; {bit} < {width}; {bit} = {bit} + 1)",
                    f"  if ({value}[{bit}]) {name}[{bit}] = 1'b1; else {name}[{bit}] = 1'b0;",
                ]
            self._declare(hint, width, body)
        return f"{self._name(hint)}({operand})"

    def mirror(self, operand: str, width: int) -> str:
        """Write a call that gives the operand's bits in the opposite order."""
        hint = f"reversed_{width}"
        if hint not in self._given:
            name, value, bit = self._name(hint), self._name("value"), self._name("position")
            loop = f"for ({bit} = 0; {bit} < {width}; {bit} = {bit} + 1)"
            body = [f"integer {bit};", loop, f"  {name}[{bit}] = {value}[{width - 1} - {bit}];"]
            self._declare(hint, width, body)
        return f"{self._name(hint)}({operand})"

    def same(self, operand: str, width: int) -> str:
        """Write a call that gives the operand as it is."""
        hint = f"same_{width}"
        if hint not in self._given:
            self._declare(hint, width, [f"{self._name(hint)} = {self._name('value')};"])
        return f"{self._name(hint)}({operand})"
