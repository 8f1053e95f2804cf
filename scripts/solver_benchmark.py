"""Compare CP-SAT's folds with the greedy choice, by estimated area, with and without a bound.

python scripts/solver_benchmark.py netlists/*.ir netlists/*.v

The last row is the mean over random designs of a few modes, each with two sums of products.
"""

import random
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import xlsshare
from xlsshare.flow.optimize import run
from xlsshare.flow.options import options_for

BOUNDS = None, 1.3, 1.1
RANDOM_DESIGNS = 16


def sums_of_products(seed: int) -> str:
    rng = random.Random(seed)
    names = [f"x{k}" for k in range(rng.choice((6, 8, 12, 16)))]
    width, modes = rng.choice((8, 12)), rng.choice((2, 3, 4))

    def total() -> str:
        return rng.choice("++-").join("*".join(rng.sample(names, 2)) for _ in range(2))

    labels = [*range(modes - 1), "default"]
    arms = "".join(f"{label}: begin y = {total()}; z = {total()}; end\n" for label in labels)
    ports = (
        f"input [1:0] s, input [{width - 1}:0] {', '.join(names)}, output reg [{2 * width}:0] y, z"
    )
    return f"module m({ports});\nalways @* case (s)\n{arms}endcase\nendmodule\n"


def ratios(design: xlsshare.Design) -> list[float]:
    """The solver's area over the greedy area, under each bound. All else is the same."""
    found = []
    for bound in BOUNDS:
        options = options_for(design, max_delay=bound, verify="off")
        greedy = replace(options, effort=options.effort._replace(beam=0))
        found.append(run(design, options).result.after.area / run(design, greedy).result.after.area)
    return found


def show(name: str, row: Iterable[float]) -> None:
    print(f"| {name} |", " | ".join(f"{ratio:.3f}" for ratio in row), "|", flush=True)


def main() -> None:
    print("| Design |", " | ".join(str(bound or "No bound") for bound in BOUNDS), "|")
    rows = []
    for path in sys.argv[1:]:
        rows.append(ratios(xlsshare.load(path)))
        show(Path(path).name, rows[-1])
    show("geometric mean", map(geometric_mean, zip(*rows, strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        rows, file = [], Path(folder, "random.v")
        for seed in range(RANDOM_DESIGNS):
            file.write_text(sums_of_products(seed))
            rows.append(ratios(xlsshare.load(file)))
    show("random sums of products", map(geometric_mean, zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
