"""What ends a finding: a sequential test on healthy readings, in the regime in which it showed."""

import math

import numpy as np

from kernels.compile import step
from kernels.detectors import statistic as row
from kernels.findings import ENDED, FADING, FIRM, NOISE, SHIFT, report
from kernels.scoring import state as at
from kernels.scoring.blame import (
    BEST,
    ENERGY,
    QUICK,
    ROW,
    relearn_peers,
)
from kernels.scoring.evidence import clear_evidence, is_energy
from kernels.scoring.slopes import forget_offset
from kernels.scoring.state import Asset, Calibration, Plan, Work
from kernels.tuning import (
    BAND,
    CALM,
    DEVIATIONS,
    GRAVE,
    LEAP,
    LEAST_FRAMES,
    LONG_TIME,
    OUTLIER,
    PROOF,
    PROOF_TIME,
    TOGETHER,
)

MOST_PATIENCE = 8.0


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
def follow_finding(
    plan: Plan, calibration: Calibration, asset: Asset, work: Work, c: int, seconds: float,
    findings: np.ndarray,
) -> None:  # fmt: skip
    finding, tally = asset.findings[c], work.tally
    source, energy = work.sources[finding.watch], is_energy(finding.watch)
    x, precision, size = source[row.VALUE, c], source[row.PRECISION, c], finding.proof_size
    finding.unreported += seconds
    age = (findings[0].t - finding.onset) * plan.settings[0].scale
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
        seen &= age <= asset.own[0].frames * seconds  # its offset is of the flight of the onset
        returned |= seen and past * size > 0 and abs(past) > abs(finding.amount) / 2
        swung = x * size < 0 and abs(x) > abs(finding.amount) and x * x * precision > DEVIATIONS**2
        if swung and not energy:  # on its way back it will pass for healthy
            finding.patience = max(finding.patience, 2.0)
        brief = age < max(BAND[1], seconds)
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
                if finding.seconds > LONG_TIME and seconds < LEAP:
                    relearn_peers(plan, asset, work, c)
        clear_evidence(plan, asset, c, energy or finding.patience == 1)
        for d in range(plan.settings[0].blamable, plan.settings[0].width):
            clear_evidence(plan, asset, d, True)
