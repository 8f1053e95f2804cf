"""What a reader is told besides the files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """The top, include folders, macros, parameters and libraries with which a design is read."""

    top: str | None = None
    includes: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)
    # Libraries hold modules that are read only if the design needs them.
    library_files: tuple[Path, ...] = ()
    library_folders: tuple[Path, ...] = ()
    library_suffixes: tuple[str, ...] = ()
