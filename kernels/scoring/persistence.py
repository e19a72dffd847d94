"""When evidence becomes a finding: the one machine for every statistic.

A finding holds its column's references, so that a lasting fault stays in view.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.detectors.ewma import mean
from kernels.findings import FIRM
from kernels.scoring import state as at
from kernels.scoring.blame import AGE, BEST, POOLED, ROW, quarantine, tally_scores, true_cause
from kernels.scoring.evidence import is_energy
from kernels.scoring.proof import MOST_PATIENCE, follow_finding, tell
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import BASE_STEP, LEAST_FRAMES, LONG_TIME, RELEASE, TOGETHER, WARM_UP


@step
def _begin(
    plan: Plan, asset: Asset, work: Work, c: int, seconds: float, findings: np.ndarray
) -> None:
    finding, k, age = asset.findings[c], int(work.tally[ROW, c]), work.tally[AGE, c]
    source, size = plan.table[k].source, mean(asset.bank[k], c)
    spread = math.sqrt(work.variances[at.SPLIT, c])
    level = work.sources[row.LEVEL, row.VALUE, c]
    finding.watch, finding.regime = source, work.flags[at.HIGH, c]
    if source in (row.LOW, row.HIGH):
        finding.watch, finding.regime = row.BASELINE, source == row.HIGH
    elif source >= row.LOW_FLIGHT:
        finding.watch, finding.regime = row.BASELINE, source == row.HIGH_FLIGHT
    elif source == row.JUMP or (
        source == row.PAST and level * size > 0 and abs(level) > 3 * spread
    ):
        finding.watch = row.LEVEL
    for other in range(len(plan.table)):  # a slow statistic may have been astir by chance
        if plan.table[other].span < plan.table[k].span and work.tops[other] >= RELEASE:
            age = min(age, asset.bank[other, row.AGE, c] or age)
    asset.own[0].found += 1 - finding.open
    finding.open, finding.statistic, finding.calm = 1, k, 0.0
    finding.adopted, finding.inferred, finding.begun = 0, 0, finding.begun + 1
    finding.onset = findings[0].t - min(age, asset.own[0].age) / plan.settings[0].scale
    finding.amount = finding.proof_size = size
    if is_energy(source):
        finding.amount = math.sqrt(asset.filters[at.POWER + source - row.BAND, c])
        finding.energy = size
    elif source < row.LOW_FLIGHT:
        now = work.sources[finding.watch, row.VALUE, c]
        if asset.learners[c].jumping:  # its level may be of other conditions
            finding.proof_size = size = now = asset.learners[c].jumping
        finding.amount = now if now * size > 0 and abs(now) > abs(size) + spread else size
        if not plan.table[k].smooths:  # its own mean may be gross, or next to nothing
            least = max(plan.columns[at.LEAST, c], LEAST_FRAMES * spread)
            finding.proof_size = math.copysign(min(max(abs(size), spread), least), size)
    if plan.columns[at.LEAST, c] and not is_energy(source):  # it is often found at a peak
        doubt = math.sqrt(spread * spread + work.sources[finding.watch, row.UNSURE, c])
        most = max(BASE_STEP * plan.columns[at.LEAST, c], LEAST_FRAMES * doubt)
        least = work.least[at.PRESENT_LEAST, c] if finding.regime else most  # idling is too vague
        size = min(max(abs(finding.proof_size), least), most)
        finding.proof_size = math.copysign(size, finding.proof_size)
    relapsed = asset.filters[at.SINCE_END, c] < max(LONG_TIME, WARM_UP * seconds)
    finding.patience = min(2 * finding.patience, MOST_PATIENCE) if relapsed else 1.0
    finding.score, finding.proof, finding.seconds = max(work.tally[BEST, c], 1.0), 0.0, 0.0
    work.flags[at.HOLD, c] = True
    tell(plan, asset, findings, c, FIRM)
    quarantine(plan, asset, work, c, age)


@step
def _is_another_fault(asset: Asset, work: Work, c: int, seconds: float) -> bool:
    """A finding of low power waits for low power to end in. It must hide nothing meanwhile,
    and nor must one that waits without a model for the power of its onset."""
    finding = asset.findings[c]
    if not finding.open or finding.regime or not work.flags[at.HIGH, c]:
        finding.calm = 0.0
    elif work.tally[BEST, c] < RELEASE and work.flags[at.PRESENT, c]:
        finding.calm += seconds
    return finding.calm > 2 * TOGETHER or asset.learners[c].jumping != 0


@step
def mark_findings(plan: Plan, asset: Asset, work: Work) -> None:
    for c in range(plan.settings[0].blamable):
        finding, found = asset.findings[c], asset.findings[c].open != 0
        work.flags[at.FOUND, c], work.row[at.AMOUNT, c] = found, finding.amount * found
        work.flags[at.ADOPTED, c] = found & (finding.adopted != 0)
        work.flags[at.BY_BASELINE, c] = found & (finding.watch == row.BASELINE)


@step
def judge(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, seconds: float, deciding: bool,
    at_once: bool, findings: np.ndarray,
) -> None:  # fmt: skip
    """Start, follow and end findings. At most one starts a frame: the column most to blame."""
    tally_scores(plan, calibration, asset, work)
    own, tally, leader, fresh = asset.own[0], work.tally, -1, False
    for c in range(plan.settings[0].blamable if deciding else 0):
        if asset.findings[c].open and not at_once:
            follow_finding(plan, calibration, asset, work, c, seconds, findings)
        free = not work.flags[at.FOUND, c] or _is_another_fault(asset, work, c, seconds)
        if free and tally[BEST, c] >= 1 and (at_once or work.flags[at.PRESENT, c]):
            fresh |= work.flags[at.FRESH, c]
            leader = c if leader < 0 or tally[POOLED, c] > tally[POOLED, leader] else leader
    own.run = own.run + fresh if leader >= 0 else 0
    if own.run >= LEAST_FRAMES or (at_once and leader >= 0):
        for c in range(plan.settings[0].blamable):
            near = tally[BEST, c] >= RELEASE and work.flags[at.PRESENT, c]
            if near and not asset.findings[c].open and tally[POOLED, c] > tally[POOLED, leader]:
                leader = c
        if plan.table[int(tally[ROW, leader])].source == row.PAST:
            leader = true_cause(plan, asset, work, leader)
        _begin(plan, asset, work, leader, seconds, findings)
        own.run -= 1  # another column of the same fault need not wait as long
    mark_findings(plan, asset, work)
