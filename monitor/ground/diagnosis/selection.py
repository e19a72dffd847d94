"""Feature selection: out-of-bag margin importance, with backward deletion.

Neighbouring rows say the same thing, so a tree's bag leaves out a whole fold, not single rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeClassifier

BAG_ROWS = 3000
OUT_ROWS = 600
KEEP = 0.65  # of the features, at each round of deletion
TOLERANCE = 0.01  # of the margin: fewer features are worth this much


@dataclass
class Ranking:
    order: np.ndarray  # features, the last to be deleted first
    best: int  # how many of them gave the widest margin


def margins(votes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each row's share of the votes for its label, less the largest share for another."""
    own = np.arange(votes.shape[1]) == truth[:, None]
    return votes[own] - np.where(own, 0, votes).max(axis=1)


def margin_importance(
    features: np.ndarray, truth: np.ndarray, folds: np.ndarray, trees: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """How far the margin falls when each feature is permuted, and the forest's mean margin."""
    importance = np.zeros(features.shape[1])
    votes = np.zeros((len(truth), truth.max() + 1))
    for fold in np.unique(folds):
        bag = rng.permutation(np.flatnonzero(folds != fold))[: 2 * BAG_ROWS]
        out = np.flatnonzero(folds == fold)
        inside, outside = np.asfortranarray(features[bag]), features[out]
        probe = rng.permutation(len(out))[:OUT_ROWS]
        probed = outside[probe]
        for _ in range(trees):
            tree = ExtraTreeClassifier(
                max_features=min(features.shape[1], 2 * int(features.shape[1] ** 0.5)),
                min_samples_leaf=5,
                random_state=rng.integers(2**31),
            )
            draws = np.bincount(rng.integers(len(bag), size=BAG_ROWS), minlength=len(bag))
            with config_context(skip_parameter_validation=True):
                tree.fit(inside, truth[bag], sample_weight=draws, check_input=False)
            shares = np.zeros((tree.tree_.node_count, votes.shape[1]))
            shares[:, tree.classes_] = tree.tree_.value[:, 0]
            votes[out] += shares[tree.tree_.apply(outside)] / trees
            for column, fall in _falls(tree, shares, probed, truth[out][probe], rng):
                importance[column] += fall
    return importance / (trees * len(np.unique(folds))), float(margins(votes, truth).mean())


def _falls(
    tree: ExtraTreeClassifier,
    shares: np.ndarray,
    rows: np.ndarray,
    truth: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[tuple[int, float]]:
    """The fall in one tree's mean margin for each feature that it splits on."""
    ordered = np.sort(shares, axis=1)
    margin = shares - np.where(shares == ordered[:, -1:], ordered[:, -2:-1], ordered[:, -1:])
    before = margin[tree.tree_.apply(rows), truth].sum()
    shuffle = rng.permutation(len(rows))
    for column in np.unique(tree.tree_.feature[tree.tree_.feature >= 0]):
        kept = rows[:, column].copy()
        rows[:, column] = kept[shuffle]
        yield column, (before - margin[tree.tree_.apply(rows), truth].sum()) / len(rows)
        rows[:, column] = kept


def deletion_sizes(count: int, least: int) -> list[int]:
    sizes = [count]
    while int(sizes[-1] * KEEP) >= least:
        sizes.append(int(sizes[-1] * KEEP))
    return sizes


def rank_features(
    features: np.ndarray,
    truth: np.ndarray,
    folds: np.ndarray,
    rng: np.random.Generator,
    least: int,
    trees: int,
    advance: Callable[[float], None] = lambda share: None,
) -> Ranking:
    """Delete the least important features, and judge the rest afresh, down to about `least`.

    Each round grows `trees` for each fold. `advance` is told each share of the work done.
    """
    order = np.arange(features.shape[1])
    merit = np.zeros(len(order))
    sizes, reached = deletion_sizes(len(order), least), []
    for size in sizes:
        kept = order[:size].copy()
        importance, margin = margin_importance(
            features.take(kept, axis=1), truth, folds, trees, rng
        )
        merit[kept] = merit[kept] / 2 + importance  # one forest alone is a noisy judge
        order[:size] = kept[np.argsort(-merit[kept], kind="stable")]
        reached.append(margin)
        advance(1 / len(sizes))
    good = np.array(reached) >= max(reached) - TOLERANCE
    return Ranking(order, int(np.array(sizes)[good].min()))
