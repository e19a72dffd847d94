"""The sources that the statistics read, made from the split residuals."""

from typing import Any

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as source
from kernels.detectors.statistic import PRECISION, UNSURE, VALUE
from kernels.lanes import (
    Lanes,
    blocks,
    clip,
    lanes,
    log,
    maximum,
    minimum,
    some,
    sqrt,
    where,
)
from kernels.scoring import state as at
from kernels.scoring.split import in_regime, of_group, project
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.simd import pick
from kernels.tuning import (
    BAND,
    CALM,
    DEVIATIONS,
    LAGS,
    LEAST_FRAMES,
    MOTION_ERROR,
    OUTLIER,
    TOGETHER,
)

# The mean and the variance of log(1 + x²) for a standard normal x
LOG_MEAN, LOG_VARIANCE = 0.533, 0.342
MEMBER = 2 * BAND[1] / LAGS[2]  # of a group's error: what sets its members apart
PACE = MEMBER**2  # of the variance of a start: what passes the filters


@step
def _idling(plan: Plan, work: Work, c: Lanes) -> Any:
    return pick(work.flags[at.HIGH, c], 1.0, plan.columns[at.IDLING, c])


@step
def widen(plan: Plan, work: Work, strange: float, c: Lanes) -> None:
    """Add to each signal's variance what the networks cannot know; and allow for idling."""
    floor = plan.columns[at.FLOOR, c] + 2 * work.row[at.EXTRA, c]
    factor = _idling(plan, work, c)
    wider = strange * pick(plan.columns[at.LEAST, c] > 0, factor, 1.0)  # idling has long tails
    for signal in range(len(work.signals)):
        work.variances[signal, c] = wider * work.variances[signal, c] + floor
    work.row[at.UNSURE, c] *= factor * factor
    lagging = MOTION_ERROR**2 * work.row[at.MOTION, c] * work.row[at.MOTION, c]
    for signal in range(at.DIFFERENCE):
        work.variances[signal, c] = maximum(lagging, work.variances[signal, c])
    work.least[at.PRESENT_LEAST, c] = factor * work.least[at.USUAL_LEAST, c]
    work.least[at.PAST_LEAST, c] = factor * plan.columns[at.LEAST, c]


@step
def allow_for_start(
    plan: Plan, asset: Asset, work: Work, started: int, again: bool, seconds: float
) -> None:
    """The conditions cannot say how warm an engine was when it `started`, but its first residual
    does, and the model stays about that wrong for a while.

    Started `again` in a flight, its cylinders light one by one.
    """
    settings, starts, variance = plan.settings[0], asset.filters[at.START], work.row[at.STARTING]
    for k in range(settings.width if started else 0):
        if started >> plan.links[at.ENGINE, k] & 1:
            asset.filters[at.UNSEEN, k] = np.inf
            if k < settings.blamable and plan.columns[at.SETTLES, k]:
                starts[k] = 1.0 if again and plan.links[at.GROUP, k] >= 0 else np.nan
    recent = False
    for block in range(blocks(settings.width)):
        variance[lanes(block)] = 0.0
        recent |= some(starts[lanes(block)] != 0)
    if not recent:
        return
    for block in range(blocks(settings.width)):
        c = lanes(block)
        start, base = starts[c], in_regime(asset.levels, at.BASE, work.flags[at.HIGH, c], c)
        first = pick(work.flags[at.FOUND, c], 0.0, work.signals[at.SPLIT, c] - base)
        kept = maximum(1 - seconds / maximum(plan.columns[at.SETTLES, c], LAGS[2]), 0)
        faded = pick(abs(start) <= 1e-3, 0.0, start * kept)
        starts[c] = start = pick((start != start) & work.flags[at.FRESH, c], first, faded)
        variance[c] = where(start == start, abs(start))
    project(plan, work, variance, False)
    for block in range(blocks(settings.width)):  # members share in their group's error
        c = lanes(block)
        shared = MEMBER * of_group(plan, variance, c)
        variance[c] = variance[c] * variance[c] + shared * shared


