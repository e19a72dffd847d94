"""Hotelling's T² of the columns' EWMAs. It starts from the fleet's covariance, and learns on."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as at
from kernels.detectors.ewma import is_usable, tempered, worth
from kernels.detectors.statistic import Frame, Setup
from kernels.hotelling import (
    MEAN,
    hotelling_channels,
    hotelling_contributions,
    hotelling_learn,
    hotelling_present,
    hotelling_score_deviation,
    hotelling_surprise,
    hotelling_weight,
    new_hotelling,
)
from kernels.lanes import blocks, lanes, some
from kernels.simd import pick
from kernels.tuning import T2_FLOOR, T2_PRIOR, T2_WEIGHT


def new_state(setup: Setup) -> np.ndarray:
    weight = setup.columns + 2 if setup.covariance is None else T2_PRIOR
    floor = T2_FLOOR[setup.conditional]
    return new_hotelling(setup.columns, covariance=setup.covariance, weight=weight, floor=floor)


def constants(setup: Setup) -> np.ndarray:
    return np.zeros(0)


def highest(setup: Setup) -> float:
    return math.inf


@step
def _blame(
    bank: np.ndarray, scale: np.ndarray, state: np.ndarray, frame: Frame, count: int, found: bool
) -> None:
    """Give T², as a normal deviate, to the column most to blame among those `found` or not."""
    vector, blame = frame.scratch[0, :count], frame.scratch[1, :count]
    t2, weight = hotelling_score_deviation(state, vector), np.inf
    if frame.learning:  # an EWMA's values are alike, so they count for fewer
        weight = hotelling_weight(state) / frame.memory
    z = hotelling_surprise(t2, hotelling_present(state), weight)
    if z <= 0:
        return
    hotelling_contributions(state, blame)
    leader, most = -1, 0.0
    for c in range(count):
        owed = abs(blame[c]) * (1 + min(abs(bank[at.RAW, c]) / (abs(blame[c]) + 1e-9), 1.0))
        if frame.found[c] == found and owed > most:
            leader, most = c, owed
    if leader >= 0:
        z = min(z, abs(vector[leader])) if frame.guessing else z
        bank[at.Z, leader] = z * worth(bank, leader) / scale[at.CAUTION, leader]


@step
def score(
    side: float, bank: np.ndarray, scale: np.ndarray, state: np.ndarray, table: np.ndarray,
    frame: Frame,
) -> None:  # fmt: skip
    """Columns with a finding are then left out, so that a second fault shows in the rest."""
    count, vector, found, large = hotelling_channels(state), frame.scratch[0], False, False
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        usable = is_usable(bank, scale, frame.settled, c)
        vector[c], bank[at.Z, c] = pick(usable, tempered(bank, c), np.nan), 0.0
        found |= some(usable & frame.found[c])
        large |= some(usable & worth(bank, c))
    for among_found in range(int(found), -1, -1) if large else range(0):
        _blame(bank, scale, state, frame, count, among_found == 1)
        for k in range(count * among_found):
            vector[k] = np.nan if frame.found[k] else vector[k]


@step
def learn(bank: np.ndarray, state: np.ndarray, frame: Frame) -> None:
    """From the columns that `score` used. The mean stays at zero, so that drift is not absorbed."""
    held, vector = frame.guessing or hotelling_weight(state) >= T2_WEIGHT, frame.scratch[0]
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        held |= some(frame.hold[c])
        vector[c] = pick(vector[c] == vector[c], bank[at.RAW, c], np.nan)
    if not held:
        hotelling_learn(state, vector)
        for k in range(state.shape[1]):
            state[MEAN, k] = 0.0


@step
def clear(state: np.ndarray, column: int) -> None:
    """The covariance is no evidence."""
