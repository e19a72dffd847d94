"""The tail of the rank sum when readings are tied, by a saddlepoint approximation.

Scaling the variance, the textbook correction, overlooks how skewed heavy ties make the sum: when
one value dominates, it can understate p by ten orders of magnitude. This is Skovgaard's double
saddlepoint on the actual groups of tied readings, with a continuity correction.
"""

import math

import numpy as np

from kernels.compile import step

MARGIN = 2.0  # p is multiplied by this, so that the approximation errs on the quiet side


@step
def tied_z(sizes: np.ndarray, now: int, lead: int, gap: float) -> float:
    """The normal deviate of drawing `now` readings whose midranks lead by `lead` or more.

    `sizes` counts each group of equal readings, in order towards the tail. `gap` is the widest
    step in midrank by which one of the drawn readings could fall back. Zero if there is no answer.
    """
    pooled = float(sizes.sum())
    share, width = now / pooled, gap / pooled
    target = (lead - gap) / (2 * pooled)
    if target <= 0:
        return 0.0
    # Newton's method finds the logistic odds of drawing that make the target sum the mean one.
    start = level = math.log(share / (1 - share))
    slope = 0.0
    for _ in range(30):
        count, ranks, v0, v1, v2, log_none = _moments(sizes, pooled, level, slope)
        determinant = v0 * v2 - v1 * v1
        to_level = (v2 * (now - count) - v1 * (target - ranks)) / determinant
        to_slope = (v0 * (target - ranks) - v1 * (now - count)) / determinant
        left = to_level * (now - count) + to_slope * (target - ranks)
        if left < 1e-3:
            gain = (level - start) * now + slope * target + log_none - pooled * math.log(1 - share)
            if slope <= 0 or left + 2 * gain < 1:
                break
            w = math.sqrt(left + 2 * gain)
            u = 2 * math.sinh(slope * width / 2) / width
            u *= math.sqrt(determinant / (now * (1 - share)))
            return w + math.log(u / (w * MARGIN)) / w
        damping = min(1.0, 4 / (abs(to_level) + abs(to_slope) / 2))
        level += damping * to_level
        slope += damping * to_slope
    return 0.0


@step
def _moments(
    sizes: np.ndarray, pooled: float, level: float, slope: float
) -> tuple[float, float, float, float, float, float]:
    """Means and covariances of the count and the rank sum drawn, and log P(nothing is drawn)."""
    count = ranks = v0 = v1 = v2 = log_none = below = 0.0
    for size in sizes:
        rank = (below + size / 2) / pooled - 0.5
        below += size
        missed = 1 / (1 + math.exp(level + slope * rank))
        drawn = size * (1 - missed)
        count += drawn
        ranks += drawn * rank
        v0 += drawn * missed
        v1 += drawn * missed * rank
        v2 += drawn * missed * rank * rank
        log_none += size * math.log(missed)
    return count, ranks, v0, v1, v2, log_none
