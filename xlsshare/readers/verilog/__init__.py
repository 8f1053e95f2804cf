"""Verilog and SystemVerilog in. The source means what it simulates as.

slang parses and elaborates the files (`sources`, `elaboration`). Each process is then executed
symbolically (`hierarchy`, `processes`, `statements`, `expressions`), which gives a draft. Linking
joins the processes into one graph (`linking`), and finds the state that it needs (`state`).
"""

import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from xlsshare import limits
from xlsshare.errors import InputError, Place
from xlsshare.ir.boundary import Element, Instance, KeptWire, Memory
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.graph import WIRE, Graph, Origin, Pin
from xlsshare.ir.graph import Signal as GraphSignal
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.source import ReadOptions, SourceFiles
from xlsshare.ir.substitution import substitute, substitute_checkably
from xlsshare.proof.signals import LOST, moved
from xlsshare.readers.verilog.boxes import carried_definitions
from xlsshare.readers.verilog.claims import checked_claims, linked_claims
from xlsshare.readers.verilog.constants import constant_names
from xlsshare.readers.verilog.draft import KEEP_STATE, KEEP_WIRE, Draft
from xlsshare.readers.verilog.drivers import DriverMap
from xlsshare.readers.verilog.elaboration import Elaborated, elaborate
from xlsshare.readers.verilog.floating import FloatingPins, note_stored_x, note_undriven
from xlsshare.readers.verilog.header import top_parameters
from xlsshare.readers.verilog.hierarchy import Hierarchy
from xlsshare.readers.verilog.linking import ADDRESS, Linker
from xlsshare.readers.verilog.literals import has_flag
from xlsshare.readers.verilog.races import find_races
from xlsshare.readers.verilog.shared_signals import SharedSignals
from xlsshare.readers.verilog.slang import SymbolKind
from xlsshare.readers.verilog.source_names import source_names
from xlsshare.readers.verilog.sources import Sources
from xlsshare.readers.verilog.state import LiveState
from xlsshare.support.files import read_bytes, read_text

_FRAMES_PER_LEVEL = 12  # Python calls for each level of nested statements or expressions


def read_verilog(paths: list[Path], options: ReadOptions) -> Design:
    """Read Verilog files as a design of one module, with all but the boxes inlined."""
    draft = Draft(elaborate(Sources(options), paths, options))
    entity = lower(draft, {}, None)
    boxes = {box.module for box in entity.each(Instance)}
    entity = replace(
        entity, declarations=(*entity.declarations, *carried_definitions(draft, boxes))
    )
    refuse_memory_loops(entity)
    return Design(
        entity.name,
        (entity,),
        entity.name,
        notes=tuple(draft.notes),
        path=str(paths[0]),
        source=source_files(draft.design, [draft], paths, options),
        as_read=(entity.graph,),
    )


def source_files(
    design: Elaborated, drafts: list[Draft], paths: list[Path], options: ReadOptions
) -> SourceFiles:
    """Collect the files of a design, with the tables that the drafts of its parts loaded."""
    tables = {path: is_near for draft in drafts for path, is_near in draft.data_files.items()}
    needed = [*paths, *design.libraries, *design.sources.included_files()]
    needed += [path for path, is_with_sources in tables.items() if is_with_sources]
    is_one_module = len(needed) == len(design.top.definition.syntax.parent.members) == 1
    stands_alone = is_one_module and not (options.defines or options.parameters or tables)
    return SourceFiles(
        tuple(paths),
        design.libraries,
        {path: read_bytes(path) for path in needed},
        replace(options, top=design.top.name),
        read_text(paths[0]) if stands_alone else None,
        frozenset(symbol.hierarchicalPath for draft in drafts for symbol in draft.entangled),
        frozenset(place for draft in drafts for place in draft.racing),
    )


def read_netlist(
    text: str,
    path: Path,
    top: str,
    boxes: Mapping[str, Instance],
    wires: Collection[str],
    skipped: Collection[str] = (),
) -> Entity:
    """Read a module that xlsshare wrote, with all its state, and with its graph cut at `wires`.

    Each of those wires becomes a sink and a source of the kind `WIRE`. `boxes` gives the port
    directions of its instances, whose modules the text need not define. The `skipped` wires
    are sources only, and their logic is not read.
    """
    options = ReadOptions(top)
    design = elaborate(Sources(options, {path: text}), [path], options, unknown="box")
    return lower(Draft(design), boxes, wires, skipped)


