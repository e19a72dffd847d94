"""Hotelling's T² against a running mean and covariance, in O(p²) a row and with no inversion.

The state keeps the inverse of the covariance, and learns by Sherman-Morrison updates. The
matrix is *swept* on the channels that the last row lacked: its block for the present channels
is then their own precision, and the rest is the regression of the absent ones on them, which
learning leaves alone. So a gap costs O(p²) where it starts and ends, and nothing in between.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.hotelling_matrix import (
    SIDE,
    get_column,
    most_on_diagonal,
    multiply,
    place,
    scale_blocks,
    set_column,
    subtract_outer,
    to_tiles,
)
from kernels.simd import aligned_zeros, flat, load, splat, store

# Rows of the state. The matrix's tiles follow them.
SCALARS, MEAN, FLOOR, PRESENT, DEVIATION, PRODUCT, UPDATE, MATRIX = range(8)
# The scalars. The precision is SCALE times the matrix, which spares a pass at each update.
CHANNELS, WEIGHT, MAX_WEIGHT, SCALE, ABSENT = range(5)
HUGE = 1e100  # a value this large, whose square might overflow, is no reading
MAX_STRETCH = 1e6  # the most that one row may multiply a variance by, lest precision be lost


def new_hotelling(
    channels: int,
    mean: np.ndarray | None = None,
    covariance: np.ndarray | None = None,
    weight: float = 1.0,
    max_weight: float = math.inf,
    floor: np.ndarray | float = 1e-6,
) -> np.ndarray:
    """A state that has in effect seen `weight` rows: by default, one standardised row.

    Once `max_weight` rows are learned, older ones fade. No channel's variance given the others
    falls below `floor`, which keeps constant and collinear channels finite and still watched.
    """
    width = max(1, math.ceil(channels / SIDE)) * SIDE
    spread = np.eye(channels) if covariance is None else covariance
    precision = np.linalg.inv(spread + np.eye(channels) * floor)
    tiles = to_tiles(np.pad(precision, (0, width - channels)))
    state = aligned_zeros((MATRIX + len(tiles) // width, width), np.float64)
    state[MATRIX:] = tiles.reshape(-1, width)
    state[SCALARS, [CHANNELS, WEIGHT, MAX_WEIGHT, SCALE]] = channels, weight, max_weight, 1
    state[MEAN, :channels] = 0 if mean is None else mean
    state[FLOOR, :channels] = floor
    state[PRESENT, :channels] = 1
    return state


@step
def _tiles(state: np.ndarray) -> np.ndarray:
    return flat(state[MATRIX:])


@step
def hotelling_channels(state: np.ndarray) -> int:
    return int(state[SCALARS, CHANNELS])


@step
def hotelling_weight(state: np.ndarray) -> float:
    """How many rows the mean and covariance stand for."""
    return state[SCALARS, WEIGHT]


@step
def hotelling_present(state: np.ndarray) -> int:
    """How many channels the last row had: the degrees of freedom of its T²."""
    return int(state[SCALARS, CHANNELS] - state[SCALARS, ABSENT])


@step
def _sweep(state: np.ndarray, k: int) -> None:
    """Turn channel k from present to absent, or back."""
    tiles, u = _tiles(state), state[UPDATE]
    pivot = tiles[place(k, k)]
    sign = 1.0 if state[PRESENT, k] else -1.0
    root = 1 / math.sqrt(abs(pivot))
    get_column(tiles, k, root, u)
    subtract_outer(tiles, u, sign)
    set_column(tiles, k, root, u)
    tiles[place(k, k)] = -1 / pivot
    state[PRESENT, k] -= sign
    state[SCALARS, ABSENT] += sign


@step
def _score(state: np.ndarray, x: np.ndarray, centred: bool) -> float:
    mean, was_present, deviation = state[MEAN], state[PRESENT], state[DEVIATION]
    changes = 0
    for j in range(hotelling_channels(state)):
        present = abs(x[j]) < HUGE
        changes += present != (was_present[j] != 0)
        deviation[j] = x[j] - (0.0 if centred else mean[j]) if present else 0.0
    if changes:
        for j in range(hotelling_channels(state)):
            if (abs(x[j]) < HUGE) != (was_present[j] != 0):
                _sweep(state, j)
    return max(multiply(_tiles(state), deviation, state[PRODUCT]), 0.0) * state[SCALARS, SCALE]


@step
def hotelling_score(state: np.ndarray, x: np.ndarray) -> float:
    """T² of a row, over the channels that it has (NaN is no reading). Learns nothing."""
    return _score(state, x, False)


@step
def hotelling_score_deviation(state: np.ndarray, deviation: np.ndarray) -> float:
    """T² of a vector from which the mean is already taken."""
    return _score(state, deviation, True)


@step
def hotelling_contributions(state: np.ndarray, out: np.ndarray) -> None:
    """For the vector last scored, each channel's signed distance from what the others predict.

    Its square is the fall in T² if that channel alone were put right.
    An absent channel gets zero.
    """
    for j in range(hotelling_channels(state)):
        ratio = state[SCALARS, SCALE] / abs(_tiles(state)[place(j, j)])
        out[j] = state[PRESENT, j] * state[PRODUCT, j] * math.sqrt(ratio)


@step
def _keep_floors(state: np.ndarray) -> None:
    """Add variance to each channel that the others predict more closely than its floor."""
    if most_on_diagonal(_tiles(state), state[FLOOR]) * state[SCALARS, SCALE] <= 1:
        return
    for k in range(hotelling_channels(state)):
        pivot = _tiles(state)[place(k, k)]
        excess = pivot * state[SCALARS, SCALE] * state[FLOOR, k]
        if excess > 1:
            root = math.sqrt((1 - 0.9 / excess) / pivot)  # overshoot, so that this is seldom
            get_column(_tiles(state), k, root, state[UPDATE])
            for j in range(state.shape[1]):
                state[UPDATE, j] *= state[PRESENT, j]
            subtract_outer(_tiles(state), state[UPDATE], 1.0)


@step
def _fade(state: np.ndarray, keep: float) -> None:
    """Multiply the covariance of the present channels by `keep`."""
    scale = state[SCALARS, SCALE] / keep
    fold = scale if scale > 1e6 else 1.0
    state[SCALARS, SCALE] = scale / fold
    if state[SCALARS, ABSENT] or fold != 1:
        scale_blocks(_tiles(state), state[PRESENT], fold, 1 / (keep * fold))


@step
def hotelling_learn(state: np.ndarray, x: np.ndarray) -> float:
    """Add a row to the mean and covariance. Returns its T² from before."""
    t2 = hotelling_score(state, x)
    if hotelling_present(state) == 0:
        return t2
    weight = min(state[SCALARS, WEIGHT] + 1, state[SCALARS, MAX_WEIGHT])
    state[SCALARS, WEIGHT] = weight
    share = 1 / weight
    shrink = 1.0 if share * t2 <= MAX_STRETCH else math.sqrt(MAX_STRETCH / (share * t2))
    gain = shrink * math.sqrt(share * state[SCALARS, SCALE] / (1 + min(share * t2, MAX_STRETCH)))
    for j in range(0, state.shape[1], SIDE):
        present, product = load(state[PRESENT], j), load(state[PRODUCT], j)
        deviation = load(state[DEVIATION], j) - (product - present * product)  # absent: predicted
        store(state[MEAN], j, load(state[MEAN], j) + splat(state, share * shrink) * deviation)
        store(state[UPDATE], j, splat(state, gain) * present * product)
    subtract_outer(_tiles(state), state[UPDATE], 1.0)
    _fade(state, 1 - share)
    _keep_floors(state)
    return t2


@step
def hotelling_surprise(t2: float, channels: int, weight: float) -> float:
    """The normal deviate whose upper tail is that of T² under its F distribution.

    So a limit on it is the F limit. Zero until `weight` exceeds the channels by one. This is the
    saddlepoint form of the incomplete beta function, which stays accurate far into the tail.
    """
    rows = min(weight, 1e9)
    if channels < 1 or not rows >= channels + 1:
        return 0.0
    a, b = channels / 2, (rows - channels) / 2
    odds, usual = max(t2, 1e-30) / (rows + 1), a / b
    whole = math.log1p((odds - usual) / (1 + usual))
    root = math.sqrt(max(0.0, 2 * ((a + b) * whole - a * math.log(odds / usual))))
    if root < 1e-3:
        return (b - a) / (3 * math.sqrt(a * b * (a + b)))
    root = math.copysign(root, odds - usual)
    linear = (odds - usual) / (1 + odds) * b * math.sqrt((a + b) / (a * b))
    return root + math.log(linear / root) / root
