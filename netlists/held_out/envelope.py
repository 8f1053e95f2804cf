"""An attack-decay-sustain-release envelope with a gain stage, in PyRTL."""

import pyrtl


def build():
    block = pyrtl.Block()
    with pyrtl.set_working_block(block):
        gate = pyrtl.Input(1, "gate")
        attack, decay, release = (pyrtl.Input(8, name) for name in ("attack", "decay", "release"))
        sustain, sample = pyrtl.Input(14, "sustain"), pyrtl.Input(8, "sample")
        phase, level = pyrtl.Register(2, "phase"), pyrtl.Register(14, "level")
        tick, held = pyrtl.Register(1, "tick"), pyrtl.Register(14, "held")
        tick.next <<= ~tick
        with pyrtl.conditional_assignment:
            with tick:
                held.next |= (level * sample)[8:22]
            with ~gate:
                level.next |= level - (level * release)[8:22]
                phase.next |= 0
            with phase == 0:
                level.next |= level + (~level * attack)[8:22]
                phase.next |= level > 16000
            with phase == 1:
                level.next |= level - ((level - sustain)[:14] * decay)[8:22]
                phase.next |= pyrtl.select(level <= sustain, 2, phase)
        out = pyrtl.Output(14, "out")
        out <<= held
    return block
