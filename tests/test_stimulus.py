"""The stimulus and the cycle simulator that the run's own checks share."""

import subprocess
import sys

from tests.support import designs
from xlsshare.flow.facts import with_assumptions
from xlsshare.ir.facts import Facts, ResetSignal
from xlsshare.ir.graph import Pin
from xlsshare.ir.state import state_variables
from xlsshare.simulation.cycles import CycleSimulator
from xlsshare.simulation.stimulus import Stimulus

COUNTER = """module m(input clk, rst_n, input [15:0] a, output reg [15:0] y = 3);
  always @(posedge clk) y <= rst_n ? y + a : 0;
endmodule"""
A, RESET = Pin("input", "a"), Pin("input", "rst_n")


def test_only_the_clocked_lanes_change_state():
    entity = designs.from_verilog(COUNTER).main
    simulator = CycleSimulator.of(entity, state_variables(entity).values(), 3)
    vectors = {Pin("input", "clk"): [0] * 3, RESET: [1, 1, 0], A: [5, 6, 7]}
    seen = [simulator.step(vectors, [0, 2])[Pin("output", "y")] for _ in range(3)]
    assert seen == [[3, 3, 3], [8, 3, 0], [13, 3, 0]]


def test_stimulus_keeps_a_rare_assumption_and_seldom_resets():
    design = with_assumptions(designs.from_verilog(COUNTER), ["a == 777"], trust_assertions=False)
    facts = Facts(design.main.assumptions, reset=ResetSignal(RESET, 0))
    stimulus = Stimulus(design.main.graph.nodes, facts, 500)
    assert set(stimulus.reset_cycle({}).vectors[RESET]) == {0}
    vectors, allowed = stimulus.next_cycle({})
    assert (set(vectors[A]), len(allowed)) == ({777}, 500)
    assert 0 < vectors[RESET].count(0) < 25


def test_the_cycle_simulator_does_not_import_pyrtl():
    code = "import sys, xlsshare.simulation.differences; sys.exit('pyrtl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
