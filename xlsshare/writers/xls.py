"""Writes XLS IR, with the names, signatures, channels and attributes that came in."""

import re
from collections.abc import Iterator, Sequence

from xlsshare.ir.boundary import Effect, Element, Instance, Port, Register, State, Tokens
from xlsshare.ir.demand import demanded_bits
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Node, Pin
from xlsshare.ir.ops import DIVISIONS, Op, mask
from xlsshare.ir.substitution import without_two_state
from xlsshare.ir.types import TOKEN, Type, array_of, bits, tuple_of
from xlsshare.ir.wiring import coalesce, runs_of
from xlsshare.writers.labels import kept_names, labelled
from xlsshare.writers.names import Names
from xlsshare.writers.to_xls import as_xls_design

_KEYWORDS = """package top file_number fn proc block ret next bits token clock reg chan
chan_interface instantiation proc_instantiation scheduled_fn scheduled_proc scheduled_block
stage controlled_stage source active_inputs_valid active_outputs_ready true false"""
_PLAIN = {
    Op.REVERSE: "reverse", Op.NOT: "not", Op.AND: "and", Op.OR: "or", Op.XOR: "xor",
    Op.PARITY: "xor_reduce", Op.EQ: "eq", Op.ULT: "ult", Op.SLT: "slt", Op.ADD: "add",
    Op.SUB: "sub", Op.UMUL: "umul", Op.SMUL: "smul", Op.SHL: "shll", Op.SHR: "shrl", Op.SRA: "shra",
}  # fmt: skip
_NOTHING = tuple_of()


def write_xls(design: Design, banner: str) -> str:
    """Write a design as IR text. What was read from XLS and not lowered is copied as is."""
    if any(entity.kind in ("module", "pyrtl") for entity in design.entities):
        design = as_xls_design(design, _KEYWORDS.split())
    entities = iter(design.entities)
    parts = [f"// {banner}\npackage {design.name}"]
    for role, _, text in design.declarations:
        if role == "lowered":
            entity = next(entities)
            is_top = design.top is not None and entity is design.main
            if not (design.keeps_text and design.is_as_read(entity)):
                named = labelled(entity, words_conditions=False)
                text = _Definition(named, design).text(is_top=is_top)
            elif is_top:
                text = re.sub(rf"(?m)^[ \t]*(?={entity.kind}\s)", "top ", text, count=1)
        parts.append(text)
    return "\n\n".join(parts) + "\n"


def _literal(value: int, type_: Type) -> str:
    """Write flat bits as an XLS literal of a type, which may be a tuple or an array."""
    if type_.kind in ("bits", "token"):
        return "token" if type_.tokens else str(value) if value < 1 << 16 else hex(value)
    fields = (type_.element(index) for index in range(type_.count))
    listed = ", ".join(_literal(value >> low & mask(part.width), part) for part, low, _ in fields)
    return f"[{listed}]" if type_.kind == "array" else f"({listed})"


