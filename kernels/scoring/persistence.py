"""When evidence becomes a finding, and what ends one: the one machine for every statistic.

A finding holds its column's references, so that a lasting fault stays in view. It ends only by a
sequential test on healthy readings, in the regime in which it showed.
"""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.detectors.ewma import mean
from kernels.findings import ENDED, FADING, FIRM, NOISE, SHIFT, report
from kernels.scoring import state as at
from kernels.scoring.evidence import clear_evidence, is_energy
from kernels.scoring.inputs import COUNT
from kernels.scoring.slopes import forget_offset, forget_waiting
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import (
    BAND,
    BASE_STEP,
    CALM,
    DEVIATIONS,
    GRAVE,
    LEAST_FRAMES,
    LONG_TIME,
    OUTLIER,
    PROOF,
    PROOF_TIME,
    RELEASE,
    TOGETHER,
    WARM_UP,
)

BEST, ROW, POOLED, QUICK, ENERGY, AGE = range(6)
MOST_PATIENCE = 8.0


@step
def _tally(plan: Plan, calibration: Calibration, asset: Asset, work: Work) -> None:
    """Each column's best score and its row, among the detectors that are on; and who is held.

    A direction's score goes to the column that has moved most in its way.
    """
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
                signs, most, c = plan.directions[source - blamable, 1], -np.inf, 0
                for other in range(blamable):
                    if signs[other] and signs[other] * bank[row.RAW, other] > most:
                        c, most = other, signs[other] * bank[row.RAW, other]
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
def tell(plan: Plan, asset: Asset, findings: np.ndarray, c: int, phase: int) -> None:
    finding, unit = asset.findings[c], plan.columns[at.UNIT, c]
    cause = NOISE if is_energy(finding.watch) else SHIFT
    line = findings[report(findings, cause, c, phase, finding.onset)]
    line.score, line.statistic, line.regime = finding.score, finding.statistic, finding.regime
    line.amount = finding.amount * unit
    line.proof_size = finding.proof_size * (unit if cause == SHIFT else 1.0)
    line.expected = asset.readings[at.READING, c] - asset.filters[at.AWAY, c] * unit
    if finding.watch == row.PAST or math.isnan(line.expected):
        line.expected = asset.readings[at.READING, c] - line.amount
    line.observed = asset.readings[at.READING, c] if cause == NOISE else line.expected + line.amount
    finding.unreported, finding.told = 0.0, abs(finding.amount) * (phase == FIRM)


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
def _quarantine(plan: Plan, asset: Asset, work: Work, c: int, age: float) -> None:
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
def _begin(
    plan: Plan, asset: Asset, work: Work, c: int, seconds: float, findings: np.ndarray
) -> None:
    finding, k, age = asset.findings[c], int(work.tally[ROW, c]), work.tally[AGE, c]
    source, size, spread = (
        plan.table[k].source,
        mean(asset.bank[k], c),
        math.sqrt(work.variances[at.SPLIT, c]),
    )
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
    finding.open, finding.adopted, finding.statistic, finding.calm = 1, 0, k, 0.0
    finding.onset = findings[0].t - min(age, asset.own[0].age) / plan.settings[0].scale
    finding.amount = finding.proof_size = size
    if is_energy(source):
        finding.amount = math.sqrt(asset.filters[at.POWER + source - row.BAND, c])
        finding.energy = size
    elif source < row.LOW_FLIGHT:
        now = work.sources[finding.watch, row.VALUE, c]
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
    _quarantine(plan, asset, work, c, age)


