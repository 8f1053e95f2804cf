"""Puts x on the inputs that a design does not select, cycle by cycle."""

from xlsshare.ir.boundary import Register
from xlsshare.ir.graph import shape_of
from xlsshare.ir.ops import Op, mask, meaning


def with_x_where_unselected(entity, rows):
    """The rows, with None for each input that no output and no next state depends on."""
    graph, registers = entity.graph, list(entity.each(Register))
    state = {
        r.pin("q"): r.initial.value if r.initial.known == mask(r.type.width) else None
        for r in registers
    }
    for row in rows:
        given = {port.pin(): row.get(port.name) for port in entity.ports("input")}
        values = _evaluate(graph, given | state)
        resets = {}
        for register in registers:
            if register.reset:
                level = values[graph.sinks[register.pin("reset")]]
                if level == (not register.reset.active_low):
                    resets[register.pin("q")] = register.reset.value
        values = _evaluate(graph, given | state | resets)
        selected = _selected_inputs(graph, values)
        yield {name: value if name in selected else None for name, value in row.items()}
        state = {r.pin("q"): values[graph.sinks[r.pin("d")]] for r in registers} | resets


def _selected_operands(graph, node, values):
    """All of them, unless known conditions say otherwise."""
    if node.op is Op.SELECT:
        for k in range(0, len(node.args) - 1, 2):
            if values[node.args[k]] is None:
                return node.args
            if values[node.args[k]]:
                return (*node.args[: k + 1 : 2], node.args[k + 1])
        return node.args[::2]
    if node.op is Op.AND:
        masks = [a for a in node.args if graph.nodes[a].op is Op.REPEAT and values[a] == 0]
        return masks or node.args
    return node.args


def _evaluate(graph, sources):
    """The value of each node, or None. Memories, latches and instances give None."""
    values = []
    for node in graph.nodes:
        if node.pin:
            values.append(sources.get(node.pin))
        elif any(values[arg] is None for arg in _selected_operands(graph, node, values)):
            values.append(None)
        else:
            compute = meaning(shape_of(graph.nodes, node))
            values.append(compute(*(values[arg] or 0 for arg in node.args)))
    return values


def _selected_inputs(graph, values):
    selected = set(graph.sinks.values())
    for at in reversed(range(len(graph.nodes))):
        if at in selected:
            selected.update(_selected_operands(graph, graph.nodes[at], values))
    return {pin.name for pin, at in graph.sources.items() if at in selected}
