"""Chooses the files that a tree is made from."""

from contextlib import suppress
from dataclasses import replace

from xlsshare.errors import InputError
from xlsshare.ir.design import Design
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.readers import read_files
from xlsshare.readers.named_files import unnamed_libraries
from xlsshare.support.files import require_unchanged


def for_a_tree(design: Design) -> Design:
    """Give a design without the libraries that it does not use.

    Raises InputError unless the design and its files, which are read again, are as they were.
    """
    source = design.source
    assert source
    if not design.is_as_read(design.main) or design.tree is not None:
        raise InputError("a tree is made from a design as `load` gave it", design.place)
    require_unchanged(source.contents)
    if unnamed := unnamed_libraries(source):
        used = tuple(path for path in source.options.library_files if path not in unnamed)
        # A macro may have put a module's name together, so the design must read the same.
        with suppress(InputError):
            options = replace(source.options, library_files=used)
            without = read_files(
                list(source.paths), options, {}, is_for_a_tree=source.is_for_a_tree
            )
            if fingerprint(without) == fingerprint(design):
                return replace(design, source=without.source)
    return design
