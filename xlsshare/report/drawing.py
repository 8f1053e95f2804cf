"""Plots as inline SVG, and the templates that they go into."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlsshare.report.text import label, ratio

BEFORE, AFTER = "#9aa5b1", "#1565c0"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("xlsshare.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(n="{:,.0f}".format, label=label)
_TEMPLATES.globals.update(ratio=ratio)


def page(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace").decode()


class Plot:
    """A matplotlib plot as inline SVG.

    Users' names stay text, and the same plot gives the same bytes.
    """

    svg = Markup()

    @contextmanager
    def drawn(self, height: float) -> Iterator[Axes]:
        """Yield axes to draw on, and then render them to `svg`. `height` is in inches."""
        style: Any = {"svg.fonttype": "none", "svg.hashsalt": "xlsshare", "text.parse_math": False}
        with matplotlib.rc_context(style):
            figure = Figure(figsize=(9, height), layout="constrained")
            axes = figure.subplots()
            axes.spines[["top", "right"]].set_visible(False)
            yield axes
            bare = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            figure.savefig(text := io.StringIO(), format="svg", metadata=bare)
        self.svg = Markup(text.getvalue()[text.getvalue().index("<svg") :])
