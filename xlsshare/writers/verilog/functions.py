"""The functions through which a netlist treats x as `if` and `case` do.

They are called from continuous assignments, which run at time 0. An `always @*` block would do
the same job, but it never wakes if its inputs have their values from the start.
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
        """The same name for the same hint, and one that hides none of the user's."""
        if hint not in self._given:
            self._given[hint] = self._names.fresh(hint)
        return self._given[hint]

    def two_state(self, operand: str, width: int) -> str:
        """A call that gives the operand with each x bit made 0. It synthesizes to plain wires."""
        hint = "is_true" if width == 1 else f"two_state_{width}"
        if hint not in self._given:
            name, value, bit = self._name(hint), self._name("value"), self._name("position")
            self.lines.append(f"function {span(width)}{name}(input {span(width)}{value});")
            if width == 1:
                self.lines.append(f"  if ({value}) {name} = 1'b1; else {name} = 1'b0;")
            else:
                self.lines += [
                    f"  integer {bit};",
                    f"  for ({bit} = 0; {bit} < {width}; {bit} = {bit} + 1)",
                    f"    if ({value}[{bit}]) {name}[{bit}] = 1'b1; else {name}[{bit}] = 1'b0;",
                ]
            self.lines.append("endfunction")
        return f"{self._name(hint)}({operand})"

    def case(self, operands: list[str], width: int, *, is_parallel: bool) -> str:
        """A call that gives the value of the first true test, or else the last operand."""
        count = len(operands) // 2
        hint = f"{'one' if is_parallel else 'first'}_of_{count}x{width}"
        if hint not in self._given:
            self._declare_case(self._name(hint), count, width, is_parallel=is_parallel)
        arms = zip(operands[:-1:2], operands[1::2], strict=True)
        listed = "".join(f"\n    {test}, {value}," for test, value in arms)
        return f"{self._name(hint)}({listed}\n    {operands[-1]})"

    def _declare_case(self, name: str, count: int, width: int, *, is_parallel: bool) -> None:
        """Declare a function that chooses among `count` arms and a default, by `case (1'b1)`."""
        arms = [(self._name(f"test{k}"), self._name(f"value{k}")) for k in range(count)]
        otherwise = self._name("otherwise")
        self.lines += [
            f"function {span(width)}{name}(",
            *(f"    input {test}, input {span(width)}{value}," for test, value in arms),
            f"    input {span(width)}{otherwise});",
            f"  {'(* parallel_case *) ' if is_parallel else ''}case (1'b1)",
            *(f"    {test}: {name} = {value};" for test, value in arms),
            f"    default: {name} = {otherwise};",
            "  endcase",
            "endfunction",
        ]
