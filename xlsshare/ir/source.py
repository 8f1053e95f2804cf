"""Where a design came from: its files, and the options that they were read with."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from xlsshare.errors import Place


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


class Reference(NamedTuple):
    """The name that a source gives a header or a table, and the folder in which that was found."""

    folder: Path
    name: str

    @property
    def path(self) -> Path:
        return self.folder / self.name


class Unread(NamedTuple):
    """A module of a tree that cannot be read with some parameters, and so stays as it is."""

    module: str
    parameters: Hashable
    cause: str
    place: Place | None


@dataclass(frozen=True)
class SourceFiles:
    """The files of a Verilog design, as they were when it was read."""

    paths: tuple[Path, ...]  # in the order of compilation
    libraries: tuple[Path, ...]  # those that were read for the modules in them
    contents: Mapping[Path, bytes]  # of all those, and of the headers and tables that they name
    options: ReadOptions
    text: str | None = None  # the whole design, if it is one module that needs nothing else
    # The paths of variables whose meaning may depend on what their module's ports are tied to.
    entangled: frozenset[str] = frozenset()
    racing: frozenset[Place] = frozenset()  # blocks that sample what changes in the same instant
    is_for_a_tree: bool = False  # then it need not make one flat module, and some may be unread
    unread: tuple[Unread, ...] = ()  # children first
    references: tuple[Reference, ...] = ()  # to the headers and the tables
