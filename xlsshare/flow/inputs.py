"""Carries the files that a design was made from to its result, so that `save` spares them."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

from xlsshare.ir.design import Design
from xlsshare.report.results import Result
from xlsshare.support.inputs import guarding_inputs

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def keeping_inputs(optimizer: Callable[P, R]) -> Callable[P, R]:
    """Guard the inputs of an optimizer's design, and all that it reads, in the result too."""

    @wraps(optimizer)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R:
        designs = [each for each in (*arguments, *keywords.values()) if isinstance(each, Design)]
        with guarding_inputs(path for design in designs for path in design.inputs) as inputs:
            result = optimizer(*arguments, **keywords)
        return replace(result, design=replace(result.design, inputs=frozenset(inputs.paths)))

    return guarded
