"""The recent past: this asset's offset and slopes on top of the peers' model, by a Kalman filter.

It learns from ticks that have waited in a queue, so that the start of a fault is judged before it
can be learned. Its own uncertainty says how new the present regime is.
"""

from typing import Any

import numpy as np

from kernels.compile import step
from kernels.detectors.statistic import LEVEL, PAST, PRECISION, UNSURE, VALUE
from kernels.lanes import Lanes, blocks, filled, gather, lanes, maximum, sqrt, where
from kernels.scoring import state as at
from kernels.scoring.split import of_group
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.simd import pick
from kernels.tuning import OUTLIER, PAST_MEMORY, SLOPE_PRIOR

# A tick's rows in the queue. One more place than the delay holds the slopes' present variance.
SUM, WEIGHT, PREDICTED, INPUTS, QUEUE_ROWS = range(5)


@step
def forget_waiting(queue: np.ndarray, c: int) -> None:
    for slot in range(len(queue) - 1):
        queue[slot, SUM, c] = queue[slot, WEIGHT, c] = 0


@step
def forget_offset(slopes: np.ndarray, queue: np.ndarray, c: int) -> None:
    """The slopes carry over to the next flight; the offset is learned again."""
    for i in range(slopes.shape[1]):
        slopes[0, i, c] = slopes[i, 0, c] = 0
    slopes[0, 0, c] = queue[len(queue) - 1, SUM, c] = at.UNKNOWN
    forget_waiting(queue, c)


@step
def _regressors(
    partners: np.ndarray, predicted: Any, inputs: np.ndarray, out: np.ndarray, c: Lanes
) -> None:
    out[0, c], out[1, c] = filled(1), predicted
    for i in range(len(partners)):
        out[2 + i, c] = gather(inputs, partners[i, c])


@step
def _dot(a: np.ndarray, b: np.ndarray, c: Lanes) -> Any:
    even = odd = filled(0)  # two sums, so that neither waits
    for i in range(len(b)):
        even, odd = odd, even + a[i, c] * b[i, c]
    return even + odd


@step
def _project(slopes: np.ndarray, gain: np.ndarray, c: Lanes) -> Any:
    """From the regressors u in gain[0], set gain[1] to P u, and return the variance u' P u."""
    for i in range(gain.shape[1]):
        gain[1, i, c] = _dot(slopes[i], gain[0], c)
    return _dot(gain[1], gain[0], c)


@step
def compare_with_past(plan: Plan, asset: Asset, work: Work, due: bool, c: Lanes) -> None:
    doubts, level, into = asset.queue[len(asset.queue) - 1], work.sources[LEVEL], work.sources[PAST]
    _regressors(plan.partners, work.row[at.PREDICTED, c], asset.inputs[0], work.gain[0], c)
    if due:
        doubts[SUM, c] = _project(asset.slopes, work.gain, c)
    work.signals[at.PEERS, c] = residual = work.row[at.PEER_RESIDUAL, c]
    into[VALUE, c] = away = residual - _dot(asset.slopes[len(asset.slopes) - 1], work.gain[0], c)
    # Where the conditions say that this channel has hardly moved, it is its peers that have.
    moved = abs(level[VALUE, c]) + abs(of_group(plan, level[VALUE], c))
    beyond, doubt = maximum(abs(away) - moved, 0), abs(doubts[SUM, c])
    known = work.flags[at.FRESH, c] & work.flags[at.JUDGED, c] & (doubt < at.UNKNOWN / 2)
    known = known & (
        beyond * beyond <= OUTLIER**2 * (work.variances[at.SPLIT, c] + level[UNSURE, c])
    )
    into[PRECISION, c] = where(known, 1 / (work.variances[at.PEERS, c] + doubt))
    into[UNSURE, c] = doubt + work.row[at.PEER_UNSURE, c]


@step
def _learn(
    plan: Plan, noise: np.ndarray, slopes: np.ndarray, work: Work, slot: np.ndarray, tick: float,
    c: Lanes,
) -> None:  # fmt: skip
    count, gain, weight = slopes.shape[1], work.gain[1], slot[WEIGHT, c]
    used, estimate = (weight > 0) & ~work.flags[at.HOLD, c], slopes[count]
    first, weight = used & (slopes[0, 0, c] >= at.UNKNOWN), pick(used, weight, 1.0)
    _regressors(plan.partners, slot[PREDICTED, c], slot[INPUTS], work.gain[0], c)
    doubt, variance = abs(_project(slopes, work.gain, c)), noise[at.PEER_MEMORY, c] / weight
    error = slot[SUM, c] / weight - _dot(estimate, work.gain[0], c)
    share = where(used & ~first, 1 / sqrt(maximum(doubt + variance, error * error / OUTLIER**2)))
    rate = min(tick / PAST_MEMORY, 0.02)
    estimate[0, c] += where(first, error)  # exactly, since float32 would lose it
    slopes[0, 0, c] = pick(first, variance, slopes[0, 0, c] + where(used, variance * rate * rate))
    prior = SLOPE_PRIOR * noise[at.PEER_VARIANCE, c]
    for i in range(1, count):
        slopes[i, i, c] += where(used & ~first & (slopes[i, i, c] < prior), prior * rate)
    for i in range(count):
        gain[i, c] *= share
        estimate[i, c] += gain[i, c] * share * error
    for i in range(count):
        own, row = gain[i, c], slopes[i]
        for j in range(count):
            row[j, c] -= own * gain[j, c]


@step
def learn_past(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, tick: float, due: bool
) -> None:
    """Put this frame in the newest tick. When that is full, learn from the oldest."""
    own, flags, slot = asset.own[0], work.flags, asset.queue[asset.own[0].slots]
    for block in range(blocks(plan.settings[0].monitored)):
        c = lanes(block)
        change = work.signals[at.DIFFERENCE, c]
        used = flags[at.FRESH, c] & flags[at.JUDGED, c] & ~flags[at.HOLD, c]
        used = used & (change * change < 2 * OUTLIER**2 * work.variances[at.SPLIT, c])
        precision = where(used, 1 / (work.variances[at.PEERS, c] + work.row[at.PEER_UNSURE, c]))
        slot[SUM, c] += precision * work.row[at.PEER_RESIDUAL, c]
        slot[WEIGHT, c] += precision
    if not due:
        return
    for block in range(blocks(slot.shape[1])):
        c = lanes(block)
        slot[PREDICTED, c], slot[INPUTS, c] = work.row[at.PREDICTED, c], asset.inputs[0, c]
    own.slots = (own.slots + 1) % (len(asset.queue) - 1)
    oldest = asset.queue[own.slots]
    for block in range(blocks(plan.settings[0].monitored)):
        c = lanes(block)
        _learn(plan, calibration.noise, asset.slopes, work, oldest, tick, c)
        oldest[SUM, c] = oldest[WEIGHT, c] = 0.0
        # The offset takes up a stand-in's error, and is that wrong when the channel comes back.
        asset.slopes[0, 0, c] = maximum(asset.slopes[0, 0, c], work.row[at.PEER_UNSURE, c])