class _Definition:
    """Writes one entity as a function, proc or block.

    Nodes carry no ids, so XLS numbers them and nothing clashes with text carried as it came.
    """

    def __init__(self, entity: Entity, design: Design) -> None:
        """Set up to write `entity`, with every name that the design declares reserved."""
        self.entity, self.graph = entity, without_two_state(entity.graph)
        self.lines: list[str] = []
        declared = (d.name for d in (*design.declarations, *entity.declarations))
        self.names = Names(
            [*_KEYWORDS.split(), *declared, *(e.name for e in entity.elements)],
            entity.graph.signals,
        )
        self._signals = kept_names(entity.graph.signals)
        self.owners = {element.pin()[:2]: element for element in entity.elements}
        self.supplied: dict[Pin, tuple[str, Type]] = {}
        self.values: dict[int, str] = {}
        self.made: dict[tuple[Type, str], str] = {}
        self.demand = demanded_bits(self.graph)
        self.reads: dict[str, list[str]] = {}
        self.written_elements: set[Pin] = set()

    def text(self, *, is_top: bool) -> str:
        """Write the whole definition: its attributes, signature and body."""
        entity = self.entity
        for port in entity.each(Port):
            if port.direction == "input" and not port.is_clock:
                self._input(port)
        for element in entity.elements:
            self._write_in_order(element.pin())
        carried = {role: self._carried(role) for role in ("attribute", "interface", "init", "body")}
        ports, states = list(entity.each(Port)), list(entity.each(State))
        if entity.kind == "fn":
            parameters = ", ".join(f"{port.name}: {port.type}" for port in ports[:-1])
            signature = f"({parameters}) -> {ports[-1].type}"
        elif entity.kind == "block":
            typed = (f"{port.name}: {'clock' if port.is_clock else port.type}" for port in ports)
            signature = f"({', '.join(typed)})"
            carried["body"] += map(_register, entity.each(Register))
        else:
            items = [f"{state.name}: {state.type}" for state in states]
            initial = ", ".join(_literal(state.initial, state.type) for state in states)
            if states:
                items.append(f"init={{{initial}}}")
            items += carried["init"]
            signature = f"{''.join(carried['interface'])}({', '.join(items)})"
        header = f"{'top ' if is_top else ''}{entity.kind} {entity.name}{signature} {{"
        body = (f"  {line}" for line in (*carried["body"], *self.lines))
        return "\n".join([*carried["attribute"], header, *body, "}"])

    def _carried(self, role: str) -> list[str]:
        return [d.text for d in self.entity.declarations if d.role == role]

    def _line(self, name: str, type_: Type, op: str, *items: str) -> str:
        self.lines.append(f"{name}: {type_} = {op}({', '.join(items)})")
        return name

    def _reusable_node(
        self, type_: Type, op: str, *items: str, hint: str = "", pos: str = ""
    ) -> str:
        """Write an XLS node unless an equal one is written already, and give its name."""
        key = type_, f"{op}{items}"
        if key not in self.made:
            name = self.names.own(hint) if hint in self._signals else self.names.fresh(hint or op)
            arguments = (*items, f"pos={pos}") if pos else items
            self.made[key] = self._line(name, type_, op, *arguments)
        return self.made[key]

    # Order: each element in turn, after whatever it waits for

    def _waits_for(self, item: int | Pin) -> Iterator[int | Pin]:
        """Give the nodes and the elements that must be written before a node or an element."""
        if isinstance(item, int):
            node = self.graph.nodes[item]
            yield from node.args
            if node.pin and node.pin.kind == Effect.kind:
                yield node.pin._replace(role="")
            return
        element = self.owners[item[:2]]
        if isinstance(element, Effect):
            tokens = (
                pin for operand in element.operands for leaf in operand.tokens for pin in leaf
            )
            yield from (pin._replace(role="") for pin in tokens)
        pins = (sink.pin for sink in element.sinks() if sink.pin.role != "clock")
        yield from (self.graph.sinks[pin] for pin in pins if pin in self.graph.sinks)

    def _write_in_order(self, root: Pin) -> None:
        """Write an element, after all that it waits for, without recursion."""
        path: list[tuple[int | Pin, Iterator[int | Pin]]] = [(root, self._waits_for(root))]
        while path:
            item, waits = path[-1]
            first = next(
                (w for w in waits if w not in self.values and w not in self.written_elements), None
            )
            if first is not None:
                path.append((first, self._waits_for(first)))
                continue
            path.pop()
            if isinstance(item, int):
                self.values[item] = self._node(item, self.graph.nodes[item])
            elif item not in self.written_elements:
                self.written_elements.add(item)
                self._element(self.owners[item[:2]])

    # Typed values

    def _element_of(self, name: str, whole: Type, index: int) -> str:
        """Write the node that takes one element out of a tuple or an array, and give its name."""
        element = whole.element(index)[0]
        if whole.kind == "tuple":
            return self._reusable_node(element, "tuple_index", name, f"index={index}")
        position = self._reusable_node(bits(32), "literal", f"value={index}")
        return self._reusable_node(element, "array_index", name, f"indices=[{position}]")

    def _flatten(self, name: str, type_: Type) -> str:
        """Write a tuple or an array as one bit vector, and give that node's name."""
        if type_.kind == "bits":
            return name
        fields = ((k, *type_.element(k)) for k in range(type_.count))
        highest_first = sorted(
            ((low, k, part) for k, part, low, _ in fields if part.width), reverse=True
        )
        flat = [
            self._flatten(self._element_of(name, type_, k), part) for _, k, part in highest_first
        ]
        return (
            flat[0] if len(flat) == 1 else self._reusable_node(bits(type_.width), "concat", *flat)
        )

    def _token(self, pin: Pin) -> str:
        """Give the name of the node for a token, taken out of the value that supplies it.

        The pin's role numbers the token among those of that value, which may be nested tuples.
        """
        name, type_ = self.supplied[pin._replace(role="result" if pin.kind == Effect.kind else "")]
        leaf = int(pin.role.removeprefix("token"))
        while type_ != TOKEN:
            fields = (type_.element(k) for k in range(type_.count))
            index = next(
                k for k, (part, _, first) in enumerate(fields) if leaf < first + part.tokens
            )
            name, (type_, _, first) = self._element_of(name, type_, index), type_.element(index)
            leaf -= first
        return name

    def _typed(self, pin: Pin, type_: Type, tokens: Tokens = (), low: int = 0) -> str:
        """Write the bits of a sink, from `low` up, as an XLS value of this type."""
        if type_ == TOKEN:
            earlier = [self._token(token) for token in tokens[0]]
            return (
                earlier[0]
                if len(earlier) == 1
                else self._reusable_node(TOKEN, "after_all", *earlier)
            )
        if not type_.width and not type_.tokens:
            return self._reusable_node(type_, "literal", f"value={_literal(0, type_)}")
        if type_.kind == "bits":
            node = self.graph.sinks[pin]
            if type_.width == self.graph.nodes[node].width:
                return self.values[node]
            return self._reusable_node(
                type_, "bit_slice", self.values[node], f"start={low}", f"width={type_.width}"
            )
        fields = (type_.element(index) for index in range(type_.count))
        parts = [self._typed(pin, part, tokens[first:], low + at) for part, at, first in fields]
        return self._reusable_node(type_, type_.kind, *parts)

    # The boundary

    def _input(self, port: Port) -> None:
        self.supplied[port.pin()] = port.name, port.type
        if self.entity.kind == "block":
            self._line(port.name, port.type, "input_port", f"name={port.name}", *_keywords(port))

    def _source(self, pin: Pin) -> str:
        """Write the read of a source, and give the name of the node that has it as flat bits."""
        owner = self.owners[pin[:2]]
        if isinstance(owner, Register):
            self._read(owner)
        elif isinstance(owner, Instance):
            self._connect(owner, pin.role, next(t for n, _, t in owner.ports if n == pin.role))
        return self._flatten(*self.supplied[pin])

    def _read(self, register: Register) -> None:
        hint, type_ = f"{register.name}_q", register.type
        name = self._reusable_node(type_, "register_read", f"register={register.name}", hint=hint)
        self.supplied[register.pin("q")] = name, type_

    def _connect(self, box: Instance, port: str, type_: Type) -> None:
        items = f"instantiation={box.name}", f"port_name={port}"
        name = self._reusable_node(type_, "instantiation_output", *items, hint=f"{box.name}_{port}")
        self.supplied[box.pin(port)] = name, type_

    def _element(self, element: Element) -> None:
        """Write the nodes through which an output, a register, an instance or an effect acts."""
        match element:
            case Port(direction="output", name=name):
                value = self._typed(element.pin(), element.type, element.tokens)
                if self.entity.kind == "fn":
                    self._line(f"ret {self.names.fresh('result')}", element.type, "identity", value)
                else:
                    items = value, f"name={name}", *_keywords(element)
                    self._line(name, _NOTHING, "output_port", *items)
            case Register(name=name):
                self._read(element)
                operands = [self._typed(element.pin("d"), element.type), f"register={name}"]
                for key, role in (("load_enable", "enable"), ("reset", "reset")):
                    if element.pin(role) in self.graph.sinks:
                        operands.append(f"{key}={self._typed(element.pin(role), bits(1))}")
                self._reusable_node(_NOTHING, "register_write", *operands, hint=f"{name}_write")
            case Instance(name=name):
                for port, direction, type_ in element.ports:
                    if direction == "output":
                        self._connect(element, port, type_)
                        continue
                    value = self._typed(element.pin(port), type_)
                    items = value, f"instantiation={name}", f"port_name={port}"
                    self._reusable_node(
                        _NOTHING, "instantiation_input", *items, hint=f"{name}_{port}"
                    )
            case Effect():
                self._effect(element)

    def _effect(self, effect: Effect) -> None:
        """Write the node of an effect, such as a send, a state read or an assert."""
        given = {o.role: self._typed(effect.pin(o.role), o.type, o.tokens) for o in effect.operands}
        keywords = dict(effect.attributes)
        keywords |= {key: given.pop(key) for key in ("value", "predicate") if key in given}
        if effect.op == "trace":
            data = [given.pop(role) for role in list(given) if role.startswith("data")]
            keywords["data_operands"] = f"[{', '.join(data)}]"
        name = self.names.fresh(effect.label)
        if effect.op == "state_read":
            state = keywords["state_element"]
            # When XLS parses a read, it deletes any earlier node that has the state's own name.
            name = name if self._is_read_twice(state) else state
            self.reads.setdefault(state, []).append(name)
        elif effect.op == "next_value" and not self._needs_new_spelling(keywords["state_element"]):
            state = keywords.pop("state_element")
            self._write_in_order(Pin(Effect.kind, f"state_read {state} #0"))
            keywords = {"param": self.reads[state][-1], **keywords}
        items = (*given.values(), *(f"{key}={value}" for key, value in keywords.items()))
        self._line(name, effect.result, effect.op, *items)
        self.supplied[effect.pin("result")] = name, effect.result

    def _needs_new_spelling(self, state: str) -> bool:
        return self._is_read_twice(state) and bool(self._carried("syntax"))

    def _is_read_twice(self, state: str) -> bool:
        return (Effect.kind, f"state_read {state} #1") in self.owners

    # The graph

    def _node(self, at: int, node: Node) -> str:
        """Write one node of the graph, whose operands are already written, and return its name."""
        if node.pin:
            return self._source(node.pin)
        type_, hint = bits(node.width), self.graph.name(at)
        operands = [self.values[arg] for arg in node.args]
        op, items = _PLAIN.get(node.op, ""), operands
        place = self.graph.place(at)
        source = self.entity.xls_nodes.get(place) if place else None
        match node.op:
            case Op.CONST:
                op, items, hint = "literal", [f"value={_literal(node.value, type_)}"], ""
            case Op.SLICE:
                op, items = "bit_slice", [*operands, f"start={node.value}", f"width={node.width}"]
            case Op.CONCAT:
                op, items = "concat", operands[::-1]
            case Op.REPEAT:
                op, items = "sign_ext", [*operands, f"new_bit_count={node.width}"]
            case Op.ADD if len(operands) == 3:
                # Lines of its own: the reader takes exactly this form for an adder with carry in.
                inner = self._line(self.names.fresh(f"{hint}_sum"), type_, "add", *operands[:2])
                carry = self._reusable_node(
                    type_, "zero_ext", operands[2], f"new_bit_count={node.width}"
                )
                items = [inner, carry]
            case Op.SHR if node.width < self.graph.nodes[node.args[0]].width:
                op, items = "dynamic_bit_slice", [*operands, f"width={node.width}"]
            case _ if node.op in DIVISIONS:
                sign, half = "s" if node.op is Op.SDIVMOD else "u", bits(node.width // 2)
                op, items = "concat", []
                for part, low in (("mod", half.width), ("div", 0)):
                    is_read = self.demand[at] >> low & mask(half.width)
                    call = (sign + part, *operands) if is_read else ("literal", "value=0")
                    items.append(self._reusable_node(half, *call))
            case Op.SELECT:
                op, items = self._select(operands)
            case Op.INDEX if source and source.op in ("array_index", "array_slice"):
                op, items = "array_index", [self._array(node), f"indices=[{operands[0]}]"]
            case Op.INDEX:
                index, *cases = operands
                full = len(cases) == 1 << min(self.graph.nodes[node.args[0]].width, 32)
                op, items = "sel", [index, *_cases(cases, has_default=not full)]
        return self._reusable_node(type_, op, *items, hint=hint, pos=source.pos if source else "")

    def _array(self, index: Node) -> str:
        """Write the cases of an index as an array, or reuse the input array that they come from."""
        type_ = array_of(bits(index.width), len(index.choices))
        runs = coalesce(run for case in index.choices for run in runs_of(self.graph.nodes, case))
        pin = self.graph.nodes[runs[0].base].pin if runs[0].is_plain else None
        if pin and len(runs) == 1 and self.supplied[pin][1] == type_:
            return self.supplied[pin][0]
        return self._reusable_node(type_, "array", *(self.values[case] for case in index.choices))

    def _select(self, operands: list[str]) -> tuple[str, list[str]]:
        """Give the XLS op and arguments for a select: `sel` for one test, else `priority_sel`."""
        tests, values = operands[:-1:2], [*operands[1::2], operands[-1]]
        if len(tests) == 1:
            return "sel", [*tests, *_cases(values[::-1], has_default=False)]
        selector = self._reusable_node(bits(len(tests)), "concat", *reversed(tests))
        return "priority_sel", [selector, *_cases(values, has_default=True)]


def _cases(values: Sequence[str], *, has_default: bool) -> list[str]:
    if not has_default:
        return [f"cases=[{', '.join(values)}]"]
    return [f"cases=[{', '.join(values[:-1])}]", f"default={values[-1]}"]


def _keywords(element: Element) -> Iterator[str]:
    return (f"{key}={value}" for key, value in element.attributes)


def _register(register: Register) -> str:
    reset = register.reset and f", reset_value={_literal(register.reset.value, register.type)}"
    return f"reg {register.name}({register.type}{reset or ''})"
