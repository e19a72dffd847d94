"""Hotelling's T² against a running mean and covariance, in O(p²) a row and with no inversion.

The state keeps the inverse of the covariance, and learns by Sherman-Morrison updates. The
matrix is *swept* on the channels that the last row lacked: its block for the present channels
is then their own precision, and the rest is the regression of the absent ones on them, which
learning leaves alone. So a gap costs O(p²) where it starts and ends, and nothing in between.
"""

import math

import numpy as np

from kernels.compile import kernel, step

# Rows of the state. The matrix follows them.
SCALARS, MEAN, FLOOR, PRESENT, DEVIATION, PRODUCT, UPDATE, MATRIX = range(8)
# The scalars. The precision is SCALE times the matrix, which spares a pass at each update.
CHANNELS, WEIGHT, MAX_WEIGHT, SCALE, ABSENT = range(5)
LANES = 8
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
    state = np.zeros((MATRIX + channels, max(1, -(-channels // LANES)) * LANES))
    state[SCALARS, [CHANNELS, WEIGHT, MAX_WEIGHT, SCALE]] = channels, weight, max_weight, 1
    state[MEAN, :channels] = 0 if mean is None else mean
    state[FLOOR, :channels] = floor
    state[PRESENT, :channels] = 1
    spread = np.eye(channels) if covariance is None else covariance
    precision = np.linalg.inv(spread + np.diag(state[FLOOR, :channels]))
    state[MATRIX:, :channels] = (precision + precision.T) / 2
    return state


@step
def hotelling_weight(state: np.ndarray) -> float:
    """How many rows the mean and covariance stand for."""
    return state[SCALARS, WEIGHT]


@step
def hotelling_present(state: np.ndarray) -> int:
    """How many channels the last row had: the degrees of freedom of its T²."""
    return int(state[SCALARS, CHANNELS] - state[SCALARS, ABSENT])


@step
def _subtract_outer(state: np.ndarray, sign: float) -> None:
    """Take sign·uu' from the matrix. Exactly symmetric: forgetting would amplify any skew."""
    u = state[UPDATE]
    for i in range(len(state) - MATRIX):
        row, factor = state[MATRIX + i], sign * u[i]
        for j in range(len(u)):
            row[j] -= factor * u[j]


@step
def _multiply(state: np.ndarray) -> float:
    """Set PRODUCT to the matrix times DEVIATION, and return T²."""
    d, total = state[DEVIATION], 0.0
    for i in range(len(state) - MATRIX):
        row, dot = state[MATRIX + i], 0.0
        for j in range(len(d)):
            dot += row[j] * d[j]
        state[PRODUCT, i] = dot
        total += dot * d[i]
    return max(total, 0.0) * state[SCALARS, SCALE]


@step
def _sweep(state: np.ndarray, k: int) -> None:
    """Turn channel k from present to absent, or back."""
    row = state[MATRIX + k]
    pivot = row[k]
    sign = 1.0 if state[PRESENT, k] else -1.0
    root = 1 / math.sqrt(abs(pivot))
    for j in range(len(row)):
        state[UPDATE, j] = row[j] * root
    _subtract_outer(state, sign)
    for j in range(len(state) - MATRIX):
        row[j] = state[MATRIX + j, k] = state[UPDATE, j] * root
    row[k] = -1 / pivot
    state[PRESENT, k] -= sign
    state[SCALARS, ABSENT] += sign


@step
def _score(state: np.ndarray, x: np.ndarray, centred: bool) -> float:
    for j in range(len(state) - MATRIX):
        present = math.isfinite(x[j])
        if present != (state[PRESENT, j] != 0):
            _sweep(state, j)
        state[DEVIATION, j] = (x[j] if centred else x[j] - state[MEAN, j]) if present else 0.0
    return _multiply(state)


@step
def hotelling_score(state: np.ndarray, x: np.ndarray) -> float:
    """T² of a row, over the channels that it has (NaN is no reading). Learns nothing."""
    return _score(state, x, False)


@step
def hotelling_score_deviation(state: np.ndarray, deviation: np.ndarray) -> float:
    """T² of a vector from which the mean is already taken."""
    return _score(state, deviation, True)


@step
def hotelling_score_smoothed(
    state: np.ndarray, x: np.ndarray, rate: float, smoothed: np.ndarray
) -> float:
    """Move `smoothed` (zeros at first) by `rate` towards the row's deviation, and give its T².

    This is the MEWMA chart, scaled to be chi-squared on independent rows. An absent channel
    follows what the others predict of it, so that it is in step with them when it returns.
    """
    for j in range(len(smoothed)):
        if not math.isfinite(x[j]):
            hotelling_score(state, x)
            break
    for j in range(len(smoothed)):
        present = math.isfinite(x[j])
        deviation = x[j] - state[MEAN, j] if present else -state[PRODUCT, j]
        smoothed[j] += rate * (deviation - smoothed[j])
        state[DEVIATION, j] = smoothed[j] if present else np.nan
    return _score(state, state[DEVIATION], True) * (2 - rate) / rate


@step
def hotelling_contributions(state: np.ndarray, out: np.ndarray) -> None:
    """For the vector last scored, each channel's signed distance from what the others predict.

    Its square is the fall in T² if that channel alone were put right (for the smoothed form,
    times rate / (2 - rate)). An absent channel gets zero.
    """
    for j in range(len(state) - MATRIX):
        ratio = state[SCALARS, SCALE] / abs(state[MATRIX + j, j])
        out[j] = state[PRESENT, j] * state[PRODUCT, j] * math.sqrt(ratio)


@step
def _keep_floors(state: np.ndarray) -> None:
    """Add variance to each channel that the others predict more closely than its floor."""
    for k in range(len(state) - MATRIX):
        pivot = state[MATRIX + k, k]
        excess = pivot * state[SCALARS, SCALE] * state[FLOOR, k]
        if excess > 1:
            root = math.sqrt((1 - 0.9 / excess) / pivot)  # overshoot, so that this is seldom
            for j in range(state.shape[1]):
                state[UPDATE, j] = state[MATRIX + k, j] * state[PRESENT, j] * root
            _subtract_outer(state, 1.0)


@step
def _fade(state: np.ndarray, keep: float) -> None:
    """Multiply the covariance of the present channels by `keep`."""
    scale = state[SCALARS, SCALE] / keep
    fold = scale if scale > 1e6 else 1.0
    state[SCALARS, SCALE] = scale / fold
    if state[SCALARS, ABSENT] == 0 and fold == 1:
        return
    for i in range(len(state) - MATRIX):
        side = state[PRESENT, i]
        factor = fold if side else 1 / (keep * fold)
        if factor != 1:
            for j in range(state.shape[1]):
                state[MATRIX + i, j] *= factor if state[PRESENT, j] == side else 1.0


@step
def hotelling_learn(state: np.ndarray, x: np.ndarray) -> float:
    """Add a row to the mean and covariance. Returns its T² from before."""
    t2 = hotelling_score(state, x)
    if hotelling_present(state) == 0 or not math.isfinite(t2):
        return t2
    weight = min(state[SCALARS, WEIGHT] + 1, state[SCALARS, MAX_WEIGHT])
    state[SCALARS, WEIGHT] = weight
    share = 1 / weight
    shrink = 1.0 if share * t2 <= MAX_STRETCH else math.sqrt(MAX_STRETCH / (share * t2))
    gain = shrink * math.sqrt(share * state[SCALARS, SCALE] / (1 + min(share * t2, MAX_STRETCH)))
    for j in range(state.shape[1]):
        present, product = state[PRESENT, j], state[PRODUCT, j]
        state[MEAN, j] += share * shrink * (state[DEVIATION, j] if present else -product)
        state[UPDATE, j] = gain * present * product
    _subtract_outer(state, 1.0)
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


@kernel("void(f8[:, ::1], f8[:, ::1], f8[::1])")
def hotelling_block(state: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Score each row of `x`, then learn it."""
    for i in range(len(x)):
        out[i] = hotelling_learn(state, x[i])
