"""The format of recorded frames. One file holds a short stretch of each asset's frames."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.errors import UserError
from monitor.packing import seal, unseal

FOLDER = "frames"
FORMAT = 1


@dataclass
class Stretch:
    """Consecutive frames of one asset, and the alerts that stood during them."""

    asset: str
    channels: dict[str, str]  # the columns of `values`, with their units
    begins_log: bool  # it does not follow on from the asset's last stretch
    t: np.ndarray  # float64[frames]
    values: np.ndarray  # float32[frames, channels]
    codes: list[tuple[int, str]]
    texts: dict[float, str]
    alerts: dict[str, tuple[float, int, int]]  # by id: onset, and the frames start:stop while open


def encode(stretches: list[Stretch]) -> bytes:
    content = [vars(s) | {"t": _squeeze(s.t), "values": _squeeze(s.values)} for s in stretches]
    return seal("frames", FORMAT, content)


def decode(data: bytes) -> list[Stretch]:
    try:
        return [_stretch(fields) for fields in unseal("frames", FORMAT, data)[1]]
    except (zlib.error, KeyError, TypeError, ValueError) as error:
        raise UserError(f"the frames file is damaged: {error}") from None


def _stretch(fields: dict[str, Any]) -> Stretch:
    fields["t"] = _expand(fields["t"], "f8", 1)[:, 0]
    fields["values"] = _expand(fields["values"], "f4", len(fields["channels"]))
    return Stretch(**fields)


def _squeeze(array: np.ndarray) -> bytes:
    """Each byte of each column in a run of its own, since the high bytes seldom change.

    The low bytes are noise, in which a search for anything but runs takes long and finds little.
    """
    planes = array.view(np.uint8).reshape(len(array), -1).T.tobytes()
    squeezer = zlib.compressobj(memLevel=7, strategy=zlib.Z_RLE)
    return squeezer.compress(planes) + squeezer.flush()


def _expand(data: bytes, dtype: str, columns: int) -> np.ndarray:
    planes = np.frombuffer(zlib.decompress(data), np.uint8)
    return planes.reshape(columns * np.dtype(dtype).itemsize, -1).T.copy().view(dtype)
