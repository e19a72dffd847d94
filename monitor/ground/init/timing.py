"""Which columns tell the time, or count the flights."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from monitor.config.log import Log
from monitor.errors import UserError
from monitor.ground.init.behaviour import is_whole
from monitor.ground.init.choice import asset_column
from monitor.ground.init.profile import Column, Sample
from monitor.ground.init.vocabulary import says, sense_of, why_not
from monitor.ground.logs.cells import Numbers
from monitor.ground.logs.clock import DAY, AmbiguousDate, Clock, is_dated, usual_time_columns
from monitor.ground.logs.sheets import Remarks

SLOW_SECONDS = 10  # rows further apart are not a recording of a flight
UNIX_TIME = (1e9, 2.2e9)  # 2001 to 2039


@dataclass
class Timing:
    columns: Sequence[str] = ()
    t: np.ndarray | None = None
    period: float | None = None
    dates: str | None = None
    dates_unsure: bool = False
    bare: bool = False  # plain numbers, in no stated unit
    unit: str | None = None  # a guess at theirs
    timer: str | None = None
    cycles: str | None = None

    @property
    def dated(self) -> bool:
        return self.t is not None and is_dated(float(np.median(self.t[np.isfinite(self.t)])))


def find_timing(samples: Sequence[Sample], columns: Sequence[Column]) -> Timing:
    """The first likely time columns that read as time, or better, ones with a date."""
    usable = [column for column in columns if column.everywhere]
    clocks: list[Timing] = []
    for names in dict.fromkeys(filter(None, map(tuple, _candidates(samples, usable)))):
        with suppress(UserError):
            timing = _read(samples, list(names))
            clocks += [timing] if timing.period or timing.dates_unsure else []
    best = clocks[0] if clocks else Timing()
    if any((sense := sense_of(c.name)) and sense.meaning.running for c in usable):
        _guess_unit(best)
    if not best.period or best.period > SLOW_SECONDS:
        named = (c for c in usable if says(c.name, "cycles"))
        if cycles := next((c for c in named if counts_flights(c, asset_column(usable))), None):
            return Timing([cycles.name], cycles=cycles.name)
    if best.period and (best.unit or not best.dated):
        fine = max(best.period, SLOW_SECONDS)
        best = next((c for c in clocks[1:] if c.dated and (c.period or np.inf) <= fine), best)
    if best.dated and not best.unit:
        numeric = [[column.name] for column in usable if len(column.numbers)]
        timers = (c.columns[0] for c in clocks if c.columns in numeric and _is_timer(c, best))
        best.timer = next(timers, None)
    return best


def counts_flights(column: Column, asset: Column | None) -> bool:
    """Whole numbers that rise on nearly every row of an asset."""
    rows = np.argsort(asset.values, kind="stable") if asset else slice(None)
    steps = np.diff(column.values[rows])
    return is_whole(column) and len(steps) > 1 and bool(np.mean(steps > 0) > 0.9)


def _candidates(samples: Sequence[Sample], usable: Sequence[Column]) -> Iterator[Sequence[str]]:
    header = samples[0].header
    spelled = {header.find(c.name)[0]: c.name for c in usable}
    for usual in (usual_time_columns(sample.header) for sample in samples):
        yield [spelled.get(next(iter(header.find(name)), -1), name) for name in usual]
    named = [c.name for c in usable if says(c.name, "time") and not why_not(c.name)]
    dates = [name for name in named if says(name, "date")]
    yield from itertools.product(dates, [name for name in named if name not in dates])
    yield from ([name] for name in named)
    yield from ([column.name] for column in usable[:2] if column.texts)


def _read(samples: Sequence[Sample], names: list[str]) -> Timing:
    timing, times, unsure = Timing(names), [np.zeros(0)], False
    for sample in samples:
        sheets = sample.part(names)
        clock = Clock(names, sample.source, Log(), Numbers(sample.decimal, Remarks()))
        bare = not clock.scale
        try:
            times += map(clock.read, sheets)
        except AmbiguousDate:
            unsure = True
        unsure |= clock.title_unsure
        timing.bare |= bare and clock.scale == 1
        timing.dates = timing.dates or clock.order
    steps = np.concatenate([np.diff(t[np.isfinite(t)]) for t in times])
    if (steps > 0).sum() > 5 * (steps < 0).sum():
        timing.t, timing.period = np.concatenate(times), float(np.median(steps[steps > 0]))
    timing.dates_unsure = unsure and not timing.dates
    return timing


def _guess_unit(timing: Timing) -> None:
    """An engine is not recorded at a steady, odd step of many seconds for days on end."""
    if timing.t is None or not timing.period or not timing.bare:
        return
    t, step = timing.t[np.isfinite(timing.t)], timing.period
    steady = np.mean(abs(np.diff(t) - step) < step / 4) > 0.8
    plausible = step <= SLOW_SECONDS or not step % 60 or UNIX_TIME[0] < t[0] < UNIX_TIME[1]
    if steady and not plausible and np.mean(np.diff(t) > 0) * len(t) * step > DAY / 2:
        timing.unit, scale = (
            ("ms", 1e3) if step <= 1e4 else ("us", 1e6) if step < 1e7 else ("ns", 1e9)
        )
        timing.period = step / scale


def _is_timer(timer: Timing, clock: Timing) -> bool:
    """Whether it has no date, and keeps pace with the clock."""
    if timer.t is None or clock.t is None or timer.dated or len(timer.t) != len(clock.t):
        return False
    offset = clock.t - timer.t
    known = np.isfinite(offset)
    return bool(
        known.sum() > 20 and np.mean(abs(offset[known][20:] - offset[known][:-20]) < 1.5) > 0.7
    )
