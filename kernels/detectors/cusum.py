"""CUSUM for a step in AR(1) noise, which gives one large innovation and then many small ones."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as at
from kernels.detectors.ewma import worth
from kernels.detectors.statistic import Frame, Setup
from kernels.tuning import CUSUM_STEP

CLIP = 1.75 * CUSUM_STEP  # so that a lone outlier is no more than a step's first value
MOST = 50.0  # log-odds, so that it soon recovers


def new_state(setup: Setup) -> np.ndarray:
    return np.zeros((2, setup.columns))


def constants(setup: Setup) -> np.ndarray:
    return np.zeros(0)


def highest(setup: Setup) -> float:
    return math.sqrt(2 * MOST)


@step
def score(
    side: float, bank: np.ndarray, scale: np.ndarray, state: np.ndarray, table: np.ndarray,
    frame: Frame,
) -> None:  # fmt: skip
    """Z is the root of twice the log-odds of a step, up or down."""
    for c in range(state.shape[1]):
        x, before = min(max(bank[at.RAW, c], -CLIP), CLIP), bank[at.PREVIOUS, c]
        if frame.present[c] and frame.fresh[c]:
            phi, bank[at.PREVIOUS, c] = scale[at.PHI, c], x
            noise, later = 1 - phi * phi, CUSUM_STEP * (1 - phi)
            for k, sign in ((0, 1.0), (1, -1.0)):
                innovation = sign * (x - phi * before)
                going_on = state[k, c] + later * (innovation - later / 2) / noise
                starting = CUSUM_STEP * (innovation - CUSUM_STEP / 2) / noise
                raised = max(sign * x, sign * before) > 0
                state[k, c] = min(max(going_on, starting, 0.0), MOST) if raised else 0.0
        size = math.sqrt(2 * max(state[0, c], state[1, c]))
        bank[at.Z, c] = size * worth(bank, c) / scale[at.CAUTION, c]


@step
def learn(bank: np.ndarray, state: np.ndarray, frame: Frame) -> None:
    """It has no reference of its own."""


@step
def clear(state: np.ndarray, column: int) -> None:
    state[0, column] = state[1, column] = 0.0
