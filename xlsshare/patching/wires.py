"""Writes the new logic of a patch as a few named wires."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from xlsshare.ir.graph import Node
from xlsshare.ir.ops import COMPARISONS, DIVISIONS, GATES, SHIFTS, SUMS, Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of
from xlsshare.patching import terms
from xlsshare.patching.lines import filled, statement, wrapped
from xlsshare.patching.parts import Cone, Mirror, NamelessError, Part, Parts
from xlsshare.patching.signals import Constant, Match, bits_of
from xlsshare.patching.terms import Term
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.slang import Symbol
from xlsshare.writers.labels import ROLES
from xlsshare.writers.names import Names
from xlsshare.writers.verilog.functions import Functions
from xlsshare.writers.verilog.words import span

_MAX_INLINED_LENGTH = 60  # characters
_MAX_REPEATED_LENGTH = 36  # a longer text gets a name, if it is needed more than once
_MAX_BINARY_DIGITS = 16
_SIGNED = (Op.SMUL, Op.SLT, Op.SDIVMOD, Op.SRA)
_INLINED = GATES | SUMS | COMPARISONS | {Op.PARITY}


class Unit(NamedTuple):
    """What a shared unit is called, and the comment above it, in pieces that each stay whole."""

    stem: str
    comment: list[str]


class Output(NamedTuple):
    """A wire that is declared apart from its logic, with this type, such as `signed [W-1:0] `."""

    runs: tuple[Run, ...]
    type: str


class _Wire(NamedTuple):
    """A wire that carries a node's bits from `low` up."""

    name: str
    low: int
    width: int
    is_signed: bool = False


class _ConstantChoice(NamedTuple):
    """A select of one of two constants. Any bits of it are such a select again."""

    test: Term
    values: tuple[int, int]  # if the test holds, and if not

    def bits(self, runs: Sequence[Run]) -> Term:
        bits = list(enumerate(bits_of(runs)))
        one, other = (
            terms.constant(
                sum((value >> at & 1 ^ sign) << k for k, (_, at, sign) in bits), len(bits)
            )
            for value in self.values
        )
        return one if one == other else terms.select([(self.test, one)], other)


