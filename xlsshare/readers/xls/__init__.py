"""Reads XLS IR: functions, procs and blocks."""

from collections import defaultdict
from collections.abc import Mapping
from typing import cast

from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Port
from xlsshare.ir.design import Declaration, Design, Entity, Kind
from xlsshare.ir.graph import Origin
from xlsshare.proof.signals import with_signals
from xlsshare.readers.xls.blocks import BlockLowering
from xlsshare.readers.xls.lowering import Lowering
from xlsshare.readers.xls.places import Places
from xlsshare.readers.xls.procs import ProcLowering
from xlsshare.readers.xls.syntax import Definition, Package, keyword, parse


def read_xls(
    text: str, path: str, top: str | None = None, compiled_from: Mapping[str, str] | None = None
) -> Design:
    """Read a package of XLS IR text.

    The top and every proc and block under it become entities; with no top, everything does. Every
    definition is also carried as text, in order, for those that stay as they are. `compiled_from`
    gives each DSLX file's path, by the name under which XLS compiled it.
    """
    package = parse(text, path)
    top = top or (package.marked.name if package.marked else None)
    chosen = _under(package, top) if top else package.definitions
    if not top and len(chosen) > 1:
        chosen = [definition for definition in chosen if not definition.is_foreign]
    places = Places(package, compiled_from or {})
    entities = tuple(_entity(package, definition, places) for definition in chosen)
    lowered = {definition.at for definition in chosen}
    carried = [
        Declaration("lowered" if d.at in lowered else "entity", d.name, d.text)
        for d in package.definitions
    ]
    declarations, graphs = (*package.declarations, *carried), tuple(e.graph for e in entities)
    return Design(package.name, entities, top, declarations, path=path, as_read=graphs)


def _under(package: Package, top: str) -> list[Definition]:
    """List the top and the procs or blocks under it, in the order of the file."""
    named: dict[str, list[Definition]] = defaultdict(list)
    for definition in package.definitions:
        named[definition.name].append(definition)
    if top not in named:
        names = ", ".join(list(named)[:12]) or "nothing"
        raise InputError(
            f"there is no {top!r}; the package has: {names}", Place(package.source.path)
        )
    # Code generation leaves a block beside the function or proc of its name; the block is meant.
    root = max(named[top], key=lambda d: (d is package.marked, d.kind == "block"))
    reached, pending = {root.at: root}, [root]
    while pending:
        parent = pending.pop()
        for header in parent.headers:
            if parent.kind in header.arguments.keywords:
                cursor = keyword(package.source, header, parent.kind)
                children = [d for d in named[cursor.token] if d.kind == parent.kind]
                if not children or children[0].at >= parent.at:
                    raise cursor.unexpected(f"a {parent.kind} defined before this one")
                if children[0].at not in reached:
                    reached[children[0].at] = children[0]
                    pending.append(children[0])
    if root.kind == "proc" and not any(d.role == "interface" for d in root.declarations):
        # Old-style procs form a network through the package's channels, with no instantiation.
        reached |= {d.at: d for d in package.definitions if d.kind == "proc"}
    return [reached[at] for at in sorted(reached)]


def _entity(package: Package, definition: Definition, places: Places) -> Entity:
    """Lower one function, proc or block to an entity."""
    source, seen = package.source, set()
    for at, name, _ in definition.parameters:
        if name in seen:
            raise source.error(at, f"{name!r} is declared twice")
        seen.add(name)
    lowering = Lowering(package, definition, places)
    declarations = list(definition.declarations)
    if definition.kind == "proc":
        ProcLowering(package, lowering).lower()
        updates = (s for s in definition.body if s.op == "next_value")
        if any("state_element" in update.arguments.keywords for update in updates):
            declarations.append(Declaration("syntax", "next_value", "state_element"))
    elif definition.kind == "block":
        BlockLowering(lowering).lower()
    else:
        _lower_function(lowering, definition)
    lowering.handlers.clear()  # they refer back to it, which would keep all the tokens in memory
    b = lowering.builder
    return Entity(
        definition.name,
        cast("Kind", definition.kind),
        with_signals(b.finish(lowering.sinks), b.nodes, lowering.named),
        tuple(lowering.elements),
        tuple(declarations),
        place=source.place(definition.at),
        xls_nodes=lowering.xls_nodes,
        calls=lowering.calls,
    )


def _lower_function(lowering: Lowering, function: Definition) -> None:
    """Lower a function as an entity: its parameters are inputs, and its result the port `out`."""
    arguments = []
    for at, name, type_ in function.parameters:
        assert type_
        # XLS itself turns the dots in a parameter's name into underscores.
        port = Port(name.replace(".", "_"), "input", type_, place=lowering.source.place(at))
        if port.name != name and any(p.name == port.name for p in function.parameters):
            raise lowering.source.error(at, f"XLS reads {name!r} as {port.name!r}, which is taken")
        lowering.elements.append(port)
        lowering.builder.origin = Origin(name, port.place)
        arguments.append(lowering.supplied(port.pin(), type_))
    result = lowering.function(function, arguments)
    lowering.elements.append(port := Port("out", "output", result.type, tokens=result.tokens))
    lowering.drive(port.pin(), result)
