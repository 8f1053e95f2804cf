"""Reads designs. The suffix of the input picks the reader."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from xlsshare.errors import InputError, Place
from xlsshare.ir.design import Design
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.file_lists import expand_file_lists
from xlsshare.readers.named_files import with_named_files
from xlsshare.readers.parameters import refuse_parameters
from xlsshare.support.files import AnyPath, as_source, read_text, refuse_link_loop, several
from xlsshare.support.inputs import BLOCK_INPUTS, guarding_inputs

_VERILOG = (".v", ".sv", ".vh", ".svh")
SUFFIXES = (".ir", ".v", ".sv", ".py", ".x", ".f")


def load(
    *sources: AnyPath | Iterable[AnyPath] | Any,
    top: str | None = None,
    includes: Iterable[AnyPath] = (),
    defines: Mapping[str, object] | None = None,
    parameters: Mapping[str, object] | None = None,
    keep_hierarchy: bool = False,
) -> Design:
    """Read one design from its files, or from a `pyrtl.Block`.

    A `FileList` stands for the files and options in it. `parameters` are those of a Verilog top,
    the parametrics and constants of DSLX, or the keywords for a Python file's `build()`. With
    `keep_hierarchy`, a Verilog design may have modules that cannot be read, and can be saved only
    as a tree.
    """
    parameters = parameters or {}
    if len(sources) == 1 and not _is_paths(sources[0]):
        from xlsshare.readers.pyrtl import read_block

        refuse_parameters(parameters, "a pyrtl.Block", None)
        design = read_block(sources[0], top or "toplevel")
        return replace(design, inputs=getattr(sources[0], BLOCK_INPUTS, frozenset()))
    paths = [as_source(path) for source in sources for path in several(source)]
    folders = tuple(map(Path, several(includes)))
    options = ReadOptions(top, folders, _spelled(defines), _spelled(parameters))
    with guarding_inputs() as inputs:
        files, options = expand_file_lists(paths, options)
        design = read_files(files, options, parameters, is_for_a_tree=keep_hierarchy)
    return replace(design, inputs=frozenset(inputs.paths))


def read_files(
    paths: list[Path],
    options: ReadOptions,
    parameters: Mapping[str, object],
    *,
    is_for_a_tree: bool = False,
) -> Design:
    """Read a design from files, none of which is a list. `parameters` are as `load` got them."""
    if not paths:
        raise InputError("there is no file to read")
    for folder in options.includes:
        refuse_link_loop(folder)
    others = [path for path in paths if path.suffix.lower() not in _VERILOG]
    if not others:
        from xlsshare.readers.verilog import read_verilog
        from xlsshare.readers.verilog.unread import read_for_a_tree

        design = (read_for_a_tree if is_for_a_tree else read_verilog)(paths, options)
        return replace(design, source=design.source and with_named_files(design.source))
    path, suffix = others[0], others[0].suffix.lower()
    if suffix not in SUFFIXES:
        cause = f"the suffix must be one of {' '.join(SUFFIXES)}; for a file list, use -F"
        raise InputError(cause, Place(str(path)))
    if len(paths) > 1:
        raise InputError("only a Verilog design can span several files", Place(str(path)))
    if suffix == ".ir":
        from xlsshare.readers.xls import read_xls

        refuse_parameters(parameters, "XLS IR", Place(str(path)))
        return read_xls(read_text(path), str(path), options.top)
    if suffix == ".x":
        from xlsshare.readers.dslx import read_dslx

        return read_dslx(path, options)
    from xlsshare.readers.pyrtl import read_python

    return read_python(path, options.top, parameters)


def _is_paths(source: object) -> bool:
    """Say whether a source is a path or several, and not a `pyrtl.Block`, which is iterable too."""
    return isinstance(source, os.PathLike | Iterable) and not hasattr(source, "wirevector_set")


def _spelled(settings: Mapping[str, object] | None) -> dict[str, str]:
    """Turn macro or parameter values into text. None and True become 1, and False 0."""
    values = {name: 1 if value is None else value for name, value in (settings or {}).items()}
    return {name: str(int(v) if isinstance(v, bool) else v) for name, v in values.items()}
