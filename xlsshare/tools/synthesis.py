"""Measured area and delay: Yosys and ABC, mapping to a Liberty file's cells or to LUTs."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xlsshare.cost.model import Cost
from xlsshare.errors import InputError, Place
from xlsshare.support.files import read_text
from xlsshare.support.progress import tracked
from xlsshare.tools.yosys import YosysError, quoted, run_yosys

# ABC's script: map for area, buffer and size the cells, and report the delay.
_AREA_MAPPING = "+strash;dch;amap;topo;buffer,-p,-N,10;upsize;dnsize;stime,-p"
_LUT_PS, _CARRY_PS = 1200, 130  # an iCE40 HX logic cell with its routing, and one carry step


def require_liberty(liberty: Path) -> None:
    if not re.search(r"\blibrary\s*\(", read_text(liberty)):
        raise InputError("this is not a Liberty file", Place(str(liberty)))


def synthesize(
    verilog: str, liberty: Path, first: Sequence[str] = (), timeout: float | None = None
) -> Cost:
    """Map Verilog to a library's cells, and measure its area and delay.

    Area is in the library's unit, and delay in picoseconds. `first` are passes to run beforehand.
    """
    require_liberty(liberty)
    with tempfile.TemporaryDirectory() as folder:
        cells = shutil.copyfile(liberty, Path(folder, "cells.lib"))
        mapping = [
            "synth -flatten -noabc",
            f"dfflibmap -liberty {quoted(cells)}",
            f"abc -liberty {quoted(cells)} -script {_AREA_MAPPING}",
            "opt_clean",
            f"stat -liberty {quoted(cells)}",
        ]
        log = _run(Path(folder), verilog, [*first, *mapping], Place(str(liberty)), timeout)
    return Cost(_last(r"Chip area for .*: ([\d.]+)", log), _last(r"Delay *= *([\d.]+) ps", log))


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
    head = [f"read_verilog -sv {quoted(source)}", "hierarchy -auto-top"]
    try:
        return run_yosys([*head, *passes], prefer_installed=True, timeout=timeout)
    except YosysError as failure:
        cause = "".join(re.findall(r"ERROR: (.*)", str(failure))[:1])
        raise InputError(f"synthesis failed: {cause.replace(str(folder), '')}", place) from None


def _last(pattern: str, log: str) -> float:
    """The last number that `pattern` captures in a log, or 0: a design of only wires has none."""
    return float(["0", *re.findall(pattern, log)][-1])
