"""The rank permutation test of now against the recent past, on thinned and whitened values."""

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as at
from kernels.detectors.ewma import is_usable
from kernels.detectors.statistic import Frame, Setup
from kernels.lanes import blocks, filled, lanes, minimum, where
from kernels.rank import new_rank, rank_clear, rank_step
from kernels.rank_table import rank_table
from kernels.simd import pick


def new_state(setup: Setup) -> np.ndarray:
    return new_rank(setup.columns, *setup.windows).view(np.float64)


def constants(setup: Setup) -> np.ndarray:
    return rank_table(*setup.windows[:2])


def highest(setup: Setup) -> float:
    return float(constants(setup)[0])


@step
def score(
    side: float, bank: np.ndarray, scale: np.ndarray, state: np.ndarray, table: np.ndarray,
    frame: Frame,
) -> None:  # fmt: skip
    """It learns as it scores: what leaves now joins the past, unless the column is held."""
    whitened, found = frame.scratch[0], frame.scratch[1]
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        raw, previous = bank[at.RAW, c], bank[at.PREVIOUS, c]
        fresh = is_usable(bank, scale, frame.present, c)
        whitened[c], found[c] = pick(fresh, raw - scale[at.PHI, c] * previous, np.nan), filled(0)
        bank[at.PREVIOUS, c] = pick(fresh, raw, previous)
    rank_step(state.view(np.int32), table, whitened, frame.hold, found)
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        z = found[c]
        size = where((side * z >= 0) & (z * bank[at.RAW, c] > 0), abs(z))
        # Ranks know no size, and fall in line at any wander, so it must be clear of that too.
        clear = minimum(size, bank[at.Z, c])
        bank[at.Z, c] = pick((bank[at.LEAST, c] > 0) | (not frame.learning), clear, size)


@step
def learn(bank: np.ndarray, state: np.ndarray, frame: Frame) -> None:
    """See `score`."""


@step
def clear(state: np.ndarray, column: int) -> None:
    rank_clear(state.view(np.int32), column)
