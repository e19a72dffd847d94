"""Messages between the two processes, over a socket pair: private, and closed by either's death."""

import socket
from collections import deque
from typing import Any

import msgpack

CHUNK = 256 * 1024


class Closed(Exception):
    """The other process has gone."""


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.unsent: deque[memoryview] = deque()
        self._chunk = memoryview(bytearray(CHUNK))
        self._unpacker = msgpack.Unpacker(max_buffer_size=0, read_size=CHUNK, strict_map_key=False)

    def send(self, packed: bytes = b"") -> None:
        """A socket that does not block leaves the rest in `unsent`, for the next call."""
        if packed:
            self.unsent.append(memoryview(packed))
        try:
            while self.unsent:
                self.unsent[0] = self.unsent[0][self.socket.send(self.unsent[0]) :]
                if not self.unsent[0]:
                    self.unsent.popleft()
        except BlockingIOError:
            pass
        except ConnectionError:
            self.unsent.clear()  # `receive` tells of it, after the other's last words

    def receive(self) -> list[Any]:
        """The messages that one read completes."""
        try:
            size = self.socket.recv_into(self._chunk)
        except BlockingIOError:
            return []
        except ConnectionError:
            raise Closed from None
        if not size:
            raise Closed
        self._unpacker.feed(self._chunk[:size])
        return list(self._unpacker)
