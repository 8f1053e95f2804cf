"""Fills in the templates of the pages. Users' names stay text."""

import jinja2

from xlsshare.cost.units import figure_text
from xlsshare.report.text import ratio, what_it_is
from xlsshare.support.words import counted
from xlsshare.transforms.remarks import file_and_line

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("xlsshare.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(n=figure_text, counted=counted)
_TEMPLATES.globals.update(ratio=ratio, what_it_is=what_it_is, file_and_line=file_and_line)


def page(template: str, **values: object) -> str:
    """Fill in a template. Bytes of a name that are not UTF-8 become question marks."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace").decode()
