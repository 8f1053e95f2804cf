"""Sets the parameters of DSLX source: the top's parametrics, and the file's constants.

XLS compiles a parametric function or proc only where it is used. So a caller is added at the end of
the source, where it moves no line, and is taken out of the IR again.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from xlsshare.errors import InputError, Place, UnknownParameterError

_PREFIX = "xlsshare_value_of_"  # of the constant that holds a parametric's value
_CALLER = "xlsshare_caller"
_UNUSED = "<XLSSHARE_UNUSED: u32 = {u32:0}>"
_COMMENT_OR_TEXT = re.compile(r"""//.*|"(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)'""")
_DEFINITION = re.compile(r"(#\[(?:test|quickcheck)[^\]]*\]\s*)?\b(fn|proc)\s+(\w+)\s*(<)?")
_CONSTANT = re.compile(r"\bconst\s+(\w+)\s*(:[^=;]+)?=([^;]*);")
_TYPED_NUMBER = re.compile(r"\s*(\w+(?:\[[^\]]*\])*):\s*-?\w+\s*")
_VALUE = re.compile(r"[\w :,()\[\]-]+", re.ASCII)  # nothing that could end a statement


class Definition(NamedTuple):
    """A function or a proc of the source."""

    kind: str
    name: str
    parametrics: int | None  # where its `<` is, if it has any


class _Parametric(NamedTuple):
    """One of `<N: u32, M: u32 = {N + u32:1}>`."""

    type: str
    default: str


def definitions_in(source: str) -> list[Definition]:
    """List the functions and procs of a file, without its tests and its structs' methods."""
    code = _code_of(source)
    return [
        Definition(each[2], each[3], each.start(4) if each[4] else None)
        for each in _outermost(_DEFINITION, code)
        if not each[1]
    ]


def with_parameters(
    source: str, top: Definition | None, given: Mapping[str, str], place: Place
) -> str:
    """Return the source with its constants set, and with a caller if the top is parametric."""
    code = _code_of(source)
    parametrics = _parametrics_of(top, code)
    constants = {each[1]: each for each in _outermost(_CONSTANT, code)}
    for name, value in given.items():
        if name not in parametrics and name not in constants:
            known = ", ".join(list({**parametrics, **constants})[:12]) or "none"
            cause = f"this DSLX has no parameter {name!r} to set; it has: {known}"
            raise UnknownParameterError(cause, place, name)
        if not _VALUE.fullmatch(value):
            cause = f"the value of {name} must be DSLX, such as 8, true or u32:8, not {value!r}"
            raise InputError(cause, place)
    caller = _caller(top, parametrics, code, given, place) if top and parametrics else ""
    is_proc = top is not None and top.kind == "proc"
    for name, found in reversed(constants.items()):  # from the end, so that positions stay true
        if name in given and name not in parametrics:
            source = source[: found.start()] + _constant(found, given[name]) + source[found.end() :]
    return (_with_parametric_procs(source) if caller and is_proc else source) + caller


def _with_parametric_procs(source: str) -> str:
    """Give each proc that has no parametric an unused one, so it is compiled only if spawned.

    XLS takes only the first proc that nothing spawns for a top, and the added caller comes last.
    """
    for each in reversed(list(_outermost(_DEFINITION, _code_of(source)))):
        if each[2] == "proc" and not each[1] and not each[4]:
            source = source[: each.end(3)] + _UNUSED + source[each.end(3) :]
    return source


def without_the_caller(text: str, top: Definition, module: str) -> str:
    """Take the added caller out of the IR, and name the top as if it had no parametrics."""
    caller = rf"(?ms)^(?:fn|proc) (?:__itok)?__{module}__{_CALLER}(?:_0_next)?[(<].*?^}}\n"
    callers, text = "".join(re.findall(caller, text)), re.sub(caller, "", text)
    plain = f"__{module}__{top.name}"
    if top.kind == "fn":
        used = re.findall(rf"to_apply=(?:__itok)?({plain}__\w+)", callers)
    else:  # XLS lists a proc after those that it spawns
        used = re.findall(rf"(?m)^proc (__{module}__{_CALLER}__\w+)", text)
        plain += "_0_next"
    if used:
        text = re.sub(rf"{used[-1]}\b", plain, text)
    return text.replace(f"{_CALLER}__", "")


