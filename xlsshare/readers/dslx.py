"""DSLX in, through XLS's own compiler."""

import importlib.util
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError, Place
from xlsshare.ir.design import Design
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.xls import read_xls
from xlsshare.support.files import read_text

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
    """Compile a DSLX file to XLS IR, and read that.

    The top is `main` unless another is named. A `main` takes the name of the module.
    """
    place = Place(str(path))
    if not importlib.util.find_spec("xls"):
        raise InputError('reading DSLX needs an extra: in the clone, pip install ".[dslx]"', place)
    module = re.sub(r"\W|^(?=\d)", "_", path.stem, flags=re.ASCII)
    arguments = [f"{module}.x", module, *map(str, (path.parent, *options.includes))]
    source = read_text(path)
    done = subprocess.run(
        [sys.executable, "-P", "-X", "utf8", "-c", _CHILD, *arguments],
        input=source,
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
    wanted, text = options.top or "main", _with_entry_points(done.stdout, module)
    own = re.findall(rf"(?m)^(?:top )?(?:fn|proc) (__{module}__(\w+?)(?:_0_next)?)[(<]", text)
    matches = [definition for definition in own if definition[1] == wanted]
    has_main = re.search(r"(?m)^\s*(pub\s+)?(fn|proc)\s+main\b", source)
    if len(own) == 1 and not options.top and not has_main:
        matches = own
    if not matches:
        names = ", ".join(name for _, name in own[:12]) or "nothing"
        cause = f"there is no {wanted!r} that can be a top; choose one with --top, from: {names}"
        raise InputError(cause, place)
    mangled, name = matches[0]
    name, source_top = (module, name) if name == "main" else (name, None)
    text = re.sub(rf"\b{mangled}\b", name, text)
    design = read_xls(text, f"{path} (as XLS IR)", name, {f"{module}.x": str(path)})
    return replace(design, path=str(path), source_top=source_top)


def _with_entry_points(text: str, module: str) -> str:
    """Give each function that can fail a form with its own signature.

    XLS gives such a function two more parameters, a token and whether it is called, and a token in
    its result. It wraps only the public ones.
    """
    hidden = r"__token: token id=\d+, __activated: bits\[1\] id=\d+(?:, )?"
    header = rf"(?m)^fn (__itok(__{module}__\w+))\({hidden}(.*)\) -> \(token, (.*)\) {{$"
    for inner, outer, parameters, result in re.findall(header, text):
        if f"fn {outer}(" in text:
            continue
        names = ["__start", "__active", *re.findall(r"([\w.]+): ", parameters)]
        operands = "".join(f"{name}, " for name in names)
        parameters = re.sub(r" id=\d+", "", parameters)
        text += (
            f"\nfn {outer}({parameters}) -> {result} {{\n"
            "  __start: token = after_all()\n"
            "  __active: bits[1] = literal(value=1)\n"
            f"  __both: (token, {result}) = invoke({operands}to_apply={inner})\n"
            f"  ret __result: {result} = tuple_index(__both, index=1)\n"
            "}\n"
        )
    return text
