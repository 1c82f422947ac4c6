"""Numba, for the loops that NumPy would do in many passes."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops be vectorised. NaN and infinity keep their meaning, so that bad input is still noticed.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile on first use. Call only compiled functions of the same file: the cache does not see others change."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # there is nowhere to write the cache
        return cast(Function, numba.njit(**_OPTIONS)(function))
