"""The sidecar process: the second stage, the journal, and the alert bus."""

import contextlib
import logging
import time
from typing import Any

import zmq

from kernels import cache
from monitor.detect.scored import Scored
from monitor.errors import UserError
from monitor.events import event_line
from monitor.service.link import Closed, Link, framed
from monitor.service.problems import Problems
from monitor.service.process import give_back_memory, settle
from monitor.service.setup import Setup
from monitor.service.sidecar.alerts import Alerts
from monitor.service.sidecar.outlet import Outlet
from monitor.service.store.journal_writer import JournalWriter
from monitor.sockets import Sockets

FLIGHT_TICKS = 30  # between saves of the flights' summaries and the findings' sizes
REST_TICKS = 3  # without a block, by when a burst has been written out
GIVE_WAY = 0.0004  # seconds after publishing, for ZeroMQ's thread, which may need this core


class Sidecar:
    def __init__(self, orders: dict[str, Any], link: Link, stack: contextlib.ExitStack) -> None:
        self._link, self._problems = link, Problems()
        (_, packed), *reloads = orders["setups"]
        setup = Setup.unpack(packed)
        sockets = stack.enter_context(contextlib.closing(Sockets()))
        self._outlet = Outlet(setup.config, sockets, self._problems)
        self._journal = stack.enter_context(
            contextlib.closing(JournalWriter(setup.config.state, self._problems))
        )
        head = self._journal.head
        if head["epoch"] == orders["epoch"]:  # events that were not durable have used their seq
            head["seq"] = max(head["seq"], orders["seq"])
        if head.get("run") != orders["run"]:
            head["run"], head["done"] = orders["run"], 0
        for number, packed in reloads:
            if number <= head["done"]:  # its predecessor reloaded, and died before saying so
                setup = Setup.unpack(packed)
        self._cycles = bool(setup.config.log.cycles)
        self._alerts = Alerts(setup, self._journal, self._problems)
        if faults := cache.problems():
            self._problems.set("compile cache", "; ".join(faults))
        self._ticks = self._worked = 0  # the second is the tick of the last block

    def serve(self) -> None:
        """Until the ingest process closes the link, or dies."""
        self._report({}, set(self._journal.assets), journal=self._alerts.recollection())
        descriptor = self._link.socket.fileno()
        with contextlib.suppress(Closed):
            while True:
                watched: list[tuple[Any, int]] = [(descriptor, zmq.POLLIN)]
                if catch_up := self._outlet.catch_up:
                    watched.append((catch_up.socket, zmq.POLLIN))
                ready = dict(zmq.zmq_poll(watched, -1))
                if descriptor in ready:
                    self._work(self._link.receive())
                if catch_up and catch_up.socket in ready:
                    self._outlet.answer(self._journal)
        self._alerts.close()

    def _work(self, messages: list[list[Any]]) -> None:
        """The number of the last message is committed with its events, so none is done twice."""
        replies, changed = {}, set()
        for number, kind, *arguments in messages:
            self._journal.head["done"] = number
            if reply := self._obey(kind, arguments):
                replies[number] = reply
            events, assets = self._alerts.commit()
            for event in events:
                self._outlet.publish(event)
            if events and len(messages) == 1:
                time.sleep(GIVE_WAY)
            self._journal.note()
            for event in events:
                self._problems.say("event", event_line(event, self._cycles), logging.INFO)
            changed |= assets
            self._alerts.record()
        if messages:
            self._report(replies, changed)
            self._journal.tidy()

    def _obey(self, kind: str, arguments: list[Any]) -> dict[str, Any] | None:
        match kind, arguments:
            case "blocks", [blocks, shed]:
                self._worked = self._ticks
                for block in blocks:
                    self._alerts.assess(Scored.from_plain(block), shed)
            case "reset", [notice, reason, channels]:
                return self._alerts.reset(Scored.from_plain(notice), reason, channels)
            case "forget", [notice]:
                self._alerts.forget(Scored.from_plain(notice))
            case "mark", [alert, note, shelf_seconds]:
                return self._alerts.mark(alert, note, shelf_seconds)
            case "verdict", [verdict]:
                self._journal.put_verdict(verdict)
                self._journal.commit()
                return {"durable": self._journal.written}
            case "reload", [packed]:
                setup = Setup.unpack(packed)
                self._cycles = bool(setup.config.log.cycles)
                self._alerts.reload(setup)
                give_back_memory()
            case "tick", [status]:
                self._tick(status)
        return None

    def _tick(self, status: dict[str, Any]) -> None:
        self._ticks += 1
        if self._ticks % FLIGHT_TICKS == 0:
            self._alerts.store_progress()
        self._journal.commit()
        self._journal.keep_ballast()
        self._outlet.open()
        status |= self._position()
        status["problems"] |= self._problems.current
        for asset, health in status["assets"].items():
            health["alerts"] = [a for a in self._alerts.briefs(asset) if not a["commissioning"]]
        self._outlet.beat(status)
        self._alerts.tick()
        if self._ticks == self._worked + REST_TICKS:
            give_back_memory()

    def _report(self, replies: dict[int, Any], changed: set[str], **more: Any) -> None:
        report = self._position() | {
            "done": self._journal.head["done"],
            "replies": replies,
            "alerts": {asset: self._alerts.briefs(asset) for asset in changed},
            "problems": self._problems.current.copy(),
        }
        self._link.send(framed(report | more))

    def _position(self) -> dict[str, Any]:
        return {"epoch": self._journal.head["epoch"], "seq": self._journal.head["seq"]}


def run(link: Link) -> int:
    """Returns the exit status."""
    with contextlib.ExitStack() as stack, contextlib.suppress(Closed):
        while not (messages := link.receive()):
            pass
        try:
            sidecar = Sidecar(messages.pop(), link, stack)
        except (UserError, OSError) as error:
            link.send(framed({"error": str(error)}))
            return 1
        settle()
        sidecar.serve()
    return 0
