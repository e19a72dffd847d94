"""Learns how far each label's rows stray, so that a row which strays farther can be unknown."""

from collections.abc import Sequence

import numpy as np

from monitor.detect.diagnosis.novelty import Shape
from monitor.ground.diagnosis.catalogue import Feature
from monitor.model import Part

KINDS = ("level", "unexplained", "surprise", "slope", "state")
SPAN = 32
AXES = 4
LEAST_SPREAD = 0.1
QUANTILE = 0.99
ALLOWANCE = 1.2  # a new run strays a little farther than those trained on
FEW_ROWS = 100  # a label seen on so few rows is allowed twice as far


def fit_novelty(
    features: np.ndarray, names: Sequence[Feature], truth: np.ndarray, seen: np.ndarray
) -> Part:
    """The part that `Novelty` reads. `seen` counts each label's rows in the logs."""
    columns = np.flatnonzero([name.kind in KINDS and name.span == SPAN for name in names])
    watched = features.take(columns, axis=1)
    groups = [watched[truth == label] for label in range(truth.max() + 1)]
    shapes = [_shape(rows) for rows in groups]
    allowances = np.maximum(1 + FEW_ROWS / seen, ALLOWANCE)
    limits = [
        max(allowance * np.quantile(shape.strangeness(rows), QUANTILE), 1)
        for shape, rows, allowance in zip(shapes, groups, allowances, strict=True)
    ]
    arrays = dict(zip(Shape._fields, zip(*shapes, strict=True), strict=True), limits=limits)
    return {"columns": columns} | {name: np.array(v, np.float32) for name, v in arrays.items()}


def _shape(rows: np.ndarray) -> Shape:
    centre = rows.mean(axis=0)
    axes = np.linalg.eigh(np.cov(rows.T))[1][:, -AXES:]
    along = (rows - centre) @ axes
    spread = np.hypot((rows - along @ axes.T).std(axis=0), LEAST_SPREAD)
    return Shape(centre, axes, np.array([along.min(axis=0), along.max(axis=0)]), spread)
