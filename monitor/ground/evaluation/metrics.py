"""Goebel's measures of a classifier whose class 0 is healthy."""

from typing import NamedTuple

import numpy as np

Weights = tuple[float, float, float]  # of FP, FN and FC; they sum to 1


class Performance(NamedTuple):
    fp: float  # false positives: healthy, but called a fault
    fn: float  # false negatives: faults called healthy, averaged over all classes, healthy too
    fc: float  # falsely classified, averaged over all classes
    overall: float  # the weighted index; 1 is perfect


def confusion(truth: np.ndarray, said: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with a row for each true class and a column for each answer."""
    return np.bincount(truth * classes + said, minlength=classes**2).reshape(classes, classes)


def performance(matrix: np.ndarray, weights: Weights) -> Performance:
    """From a confusion matrix of counts or shares. Classes that never occur are left out."""
    totals = matrix.sum(axis=1)
    present = totals > 0
    right = matrix.diagonal()[present] / totals[present]
    called_healthy = matrix[present, 0] / totals[present]
    errors = 1 - right[0], called_healthy[1:].sum() / len(right), 1 - right.mean()
    fp, fn, fc = map(float, errors)
    return Performance(fp, fn, fc, 1 - float(np.dot(weights, errors)))


def gain(index: float, benchmark: float) -> float | None:
    """The share of the way from a benchmark's index to a perfect one; None if it is perfect."""
    return (index - benchmark) / (1 - benchmark) if benchmark < 1 else None
