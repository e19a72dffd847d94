"""Fits the fuser to the members' outputs on rows that they were not trained on."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.ensemble import RandomForestClassifier

from monitor.detect.diagnosis.fuser import Fuser, forest_inputs, pooled
from monitor.detect.diagnosis.members import evidence
from monitor.errors import UserError
from monitor.ground.diagnosis.folds import FOLDS
from monitor.ground.diagnosis.selection import rank_features
from monitor.ground.forest import export_forest

TREES = 32
TREE_ROWS = 4000

# The cost of uneven weights. Other assets show which members to trust. Other blocks of time from
# the same run flatter those that learn the run by heart, so then the weights are kept nearly even.
EVENNESS_BY_ASSET, EVENNESS_BY_TIME = 0.002, 2.0


def fit_weights(scores: np.ndarray, truth: np.ndarray, evenness: float) -> np.ndarray:
    """The weights, none negative, under which `scores[rows, members, labels]` fit best as odds."""
    own = scores[np.arange(len(truth)), :, truth].mean(axis=0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(weights @ scores, axis=1)
        uneven = weights - weights.mean()
        slope = np.einsum("rml,rl->m", scores, np.exp(logs)) / len(truth) - own
        value = -logs[np.arange(len(truth)), truth].mean()
        return value + evenness * uneven @ uneven, slope + 2 * evenness * uneven

    members = scores.shape[1]
    start = np.full(members, 1 / members)
    return minimize(loss, start, jac=True, bounds=[(0, 4)] * members).x.astype(np.float32)


def fit_fuser(outputs: np.ndarray, truth: np.ndarray, seed: int = 0) -> Fuser:
    """The fuser for `outputs[rows, members, labels]`, between 0 and 1, of independent rows."""
    counts = np.bincount(truth, minlength=outputs.shape[2])
    if counts.min() < FOLDS:
        raise UserError(f"the fuser needs at least {FOLDS} cases of each class")
    folds = np.argsort(np.argsort(truth, kind="stable")) % FOLDS
    return stack(outputs, None, truth, folds, 1.0, np.random.default_rng(seed))[0]


def stack(
    outputs: np.ndarray,
    raw: np.ndarray | None,
    truth: np.ndarray,
    folds: np.ndarray,
    by_asset: float,
    rng: np.random.Generator,
) -> tuple[Fuser, np.ndarray]:
    """The fuser, and its answer for each row from a forest that had not seen that row's fold.

    `by_asset` is the share of the labels whose folds are whole assets.
    """
    _, members, labels = outputs.shape
    evenness = float(np.interp(by_asset, [0, 1], [EVENNESS_BY_TIME, EVENNESS_BY_ASSET]))
    inputs = forest_inputs(outputs, raw)
    ranking = rank_features(inputs, truth, folds, rng, least=2 * labels, trees=5)
    columns = ranking.order[: ranking.best]
    inputs = inputs.take(columns, axis=1)

    def grow(rows: np.ndarray) -> RandomForestClassifier:
        forest = RandomForestClassifier(
            TREES,
            max_samples=min(TREE_ROWS, rows.sum()),
            min_samples_leaf=5,
            max_leaf_nodes=6 * labels + 20,
            random_state=rng.integers(2**31),
        )
        return forest.fit(inputs[rows], truth[rows])

    votes = np.empty((len(truth), 1, labels), np.float32)
    for fold in np.unique(folds):
        votes[folds == fold, 0] = grow(folds != fold).predict_proba(inputs[folds == fold])
    opinions = np.concatenate([outputs, votes], axis=1)
    weights = fit_weights(evidence(opinions), truth, evenness)
    part = {
        "weights": weights,
        "columns": columns.astype(np.int32),
        "forest": export_forest(grow(np.ones(len(truth), bool))),
    }
    fuser = Fuser(part, members, labels, 0 if raw is None else raw.shape[1])
    return fuser, pooled(opinions, weights)
