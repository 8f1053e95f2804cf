"""Groups the sites that share new logic, and finds the scope and the signals for each group."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xlsshare.ir.graph import Graph
from xlsshare.ir.ops import GATES, Op
from xlsshare.patching.lagging import Lagging
from xlsshare.patching.parts import Cone, NamelessError, Parts
from xlsshare.patching.scopes import Scope, common_scope
from xlsshare.patching.signals import SourceNames
from xlsshare.patching.sites import Site
from xlsshare.patching.trace import TracedProcess
from xlsshare.patching.wires import is_test
from xlsshare.readers.verilog.draft import Signal
from xlsshare.support.collect import linked_by_keys, reachable

_COPIED = GATES | {Op.SELECT, Op.TWO_STATE}  # synthesis merges the copies, so they join nothing


@dataclass(eq=False)
class Cluster:
    """Some sites, and the logic that is written for them in one place."""

    sites: list[Site]
    parts: Parts
    cone: Cone

    @property
    def scope(self) -> Scope:
        return self.parts.scope


class UnwritableError(Exception):
    """The new logic of a site cannot be written."""

    def __init__(self, site: Site, cause: str) -> None:
        super().__init__(cause)
        self.site, self.cause = site, cause


class Grouping:
    """Makes the clusters of one module."""

    def __init__(
        self, graph: Graph, names: SourceNames, new: set[int], processes: Sequence[TracedProcess]
    ) -> None:
        """The `new` nodes are those that no text computes."""
        self._graph, self._names, self._new, self._processes = graph, names, new, processes
        self._lagging = Lagging(processes)

    def clusters(self, sites: Sequence[Site], *, may_repeat: bool) -> list[Cluster]:
        """Group sites. Logic goes inside a loop only if `may_repeat`. Raises UnwritableError."""
        for site in sites:
            if cause := self._lagging.cause_near(site.processes):
                raise UnwritableError(site, cause)
        self._names.banned.update(self._lagging.causes)
        # A block that assigns a register with `=` may change it before the new wires have settled.
        if any(process.is_clocked for site in sites for process in site.processes):
            self._names.banned.update(*(each.stores_at_once for each in self._processes))
        while True:
            parts: dict[Scope, Parts] = {}
            cones = {site: self._cone(site, site.scope, parts) for site in sites}
            scopes: dict[Site, Scope] = {}
            for group in _sharing(sites, {site: self._units(cones[site]) for site in sites}):
                scope = common_scope((site.scope for site in group), may_repeat=may_repeat)
                scopes |= dict.fromkeys(group, scope)
            cones = {site: self._cone(site, scopes[site], parts) for site in sites}
            if not (looped := set(self._on_loops(cones)) - self._names.banned):
                break
            self._names.banned |= looped
        nodes, found = self._graph.nodes, []
        shared = {
            s: [(scopes[s], at) for at in cones[s].uses if not is_test(nodes, at)] for s in sites
        }
        for group in _sharing(sites, shared):
            own = parts[scopes[group[0]]]
            found.append(Cluster(group, own, own.behind(v for site in group for v in site.values)))
        return found

    def _cone(self, site: Site, scope: Scope, parts: dict[Scope, Parts]) -> Cone:
        own = parts.setdefault(scope, Parts(self._graph, self._names, scope))
        try:
            return own.behind(site.values)
        except NamelessError as error:
            raise UnwritableError(site, error.cause) from None

    def _units(self, cone: Cone) -> list[int]:
        nodes = self._graph.nodes
        new = (at for at in cone.uses if at in self._new)
        return [at for at in new if nodes[at].op not in _COPIED and not is_test(nodes, at)]

    def _on_loops(self, cones: dict[Site, Cone]) -> Iterator[Signal]:
        """Yield the signals that new logic must not read, since they wait for its result.

        A simulator and a lint tool take each block as a whole, so this does too.
        """
        reads = {process: set(process.reads) for process in self._processes}
        for site, cone in cones.items():
            for process in site.processes:
                reads[process].update(match.named.signal for match in cone.matches)
        readers: dict[Signal, list[TracedProcess]] = {}
        for process, signals in reads.items():
            for signal in signals:
                readers.setdefault(signal, []).append(process)
        for site, cone in cones.items():
            driven = (signal for process in site.processes for signal in process.drives)
            later = reachable(driven, lambda e: (s for p in readers.get(e, ()) for s in p.drives))
            yield from (match.named.signal for match in cone.matches if match.named.signal in later)


def _sharing(sites: Sequence[Site], keys: Mapping[Site, Iterable[Hashable]]) -> list[list[Site]]:
    """Group the sites that have a key in common, in their own order."""
    groups = linked_by_keys((number, keys[site]) for number, site in enumerate(sites))
    return [[sites[number] for number in group] for group in groups]
