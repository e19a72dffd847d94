"""Without a model: each asset's noise, and so its thresholds, learned as it runs."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.scoring import state as at
from kernels.scoring.evidence import clear_evidence
from kernels.scoring.learners import YOUNG, follow_heat, grain, is_flat, is_member, observe
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import (
    COOLED,
    COUNT_NOISE,
    DEVIATIONS,
    FLAT_COUNTS,
    GRAVE,
    LEAP,
    LEARNING_TIME,
    LEAST_BUDGET,
    LEAST_FRAMES,
    MOST_CAUTION,
    OUTLIER,
    TICK,
    WARM_UP,
    WORSE,
)


@step
def caution(z: float, freedom: float) -> float:
    """Student's t over the normal deviate of the same tail (Wallace's approximation)."""
    freedom = max(freedom, 3.0)
    power = min(z * z * (freedom - 1.5) / (freedom - 1) ** 2, 50.0)
    return min(math.sqrt(freedom * math.expm1(power)) / z, MOST_CAUTION)


@step
def rare_deviate(tests: float) -> float:
    """The normal deviate that one of so many tests passes."""
    squares = 2 * math.log(max(tests, LEAST_BUDGET))
    return math.sqrt(squares - math.log(2 * math.pi * (squares - math.log(2 * math.pi * squares))))


@step
def smoothed_correlation(phi: float, kept: float, lag: float) -> float:
    """The autocorrelation of an EWMA of AR(1) noise."""
    phi += 1e-4 * (abs(phi - kept) < 1e-6)
    own, other = kept ** (lag + 1) * (1 - phi * phi), phi ** (lag + 1) * (1 - kept * kept)
    return (own - other) / ((kept - phi) * (1 + kept * phi))


@step
def _least_change(plan: Plan, asset: Asset, c: int) -> float:
    """What the quantity asks for, and more where the conditions may be the cause."""
    column, settings = plan.columns[:, c], plan.settings[0]
    least = column[at.LEAST] + column[at.LEAST_SHARE] * abs(asset.readings[at.READING, c])
    if settings.numbers > settings.monitored:
        least *= GRAVE if asset.own[0].steady < 2 * column[at.SETTLES] else WORSE
    return max(least, asset.learners[c].wander)


@step
def take_noise(plan: Plan, asset: Asset, work: Work, seconds: float) -> None:
    """Give each column its level and variance. One that has none yet is only learned from."""
    monitored, into = plan.settings[0].monitored, work.sources[row.LEVEL]
    follow_heat(plan, asset, work, seconds)
    for c in range(plan.settings[0].width):
        one, fresh = asset.learners[c], work.flags[at.FRESH, c]
        if c >= monitored:
            one.count = asset.learners[plan.members[c - monitored, 0]].count
        elif fresh and not plan.columns[at.ONE_COUNT, c] and is_flat(asset.learners, c):
            one.count = min(one.count, grain(asset.readings[at.READING, c]))
        variance = max(one.variance, (COUNT_NOISE * min(one.count, 1e9)) ** 2, 1e-18)
        ready = one.frames >= WARM_UP or one.anchored > 0
        if not ready and asset.levels[at.LEVEL_VARIANCE, 1, c] < at.UNKNOWN:
            clear_evidence(plan, asset, c, True)
        asset.levels[at.LEVEL, 1, c] = one.level if one.frames > YOUNG else one.average
        asset.levels[at.LEVEL_VARIANCE, 1, c] = 0.0 if ready else at.UNKNOWN
        least = _least_change(plan, asset, c)
        if one.anchored:
            asset.levels[at.LEVEL, 1, c] = one.anchor
            variance = max((asset.findings[c].proof_size / DEVIATIONS) ** 2, 1e-18)
        if is_member(plan, c):
            room = (WORSE * one.cooled) ** 2 * one.top
            variance, least = variance + (room / OUTLIER) ** 2, least + room
            work.flags[at.HIGH, c] = one.cooled <= COOLED
        work.least[at.PRESENT_LEAST, c] = least
        work.variances[at.SPLIT, c] = one.widened = variance
        into[row.VALUE, c] = away = work.signals[at.SPLIT, c] - asset.levels[at.LEVEL, 1, c]
        if fresh and 2 * one.seen > one.offered:  # an outlier counts less until the next agrees
            wild = (away / OUTLIER) ** 2
            variance, one.wild = variance if one.wild else max(variance, wild), wild > variance
        into[row.PRECISION, c], into[row.UNSURE, c] = (ready and fresh) / variance, 0.0
        into[row.PRECISION, c] *= one.wait < np.inf


@step
def learn_noise(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, seconds: float
) -> None:
    """The level is held after an hour of frames, and the spreads after two."""
    longest = LEARNING_TIME / min(seconds, 1.0)
    for c in range(plan.settings[0].width):
        one, finding = asset.learners[c], asset.findings[c]
        held = work.flags[at.HOLD, c] and not finding.adopted
        if not work.flags[at.PRESENT, c] or held or one.frames >= 2 * longest:
            continue
        if is_member(plan, c) and one.cooled > COOLED and one.frames >= WARM_UP:
            continue
        one.offered += 1
        placed = c >= plan.settings[0].monitored or one.origins >= LEAST_FRAMES
        if not (work.flags[at.FRESH, c] and placed):
            continue
        if not one.frames:
            for k in range(len(plan.table)):
                asset.squares[k, c] = 0.0
        observe(asset.learners, c, work.signals[at.SPLIT, c] - finding.adopted * finding.amount)
        one.level = one.average if one.frames <= longest else one.level
        for k in range(len(plan.table) if one.frames > WARM_UP else 0):
            null = calibration.scales[k, row.NULL, c]
            square = (min(abs(asset.bank[k, row.RAW, c]), OUTLIER) * null) ** 2
            asset.squares[k, c] += (square - asset.squares[k, c]) / (one.frames - WARM_UP)


@step
def _set_thresholds(plan: Plan, thresholds: np.ndarray, seconds: float) -> None:
    settings = plan.settings[0]
    each = max(LEARNING_TIME / seconds, 1.0) if settings.per_flight else 1.0  # a flight is an hour
    budget = max(settings.budget_frames * each + settings.budget_seconds / seconds, LEAST_BUDGET)
    shares = 0.0  # of every row, so that turning one off moves no other's threshold
    for k in range(len(plan.table)):
        shares += plan.table[k].share
    for k in range(len(plan.table)):
        spec = plan.table[k]
        span = max(spec.span / seconds, spec.frames)
        tests = budget * shares / spec.share * spec.tests / math.sqrt(span)
        thresholds[k] = min(max(rare_deviate(tests), spec.lowest), spec.highest)


@step
def calibrate(plan: Plan, calibration: Calibration, asset: Asset, seconds: float) -> None:
    """A null deviation is that of AR(1) noise, or what the statistic has shown if that is more.

    `wander` is the least change that stands out of a channel's own slow movement.
    """
    _set_thresholds(plan, calibration.thresholds, seconds)
    stride, own = max(round(TICK / seconds), 1), asset.own[0]
    own.memory = 1.0
    for c in range(plan.settings[0].width):
        one = asset.learners[c]
        flat = is_flat(asset.learners, c)
        phi = 0.0 if flat else min(max(1 - one.change / (2 * one.variance + 1e-300), 0.0), 0.999)
        readings = stride * min(one.seen / max(one.offered, 1.0), 1.0)  # in a tick
        memory, slow, longest = (1 + phi) / (1 - phi), 0.0, 0.0
        for k in range(len(plan.table)):
            spec, scale = plan.table[k], calibration.scales[k]
            if spec.source == row.JUMP:  # nothing of it is learned
                continue
            span = max(spec.span / seconds, spec.frames)
            kept = 1 - 1 / span
            usual = (1 + phi * kept) / (1 - phi * kept)
            null = max(usual, asset.squares[k, c])
            scale[row.NULL, c], scale[row.PHI, c], memory = math.sqrt(null), phi, max(memory, null)
            if span > longest:  # the share of the variance that outlasts the longest mean
                rhythm = math.sqrt(max(null - 2 * usual, 0.0) / (2 * span - 1))  # AR(1) has none
                slow, longest = min(max(null / (2 * span - 1), rhythm), 1.0), span
            if spec.windowed:
                rho = smoothed_correlation(phi, kept, readings)
                scale[row.PHI, c] = min(rho, 1 - TICK / LEAP)  # whitened more, a step is one value
                if readings < 0.5:  # most ticks would repeat a reading
                    scale[row.NULL, c] = row.NEVER
        calibration.noise[at.MEMORY, c] = memory
        one.wander = FLAT_COUNTS * one.count if flat else 0.0
        most = WORSE * OUTLIER  # a known quantity's least change guards it as well
        if plan.columns[at.LEAST, c] or plan.columns[at.LEAST_SHARE, c]:
            most = WORSE if is_member(plan, c) else OUTLIER
        else:
            own.memory = max(own.memory, min(memory, WARM_UP))
        for k in range(len(plan.table)):
            spec, threshold = plan.table[k], calibration.thresholds[k]
            if spec.source == row.JUMP:
                continue
            span = max(spec.span / seconds, spec.frames)
            wary = caution(threshold, one.frames / memory)
            wary *= math.sqrt(1 + (memory + span / 2) / max(one.frames, 1.0))  # the level's error
            wary = min(wary, most)
            if span == longest and not flat and most > WORSE:
                one.wander = slow * threshold * min(wary, OUTLIER) * math.sqrt(one.variance)
            if span == 1:  # a reading that is held moves seldom, and then by more
                wary *= math.sqrt(1 + phi * max(one.frames / max(one.moves, 1.0) - 1, 0.0))
            tempered = most == WORSE and spec.tests == 1  # T² counts the least change as noise
            calibration.scales[k, row.CAUTION, c] = 1.0 if flat or tempered else wary
