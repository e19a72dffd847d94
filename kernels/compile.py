"""The compile policy of every kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Everything in fast math but the assumption that NaN and infinity never occur.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,  # no reference counts, and any allocation is a compile error
}


def kernel(signature: str | Any) -> Callable[[F], F]:
    """A function that Python calls: compiled for one signature, so never in mid-stream."""
    return lambda function: cast(F, numba.njit(signature, cache=True, **OPTIONS)(function))


def step(function: F) -> F:
    """A function that kernels call."""
    return cast(F, numba.njit(**OPTIONS)(function))
