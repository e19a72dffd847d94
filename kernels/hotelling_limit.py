"""The control limit of Hotelling's T², from the F distribution."""

import math


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (Lentz's method)."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    fraction, c, d = 1.0, 1.0, 0.0
    for i in range(1, 100_000):
        m = i // 2
        term = -(a + m) * (a + b + m) if i % 2 else m * (b - m)
        term *= x / ((a + i - 1) * (a + i))
        c, d = 1 + term / c, 1 / (1 + term * d)
        fraction *= c * d
        if i % 2 and abs(c * d - 1) < 1e-14:
            break
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def hotelling_limit(channels: int, weight: float, significance: float) -> float:
    """The T² that a new Gaussian row exceeds with this probability, after `weight` rows.

    Infinite until there are more rows than channels.
    """
    if weight <= channels:
        return math.inf
    low, high = 1e-14 * weight, 1e100
    while high > low * (1 + 1e-10):
        t2 = math.sqrt(low * high)
        tail = _beta_cdf((weight + 1) / (weight + 1 + t2), (weight - channels) / 2, channels / 2)
        low, high = (t2, high) if tail > significance else (low, t2)
    return high
