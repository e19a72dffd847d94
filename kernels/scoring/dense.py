"""Dense layers in float32. The last row of the weights is the bias, and their rows are padded."""

import numpy as np

from kernels.compile import step
from kernels.lanes import blocks, filled, lanes, maximum, padded, whole_blocks

WIDE, TILE = 128, 8  # a wider matrix is taken a few rows at a time, so as to read it in order


def padded_network(hidden: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With units of no effect added, up to a whole block."""
    more = whole_blocks(hidden.shape[1]) - hidden.shape[1] if len(output) else 0
    return padded(hidden), padded(np.insert(output, [-1] * more, 0, axis=0))


@step
def add_product(features: np.ndarray, weights: np.ndarray, first: int, out: np.ndarray) -> None:
    """out += features @ weights[first:]. Four sums run side by side, so that none waits."""
    tile = TILE if weights.shape[1] > WIDE else WIDE
    for start in range(0, len(features), tile):
        count = np.uint64(min(tile, len(features) - start))
        x, rows = features[start:], weights[first + start :]
        for block in range(blocks(weights.shape[1])):
            j = lanes(block)
            a, b, c, d = out[j], filled(0), filled(0), filled(0)
            for quarter in range(count >> np.uint64(2)):
                i = np.int64(4 * quarter)
                four = x[i:]
                a, b = a + four[0] * rows[i, j], b + four[1] * rows[i + 1, j]
                c, d = c + four[2] * rows[i + 2, j], d + four[3] * rows[i + 3, j]
            for k in range(count & ~np.uint64(3), count):
                b = b + x[k] * rows[k, j]
            out[j] = (a + b) + (c + d)


@step
def set_bias(weights: np.ndarray, out: np.ndarray) -> None:
    for block in range(blocks(weights.shape[1])):
        out[lanes(block)] = weights[len(weights) - 1, lanes(block)]


@step
def add_row(factor: float, weights: np.ndarray, k: int, out: np.ndarray) -> None:
    for block in range(blocks(weights.shape[1])):
        out[lanes(block)] += factor * weights[k, lanes(block)]


@step
def dense(features: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Reads as many features, and writes as many outputs, as the weights have."""
    set_bias(weights, out)
    add_product(features[: len(weights) - 1], weights, 0, out)


@step
def network(
    context: np.ndarray, hidden: np.ndarray, output: np.ndarray, units: np.ndarray, out: np.ndarray
) -> None:
    """One layer of rectifiers. The output may see the context too."""
    dense(context, hidden, units)
    for block in range(blocks(hidden.shape[1])):
        units[lanes(block)] = maximum(units[lanes(block)], 0)
    direct = len(output) - 1 - hidden.shape[1]
    set_bias(output, out)
    add_product(units[: hidden.shape[1]], output, direct, out)
    add_product(context[:direct], output, 0, out)
