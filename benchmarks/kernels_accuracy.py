"""How far the rank test's p-values under ties are from those of full enumeration."""

import math

import numpy as np
from scipy import stats

from benchmarks.timing import print_table
from kernels.rank import rank_p_values


def exact_tail(sizes: np.ndarray, now: int) -> np.ndarray:
    """P(twice the rank sum of now is at least s), by s, given the sizes of the tied groups."""
    ways = np.zeros((now + 1, 2 * sizes.sum() * now + 2))
    ways[0, 0] = 1
    for size, rank in zip(sizes, 2 * sizes.cumsum() - sizes + 1, strict=True):
        before = ways.copy()
        for k in range(1, min(size, now) + 1):
            ways[k:, k * rank :] += float(math.comb(size, k)) * before[:-k, : -k * rank]
    return ways[now, ::-1].cumsum()[::-1] / ways[now].sum()


def tie_errors(past: int, now: int, patterns: int) -> np.ndarray:
    """Our one-sided p over the exact one, wherever that is below 0.01.

    Half the patterns are Gaussian noise in coarse steps, half a few levels of very uneven share.
    """
    rng, pooled, ratios = np.random.default_rng(0), past + now, []
    for pattern in range(patterns):
        if pattern % 2:
            x = np.round(
                rng.normal(size=pooled) * rng.choice([0.2, 0.5, 1, 2, 4, 10]) + rng.random()
            )
        else:
            levels = rng.integers(2, 12)
            x = rng.choice(levels, pooled, p=rng.dirichlet(np.full(levels, rng.choice([0.2, 1]))))
        ranks = stats.rankdata(x)
        # Orders that put high values last, some slightly and some entirely.
        pull = rng.uniform(0, 4, 20) ** 2 * ranks[:, None] / pooled
        orders = np.argsort(pull + rng.gumbel(size=pull.shape), axis=0)
        sums = (2 * ranks[orders[past:]]).sum(0).astype(int)
        exact = exact_tail(np.unique(x, return_counts=True)[1], now)[sums]
        ours = rank_p_values(x[orders], past, now, side="up")[-1]
        ratios += list((ours / exact)[exact < 0.01])
    return np.array(ratios)


def main() -> None:
    rows = []
    for past, now in ((100, 10), (30, 5), (300, 4), (20, 20), (200, 25)):
        ratios = tie_errors(past, now, patterns=400)
        figures = (f"{q:.2f}" for q in np.quantile(ratios, [0, 0.01, 0.5, 0.99, 1]))
        rows.append((past, now, len(ratios), *figures))
    print_table(("Past", "Now", "Cases", "Least", "1%", "Median", "99%", "Most"), rows)


if __name__ == "__main__":
    main()
