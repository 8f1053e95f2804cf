"""Times the retiming, schedule and proof of a long pipelined filter in transposed form.

python scripts/filter_benchmark.py [--taps 256] [--interval 16]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import xlsshare


def transposed_filter(taps: int) -> str:
    """Write a filter with random taps of 12 bits, and a register after each product and sum."""
    weights, width = random.Random(1), 24 + (taps - 1).bit_length()
    lines = [
        f"module fir(input clk, rst, input signed [11:0] x, output signed [{width - 1}:0] y);",
        f"  wire signed [{width - 1}:0] s{taps} = 0;",
    ]
    for k in reversed(range(taps)):
        lines += [
            f"  reg signed [{width - 1}:0] p{k}, s{k};",
            f"  always @(posedge clk) p{k} <= rst ? 0 : x * {weights.randrange(-2048, 2048)};",
            f"  always @(posedge clk) s{k} <= rst ? 0 : p{k} + s{k + 1};",
        ]
    return "\n".join([*lines, "  assign y = s0;", "endmodule", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--taps", type=int, default=256)
    parser.add_argument("--interval", type=int, default=16)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "fir.v")
        source.write_text(transposed_filter(arguments.taps))
        start = time.perf_counter()
        design = xlsshare.load(source)
        result = xlsshare.optimize(design, interval=arguments.interval, sequential=True)
        seconds = time.perf_counter() - start
    print(f"{result.verdict}, estimated area {result.after.area / result.before.area:.3f}")
    print(f"read, retimed, scheduled and proved in {seconds:.0f} s")
    print(", ".join(f"{stage} {each:.0f} s" for stage, each in result.seconds.items()))


if __name__ == "__main__":
    main()
