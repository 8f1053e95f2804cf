"""Solved points on disk. An entry appears whole, and one that is damaged counts as missing.

An entry is not trusted. It holds its result's transformations, which the checker proves again.
"""

import inspect
import json
import math
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xlsshare import __version__
from xlsshare.binding.mapper import EquivalenceMapping
from xlsshare.exploration.encoding import (
    graph_from_json,
    graph_to_json,
    transformations_from_json,
    transformations_to_json,
)
from xlsshare.flow.options import Options
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import digest_of, fingerprint
from xlsshare.ir.graph import Graph
from xlsshare.proof.transformations import Transformation
from xlsshare.report.results import Verdict
from xlsshare.support.files import write_files

FORMAT = 2  # version 1 has no transformations


class Solution(NamedTuple):
    """A result for a nameless design, with its estimates."""

    graphs: Sequence[Graph]  # one for each entity
    area: float
    delay: float
    original: tuple[float, float]  # its area and delay
    folds: int
    transformations: Sequence[Sequence[Transformation]] = ()  # for each entity
    verdict: Verdict = "unchecked"  # is never stored
    is_cut_short: bool = False  # by the time limit; such a solution is not stored


def key_of(design: Design, options: Options) -> str:
    """Hash all that can change a result. `design` and the kept names must be nameless."""
    # The order of the nodes counts, which a fingerprint leaves out.
    graphs = [json.dumps(graph_to_json(entity.graph)) for entity in design.entities]
    settings = repr((options.bound, options.effort, sorted(origin.name for origin in options.kept)))
    mappings = list(map(_identity, options.mapper.mappings))
    parts = fingerprint(design), graphs, settings, options.model.to_json(), mappings
    return digest_of(FORMAT, __version__, *parts).hex()


def _identity(mapping: EquivalenceMapping) -> tuple[str, str, str]:
    source = ""
    with suppress(OSError, TypeError):  # a class that was typed at a prompt has none
        source = inspect.getsource(type(mapping))
    return type(mapping).__qualname__, repr(sorted(vars(mapping).items())), source


class Cache:
    """A folder with one file for each key: a line with a checksum, and a line with the solution."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Solution | None:
        """The entry for a key, unchecked. None if there is none, or it is damaged in any way."""
        path = self._folder / f"{key}.jsonl"
        try:
            # It is no input of the user's, which `read_text` would keep from being written again.
            head, _, body = (path.read_text("ascii") if path.is_file() else "").partition("\n")
            if head not in (_head(key, body, version) for version in (1, FORMAT)):
                return None
            graphs, area, delay, (old_area, old_delay), folds, *rest = json.loads(body)
            if not all(map(_is_figure, (area, delay, old_area, old_delay))) or not _is_count(folds):
                return None
            transformations = [transformations_from_json(each) for each in rest[0]] if rest else []
            graphs = [graph_from_json(each) for each in graphs]
            return Solution(graphs, area, delay, (old_area, old_delay), folds, transformations)
        except (OSError, LookupError, TypeError, ValueError, RecursionError):
            return None

    def put(self, key: str, solution: Solution) -> None:
        graphs = [graph_to_json(graph) for graph in solution.graphs]
        figures = solution.area, solution.delay, solution.original, solution.folds
        transformations = [transformations_to_json(each) for each in solution.transformations]
        body = json.dumps([graphs, *figures, transformations]) + "\n"
        _clear(path := self._folder / f"{key}.jsonl")
        write_files({path: f"{_head(key, body, FORMAT)}\n{body}"})


def _is_figure(value: object) -> bool:
    return _is_count(value) or (isinstance(value, float) and 0 <= value < math.inf)


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= sys.maxsize


def _clear(path: Path) -> None:
    """Take away what stands in an entry's place, since a write would keep its kind and its rights.

    A folder may hold anything, so it is only renamed.
    """
    with suppress(OSError):  # the write that follows reports it
        if path.is_dir() and not path.is_symlink():
            path.rename(path.with_suffix(f".{uuid.uuid4().hex}.damaged"))
        else:
            path.unlink()


def _head(key: str, body: str, version: int) -> str:
    return json.dumps({"version": version, "checksum": digest_of(key, body).hex()})
