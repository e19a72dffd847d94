"""Formulas on lanes, compiled, against numpy."""

import numba
import numpy as np
import pytest

from kernels import lanes as v
from kernels.scoring.split import _median
from kernels.simd import pick


def formulas(x, flags, places, wide, out):
    for block in range(v.blocks(out.shape[1])):
        c = v.lanes(block)
        a, b = x[0, c], x[1, c]
        out[0, c] = pick(flags[c] & ~(a <= b) | (b != b), -a / 3, 2 - abs(b))
        out[1, c] = v.clip(a, -0.5, v.maximum(b, 0)) + v.where(a >= 0, v.sqrt(abs(a)))
        out[2, c] = v.exp(8 * a)
        out[3, c] = v.log(abs(1e3 * a))
        out[4, c] = v.gather(x[0], places[c]) + wide[c]
        out[5, c] += v.greatest(a)
        wide[c], flags[c] = a, a > 0


@pytest.mark.parametrize("run", [formulas, numba.njit(formulas)], ids=["plain", "compiled"])
def test_formulas(run):
    rng = np.random.default_rng(0)
    x, flags = rng.standard_normal((2, 48), np.float32), rng.random(48) < 0.5
    places, wide, out = rng.permutation(48).astype("i4"), rng.random(48), np.ones((6, 48), "f4")
    x[1, ::7] = np.nan
    a, b = x
    chosen = np.where(flags & ~(a <= b) | np.isnan(b), -a / 3, 2 - abs(b))
    clipped, gathered = a.clip(-0.5, np.fmax(b, 0)) + np.sqrt(a.clip(0)), a[places] + wide
    run(x, flags, places, wide, out)
    np.testing.assert_allclose(out[[0, 1, 4]], [chosen, clipped, gathered], atol=1e-6)
    np.testing.assert_allclose(out[2], np.exp(8 * a), rtol=1e-3)
    np.testing.assert_allclose(out[3], np.log(abs(1e3 * a)), atol=0.01)
    np.testing.assert_allclose(out[5], 1 + a.reshape(-1, v.LANES).max(axis=1).repeat(v.LANES))
    assert (wide == a).all() and (flags == (a > 0)).all()


@pytest.mark.parametrize("count", [1, 2, 5, 6, 16, 17, 40])
def test_a_groups_median(count):
    values = np.random.default_rng(count).integers(-5, 5, count).astype(np.float32)
    assert _median(v.padded(values, np.inf), count, 0.0, np.inf) == np.median(values)
