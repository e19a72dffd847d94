"""Each column's level in this flight, and its baseline over flights, in each regime.

The level starts each flight at the baseline and follows that flight, so that weather and fuel are
not taken for a fault. The baseline starts from the fleet's, narrows to the asset's, and is held.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors.statistic import LOW_FLIGHT, PRECISION, UNSURE, VALUE
from kernels.lanes import Lanes, clip, minimum, some, sqrt, where
from kernels.scoring import state as at
from kernels.scoring.state import Asset, Calibration, Work
from kernels.simd import pick
from kernels.tuning import (
    BASE_FLIGHTS,
    BASE_STEP,
    LEAP,
    LEARNING_FRAMES,
    LEARNING_TIME,
    LEAST_FRAMES,
    OUTLIER,
)


@step
def learn_levels(
    calibration: Calibration, asset: Asset, work: Work, seconds: float, c: Lanes
) -> None:
    """A Kalman filter for a constant. An adopted fault is taken out of what it learns, and what it
    learns is clipped, since a gross fault takes a few frames to be found."""
    levels, flags, variance = asset.levels, work.flags, work.variances[at.SPLIT, c]
    adopted, change = flags[at.ADOPTED, c], work.signals[at.DIFFERENCE, c]
    usable = flags[at.FRESH, c] & (adopted | ~flags[at.FOUND, c])
    usable = usable & ~(change * change > 2 * OUTLIER**2 * variance)
    reading = work.signals[at.SPLIT, c] - where(adopted, work.row[at.AMOUNT, c])
    unsure = work.row[at.UNSURE, c] + work.row[at.STARTING, c]
    longest = max(LEARNING_TIME, LEARNING_FRAMES * seconds)
    for regime in range(2):
        doubt = levels[at.LEVEL_VARIANCE, regime, c]
        unknown = doubt >= at.UNKNOWN
        first = unknown & (asset.own[0].age < seconds)  # nothing to check it by yet
        own = usable & (flags[at.HIGH, c] if regime else ~flags[at.HIGH, c])
        own = own & ~first & (unsure <= variance + minimum(doubt, variance))
        if not some(own):
            continue
        level, reach = levels[at.LEVEL, regime, c], OUTLIER * sqrt(variance + doubt)
        precision, x = where(own, 1 / variance), clip(reading, level - reach, level + reach)
        levels[at.SUM, regime, c] += x * precision
        levels[at.WEIGHT, regime, c] += precision
        levels[at.SECONDS, regime, c] += where(own, seconds)
        own = own & (adopted | ~flags[at.HOLD, c]) & (levels[at.LEARNED, regime, c] < longest)
        if not some(own):
            continue
        error = variance * calibration.noise[at.MEMORY, c]
        gain = where(own, pick(unknown, 1.0, doubt / (doubt + error)))
        levels[at.LEVEL, regime, c] += gain * (x - level)
        levels[at.LEVEL_VARIANCE, regime, c] = pick(own, gain * error, doubt)
        levels[at.LEARNED, regime, c] += where(own, seconds)


@step
def doubt_levels(levels: np.ndarray, c: int, error: float) -> None:
    """They may be wrong by `error`, and are to be learned again."""
    for regime in range(2):
        own = levels[:, regime]
        own[at.LEVEL_VARIANCE, c] += error * error
        own[at.BASE_VARIANCE, c] += error * error
        own[at.LEARNED, c] = own[at.FLIGHTS, c] = 0.0
        own[at.SUM, c] = own[at.WEIGHT, c] = own[at.SECONDS, c] = 0.0


@step
def measure_flight(noise: np.ndarray, levels: np.ndarray, sources: np.ndarray) -> None:
    """Fill the sources of a whole flight: its mean in each regime, against the baseline."""
    for regime in range(2):
        into = sources[LOW_FLIGHT + regime]
        for c in range(levels.shape[2]):
            weight, doubt = levels[at.WEIGHT, regime, c], levels[at.BASE_VARIANCE, regime, c]
            into[VALUE, c] = into[PRECISION, c] = into[UNSURE, c] = 0.0
            if levels[at.SECONDS, regime, c] >= LEAST_FRAMES * LEAP and doubt < at.UNKNOWN:
                into[VALUE, c] = levels[at.SUM, regime, c] / weight - levels[at.BASE, regime, c]
                error = noise[at.WANDER + regime, c] + noise[at.MEMORY, c] / weight
                into[PRECISION, c] = 1 / (doubt + error)


@step
def start_flight(noise: np.ndarray, levels: np.ndarray, learn: bool) -> None:
    """Add the last flight's mean to the baseline, and start the level from there."""
    for regime in range(2):
        own = levels[:, regime]
        for c in range(levels.shape[2]):
            wander, doubt = noise[at.WANDER + regime, c], own[at.BASE_VARIANCE, c]
            enough = own[at.SECONDS, c] >= LEAP or (doubt >= at.UNKNOWN and own[at.WEIGHT, c] > 0)
            if learn and enough and own[at.FLIGHTS, c] < BASE_FLIGHTS:
                error = wander + noise[at.MEMORY, c] / own[at.WEIGHT, c]
                change = own[at.SUM, c] / own[at.WEIGHT, c] - own[at.BASE, c]
                gain = 1.0 if doubt >= at.UNKNOWN else doubt / (doubt + error)
                most = BASE_STEP * math.sqrt(doubt + error) if own[at.FLIGHTS, c] else np.inf
                own[at.BASE, c] += gain * min(max(change, -most), most)
                own[at.BASE_VARIANCE, c] = gain * error
                own[at.FLIGHTS, c] += 1
            own[at.LEVEL, c] = own[at.BASE, c]
            own[at.LEVEL_VARIANCE, c] = own[at.BASE_VARIANCE, c] + wander
            own[at.LEARNED, c] = own[at.SUM, c] = own[at.WEIGHT, c] = own[at.SECONDS, c] = 0.0
