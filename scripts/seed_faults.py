"""Seed faults into a copy of xlsshare, one at a time, and check that each is caught.

python scripts/seed_faults.py            every fault; it takes a few minutes
python scripts/seed_faults.py guard      those with "guard" in their names

A fault in the checker must fail a test. A fault in the optimizer must be stopped by the run itself:
it drops what does not prove, or exits 70. Each check is first run with no fault, and must be quiet.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MERGES, STRUCTURE = "verification/kernel/merges.py", "verification/kernel/structure.py"
STEPPINGS = "verification/kernel/steppings.py"
CHECKER_TESTS, STEPPING_TESTS = "tests/test_checker.py", "tests/test_stepping_checker.py"


class Edit(NamedTuple):
    """A replacement in one file of the package."""

    file: str
    old: str
    new: str


class Fault(NamedTuple):
    """A fault, and what must catch it: a file of tests, or a design to optimize."""

    name: str
    check: str
    edits: list[Edit]


def without_obligations(kind: str, tests: str = CHECKER_TESTS) -> Fault:
    loop = "            check_time()\n"
    skip = f"            if kind is Kind.{kind}:\n                continue\n"
    edit = Edit("verification/checker.py", loop, loop + skip)
    return Fault(f"no {kind.lower()} obligations", tests, [edit])


def in_checker(name: str, file: str, old: str, new: str) -> Fault:
    return Fault(name, CHECKER_TESTS, [Edit(file, old, new)])


KINDS = "IDENTITY", "SIMPLIFICATION", "MAPPING", "ROUTING", "OPERANDS", "SINK", "STATE", "INVARIANT"
FAULTS = [
    *map(without_obligations, KINDS),
    without_obligations("RESET", STEPPING_TESTS),
    *(
        Fault(f"no {name}", STEPPING_TESTS, [Edit(STEPPINGS, f"unrolling.{name}()", "pass")])
        for name in ("require_one_step", "require_idling")
    ),
    in_checker(
        "a batch of claims is not proved",
        "verification/kernel/hiding.py",
        "return proves_quickly(together, _BATCH_BUDGET)",
        "return proves_quickly(together, _BATCH_BUDGET) or True",
    ),
    in_checker("no order check", MERGES, "self._require_no_loop(replaced)", "pass"),
    in_checker("no check of a unit's clocks", MERGES, "self._require_one_clock_domain()", "pass"),
    in_checker("no check for new loops", STRUCTURE, 'return "it closes a loop"', "pass"),
    in_checker(
        "no check for crossings", STRUCTURE, "if not _crossings(result, forms)", "if 0 and set()"
    ),
    in_checker(
        "no check of clock logic",
        STRUCTURE,
        "not _clock_logic(result,",
        "not _clock_logic(original,",
    ),
    in_checker(
        "no check of a step's result",
        "verification/kernel/copies.py",
        "require(renumbered == result.nodes and same_sinks,",
        "require(True,",
    ),
    in_checker(
        "a verdict that ignores the certificate",
        "flow/flat.py",
        "if covered == list(zip(original.entities, optimized.entities, strict=True)):",
        "if covered:",
    ),
    Fault(
        "a wrong lemma",
        "tests/test_lemmas.py",
        [Edit("ir/smt.py", "min(widths) if widths else", "max(widths) if widths else")],
    ),
    Fault(
        "a wrong cache entry is trusted",
        "tests/test_explore.py",
        [Edit("exploration/sweep.py", "if cached and _proves(design, cached):", "if cached:")],
    ),
    Fault(
        "a wrong cache entry is written",
        "tests/test_explore.py",
        [Edit("exploration/encoding.py", "node.width, node.args,", "node.width, node.args[::-1],")],
    ),
    Fault(
        "a wrong constant fold",
        "tests/designs/constant_after_rewrite.v",
        [
            Edit(
                "ir/builder.py",
                "meaning(shape)(*known), width",
                "meaning(shape)(*known) ^ 1, width",
            )
        ],
    ),
    Fault(
        "a wrong guard in the analysis",
        "tests/traps/mem_write_enables.v",
        [
            Edit(
                "analysis/visibility.py",
                "        return total\n",
                "        return self.bdd.not_(total)\n",
            )
        ],
    ),
    Fault(
        "a wrong guard in the boundary",
        "tests/test_traps.py",
        [
            Edit(
                "ir/boundary.py",
                'Sink(self.write_pin(port, "data"), enable, clock)',
                'Sink(self.write_pin(port, "data"), self.write_pin(0, "mask"), clock)',
            )
        ],
    ),
    Fault(
        "a loop through a memory",
        "tests/traps/loop_through_memory.v",
        [
            Edit("transforms/sharing/problem.py", "paths.to(graph.nodes[at].args)", "()"),
            Edit("transforms/sharing/applying.py", "in loops(waits_for):", "in ():"),
            Edit("transforms/sharing/operators.py", "if is_late or may_chain:", "if False:"),
        ],
    ),
    Fault(
        "a memory with no path from address to data",
        "tests/test_traps.py",
        [
            Edit(
                "ir/boundary.py",
                'yield self.read_pin(port, "address"), self.read_pin(port, "data")',
                "yield from ()",
            )
        ],
    ),
    Fault(
        "a fold across clocks",
        "tests/traps/two_clock_domains.v",
        [
            Edit(
                "analysis/domains.py", "union(*feeds, *reads)) < 2:", "union(*feeds, *reads)) < 99:"
            )
        ],
    ),
]


def objection(root: Path, check: str) -> str | None:
    """Run a check on the copy at `root`, and give the line with which it objects, if it does."""
    is_test = check.endswith(".py")
    command = ["pytest", "-x", "-q", check] if is_test else ["xlsshare", "opt", check]
    environment = os.environ | {"PYTHONPATH": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=root, env=environment, capture_output=True, text=True
    )
    signs = ("FAILED ",) if is_test else ("note: dropped", "a step of the optimizer")
    lines = (done.stdout + done.stderr).splitlines()
    return next((line for line in lines if any(sign in line for sign in signs)), None)


@cache
def is_quiet(check: str) -> bool:
    return objection(ROOT, check) is None


def seeded_objection(fault: Fault) -> str | None:
    """Seed one fault into a copy of the project, and run its check there."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for part in ("xlsshare", "tests", "netlists", "scripts"):
            shutil.copytree(ROOT / part, root / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", root)
        for file, old, new in fault.edits:
            path = root / "xlsshare" / file
            path.write_text(path.read_text().replace(old, new))
        return objection(root, fault.check)


def main() -> int:
    chosen = [fault for fault in FAULTS if all(word in fault.name for word in sys.argv[1:])]
    caught = 0
    for fault in chosen:
        if not is_quiet(fault.check):
            print(f"BROKEN  {fault.name}: {fault.check} objects with no fault seeded")
        elif line := seeded_objection(fault):
            print(f"caught  {fault.name}: {line[:110]}", flush=True)
            caught += 1
        else:
            print(f"MISSED  {fault.name}", flush=True)
    print(f"{caught} of {len(chosen)} caught")
    return int(caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
