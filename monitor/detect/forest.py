"""A forest from the model file, proved safe to walk."""

import numpy as np

from kernels.forest import VARIANTS, forest_mean, new_forest
from monitor.errors import UserError
from monitor.model import Part, array

MAX_TREES = 10_000


class Forest:
    """Call it on `[rows, features]` for float32[rows, outputs]. Not for two threads at once."""

    def __init__(self, part: Part, features: int) -> None:
        if not isinstance(part, dict):
            raise UserError("the model file is damaged: a forest is missing")
        roots = array(part, "roots", np.uint32, None)
        column = array(part, "column", np.uint32, None)
        threshold = array(part, "threshold", np.float32, len(column))
        jump = array(part, "jump", np.int32, len(column))
        sources = array(part, "sources", np.int32, None)
        values = array(part, "values", np.float32, None, None)
        leaf = np.isnan(threshold)
        ahead = (jump > np.arange(len(jump))) & (jump < len(jump))
        if not (
            0 < len(roots) <= MAX_TREES
            and len(sources) <= VARIANTS * features
            and values.size
            and (roots < len(column)).all()
            and leaf[-1]
            and np.where(leaf, (jump <= 0) & (jump > -len(values)), ahead).all()
            and (column < len(sources)).all()
            and ((sources >= 0) & (sources < VARIANTS * features)).all()
            and np.isfinite(values).all()
        ):
            raise UserError("the model file is damaged: a forest's nodes do not form trees")
        self.features = features
        self.outputs: int = values.shape[1]
        self._arrays = (*new_forest(roots, column, threshold, jump, sources), values)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(x, np.float32)
        if not x.flags.writeable:  # to numba that is another type
            x = x.copy()
        if x.shape[1] != self.features:
            raise ValueError(f"the forest takes {self.features} features, not {x.shape[1]}")
        out = np.empty((len(x), self.outputs), np.float32)
        forest_mean(*self._arrays, x, out)
        return out
