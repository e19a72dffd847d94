"""Tells a fault like none in training from the label that it most resembles."""

import numpy as np

from monitor.detect.diagnosis.parts import indices, numbers, require, scales
from monitor.model import Part

WORST = 4


def strangeness(watched: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The mean distance, in spreads, of the few features that lie farthest from their centres."""
    return np.sort(abs(watched - centres) / spreads, axis=1)[:, -WORST:].mean(axis=1)


class Novelty:
    """Watches every channel, since a new fault may show where no known one does."""

    def __init__(self, part: Part, features: int, labels: int) -> None:
        self.columns = indices(part, "columns", features, None)
        require(len(self.columns), "columns")
        self.centres = numbers(part, "centres", labels, len(self.columns))
        self.spreads = scales(part, "spreads", labels, len(self.columns))
        self.limits = numbers(part, "limits", labels)

    def __call__(self, features: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
        watched = features.take(self.columns, axis=1)
        distance = strangeness(watched, self.centres[likeliest], self.spreads[likeliest])
        return distance > self.limits[likeliest]
