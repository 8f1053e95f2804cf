"""Carries out `break`, `continue`, `return` and `disable` while code is executed symbolically.

Each sets a flag that belongs to the construct it leaves. What follows runs only on the paths where
no such flag is set.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from xlsshare.errors import InputError
from xlsshare.readers.verilog.draft import Draft, Signal
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import Statement
from xlsshare.readers.verilog.store import Branches, Store

_BIT = Span(0, 1)


class Jumps:
    """The constructs that enclose the code which is being executed, and their flags."""

    def __init__(self, draft: Draft, store: Store) -> None:
        self._draft, self._b, self._store = draft, draft.b, store
        self._exits: list[tuple[object, Signal]] = []
        self.used_flags: set[Signal] = set()

    @contextmanager
    def exit_point(self, label: object) -> Iterator[None]:
        """Open a construct that a jump to `label` leaves, and give it a flag for that jump."""
        flag = Signal("jumped", 1, is_two_state=True, is_local=True)
        self._exits.append((label, flag))
        yield
        self._exits.pop()
        self.used_flags.discard(flag)
        self._store.forget(flag)

    @contextmanager
    def call(self, routine: object) -> Iterator[None]:
        """Open the body of a function or a task, which no jump leads further out of."""
        outer, self._exits = self._exits, []
        with self.exit_point(routine):
            yield
        self._exits = outer

    def jump(self, label: object) -> None:
        """Leave the innermost construct that has this label, by setting its flag."""
        flags = [flag for each, flag in self._exits if each is label]
        if not flags:
            raise InputError("only a block or a task that encloses a `disable` can be disabled")
        self.used_flags.add(flags[-1])
        self._store.write(flags[-1], 0, self._draft.one)

    def enter(self, test: int, guards: list[int]) -> bool:
        """Run what follows only where `test` holds and no jump was taken. False if that is never.

        A condition that is not constant opens a layer of the store, and is added to `guards`, which
        the caller must pass to `leave`. Until then loop variables stay constant, which they would
        not if each statement were merged on its own.
        """
        b, flags = self._b, [flag for _, flag in self._exits if flag in self.used_flags]
        for flag in flags:
            test = b.and_(test, b.not_(self._store.read(flag, _BIT)))
        if b.constant(test) is None:
            guards.append(test)
            self._store.push((test,))
            for flag in flags:
                self._store.write(flag, 0, self._draft.zero)
        return b.constant(test) != 0

    def leave(self, guards: list[int], last: Statement) -> None:
        """Close the layers that `enter` opened, merging each under its condition."""
        for test in reversed(guards):
            self._store.merge(Branches([test], [self._store.pop()], {}, self._draft.start_of(last)))
