"""Turns clusters into edits: the new wires where they can stand, and each site's new text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

from xlsshare.errors import InputError
from xlsshare.ir.boundary import Memory
from xlsshare.ir.ops import Op
from xlsshare.patching.clusters import Cluster, UnwritableError
from xlsshare.patching.edits import SET_MARK, Edit, Extent, around
from xlsshare.patching.guards import Guard
from xlsshare.patching.lines import LINE_LENGTH, columns, filled, in_paragraphs, wrapped
from xlsshare.patching.naming import hints_for
from xlsshare.patching.outputs import guarded_types
from xlsshare.patching.parts import NamelessError
from xlsshare.patching.placing import Gap, Gaps
from xlsshare.patching.scopes import Scope
from xlsshare.patching.signals import Match
from xlsshare.patching.sites import Site, event_list
from xlsshare.patching.source import SourceModule
from xlsshare.patching.terms import Term
from xlsshare.patching.wires import Output, Unit, Wires, unused_wire
from xlsshare.readers.verilog.slang import NAMES, StatementKind, Syntax, SyntaxKind, tokens_of
from xlsshare.writers.names import Names
from xlsshare.writers.verilog.header import without_warnings
from xlsshare.writers.verilog.words import span


class UnevenLoopError(Exception):
    """The iterations of a `generate` loop would need different texts."""


class Choice(NamedTuple):
    """What a site reads, in those of its copies that pass some tests of their genvars."""

    tests: list[str]
    site: Site
    terms: list[Term]


class _Guarded(NamedTuple):
    """The logic that goes into one `generate` block, and the wires that it drives."""

    logic: list[str]
    outputs: list[str]
    names: Names


_LINES_OF_A_BLOCK = 4  # that a `generate` block adds to its logic


class Layout:
    """Writes the clusters of one module. Raises UnevenLoopError, UnwritableError and InputError."""

    def __init__(
        self,
        module: SourceModule,
        clusters: Sequence[Cluster],
        units: Mapping[int, Unit],
        guard: Guard | None,
        names: Names,
    ) -> None:
        self._module, self._text, self._units = module, module.text, units
        self.guard_name = names.fresh("SHARING") + SET_MARK if guard else ""
        self._mark, self._names = SET_MARK if guard else "", names
        self._guarded: dict[tuple[Scope, Gap], _Guarded] = {}
        self._lines: dict[Scope, dict[Gap, list[str]]] = {}
        self._choices: dict[Scope, dict[Extent, list[Choice]]] = {}
        self._events: dict[Scope, dict[Syntax, dict[str, None]]] = {}
        self._x_guards = Counter[Scope]()
        self.unit_names: dict[int, str] = {}
        self.lengths: dict[Cluster, float] = {}  # in lines that are added or changed
        self.is_a_guess = False  # some iteration of a loop got the text of the others
        if guard:
            self._declare_guard(guard, [site for each in clusters for site in each.sites])
        # Each iteration of a loop starts from the same names, so that all get the same text.
        in_loops: dict[Scope, Names] = {}
        for cluster in sorted(clusters, key=lambda each: len(each.scope.copies) > 1):
            is_repeated = len(cluster.scope.copies) > 1
            if is_repeated and cluster.scope not in in_loops:
                in_loops[cluster.scope] = deepcopy(names)
            try:
                self._write(cluster, in_loops[cluster.scope] if is_repeated else names)
            except NamelessError as error:
                raise UnwritableError(cluster.sites[0], error.cause) from None
        for (scope, gap), guarded in self._guarded.items():
            self._add_lines(scope, gap, self._generate_block(scope, gap, guarded))

    def add_unused_wire(self, earliest: Gap, selects: list[Term]) -> None:
        """Declare a wire that reads some bits, after the new logic."""
        top = self._module.scopes.top
        gap = max([earliest, *self._lines.get(top, ())])
        self._add_lines(
            top, gap, unused_wire(selects, self._names, self._text.step, self._room(gap))
        )

    def _add_lines(self, scope: Scope, gap: Gap, lines: list[str]) -> None:
        self._lines.setdefault(scope, {}).setdefault(gap, []).extend(lines)

    def _room(self, gap: Gap) -> int:
        return LINE_LENGTH - columns(self._text.indentation_before(gap.offset))

    def _declare_guard(self, guard: Guard, sites: list[Site]) -> None:
        top, text = self._module.scopes.top, self._text
        gap = min(Gaps(self._module, top).before(site.syntax) for site in sites)
        for each in (
            e for e in guard.parameters if (text.number_of(e.location) or 0) > gap.position
        ):
            raise InputError(f"its parameter {each.name} is declared after the code to edit")
        comments, lines = guard.comments(), guard.lines(self.guard_name, text.step)
        may_be_unread = all(map(self._module.members.is_conditional, (e.syntax for e in sites)))
        self._add_lines(top, gap, comments + (_waived(lines) if may_be_unread else lines))

    # New wires

    def _write(self, cluster: Cluster, names: Names) -> None:
        """Write a cluster before its first site, or else declare only its outputs there."""
        gaps, source = Gaps(self._module, cluster.scope), cluster.parts.names
        first = min(gaps.before(site.syntax) for site in cluster.sites)
        trial = self._wires(cluster, deepcopy(names), {}, first)
        for runs in (runs for site in cluster.sites for runs in site.values):
            trial.term(runs)
        read = [
            *(match.named.signal.symbol for match in cluster.cone.matches),
            *trial.constants_read,
        ]
        last = gaps.after(
            [*map(source.position, read), *(gaps.unnamed_blocks() if self._mark else ())]
        )
        last = max(first, last)
        is_apart = last > first or (bool(self._mark) and not self._only_renames(cluster))
        outputs = self._outputs(cluster, first) if is_apart else {}
        hints = hints_for(outputs, self._text)
        wires = self._wires(cluster, names, hints, last)
        counts = Counter(tuple(runs) for site in cluster.sites for runs in site.values)
        for site in cluster.sites:
            controls = list(filter(None, (event_list(each.owner) for each in site.processes)))
            if is_apart:
                events = [wires.outputs[each] for each in outputs[site]]
                terms = [
                    Term(wires.outputs[e], _width(e), is_signed="signed" in e.type)
                    for e in outputs[site]
                ]
            elif controls:
                written = [wires.of_wires(runs) for runs in site.values]
                terms, events = [e for e, _ in written], [e for _, own in written for e in own]
            else:
                terms = [
                    wires.repeated_term(runs) if counts[tuple(runs)] > 1 else wires.term(runs)
                    for runs in site.values
                ]
                events = []
            choices = self._choices.setdefault(cluster.scope, {}).setdefault(site.extent, [])
            choices.append(Choice(site.scope.tests_from(cluster.scope), site, terms))
            for control in controls:
                added = self._events.setdefault(cluster.scope, {}).setdefault(control, {})
                added |= dict.fromkeys(events)
        declared = [f"wire {output.type}{name};" for output, name in wires.outputs.items()]
        logic, is_guarded = wires.lines(), is_apart and bool(self._mark)
        is_conditional = self._module.members.is_conditional
        may_be_unread = cluster.scope.parent is None and any(
            is_conditional(site.syntax) for site in cluster.sites
        )
        self._add_lines(cluster.scope, first, _waived(declared) if may_be_unread else declared)
        if is_guarded:
            guarded = self._guarded.setdefault((cluster.scope, last), _Guarded([], [], names))
            guarded.logic.extend(logic)
            guarded.outputs.extend(wires.outputs.values())
        else:
            self._add_lines(cluster.scope, last, logic)
        self.unit_names |= wires.unit_names
        nodes = (cluster.parts.graph.nodes[at] for at in cluster.cone.uses)
        self._x_guards[cluster.scope] += sum(e.width for e in nodes if e.op is Op.TWO_STATE)
        self._x_guards[cluster.scope] += len(wires.settled)
        changed = sum(1 + self._text[site.extent].count("\n") for site in cluster.sites)
        added_lines = len(declared) + len(logic) + _LINES_OF_A_BLOCK * is_guarded
        self.lengths[cluster] = (added_lines + changed) / len(cluster.scope.copies)

    def _only_renames(self, cluster: Cluster) -> bool:
        """Say whether each site reads a whole signal for another that is declared with its type.

        The two are alike under all parameters, so no wire needs to stand between.
        """
        top = self._module.scopes.top
        for site in cluster.sites:
            code = site.visit.code if site.visit else None
            if code is None or code.kind not in NAMES or event_list(site.processes[0].owner):
                return False
            part, *others = cluster.parts.of(site.values[0])
            if others or not isinstance(part, Match) or part.is_inverted:
                return False
            pair = code.symbol, part.named.signal.symbol
            if part.span.width != part.named.signal.width or any(
                self._module.scopes.of.get(each) is not top for each in pair
            ):
                return False
            one, other = (tokens_of(each.declaredType.typeSyntax) for each in pair)
            if [e.rawText for e in one] != [e.rawText for e in other]:
                return False
        return True

    def _wires(
        self, cluster: Cluster, names: Names, outputs: Mapping[Output, str], gap: Gap
    ) -> Wires:
        module, source = self._module, cluster.parts.names
        visits = (each for site in cluster.sites if site.visit for each in site.visit.walk())
        memories = {each.name for each in module.entity.each(Memory)}
        arrays = {
            each.name: each for each in module.draft.signals.values() if each.name in memories
        }
        constants, step = source.constants_in(visits), self._text.step
        room = self._room(gap) - columns(step) * bool(self._mark)
        wires = Wires(
            cluster.parts, cluster.cone, names, self._units, constants, arrays, step, room
        )
        wires.write(outputs, self._mark)
        return wires

    def _outputs(self, cluster: Cluster, gap: Gap) -> dict[Site, list[Output]]:
        """Choose a wire for each value of each site. Sites share one if its type suits them all."""
        found: dict[Site, list[Output]] = {}
        for site in cluster.sites:
            found[site] = []
            for runs in map(tuple, site.values):
                types = [span(sum(run.width for run in runs))]
                if self._mark and site.context:
                    types = guarded_types(self._module, site, self.guard_name, gap.position)
                known = {each for own in found.values() for each in own}
                fitting = [Output(runs, each) for each in types]
                found[site].append(next((e for e in fitting if e in known), fitting[0]))
        return found

    def _generate_block(self, scope: Scope, gap: Gap, guarded: _Guarded) -> list[str]:
        """Put logic under the guard. With other parameters its selects might be out of range."""
        step, is_inside = self._text.step, scope.parent is not None
        logic, outputs, names = guarded
        targets = f"{{{', '.join(outputs)}}}" if outputs[1:] else outputs[0]
        zeros = wrapped(f"assign {targets} = 0;", step, self._room(gap) - columns(step))
        used, idle = (names.fresh(hint) + SET_MARK for hint in ("gen_shared", "gen_not_shared"))
        return [
            f"{'' if is_inside else 'generate '}if ({self.guard_name}) begin : {used}",
            *(step + line for line in logic),
            f"end else begin : {idle}",
            *(step + line for line in zeros),
            "end" if is_inside else "end endgenerate",
        ]

    # Edits

    def edits(self, *, may_guess: bool) -> list[Edit]:
        """List the edits. Those inside a loop are the same for every iteration, and come once.

        With `may_guess`, the text that most iterations need is given to the others too.
        """
        scopes = dict.fromkeys([*self._lines, *self._choices])
        by_scope = {scope: tuple(self._edits_in(scope)) for scope in scopes}
        typical: list[Scope] = []
        for first in dict.fromkeys(scope.copies[0] for scope in scopes):
            texts = Counter(by_scope[each] for each in first.copies if each in by_scope)
            ((commonest, count),) = texts.most_common(1)
            self.is_a_guess |= count < len(first.copies)
            if 2 * count <= len(first.copies) or (self.is_a_guess and not may_guess):
                raise UnevenLoopError
            typical.append(next(each for each in first.copies if by_scope.get(each) == commonest))
            # The proof of a guess says nothing of x, so no iteration may lose a guard against it.
            if any(self._x_guards[each] > self._x_guards[typical[-1]] for each in first.copies):
                raise UnevenLoopError
        extents = sorted(extent for scope in typical for extent in self._choices.get(scope, ()))
        for one, other in pairwise(extents):
            if one == other or (self.is_a_guess and one.end > other.start):
                raise UnevenLoopError
        return [edit for scope in typical for edit in by_scope[scope]]

    def _edits_in(self, scope: Scope) -> Iterator[Edit]:
        for gap, lines in self._lines.get(scope, {}).items():
            spaced = list(in_paragraphs(lines)) if self._text.has_empty_lines else lines
            yield from [self._text.lines_before(gap.offset, spaced)] * bool(lines)
        for choices in self._choices.get(scope, {}).values():
            site = choices[0].site
            copies = [each for each in site.scope.copies if scope in each.path]
            is_everywhere = len(choices) == len(copies)
            if is_everywhere and all(each.terms == choices[0].terms for each in choices):
                choices = [choices[0]._replace(tests=[])]
            keeps_original = bool(self._mark) or not is_everywhere
            yield from self._replacement(site, choices, keeps_original=keeps_original)
        for control, added in self._events.get(scope, {}).items():
            yield self._added_events(control, list(added))

    def _added_events(self, control: Syntax, names: list[str]) -> Edit:
        """Add wires to the list of signals that a block waits for."""
        text, at = self._text, self._text.written_at(control.getLastToken())
        assert at
        joint = " or" if any(each.rawText == "or" for each in tokens_of(control)) else ","
        old = text.text[text.line_start(at.start) : at.start].expandtabs(4)
        pieces = [*(each + joint for each in (old, *names[:-1])), *names[-1:]] if names else [old]
        indent = text.indentation(at.start) + text.step
        rows = filled(pieces, LINE_LENGTH - columns(indent))
        return Edit(at.start, at.start, f"\n{indent}".join(rows).removeprefix(old))

    def _replacement(
        self, site: Site, choices: list[Choice], *, keeps_original: bool
    ) -> list[Edit]:
        tests = [" && ".join(filter(None, [self.guard_name, *each.tests])) for each in choices]
        if site.visit is None:
            if keeps_original or choices[1:]:
                raise UnwritableError(site, "an instance in a loop would have to go")
            joint = "\n" + self._text.indentation(site.extent.start)
            return [Edit(*site.extent, joint.join(_assignments(choices[0])))]
        texts = [self._expression(e) if site.context else self._statement(e) for e in choices]
        if set(texts) == {self._text[site.extent]}:  # as for a register that only narrowed
            return []
        last = "" if keeps_original else texts.pop()
        if site.context is None:
            gap = (
                "\n" + self._text.indentation(site.extent.start)
                if "\n" in self._text[site.extent]
                and not (self._text.has_else_beside_end and all(e.endswith("end") for e in texts))
                else " "
            )
            before = "".join(
                f"if ({t}) {text}{gap}else " for t, text in zip(tests, texts, strict=False)
            )
            return (
                around(site.extent, before, "")
                if keeps_original
                else [Edit(*site.extent, before + last)]
            )
        start, end = site.extent
        gap = f"\n{self._text.indentation(start)}{self._text.step}" if choices[2:] else " "
        before = "".join(f"{t} ? {text} :{gap}" for t, text in zip(tests, texts, strict=False))
        has_parentheses = (
            site.syntax.kind == SyntaxKind.ParenthesizedExpression and self._text.text[start] == "("
        )
        if keeps_original and has_parentheses:
            inside = self._text[site.extent][1:]
            return around(Extent(end - len(inside.lstrip(" ")), end - 1), before, "")
        stands_alone = site.context.stands_alone or self._text.is_in_parentheses(site.syntax)
        opening, closing = ("(", ")") if before and not stands_alone else ("", "")
        if keeps_original:
            return around(site.extent, opening + before, closing)
        return [Edit(start, end, opening + before + last + closing)]

    def _expression(self, choice: Choice) -> str:
        """Write a value with the width and the sign of the expression that it replaces."""
        (term,), context, visit = choice.terms, choice.site.context, choice.site.visit
        assert context and visit
        is_signed = visit.code.type.isSigned
        is_in_a_choice = bool(self._mark or choice.tests)
        if context.is_assigned and not context.is_extended and not is_in_a_choice:
            return term.text
        if is_signed:
            return term.signed
        is_safe = term.width == 1 or not context.is_extended
        if (term.is_signed and not self._mark) or (term.operator and not is_safe):
            return term.alone
        return term.text if context.stands_alone and not is_in_a_choice else term.operand

    def _statement(self, choice: Choice) -> str:
        lines, site = _assignments(choice), choice.site
        if len(lines) == 1:
            return lines[0]
        parent = site.visit and site.visit.parent
        indent, step = "\n" + self._text.indentation(site.extent.start), self._text.step
        if parent and parent.code.kind == StatementKind.List and not (self._mark or choice.tests):
            return indent.join(lines)
        return "".join(["begin", *(indent + step + line for line in lines), indent, "end"])


def _waived(declarations: list[str]) -> list[str]:
    """Keep lint quiet about names that only one branch of an `ifdef reads."""
    return without_warnings("UNUSED", declarations)


def _assignments(choice: Choice) -> list[str]:
    pairs = zip(choice.site.targets, choice.terms, strict=True)
    return [f"{target} {term.text};" for target, term in pairs]


def _width(output: Output) -> int:
    return sum(run.width for run in output.runs)
