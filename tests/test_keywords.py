"""The keywords of `optimize`, as its callers and their tools see them."""

import inspect
import pydoc
import re

import pytest

import xlsshare
from tests.support import tools


def test_the_keywords_are_those_of_the_reference():
    reference = (tools.ROOT / "docs" / "reference.md").read_text()
    listed = re.search(r"`optimize\((design, max_delay=, .*?)\)`", reference)[1]
    parameters = inspect.signature(xlsshare.optimize).parameters
    assert list(parameters) == listed.replace("=", "").split(", ")


def test_help_shows_their_types_and_defaults():
    text = pydoc.render_doc(xlsshare.optimize, renderer=pydoc.plaintext)
    assert "optimize(design: " in text and "effort: str = 'normal'" in text


def test_an_unknown_keyword_is_named():
    design = xlsshare.load(tools.NETLISTS / "addsub32.v")
    with pytest.raises(TypeError, match=r"^optimize\(\) got an unexpected keyword argument 'dly'"):
        xlsshare.optimize(design, dly=1)
