"""The fronts of one design or many: area against delay, or against throughput."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from xlsshare.binding.mapper import NodeEquivalenceMapper
from xlsshare.errors import InputError, Place
from xlsshare.exploration import fronts, remarks
from xlsshare.exploration.executors import Dispatcher
from xlsshare.exploration.front_report import front_page
from xlsshare.exploration.points import Exploration, points_csv, points_json
from xlsshare.exploration.sweep import Series, sweep
from xlsshare.exploration.variants import Variant, variants_of
from xlsshare.flow.options import (
    Evaluator,
    Options,
    Synthesis,
    evaluator_for,
    named_operators,
    options_for,
    parse_bound,
    usual_target,
)
from xlsshare.flow.units import require_comparable
from xlsshare.ir.design import Design
from xlsshare.readers import load
from xlsshare.support.files import AnyPath, check_outputs, several, write_files
from xlsshare.support.inputs import add_inputs, guarding_inputs
from xlsshare.support.progress import tracked
from xlsshare.support.workers import local_executor
from xlsshare.writers import netlist_of, require_writable


@guarding_inputs()
def explore(
    designs: Any,
    out: AnyPath,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    max_delays: Iterable[float | str] = (),
    intervals: Iterable[int] = (),
    sequential: bool = False,
    reset: str | None = None,
    stream: Iterable[str] = (),
    spacing: Mapping[str, int] | None = None,
    steady: Iterable[str] = (),
    targets: Iterable[AnyPath] | None = None,
    keep: Iterable[str] = (),
    effort: str = "normal",
    mapper: NodeEquivalenceMapper | None = None,
    synthesize: Synthesis | None = None,
    cache: AnyPath | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    read: Callable[..., Design] = load,
    time_limit: float | None = None,
) -> Exploration:
    """Write each design's front to the folder `out`. A design that fails does not stop the rest.

    `designs` is one design, several, or a dict of them by name. Each is a path, a folder, a
    `Design`, a `pyrtl.Block`, or a function that makes one. With a `grid` such as
    `{"width": [8, 16]}`, each function or file is tried with every combination of parameters.

    What `optimize` gives with no options is always tried. `max_delays`, `intervals` and
    `sequential` add to that. `read` loads one path: a partial of `load` sets its options.
    With `stream`, each interval keeps those streams; `spacing` and `steady` add to `sequential`.
    After `time_limit` seconds, each point is the best that was proved by then.
    """
    out = Path(out)
    bounds = list(dict.fromkeys([None, *map(parse_bound, several(max_delays))]))
    common = {"effort": effort, "mapper": mapper, "jobs": jobs, "time_limit": time_limit}
    evaluator = evaluator_for(synthesize)
    models = several(usual_target(evaluator) if targets is None else targets)
    ports = {"stream": several(stream), "spacing": spacing, "steady": several(steady)}
    settings = list(_settings(models, several(intervals), sequential, reset, ports, common))
    for options, bound in product(settings, bounds):
        require_comparable(bound, options.model)
    variants = variants_of(designs, {} if grid is None else grid, read)
    series, failures = _series(variants, settings, several(keep), evaluator)
    check_outputs(out / name for name in ("points.json", "points.csv", "index.html"))

    jobs = settings[0].jobs if _can_be_sent(mapper) else 1
    store = out / "cache" if cache is None else Path(cache)
    with nullcontext(executor) if executor else local_executor(jobs) as running:
        dispatcher = Dispatcher(running, is_local=executor is None)
        solved = sweep(((one, bounds) for one in series), store, dispatcher)
        if bounds == [None]:
            spreads = ((one, one.spread()) for one in series if not one.failure)
            solved += sweep(spreads, store, dispatcher)

    candidates = [each for one in series if not one.failure for each in fronts.candidates_of(one)]
    if evaluator:
        candidates = fronts.measured(candidates, evaluator, settings[0].jobs, bounds)
    kept, files = list[fronts.Candidate](), dict[Path, str]()
    for each in fronts.on_fronts(candidates):
        try:
            kept.append(fronts.with_netlists(each, out, files))
        except InputError as error:
            each.series.fail(error)
    results = (result for one in series for result in one.solutions.values())
    found = Exploration(
        points=tuple(fronts.ranked([each.point for each in kept])),
        units={options.model.name: options.model.units for options in settings},
        failures=(*failures, *dict.fromkeys(one.failure for one in series if one.failure)),
        solved=solved,
        intervals=tuple(sorted({options.interval or 1 for options in settings})),
        reached_time_limit=any(result.reached_time_limit for result in results),
        unanswered=dispatcher.unanswered,
        missed_bounds=tuple(fronts.missed_bounds(each.point for each in candidates)),
        limits=tuple(dict.fromkeys(remarks.limits_of(kept))),
        hints=tuple(dict.fromkeys(remarks.hints_for(series, kept))),
        notes=tuple(dict.fromkeys(remarks.notes_on(kept))),
    )
    files[out / "points.json"] = points_json(found)
    files[out / "points.csv"] = points_csv(found.points)
    files[out / "index.html"] = front_page(found)
    write_files(files)
    return found


def _can_be_sent(mapper: NodeEquivalenceMapper | None) -> bool:
    """Say whether another process can load a mapper. It cannot load a class made in a function."""
    try:
        pickle.dumps(mapper)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True


def _settings(
    targets: Sequence[AnyPath],
    intervals: Sequence[int],
    sequential: bool,
    reset: str | None,
    ports: Mapping[str, Any],
    common: Mapping[str, Any],
) -> Iterator[Options]:
    """Yield the options for each target and interval, without `sequential` and then with it."""
    nothing = Design("", ())
    names = {options_for(nothing, target=target).model.name for target in targets}
    if len(names) != len(targets) or not targets:
        raise InputError("there must be a target, and no two may have the same name")
    for interval in intervals:
        options_for(nothing, interval=interval)  # refuses what is not an interval
    longer = sorted({interval for interval in intervals if interval and interval > 1})
    has_streams, has_promises = bool(ports["stream"]), bool(ports["spacing"] or ports["steady"])
    if not (sequential or longer or has_promises):
        options_for(nothing, reset=reset)  # refuses a reset that nothing would use
    if has_streams:
        options_for(
            nothing, interval=max(longer, default=None), **ports
        )  # refuses what cannot go with them
    for target, cycles in product(targets, (None, *longer)):
        modes: list[Mapping[str, Any]] = [{}, {"sequential": True}] if sequential else [{}]
        if cycles and has_streams:
            modes = [ports]
        elif has_promises and not (cycles or has_streams):
            modes = [{}, ports]
        for mode in modes:
            used = reset if cycles or mode else None
            yield options_for(nothing, target=target, interval=cycles, reset=used, **mode, **common)


def _series(
    variants: Sequence[Variant],
    settings: Sequence[Options],
    keep: Sequence[str],
    evaluator: Evaluator | None,
) -> tuple[list[Series], list[str]]:
    """Read the designs. Gives a series for each design and setting, and the reading errors."""
    series, failures = list[Series](), list[str]()
    with_registers = any(options.sequential for options in settings)
    for variant in tracked(variants, "reading"):
        try:
            design = variant.make()
            add_inputs(design.inputs)
            _require_netlist(design, is_measured=evaluator is not None)
            kept = named_operators(design, keep, with_registers=with_registers)
        except InputError as error:
            is_named = error.place is None or error.place.path == variant.name
            located = error.at(Place(variant.name))
            failures.append(str(located) if is_named else f"{variant.name}: {error}")
            continue
        series += [Series(variant, design, replace(each, kept=kept)) for each in settings]
    return series, failures


def _require_netlist(design: Design, *, is_measured: bool) -> None:
    """Raise InputError if a design needs Verilog, and has none. One from XLS can do with `.ir`."""
    if not fronts.is_from_xls(design):
        require_writable(design, Path("point.v"))
    elif is_measured:
        try:
            netlist_of(design, Path("point.v"))
        except InputError as error:
            raise InputError(f"--synthesize needs Verilog; {error.cause}", error.place) from None
