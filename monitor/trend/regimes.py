"""Sorts a stretch of one flight into regimes, and picks its snapshots."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.config import Config
from monitor.config.knowledge import POWER
from monitor.trend.summary import (
    CRUISE,
    FLIGHT,
    GROUND,
    HIGH_POWER,
    HIGHEST,
    LOW_POWER,
    LOWEST,
    STABLE_CRUISE,
    TAKE_OFF,
    Point,
)
from monitor.units import known_unit

TICK = 10.0  # seconds; frames are averaged over this, and regimes are made of ticks
STEADY = 120.0  # seconds for which power and altitude must have held
STEADY_POWER = 0.1  # the range that power may have had, as a share of its present value
STEADY_FEET = 500.0  # the same for altitude
TAKE_OFF_SECONDS = 60.0  # after the power is set, within which the snapshot is taken
TAKE_OFF_POWER, HIGH, IDLE = 0.85, 0.6, 0.35  # shares of the flight's highest power


class Ticks(NamedTuple):
    t: np.ndarray  # float64[ticks]
    frames: np.ndarray  # int[ticks]: those in which an engine ran
    flying: np.ndarray  # bool[ticks]
    means: np.ndarray  # float32[ticks, names + monitored]: values, then the model's deviations


def power_channels(config: Config) -> list[str]:
    """The channels that best say how hard the engines work: one for each engine."""
    if config.trend.power:
        return [config.trend.power]
    for names in (config.conditions, config.monitored):
        for quantity in POWER:
            if found := [name for name in names if config.channels[name].quantity == quantity]:
                return found
    return []


class Regimes:
    def __init__(self, config: Config) -> None:
        names = config.names
        self._width, self._numbers = len(names), len(names) - len(config.categories)
        self._power = [names.index(name) for name in power_channels(config)]
        self.knows_flight = bool(config.flying)
        heights = [n for n in names[: self._numbers] if config.channels[n].quantity == "altitude"]
        self._altitudes = [
            (
                names.index(n),
                STEADY_FEET * (0.3048 if known_unit(config.channels[n].unit) == "m" else 1),
            )
            for n in heights[:1]
        ]

    def power(self, ticks: Ticks) -> np.ndarray:
        """That of the engine that works hardest; 0 where it is not known."""
        return np.fmax.reduce(ticks.means[:, self._power], axis=1, initial=0)

    def points(self, ticks: Ticks, peak: float, airborne: bool) -> dict[str, Point]:
        """`peak` is the flight's highest power so far; `airborne`, that it took off earlier."""
        running = ticks.frames > 0
        flying = running & ticks.flying
        chosen: dict[str, np.ndarray] = {}
        if peak > 0:
            power = self.power(ticks)
            set_at = np.flatnonzero(flying & (power >= TAKE_OFF_POWER * peak))
            if not airborne and len(set_at) and _was_on_ground(flying, power / peak, set_at[0]):
                chosen[TAKE_OFF] = _take_off(ticks.t, power, set_at[0])
                flying[: 0 if self.knows_flight else set_at[0]] = False
            cruise = flying & (power >= IDLE * peak) & self._steady(ticks, power)
            chosen[STABLE_CRUISE] = _end_of_longest_run(ticks.t, cruise)
            chosen[HIGH_POWER] = flying & ~cruise & (power >= HIGH * peak)
            chosen[CRUISE] = cruise
            chosen[LOW_POWER] = flying & ~cruise & (power < HIGH * peak) & (power > 0)
        working = flying & (self.power(ticks) >= IDLE * peak)
        chosen |= {GROUND: running & ~flying, FLIGHT: working}
        points = {name: self._mean(ticks, own) for name, own in chosen.items() if own.any()}
        if working.any():
            for name, extreme in ((HIGHEST, np.fmax), (LOWEST, np.fmin)):
                values = extreme.reduce(ticks.means[working, : self._width])
                points[name] = points[FLIGHT]._replace(values=values)
        return points

    def _steady(self, ticks: Ticks, power: np.ndarray) -> np.ndarray:
        steady = (ticks.t - ticks.t[0] >= STEADY) & (_range(ticks.t, power) <= STEADY_POWER * power)
        for column, most in self._altitudes:
            steady &= ~(_range(ticks.t, ticks.means[:, column]) > most)
        return steady

    def _mean(self, ticks: Ticks, chosen: np.ndarray) -> Point:
        means, frames = ticks.means[chosen], ticks.frames[chosen]
        known = np.isfinite(means)
        weights = frames.astype(float)
        with np.errstate(invalid="ignore"):
            mean = (weights @ np.where(known, means, 0) / (weights @ known)).astype(np.float32)
        for column in range(self._numbers, self._width):
            states, counts = np.unique(means[:, column], return_counts=True)
            mean[column] = states[np.argmax(counts)]
        return Point(int(frames.sum()), mean[: self._width], mean[self._width :])


def _was_on_ground(flying: np.ndarray, share: np.ndarray, tick: int) -> bool:
    """A log that starts in the air has no take-off."""
    return bool((~flying[:tick] | (share[:tick] < HIGH)).any())


def _take_off(t: np.ndarray, power: np.ndarray, set_at: int) -> np.ndarray:
    """The last tick at full take-off power, when temperatures are nearest their peak."""
    during = (t >= t[set_at]) & (t <= t[set_at] + TAKE_OFF_SECONDS)
    return t == t[during & (power >= 0.98 * power[during].max())][-1]


def _range(t: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Over the last `STEADY` seconds, and at least since the tick before."""
    back = round(STEADY / TICK)
    times, values = (sliding_window_view(np.pad(a, (back, 0), "edge"), back + 1) for a in (t, x))
    recent = t[:, None] - times <= STEADY
    recent[:, -2] = True
    return np.ptp(np.where(recent, values, x[:, None]), axis=1)


def _end_of_longest_run(t: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Its last `STEADY` seconds, by which the engine has settled most."""
    count = np.cumsum(chosen)
    lengths = count - np.maximum.accumulate(np.where(chosen, 0, count))
    end = t[np.argmax(lengths)]
    return chosen & (t <= end) & (t > end - STEADY)
