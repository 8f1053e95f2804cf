"""Units of time, and figures that stay readable in a unit of any size."""

import re
from unicodedata import normalize

PICOSECONDS = "ps"
_PREFIXES = {
    **dict.fromkeys(("f", "femto"), 1e-3),
    **dict.fromkeys(("p", "pico"), 1.0),
    **dict.fromkeys(("n", "nano"), 1e3),
    **dict.fromkeys(("u", "\N{GREEK SMALL LETTER MU}", "micro"), 1e6),
    **dict.fromkeys(("m", "milli"), 1e9),
    "": 1e12,
}
_TIME = re.compile(rf"(10*)? ?({'|'.join(_PREFIXES)})(?:s|secs?|seconds?)\.?")
_SMALL = 10  # below this, a figure needs more than the usual decimals


def picoseconds_in(unit: str) -> float | None:
    """Give the length of a unit such as `ns`, or Liberty's `10ps`. None if it is not a time."""
    found = _TIME.fullmatch(normalize("NFKC", unit).strip().lower())  # the micro sign becomes mu
    return float(found[1] or 1) * _PREFIXES[found[2]] if found else None


def to_digits(number: float, digits: int) -> float:
    """Round to a number of significant digits."""
    return float(f"{number:.{digits}g}")


def figure_text(number: float) -> str:
    """Write an area or a delay for people: whole, or with three digits if it is small."""
    return f"{number:.3g}" if abs(number) < _SMALL else f"{number:,.0f}"


def rounded_figure(number: float) -> float:
    """Round an area or a delay for a report: to a tenth, or to four digits if it is small."""
    return to_digits(number, 4) if abs(number) < _SMALL else round(number, 1)
