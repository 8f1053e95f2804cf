"""Measured area and delay: Yosys and ABC, mapping to a Liberty file's cells or to LUTs."""

import codecs
import gzip
import json
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from xlsshare.cost.model import Cost
from xlsshare.errors import InputError, Place
from xlsshare.ir.fingerprint import digest_of
from xlsshare.support.files import read_bytes, several, write_files
from xlsshare.support.progress import tracked
from xlsshare.tools.yosys import YosysError, quoted, run_yosys, yosys_version

# ABC's script: map for area, buffer and size the cells, and report the delay.
_AREA_MAPPING = "+strash;dch;amap;topo;buffer,-p,-N,10;upsize;dnsize;stime,-p"
_MAPPING = (
    "synth -flatten -noabc",
    "dfflibmap{cells}",
    f"abc{{cells}} -script {_AREA_MAPPING}",
    "opt_clean",
    "stat{cells}",
)
_LUT_PS, _CARRY_PS = 1200, 130  # an iCE40 HX logic cell with its routing, and one carry step


def read_liberty(path: Path) -> bytes:
    """The text of a cell library, which is gzipped if its name ends in `.gz`."""
    data = read_bytes(path)
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot unzip: {error}", Place(str(path))) from None
    if not re.search(rb"\blibrary\s*\(", data):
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
    with tempfile.TemporaryDirectory() as folder:
        cells = ""
        # ABC fails unless the first file has several kinds of gate, so the fullest goes first.
        texts = sorted(map(read_liberty, libraries), key=lambda text: -text.count(b"function"))
        for number, text in enumerate(texts):
            (copy := Path(folder, f"cells{number}.lib")).write_bytes(text)
            cells += f" -liberty {quoted(copy)}"
        mapping = [command.format(cells=cells) for command in _MAPPING]
        log = _run(Path(folder), verilog, [*first, *mapping], Place(str(libraries[0])), timeout)
    return Cost(_last(r"Chip area for .*: ([\d.]+)", log), _last(r"Delay *= *([\d.]+) ps", log))


class CachedSynthesis:
    """Calls `synthesize`, and keeps each answer in the user's cache folder."""

    def __init__(self, libraries: Sequence[Path]) -> None:
        self._libraries = libraries
        self._setup = digest_of(*map(read_liberty, libraries), _MAPPING, yosys_version())
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._folder = home / "xlsshare" / "synthesis"

    def __call__(self, verilog: str) -> Cost:
        entry = self._folder / f"{digest_of(self._setup, verilog).hex()}.json"
        with suppress(OSError, ValueError, TypeError):  # an entry that cannot be used is made anew
            return Cost(*map(float, json.loads(entry.read_bytes())))
        cost = synthesize(verilog, self._libraries)
        with suppress(InputError):  # a home folder may be read-only
            write_files({entry: json.dumps(cost)})
        return cost


def synthesize_luts(verilog: str) -> Cost:
    """Map Verilog to four-input LUTs, count them, and estimate the delay of the longest path."""
    with tempfile.TemporaryDirectory() as folder:
        log = _run(Path(folder), verilog, ["synth_ice40", "stat", "ltp"], None)
    path = log.rpartition("Longest topological path")[2]
    steps = re.findall(r"\(via (.*)\)", path)
    carries = sum(step.rpartition("_SB_")[2].startswith("CARRY") for step in steps)
    luts = _last(r"(\d+) +SB_LUT4", log)
    return Cost(luts, _CARRY_PS * carries + _LUT_PS * (len(steps) - carries))


def measure_all(measure: Callable[[str], Cost], texts: Iterable[str], jobs: int) -> dict[str, Cost]:
    """Measure each distinct text once, `jobs` at a time, and return the costs by text."""
    distinct = list(dict.fromkeys(texts))
    pool = ThreadPoolExecutor(jobs)
    try:
        costs = tracked(pool.map(measure, distinct), "synthesizing", len(distinct))
        return dict(zip(distinct, costs, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _run(
    folder: Path,
    verilog: str,
    passes: Sequence[str],
    place: Place | None,
    timeout: float | None = None,
) -> str:
    """Run Yosys passes on Verilog, and return the log. A failure is an InputError at `place`."""
    (source := folder / "design.sv").write_text(verilog, encoding="utf-8", errors="replace")
    failures = []
    # Yosys's own reader lacks much of SystemVerilog, such as a port that is an array. The other
    # is always in the packaged Yosys.
    for reader, is_usual in (("read_verilog -sv", True), ("read_slang -j 1", False)):
        script = [f"{reader} {source.name}", "hierarchy -auto-top", *passes]
        try:
            return run_yosys(script, prefer_installed=is_usual, timeout=timeout, folder=folder)
        except YosysError as failure:
            failures += re.findall(r"ERROR: (.*)", str(failure))[:1]
    cause = "".join(failures[:1]).replace(str(folder), "")
    raise InputError(f"synthesis failed: {cause}", place)


def _last(pattern: str, log: str) -> float:
    """The last number that `pattern` captures in a log, or 0: a design of only wires has none."""
    return float(["0", *re.findall(pattern, log)][-1])
