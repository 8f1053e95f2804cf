"""Time and memory of `xlsshare opt` on large generated designs, beside Yosys's `share`.

python scripts/scale_benchmark.py
python scripts/scale_benchmark.py lanes:55 states:500 --runs 3
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import xxhash

import xlsshare
from xlsshare.tools.yosys import quoted, run_yosys
from xlsshare.writers import render

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import large

SIZES = "lanes:55 lanes:550 lanes:5500 states:500 states:5000 chain:3000 chain:30000"


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def ours(source: Path, runs: int) -> str:
    """The whole command, start-up and proof included. Memory is that of its largest process."""
    result, report = source.with_name("result.v"), source.with_name("report.json")
    command = [sys.executable, "-m", "xlsshare", "opt", source, "-o", result, "--report", report]
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds.append(time.perf_counter() - start)
        if status:
            return "failed | | "
    left, verdict = result.read_text().count(" * "), json.loads(report.read_text())["verdict"]
    return f"{median(seconds):.1f} s | {usage.ru_maxrss >> 10:,} MB | {left:,}, {verdict}"


def yosys(source: Path, seconds: float) -> str:
    script = [f"read_verilog -sv {quoted(source)}", "proc", "opt_clean", "share"]
    start = time.perf_counter()
    try:
        log = run_yosys([*script, "select -count t:$mul"], prefer_installed=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"no answer in {seconds:.0f} s"
    left = log.rpartition(" objects")[0].split()[-1]
    return f"{time.perf_counter() - start:.1f} s, {left} left"


def hashing(source: Path) -> str:
    designs = []
    read = timed(lambda: designs.append(xlsshare.load(source)))
    hashed = timed(lambda: xlsshare.fingerprint(designs[0]))
    # The printed text begins with the fingerprint, and that time is not the printer's.
    printed = timed(lambda: xxhash.xxh3_128(render(designs[0], source).encode())) - hashed
    return f"read {read:.2f} s, fingerprint {hashed:.2f} s, print and hash {printed:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", default=SIZES.split(), metavar="SHAPE:SIZE")
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many")
    parser.add_argument("--seconds", type=float, default=60, help="for Yosys, on each design")
    asked = parser.parse_args()
    print("| Design | Multipliers | xlsshare | Memory | Left | Yosys `share` |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        sources = {}
        for shape, size in (wanted.split(":") for wanted in asked.sizes):
            sources[f"{shape} {size}"] = source = Path(folder, f"{shape}{size}.ir")
            text, verilog = large.SHAPES[shape](int(size))
            source.write_text(text)
            source.with_suffix(".v").write_text(verilog)
            figures = ours(source, asked.runs), yosys(source.with_suffix(".v"), asked.seconds)
            print(
                f"| {shape} {size} | {text.count('umul('):,} | {' | '.join(figures)} |", flush=True
            )
        largest = max(sources, key=lambda name: sources[name].stat().st_size)
        print(f"\n{largest}: {hashing(sources[largest])}")


if __name__ == "__main__":
    main()
