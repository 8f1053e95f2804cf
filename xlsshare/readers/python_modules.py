"""Gives each Python design its own modules, as if it ran in a process of its own.

Python loads a module once for each name. Two designs that each have a `settings.py` beside them
would otherwise both be built with the first one's.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

_SHARED = {*sys.stdlib_module_names, "__main__", "pyrtl", "xlsshare"}


@contextmanager
def own_modules(folder: Path) -> Iterator[None]:
    """Make a folder importable in the block, and then forget what was loaded from it.

    Modules from folders that the block adds to `sys.path` are forgotten too.
    """
    folder, path = folder.resolve(), list(sys.path)
    callers = {Path(entry).resolve() for entry in path} - {folder}
    invalidate_caches()
    packages = {name for name in sys.modules if "." not in name} - _SHARED
    hidden = _unload({name for name in packages if _is_shadowed(name, folder)})
    loaded = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        new = {name for name in sys.modules.keys() - loaded - _SHARED if "." not in name}
        _unload({name for name in new if _import_folders(name) - callers})
        sys.path[:] = path
        sys.modules.update(hidden)


def _is_shadowed(name: str, folder: Path) -> bool:
    """Say whether a folder has another module than the loaded one of that name."""
    spec = PathFinder.find_spec(name, [str(folder)])
    return bool(spec and spec.origin) and folder not in _import_folders(name)


def _import_folders(name: str) -> set[Path]:
    """Find the folders in which a loaded top-level module or package stands."""
    spec = getattr(sys.modules.get(name), "__spec__", None)
    if spec is None:
        return set()
    places = spec.submodule_search_locations or ([spec.origin] if spec.has_location else [])
    return {Path(place).parent.resolve() for place in places}


def _unload(packages: set[str]) -> dict[str, ModuleType]:
    """Take these modules out of `sys.modules`, with those inside them, and give them by name."""
    names = [name for name in sys.modules if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
