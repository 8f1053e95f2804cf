"""The area-delay front of one design or many."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.exploration.cache import Cache
from xlsshare.exploration.canonical_form import CanonicalForm
from xlsshare.exploration.executors import on_this_machine
from xlsshare.exploration.sweep import Series, sweep
from xlsshare.flow.options import Options, named_operators, options_for, parse_bound
from xlsshare.flow.output import output_for
from xlsshare.flow.points import Exploration, Point, front, points_csv, points_json
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import digest_of, fingerprint
from xlsshare.mappings.mapper import NodeEquivalenceMapper
from xlsshare.readers import SUFFIXES, load
from xlsshare.report.front import front_page
from xlsshare.support.files import AnyPath, several, write_files
from xlsshare.support.progress import tracked
from xlsshare.tools import synthesis
from xlsshare.writers import require_writable


def explore(
    designs: AnyPath | Design | Iterable[AnyPath | Design],
    out: AnyPath,
    *,
    max_delays: Iterable[float | str] = (),
    targets: Iterable[AnyPath] = ("sky130",),
    keep: Iterable[str] = (),
    effort: str = "normal",
    mapper: NodeEquivalenceMapper | None = None,
    synthesize: AnyPath | None = None,
    cache: AnyPath | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
    read: Callable[[Path], Design] = load,
) -> Exploration:
    """Write each design's front to the folder `out`. A design that fails does not stop the rest.

    A path may be a folder of designs. `read` loads one: a partial of `load` sets its options.
    """
    out, bounds = Path(out), [parse_bound(bound) for bound in several(max_delays)]
    nothing = Design("", ())
    settings = [
        options_for(nothing, target=t, effort=effort, mapper=mapper, jobs=jobs)
        for t in several(targets)
    ]
    if len({options.model.name for options in settings}) != len(settings) or not settings:
        raise InputError("there must be a target, and no two may have the same name")
    if synthesize:
        synthesis.require_liberty(Path(synthesize))
    series, failures = _series(list(_listed(several(designs))), settings, several(keep), read)
    store = Cache(out / "cache" if cache is None else Path(cache))
    with nullcontext(executor) if executor else on_this_machine(settings[0].jobs) as running:
        solved = sweep(((one, bounds or [None]) for one in series), store, running)
        solved += sweep(
            ((s, s.spread()) for s in series if not bounds and not s.failure), store, running
        )
    points, files = list[Point](), dict[Path, str]()
    for one in series:
        try:
            points += [] if one.failure else list(_front_of(one, out, files))
        except InputError as error:
            one.failure = str(error.at(Place(one.path)))
    failures += dict.fromkeys(one.failure for one in series if one.failure)
    points = _ranked(points)
    if synthesize:
        points = _measured(
            points, [files[out / p.verilog] for p in points], Path(synthesize), settings[0].jobs
        )
    units = {options.model.name: options.model.units for options in settings}
    found = Exploration(tuple(points), units, tuple(failures), solved)
    pages = {
        "points.json": points_json(found),
        "points.csv": points_csv(points),
        "index.html": front_page(found),
    }
    write_files(files | {out / name: text for name, text in pages.items()})
    return found


def _listed(sources: Iterable[AnyPath | Design]) -> Iterator[Path | Design]:
    """The designs to explore, with each folder replaced by the designs in it."""
    for source in sources:
        if isinstance(source, Design):
            yield source
        elif not (path := Path(source)).is_dir():
            yield path
        elif inside := sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES):
            yield from inside
        else:
            raise InputError("there is no design in this folder", Place(str(path)))


def _series(
    sources: Sequence[Path | Design],
    settings: Sequence[Options],
    keep: Sequence[str],
    read: Callable[[Path], Design],
) -> tuple[list[Series], list[str]]:
    """Read the designs. Gives a series for each design and target, and the reading errors."""
    series, failures, labels = list[Series](), list[str](), set[str]()
    for source in tracked(sources, "reading"):
        label = source.path or source.name if isinstance(source, Design) else str(source)
        if label in labels and not isinstance(source, Design):
            continue
        labels.add(label := f"{label} ({len(labels) + 1})" if label in labels else label)
        try:
            design = source if isinstance(source, Design) else read(source)
            require_writable(design, Path("point.v"))
            canonical = CanonicalForm(design, named_operators(design, keep))
        except InputError as error:
            failures.append(str(error.at(Place(label))))
        else:
            series += [Series(label, design, canonical, options) for options in settings]
    return series, failures


def _front_of(series: Series, out: Path, files: dict[Path, str]) -> Iterator[Point]:
    """Give the points on a series' front, and add their netlists to `files`.

    Equal results of one design are the same files.
    """
    tightest = sorted(series.solutions.items(), key=lambda item: (item[0] is None, item[0]))
    entries = ((round(s.delay, 1), round(s.area, 1), (bound, s)) for bound, s in tightest)
    for bound, solution in front(entries):
        pairs = zip(series.design.entities, solution.graphs, strict=True)
        entities = tuple(
            entity.with_graph(series.canonical.with_own_names(graph)) for entity, graph in pairs
        )
        design = replace(series.design, entities=entities)
        mark = fingerprint(design)
        stem = re.sub(r"\W+", "_", Path(series.path).stem, flags=re.ASCII)[:64]
        name = f"netlists/{stem}-{digest_of(series.path).hex()[:6]}/{mark[:15]}"
        files[out / f"{name}.v"] = output_for(design, out / f"{name}.v").text
        with suppress(InputError):
            files[out / f"{name}.py"] = output_for(design, out / f"{name}.py").text
        yield Point(
            series.path,
            series.options.model.name,
            bound and f"{bound.value:g}{'' if bound.is_ratio else 'ps'}",
            area=round(solution.area, 1),
            delay=round(solution.delay, 1),
            original_area=round(solution.original[0], 1),
            original_delay=round(solution.original[1], 1),
            folds=solution.folds,
            verdict=solution.verdict,
            fingerprint=mark,
            verilog=f"{name}.v",
            pyrtl=f"{name}.py" if out / f"{name}.py" in files else None,
        )


def _ranked(points: Sequence[Point]) -> list[Point]:
    """Mark the points that are on their target's front over all designs."""
    best = {
        spot
        for target in dict.fromkeys(point.target for point in points)
        for spot in front(
            (p.delay, p.area, (target, p.delay, p.area)) for p in points if p.target == target
        )
    }
    return [replace(p, overall=(p.target, p.delay, p.area) in best) for p in points]


def _measured(
    points: Sequence[Point], texts: Sequence[str], liberty: Path, jobs: int
) -> list[Point]:
    """Add synthesized figures to the points. Equal netlists are synthesized once."""
    alike = dict(zip((point.fingerprint for point in points), texts, strict=True))
    costs = synthesis.measure_all(
        partial(synthesis.synthesize, liberty=liberty), alike.values(), jobs
    )
    measured = (costs[alike[point.fingerprint]] for point in points)
    return [
        replace(p, measured_area=cost.area, measured_delay=cost.delay)
        for p, cost in zip(points, measured, strict=True)
    ]
