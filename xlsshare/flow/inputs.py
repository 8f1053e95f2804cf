"""Wraps the public optimizers: checks their keywords, and guards the files that they read."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

from xlsshare.ir.design import Design
from xlsshare.report.results import Result
from xlsshare.support.inputs import guarding_inputs

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def with_keywords_of(declared: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give an optimizer the parameters of `declared`, for callers, type checkers and `help`."""
    signature = inspect.signature(declared).replace(return_annotation=Result)

    def decorate(optimizer: Callable[..., R]) -> Callable[P, R]:
        @wraps(optimizer)
        def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
            try:
                signature.bind(*arguments, **keywords)
            except TypeError as error:
                raise TypeError(f"{optimizer.__name__}() {error}") from None
            return optimizer(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked

    return decorate


def keeping_inputs(optimizer: Callable[P, R]) -> Callable[P, R]:
    """Wrap an optimizer so that it overwrites no file it read, and its result lists them."""

    @wraps(optimizer)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> R:
        designs = [each for each in (*arguments, *keywords.values()) if isinstance(each, Design)]
        with guarding_inputs(path for design in designs for path in design.inputs) as inputs:
            result = optimizer(*arguments, **keywords)
        return replace(result, design=replace(result.design, inputs=frozenset(inputs.paths)))

    return guarded
