"""ZeroMQ sockets made safely: ipc paths of any length, no stolen addresses, and CURVE."""

import contextlib
import ipaddress
import math
import os
import socket
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import msgpack
import zmq
from zmq.utils import z85

from monitor.config.service import Bus, is_local
from monitor.errors import UserError

LONGEST_IPC_PATH = 100
LOOK_UP_SECONDS = 1.0  # between look-ups of one host name
ZAP_ENFORCE_DOMAIN = 93  # libzmq's number for it; pyzmq counts it among the draft options


class NoAnswer(UserError):
    """Nothing listens at an address, or it did not answer in time."""


@dataclass(frozen=True)
class Keys:
    """One side's CURVE key pair, and the public keys of the other side."""

    public: bytes
    secret: bytes
    peers: tuple[bytes, ...]  # who may connect to a bound socket; or the one server to trust

    @classmethod
    def load(cls, secret_file: Path | str, peer_files: Iterable[Path | str]) -> "Keys":
        public, secret = _read_key(secret_file)
        if secret is None:
            raise UserError(f"{secret_file} holds no secret key: give the .key_secret file")
        return cls(public, secret, tuple(_read_key(file)[0] for file in peer_files))


def _read_key(file: Path | str) -> tuple[bytes, bytes | None]:
    from zmq.auth import load_certificate  # it brings asyncio and ssl, which take 3 MB

    try:
        public, secret = load_certificate(file)
        if all(len(key) == 40 and z85.decode(key) for key in (public, secret or public)):
            return public, secret
    except (ValueError, KeyError):
        pass
    raise UserError(f"{file} is not a key file from `onwing keygen`")


def alert_keys(bus: Bus, endpoint: str) -> Keys | None:
    """Keys for either end of an address that the daemon binds. Its own key is always allowed."""
    if not (bus.curve and bus.curve.allowed and endpoint.startswith("tcp://")):
        return None
    return Keys.load(bus.curve.key, [bus.curve.key, *bus.curve.allowed])


def sensor_keys(bus: Bus, endpoint: str) -> Keys | None:
    if not (bus.curve and endpoint in bus.curve.sensors):
        return None
    return Keys.load(bus.curve.key, [bus.curve.sensors[endpoint]])


