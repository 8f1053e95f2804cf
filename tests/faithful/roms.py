import pyrtl


def build():
    a, b = pyrtl.Input(2, "a"), pyrtl.Input(2, "b")
    rom = pyrtl.RomBlock(
        8, 2, [3, 5, 7, 9], "table", max_read_ports=1, build_new_roms=True, asynchronous=True
    )
    y, z = pyrtl.Output(8, "y"), pyrtl.Output(8, "z")
    y <<= rom[a]
    z <<= rom[b]
