"""Decision forests over flat arrays.

A tree is laid out as its likeliest paths, each a run of consecutive nodes that ends in a leaf.
A row stays on its run while `inputs[column] <= threshold` and otherwise jumps ahead to another,
so the next node is known before the test is. A leaf's threshold is NaN, and its jump is the
negative of its row in `values`; row 0 is all zeros.

An input is a feature, perhaps negated, with NaN replaced by one infinity or the other. That
turns every kind of split, with its rule for missing values, into the one comparison above.
"""

import math

import numpy as np

from kernels.compile import kernel, step

NEGATED, NAN_JUMPS, VARIANTS = 1, 2, 4  # a source is VARIANTS * feature + these flags
LARGEST = float(np.finfo(np.float32).max)


@step
def _input(x: np.ndarray, source: int) -> float:
    value = x[source // VARIANTS]
    if math.isnan(value):
        return np.inf if source & NAN_JUMPS else -np.inf
    return min(max(-value if source & NEGATED else value, -LARGEST), LARGEST)


@kernel(
    "void(u4[::1], u4[::1], f4[::1], i4[::1], i4[::1], f4[:, ::1], f4[:, ::1], f4[::1], f4[:, ::1])"
)
def forest_mean(
    roots: np.ndarray,
    column: np.ndarray,
    threshold: np.ndarray,
    jump: np.ndarray,
    sources: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    inputs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the mean over the trees of the leaf that each row of `x` reaches."""
    for i in range(len(x)):
        for j in range(len(sources)):
            inputs[j] = _input(x[i], sources[j])
        out[i] = 0
        for root in roots:
            node = np.int64(root)
            while True:
                while inputs[column[np.uint64(node)]] <= threshold[np.uint64(node)]:
                    node += 1
                node = jump[node]
                if node <= 0:
                    break
            for k in range(out.shape[1]):
                out[i, k] += values[-node, k]
        for k in range(out.shape[1]):
            out[i, k] /= len(roots)
