"""How healthy residuals vary: between assets, between flights, and on each time scale."""

import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.covariance import ledoit_wolf

from kernels.detectors import statistic as row
from kernels.detectors.statistic import NEVER, SOURCES, Statistic
from kernels.scoring import state as at
from kernels.scoring.evidence import is_energy
from kernels.tuning import (
    DEVIATIONS,
    FLIGHT_GAP,
    FOLDS,
    LEAP,
    LEAST_FRAMES,
    OUTLIER,
    TICK,
    WARM_UP,
    YOUNG_SPREAD,
)
from monitor.ground.training.healthy import Healthy
from monitor.ground.training.tails import caution, lasting
from monitor.ground.training.trials import Trial


class Ticks(NamedTuple):
    """Whose each held-out tick is."""

    trial: np.ndarray
    log: np.ndarray
    flight: np.ndarray  # with too few, a stretch of time; where frames are flights, a log
    asset: np.ndarray
    fold: np.ndarray
    high: np.ndarray  # bool[ticks, columns]


def label_ticks(trials: Sequence[Trial], logs: Sequence[Healthy], period: float) -> Ticks:
    counts = [len(trial.signals) for trial in trials]
    trial = np.repeat(np.arange(len(trials)), counts)
    flight = np.concatenate([t.scored.flight[t.scored.ticks[:, 0]] for t in trials])
    log, fold = (np.repeat([getattr(t, name) for t in trials], counts) for name in ("log", "fold"))
    flight = log if period >= FLIGHT_GAP else flight
    flight = np.unique(flight if len(np.unique(flight)) > 1 else trial, return_inverse=True)[1]
    asset = np.unique([one.asset for one in logs], return_inverse=True)[1][log]
    high = np.concatenate([t.signals[:, -1] for t in trials]) > 0
    return Ticks(trial, log, flight, asset, fold, high)


