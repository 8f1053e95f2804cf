"""Reads DSLX, through XLS's own compiler."""

import importlib.util
import os
import re
import signal
import sys
from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError, KilledError, Place
from xlsshare.ir.design import Design
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.dslx_parameters import definitions_in, with_parameters, without_the_caller
from xlsshare.readers.xls import read_xls
from xlsshare.support.files import read_text, refuse_link_loop
from xlsshare.support.programs import run_program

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
    folders, source = (path.parent, *options.includes), read_text(path)
    _read_imports(source, (Path(), *folders), set())
    wanted, defined = options.top or "main", {each.name: each for each in definitions_in(source)}
    if not options.top and len(defined) == 1:
        (wanted,) = defined
    top = defined.get(wanted)
    if top is None and options.parameters and any(each.parametrics for each in defined.values()):
        raise _no_top(wanted, list(defined), place)  # the parameters may be for one of those
    edited = with_parameters(source, top, options.parameters, place)
    text = _compiled(edited, source, module, folders, place)
    if top and top.parametrics:
        text = without_the_caller(text, top, module)
    text = _with_entry_points(text, module)
    own = re.findall(rf"(?m)^(?:top )?(?:fn|proc) (__{module}__(\w+?)(?:_0_next)?)[(<]", text)
    matches = [definition for definition in own if definition[1] == wanted]
    if len(own) == 1 and not options.top and "main" not in defined:
        matches = own
    if not matches:
        raise _no_top(wanted, list(defined), place)
    mangled, name = matches[0]
    name, source_top = (module, name) if name == "main" else (name, None)
    text = re.sub(rf"\b{mangled}\b", name, text)
    design = read_xls(text, f"{path} (as XLS IR)", name, {f"{module}.x": str(path)})
    return replace(design, path=str(path), source_top=source_top)


def _compiled(
    source: str, original: str, module: str, folders: tuple[Path, ...], place: Place
) -> str:
    """Run XLS's compiler, and return the IR. `original` is the source before any edit."""
    done = run_program(
        [sys.executable, "-P", "-X", "utf8", "-c", _CHILD, f"{module}.x", module, *folders],
        stdin=source.encode(errors="replace"),
    )
    if done.returncode == -signal.SIGKILL:
        raise KilledError.of("XLS's compiler", done.returncode)
    if not done.returncode:
        return done.stdout.decode(errors="replace")
    cause = done.stderr.decode(errors="replace").rpartition("\0")[2].strip().partition("\n")[0]
    cause = cause.partition(" [status_payload=")[0]  # what follows is for programs
    what = "this" if source == original else "this with these parameters"
    if at := re.search(rf"{module}\.x:(\d+):(\d+)\S* *", cause):
        cause = cause.replace(at[0], "")
        if int(at[1]) <= original.count("\n") + 1:  # the lines after those were added
            place = Place(place.path, int(at[1]), int(at[2]))
    raise InputError(f"XLS cannot compile {what}: {cause}", place)


def _no_top(wanted: str, others: list[str], place: Place) -> InputError:
    names = ", ".join(others[:12]) or "nothing"
    cause = f"there is no {wanted!r} that can be a top; choose one with --top, from: {names}"
    return InputError(cause, place)


def _read_imports(source: str, folders: tuple[Path, ...], seen: set[Path]) -> None:
    """Read the modules that XLS will import, so that they count as inputs."""
    code = re.sub(r"//.*", "", source)
    for statement in re.findall(r"\b(?:import|use)\s+([^;]*);", code):
        words = re.findall(r"\w+", statement)
        # A word is a folder, a module or a name in one. XLS also tries without the first folder.
        tried = [(words[:end], words[1:end]) for end in range(1, len(words) + 1)]
        for name in (Path(*parts) for pair in tried for parts in pair if parts):
            for path in (folder / f"{name}.x" for folder in folders):
                refuse_link_loop(path)
                if path not in seen and os.path.isfile(path):  # noqa: PTH113 (it never raises)
                    seen.add(path)
                    _read_imports(read_text(path), folders, seen)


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
