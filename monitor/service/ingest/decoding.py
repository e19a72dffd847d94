"""A sensor message from its bytes, in any of the forms that msgpack libraries give it."""

import math
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgpack
import msgspec
import numpy as np
from msgspec import Meta, ValidationError
from msgspec.msgpack import Decoder

from monitor import wire

UNREADABLE = (ValueError, TypeError, RecursionError, msgspec.DecodeError)
# How serde writes Rust's SystemTime and Duration when it is asked for names.
SPLIT_TIMES = ({"secs_since_epoch", "nanos_since_epoch"}, {"secs", "nanos"})
ITEM_BYTES = {"f4": 4, "f8": 8}
MAX_LAYOUTS = 16  # lists of names in packed messages that are remembered


class _Unnamed(wire.Packed, gc=False):
    """A publisher repeats its names in each message, so they are read once."""

    channels: msgspec.Raw  # type: ignore[assignment]


plain_sample = Decoder(wire.Sample[wire.Reading]).decode
_unnamed = Decoder(_Unnamed).decode
_whole = Decoder(msgspec.Raw).decode


class Refused(Exception):
    """Its arguments are the reason that `status` counts, and a line of detail."""


def plain_packed(payload: Any) -> wire.Packed | None:
    """A sound packed message in its usual form. Anything else is left to `decode`."""
    try:
        packed: Any = _unnamed(payload)
        packed.channels = _names(bytes(packed.channels))
        _check_sizes(packed)
    except UNREADABLE:
        return None
    return packed


@lru_cache(MAX_LAYOUTS)
def _names(encoded: bytes) -> list[str]:
    return _check_names(msgspec.msgpack.decode(encoded, type=list[str]))


def decode(payload: Any) -> wire.Sample[Any] | wire.Packed:
    """Any message. `plain_sample` is faster for the usual one, and checks its readings' types."""
    if packed := plain_packed(payload):
        return packed
    try:
        message = _respell(payload)
        if isinstance(message, wire.Packed):
            _check_sizes(message)
            _check_names(message.channels)
    except ValidationError as error:
        raise Refused("mistyped", str(error)[:120]) from None
    except (RecursionError, msgpack.StackError):
        raise Refused("too_deep", "the message is nested too deeply") from None
    except UNREADABLE:
        raise Refused("malformed", "the message is not msgpack") from None
    return message


def _respell(payload: Any) -> wire.Sample[Any] | wire.Packed:
    _whole(payload)  # or msgpack would make room for any length that a cut message claims
    given = msgpack.unpackb(payload, timestamp=1, strict_map_key=False, unicode_errors="replace")
    if isinstance(given, list) and given:
        packed = isinstance(given[0], list) and not _is_split_time(given[0])
        keys = (wire.Packed if packed else wire.Sample).__struct_fields__
        given = dict(zip(keys, given, strict=False))
    if not isinstance(given, dict):
        raise ValidationError("the message must be a map")
    fields = {_text(key): value for key, value in given.items() if value is not None}
    if "codes" in fields:
        fields["codes"] = _texts(fields["codes"], 2)
    if "channels" in fields:
        for key in fields.keys() & {"channels", "dtype", "categories"}:
            fields[key] = _texts(fields[key], 2)
        for key, dtype in (
            ("t", "<f8"),
            ("values", "<f4" if fields.get("dtype") == "f4" else "<f8"),
        ):
            if isinstance(fields.get(key), list):
                fields[key] = _array(fields[key], dtype)
        return msgspec.convert(fields, wire.Packed, builtin_types=[bytes])
    if "t" in fields:
        fields["t"] = seconds(fields["t"])
    if "values" in fields:
        fields["values"] = _texts(fields["values"], 1)
    return msgspec.convert(fields, wire.Sample)


def _text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _texts(value: Any, depth: int) -> Any:
    if depth and isinstance(value, dict):
        return {_text(key): _texts(entry, depth - 1) for key, entry in value.items()}
    if depth and isinstance(value, list):
        return [_texts(entry, depth - 1) for entry in value]
    return _text(value)


def _is_split_time(value: Any) -> bool:
    whole = isinstance(value, list) and [type(part) for part in value] == [int, int]
    return whole and 0 <= value[1] < 10**9


def seconds(t: Any) -> Any:
    """A time that is given as text or in two parts, in seconds. Anything else stays as it is."""
    if isinstance(t, dict) and set(t) in SPLIT_TIMES:
        t = [t[key] for key in sorted(t, reverse=True)]
    if _is_split_time(t):
        return t[0] + t[1] / 1e9
    if isinstance(t, str):
        return msgspec.convert(t, Annotated[datetime, Meta(tz=True)]).timestamp()
    return t


def _array(entries: list[Any], dtype: str) -> Any:
    """serde writes `Vec<u8>` as a list of integers, and `Vec<f64>` as a list of floats."""
    kinds = set(map(type, entries))
    if kinds == {int} and min(entries) >= 0 and max(entries) < 256:
        return bytes(entries)
    if kinds <= {float, type(None)}:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array([math.nan if e is None else e for e in entries], dtype).tobytes()
    return entries


def _check_names(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValidationError("`channels` names a channel twice")
    return names


def _check_sizes(packed: wire.Packed) -> None:
    count, spare = divmod(len(packed.t), 8)
    if spare or not 0 < count <= wire.MAX_ROWS:
        fault = f"`t` must hold 1 to {wire.MAX_ROWS} times of 8 bytes"
    elif len(packed.values) != count * len(packed.channels) * ITEM_BYTES[packed.dtype]:
        fault = "`values` must hold one number for each time and channel"
    elif packed.categories and set(map(len, packed.categories.values())) != {count}:
        fault = "each of `categories` must hold one entry for each time"
    elif packed.codes and (
        len(packed.codes) > count * wire.MAX_CODES or any(r >= count for r, _ in packed.codes)
    ):
        fault = "`codes` holds too many codes, or a row that is not there"
    else:
        return
    raise ValidationError(fault)
