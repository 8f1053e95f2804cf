"""Decides which static variables of functions and tasks keep their values from call to call.

Each starts as a temporary of its call, which is how nearly all are used. If a value can outlive its
call, the variable becomes a signal like any other, and the processes that use it run again. Where
no signal can do what a simulator does, the variable stays a temporary, as it does in synthesis.
"""

from collections.abc import Iterator

from xlsshare.readers.verilog.slang import Symbol, is_declared_static


class StaticVariables:
    """Records how processes use static variables. `process` is the one that is being executed."""

    def __init__(self) -> None:
        self.process = 0
        self.is_resetting = False  # whether it runs as it does on an asynchronous reset
        self._set_by_reset: set[Symbol] = set()
        self.kept: dict[Symbol, None] = {}  # those that are signals
        self._users: dict[Symbol, set[int]] = {}
        self._outliving: dict[Symbol, None] = {}
        self._in_doubt: dict[Symbol, None] = {}

    def use(self, variable: Symbol) -> None:
        self._users.setdefault(variable, set()).add(self.process)
        if self.is_resetting:
            self._set_by_reset.add(variable)

    def outlives_call(self, variable: Symbol, *, is_refused: bool = False) -> None:
        """Record that a call may see what an earlier one left in a variable.

        `is_refused` says that, as a temporary, it gives an error and not some other value.
        """
        self._outliving[variable] = None
        if not is_refused:
            self._in_doubt[variable] = None

    def keep_state(self, clocked: set[int]) -> set[int]:
        """Turn static variables that outlive their calls into signals, where one can hold them.

        One can if the variable is declared `static` with an initializer, or if it has none and only
        one of the `clocked` processes uses it, outside a reset. Gives the processes to run again.
        """
        again: set[int] = set()
        for variable in self._outliving:
            users = self._users[variable]
            if variable.initializer is not None:
                is_state = is_declared_static(variable)
            else:
                is_state = len(users) == 1 and users <= clocked and variable.declaringDefinition
                is_state = is_state and variable not in self._set_by_reset
            if is_state and variable not in self.kept:
                self.kept[variable] = None
                again |= users
        return again

    def disagreements(self) -> Iterator[tuple[Symbol, str]]:
        """Yield each variable on which tools differ, with what the netlist does."""
        for variable in self._in_doubt:
            if variable not in self.kept:
                yield variable, "in the netlist each call starts anew, as in synthesis"
            elif not is_declared_static(variable):
                yield variable, "the netlist holds it in a register, which synthesis may leave out"
