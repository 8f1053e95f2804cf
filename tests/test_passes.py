"""Writing a pass, and watching the passes run."""

from pathlib import Path

import pytest

import xlsshare
from tests.support import designs, tools
from xlsshare.flow import pipeline
from xlsshare.ir.ops import Op
from xlsshare.transforms.base import RewritePass

SUM_AND_BACK = "s: bits[16] = add(a, b)\nr: bits[16] = sub(s, b)"


class CancelSubtraction(RewritePass):
    """The example of docs/architecture.md."""

    name = "cancel-subtraction"

    def rewrite(self, b, node):
        if b.nodes[node].op is not Op.SUB:
            return None
        total, subtrahend = b.nodes[node].args
        inner = b.look(total)
        if inner.op is not Op.ADD or len(inner.args) != 2 or subtrahend not in inner.args:
            return None
        return inner.args[1 - inner.args.index(subtrahend)]


class DropSubtraction(RewritePass):
    name = "drop-subtraction"

    def rewrite(self, b, node):
        return b.nodes[node].args[0] if b.nodes[node].op is Op.SUB else None


def test_a_pass_on_its_own():
    design = designs.function("a:16 b:16", SUM_AND_BACK)
    assert designs.ops(designs.after_pass(CancelSubtraction(), design)) == {}


def test_a_wrong_pass_fails_its_test():
    with pytest.raises(AssertionError, match="the solver found it wrong"):
        designs.after_pass(DropSubtraction(), designs.function("a:16 b:16", SUM_AND_BACK))


def test_a_wrong_pass_in_the_pipeline_is_blocked(monkeypatch):
    monkeypatch.setattr(pipeline, "PREPARE", [DropSubtraction()])
    design = designs.function("a:16 b:16", SUM_AND_BACK)
    result = xlsshare.optimize(design)
    assert (result.design, result.verdict) == (design, "proved")
    assert result.notes == ("dropped a rewrite of r: the solver found it wrong",)


def test_verbose_logs_each_pass(command):
    lines = command("opt", tools.NETLISTS / "addsub32.v", "-v").err.splitlines()
    assert any(line.startswith("addsub32: plain: fold-operators: ") for line in lines)
    assert "addsub32: selected: plain" in lines
    assert command("opt", tools.NETLISTS / "addsub32.v").err == ""


def test_verbose_ends_with_a_command_that_is_refused(command):
    command("opt", "-v", tools.NETLISTS / "addsub32.v", "--effort", "none", status=2)
    assert command("opt", tools.NETLISTS / "addsub32.v").err == ""


def test_the_graph_is_dumped_after_each_pass(command):
    command("opt", tools.NETLISTS / "rv32m_mul.ir", "--dump", "graphs")
    texts = {path.name: path.read_text() for path in sorted(Path("graphs").iterdir())}
    assert texts["rv32m_mul.00.original.txt"].count("mul(") == 4
    folded = next(text for name, text in texts.items() if "plain.fold-operators" in name)
    assert folded.count("mul(") == 1
