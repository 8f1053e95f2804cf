"""Solved points on disk. An entry appears whole, and one that is damaged counts as missing."""

import inspect
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xlsshare import __version__
from xlsshare.equivalence.mapper import EquivalenceMapping
from xlsshare.errors import InputError
from xlsshare.files import read_text, write_files
from xlsshare.flow.options import Options
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import digest_of, fingerprint, node_digests
from xlsshare.ir.graph import Graph, Node, Origin, Pin
from xlsshare.ir.ops import Op

FORMAT = 1


class Solution(NamedTuple):
    """A proved result for a disguised design, with its estimates."""

    graphs: Sequence[Graph]  # one for each entity
    area: float
    delay: float
    original: tuple[float, float]  # its area and delay
    folds: int


def key_of(design: Design, options: Options) -> str:
    """Everything that can change a result. `design` and the kept names must be disguised."""
    sinks = []  # a fingerprint does not say which of two like asserts comes first
    for entity in design.entities:
        digests = node_digests(entity.graph)
        sinks.append([(pin, digests[at]) for pin, at in entity.graph.sinks.items()])
    settings = repr((options.bound, options.effort, sorted(origin.name for origin in options.kept)))
    mappings = list(map(_identity, options.mapper.mappings))
    parts = fingerprint(design), sinks, settings, options.model.to_json(), mappings
    return digest_of(FORMAT, __version__, *parts).hex()


def _identity(mapping: EquivalenceMapping) -> tuple[str, str, str]:
    source = ""
    with suppress(OSError, TypeError):  # a class that was typed at a prompt has none
        source = inspect.getsource(type(mapping))
    return type(mapping).__qualname__, repr(sorted(vars(mapping).items())), source


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> Solution | None:
        try:
            checksum, _, body = read_text(self._folder / f"{key}.jsonl").partition("\n")
        except InputError:
            return None
        if checksum != _head(key, body):
            return None
        graphs, area, delay, original, folds = json.loads(body)
        return Solution(list(map(_graph, graphs)), area, delay, tuple(original), folds)

    def put(self, key: str, solution: Solution) -> None:
        body = json.dumps([list(map(_plain, solution.graphs)), *solution[1:]]) + "\n"
        write_files({self._folder / f"{key}.jsonl": f"{_head(key, body)}\n{body}"})


def _head(key: str, body: str) -> str:
    return json.dumps({"version": FORMAT, "checksum": digest_of(key, body).hex()})


def _plain(graph: Graph) -> object:
    nodes = [
        (op.value, width, args, f"{value:x}", pin, origin and origin.name)
        for (op, width, args, value, pin), origin in zip(graph.nodes, graph.origins, strict=True)
    ]
    return nodes, list(graph.sinks.items())


def _graph(plain: Any) -> Graph:
    nodes, sinks = plain
    return Graph(
        tuple(
            Node(Op(op), width, tuple(args), int(value, 16), pin and Pin(*pin))
            for op, width, args, value, pin, _ in nodes
        ),
        {Pin(*pin): at for pin, at in sinks},
        tuple(name and Origin(name) for *_, name in nodes),
    )
