"""A score's ROC curve, and a chosen point on it."""

from typing import Literal, NamedTuple

import numpy as np
from sklearn.metrics import auc, roc_curve

from monitor.ground.evaluation.display import Result

# The curve is kept where it passes these rates: closely near zero, where a monitor works.
KEPT_RATES = np.concatenate([np.linspace(0, 1, 101), np.geomspace(1e-6, 0.01, 41)])


class Target(NamedTuple):
    rate: Literal["fpr", "tpr"]
    value: float


def roc(faulty: np.ndarray, scores: np.ndarray, target: Target) -> Result:
    """A row is positive if its score reaches the threshold; one with no score never is."""
    scored = ~np.isnan(scores)
    ranked = np.where(scored, scores, np.nextafter(scores[scored].min(), -np.inf))
    fpr, tpr, thresholds = roc_curve(faulty, ranked, drop_intermediate=False)
    reachable = np.flatnonzero(thresholds >= scores[scored].min())
    if target.rate == "fpr":
        allowed = reachable[fpr[reachable] <= target.value]
        chosen = allowed[np.argmax(tpr[allowed])]
    else:
        chosen = min(np.searchsorted(tpr, target.value), reachable[-1])
    passes = np.concatenate([np.searchsorted(rate, KEPT_RATES) for rate in (fpr, tpr)])
    kept = np.unique([*passes, *np.maximum(passes - 1, 0), chosen])
    return {
        "auc": float(auc(fpr, tpr)),
        "threshold": float(thresholds[chosen]) if chosen else None,  # None: no row is positive
        "fpr": float(fpr[chosen]),
        "tpr": float(tpr[chosen]),
        "curve": {"fpr": fpr[kept].tolist(), "tpr": tpr[kept].tolist()},
    }
