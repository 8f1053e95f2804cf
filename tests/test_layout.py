"""The shape of the source: which package may import which."""

import ast
import importlib.util

import networkx
import pytest

from tests.support import tools

SOURCE = tools.ROOT / "xlsshare"


def imported(path):
    """The modules of xlsshare that a file imports, wherever in the file."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("xlsshare"):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                file = tools.ROOT.joinpath(*name.split("."))
                yield name if file.is_dir() or file.with_suffix(".py").exists() else node.module


def module_of(path):
    return ".".join(path.relative_to(tools.ROOT).with_suffix("").parts).removesuffix(".__init__")


IMPORTS = networkx.DiGraph(
    (module_of(path), module)
    for path in SOURCE.rglob("*.py")
    for module in imported(path)
    if "xlsshare" not in (module_of(path), module)  # the top names its exports lazily
)


@pytest.mark.parametrize("depth", [2, 9], ids=["packages", "modules"])
def test_no_import_cycle(depth):
    edges = ([".".join(name.split(".")[:depth]) for name in edge] for edge in IMPORTS.edges)
    graph = networkx.DiGraph((one, other) for one, other in edges if one != other)
    assert next(networkx.simple_cycles(graph), None) is None


def test_the_kernel_uses_nothing_of_the_optimizer():
    used = networkx.descendants(IMPORTS, "xlsshare.proof.checker")
    packages = {name.split(".")[1] for name in used}
    assert packages == {"errors", "ir", "limits", "proof", "solvers", "support"}
    assert used.isdisjoint(
        {"xlsshare.ir.builder", "xlsshare.ir.substitution", "xlsshare.ir.wiring"}
    )


def test_every_class_has_a_docstring():
    bare = [
        f"{module_of(path)}.{node.name}"
        for path in SOURCE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node)
    ]
    assert bare == []


def test_every_fault_can_still_be_seeded():
    path = tools.ROOT / "scripts" / "seed_faults.py"
    script = importlib.util.module_from_spec(importlib.util.spec_from_file_location("seeds", path))
    script.__spec__.loader.exec_module(script)
    edits = [edit for fault in script.FAULTS for edit in fault.edits]
    assert [edit for edit in edits if (SOURCE / edit.file).read_text().count(edit.old) != 1] == []