def _code_of(source: str) -> str:
    """Blank out comments, strings and characters. Every position stays."""
    return _COMMENT_OR_TEXT.sub(lambda found: re.sub(".", " ", found[0]), source)


def _outermost(pattern: re.Pattern[str], code: str) -> Iterator[re.Match[str]]:
    """Yield the matches of a pattern that are inside no braces."""
    depth = position = 0
    for found in pattern.finditer(code):
        before = code[position : found.start()]
        depth, position = depth + before.count("{") - before.count("}"), found.start()
        if depth == 0:
            yield found


def _items(code: str, opening: int) -> tuple[list[str], int]:
    """Split the list that a `<` or a `(` opens. Return its items, and the position after it."""
    items, start, angles, brackets = [], opening + 1, 0, 0
    for at in range(start, len(code)):
        character = code[at]
        is_outermost = not angles and not brackets
        if is_outermost and character in ",)>":
            items.append(" ".join(code[start:at].split()))
            start = at + 1
            if character != ",":
                break
        elif character in "([{}])":
            brackets += 1 if character in "([{" else -1
        elif character in "<>" and not brackets:  # inside brackets it may be an operator
            angles += 1 if character == "<" else -1
    return [item for item in items if item], start


def _parametrics_of(top: Definition | None, code: str) -> dict[str, _Parametric]:
    """Return the top's parametrics by name, in their order."""
    if top is None or top.parametrics is None:
        return {}
    found = {}
    for item in _items(code, top.parametrics)[0]:
        declared, _, default = item.partition("=")
        name, _, type_ = declared.partition(":")
        found[name.strip()] = _Parametric(type_.strip(), default.strip())
    return found


def _constant(found: re.Match[str], value: str) -> str:
    """Write a constant's definition anew, with another value, its own type and as many lines."""
    name, annotation, old = found.groups("")
    if not annotation and (literal := _TYPED_NUMBER.fullmatch(old)):
        annotation = f": {literal[1]}"
    elif not annotation and old.strip() in ("true", "false"):
        annotation = ": bool"
    annotation = " ".join(annotation.split())
    return f"const {name}{annotation} = {value};" + "\n" * found[0].count("\n")


def _caller(
    top: Definition,
    parametrics: Mapping[str, _Parametric],
    code: str,
    given: Mapping[str, str],
    place: Place,
) -> str:
    """Write a constant for each parametric, and a function or a proc that uses the top with them.

    The constants get new names, since a parametric may hide a constant of the file.
    """

    def renamed(text: str) -> str:
        names = "|".join(map(re.escape, parametrics))
        return re.sub(rf"(?<![\w.])(?<!::)(?:{names})(?![\w'])", rf"{_PREFIX}\g<0>", text)

    lines = [""]
    for name, (type_, default) in parametrics.items():
        if name not in given and not default:
            cause = f"the parameter {name!r} of {top.name} has no default; set it with -P"
            raise InputError(cause, place)
        value = given.get(name) or renamed(default)
        if type_ == "type":
            lines.append(f"type {_PREFIX}{name} = {value};")
        else:
            lines.append(f"const {_PREFIX}{name}: {renamed(type_)} = {value};")
    assert top.parametrics is not None
    _, end = _items(code, top.parametrics)
    opening = re.compile(r"\(" if top.kind == "fn" else r"\bconfig\s*\(").search(code, end)
    ports = _items(code, opening.end() - 1)[0] if opening else []
    signature = renamed(", ".join(ports))
    arguments = ", ".join(port.partition(":")[0] for port in ports)
    call = f"{top.name}<{renamed(', '.join(parametrics))}>({arguments})"
    if top.kind == "fn":
        lines.append(f"fn {_CALLER}({signature}) {{ let _ = {call}; }}")
    else:
        config = f"config({signature}) {{ spawn {call}; }}"
        lines.append(f"proc {_CALLER} {{ {config} init {{}} next(state: ()) {{}} }}")
    return "\n".join(lines) + "\n"
