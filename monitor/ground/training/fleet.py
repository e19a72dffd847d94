"""How far assets differ from each other, and an asset's flights from each other."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from monitor.ground.training.design import Design, run_means
from monitor.ground.training.healthy import Healthy
from monitor.ground.training.tails import caution
from monitor.model import Part

LEAST_ASSETS = 4  # fewer say nothing of how a new one may differ
ANY_LEVEL = 1e6  # in standard units, squared
MOST_CAUTION = 3.0
HEAVY_TAIL = 12  # degrees of freedom: the odd asset differs by more than a normal law allows
DIRECTION_LOGS = 12
DIRECTIONS = 2
SURE_TREND = 2.5  # standard errors
OTHER_WAYS = 0.6  # the weight of the rest, once wear is known


def _wary_variance(deviations: np.ndarray, freedom: int) -> np.ndarray:
    return (
        (deviations**2).sum(axis=0)
        / freedom
        * min(caution(5.0, min(freedom, HEAVY_TAIL)), MOST_CAUTION) ** 2
    )


def describe_fleet(
    logs: Sequence[Healthy], design: Design, residuals: np.ndarray, variance: np.ndarray
) -> Part:
    """Where the logs cannot tell flights from assets, both are taken to differ by the whole."""
    levels = run_means(design.log, residuals, 1 / variance)
    _, asset = np.unique([logs[i].block.asset for i in np.unique(design.log)], return_inverse=True)
    assets = asset.max() + 1
    own = np.array([levels[asset == a].mean(axis=0) for a in range(assets)])
    if len(levels) - assets >= 3:
        flight = _wary_variance(levels - own[asset], len(levels) - assets)
    else:
        stretches = levels if len(levels) > 1 else run_means(design.fold, residuals, 1 / variance)
        flight = _wary_variance(stretches - stretches.mean(axis=0), max(len(stretches) - 1, 1))
    base = (
        _wary_variance(own, assets - 1)
        if assets >= LEAST_ASSETS
        else np.full(len(flight), ANY_LEVEL)
    )
    floor = 1e-3 * np.median(variance, axis=0)
    return {"base variance": base + floor, "flight variance": flight + floor}


def wear_directions(
    design: Design, lively: np.ndarray, residuals: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Weights on the channels that show wear best, each of unit variance at most.

    Assets differ partly by how worn they are, so wear lies among the ways in which logs differ
    most for their noise. If the logs also trend with age in those ways, that trend is the wear.
    """
    standard = (residuals / np.sqrt(variance))[:, lively]
    levels = run_means(design.log, standard, np.ones_like(standard))
    if len(levels) < DIRECTION_LOGS or not lively.any():
        return np.zeros((0, design.monitored))
    owner = np.unique(design.log, return_inverse=True)[1]
    noise = standard - levels[owner]
    width = noise.std(axis=0) + 1e-9
    within = np.atleast_2d(np.cov(noise / width, rowvar=False)) + 0.05 * np.eye(len(width))
    ways = eigh(np.atleast_2d(np.cov(levels / width, rowvar=False)), within)[1].T[::-1][:DIRECTIONS]
    place = np.arange(len(owner), dtype=float)[:, None]
    age = place - run_means(owner, place, np.ones_like(place))[owner]
    trends = run_means(owner, age * (noise / width) @ ways.T, np.ones_like(age))
    t = trends.mean(axis=0) / (trends.std(axis=0, ddof=1) + 1e-300) * np.sqrt(len(trends))
    wear = np.where(abs(t) > SURE_TREND, trends.mean(axis=0), 0)
    chosen = np.vstack([ways, -ways])
    if wear.any():
        chosen = np.vstack([wear @ ways / np.linalg.norm(wear), OTHER_WAYS * chosen])
    directions = np.zeros((len(chosen), design.monitored))
    directions[:, lively] = chosen
    return directions
