"""The compile policy of every kernel."""

import gc
import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from kernels.cache import PACKAGE, KernelCache, source_digest
from kernels.linking import DisjointStepCompiler, KernelCompiler, Step, StepCompiler

F = TypeVar("F", bound=Callable[..., Any])

JIT_OFF: bool = numba.config.DISABLE_JIT  # type: ignore[attr-defined]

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
        if JIT_OFF:
            return function
        dispatcher = numba.njit(pipeline_class=KernelCompiler, **OPTIONS)(function)
        dispatcher._cache = KernelCache(function)
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects, and little garbage
        try:
            dispatcher.compile(signature)
        finally:
            if collecting:
                gc.enable()
        dispatcher.disable_compile()
        return cast(F, dispatcher)

    return build


def step(function: F) -> F:
    """A function that kernels call."""
    return _callee(function)


def inlined(function: F) -> F:
    """A step that is always merged into its caller, for the innermost loops."""
    return _callee(function, forceinline=True)


def disjoint(function: F) -> F:
    """An inlined step whose callers promise that no argument overlaps what it writes in another.

    Without that, each short loop begins with a costly check for overlap.
    """
    return _callee(function, DisjointStepCompiler, forceinline=True)


def _callee(function: F, pipeline: type[StepCompiler] = StepCompiler, **options: Any) -> F:
    source_digest(Path(function.__code__.co_filename))  # now, in case an upgrade replaces the file
    if JIT_OFF:
        return function
    return cast(F, Step(function, {"nopython": True} | OPTIONS | options, pipeline))


def build_all() -> None:
    """Put every kernel in the cache, so that nothing compiles later."""
    for module in pkgutil.walk_packages([str(PACKAGE)], "kernels."):
        importlib.import_module(module.name)
