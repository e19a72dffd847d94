"""CAN frames, decoded by a DBC file."""

import math
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import can
import cantools

from monitor import wire
from monitor.bridge.frames import RETRY_SECONDS, Frame, Tally
from monitor.errors import UserError

NO_READING = re.compile(
    r"\b(sna|n ?/?a|error|fail\w*|fault\w*|invalid|init\w*|unavailable|unknown|"
    r"no (data|signal|value)|not ?(available|valid))\b",
    re.I,
).search
ANY_NODE = 0xFE  # the source address that J1939 databases give a message
J1939_HIGHEST = {2: 1, 8: 0xFA, 16: 0xFAFF, 32: 0xFAFFFFFF}  # above: error, or not available


class _Signal:
    def __init__(self, name: str, signal: Any, j1939: bool) -> None:
        self.name, self.unit = name, signal.unit or ""
        self._scale, self._offset = signal.scale, signal.offset
        choices = {raw: str(text).replace("_", " ") for raw, text in (signal.choices or {}).items()}
        # In a list of states, "fault" is a state like the others.
        states = not self.unit and signal.length < 8
        self._none = {raw for raw, text in choices.items() if NO_READING(text) and not states}
        plain = j1939 and not (signal.is_signed or signal.is_float)
        self._highest = J1939_HIGHEST.get(signal.length, math.inf) if plain else math.inf
        self._low, self._high = -math.inf, math.inf
        if None not in (signal.minimum, signal.maximum) and signal.minimum < signal.maximum:
            slack = 0 if signal.is_float else abs(signal.scale) / 2
            self._low, self._high = signal.minimum - slack, signal.maximum + slack
        # Outside that range, a field's last counts are the customary marks for no reading.
        top = 2 ** (signal.length - signal.is_signed)
        self._marks = () if signal.is_float else (top - 1, top - 2, -top, 1 - top)

    def read(self, raw: float) -> float | None:
        value = float(raw * self._scale + self._offset)
        marked = raw in self._marks and not self._low <= value <= self._high
        valid = raw not in self._none and raw <= self._highest and not marked
        return value if valid and math.isfinite(value) else None


class Dbc:
    def __init__(self, path: Path, tally: Tally, node: int | None = None) -> None:
        """`node` is the J1939 source address to take messages from."""
        self._tally, self._node = tally, node
        try:
            text = _decoded(path.read_bytes())
            database: Any = cantools.database.load_string(text, "dbc", strict=False)
        except cantools.database.UnsupportedDatabaseFormatError as error:
            raise UserError(f"{path} is not a DBC file: {str(error)[:200]}") from None
        uses = Counter(signal.name for message in database.messages for signal in message.signals)
        if not uses:
            raise UserError(f"{path} describes no signal")
        self.units: dict[str, str] = {}
        self._by_id: dict[tuple[bool, int], tuple[Any, dict[str, _Signal]]] = {}
        self._by_group: dict[tuple[int, int], tuple[Any, dict[str, _Signal]]] = {}
        for message in database.messages:
            j1939 = message.protocol == "j1939" and message.is_extended_frame
            signals = {
                s.name: _Signal(f"{message.name}." * (uses[s.name] > 1) + s.name, s, j1939)
                for s in message.signals
            }
            self.units |= {signal.name: signal.unit for signal in signals.values()}
            if j1939:
                self._by_group[_group_and_node(message.frame_id)] = (message, signals)
            else:
                self._by_id[message.is_extended_frame, message.frame_id] = (message, signals)

    def frames(self, heard: Iterable[can.Message]) -> Iterator[Frame]:
        for frame in heard:
            if frame.is_error_frame:
                self._tally.reject("the controller reported an error")
            elif not frame.is_remote_frame and (known := self._find(frame)):
                message, signals = known
                try:
                    raw = message.decode(bytes(frame.data), decode_choices=False, scaling=False)
                except cantools.database.DecodeError as error:
                    self._tally.reject(f"{message.name}: {error}")
                    continue
                self._tally.good += 1
                values: dict[str, wire.Reading] = {
                    signals[name].name: signals[name].read(count) for name, count in raw.items()
                }
                yield Frame(frame.timestamp, values)

    def _find(self, frame: can.Message) -> tuple[Any, dict[str, _Signal]] | None:
        known = self._by_id.get((frame.is_extended_id, frame.arbitration_id))
        if known or not frame.is_extended_id:
            return known
        group, node = _group_and_node(frame.arbitration_id)
        if self._node not in (None, node):
            return None
        known = self._by_group.get((group, node)) or self._by_group.get((group, ANY_NODE))
        remedy = "choose the source address with --node"
        return known if known and self._tally.is_first_sender(known[0].name, node, remedy) else None


def _group_and_node(identifier: int) -> tuple[int, int]:
    """J1939's parameter group number, without priority or destination, and the source address."""
    group = identifier >> 8 & 0x3FFFF
    return group if group & 0xFF00 >= 0xF000 else group & 0x3FF00, identifier & 0xFF


def _decoded(text: bytes) -> str:
    try:
        return text.decode("utf-8-sig")
    except UnicodeDecodeError:
        return text.decode("cp1252", errors="replace")


def from_log(path: Path) -> Iterator[can.Message]:
    try:
        with can.LogReader(path) as log:
            yield from log
    except OSError:
        raise
    except Exception as error:  # each of python-can's readers fails in its own way
        raise UserError(f"{path} cannot be read as a CAN log: {error}") from None


def from_bus(
    interface: str, channel: str, bitrate: int | None, tally: Tally
) -> Iterator[can.Message]:
    settings: dict[str, Any] = {"bitrate": bitrate} if bitrate else {}
    while True:
        try:
            with can.Bus(channel, interface, ignore_config=True, **settings) as bus:
                tally.connected(channel)
                yield from bus
        except can.CanInterfaceNotImplementedError as error:
            raise UserError(f"cannot use the interface {interface}: {error}") from None
        except (can.CanError, OSError) as error:
            tally.waiting(channel, error)
        time.sleep(RETRY_SECONDS)
