"""The exact null distribution of the rank permutation (Mann-Whitney) test."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from kernels.compile import kernel

LIMB_BITS = 60


def least_p(past: int, now: int, side: str = "both") -> float:
    """The smallest p-value that these windows can give."""
    return min(1.0, (2 if side == "both" else 1) / math.comb(past + now, now))


def check_windows(past: int, now: int, significance: float, side: str = "both") -> None:
    """Raise ValueError for windows whose test could never reject."""
    least = least_p(past, now, side)
    if least > significance:
        raise ValueError(
            f"with past = {past} and now = {now} the least p is {least:.3g}, "
            f"so a significance of {significance:g} cannot be reached; use longer windows"
        )


@kernel("void(i8[:, ::1], i8[:, ::1], i8, i8)")
def _widen(counts: np.ndarray, work: np.ndarray, far: int, near: int) -> None:
    """Multiply a polynomial by (1 - q^far) / (1 - q^near). A coefficient is a column of limbs."""
    size = min(counts.shape[1], (far - near) * near + 1)
    old, carry = work[0], work[1]
    carry[:] = 0
    for limb in range(counts.shape[0]):
        new = counts[limb]
        for u in range(size):
            old[u] = new[u]
            total = old[u] + carry[u]
            if u >= far:
                total -= old[u - far]
            if u >= near:
                total += new[u - near]
            new[u] = total & ((1 << LIMB_BITS) - 1)
            carry[u] = total >> LIMB_BITS


def lower_tail(past: int, now: int) -> np.ndarray:
    """P(U <= u) without ties, for u up to the middle of U's range.

    The counts are the coefficients of a Gaussian binomial. Its recurrence cancels ruinously in
    floating point, so it runs on whole numbers of as many limbs as they need.
    """
    short, long = sorted((past, now))
    limbs = [math.comb(long + i, i).bit_length() // LIMB_BITS + 1 for i in range(short + 1)]
    counts = np.zeros((limbs[-1], past * now // 2 + 1), np.int64)
    counts[0, 0] = 1
    work = np.zeros((2, counts.shape[1]), np.int64)
    for i in range(1, short + 1):
        _widen(counts[: limbs[i]], work, long + i, i)
    orders = math.comb(past + now, now)
    return np.cumsum(sum(row * ((1 << LIMB_BITS * i) / orders) for i, row in enumerate(counts)))


@lru_cache(maxsize=16)
def rank_table(past: int, now: int) -> np.ndarray:
    """The normal deviate whose upper tail is P(U <= u), by u; zero from the middle on.

    The array is shared between callers, who must not write to it.
    """
    quantile = NormalDist().inv_cdf
    return np.array([-quantile(p) if p < 0.5 else 0.0 for p in lower_tail(past, now)] + [0.0])
