"""Proved resource sharing for XLS IR, Verilog and PyRTL designs.

Everything that is public is named here. Each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `x as x` tells a type checker that the name is exported
    from xlsshare.binding.mapper import EquivalenceMapping as EquivalenceMapping
    from xlsshare.binding.mapper import NodeEquivalenceMapper as NodeEquivalenceMapper
    from xlsshare.binding.mappings import default_mapper as default_mapper
    from xlsshare.errors import InputError as InputError
    from xlsshare.exploration import explore as explore
    from xlsshare.flow.optimize import optimize as optimize
    from xlsshare.flow.output import save as save
    from xlsshare.flow.verify import verify as verify
    from xlsshare.in_place import optimize_in_place as optimize_in_place
    from xlsshare.ir.builder import Builder as Builder
    from xlsshare.ir.design import Design as Design
    from xlsshare.ir.fingerprint import fingerprint as fingerprint
    from xlsshare.ir.ops import Op as Op
    from xlsshare.ir.ops import Shape as Shape
    from xlsshare.readers import load as load
    from xlsshare.report.results import Result as Result
    from xlsshare.simulation.side_by_side import assert_behaves_alike as assert_behaves_alike
    from xlsshare.support.files import FileList as FileList
    from xlsshare.writers import to_pyrtl as to_pyrtl

__version__ = "0.3.0"
_MODULE_OF = {
    "Builder": "ir.builder",
    "Design": "ir.design",
    "EquivalenceMapping": "binding.mapper",
    "FileList": "support.files",
    "InputError": "errors",
    "NodeEquivalenceMapper": "binding.mapper",
    "Op": "ir.ops",
    "Result": "report.results",
    "Shape": "ir.ops",
    "assert_behaves_alike": "simulation.side_by_side",
    "default_mapper": "binding.mappings",
    "explore": "exploration",
    "fingerprint": "ir.fingerprint",
    "load": "readers",
    "optimize": "flow.optimize",
    "optimize_in_place": "in_place",
    "save": "flow.output",
    "to_pyrtl": "writers",
    "verify": "flow.verify",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'xlsshare' has no attribute {name!r}")
    return getattr(import_module(f"xlsshare.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
