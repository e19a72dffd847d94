"""Without a model: a reading that moves farther in seconds than the change in power can explain.

It needs nothing to have been learned, so it holds through a manoeuvre, when the levels do not.
"""

import math

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.scoring import state as at
from kernels.scoring.learners import is_member, restart
from kernels.scoring.state import Asset, Plan, Work
from kernels.tuning import (
    BAND,
    COOLED,
    DEVIATIONS,
    LEAP,
    LEAST_FRAMES,
    OUTLIER,
    RELEASE,
    WARM_UP,
    WORSE,
)

RATE = 1 / (1 + LEAST_FRAMES)  # at which a recent value follows, each frame


@step
def _follow_power(plan: Plan, asset: Asset, work: Work, engine: int) -> tuple[float, float]:
    """The mean logarithm of an engine's settings of power, and the greatest share by which one has
    just moved. That is negative if it has none. One that has failed may be moving unseen."""
    settings, count, known, power, moved = plan.settings[0], 0, False, 0.0, -1.0
    for c in range(settings.monitored, settings.numbers):
        one = asset.learners[c - settings.monitored + settings.width]
        if plan.scaling[at.SETS_POWER, c] and plan.scaling[at.OWNER, c] == engine:
            now, there = work.row[at.STANDARD, c], work.row[at.STANDARD, c] > 0
            moved = max(moved, abs(now - one.recent) / max(now, one.recent) if there else COOLED)
            one.recent += RATE * (now - one.recent) if there else 0.0
            count, known = count + 1, known | there
            power += math.log(now if there else max(one.recent, 1e-9))
    return power / max(count, 1), moved if known or not count else 1.0


@step
def _explained(plan: Plan, asset: Asset, c: int, jump: float, seconds: float) -> float:
    """How far the power, or else the heat, can have taken a column from its recent value."""
    follows, settles = plan.columns[at.FOLLOWS, c], plan.columns[at.SETTLES, c]
    share = follows * asset.learners[c].stirred
    if settles and not follows:
        share = seconds / (RATE * settles)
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
def _anchor(plan: Plan, asset: Asset, c: int, least: float, jump: float) -> None:
    """A new finding is measured from where its column was, unless its siblings say better."""
    one, finding = asset.learners[c], asset.findings[c]
    if one.frames < WARM_UP or (jump and not (one.anchored or is_member(plan, c))):
        one.level = one.average = one.recent
        one.frames, one.variance = WARM_UP, (least / DEVIATIONS) ** 2
    finding.proof_size = math.copysign(max(abs(finding.proof_size), WORSE * least), finding.amount)
    one.calm, one.jumped = 0.0, jump + one.jumped * (one.anchored > 0)


@step
def _follow_finding(plan: Plan, asset: Asset, c: int, power: float, jump: float) -> None:
    """Say what a column's level means for its finding, given any `jump` that is too far."""
    one, amount = asset.learners[c], asset.findings[c].amount
    size = one.jumped if one.jumped and RELEASE < -jump / one.jumped < 1 / RELEASE else amount
    undone = -jump / size if size else 0.0
    back, anew = RELEASE < undone < 1 / RELEASE, undone < 0 or undone >= 1 / RELEASE
    if back or anew:
        one.level, one.power = one.recent - size, power
    effect = max(plan.columns[at.FOLLOWS, c], 1.0) * abs(asset.readings[at.READING, c])
    reach = COOLED if is_member(plan, c) else abs(amount) / (WORSE * effect + 1e-9)
    near = abs(power - one.power) <= reach
    one.bearing = at.BACK if back else at.ANEW if anew else at.AS_BEFORE if near else at.ELSEWHERE


@step
def _measure(
    plan: Plan, asset: Asset, work: Work, c: int, least: float, power: float, seconds: float,
) -> None:  # fmt: skip
    """The recent value stands still while the reading is too far from it, for up to a minute.

    If the column follows the power, it creeps by a least change a minute at most without that.
    """
    one, finding, into = asset.learners[c], asset.findings[c], work.sources[row.JUMP]
    jump = work.signals[at.SPLIT, c] - one.recent
    explained = _explained(plan, asset, c, jump, seconds)
    allowed = explained + WORSE * least + _shared(plan, asset, work, c, jump, least)
    far, found = abs(jump) > allowed, finding.open != 0 and not finding.adopted and one.power != 0
    if found and one.anchored != 1 + finding.begun:
        _anchor(plan, asset, c, least, jump * far)
    young, one.anchored = one.calm < LEAST_FRAMES, found * (1 + finding.begun)
    if found:
        _follow_finding(plan, asset, c, power, jump * (far and not young))
    elif not far:
        one.power += (1 if young else RATE) * (power - one.power)
    if young:  # the first may be an outlier
        one.calm, one.recent = min(one.calm, 0.0) if far else one.calm + 1, one.recent + jump
    elif far:
        one.calm = one.calm + 1 if one.calm < LEAP else 0.0
    else:
        most = RATE * explained + least * seconds / LEAP if plan.columns[at.FOLLOWS, c] else allowed
        one.calm, one.recent = LEAST_FRAMES, one.recent + min(max(RATE * jump, -most), most)
    one.stirred *= 1 if far else 1 - min(seconds / BAND[1], RATE)
    one.jumping = far and not (young or found)
    told = young or (found and one.bearing != at.ANEW)
    into[row.VALUE, c], into[row.PRECISION, c] = 0.0 if told else jump, (OUTLIER / least) ** 2
    work.least[at.PAST_LEAST, c] = allowed


@step
def measure_jumps(plan: Plan, asset: Asset, work: Work, started: int, seconds: float) -> None:
    """Fill the source JUMP for each column whose quantity is known, on engines whose power is."""
    for engine in range(plan.settings[0].engines):
        power, moved = _follow_power(plan, asset, work, engine)
        for c in range(plan.settings[0].width if moved >= 0 else 0):
            if plan.links[at.ENGINE, c] != engine:
                continue
            one, reading = asset.learners[c], abs(asset.readings[at.READING, c])
            least = plan.columns[at.LEAST, c] + plan.columns[at.LEAST_SHARE, c] * reading
            ended, one.stirred = not asset.filters[at.SINCE_END, c], max(moved, one.stirred)
            if started >> engine & 1:
                one.calm, one.stirred = -2 * LEAP / seconds, 1.0  # it warms fastest at first
            elif ended or not work.flags[at.PRESENT, c]:
                one.calm = min(one.calm, 0.0)
            if ended and not is_member(plan, c):
                restart(asset.learners, c)
            work.sources[row.JUMP, row.PRECISION, c], one.bearing, one.jumping = 0.0, at.UNTESTED, 0
            if least > 1e-9 and work.flags[at.FRESH, c] and seconds < LEAP:
                _measure(plan, asset, work, c, least, power, seconds)