@step
def measure_motion(plan: Plan, asset: Asset, work: Work, started: int, seconds: float) -> None:
    """How far each expected value has just moved. An engine never follows quite as its model does,
    but the members of a group err together."""
    settings, motion = plan.settings[0], work.row[at.MOTION]
    rate = 1.0 if started else min(seconds / BAND[1], 1.0)
    for block in range(blocks(settings.width)):
        c = lanes(block)
        expected, before = work.row[at.EXPECTATION, c], asset.filters[at.EXPECTED, c]
        asset.filters[at.EXPECTED, c] = before = before + rate * (expected - before)
        motion[c] = (expected - before) * pick(plan.links[at.GROUP, c] >= 0, MEMBER, 1.0)
    for g in range(len(plan.members)):
        motion[settings.monitored + g] = motion[plan.members[g, 0]] / MEMBER
    project(plan, work, motion, True)


@step
def compare_with_levels(
    calibration: Calibration, asset: Asset, work: Work, strange: float, across_flights: bool,
    c: Lanes,
) -> None:  # fmt: skip
    residual, levels, sources = work.signals[at.SPLIT, c], asset.levels, work.sources
    high, fresh = work.flags[at.HIGH, c], work.flags[at.FRESH, c]
    variance = work.variances[at.SPLIT, c]
    unsure = work.row[at.UNSURE, c] + work.row[at.STARTING, c]
    wander = pick(high, calibration.noise[at.WANDER + 1, c], calibration.noise[at.WANDER, c])
    doubt = in_regime(levels, at.LEVEL_VARIANCE, high, c)
    sources[source.LEVEL, VALUE, c] = residual - work.row[at.OWN_LEVEL, c]
    sources[source.LEVEL, PRECISION, c] = where(
        fresh & (doubt < at.UNKNOWN), 1 / (variance + doubt)
    )
    sources[source.LEVEL, UNSURE, c] = doubt + unsure + (strange - 1) * wander
    doubt, away = in_regime(levels, at.BASE_VARIANCE, high, c), in_regime(levels, at.BASE, high, c)
    precision = where(fresh & (doubt < at.UNKNOWN) & across_flights, 1 / variance)
    for k in range(source.BASELINE, source.JUMP):
        sources[k, VALUE, c] = residual - away
        sources[k, UNSURE, c] = doubt + unsure + strange * wander
    sources[source.BASELINE, PRECISION, c] = precision
    sources[source.LOW, PRECISION, c] = where(~high, precision)
    sources[source.HIGH, PRECISION, c] = where(high, precision)


@step
def _keep(rows: np.ndarray, k: int, c: Lanes, fresh: Any, x: Any) -> None:
    rows[k, c] = pick(fresh, x, rows[k, c])


