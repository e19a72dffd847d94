"""Thresholds that share one false-alert budget, from statistics traced on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from sklearn.covariance import ledoit_wolf

from kernels.screen import layout as at
from monitor.ground.training.tails import caution, fit_tail, lasting

AIMS = 0.33, 0.9  # shares of the budget to spend: the shorter the record, the less sure the rate
SPANS = (*at.SPANS, *(at.SPANS[k] for k in at.JOINT_SOURCES), 8.0)
# Each statistic's share of the budget. The step test runs only without a model.
SHARES = np.zeros(at.VOTES + 1)
SHARES[[at.RANK, at.SHIFT_FAST, at.SHIFT_MID, at.SHIFT_SLOW]] = 1, 2, 4, 16
SHARES[at.INSTANT : at.STATISTICS] = 1, 1, 1, 1, 1, 1
SHARES[at.STATISTICS :] = 2, 2, 8, 1
TESTS_PER_ROW = 0.1  # that a smoothed statistic makes on white noise
LEAST_VOTES = 0.05  # above the usual share
LEAST_TRACED = 50
LEAST_PAST_TRACED = 600  # for the statistics that need a long recent past
UNSEEN_WANDER, WANDER_ROWS = 0.5, 3600  # in deviations: what a shorter record may hide
WANDER_RATIO = 4.0


@dataclass
class Noise:
    normal: np.ndarray  # [statistics, monitored]: the healthy deviation; infinite if never traced
    freedom: np.ndarray  # the independent readings that it rests on
    unseen: float  # the variance of wander too slow for the record to show, in variances
    along_wear: float = 1.0  # the deviation of the slow means in the direction of wear

    def wary(self, k: int, z: float) -> np.ndarray:
        """The deviation to assume for a threshold of `z`, given how little may have been seen.

        What a slow mean has beyond a much faster one is wander. It moves every faster mean
        alike, and is known only as well as the slow one is.
        """
        variance = (self.normal[k] * caution(z, self.freedom[k])) ** 2
        if at.INSTANT <= k <= at.LEVEL_SLOWEST:
            squares = np.nan_to_num(self.normal, posinf=0) ** 2
            wander = self.unseen * squares[at.INSTANT]
            for slow in range(max(k + 1, at.LEVEL_MID), at.CARRIED):
                excess = (squares[slow] - WANDER_RATIO * squares[slow - 2]) / (
                    2 * at.SPANS[slow] - 1
                )
                wander = np.maximum(wander, excess * (caution(z, self.freedom[slow]) ** 2 - 1))
            variance += wander * (2 * at.SPANS[k] - 1)
        return np.sqrt(variance)


def _memory(traces: Sequence[np.ndarray], span: float, variance: np.ndarray) -> np.ndarray:
    """The rows for which a statistic stays alike, from how far it moves in one span."""
    lag = int(max(1, min(max(span, 10), np.median([len(z) for z in traces]) // 4)))
    moves = np.concatenate([z[lag:] - z[:-lag] for z in traces]) ** 2
    moved = np.fmin(moves, 25 * variance).sum(axis=0, where=np.isfinite(moves)) / np.maximum(
        np.isfinite(moves).sum(axis=0), 1
    )
    memory = -lag / np.log1p(-np.clip(moved / 2 / variance, 1e-6, 0.9))
    return np.where((moved < 1.8 * variance) & (moved > 0), memory, min(span, lag))


def measure_noise(traces: Sequence[np.ndarray], quiet: np.ndarray, budget: float) -> Noise:
    short = max(1 - sum(map(len, traces)) / min(budget, WANDER_ROWS), 0)
    shape = at.STATISTICS, len(quiet)
    noise = Noise(np.ones(shape), np.ones(shape), short * UNSEEN_WANDER**2)
    for k in range(at.STATISTICS):
        size = np.sort(abs(np.concatenate([trace[:, k] for trace in traces])), axis=0).astype(float)
        count = np.isfinite(size).sum(axis=0)
        high = np.nan_to_num(np.take_along_axis(size, (0.99 * count).astype(int)[None], axis=0)[0])
        squares = np.nansum(np.minimum(size, high) ** 2, axis=0) / np.maximum(count, 1)
        least = np.where((quiet > 0) | (k in (at.RANK, at.CARRIED)), 1.0, 0.3)
        normal = np.maximum(np.maximum(np.sqrt(squares), high / stats.norm.isf(0.005)), least)
        memory = _memory(
            [trace[:, k] for trace in traces], at.SPANS[k], np.maximum(squares, least**2)
        )
        noise.normal[k] = np.where(
            count >= (LEAST_PAST_TRACED if k < at.INSTANT else LEAST_TRACED), normal, np.inf
        )
        noise.freedom[k] = (
            np.inf if k == at.CARRIED else count / np.where(quiet, 1, np.maximum(memory, 1))
        )
    noise.normal[at.INSTANT] = np.where(
        np.isinf(noise.normal[at.INSTANT]), 3, noise.normal[at.INSTANT]
    )
    return noise


def covariances(traces: Sequence[np.ndarray], noise: Noise) -> np.ndarray:
    """For each T², shrunk as far as its few independent rows demand."""
    found = []
    for k in at.JOINT_SOURCES[: at.DIRECTED]:
        rows = np.concatenate([trace[:, k] for trace in traces]) / noise.normal[k]
        present = np.maximum(np.isfinite(rows).mean(axis=0), 1e-3)
        rows = np.clip(np.nan_to_num(rows), -5, 5)
        whole = rows.T @ rows / len(rows) / np.sqrt(np.outer(present, present))
        shrink = (
            ledoit_wolf(rows[:: int(at.SPANS[k])], assume_centered=True)[1] / 2
            if len(rows) > 4 * at.SPANS[k]
            else 1.0
        )
        wary = (
            np.maximum(np.diag(whole), 0.25)
            * np.nan_to_num(noise.wary(k, 4.0) / noise.normal[k], nan=1) ** 2
        )
        shrunk = whole * (1 - shrink)
        np.fill_diagonal(shrunk, wary)
        found.append(shrunk)
    return np.array(found)


def discount_wear(traces: Sequence[np.ndarray], noise: Noise, directions: np.ndarray) -> None:
    """Take the rise that all logs share with age out of the watch for wear: it is not noise."""
    if not len(directions):
        return
    k = at.JOINT_SOURCES[at.DIRECTED]
    along = [np.nan_to_num(trace[:, k] / noise.normal[k]) @ directions[0] for trace in traces]
    age = [np.arange(len(trace)) for trace in traces]
    rise = max(sum(map(np.dot, age, along)) / max(sum(map(np.dot, age, age)), 1), 0)
    for trace, rows in zip(traces, age, strict=True):
        directed = trace[:, at.STATISTICS + at.DIRECTED, 0]
        directed[:] = np.maximum(directed - rise * rows, 0)
    noise.along_wear = float(np.std(np.concatenate(along) - rise * np.concatenate(age)))


@dataclass
class Thresholds:
    single: np.ndarray  # [statistics, monitored]
    joint: np.ndarray  # the joint statistics', then the forest's
    growth: float  # their relative rise for a budget e times as long
    worst: np.ndarray  # [rows]: the highest score that lasted


def _shares(trace: np.ndarray, noise: Noise, on: np.ndarray) -> np.ndarray:
    """Where logs are too short to have a recent past, its share goes to the watch for wear."""
    directed = at.STATISTICS + at.DIRECTED
    able = np.r_[np.isfinite(noise.normal).any(axis=1), np.ones(at.JOINTS + 1, bool)]
    shares = SHARES * able
    shares[directed] += (SHARES - shares).sum()
    shares[directed] *= (trace[:, directed, 0] > 0).any()
    return shares * on / max((shares * on).sum(), 1)


def _white_noise_levels(between: np.ndarray, monitored: int) -> np.ndarray:
    """The least that each threshold can be, however tame the record."""
    sides = np.r_[np.full(at.STATISTICS, 2 * monitored), np.ones(at.JOINTS + 1)]
    return stats.norm.isf(1 / np.maximum(between * TESTS_PER_ROW * sides, 100))


def set_thresholds(
    trace: np.ndarray, votes: np.ndarray, noise: Noise, on: np.ndarray, budget: float
) -> Thresholds:
    """`trace` and `votes` cover the held-out rows that were watched; `budget` is in rows."""
    shares = _shares(trace, noise, on)
    lengths = len(trace) / budget
    aim = budget / float(np.clip(lengths / (lengths + 2), *AIMS))  # rows between false alerts
    between = aim / np.maximum(shares, 1e-3)
    floors = _white_noise_levels(budget / AIMS[1] / np.maximum(shares, 1e-3), trace.shape[2])
    floors[at.STATISTICS + at.DIRECTED] *= noise.along_wear
    floors[at.VOTES] = 1.0 if noise.unseen else LEAST_VOTES  # it cannot allow for unseen wander
    units = np.array([noise.wary(k, floors[k]) for k in range(at.STATISTICS)])
    series = np.zeros((len(SHARES), len(trace)))
    for k in range(at.STATISTICS):
        series[k] = lasting(abs(trace[:, k]) / units[k]).max(axis=1)
    series[at.STATISTICS :] = lasting(np.c_[trace[:, at.STATISTICS :, 0], votes]).T
    apart = int(np.clip(budget / 100, 10, 300))
    levels = np.array(
        [
            fit_tail(s, max(apart, int(span)), rows).level(rows)
            for s, span, rows in zip(series, SPANS, between, strict=True)
        ]
    )
    levels = np.maximum(levels, floors)
    used = shares > 0
    together = fit_tail(
        (series / levels[:, None])[used].max(axis=0, initial=0), max(apart, 30), aim
    )
    factor = together.level(aim)
    levels = np.where(SHARES > 0, np.maximum(levels * max(factor, 0.7), floors), np.inf)
    return Thresholds(
        levels[: at.STATISTICS, None] * units,
        levels[at.STATISTICS :],
        float(np.clip(together.scale / max(factor, 0.7), 0.05, 0.3)),
        (series / levels[:, None])[used].max(axis=0, initial=0),
    )
