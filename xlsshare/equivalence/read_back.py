"""Checks a netlist that was read back from its text against the entity that it was written from.

Both graphs are cut at the wires that carry operators, so each comparison is of one operator with
the few lines written for it. If every wire and every sink agrees for all values of the others,
then by induction the two graphs agree.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from xlsshare.analysis.conditions import Conditions
from xlsshare.equivalence.boundary import paired_elements, require
from xlsshare.equivalence.miter import Write, word_after_writes
from xlsshare.ir.boundary import Element, Latch, Memory, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Entity
from xlsshare.ir.evaluate import evaluate_nodes
from xlsshare.ir.excerpt import excerpt
from xlsshare.ir.graph import WIRE, Graph, Node, Pin
from xlsshare.ir.ops import CHOICES, DIVISIONS, Op, mask
from xlsshare.ir.paths import components, dependencies
from xlsshare.ir.read_ports import address_pin
from xlsshare.simulation.stimulus import random_vectors, source_widths
from xlsshare.solvers import decide

_MAX_SOLVER_STEPS = 5_000  # for one operator; past them, it is simulated instead
_FALLBACK_VECTORS = 256  # random vectors, for an operator that the solver cannot finish
_MAX_PROVED_DIVIDER_BITS = 8  # a wider divider in gates is beyond the solver, so it is simulated


class Coverage(NamedTuple):
    """How many wires, outputs and next states were proved equal, and how many only simulated."""

    proved: int
    simulated: int

    @staticmethod
    def total(parts: "Iterable[Coverage]") -> "Coverage":
        listed = list(parts)
        return Coverage(sum(e.proved for e in listed), sum(e.simulated for e in listed))


def check_read_back(
    expected: Entity,
    found: Entity,
    wires: Mapping[str, int],
    names: Mapping[tuple[str, str], str],
    skipped: Container[str] = (),
) -> Coverage:
    """Check that `found`, a netlist as it was read back, equals `expected`.

    `found` is cut at `wires`, and has each element of `expected` under its name in `names`. Raises
    InternalError at the first difference. Workers can share the check, if each leaves the wires of
    the others `skipped`. The one that has the first wire checks what the elements read.
    """
    pairs = paired_elements(expected, found, names)
    b = Builder()
    cuts = {at: name for name, at in wires.items()}
    ours = _Side(b, expected, cuts, {mine.pin()[:2]: theirs.name for mine, theirs in pairs})
    theirs = _Side(b, found, cuts={}, renamed={})
    prover = _Prover(b, is_gate_level=found.kind == "pyrtl")
    conditions, demand = Conditions(expected.graph.nodes), demanded_bits(expected.graph)
    for name, at in ((name, at) for name, at in wires.items() if name not in skipped):
        written = theirs.sinks.get(Pin(WIRE, name))
        require(written is not None, f"the wire {name} is missing")
        assert written is not None
        node, meant, premise = expected.graph.nodes[at], ours.definitions[at], None
        if node.op in DIVISIONS:
            meant, written = (_halves_read(b, value, demand[at]) for value in (meant, written))
            if expected.kind == found.kind == "module":  # x / 0 is x, as it was in the source
                premise = b.any(ours.image[node.args[1]])
        elif _has_exclusive_tests(node, conditions, prover):
            premise = _at_most_one(b, [ours.image[test] for test in node.tests])
        prover.require_equal(f"the wire {name}", meant, written, premise)
    if next(iter(wires), None) in skipped:  # another worker checks the elements
        return Coverage(prover.proved, prover.simulated)
    # A select within another's statement may be a parallel case too, with its arms in any order.
    exclusive = {
        at: _at_most_one(b, [ours.image[test] for test in node.tests])
        for at, node in enumerate(expected.graph.nodes)
        if at not in cuts and _has_exclusive_tests(node, conditions, prover)
    }
    for mine, other in pairs:
        seen, shown = ours.observed(mine), theirs.observed(other)
        update = expected.graph.sinks.get(mine.pin("d"))
        known = [exclusive[at] for at in _nested(expected.graph, update, cuts) if at in exclusive]
        premise = b.and_(*known) if known else None
        for what in {**seen, **shown}:
            require(what in seen and what in shown, f"{mine.name} has another {what}")
            prover.require_equal(f"the {what} of {mine.name}", seen[what], shown[what], premise)
    return Coverage(prover.proved, prover.simulated)


def _nested(graph: Graph, root: int | None, cuts: Mapping[int, str]) -> Iterator[int]:
    """Yield the selects that the netlist writes inside the one statement that assigns `root`."""
    pending = [] if root is None else [root]
    while pending:
        if (at := pending.pop()) not in cuts and graph.nodes[at].op in CHOICES:
            yield at
            pending += dict.fromkeys(graph.nodes[at].choices)


class _Side:
    """One of the two graphs, copied into the builder that both share."""

    def __init__(
        self,
        b: Builder,
        entity: Entity,
        cuts: Mapping[int, str],
        renamed: Mapping[tuple[str, str], str],
    ) -> None:
        """Copy an entity into `b`. Each node in `cuts` is read as a free wire of that name.

        `renamed` has the netlist's name for each element, so that both sides read the same sources.
        """
        self._b, self._renamed = b, renamed
        self.image: dict[int, int] = {}
        self.definitions: dict[int, int] = {}  # of the operators that are cut
        graph, memories = entity.graph, tuple(entity.each(Memory))
        order = components(dependencies(replace(entity, elements=memories)))
        for at in (at for part in order for at in part if at < len(graph.nodes)):
            node = graph.nodes[at]
            if node.pin and node.pin.kind == Memory.kind:
                # Reads are told apart by their addresses, since their order need not be kept.
                value = self.image[graph.sinks[address_pin(node.pin)]]
                role = f"at {b.slice(value, 0, b.significant(value))}"
                self.image[at] = self._source(node.pin._replace(role=role), node.width)
            elif node.pin:
                self.image[at] = self._source(node.pin, node.width)
            else:
                self.image[at] = self._two_state_copy(node)
            if at in cuts:
                self.definitions[at] = self.image[at]
                self.image[at] = b.source(Pin(WIRE, cuts[at]), node.width)
        self.sinks = {pin: self.image[at] for pin, at in graph.sinks.items()}

    def _source(self, pin: Pin, width: int) -> int:
        return self._b.source(pin._replace(name=self._renamed.get(pin[:2], pin.name)), width)

    def _two_state_copy(self, node: Node) -> int:
        """Copy a node without what only guards against x, so that most wires need no solver."""
        b, args = self._b, [self.image[arg] for arg in node.args]
        is_bit = node.op is Op.SELECT and node.width == 1 and len(args) == 3
        if node.op is Op.TWO_STATE or (is_bit and args[1:] == [b.const(1, 1), b.const(0, 1)]):
            return args[0]
        return b.copy(node, args)

    def observed(self, element: Element) -> dict[str, int]:
        """Return an element's inputs by role. A register's enable and reset become part of `d`."""
        b, sinks = self._b, self.sinks
        if isinstance(element, Memory):
            return self._next_words(element)
        seen = {s.pin.role or "value": sinks[s.pin] for s in element.sinks() if s.pin in sinks}
        if isinstance(element, Latch):
            enable = b.not_(seen["enable"]) if element.active_low else seen["enable"]
            return seen | {"enable": enable}
        if isinstance(element, Register):
            width, reset = element.type.width, element.reset
            if element.has_enable:
                present = self._source(element.pin("q"), width)
                seen["d"] = b.mux(seen.pop("enable"), seen["d"], present)
            if reset:  # it overrides d; an asynchronous one also acts between edges
                signal = seen["reset"] if reset.asynchronous else seen.pop("reset")
                is_active = b.not_(signal) if reset.active_low else signal
                seen["d"] = b.mux(is_active, b.const(reset.value, width), seen["d"])
        return seen

    def _next_words(self, memory: Memory) -> dict[str, int]:
        """Build, for each clock edge, the word at a free address after that edge's writes."""
        by_edge: dict[str, list[Write]] = {}
        for port, rising in enumerate(memory.writes):
            clock = self.sinks.get(memory.write_pin(port, "clock"))
            write = Write.of(memory, port, self.sinks)
            if self._b.width(write.mask) < memory.width:  # PyRTL has one enable for a word
                write = write._replace(mask=self._b.repeat(write.mask, memory.width))
            by_edge.setdefault(f"write on edge {clock}, {rising}", []).append(write)
        address_bits = max(1, (memory.offset + memory.size - 1).bit_length())
        address = self._source(memory.pin("probe"), address_bits)
        word = self._source(memory.pin("word"), memory.width)
        return {edge: word_after_writes(self._b, address, word, w) for edge, w in by_edge.items()}


