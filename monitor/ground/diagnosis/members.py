"""Fits the members: classifiers of different kinds, on different features."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from monitor.detect.diagnosis.members import evidence, load_classifier, softmax
from monitor.ground.diagnosis.catalogue import Feature
from monitor.ground.diagnosis.selection import Ranking
from monitor.ground.forest import export_forest
from monitor.model import Part

RECENT = 10  # rows: the longest span that the member for a fault's first moments sees

Fit = Callable[[np.ndarray, np.ndarray, int], Part]  # features, truth, seed


def discriminant(features: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of a linear discriminant with a shrunk covariance, for equal priors."""
    means = np.stack([features[truth == k].mean(axis=0) for k in range(truth.max() + 1)])
    within = features - means[truth]
    ridge = np.diag(0.05 * features.var(axis=0) + 1e-6)
    weights = np.linalg.solve((within.T @ within).astype(float) / len(truth) + ridge, means.T)
    return weights, -0.5 * (means * weights.T).sum(axis=1)


def _layers(weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> Part:
    pairs = zip(weights, biases, strict=True)
    return {"layers": [{"weights": w.astype("f4"), "bias": b.astype("f4")} for w, b in pairs]}


def fit_linear(features: np.ndarray, truth: np.ndarray, seed: int) -> Part:
    weights, bias = discriminant(features, truth)
    return _layers([weights], [bias])


def fit_network(features: np.ndarray, truth: np.ndarray, seed: int) -> Part:
    mean, spread = features.mean(axis=0), np.maximum(features.std(axis=0), 0.05)
    batch = int(np.clip(len(truth) // 60, 8, 200))
    network = MLPClassifier((64,), alpha=batch / 2000, batch_size=batch, max_iter=12)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it stops early
        network.set_params(random_state=seed).fit((features - mean) / spread, truth)
    (first, last), (first_bias, last_bias) = network.coefs_, network.intercepts_
    if last.shape[1] == 1:  # for two labels, scikit-learn gives only the second's odds
        last, last_bias = np.pad(last, ((0, 0), (1, 0))), np.pad(last_bias, (1, 0))
    first = first / spread[:, None]
    return _layers([first, last], [first_bias - mean @ first, last_bias])


def fit_forest(features: np.ndarray, truth: np.ndarray, seed: int) -> Part:
    leaves = 12 * (int(truth.max()) + 1) + 20
    forest = ExtraTreesClassifier(40, min_samples_leaf=3, max_leaf_nodes=leaves, random_state=seed)
    return {"forest": export_forest(forest.fit(features, truth))}


def line_up(ranking: Ranking, features: Sequence[Feature]) -> dict[str, tuple[Fit, np.ndarray]]:
    """Each member's kind and features. Those that bear many features well get more."""
    order, best = ranking.order, min(ranking.best, 200)
    recent = order[[features[column].span <= RECENT for column in order]]
    return {
        "linear": (fit_linear, order[: 3 * best]),
        "forest": (fit_forest, order[: 2 * best]),
        "network": (fit_network, order[:best]),
        "recent": (fit_network, (recent if len(recent) else order)[:best]),
    }


def _sharpness(scores: np.ndarray, truth: np.ndarray) -> np.float32:
    """The factor that makes the scores fit best as odds. A few wild misses do not sway it."""
    factors = np.geomspace(0.01, 4, 30, dtype=np.float32)
    fits = [evidence(softmax(f * scores)[np.arange(len(truth)), truth]).sum() for f in factors]
    return factors[np.argmax(fits)]


def fit_member(
    fit: Fit,
    features: np.ndarray,
    truth: np.ndarray,
    folds: np.ndarray,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> tuple[Part, np.ndarray]:
    """A member fitted to all rows, and its probabilities for each fold when fitted without it."""
    width, labels = features.shape[1], int(truth.max()) + 1
    every = {"columns": np.arange(width, dtype=np.int32)}
    held_out = np.empty((len(truth), labels))
    share = 1 / (len(np.unique(folds)) + 1)
    for fold in np.unique(folds):
        out = folds == fold
        part = fit(features[~out], truth[~out], int(rng.integers(2**31)))
        held_out[out] = load_classifier(part | every, width, labels).scores(features[out])
        advance(share)
    part = fit(features, truth, int(rng.integers(2**31)))
    advance(share)
    sharpness = _sharpness(held_out, truth)
    return part | {"sharpness": np.array([sharpness])}, softmax(sharpness * held_out).astype("f4")
