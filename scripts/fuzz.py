"""Optimize random designs, check each against XLS's interpreter or Icarus, and shrink what fails.

python scripts/fuzz.py --count 10000
python scripts/fuzz.py --count 2000 --verilog
python scripts/fuzz.py --count 1000 --kind sequential
python scripts/fuzz.py --count 1000 --kind interval
python scripts/fuzz.py --count 1000 --kind resets
python scripts/fuzz.py --count 2000 --kind edits
python scripts/fuzz.py --count 1000 --kind timing
python scripts/fuzz.py --minutes 60 --first 1000000
"""

import argparse
import itertools
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import (
    random_arithmetic,
    random_check,
    random_edits,
    random_intervals,
    random_resets,
    random_sequential,
    random_timing,
    shareable,
)

KINDS = {
    "sequential": random_sequential,
    "arithmetic": random_arithmetic,
    "interval": random_intervals,
    "resets": random_resets,
    "edits": random_edits,
    "timing": random_timing,
}


def fault(recipe, force):
    try:
        return random_check.check(recipe, force)
    except Exception as error:
        return error


def trial(only_verilog, seed):
    """One seed in five is Verilog, and every other of those SystemVerilog.

    One in seven keeps true costs under a delay bound.
    """
    recipe = shareable.recipe(seed, with_state=only_verilog or seed % 5 == 0)
    force = seed % 7 != 0
    found = fault(recipe, force)
    if not isinstance(found, Exception):
        return seed, "folded" if found else "unfolded", ""
    while True:
        alike = (r for r in shareable.simpler(recipe) if type(fault(r, force)) is type(found))
        if not (smaller := next(alike, None)):
            return seed, "failed", f"{fault(recipe, force)!r:.600}\n{random_check.text(recipe)}"
        recipe = smaller


def trial_of_kind(kind, seed):
    """These designs are small enough to need no shrinking. A check may name its own outcome."""
    try:
        found = KINDS[kind].check(seed)
        if isinstance(found, str):
            return seed, found, ""
        return seed, "refused" if found is None else "folded" if found else "unfolded", ""
    except Exception as error:
        return seed, "failed", f"{error!r:.600}\n{KINDS[kind].design(seed)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10**9, help="stop after this many designs")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="or after this long")
    parser.add_argument("--jobs", type=int, help="processes; by default, one for each core")
    parser.add_argument("--verilog", action="store_true", help="only Verilog and SystemVerilog")
    parser.add_argument("--kind", choices=KINDS, help="designs for one feature instead")
    asked = parser.parse_args()
    run = partial(trial_of_kind, asked.kind) if asked.kind else partial(trial, asked.verilog)
    seeds, totals = iter(range(asked.first, asked.first + asked.count)), Counter()
    end = time.monotonic() + 60 * asked.minutes
    with Pool(asked.jobs) as pool:
        while time.monotonic() < end and (batch := list(itertools.islice(seeds, 100))):
            for seed, outcome, report in pool.imap_unordered(run, batch):
                totals[outcome] += 1
                if report:
                    print(f"seed {seed}: {report}", flush=True)
    outcomes = [*sorted(totals.keys() - {"refused", "failed"}), "refused", "failed"]
    counts = ", ".join(f"{totals[each]} {each}" for each in outcomes)
    print(f"{totals.total()} designs: {counts}")
    return int(totals["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
