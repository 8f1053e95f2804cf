"""What black boxes and kept instances need, for a synthesis tool that sees only one text."""

import os
import re
from dataclasses import replace
from pathlib import Path

from xlsshare.ir.boundary import Instance
from xlsshare.ir.design import Declaration, Design
from xlsshare.ir.fingerprint import digest_of
from xlsshare.ir.source import SourceFiles
from xlsshare.readers.named_files import first_file
from xlsshare.readers.verilog.boxes import MODULE_KINDS, declared_names, identifiers
from xlsshare.readers.verilog.elaboration import elaborate
from xlsshare.readers.verilog.literals import string_literal
from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources
from xlsshare.support.files import read_bytes, require_unchanged


def with_all_definitions(design: Design) -> Design:
    """Give a Verilog design the text of all that its instances need, from whatever file.

    As it was read, it carries only what is in the top's file.
    """
    source, entity = design.source, design.main
    assert source
    if len(source.contents) == 1:
        return design
    require_unchanged(source.contents)
    top = elaborate(Sources(source.options), list(source.paths), source.options).top
    syntax = top.definition.syntax
    unit = [member for member in syntax.parent.members if member is not syntax]
    carried = [
        Declaration(
            "stub" if member.kind in MODULE_KINDS else "prelude",
            min(declared_names(member), default=""),
            str(member).strip(),
        )
        for member in _needed(unit, list(entity.each(Instance)))
    ]
    own = [each for each in entity.declarations if each.role not in ("stub", "prelude")]
    return replace(design, entities=(replace(entity, declarations=(*own, *carried)),))


def _needed(unit: list[Syntax], boxes: list[Instance]) -> list[Syntax]:
    """Pick the definitions that some boxes need, and all that those need in turn, in order."""
    modules = {box.module for box in boxes}
    # A parameter's value may name a package.
    names = {w for box in boxes for _, value in box.parameters for w in re.findall(r"\w+", value)}
    # Of two modules with one name, the last counts.
    last = {min(declared_names(m)): at for at, m in enumerate(unit) if m.kind in MODULE_KINDS}
    others = {at: declared_names(m) for at, m in enumerate(unit) if m.kind not in MODULE_KINDS}
    imports = {at for at in others if unit[at].kind == SyntaxKind.PackageImportDeclaration}
    taken: set[int] = set()
    while True:
        found = imports | {last[name] for name in modules if name in last}
        found |= {at for at, declared in others.items() if declared & names}
        if found == taken:
            return [unit[at] for at in sorted(taken)]
        for member in (unit[at] for at in found - taken):
            names |= identifiers(member)
            used = find_all(member, SyntaxKind.HierarchyInstantiation)
            modules |= {each.type.valueText for each in used}
        taken = found


def with_table_paths(verilog: str, source: SourceFiles) -> str:
    """Spell out the path of each table that `$readmemh` may load, so that any folder will do.

    A comment has the hash of the table, so that the text changes when the table does.
    """

    def spelled_out(literal: re.Match[str]) -> str:
        """Replace a string that names a table by its absolute path and the hash of its contents."""
        if not literal[1]:  # a comment
            return literal[0]
        name = os.fsencode(literal[0])
        beside = [path.parent for path, data in source.contents.items() if name in data]
        table = first_file(literal[1], [Path(), *beside, *source.options.includes])
        if table is None:
            return literal[0]
        digest = digest_of(read_bytes(table)).hex()
        return f"{string_literal(os.fsencode(table.absolute()))} /* {digest} */"

    if "$readmem" not in verilog:
        return verilog
    return re.sub(r'"((?:\\.|[^"\\\n])*)"|//.*|/\*(?s:.*?)\*/', spelled_out, verilog)
