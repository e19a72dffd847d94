"""Two steps that use lanes as kernels of their own, and the same steps as plain loops."""

import math

import numpy as np

from kernels.compile import kernel, step
from kernels.detectors import statistic as at
from kernels.detectors.ewma import TINY, smooth
from kernels.scoring.dense import dense
from kernels.tuning import STEEPNESS

F = np.float32


@step
def plain_smooth(
    bank: np.ndarray, source: np.ndarray, scale: np.ndarray, least: np.ndarray, rate: float,
    cap: float, threshold: float, testing: bool,
) -> None:  # fmt: skip
    r, limit = F(rate), F(threshold)
    for c in range(len(least)):
        share = r * source[at.PRECISION, c]
        kept = F(1) - r if share > 0 else F(1)
        bank[at.WEIGHT, c] = weight = kept * bank[at.WEIGHT, c] + share
        bank[at.SQUARES, c] = squares = kept * kept * bank[at.SQUARES, c] + r * share
        bank[at.DOUBT, c] = doubt = kept * bank[at.DOUBT, c] + share * source[at.UNSURE, c]
        bank[at.LEAST, c] = floor = kept * bank[at.LEAST, c] + share * least[c]
        null, caution = scale[at.NULL, c], scale[at.CAUTION, c]
        error = F(math.sqrt(null * null * squares + weight * doubt + F(TINY))) * caution
        bank[at.MOST, c] = most = F(cap) * max(floor, limit * error)
        more = min(max(share * source[at.VALUE, c], -most), most)
        bank[at.TOTAL, c] = sums = kept * bank[at.TOTAL, c] + more
        bank[at.Z, c] = min(max(F(STEEPNESS) * (abs(sums) - floor), F(0)), abs(sums)) / error
        bank[at.RAW, c] = sums / error * caution


@kernel("void(f4[:, ::1], f4[:, :, ::1], f4[:, ::1], f4[::1], f4[:, ::1])")
def smooth_block(
    bank: np.ndarray, sources: np.ndarray, scale: np.ndarray, least: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(sources)):
        smooth(bank, sources[i], scale, least, 0.1, 0.5, 5.0, True)
        for c in range(len(least)):
            out[i, c] = bank[at.RAW, c]


@step
def plain_dense(features: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    bias = weights[len(features)]
    for j in range(len(out)):
        out[j] = bias[j]
    for i in range(len(features)):
        x, row = features[i], weights[i]
        for j in range(len(out)):
            out[j] += x * row[j]


@kernel("void(f4[:, ::1], f4[:, ::1], f4[:, ::1])")
def dense_block(features: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(features)):
        dense(features[i], weights, out[i])
