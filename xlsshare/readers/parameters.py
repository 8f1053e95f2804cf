"""What `-P` and `parameters=` mean outside Verilog, and for a command with several designs."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from xlsshare.errors import InputError, Place, UnknownParameterError
from xlsshare.ir.design import Design
from xlsshare.support.files import AnyPath

_Parameter = inspect.Parameter


def refuse_parameters(given: Mapping[str, object], what: str, place: Place | None) -> None:
    """Raise if any parameter is given for `what`, which is a kind of input that has none."""
    if given:
        name = next(iter(given))
        raise UnknownParameterError(f"{what} has no parameter {name!r} to set", place, name)


def arguments_for(
    build: Callable[..., object], given: Mapping[str, object], place: Place
) -> dict[str, object]:
    """Make the keywords with which to call `build`. Raises if one is unknown or missing."""
    declared = inspect.signature(build).parameters.values()
    by_keyword = (_Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)
    settable = {each.name: each for each in declared if each.kind in by_keyword}
    takes_any = any(each.kind is _Parameter.VAR_KEYWORD for each in declared)
    for name in given:
        if name not in settable and not takes_any:
            known = ", ".join(list(settable)[:12]) or "none"
            cause = f"build() has no parameter {name!r} to set; it has: {known}"
            raise UnknownParameterError(cause, place, name)
    for name, parameter in settable.items():
        if parameter.default is _Parameter.empty and name not in given:
            cause = f"the parameter {name!r} of build() has no default; set it with -P"
            raise InputError(cause, place)
    return {name: _as_python(value) for name, value in given.items()}


def _as_python(value: object) -> object:
    """Parse text that spells a Python literal. Anything else stays as it is."""
    if not isinstance(value, str):
        return value
    # As text, "false" would count as true.
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    try:
        # Python's own literals allow no leading zero.
        return int(value) if re.fullmatch(r"[-+]?\d+", value) else ast.literal_eval(value)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return value


def read_each(read: Callable[..., Design], paths: Sequence[AnyPath]) -> list[Design]:
    """Read several designs, and give each those of the parameters that it has.

    A generator can then be compared with its netlist, which has none. A parameter that no design
    has is still an error. `read` is a partial of `load`.
    """
    assert isinstance(read, partial)
    designs, refusals = [], dict[str, list[InputError]]()
    for path in paths:
        parameters = dict(read.keywords["parameters"])
        while True:
            try:
                designs.append(read(path, parameters=parameters))
                break
            except UnknownParameterError as error:
                del parameters[error.name]
                refusals.setdefault(error.name, []).append(error)
    for errors in refusals.values():
        if len(errors) == len(paths):
            raise errors[0]
    return designs