class Wires:
    """Writes one cone in `lines`. The values at its ends are then given by `term`."""

    def __init__(
        self,
        parts: Parts,
        cone: Cone,
        names: Names,
        units: Mapping[int, Unit],
        constants: Mapping[int, Constant],
        memories: Mapping[str, Signal],
        step: str,
        room: int,
    ) -> None:
        """`constants` have names in the replaced text.

        `step` is one level of indentation, and a line may take `room` columns.
        """
        self._parts, self._cone, self._names, self._units = parts, cone, names, units
        self._nodes, self._constants, self._memories = parts.graph.nodes, constants, memories
        self._step, self._room, self._functions = step, room, Functions(names)
        self._wires: dict[int, list[_Wire]] = {}
        self._inlined: dict[int, Term] = {}
        self._inverted: set[int] = set()  # the nodes whose wires carry their inverse
        self._constant_choices: dict[int, _ConstantChoice] = {}
        self._hints: dict[int, str] = {}
        self._leaders: dict[int, int] = {}
        signed = (self._nodes[at] for at in cone.uses if self._nodes[at].op in _SIGNED)
        self._signed = {
            arg for node in signed for arg in node.args[: 1 if node.op is Op.SRA else 2]
        }
        self._levels = parts.names.conditions.levels_for(cone.uses)
        self.settled: set[tuple[int, int]] = set()  # the conditions that are read with `===`
        self._named_values: dict[Term, str] = {}
        self._commented: set[int] = set()
        self._lines: list[str] = []
        self.outputs: dict[Output, str] = {}
        self.unit_names: dict[int, str] = {}
        self.constants_read: list[Symbol] = []

    def write(self, outputs: Mapping[Output, str], mark: str) -> None:
        """Write every node, and then the outputs. Each has a hint for its name, which may be empty.

        Their names end with `mark`.
        """
        whole = {e.runs[0].base: e for e in reversed(list(outputs)) if self._is_one_node(e.runs)}
        self._hints, self._leaders = self._hints_and_leaders(outputs)
        for at, output in whole.items():
            if outputs[output] and at not in self._units:
                self._hints[at] = outputs[output]
        for at in self._in_order():
            self._write(at, whole.get(at), mark)
        for output in (each for each in outputs if each not in self.outputs):
            hint = outputs[output] or self._hint_for(output.runs)
            self.outputs[output] = name = self._names.fresh(hint) + mark
            self._add(f"assign {name} =", self.term(output.runs))

    def of_wires(self, runs: Sequence[Run]) -> tuple[Term, list[str]]:
        """Write a value in terms of new wires alone, and list them. It may need one of its own."""
        parts = (e.run if isinstance(e, Mirror) else e for e in self._parts.of(runs))
        bases = [each.base for each in parts if isinstance(each, Run)]
        term, has_no_signal = self.term(runs), len(bases) == len(self._parts.of(runs))
        if has_no_signal and all(at == CONSTANT or at in self._wires for at in bases):
            return term, [wire.name for at in bases for wire in self._wires.get(at, ())]
        wire = self._wire_for(runs, term)
        return wire, [wire.text]

    def repeated_term(self, runs: Sequence[Run]) -> Term:
        """Write a value that several sites read. A long one gets a wire."""
        term = self.term(runs)
        return self._wire_for(runs, term) if len(term.text) > _MAX_REPEATED_LENGTH else term

    def _wire_for(self, runs: Sequence[Run], term: Term) -> Term:
        if term not in self._named_values:
            name = self._named_values[term] = self._names.fresh(self._hint_for(runs))
            self._add(f"wire {span(term.width)}{name} =", term)
        return Term(self._named_values[term], term.width)

    def _hint_for(self, runs: Sequence[Run]) -> str:
        bases = [run.base for run in runs if run.base in self._hints]
        return f"{self._hints[max(bases)] if bases else 'shared'}_out"

    def lines(self) -> list[str]:
        """Give the text. One wire takes the bits that nothing reads, so that lint passes them."""
        unused = unused_wire(list(self._unread_bits()), self._names, self._step, self._room)
        functions = []
        for line in (line for line in self._functions.lines if not line.startswith("//")):
            if line.startswith("function") and "two_state" in line:
                functions.append("// A plain wire in hardware. In simulation it turns x into 0.")
            functions.append(line.replace("  ", self._step))
        return [*functions, *self._lines, *unused]

    def _is_one_node(self, runs: Sequence[Run]) -> bool:
        at = runs[0].base
        if at not in self._cone.uses or self._nodes[at].op in DIVISIONS:
            return False
        return list(runs) == [Run(at, 0, self._width_of_wire(at))]

    def _width_of_wire(self, at: int) -> int:
        node = self._nodes[at]
        return self._nodes[node.args[0]].width if node.op is Op.SHR else node.width

    def _read_by(self, at: int) -> Iterator[tuple[int, int]]:
        """Yield the nodes of the cone that a node reads, each after the number of its operand."""
        for number, operand in enumerate(self._parts.operands(at)):
            for part in self._parts.of(operand):
                run = part.run if isinstance(part, Mirror) else part
                if isinstance(run, Run) and run.base in self._cone.uses:
                    yield number, run.base

    def _in_order(self) -> list[int]:
        """Order the nodes so that each unit comes right after the logic that only it reads."""
        roots = sorted(self._cone.uses, key=lambda at: (at not in self._units, at))
        done: dict[int, None] = {}
        pending = roots[::-1]
        while pending:
            if (at := pending.pop()) < 0:
                done[~at] = None
            elif at not in done:
                pending += ~at, *reversed([each for _, each in self._read_by(at)])
        return list(done)

    def _hints_and_leaders(
        self, outputs: Mapping[Output, str]
    ) -> tuple[dict[int, str], dict[int, int]]:
        """Name each node for what it is, and find the first unit that it leads to."""
        named = self._parts.names.hints
        hints = {at: unit.stem for at, unit in self._units.items() if at in self._cone.uses}
        for at in sorted(hints):
            hints[at] = self._names.fresh(hints[at])
        leaders = {at: at for at in hints}
        stems = {run.base: hint for e, hint in outputs.items() for run in e.runs if hint} | hints
        for at in reversed(self._in_order()):
            node, stem = self._nodes[at], stems.get(at, "shared")
            is_named = at in named and not self._parts.graph.name(at).startswith("shared_")
            if is_named and at not in self._units:
                hints[at] = stem = f"shared_{named[at]}"
            hints.setdefault(
                at, f"{stem}_{'test' if node.width == 1 else ROLES.get(node.op, 'word')}"
            )
            for number, read in self._read_by(at):
                if read not in self._units:
                    stems[read] = stem
                    if at in leaders:
                        leaders[read] = leaders[at]
                    if at in self._units:
                        hints[read] = stems[read] = f"{stem}_{_port_name(node, number)}"
                    elif node.op is Op.TWO_STATE and at in hints:
                        hints[read] = hints[at]
        return hints, leaders

    # Nodes

    def _write(self, at: int, output: Output | None, mark: str) -> None:
        node, operands = self._nodes[at], self._parts.operands(at)
        args = [self.term(each) for each in operands]
        for number, value in self._parts.field_values(at).items():
            width = args[number].width
            pattern = Term(f"{width}'b{value:0{width}b}", width)
            plain = (
                pattern if value and width <= _MAX_BINARY_DIGITS else terms.constant(value, width)
            )
            test = self._equality(operands[number], args[number], value, plain)
            args[number] = test if node.op is Op.AND else terms.inverse(test)
        if node.op in DIVISIONS:
            self._comment(at)
            self._wires[at] = list(self._division(at, *args))
            return
        if node.op is Op.SELECT and not output:
            test, one, other = args[0], args[1].value, args[-1].value
            if len(args) == 3 and one is not None and other is not None and at in self._cone.sliced:
                self._constant_choices[at] = _ConstantChoice(test, (one, other))
                return
            arms = [*range(1, len(args), 2), len(args) - 1]
            if all(args[k].operator == "~" for k in arms):
                self._inverted.add(at)
                args = [terms.inverse(each) if k in arms else each for k, each in enumerate(args)]
        term = self._expression(node, operands, args)
        if not output and self._may_be_inlined(at, term):
            self._inlined[at] = term
            return
        self._comment(at)
        name = self._hints[at] if at in self._units else self._names.fresh(self._hints[at])
        width, is_signed = (
            self._width_of_wire(at),
            "signed" in output.type if output else at in self._signed,
        )
        if output:
            name = self.outputs[output] = name + mark
        self._add(
            f"assign {name} =" if output else f"wire {'signed ' * is_signed}{span(width)}{name} =",
            term,
        )
        self._wires[at] = [_Wire(name, 0, width, is_signed)]
        if at in self._units:
            self.unit_names[at] = self._hints[at]

    def _expression(self, node: Node, operands: list[list[Run]], args: list[Term]) -> Term:
        if node.pin:
            memory = self._memories[node.pin.name]
            name = self._parts.names.name_of(memory, self._parts.scope)
            if name is None or len(memory.dimensions) > 1 or memory in self._parts.names.banned:
                raise NamelessError(f"its new logic cannot read {memory.name}")
            self.constants_read.append(memory.symbol)
            is_signed = memory.symbol.type.canonicalType.elementType.isSigned
            return Term(f"{name}[{args[0].alone}]", node.width, is_signed=is_signed)
        if node.op is Op.TWO_STATE and node.width == 1:
            return terms.holds(args[0])
        if node.op is Op.TWO_STATE:
            return Term(self._functions.two_state(args[0].text, node.width), node.width)
        for own, other in ((0, 1), (1, 0)) if node.op is Op.EQ else ():
            if len(operands[other]) == 1 and operands[other][0].base == CONSTANT:
                value = operands[other][0].start
                plain = terms.constant(value, args[own].width)
                return self._equality(operands[own], args[own], value, plain)
        if node.op in GATES and len(args) == 1:
            return args[0]
        return terms.of_operator(node, args)

    def _equality(self, runs: list[Run], subject: Term, value: int, plain: Term) -> Term:
        """Compare with a constant, by the source's name for it there, or else as `plain`."""
        label = self._parts.names.label(runs, value)
        fits = label and not (subject.is_signed and label.width != subject.width)
        other = self._named(label) if label and fits else plain
        test = terms.of_operator(Node(Op.EQ, 1), [subject, other])
        # For each bit that has a level, whether that is the one which the constant asks for.
        agree = {
            (base, number): (self._levels[base, number] != is_inverted) == bool(value >> k & 1)
            for k, (base, number, is_inverted) in enumerate(bits_of(runs))
            if (base, number) in self._levels
        }
        if all(agree.values()) and len(agree) < subject.width:
            return test
        self.settled.update(agree)
        if all(agree.values()):
            return terms.inverse(terms.holds(terms.inverse(test)))
        return terms.holds(test)

    def _named(self, constant: Constant) -> Term:
        self.constants_read += filter(None, [constant.symbol])
        return Term(constant.text, constant.width, is_signed=True)

    def _may_be_inlined(self, at: int, term: Term) -> bool:
        node = self._nodes[at]
        if at in self._units or at in self._cone.sliced or len(term.text) > _MAX_INLINED_LENGTH:
            return False
        is_a_plain_bit = node.width == 1 and not (term.operator or node.pin)
        if is_test(self._nodes, at) or node.op is Op.TWO_STATE or is_a_plain_bit:
            return self._cone.uses[at] == 1 or len(term.text) <= _MAX_REPEATED_LENGTH
        is_small = node.op in _INLINED or not term.operator or node.width == 1
        is_one_bit_sum = node.width == 1 and node.op not in GATES | COMPARISONS | {Op.SELECT}
        return self._cone.uses[at] == 1 and is_small and not (is_one_bit_sum and term.operator)

    def _division(self, at: int, dividend: Term, divisor: Term) -> Iterator[_Wire]:
        """Write the quotient and the remainder, if they are read."""
        half, is_signed = dividend.width, self._nodes[at].op is Op.SDIVMOD
        left, right = (each.signed if is_signed else each.alone for each in (dividend, divisor))
        self.unit_names |= {at: self._hints[at]} if at in self._units else {}
        for low, symbol, role in ((0, "/", "quotient"), (half, "%", "remainder")):
            if self._cone.bits_read[at] >> low & mask(half):
                name = self._names.fresh(f"{self._hints[at]}_{role}")
                self._add(f"wire {span(half)}{name} =", Term(f"{left} {symbol} {right}", half))
                yield _Wire(name, low, half)

    def _comment(self, at: int) -> None:
        if (unit := self._leaders.get(at)) is not None and unit not in self._commented:
            self._commented.add(unit)
            rows = filled(self._units[unit].comment, self._room - len("// "))
            self._lines += (f"// {row}" for row in rows)

    def _add(self, head: str, term: Term) -> None:
        self._lines += statement(head, term, self._step, self._room)

    def _unread_bits(self) -> Iterator[Term]:
        for at, wires in self._wires.items():
            for wire in (each for each in wires if each.name not in self.outputs.values()):
                unread = (
                    not self._cone.bits_read[at] >> wire.low + k & 1 for k in range(wire.width)
                )
                low = 0
                for is_unread, alike in groupby(unread):
                    width = len(list(alike))
                    if is_unread:
                        yield _slice(wire, low, width)
                    low += width

    # Values

    def term(self, runs: Sequence[Run]) -> Term:
        """Write a value that the cone was found from, or an operand of one of its nodes."""
        if len(runs) == 1 and runs[0].base == CONSTANT and runs[0].start > 1:
            named = self._constants.get(runs[0].start)
            if named and named.width == runs[0].width:
                return self._named(named)._replace(
                    is_signed=named.symbol is None or named.symbol.type.isSigned
                )
            if (
                named
                and named.symbol
                and named.width > runs[0].width
                and named.symbol.type.fixedRange.right == 0
            ):
                return Term(f"{self._named(named).text}[{runs[0].width - 1}:0]", runs[0].width)
        if len(runs) > 1 and all(run.inverted for run in runs):
            plain = [_inverse(part) for part in self._parts.of(runs)]
            if not any(isinstance(each, Match) and each.is_inverted for each in plain):
                return terms.inverse(self._joined(plain))
        return self._joined(self._parts.of(runs))

    def _joined(self, parts: Sequence[Part]) -> Term:
        found: list[Term] = []
        for at, alike in groupby(parts, lambda e: e.base if isinstance(e, Run) else CONSTANT):
            if choice := self._constant_choices.get(at):
                found.append(choice.bits([each for each in alike if isinstance(each, Run)]))
            else:
                found += (each for part in alike for each in self._settled_terms(part))
        return terms.concatenation(found)

    def _settled_terms(self, part: Part) -> list[Term]:
        """Write a part. If it is a condition that may be x, it fails then, as in the source."""
        if isinstance(part, Match) and part.span.width == 1:
            base, number, is_inverted = part.named.bits[part.span.low]
            is_inverted, count = is_inverted != part.is_inverted, 1
        elif isinstance(part, Run) and (part.width == 1 or not part.step):
            base, number, is_inverted, count = part.base, part.start, part.inverted, part.width
        else:
            return self._terms(part)
        level = self._levels.get((base, number))
        if level is None or base <= CONSTANT or base in self._units:
            return self._terms(part)
        self.settled.add((base, number))
        one = part.cut(0, 1) if isinstance(part, Run) else part
        is_as_tested = is_inverted == level
        (test,) = self._terms(one if is_as_tested else _inverse(one))
        return [terms.holds(test) if is_as_tested else terms.inverse(terms.holds(test))] * count

    def _terms(self, part: Part) -> list[Term]:
        if isinstance(part, Match):
            selects = self._parts.names.selects(part, self._parts.scope)
            found = [Term(each.text, each.width, is_signed=each.is_signed) for each in selects]
            return [terms.inverse(terms.concatenation(found))] if part.is_inverted else found
        if isinstance(part, Mirror):
            inner = self.term([part.run])
            return [Term(self._functions.mirror(inner.text, inner.width), inner.width)]
        if part.base == CONSTANT:
            return [terms.constant(part.start, part.width)]
        if part.step != 1:
            return [each for k in range(part.width) for each in self._terms(part.cut(k, 1))]
        whole = self._inlined.get(part.base) or terms.concatenation(list(self._slices(part)))
        return [terms.inverse(whole) if part.inverted != (part.base in self._inverted) else whole]

    def _slices(self, run: Run) -> Iterator[Term]:
        for wire in self._wires[run.base]:
            low, high = max(run.start, wire.low), min(run.start + run.width, wire.low + wire.width)
            if low < high:
                yield _slice(wire, low - wire.low, high - low)


