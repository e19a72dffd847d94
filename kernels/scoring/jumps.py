"""Without a model: a reading that moves farther in seconds than the change in power can explain.

It needs nothing to have been learned, so it holds through a manoeuvre, when the levels do not.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.intake.state import READINGS
from kernels.scoring import state as at
from kernels.scoring.anchors import follow_anchor
from kernels.scoring.learners import is_member, restart
from kernels.scoring.state import Asset, Plan, Work
from kernels.tuning import BAND, COOLED, LEAP, LEAST_FRAMES, OUTLIER, WORSE

RATE = 1 / (1 + LEAST_FRAMES)  # at which a recent value follows, each frame


@step
def _follow_power(
    plan: Plan, asset: Asset, work: Work, data: np.ndarray, engine: int
) -> tuple[float, float, bool]:
    """The mean logarithm of an engine's settings of power, the greatest share by which one has
    just moved, which is negative if it has none; and whether all have just been read.

    One that has not may be moving unseen.
    """
    settings, count, known, power, moved = plan.settings[0], 0, False, 0.0, -1.0
    read = True
    for c in range(settings.monitored, settings.numbers):
        one = asset.learners[c - settings.monitored + settings.width]
        if plan.scaling[at.SETS_POWER, c] and plan.scaling[at.OWNER, c] == engine:
            now, there = work.row[at.STANDARD, c], work.row[at.STANDARD, c] > 0
            fresh = there and data[READINGS, c] > 0
            moved = max(moved, abs(now - one.recent) / max(now, one.recent) if fresh else COOLED)
            one.recent += RATE * (now - one.recent) if there else 0.0
            count, known = count + 1, known | there
            read &= fresh or not there
            power += math.log(now if there else max(one.recent, 1e-9))
    return power / max(count, 1), moved if known or not count else 1.0, read


@step
def _explained(plan: Plan, asset: Asset, c: int, jump: float, seconds: float) -> float:
    """How far the power, or else the heat, can have taken a column from its recent value."""
    follows, settles = plan.columns[at.FOLLOWS, c], plan.columns[at.SETTLES, c]
    share = follows * asset.learners[c].stirred
    if settles and not follows:
        share = (seconds / RATE + asset.learners[c].missed) / settles
    reading = asset.readings[at.READING, c]
    return share * max(abs(reading), abs(reading - jump))


@step
def _shared(plan: Plan, asset: Asset, work: Work, c: int, jump: float, least: float) -> float:
    """What another engine does too is put down to the aircraft, up to a few least changes."""
    for pair in range(len(plan.twins)):
        twin = plan.twins[pair, 1]
        if plan.twins[pair, 0] == c and work.flags[at.PRESENT, twin]:
            other = work.signals[at.SPLIT, twin] - asset.learners[twin].recent
            return min(abs(other), OUTLIER * least) * (other * jump > 0)
    return 0.0


@step
def _measure(
    plan: Plan, asset: Asset, work: Work, c: int, least: float, power: float, seconds: float,
) -> None:  # fmt: skip
    """The recent value stands still while the reading is too far from it, for up to a minute.

    If the column follows the power, it creeps by a least change a minute at most without that.
    """
    one, finding, x = asset.learners[c], asset.findings[c], work.signals[at.SPLIT, c]
    explained = _explained(plan, asset, c, x - one.recent, seconds)
    allowed = explained + WORSE * least + _shared(plan, asset, work, c, x - one.recent, least)
    size = (x - one.recent) * (abs(x - one.recent) > allowed and one.calm >= LEAST_FRAMES)
    if finding.open and not finding.adopted and one.power:
        one.jumping = follow_anchor(plan, asset, work, c, least, power, size, seconds)
    else:
        one.jumping, one.anchored = size, 0
        one.power += (1 if one.calm < LEAST_FRAMES else RATE * (not size)) * (power - one.power)
    jump = x - one.recent
    far, untold = abs(jump) > allowed, one.jumping or not one.anchored
    work.sources[row.JUMP, row.VALUE, c] = jump if untold and one.calm >= LEAST_FRAMES else 0.0
    work.least[at.PAST_LEAST, c] = allowed
    if one.calm < LEAST_FRAMES:  # the first may be an outlier
        one.calm, one.recent = min(one.calm, 0.0) if far else one.calm + 1, x
    elif far:
        one.calm = one.calm + 1 if one.calm < LEAP else 0.0
    else:
        most = RATE * explained + least * seconds / LEAP if plan.columns[at.FOLLOWS, c] else allowed
        one.calm, one.recent = LEAST_FRAMES, one.recent + min(max(RATE * jump, -most), most)
        one.stirred *= 1 - min(seconds / BAND[1], RATE)
        one.missed *= 1 - RATE


@step
def _keep_up(
    plan: Plan, asset: Asset, c: int, started: bool, missed: float, seconds: float
) -> None:
    """After a start, a long gap or a finding, a column's recent value is taken afresh."""
    one, ended = asset.learners[c], not asset.filters[at.SINCE_END, c]
    one.missed += missed
    if started:
        one.calm, one.stirred = -2 * LEAP / seconds, 1.0  # it warms fastest at first
    if started or ended or one.missed > LEAP:
        one.calm, one.missed = min(one.calm, 0.0), 0.0
    if ended and not is_member(plan, c):
        restart(asset.learners, c)
    if one.calm < LEAST_FRAMES:
        one.stirred *= 1 - min(seconds / BAND[1], RATE)


@step
def measure_jumps(
    plan: Plan, asset: Asset, work: Work, data: np.ndarray, started: int, unjudged: float,
    seconds: float,
) -> None:  # fmt: skip
    """Fill the source JUMP for each column whose quantity is known, on engines whose power is.

    A frame counts only if the power has been read in it, or a channel could seem to move first.
    """
    for engine in range(plan.settings[0].engines):
        power, moved, read = _follow_power(plan, asset, work, data, engine)
        for c in range(plan.settings[0].width if moved >= 0 else 0):
            if plan.links[at.ENGINE, c] != engine:
                continue
            one, reading = asset.learners[c], abs(asset.readings[at.READING, c])
            least = plan.columns[at.LEAST, c] + plan.columns[at.LEAST_SHARE, c] * reading
            there = least > 1e-9 and work.flags[at.FRESH, c] and seconds < LEAP
            missed = unjudged * (unjudged > seconds) + seconds * (not there)
            _keep_up(plan, asset, c, started >> engine & 1 != 0, missed, seconds)
            one.stirred, one.wait = max(moved, one.stirred), 0.0
            work.sources[row.JUMP, row.PRECISION, c] = (
                (OUTLIER / least) ** 2 if there and read else 0
            )
            if there:
                _measure(plan, asset, work, c, least, power, seconds)
