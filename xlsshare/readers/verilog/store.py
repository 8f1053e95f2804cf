"""The values of variables while a process is executed symbolically.

Each arm of an `if` or a `case` writes to a layer of its own. Merging the layers makes a select for
each piece of a variable that some arm changed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.ir.ops import Op
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import follow
from xlsshare.readers.verilog.draft import Arm, Draft, Signal
from xlsshare.readers.verilog.segments import Segments, Span, common_refinement


class Content(NamedTuple):
    """What was assigned to some bits of a variable."""

    value: int
    low: int  # the bit of the variable that has bit 0 of `value`
    assigned: int  # a bit that says on which paths; on the others, `value` means nothing


Layer = dict[Signal, Segments[Content]]


class Branches(NamedTuple):
    """The arms of an `if` or a `case`. The first whose test holds is taken, or else `default`."""

    tests: Sequence[int]
    layers: Sequence[Layer]
    default: Layer
    place: Place | None
    are_exclusive: bool = False  # no two tests ever hold at once
    is_declared_full: bool = False  # `unique`, `priority` or `full_case`, with no default


class EarlyRead(NamedTuple):
    """A read of bits that the process had not yet assigned on all paths."""

    span: Span
    assigned: int  # on which paths it had
    arm: Arm | None


class Store:
    """What one process has assigned so far, as a stack of layers.

    In a clocked process, a variable that is not assigned keeps the value of its placeholder. In a
    combinational one the store also tracks on which paths each bit is assigned, since a bit that is
    not assigned on all of them is a latch.
    """

    def __init__(self, draft: Draft, *, is_combinational: bool) -> None:
        self._draft, self._b = draft, draft.b
        self.is_combinational = is_combinational
        self._layers: list[Layer] = [{}]
        self.outside_reads: dict[Signal, set[Span]] = {}  # bits read before any assignment
        self.early_reads: dict[Signal, list[EarlyRead]] = {}  # in a combinational process
        self.arm: Arm | None = None  # the one that is being executed

    @property
    def top(self) -> Layer:
        return self._layers[-1]

    def push(self, tests: tuple[int, ...] = (), number: int = 0) -> None:
        """Start a layer for one arm of a branch that has these tests."""
        self._layers.append({})
        self.arm = Arm(tests, number, self.arm)

    def pop(self) -> Layer:
        assert self.arm
        self.arm = self.arm.outer
        return self._layers.pop()

    @contextmanager
    def only_if(self, test: int, place: Place | None) -> Iterator[None]:
        """Make the writes inside the `with` take effect only on the paths where `test` holds."""
        self.push((test,))
        try:
            yield
        finally:
            assigned = self.pop()
        if assigned and test != self._draft.zero:
            self.merge(Branches([test], [assigned], {}, place))

    def forget(self, signal: Signal) -> None:
        """Drop a local variable whose life has ended, so that no merge spends selects on it."""
        self.top.pop(signal, None)

    # Reading and writing

    def read(self, signal: Signal, span: Span) -> int:
        """Read some bits of a variable: what was assigned, and on other paths its old value.

        A read of the old value is recorded, for the checks of event lists and static variables.
        """
        b, parts = self._b, []
        for piece, content in self.contents(signal, span):
            if content is None and signal.is_static:
                cause = (
                    f"{signal.name} is read before it is assigned, so it holds what an earlier "
                    "call left; declare it outside its task or function"
                )
                self._draft.statics.outlives_call(signal.symbol, is_refused=True)
                parts.append(self._draft.refused(InputError(cause, signal.place), piece.width))
            elif content is None:
                self.outside_reads.setdefault(signal, set()).add(piece)
                self._record_early_read(signal, piece, self._draft.zero)
                parts.append(self._old_value(signal, piece))
            elif self._draft.is_always_true(content.assigned):
                parts.append(self.bits(content, piece))
            else:
                if signal.is_static:
                    self._draft.statics.outlives_call(signal.symbol)
                self._record_early_read(signal, piece, content.assigned)
                new, old = self.bits(content, piece), self._old_value(signal, piece)
                parts.append(self._draft.branch(content.assigned, new, old, signal.place))
        return parts[0] if len(parts) == 1 else b.concat(*parts)

    def _record_early_read(self, signal: Signal, span: Span, assigned: int) -> None:
        if self.is_combinational and not signal.is_local:
            self.early_reads.setdefault(signal, []).append(EarlyRead(span, assigned, self.arm))

    def write(self, signal: Signal, low: int, value: int) -> None:
        span = Span(low, low + self._b.width(value))
        self._put(signal, span, Content(value, low, self._draft.one))

    def write_if(self, test: int, signal: Signal, low: int, value: int, at: Place | None) -> None:
        """Write `value` from bit `low` up, on the paths where `test` holds."""
        if test == self._draft.one:
            self.write(signal, low, value)
        elif test != self._draft.zero:
            with self.only_if(test, at):
                self.write(signal, low, value)

    def contents(self, signal: Signal, span: Span) -> list[tuple[Span, Content | None]]:
        """Give the span in pieces, each with its latest content. None means never assigned."""
        pieces: list[tuple[Span, Content | None]] = [(span, None)]
        for layer in reversed(self._layers):
            if signal in layer:
                unresolved, pieces = pieces, []
                for piece, content in unresolved:
                    pieces += [(piece, content)] if content else layer[signal].get(piece)
                if all(content for _, content in pieces):
                    break
        return pieces

    def bits(self, content: Content, span: Span) -> int:
        return self._b.slice(content.value, span.low - content.low, span.width)

    def _put(self, signal: Signal, span: Span, content: Content) -> None:
        if signal not in self.top:
            self.top[signal] = Segments()
        self.top[signal].put(span, content)

    def _old_value(self, signal: Signal, span: Span) -> int:
        if signal.is_local:
            return self._draft.default_value(span.width, is_two_state=signal.is_two_state)
        return self._b.slice(self._draft.placeholder(signal), span.low, span.width)

    # Merging

    def merge(self, branches: Branches) -> None:
        """Merge the layers of a branch's arms into this one, with a select for each piece."""
        self._draft.set_branch_origin(branches.place)
        writers: dict[Signal, list[int]] = {signal: [] for signal in branches.default}
        for arm, layer in enumerate(branches.layers):
            for signal in layer:
                writers.setdefault(signal, []).append(arm)
        for signal, arms in writers.items():
            # An arm that leaves the variable alone still hides the later ones, and the default.
            if signal in branches.default or branches.is_declared_full:
                arms = list(range(len(branches.layers)))
            elif not branches.are_exclusive:
                arms = list(range(arms[-1] + 1))
            layers = [*(branches.layers[arm] for arm in arms), branches.default]
            tests = [branches.tests[arm] for arm in arms]
            for span, contents in list(self._columns(signal, layers)):
                self._merge_column(signal, span, tests, contents, branches)

    def _columns(
        self, signal: Signal, layers: list[Layer]
    ) -> Iterator[tuple[Span, list[Content | None]]]:
        """Cut a variable into the pieces that some layer changed, each with every layer's content.

        A layer that left a piece alone has what it held before the branch.
        """
        changed = (span for layer in layers for span, _ in layer.get(signal, ()))
        columns = []
        for whole in common_refinement(changed):
            own = [layer[signal].get(whole)[0][1] if signal in layer else None for layer in layers]
            earlier = [(whole, None)] if all(own) else self.contents(signal, whole)
            for span, before in earlier:
                if before is None and not self.tracks_assignment(signal):
                    before = Content(self._old_value(signal, span), span.low, self._draft.one)
                columns.append((span, [content or before for content in own]))
        return self._with_single_bits_joined(signal, columns)

    def tracks_assignment(self, signal: Signal) -> bool:
        """Say whether it matters on which paths a variable is left as it was."""
        return signal.is_static if signal.is_local else self.is_combinational

    def _with_single_bits_joined(
        self, signal: Signal, columns: list[tuple[Span, list[Content | None]]]
    ) -> Iterator[tuple[Span, list[Content | None]]]:
        """Join adjacent one-bit columns that are assigned on the same paths.

        A loop that assigns a vector bit by bit should still give one wide select.
        """

        def kind(numbered: tuple[int, tuple[Span, list[Content | None]]]) -> object:
            """Give a key that is equal for neighbouring columns which can be joined."""
            number, (span, contents) = numbered
            if span.width > 1 or signal.dimensions:
                return number
            return span.low - number, [content and content.assigned for content in contents]

        for _, group in groupby(enumerate(columns), kind):
            spans, rows = zip(*(column for _, column in group), strict=True)
            if len(spans) == 1:
                yield spans[0], rows[0]
                continue
            joined: list[Content | None] = []
            for arm in zip(*rows, strict=True):
                value = arm[0] and self._b.concat(*map(self.bits, arm, spans))
                joined.append(arm[0] and Content(value, spans[0].low, arm[0].assigned))
            yield Span(spans[0].low, spans[-1].high), joined

    def _merge_column(
        self,
        signal: Signal,
        span: Span,
        tests: list[int],
        contents: list[Content | None],
        branches: Branches,
    ) -> None:
        """Write one span of a variable as a select among `contents`. The last is the default."""
        b, draft = self._b, self._draft
        default = contents[-1]
        if branches.is_declared_full and not (default and draft.is_always_true(default.assigned)):
            contents = self._without_latch(signal, tests, contents, branches.place)
        elif default and "z" in draft.digits(default.value) and draft.is_always_true(b.or_(*tests)):
            contents = contents[:-1]  # a default that is never taken makes no three-state driver
        flags = [content.assigned if content else draft.zero for content in contents]
        assigned = self.select_bit(list(zip(tests, flags[:-1], strict=False)), flags[-1])
        # An arm that assigns nothing may give any value, so the select can do without it.
        arms = [
            (test, self.bits(content, span))
            for test, content in zip([*tests, draft.one], contents, strict=False)
            if content
        ]
        if arms:
            self._put(signal, span, Content(b.select(arms[:-1], arms[-1][1]), span.low, assigned))

    def _without_latch(
        self,
        signal: Signal,
        tests: list[int],
        contents: list[Content | None],
        place: Place | None,
    ) -> list[Content | None]:
        """Drop the latch from a branch that is declared to match always, as by `full_case`.

        The last of `contents` is for no match. It is removed, or taken as always assigned: the
        paths that assigned the variable before keep that value, and on the rest any will do.
        """
        draft, (*arms, default) = self._draft, contents
        if draft.is_always_true(self._b.or_(*tests)):
            return arms
        text = (
            f"this statement is declared full, so {signal.name} gets no latch; "
            "if no item matches, only a simulation of the source holds its value"
        )
        if signal.is_local:
            draft.note(place, text)
        else:
            signal.notes.append(f"{place}: {text}")
        return [*arms, default._replace(assigned=draft.one)] if default else arms

    def select_bit(self, arms: list[tuple[int, int]], default: int) -> int:
        """Select among enable bits. `test ? 1 : 0` is the test, since only an `if` reads it."""
        if len(arms) == 1 and (arms[0][1], default) == (self._draft.one, self._draft.zero):
            return arms[0][0]
        return self._b.select(arms, default)

    def without_hold(self, old: int, value: int) -> tuple[int, int]:
        """Split `enable ? new : old` into (enable, new), so that `q = en ? d : q` is a latch."""
        b, draft = self._b, self._draft
        if value == old:
            return draft.zero, value
        run, *others = b.runs(value)
        node = None if others or run.base == CONSTANT else b.nodes[run.base]
        if node is None or node.op is not Op.SELECT or len(node.args) != 3:
            return draft.one, value
        test = node.args[0]
        if_true, if_false = (b.wire(follow(run, b.runs(arm))) for arm in node.args[1:])
        true_enable, if_true = self.without_hold(old, if_true)
        false_enable, if_false = self.without_hold(old, if_false)
        if true_enable == false_enable == draft.one:
            return draft.one, value
        enable = self.select_bit([(test, true_enable)], false_enable)
        if draft.zero in (true_enable, false_enable):
            return enable, if_false if true_enable == draft.zero else if_true
        return enable, b.mux(test, if_true, if_false)
