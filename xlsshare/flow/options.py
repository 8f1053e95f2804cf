"""What the user asked of an optimization, checked."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from xlsshare import limits
from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.binding.mappings import default_mapper
from xlsshare.cost.families import FAMILIES
from xlsshare.cost.model import CostModel, load_model
from xlsshare.errors import InputError
from xlsshare.flow.cache.store import Cache, CacheFolder
from xlsshare.ir.boundary import Register
from xlsshare.ir.design import Design
from xlsshare.ir.graph import Origin
from xlsshare.scheduling.problem import DSP, UNIT_KINDS
from xlsshare.support.deadline import deadline_after
from xlsshare.support.files import AnyPath, several
from xlsshare.support.workers import available_cores
from xlsshare.tools.synthesis import CachedSynthesis, FpgaSynthesis
from xlsshare.transforms.context import Effort, Style

Evaluator = Callable[[str], tuple[float, float]]  # from Verilog text, to area and picoseconds
Synthesis = AnyPath | Iterable[AnyPath] | Evaluator

LARGEST_RATIO = 20  # a larger bare number is far more likely to be a time without its unit


EFFORTS = {
    "low": Effort(beam=0, cluster=20, exact=0, separators=2, windows=0, adder_tries=0),
    "normal": Effort(beam=8, cluster=20, exact=4, separators=6, windows=4, adder_tries=6),
    "high": Effort(beam=40, cluster=32, exact=32, separators=16, windows=20, adder_tries=100),
}
CHECKS = ("prove", "simulate", "off")


class Bound(NamedTuple):
    """A limit on the longest path: a ratio to the original's, or picoseconds."""

    value: float
    is_ratio: bool

    def picoseconds(self, longest: float) -> float:
        return self.value * longest if self.is_ratio else self.value


def parse_bound(bound: float | str) -> Bound:
    """Parse a delay bound: a ratio to the original's longest path, or a time in ps or ns."""
    number, unit = re.split(r"(?=[pn]s$|$)", str(bound).strip().lower())[:2]
    try:
        value = float(number) * (1000 if unit == "ns" else 1)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e12:
        raise InputError(f"the delay bound must be a ratio (1.1) or a time (2500ps), not {bound!r}")
    if not unit and value > LARGEST_RATIO:
        raise InputError(
            f"a bare delay bound is a ratio, at most {LARGEST_RATIO}: write {bound}ps for a time"
        )
    return Bound(value, not unit)


@dataclass(frozen=True)
class Options:
    """The settings of one optimization, in the form that the flow uses."""

    model: CostModel
    mapper: NodeEquivalenceMapper
    bound: Bound | None
    kept: frozenset[Origin]
    effort: Effort
    check: str
    jobs: int
    dump: Path | None = None  # a folder for the graph after each pass
    sequential: bool = False
    reset: str | None = None
    assume: tuple[str, ...] = ()
    trust_assertions: bool = False
    interval: int | None = None  # with none, the least that `max_units` allows
    max_units: Mapping[str, int] = field(default_factory=dict)
    streams: tuple[str, ...] = ()  # a glob for the ports of each
    spacing: Mapping[str, int] = field(default_factory=dict)  # by strobe
    steady: tuple[str, ...] = ()  # globs
    # Whether to look for idle cycles, or hint at them. That makes a netlist, and never an edit.
    seeks_idle_cycles: bool = False
    style: Style = "smallest"
    keep_hierarchy: bool = False
    evaluator: Evaluator | None = None
    # Whether to try only the bound itself. That is quick, but a looser one may then do worse.
    is_bound_direct: bool = False
    must_pay: bool = True  # or else the best candidate is taken even if it is no smaller
    is_for_people: bool = True  # or else no time is spent on making the steering easy to read
    deadline: float = math.inf  # as `time.monotonic()` counts
    cache: Cache | None = None
    keeps_graphs: bool = False  # of a tree's modules after they are proved, for the report page
    may_cut: bool = True  # a large graph into regions, whose transformations are not kept
    unit_numbers: tuple[int, int] = (0, 1)  # in the names of shared units: the first, and the step
    memo: dict[object, object] | None = None  # for the passes' answers, if regions share them

    @property
    def asks_for_a_schedule(self) -> bool:
        return bool(self.interval or self.max_units or self.spacing or self.steady)

    @property
    def speaks_of_the_top(self) -> bool:
        """Whether any option is about the top's ports, state or reset."""
        has_facts = self.sequential or bool(self.assume) or self.trust_assertions
        return has_facts or self.asks_for_a_schedule

    def unscheduled(self) -> "Options":
        """Return these options without those that spread work over cycles."""
        return replace(
            self,
            interval=None,
            max_units={},
            streams=(),
            spacing={},
            steady=(),
            seeks_idle_cycles=False,
        )

    def for_a_part(self) -> "Options":
        """Return these options without those about the top's ports, state or reset."""
        return replace(
            self.unscheduled(),
            model=replace(self.model, counts_registers=False),
            sequential=False,
            reset=None,
            assume=(),
            trust_assertions=False,
        )


