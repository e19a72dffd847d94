"""How each of the daemon's two processes sets itself up, before it loads any kernel."""

import ctypes
import logging
import os
import signal
import socket
import sys

from monitor.service.link import Link
from monitor.service.problems import log

PR_SET_PDEATHSIG = 1


def prepare() -> None:
    logging.basicConfig(format="onwing: %(levelname)s: %(message)s")
    log.setLevel(logging.INFO)
    # numba loads scipy if it finds it, which costs each process 25 MB and serves no kernel.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]


def start_sidecar(descriptor: int, parent: int) -> None:
    if sys.platform == "linux":  # die with the ingest process, even if hung
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:  # it has died already, and its successor waits for the lock
        return
    prepare()
    from monitor.service import sidecar

    sidecar.run(Link(socket.socket(fileno=descriptor)))


if __name__ == "__main__":
    start_sidecar(*map(int, sys.argv[1:]))
