"""The rule for `seq` and `t`: which rows count, and where a stream breaks."""

import math

import numpy as np

from kernels.compile import step
from kernels.screen import layout as at

LEAP_SECONDS, LEAP_PERIODS = 60.0, 100.0  # a longer step forward needs the next row's word
LATEST = 1e18


@step
def _fingerprint(values: np.ndarray) -> float:
    total = 0.0
    for c in range(len(values)):
        total += 0.0 if math.isnan(values[c]) else values[c] * (c + 1)
    return total


@step
def is_repeat(asset: at.Asset, seq: int, t: float, values: np.ndarray) -> bool:
    """Count losses and repeats. A lower `seq` is a restart once the next one follows it."""
    own, recent = asset.own, asset.recent
    if seq < 0:
        return False
    slot, mark = seq % at.RECENT_MESSAGES, _fingerprint(values)
    if seq <= own[at.LAST_SEQ]:
        resent = recent[0, slot] == seq and recent[1, slot] == t and recent[2, slot] == mark
        if resent or seq != own[at.ODD_SEQ] + 1:
            own[at.ODD_SEQ], own[at.ODD_T] = (np.nan, np.nan) if resent else (float(seq), t)
            own[at.DUPLICATES] += 1
            return True
    elif seq > own[at.LAST_SEQ]:  # neither holds for the first
        own[at.LOST] += seq - own[at.LAST_SEQ] - 1
    own[at.LAST_SEQ], own[at.ODD_SEQ] = seq, np.nan
    recent[0, slot], recent[1, slot], recent[2, slot] = seq, t, mark
    return False


@step
def advance_clock(own: np.ndarray, t: float, new_log: bool) -> float:
    """The seconds since the last row: infinite on a new clock, and NaN for a row to reject."""
    if not abs(t) < LATEST:
        own[at.BAD_TIMES] += 1
        return np.nan
    elapsed, period = t - own[at.LAST_T], own[at.PERIOD]
    leap = max(LEAP_SECONDS, LEAP_PERIODS * period) if period > 0 else np.inf
    if (elapsed < 0 or elapsed > leap) and not new_log:
        since_odd = t - own[at.ODD_T]
        both_ahead = own[at.ODD_T] > own[at.LAST_T]
        if not (since_odd >= 0 and (since_odd <= leap or both_ahead)):
            own[at.ODD_T] = t
            own[at.BAD_TIMES] += 1
            return np.nan
        if since_odd > 0 and (elapsed < 0 or since_odd > leap):
            own[at.PERIOD] = since_odd
    elif elapsed > 0 and not new_log:
        own[at.PERIOD] += (min(elapsed, 4 * period) - period) / 16 if period > 0 else elapsed
    own[at.LAST_T], own[at.ODD_T] = t, np.nan
    return elapsed if elapsed >= 0 else np.inf
