"""Compiles loops over arrays with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Like `njit`, free of the GIL, and cached between runs if Numba has a folder that it can write."""
    options |= {"nogil": True, "error_model": "numpy"}

    def decorate(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, **options)(function))
        except RuntimeError:  # it has none
            return cast(Function, njit(**options)(function))

    return decorate
