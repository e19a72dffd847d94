"""How the channels hang together: groups, regimes, and the directions that faults take."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh
from scipy.spatial.distance import squareform

from kernels.tuning import ALIKE, DUPLICATE, LEAP, WORTH
from monitor.config import Config
from monitor.config.knowledge import POWER
from monitor.detect.columns import LEAST_GROUP, Column, declared_groups
from monitor.ground.training.design import Design, run_means
from monitor.ground.training.networks import run_network
from monitor.ground.training.signatures import applicable_faults
from monitor.model import Part

DIRECTION_LOGS = 12


def find_groups(config: Config, record_values: np.ndarray) -> list[list[int]]:
    """The declared ones; and channels that say nothing, if they read and move alike."""
    loose = [c for c, name in enumerate(config.monitored) if not config.channels[name].quantity]
    values = record_values[np.isfinite(record_values[:, loose]).all(axis=1)][:, loose]
    groups = declared_groups(config)
    if len(loose) < LEAST_GROUP or len(values) < 100:
        return groups
    with np.errstate(all="ignore"):
        alike = np.nan_to_num(np.corrcoef(values.T))
        for size in (values.std(axis=0), abs(values.mean(axis=0))):
            alike *= (
                np.nan_to_num(np.minimum(size[:, None] / size, size / size[:, None])) > ALIKE**2
            )
        alike *= np.nan_to_num(np.corrcoef(np.diff(values, axis=0).T)) < DUPLICATE
    engines = np.array([config.engine_of(config.monitored[c]) for c in loose])
    distances = squareform(1 - alike * (engines[:, None] == engines), checks=False)
    labels = fcluster(linkage(distances.clip(0), "complete"), 1 - ALIKE, "distance")
    found = [[loose[k] for k in np.flatnonzero(labels == label)] for label in np.unique(labels)]
    return groups + [group for group in found if len(group) >= LEAST_GROUP]


def find_regimes(
    config: Config, design: Design, columns: list[Column], period: float
) -> np.ndarray:
    """For each engine: the condition that says its power, and where high power starts."""
    power = np.array([[-1.0, 0.0]] * len(config.engines))
    for engine in {column.engine for column in columns} if period < LEAP else ():
        known = {
            config.channels[name].quantity: config.names.index(name)
            for name in config.conditions
            if config.engine_of(name) == engine
        }
        if (c := next((known[q] for q in POWER if q in known), None)) is not None:
            low, high = np.quantile(design.features[:, c], [0.02, 0.98])
            power[engine] = c, low + (high - low) / 4
    return power


def split_matrix(monitored: int, groups: list[list[int]]) -> np.ndarray:
    """From channels to columns, with a group's mean standing for its median."""
    matrix = np.eye(monitored, monitored + len(groups))
    for g, group in enumerate(groups):
        matrix[np.ix_(group, group)] -= 1 / len(group)
        matrix[group, monitored + g] = 1 / len(group)
    return matrix


def find_reliance(design: Design, part: Part) -> np.ndarray:
    """[inputs, monitored, rows]: how the expected values move with each condition and category."""
    context, m = design.context[:: 1 + len(design.context) // 300], design.monitored
    layers = part["mean hidden"], part["mean output"]
    usual, slopes = run_network(context, *layers), np.zeros((design.inputs, len(context), m))
    for k in range(m, design.inputs):
        if k >= design.numbers and np.isnan(design.terms[k - design.numbers, 2]):
            continue
        step, moved = 1.0 if k >= design.numbers else 0.5, context.copy()
        moved[:, k - m] += step
        for place, (i, j, level) in enumerate(design.terms, design.numbers - m):
            if np.isnan(level):
                moved[:, place] = moved[:, int(i) - m] * moved[:, int(j) - m]
        slopes[k] = (run_network(moved, *layers) - usual) / step
    return slopes


def library_directions(
    config: Config, columns: list[Column], part: Part, residuals: np.ndarray
) -> list[np.ndarray]:
    """For each fault that shifts several columns of an engine: its effect, and the weights that
    show it best against the healthy `residuals`, with other engines as references."""
    quantities = [config.channels[column.channels[0]].quantity for column in columns]
    grouped = {name for column in columns if len(column.channels) > 1 for name in column.channels}
    rows = np.nan_to_num(residuals)
    scale = 1.48 * np.median(abs(rows), axis=0) + 1e-9
    covariance = np.atleast_2d(np.cov((rows / scale).clip(-4, 4).T))
    covariance = (WORTH * covariance + (1 - WORTH) * np.eye(len(scale))) * np.outer(scale, scale)
    found = []
    for signature in applicable_faults(config, part):
        effect = np.zeros(len(columns))
        for c, column in enumerate(columns):
            if column.name not in grouped and not signature.fault.cylinders:
                effect[c] = signature.usual_shift(column.channels[0]) / column.unit
        if np.count_nonzero(effect) > 1:
            moved = {quantities[c] for c in np.flatnonzero(effect)}
            used = np.flatnonzero(
                [
                    q in moved and c.name not in grouped
                    for q, c in zip(quantities, columns, strict=True)
                ]
            )
            weights = np.zeros(len(columns))
            weights[used] = np.linalg.solve(covariance[np.ix_(used, used)], effect[used])
            found.append(np.array([weights / (weights @ effect), effect]))
    return found


def wear_directions(log: np.ndarray, residuals: np.ndarray, lively: np.ndarray) -> list[np.ndarray]:
    """The way in which logs trend with age, among the ways in which they differ most.

    Assets differ partly by how worn they are, so wear lies among those ways.
    """
    standard = np.nan_to_num(residuals[:, lively])
    levels = run_means(log, standard, np.ones_like(standard))
    if len(levels) < DIRECTION_LOGS or lively.sum() < 2:
        return []
    owner = np.unique(log, return_inverse=True)[1]
    noise = standard - levels[owner]
    width = noise.std(axis=0) + 1e-9
    within = np.cov(noise / width, rowvar=False) + 0.05 * np.eye(len(width))
    ways = eigh(np.cov(levels / width, rowvar=False), within)[1].T[::-1][:2]
    place = np.arange(len(owner), dtype=float)[:, None]
    age = place - run_means(owner, place, np.ones_like(place))[owner]
    trends = run_means(owner, age * (noise / width) @ ways.T, np.ones_like(age))
    t = trends.mean(axis=0) / (trends.std(axis=0, ddof=1) + 1e-300) * np.sqrt(len(trends))
    wear = np.where(abs(t) > 2.5, trends.mean(axis=0), 0)
    if not wear.any():
        return []
    direction, weights = np.zeros((2, len(lively))), wear @ ways / np.linalg.norm(wear)
    direction[:, lively] = weights / width, within @ weights * width
    return [direction]
