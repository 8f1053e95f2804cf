"""The shape of the source: which package may import which."""

import ast
import importlib.util

import networkx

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


# From the bottom up. Each imports only from those before it.
LAYERS = [
    "errors",
    "limits",
    "support",
    "ir",
    "solvers",
    "proof",
    "cost",
    "analysis",
    "readers",
    "writers",
    "simulation",
    "binding",
    "transforms",
    "scheduling",
    "patching",
    "tools",
    "equivalence",
    "report",
    "flow",
    "in_place",
    "exploration",
    "cli",
    "__main__",
]


def test_every_package_is_a_layer():
    modules = {module_of(path) for path in SOURCE.rglob("*.py")} - {"xlsshare"}
    assert sorted(LAYERS) == sorted({name.split(".")[1] for name in modules})


def test_imports_run_down_the_layers():
    def height(module):
        return LAYERS.index(module.split(".")[1])

    assert [(one, other) for one, other in IMPORTS.edges if height(one) < height(other)] == []


def test_no_import_cycle_among_modules():
    assert next(networkx.simple_cycles(IMPORTS), None) is None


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
