"""What does and does not change a fingerprint."""

import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import designs, tools
from xlsshare import fingerprint

LINES = {
    "k": ((), "literal(value=5)"),
    "p": ((), "umul({}, {})", "a", "b"),
    "q": (("k",), "add({}, {})", "b", "k"),
    "r": (("p", "q"), "xor({}, {})", "p", "q"),
    "d": (("p",), "sub(p, a)"),
    "e": (("r", "d"), "and({}, {})", "r", "d"),
}
BODY = "".join(f"{n}: bits[8] = {op.format(*args)}\n" for n, (_, op, *args) in LINES.items())
REGISTER = """module m(input clk, rst, input [3:0] d, output [3:0] y);
  (* keep *) reg [3:0] held = 3; wire [3:0] next = d + held; assign y = ~held;
  always @(posedge clk or posedge rst) if (rst) held <= 9; else held <= next;
endmodule"""


@given(st.randoms(use_true_random=False))
def test_names_order_dead_nodes_and_operand_order_do_not_count(rng):
    left, lines = dict(LINES), [f"dead: bits[8] = not({rng.choice('ab')})"]
    while left:
        name = rng.choice([n for n, (needs, *_) in left.items() if not set(needs) & left.keys()])
        _, op, *args = left.pop(name)
        op = op.format(*rng.sample(args, len(args)))[:-1]
        lines.append(f"{name}: bits[8] = {op}, id={len(lines) + 100 * rng.randint(1, 9)})")
    text = re.sub(r"\b([kpqrde])\b", rf"\1_{rng.randrange(99)}", "\n".join(lines))
    original = designs.function("a:8 b:8", BODY)
    assert fingerprint(designs.function("a:8 b:8", text)) == fingerprint(original)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("value=5", "value=6"),
        ("umul", "smul"),
        ("sub(p, a)", "sub(a, p)"),
        ("[8]", "[9]"),
        ("a:8 b:8", "b:8 a:8"),
        ("a:8 b:8", "a:8 b:8 unused:1"),
    ],
)
def test_structure_and_ports_count(old, new):
    ports = "a:9 b:9" if new == "[9]" else "a:8 b:8".replace(old, new)
    changed = designs.function(ports, BODY.replace(old, new))
    assert fingerprint(changed) != fingerprint(designs.function("a:8 b:8", BODY))


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("module m", "module other", False),
        ("next", "sum", False),
        ("held", "kept", True),
        ("rst", "clear", True),
        ("= 3", "= 2", True),
        ("<= 9", "<= 8", True),
        ("posedge clk", "negedge clk", True),
        ("(* keep *)", "", True),
    ],
)
def test_what_counts_of_state(old, new, counts):
    one, other = map(designs.from_verilog, (REGISTER, REGISTER.replace(old, new)))
    assert (fingerprint(one) != fingerprint(other)) == counts


def test_it_is_the_same_in_every_process_and_needs_no_solver():
    def run(seed):
        arguments = ["-X", "importtime", "-m", "xlsshare", "fingerprint", "netlists/rv32i_alu.ir"]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.run(
            [sys.executable, *arguments],
            capture_output=True,
            text=True,
            cwd=tools.ROOT,
            env=environment,
        )

    first, second = run("1"), run("2")
    assert re.fullmatch(r"v1-[0-9a-f]{32}  netlists/rv32i_alu.ir\n", first.stdout)
    assert first.stdout == second.stdout
    assert "xxhash" in first.stderr
    assert not re.search("ortools|bitwuzla|matplotlib", first.stderr)
