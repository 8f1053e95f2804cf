"""Times this checkout beside an earlier commit, and checks how time and memory grow with size.

python scripts/speed_benchmark.py afae7b1
python scripts/speed_benchmark.py --growth

Each run is the whole `opt` command on one core, with its proof, and writes the format that it read.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import xlsshare

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from tests.support import large  # noqa: E402

GROWTH = {
    "lanes": 55, "states": 500, "chain": 3000, "opcodes": 200, "ladder": 100, "one_hot": 100,
}  # fmt: skip


class Figures(NamedTuple):
    """What one run took."""

    seconds: float
    megabytes: int


def generated(folder: Path, shape: str, size: int) -> Path:
    ir, verilog = large.SHAPES[shape](size)
    path = folder / f"{shape}{size}.{'ir' if ir else 'v'}"
    path.write_text(ir or verilog)
    return path


def run(checkout: Path, source: Path, runs: int, *flags: str) -> Figures:
    """The best of some runs. Raises unless the result is proved."""
    report, result = source.with_name("report.json"), source.with_stem("result")
    command = [sys.executable, "-m", "xlsshare", "opt", source, "--jobs", "1", *flags]
    found = []
    for _ in range(runs):
        start = time.perf_counter()
        child = subprocess.Popen(
            [*command, "-o", result, "--report", report],
            cwd=checkout,  # `-m` looks here first
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status or json.loads(report.read_text())["verdict"] != "proved":
            raise RuntimeError(f"{source.name} failed in {checkout}")
        found.append(Figures(time.perf_counter() - start, usage.ru_maxrss >> 10))
    return min(found)


def beside(commit: str, designs: list[Path], folder: Path, runs: int) -> None:
    earlier = folder / "earlier"
    subprocess.run(["git", "clone", "-q", ROOT, earlier], check=True)
    subprocess.run(["git", "-C", earlier, "checkout", "-q", commit], check=True)
    sources = [Path(shutil.copy(path, folder)) for path in designs]
    if not sources:
        xlsshare.save(xlsshare.load(ROOT / "netlists" / "fpu32.x"), fpu := folder / "fpu32.ir")
        sources = [generated(folder, "lanes", 550), generated(folder, "opcodes", 200), fpu]
    print(f"| Design | {commit} | Now | Times as fast |\n|---|--:|--:|--:|")
    ratios = []
    for source in sources:
        # The two take turns, so that a slow spell of the machine falls on both.
        turns = [[run(side, source, 1).seconds for side in (earlier, ROOT)] for _ in range(runs)]
        old, new = map(min, zip(*turns, strict=True))
        ratios.append(old / new)
        print(f"| {source.stem} | {old:.1f} s | {new:.1f} s | {old / new:.1f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios):.1f} |")


def growth(shapes: list[str], folder: Path, runs: int) -> None:
    print("| Design | Time | Memory | Ten times the size | Memory |\n|---|--:|--:|--:|--:|")
    for shape in shapes:
        flags, size = ["--sequential"] * (shape == "one_hot"), GROWTH[shape]
        small = run(ROOT, generated(folder, shape, size), runs, *flags)
        big = run(ROOT, generated(folder, shape, 10 * size), 1, *flags)
        first = f"{small.seconds:.1f} s | {small.megabytes} MB"
        second = " | ".join(f"{new / old:.1f} times" for old, new in zip(small, big, strict=True))
        print(f"| {shape} {size} | {first} | {second} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", nargs="?", help="to compare with")
    parser.add_argument("designs", nargs="*", type=Path, help="in place of the usual three")
    parser.add_argument("--growth", nargs="*", choices=list(GROWTH), help="by default, all shapes")
    parser.add_argument("--runs", type=int, default=2, help="report the best of this many")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if asked.commit:
            beside(asked.commit, asked.designs, Path(folder), asked.runs)
        if asked.growth is not None:
            growth(asked.growth or list(GROWTH), Path(folder), asked.runs)


if __name__ == "__main__":
    main()
