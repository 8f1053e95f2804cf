"""Source files for tests of what is read and written."""

from pathlib import Path

from tests.support import tools

TINY = tools.ROOT / "tests" / "designs" / "tiny.lib"
MODEL = (tools.ROOT / "xlsshare" / "cost" / "targets" / "sky130.json").read_text()
# A design with a file of every kind.
FILES = {
    "all.f": "-f files.f\n-v cells.v\n-y lib\n",
    "files.f": "rtl/top.v\n",
    "rtl/top.v": """`include "width.v"
        `ifndef SYNTHESIS
        `include "checks.v"
        `endif
        module top(input [`W:0] a, output [`W:0] y, z, w);
          reg [`W:0] rom [0:3];
          initial $readmemh("table.v", rom);
          assign y = rom[a];
          one u(a, z);
          two v(a, w);
        endmodule""",
    "rtl/width.v": "`define W 1\n",
    "rtl/checks.v": "// for the simulator\n",
    "rtl/table.v": "1 2 3 0\n",
    "cells.v": "module one(input [1:0] a, output [1:0] y); assign y = ~a; endmodule\n",
    "lib/two.v": "module two(input [1:0] a, output [1:0] y); assign y = a + 1; endmodule\n",
}
PICK = """module pick(input s, input [15:0] a, b, c, output [15:0] y);
  assign y = s ? a * b : a * c;
endmodule
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())
    return [name for name in files if name.lower().endswith((".v", ".sv"))]