class _Prover:
    """Decides small claims, and counts those that were proved and those only simulated."""

    def __init__(self, b: Builder, *, is_gate_level: bool) -> None:
        self._b, self._is_gate_level = b, is_gate_level
        self.proved = self.simulated = 0

    def require_equal(self, what: str, ours: int, theirs: int, premise: int | None = None) -> None:
        """Raise InternalError unless two values are equal, wherever the bit `premise` is 1."""
        b = self._b
        require(b.width(ours) == b.width(theirs), f"{what} has another width")
        same = b.eq(ours, theirs)
        claim = same if premise is None else b.or_(b.not_(premise), same)
        self.require_true(f"{what} has another value", b, claim)

    def require_true(self, fault: str, b: Builder, bit: int) -> None:
        """Raise InternalError unless a bit is always 1. If the solver gives up, simulate it."""
        if b.constant(bit) == 1:
            self.proved += 1
            return
        claim, _ = excerpt(b.nodes, [bit], lambda _: True)
        holds = None if self._is_hopeless(claim) else decide(claim, _MAX_SOLVER_STEPS).holds
        if holds is None:
            require(_holds_on_random_vectors(claim), fault)
            self.simulated += 1
        else:
            require(holds, fault)
            self.proved += 1

    def _is_hopeless(self, claim: tuple[Node, ...]) -> bool:
        """Whether a claim has a gate-level divider that is too wide for the solver."""
        dividers = (node.width // 2 for node in claim if node.op in DIVISIONS)
        return self._is_gate_level and max(dividers, default=0) > _MAX_PROVED_DIVIDER_BITS


@lru_cache(maxsize=16)  # a design often has many dividers of one width
def _holds_on_random_vectors(claim: tuple[Node, ...]) -> bool:
    vectors = random_vectors(source_widths(claim), _FALLBACK_VECTORS)
    return all(evaluate_nodes(claim, vectors, _FALLBACK_VECTORS)[-1])


def _halves_read(b: Builder, division: int, demand: int) -> int:
    """Keep those halves of a division (quotient, remainder) that are read, as a netlist does."""
    half = b.width(division) // 2
    lows = [low for low in (0, half) if demand >> low & mask(half)]
    return b.concat(*(b.slice(division, low, half) for low in lows))


def _has_exclusive_tests(node: Node, conditions: Conditions, prover: _Prover) -> bool:
    """Say whether a node is a select in which no two tests ever hold at once.

    Such a select may be written without its priority. `conditions` only suggests that the tests are
    exclusive, and which logic shows it. The solver decides, and InternalError is raised if it
    disagrees: the writer took the same suggestion, and may have passed it on as `parallel_case`.
    """
    tests = node.tests
    if node.op is not Op.SELECT or len(tests) < 2 or not conditions.need_no_priority(tests):
        return False
    comparisons = {test for test in tests if conditions.nodes[test].op is Op.EQ}

    def is_open(at: int) -> bool:
        return at in comparisons or at in conditions.decoded

    piece, image = excerpt(conditions.nodes, tests, is_open)
    b = Builder.resume(piece)
    claim = _at_most_one(b, [image[test] for test in tests])
    prover.require_true("a select loses a priority that it needs", b, claim)
    return True


def _at_most_one(b: Builder, bits: list[int]) -> int:
    """Build the bit that says that at most one of `bits` is 1."""
    earlier, clashes = bits[0], []
    for bit in bits[1:]:
        clashes.append(b.and_(earlier, bit))
        earlier = b.or_(earlier, bit)
    return b.not_(b.or_(*clashes))
