"""The charts of one alert: the frames around it, cut down to what can be shown."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.config import Config
from monitor.detect.scored import DETECTORS, GATED, LEARNING, REJECTED
from monitor.events import Event
from monitor.ground.report.charts import BAND, chart, flags, line
from monitor.ground.report.wording import figure, has_date
from monitor.service.store.journal import Frames

BEFORE, AFTER = 300, 420  # frames before the onset, and after the raising
POINTS = 480
MOST_CHANNELS, MOST_CONDITIONS, MOST_DETECTORS = 4, 6, 5
LEAST_GAP = 600  # seconds without a frame, at which a chart ends


def alert_charts(
    config: Config, names: Sequence[str], frames: Frames, events: list[Event], decided: int
) -> dict[str, Any] | None:
    """`names` are the columns of `frames.values`; those with expected values come first.

    The alert was raised at the frame `decided` or before: a later one may repeat its time.
    """
    raised = events[0]
    window = _window(frames, raised, decided)
    if len(window) < 2:
        return None
    told = [raised, *(e for e in events if raised["t"] <= e["t"] <= frames.t[window[-1]])]
    numbers = [name for name in names if name not in config.categories]
    named = dict.fromkeys(name for event in told for name in event["channels"] if name in numbers)
    blamed = list(named)[:MOST_CHANNELS]
    places = _thinned(frames, window, [names.index(name) for name in blamed], raised["t"])
    shown = Frames(*(array[places] for array in frames))
    units = {name: channel.unit for name, channel in config.channels.items()}
    rows = [
        ("large", _channel(name, units.get(name, ""), names.index(name), shown, told))
        for name in blamed
    ]
    conditions = [
        chart(name, units[name], [line(_words(shown.values[:, names.index(name)]))])
        for name in _conditions(config)
        if name in numbers and name not in blamed
    ]
    idle = np.isin(shown.status, (GATED, LEARNING))
    legend = [("onset", "onset"), ("raised", "raised"), (f"healthy, ±{BAND} σ", "band")]
    return {
        "axis": {
            "t": np.round(shown.t, 3).tolist(),
            "dated": has_date(raised["t"]) and has_date(shown.t[0]) and not config.log.cycles,
            "prefix": "cycle " if config.log.cycles else "t=",
            "idle": flags(idle),
            "marks": [(raised["onset"], "onset"), (min(raised["t"], shown.t[-1]), "raised")],
            "start": int(np.argmin(np.abs(shown.t - raised["t"]))),
        },
        "legend": legend + [("not watched", "idle")] * bool(idle.any()),
        "rows": [*rows, ("large", _scores(shown)), ("small", conditions[:MOST_CONDITIONS])],
    }


def _conditions(config: Config) -> list[str]:
    gates = {*config.gate, *config.running, *config.flying}
    return sorted(config.conditions, key=lambda name: name not in gates)


def _channel(
    name: str, unit: str, column: int, frames: Frames, events: list[Event]
) -> list[dict[str, Any]]:
    figures = (event["evidence"].get("channels", {}).get(name, {}) for event in events)
    limits = sorted({seen["limit"] for seen in figures if "limit" in seen})
    levels = [(limit, f"limit {figure(limit)}") for limit in limits]
    observed = frames.values[:, column]
    if column >= frames.expected.shape[1] or np.isnan(observed - frames.expected[:, column]).all():
        return [chart(name, unit, [line(_words(observed))], levels=levels, covers=limits)]
    expected, half = frames.expected[:, column], BAND * frames.spread[:, column]
    usual = float(np.median(half[np.isfinite(half)])) if np.isfinite(half).any() else math.nan
    band = _words(half, usual)
    both = [
        line(_words(observed, usual), "observed"),
        line(_words(expected, usual), *["expected"] * 2),
    ]
    less = [line(_words(observed - expected, usual))]
    note = ", ".join(filter(None, ["observed less expected", unit]))
    return [
        chart(name, unit, both, band=band, levels=levels, covers=limits),
        chart(name, note, less, band=band, covers=(-usual, usual)),
    ]


def _scores(frames: Frames) -> list[dict[str, Any]]:
    scores = np.clip(frames.scores, 0, 999).T
    peaks = np.fmax.reduce(scores, axis=1, initial=-1)
    highest = [own for own in np.argsort(-peaks, kind="stable")[:MOST_DETECTORS] if peaks[own] >= 0]
    lines = [line(_words(scores[own], 1), DETECTORS[own], f"s{n}") for n, own in enumerate(highest)]
    levels = [(1.0, "threshold")]
    drawn = chart("Detectors", "score ÷ threshold", lines, covers=[2], levels=levels, log=True)
    return [drawn] if lines else []


def _words(values: np.ndarray, size: float = math.nan) -> list[str]:
    """To a hundredth of `size`, which is by default a tenth of the values' range."""
    finite = values[np.isfinite(values)].astype(float)
    if not size > 0 and len(finite):
        size = (np.ptp(finite) or np.abs(finite).max()) / 10
    decimals = min(max(2 - math.floor(math.log10(size)), 0), 12) if size > 0 else 0
    return [f"{value:z.{decimals}f}" if math.isfinite(value) else "" for value in values.tolist()]


def _window(frames: Frames, raised: Event, decided: int) -> np.ndarray:
    """The frames around the alert that lie on its own clock, with no long gap among them."""
    kept = np.flatnonzero(frames.status != REJECTED)
    t = frames.t[kept]
    apart = np.abs(t[kept <= decided] - raised["t"])
    if len(t) < 2 or not len(apart):
        return kept[:0]
    at, steps = len(apart) - 1 - int(np.argmin(apart[::-1])), np.diff(t)
    if apart[at] > 2 * np.median(steps):
        return kept[:0]
    gap = max(LEAST_GAP, 50 * np.median(steps))
    breaks = np.flatnonzero((steps < 0) | (steps > gap)) + 1
    first, stop = breaks[breaks <= at].max(initial=0), breaks[breaks > at].min(initial=len(t))
    onset = first + int(np.searchsorted(t[first:at], raised["onset"]))
    return kept[max(first, onset - max(BEFORE, (at - onset) // 2)) : min(stop, at + AFTER)]


def _thinned(frames: Frames, window: np.ndarray, columns: list[int], raised: float) -> np.ndarray:
    """Evenly spaced frames, with the one that raised the alert and the channels' extremes."""
    marked = [int(np.argmin(np.abs(frames.t[window] - raised))), len(window) - 1]
    for values in frames.values[window][:, columns].T:
        if not np.isnan(values).all():
            marked += [int(np.nanargmin(values)), int(np.nanargmax(values))]
    return np.union1d(window[:: -(-len(window) // POINTS)], window[marked])