@step
def _follow(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, c: int, seconds: float,
    findings: np.ndarray,
) -> None:  # fmt: skip
    finding, tally = asset.findings[c], work.tally
    source, energy = work.sources[finding.watch], is_energy(finding.watch)
    x, precision, size = source[row.VALUE, c], source[row.PRECISION, c], finding.proof_size
    finding.unreported += seconds
    if precision > 0 and work.flags[at.HIGH, c] == finding.regime:
        finding.seconds += seconds
        memory = calibration.noise[at.PEER_MEMORY if finding.watch == row.PAST else at.MEMORY, c]
        time = finding.patience * PROOF_TIME * max(seconds, 1.0)
        if energy:
            memory = calibration.scales[max(finding.statistic, 0), row.NULL, c] ** 2
            usual = work.variances[at.BAND + finding.watch - row.BAND, c]
            usual += plan.columns[at.LEAST_NOISE, c] ** 2
            rare = finding.amount**2 > usual * math.exp(LEAST_FRAMES + abs(finding.energy))
            finding.energy += (
                min(seconds / TOGETHER, 0.25) * (x - finding.energy) * (not finding.proof)
            )
            wary = rare or finding.patience > 1 or plan.columns[at.LEAST, c] > 0
            long = LONG_TIME if finding.regime else 2 * TOGETHER  # an engine idles for minutes
            time = min(max(time, long if wary else TOGETHER), max(long, PROOF_TIME * seconds))
        variance = min(memory, time / seconds) / precision
        variance += source[row.UNSURE, c] * time / seconds / LEAST_FRAMES
        odds = min(max(size * (size / 2 - x) / variance, -PROOF), PROOF * seconds / time)
        if energy and plan.columns[at.LEAST, c] and not tally[ENERGY, c]:
            odds = PROOF * seconds / time  # or each change of power would undo minutes of calm
        returned = tally[QUICK, c] >= 1 and abs(x) * math.sqrt(precision) > 1
        returned &= abs(x) > CALM * abs(finding.amount)  # a gross fault's EWMA rings on
        past = work.sources[row.PAST, row.VALUE, c]  # the conditions' model may have strayed
        seen = past * past * work.sources[row.PAST, row.PRECISION, c] > DEVIATIONS**2
        returned |= seen and past * size > 0 and abs(past) > abs(finding.amount) / 2
        swung = x * size < 0 and abs(x) > abs(finding.amount) and x * x * precision > DEVIATIONS**2
        if swung and not energy:  # on its way back it will pass for healthy
            finding.patience = max(finding.patience, 2.0)
        brief = findings[0].t - finding.onset < max(BAND[1], seconds) / plan.settings[0].scale
        if brief and finding.proof > PROOF / 4 and plan.columns[at.LEAST, c]:
            finding.patience = MOST_PATIENCE  # no engine recovers so soon, but a loose probe does
        if finding.adopted:
            finding.adopted = finding.seconds < max(LONG_TIME / 4, time)
        elif (returned and not energy) or (finding.patience > 1 and tally[ENERGY, c] >= 1):
            finding.proof = 0.0
        else:
            finding.proof = max(finding.proof + odds, 0.0)
        rate = max(seconds / (2 * BAND[1]), seconds / (finding.seconds + seconds))
        if energy:
            square = asset.filters[at.POWER + finding.watch - row.BAND, c]
            rate = min(seconds / TOGETHER, 1.0) * (
                tally[ENERGY, c] > 0 and finding.proof < PROOF / 4
            )
            finding.amount = math.sqrt(finding.amount**2 + rate * (square - finding.amount**2))
        elif not finding.proof and not finding.adopted:
            finding.amount += min(rate, 1) * (x - finding.amount)
            if finding.amount / finding.proof_size > DEVIATIONS:  # it has grown since it was found
                finding.proof_size = finding.amount / DEVIATIONS
    if finding.adopted and c < plan.settings[0].monitored and work.flags[at.FRESH, c]:
        # A fault that is beyond any effect of the conditions shows that it has gone at a glance.
        away = (asset.readings[at.READING, c] - finding.healthy) / plan.columns[at.UNIT, c]
        gross = abs(finding.amount) > 2 * DEVIATIONS and not plan.settings[0].learning
        finding.proof = PROOF if gross and abs(away) < CALM * abs(finding.amount) else 0.0
    if c >= plan.settings[0].monitored and not energy:  # no one input can stand in for a group
        for member in plan.members[c - plan.settings[0].monitored]:
            if member >= 0 and len(asset.doubt):
                asset.doubt[member] = min(finding.amount**2, OUTLIER**2)
        if abs(finding.amount) > GRAVE and finding.seconds < LONG_TIME:  # such as a flame-out
            for other in range(plan.settings[0].blamable):
                if plan.links[at.ENGINE, other] == plan.links[at.ENGINE, c] and other != c:
                    asset.filters[at.START, other] = 1.0
    ended = finding.proof >= PROOF * (1 - 1e-6)
    firm = finding.proof < PROOF / 4 and work.flags[at.HIGH, c] == finding.regime
    plain = not precision or abs(x) > CALM * abs(finding.amount)
    firm &= tally[ENERGY, c] > 0 if energy else plain
    # An old finding changes slowly, so it is told less often, unless it has grown.
    age = (findings[0].t - finding.onset) * plan.settings[0].scale
    due = finding.unreported >= min(age / 8, LONG_TIME / 2) or (firm and not finding.told)
    due |= abs(finding.amount) > (1 + CALM) * finding.told > 0
    if ended or (due and finding.unreported >= PROOF_TIME and work.flags[at.PRESENT, c]):
        if tally[BEST, c] >= 1:
            finding.statistic = finding.statistic if energy else int(tally[ROW, c])
        finding.score = tally[BEST, c]
        tell(plan, asset, findings, c, ENDED if ended else FIRM if firm else FADING)
    if ended:
        finding.open, asset.filters[at.SINCE_END, c] = 0, 0.0
        asset.own[0].found -= 1
        asset.filters[at.UNSEEN, c] = np.inf
        if not energy and not plan.settings[0].learning:  # it seldom settles just where it was
            asset.filters[at.START, c] = finding.amount / (2 * DEVIATIONS)
            if c < plan.settings[0].monitored:
                forget_offset(asset.slopes, asset.queue, c)
        clear_evidence(plan, asset, c, energy or finding.patience == 1)
        for d in range(plan.settings[0].blamable, plan.settings[0].width):
            clear_evidence(plan, asset, d, True)


@step
def _is_another_fault(asset: Asset, work: Work, c: int, seconds: float) -> bool:
    """A finding of low power waits for low power to end in. It must hide nothing meanwhile."""
    finding = asset.findings[c]
    if not finding.open or finding.regime or not work.flags[at.HIGH, c]:
        finding.calm = 0.0
    elif work.tally[BEST, c] < RELEASE and work.flags[at.PRESENT, c]:
        finding.calm += seconds
    return finding.calm > 2 * TOGETHER


@step
def _true_cause(plan: Plan, asset: Asset, work: Work, c: int) -> int:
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
    _tally(plan, calibration, asset, work)
    own, tally, leader, fresh = asset.own[0], work.tally, -1, False
    for c in range(plan.settings[0].blamable if deciding else 0):
        if asset.findings[c].open and not at_once:
            _follow(plan, calibration, asset, work, c, seconds, findings)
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
            leader = _true_cause(plan, asset, work, leader)
        _begin(plan, asset, work, leader, seconds, findings)
        own.run -= 1  # another column of the same fault need not wait as long
    mark_findings(plan, asset, work)
