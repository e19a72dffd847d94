"""Each asset's baseline: it starts from the fleet's, narrows to the asset's own, and is held.

BASE carries over from flight to flight. LEVEL starts each flight at BASE and follows that
flight's mean, so that weather and fuel, which differ between flights, are not taken for drift.
"""

import math

import numpy as np

from kernels.compile import inlined, step
from kernels.screen import layout as at

LEVEL_READINGS = 3600  # after these, a flight's level is held
BASE_FLIGHTS = 10  # after these, the baseline is held
YOUNG_LEVEL = 16  # readings; with fewer, a level is still that of earlier flights
LEAST_FLIGHT_ROWS = 50  # a shorter stretch is part of the next
UNKNOWN_SHARE = 0.1  # of what absent inputs leave open, a level learned meanwhile stays unsure
QUIET_NOISE = 0.3  # counts; a quieter channel is all but flat
DEAD_BAND = 1.5  # counts that a flat channel may move for nothing
GRAINS = (1.0, 0.5, 0.25, 0.125, 0.1, 0.0625, 0.01, 0.001)


@step
def grain(x: float) -> float:
    """A guess at a sensor's count from how one reading is written."""
    for size in GRAINS:
        if abs(x / size - np.rint(x / size)) < 1e-6:
            return size
    return max(1e-3 * abs(x), 1e-9)


@inlined
def beyond(x: float, band: float) -> float:
    """How far `x` lies outside a band around zero."""
    return x - min(max(x, -band), band)


@step
def compare_with_level(asset: at.Asset, work: at.Work) -> None:
    """Fill the row's RESIDUAL, BAND, DEVIATION and PRECISION, which is zero for no reading."""
    ch, row = asset.channel, work.row
    for c in range(asset.bank.shape[2]):
        row[at.BAND, c] = row[at.UNKNOWN, c]
        if ch[at.QUIET, c] and not math.isnan(row[at.READING, c]):
            if ch[at.QUIET, c] > 1:  # it has never moved, so its count is unknown
                ch[at.COUNT, c] = min(ch[at.COUNT, c], grain(row[at.READING, c]) / ch[at.SCALE, c])
            row[at.BAND, c] += DEAD_BAND * ch[at.COUNT, c]
            row[at.VARIANCE, c] = max(row[at.VARIANCE, c], (QUIET_NOISE * ch[at.COUNT, c]) ** 2)
    for c in range(asset.bank.shape[2]):
        residual = (row[at.READING, c] - ch[at.CENTRE, c]) / ch[at.SCALE, c] - row[at.PREDICTED, c]
        absent = math.isnan(residual)
        deviation = 0.0 if absent else residual - ch[at.LEVEL, c]
        row[at.DEVIATION, c] = beyond(deviation, row[at.BAND, c])
        # What an absent input may explain is put down to it, so that nothing learns it.
        row[at.RESIDUAL, c] = ch[at.LEVEL, c] + beyond(deviation, row[at.UNKNOWN, c])
        row[at.PREDICTED, c] += deviation - beyond(deviation, row[at.UNKNOWN, c])
        precision = 1 / (row[at.VARIANCE, c] + ch[at.LEVEL_VARIANCE, c])
        row[at.PRECISION, c] = 0.0 if absent else precision


@step
def learn_level(asset: at.Asset, work: at.Work) -> None:
    ch, row = asset.channel, work.row
    for c in range(asset.bank.shape[2]):
        used = (row[at.PRECISION, c] > 0) & (ch[at.LEVEL_ROWS, c] < LEVEL_READINGS)
        used &= not work.hold[c]
        gain = ch[at.LEVEL_VARIANCE, c] * row[at.PRECISION, c] if used else 0.0
        ch[at.LEVEL, c] += gain * (row[at.RESIDUAL, c] - ch[at.LEVEL, c])
        least = min(ch[at.LEVEL_VARIANCE, c], (UNKNOWN_SHARE * row[at.UNKNOWN, c]) ** 2)
        variance = max(gain * row[at.VARIANCE, c], least)
        ch[at.LEVEL_VARIANCE, c] = variance if used else ch[at.LEVEL_VARIANCE, c]
        ch[at.LEVEL_ROWS, c] += used


@step
def mark_level(asset: at.Asset) -> None:
    """Remember the level, so that a finding can take back what its fault has taught."""
    ch = asset.channel
    for c in range(asset.bank.shape[2]):
        ch[at.LEVEL_OLDER, c], ch[at.LEVEL_OLD, c] = ch[at.LEVEL_OLD, c], ch[at.LEVEL, c]


@step
def take_back_level(ch: np.ndarray, c: int) -> None:
    if not math.isnan(ch[at.LEVEL_OLDER, c]):
        ch[at.LEVEL, c] = ch[at.LEVEL_OLD, c] = ch[at.LEVEL_OLDER, c]


@step
def restart_level(ch: np.ndarray, c: int) -> None:
    ch[at.LEVEL, c], ch[at.LEVEL_ROWS, c] = ch[at.BASE, c], 0
    ch[at.LEVEL_VARIANCE, c] = ch[at.BASE_VARIANCE, c] + ch[at.FLIGHT_VARIANCE, c]
    ch[at.LEVEL_OLD, c] = ch[at.LEVEL_OLDER, c] = np.nan


@step
def end_flight(ch: np.ndarray, c: int) -> None:
    """Add the flight's level to the baseline, and start the next flight from there."""
    if ch[at.FLIGHTS, c] < BASE_FLIGHTS and ch[at.LEVEL_ROWS, c] > 0:
        error = ch[at.FLIGHT_VARIANCE, c] + ch[at.LEVEL_VARIANCE, c]
        gain = ch[at.BASE_VARIANCE, c] / (ch[at.BASE_VARIANCE, c] + error)
        ch[at.BASE, c] += gain * (ch[at.LEVEL, c] - ch[at.BASE, c])
        ch[at.BASE_VARIANCE, c] = gain * error
        ch[at.FLIGHTS, c] += 1
    restart_level(ch, c)
