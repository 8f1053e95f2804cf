"""What does 10% more delay buy? Copy this script, and make it ask your own question.

python scripts/explore_variants.py out/front netlists/dsp_modes.ir netlists/rv32i_alu.ir
"""

import sys

import xlsshare

out, *designs = sys.argv[1:]
found = xlsshare.explore(designs, out, max_delays=[1.0, 1.1])
for design in dict.fromkeys(point.design for point in found.points):
    # A design's points come fastest first, so its last is its smallest.
    # The result with no bound is always tried too, and is left out here.
    points = [point for point in found.points if point.design == design and point.max_delay]
    if not points:
        print(f"{design}: the result with no bound is the fastest and the smallest")
        continue
    saved = 1 - points[-1].area / points[0].area if points[0].area else 0
    print(f"{design}: 10% more delay saves an estimated {saved:.0%}: {points[-1].verilog}")
sys.exit("\n".join(found.failures) or None)
