"""Measured area and delay: Yosys and ABC, mapping to a Liberty file's cells or to an FPGA's."""

import codecs
import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from xlsshare.cost.families import Resources
from xlsshare.cost.model import Cost, load_model
from xlsshare.errors import InputError, Place
from xlsshare.ir.fingerprint import digest_of
from xlsshare.support.files import not_text, read_bytes, several, write_files
from xlsshare.support.programs import map_in_threads
from xlsshare.tools.fpga import FLOWS, cells_in, longest_path, resources_of
from xlsshare.tools.yosys import YosysError, run_yosys, yosys_version

# ABC's script: map for area, buffer and size the cells, and report the delay.
_AREA_MAPPING = "+strash;dch;amap;topo;buffer,-p,-N,10;upsize;dnsize;stime,-p"
_MAPPING = (
    "synth -flatten -noabc",
    "dfflibmap{cells}",
    f"abc{{cells}} -script {_AREA_MAPPING}",
    "opt_clean",
    "stat{cells}",
)
# ABC times each module alone, so a path through a kept instance shows only once that is inlined.
_UNKEEP = ("setattr -unset keep_hierarchy", "setattr -mod -unset keep_hierarchy")
_DESIGN = "design.sv"
# ABC gets the full path of a library, and cannot take one with a quote or a semicolon in it.
_HERE = "/proc/self/cwd/" if sys.platform == "linux" else ""


def read_liberty(path: Path) -> bytes:
    """Read a cell library, and unzip it if its name ends in `.gz`."""
    data = read_bytes(path)
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot unzip: {error}", Place(str(path))) from None
    if not re.search(rb"\blibrary\s*\(", data):
        if b"\0" in data and re.search(rb"\blibrary\s*\(", data.replace(b"\0", b"")):
            raise not_text(path)
        raise InputError("this is not a Liberty file", Place(str(path)))
    return data.removeprefix(codecs.BOM_UTF8)


def synthesize(
    verilog: str,
    liberty: Path | Sequence[Path],
    first: Sequence[str] = (),
    timeout: float | None = None,
) -> Cost:
    """Map Verilog to the cells of one library or of several, and measure its area and delay.

    Area is in the library's unit, and delay in picoseconds. `first` are passes to run beforehand.
    """
    libraries = several(liberty)
    # ABC fails unless the first file has several kinds of gate, so the fullest goes first.
    texts = sorted(map(read_liberty, libraries), key=lambda text: -text.count(b"function"))
    copies = {f"cells{number}.lib": text for number, text in enumerate(texts)}
    cells = "".join(f" -liberty {_HERE}{name}" for name in copies)
    passes = [*first, *(command.format(cells=cells) for command in _MAPPING)]
    log = _run({_DESIGN: verilog, **copies}, passes, Place(str(libraries[0])), timeout)
    return Cost(
        _last_number(r"Chip area for .*: ([\d.]+)", log),
        _last_number(r"Delay *= *([\d.]+) ps", log),
    )


def synthesize_fpga(verilog: str, family: str) -> tuple[Resources, float]:
    """Run Yosys's flow for a family of FPGAs. Return what it takes, and its longest path."""
    flow = FLOWS[family]
    cells = cells_in(_run({_DESIGN: verilog}, flow.script, None))
    return resources_of(cells), longest_path(cells, flow)


def synthesize_luts(verilog: str, family: str = "fpga") -> Cost:
    """Measure a design on an FPGA by its LUTs alone."""
    used, delay = synthesize_fpga(verilog, family)
    return Cost(used.luts, delay)


class CachedSynthesis:
    """Calls `synthesize`, and keeps each answer in the user's cache folder."""

    def __init__(self, libraries: Sequence[Path]) -> None:
        self._libraries = libraries
        script = (*_UNKEEP, *_MAPPING)
        self._setup = digest_of(*map(read_liberty, libraries), script, yosys_version())

    def __call__(self, verilog: str) -> Cost:
        return Cost(*_cached(self._setup, verilog, lambda: synthesize(verilog, self._libraries)))


