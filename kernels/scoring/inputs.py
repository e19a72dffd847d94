"""The models' inputs: each number now and through its lags, and what is derived from them."""

import math

import numpy as np

from kernels.compile import step
from kernels.lanes import LANES, blocks, clip, lanes, maximum, minimum, sqrt
from kernels.scoring import state as at
from kernels.simd import pick
from kernels.tuning import LAGS, LEAST_FRAMES, LONG_TIME

PEER_LAGS = 3  # the slowest lag serves the conditions alone
COUNT = len(LAGS)


@step
def standardise(
    scaling: np.ndarray, origin: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    centre, scale = scaling[at.CENTRE], scaling[at.SCALE]
    for c in range(len(values)):
        out[c] = (values[c] - centre[c] - origin[c]) / scale[c]


@step
def take_inputs(scaling: np.ndarray, standard: np.ndarray, now: np.ndarray) -> None:
    """The padding of `standard` is NaN."""
    for block in range(blocks(scaling.shape[1])):
        c = lanes(block)
        x = standard[c]
        now[c] = pick(x == x, clip(x, scaling[at.LOWEST, c], scaling[at.HIGHEST, c]), now[c])


@step
def add_terms(terms: np.ndarray, values: np.ndarray, now: np.ndarray, first: int) -> None:
    """After the numbers come products of conditions, and a flag for each category's value."""
    for k in range(len(terms)):
        i, j, level = int(terms[k, 0]), int(terms[k, 1]), terms[k, 2]
        if math.isnan(level):
            now[first + k] = now[i] * now[j]
        elif not math.isnan(values[i]):
            now[first + k] = values[i] == level


@step
def follow_inputs(
    own: np.ndarray, inputs: np.ndarray, lags: np.ndarray, seconds: float, running: bool
) -> None:
    """The lags follow a median of three, so that a lone outlier does not linger in them."""
    young = own[0].age < LEAST_FRAMES * seconds
    for block in range(blocks(inputs.shape[1])):
        k = lanes(block)
        a, b, c = inputs[0, k], inputs[at.BEFORE, k], inputs[at.EARLIER, k]
        steady = clip(c, minimum(a, b), maximum(a, b))
        inputs[at.BEFORE, k], inputs[at.EARLIER, k] = a, b
        for lag in range(COUNT):
            rate = 1.0 if young and not own[0].warmth else min(seconds / lags[lag], 1.0)
            inputs[1 + lag, k] += rate * (steady - inputs[1 + lag, k])
    own[0].age += seconds
    if (running and not young) or own[0].warmth:
        own[0].warmth += (running - own[0].warmth) * min(seconds / LONG_TIME, 1.0)


@step
def bridge_gap(own: np.ndarray, inputs: np.ndarray, lags: np.ndarray, seconds: float) -> None:
    """Move the lags over a stretch that was not seen."""
    own[0].age = 0.0
    own[0].warmth *= math.exp(-seconds / LONG_TIME) * (seconds < LONG_TIME)
    for row in range(1, at.INPUT_ROWS):
        kept = math.exp(-seconds / lags[row - 1]) if row <= COUNT else 0.0
        for k in range(inputs.shape[1]):
            inputs[row, k] = inputs[0, k] + kept * (inputs[row, k] - inputs[0, k])


@step
def describe_activity(
    inputs: np.ndarray, monitored: int, numbers: int, terms: int, out: np.ndarray
) -> None:
    """How far each number is from each of its lags, then the inputs that are not monitored."""
    for lag in range(PEER_LAGS):
        moved = out[lag * numbers :]
        for block in range(blocks(numbers)):
            c = lanes(block)
            moved[c] = sqrt(sqrt(0.02 + abs(inputs[0, c] - inputs[1 + lag, c])))
    for k in range(numbers + terms - monitored):
        out[PEER_LAGS * numbers + k] = inputs[0, monitored + k]


@step
def describe_context(
    own: np.ndarray, inputs: np.ndarray, monitored: int, numbers: int, terms: int, out: np.ndarray
) -> None:
    """The inputs that are not monitored, how cold the engine is, and how the conditions move.

    The network of expected values reads all but the last part, the sizes of those movements.
    """
    now, count = inputs[0, monitored : numbers + terms], numbers - monitored
    for k in range(len(now)):
        out[k] = now[k]
    out[len(now)] = 1 - own[0].warmth
    out[len(now) + 1] = (1 - own[0].warmth) ** 4
    for lag in range(COUNT):
        past, first = inputs[1 + lag, monitored:], len(now) + 2 + lag * count
        for c in range(count):
            out[first + c] = now[c] - past[c]
            out[first + COUNT * count + c] = math.sqrt(abs(now[c] - past[c]))


def context_size(inputs: int, monitored: int, numbers: int) -> tuple[int, int]:
    """The features of the network of expected values, and of that of spreads."""
    moves = COUNT * (numbers - monitored)
    return inputs - monitored + 2 + moves, inputs - monitored + 2 + 2 * moves


def activity_size(inputs: int, monitored: int, numbers: int) -> tuple[int, int]:
    """The features of the peers' spread, and the room that `describe_activity` needs for them."""
    size = PEER_LAGS * numbers + inputs - monitored
    return size, size + LANES
