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


def outline(curve: Result) -> np.ndarray:
    """A curve's rates, with points along its straight parts, which bend on a logarithmic axis."""
    fpr, tpr = np.array(curve["fpr"]), np.array(curve["tpr"])
    between = np.setdiff1d(KEPT_RATES, fpr)
    points = np.hstack([[fpr, tpr], [between, np.interp(between, fpr, tpr)]])
    return points[:, np.argsort(points[0], kind="stable")]


def roc(faulty: np.ndarray, scores: np.ndarray, target: Target) -> Result | None:
    """Over the rows that have a score; None unless both healthy and faulty ones do."""
    scored = ~np.isnan(scores)
    if len(np.unique(faulty[scored])) < 2:
        return None
    fpr, tpr, thresholds = roc_curve(faulty[scored], scores[scored], drop_intermediate=False)
    least = target.value if target.rate == "tpr" else tpr[fpr <= target.value].max()
    chosen = np.searchsorted(tpr, least)
    passes = np.concatenate([np.searchsorted(rate, KEPT_RATES) for rate in (fpr, tpr)])
    kept = np.unique([*passes, *np.maximum(passes - 1, 0), chosen])
    return {
        "judged": scored.mean(),
        "auc": float(auc(fpr, tpr)),
        "threshold": float(thresholds[chosen]) if chosen else None,  # None: no row is positive
        "fpr": float(fpr[chosen]),
        "tpr": float(tpr[chosen]),
        "curve": {"fpr": fpr[kept].tolist(), "tpr": tpr[kept].tolist()},
    }
