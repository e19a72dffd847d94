"""Textbook detectors, each given its best threshold and smoothing with the answers in hand."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.detection_suites import Suite, Trial, Verdict

Scorer = Callable[[np.ndarray], np.ndarray]
Peer = Callable[[np.ndarray, np.ndarray], Scorer]  # from healthy rows and a mask of the conditions


def _smooth(values: np.ndarray, span: int) -> np.ndarray:
    return lfilter([1 / span], [1, 1 / span - 1], values, axis=0)


def hotelling(healthy: np.ndarray, conditions: np.ndarray) -> Scorer:
    precision = np.linalg.pinv(np.cov(healthy.T), 1e-10)
    return lambda rows: (rows @ precision * rows).sum(axis=1)


def residual_mewma(healthy: np.ndarray, conditions: np.ndarray) -> Scorer:
    def terms(rows: np.ndarray) -> np.ndarray:
        return PolynomialFeatures().fit_transform(np.c_[np.ones(len(rows)), rows[:, conditions]])

    def residuals(rows: np.ndarray) -> np.ndarray:
        return rows[:, ~conditions] - terms(rows) @ weights

    weights = np.linalg.lstsq(terms(healthy), healthy[:, ~conditions], rcond=1e-6)[0]
    distance = hotelling(residuals(healthy), conditions)
    return lambda rows: distance(_smooth(residuals(rows), 10))


def pca(healthy: np.ndarray, conditions: np.ndarray) -> Scorer:
    def t2_and_q(rows: np.ndarray) -> np.ndarray:
        kept = fitted.transform(rows)
        left = rows - fitted.inverse_transform(kept)
        return np.c_[(kept**2 / fitted.explained_variance_).sum(axis=1), (left**2).sum(axis=1)]

    fitted = PCA(0.85).fit(healthy)
    limits = np.quantile(t2_and_q(healthy), 0.99, axis=0) + 1e-12
    return lambda rows: (t2_and_q(rows) / limits).max(axis=1)


def isolation_forest(healthy: np.ndarray, conditions: np.ndarray) -> Scorer:
    forest = IsolationForest(random_state=0).fit(healthy)
    return lambda rows: -forest.score_samples(rows)


PEERS = (hotelling, residual_mewma, pca, isolation_forest)


def _scores(trial: Trial, peer: Peer) -> Iterator[np.ndarray]:
    def gated(rows: pd.DataFrame) -> np.ndarray:
        return (rows[list(trial.gate)] >= list(trial.gate.values())).all(axis=1).to_numpy()

    scaler = StandardScaler()
    healthy = scaler.fit_transform(np.vstack([rows[gated(rows)] for rows in trial.healthy]))
    score = peer(healthy, trial.healthy[0].columns.isin(trial.conditions))
    middle, high = np.quantile(score(healthy), [0.5, 0.99])
    for case in trial.cases:
        yield (
            (score(scaler.transform(case.rows.to_numpy())) - middle)
            / (high - middle)
            * gated(case.rows)
        )


def best_merit(suite: Suite, peer: Peer) -> float:
    """The most that it earns within the suite's allowance of false alerts."""
    raw = [scores for trial in suite.trials for scores in _scores(trial, peer)]
    apart, best = 120 if suite.trials[0].period == 1 else 10, 0.0
    for span in (1, 10, 30):
        smoothed = [_smooth(scores, span) for scores in raw]
        for limit in np.geomspace(1000, 0.05, 200):
            for case, scores in zip(suite.cases, smoothed, strict=True):
                over = np.flatnonzero(scores > limit)
                raised = over[np.diff(over, prepend=-apart - 1) > apart]
                case.verdict = Verdict(raised, raised, scores > limit)
            merit, false = suite.measure(suite.cases)
            if false > suite.allowed:
                break
            best = max(best, merit)
    return best
