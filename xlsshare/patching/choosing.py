"""Chooses the least text to replace, so that what is left computes none of the folded operators."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import filterfalse

from xlsshare.ir.graph import SINK, Graph
from xlsshare.ir.ops import CHOICES, GATES
from xlsshare.ir.runs import CONSTANT
from xlsshare.ir.wiring import bases_of
from xlsshare.patching.images import Images
from xlsshare.patching.sites import LostError, Site, Sites
from xlsshare.patching.source import SourceModule
from xlsshare.patching.trace import Visit
from xlsshare.readers.verilog.slang import ExpressionKind, StatementKind, Symbol

_BRANCHES = (ExpressionKind.ConditionalOp, StatementKind.Conditional)
_MAX_LINES_FOR_A_SELECT = 12  # a longer statement keeps its multiplexer, and does not share it


class Chooser:
    """Replaces, for each operator, the expression that made it.

    If that has no one value, as in a loop or a function, the code around it is replaced. If its
    value is gone, or it is in an instance that stays, the code that reads it is.
    """

    def __init__(self, module: SourceModule, images: Images, *, replaces_instances: bool) -> None:
        self._module, self._images, self._sites = module, images, Sites(module, images)
        self._graph, self._trace = images.original, module.trace
        self._replaces_instances = replaces_instances
        self._chosen: dict[Visit | Symbol, Site] = {}
        self.removed: set[int] = set()  # the nodes that the text must not be asked for
        self.stuck: set[int] = set()  # those that it still computes, since no site would do
        self.makers: dict[int, list[Visit]] = {}
        self._reads: dict[int, list[Visit]] = {}
        self._watched: set[int] = set()  # the nodes that a check or its condition computes
        watching = _watching_visits(module)
        for visit in self._trace.visits():
            if visit in watching:  # its text stays
                self._watched |= self._trace.nodes_made(visit)
                continue
            for at in self._trace.nodes_made(visit):
                self.makers.setdefault(at, []).append(visit)
            for at in self._bases(visit) if visit.is_read else ():
                self._reads.setdefault(at, []).append(visit)

    def _bases(self, visit: Visit) -> set[int]:
        runs = () if visit.value is None else self._trace.runs(visit.value)
        return {run.base for run in runs if run.base > CONSTANT}

    def sites(self) -> list[Site]:
        """List what was chosen, in the order of the text. No site holds another."""
        self._join_equal_arms()
        outermost = (site for key, site in self._chosen.items() if not self._is_inside(key))
        return sorted(outermost, key=lambda e: (e.extent, e.scope.copies.index(e.scope)))

    def remove(self, nodes: Iterable[int]) -> None:
        """Replace enough that the text computes none of these operators."""
        for root in sorted(nodes, reverse=True):
            if root in self._watched and root not in self.makers:
                self.stuck.add(root)
            pending = [root]
            while pending:
                if (at := pending.pop()) in self.removed:
                    continue
                self.removed.add(at)
                replaced = [self._replace(visit, at) for visit in self.makers.get(at, ())]
                if not all(replaced):
                    pending += self._readers_to_remove(at, root)

    def replace_reads(self, source: int) -> None:
        """Replace each read of a register."""
        self.removed.add(source)
        replaced = [self._replace(visit, source) for visit in self._reads.get(source, ())]
        if not all(replaced):
            self.stuck.add(source)

    def is_covered(self, visit: Visit) -> bool:
        """Say whether some code is replaced, or is inside what is."""
        is_chosen = any(each in self._chosen for each in visit.ancestors())
        return is_chosen or self._instance_of(visit) in self._chosen

    def _is_inside(self, key: Visit | Symbol) -> bool:
        if not isinstance(key, Visit):
            return False
        return self.is_covered(key.parent) if key.parent else self._instance_of(key) in self._chosen

    def _instance_of(self, visit: Visit) -> Symbol:
        owner = visit.process.owner
        return self._module.scopes.instance_around.get(owner, owner)

    def _replace(self, visit: Visit, node: int) -> bool:
        """Replace the code that made a node, or the nearest around it. Say whether that is done."""
        if self.is_covered(visit):
            return True
        is_minor = self._stays_cheap(node)
        if is_minor and self._is_unread(node):
            return True
        if site := self._nearest_expression(visit):
            self._chosen[site.visit] = site
            return True
        if self._is_unread(node):
            return True
        with suppress(LostError):
            for each in visit.ancestors():
                site = self._sites.of(each)
                if (
                    site
                    and is_minor
                    and self._module.text[site.extent].count("\n") > _MAX_LINES_FOR_A_SELECT
                ):
                    return True
                if site:
                    self._chosen[each] = site
                    return True
            instance = self._instance_of(visit)
            if self._replaces_instances and (site := self._sites.of_instance(instance)):
                self._chosen[instance] = site
                return True
        return False

    def _nearest_expression(self, visit: Visit) -> Site | None:
        """Find an expression to replace. One that lint would object to is the last choice."""
        first = None
        for each in visit.ancestors():
            if each.value is None and not each.is_repeated:
                break
            with suppress(LostError):
                if (site := self._sites.of(each)) and site.context:
                    if not site.context.is_widened_by_a_number:
                        return site
                    first = first or site
        return first

    def _stays_cheap(self, node: int) -> bool:
        """Say whether a node is a select or a gate, and did not become anything more."""
        nodes, cheap = self._images.result.nodes, CHOICES | GATES
        runs = self._images.of_node(node)
        became = {nodes[run.base].op for run in runs if run.base > CONSTANT}
        return self._graph.nodes[node].op in cheap and became <= cheap

    def _is_unread(self, node: int) -> bool:
        """Say whether all that reads an operator is replaced already, or is unread in its turn."""
        readers = self._graph.readers[node]
        if SINK in readers or not self._graph.nodes[node].is_operator:
            return False
        return all(
            at in self.removed and (self._is_gone(at) or self._is_unread(at)) for at in readers
        )

    def _is_gone(self, node: int) -> bool:
        return all(map(self.is_covered, self.makers.get(node, ())))

    def _readers_to_remove(self, node: int, root: int) -> Iterator[int]:
        """Replace the reads of a node where that is possible, and yield its other readers."""
        graph = self._graph
        if any(node in bases_of(graph.nodes, at) for at in graph.sinks.values()):
            replaced = [self._replace_alone(each) for each in self._reads.get(node, ())]
            if not any(replaced):
                self.stuck.add(root)
        readers = graph.readers[node] if graph.nodes[node].is_operator else _users(graph, node)
        for reader in (at for at in readers if at != SINK):
            for visit in filterfalse(self.is_covered, self.makers.get(reader, ())):
                reads = [e for e in visit.walk() if e.is_read and node in self._bases(e)]
                if visit.value is None or not reads or not all(map(self._replace_alone, reads)):
                    yield reader

    def _replace_alone(self, visit: Visit) -> bool:
        with suppress(LostError):
            if not self.is_covered(visit) and (site := self._sites.of(visit)):
                self._chosen[visit] = site
        return self.is_covered(visit)

    def _join_equal_arms(self) -> None:
        """Replace a whole `?:` or `if` whose arms would all read the same."""
        pending = [key for key in self._chosen if isinstance(key, Visit)]
        while pending:
            visit = pending.pop()
            around = (each for each in visit.ancestors() if each.code.kind in _BRANCHES)
            branch = next((each for each in around if each is not visit), None)
            with suppress(LostError):
                site = branch and branch not in self._chosen and self._sites.of(branch)
                if branch and site and site.values == self._chosen[visit].values:
                    text = self._module.text[site.extent]
                    if "//" not in text and "/*" not in text:
                        self._chosen[branch] = site
                        pending.append(branch)


def _watching_visits(module: SourceModule) -> set[Visit]:
    """Find the visits of the checks, and of the code that decides whether those run."""
    watching, found = module.members.watching, set[Visit]()
    for visit in module.trace.visits() if watching else ():  # parents come first
        syntax = visit.code.syntax
        while syntax is not None and syntax not in watching:
            syntax = syntax.parent
        if syntax is not None or visit.parent in found:
            found.add(visit)
    return found


def _users(graph: Graph, source: int) -> list[int]:
    """List the operators that read a source, seen through wiring."""
    found, pending = list[int](), [source]
    while pending:
        for at in graph.users[pending.pop()]:
            (found if graph.nodes[at].is_operator else pending).append(at)
    return found
