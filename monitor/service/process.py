"""How each of the daemon's two processes sets itself up, and keeps itself small."""

import ctypes
import gc
import logging
import mmap
import os
import re
import sys
import syslog
from pathlib import Path

from monitor.service.problems import log

# glibc's options, by their numbers. By default it returns each batch's arrays to the system and
# faults them in again, and each thread has a heap whose top `give_back_memory` cannot reach.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
HEAP = {M_TRIM_THRESHOLD: 16 * 2**20, M_MMAP_THRESHOLD: 4 * 2**20, M_ARENA_MAX: 1}
PRIORITIES = {
    logging.INFO: syslog.LOG_INFO,
    logging.WARNING: syslog.LOG_WARNING,
    logging.ERROR: syslog.LOG_ERR,
    logging.CRITICAL: syslog.LOG_CRIT,
}


class _Prioritised(logging.Formatter):
    """journald reads each line's priority from a prefix such as <4>."""

    def format(self, record: logging.LogRecord) -> str:
        priority = PRIORITIES.get(record.levelno, syslog.LOG_DEBUG)
        return "\n".join(f"<{priority}>{line}" for line in super().format(record).split("\n"))


def logs_to_journald() -> bool:
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def prepare() -> None:
    """Call before any kernel is loaded."""
    handler = logging.StreamHandler()
    formatter = _Prioritised if logs_to_journald() else logging.Formatter
    handler.setFormatter(formatter("onwing: %(levelname)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: log.critical("an internal error", exc_info=error)
    log.setLevel(logging.INFO)
    # numba loads scipy if it finds it, which costs each process 25 MB and serves no kernel.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    if sys.platform == "linux":
        for option, value in HEAP.items():
            ctypes.CDLL(None).mallopt(option, value)


def settle() -> None:
    """Call once all is loaded."""
    gc.freeze()  # a full collection over numba's objects would stall the loop
    give_back_memory()
    if sys.platform == "linux":
        _unmap_libraries()


def _unmap_libraries() -> None:
    """Most of their code serves only the start. Pages never written are read back if needed."""
    pattern = r"^(\w+)-(\w+) r-.p .*\.so[.\d]*\n(?:[A-Z].*\n)*?Anonymous: +0 kB"
    for found in re.finditer(pattern, Path("/proc/self/smaps").read_text(errors="replace"), re.M):
        start, stop = (int(address, 16) for address in found.groups())
        size = ctypes.c_size_t(stop - start)
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)


def give_back_memory() -> None:
    """glibc keeps what loading, or a full queue, once needed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