def group_means(group: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[groups, columns]: weighted means, which leave out NaN and are NaN for nothing."""
    weights = np.where(np.isfinite(values * weights), weights, 0)
    sums = np.zeros((2, group.max(initial=0) + 1, values.shape[1]))
    np.add.at(sums[0], group, np.nan_to_num(values) * weights)
    np.add.at(sums[1], group, weights)
    return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)


def centred(ticks: Ticks, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Less the mean of their flight and regime."""
    low, high = (
        group_means(ticks.flight, values, weights * on) for on in (~ticks.high, ticks.high)
    )
    return values - np.where(ticks.high, high[ticks.flight], low[ticks.flight])


def _spread(deviations: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """A variance from few values, widened as Student's t asks for a modest tail."""
    return np.nansum(deviations**2, axis=0) / np.maximum(freedom, 1) * caution(2.0, freedom) ** 2


def describe_fleet(
    ticks: Ticks, residuals: np.ndarray, variance: np.ndarray, period: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of FLEET and WANDER, and each flight's mean at high power less its asset's.

    Where the logs cannot tell flights from assets, both are taken to differ by the whole.
    """
    found = np.zeros((2, 2, residuals.shape[1]))
    owner = np.zeros(ticks.flight.max() + 1, int)
    owner[ticks.flight] = ticks.asset
    for regime in range(2):
        weights = (ticks.high == regime) / variance
        means = group_means(ticks.flight, residuals, weights)
        frames = (
            group_means(ticks.flight, weights > 0, np.ones_like(weights))
            * np.bincount(ticks.flight)[:, None]
        )
        means[frames < min(LEAST_FRAMES * LEAP / max(TICK, period), np.median(frames) / 2)] = np.nan
        own = group_means(owner, means, np.ones_like(means))
        flights, assets = np.isfinite(means).sum(axis=0), np.isfinite(own).sum(axis=0)
        within = flights - assets >= 2
        overall = np.nansum(means, axis=0) / np.maximum(flights, 1)
        deviations = means - np.where(within, own[owner], overall)
        wander = _spread(deviations, flights - np.where(within, assets, 1))
        floor = 1e-3 * np.median(variance, axis=0)
        found[0, regime] = np.where(assets >= FOLDS, _spread(own, assets - 1) + floor, at.UNKNOWN)
        found[1, regime] = np.where(flights > 1, wander, np.median(variance, axis=0)) + floor
    if period >= FLIGHT_GAP:
        found[1] = 0
    return found.reshape(4, -1), deviations


def null_deviation(z: np.ndarray, one_sided: bool = False) -> np.ndarray:
    """The root mean square, or what the 99th percentile implies if that is more."""
    size = np.sort(np.maximum(z, 0) if one_sided else abs(z), axis=0).astype(float)
    count = np.isfinite(size).sum(axis=0)
    high = np.nan_to_num(np.take_along_axis(size, (0.99 * count).astype(int)[None] % len(z), 0)[0])
    squares = (
        np.nansum(np.minimum(size, high) ** 2, axis=0) / np.maximum(count, 1) * (1 + one_sided)
    )
    return np.maximum(np.sqrt(squares), high / stats.norm.isf(0.01 if one_sided else 0.005))


def erratic(residuals: np.ndarray) -> np.ndarray:
    """How much farther each column's lasting errors reach than a normal distribution's would."""
    sizes = np.ma.masked_invalid(abs(residuals))
    usual = np.ma.median(sizes, axis=0).filled(0) / stats.norm.ppf(0.75)
    far = np.quantile(lasting(sizes.filled(0)), 0.998, axis=0)
    return np.maximum(far - stats.norm.ppf(0.999) * usual, 0)


def but_the_noisiest(ticks: Ticks, z: np.ndarray) -> np.ndarray:
    """Each column without its noisiest flight, in which its sensor may have been at fault."""
    squares = np.nan_to_num(group_means(ticks.flight, np.maximum(z, 0) ** 2, np.ones_like(z)))
    noisiest = ticks.flight[:, None] == squares.argmax(axis=0)
    return np.where(noisiest & (len(squares) > 2), np.nan, z)


def measure_nulls(
    table: Sequence[Statistic],
    ticks: Ticks,
    windows: Iterator[np.ndarray],
    blamable: int,
    flat: np.ndarray,
) -> np.ndarray:
    """[table, columns], from windows of each row's mean and its error on white noise."""
    nulls = np.ones((len(table), len(flat)))
    for k, statistic in enumerate(table):
        source, mean, error = (SOURCES.index(statistic.source), next(windows), next(windows))
        if source >= row.LOW_FLIGHT:
            continue
        energy = is_energy(source)
        if row.BASELINE <= source <= row.HIGH:
            mean = centred(ticks, mean, 1 / error**2)
        z = but_the_noisiest(ticks, mean / error) if energy else mean / error
        # A short log's own level takes up part of its noise, which a long flight's will not.
        white = energy or (row.LEVEL <= source <= row.HIGH and not statistic.wear)
        nulls[k] = np.maximum(null_deviation(z, energy), np.where(flat | white, 1.0, 0.3))
        nulls[k, np.isfinite(mean).sum(axis=0) < WARM_UP / 2] = NEVER
        nulls[k, blamable:] = NEVER if energy else nulls[k, blamable:]
    return nulls


def autocorrelation(ticks: Ticks, z: np.ndarray, lag: int) -> np.ndarray:
    """From how far a statistic moves in `lag` ticks, against its mean square."""
    moves = (z[lag:] - z[:-lag])[ticks.trial[lag:] == ticks.trial[:-lag]] ** 2
    with warnings.catch_warnings(action="ignore"):  # a column may have no value at all
        squares = np.nanmean(np.minimum(z**2, OUTLIER**2), axis=0)
        moved = np.nanmean(np.minimum(moves, 4 * OUTLIER**2), axis=0)
        return np.nan_to_num(1 - moved / (2 * squares)).clip(0, 1 - 1e-6)


def measure_caution(statistic: Statistic, ticks: Ticks, z: np.ndarray, period: float) -> np.ndarray:
    """[columns]: the factor for a null deviation that rests on few independent values.

    What wanders too slowly for the record to show moves the faster means of its source too.
    """
    source, tick = SOURCES.index(statistic.source), max(TICK, period)
    span = max(statistic.span, statistic.frames * period, 4 * tick) / tick
    count, lengths = np.isfinite(z).sum(axis=0), np.bincount(ticks.trial)
    if statistic.wear:  # the rise that all logs share with age is not noise
        age = (np.arange(len(z)) - np.repeat(np.cumsum(lengths) - lengths, lengths))[:, None]
        rise = np.nansum(age * z, axis=0) / max((age**2).sum(), 1)
        return np.maximum(null_deviation(z - np.maximum(rise, 0) * age), YOUNG_SPREAD)
    if source in (row.PAST, row.LEVEL, row.JUMP):
        lag = int(max(min(span, np.median(lengths) / 4), 1))
        memory = np.maximum(-lag / np.log(autocorrelation(ticks, z, lag) + 1e-9), 1)
        return caution(DEVIATIONS, count / memory)
    if source >= row.LOW_FLIGHT:
        return np.ones(z.shape[1])
    energy = source >= row.BAND
    spread = null_deviation(but_the_noisiest(ticks, z) if energy else z, energy)
    return np.maximum(spread, 1) * (caution(DEVIATIONS, count / span) if energy else 1)


def tail_factor(ticks: Ticks, z: np.ndarray) -> np.ndarray:
    """[columns]: what brings a column's healthy peaks down to the others', so that one with
    a heavy tail does not raise every threshold. The highest is passed over: it may be a fault."""
    peaks = np.fmax.reduceat(np.nan_to_num(z), np.flatnonzero(np.diff(ticks.trial, prepend=-1)))
    usual = np.sort(peaks, axis=0)[max(len(peaks) - 2 - len(peaks) // 50, 0)]
    return np.maximum(usual / DEVIATIONS, 1)


def covariance(rows: np.ndarray, independent: int) -> np.ndarray:
    """Of standardised values, shrunk as far as one in every `independent` demands."""
    present = np.maximum(np.isfinite(rows).mean(axis=0), 1e-3)
    rows = np.clip(np.nan_to_num(rows), -OUTLIER, OUTLIER).astype(float)
    whole = rows.T @ rows / len(rows) / np.sqrt(np.outer(present, present))
    thinned = rows[::independent]
    shrink = ledoit_wolf(thinned, assume_centered=True)[1] if len(thinned) > FOLDS else 1.0
    shrunk = whole * (1 - shrink) * np.sqrt(np.outer(present, present))
    np.fill_diagonal(shrunk, np.maximum(np.diag(whole), 0.25))
    return shrunk
