"""Streaming features for diagnosis: running moments of the deviations from health."""

import math

import numpy as np

from kernels.compile import kernel, step

SPANS = (3, 10, 32, 100)  # of the running moments, in rows
LAGS = 2
HUGE = 1e6  # in standard deviations; its fourth power still fits a float32

# The signals that `track` derives from each channel's level, in order.
DERIVED = ("unexplained", "surprise", "slope", "curvature", "band", "scatter", "absent")

# Rows of `moments`: the latest value, then a mean for each span, then a mean square for each.
MEAN, ENERGY, MOMENTS = 1, 1 + len(SPANS), 1 + 2 * len(SPANS)

# How a feature is read from a moment.
SIGNED, POSITIVE, KURTOSIS = range(3)


@step
def _derive(
    level: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    history: np.ndarray,
    doubt: np.ndarray,
    moments: np.ndarray,
    out: np.ndarray,
) -> None:
    """One row of the DERIVED signals. An absent level is held, and its doubt grows."""
    n = len(doubt)
    for j in range(LAGS * n - 1, -1, -1):
        history[n + j] = history[j]
    complete = True
    for j in range(n):
        if math.isnan(level[j]):
            doubt[j] = min(doubt[j] + steps[0, j] ** 2, 2.0)
            complete = False
        else:
            doubt[j] = 0.0
            history[j] = min(max(level[j], -HUGE), HUGE)
    for i in range(2 * n):
        total = np.float32(0.0)
        for j in range(len(history)):
            total += weights[i, j] * history[j]
        out[i] = total
        if not complete:  # a signal that leans on an absent channel says nothing
            error = np.float32(0.0)
            for j in range(n):
                error += weights[i, j] * weights[i, j] * doubt[j]
            if error > 1.0 or doubt[i % n] > 0.0:
                out[i] = np.nan
    for j in range(n):
        now, last, before = history[j], history[n + j], history[2 * n + j]
        absent = math.isnan(level[j])
        out[2 * n + j] = np.nan if absent else (now - last) / steps[0, j]
        out[3 * n + j] = np.nan if absent else (now - 2 * last + before) / steps[1, j]
        out[4 * n + j] = np.nan if absent else moments[MEAN, j] - moments[MEAN + 1, j]
        out[5 * n + j] = np.nan if absent else (_soften(now) - moments[MEAN + 1, j]) ** 2
        out[6 * n + j] = absent


@step
def _soften(value: np.float32) -> np.float32:
    """Nearly the value up to 3, and its root beyond, so that one wild row is soon forgotten."""
    return value / np.sqrt(np.sqrt(np.float32(1.0) + value * value * np.float32(1 / 9)))


@step
def _accumulate(signals: np.ndarray, moments: np.ndarray) -> None:
    for j in range(len(signals)):
        value = signals[j]
        signals[j] = _soften(np.float32(math.copysign(HUGE, value)) if abs(value) > HUGE else value)
    for j in range(len(signals)):
        moments[0, j] = moments[0, j] if math.isnan(signals[j]) else signals[j]
    tiny = np.float32(1e-12)  # keeps the moments of a silent signal clear of slow subnormals
    for k, span in enumerate(SPANS):
        rate = np.float32(2 / (span + 1))
        mean, energy = moments[MEAN + k], moments[ENERGY + k]
        for j in range(len(signals)):
            value = signals[j] + tiny
            absent = math.isnan(value)
            mean[j] = mean[j] if absent else mean[j] + rate * (value - mean[j])
            energy[j] = energy[j] if absent else energy[j] + rate * (value * value - energy[j])


@step
def _read(moments: np.ndarray, recipes: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(recipes)):
        signal, moment, form = recipes[k, 0], recipes[k, 1], recipes[k, 2]
        value = moments[moment, signal]
        if form == SIGNED:
            out[k] = math.copysign(np.log(abs(value) + np.sqrt(value * value + 1)), value)
        elif form == POSITIVE:
            out[k] = np.log(abs(value) + 0.5)
        else:
            variance = moments[moment - len(SPANS), signal]
            out[k] = np.log((abs(value) + 0.03) / (variance * variance + 0.01))


@kernel(
    "void(f4[:, ::1], b1[::1], b1[::1], f4[:, ::1], f4[:, ::1], i4[:, ::1],"
    " f4[::1], f4[::1], f4[:, ::1], f4[::1], f4[:, ::1])"
)
def track(
    deviations: np.ndarray,
    usable: np.ndarray,
    wanted: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    recipes: np.ndarray,
    history: np.ndarray,
    doubt: np.ndarray,
    moments: np.ndarray,
    signals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Take the usable rows into `moments`, and write a row of features for each wanted one.

    The signals are the columns of `deviations`, which start with the levels, and then the DERIVED
    ones. Each of `recipes` is (signal, moment, form). `signals` is scratch space.
    """
    width = deviations.shape[1]
    written = 0
    for row in range(len(deviations)):
        if usable[row]:
            for j in range(width):
                signals[j] = deviations[row, j]
            _derive(deviations[row], weights, steps, history, doubt, moments, signals[width:])
            _accumulate(signals, moments)
        if wanted[row]:
            _read(moments, recipes, out[written])
            written += 1
