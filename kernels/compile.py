"""The compile policy of every kernel."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from kernels.cache import PACKAGE, KernelCache, source_digest

F = TypeVar("F", bound=Callable[..., Any])

# Everything in fast math but the assumption that NaN and infinity never occur.
OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no reference counts, and any allocation is a compile error
}


def kernel(signature: str | Any) -> Callable[[F], F]:
    """A function that Python calls: compiled for one signature, so never in mid-stream."""

    def build(function: F) -> F:
        dispatcher = numba.njit(**OPTIONS)(function)
        if dispatcher is function:  # NUMBA_DISABLE_JIT
            return function
        dispatcher._cache = KernelCache(function)
        dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(F, dispatcher)

    return build


def step(function: F) -> F:
    """A function that kernels call."""
    return _callee(function)


def inlined(function: F) -> F:
    """A step that is always merged into its caller, for the innermost loops."""
    return _callee(function, forceinline=True)


def _callee(function: F, **options: Any) -> F:
    source_digest(Path(function.__code__.co_filename))  # now, in case an upgrade replaces the file
    return cast(F, numba.njit(**OPTIONS, **options)(function))


def build_all() -> None:
    """Put every kernel in the cache, so that nothing compiles later."""
    for module in pkgutil.walk_packages([str(PACKAGE)], "kernels."):
        importlib.import_module(module.name)
