"""Makes the patch for one optimized module."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.graph import Origin, fan_in
from xlsshare.patching.choosing import Chooser
from xlsshare.patching.clusters import Cluster, Grouping, UnwritableError
from xlsshare.patching.dead_code import DeadCode, no_longer_read
from xlsshare.patching.edits import Edit, Extent
from xlsshare.patching.guards import Guard, guard_for, relied_on
from xlsshare.patching.images import Images
from xlsshare.patching.layout import Layout, UnevenLoopError
from xlsshare.patching.members import Member
from xlsshare.patching.placing import Gaps
from xlsshare.patching.registers import Holders, targets_of, with_joined_blocks, with_moved_writes
from xlsshare.patching.selects import selects_of
from xlsshare.patching.signals import SourceNames
from xlsshare.patching.sites import Site
from xlsshare.patching.source import SourceModule
from xlsshare.patching.terms import Term
from xlsshare.patching.tidying import with_single_gaps, with_their_comments
from xlsshare.patching.units import units_of
from xlsshare.patching.untestable import require_testable
from xlsshare.proof.transformations import fields_after
from xlsshare.readers.verilog.draft import Signal
from xlsshare.readers.verilog.segments import Span
from xlsshare.transforms.log import TransformLog
from xlsshare.writers.names import Names, plain_comment

_WORD = re.compile(r"[A-Za-z_][\w$]*")


class Piece(NamedTuple):
    """A part of a patch that is made as a whole, or not at all."""

    operators: frozenset[Origin]  # those of the source that it changes
    lines: float  # that it adds or changes


class Patch(NamedTuple):
    """The edits of one module, for one set of parameters."""

    path: Path
    edits: list[Edit]
    guard: tuple[str, ...]  # the tests under which they act; with none, they always do
    pieces: list[Piece]
    unit_names: dict[Origin | None, str]  # by the origin of a unit in the optimized graph
    taken_over: set[str]  # the paths of the instances whose operators it shares
    is_a_guess: bool = False  # some iterations of a loop got the text that was made for the others


class CannotEditError(InputError):
    """Some operators or registers must stay as they are, for the others to be edited."""

    def __init__(self, cause: str, origins: Iterable[Origin | None]) -> None:
        super().__init__(cause)
        self.origins = frozenset(filter(None, origins))


class Patcher:
    """Edits a module to do what the entity of a log does. Raises InputError."""

    def __init__(
        self, module: SourceModule, log: TransformLog, conditions: list[str], *, with_rewrites: bool
    ) -> None:
        """`conditions` say in words when the result is right, if it is not always.

        Only `with_rewrites` are the rewrites made that no fold needs.
        """
        self._module, self._log, self._conditions = module, log, conditions
        self._original = module.entity.graph
        rewritten = log.rewrites if with_rewrites else ()
        self._images = Images(self._original, log.transformations, rewritten)
        fields, remarks = fields_after(module.entity, log.transformations), log.registers
        # The registers that are now in other bits, or in fewer.
        self._moved = {e: fields[e] for e in fields if remarks[e].physical not in (None, e)}
        self._merged = dict(self._merged_registers())

    def patch(self, *, may_guess: bool) -> Patch:
        """Make the patch. With `may_guess`, a loop gets the text that most iterations need."""
        chooser, guard = self._choice(replaces_instances=True)
        require_testable(self._module, self._relied_on(chooser))
        if guard and any(site.visit is None for site in chooser.sites()):
            chooser, guard = self._choice(replaces_instances=False)
        if chooser.stuck:
            cause = "no small piece of the text gives its value"
            raise CannotEditError(cause, self._origins_with(chooser.stuck))
        try:
            try:
                return self._patch(chooser, guard, may_repeat=True, may_guess=may_guess)
            except UnevenLoopError:
                return self._patch(chooser, guard, may_repeat=False, may_guess=False)
        except UnwritableError as error:
            changed = self._changed_in(error.site, chooser)
            raise CannotEditError(error.cause, self._origins_with(changed)) from None

    def _merged_registers(self) -> Iterator[tuple[Signal, Holders]]:
        """Pair each register that goes with the bits that hold it."""
        module = self._module
        own = {e.name: e for e in module.draft.signals.values() if e.symbol in module.scopes.of}
        for name, fields in self._moved.items():
            if fields[0].register != name:
                if not own.keys() >= {name, *(field.register for field in fields)}:
                    cause = "it is only a part of a variable, or is inside an instance"
                    raise CannotEditError(cause, [self._log.registers[name].register.origin])
                yield own[name], [(own[e], Span(low, low + width)) for e, low, width in fields]

    def _names(self) -> Names:
        text = self._module.text
        return Names({*_WORD.findall(text[text.whole]), *(each.valueText for each in text.tokens)})

    def _choice(self, *, replaces_instances: bool) -> tuple[Chooser, Guard | None]:
        module, images = self._module, self._images
        chooser = Chooser(module, images, replaces_instances=replaces_instances)
        chooser.remove(images.folded | images.rewritten)
        for pin, at in self._original.sources.items():
            if pin.role == "q" and pin.name in self._moved:
                chooser.replace_reads(at)
        return chooser, guard_for(module, self._relied_on(chooser), self._names())

    def _relied_on(self, chooser: Chooser) -> list[Member]:
        edited = [site.syntax for site in chooser.sites()]
        return relied_on(self._module, edited, is_whole=bool(self._conditions))

    def _changed_in(self, site: Site, chooser: Chooser) -> set[int]:
        """Find the removed operators that a site computes, or else that it reads."""
        roots = (
            [site.visit] if site.visit else [e for p in site.processes for e in p.roots.values()]
        )
        inside = {each for root in roots for each in root.walk()}
        made = {at for at in chooser.removed if inside.intersection(chooser.makers.get(at, ()))}
        values = (each.value for each in inside if each.value is not None)
        read = [run.base for v in values for run in self._module.trace.runs(v) if run.base >= 0]
        changed = self._images.folded | self._images.rewritten
        return made & changed or fan_in(self._original.nodes, read) & chooser.removed

    def _origins_with(self, nodes: set[int]) -> set[Origin | None]:
        return {self._original.origins[at] for at in nodes}

    def _patch(
        self, chooser: Chooser, guard: Guard | None, *, may_repeat: bool, may_guess: bool
    ) -> Patch:
        module, images, sites = self._module, self._images, chooser.sites()
        kept = (
            at for at, owners in images.owners.items() if owners and not owners & chooser.removed
        )
        physical = {field.register for fields in self._moved.values() for field in fields}
        stored = (at for pin, at in images.result.sources.items() if pin.name in physical)
        new = set(range(len(images.result.nodes))).difference(kept, stored)
        source = SourceNames(module, images, new, self._relied_on(chooser))
        source.preferred = {
            word for site in sites for word in _WORD.findall(module.text[site.extent])
        }
        source.banned |= self._merged.keys()
        grouping = Grouping(images.result, source, new, module.trace.processes)
        clusters, dead = grouping.clusters(sites, may_repeat=may_repeat), None
        if not guard:  # under one, the original text stays
            dead = self._dead_code(clusters)
            sites = [
                s for s in sites if not any(each.extent.holds(s.extent) for each in dead.deleted)
            ]
            clusters = grouping.clusters(sites, may_repeat=may_repeat)
        if not clusters:
            raise InputError("nothing in its own text would change")
        names = self._names()
        names.reserve(_WORD.findall(" ".join(guard.declarations)) if guard else ())
        layout = Layout(
            module, clusters, units_of(images, chooser.makers, module.text), guard, names
        )
        deletions = []
        if dead:
            self._waive_unread(layout, clusters, dead)
            deleted = {name for each in dead.deleted for name in each.assigned}
            deletions = with_their_comments(module.text, list(dead.edits()), deleted)
        edits = self._with_conditions([*layout.edits(may_guess=may_guess), *deletions], sites)
        edits = self._with_merged_registers(edits, layout.guard_name)
        makers = (visit for at in images.folded for visit in chooser.makers.get(at, ()))
        instances = (module.scopes.instance_around.get(each.process.owner) for each in makers)
        return Patch(
            module.text.path,
            with_single_gaps(module.text, module.text.realigned(edits)),
            (*guard.macros, *guard.tests) if guard else (),
            [Piece(self._operators_of(each, chooser), layout.lengths[each]) for each in clusters],
            {images.result.origins[at]: name for at, name in layout.unit_names.items()},
            {each.hierarchicalPath for each in instances if each},
            layout.is_a_guess,
        )

    def _with_merged_registers(self, edits: list[Edit], guard: str) -> list[Edit]:
        module, remarks = self._module, self._log.registers
        blamed = list[Signal]()
        try:
            for merged, holder in self._merged.items():
                blamed = [merged]
                edits = with_moved_writes(module, merged, holder, edits, guard)
            blamed = list(self._merged)
            return with_joined_blocks(module, self._merged, edits)
        except InputError as error:
            origins = (remarks[each.name].register.origin for each in blamed)
            raise CannotEditError(error.cause, origins) from None

    def _operators_of(self, cluster: Cluster, chooser: Chooser) -> frozenset[Origin]:
        images = self._images
        owners = {owner for at in cluster.cone.uses for owner in images.owners.get(at, ())}
        return frozenset(
            filter(None, self._origins_with(owners & (images.folded | images.rewritten)))
        )

    def _dead_code(self, clusters: list[Cluster]) -> DeadCode:
        read = (match.named.signal for each in clusters for match in each.cone.matches)
        holders = (signal for each in self._merged.values() for signal, _ in each)
        needed = {signal.symbol.name for signal in (*read, *holders)}
        sites = [site for each in clusters for site in each.sites]
        needed.update(word for site in sites for word in _WORD.findall(" ".join(site.targets)))
        moved = (target for each in self._merged for target in targets_of(self._module, each))
        gone = [*_whole_extents(sites), *moved]
        return DeadCode(self._module, gone, needed, [each.name for each in self._merged])

    def _waive_unread(self, layout: Layout, clusters: list[Cluster], dead: DeadCode) -> None:
        """Give the signals that lost their last reader one that lint accepts."""
        module, top = self._module, self._module.scopes.top
        gone = _whole_extents([site for each in clusters for site in each.sites])
        gone += (each.extent for each in dead.deleted)
        reads = [(match.named.signal, match.span) for e in clusters for match in e.cone.matches]
        source, selects, positions = clusters[0].parts.names, list[Term](), []
        for signal, span in no_longer_read(module, gone, reads):
            if signal not in self._merged and (name := source.name_of(signal, top)):
                selects += reversed(
                    [Term(e.text, e.width) for e in selects_of(name, signal.symbol.type, span)]
                )
                positions.append(source.position(signal.symbol))
        gaps = Gaps(module, top)
        first = min(gaps.before(site.syntax) for each in clusters for site in each.sites)
        layout.add_unused_wire(max(first, gaps.after(positions)), selects)

    def _with_conditions(self, edits: list[Edit], sites: list[Site]) -> list[Edit]:
        """Say before the first edit which registers were merged, and when the module is right."""
        remarks = self._log.registers
        lines = [f"{e.name} is now kept in {remarks[e.name].physical}." for e in self._merged]
        lines += (f"The shared logic is right {each}." for each in self._conditions)
        if not lines:
            return edits
        gap = min(Gaps(self._module, self._module.scopes.top).before(each.syntax) for each in sites)
        comment = [f"// {plain_comment(line)}" for line in lines]
        return [self._module.text.lines_before(gap.offset, comment), *edits]


def _whole_extents(sites: list[Site]) -> list[Extent]:
    """List the text that is replaced in every iteration of the loops around it."""
    counts = Counter(site.extent for site in sites)
    return list(dict.fromkeys(e.extent for e in sites if counts[e.extent] == len(e.scope.copies)))
