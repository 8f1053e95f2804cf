"""Synthesize designs as they are, after Yosys's `share` at its best, and after xlsshare.

python scripts/area_benchmark.py --liberty cells.lib netlists
python scripts/area_benchmark.py --liberty cells.lib --max-delay 1.0 mine.v

To compare fairly with Yosys, give Verilog: `share` finds less in the Verilog that xlsshare writes.
"""

import argparse
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import xlsshare
from xlsshare.cost.model import Cost
from xlsshare.support.files import read_text
from xlsshare.tools.synthesis import synthesize
from xlsshare.writers import render

PREFERRED = (".ir", ".v", ".sv", ".py", ".x")  # of files in a folder that have one stem
# `synth` turns multipliers into cells that `share` ignores, so `share` has to come first.
EARLY = ["proc", "flatten", "opt -nodffe -nosdff", "wreduce", "opt_clean"]
LATE = ["prep -flatten", "opt -full", "wreduce", "opt_clean"]
SHARING = [
    [*EARLY, "share", "opt -full"],
    [*LATE, "share", "opt -full"],
    [*LATE, "share -aggressive", "opt -full"],
    [*LATE, "share", "alumacc", "share -aggressive", "opt -full"],
]
HEAD = "Design", "Original area", "Yosys `share`", "xlsshare", "Estimated", "Delay", "Verdict"


def listed(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = {file.stem: file for suffix in PREFERRED[::-1] for file in path.glob(f"*{suffix}")}
    return sorted(found.values())


def best_of_yosys(verilog: str, original: Cost, asked: argparse.Namespace) -> float:
    """A flow that gives no answer in time is left out. Doing nothing is always a choice."""
    areas = [original.area]
    for passes in SHARING:
        with suppress(subprocess.TimeoutExpired):
            areas.append(synthesize(verilog, asked.liberty, passes, asked.seconds).area)
    return min(areas)


def measure(path: Path, asked: argparse.Namespace) -> tuple[float, list[float], str]:
    design = xlsshare.load(path)
    is_verilog = path.suffix.lower() in (".v", ".sv")
    source = read_text(path) if is_verilog else render(design, Path("original.v"))
    result = xlsshare.optimize(
        design,
        max_delay=asked.max_delay,
        target=asked.target,
        interval=asked.interval,
        sequential=asked.sequential,
    )
    before = synthesize(source, asked.liberty)
    after = synthesize(render(result.design, Path("result.v")), asked.liberty)
    if not (all(before) and all(after) and result.before.area):
        raise xlsshare.InputError("there is no logic to measure")
    ratios = [
        best_of_yosys(source, before, asked) / before.area,
        after.area / before.area,
        result.after.area / result.before.area,
        after.delay / before.delay,
    ]
    return before.area, ratios, result.verdict


def show(*cells: object) -> None:
    print("|", " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells), "|")
    sys.stdout.flush()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("designs", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--liberty", type=Path, required=True, help="the cells to map to")
    parser.add_argument("--target", default="sky130", help="xlsshare's cost model")
    parser.add_argument("--max-delay", help="xlsshare's delay bound")
    parser.add_argument("--interval", type=int, help="xlsshare's interval")
    parser.add_argument("--sequential", action="store_true", help="xlsshare's flag of that name")
    parser.add_argument("--seconds", type=float, default=150, help="for each Yosys flow")
    asked = parser.parse_args()
    paths, rows = [path for given in asked.designs for path in listed(given)], []
    show(*HEAD)
    show("---", *["--:"] * 5, "---")
    for path in paths:
        try:
            area, ratios, verdict = measure(path, asked)
        except xlsshare.InputError as error:
            print(f"{path}: {error}", file=sys.stderr)
        else:
            rows.append(ratios)
            show(path.name, f"{area:,.0f}", *ratios, verdict)
    show("geometric mean", "", *map(geometric_mean, zip(*rows, strict=True)), "")
    return int(len(rows) < len(paths))


if __name__ == "__main__":
    sys.exit(main())
