"""Times the optimization and proof of a matrix of constant weights, as in a neural layer.

python scripts/matrix_benchmark.py [--size 64] [--bits 8]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import xlsshare


def matrix(size: int, bits: int) -> str:
    """Write a module that multiplies a vector by a square matrix of signed, random weights."""
    weights, half = random.Random(1), 1 << bits - 1
    width = 2 * bits + (size - 1).bit_length()
    inputs, outputs = (", ".join(f"{stem}{k}" for k in range(size)) for stem in "xy")
    lines = [
        f"module matrix(input signed [{bits - 1}:0] {inputs},",
        f"              output signed [{width - 1}:0] {outputs});",
    ]
    for row in range(size):
        terms = (f"x{k} * {weights.randrange(-half, half)}" for k in range(size))
        lines.append(f"  assign y{row} = {' + '.join(terms)};")
    return "\n".join([*lines, "endmodule", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--bits", type=int, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "matrix.v")
        source.write_text(matrix(arguments.size, arguments.bits))
        start = time.perf_counter()
        result = xlsshare.optimize(xlsshare.load(source))
        optimized = time.perf_counter()
        xlsshare.save(result.design, Path(folder, "result.v"))
        saved = time.perf_counter()
    print(f"{result.verdict}, estimated area {result.after.area / result.before.area:.3f}")
    print(f"read, optimized and proved in {optimized - start:.0f} s")
    print(f"written and read back in {saved - optimized:.0f} s")


if __name__ == "__main__":
    main()
