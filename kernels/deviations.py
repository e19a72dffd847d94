"""How far a row lies from health, given the conditions: the first step of diagnosis."""

import math

import numpy as np

from kernels.compile import kernel, step

CONTEXT_RATES = (1.0, 1 / 8, 1 / 40, 1 / 200)  # the conditions now, and three filters of them


@step
def _filter(value: float, bounds: np.ndarray, filters: np.ndarray, j: int) -> None:
    """Condition `j` is clipped to its bounds, mapped to -1..1, and held while absent."""
    now = filters[0, j]
    if not math.isnan(value):
        now = (value - bounds[0, j]) / (bounds[1, j] - bounds[0, j])
        now = 2 * min(max(now, 0.0), 1.0) - 1
    for k, rate in enumerate(CONTEXT_RATES):
        filters[k, j] += (rate if filters[-1, j] else 1.0) * (now - filters[k, j])
    if not math.isnan(value):
        filters[-1, j] = 1.0


@kernel(
    "void(f4[:, ::1], i4[::1], i4[:, ::1], i4[::1], f4[::1], f8[:, ::1], i4[:, ::1],"
    " f8[:, ::1], f8[:, ::1], f8[:, ::1], f4[:, ::1])"
)
def gather(
    values: np.ndarray,
    channels: np.ndarray,
    ratios: np.ndarray,
    context: np.ndarray,
    states: np.ndarray,
    bounds: np.ndarray,
    pairs: np.ndarray,
    filters: np.ndarray,
    terms: np.ndarray,
    targets: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Fill each row's regression `terms` and `targets`, and its categories' `flags`.

    The targets are `channels`, then `ratios`. The last columns of `context` are categories, each
    read as 1 or 0 by whether it is in its one of `states`. The terms are 1, the filtered context,
    and products of `pairs` of it. The last row of `filters` marks what has ever been read.
    """
    count, numbers = len(context), len(context) - len(states)
    for row in range(len(values)):
        for j in range(len(channels)):
            targets[row, j] = values[row, channels[j]]
        for j in range(len(ratios)):
            above, below = np.float64(values[row, ratios[j, 0]]), values[row, ratios[j, 1]]
            targets[row, len(channels) + j] = above / below if below else np.nan
        terms[row, 0] = 1.0
        for j in range(count):
            value = float(np.float64(values[row, context[j]]))
            if j >= numbers:
                if not math.isnan(value):
                    value = 1.0 if value == states[j - numbers] else 0.0
                flags[row, j - numbers] = value
            _filter(value, bounds, filters, j)
            for k in range(len(CONTEXT_RATES)):
                terms[row, 1 + k * count + j] = filters[k, j]
        first = 1 + len(CONTEXT_RATES) * count
        for k in range(len(pairs)):
            terms[row, first + k] = filters[0, pairs[k, 0]] * filters[0, pairs[k, 1]]


@kernel(
    "void(f8[:, ::1], f8[:, ::1], f4[:, ::1], f4[:, ::1], i4[::1], f8[:, ::1], f4[::1], f4[:, ::1])"
)
def deviate(
    terms: np.ndarray,
    targets: np.ndarray,
    flags: np.ndarray,
    residuals: np.ndarray,
    channels: np.ndarray,
    expectation: np.ndarray,
    spreads: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write side by side the targets' standardised misfits, the residuals and the flags."""
    width = len(spreads)
    for row in range(len(out)):
        for j in range(width):
            misfit = targets[row, j]
            for k in range(terms.shape[1]):
                misfit -= terms[row, k] * expectation[j, k]
            out[row, j] = misfit / spreads[j]
        for j in range(len(channels)):
            out[row, width + j] = residuals[row, channels[j]]
        for j in range(flags.shape[1]):
            out[row, width + len(channels) + j] = flags[row, j]
