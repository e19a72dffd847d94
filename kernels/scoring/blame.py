"""Which column the scores point at, and keeping its fault out of the others' evidence."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.detectors.ewma import mean
from kernels.scoring import state as at
from kernels.scoring.evidence import is_energy
from kernels.scoring.inputs import COUNT
from kernels.scoring.slopes import forget_offset, forget_waiting
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import BAND, GRAVE, LEAST_FRAMES, LONG_TIME, OUTLIER, RELEASE

BEST, ROW, POOLED, QUICK, ENERGY, AGE = range(6)


@step
def _most_moved(plan: Plan, bank: np.ndarray, direction: int) -> int:
    """The column that has moved most in a direction's way, unless another has carried it there."""
    weights, signs = plan.directions[direction, 0], plan.directions[direction, 1]
    blamable, raw, most, c = plan.settings[0].blamable, bank[row.RAW], -np.inf, 0
    for other in range(blamable):
        if signs[other] and signs[other] * raw[other] > most:
            c, most = other, signs[other] * raw[other]
    most = max(2 * most, OUTLIER)
    for other in range(blamable):
        carries = weights[other] * mean(bank, other) > weights[c] * mean(bank, c)
        if carries and abs(raw[other]) > most:
            c, most = other, abs(raw[other])
    return c


@step
def tally_scores(plan: Plan, calibration: Calibration, asset: Asset, work: Work) -> None:
    """Each column's best score and its row, among the detectors that are on; and who is held."""
    tally, blamable = work.tally, plan.settings[0].blamable
    for c in range(blamable):
        tally[BEST, c] = tally[POOLED, c] = tally[QUICK, c] = tally[ENERGY, c] = 0.0
    for c in range(plan.settings[0].width):
        work.flags[at.HOLD, c] = work.flags[at.FOUND, c]
    for k in range(len(plan.table)):
        spec, bank = plan.table[k], asset.bank[k]
        for source in range(plan.settings[0].width if work.tops[k] >= RELEASE / 2 else 0):
            score, c = bank[row.Z, source] / calibration.thresholds[k], source
            work.flags[at.HOLD, c] |= score >= 1
            stale = spec.source == row.LOW and work.flags[at.HIGH, c] and work.flags[at.FOUND, c]
            if score < RELEASE / 2 or stale or not spec.on:
                continue
            if source >= blamable:
                c = _most_moved(plan, bank, source - blamable)
                work.flags[at.HOLD, c] |= score >= 1
            if score > tally[BEST, c]:
                tally[BEST, c], tally[ROW, c] = score, k
                tally[AGE, c] = bank[row.AGE, source]
            tally[POOLED, c] += score * score
            if is_energy(spec.source):
                tally[ENERGY, c] = max(tally[ENERGY, c], score)
            elif spec.span <= BAND[1] and spec.source == row.LEVEL and work.paces[k].frames == 1:
                tally[QUICK, c] = max(tally[QUICK, c], score * (not spec.windowed))


@step
def true_cause(plan: Plan, asset: Asset, work: Work, c: int) -> int:
    """A channel seems to leave its peers when one of them moves. The conditions say which has."""
    seeming, cause, level = mean(asset.bank[int(work.tally[ROW, c])], c), c, -1
    for k in range(len(plan.table)):
        spec = plan.table[k]
        level = k if level < 0 and spec.smooths and spec.source == row.LEVEL else level
    if level < 0:
        return c
    bank = asset.bank[level]
    most = max(2 * abs(bank[row.RAW, c]), LEAST_FRAMES)
    for peer in range(plan.settings[0].monitored):
        explains = 4 * plan.coupling[peer, c] * mean(bank, peer) ** 2 > seeming * seeming
        free = work.flags[at.PRESENT, peer] and not work.flags[at.FOUND, peer]
        if explains and free and abs(bank[row.RAW, peer]) > most:
            cause, most = peer, abs(bank[row.RAW, peer])
    if cause != c and work.tally[BEST, cause] < RELEASE:
        work.tally[ROW, cause], work.tally[AGE, cause] = level, work.tally[AGE, c]
    return cause


@step
def forget_peers(plan: Plan, asset: Asset, work: Work, c: int, size: float) -> None:
    """Drop what a column that is wrong by `size` has told the columns that lean on it."""
    monitored, modelled = plan.settings[0].monitored, not plan.settings[0].learning
    group = plan.links[at.GROUP, c] if c < monitored else c
    for j in range(plan.settings[0].width):
        misled = (j == group and c < monitored) or j >= plan.settings[0].blamable
        if j < monitored:
            misled = group >= 0 and plan.links[at.GROUP, j] == group and c < monitored
            if modelled and c < monitored:
                misled |= 4 * plan.coupling[c, j] * size * size > work.variances[at.PEERS, j]
            if modelled and (misled or j == c):
                forget_waiting(asset.queue, j)
        if misled and not asset.findings[j].open:
            for k in range(len(plan.table)):
                if plan.table[k].source == row.PAST or j >= plan.settings[0].blamable:
                    asset.bank[k, row.TOTAL, j] = asset.bank[k, row.Z, j] = 0


@step
def quarantine(plan: Plan, asset: Asset, work: Work, c: int, age: float) -> None:
    """Take a fault out of its peers' evidence, and out of the lags."""
    monitored, modelled = plan.settings[0].monitored, not plan.settings[0].learning
    size = asset.findings[c].amount
    forget_peers(plan, asset, work, c, size)
    if modelled and c < monitored and not is_energy(asset.findings[c].watch):
        size = max(size, asset.inputs[0, c] - plan.scaling[at.HIGHEST, c])
        size = min(size, asset.inputs[0, c] - plan.scaling[at.LOWEST, c])
        for lag in range(COUNT):
            asset.inputs[1 + lag, c] -= size * -math.expm1(-age / plan.lags[lag])


@step
def doubt_members(plan: Plan, asset: Asset, c: int) -> None:
    """A group has shifted, and no one input can stand in for it."""
    finding = asset.findings[c]
    for member in plan.members[c - plan.settings[0].monitored]:
        if member >= 0 and len(asset.doubt):
            asset.doubt[member] = min(finding.amount**2, OUTLIER**2)
    if abs(finding.amount) > GRAVE and finding.seconds < LONG_TIME:  # such as a flame-out
        for other in range(plan.settings[0].blamable):
            if plan.links[at.ENGINE, other] == plan.links[at.ENGINE, c] and other != c:
                asset.filters[at.START, other] = 1.0


@step
def relearn_peers(plan: Plan, asset: Asset, work: Work, c: int, size: float) -> None:
    """A channel has come back, whose peers have long been learning the error of its stand-in."""
    forget_peers(plan, asset, work, c, size)
    for peer in range(plan.settings[0].monitored):
        if plan.coupling[c, peer] and not asset.findings[peer].open:
            forget_offset(asset.slopes, asset.queue, peer)
