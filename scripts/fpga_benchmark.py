"""Synthesize designs for a family of FPGAs, as they are and after xlsshare, beside the estimates.

python scripts/fpga_benchmark.py --family xc7 netlists
python scripts/fpga_benchmark.py --family ecp5 --interval 4 netlists/cycles

It exits with 1 if a result has other DSP blocks than were reported, or if it takes more LUTs than
the original and saves no block.
"""

import argparse
import sys
from pathlib import Path

from area_benchmark import listed, show

import xlsshare
from xlsshare.support.files import read_text
from xlsshare.tools.synthesis import FpgaSynthesis
from xlsshare.writers import render

HEAD = "Design", "LUTs", "Estimated", "DSP blocks", "Estimated"


def measure(path: Path, asked: argparse.Namespace) -> bool:
    """Print a row for one design, and say whether it is as it should be."""
    design, synthesis = xlsshare.load(path), FpgaSynthesis(asked.family)
    is_verilog = path.suffix.lower() in (".v", ".sv")
    source = read_text(path) if is_verilog else render(design, Path("original.v"))
    result = xlsshare.optimize(design, target=asked.family, interval=asked.interval, verify="off")
    text = source if result.is_unchanged else render(result.design, Path("result.v"))
    before, after = synthesis.resources(source), synthesis.resources(text)
    told_before, told_after = result.before.resources, result.after.resources
    assert told_before
    assert told_after
    pairs = [
        (before.luts, after.luts),
        (told_before.luts, told_after.luts),
        (before.dsps, after.dsps),
        (told_before.dsps, told_after.dsps),
    ]
    show(path.name, *(f"{old:,} to {new:,}" for old, new in pairs))
    is_a_loss = after.luts > before.luts and after.dsps >= before.dsps
    return told_after.dsps == after.dsps and not is_a_loss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("designs", nargs="+", type=Path, help="files, or folders of them")
    parser.add_argument("--family", required=True, choices=["xc7", "ecp5", "ice40up"])
    parser.add_argument("--interval", type=int, help="xlsshare's interval")
    asked = parser.parse_args()
    show(*HEAD)
    show("---", *["--:"] * 4)
    results = [measure(path, asked) for given in asked.designs for path in listed(given)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
