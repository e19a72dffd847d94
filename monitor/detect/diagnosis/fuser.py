"""Fuses the members' opinions into one calibrated probability for each label."""

import numpy as np

from monitor.detect.diagnosis.members import Trees, evidence, softmax
from monitor.detect.diagnosis.parts import numbers
from monitor.model import Part


def pooled(opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted geometric mean of `opinions[rows, members, labels]`, as probabilities."""
    return softmax(weights @ evidence(opinions)).astype(np.float32)


def forest_inputs(opinions: np.ndarray, raw: np.ndarray | None) -> np.ndarray:
    rows, members, labels = opinions.shape
    flat = opinions.reshape(rows, members * labels).astype(np.float32)
    return flat if raw is None else np.concatenate([flat, raw], axis=1)


class Fuser:
    """A random forest over the opinions and some raw features, pooled with those opinions.

    The forest knows each member's habits label by label; the pool keeps the fine grading that a
    forest's votes lose, and its weights calibrate the result.
    """

    def __init__(self, part: Part, members: int, labels: int, raw: int = 0) -> None:
        self.part = part
        self.weights = numbers(part, "weights", members + 1)
        self.forest = Trees(part, members * labels + raw, labels)

    def __call__(self, opinions: np.ndarray, raw: np.ndarray | None = None) -> np.ndarray:
        """float32[rows, labels], from `opinions[rows, members, labels]` between 0 and 1."""
        votes = self.forest.votes(forest_inputs(opinions, raw))
        return pooled(np.concatenate([opinions, votes[:, None]], axis=1), self.weights)
