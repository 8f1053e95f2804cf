"""Has slang elaborate a design: finds its top, reads its libraries, and sets its parameters."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyslang
from pyslang import ast

from xlsshare import limits
from xlsshare.errors import InputError, Place, UnknownParameterError
from xlsshare.ir.source import ReadOptions
from xlsshare.readers.named_files import code_of
from xlsshare.readers.verilog.doubts import Doubt, find_doubts
from xlsshare.readers.verilog.literals import string_literal
from xlsshare.readers.verilog.old_names import parse_with_old_names
from xlsshare.readers.verilog.slang import (
    Symbol,
    SymbolKind,
    Syntax,
    SyntaxKind,
    find_all,
    pragmas_before,
)
from xlsshare.readers.verilog.sources import Sources
from xlsshare.readers.verilog.unused import errors_outside_definitions, without_unused
from xlsshare.readers.verilog.workarounds import insertions_for
from xlsshare.support.files import refuse_link_loop

BLACK_BOX_ATTRIBUTES = ("blackbox", "black_box", "syn_black_box")
_DEFAULT_LIBRARY_SUFFIXES = (".v", ".sv")
_NUMBER = re.compile(r"-?(\d[\d_]*(\.\d+)?(e[-+]?\d+)?|\d*'s?[bodh][\da-fxz_]+|'[01])", re.I)
_DEFINITIONS = (
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.PackageDeclaration,
)
_MISSING_DEFINITION = (
    pyslang.Diags.UnknownModule,
    pyslang.Diags.UnknownInterface,
    pyslang.Diags.UnknownPackage,
    pyslang.Diags.UnknownClassOrPackage,
)
_Flags = ast.CompilationFlags
# What the standard forbids, but common simulators take and published designs rely on.
_LENIENT = (
    _Flags.AllowBareValParamAssignment
    | _Flags.AllowHierarchicalConst
    | _Flags.AllowMergingAnsiPorts
    | _Flags.AllowSelfDeterminedStreamConcat
    | _Flags.AllowUnnamedGenerate
    | _Flags.AllowUseBeforeDeclare
    | _Flags.RelaxEnumConversions
    | _Flags.RelaxStringConversions
)


class Elaborated(NamedTuple):
    """A design that slang found no error in."""

    sources: Sources
    compilation: Any
    top: Symbol  # the top instance
    libraries: tuple[Path, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    switches_assertions_off: bool = False


def elaborate(
    sources: Sources,
    paths: list[Path],
    options: ReadOptions,
    *,
    unknown: Literal["error", "box", "unread"] = "error",
) -> Elaborated:
    """Parse and elaborate a design, with the library files that it needs. Raises its errors.

    `unknown` says what an instance of a module that no file defines is: an error, a box of a
    netlist that is read back, or a cause to leave its parent unread.
    """
    libraries = [path for path in options.library_files if path not in paths]
    tree = _parse(sources, paths, libraries)
    try:
        top = _top_name(sources, tree, paths, options)
    except InputError:
        sources.raise_errors(tree.diagnostics)  # it may have hidden an instance
        raise
    flags = _LENIENT | _Flags.DisableInstanceCaching | _Flags.AllowTopLevelIfacePorts
    if unknown == "box":
        flags |= _Flags.IgnoreUnknownModules
    while True:  # until no library file is missing, and slang needs no further workaround
        overrides = _overrides(tree, top, flags, options.parameters)
        compilation = _compile(tree, top, flags, overrides)
        diagnostics = list(compilation.getAllDiagnostics())
        found = [p for p in _library_files(diagnostics, options) if p not in (*paths, *libraries)]
        if not sources.insert(insertions_for(sources, tree, diagnostics)) and not found:
            break
        libraries += found
        tree = _parse(sources, paths, libraries)
    tops = compilation.getRoot().topInstances
    sources.raise_errors(without_unused(sources, tree, tops, list(tree.diagnostics)))
    diagnostics = without_unused(sources, tree, tops, diagnostics)
    if unknown == "box":
        diagnostics = _outside_parameter_lists(diagnostics, tree)
    elif unknown == "unread":
        diagnostics = [each for each in diagnostics if each.code != pyslang.Diags.UnknownModule]
    try:
        sources.raise_errors(diagnostics)
    except InputError as error:
        raise error.at(Place(str(paths[0]))) from None
    (instance,) = tops
    doubts = tuple(find_doubts(sources, tree.root, diagnostics, checks_names=unknown != "box"))
    # They are mostly in text that only a simulator reads.
    switches_off = any(re.search(r"\$assert(off|kill|control)", text) for text in sources.texts())
    return Elaborated(sources, compilation, instance, tuple(libraries), doubts, switches_off)


def _parse(sources: Sources, paths: list[Path], libraries: list[Path]) -> Syntax:
    """Parse the design and its libraries as one tree, and refuse duplicates within the design.

    Libraries come last, to see the design's macros, unless they define one of its modules.
    """
    tree = parse_with_old_names(sources, [*paths, *libraries])
    sources.raise_errors(errors_outside_definitions(sources, tree))
    defined: set[tuple[object, str]] = set()
    has_duplicates = False
    for definition in (member for member in tree.root.members if member.kind in _DEFINITIONS):
        key, location = (definition.kind, name_of(definition)), definition.header.name.location
        if key in defined and sources.file_of(location) not in libraries:
            raise InputError(f"duplicate definition of {key[1]!r}", sources.place(location))
        has_duplicates |= key in defined
        defined.add(key)
    # Of two definitions, slang takes the last. A simulator takes the design's, or the first.
    if has_duplicates:
        tree = parse_with_old_names(sources, [*reversed(libraries), *paths])
        sources.raise_errors(errors_outside_definitions(sources, tree))
    return tree


def _compile(tree: Syntax, top: str, flags: Any, overrides: Mapping[str, str]) -> Any:
    """Make a slang compilation of a syntax tree, with this top and these parameter values."""
    options = ast.CompilationOptions()
    options.flags = flags
    options.topModules = {top}
    options.paramOverrides = [f"{name}={value}" for name, value in overrides.items()]
    options.errorLimit = 0  # or errors in unused modules would end the search for others
    options.maxConstantSize = limits.VALUE_BITS
    compilation = ast.Compilation(pyslang.Bag([options]))
    compilation.addSyntaxTree(tree)
    return compilation


def _outside_parameter_lists(diagnostics: list[Any], tree: Syntax) -> list[Any]:
    """List the errors that do not lie in the `#(...)` of an instance.

    Without an instance's module, the types of its parameters are not known.
    """
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.isError()]
    if not errors:
        return []
    for settings in find_all(tree.root, SyntaxKind.ParameterValueAssignment):
        start, end = settings.sourceRange.start.offset, settings.sourceRange.end.offset
        errors = [error for error in errors if not start <= error.location.offset < end]
    return errors


# The top


def _top_name(sources: Sources, tree: Syntax, paths: list[Path], options: ReadOptions) -> str:
    """Name the top: the module that was asked for, or else the one that has no instance.

    Raises InputError, with the candidates, if there is not exactly one.
    """
    first = Place(str(paths[0]))
    modules = [m for m in tree.root.members if m.kind == SyntaxKind.ModuleDeclaration]
    if options.top and options.top in map(name_of, modules):
        return options.top
    library = set(options.library_files) - set(paths)
    candidates = [
        name_of(module)
        for module in modules
        if not _is_marked_black_box(module)
        and sources.file_of(module.header.name.location) not in library
    ]
    used = {
        instantiation.type.valueText
        for module in modules
        for instantiation in find_all(module, SyntaxKind.HierarchyInstantiation)
        if instantiation.type.valueText != name_of(module)
    }
    binds = find_all(tree.root, SyntaxKind.BindDirective)
    used |= {bind.instantiation.type.valueText for bind in binds}
    roots = list(dict.fromkeys([name for name in candidates if name not in used] or candidates))
    if not roots:
        raise InputError("there is no module", first)
    if len(roots) > 1 and not options.top:
        roots = _named_nowhere(sources, modules, roots) or roots
    if options.top or len(roots) > 1:
        cause = f"there is no module {options.top!r}" if options.top else "no top is set"
        raise InputError(f"{cause}; choose one with --top, from: {', '.join(roots[:12])}", first)
    return roots[0]


def _named_nowhere(sources: Sources, modules: list[Syntax], roots: list[str]) -> list[str]:
    """Narrow down the candidate tops to those with no instance even in skipped text.

    A root has none if all that looks like an instance of it is its own declaration. Gives no roots
    if one that is left has no ports: that is a test bench, which says nothing of the top.
    """
    code = "\n".join(code_of(text.encode(errors="surrogateescape")) for text in sources.texts())
    left = []
    for root in roots:
        instance = rf"(?<![\w$.`]){re.escape(root)}\s+(?:#|\w+\s*[(\[])"
        declaration = rf"module\s+(?:automatic\s+)?{instance}"
        if len(re.findall(instance, code)) == len(re.findall(declaration, code)):
            left.append(root)
    ports = (module.header.ports for module in modules if name_of(module) in left)
    return left if all(each and len(each.ports) for each in ports) else []


def name_of(definition: Syntax) -> str:
    """The name in the header of a module, interface or package."""
    return str(definition.header.name.valueText)


def _is_marked_black_box(module: Syntax) -> bool:
    specs = (s for group in module.attributes for s in find_all(group, SyntaxKind.AttributeSpec))
    marks = {spec.name.valueText.lower() for spec in specs} | pragmas_before(module.header.semi)
    return not marks.isdisjoint(BLACK_BOX_ATTRIBUTES)


# Libraries


def _library_files(diagnostics: list[Any], options: ReadOptions) -> list[Path]:
    """Find, for each definition that is missing, the first file of its name in a `-y` folder."""
    missing = {str(d.args[0]) for d in diagnostics if d.code in _MISSING_DEFINITION}
    suffixes = options.library_suffixes or _DEFAULT_LIBRARY_SUFFIXES
    found = []
    for name in sorted(missing):
        paths = [f / f"{name}{suffix}" for f in options.library_folders for suffix in suffixes]
        for path in paths:
            refuse_link_loop(path)
        found += [path for path in paths if path.is_file()][:1]
    return found


# Parameters


def _overrides(tree: Syntax, top: str, flags: Any, given: Mapping[str, str]) -> dict[str, str]:
    """Write the value of each `-P` as Verilog. Raises if the top has no such parameter.

    What a bare word means depends on the parameter's type, so the top is first compiled alone.
    """
    if not given:
        return {}
    compilation = _compile(tree, top, flags | _Flags.AllowInvalidTop, {})
    (instance,) = compilation.getRoot().topInstances
    settable = {
        parameter.name: parameter
        for parameter in instance.body.parameters
        if parameter.kind == SymbolKind.Parameter and not parameter.isLocalParam
    }
    for name in given:
        if name not in settable:
            known = ", ".join(list(settable)[:12]) or "none"
            cause = f"{top} has no parameter {name!r} to set; it has: {known}"
            raise UnknownParameterError(cause, name=name)
    return {name: _as_verilog(settable[name], value) for name, value in given.items()}


def _as_verilog(parameter: Symbol, value: str) -> str:
    """Write the value of one `-P` as a Verilog expression that suits the parameter's type."""
    type_ = parameter.type.canonicalType
    if re.fullmatch(r'"(?:[^"\\\n]|\\.)*"', value):
        return value
    if type_.isString:
        return string_literal(value.encode())
    if re.fullmatch(r"-?\d+", value) and not -(1 << 31) <= int(value) < 1 << 31:
        # A bare number has only 32 bits.
        size = abs(int(value)).bit_length() + 1
        return f"{size}'sh{int(value) % (1 << size):x}"
    if _NUMBER.fullmatch(value):
        return value
    if type_.isEnum:
        members = {member.name: member for member in type_}
        if (name := value.rpartition("::")[2]) in members:
            return str(members[name].value)
        wanted = f"one of {', '.join(members)}"
    elif parameter.initializer and parameter.initializer.isImplicitString:
        return string_literal(value.encode())
    elif re.fullmatch(r"\w+::\w+|'?\{[^\n]*\}", value):
        return value
    else:
        wanted = "a number, or a string in double quotes"
    raise InputError(f"the parameter {parameter.name} needs {wanted}, not {value!r}")
