"""The sensor bus: one subscription to each publisher."""

import struct
import time
import uuid
from functools import partial

import zmq

from monitor import wire
from monitor.config.service import Bus
from monitor.service.ingest.reader import Confirm, Reader, Reject
from monitor.sockets import Address, Sockets, dial, sensor_keys

QUEUE = 1000  # messages, for each publisher
RETRY_SECONDS = 0.05  # ZeroMQ announces a retry at once, if it means to make one
NOBLOCK, POLLIN = int(zmq.NOBLOCK), int(zmq.POLLIN)
EVENT = struct.Struct("=HI")  # pyzmq's reader of these would load asyncio and ssl
WATCHED = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECT_RETRIED


class Feed:
    """After a frame over its limit, ZeroMQ hangs up and never redials: then this one does."""

    def __init__(
        self, endpoint: str, bus: Bus, sockets: Sockets, reader: Reader, reject: Reject
    ) -> None:
        self.endpoint = endpoint
        self.connected = False
        self.hung_up: float | None = None  # since when it needs `redial`, as ZeroMQ will not retry
        self._index = bus.sensors.index(endpoint)
        self._address = Address(endpoint)
        self._dialled: str | None = None
        self._keys = sensor_keys(bus, endpoint)
        self._sockets, self._reader, self._reject = sockets, reader, reject
        self._refused: float | None = None  # when a connection last ended in its handshake
        self._dial()

    @property
    def refuses(self) -> bool:
        """Whether something answers at the address, but fails the handshake."""
        return bool(self._refused and not self.connected and time.monotonic() < self._refused + 3)

    @property
    def paused(self) -> bool:
        """Whether it is far ahead of another publisher. Its socket need not be polled meanwhile."""
        return self._reader.is_full(self._index)

    def drain(self, budget: int, syncs: list[Confirm]) -> bool:
        """Read about `budget` rows at most. Returns whether that emptied the queue.

        `syncs` gains a call for each publisher that waits to hear that these rows are safe.
        """
        if self.paused:
            return True
        receive, read, index = self.socket.recv, self._reader.read, self._index
        first = True
        while budget > 0:
            try:
                topic = receive(NOBLOCK, False)
            except zmq.Again:
                return True
            payload = receive(0, False) if topic.more else None
            if payload is None or payload.more:
                while payload is not None and payload.more:
                    payload = receive(0, False)
                self._reject("frames", "a message must have two frames: a topic and a map")
            elif 0 < (size := len(payload)) <= wire.MAX_MESSAGE_BYTES:
                budget -= read(topic.bytes, payload, index) or 1 + size // 1024
                if first and not zmq.zmq_poll([(self.socket, POLLIN)], 0):  # a failed read is dear
                    return True
                first = False
                continue
            elif size:
                self._reject("oversized", f"{size} bytes; the limit is {wire.MAX_MESSAGE_BYTES}")
            elif topic.bytes.startswith(wire.SYNC) and len(topic) <= wire.MAX_NAME_BYTES:
                syncs.append(partial(self._confirm, topic.bytes.removeprefix(wire.SYNC)))
                self._reader.sync(syncs[-1], index)
            else:
                self._reject("malformed", "the message is empty")
            budget -= 1
        return False

    def _note_connection(self) -> None:
        while self.monitor.poll(0):
            event, _ = EVENT.unpack(self.monitor.recv_multipart()[0])
            if event == zmq.EVENT_DISCONNECTED:
                self.hung_up = time.monotonic()
                self._refused = None if self.connected else self.hung_up
            else:
                self.hung_up = None
            self.connected = event == zmq.EVENT_HANDSHAKE_SUCCEEDED

    def redial(self) -> None:
        """Replace the sockets if they are drained, and deaf or at an outdated address."""
        self._note_connection()
        moved = not self.connected and self._look_up() != self._dialled
        patience = 1.0 if self._refused else RETRY_SECONDS
        deaf = self._dialled and self.hung_up and time.monotonic() >= self.hung_up + patience
        if not (moved or deaf) or self.socket.poll(0):
            return
        if deaf and not self._refused:
            self._reject("oversized", f"{self.endpoint} sent a frame that is broken or too large")
        self.socket.disable_monitor()
        self.monitor.close()
        self.socket.close()
        self._dial()

    def _look_up(self) -> str | None:
        found = self._address.look_up()
        if found:
            self._reader.unresolved.discard(self._address.host)
        elif self._address.failing:
            self._reader.unresolved.add(self._address.host)
        return found

    def _dial(self) -> None:
        self.socket = self._sockets.make(
            zmq.SUB, self.endpoint, self._keys, rcvhwm=QUEUE, maxmsgsize=wire.MAX_FRAME_BYTES
        )
        self.monitor = self.socket.get_monitor_socket(WATCHED, f"inproc://{uuid.uuid4()}")
        self.monitor.linger = 0
        self.socket.subscribe(wire.SENSORS)
        self.socket.subscribe(wire.SYNC)  # sent second, so it proves that the first has arrived
        self._dialled = self._look_up()
        self.hung_up = None if self._dialled else time.monotonic()
        if self._dialled:
            dial(self.socket, self._dialled, self._keys)

    def _confirm(self, token: bytes) -> None:
        self.socket.subscribe(wire.SYNCED + token)
        self.socket.unsubscribe(wire.SYNCED + token)
