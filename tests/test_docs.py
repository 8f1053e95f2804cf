"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tools
from xlsshare import cli

PAGES = [tools.ROOT / "README.md", tools.ROOT / "CHANGELOG.md"]
PAGES += sorted((tools.ROOT / "docs").glob("*.md"))
SET_UP = re.compile(r"(python3 -m venv .*? && )?\.venv/bin/(?=xlsshare|pytest)")
EXAMPLE = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```(?:\n\n```(?:text|diff)\n(.*?)^```)?")


def examples(page):
    """Give each example's language and text, and the output that is shown right after it."""
    return EXAMPLE.findall(page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(tools.NETLISTS, "netlists")
    names = {"__name__": __name__}
    for language, text, shown in examples(page):
        if language == "python":
            exec(text, names)
        elif "pytest" in text:
            assert text in (tools.ROOT / ".ci" / "run").read_text()
        else:
            command = ["sh", "-ec", SET_UP.sub("", text)]
            out = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
            parts = [line.removesuffix("...") for line in shown.splitlines()]
            assert [part for part in parts if part not in out] == []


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