def options_for(
    design: Design,
    *,
    max_delay: float | str | None = None,
    target: AnyPath | None = None,
    keep: Iterable[str] = (),
    effort: str = "normal",
    verify: str = "prove",
    jobs: int | None = None,
    mapper: NodeEquivalenceMapper | None = None,
    dump: AnyPath | None = None,
    sequential: bool = False,
    reset: str | None = None,
    assume: Iterable[str] = (),
    trust_assertions: bool = False,
    interval: int | None = None,
    max_units: Mapping[str, int] | None = None,
    stream: Iterable[str] = (),
    spacing: Mapping[str, int] | None = None,
    steady: Iterable[str] = (),
    keep_hierarchy: bool = False,
    synthesize: Synthesis | None = None,
    time_limit: float | None = None,
    cache: AnyPath | None = None,
) -> Options:
    """Check the keywords of `optimize`, which only this declares, and return them as options."""
    for name, value, allowed in (("effort", effort, EFFORTS), ("verify", verify, CHECKS)):
        if value not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}")
    streams, spacing, steady = tuple(several(stream)), dict(spacing or {}), tuple(several(steady))
    _require_one_contract(interval, max_units or {}, streams, spacing, steady)
    if streams and (several(assume) or trust_assertions):
        raise InputError("--stream changes the cycles that an assumption is about; leave it out")
    sequential = bool(sequential or streams or spacing or steady)
    if reset is not None and not (sequential or interval or max_units):
        raise InputError("a reset is named only for --sequential or --interval")
    if keep_hierarchy and design.source is None:
        raise InputError("only a Verilog design can be written as a tree or a patch", design.place)
    evaluator = evaluator_for(synthesize)
    model = load_model(usual_target(evaluator) if target is None else target)
    _require_schedule(interval, max_units or {}, model)
    return Options(
        model=replace(model, counts_registers=sequential),
        mapper=mapper or default_mapper(),
        bound=None if max_delay is None else parse_bound(max_delay),
        kept=named_operators(design, keep, with_registers=sequential),
        effort=EFFORTS[effort],
        check=verify,
        jobs=jobs or available_cores(),
        dump=None if dump is None else Path(dump),
        sequential=sequential,
        reset=reset,
        assume=tuple(several(assume)),
        trust_assertions=trust_assertions,
        interval=interval,
        max_units=dict(max_units or {}),
        streams=streams,
        spacing=spacing,
        steady=steady,
        seeks_idle_cycles=bool(spacing or steady or not keep_hierarchy),
        keep_hierarchy=keep_hierarchy,
        evaluator=evaluator,
        deadline=deadline_after(time_limit),
        cache=None if cache is None else CacheFolder(Path(cache)),
    )


def evaluator_for(synthesize: Synthesis | None) -> Evaluator | None:
    if callable(synthesize):
        return synthesize
    libraries = [Path(path) for path in several(synthesize)] if synthesize else []
    families = [str(path) for path in libraries if str(path) in FAMILIES]
    if families and len(libraries) > 1:
        raise InputError(f"synthesis for {families[0]} cannot go with another family or a library")
    if families:
        return FpgaSynthesis(families[0])
    return CachedSynthesis(libraries) if libraries else None


def usual_target(evaluator: Evaluator | None) -> str:
    """Name the cost model for a user who names none: that of the FPGA on which they measure."""
    return evaluator.family if isinstance(evaluator, FpgaSynthesis) else "sky130"


def _require_schedule(interval: int | None, max_units: Mapping[str, int], model: CostModel) -> None:
    """Raise InputError for an interval or a limit on units that is not allowed."""
    if interval is not None and not (type(interval) is int and 1 <= interval <= limits.INTERVAL):
        wanted = f"a whole number from 1 to {limits.INTERVAL}"
        raise InputError(f"the interval must be {wanted}, not {interval!r}")
    for kind, count in max_units.items():
        if kind not in (kinds := (*UNIT_KINDS, DSP)):
            raise InputError(f"a kind of unit is one of {', '.join(kinds)}, not {kind!r}")
        if kind == DSP and not model.family:
            wanted = f"a target with multiplier blocks ({', '.join(FAMILIES)})"
            raise InputError(f"a limit on {DSP} needs {wanted}, not {model.name}")
        if type(count) is not int or count < 1:
            raise InputError(f"the limit on {kind} units must be 1 or more, not {count!r}")


def _require_one_contract(
    interval: int | None,
    max_units: Mapping[str, int],
    streams: Sequence[str],
    spacing: Mapping[str, int],
    steady: Sequence[str],
) -> None:
    """Raise InputError for options on streams and strobes that do not go together."""
    takes_steps = (interval or 1) > 1 or bool(max_units)
    if streams and (interval or 1) == 1:
        raise InputError("--stream needs an --interval of 2 or more: the cycles for each beat")
    if spacing and takes_steps:
        raise InputError(
            "--spacing keeps every cycle, so it cannot go with --interval or --max-units"
        )
    if steady and takes_steps and not streams:
        raise InputError("--steady goes with --stream, or with --sequential and no --interval")
    for strobe, cycles in spacing.items():
        if type(cycles) is not int or cycles < 2:
            cause = f"a spacing of {cycles!r} leaves {strobe} no idle cycle"
            raise InputError(f"{cause}; it must be a whole number, 2 or more")


def named_operators(
    design: Design, globs: Iterable[str], *, with_registers: bool = False
) -> frozenset[Origin]:
    """Find the operators whose names match these globs. A glob that matches none is an error."""
    patterns, origins, found = several(globs), set[Origin](), set[Origin]()
    if not patterns:
        return frozenset()
    for entity in design.entities:
        pairs = zip(entity.graph.nodes, entity.graph.origins, strict=True)
        origins.update(origin for node, origin in pairs if origin and node.is_operator)
        if with_registers:
            origins.update(Origin(each.name, each.place) for each in entity.each(Register))
    for glob in patterns:
        named = {each for each in origins if each.name == glob or fnmatchcase(each.name, glob)}
        if not named:
            cause = f"no operator is named {glob!r}; `xlsshare explain` lists them"
            raise InputError(cause, design.place)
        found |= named
    return frozenset(found)
