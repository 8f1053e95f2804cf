"""DSLX in, through XLS's own compiler."""

import importlib.util
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.files import read_text
from xlsshare.ir.design import Design
from xlsshare.readers.options import ReadOptions
from xlsshare.readers.xls import read_xls

# A child process, since the library aborts on some input and logs to stderr.
_CHILD = """
import sys, xls
name, module, *searched = sys.argv[1:]
try:
    print(xls.convert_dslx_to_ir(sys.stdin.read(), name, module, additional_search_paths=searched))
except RuntimeError as error:
    sys.exit("\\0" + str(error))
"""


def read_dslx(path: Path, options: ReadOptions) -> Design:
    """The top is `main` unless another is named, and takes the name of the module."""
    place = Place(str(path))
    if not importlib.util.find_spec("xls"):
        raise InputError('reading DSLX needs an extra: in the clone, pip install ".[dslx]"', place)
    module = re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII)
    arguments = [f"{module}.x", module, *map(str, (path.parent, *options.includes))]
    done = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-c", _CHILD, *arguments],
        input=read_text(path),
        capture_output=True,
        check=False,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        cause = done.stderr.rpartition("\0")[2].strip().partition("\n")[0]
        if at := re.search(rf"{module}\.x:(\d+):(\d+)\S* *", cause):
            place, cause = Place(str(path), int(at[1]), int(at[2])), cause.replace(at[0], "")
        raise InputError(f"XLS cannot compile this: {cause}", place)
    wanted, text = options.top or "main", done.stdout
    own = re.findall(rf"(?m)^(?:top )?(?:fn|proc) (__{module}__(\w+?)(?:_0_next)?)[(<]", text)
    matches = own if len(own) == 1 and not options.top else [d for d in own if d[1] == wanted]
    if not matches:
        names = ", ".join(name for _, name in own[:12]) or "nothing"
        raise InputError(f"there is no {wanted!r}; choose a top with --top, from: {names}", place)
    mangled, name = matches[0]
    name = module if name == "main" else name
    text = re.sub(rf"\b{mangled}\b", name, text)
    return replace(read_xls(text, f"{path} (as XLS IR)", name), path=str(path))
