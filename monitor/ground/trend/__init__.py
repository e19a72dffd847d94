"""Each engine over its life: deviations, steps, margins, flights remaining and repairs.

`find_trends` takes flight summaries and maintenance, and gives `Trends`, which `results`
describes. `sources` makes the summaries:

    outcomes = scan(Work(config, model, partial(FlightTap, config)), paths)
    flights = from_logs((one.path, kept) for one in outcomes for kept in one.kept)
    trends = find_trends(config, flights, read_maintenance(path, config))

    with open_fleet(paths) as stored:
        flights, resets = from_stored(stored)
    trends = find_trends(config, flights, resets)

`wording` has the phrases and the rounding of the command line.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from monitor.config import Config
from monitor.errors import suggestion
from monitor.ground.logs.clock import is_dated
from monitor.ground.logs.files import natural
from monitor.ground.maintenance import Maintenance, asset_key, untimed_work
from monitor.ground.trend.assets import Fleet, how_far
from monitor.ground.trend.history import History
from monitor.ground.trend.margins import Series, forecast, unmeasured, urgency
from monitor.ground.trend.results import AssetTrend, Trends
from monitor.trend.summary import Summary


def find_trends(
    config: Config, flights: Iterable[Summary], maintenance: Sequence[Maintenance] = ()
) -> Trends:
    history, cycles = History(config, flights), bool(config.log.cycles)
    units = {name: history.units[name] for name in history.channels}
    if not history.flights:
        return Trends([], units, cycles, [])
    fleet = Fleet(config, history, maintenance)
    assets = [fleet.asset(name) for name in history.rows]
    for series in fleet.series:
        runs = {asset.name: _run(asset, series, cycles) for asset in assets}
        margins = forecast(series, {name: run for name, run in runs.items() if len(run[0])})
        for asset in assets:
            asset.margins.extend([margins[asset.name]] if asset.name in margins else [])
    for asset in assets:
        asset.margins.sort(key=urgency)
    remarks = [*_remarks(assets, maintenance, cycles), *unmeasured(config, history)]
    remarks += untimed_work(maintenance, ((f.asset, f.start) for f in history.flights))
    return Trends(sorted(assets, key=_rank), units, cycles, remarks)


def _run(asset: AssetTrend, series: Series, cycles: bool) -> tuple[np.ndarray, np.ndarray]:
    """When each margin was flown, and the margins, since a step or work changed the channel."""
    breaks = [step.flight for step in asset.steps if series.channel in step.sizes]
    breaks += [r.flight for r in asset.repairs if r.flight and r.changed(series.channel)]
    since = max((flight.number - 1 for flight in breaks), default=0)
    flights = [flight for flight in asset.flights[since:] if series.name in flight.margin]
    x = np.array([f.t if cycles else f.number for f in (*flights, asset.flights[-1])], float)
    start = int(np.flatnonzero(np.diff(x, prepend=np.inf) < 0)[-1])  # a count that began again
    return x[start:-1] - x[-1], np.array([flight.margin[series.name] for flight in flights[start:]])


def _rank(asset: AssetTrend) -> tuple[tuple[float, float], float, float, list[int | str]]:
    soonest = min(map(urgency, asset.margins), default=(math.inf, math.inf))
    far = (how_far(*item, asset.scatter) for item in asset.level.items())
    scatters, size = max(far, default=(0.0, 0.0))
    return soonest, -scatters, -size, natural(asset.name)


def _remarks(
    assets: list[AssetTrend], maintenance: Sequence[Maintenance], cycles: bool
) -> list[str]:
    known = {asset_key(asset.name): asset for asset in assets}
    names, remarks = [asset.name for asset in assets], []
    for work in maintenance:
        if not (asset := known.get(asset_key(work.asset))):
            hint = suggestion(work.asset, names)
            remarks.append(f"there is maintenance of {work.asset!r}, but no flight of it{hint}")
        elif (
            not cycles and work.sample is None and is_dated(work.t) != is_dated(asset.flights[-1].t)
        ):
            remarks.append(
                f"the maintenance of {asset.name} cannot be placed among its flights: "
                "give both dates, or neither"
            )
    if len(assets) > 1 and all(len(asset.flights) == 1 for asset in assets):
        remarks.append(
            "each asset has one flight, so there is no trend: if these are one engine's logs, "
            'set asset_from = "folder" under [log]'
        )
    return list(dict.fromkeys(remarks))