class Sockets:
    """A ZeroMQ context that closes all it made, and never hangs in closing."""

    def __init__(self) -> None:
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._guard: Any = None

    def bind(
        self, kind: int, endpoint: str, keys: Keys | None = None, **options: int
    ) -> "zmq.Socket[bytes]":
        if not is_local(endpoint) and not (keys and keys.peers):
            raise UserError(f"{endpoint} can be reached from other machines, so it needs CURVE")
        made = self.make(kind, endpoint, keys, **options)
        if keys:
            self._admit(made, keys)
        try:
            if endpoint.startswith("ipc://"):
                _bind_ipc(made, endpoint)
            else:
                made.bind(endpoint)
        except (zmq.ZMQError, OSError) as error:
            made.close()
            cause = os.strerror(error.errno) if error.errno else error
            raise UserError(f"cannot listen on {endpoint}: {cause}") from None
        return made

    def connect(
        self, kind: int, endpoint: str, keys: Keys | None = None, **options: int
    ) -> "zmq.Socket[bytes]":
        made = self.make(kind, endpoint, keys, **options)
        dial(made, endpoint, keys)
        return made

    def ask(
        self, endpoint: str, request: dict[str, Any], timeout: float, keys: Keys | None = None
    ) -> dict[str, Any]:
        """Send one request and wait for its reply."""
        if endpoint.startswith("ipc://") and not _listening(endpoint):
            raise NoAnswer(f"nothing listens on {endpoint}")
        with self.connect(zmq.REQ, endpoint, keys) as asker:
            asker.send(msgpack.packb(request))
            if not asker.poll(int(timeout * 1000)):
                raise NoAnswer(f"no answer from {endpoint} in {timeout:g} s")
            reply: dict[str, Any] = msgpack.unpackb(asker.recv())
        if "error" in reply:
            raise UserError(reply["error"])
        return reply

    def close(self) -> None:
        if self._guard:
            self._guard.stop()
        self._context.destroy()

    def make(
        self, kind: int, endpoint: str, keys: Keys | None, **options: int
    ) -> "zmq.Socket[bytes]":
        made = self._context.socket(kind)
        # ZeroMQ's own heartbeats can abort a process whose queue is full; TCP's cannot.
        keepalive = {"tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2}
        for name, value in ({"linger": 0, "ipv6": "[" in endpoint} | keepalive | options).items():
            setattr(made, name, value)
        if keys:
            made.curve_publickey, made.curve_secretkey = keys.public, keys.secret
        return made

    def _admit(self, server: "zmq.Socket[bytes]", keys: Keys) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        if not self._guard:
            self._guard = ThreadAuthenticator(self._context)
            self._guard.start()
        domain = str(id(server))
        self._guard.configure_curve_callback(domain, _Allowed(keys.peers))
        server.curve_server = True
        server.zap_domain = domain.encode()
        server.set(ZAP_ENFORCE_DOMAIN, 1)  # should the guard die, admit nobody


@dataclass(frozen=True)
class _Allowed:
    keys: tuple[bytes, ...]

    def callback(self, _domain: str, key: bytes) -> bool:
        return key in self.keys


class Address:
    """An endpoint whose host name is looked up in a thread of its own.

    ZeroMQ would do it on its I/O thread, where a silent name server stalls every socket.
    """

    def __init__(self, endpoint: str) -> None:
        self.host, _, self._port = endpoint.removeprefix("tcp://").rpartition(":")
        self._named = endpoint.startswith("tcp://") and not _is_numeric(self.host)
        self._found = None if self._named else endpoint
        self._made, self._next = time.monotonic(), -math.inf

    @property
    def failing(self) -> bool:
        return not self._found and time.monotonic() > self._made + LOOK_UP_SECONDS

    def look_up(self) -> str | None:
        """The endpoint in numbers, as last known. It asks again if that is due, and never waits."""
        if self._named and time.monotonic() >= self._next:
            self._next = math.inf
            threading.Thread(target=self._resolve, daemon=True).start()
        return self._found

    def _resolve(self) -> None:
        with contextlib.suppress(OSError, UnicodeError):
            answers = socket.getaddrinfo(self.host, None, socket.AF_INET, socket.SOCK_STREAM)
            self._found = f"tcp://{answers[0][4][0]}:{self._port}"
        self._next = time.monotonic() + LOOK_UP_SECONDS


def _is_numeric(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def dial(client: "zmq.Socket[bytes]", endpoint: str, keys: Keys | None) -> None:
    if keys:
        client.curve_serverkey = keys.peers[0]
    try:
        client.connect(_short(endpoint))
    except (zmq.ZMQError, OSError) as error:
        client.close()
        raise UserError(f"cannot connect to {endpoint}: {error}") from None


def _bind_ipc(server: "zmq.Socket[bytes]", endpoint: str) -> None:
    """ZeroMQ would delete whatever is at the path, be it a file or another program's socket."""
    path = Path(endpoint.removeprefix("ipc://"))
    if path.exists() and not path.is_socket():
        raise OSError("a file is in the way")
    if _listening(endpoint):
        raise OSError("Address already in use")
    path.unlink(missing_ok=True)
    previous = os.umask(0o117)  # for the user and the group alone
    try:
        server.bind(_short(endpoint))
    finally:
        os.umask(previous)


def _listening(endpoint: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(_short(endpoint).removeprefix("ipc://"))
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            return False
        except PermissionError:
            raise UserError(f"{endpoint} is open only to its owner's user and group") from None
        except BlockingIOError:
            pass
    return True


def _short(endpoint: str) -> str:
    """The address, by way of an open folder if its path is too long for a socket."""
    if not endpoint.startswith("ipc://") or len(endpoint.encode()) <= LONGEST_IPC_PATH:
        return endpoint
    path = Path(endpoint.removeprefix("ipc://"))
    return f"ipc:///proc/self/fd/{_opened(path.parent, path.parent.stat().st_ino)}/{path.name}"


@cache
def _opened(folder: Path, _inode: int) -> int:
    """It stays open, as ZeroMQ may reconnect at any time. A remade folder has a new inode."""
    return os.open(folder, os.O_RDONLY)
