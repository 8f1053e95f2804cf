"""Puts changed modules into the files of a tree, and reads that tree back."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlsshare.equivalence.combinational import compare
from xlsshare.equivalence.read_back import Coverage
from xlsshare.errors import InputError
from xlsshare.ir.design import Design, Entity
from xlsshare.ir.fingerprint import fingerprint
from xlsshare.ir.source import ReadOptions, SourceFiles
from xlsshare.patching.edits import SET_MARK, Edit, edited_file
from xlsshare.patching.patch import Patch
from xlsshare.readers.file_lists import expand_file_lists
from xlsshare.readers.verilog.modules import InstanceTree, ModuleInstance
from xlsshare.support.files import read_bytes, write_files
from xlsshare.support.programs import scratch_folder
from xlsshare.writers.tree import FILE_LIST, tree_files

_BUDGET = 50_000  # the solver's steps, for one value of an instance that has no patch of its own


class NewModule(NamedTuple):
    """The patch for a module with one set of parameters."""

    name: str
    parameters: Hashable
    is_top: bool
    patch: Patch
    coverage: Coverage | None = None  # of the check of its text; None if there was none
    shape: str = ""  # as `shape_of` gave it in that check, if the module has other parameters too


def require_replaceable(tree: InstanceTree, instance: ModuleInstance) -> None:
    """Raise InputError if no edit of a module could be right for all its instances."""
    if instance.module in tree.kept_modules:
        raise InputError("one of its instances is marked to be kept whole, or is inside one")
    for other in tree.instances_of[instance.module]:
        if other.parameters == instance.parameters and other.variant != instance.variant:
            raise InputError("a defparam sets its instances apart")
        if tree.is_entangled(other):
            raise InputError(f"{other.path} means something else without its parent")


def _edited_files(source: SourceFiles, modules: Sequence[NewModule]) -> dict[Path, bytes]:
    """Apply some patches. The names that the second patch of a module adds end with `_set2`."""
    edits: dict[Path, list[Edit]] = {}
    for number, module in enumerate(modules):
        earlier = sum(each.name == module.name for each in modules[:number])
        suffix = f"_set{earlier + 1}" if earlier else ""
        own = (e._replace(text=e.text.replace(SET_MARK, suffix)) for e in module.patch.edits)
        made = edits.setdefault(module.patch.path.resolve(), [])
        # Under a guard only the space before a comment is replaced, and one patch may do that.
        replaced = {(each.start, each.end) for each in made if each.start < each.end}
        made += [each for each in own if (each.start, each.end) not in replaced]
    return {  # a file may have been read by several paths
        path: edited_file(data, edits[path.resolve()])
        for path, data in source.contents.items()
        if path.resolve() in edits
    }


def files_with(source: SourceFiles, modules: Sequence[NewModule]) -> dict[str, bytes]:
    """Give the files of the tree, with these modules changed."""
    return tree_files(source, _edited_files(source, modules))


@contextmanager
def read_back(source: SourceFiles, files: Mapping[str, bytes]) -> Iterator[InstanceTree]:
    """Elaborate the files of a tree, which last as long as the block. Raises InputError."""
    with scratch_folder() as folder:
        write_files({Path(folder, name): data for name, data in files.items()})
        try:
            given = ReadOptions(source.options.top, parameters=source.options.parameters)
            paths, options = expand_file_lists([Path(folder, FILE_LIST)], given)
            # The copies replace the listed files, which would otherwise pass for headers.
            contents = {e: data for e, data in source.contents.items() if e not in source.paths}
            contents |= {path: read_bytes(path) for path in paths}
            copy = replace(source, paths=tuple(paths), contents=contents, options=options)
            yield InstanceTree(copy)
        except InputError as error:
            error.cause, error.place = error.cause.replace(str(folder), ""), None
            raise


def shape_of(tree: InstanceTree, instance: ModuleInstance) -> str:
    """Give the fingerprint of an instance's own logic. Raises InputError."""
    entity = _own_logic(tree, instance)
    return fingerprint(Design(entity.name, (entity,)))


def _own_logic(tree: InstanceTree, instance: ModuleInstance) -> Entity:
    return tree.read(
        instance, [each for each in instance.children if tree.can_be_a_box(instance, each)]
    )


def check_other_parameters(
    original: InstanceTree, written: InstanceTree, modules: Sequence[NewModule]
) -> None:
    """Check each set of parameters that the design gives a changed module. Raises InputError.

    Its logic must be that of its own patch as that was checked, or be equal to the source's.
    """
    twins = {each.path: each for each in written.top.walk()}
    for name in dict.fromkeys(each.name for each in modules if each.shape):
        checked = {each.parameters: each.shape for each in modules if each.name == name}
        for instance in {each.variant: each for each in original.instances_of[name]}.values():
            twin = twins.get(instance.path)
            if twin is None or original.is_unread(instance):
                continue
            if shape_of(written, twin) != checked.get(instance.parameters):
                pair = _own_logic(original, instance), _own_logic(written, twin)
                if not compare(*pair, _BUDGET):
                    raise InputError(
                        f"its edit is not proved for the parameters of {instance.path}"
                    )
