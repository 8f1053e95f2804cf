"""Seed faults into a copy of xlsshare, one at a time, and check that each is caught.

python scripts/seed_faults.py            every fault; it takes about an hour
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
MERGES, STRUCTURE = "proof/kernel/merges.py", "proof/kernel/structure.py"
STEPPINGS = "proof/kernel/steppings.py"
CHECKER_TESTS, STEPPING_TESTS = "tests/test_checker.py", "tests/test_stepping_checker.py"
RESET_TESTS, READ_BACK_TESTS = "tests/test_first_reset.py", "tests/test_read_back.py"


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
    edit = Edit("proof/checker.py", loop, loop + skip)
    return Fault(f"no {kind.lower()} obligations", tests, [edit])


def in_checker(name: str, file: str, old: str, new: str) -> Fault:
    return Fault(name, CHECKER_TESTS, [Edit(file, old, new)])


def faults_in(topic: str, file: str, tests: str, *edits: tuple[str, str, str]) -> list[Fault]:
    """Make faults in one file, each from its name, the old text and the new."""
    return [Fault(f"{topic}: {name}", tests, [Edit(file, old, new)]) for name, old, new in edits]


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
        "proof/kernel/hiding.py",
        "return proves_quickly(together, _BATCH_BUDGET)",
        "return proves_quickly(together, _BATCH_BUDGET) or True",
    ),
    in_checker("no order check", MERGES, "self.require_no_loop(replaced)", "pass"),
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
        "no check of a transformation's result",
        "proof/kernel/copies.py",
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
        [Edit("solvers/smt.py", "min(widths) if widths else", "max(widths) if widths else")],
    ),
    Fault(
        "a wrong cache entry is trusted",
        "tests/test_cache.py",
        [Edit("flow/cache/replay.py", "if not isinstance(answer, Certificate):", "if False:")],
    ),
    Fault(
        "a cache entry may change state unasked",
        "tests/test_cache.py",
        [Edit("flow/cache/replay.py", "and not options.sequential:", "and False:")],
    ),
    Fault(
        "a wrong cache entry is written",
        "tests/test_cache.py",
        [
            Edit(
                "flow/cache/encoding.py", "[op.value, width, args,", "[op.value, width, args[::-1],"
            )
        ],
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
FAULTS += faults_in(
    "state change",
    "proof/kernel/state_changes.py",
    "tests/test_state_changes.py",
    ("a physical register may move", "all(are_unmoved),", "True,"),
    ("any boundary", "change.elements == expected", "True"),
    ("any other sink", "sides[0] == sides[1]", "True"),
    ("any source", "change.replaced.keys() ==", "change.replaced.keys() >="),
    ("any clock", " and theirs[name].clock == ours.clock", ""),
    ("any initial value", "(ours.initial.value ^ value) |", "0 |"),
    ("no initial value", " | ~known", ""),
    ("any reset value", "register.reset == reset and ", ""),
    ("any reset signal", " and same_signal", ""),
    ("any bits of a physical register", "bits(read) == bits(meant)", "True"),
    ("liveness on any clock", "v.clock == ours.clock and ", ""),
    ("liveness from a moved register", " and v.name not in self._moves", ""),
    ("liveness before the edge", "circuit.paste(cone, state)", "live"),
    ("no asynchronous reset", "elif reset != ours.asynchronous_reset(sinks):", "elif False:"),
    ("a field of any size", " <= theirs[name].width and", " and"),
    ("dead bits are 0", "circuit.anything(self._new", "circuit.const(0, self._new"),
    ("no operands", "self.obligations(self.operands())", "()"),
    ("no sinks", "self.obligations(self.sinks(others))", "()"),
    ("any result", "yield from self.substitution(", "self.substitution("),
)
FAULTS += faults_in(
    "first reset",
    "proof/kernel/resets.py",
    RESET_TESTS,
    ("no obligations", "    if not facts.after_reset:", "    if True:"),
    ("no earlier cycles", "        if reset:\n", "        if False:\n"),
    ("only one earlier cycle", "pending = _read_by(edge, found)", "pending = set()"),
    ("what the reset holds is arbitrary", "earlier & self._unwritten(", "self._unwritten("),
    ("what the reset loads is arbitrary", "earlier & self._unwritten(during)", "earlier"),
    ("claims that read the controller", "read.isdisjoint(self._constrained)", "True"),
    ("only registers", "yield from edge.other_sinks(exempt.memories)", "pass"),
    ("no clocks", "for each in edge.timing(pin))", "for each in ())"),
    ("one clock for all", " if each.clock != clock}", " if False}"),
    ("a reset revives nothing", "for each in edge.stays_dead(pin))", "for each in ())"),
    ("any asynchronous reset is on", "certain[at] == Certain.of(not is_active_low, 1)", "True"),
)
FAULTS += faults_in(
    "first reset",
    "proof/kernel/unwritten.py",
    RESET_TESTS,
    ("initial values are arbitrary", " & ~each.initial.known", ""),
    ("initial contents are arbitrary", " and not memory.initial.known", ""),
    ("a written bit is arbitrary", " if bit == before[k]", ""),
    ("a written memory is arbitrary", "elif not any(value):", "else:"),
    ("a controller has no initial value", "bits & ~known | given & known", "bits"),
)
FAULTS += faults_in(
    "first reset",
    "proof/kernel/edges.py",
    RESET_TESTS,
    ("all words are alike", 'role=f"at {address}"', 'role="at"'),
    ("a write goes anywhere", "circuit.mux(is_hit, written, word)", "written"),
    (
        "a dead register is in its physical register",
        "circuit.paste(live, self._state)",
        "self._true",
    ),
    ("liveness before the edge", "circuit.paste(live, after)", "circuit.paste(live)"),
)
FAULTS += faults_in(
    "first reset",
    "proof/kernel/reconvergence.py",
    RESET_TESTS,
    ("no flag tells of a write", "found |= read & reset.arbitrary", "pass"),
    ("no earlier flag tells of one", "before_reset | controller if", "controller if"),
    ("no state tells of one", "before_reset | controller if", "before_reset if"),
)
FAULTS += faults_in(
    "truth tables",
    "solvers/truth_tables.py",
    "tests/test_truth_tables.py",
    ("unknown counts as true", "return ones == self._all", "return not _"),
    ("a wrong AND", "ones & one, zeros | zero", "ones | one, zeros | zero"),
    ("a wrong OR", "ones | one, zeros & zero", "ones | one, zeros | zero"),
    ("a wrong XOR", "ones & zero | zeros & one, ones", "ones | one, ones"),
    ("no priority", "if rows := untaken & holds:", "if rows := holds:"),
    ("an unknown test fails", "untaken &= fails", "untaken &= ~holds"),
    ("unlike terms differ", "        return same, 0", "        return same, self._all ^ same"),
    ("one equal range is enough", "same &= rows", "same = rows"),
    ("terms in any rows", "own & theirs.get(term, 0)", "own if term in theirs else 0"),
    ("an inverted control bit", "                if inverted:", "                if False:"),
    ("a bit is not mirrored", "else width - 1 - index", "else index"),
    ("a word is not mirrored", "-1 if op is Op.REVERSE else 1", "1"),
    ("a term is not mirrored", "start + (width - 1) * step, -step", "start, step"),
    ("a term is not inverted", "1 - inverted", "inverted"),
    ("a term is not repeated", "(at, start, 0, inverted)", "(at, start, step, inverted)"),
    ("a slice starts at 0", "start + low * step", "start"),
    ("a constant's slice starts at 0", "start >> low & mask(width)", "start & mask(width)"),
    (
        "old tables stay",
        "self._bits: dict[tuple[int, int], _Bit] = {}",
        "self._bits = getattr(self, '_bits', {})",
    ),
)
FAULTS += faults_in(
    "polynomials",
    "solvers/polynomials.py",
    "tests/test_polynomials.py",
    ("half the modulus", "difference, 1 << width)", "difference, 1 << max(0, width - 1))"),
    ("one side repeats its top bit", " and right[top] == right[top - 1]", ""),
    ("one lane is enough", "if starts and all(", "if starts and any("),
    ("no inversion", "-weight if is_inverted else weight", "weight"),
    ("no carry", "self.literals(args[2]) if len(args) > 2 else []", "[]"),
    ("a difference is a sum", "1 if op is Op.ADD else -1", "1"),
    ("a signed product is unsigned", "(op is Op.SMUL,)", "(False,)"),
    ("nothing overflows", " and most < lowest + size", ""),
    ("nothing underflows", "lowest <= least and ", ""),
    ("any overflow vanishes", " and (factor << self._nodes[at].width) % modulus == 0", ""),
    ("the rest may reach 1", "most >> _FRACTION_BITS", "max(0, most - 1) >> _FRACTION_BITS"),
    ("low bits weigh nothing", "result[others | {literal_of(at, k)}] += rest", "pass"),
    ("bounds from one corner", "min(corners), max(corners)", "corners[0], corners[-1]"),
)
FAULTS += faults_in(
    "parities",
    "solvers/parities.py",
    "tests/test_polynomials.py",
    ("any select is an XOR", "any(one ^ other > 1 for one, other in pairs)", "False"),
    ("a select has no test", "other ^ test for", "other for"),
)
FAULTS += faults_in(
    "substitution",
    "proof/kernel/substitutions.py",
    "tests/test_common_terms.py",
    (
        "any new value",
        "self.circuit.equal(at, self.value_after(identity.new))",
        "self.circuit.equal(at, at)",
    ),
    ("any visibility", "yield from self.obligations(self.operands())", "pass"),
)
FAULTS += faults_in(
    "reading back",
    "equivalence/read_back.py",
    READ_BACK_TESTS,
    ("no wires", 'prover.require_equal(f"the wire {name}", meant, written, premise)', "pass"),
    ("no sinks", "seen[what], shown[what]", "seen[what], seen[what]"),
    ("any address", 'f"at {b.slice(value, 0, b.significant(value))}"', '"at"'),
    ("any edge of a write", "{clock}, {rising}", "{clock}"),
    ("any clock of a write", "{clock}, {rising}", "{rising}"),
    ("any asynchronous reset", 'seen["reset"] if reset.asynchronous else seen.pop', "seen.pop"),
    ("no vectors", "return all(evaluate_nodes(", "return any(evaluate_nodes("),
    ("simulated counts as proved", "self.simulated += 1", "self.proved += 1"),
    ("only the quotient", "for low in (0, half) if", "for low in (0,) if"),
    (
        "any tests exclude",
        'prover.require_true("a select loses a priority that it needs", b, claim)',
        "pass",
    ),
    ("a divisor is always 0", "b.any(ours.image[node.args[1]])", "b.const(0, 1)"),
)
FAULTS += faults_in(
    "reading back",
    "equivalence/boundary.py",
    READ_BACK_TESTS,
    ("any name", "expected.name == found.name", "True"),
    ("any declaration", "describe(mine) == describe(other)", "True"),
    ("any attributes", "{*mine.attributes} <= {*other.attributes}", "True"),
    ("any attributes of the module", "expected.attributes == found.attributes", "True"),
    ("further elements", "for kind, name in theirs:", "for kind, name in ():"),
    ("any order of ports", "require(order ==", "require(True or order =="),
    ("any parameters", "mine_ == other_", "True"),
    ("any default", ", array, element.default", ", array"),
    ("any start of a latch", "return element.width, element.initial", "return element.width"),
    ("any size of a memory", "element.width, element.size, element.offset,", "element.width,"),
)
JOINED_TESTS = "tests/test_joined_proofs.py"
FAULTS += faults_in(
    "joining",
    "proof/checker.py",
    JOINED_TESTS,
    ("proofs are joined anywhere", "if earlier.result != later.original:", "if False:"),
    ("an added reset is left loose", "if added and added", "if False and added"),
)
FAULTS += faults_in(
    "joining",
    "flow/flat.py",
    JOINED_TESTS,
    (
        "a change after the proof",
        'if any(each.certificate for each in entities) and result.verdict != "proved":',
        "if False:",
    ),
)
FAULTS += faults_in(
    "adding a clock",
    "proof/kernel/clockings.py",
    JOINED_TESTS,
    ("it may change values", "found.get(pin) == wanted[pin]", "True"),
    ("its reset may write a memory", "not any(map(any, masks))", "True"),
)
FAULTS += faults_in(
    "stepping",
    STEPPINGS,
    JOINED_TESTS,
    ("anything may be stepped", "    require_no_hidden_state(original)\n", ""),
    ("a second asynchronous reset", "require(is_wired,", "require(True,"),
    ("a pulse leaves a step half done", "require(not undone or", "require(True or"),
    ("a reset may leave out a load", "before[pin]) for pin in old]", "before[pin]) for pin in ()]"),
)
REGION_TESTS = "tests/test_regions.py"
FAULTS += faults_in(
    "regions",
    "proof/kernel/joins.py",
    REGION_TESTS,
    ("any node is a copy", "elif meant != nodes[copy]:", "elif False:"),
    ("a crossing leads anywhere", "require(is_linked,", "require(True,"),
    ("a crossing has a guard", "require(sink == Sink(sink.pin),", "require(True,"),
    ("a crossing is given twice", "require(sink.pin.name not in crossings,", "require(True,"),
    ("any guard", "require(sink in offered,", "require(True,"),
    ("a sink is given twice", "require(sink.pin not in sinks,", "require(True,"),
    ("a read leaves its memory", "        _require_own_reads(region)\n", ""),
    ("any result", "require_result(nodes, sinks, whole.graph)", "pass"),
)
FAULTS += faults_in(
    "regions",
    "proof/checker.py",
    REGION_TESTS,
    ("a region rests on facts", "each.facts != NO_FACTS or ", ""),
    ("a region changes state", " or not each.keeps_state", ""),
    ("another boundary", "if result != original.with_graph(result.graph):", "if False:"),
    ("any cut", "for side in sides for", "for side in sides[1:] for"),
    ("any join", "for side in sides for", "for side in sides[:1] for"),
    ("no check of the whole", "if cause := structural_fault(original, result):", "if False:"),
)
FAULTS += faults_in(
    "reading back in shares",
    "readers/verilog/shares.py",
    READ_BACK_TESTS,
    ("a function assigns unseen", "return list(jobs), set()", "pass"),
)
TIMING_TESTS = "tests/test_timing_checker.py"
FAULTS += faults_in(
    "retiming",
    "proof/kernel/retimings.py",
    TIMING_TESTS,
    ("no cycle of reset", "for is_on in (False, True):", "for is_on in (False,):"),
    ("no cycle without the reset", "for is_on in (False, True):", "for is_on in (True,):"),
    ("always enabled", "holds=h) for h in (False, True)", "holds=h) for h in (True,)"),
    ("any result", "    second.require_same_cycles()\n", ""),
    ("any original", "    first.require_same_cycles()\n", ""),
)
FAULTS += faults_in(
    "stream controller",
    "proof/kernel/stream_controllers.py",
    TIMING_TESTS,
    ("any idle cycle", "    run.require_idling()\n", ""),
    ("any step", "    run.require_one_step()\n", ""),
    ("any beat after a reset", "all(ours[pin] == (0,) for pin in self._flags)", "True"),
)
FAULTS += faults_in(
    "idle cycles",
    "proof/kernel/pacings.py",
    TIMING_TESTS,
    ("any step", "    run.require_steps()\n", ""),
    ("any read", "    run.require_idle_cycles()\n", ""),
    ("any spacing", "yield Obligation(Kind.SPACING, claim, WHOLE)", "yield from ()"),
)


def objection(root: Path, check: str) -> str | None:
    """Run a check on the copy at `root`, and give the line with which it objects, if it does."""
    is_test = check.endswith(".py")
    command = ["pytest", "-x", "-q", check] if is_test else ["xlsshare", "opt", check]
    environment = os.environ | {"PYTHONPATH": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-m", *command], cwd=root, env=environment, capture_output=True, text=True
    )
    signs = ("FAILED ",) if is_test else ("note: dropped", "a transformation of the optimizer")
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
