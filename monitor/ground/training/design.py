"""The table that models are fitted on: a sample of frames, as the kernel will see them."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from kernels.lanes import padded
from kernels.records import records
from kernels.scoring import state as at
from kernels.scoring.describe import describe_frames
from kernels.scoring.inputs import PEER_LAGS, activity_size, context_size
from kernels.tuning import LAGS
from monitor.config import Config
from monitor.ground.training.healthy import Healthy, Record
from monitor.model import Part

MOST_ROWS, MOST_CELLS = 16_000, 6_000_000
MOST_LEVELS = 8  # of a category, that get a term each
PAIRED_CONDITIONS = 4  # with no more than these, every product is a term; otherwise squares alone


@dataclass
class Design:
    terms: np.ndarray
    features: np.ndarray  # [rows, (1 + lags) * inputs]; the numbers come first
    changes: np.ndarray  # the same, less their slow mean within the log
    activity: np.ndarray  # [rows, spread features]
    context: np.ndarray  # [rows, what the networks see]
    log: np.ndarray  # int[rows]
    asset: np.ndarray  # int[rows]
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


def _terms(config: Config, record: Record) -> np.ndarray:
    first = len(config.monitored)
    conditions = range(first, first + len(config.conditions))
    pairs = itertools.combinations_with_replacement(conditions, 2)
    terms = [(i, j, math.nan) for i, j in pairs if i == j or len(conditions) <= PAIRED_CONDITIONS]
    for column in range(conditions.stop, len(config.names)):
        seen = np.concatenate([log.values[:, column] for log in record.logs])
        levels, counts = np.unique(seen[np.isfinite(seen)], return_counts=True)
        terms += [(column, column, level) for level in levels[np.argsort(-counts)[:MOST_LEVELS]]]
    return np.array(terms, float).reshape(-1, 3)


def less_slow_mean(rows: np.ndarray, span: float) -> np.ndarray:
    decay, there = [1, 1 / max(span, 20) - 1], np.isfinite(rows)
    weight = lfilter([1], decay, there, axis=0) + 1e-300
    return rows - lfilter([1], decay, np.where(there, rows, 0), axis=0) / weight


def describe(
    part: Part, monitored: int, log: Healthy, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lagged inputs, the activity and the context of each wanted frame."""
    numbers, count = len(part["centre"]), int(wanted.sum())
    scaling = padded(np.array([part[name] for name in ("centre", "scale", "lowest", "highest")]))
    inputs = numbers + len(part["terms"])
    size, room = activity_size(inputs, monitored, numbers)
    lagged = np.empty((count, 1 + PEER_LAGS, inputs), np.float32)
    activity = np.empty((count, room), np.float32)
    context = np.empty((count, context_size(inputs, monitored, numbers)[1]), np.float32)
    standard = np.full(scaling.shape[1], np.nan, np.float32)
    state = records(at.OWN), standard, padded(np.zeros((at.INPUT_ROWS, inputs), np.float32))
    describe_frames(
        scaling, part["terms"], part["lags"], log.frames, np.ascontiguousarray(log.values), wanted,
        monitored, np.zeros(numbers), *state, lagged, activity, context,
    )  # fmt: skip
    return lagged, activity[:, :size], context


def make_design(config: Config, record: Record, part: Part) -> Design:
    """Frames in which every engine runs and every number is there, if there are enough such."""
    part |= {"terms": _terms(config, record), "lags": np.array(LAGS)}
    monitored, numbers, logs = len(config.monitored), len(part["centre"]), record.logs
    usable = [(log.watched(config) & np.isfinite(log.values))[:, :numbers].all(1) for log in logs]
    if sum(map(np.sum, usable)) < 0.3 * sum(np.count_nonzero(log.frames["judged"]) for log in logs):
        usable = [log.frames["judged"] != 0 for log in logs]
    width = (1 + PEER_LAGS) * (numbers + len(part["terms"]))
    stride = math.ceil(sum(map(np.sum, usable)) / min(MOST_ROWS, max(MOST_CELLS / width, width)))
    assets, parts = list(dict.fromkeys(log.asset for log in logs)), []
    for i, (log, rows) in enumerate(zip(logs, usable, strict=True)):
        wanted = rows & (np.cumsum(rows) % stride == 0)
        if count := int(wanted.sum()):
            lagged, activity, context = describe(part, monitored, log, wanted)
            flat = lagged.reshape(count, -1).astype(float)
            changes = less_slow_mean(flat, LAGS[PEER_LAGS - 1] / min(record.period, 2) / stride)
            owners = np.full(count, i), np.full(count, assets.index(log.asset)), log.fold[wanted]
            parts.append((flat, changes, activity.astype(float), context, *owners))
    columns = map(np.concatenate, zip(*parts, strict=True))
    return Design(part["terms"], *columns, monitored, numbers, stride)  # type: ignore[call-arg, arg-type]
