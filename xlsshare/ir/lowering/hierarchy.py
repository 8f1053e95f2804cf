"""An XLS design as one piece of hardware: the top, with the blocks under it inlined."""

from collections import Counter
from dataclasses import replace
from itertools import count

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Effect, Element, Instance, Port
from xlsshare.ir.builder import Builder
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import Pin
from xlsshare.ir.lowering.sparse_roms import with_dense_roms
from xlsshare.ir.substitution import LoopError, substitute


def hardware_of(design: Design, separator: str = ".") -> Entity:
    """The top of a design as one entity, with the blocks under it inlined and its ROMs packed.

    Raises InputError for what only XLS can turn into hardware: a proc, or a foreign call.
    """
    top = design.main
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
    flat: dict[str, Entity] = {}
    for entity in design.entities if top.kind == "block" else ():  # children come first
        flat[entity.name] = (
            _inline(entity, flat, separator) if any(entity.each(Instance)) else entity
        )
    return with_dense_roms(flat.get(top.name, top))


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


def _inline(parent: Entity, blocks: dict[str, Entity], separator: str) -> Entity:
    """Replace each instance of one of `blocks` in `parent` by a copy of that block.

    The elements of a copy have the instance's name and the separator before their own.
    """
    b, sinks = Builder(parent.graph), dict(parent.graph.sinks)
    clock = next((port.pin() for port in parent.each(Port) if port.is_clock), None)
    replaced, elements = {}, list[Element]()
    for box in parent.elements:
        if not isinstance(box, Instance) or box.module not in blocks:
            elements.append(box)
            continue
        child, image = blocks[box.module], list[int]()

        def inside(pin: Pin, prefix: str = box.name) -> Pin:
            return pin._replace(name=f"{prefix}{separator}{pin.name}")

        driven = {name: sinks.pop(box.pin(name), None) for name, *_ in box.ports}
        if clock:
            driven |= {port.name: b.source(clock, 1) for port in child.each(Port) if port.is_clock}
        for node, b.origin in zip(child.graph.nodes, child.graph.origins, strict=True):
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
