"""Follows every value of a module, as it was read, to the optimized graph."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from xlsshare.ir.graph import Graph, Node, Origin
from xlsshare.ir.runs import CONSTANT, Run
from xlsshare.ir.wiring import bases_of, coalesce, follow, runs_of
from xlsshare.proof.signals import positions_in
from xlsshare.proof.transformations import (
    Join,
    Merge,
    PortMerge,
    Rewrite,
    Substitution,
    Transformation,
)
from xlsshare.support.collect import reachable

# In place of a run's base: bits that nothing reads, and bits that a rewrite made needless.
UNREAD, LOST = -2, -3


def moved_runs(
    runs: Iterable[Run],
    image: Callable[[int], int | None],
    nodes: Sequence[Node],
    positions: Mapping[int, int],
    gone: Callable[[int | None], int],
) -> tuple[Run, ...]:
    """Take runs by `image` into `nodes`, and from there to their `positions` in a graph.

    `gone` gives the base for a node that has no position.
    """
    found: list[Run] = []
    for run in runs:
        if run.base <= CONSTANT:
            found.append(run)
        elif (value := image(run.base)) is None:
            found.append(Run(gone(None), 0, run.width))
        else:
            for part in follow(run, runs_of(nodes, value)):
                is_gone = part.base != CONSTANT and part.base not in positions
                base = gone(part.base) if is_gone else positions.get(part.base, CONSTANT)
                found.append(part._replace(base=base))
    return tuple(found)


class Images:
    """Where the values of the original went, and which of its operators the result does without."""

    def __init__(
        self,
        original: Graph,
        transformations: Sequence[Transformation],
        rewritten: Collection[Origin | None],
    ) -> None:
        """`rewritten` are the operators that a pass replaced for a gain of its own."""
        self.original = self.result = original
        bases = [at for at, node in enumerate(original.nodes) if node.pin or node.is_operator]
        self._runs: dict[int, tuple[Run, ...]]
        self._runs = {at: (Run(at, 0, original.nodes[at].width),) for at in bases}
        # For each node of the result, the original's nodes whose work it does.
        self.owners: dict[int, frozenset[int]] = {at: frozenset([at]) for at in bases}
        self.folded: set[int] = set()
        self.rewritten: set[int] = set()
        for transformation in transformations:
            if isinstance(transformation, Rewrite):
                changed = (at for old in transformation.identities for at in self._owners(old))
                self.rewritten.update(at for at in changed if original.origins[at] in rewritten)
                self._rewrite(transformation)
            elif isinstance(transformation, Substitution):
                image, replaced = transformation.rebuilt.image, transformation.identities
                gone = (old for old in self.owners if old in replaced or old not in image)
                changed = (at for old in gone for at in self._owners(old))
                self.rewritten.update(at for at in changed if original.origins[at] in rewritten)
                self._merge(transformation)
            else:
                self._merge(transformation)
            self.result = transformation.after

    def of(self, runs: Iterable[Run]) -> list[Run]:
        """Give the result's bits for some of the original's."""
        parts = (
            [run] if run.base <= CONSTANT else follow(run, self._runs[run.base]) for run in runs
        )
        return coalesce(run for part in parts for run in part)

    def of_node(self, at: int) -> tuple[Run, ...]:
        return self._runs[at]

    def _owners(self, at: int) -> frozenset[int]:
        return self.owners.get(at, frozenset())

    def _rewrite(self, rewrite: Rewrite) -> None:
        nodes, count = rewrite.workspace, len(self.result.nodes)
        image = {**rewrite.copies, **{at: each.new for at, each in rewrite.identities.items()}}
        owners, seen = dict(self.owners), set[int]()
        for old in sorted(image):
            copy = rewrite.copies.get(old, old)
            operands = {base for arg in nodes[copy].args for base in bases_of(nodes, arg)}
            own = {copy} if nodes[copy].op is nodes[old].op else set()
            own.update(
                set(bases_of(nodes, image[old])) - operands if old in rewrite.identities else ()
            )
            pending = [image[old]]
            while pending:
                if (at := pending.pop()) >= count and at not in seen:
                    seen.add(at)
                    own.add(at)
                    pending += nodes[at].args
            for at in (at for at in own if nodes[at].is_operator):
                owners[at] = owners.get(at, frozenset()) | self._owners(old)
        # A narrowed operator stands in its own replacement, for the bits that nothing reads.
        narrowed = {rewrite.copies.get(at, at) for at in rewrite.identities}
        self._move(lambda at: image.get(at, at), nodes, rewrite.after, owners, narrowed)

    def _merge(self, merge: Transformation) -> None:
        assert not isinstance(merge, Rewrite | Join)
        nodes, image = merge.rebuilt
        hosts = {at: at for at in self.owners if at in image}
        hosts = {at: at for at in hosts if nodes[image[at]].op is merge.workspace[at].op}
        if isinstance(merge, Merge):
            members = {each.node: each.unit for each in merge.replacements}
        elif isinstance(merge, PortMerge):
            members = {at: read.shared_port for at, read in merge.reads.items()}
        elif isinstance(merge, Substitution):
            members = {}
            hosts = {at: at for at in hosts if at not in merge.identities}
        else:
            members = {}
            hosts = {at: at for at in hosts if at not in merge.replaced}
        owners: dict[int, frozenset[int]] = {}
        for at, host in (hosts | members).items():
            if host in image:
                owners[image[host]] = owners.get(image[host], frozenset()) | self._owners(at)
        for at, old in self._new_logic(merge) if isinstance(merge, Substitution) else ():
            if at in image and nodes[image[at]].is_operator:
                owners[image[at]] = owners.get(image[at], frozenset()) | self._owners(old)
        self.folded.update(*map(self._owners, members))
        self._move(image.get, nodes, merge.after, owners, ())

    def _new_logic(self, change: Substitution) -> Iterator[tuple[int, int]]:
        """Pair each operator that a substitution made with each that it helps to replace."""
        nodes, first_new = change.workspace, len(self.result.nodes)
        for old, (new, _) in change.identities.items():
            made = reachable([new], lambda at: nodes[at].args, lambda at: at >= first_new)
            yield from ((at, old) for at in sorted(made) if nodes[at].is_operator)

    def _move(
        self,
        image: Callable[[int], int | None],
        nodes: Sequence[Node],
        after: Graph,
        owners: Mapping[int, frozenset[int]],
        narrowed: Collection[int],
    ) -> None:
        positions = positions_in(nodes, after)
        self._runs = {
            at: moved_runs(
                runs, image, nodes, positions, lambda k: UNREAD if k in narrowed else LOST
            )
            for at, runs in self._runs.items()
        }
        self.owners = {}
        for at, own in owners.items():
            if at in positions:
                self.owners[positions[at]] = self._owners(positions[at]) | own
