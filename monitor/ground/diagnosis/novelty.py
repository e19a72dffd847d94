"""Learns how far each label's rows stray, so that a row which strays farther can be unknown."""

from collections.abc import Sequence

import numpy as np

from monitor.detect.diagnosis.novelty import strangeness
from monitor.ground.diagnosis.catalogue import Feature
from monitor.model import Part

KINDS = ("level", "unexplained", "surprise", "slope", "state")
SPAN = 10
LEAST_SPREAD = 0.15
QUANTILE = 0.99


def watched_columns(features: Sequence[Feature]) -> np.ndarray:
    return np.flatnonzero([f.kind in KINDS and f.span == SPAN for f in features])


def fit_novelty(
    watched: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> tuple[Part, np.ndarray]:
    """The part that `Novelty` reads, but for its columns, and each row's held-out strangeness."""

    def describe(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups = [watched[rows & (truth == k)] for k in range(truth.max() + 1)]
        spreads = np.hypot([group.std(axis=0) for group in groups], np.float32(LEAST_SPREAD))
        return np.array([group.mean(axis=0) for group in groups]), spreads

    strange = np.empty(len(truth))
    for fold in np.unique(folds):
        out = folds == fold
        centres, spreads = describe(~out)
        strange[out] = strangeness(watched[out], centres[truth[out]], spreads[truth[out]])
    centres, spreads = describe(np.ones(len(truth), bool))
    limits = np.array([np.quantile(strange[truth == k], QUANTILE) for k in range(len(centres))])
    return {"centres": centres, "spreads": spreads, "limits": limits.astype(np.float32)}, strange