def lower(
    draft: Draft,
    boxes: Mapping[str, Instance],
    wires: Collection[str] | None,
    skipped: Collection[str] = (),
) -> Entity:
    """Execute and link the processes of an elaborated design, and make its entity.

    `wires` is None for a user's design. For a netlist that is read back it names the wires to cut
    at, and all state is kept. The `skipped` ones among them get no sink.
    """
    top = draft.design.top
    draft.functions = None if wires is None else {}
    with _deep_recursion(draft.place_of(top)):
        hierarchy = Hierarchy(draft, boxes, wires or (), skipped)
    processes = hierarchy.processes
    drivers = DriverMap(draft, (d for p in processes for d in p.drivers), hierarchy.initial_values)
    linker = Linker(draft, drivers, wires or ())
    shared = SharedSignals(draft, drivers, linker)
    for port in hierarchy.ports:  # analyses take the order of sources as the order of control
        if port.direction == "input":
            linker.b.origin = Origin(port.name, port.place)
            linker.b.source(port.pin(), port.type.width)

    state = LiveState(draft, drivers, linker, (write for p in processes for write in p.writes))
    floating = FloatingPins(draft, linker)
    sinks = {
        pin: state.need_linked(floating.link(pin, value, place), place)
        for pin, (value, place) in hierarchy.sinks.items()
    }
    sinks |= shared.sinks(state)
    ports = {port.internalSymbol for port in top.body.portList if port.kind == SymbolKind.Port}
    ports |= draft.shared.keys()
    kept_wires: list[KeptWire] = []
    for signal in list(draft.signals.values()):
        marks = draft.marks(signal.symbol)
        if has_flag(marks, *KEEP_WIRE) and signal.symbol not in ports:
            kept_wires += filter(None, [state.keep_wire(signal)])
        if wires is not None or has_flag(marks, *KEEP_STATE):
            state.keep(signal)
        if wires and signal.name in wires and signal.name not in skipped:
            sinks[Pin(WIRE, signal.name)] = state.need_linked(
                linker.driver_of(signal), signal.place
            )
    kept_wires += draft.observer.kept_wires(linker, state) if draft.observer else ()
    state.settle()
    floating.check_sources(state)
    draft.raise_refusals()
    note_undriven(draft, linker.undriven)
    note_stored_x(draft, linker, state)
    for index in sorted(draft.write_indices):
        linker.note_guess(index, ADDRESS)
    draft.entangled |= linker.carriers_of_tested_x()
    draft.notes |= dict.fromkeys(find_races(draft, drivers, linker, state))
    draft.notes |= dict.fromkeys(
        _signal_notes(draft, linker, state, [*hierarchy.ports, *shared.elements, *kept_wires])
    )

    elements: list[Element] = [*map(floating.marked, hierarchy.ports), *shared.elements]
    elements += state.registers()
    kept_boxes = map(floating.marked, hierarchy.boxes)
    named = [*map(state.memory, state.memories), *kept_boxes, *kept_wires]
    elements += sorted(named, key=lambda element: element.name)
    parameters = list(top_parameters(draft))
    if wires is None:
        graph = _graph(draft, linker, drivers, sinks | state.sinks, state.replaced)
    else:  # no one reads the names of a netlist that is read back
        graph = substitute(linker.b.nodes, linker.b.origins, sinks | state.sinks, state.replaced)
    entity = Entity(
        top.definition.name,
        "module",
        graph,
        tuple(elements),
        tuple(declaration for _, _, declared in parameters for declaration in declared),
        tuple((name, value) for name, value, _ in parameters),
        draft.attributes(top.definition),
        draft.place_of(top.definition),
        frozenset(draft.branch_places),
    )
    if wires is not None:
        return entity
    notes = dict(draft.notes)  # linking the claims adds some, on logic that the design lacks
    claims = checked_claims(draft, drivers, processes)
    assertions = dict.fromkeys(linked_claims(draft, claims, linker, state, entity))
    draft.notes = notes
    registers = ((signal.name, signal.symbol) for signal, _ in state.words)
    return replace(
        entity,
        assertions=tuple(assertions),
        source_names=source_names(draft, registers),
        constant_names=constant_names(draft),
    )


@contextmanager
def _deep_recursion(place: Place | None) -> Iterator[None]:
    """Raise Python's recursion limit, and turn a RecursionError into an InputError.

    Statements and expressions are executed recursively, as deep as the source nests them.
    """
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(usual + _FRAMES_PER_LEVEL * limits.VERILOG_NESTING)
    try:
        yield
    except RecursionError:
        cause = f"the code is nested too deeply; the limit is {limits.VERILOG_NESTING:,}"
        raise InputError(cause, place) from None
    finally:
        sys.setrecursionlimit(usual)


def _graph(
    draft: Draft,
    linker: Linker,
    drivers: DriverMap,
    sinks: Mapping[Pin, int],
    replaced: Mapping[int, int],
) -> Graph:
    """The linked logic, with its signals, and with each operator named after one that it drives."""
    b = linker.b
    values = {signal.name: linker.known_value(signal) for signal in draft.signals.values()}
    origins = list(b.origins)
    for at, (_, _, name) in linker.names.items():
        if at >= 0 and b.nodes[at].is_operator and (origin := origins[at]):
            origins[at] = origin._replace(name=name)
    graph, rebuilt = substitute_checkably(b.nodes, origins, sinks, replaced)
    if draft.observer:
        draft.observer.linked(linker, drivers, rebuilt, graph)
    signals = {
        name: LOST if at is None else GraphSignal(tuple(b.runs(at))) for name, at in values.items()
    }
    renamed = {old: new for old, new in zip(b.origins, origins, strict=True) if old and new}
    repeats = {k: renamed.get(first, first) for k, first in (draft.b.repeats | b.repeats).items()}
    graph = replace(graph, repeats={**repeats, **graph.repeats})
    return replace(graph, signals=moved(signals, rebuilt.image.get, rebuilt.nodes, graph))


def _signal_notes(
    draft: Draft, linker: Linker, state: LiveState, wires: list[Element]
) -> Iterator[str]:
    """The notes on the signals that the design needs, and on wires whose attributes are lost."""
    for signal in (*linker.signals, *state.memories):
        yield from signal.notes
    kept = {signal for signal, _ in state.words} | state.memories.keys()
    names = {wire.name for wire in wires}
    for signal in draft.signals.values():
        is_logic = signal not in kept and signal.name not in names
        if is_logic and draft.marks(signal.symbol):
            yield f"{signal.place}: the wire {signal.name} is not kept, nor are its attributes"


def refuse_memory_loops(entity: Entity) -> None:
    for loop in loops(dependencies(replace(entity, elements=tuple(entity.each(Memory))))):
        for memory in entity.each(Memory):
            reads = (memory.read_pin(port, "data") for port in range(memory.reads))
            if any(entity.graph.sources.get(pin) in loop for pin in reads):
                raise InputError(f"a combinational loop runs through {memory.name}", memory.place)
