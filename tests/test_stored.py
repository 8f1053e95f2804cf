"""What users stored with a release. The files in `stored/` are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

import xlsshare
from tests.support import tools
from xlsshare.cost.model import load_model

V1 = tools.ROOT / "tests" / "stored" / "v1"
CALLS = tools.ROOT / "tests" / "traps" / "calls_in_both_arms.ir"


def layout(item, path=""):
    """Each field's place and kind. The keys of the tables by op and by stage are data."""
    if isinstance(item, dict) and not path.endswith((".areas", ".seconds")):
        return {field for key, part in item.items() for field in layout(part, f"{path}.{key}")}
    if isinstance(item, list):
        return {field for part in item for field in layout(part, f"{path}[]")}
    return {(path, type(item))}


def fingerprints(name):
    return dict(line.split()[::-1] for line in (V1 / name).read_text().splitlines())


# Those of Verilog designs that were stored with 0.1 are superseded: see CHANGELOG.md.
FINGERPRINTS = fingerprints("fingerprints.txt") | fingerprints("fingerprints-0.2.txt")


@pytest.mark.parametrize("path", FINGERPRINTS)
def test_a_fingerprint(path):
    assert xlsshare.fingerprint(xlsshare.load(tools.ROOT / path)) == FINGERPRINTS[path]


def test_a_cost_model():
    assert (
        load_model(V1 / "model.json").area.items()
        >= json.loads((V1 / "model.json").read_text())["area"].items()
    )


def test_a_report_keeps_every_field(command):
    command("opt", tools.NETLISTS / "rv32m_mul.ir", "--max-delay", "1.5", "--report", "report.json")
    old, new = (json.loads((folder / "report.json").read_text()) for folder in (V1, Path()))
    assert layout(old) <= layout(new)


def test_points_keep_every_field(tmp_path):
    xlsshare.explore(CALLS, tmp_path, max_delays=[2])
    old, new = (json.loads((folder / "points.json").read_text()) for folder in (V1, tmp_path))
    assert layout(old) <= layout(new)
    old, new = ((folder / "points.csv").read_text().splitlines()[0] for folder in (V1, tmp_path))
    assert new.startswith(old)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_cache_folder(version, tmp_path):
    cache = shutil.copytree(V1.with_name(f"v{version}") / "cache", tmp_path / "cache")
    (entry,), design = cache.iterdir(), xlsshare.load(CALLS)
    stored, expected = entry.read_bytes(), xlsshare.optimize(design)
    assert xlsshare.optimize(design, cache=cache) == expected
    for path in cache.iterdir():  # as if it had the key of today's entry
        path.write_bytes(stored)
    assert xlsshare.optimize(design, cache=cache) == expected


def test_the_public_names():
    names = """Builder Design EquivalenceMapping InputError NodeEquivalenceMapper Op Result Shape
    assert_behaves_alike default_mapper explore fingerprint load optimize save to_pyrtl verify"""
    assert set(names.split()) <= set(xlsshare.__all__)
    assert all(getattr(xlsshare, name).__name__ == name for name in xlsshare.__all__)
