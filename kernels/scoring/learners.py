"""Without a model: each channel's running mean and variance, and when they stop applying.

The conditions explain nothing then. When one moves, what was learned no longer applies, except to
a cylinder's distance from its siblings.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.intake.state import READINGS, VALUE
from kernels.scoring import state as at
from kernels.scoring.state import Asset, Plan, Work
from kernels.tuning import (
    COOLED,
    FLAT_COUNTS,
    LEAP,
    LEARNING_TIME,
    LEAST_FRAMES,
    OUTLIER,
    WARM_UP,
)

GRAINS = (1.0, 0.5, 0.25, 0.125, 0.1, 0.0625, 0.01, 0.001)
YOUNG = WARM_UP // 4  # frames that learn from a median of three, with no spread to clip by


@step
def grain(x: float) -> float:
    """A guess at a sensor's count from how one reading is written."""
    for size in GRAINS:
        if abs(x / size - np.rint(x / size)) < 1e-6:
            return size
    return 1e-9


@step
def _median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@step
def observe(learners: np.ndarray, k: int, x: float) -> None:
    """A running mean, variance and mean square change, which a lone outlier does not spoil."""
    one = learners[k]
    a, b, one.earlier, one.before = one.before, one.earlier, one.before, x
    one.seen += 1
    if one.seen < LEAST_FRAMES:
        return
    one.moves += x != a
    most = OUTLIER * math.sqrt(one.variance)
    if one.frames < YOUNG:
        x, most = _median(x, a, b), np.inf
    elif not most and x != a:
        return
    one.frames += 1
    error = min(max(x - one.average, -most), most) if most else x - one.average
    change = min(abs(x - one.last), 2 * most) if one.frames > 1 and most else 0.0
    one.average, one.last = one.average + error / one.frames, x
    one.variance += (error * error * (1 - 1 / one.frames) - one.variance) / one.frames
    one.change += (change * change - one.change) / one.frames


@step
def restart(learners: np.ndarray, k: int) -> None:
    one = learners[k]
    one.frames = one.seen = one.offered = one.moves = one.variance = one.change = 0.0


@step
def is_flat(learners: np.ndarray, k: int) -> bool:
    """It varies no more than between two neighbouring counts."""
    return learners[k].variance <= (learners[k].count / 2) ** 2


@step
def is_member(plan: Plan, c: int) -> bool:
    return c < plan.settings[0].monitored and plan.links[at.GROUP, c] >= 0


@step
def follow_heat(plan: Plan, asset: Asset, work: Work, seconds: float) -> None:
    """Cylinders keep their distances only near their group's `top` reading, which is at power.

    `cooled` is how far below that it has lately been, as a share of it.
    """
    for g in range(len(plan.members)):
        c = plan.settings[0].monitored + g
        group, reading = asset.learners[c], asset.readings[at.READING, c]
        if not (work.flags[at.FRESH, c] and reading > 0 and plan.columns[at.SETTLES, c]):
            continue
        reach = group.top * (1 + seconds / LEAP) if group.top else reading / 2  # not an outlier's
        group.top = max(group.top, min(reading, reach))
        faded = group.cooled * max(1 - seconds / plan.columns[at.SETTLES, c], 0.0)
        group.cooled = max(1 - reading / group.top, faded)
        hotter, learned = group.learned_top < (1 - COOLED) * group.top, False
        for member in plan.members[g]:
            if member >= 0:
                one = asset.learners[member]
                one.cooled, one.top = group.cooled, group.top
                if hotter and not asset.findings[member].open:  # it was learned at idle
                    restart(asset.learners, member)
                learned |= one.frames >= WARM_UP
        if hotter or not learned:
            group.learned_top = group.top


@step
def find_origins(plan: Plan, asset: Asset, data: np.ndarray) -> None:
    """A channel's first readings set its origin, so that float32 holds what is left.

    A cylinder that comes late starts where its siblings are.
    """
    origin = asset.readings[at.ORIGIN]
    for c in range(plan.settings[0].monitored):
        one = asset.learners[c]
        if one.origins < LEAST_FRAMES and data[READINGS, c] > 0:
            x, a, b = data[VALUE, c], one.before, one.earlier
            one.origins, one.earlier, one.before = one.origins + 1, a, x
            origin[c] = _median(x, a, b) if one.origins == LEAST_FRAMES else x
            if is_member(plan, c):
                origin[c] -= asset.learners[plan.links[at.GROUP, c]].before


@step
def follow_conditions(
    plan: Plan, asset: Asset, work: Work, data: np.ndarray, seconds: float
) -> None:
    """Start again where a condition has moved, and with it at each flight."""
    settings, own, moved = plan.settings[0], asset.own[0], False
    for c in range(plan.settings[0].width):  # for the groups' medians
        work.variances[at.SPLIT, c] = asset.learners[c].widened
    own.age, own.steady = own.age + seconds, own.steady + seconds
    for c in range(settings.monitored, settings.numbers):
        k, x = c - settings.monitored + plan.settings[0].width, data[VALUE, c]
        one = asset.learners[k]
        if data[READINGS, c] > 0:
            one.count = min(one.count, grain(x))
            spread = max(math.sqrt(one.variance), FLAT_COUNTS * one.count / OUTLIER)
            away = abs(x - one.average) / spread if one.frames >= YOUNG else 0.0
            moved |= away > (OUTLIER / 2 if own.run else OUTLIER + 1)
            observe(asset.learners, k, x)
    own.departed = own.departed + 1 if moved else 0
    started = own.learned_flight != own.flight and seconds < LEARNING_TIME
    if own.departed >= LEAST_FRAMES - 1 or (started and settings.numbers > settings.monitored):
        own.departed, own.steady = 0, 0.0
        for k in range(len(asset.learners)):
            if not is_member(plan, k) and not (
                k < plan.settings[0].width and asset.findings[k].open
            ):
                restart(asset.learners, k)
    own.learned_flight = own.flight
