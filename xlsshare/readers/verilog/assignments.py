"""Carries out assignments: finds the bits that a left-hand side names, and writes them."""

from itertools import islice
from typing import NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.readers.verilog.draft import NotAMemoryError, Signal
from xlsshare.readers.verilog.expressions import Evaluator
from xlsshare.readers.verilog.operators import reverse_slices
from xlsshare.readers.verilog.segments import Span
from xlsshare.readers.verilog.slang import NAMES, SELECTIONS, Expression, ExpressionKind, width_of
from xlsshare.readers.verilog.windows import (
    Window,
    least_index,
    possible_indices,
    window_of,
    wraps_below_zero,
    write_window,
)


class _Target(NamedTuple):
    """One place that a left-hand side may name. With a variable index there are several."""

    signal: Signal
    address: int | None  # of the word, if the signal is a memory
    low: int  # where bit 0 of the assigned value goes, even if that is out of range
    span: Span  # the bits that are in range
    test: int


class Assigner:
    """Writes values to left-hand sides, in the store of one process.

    A nonblocking assignment writes to a *shadow* of its variable, which no expression reads.
    """

    def __init__(self, evaluator: Evaluator, *, may_write_memories: bool) -> None:
        self._evaluator, self._may_write_memories = evaluator, may_write_memories
        self._draft, self._b, self._store = evaluator.draft, evaluator.b, evaluator.store
        self.shadows: dict[Signal, Signal] = {}
        self.may_hold = False  # whether `q = q` means a latch, and not a loop

    def assign(self, left: Expression, value: int, *, is_blocking: bool = True) -> None:
        """Assign a value to any left-hand side: a variable, a select, or a concatenation."""
        b, kind = self._b, left.kind
        if kind == ExpressionKind.Concatenation:
            self._distribute(list(left.operands), value, is_blocking)
        elif kind == ExpressionKind.SimpleAssignmentPattern:
            self._distribute(list(left.elements), value, is_blocking)
        elif kind == ExpressionKind.Streaming:
            size = left.bitstreamWidth
            value = b.slice(value, b.width(value) - size, size)
            if left.sliceSize:
                value = reverse_slices(b, value, left.sliceSize, undo=True)
            self._distribute([stream.operand for stream in left.streams], value, is_blocking)
        elif kind in NAMES and not isinstance(joined := self._evaluator.resolve(left), Signal):
            self.assign(joined, value, is_blocking=is_blocking)
        else:
            self._assign_variable(left, value, is_blocking)

    def assign_output(
        self, connection: Expression, value: int, *, is_blocking: bool = True
    ) -> None:
        """Assign through an output port or argument, which slang binds as `actual = <value>`."""
        self._evaluator.implied.append(value)
        converted = self._evaluator.value(connection.right)
        self._evaluator.implied.pop()
        self.assign(connection.left, converted, is_blocking=is_blocking)

    def _distribute(self, parts: list[Expression], value: int, is_blocking: bool) -> None:
        """Split a value among the parts of a left-hand side. The first is the most significant.

        As in Icarus and Yosys, all indices are evaluated first, and the last part is written first.
        """
        low = 0
        has_four_states = any(part.type.isFourState for part in parts)
        with self._evaluator.indices_fixed(parts):
            for part in reversed(parts):
                is_element = part.kind == ExpressionKind.Assignment
                width = _source_width(part) if is_element else _target_width(part)
                bits = self._b.slice(value, low, width)
                low += width
                if is_element:
                    self.assign_output(part, bits, is_blocking=is_blocking)
                    continue
                if has_four_states and part.type.isIntegral and not part.type.isFourState:
                    bits = self._b.two_state(bits)
                self.assign(part, bits, is_blocking=is_blocking)

    def _assign_variable(self, left: Expression, value: int, is_blocking: bool) -> None:
        """Assign to one variable, or to a select of it.

        A variable index gives one conditional write for each position. A part select whose
        positions overlap, as in `v[i +: 8]`, is one write through a shifter, which is smaller.
        """
        b, place = self._b, self._draft.start_of(left)
        if left.kind != ExpressionKind.RangeSelect:
            for target in self._targets(left):
                self._write(target, value, is_blocking, place)
            return
        wholes = self._targets(left.value)
        window = self._window(left)
        self._draft.set_origin("shift", place)
        for whole in wholes:
            is_plain = whole.address is None and whole.span.width == window.total
            if (
                is_plain
                and self._positions_overlap(window)
                and not self._may_latch(whole, is_blocking)
            ):
                old = self._store.read(self._destination(whole.signal, is_blocking), whole.span)
                assert window.selector
                test = b.and_(whole.test, self._draft.is_known(window.selector.value))
                new = write_window(b, old, window, value)
                self._write(whole._replace(test=test), new, is_blocking, place)
            else:
                for target in self._narrowed(whole, window):
                    self._write(target, value, is_blocking, place)

    def _window(self, select: Expression) -> Window:
        """Find the window that a write goes through, and note an index on which tools differ."""
        draft = self._draft
        window = window_of(draft, select, self._evaluator.index, as_read=False)
        if index := window.selector:
            draft.write_indices.add(index.value)
            if wraps_below_zero(draft, index, least_index(select), self._store.arm):
                text = "this unsigned index can wrap below 0; the netlist then writes nothing"
                draft.note(
                    draft.start_of(select), f"{text}, as the standard says, but some tools do"
                )
        return window

    def _may_latch(self, whole: _Target, is_blocking: bool) -> bool:
        """Say whether a partial write leaves bits that are not yet assigned on every path."""
        contents = self._store.contents(self._destination(whole.signal, is_blocking), whole.span)
        if not self._store.tracks_assignment(whole.signal):
            return False
        return not all(each and self._draft.is_always_true(each.assigned) for _, each in contents)

    def _positions_overlap(self, window: Window) -> bool:
        """Say whether a part select's positions overlap, so that a shifter beats a decoder."""
        if window.selector is None or abs(window.step) != 1:
            return False
        indices = list(islice(possible_indices(self._b, window), 2))
        return len(indices) == 2 and indices[1] - indices[0] < window.width

    def _targets(self, left: Expression) -> list[_Target]:
        """List every place that a left-hand side may name, each with the test that picks it."""
        evaluator, one = self._evaluator, self._draft.one
        if left.kind in NAMES:
            named = evaluator.resolve(left)
            if not isinstance(named, Signal):
                return self._targets(named)
            return [_Target(named, None, 0, Span(0, named.width), one)]
        if left.kind not in SELECTIONS:
            raise InputError("this cannot be assigned to in hardware", self._draft.start_of(left))
        if word := evaluator.memory_word(left):
            memory, address = word
            if not self._may_write_memories:
                raise NotAMemoryError(memory)
            return [_Target(memory, address, 0, Span(0, memory.word_width), one)]
        wholes = self._targets(left.value)
        window = self._window(left)
        self._draft.set_origin("eq", self._draft.start_of(left))
        return [target for whole in wholes for target in self._narrowed(whole, window)]

    def _narrowed(self, whole: _Target, window: Window) -> list[_Target]:
        """Narrow a target by a select: one target for each index, with the test for it.

        Bits out of range are not written.
        """
        b, targets = self._b, []
        positions = [(window.offset, self._draft.one)]
        if window.selector:
            index = window.selector.value
            positions = [
                (window.low(number), b.eq(index, b.const(number, b.width(index))))
                for number in possible_indices(b, window)
            ]
        for offset, test in positions:
            low = whole.low + offset
            span = Span(max(low, whole.span.low), min(low + window.width, whole.span.high))
            if span.width > 0:
                targets.append(whole._replace(low=low, span=span, test=b.and_(whole.test, test)))
        return targets

    def _write(self, target: _Target, value: int, is_blocking: bool, place: Place | None) -> None:
        """Write the bits of `value` that fall in a target, if the target's test holds.

        In a combinational block, `q = en ? d : q` is written as `if (en) q = d`, so that it gives a
        latch and not a loop.
        """
        signal, address, low, span, test = target
        b, store = self._b, self._store
        value = b.slice(value, span.low - low, span.width)
        if address is not None:
            memories = self._evaluator.memories
            memories.write((signal, address), span.low, value, test, place, is_blocking=is_blocking)
            return
        if self.may_hold and not signal.is_local and signal in store.outside_reads:
            old = b.slice(self._draft.placeholder(signal), span.low, span.width)
            destination = self._destination(signal, is_blocking)
            if not any(content for _, content in store.contents(destination, span)):
                enable, value = store.without_hold(old, value)
                test = b.and_(test, enable)
                if enable == self._draft.zero and store.early_reads.get(signal):
                    store.early_reads[signal].pop()  # `q = q` only says that q is held
        store.write_if(test, self._destination(signal, is_blocking), span.low, value, place)

    def _destination(self, signal: Signal, is_blocking: bool) -> Signal:
        """Give the signal to write: the variable for `=`, and its shadow for `<=`."""
        if is_blocking:
            return signal
        if signal.is_local:
            raise InputError(f"{signal.name} ends with its call or block, so `<=` cannot assign it")
        if signal not in self.shadows:
            shadow = Signal(signal.name, signal.width, signal.place, dimensions=signal.dimensions)
            shadow.notes = signal.notes
            self.shadows[signal] = shadow
        return self.shadows[signal]


def _target_width(left: Expression) -> int:
    is_stream = left.kind == ExpressionKind.Streaming
    return int(left.bitstreamWidth) if is_stream else width_of(left.type)


def _source_width(connection: Expression) -> int:
    """Give the width of the value that an output connection assigns, before any conversion."""
    source = connection.right
    while source.kind == ExpressionKind.Conversion:
        source = source.operand
    return width_of(source.type)
