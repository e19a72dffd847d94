"""Without a model: what a finding is measured from, and where that can show it to be over.

Little is known of what its column should read but what it read before, at the power of the onset.
So health takes minutes to prove, unless the reading jumps back.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.scoring import state as at
from kernels.scoring.learners import is_member
from kernels.scoring.state import Asset, Plan, Work
from kernels.tuning import BAND, CALM, COOLED, LEAST_FRAMES, LONG_TIME, RELEASE, WARM_UP, WORSE


@step
def _anchor(plan: Plan, asset: Asset, work: Work, c: int, least: float, power: float) -> None:
    """A cylinder keeps the distance from its siblings that it has shown at high power."""
    one, finding, x = asset.learners[c], asset.findings[c], work.signals[at.SPLIT, c]
    learned = one.frames >= WARM_UP and (is_member(plan, c) or not one.jumping)
    one.anchor = one.level if learned else x - finding.amount if one.jumping else one.recent
    if one.jumping:
        finding.regime, one.power = 1, power
    finding.proof_size = math.copysign(max(abs(finding.proof_size), WORSE * least), finding.amount)
    one.jumped, one.recent, one.calm = one.jumping, x, LEAST_FRAMES
    one.anchored, one.stood, one.returned = 1 + finding.begun, 0.0, 0


@step
def _undone(plan: Plan, asset: Asset, c: int, jump: float) -> tuple[bool, bool]:
    """Whether a jump takes the fault back, and whether it goes well beyond that. A temperature
    never jumps by itself, so its size need not match as well."""
    share, back, beyond = RELEASE if plan.columns[at.FOLLOWS, c] else 1 / WORSE, False, True
    for size in (asset.learners[c].jumped, asset.findings[c].amount):
        back |= share * size * size < -jump * size < size * size / share
        beyond &= share * abs(jump) > abs(size)
    return back, beyond


@step
def _wait(plan: Plan, asset: Asset, c: int, power: float) -> float:
    """The seconds of health that a finding needs, at this power."""
    share = max(plan.columns[at.FOLLOWS, c], 1.0) * abs(power - asset.learners[c].power)
    effect = share * abs(asset.readings[at.READING, c]) * (not is_member(plan, c))
    return np.inf if WORSE * effect > abs(asset.findings[c].proof_size) else LONG_TIME


@step
def follow_anchor(
    plan: Plan, asset: Asset, work: Work, c: int, least: float, power: float, jump: float,
    seconds: float,
) -> float:  # fmt: skip
    """Given any `jump` that is too far, returns the size of a new fault that it shows, or zero."""
    one, finding, x = asset.learners[c], asset.findings[c], work.signals[at.SPLIT, c]
    if one.anchored != 1 + finding.begun:
        _anchor(plan, asset, work, c, least, power)
        jump = 0.0
    one.stood += seconds
    back, beyond = _undone(plan, asset, c, jump)
    if not one.returned:
        early = one.stood < max(BAND[1], 2 * LEAST_FRAMES * seconds)
        one.returned = back and one.calm >= 2 * LEAST_FRAMES - 1
        one.returned |= early and abs(x - one.anchor) < CALM * abs(one.jumped)
        if one.returned or (early and jump * finding.amount > 0):  # or it is still growing
            one.jumped, one.recent, one.calm, jump = one.jumped + jump, x, LEAST_FRAMES, 0.0
    if one.returned:
        one.anchor, finding.regime = one.recent, not is_member(plan, c) or one.cooled <= COOLED
        return jump
    one.wait = _wait(plan, asset, c, power)
    return finding.amount + jump if beyond or jump * finding.amount > 0 else 0.0
