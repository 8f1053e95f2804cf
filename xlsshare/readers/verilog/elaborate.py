"""From Verilog files to one flat module of Yosys cells, with nothing shared or optimized."""

import json
import re
from collections.abc import Mapping
from typing import Any

from xlsshare.errors import InputError
from xlsshare.readers.verilog.staging import Stage
from xlsshare.yosys import YosysError, quoted, run_yosys

Json = dict[str, Any]
MARK = "xlsshare"  # on the variables that hold state, and as the `keep` of a black box
_LOWER = [
    "attrmap -remove parallel_case",  # a promise that simulation does not keep
    "proc -norom -noopt",
    f"setattr -set {MARK} 1 t:$*dff* t:$*latch* %u %co:+[Q] w:* %i",
    "setattr -mod -unset keep_hierarchy",
    "setattr -unset keep_hierarchy",
    "flatten -noscopeinfo",
    f'setattr -set keep "{MARK}" t:* t:$* %d a:keep %d',
    "opt_expr -keepdc",
    "bmuxmap -pmux",
    "demuxmap",
    "opt_clean",
    "memory_collect",
    "opt_clean",
]
_VALUE = re.compile(r"""-?\d+|\d*'s?[bodh][0-9a-f_]+|"[\w ./-]*\"""", re.IGNORECASE)


def elaborate(stage: Stage, top: str, parameters: Mapping[str, str]) -> Json:
    """Every module by name. SystemVerilog that Yosys's own parser lacks goes to its slang one."""
    for name in (top, *parameters):
        if not re.fullmatch(r"[A-Za-z_][\w$.-]*", name):
            raise InputError(f"{name!r} is not a name that Yosys can take", stage.first)
    for name, value in parameters.items():
        if not _VALUE.fullmatch(value):
            raise InputError(f"parameter {name} needs a number or a quoted word, not {value!r}")
    searched = " ".join(f"-I{path}" for path in stage.searched if " " not in str(path))
    settings = " ".join(f"-chparam {name} {_literal(value)}" for name, value in parameters.items())
    sources = f"-sv {searched} {' '.join(map(quoted, stage.files))}"
    link = f"hierarchy -check -top {top} {settings}"
    try:
        # Deferred, a module need not work with its default parameters. But a black box then loses
        # its name and its parameters, so a design that sets any is read again.
        modules = _lowered(stage, f"read_verilog -defer {sources}", link)
        cells = (cell for module in modules.values() for cell in module["cells"].values())
        if any(cell["type"].startswith("$paramod") for cell in cells):
            modules = _lowered(stage, f"read_verilog {sources}", link)
        return modules
    except YosysError as failure:
        settings = " ".join(f"-G {name}={value}" for name, value in parameters.items())
        files = " ".join(map(str, stage.files))
        read = f"read_slang -j 1 --no-proc --single-unit --top {top} {settings} {searched} {files}"
        try:
            return _lowered(stage, read)
        except YosysError:
            raise _located(str(failure), stage) from None


def _lowered(stage: Stage, *reading: str) -> Json:
    netlist = stage.folder / "netlist.json"
    run_yosys([*reading, *_LOWER, f"write_json {quoted(netlist)}"])
    text = netlist.read_text(encoding="utf-8", errors="replace")
    modules: Json = json.loads(text.replace(f"{stage.folder.as_posix()}/", ""))["modules"]
    for module in modules.values():
        _unescape(module, "ports", "netnames", "cells")
        for cell in module["cells"].values():
            _unescape(cell, "connections", "port_directions")
    return modules


def _unescape(owner: Json, *tables: str) -> None:
    """Yosys leaves a backslash on a name that starts with `$`, a digit or a backslash."""
    for table in owner.keys() & tables:
        owner[table] = {name.removeprefix("\\"): item for name, item in owner[table].items()}


def _literal(value: str) -> str:
    """Yosys reads a bare number as unsigned, where Verilog takes it as a signed integer."""
    is_integer = value.lstrip("-").isdigit() and -(1 << 31) <= int(value) < 1 << 31
    return f"32'sh{int(value) % (1 << 32):x}" if is_integer else value


def _located(log: str, stage: Stage) -> InputError:
    line = next((line for line in log.splitlines() if "ERROR:" in line), "ERROR: Yosys failed")
    cause = re.sub(r"\S*source\d+\.sv[\w:.$-]*", "", line.partition("ERROR:")[2])
    cause = cause.replace("`\\", "`").replace("`", "'").replace("$abstract\\", "").strip()
    if missing := re.match(r"Module '(\S+)' .* is not part of the design", cause):
        advice = "Give its file, or a (* blackbox *) module with its ports."
        return InputError(f"{cause} {advice}", stage.mention(missing[1]))
    return InputError(cause, stage.place(line) or stage.first)
