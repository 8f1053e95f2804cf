"""The cost of an entity's registers, with their enables and synchronous resets.

Synthesis finds those in the selects before a register too, so both forms have one price.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from math import log2

from xlsshare.cost.features import Features
from xlsshare.cost.model import FREE, CostModel, Price
from xlsshare.ir.boundary import Effect, Register, SetResetRegister, State
from xlsshare.ir.design import Entity
from xlsshare.ir.loads import loads_of, signed_size
from xlsshare.ir.ops import PRODUCTS, Op, mask
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, chosen_runs, offsets, runs_of, varying_bits


class Registers:
    """Prices the registers of an entity, and corrects the `prices` of the selects before them.

    `blocks` are the operators in multiplier blocks, which take in the registers around them.
    """

    def __init__(
        self, entity: Entity, model: CostModel, prices: list[Price], blocks: Collection[int]
    ) -> None:
        self._graph, self._model, self._prices = entity.graph, model, prices
        self._blocks = blocks
        self.flip_flops = 0
        self.setup: dict[int, float] = {}  # the delay from a node to the flip-flops that read it
        self._logic_area = 0.0  # of the enables and resets that are no selects in the graph
        self._held_by: dict[int, int] = {}  # for a select that is an enable, the register's value
        # Synthesis merges the flip-flops that only ever repeat a sign.
        self._sizes = {each.name: self._distinct_bits(each) for each in entity.each(Register)}
        loads = [(each, self._price_inputs(each)) for each in entity.each(Register)]
        for register, loaded in loads:
            if not self._is_in_a_block(register, loaded):
                distinct = mask(self._sizes[register.name])
                self.flip_flops += (self._varying_bits(register) & distinct).bit_count()
        for element in entity.elements:
            if isinstance(element, State):
                self.flip_flops += element.type.width
            elif isinstance(element, SetResetRegister):
                self.flip_flops += element.width
            elif isinstance(element, Effect) and element.op == "next_value":
                widths = {operand.role: operand.type.width for operand in element.operands}
                if "predicate" in widths:
                    self._logic_area += model.area["enable"] * widths["value"]

    @property
    def area(self) -> float:
        return self.flip_flops * self._model.register_bit + self._logic_area

    def _distinct_bits(self, register: Register) -> int:
        if register.type.width < 2 or register.pin("d") not in self._graph.sinks:
            return register.type.width
        return signed_size(self._graph, register, loads_of(self._graph, register)[0])

    def _varying_bits(self, register: Register) -> int:
        """Mask the bits that can take both values. Synthesis keeps no flip-flop for the others."""
        graph, everything = self._graph, mask(register.type.width)
        if (d := graph.sinks.get(register.pin("d"))) is None:
            return everything
        ones, zeros = register.initial.value, register.initial.known & ~register.initial.value
        if register.reset:
            ones, zeros = ones | register.reset.value, zeros | everything & ~register.reset.value
        q = graph.sources.get(register.pin("q"))
        loads = (
            (low, run)
            for low, run in chosen_runs(graph.nodes, d)
            if not (run.base == q and run.start == low and run.is_plain)  # that is a hold
        )
        return varying_bits(loads, register.type.width, ones, zeros)

    def _price_inputs(self, register: Register) -> list[Run]:
        """Price the logic before a register's flip-flops, and list the values that it may load."""
        sinks, width = self._graph.sinks, self._sizes[register.name]
        if (d := sinks.get(register.pin("d"))) is None:
            return []
        q = self._graph.sources.get(register.pin("q"))
        loaded = list[Run]()
        for low, run in offsets(runs_of(self._graph.nodes, d)):
            held = None if q is None else [Run(q, low, run.width)]
            loaded += self._loaded_through_selects(register, run, held)
        own = self._inputs(width, has_enable=register.has_enable, has_reset=bool(register.reset))
        self._logic_area += own.area
        for role in ("d", "enable", "reset"):
            if own.delay and (at := sinks.get(register.pin(role))) is not None:
                delay = own.delay - own.fanout if role == "d" else own.delay
                self.setup[at] = max(delay, self.setup.get(at, 0.0))
        return loaded

    def _inputs(self, width: int, *, has_enable: bool, has_reset: bool) -> Price:
        """Price the enable and the reset of some flip-flops."""
        if not (has_enable or has_reset):
            return FREE
        area = {"enable": width * has_enable, "reset": width * has_reset}
        delay = {"enable": has_enable, "gate": has_reset, "fanout": log2(width)}
        return self._model.price(Features(dict(area), delay))

    def _loaded_through_selects(
        self, register: Register, first: Run, held: list[Run] | None
    ) -> Iterator[Run]:
        """Yield what some bits of a register may load, and price the selects that choose it.

        An arm that holds the value is an enable. A constant in the very first arm is a reset.
        """
        nodes, pending, has_enable = self._graph.nodes, [first], register.has_enable
        while pending:
            run = pending.pop()
            if not self._is_private_select(run):
                yield run
                continue
            arms = [runs_of(nodes, arm) for arm in nodes[run.base].choices]
            is_constant = len(arms[0]) == 1 and arms[0][0].base == CONSTANT
            resets = run is first and is_constant and not register.reset
            holds = held in arms
            values = [runs for runs in arms[resets:] if runs != held]
            pending += (runs[0] for runs in values if len(runs) == 1)
            if holds or resets:
                width = min(run.width, self._sizes[register.name])
                own = self._inputs(width, has_enable=holds and not has_enable, has_reset=resets)
                rest = self._model.of_choice(values) if len(values) > 1 else FREE
                fanout = max(own.fanout, rest.fanout)
                delay = own.delay - own.fanout + rest.delay - rest.fanout + fanout
                self._prices[run.base] = Price(own.area + rest.area, delay, fanout)
                has_enable |= holds
            if held and holds:
                self._held_by[run.base] = held[0].base

    def _is_private_select(self, run: Run) -> bool:
        """Say whether a run is the whole of a select that nothing else reads."""
        if run.base == CONSTANT:
            return False
        op, width, _, _, _ = self._graph.nodes[run.base]
        is_whole = op is Op.SELECT and run == Run(run.base, 0, width)
        return is_whole and len(self._graph.readers[run.base]) == 1

    def _is_in_a_block(self, register: Register, loaded: list[Run]) -> bool:
        """Say whether a register holds only a multiplier block's result, or only its factor."""
        is_plain = register.reset is None or register.reset[:2] == (0, False)
        if not self._blocks or register.initial.value or not is_plain:
            return False
        graph, bases = self._graph, {run.base for run in loaded} - {CONSTANT}
        if len(bases) == 1 and (base := bases.pop()) in self._blocks:
            return len(graph.readers[base]) == 1
        return graph.sources.get(register.pin("q")) in self._factors

    @cached_property
    def _factors(self) -> set[int]:
        """The values that multiplier blocks multiply, and that nothing else reads but an enable."""
        graph, factors, others = self._graph, set[int](), set[int]()
        for at, node in enumerate(graph.nodes):
            if node.is_operator:
                read = factors if at in self._blocks and node.op in PRODUCTS else others
                bases = {base for arg in node.args for base in bases_of(graph.nodes, arg)}
                read |= bases - {self._held_by.get(at)}
        others.update(base for at in graph.sinks.values() for base in bases_of(graph.nodes, at))
        return factors - others
