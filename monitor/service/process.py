"""How each of the daemon's two processes sets itself up, and keeps itself small."""

import ctypes
import gc
import logging
import sys

from monitor.service.problems import log


def prepare() -> None:
    """Call before any kernel is loaded."""
    logging.basicConfig(format="onwing: %(levelname)s: %(message)s")
    log.setLevel(logging.INFO)
    # numba loads scipy if it finds it, which costs each process 25 MB and serves no kernel.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]


def settle() -> None:
    """Call once all is loaded."""
    gc.freeze()  # a full collection over numba's objects would stall the loop
    give_back_memory()


def give_back_memory() -> None:
    """glibc keeps what loading, or a full queue, once needed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
