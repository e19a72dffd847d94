"""What healthy logs say of each sensor alone: its units, its count, its rate and its runs."""

from collections.abc import Sequence

import numpy as np

from kernels.screen.baseline import QUIET_NOISE
from kernels.screen.intake import LEAST_RUN, RUN_FACTOR
from monitor.config import Config
from monitor.ground.training.healthy import Healthy
from monitor.model import Part

REACH = 3.0  # deviations beyond the range seen that an input may go
NEVER_MOVED = 2  # QUIET's value for a channel whose count is unknown


def _runs(marks: np.ndarray) -> np.ndarray:
    """The distance from each marked place to the next."""
    return np.diff(np.flatnonzero(np.r_[marks, True]))


def _rhythm(columns: list[np.ndarray]) -> tuple[float, float, float]:
    """The usual and the longest gap between readings, and the longest run of equal ones."""
    gaps = np.concatenate([_runs(np.isfinite(column)) for column in columns])
    readings = [column[np.isfinite(column)] for column in columns]
    equal = np.concatenate([_runs(np.diff(values, prepend=np.nan) != 0) for values in readings])
    return float(np.quantile(gaps, 0.9)), float(gaps.max() - 1), float(equal.max())


def _units(values: np.ndarray) -> tuple[float, float, float, float, float]:
    """The centre, deviation, range and least step of readings, with wild ones left out."""
    low, centre, high = np.quantile(values, [0.005, 0.5, 0.995], method="nearest")
    if high > low:
        values = values[abs(values - centre) < 10 * (high - low)]
    steps = np.diff(np.unique(values))
    count = (
        steps.min() if len(steps) and (high > low or steps.min() < 0.02 * abs(centre)) else np.nan
    )
    deviation = np.clip(values - centre, low - centre, high - centre).std()
    return centre, deviation, low, high, count


def describe_sensors(config: Config, logs: Sequence[Healthy]) -> Part:
    monitored, numbers = len(config.monitored), len(config.monitored) + len(config.conditions)
    judged = [log.block.values[log.judged] for log in logs]
    usual, absent, same = np.array(
        [_rhythm([rows[:, c] for rows in judged]) for c in range(len(config.names))]
    ).T
    pooled = np.concatenate(judged)[:, :numbers]
    centre, deviation, low, high, count = np.array([_units(x[np.isfinite(x)]) for x in pooled.T]).T
    given = np.array(
        [config.channels[name].resolution or np.nan for name in config.names[:numbers]]
    )
    count = np.where(np.isnan(given), count, given)
    scale = np.fmax(deviation, QUIET_NOISE * count)
    scale = np.where(scale > 0, scale, np.maximum(1e-3 * abs(centre), 1e-3))
    quiet = np.where(np.isnan(count), NEVER_MOVED, deviation < QUIET_NOISE * count)[:monitored]
    stuck = np.full(len(same), np.inf)
    stuck[:monitored] = np.where(
        quiet, np.inf, np.maximum(RUN_FACTOR * same[:monitored], LEAST_RUN)
    )
    whole = np.concatenate([log.block.values[:, :numbers] for log in logs])
    ends = np.nanquantile(whole, [0.005, 0.995], axis=0)
    return {
        "usual gap": usual.copy(),
        "absent limit": np.maximum(RUN_FACTOR * absent, LEAST_RUN),
        "same limit": stuck,
        "centre": centre.copy(),
        "scale": scale,
        "lowest": (np.fmin(low, ends[0]) - centre) / scale - REACH,
        "highest": (np.fmax(high, ends[1]) - centre) / scale + REACH,
        "count": (np.where(np.isnan(count), np.maximum(1e-3 * abs(centre), 1), count) / scale)[
            :monitored
        ],
        "quiet": quiet.astype(float),
    }


def quiet_channels(sensors: Part, variance: np.ndarray) -> np.ndarray:
    """A channel that its inputs predict to well within a count is as good as flat."""
    return np.maximum(sensors["quiet"], np.sqrt(variance) < QUIET_NOISE * sensors["count"])
