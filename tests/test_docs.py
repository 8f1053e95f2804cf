"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools
from xlsshare import cli

PAGES = [tools.ROOT / "README.md", tools.ROOT / "CHANGELOG.md"]
PAGES += sorted((tools.ROOT / "docs").glob("*.md"))
SET_UP = re.compile(r"(python3 -m venv .*? && )?\.venv/bin/(?=xlsshare|pytest)")


def examples(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("netlists").symlink_to(tools.NETLISTS)
    names = {"__name__": __name__}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif "pytest" in text:
            assert text in (tools.ROOT / ".ci" / "run").read_text()
        else:
            subprocess.run(["sh", "-ec", SET_UP.sub("", text)], check=True)


def test_the_readme_shows_what_opt_prints(command):
    out = command("opt", tools.NETLISTS / "rv32m_mul.ir").out
    shown = re.search(r"(?ms)^```text\n(rv32m_mul:.*?)^```", PAGES[0].read_text())[1]
    assert all(line.removesuffix("...") in out for line in shown.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_has_every_command_and_option():
    text = (tools.ROOT / "docs" / "reference.md").read_text()
    for name, command in cli.xlsshare.commands.items():
        flags = [flag for option in command.params for flag in option.opts if flag[0] == "-"]
        assert [word for word in (f"`{name} ", *flags) if word not in text] == []
