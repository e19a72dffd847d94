"""The rank permutation test of "now" against the recent past, updated a reading at a time.

A reading passes through three rings: now, the offset, and the past. The state has a row of
int32 for each channel: a header, then the rings, which hold keys that sort as the readings do.
"""

import math

import numpy as np

from kernels.compile import kernel, step
from kernels.rank_table import rank_table
from kernels.ring import ring_push

# The header. LEAD counts the pairs in which now is above the past, less those in which it is
# below. TIES is the sum of (t³ - t) / 6 over the groups of t equal readings in the two windows.
PAST, NOW, OFFSET, PAST_AT, NOW_AT, OFFSET_AT, LEAD, TIES = range(8)
HEADER = 16
EMPTY = 2**31 - 2  # fills the rings at first; above the key of any reading


def new_rank(channels: int, past: int, now: int, offset: int = 0) -> np.ndarray:
    state = np.zeros((channels, HEADER + past + now + offset), np.int32)
    state[:, [PAST, NOW, OFFSET]] = past, now, offset
    _clear_all(state)
    return state


@step
def rank_clear(state: np.ndarray, channel: int) -> None:
    """Empty one channel's windows."""
    row = state[channel]
    pooled = int(row[PAST] + row[NOW])
    row[PAST_AT:HEADER] = 0
    row[HEADER:] = EMPTY
    row[TIES] = (pooled**3 - pooled) // 6


@kernel("void(i4[:, ::1])")
def _clear_all(state: np.ndarray) -> None:
    for channel in range(len(state)):
        rank_clear(state, channel)


@step
def _key(x: float) -> int:
    bits = int(np.float32(x).view(np.int32))
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


@step
def _count(window: np.ndarray, key: int) -> tuple[int, int]:
    below = equal = np.int32(0)
    for i in range(len(window)):
        below = np.int32(below + (window[i] < np.int32(key)))
        equal = np.int32(equal + (window[i] == np.int32(key)))
    return int(below), int(equal)


@step
def _swap(row: np.ndarray, own: np.ndarray, other: np.ndarray, new: int, old: int) -> int:
    if new == old:
        return 0
    below_new, equal_new = _count(other, new)
    below_old, equal_old = _count(other, old)
    joined = equal_new + _count(own, new)[1]
    left = equal_old + _count(own, old)[1]
    row[TIES] += (joined * (joined - 1) - left * (left + 1)) // 2
    return 2 * (below_new - below_old) + equal_new - equal_old


@step
def rank_step(
    state: np.ndarray, table: np.ndarray, x: np.ndarray, hold: np.ndarray, out: np.ndarray
) -> None:
    """Take a row of readings, and write each channel's z: positive when now is above the past.

    The normal tail beyond z is the one-sided p. `out` is NaN where `x` is NaN (no reading) and
    until a channel's windows are full. Where `hold` is set, now slides but the past stands still.
    """
    for channel in range(len(state)):
        out[channel] = np.nan
        if math.isnan(x[channel]):
            continue
        row = state[channel]
        past, now = int(row[PAST]), int(row[NOW])
        before = row[HEADER : HEADER + past]
        latest = row[HEADER + past : HEADER + past + now]
        key = _key(x[channel])
        aged = ring_push(row, NOW_AT, HEADER + past, now, key)
        row[LEAD] += _swap(row, latest, before, key, aged)
        aged = ring_push(row, OFFSET_AT, HEADER + past + now, row[OFFSET], aged)
        if not hold[channel]:
            gone = ring_push(row, PAST_AT, HEADER, past, aged)
            row[LEAD] -= _swap(row, before, latest, aged, gone)
        if before[row[PAST_AT]] != EMPTY:
            lead = float(abs(row[LEAD]))
            if row[TIES] and lead:
                lead /= math.sqrt(1 - 6.0 * row[TIES] / ((past + now) ** 3 - past - now))
            z = table[max(0, math.ceil((past * now - lead) / 2))]
            out[channel] = z if row[LEAD] > 0 else -z


@kernel("void(i4[:, ::1], f8[::1], f8[:, ::1], b1[::1], f8[:, ::1])")
def rank_block(
    state: np.ndarray, table: np.ndarray, x: np.ndarray, hold: np.ndarray, out: np.ndarray
) -> None:
    """`rank_step` on each row of `x`."""
    for i in range(len(x)):
        rank_step(state, table, x[i], hold, out[i])


@kernel("void(f8[::1], f8)")
def _to_p(z: np.ndarray, sign: float) -> None:
    for i in range(len(z)):
        tail = math.erfc((sign * z[i] if sign else abs(z[i])) / math.sqrt(2))
        z[i] = tail / 2 if sign else tail


def rank_p_values(
    x: np.ndarray, past: int, now: int, offset: int = 0, side: str = "both"
) -> np.ndarray:
    """The p-value at each row of `x[rows, channels]`, from empty windows; NaN until they fill.

    `side` is "up", "down" or "both". A one-sided p above a half is approximate.
    """
    x = np.array(x, np.float64, order="C")
    out = np.empty_like(x)
    state = new_rank(x.shape[1], past, now, offset)
    rank_block(state, rank_table(past, now), x, np.zeros(x.shape[1], bool), out)
    _to_p(out.reshape(-1), {"up": 1.0, "down": -1.0, "both": 0.0}[side])
    return out
