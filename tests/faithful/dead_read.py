import pyrtl


def build():
    with pyrtl.set_working_block(b := pyrtl.Block()):
        a = pyrtl.Input(2, "a")
        y = pyrtl.Output(2, "y")
        pyrtl.as_wires(pyrtl.RomBlock(4, 2, [1, 2, 3, 4], "rom", asynchronous=True)[a])
        y <<= a
    return b