def unused_wire(selects: Sequence[Term], names: Names, step: str, room: int) -> list[str]:
    """Declare a wire that reads some bits. Lint passes over a wire with `unused` in its name."""
    if not selects:
        return []
    bits = terms.concatenation(selects[::-1])
    parity = "^" * (bits.width > 1) + bits.text
    return wrapped(f"wire {names.fresh('unused_bits')} = {parity};", step, room)


def _inverse(part: Part) -> Part:
    if isinstance(part, Match):
        return part._replace(is_inverted=not part.is_inverted)
    return Mirror(part.run.invert()) if isinstance(part, Mirror) else part.invert()


def is_test(nodes: Sequence[Node], at: int) -> bool:
    """Say whether a node is a one-bit gate, or compares with a constant. A copy of it is free."""
    node = nodes[at]
    if node.op is Op.EQ:
        return any(not bases_of(nodes, arg) for arg in node.args)
    return node.width == 1 and node.op in (Op.AND, Op.OR)


def _slice(wire: _Wire, low: int, width: int) -> Term:
    if width == wire.width:
        return Term(wire.name, width, is_signed=wire.is_signed)
    return Term(
        f"{wire.name}[{low + width - 1}:{low}]" if width > 1 else f"{wire.name}[{low}]", width
    )


def _port_name(node: Node, number: int) -> str:
    if node.pin:
        return "address"
    names = (
        ("value", "amount")
        if node.op in SHIFTS
        else ("index",)
        if node.op is Op.INDEX
        else ("a", "b", "carry")
    )
    return names[min(number, len(names) - 1)]
