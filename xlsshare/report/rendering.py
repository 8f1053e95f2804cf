"""Fills in the templates of the pages. Users' names stay text."""

import jinja2

from xlsshare.cost.units import figure_text
from xlsshare.report.text import added_state, ratio, what_it_is
from xlsshare.support.words import counted
from xlsshare.transforms.remarks import copy_name, file_and_line

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("xlsshare.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(n=figure_text, counted=counted)
_TEMPLATES.globals.update(ratio=ratio, what_it_is=what_it_is, file_and_line=file_and_line)
_TEMPLATES.globals.update(added_state=added_state, copy_name=copy_name)


def page(template: str, **values: object) -> str:
    """Fill in a template. Bytes of a name that are not UTF-8 become question marks."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace").decode()
