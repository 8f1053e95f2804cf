"""The files and modules that Verilog text names, whether or not synthesis reads that text.

A simulator reads what is under `ifndef SYNTHESIS` or `translate_off`, so these are found in the
text as it stands, with no preprocessing.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xlsshare.errors import InputError
from xlsshare.ir.source import Reference, SourceFiles
from xlsshare.support.files import read_bytes
from xlsshare.support.inputs import add_inputs, real_path

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*"|\\\S+)|//.*|/\*(?s:.*?)\*/')  # or what may hide one
_REFERENCE = re.compile(
    r"""(?: (?P<include>`include) | \$readmem[hb]\s*\( ) \s*
        (?: ["<] (?P<file>[^">\n]+) [">]
          | `? (?P<name>\w+) (?: \( \s*"? (?P<argument>[^")\n]+) )? )""",
    re.VERBOSE,
)
_DECLARATION = re.compile(
    r"(?:\b(?:module|macromodule|interface|package|primitive|program|checker)|`define)"
    r"\s+(?:(?:automatic|static)\s+)?\\?([\w$]+)"
)


def with_named_files(source: SourceFiles) -> SourceFiles:
    """Add the headers and tables that the files name, and that reading them did not need."""
    contents = dict(source.contents)
    codes = {path: code_of(data) for path, data in contents.items()}
    known = set(map(real_path, contents))
    while True:
        named = list(_named(source, codes))
        found = [each.path for each in named if real_path(each.path) not in known]
        if not found:
            break
        for path in found:
            known.add(real_path(path))
            with suppress(InputError):  # the design was read without it
                contents[path] = read_bytes(path)
                codes[path] = code_of(contents[path])
    # What is found through the current folder is found there again from any tree.
    own = {*source.options.includes, *(path.parent for path in contents)}
    references = dict.fromkeys(each for each in named if each.folder in own)
    return replace(source, contents=contents, references=tuple(references))


def unnamed_libraries(source: SourceFiles) -> list[Path]:
    """List the `-v` library files that the design does not use, even in skipped text.

    A file is used if a used one names something that it declares.
    """
    codes = {path: code_of(data) for path, data in source.contents.items()}
    left = [path for path in source.options.library_files if path in source.libraries]
    while True:
        rest = [*(c for p, c in codes.items() if p not in left), *source.options.defines.values()]
        words = {word for code in rest for word in re.findall(r"[\w$]+", code)}
        unnamed = [path for path in left if words.isdisjoint(_DECLARATION.findall(codes[path]))]
        if unnamed == left:
            return left
        left = unnamed


def code_of(data: bytes) -> str:
    """Give the text of a file without its comments."""
    return _COMMENT.sub(lambda found: found[1] or " ", data.decode(errors="surrogateescape"))


def _named(source: SourceFiles, codes: dict[Path, str]) -> Iterator[Reference]:
    """Yield each file that an `include` or a `$readmemh` names, and that a tree must copy."""
    folders = source.options.includes
    for path, code in codes.items():
        for reference in _REFERENCE.finditer(code):
            searched = [path.parent, *folders]
            if reference["include"]:
                searched += [*(each.parent for each in (*source.paths, *source.libraries)), Path()]
            for name in _file_names(reference, source, codes):
                found = None if Path(name).is_absolute() else first_file(name, searched)
                here = first_file(name, [Path()])
                # A simulator loads a table from the current folder, so a copy of another would lie.
                if found and (reference["include"] or not here or _are_alike(found, here)):
                    yield Reference(next(e for e in searched if e / name == found), name)
                elif here:  # it stays where it is, but is needed
                    add_inputs([here])


def _are_alike(one: Path, other: Path) -> bool:
    with suppress(InputError):
        return read_bytes(one) == read_bytes(other)
    return False


def _file_names(reference: re.Match[str], source: SourceFiles, codes: dict[Path, str]) -> list[str]:
    """List the file names that an `include` or a `$readmemh` may stand for.

    If it names a macro or a parameter, those are all the strings that anything sets it to.
    """
    if reference["file"]:
        return [reference["file"]]
    name = reference["name"]
    setting = re.compile(rf'(?:`define\s+{name}\s+|\b{name}\s*=\s*|\.{name}\s*\(\s*)`?"([^"`\n]+)')
    given = reference["argument"], source.options.defines.get(name, "").strip('"')
    return [*filter(None, given), *(v for code in codes.values() for v in setting.findall(code))]


def first_file(name: str, folders: Sequence[Path]) -> Path | None:
    """Find a file in the first of the folders that has it."""
    paths = (folder / name for folder in folders)
    return next(filter(os.path.isfile, paths), None)  # `Path.is_file` raises on too long a name
