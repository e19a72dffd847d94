"""The feature kernels against slow, obvious twins."""

import numpy as np
import pytest

from kernels import symptoms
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


def test_context_terms_match_their_twin():
    rng = np.random.default_rng(0)
    context = rng.uniform(-1, 11, (60, 2)).astype("f4")
    context[1:][rng.random((59, 2)) < 0.2] = np.nan
    terms = np.empty((60, 10))
    bounds, pairs = np.array([[0.0, 0], [10, 10]]), np.array([[0, 1]], "i4")
    symptoms.context_terms(context, bounds, pairs, np.zeros((4, 2)), np.zeros(2), terms)

    scaled = context.clip(0, 10) / 5 - 1
    filters = np.tile(scaled[0], (4, 1)).astype(float)
    for row, got in zip(scaled, terms, strict=True):
        now = np.where(np.isnan(row), filters[0], row)
        filters += np.array(symptoms.CONTEXT_RATES)[:, None] * (now - filters)
        np.testing.assert_allclose(got, [1, *filters.ravel(), now.prod()], atol=1e-5)
