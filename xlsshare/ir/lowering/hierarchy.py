"""An XLS design as one piece of hardware: the top, with the blocks under it inlined."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Effect, Element, Instance, Latch, Memory, Port, Register
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.lowering.sparse_roms import with_dense_roms
from xlsshare.ir.substitution import LoopError, substitute

_STATE = (Register, Latch, Memory)


def hardware_of(design: Design, separator: str = ".") -> Entity:
    """Return the top of a design as one entity, with its blocks inlined and its ROMs packed.

    Raises InputError for what only XLS can turn into hardware: a proc, or a foreign call.
    """
    top = design.main
    design.require_whole()
    if top.kind == "proc":
        cause = (
            f"{top.name!r} is a proc, which only XLS can schedule: write .ir and give that to "
            "XLS's codegen_main, or give xlsshare the block IR that codegen_main writes with "
            "--output_block_ir_path"
        )
        raise InputError(cause, top.place)
    for call in (effect for effect in top.each(Effect) if effect.op == "invoke"):
        raise InputError("only XLS can generate a foreign call: write .ir", call.place)
    if top.kind == "fn":
        return _with_own_result_name(top)
    if top.kind != "block":
        return with_dense_roms(top)
    flat: dict[str, Entity] = {}
    for entity in design.entities:  # children come first
        inside = {box.name: flat[box.module] for box in entity.each(Instance) if box.module in flat}
        flat[entity.name] = inlined(entity, inside, separator) if inside else entity
    return with_dense_roms(flat[top.name])


def _with_own_result_name(function: Entity) -> Entity:
    """Rename a function's result port from `out` to `out_1`, if a parameter has that name."""
    (result,) = (port for port in function.each(Port) if port.direction == "output")
    taken = {port.name for port in function.each(Port) if port is not result}
    if result.name not in taken:
        return function
    free = next(name for k in count(1) if (name := f"{result.name}_{k}") not in taken)
    renamed = replace(result, name=free)
    sinks = {
        renamed.pin() if p == result.pin() else p: at for p, at in function.graph.sinks.items()
    }
    elements = tuple(renamed if element is result else element for element in function.elements)
    return replace(function, graph=replace(function.graph, sinks=sinks), elements=elements)


def inlined(parent: Entity, children: Mapping[str, Entity], separator: str = ".") -> Entity:
    """Replace each instance in `parent` that has an entity in `children` by a copy of that.

    The elements of a copy have the instance's name and the separator before their own.
    """
    b, sinks = Builder(parent.graph), dict(parent.graph.sinks)
    clock = next((port.pin() for port in parent.each(Port) if port.is_clock), None)
    replaced, elements = {}, list[Element]()
    for box in parent.elements:
        if not isinstance(box, Instance) or box.name not in children:
            elements.append(box)
            continue
        child, image = children[box.name], list[int]()

        def inside(pin: Pin, prefix: str = box.name) -> Pin:
            return pin._replace(name=f"{prefix}{separator}{pin.name}")

        driven = {name: sinks.pop(box.pin(name), None) for name, *_ in box.ports}
        if clock:
            driven |= {port.name: b.source(clock, 1) for port in child.each(Port) if port.is_clock}
        for node, origin in zip(child.graph.nodes, child.graph.origins, strict=True):
            b.origin = origin
            if not node.pin or node.pin.kind != "input":
                node = node._replace(pin=node.pin and inside(node.pin))
                image.append(b.copy(node, [image[arg] for arg in node.args]))
            elif (value := driven.get(node.pin.name)) is None or b.width(value) != node.width:
                raise InputError(f"nothing fits the port {node.pin} of {box.name!r}", box.place)
            else:
                image.append(value)
        for pin, at in child.graph.sinks.items():
            if pin.kind != "output":
                sinks[inside(pin)] = image[at]
            elif box.pin(pin.name) in parent.graph.sources:
                replaced[parent.graph.sources[box.pin(pin.name)]] = image[at]
        kept = (element for element in child.elements if not isinstance(element, Port))
        elements += [replace(element, name=inside(element.pin()).name) for element in kept]
    for (kind, name), number in Counter(each.pin()[:2] for each in elements).items():
        if number > 1:
            raise InputError(f"inlining gives two of the {kind} {name!r}", parent.place)
    try:
        graph = substitute(b.nodes, b.origins, sinks, replaced)
    except LoopError:
        cause = f"a combinational loop runs through the instances of {parent.name!r}"
        raise InputError(cause, parent.place) from None
    return replace(parent, graph=graph, elements=tuple(elements))


def without_dead_state(entity: Entity) -> Entity:
    """Remove each register, latch and memory that has no attribute, and that nothing needs."""
    graph, state = entity.graph, {e.pin()[:2] for e in entity.elements if isinstance(e, _STATE)}
    read: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for pin, at in graph.sinks.items():
        read[pin[:2]].append(at)
    live = {each.pin()[:2] for each in entity.elements if each.attributes} | read.keys() - state
    pending, seen = [at for name in live for at in read[name]], set[int]()
    while pending:
        if (at := pending.pop()) not in seen:
            seen.add(at)
            pending += graph.nodes[at].args
            if (source := graph.nodes[at].pin) and source[:2] not in live:
                live.add(source[:2])
                pending += read[source[:2]]
    if not (dead := state - live):
        return entity
    sinks = {pin: at for pin, at in graph.sinks.items() if pin[:2] in live}
    elements = tuple(e for e in entity.elements if e.pin()[:2] not in dead)
    return replace(
        entity, graph=substitute(graph.nodes, graph.origins, sinks, {}), elements=elements
    )
