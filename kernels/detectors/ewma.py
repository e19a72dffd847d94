"""The precision-weighted EWMA. Every statistic keeps one; this kind tests it as it is."""

import math
from typing import Any

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as at
from kernels.detectors.statistic import Frame, Setup
from kernels.lanes import (
    Lanes,
    blocks,
    clip,
    filled,
    greatest,
    lanes,
    maximum,
    minimum,
    sqrt,
    where,
)
from kernels.simd import pick
from kernels.tuning import CALM, DEVIATIONS, LEAST_FRAMES, ONE_FRAME, STEEPNESS

TINY = 1e-30


def new_state(setup: Setup) -> np.ndarray:
    return np.zeros((0, 0))


def constants(setup: Setup) -> np.ndarray:
    return np.zeros(0)


def highest(setup: Setup) -> float:
    return math.inf


@step
def score(
    side: float, bank: np.ndarray, scale: np.ndarray, state: np.ndarray, table: np.ndarray,
    frame: Frame,
) -> None:  # fmt: skip
    """`smooth` has left Z as it should be."""


@step
def learn(bank: np.ndarray, state: np.ndarray, frame: Frame) -> None:
    """It has no reference of its own."""


@step
def clear(state: np.ndarray, column: int) -> None:
    """It has no evidence of its own."""


@step
def outlier_cap(rate: float) -> float:
    """The share of a threshold that one frame may add, for it to have faded before it counts."""
    return ONE_FRAME / max(1 - rate, 1e-3) ** (LEAST_FRAMES - 1)


@step
def smooth(
    bank: np.ndarray, source: np.ndarray, scale: np.ndarray, least: np.ndarray, rate: float,
    cap: float, threshold: float, testing: bool,
) -> None:  # fmt: skip
    """Take in a frame. Z is the mean over its null deviation, and zero below the least change.

    One frame adds at most `cap` of the threshold. Unless `testing`, only the sums move.
    """
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        share = rate * source[at.PRECISION, c]
        kept = pick(share > 0, 1 - rate, 1.0)
        bank[at.WEIGHT, c] = weight = kept * bank[at.WEIGHT, c] + share
        bank[at.SQUARES, c] = squares = kept * kept * bank[at.SQUARES, c] + rate * share
        bank[at.DOUBT, c] = doubt = kept * bank[at.DOUBT, c] + share * source[at.UNSURE, c]
        bank[at.LEAST, c] = floor = kept * bank[at.LEAST, c] + where(share > 0, share * least[c])
        before, more = kept * bank[at.TOTAL, c], share * source[at.VALUE, c]
        if not testing:
            bank[at.TOTAL, c] = before + clip(more, -bank[at.MOST, c], bank[at.MOST, c])
            continue
        null, caution = scale[at.NULL, c], scale[at.CAUTION, c]
        error = sqrt(null * null * squares + weight * doubt + TINY) * caution
        bank[at.MOST, c] = most = cap * maximum(floor, threshold * error)
        bank[at.TOTAL, c] = sums = before + clip(more, -most, most)
        unit = 1 / error
        beyond = maximum(STEEPNESS * (abs(sums) - floor), 0)
        bank[at.Z, c] = minimum(beyond, abs(sums)) * unit
        bank[at.RAW, c] = sums * unit * caution


@step
def await_span(bank: np.ndarray, source: np.ndarray, rate: float) -> None:
    """A mean of few values is neither slow drift nor lasting noise, so it counts for less."""
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        bank[at.FILLED, c] += where(
            source[at.PRECISION, c] > 0, 2 * rate * (1 - bank[at.FILLED, c])
        )
        bank[at.Z, c] *= bank[at.FILLED, c]


@step
def forget_calm(bank: np.ndarray, least: np.ndarray) -> None:
    """An energy is far below zero where a `least` change is set. That must not delay a fault."""
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        lowest = pick(least[c] > 0, -CALM * bank[at.WEIGHT, c], -np.inf)
        bank[at.TOTAL, c] = maximum(bank[at.TOTAL, c], lowest)


@step
def summarise(
    bank: np.ndarray, either: np.ndarray, threshold: float, seconds: float, by_raw: float
) -> float:
    """The highest score. A column that is not watched `either` way counts only when it is high.

    A kind that gives its score to one column dates the others `by_raw`, a factor on RAW.
    """
    top = filled(0)
    for block in range(blocks(bank.shape[1])):
        c = lanes(block)
        raw = bank[at.RAW, c]
        bank[at.Z, c] = size = where(either[c] | (raw > 0), bank[at.Z, c])
        astir = maximum(size, by_raw * abs(raw)) >= CALM * threshold
        bank[at.AGE, c], top = where(astir, bank[at.AGE, c] + seconds), maximum(size, top)
    return greatest(top) / threshold


@step
def mean(bank: np.ndarray, c: Lanes) -> Any:
    """Of one column, or of a block."""
    return bank[at.TOTAL, c] / (bank[at.WEIGHT, c] + TINY)


@step
def worth(bank: np.ndarray, c: Lanes) -> Any:
    """Whether the mean of one column, or of a block, is beyond the least change."""
    return abs(bank[at.TOTAL, c]) >= bank[at.LEAST, c]


@step
def tempered(bank: np.ndarray, c: Lanes) -> Any:
    """RAW, with the least change counted as more noise."""
    raw, floor = bank[at.RAW, c], bank[at.LEAST, c] * (1 / DEVIATIONS)
    added = floor * raw / (abs(bank[at.TOTAL, c]) + TINY)
    return raw / sqrt(1 + added * added)


@step
def is_usable(bank: np.ndarray, scale: np.ndarray, present: np.ndarray, c: Lanes) -> Any:
    """Whether a column has a mean, and does not wander in ways that training could not measure."""
    known = (scale[at.NULL, c] < at.NEVER) & (scale[at.CAUTION, c] < LEAST_FRAMES)
    return known & present[c] & (bank[at.WEIGHT, c] > 0)
