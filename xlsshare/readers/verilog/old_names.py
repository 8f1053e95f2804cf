r"""Reads Verilog-2005 files that use SystemVerilog's keywords as names.

Many `.v` files hold SystemVerilog, so the suffix cannot decide. A file that does not parse as
SystemVerilog is tried with its keywords escaped (`\byte `), and stays so if it then parses further.
Text that is copied from it to a netlist is then right in both languages.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from xlsshare.readers.verilog.slang import Syntax, SyntaxKind, find_all
from xlsshare.readers.verilog.sources import Sources, is_error

# What SystemVerilog reserves, and the words of configurations, which synthesis tools take as names.
_RESERVED_LATER = """
accept_on alias always_comb always_ff always_latch assert assume before bind bins binsof bit break
byte chandle checker class clocking const constraint context continue cover covergroup coverpoint
cross dist do endchecker endclass endclocking endgroup endinterface endpackage endprogram
endproperty endsequence enum eventually expect export extends extern final first_match foreach
forkjoin global iff ignore_bins illegal_bins implements implies import inside int interconnect
interface intersect join_any join_none let local logic longint matches modport nettype new nexttime
null package packed priority program property protected pure rand randc randcase randsequence ref
reject_on restrict return s_always s_eventually s_nexttime s_until s_until_with sequence shortint
shortreal soft solve static string strong struct super sync_accept_on sync_reject_on tagged this
throughout timeprecision timeunit type typedef union unique unique0 until until_with untyped var
virtual void wait_order weak wildcard with within
cell config design endconfig incdir include instance liblist library use
"""
OLD_NAMES = frozenset(_RESERVED_LATER.split())
_SYSTEMVERILOG = (".sv", ".svh")
_TOKEN = re.compile(
    rb"""  "(?:\\.|[^"\\\n])*" | //[^\n]* | /\*.*?\*/ | \\\S+
         | `(?:define|undef|ifdef|ifndef|elsif)\s+[\w$]+ | `include\s*<[^>\n]*> | `pragma[^\n]*
         | [`']+[\w$]* | [\w$]+`` | (?P<word>[\w$]+)""",
    re.VERBOSE | re.DOTALL,
)
_NO_ERROR = (float("inf"), 0)


def parse_with_old_names(sources: Sources, paths: list[Path]) -> Syntax:
    """Parse files, and take keywords for names in those that need it. The tree may have errors."""
    tree = sources.parse(paths)
    tried: set[Path] = set()
    while path := next((p for p in _first_errors(sources, tree) if p not in tried), None):
        tried.add(path)
        for files, words in list(_guesses(sources, path)):
            tree, is_kept = _try_escaping(sources, paths, tree, files, words, mends=path)
            if is_kept:
                tried = set()  # its errors may have hidden what another file needs
                break
    # A mere use of a name can parse as a type, as `byte[3]` does, so it gives no syntax error.
    names = {word for path in sources.escaped for word in _words(sources, path).values()}
    if names:
        for path in _may_be_old(sources):
            tree, _ = _try_escaping(sources, paths, tree, [path], names, mends=None)
    return tree


def _guesses(sources: Sources, path: Path) -> Iterator[tuple[list[Path], Collection[str]]]:
    """Yield the files and the words whose escaping may mend an error in a file."""
    files = _may_be_old(sources)
    with_macros = [each for each in files if b"`define" in sources.data_of(each)]
    own = [path] if path in files else []
    for group in (own, [*own, *with_macros]):
        yield group, OLD_NAMES
        yield group, OLD_NAMES - {"logic"}  # which Icarus takes as a type in Verilog-2005 too


def _try_escaping(
    sources: Sources,
    paths: list[Path],
    tree: Syntax,
    files: list[Path],
    words: Collection[str],
    mends: Path | None,
) -> tuple[Syntax, bool]:
    """Escape some words in some files. Give the new tree, and whether they stay escaped.

    They stay if no error comes earlier, and if the first one of the file `mends` comes later.
    """
    found = {
        path: {at: word for at, word in _words(sources, path).items() if word in words}
        for path in files
        if path not in sources.escaped
    }
    found = {path: places for path, places in found.items() if places}
    if not found:
        return tree, False
    before = _first_errors(sources, tree)
    for path, places in found.items():
        sources.escape(path, places)
    tree = sources.parse(paths)
    after = _first_errors(sources, tree)
    is_no_worse = all(after.get(p, _NO_ERROR) >= before.get(p, _NO_ERROR) for p in found)
    is_better = mends is None or after.get(mends, _NO_ERROR) > before[mends]
    if is_no_worse and is_better and not _uses_one_as_a_keyword(sources, tree):
        return tree, True
    for path in found:
        sources.unescape(path)
    return sources.parse(paths), False


def _uses_one_as_a_keyword(sources: Sources, tree: Syntax) -> bool:
    """Say whether an escaped word stands as a type, as in `logic a;` or `int'(a)`."""
    types = find_all(tree.root, SyntaxKind.NamedType, SyntaxKind.CastExpression)
    tokens = (each.getFirstToken() for each in types)
    return any(
        each.valueText in OLD_NAMES and sources.is_inserted(each.location) for each in tokens
    )


def _first_errors(sources: Sources, tree: Syntax) -> dict[Path, tuple[float, int]]:
    """Give the line and the column of the first syntax error in each file."""
    first: dict[Path, tuple[float, int]] = {}
    for error in filter(is_error, tree.diagnostics):
        if place := sources.place(error.location):
            path, at = Path(place.path), (place.line, place.column)
            first[path] = min(at, first.get(path, _NO_ERROR))
    return first


def _may_be_old(sources: Sources) -> list[Path]:
    return [path for path in sources.files() if path.suffix.lower() not in _SYSTEMVERILOG]


def _words(sources: Sources, path: Path) -> dict[int, str]:
    """Find, by offset, the keywords in a file that Verilog-2005 takes as names."""
    tokens = (each for each in _TOKEN.finditer(sources.data_of(path)) if each["word"])
    words = {token.start(): token["word"].decode() for token in tokens}
    return {at: word for at, word in words.items() if word in OLD_NAMES}
