"""Messages between the two processes, over a socket pair: private, and closed by either's death."""

import socket
import struct
from collections import deque
from typing import Any

from msgspec.msgpack import Decoder, Encoder

CHUNK = 64 * 1024  # read at a time, unless a longer message is known to be coming
LENGTH = struct.Struct("=Q")  # before each message

_encode_into, _decode = Encoder().encode_into, Decoder().decode


class Closed(Exception):
    """The other process has gone."""


def framed(message: Any) -> bytearray:
    """A message as `Link.send` takes it."""
    packed = bytearray(LENGTH.size)
    _encode_into(message, packed, LENGTH.size)
    LENGTH.pack_into(packed, 0, len(packed))
    return packed


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.unsent: deque[memoryview] = deque()
        self._chunk = self._buffer = memoryview(bytearray(CHUNK))
        self._filled = 0

    def send(self, *messages: bytearray) -> None:
        """A socket that does not block leaves the rest in `unsent`, for the next call."""
        self.unsent += map(memoryview, messages)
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
            size = self.socket.recv_into(self._buffer[self._filled :])
        except BlockingIOError:
            return []
        except ConnectionError:
            raise Closed from None
        if not size:
            raise Closed
        rest, messages = self._buffer[: self._filled + size], []
        while (length := _length(rest)) <= len(rest):
            messages.append(_decode(rest[LENGTH.size : length]))
            rest = rest[length:]
        if messages or length > len(self._buffer):
            self._buffer = memoryview(bytearray(length)) if length > CHUNK else self._chunk
            self._buffer[: len(rest)] = rest
        self._filled = len(rest)
        return messages


def _length(data: memoryview) -> int:
    """Of the message that these bytes begin, as far as they tell."""
    return LENGTH.unpack_from(data)[0] if len(data) >= LENGTH.size else LENGTH.size
