"""Messages between the two processes, over a socket pair: private, and closed by either's death."""

import socket
from typing import Any

import msgpack

CHUNK = 256 * 1024


class Closed(Exception):
    """The other process has gone."""


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.unsent = bytearray()
        self._chunk = memoryview(bytearray(CHUNK))
        self._unpacker = msgpack.Unpacker(max_buffer_size=0, read_size=CHUNK, strict_map_key=False)

    def send(self, packed: bytes = b"") -> None:
        """A socket that does not block leaves the rest in `unsent`, for the next call."""
        self.unsent += packed
        try:
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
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