class FpgaSynthesis:
    """Calls `synthesize_fpga`, with the same cache. The area weighs the resources as LUTs."""

    def __init__(self, family: str) -> None:
        self.family, self._model = family, load_model(family)
        self._setup = digest_of(*_UNKEEP, *map(str, FLOWS[family]), yosys_version())
        self._known: dict[str, Sequence[float]] = {}  # in case the cache cannot be written

    def __call__(self, verilog: str) -> Cost:
        return Cost(self._model.area_of(self.resources(verilog)), self._figures(verilog)[-1])

    def resources(self, verilog: str) -> Resources:
        return Resources(*map(round, self._figures(verilog)[:-1]))

    def _figures(self, verilog: str) -> Sequence[float]:
        def measure() -> Sequence[float]:
            used, delay = synthesize_fpga(verilog, self.family)
            return [*used, delay]

        if verilog not in self._known:
            self._known[verilog] = _cached(self._setup, verilog, measure)
        return self._known[verilog]


def _cached(setup: bytes, verilog: str, measure: Callable[[], Sequence[float]]) -> Sequence[float]:
    """Take the figures of a design from the user's cache folder, or else measure and keep them."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    entry = home / "xlsshare" / "synthesis" / f"{digest_of(setup, verilog).hex()}.json"
    with suppress(OSError, ValueError, TypeError, LookupError, OverflowError, RecursionError):
        stored = entry.read_bytes()
        figures = list(map(float, json.loads(stored)[:-1]))
        if stored == _entry_text(entry, figures):  # any other entry is damaged, and is made anew
            return figures
    figures = list(map(float, measure()))
    with suppress(InputError):  # a home folder may be read-only
        write_files({entry: _entry_text(entry, figures)})
    return figures


def _entry_text(entry: Path, figures: list[float]) -> bytes:
    """Spell an entry of the cache: its figures, and a checksum of those and of its name."""
    return json.dumps([*figures, digest_of(entry.name, json.dumps(figures)).hex()]).encode()


def measure_all(measure: Callable[[str], Cost], texts: Iterable[str], jobs: int) -> dict[str, Cost]:
    """Measure each distinct text once, `jobs` at a time, and return the costs by text."""
    distinct = list(dict.fromkeys(texts))
    costs = map_in_threads(measure, distinct, jobs, "synthesizing")
    return dict(zip(distinct, costs, strict=True))


def _run(
    files: Mapping[str, str | bytes],
    passes: Sequence[str],
    place: Place | None,
    timeout: float | None = None,
) -> str:
    """Run Yosys passes on the design among `files`, and return the log.

    A failure is an InputError at `place`.
    """
    failures = []
    # Yosys's own reader lacks much of SystemVerilog, such as a port that is an array. The other
    # is always in the packaged Yosys.
    readers = ("read_verilog -sv", True), ("read_slang -j 1 --empty-blackboxes", False)
    for reader, is_usual in readers:
        script = [f"{reader} {_DESIGN}", "hierarchy -auto-top", *_UNKEEP, *passes]
        try:
            return run_yosys(script, prefer_installed=is_usual, timeout=timeout, files=files)
        except YosysError as failure:
            log = str(failure).strip()
            failures.append([*re.findall(r"ERROR: (.*)", log), log.rpartition("\n")[2]][0])
            if "Executing ABC pass" in log:  # the design was read, so the reader is not at fault
                raise InputError(f"synthesis failed: {failures[-1]}", place) from None
    raise InputError(f"synthesis failed: {failures[0]}", place)


def _last_number(pattern: str, log: str) -> float:
    """Find the last number that `pattern` captures, or 0: a design of only wires has none."""
    return float(["0", *re.findall(pattern, log)][-1])