@step
def filter_residuals(plan: Plan, asset: Asset, work: Work, seconds: float, c: Lanes) -> None:
    """Fill the signals that are differences of the split residual over time."""
    filters, signals, fresh = asset.filters, work.signals, work.flags[at.FRESH, c]
    x, elapsed = signals[at.SPLIT, c], filters[at.UNSEEN, c] + seconds
    anew = elapsed > max(BAND[1], 2 * seconds)
    last, fast = pick(anew, x, filters[at.LAST, c]), pick(anew, x, filters[at.FAST, c])
    slow, slower = pick(anew, x, filters[at.SLOW, c]), pick(anew, x, filters[at.SLOWER, c])
    count, change = pick(anew, 1.0, filters[at.FILTERED, c] + 1), x - last
    nearer = minimum(abs(change), abs(x - fast))
    steady = pick(nearer * nearer > OUTLIER**2 * work.variances[at.SPLIT, c], fast, x)
    fast = fast + minimum(elapsed * (1 / BAND[0]), 1) * (steady - fast)
    rate = minimum(elapsed * (1 / BAND[1]), 1 / (1 + LEAST_FRAMES))
    young = count * rate < 1  # they start as a plain mean, and say nothing yet
    band, jump = pick(young, np.nan, fast - slow), pick(young, np.nan, x - slower)
    slower = slower + rate * (slow - slower)
    slow = slow + maximum(rate, 1 / count) * (steady - slow)
    reading = work.row[at.STANDARD, c]  # noise that a channel's reading lacks is the model's
    moved = pick(work.flags[at.JUDGED, c], abs(reading - filters[at.LAST_READING, c]), np.inf)
    filters[at.UNSEEN, c] = pick(fresh, 0.0, elapsed)
    _keep(signals, at.DIFFERENCE, c, fresh, clip(change, -moved, moved))
    _keep(signals, at.BAND, c, fresh, band)
    _keep(signals, at.JUMP, c, fresh, jump)
    _keep(filters, at.LAST, c, fresh, x)
    _keep(filters, at.FAST, c, fresh, fast)
    _keep(filters, at.SLOW, c, fresh, slow)
    _keep(filters, at.SLOWER, c, fresh, pick(young, slow, slower))
    _keep(filters, at.FILTERED, c, fresh, count)
    _keep(filters, at.LAST_READING, c, fresh, reading)
    within = work.row[at.WITHIN, c]  # NaN with one reading in a frame, as most logs have
    scatter = sqrt(within) / plan.columns[at.UNIT, c] if some(within == within) else within
    signals[at.SCATTER, c] = scatter
    into, there = work.sources[source.JUMP], fresh & ~young
    into[VALUE, c] = where(there, jump)
    into[PRECISION, c] = where(there, 1 / work.variances[at.JUMP, c])
    unsure, motion = work.row[at.UNSURE, c], work.row[at.MOTION, c]
    unsure = minimum(unsure, CALM * unsure + motion * motion)  # a stand-in errs as things move
    into[UNSURE, c] = unsure + PACE * work.row[at.STARTING, c]


@step
def allow_for_twins(plan: Plan, work: Work) -> None:
    """What another engine does too is put down to the aircraft, such as its bleed air: a shift of
    up to a few least changes, and any noise."""
    for pair in range(len(plan.twins)):
        c, twin = np.uint64(plan.twins[pair, 0]), np.uint64(plan.twins[pair, 1])
        if work.flags[at.PRESENT, twin]:
            most = OUTLIER * plan.columns[at.LEAST, c]
            for k in range(source.LEVEL, source.BAND):
                own, other = work.sources[k, VALUE, c], work.sources[k, VALUE, twin]
                alike = (own * other > 0) & (work.sources[k, PRECISION, twin] > 0)
                work.sources[k, UNSURE, c] += alike * (min(abs(other), most) / DEVIATIONS) ** 2
        for k in range(3):
            own, other = work.signals[at.BAND + k, c], work.signals[at.BAND + k, twin]
            shared = work.flags[at.FRESH, twin] and own * other > 0
            work.row[at.SHARED + k, c] = abs(other) if shared else 0.0


@step
def measure_energy(plan: Plan, asset: Asset, work: Work, seconds: float, c: Lanes) -> None:
    """The logarithm makes it a test of how often a signal is large, which a burst cannot carry."""
    noise = plan.columns[at.LEAST_NOISE, c] * _idling(plan, work, c)
    floor = noise * noise + work.row[at.UNSURE, c] + PACE * work.row[at.STARTING, c]
    for k in range(3):
        signal, variance = work.signals[at.BAND + k, c], work.variances[at.BAND + k, c]
        there = work.flags[at.FRESH, c] & (signal == signal)
        if not some(there):
            work.sources[source.BAND + k, PRECISION, c] = 0.0
            continue
        x = maximum(abs(signal) - work.row[at.SHARED + k, c], 0)
        power = asset.filters[at.POWER + k, c]
        power = power + where(there, min(seconds / TOGETHER, 0.25) * (x * x - power))
        asset.filters[at.POWER + k, c] = power
        most = np.inf if k else 2 * DEVIATIONS  # an oscillation must last, however large it is
        ratio = where(there, minimum(x * x / (variance + floor), most))
        # A frame in which even the least noise would not show says little.
        shows = pick(floor > 0, minimum(2 * floor / variance, 1), 1.0)
        work.sources[source.BAND + k, PRECISION, c] = where(there, shows * (1 / LOG_VARIANCE))
        work.sources[source.BAND + k, VALUE, c] = log(1 + ratio) - LOG_MEAN
