"""The ingest process's hold on the sidecar: start it, feed it, and restart it without loss."""

import contextlib
import os
import secrets
import signal
import socket
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from monitor.errors import UserError
from monitor.service.link import Closed, Link, framed
from monitor.service.problems import Problems
from monitor.service.sidecar.start import fork, spawn

WINDOW_BYTES = 2 * 2**20  # unanswered, before the bus is made to wait for a working sidecar
BACKLOG_BYTES = 32 * 2**20  # unanswered, before it is made to wait for one that is away
MESSAGE_OVERHEAD = 400  # bytes of bookkeeping
STALLED_SECONDS = 1.0
START_SECONDS = 600.0  # it may have to compile its kernels
# In a row, with no work done between them. Being killed says less against it, unless memory is
# always short. Work between hangs counts only once a sidecar has lived for STEADY_SECONDS.
MAX_FAILURES = {"failed": 5, "hung": 5, "was killed": 20}
STEADY_SECONDS = 60.0

Done = Callable[[dict[str, Any]], None]


class _Sent(NamedTuple):
    number: int
    packed: bytearray
    done: Done | None


class Supervisor:
    """Numbers each message and keeps it until the sidecar has answered for it.

    Make it before any thread, since it forks.
    """

    def __init__(self, setup: bytes, lock: int, hung_after: float, problems: Problems) -> None:
        self._run = secrets.token_hex(8)
        self._setups = [(0, setup)]  # the one in force, then unanswered reloads by their number
        self._lock, self._hung_after, self._problems = lock, hung_after, problems
        self._backlog: deque[_Sent] = deque()
        self._number = 0
        self._failures: Counter[str] = Counter()
        self.backlog_bytes = self.restarts = 0
        self.ready = False
        self.report: dict[str, Any] = {}  # its last: epoch, seq, problems
        self.link: Link | None = None
        self._start(fork)

    @property
    def pid(self) -> int | None:
        return self._pid if self.link else None

    @property
    def idle(self) -> bool:
        return not self._backlog

    @property
    def silent_for(self) -> float:
        """Seconds for which an answer has been owed."""
        return 0.0 if self.ready and self.idle else time.monotonic() - self._heard

    @property
    def has_room(self) -> bool:
        if self.backlog_bytes < WINDOW_BYTES:
            return True
        away = not self.ready or self.silent_for > STALLED_SECONDS
        return away and self.backlog_bytes < BACKLOG_BYTES

    def send(self, kind: str, *arguments: Any, done: Done | None = None) -> None:
        """`done` gets the sidecar's reply, once whatever the message caused is committed."""
        if self.ready and not self._backlog:
            self._heard = time.monotonic()
        self._number += 1
        packed = framed([self._number, kind, *arguments])
        if self.link and self.ready:
            self.link.send(packed)
        self._backlog.append(_Sent(self._number, packed, done))
        self.backlog_bytes += len(packed) + MESSAGE_OVERHEAD

    def reload(self, setup: bytes, done: Done) -> None:
        """Blocks sent before this are assessed as before, even by a sidecar that restarts."""

        def in_force(reply: dict[str, Any]) -> None:
            del self._setups[0]
            done(reply)

        self.send("reload", setup, done=in_force)
        self._setups.append((self._number, setup))

    def exchange(self) -> list[dict[str, Any]]:
        """Write what waits, and return the reports that have come."""
        if not self.link:
            return []
        self.link.send()
        try:
            reports = self.link.receive()
        except Closed:
            self._bury("ended")
            return []
        for report in reports:
            self._take(report)
        return reports

    def supervise(self) -> None:
        """Call at least once a second."""
        patience = self._hung_after if self.ready else START_SECONDS
        if not self.link:
            self._start()
        elif self.silent_for > patience:
            self._bury(f"gave no answer for {patience:g} s", hung=True)

    def stop(self, patience: float) -> None:
        """The sidecar takes the end of its input as the order to save its state and go."""
        if self.link and self.ready:
            self.link.socket.shutdown(socket.SHUT_WR)
            self.link.socket.settimeout(patience)
            try:
                with contextlib.suppress(Closed):
                    while True:
                        self.link.receive()
            except TimeoutError:
                self._problems.say("sidecar", "the sidecar did not stop in time, and is killed")
        if self.link:
            self._kill()

    def _start(self, launch: Callable[[int, int], int] = spawn) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._pid = launch(theirs.fileno(), self._lock)
        ours.setblocking(False)
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, WINDOW_BYTES // 2)
        self.link = Link(ours)
        self._heard = self._born = time.monotonic()
        last = {key: self.report.get(key) for key in ("epoch", "seq")}
        self.link.send(framed({"run": self._run, "setups": self._setups} | last))

    def _take(self, report: dict[str, Any]) -> None:
        self._heard = time.monotonic()
        if "error" in report:
            if not self.report:
                raise UserError(report["error"])
            self._problems.set("sidecar", f"the sidecar cannot start: {report['error']}")
            return
        self.report = report
        while self._backlog and self._backlog[0].number <= report["done"]:
            sent = self._backlog.popleft()
            self.backlog_bytes -= len(sent.packed) + MESSAGE_OVERHEAD
            self._failures["failed"] = self._failures["was killed"] = 0
            if self._heard > self._born + STEADY_SECONDS:
                self._failures["hung"] = 0
            if sent.done:
                sent.done(report["replies"].get(sent.number, {}))
        if self.link and not self.ready:
            self.ready = True
            self._problems.clear("sidecar")
            self.link.send(*(sent.packed for sent in self._backlog))

    def _bury(self, what: str, hung: bool = False) -> None:
        status = self._kill()
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        self.restarts += 1
        fate = "hung" if hung else "was killed" if status == -signal.SIGKILL else "failed"
        self._failures[fate] += 1
        if self._failures[fate] >= MAX_FAILURES[fate]:
            raise UserError(f"the sidecar {fate} {MAX_FAILURES[fate]} times in a row ({how})")
        self._problems.set("sidecar", f"the sidecar {what} ({how}) and is being restarted")
        if fate != "failed":
            self._start()

    def _kill(self) -> int:
        """Returns its exit status, or the signal that ended it as a negative number."""
        os.kill(self._pid, signal.SIGKILL)
        if self.link:
            self.link.socket.close()
        self.link, self.ready = None, False
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
