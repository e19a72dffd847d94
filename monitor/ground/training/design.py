"""The table that expected values are fitted on: a sample of rows, as the kernel will see them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from kernels.screen import layout as at
from kernels.screen.expected import LAGS, describe_rows
from monitor.config import Config
from monitor.ground.training.healthy import Healthy
from monitor.model import Part

MOST_ROWS, MOST_CELLS = 16_000, 30_000_000
MOST_LEVELS = 8  # of a category, that get a term each
PAIRED_CONDITIONS = 4  # with no more than these, every product is a term; otherwise squares alone
SLOW_SPAN = 200  # rows; what changes more slowly is left to each asset's own baseline


@dataclass
class Design:
    terms: np.ndarray
    features: np.ndarray  # [rows, (1 + lags) * inputs]; the numbers come first
    changes: np.ndarray  # the same, less their slow mean within the log
    activity: np.ndarray  # [rows, spread features]
    log: np.ndarray  # int[rows]
    fold: np.ndarray  # int[rows]
    monitored: int
    numbers: int
    stride: int

    @property
    def inputs(self) -> int:
        return self.numbers + len(self.terms)


def run_means(group: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of each run of equal `group`."""
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)


def _terms(config: Config, logs: Sequence[Healthy]) -> np.ndarray:
    first = len(config.monitored)
    conditions = range(first, first + len(config.conditions))
    pairs = itertools.combinations_with_replacement(conditions, 2)
    terms = [(i, j, math.nan) for i, j in pairs if i == j or len(conditions) <= PAIRED_CONDITIONS]
    for column in range(conditions.stop, len(config.names)):
        seen = np.concatenate([log.block.values[log.judged, column] for log in logs])
        levels, counts = np.unique(seen[np.isfinite(seen)], return_counts=True)
        terms += [(column, column, level) for level in levels[np.argsort(-counts)[:MOST_LEVELS]]]
    return np.array(terms, float).reshape(-1, 3)


def _standardised(log: Healthy, sensors: Part) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's latest reading at each row, and whether all of them are fresh enough."""
    values, numbers = log.block.values.copy(), len(sensors["centre"])
    standard = (values[:, :numbers] - sensors["centre"]) / sensors["scale"]
    values[:, :numbers] = np.clip(standard, sensors["lowest"], sensors["highest"])
    rows = np.arange(len(values))[:, None]
    latest = np.maximum.accumulate(np.where(np.isnan(values), -1, rows), axis=0)
    fresh = (latest >= 0) & (rows - latest < sensors["usual gap"])
    held = np.take_along_axis(
        values, np.where(latest < 0, np.isfinite(values).argmax(axis=0), latest), axis=0
    )
    return np.nan_to_num(held), fresh[:, :numbers].all(axis=1)


def _less_slow_mean(rows: np.ndarray, span: float) -> np.ndarray:
    decay = [1, 1 / max(span, 20) - 1]
    return rows - lfilter([1], decay, rows, axis=0) / lfilter(
        [1], decay, np.ones((len(rows), 1)), axis=0
    )


def make_design(config: Config, logs: Sequence[Healthy], sensors: Part) -> Design:
    terms, monitored, numbers = _terms(config, logs), len(config.monitored), len(sensors["centre"])
    inputs = numbers + len(terms)
    tables = [_standardised(log, sensors) for log in logs]
    usable = [log.judged & fresh for log, (_, fresh) in zip(logs, tables, strict=True)]
    if sum(map(np.sum, usable)) < 0.3 * sum(log.judged.sum() for log in logs):
        usable = [log.judged for log in logs]
    stride = math.ceil(sum(map(np.sum, usable)) / min(MOST_ROWS, MOST_CELLS / (1 + LAGS) / inputs))
    parts = []
    for i, (log, (values, _), rows) in enumerate(zip(logs, tables, usable, strict=True)):
        wanted = rows & (np.cumsum(rows) % stride == 0)
        if not (count := int(wanted.sum())):
            continue
        features, activity = (
            np.empty((count, 1 + LAGS, inputs)),
            np.empty((count, LAGS * numbers + inputs - monitored)),
        )
        describe_rows(
            values,
            terms,
            monitored,
            numbers,
            np.zeros((at.INPUT_ROWS, inputs)),
            features,
            activity,
            wanted,
        )
        flat = features.reshape(count, -1)
        parts.append(
            (
                flat,
                _less_slow_mean(flat, SLOW_SPAN / stride),
                activity,
                np.full(count, i),
                log.fold[wanted],
            )
        )
    flat, changes, activity, owner, fold = map(np.concatenate, zip(*parts, strict=True))
    return Design(terms, flat, changes, activity, owner, fold, monitored, numbers, stride)
