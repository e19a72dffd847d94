"""Tells a fault like none in training from the label that it most resembles."""

from typing import NamedTuple

import numpy as np

from monitor.detect.diagnosis.parts import indices, numbers, require, scales
from monitor.model import Part

WORST = 4


class Shape(NamedTuple):
    """Where one label's rows lie: a box along the few axes on which they vary most."""

    centre: np.ndarray  # [features]
    axes: np.ndarray  # [features, axes]
    reach: np.ndarray  # [2, axes]: the least and the most along each
    spread: np.ndarray  # [features], about the box

    def offsets(self, rows: np.ndarray) -> np.ndarray:
        off = np.subtract(rows, self.centre, dtype=np.float64)
        return off - (off @ self.axes).clip(*self.reach) @ self.axes.T

    def strangeness(self, rows: np.ndarray) -> np.ndarray:
        """The mean distance from the box, in spreads, of the few features that lie farthest."""
        return np.sort(abs(self.offsets(rows)) / self.spread, axis=1)[:, -WORST:].mean(axis=1)


class Novelty:
    """Watches every channel, since a new fault may show where no known one does."""

    def __init__(self, part: Part, features: int, labels: int) -> None:
        self.columns = indices(part, "columns", features, None)
        require(len(self.columns), "columns")
        centres = numbers(part, "centre", labels, len(self.columns))
        axes = numbers(part, "axes", *centres.shape, None)
        reaches = numbers(part, "reach", labels, 2, axes.shape[2])
        self.shapes = list(
            map(Shape, centres, axes, reaches, scales(part, "spread", *centres.shape))
        )
        self.limits = numbers(part, "limits", labels)

    def __call__(self, features: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
        watched = features.take(self.columns, axis=1)
        unknown = np.empty(len(features), bool)
        for label in set(likeliest.tolist()):
            rows = likeliest == label
            unknown[rows] = self.shapes[label].strangeness(watched[rows]) > self.limits[label]
        return unknown
