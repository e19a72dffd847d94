"""The alert side of the bus."""

import math
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, Self

import msgpack
import zmq

from monitor import wire
from monitor.config import Config
from monitor.events import Event
from monitor.sockets import Keys, NoAnswer, Sockets, alert_keys

ANSWER_SECONDS = 2.0
MAX_UNANSWERED = 4  # heartbeats of one sidecar, each followed by a request in vain
BATCH = 1000


class Subscriber:
    """Yields every event once and in order, fetching from the journal what the bus missed.

    It starts after event `after` of the journal named `epoch`: by default, at the beginning. To
    resume after a restart of your own, store the `seq` and `epoch` of each event that you have
    dealt with. With `after=None` it starts at the present.
    """

    def __init__(
        self,
        alerts: str,
        catch_up: str,
        after: int | None = 0,
        epoch: str | None = None,
        keys: Keys | None = None,
    ) -> None:
        self.seq, self.epoch = after, epoch
        self.missed = 0  # events that neither the bus nor the journal could give
        self.heartbeat: dict[str, Any] | None = None
        self._catch_up, self._keys = catch_up, keys
        self._behind = True
        # A restart may give the seq of an event that was not durable to another event.
        self._unsafe: dict[int, tuple[str, str, float]] = {}
        self._early: deque[Event] = deque(maxlen=10 * BATCH)  # from the bus, ahead of their turn
        self._unanswered: list[dict[str, Any]] = []
        self._sockets = Sockets()
        self._socket = self._sockets.connect(zmq.SUB, alerts, self._keys_for(alerts))
        self._socket.subscribe(wire.ALERTS)
        self._socket.subscribe(wire.STATUS)

    @classmethod
    def of(cls, config: Config, after: int | None = 0, epoch: str | None = None) -> Self:
        """A subscriber on the daemon's own machine."""
        bus = config.bus
        alerts, catch_up = (
            endpoint.replace("//*:", "//127.0.0.1:").replace("//0.0.0.0:", "//127.0.0.1:")
            for endpoint in (bus.alerts, bus.catch_up or config.state.catch_up)
        )
        keys = alert_keys(bus, alerts) or alert_keys(bus, catch_up)
        return cls(alerts, catch_up, after, epoch, keys)

    def poll(self, timeout: float) -> list[Event]:
        """The next events. Empty after `timeout` seconds, or sooner if a heartbeat comes."""
        events: list[Event] = []
        deadline, before = time.monotonic() + timeout, self.heartbeat
        while not events and self.heartbeat is before:
            if self._behind:
                events += self._fetch(insist=False)
            wait = 0 if events else max(0, math.ceil((deadline - time.monotonic()) * 1000))
            if not self._socket.poll(wait):
                break
            events += self._receive()
        return events

    def catch_up(self) -> list[Event]:
        """The events not yet given out, up to the present. Raises `NoAnswer` without a daemon."""
        return self._fetch(insist=True)

    def __iter__(self) -> Iterator[Event]:
        while True:
            yield from self.poll(1.0)

    def close(self) -> None:
        self._sockets.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive(self) -> list[Event]:
        events: list[Event] = []
        while self._socket.poll(0) and len(events) < BATCH:
            topic, payload = self._socket.recv_multipart()
            message = msgpack.unpackb(payload)
            if self.seq is None:  # the present begins with the first message heard
                self.seq, self.epoch = message["seq"] - (topic != wire.STATUS), message["epoch"]
            in_step = message["epoch"] == self.epoch and not self._unsafe
            if topic == wire.STATUS:
                self.heartbeat = message
                self._behind |= not in_step or message["seq"] != self.seq
            elif in_step and message["seq"] - 1 == self.seq:
                events += self._take(message)
            elif not in_step or message["seq"] > self.seq:
                self._early.append(message)
                self._behind = True
        return events

    def _fetch(self, insist: bool) -> list[Event]:
        events: list[Event] = []
        after = min(self._unsafe) - 1 if self._unsafe else self.seq
        while True:
            try:
                request = {"after": after, "epoch": self.epoch}
                keys = self._keys_for(self._catch_up)
                reply = self._sockets.ask(self._catch_up, request, ANSWER_SECONDS, keys)
            except NoAnswer:
                if insist and not events:
                    raise
                self._behind = False  # the next message on the bus shows it again
                return events + self._without_journal()
            self._unanswered.clear()
            if reply["epoch"] != self.epoch:
                self.epoch, self._unsafe = reply["epoch"], {}
            if not self._unsafe:
                self.missed += reply["missed"]
            for event in reply["events"]:
                events += self._take(event)
            self.seq = after = reply["reached"]
            if after >= reply["seq"]:
                held = range(reply["durable"] + 1, after + 1)
                self._unsafe = {seq: mark for seq, mark in self._unsafe.items() if seq in held}
                self._behind = False
                self._early.clear()
                return events

    def _without_journal(self) -> list[Event]:
        """A daemon that lives but cannot be asked must not silence the events that did come."""
        beat = self.heartbeat
        if not beat:
            return []
        same = [old for old in self._unanswered if old["sidecar_pid"] == beat["sidecar_pid"]]
        self._unanswered = [*(old for old in same if old is not beat), beat][-MAX_UNANSWERED:]
        if len(self._unanswered) < MAX_UNANSWERED:
            return []
        events = [event for event in self._early if event["epoch"] == beat["epoch"]]
        reached = max([beat["seq"], *(event["seq"] for event in events)])
        start = (self.seq or 0) if self.epoch in (None, beat["epoch"]) else 0
        self.missed += max(0, reached - start - len(events))
        self.seq, self.epoch, self._unsafe = reached, beat["epoch"], {}
        self._early.clear()
        return events

    def _take(self, event: Event) -> list[Event]:
        self.seq = seq = event["seq"]
        mark = (event["id"], event["state"], event["t"])
        seen = self._unsafe.pop(seq, None) == mark
        if not event["durable"]:
            self._unsafe[seq] = mark
        return [] if seen else [event]

    def _keys_for(self, endpoint: str) -> Keys | None:
        return self._keys if endpoint.startswith("tcp://") else None
