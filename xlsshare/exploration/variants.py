"""Turns what the user gave `explore` into designs, each with a name and its parameters."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from xlsshare.errors import InputError, Place
from xlsshare.exploration.points import Parameter
from xlsshare.ir.design import Design
from xlsshare.readers import SUFFIXES, load
from xlsshare.readers.python_inputs import noting_inputs_of
from xlsshare.support.files import FileList, as_source, several

Reader = Callable[..., Design]
_WITH_PARAMETERS = (".v", ".sv", ".f", ".py", ".x")


class Variant(NamedTuple):
    """One design to explore. It is made only when needed, so that one may fail alone."""

    name: str
    stem: str  # for the folder of its netlists
    parameters: Mapping[str, Parameter]
    make: Callable[[], Design]


def variants_of(designs: Any, grid: Mapping[str, Any], read: Reader) -> list[Variant]:
    """List each design at each point of the grid, under names that all differ."""
    found: dict[str, Variant] = {}
    combinations = _combinations(grid)
    for name, stem, source in _named(designs):
        if grid and not _takes_parameters(source):
            cause = (
                "a grid needs a function, or a file of Verilog, Python or DSLX, to set its values"
            )
            raise InputError(cause, Place(name))
        for values in combinations:
            parameters = {key: _storable(value) for key, value in values.items()}
            spelled = ", ".join(f"{key}={value}" for key, value in parameters.items())
            own = first = f"{name} ({spelled})" if parameters else name
            number = len(found)
            while own in found:
                number += 1
                own = f"{first} ({number})"
            found[own] = Variant(own, stem, parameters, partial(_made, source, values, read))
    if not found:
        raise InputError("there is no design to explore")
    return list(found.values())


def _combinations(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    """List every choice of one value for each parameter. An empty grid has one choice."""
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise InputError('a grid has the values of each parameter, as in {"width": [8, 16]}')
    values = {name: several(each) for name, each in grid.items()}
    for name, each in values.items():
        if not each:
            raise InputError(f"the grid has no value for {name!r}")
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def _named(designs: Any) -> Iterator[tuple[str, str, Any]]:
    """Yield the name, stem and source of each design. A path that is given twice comes once."""
    if isinstance(designs, Mapping):
        for name, source in designs.items():
            yield str(name), str(name), as_source(source) if _is_path(source) else source
        return
    paths = set()
    for source in _with_folders_opened([designs] if _is_block(designs) else several(designs)):
        if isinstance(source, Path | FileList):
            if source not in paths:
                paths.add(source)
                yield os.fspath(source), Path(source).stem, source
        elif isinstance(source, Design):
            name = source.path or source.name
            yield name, Path(name).stem, source
        else:
            name = getattr(source, "__name__", "design") if callable(source) else "block"
            yield name, name, source


def _with_folders_opened(sources: Iterable[Any]) -> Iterator[Any]:
    """Yield the sources, with each path as a `Path`, and each folder replaced by its designs."""
    for source in sources:
        if not _is_path(source) or isinstance(source, FileList):
            yield source
        elif not (path := Path(source)).is_dir():
            yield path
        elif inside := sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES):
            yield from inside
        else:
            raise InputError("there is no design in this folder", Place(str(path)))


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _is_block(source: object) -> bool:
    """Say whether a source is a `pyrtl.Block`, which is iterable, but is one design."""
    return hasattr(source, "wirevector_set")


def _takes_parameters(source: object) -> bool:
    if isinstance(source, Path):
        return source.suffix.lower() in _WITH_PARAMETERS
    return isinstance(source, FileList) or callable(source)


def _storable(value: object) -> Parameter:
    """Convert a parameter's value for JSON. A function or a class becomes its name."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    return str(getattr(value, "__name__", value))


def _made(source: Any, parameters: Mapping[str, Any], read: Reader) -> Design:
    """Return the design that a path, a function or a block gives with these parameters."""
    if callable(source):
        source, parameters = _generated(source, parameters), {}
    if isinstance(source, Design):
        return source
    if not _is_path(source):
        return load(source)
    if not parameters:
        return read(source)
    fixed = read.keywords.get("parameters") if isinstance(read, partial) else None
    return read(source, parameters={**(fixed or {}), **parameters})


def _generated(generator: Callable[..., Any], parameters: Mapping[str, Any]) -> Any:
    """Call a user's function. Return its result, or else the PyRTL block that it filled."""
    import pyrtl

    try:
        with noting_inputs_of(), pyrtl.set_working_block(pyrtl.Block(), no_sanity_check=True):
            made = generator(**parameters)
            return pyrtl.working_block() if made is None else made
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{type(error).__name__}: {error}") from None
