"""The feature kernels against slow, obvious twins."""

import numpy as np
import pytest

from kernels import symptoms
from kernels.deviations import CONTEXT_RATES, deviate, gather
from kernels.symptoms import ENERGY, KURTOSIS, MEAN, MOMENTS, POSITIVE, SIGNED, SPANS


def soften(x):
    return x / (1 + x * x / 9) ** 0.25


def slow_moments(deviations, usable, weights, steps):
    n = steps.shape[1]
    moments = np.zeros((MOMENTS, deviations.shape[1] + 7 * n))
    now = last = np.zeros(n)
    age = np.zeros(n)
    for row, use in zip(deviations.astype(float), usable, strict=True):
        if use:
            absent = np.isnan(row[:n])
            before, last, now = last, now, np.where(absent, now, row[:n])
            age = np.where(absent, age + 1, 0)
            ties = weights @ np.concatenate([now, last, before])
            error = weights[:, :n] ** 2 @ np.minimum(age * steps[0] ** 2, 2)
            ties[(error > 1) | np.tile(absent, 2)] = np.nan
            fast, slow = moments[MEAN, :n], moments[MEAN + 1, :n]
            own = [
                (now - last) / steps[0],
                (now - 2 * last + before) / steps[1],
                fast - slow,
                (soften(now) - slow) ** 2,
            ]
            signals = soften(np.concatenate([row, ties, *np.where(absent, np.nan, own), absent]))
            rates = np.array([1, *2 * [2 / (span + 1) for span in SPANS]])[:, None]
            targets = np.array([signals] * ENERGY + [signals**2] * len(SPANS))
            moments = np.where(np.isnan(signals), moments, moments + rates * (targets - moments))
        yield moments


def track(deviations, usable, wanted, weights, steps, recipes):
    n = steps.shape[1]
    signals = deviations.shape[1] + 7 * n
    state = [np.zeros(shape, "f4") for shape in (3 * n, n, (MOMENTS, signals), signals)]
    out = np.empty((wanted.sum(), len(recipes)), "f4")
    symptoms.track(deviations, usable, wanted, weights, steps, np.array(recipes, "i4"), *state, out)
    return out


@pytest.mark.parametrize("seed", range(6))
def test_every_feature_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    n, extra, rows = rng.integers(1, 6), rng.integers(0, 4), 150
    deviations = (3 * rng.standard_normal((rows, n + extra))).astype("f4")
    deviations[rng.random(deviations.shape) < 0.1 * (seed % 3)] = np.nan
    usable, wanted = rng.random((2, rows)) < 0.8
    weights = rng.standard_normal((2 * n, 3 * n)).astype("f4")
    steps = rng.uniform(0.3, 2, (2, n)).astype("f4")
    recipes = [
        (signal, moment, form)
        for form, first in ((SIGNED, 0), (POSITIVE, 0), (KURTOSIS, ENERGY))
        for moment in range(first, MOMENTS)
        for signal in range(extra + 8 * n)
    ]
    m = np.array(list(slow_moments(deviations, usable, weights, steps)))[wanted]
    kurtosis = np.log((m[:, ENERGY:] + 0.03) / (m[:, MEAN:ENERGY] ** 2 + 0.01))
    slow = np.hstack([np.arcsinh(m), np.log(abs(m) + 0.5), kurtosis]).reshape(len(m), -1)
    fast = track(deviations, usable, wanted, weights, steps, recipes)
    np.testing.assert_allclose(fast, slow, atol=1e-3)


def test_a_wild_row_leaves_features_finite_and_is_forgotten():
    deviations = np.zeros((2000, 2), "f4")
    deviations[5] = 3e38, -np.inf
    every = np.ones(2000, bool)
    recipes = [(signal, moment, SIGNED) for signal in range(9) for moment in range(MOMENTS)]
    out = track(deviations, every, every, np.ones((2, 3), "f4"), np.ones((2, 1), "f4"), recipes)
    assert np.isfinite(out).all()
    assert abs(out[5]).max() > 5
    assert abs(out[-1]).max() < 1e-3


def test_deviations_match_their_twin():
    rng = np.random.default_rng(0)
    values = rng.uniform(-1, 11, (60, 4)).astype("f4")  # two channels, a condition, a category
    values[:, 3] = rng.choice([7, 8], 60)
    values[1:][rng.random((59, 4)) < 0.2] = np.nan
    values[5, 1] = 0
    channels, ratios, context, pairs = (
        np.array(v, "i4") for v in ([1], [[0, 1]], [2, 3], [[0, 1]])
    )
    choice = channels, ratios, context, np.array([8], "f4"), np.array([[0.0, 0], [10, 1]]), pairs
    gathered = np.empty((60, 10)), np.empty((60, 2)), np.empty((60, 1), "f4")
    gather(values, *choice, np.zeros((5, 2)), *gathered)
    residuals, expectation = rng.random((60, 2), "f4"), rng.random((2, 10))
    out = np.empty((60, 4), "f4")
    deviate(*gathered, residuals, channels, expectation, np.array([2, 3], "f4"), out)

    flags = np.where(np.isnan(values[:, 3]), np.nan, values[:, 3] == 8)
    scaled = np.column_stack([values[:, 2].clip(0, 10) / 5, 2 * flags]) - 1
    filters = np.tile(scaled[0], (4, 1))
    for i, (above, below) in enumerate(values[:, :2]):
        now = np.where(np.isnan(scaled[i]), filters[0], scaled[i])
        filters += np.array(CONTEXT_RATES)[:, None] * (now - filters)
        expected = expectation @ [1, *filters.ravel(), now.prod()]
        misfits = ([below, above / below if below else np.nan] - expected) / [2, 3]
        np.testing.assert_allclose(out[i], [*misfits, residuals[i, 1], flags[i]], atol=1e-4)
