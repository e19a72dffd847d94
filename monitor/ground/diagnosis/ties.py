"""How the channels move together and over time, which a fault may break without moving far."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from kernels import symptoms
from monitor.detect.diagnosis.features import Deviations, Tracker
from monitor.ground.diagnosis.levels import FIT_ROWS, centre_faults, thin
from monitor.ground.diagnosis.runs import NO_LABEL, Run, episodes
from monitor.model import Part

WHITENING_ROWS = 10_000


def fit_tracker(source: Deviations, deviations: np.ndarray, runs: Sequence[Run]) -> Part:
    """The part that `Tracker` reads, but for its recipes. `deviations` has every run's rows."""
    part = _fit_whitening(deviations[:, : source.levels], runs)
    signals = source.width + len(symptoms.DERIVED) * source.levels
    blank = {
        "start": np.zeros((symptoms.MOMENTS, signals), "f4"),
        "recipes": np.zeros((0, 3), "i4"),
    }
    tracker = Tracker(source, part | blank)
    healthy = np.flatnonzero(np.concatenate([run.truth for run in runs]) == 0)[:FIT_ROWS]
    memory, passed = tracker.new_state(), []
    for rows in np.array_split(np.resize(healthy, max(len(healthy), 1000)), 50):
        tracker(memory, deviations[rows], np.ones(len(rows), bool), np.zeros(len(rows), bool))
        passed.append(memory.moments.copy())
    return part | {"start": np.mean(passed[10:], axis=0)}


def _fit_whitening(levels: np.ndarray, runs: Sequence[Run]) -> Part:
    """Weights that leave of each level what the others, and then also the past, cannot explain.

    A fault breaks few of the ties between channels, so faulty rows help to learn the rest: each
    channel's fit drops the stretches in which its own tie is broken.
    """
    truth = np.concatenate([run.truth for run in runs])
    rows = np.flatnonzero(truth != NO_LABEL)
    healthy_rows = thin(rows[truth[rows] == 0], WHITENING_ROWS // 2)
    rows = np.concatenate([healthy_rows, thin(rows[truth[rows] > 0], WHITENING_ROWS // 2)])
    healthy = np.arange(len(rows)) < len(healthy_rows)
    held = _hold(levels)
    lagged = np.hstack([held[np.maximum(rows - lag, 0)] for lag in range(symptoms.LAGS + 1)])
    lagged = lagged.astype(np.float64)
    centre_faults(lagged, healthy, episodes(runs)[rows])

    n = held.shape[1]
    weights = np.zeros((2 * n, lagged.shape[1]), np.float32)
    weights[:n, :n] = _ties(lagged[:, :n], healthy, n)
    weights[n:] = _ties(lagged, healthy, n)
    now, last, before = np.split(lagged[healthy], 3, axis=1)
    steps = np.maximum([(now - last).std(axis=0), (now - 2 * last + before).std(axis=0)], 0.02)
    return {"weights": weights, "steps": steps.astype(np.float32)}


def _hold(level: np.ndarray) -> np.ndarray:
    """Each gap filled with the reading before it."""
    last = np.maximum.accumulate(np.where(np.isnan(level), 0, np.arange(len(level))[:, None]))
    return np.nan_to_num(np.take_along_axis(level, last, axis=0))


def _ties(rows: np.ndarray, healthy: np.ndarray, count: int) -> np.ndarray:
    """For each of the first `count` columns, the weights of its standardised residual."""
    identity = np.eye(rows.shape[1])
    calm = 1 / np.maximum((rows**2).mean(axis=1), 1)
    ties = np.empty((count, rows.shape[1]))
    for j in range(count):
        trust = healthy.astype(float)
        for _ in range(3):
            kept = trust > 0.01
            weighted = rows[kept] * np.sqrt(trust[kept, None])
            ridge = 1e-3 + (rows.shape[1] / trust.sum()) ** 2 / 100
            tie = np.linalg.solve(
                weighted.T @ weighted / trust.sum() + ridge * identity, identity[j]
            )
            errors = (rows @ tie / tie[j]) ** 2
            variance = errors[healthy].mean() + 1e-4
            broken = uniform_filter1d(errors / variance, 15)
            trust = np.sqrt(calm) / np.maximum(broken / 1.5, 1) ** 2
        ties[j] = tie / tie[j] / np.sqrt(variance)
    return ties
