"""Steering that one round writes, the next round must be able to read."""

import random

import pytest

from xlsshare.analysis.conditions import Conditions
from xlsshare.ir.builder import Builder
from xlsshare.ir.graph import Pin


@pytest.mark.parametrize("width", [4, 9, 13, 16])
def test_scattered_states_of_a_wide_selector_read_back_exactly(width):
    b = Builder()
    state, written = b.source(Pin("in", "state"), width), Conditions(b.nodes)
    bdd, bits = written.bdd, [written.of(state, k) for k in range(width)]
    states = random.Random(width).sample(range(1 << width), 5)
    function = bdd.any(written.equals(bits, number) for number in states)
    steering = written.transcribe(b, function, {})
    assert Conditions(b.nodes, bdd).of(steering) == function
