"""The pass that folds the read ports of a memory."""

from dataclasses import replace

from xlsshare.analysis.manager import Analyses
from xlsshare.analysis.visibility import Visibility
from xlsshare.analysis.wording import Wording
from xlsshare.ir.boundary import Memory
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Graph, Origin
from xlsshare.ir.paths import dependencies, loops
from xlsshare.ir.read_ports import used_ports
from xlsshare.ir.substitution import substitute_checkably
from xlsshare.ir.synchronous_reads import ReadRegisters
from xlsshare.proof.transformations import PortMerge, SharedRead
from xlsshare.solvers.bdd import Bdd
from xlsshare.transforms.base import Pass
from xlsshare.transforms.canonicalize import canonicalize_within_limit
from xlsshare.transforms.canonicalize.multiplexers import columns_of, multiplex
from xlsshare.transforms.canonicalize.rules import Level
from xlsshare.transforms.context import PassContext
from xlsshare.transforms.log import TransformLog
from xlsshare.transforms.remarks import Fold, Operator
from xlsshare.transforms.sharing.lookups import exclusive_groups


class FoldReadPorts(Pass):
    """Puts reads of a memory that are never visible together on one port.

    Before:  y = s ? store[a] ^ k : store[b] & k
    After:   w = store[s ? a : b];  y = s ? w ^ k : w & k

    A port with a register of its own stays as it is, so that it still maps to a block RAM.
    """

    name = "fold-read-ports"

    def run(self, log: TransformLog, context: PassContext) -> TransformLog:
        """Fold each memory's ports, one group at a time, until no group pays."""
        if context.blocklist.ports:
            return log
        for memory in log.entity.each(Memory):
            while len(used_ports(memory, log.entity.graph)) > 1:
                folded = _fold_one_group(log, context, memory)
                if folded is None:
                    break
                log = folded
        return log


def _fold_one_group(log: TransformLog, context: PassContext, memory: Memory) -> TransformLog | None:
    """Fold the first group of ports that closes no loop, is in time and pays. None if none does."""
    analyses, graph = context.analyses(log), log.entity.graph
    movable = ReadRegisters(log.entity).asynchronous_ports(memory)
    ports = {graph.sources[memory.read_pin(port, "data")]: port for port in movable}
    visibility = Visibility(log.entity, analyses.conditions, ports)
    conditions = {at: visibility.steerable(at) for at in ports if at not in analyses.pinned}
    for group in exclusive_groups(analyses.bdd, conditions, analyses.domains):
        merge = _transformation(analyses, visibility, memory, {at: ports[at] for at in group})
        folded = merge and canonicalize_within_limit(log.then(merge), context, Level.IDIOMS)
        saving = analyses.estimate.area - context.analyses(folded).estimate.area if folded else 0
        if folded and saving > 0:
            wording, members = Wording(log.entity, context.original, analyses.conditions), []
            for at in group:
                name, words = f"{memory.name}.read{ports[at]}", wording.of(conditions[at])
                members.append(
                    Operator(
                        name,
                        "read",
                        memory.width,
                        memory.place,
                        condition=words.whole,
                        brief_condition=words.brief,
                    )
                )
            origin = members[0].origin
            fold = Fold(origin.name, "read", memory.width, tuple(members), saving, log.entity.name)
            return replace(folded, folds={**folded.folds, origin: fold})
    return None


def _transformation(
    analyses: Analyses, visibility: Visibility, memory: Memory, ports: dict[int, int]
) -> PortMerge | None:
    """Return the merge that moves these reads onto the first's port. None if it closes a loop.

    `ports` maps the source of each read's data to its port number. The first port gets a
    multiplexer of the addresses, and the others an address of 0.
    """
    graph, conditions, b = analyses.graph, analyses.conditions, Builder(analyses.graph)
    pins = {at: memory.read_pin(port, "address") for at, port in ports.items()}
    width, shared_port = max(b.width(graph.sinks[pin]) for pin in pins.values()), next(iter(ports))
    b.origin = Origin(f"{memory.name}_address", memory.place)
    arms = [
        (visibility.steerable(at), b.runs(b.resize(graph.sinks[pin], width)))
        for at, pin in pins.items()
    ]
    addresses = {at: b.const(0, b.width(graph.sinks[pin])) for at, pin in pins.items()}
    addresses[shared_port] = multiplex(b, conditions, columns_of(analyses.bdd, arms))
    sinks = {**graph.sinks, **{pins[at]: address for at, address in addresses.items()}}
    replaced = {at: shared_port for at in ports if at != shared_port}
    waits_for = dependencies(analyses.entity.with_graph(Graph(tuple(b.nodes), sinks, ())))
    for at in replaced:
        waits_for[at] = (shared_port,)
    if any(shared_port in loop for loop in loops(waits_for)):
        return None
    b.origin, built = None, dict[Bdd, int]()
    reads = {
        at: SharedRead(shared_port, conditions.transcribe(b, visibility.of[at], built))
        for at in ports
    }
    visible = visibility.hints(b, ports, built)
    after, rebuilt = substitute_checkably(b.nodes, b.origins, sinks, replaced)
    control = frozenset(conditions.decoded)
    return PortMerge(after, tuple(b.nodes), reads, addresses, visible, control, rebuilt)
