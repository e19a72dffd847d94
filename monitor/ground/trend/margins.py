"""Each flight's margin to a limit, at a reference, and how long it will last."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from monitor import atmosphere
from monitor.config import Config
from monitor.config import trend as settings
from monitor.config.detection import Bounds
from monitor.ground.trend import robust
from monitor.ground.trend.history import History
from monitor.ground.trend.remaining import bend_chances, fit_curves, outlook
from monitor.ground.trend.results import TOO_EARLY, Margin, Remaining
from monitor.trend.summary import CRUISE, FLIGHT, HIGHEST, LOWEST

HARD_DAY = 95  # a limit is judged in the conditions of this percentile of the flights
SMOOTH = 16  # flights, whose running median stands for wear
ROUNDS = 6
RECENT = 3  # flights whose median is the margin, where there are too few for a curve


class Series(NamedTuple):
    name: str
    channel: str
    limit: float
    margin: np.ndarray  # [the fleet's flights]


def margin_series(config: Config, history: History) -> Iterator[Series]:
    """The margins under `[trend]`, and those of the channels' hard limits.

    A limit with `for` or `when` may rightly be passed for a moment, so it is judged in cruise.
    """
    cruise = CRUISE if history.has(CRUISE) else FLIGHT
    for channel, (side, sign) in product(history.channels, (("max", 1), ("min", -1))):
        margin, name = config.trend.margins.get(channel), f"{channel} {side}"
        limits = config.channels[channel].limits if channel in config.channels else ()
        at_once: list[float] = []
        in_cruise: list[float] = []
        for hard in limits:
            if (limit := getattr(hard, side)) is not None and _usually(history, cruise, hard.when):
                (in_cruise if hard.when or hard.lasting else at_once).append(sign * limit)
        if margin and (limit := getattr(margin, side)) is not None:
            values = _at_reference(config, history, channel, margin)
            yield Series(name, channel, limit, sign * (limit - values))
        elif at_once:
            values = _on_a_hard_day(history, channel, HIGHEST if sign > 0 else LOWEST, sign)
            yield Series(name, channel, sign * min(at_once), min(at_once) - sign * values)
        if in_cruise:
            values, limit = _on_a_hard_day(history, channel, cruise, sign), min(in_cruise)
            yield Series(f"{channel} cruise {side}", channel, sign * limit, limit - sign * values)


def unmeasured(config: Config, history: History) -> Iterator[str]:
    """A remark for each margin under `[trend]` whose part of the flight was never found."""
    for channel, margin in config.trend.margins.items():
        if not history.has(_point(history, margin)):
            yield (
                f"{channel} has no margin, since no flight has a {margin.at} part: "
                'set power under [trend], or at = "flight" for the margin'
            )


def _point(history: History, margin: settings.Margin) -> str:
    """A flight of one row is a snapshot already. The mean of a longer one is no take-off."""
    rows = (f.points[FLIGHT].frames for f in history.flights if FLIGHT in f.points)
    return margin.at if history.has(margin.at) or any(count > 1 for count in rows) else FLIGHT


def _usually(history: History, point: str, when: dict[str, Bounds]) -> bool:
    usual = {name: robust.median(history.values(point)[name]) for name in when}
    return all(when[name].span[0] <= value <= when[name].span[1] for name, value in usual.items())


def _at_reference(
    config: Config, history: History, channel: str, margin: settings.Margin
) -> np.ndarray:
    """θ corrects for the day from the first flight on, and the fit mends what that leaves."""
    point = _point(history, margin)
    values, units = history.values(point), history.units
    y = values[channel]
    days = [
        name
        for name in margin.reference
        if name in config.channels
        and config.channels[name].quantity in ("", "air temperature")
        and atmosphere.is_temperature(units[name])
    ]
    if days and atmosphere.is_temperature(units[channel]):
        day, unit = days[0], units[days[0]]
        flown = atmosphere.theta(values[day], unit)
        ratio = atmosphere.theta(np.array(margin.reference[day]), unit) / np.where(
            flown > 0, flown, np.nan
        )
        hot = atmosphere.kelvin(y, units[channel]) * ratio**margin.exponent
        y = atmosphere.from_kelvin(hot, units[channel])
    flown, referred = history.effects(channel, point, y, margin.reference)
    return _referred(history, y, flown - robust.median(referred))


def _on_a_hard_day(history: History, channel: str, point: str, sign: int) -> np.ndarray:
    y = history.values(point)[channel]
    if point in (HIGHEST, LOWEST):  # they have no conditions of their own
        y, point = np.where(np.isnan(y), history.values(FLIGHT)[channel], y), FLIGHT
    flown, _ = history.effects(channel, point, y, {})
    known = sign * flown[np.isfinite(flown + y)]
    return _referred(history, y, flown - sign * np.percentile(known, HARD_DAY)) if len(known) else y


def _referred(history: History, y: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """`y` without the `effect` of being flown away from the reference.

    Wear shows more where a channel runs higher, so a mean over all conditions would flatter the
    hardest. How much more is fitted too: a gain that is linear in the effect.
    """
    level = y - effect
    known = np.isfinite(level)
    if known.sum() < 2 * SMOOTH:
        return level
    middle, usual = level[known].mean(), effect[known].mean()
    gain = doubt = 0.0

    def gain_at(effect: np.ndarray | float) -> np.ndarray:
        return np.clip(1 + gain * (effect - usual), 0.5, 2)

    for _ in range(ROUNDS):  # Gauss-Newton steps on clipped errors
        wear = _neighbours(history, (level - middle) / gain_at(effect))
        x, errors = (
            (wear * (effect - usual))[known],
            (level - middle - wear * gain_at(effect))[known],
        )
        if not (leverage := x @ x):
            return level
        noise = float(robust.scale(errors))
        gain += x @ np.clip(errors, -robust.WILD * noise, robust.WILD * noise) / leverage
        doubt = noise**2 / leverage
    gain *= 1 - doubt / gain**2 if gain**2 > doubt else 0  # as James and Stein shrink
    return middle + (level - middle) * gain_at(0) / gain_at(effect)


def _neighbours(history: History, level: np.ndarray) -> np.ndarray:
    """The median of the flights around each, but for itself."""
    around, others = level.copy(), np.arange(SMOOTH) != SMOOTH // 2
    for rows in history.rows.values():
        known = np.isfinite(level[rows])
        around[rows][known] = median_filter(level[rows][known], footprint=others, mode="mirror")
    return around


def forecast(series: Series, runs: dict[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, Margin]:
    """`runs` has each asset's margins since its level last changed, after their flight counts."""
    fitted = {asset: curves for asset, run in runs.items() if (curves := fit_curves(*run))}
    chances = dict(zip(fitted, bend_chances(list(fitted.values())), strict=True)) if fitted else {}
    margins = {}
    for asset, (_, values) in runs.items():
        now, rate, remaining = float(np.median(values[-RECENT:])), None, None
        if asset in fitted:
            now, rate, flights = outlook(fitted[asset], chances[asset])
            if flights:
                low, middle, high = flights
                last = math.ceil(high) if high < math.inf else None
                remaining = Remaining(round(middle), math.floor(low), last)
        about = series.name, series.channel, series.limit, now, rate
        if now <= 0:
            margins[asset] = Margin(*about, "reached", Remaining(0, 0, 0))
        else:
            margins[asset] = Margin(*about, "closing" if remaining else TOO_EARLY, remaining)
    return margins


def urgency(margin: Margin) -> tuple[float, float]:
    left = margin.remaining
    return (left.flights, left.low - (margin.state == "reached")) if left else (math.inf, math.inf)
