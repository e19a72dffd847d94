"""Folds for cross-validation: whole assets where there are enough, else blocks of time."""

import numpy as np

FOLDS = 4
MOST = 0.75  # a label with more than this share of its rows in one fold is split by time instead


def assign_folds(assets: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's fold, and for each label whether whole assets are held out.

    Rows come in the order of their logs. Every label ends up in at least two folds.
    """
    _, asset = np.unique(assets, return_inverse=True)
    counts = np.zeros((asset.max() + 1, truth.max() + 1))
    np.add.at(counts, (asset, truth), 1)
    shares = counts / counts.sum(axis=0)
    held = np.zeros((FOLDS, shares.shape[1]))
    fold_of = np.zeros(len(shares), int)
    for a in np.argsort(-shares.max(axis=1), kind="stable"):
        fold_of[a] = np.lexsort([held.sum(axis=1), held @ shares[a]])[0]
        held[fold_of[a]] += shares[a]
    folds = fold_of[asset]
    by_asset = held.max(axis=0) <= MOST
    for label in np.flatnonzero(~by_asset):
        rows = np.flatnonzero(truth == label)
        # Rotated, so that no one fold holds the start of every fault.
        folds[rows] = (np.arange(len(rows)) * FOLDS // len(rows) + label) % FOLDS
    return folds, by_asset
